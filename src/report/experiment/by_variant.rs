//! A comparison's figures by variant, where a variant may have several builds.

use crate::record::{Compare, ComparePoint, Round};

/// Each once, the baseline first.
pub fn names(compare: &Compare) -> Vec<&str> {
    let mut names = Vec::new();
    for variant in &compare.variants {
        if !names.contains(&variant.name.as_str()) {
            names.push(variant.name.as_str());
        }
    }
    names
}

/// The geometric mean over a variant's rounds and builds, as in its comparisons.
pub fn mean(
    at: &ComparePoint,
    variant: &str,
    figure: impl Fn(&Round) -> Option<f64>,
) -> Option<f64> {
    let builds = at.sides.iter().filter(|side| side.variant == variant);
    let logs: Vec<_> =
        builds.flat_map(|side| &side.rounds).filter_map(figure).map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}
