//! How long clients waited for their first answer inside the window.

use std::cmp::Reverse;
use std::ops::Range;

use crate::engine::meter::ClientTally;
use crate::record::{Phase, Unserved};
use crate::time::Nanos;

/// `waiting` clients are known to have waited. They are taken to be those that succeeded last.
pub fn waits(clients: &[ClientTally], waiting: usize, window: Range<Nanos>) -> Unserved {
    let mut answers: Vec<_> = clients.iter().filter_map(first_answer).collect();
    answers.sort_by_key(|&at| Reverse(at));
    let mut unserved = Unserved::default();
    for &at in answers.iter().take(waiting) {
        let wait = at.min(window.end) - window.start;
        unserved.merge(&Unserved {
            clients: u32::from(at == Nanos::NEVER),
            longest_ns: wait,
            total_ns: wait,
        });
    }
    unserved
}

/// Never, if nothing ended before the drain. `None` if the first answers were failures, whose times
/// are not kept.
fn first_answer(tally: &ClientTally) -> Option<Nanos> {
    let mut phases = [Phase::Warmup, Phase::Measure].into_iter();
    let Some(phase) = phases.find(|&phase| tally.ended_in(phase) > 0) else {
        return Some(Nanos::NEVER);
    };
    let successes = tally.successes(phase);
    (successes.count > 0).then_some(successes.first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_part_of_a_wait_inside_the_window_counts() {
        let answered = |phase, seconds| {
            let mut tally = ClientTally::default();
            tally.count_successes(phase, 1, Nanos::secs(seconds));
            tally
        };
        let clients = [
            answered(Phase::Warmup, 0),
            answered(Phase::Warmup, 1),
            answered(Phase::Measure, 5),
            answered(Phase::Drain, 13),
            ClientTally::default(),
        ];
        let of = |waiting| waits(&clients, waiting, Nanos::secs(2)..Nanos::secs(12));
        let (longest_ns, total_ns) = (Nanos::secs(10), Nanos::secs(23));
        assert_eq!(of(4), Unserved { clients: 2, longest_ns, total_ns });
        assert_eq!(of(0), Unserved::default());
    }
}
