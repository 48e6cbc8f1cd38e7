//! Sets client programs against each other on one server.
//!
//! Whole runs in alternation differ by 10% on a shared machine. So all entrants of a round run at
//! once, and take short turns through SIGSTOP and SIGCONT: whatever the machine does, it does to
//! all of them. Each round has new processes, and intervals are taken over the rounds.
//!
//! Shorter turns are sharper. But the server answers a stopped client's requests in the next
//! client's turn, so a turn must be long beside a transaction's latency.

use std::ops::Range;
use std::time::Duration;

use nix::sys::signal::Signal;
use rawbench::analysis::{Contrast, median};
use rawbench::connect::Target;

use crate::common::targets::{Finding, Goal};
use crate::entrant::{Entrant, Score};

pub const HEADER: &str =
    "| Case | Client | tps | CPU per transaction, µs | Resident, MB |\n|---|---|--:|--:|--:|";

pub struct Arena {
    pub target: Target,
    pub rounds: usize,
    /// The running time of each entrant in a round.
    pub seconds: usize,
}

/// One entrant's scores, round by round.
pub struct Scores {
    case: String,
    name: String,
    rounds: Vec<Score>,
}

impl Arena {
    /// `entrants` are given the length of the round, in seconds.
    pub fn take_turns<const N: usize>(
        &self,
        case: &str,
        turn: Duration,
        entrants: impl Fn(usize) -> [Entrant; N],
    ) -> [Scores; N] {
        let entrants = entrants(N * self.seconds);
        self.contest(case, &entrants, |order| {
            self.round_of_turns(&order.map(|index| &entrants[index]), turn)
        })
    }

    /// For what a stop would spoil: a schedule, or a time to finish.
    pub fn alternate<const N: usize>(&self, case: &str, entrants: [Entrant; N]) -> [Scores; N] {
        self.contest(case, &entrants, |order| {
            order.map(|index| run_alone(&entrants[index], &self.target))
        })
    }

    /// Prints a row of medians for each entrant.
    fn contest<const N: usize>(
        &self,
        case: &str,
        entrants: &[Entrant; N],
        round: impl Fn([usize; N]) -> [Score; N],
    ) -> [Scores; N] {
        let mut all = entrants.each_ref().map(|it| Scores {
            case: case.into(),
            name: it.name.clone(),
            rounds: Vec::new(),
        });
        for number in 0..self.rounds {
            // None always follows the same one.
            let mut order: [usize; N] = std::array::from_fn(|place| (place + number / 2) % N);
            if number % 2 == 1 {
                order.reverse();
            }
            for (index, score) in order.into_iter().zip(round(order)) {
                all[index].rounds.push(score);
            }
        }
        for scores in &all {
            let (tps, cpu_us) = (scores.median(|it| it.tps), scores.median(|it| it.cpu_us));
            let row = format!(
                "| {case} | {} | {tps:.0} | {cpu_us:.3} | {:.1} |",
                scores.name,
                scores.median(|it| it.resident_mb)
            );
            println!("{}", row.replace("NaN", ""));
        }
        all
    }

    fn round_of_turns<const N: usize>(
        &self,
        entrants: &[&Entrant; N],
        turn: Duration,
    ) -> [Score; N] {
        let mut started = [const { None }; N];
        let (mut turns, mut scores) = ([const { Vec::<Range<f64>>::new() }; N], [None; N]);
        for index in (0..N).cycle() {
            if scores[index].is_some() {
                match scores.iter().all(Option::is_some) {
                    true => break,
                    false => continue,
                }
            }
            let from = now();
            let entrant = started[index].get_or_insert_with(|| entrants[index].start(&self.target));
            entrant.process.signal(Signal::SIGCONT);
            std::thread::sleep(turn);
            let ended = entrant.process.stop();
            turns[index].push(from..now());
            scores[index] = ended.map(|ended| entrant.score(ended, &turns[index]));
        }
        scores.map(Option::unwrap)
    }
}

pub fn run_alone(entrant: &Entrant, target: &Target) -> Score {
    let (from, started) = (now(), entrant.start(target));
    let ended = started.process.wait();
    started.score(ended, std::slice::from_ref(&(from..now())))
}

fn now() -> f64 {
    rawbench::time::since_epoch().as_secs_f64()
}

impl Scores {
    pub fn median(&self, figure: fn(&Score) -> f64) -> f64 {
        median(self.each(figure)).unwrap()
    }

    pub fn each(&self, figure: fn(&Score) -> f64) -> Vec<f64> {
        self.rounds.iter().map(figure).collect()
    }

    pub fn tps_over(&self, other: &Self, goal: Goal) -> Finding {
        self.ratio("tps", |it| it.tps, other, goal)
    }

    pub fn cpu_over(&self, other: &Self, goal: Goal) -> Finding {
        self.ratio("CPU", |it| it.cpu_us, other, goal)
    }

    pub fn ratio(
        &self,
        name: &str,
        figure: fn(&Score) -> f64,
        other: &Self,
        goal: Goal,
    ) -> Finding {
        let what = format!("{}: {name}, {} ÷ {}", self.case, self.name, other.name);
        match Contrast::between(&[other.each(figure)], &[self.each(figure)])
            .map(|it| it.estimate(1))
        {
            Some(it) => Finding {
                what,
                value: 1.0 + it.change,
                interval: Some((1.0 + it.low, 1.0 + it.high)),
                goal,
            },
            None => Finding::new(what, self.median(figure) / other.median(figure), goal),
        }
    }
}
