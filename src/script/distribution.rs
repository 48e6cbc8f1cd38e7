//! The `random*` functions. The order of draws and of floating-point operations is pgbench's,
//! because any other gives different values for the same seed.

use std::f64::consts::PI;

use super::fault::{EvalError, Fault};
use super::rng::Rng;

/// The integers to draw from: at least one, and no more than an `i64` can count.
#[derive(Clone, Copy)]
pub(super) struct DrawRange {
    low: i64,
    count: i64,
}

impl DrawRange {
    #[inline]
    pub fn new(low: i64, high: i64) -> Result<DrawRange, EvalError> {
        let fault = || if low > high { Fault::EmptyRange } else { Fault::RangeTooLarge };
        Self::between(low, high).ok_or_else(|| fault().into())
    }

    #[inline]
    pub fn between(low: i64, high: i64) -> Option<DrawRange> {
        let count = high.checked_sub(low)?.checked_add(1)?;
        (count > 0).then_some(DrawRange { low, count })
    }

    #[inline]
    pub fn uniform(self, rng: &mut Rng) -> i64 {
        self.low + rng.up_to(self.count as u64 - 1) as i64
    }

    pub fn exponential(self, rng: &mut Rng, parameter: f64) -> Result<i64, EvalError> {
        if parameter.is_nan() || parameter <= 0.0 {
            return Err(Fault::Exponential(parameter).into());
        }
        let cut = (-parameter).exp();
        Ok(self.at(-(cut + (1.0 - cut) * (1.0 - rng.unit())).ln() / parameter))
    }

    /// Box-Muller, cut off at `parameter` standard deviations.
    pub fn gaussian(self, rng: &mut Rng, parameter: f64) -> Result<i64, EvalError> {
        if parameter.is_nan() || parameter < 2.0 {
            return Err(Fault::Gaussian(parameter).into());
        }
        loop {
            let radius = (-2.0 * (1.0 - rng.unit()).ln()).sqrt();
            let deviation = radius * (2.0 * PI * (1.0 - rng.unit())).sin();
            if (-parameter..parameter).contains(&deviation) {
                return Ok(self.at((deviation + parameter) / (parameter * 2.0)));
            }
        }
    }

    /// Devroye's rejection method (Non-Uniform Random Variate Generation, 1986, p. 550).
    pub fn zipfian(self, rng: &mut Rng, parameter: f64) -> Result<i64, EvalError> {
        if !(1.001..=1000.0).contains(&parameter) {
            return Err(Fault::Zipfian(parameter).into());
        }
        if self.count == 1 {
            return Ok(self.low);
        }
        let exponent = parameter - 1.0;
        let b = exponent.exp2();
        loop {
            let (u, v) = (rng.unit(), rng.unit());
            let rank = u.powf(-1.0 / exponent).floor();
            if rank > self.count as f64 {
                continue;
            }
            let t = (1.0 + 1.0 / rank).powf(exponent);
            if v * rank * (t - 1.0) / (b - 1.0) <= t / b {
                return Ok(self.nth(rank as i64 - 1));
            }
        }
    }

    /// Also takes the parameters for which Devroye's method fails. Those use rejection-inversion
    /// (Hörmann and Derflinger, ACM TOMACS 6(3), 1996), which needs no table.
    pub fn mild_zipfian(self, rng: &mut Rng, parameter: f64) -> Result<i64, EvalError> {
        if !(parameter > 0.0 && parameter <= 1000.0) {
            return Err(Fault::MildZipfian(parameter).into());
        }
        if parameter >= 1.001 {
            return self.zipfian(rng, parameter);
        }
        // The area under x^-parameter from 1 to x, and its inverse.
        let q = 1.0 - parameter;
        let area = |x: f64| if q == 0.0 { x.ln() } else { (q * x.ln()).exp_m1() / q };
        let inverse = |area: f64| if q == 0.0 { area } else { (q * area).ln_1p() / q }.exp();
        let (least, most) = (area(1.5) - 1.0, area(self.count as f64 + 0.5));
        loop {
            let drawn = least + rng.unit() * (most - least);
            let x = inverse(drawn);
            let rank = x.round().max(1.0);
            // A rank is accepted for a part of the area that equals its weight. That part
            // includes every x from the rank upwards.
            if x >= rank || drawn >= area(rank + 0.5) - rank.powf(-parameter) {
                return Ok(self.nth(rank as i64 - 1));
            }
        }
    }

    fn at(self, fraction: f64) -> i64 {
        self.nth((self.count as f64 * fraction) as i64)
    }

    /// Clamps, because rounding can push an index just past the end.
    fn nth(self, index: i64) -> i64 {
        self.low + index.clamp(0, self.count - 1)
    }
}
