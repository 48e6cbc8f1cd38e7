//! Figures, and the targets that they are held to.

use std::process::ExitCode;

#[derive(Debug, Clone, Copy)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
    /// Reported, but held to nothing.
    Shown,
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub what: String,
    pub value: f64,
    /// With 95% confidence.
    pub interval: Option<(f64, f64)>,
    pub goal: Goal,
}

impl Finding {
    pub fn new(what: impl Into<String>, value: f64, goal: Goal) -> Self {
        Self { what: what.into(), value, interval: None, goal }
    }
}

/// Prints the table, and fails if any value misses its target.
pub fn judge(findings: &[Finding]) -> ExitCode {
    let mut exit = ExitCode::SUCCESS;
    println!("\n| Measure | rawbench | Target | |\n|---|--:|---|---|");
    for &Finding { ref what, value, interval, goal } in findings {
        let (target, is_met) = match goal {
            Goal::AtLeast(limit) => (format!("≥ {limit}"), Some(value >= limit)),
            Goal::AtMost(limit) => (format!("≤ {limit}"), Some(value <= limit)),
            Goal::Shown => (String::new(), None),
        };
        let interval = interval.map(|(low, high)| format!(" ({low:.2} to {high:.2})"));
        let outcome = is_met.map_or("", |is_met| if is_met { "met" } else { "missed" });
        println!("| {what} | {value:.2}{} | {target} | {outcome} |", interval.unwrap_or_default());
        if is_met == Some(false) {
            exit = ExitCode::FAILURE;
        }
    }
    exit
}
