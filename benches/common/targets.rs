//! Figures, and the levels that they are held to.
//!
//! Each figure has a goal, which it may not have reached yet, and a last accepted level. Only a
//! figure that is worse than its accepted level fails a benchmark, so a failure means a regression.
//! The accepted level is the worse end of the interval in docs/performance.md or docs/accuracy.md,
//! or, for a figure without an interval, its value there with an allowance for noise.

use std::process::ExitCode;

#[derive(Debug, Clone, Copy)]
pub enum Goal {
    AtLeast {
        goal: f64,
        accepted: f64,
    },
    AtMost {
        goal: f64,
        accepted: f64,
    },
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

    /// A figure with an interval is accepted unless all of that is worse than the accepted level.
    /// One that is not a number is never accepted.
    pub fn is_accepted(&self) -> bool {
        let (low, high) = self.interval.unwrap_or((self.value, self.value));
        match self.goal {
            Goal::AtLeast { accepted, .. } => high >= accepted,
            Goal::AtMost { accepted, .. } => low <= accepted,
            Goal::Shown => true,
        }
    }

    /// The cells for the goal, the accepted level and the outcome.
    fn assessment(&self) -> String {
        let (sign, goal, accepted, is_met) = match self.goal {
            Goal::AtLeast { goal, accepted } => ('≥', goal, accepted, self.value >= goal),
            Goal::AtMost { goal, accepted } => ('≤', goal, accepted, self.value <= goal),
            Goal::Shown => return "| |".into(),
        };
        let outcome = match (self.is_accepted(), is_met) {
            (false, _) => "REGRESSED",
            (true, true) => "goal met",
            (true, false) => "short of the goal",
        };
        format!("{sign} {goal} | {sign} {accepted} | {outcome}")
    }
}

/// Prints the table, and fails if any figure is worse than its accepted level.
pub fn judge(findings: &[Finding]) -> ExitCode {
    println!("\n| Measure | rawbench | Goal | Accepted | |\n|---|--:|---|---|---|");
    for finding in findings {
        let Finding { what, value, interval, .. } = finding;
        let interval = interval.map(|(low, high)| format!(" ({low:.3} to {high:.3})"));
        let interval = interval.unwrap_or_default();
        println!("| {what} | {value:.3}{interval} | {} |", finding.assessment());
    }
    if findings.iter().all(Finding::is_accepted) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
