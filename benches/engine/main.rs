//! rawbench beside pgbench 18, sysbench and a client that only makes the system calls.
//!
//! ```text
//! cargo bench --bench engine -- [CASE...] [rounds=N] [seconds=N]
//! ```

mod cases;
#[path = "../common/mod.rs"]
mod common;
mod contest;
mod floor;

use std::time::Duration;

use self::cases::{Bench, CASES};
use self::contest::Score;

#[derive(Debug, Clone, Copy)]
struct Settings {
    rounds: usize,
    seconds: usize,
}

#[derive(Debug, Clone, Copy)]
enum Goal {
    AtLeast(f64),
    AtMost(f64),
    /// Reported, but held to nothing.
    Shown,
}

/// What was measured, its value and its target.
type Finding = (&'static str, f64, Goal);

fn main() {
    rawbench::sys::files::raise_limit(10_100).unwrap();
    let arguments = common::arguments();
    if let [mode, clients, depth, seconds] = &arguments[..]
        && mode == "floor"
    {
        let length = Duration::from_secs(seconds.parse().unwrap());
        return floor::run(clients.parse().unwrap(), depth.parse().unwrap(), length);
    }

    let (settings, names): (Vec<_>, Vec<_>) = arguments.iter().partition(|word| word.contains('='));
    let setting = |name, default| {
        let given = settings.iter().find_map(|word| word.strip_prefix(name));
        given.map_or(default, |value: &str| value.parse().unwrap())
    };
    let known: Vec<_> = CASES.iter().map(|&(name, _)| name).collect();
    assert!(names.iter().all(|name| known.contains(&name.as_str())), "the cases are {known:?}");
    let chosen =
        CASES.iter().filter(|(case, _)| names.is_empty() || names.iter().any(|name| name == case));

    let bench =
        Bench::new(Settings { rounds: setting("rounds=", 5), seconds: setting("seconds=", 2) });
    println!("{}", Score::HEADER);
    let findings: Vec<_> = chosen.flat_map(|(_, case)| case(&bench)).collect();
    println!("\n| Measure | rawbench | Target | |\n|---|--:|---|---|");
    for (what, value, goal) in findings {
        let judged = |bound: &str, limit: f64, met: bool| {
            format!("{bound} {limit:.2} | {}", if met { "met" } else { "missed" })
        };
        let judgement = match goal {
            Goal::AtLeast(limit) => judged("≥", limit, value >= limit),
            Goal::AtMost(limit) => judged("≤", limit, value <= limit),
            Goal::Shown => "|".into(),
        };
        println!("| {what} | {value:.2} | {judgement} |");
    }
}
