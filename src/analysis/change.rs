//! The change in one figure between two variants, and what stalled turns mean for it.
//!
//! A few turns in which the machine stalled make most of the scatter, so the change is normally
//! taken without them. But a server can stall too, and a single turn does not show who did. Two
//! rules keep that from being hidden. If the stalls hit one side more than chance explains, they
//! count. Otherwise the interval is stretched to hold the change with them as well.

use super::contrast::{Contrast, Look, geometric_mean};
use crate::plan::Statistic;
use crate::record::{Estimate, Round, Side, Stalls};

/// The stalls count as one side's if their interval excludes zero even when it is widened for this
/// many comparisons, which makes it a test at 1%.
const ONE_SIDED_CAUTION: u32 = 5;

/// A figure that each round has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RoundFigure {
    Tps,
    Latency(Statistic),
    ConnectP50,
    ConnectP99,
    BackendCpu,
    ContextSwitches,
}

impl RoundFigure {
    fn of(self, round: &Round) -> Option<f64> {
        let latency = &round.latency_ns;
        let span = match self {
            Self::Tps => return Some(round.tps),
            Self::BackendCpu => {
                return Some(round.backend?.cpu_ns + round.workers_cpu_ns.unwrap_or(0.0));
            }
            Self::ContextSwitches => return Some(round.backend?.context_switches),
            Self::ConnectP50 => round.connect_ns?.p50,
            Self::ConnectP99 => round.connect_ns?.p99,
            Self::Latency(Statistic::Mean) => return latency.mean,
            Self::Latency(Statistic::Max) => latency.max,
            Self::Latency(Statistic::Percentile(50.0)) => round.p50_ns,
            Self::Latency(Statistic::Percentile(90.0)) => latency.p90,
            Self::Latency(Statistic::Percentile(99.0)) => round.p99_ns,
            Self::Latency(Statistic::Percentile(99.9)) => latency.p999,
            Self::Latency(Statistic::Percentile(99.99)) => latency.p9999,
            Self::Latency(Statistic::Percentile(_)) => None,
        };
        Some(span?.0 as f64)
    }

    /// Without the stalled turns. A percentile has no such value, since it shrugs them off or is
    /// about them.
    fn steady(self, round: &Round) -> Option<f64> {
        match self {
            Self::Tps => Some(round.steady?.tps),
            Self::Latency(Statistic::Mean) => Some(round.steady?.mean_ns),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Change {
    pub estimate: Estimate,
    /// That from which the estimate was made.
    pub contrast: Contrast,
    /// The baseline's and the variant's geometric mean.
    pub means: [f64; 2],
    pub stalls: Option<Stalls>,
}

/// The builds of a baseline and of a variant.
pub type Builds<'a> = [&'a [&'a Side]; 2];

impl Change {
    /// `None` unless every round has the figure. The interval holds together with this many others.
    pub fn of(figure: RoundFigure, builds: Builds, look: Look, comparisons: u32) -> Option<Self> {
        let doubt = match figure {
            RoundFigure::Tps => {
                builds.iter().map(|it| mean_over(it, |round| round.tps_doubt)).sum()
            }
            _ => 0.0,
        };
        // Parallel workers are measured only in the rounds in which each side was observed alone.
        let rounds = || builds.into_iter().flatten().flat_map(|side| &side.rounds);
        let needs_workers =
            figure == RoundFigure::BackendCpu && rounds().any(|it| it.workers_cpu_ns.is_some());
        let counts = |round: &&Round| !needs_workers || !round.per_transaction.is_empty();
        let layouts = if rounds().all(|round| counts(&round)) { layouts(builds) } else { 1 };
        let measure = |value: &dyn Fn(&Round) -> Option<f64>| {
            let of_build = |side: &&Side| side.rounds.iter().filter(counts).map(value).collect();
            let values =
                |builds: &[&Side]| builds.iter().map(of_build).collect::<Option<Vec<Vec<_>>>>();
            let [baseline, variant] = [values(builds[0])?, values(builds[1])?];
            let contrast = Contrast::over_layouts(&baseline, &variant, layouts)?;
            Some(Self {
                estimate: contrast.estimate_at(look, comparisons, doubt),
                contrast,
                means: [baseline, variant].map(|rounds| geometric_mean(&rounds.concat())),
                stalls: None,
            })
        };
        let with = measure(&|round| figure.of(round))?;
        let effect = measure(&|round| Some(figure.of(round)? / figure.steady(round)?));
        let Some((mut without, effect)) = measure(&|round| figure.steady(round)).zip(effect) else {
            return Some(with);
        };
        let Estimate { low, high, .. } = effect.contrast.estimate(ONE_SIDED_CAUTION * comparisons);
        let stalled_share = |round: &Round| {
            round.steady.map_or(0.0, |it| f64::from(it.stalled_turns) / f64::from(it.turns))
        };
        let stalls = Stalls {
            share: mean_over(builds[1], stalled_share),
            change_with: with.estimate.change,
            change_without: without.estimate.change,
            are_one_sided: low > 0.0 || high < 0.0,
        };
        // Leaving out stalls sharpens the change, but would flatter both figures.
        let level = |[baseline, variant]: [f64; 2]| (baseline * variant).sqrt();
        without.means = without.means.map(|mean| mean * level(with.means) / level(without.means));
        without.estimate.low = without.estimate.low.min(stalls.change_with);
        without.estimate.high = without.estimate.high.max(stalls.change_with);
        Some(Self { stalls: Some(stalls), ..if stalls.are_one_sided { with } else { without } })
    }
}

/// After how many rounds a link order returns, on the side that has fewest. It is 1 if none has
/// several.
pub fn layouts(builds: Builds) -> u32 {
    let counts = builds.into_iter().flatten().filter_map(|side| Some(side.build.as_ref()?.layouts));
    counts.filter(|&count| count > 1).min().unwrap_or(1)
}

/// The share of the variance between rounds that arises inside each of them. The two halves of a
/// round have the same processes, so only that part sets them apart.
pub fn share_within_rounds([baseline, variant]: Builds) -> Option<f64> {
    let ([baseline], [variant]) = (baseline, variant) else { return None };
    let halves = |(ours, theirs): (&Round, &Round)| {
        let (ours, theirs) = (ours.steady?.halves_tps, theirs.steady?.halves_tps);
        Some([0, 1].map(|half| (theirs[half] / ours[half]).ln()))
    };
    let rounds: Vec<_> =
        baseline.rounds.iter().zip(&variant.rounds).map(halves).collect::<Option<_>>()?;
    let count = rounds.len() as f64;
    let within = rounds.iter().map(|[a, b]| (a - b).powi(2) / 4.0).sum::<f64>() / count;
    let mean = rounds.iter().map(|[a, b]| a.midpoint(*b)).sum::<f64>() / count;
    let whole =
        rounds.iter().map(|[a, b]| (a.midpoint(*b) - mean).powi(2)).sum::<f64>() / (count - 1.0);
    Some(within / whole).filter(|share| share.is_finite()).map(|share| share.min(1.0))
}

fn mean_over(builds: &[&Side], value: impl Fn(&Round) -> f64) -> f64 {
    let rounds = || builds.iter().flat_map(|side| &side.rounds);
    rounds().map(value).sum::<f64>() / rounds().count() as f64
}
