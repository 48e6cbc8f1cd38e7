//! The shape of throughput against load.

use crate::record::{Axis, Curve};

/// The share of the peak from which more load counts as gaining nothing.
pub const KNEE_SHARE: f64 = 0.95;
const COLLAPSE_SHARE: f64 = 0.8;

/// `points` has each point's index and tps, from the lightest load to the heaviest.
pub fn describe(axis: Axis, points: &[(usize, f64)]) -> Option<Curve> {
    let top = points.iter().map(|&(_, tps)| tps).reduce(f64::max)?;
    let first_reaching = |share: f64| points.iter().position(|&(_, tps)| tps >= share * top);
    let (peak, knee) = (first_reaching(1.0)?, first_reaching(KNEE_SHARE)?);
    // A dip that recovers is noise.
    let last_sound = points.iter().rposition(|&(_, tps)| tps >= COLLAPSE_SHARE * top)?;
    Some(Curve {
        axis,
        points: points.iter().map(|&(index, _)| index).collect(),
        peak: points[peak].0,
        knee: (knee + 1 < points.len()).then_some(points[knee].0),
        collapse: points.get(last_sound + 1).map(|&(index, _)| index),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(tps: &[f64]) -> (usize, Option<usize>, Option<usize>) {
        let points: Vec<_> = tps.iter().copied().enumerate().collect();
        let curve = describe(Axis::Clients, &points).unwrap();
        (curve.peak, curve.knee, curve.collapse)
    }

    #[test]
    fn finds_the_knee_before_the_peak_and_the_collapse_after_it() {
        assert_eq!(shape(&[30.0, 96.0, 100.0, 85.0, 60.0, 40.0]), (2, Some(1), Some(4)));
    }

    #[test]
    fn a_curve_that_still_rises_has_no_knee() {
        assert_eq!(shape(&[25.0, 50.0, 100.0]), (2, None, None));
    }

    #[test]
    fn a_dip_that_recovers_is_no_collapse() {
        assert_eq!(shape(&[100.0, 60.0, 98.0]), (0, Some(0), None));
    }
}
