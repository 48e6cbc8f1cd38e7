//! Which of the server's figures per transaction differ between two variants.

use std::collections::{BTreeMap, BTreeSet};

use super::student;
use crate::record::{MovedFigure, Side};

/// The chance that equal variants list any figure at all.
const RISK: f64 = 0.025;
/// A figure must also have moved by this share of itself, and a wait by this share of all waits.
const CHANGE_MIN: f64 = 0.03;
const LISTED_MAX: usize = 5;

/// The server's counters that can explain a difference, each with the least change that does.
pub const COUNTERS: [(&str, f64); 8] = [
    ("temp_bytes", 100.0),
    ("wal_fpi", 0.01),
    ("blks_read", 0.02),
    ("wal_bytes", 4.0),
    ("wal_records", 0.05),
    ("blks_hit", 0.1),
    ("deadlocks", 0.0001),
    ("xact_rollback", 0.01),
];

/// The most telling first. Figures are paired by round, and averaged over builds.
pub fn moved(baseline: &[&Side], variant: &[&Side], comparisons: u32) -> Vec<MovedFigure> {
    let rounds = 0..baseline[0].rounds.len();
    let paired = rounds.filter_map(|round| figures(baseline, round).zip(figures(variant, round)));
    let paired: Vec<_> = paired.collect();
    let count = paired.len() as f64;
    if paired.len() < 2 {
        return Vec::new();
    }
    let names: BTreeSet<_> = paired.iter().flat_map(|(a, b)| a.keys().chain(b.keys())).collect();
    let mut all: Vec<_> = (names.into_iter())
        .map(|&name| {
            let value = |figures: &BTreeMap<&str, f64>| figures.get(name).copied().unwrap_or(0.0);
            let each = || paired.iter().map(|(a, b)| (value(a), value(b)));
            let (baseline, variant) =
                each().fold((0.0, 0.0), |sum, (a, b)| (sum.0 + a / count, sum.1 + b / count));
            let squares: f64 = each().map(|(a, b)| (b - a - (variant - baseline)).powi(2)).sum();
            let standard_error = (squares / (count - 1.0) / count).sqrt();
            (
                MovedFigure { figure: name.into(), baseline, variant, low: 0.0, high: 0.0 },
                standard_error,
            )
        })
        .collect();
    let waits = || {
        all.iter().map(|(it, _)| it).filter(|it| it.figure.starts_with(MovedFigure::WAIT_PREFIX))
    };
    let time = Time {
        whole: waits().map(|it| it.baseline.max(it.variant)).sum(),
        moved: waits().map(|it| (it.variant - it.baseline).abs()).sum(),
    };
    // The widening counts only the figures that are large enough to be listed whatever they do.
    all.retain(|(it, _)| it.baseline.max(it.variant) >= least_change(it, &time));
    let risk = RISK / f64::from(comparisons) / all.len().max(1) as f64;
    let errors = student::critical_value(1.0 - risk, paired.len() as u32 - 1);
    let mut moved: Vec<_> = (all.into_iter())
        .filter_map(|(figure, standard_error)| {
            let (difference, reach) = (figure.variant - figure.baseline, errors * standard_error);
            let has_moved = difference.abs() > reach.max(least_change(&figure, &time));
            has_moved.then_some(MovedFigure {
                low: difference - reach,
                high: difference + reach,
                ..figure
            })
        })
        .collect();
    moved.sort_by(|a, b| weight(b, &time).total_cmp(&weight(a, &time)));
    moved.truncate(LISTED_MAX);
    moved
}

/// The backends' time per transaction, over all wait events.
struct Time {
    whole: f64,
    moved: f64,
}

fn figures<'a>(builds: &[&'a Side], round: usize) -> Option<BTreeMap<&'a str, f64>> {
    let mut mean = BTreeMap::new();
    for side in builds {
        let figures = Some(&side.rounds.get(round)?.per_transaction).filter(|it| !it.is_empty())?;
        for (name, value) in figures {
            *mean.entry(name.as_str()).or_default() += value / builds.len() as f64;
        }
    }
    Some(mean)
}

fn least_change(figure: &MovedFigure, time: &Time) -> f64 {
    let floor = COUNTERS.iter().find(|(name, _)| *name == figure.figure).map_or(0.0, |it| it.1);
    match figure.figure.starts_with(MovedFigure::WAIT_PREFIX) {
        true => CHANGE_MIN * time.whole,
        false => floor.max(CHANGE_MIN * figure.baseline.max(figure.variant)),
    }
}

/// Work that one side all but lacks tells most; then a wait that holds much of the difference. CPU
/// time follows from other work, and waiting for a CPU or for the client from anything at all.
fn weight(figure: &MovedFigure, time: &Time) -> f64 {
    let difference = (figure.variant - figure.baseline).abs();
    let (share, part) = (difference / figure.baseline.max(figure.variant), difference / time.moved);
    let place = COUNTERS.iter().position(|(name, _)| *name == figure.figure);
    match (figure.figure.strip_prefix(MovedFigure::WAIT_PREFIX), place) {
        (Some(event), _) if event.starts_with("Client:") || !event.contains(':') => part,
        (Some(_), _) if part >= 0.25 => 4.0 + part,
        (Some(_), _) => 1.0 + part,
        (None, Some(place @ ..3)) if share >= 0.75 => 8.0 - place as f64,
        (None, Some(_)) if share >= 0.2 => 3.0 + share,
        (None, Some(_)) => 1.0 + share,
        (None, None) => 2.5,
    }
}
