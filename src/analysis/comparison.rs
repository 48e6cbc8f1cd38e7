//! From the rounds of a point to its conclusions.

use super::contrast::{Contrast, conclude, geometric_mean};
use crate::record::{ClientBound, Comparison, Conclusion, Effort, Method, Round, Side, Unit};

/// Each later name against the first side's. Sides of one name are builds of one variant.
pub fn comparisons(sides: &[Side], method: &Method) -> Vec<Comparison> {
    let mut variants: Vec<Vec<&Side>> = Vec::new();
    for side in sides {
        match variants.iter_mut().find(|builds| builds[0].variant == side.variant) {
            Some(builds) => builds.push(side),
            None => variants.push(vec![side]),
        }
    }
    let Some((baseline, others)) = variants.split_first() else { return Vec::new() };
    let pairs = others.iter().map(|variant| Pair { baseline, variant, sides, method });
    pairs.filter_map(|pair| pair.compare()).collect()
}

struct Pair<'a> {
    baseline: &'a [&'a Side],
    variant: &'a [&'a Side],
    /// Of every variant, these two or not.
    sides: &'a [Side],
    method: &'a Method,
}

type Figure = fn(&Round) -> Option<f64>;

impl Pair<'_> {
    fn compare(&self) -> Option<Comparison> {
        let Method { margin, comparisons, .. } = *self.method;
        let throughput: Figure = |round| Some(round.tps);
        let mean_tps = |builds| Some(geometric_mean(&values(builds, throughput)?.concat()));
        let estimate = |figure| Some(self.contrast(figure)?.estimate(comparisons));
        let contrast = self.contrast(throughput)?;
        let tps = contrast.estimate(comparisons);
        let conclusion = conclude(&tps, margin);
        let (client_bound, dilution) = self.client_influence();
        Some(Comparison {
            baseline: self.baseline[0].variant.clone(),
            variant: self.variant[0].variant.clone(),
            tps,
            conclusion,
            to_settle: (conclusion == Conclusion::Inconclusive)
                .then(|| self.effort(&contrast))
                .flatten(),
            baseline_tps: mean_tps(self.baseline)?,
            variant_tps: mean_tps(self.variant)?,
            unit: contrast.unit,
            p50: estimate(|round| Some(round.p50_ns?.0 as f64)),
            p99: estimate(|round| Some(round.p99_ns?.0 as f64)),
            backend_cpu: estimate(|round| Some(round.backend?.cpu_ns)),
            context_switches: estimate(|round| Some(round.backend?.context_switches)),
            client_bound,
            dilution,
        })
    }

    fn contrast(&self, figure: Figure) -> Option<Contrast> {
        Contrast::between(&values(self.baseline, figure)?, &values(self.variant, figure)?)
    }

    /// Each new unit is to be measured for as long as those so far.
    fn effort(&self, contrast: &Contrast) -> Option<Effort> {
        let units = contrast.units_to_settle(self.method.margin, self.method.comparisons)?;
        let factor = match contrast.unit {
            Unit::Round => f64::from(units) / f64::from(contrast.units),
            Unit::Build => {
                let sides = self.sides.len() as f64;
                let ours = (self.baseline.len() + self.variant.len()) as f64;
                (sides - ours + 2.0 * f64::from(units)) / sides
            }
        };
        let time = Side::measured_time(self.sides).as_secs_f64();
        Some(Effort { units, time_s: (factor * time).round().max(1.0) as u64 })
    }

    fn client_influence(&self) -> (ClientBound, Option<f64>) {
        let verdicts = || self.baseline.iter().chain(self.variant).map(|side| &side.run.verdict);
        let answers = verdicts().map(|verdict| verdict.client_bound);
        let worst = answers.max_by_key(|answer| answer.severity()).unwrap_or_default();
        let cost = verdicts().filter_map(|verdict| verdict.client_cost_at_most).reduce(f64::max);
        (worst, cost.filter(|_| worst == ClientBound::Partly))
    }
}

/// One list per build; `None` unless every round has the figure.
fn values(builds: &[&Side], figure: Figure) -> Option<Vec<Vec<f64>>> {
    builds.iter().map(|side| side.rounds.iter().map(figure).collect()).collect()
}
