//! How much CPU time the second client of `prove` wastes, and when.

use crate::engine::{Handicap, Measurement};
use crate::record::Activity;
use crate::time::Nanos;

/// Above this many writes per transaction, nothing is pipelined. A window's edges keep it below 1.
const UNBATCHED_WRITES: f64 = 0.9;

/// All that the normal client's loops have done so far.
#[derive(Debug, Default)]
pub struct Work(Activity);

impl Work {
    pub fn add(&mut self, measurement: &Measurement) {
        measurement.loops.iter().for_each(|activity| self.0.merge(activity));
    }

    pub fn per_transaction(&self) -> Nanos {
        Nanos(self.0.work_ns().0.checked_div(self.0.transactions).unwrap_or(0))
    }

    /// As much again. A dearer client would lengthen every round trip, also those under a lock.
    /// In a pipeline the number of writes changes with the client's speed, so it is no measure.
    pub fn handicap(&self) -> Handicap {
        let Activity { writes, transactions, .. } = self.0;
        match writes as f64 > UNBATCHED_WRITES * transactions as f64 {
            true => {
                Handicap { per_write: Nanos(self.0.work_ns().0 / writes), ..Handicap::default() }
            }
            false => Handicap { per_transaction: self.per_transaction(), ..Handicap::default() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_round_trip_is_lengthened_unless_they_are_batched() {
        let handicap = |writes| {
            let cpu_ns = Nanos::millis(7);
            let work = Work(Activity { cpu_ns, writes, transactions: 100, ..Activity::default() });
            [work.handicap().per_write, work.handicap().per_transaction].map(Nanos::as_micros)
        };
        assert_eq!([700, 100, 12, 0].map(handicap), [[10, 0], [70, 0], [0, 70], [0, 70]]);
    }
}
