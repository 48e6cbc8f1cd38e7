//! What is counted for each client.

use crate::record::Phase;
use crate::time::Nanos;

/// One client's transactions in one run.
#[derive(Debug, Clone, Copy, Default)]
pub struct ClientTally {
    /// By phase.
    successes: [Successes; 3],
    /// By phase, those that ended in any other way.
    others: [u64; 3],
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Successes {
    pub count: u64,
    /// When the first and the last ended, if there were any.
    pub first: Nanos,
    pub last: Nanos,
}

impl ClientTally {
    #[inline(always)]
    pub fn count_successes(&mut self, phase: Phase, count: u64, now: Nanos) {
        let successes = &mut self.successes[phase as usize];
        if successes.count == 0 {
            successes.first = now;
        }
        (successes.count, successes.last) = (successes.count + count, now);
    }

    pub fn count_other(&mut self, phase: Phase) {
        self.others[phase as usize] += 1;
    }

    pub fn successes(&self, phase: Phase) -> Successes {
        self.successes[phase as usize]
    }

    pub fn ended_in(&self, phase: Phase) -> u64 {
        self.successes(phase).count + self.others[phase as usize]
    }

    /// Since the warm-up.
    pub fn ended(&self) -> u64 {
        self.ended_in(Phase::Measure) + self.ended_in(Phase::Drain)
    }

    /// With the warm-up.
    pub fn ended_ever(&self) -> u64 {
        self.ended_in(Phase::Warmup) + self.ended()
    }

    #[inline]
    pub fn has_any(&self) -> bool {
        self.ended_in(Phase::Measure) > 0 || self.ended_in(Phase::Warmup) > 0
    }
}
