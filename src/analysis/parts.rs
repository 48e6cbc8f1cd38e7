//! A comparison by group and by script.

use super::change::RoundFigure;
use super::comparison::Pair;
use super::kept_schedule;
use crate::plan::{PartName, Statistic};
use crate::record::{Comparison, Estimate, Method, PartComparison, Round, Side, Speed};

/// One group or script of two variants, in the shape of whole sides.
pub struct PartSides {
    pub name: PartName,
    baseline: Vec<Side>,
    variant: Vec<Side>,
}

impl PartSides {
    /// Those that both variants have. Where both mix equally many scripts, one that has another
    /// name stands for the baseline's in its place.
    pub fn all(pair: &Pair) -> Vec<Self> {
        let [ours, theirs] =
            [&pair.baseline, &pair.variant].map(|builds| builds[0].run.part_names());
        let sides = |(place, name): (usize, &PartName)| {
            let is_renamed = |other: &&PartName| {
                ours.len() == theirs.len()
                    && name.is_script()
                    && other.is_script()
                    && !theirs.contains(other)
            };
            let other =
                ours.iter().find(|it| *it == name).or(ours.get(place).filter(is_renamed))?;
            let [baseline, variant] =
                [(&pair.baseline, other), (&pair.variant, name)].map(|(builds, name)| {
                    builds.iter().map(|side| part(side, name)).collect::<Option<_>>()
                });
            let mut sides = Self { name: name.clone(), baseline: baseline?, variant: variant? };
            sides.drop_empty_rounds();
            Some(sides)
        };
        theirs.iter().enumerate().filter_map(sides).collect()
    }

    /// `whole` is the pair that it is a part of.
    pub fn pair<'a>(&'a self, whole: &Pair<'a>, method: &'a Method) -> Pair<'a> {
        let [baseline, variant] = [&self.baseline, &self.variant].map(Vec::from_iter);
        Pair { baseline, variant, point: whole.point, method }
    }

    /// A rare script has no latency in some rounds.
    fn drop_empty_rounds(&mut self) {
        let has_latency = |round: usize| {
            let mut sides = self.baseline.iter().chain(&self.variant);
            sides.all(|side| side.rounds.get(round).is_some_and(|it| it.latency_ns.count > 0))
        };
        let kept = Vec::from_iter((0..self.baseline[0].rounds.len()).filter(|&it| has_latency(it)));
        for side in self.baseline.iter_mut().chain(&mut self.variant) {
            side.rounds = kept.iter().map(|&round| side.rounds[round].clone()).collect();
        }
    }
}

fn part(side: &Side, name: &PartName) -> Option<Side> {
    let run = side.run.parts_of_load().iter().find(|part| part.name == *name)?.to_run();
    let key = name.to_string();
    let rounds = side.rounds.iter().map(|round: &Round| round.parts.get(&key).cloned());
    let (variant, instance, build) = (side.variant.clone(), side.instance, side.build.clone());
    Some(Side { variant, instance, build, rounds: rounds.collect::<Option<_>>()?, run })
}

/// The parts are a family of their own, so that they do not widen the intervals of the whole.
pub fn compare(pair: &Pair) -> Vec<PartComparison> {
    let all = PartSides::all(pair);
    let method =
        Method { comparisons: pair.method.comparisons * all.len() as u32, ..pair.method.clone() };
    let compare = |sides: &PartSides| {
        let pair = sides.pair(pair, &method);
        let is_paced = pair.baseline.iter().chain(&pair.variant).all(|it| kept_schedule(&it.run));
        let of = |statistic| Some(inverse(pair.change(RoundFigure::Latency(statistic))?.estimate));
        let Comparison { tps, p50, p99, .. } = pair.compare()?;
        let (measure, speed) = match (sides.name.is_script(), is_paced) {
            (_, true) => (Speed::MedianLatency, of(Statistic::Percentile(50.0))?),
            (true, false) => (Speed::MeanLatency, of(Statistic::Mean)?),
            (false, false) => (Speed::Tps, tps),
        };
        let (name, conclusion) = (sides.name.to_string(), pair.conclude_speed(&speed));
        Some(PartComparison { name, speed, conclusion, measure, p50, p99 })
    };
    all.iter().filter_map(compare).collect()
}

/// The change in one over a figure.
fn inverse(Estimate { change, low, high }: Estimate) -> Estimate {
    let [change, low, high] = [change, high, low].map(|it| (1.0 / (1.0 + it) - 1.0).min(f64::MAX));
    Estimate { change, low, high }
}
