//! Which rate to try next: a bisection that believes no single step.
//!
//! A rate has failed once it has failed twice. One pass lets the search move up, but the answer
//! must pass twice.

/// The search ends when the rates that pass and fail are this near.
const PRECISION: f64 = 0.02;
/// Or this near, if either has both passed and failed: the noise is then as wide as the gap.
const NOISY_PRECISION: f64 = 0.05;
/// After this many steps the search only confirms what it has.
const STEPS_MAX: u32 = 18;
/// After this many failures in a row, the pass below them is checked.
const FAILURES_TO_DOUBT: u32 = 4;
const VOTES: u32 = 2;

#[derive(Debug)]
pub struct Bracket {
    peak: f64,
    /// No lower rate is tried.
    floor: f64,
    /// From the lowest rate up.
    tried: Vec<Votes>,
    failures_in_a_row: u32,
}

#[derive(Debug, Clone, Copy)]
struct Votes {
    rate: f64,
    passes: u32,
    failures: u32,
}

impl Votes {
    fn is_split(&self) -> bool {
        self.passes > 0 && self.failures > 0
    }
}

impl Bracket {
    pub fn new(peak: f64, floor: f64) -> Self {
        Self { peak, floor: rounded(floor), tried: Vec::new(), failures_in_a_row: 0 }
    }

    pub fn floor(&self) -> f64 {
        self.floor
    }

    pub fn add(&mut self, rate: f64, passed: bool) {
        let place = self.tried.partition_point(|votes| votes.rate < rate);
        if self.tried.get(place).is_none_or(|votes| votes.rate != rate) {
            self.tried.insert(place, Votes { rate, passes: 0, failures: 0 });
        }
        self.tried[place].passes += u32::from(passed);
        self.tried[place].failures += u32::from(!passed);
        self.failures_in_a_row = if passed { 0 } else { self.failures_in_a_row + 1 };
    }

    /// `None` when the search is over.
    pub fn next_rate(&self) -> Option<f64> {
        let is_open = |votes: &&Votes| votes.failures == 1 && votes.passes < VOTES;
        if let Some(doubted) = self.tried.iter().find(is_open) {
            return Some(doubted.rate);
        }
        let high = self.failing();
        let Some(low) = self.below_failing().next_back() else {
            let lower = high.map_or(self.peak / 2.0, |high| high.rate / 3.0);
            let has_room = high.is_none_or(|high| high.rate > self.floor);
            return has_room.then(|| rounded(lower).max(self.floor));
        };
        if low.passes < VOTES && self.failures_in_a_row >= FAILURES_TO_DOUBT {
            return Some(low.rate);
        }
        let is_near = high.is_some_and(|high| {
            let is_noisy = low.is_split() || high.is_split();
            high.rate / low.rate - 1.0 <= if is_noisy { NOISY_PRECISION } else { PRECISION }
        });
        let steps: u32 = self.tried.iter().map(|votes| votes.passes + votes.failures).sum();
        if is_near || steps >= STEPS_MAX {
            return (low.passes < VOTES).then_some(low.rate);
        }
        Some(rounded(match high {
            Some(high) => f64::midpoint(low.rate, high.rate),
            None if low.rate < 0.85 * self.peak => f64::midpoint(low.rate, self.peak),
            // The peak was one step too, and may have been low.
            None => 1.15 * low.rate,
        }))
    }

    /// The highest rate that passed twice, below every one that failed twice.
    pub fn answer(&self) -> Option<f64> {
        self.below_failing().rfind(|votes| votes.passes >= VOTES).map(|votes| votes.rate)
    }

    pub fn failing_rate(&self) -> Option<f64> {
        self.failing().map(|votes| votes.rate)
    }

    /// The lowest and the highest rate that both passed and failed.
    pub fn split_rates(&self) -> Option<(f64, f64)> {
        let mut rates = self.tried.iter().filter(|votes| votes.is_split()).map(|votes| votes.rate);
        let lowest = rates.next()?;
        Some((lowest, rates.next_back().unwrap_or(lowest)))
    }

    fn failing(&self) -> Option<&Votes> {
        self.tried.iter().find(|votes| votes.failures >= VOTES)
    }

    fn below_failing(&self) -> impl DoubleEndedIterator<Item = &Votes> {
        let limit = self.failing_rate().unwrap_or(f64::INFINITY);
        self.tried.iter().filter(move |votes| votes.rate < limit)
    }
}

/// To three digits, which tell rates 1% apart and are pleasant to type.
fn rounded(rate: f64) -> f64 {
    format!("{rate:.2e}").parse().unwrap_or(rate)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answer, and the steps that it took.
    fn search(peak: f64, mut passes: impl FnMut(u32, f64) -> bool) -> (Option<f64>, u32) {
        let (mut bracket, mut steps) = (Bracket::new(peak, peak / 100.0), 0);
        while let Some(rate) = bracket.next_rate() {
            bracket.add(rate, passes(steps, rate));
            steps += 1;
            assert!(steps < 40, "{bracket:?}");
        }
        (bracket.answer(), steps)
    }

    #[test]
    fn any_capacity_is_found_within_two_per_cent_even_above_the_peak() {
        for percent in 6..130 {
            let capacity = 123.4 * f64::from(percent);
            let (answer, steps) = search(12_340.0, |_, rate| rate <= capacity);
            let share = answer.unwrap() / capacity;
            assert!(
                (0.98..=1.0).contains(&share) && steps <= STEPS_MAX + 2,
                "{percent}: {share}, {steps}"
            );
        }
    }

    #[test]
    fn no_single_wrong_step_misleads_it() {
        for (capacity, wrong) in
            [400.0, 640.0, 930.0].iter().flat_map(|&it| (0..16).map(move |n| (it, n)))
        {
            let (answer, _) = search(1000.0, |step, rate| (rate <= capacity) != (step == wrong));
            let share = answer.unwrap_or(0.0) / capacity;
            assert!((0.93..=1.0).contains(&share), "{capacity}, step {wrong}: {share}");
        }
    }

    #[test]
    fn where_nothing_passes_it_ends_at_the_floor() {
        assert_eq!(search(1000.0, |_, _| false), (None, 10));
    }

    #[test]
    fn it_ends_whatever_the_steps_say() {
        let mut rng = fastrand::Rng::with_seed(1);
        let longest = (0..1000).map(|_| search(3.0, |_, _| rng.bool()).1).max();
        assert!(longest <= Some(36), "{longest:?}");
    }
}
