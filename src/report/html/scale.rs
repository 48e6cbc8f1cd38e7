//! One axis of a chart: its range and its ticks.

const TICKS_WANTED: f64 = 5.0;
/// Bounds the work for any input, and no real range has this many.
const TICKS_MAX: usize = 40;

#[derive(Debug, Clone)]
pub struct Scale {
    low: f64,
    high: f64,
    logarithmic: bool,
    ticks: Vec<f64>,
    /// Writes a value, for ticks and tooltips.
    pub label: fn(f64) -> String,
}

fn extremes(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|(low, high), (v, _)| (low.min(v), high.max(v)))
}

impl Scale {
    /// Holds zero and the values, and ends on ticks.
    pub fn linear(values: impl Iterator<Item = f64>, label: fn(f64) -> String) -> Self {
        let (low, high) =
            extremes(values.chain([0.0])).filter(|(l, h)| l < h).unwrap_or((0.0, 1.0));
        let rough = (high - low) / TICKS_WANTED;
        let decade = 10_f64.powf(rough.log10().floor());
        let step = decade
            * [1.0, 2.0, 5.0].into_iter().find(|m| m * decade >= rough * 0.8).unwrap_or(10.0);
        let (first, last) = ((low / step).floor(), (high / step).ceil());
        let ticks = (0..TICKS_MAX).map(|n| first + n as f64).take_while(|&n| n <= last);
        let ticks = ticks.map(|n| n * step).collect();
        Self { low: first * step, high: last * step, logarithmic: false, ticks, label }
    }

    /// Holds the values above zero, and ends on ticks.
    pub fn logarithmic(values: impl Iterator<Item = f64>, label: fn(f64) -> String) -> Self {
        let (low, high) = extremes(values.filter(|&value| value > 0.0)).unwrap_or((1.0, 1.0));
        let multiples: &[f64] = if high / low > 300.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let decades = (0..TICKS_MAX).map(|n| 10_f64.powf(low.log10().floor() + n as f64));
        let all: Vec<_> = decades.flat_map(|d| multiples.iter().map(move |m| m * d)).collect();
        let first = all.iter().rposition(|&tick| tick <= low).unwrap_or(0);
        let last = all.iter().position(|&tick| tick > high).unwrap_or(all.len() - 1).max(first);
        Self::through(all[first..=last].to_vec(), true, label)
    }

    /// From the least of these ticks to the greatest.
    pub fn through(ticks: Vec<f64>, logarithmic: bool, label: fn(f64) -> String) -> Self {
        let (low, high) = extremes(ticks.iter().copied()).unwrap_or((1.0, 1.0));
        Self { low, high, logarithmic, ticks, label }
    }

    /// Narrows the range to these bounds, whether or not ticks are there.
    pub fn cropped(mut self, low: f64, high: f64) -> Self {
        (self.low, self.high) = (low, high);
        self.ticks.retain(|tick| (low..=high).contains(tick));
        self
    }

    /// Where a value lies, from 0 to 1. A range of one value has it in the middle.
    pub fn place(&self, value: f64) -> f64 {
        let [value, low, high] =
            [value, self.low, self.high].map(|n| if self.logarithmic { n.ln() } else { n });
        let share = (value - low) / (high - low);
        if share.is_nan() { 0.5 } else { share.clamp(0.0, 1.0) }
    }

    /// The place and label of each tick that is at least `gap` beyond the one before.
    pub fn ticks(&self, gap: f64) -> Vec<(f64, String)> {
        let mut ticks: Vec<_> =
            self.ticks.iter().map(|&tick| (self.place(tick), (self.label)(tick))).collect();
        ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
        ticks.dedup_by(|later, earlier| later.0 - earlier.0 < gap);
        ticks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::units::amount;

    fn labels(scale: Scale) -> String {
        scale.ticks(0.01).into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_enclose_the_values() {
        assert_eq!(labels(Scale::linear([7300.0].into_iter(), amount)), "0 2k 4k 6k 8k");
        assert_eq!(labels(Scale::linear([-1.5, 2.5].into_iter(), amount)), "-2 -1 0 1 2 3");
        assert_eq!(labels(Scale::logarithmic([30.0, 140.0].into_iter(), amount)), "20 50 100 200");
        assert_eq!(labels(Scale::logarithmic([3.0, 2e3].into_iter(), amount)), "1 10 100 1k 10k");
    }

    #[test]
    fn any_values_have_a_place() {
        let odd = [0.0, -1.0, f64::MAX, f64::MIN, 5e-324, f64::NAN, f64::INFINITY];
        for pair in odd.iter().flat_map(|&a| odd.map(|b| [a, b])) {
            for build in [Scale::linear, Scale::logarithmic] {
                let scale = build(pair.into_iter(), amount);
                assert!((0.0..=1.0).contains(&scale.place(pair[0])), "{pair:?}");
            }
        }
    }
}
