//! How an experiment's time is divided.

use crate::engine::Measurement;
use crate::record::{Alternation, Method, Renewal};
use crate::time::Nanos;

const SLICE_MIN: Nanos = Nanos::millis(20);
/// A slice holds at least this many median and mean latencies, and this many transactions.
const SLICE_LATENCIES: f64 = 50.0;
/// It also lasts this many drains. Where a few slow transactions take most of the time, the drain
/// shows how slow they are, and a slice that none of them ends in would miss them.
const SLICE_DRAINS: f64 = 12.0;
/// With fewer, Student's t is more than 60% wider than with many.
pub const ROUNDS_MIN: u32 = 4;
/// `--stop-early` can first end a point after a quarter of these.
pub const ROUNDS_TO_STOP_EARLY: u32 = 32;

/// An even number, so that the orders balance. What sets one round's processes apart averages out
/// only over rounds, so there are as many as their cost allows.
pub fn default_rounds(
    alternation: Alternation,
    renewal: Renewal,
    needs_long_turns: bool,
    time_per_side: Nanos,
) -> u32 {
    let (seconds_per_side, most) = match (alternation, renewal) {
        (Alternation::Slices, Renewal::Reconnect) => (0.25, 60),
        (Alternation::Slices, _) => (0.5, 30),
        (Alternation::Exclusive, _) if !needs_long_turns => (1.0, 30),
        _ => (5.0, 10),
    };
    let fitting = (time_per_side.as_secs_f64() / seconds_per_side) as u32;
    fitting.clamp(ROUNDS_MIN, most) & !1
}

/// How one point is measured. It is fixed before the first turn that counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Division {
    pub rounds: u32,
    /// Each side's turns in a round.
    pub turns: u32,
    pub turn: Nanos,
}

impl Division {
    pub fn blocks(method: &Method, sides: usize) -> Self {
        let turn = Nanos(method.time_ns.0 / sides as u64 / u64::from(method.rounds));
        Self { rounds: method.rounds, turns: 1, turn }
    }

    /// Of all the sides together.
    pub fn time(&self, sides: usize) -> Nanos {
        self.turn.scaled(f64::from(self.rounds) * f64::from(self.turns) * sides as f64)
    }

    /// `samples` has a short measurement of each side. Where even one slice a round takes too
    /// long, rounds are given up if that is allowed, and otherwise the time is exceeded.
    pub fn slices(method: &Method, may_cut_rounds: bool, samples: &[Measurement]) -> Self {
        let shortest = samples.iter().map(shortest_slice).fold(SLICE_MIN, Nanos::max);
        let per_side = method.time_ns.0 / samples.len() as u64;
        let fitting = u32::try_from(per_side / shortest.0).unwrap_or(u32::MAX);
        let rounds = match may_cut_rounds {
            true => method.rounds.min(fitting.max(ROUNDS_MIN) & !1),
            false => method.rounds,
        };
        let turns = (fitting / rounds).max(1);
        Self { rounds, turns, turn: shortest.max(Nanos(per_side / u64::from(rounds * turns))) }
    }
}

fn shortest_slice(sample: &Measurement) -> Nanos {
    let median = sample.latency.quantile(0.5).unwrap_or_default();
    let gap = Nanos(sample.until_drained.0 / sample.transactions.ended().max(1));
    let mean = Nanos(sample.latency.moments().mean().unwrap_or(0.0) as u64);
    let drain = sample.until_drained - sample.window;
    median.max(mean).max(gap).scaled(SLICE_LATENCIES).max(drain.scaled(SLICE_DRAINS))
}
