//! Student's t distribution, for whole degrees of freedom.

use std::f64::consts::FRAC_PI_2;

/// The `t` for which `-t..t` holds this share of the distribution.
pub fn critical_value(confidence: f64, freedom: u32) -> f64 {
    // Bisecting the angle keeps the range finite however heavy the tails are.
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..52 {
        let middle = f64::midpoint(low, high);
        match central_share(middle, freedom) < confidence {
            true => low = middle,
            false => high = middle,
        }
    }
    f64::from(freedom).sqrt() * high.tan()
}

/// The probability of `|t| < sqrt(freedom) * tan(angle)`, which is a finite series in the cosine.
fn central_share(angle: f64, freedom: u32) -> f64 {
    let (sin, cos) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut term, mut sum) = (if is_odd { cos } else { 1.0 }, 0.0);
    for power in (freedom % 2..freedom.saturating_sub(1)).step_by(2) {
        sum += term;
        term *= cos * cos * f64::from(power + 1) / f64::from(power + 2);
    }
    if is_odd { (angle + sin * sum) / FRAC_PI_2 } else { sin * sum }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_match_the_tables() {
        for (confidence, freedom, expected) in [
            (0.95, 1, 12.706),
            (0.95, 2, 4.303),
            (0.95, 3, 3.182),
            (0.95, 10, 2.228),
            (0.95, 29, 2.045),
            (0.95, 1000, 1.962),
            (0.99, 5, 4.032),
            (0.999, 20, 3.850),
        ] {
            let found = critical_value(confidence, freedom);
            assert!((found - expected).abs() < 1e-3, "{confidence}, {freedom}: {found}");
        }
    }
}
