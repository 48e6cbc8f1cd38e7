//! Whether the conditions given with `--require` are met.

mod change;
mod run;

pub use self::change::judge_comparison;
pub use self::run::{judge_run, samples_needed};
use crate::plan::{Condition, RequirePlan, RequiredFigure};
use crate::record::{Counts, Requirement, Run, SweepPoint};

pub fn of_run(plan: &RequirePlan, run: &Run) -> Vec<Requirement> {
    plan.conditions.iter().map(|condition| judge_run(condition, run)).collect()
}

/// Every condition at every point.
pub fn of_sweep(plan: &RequirePlan, points: &[SweepPoint]) -> Vec<Requirement> {
    let at = |point: &SweepPoint| {
        let subject = Some(format!("at {}", point.point));
        let each = of_run(plan, &point.run).into_iter();
        each.map(move |requirement| Requirement { subject: subject.clone(), ..requirement })
    };
    points.iter().flat_map(at).collect()
}

fn finding(condition: &Condition, met: Option<bool>, evidence: String) -> Requirement {
    Requirement { condition: condition.text.clone(), met, evidence, ..Requirement::default() }
}

/// The transactions that were due and have no latency.
fn missing(counts: &Counts) -> u64 {
    counts.skipped + counts.unsent + counts.unanswered
}

/// An unanswered transaction may have failed or not.
fn judge_failures(condition: &Condition, counts: &Counts) -> Requirement {
    let Counts { succeeded, failed, unanswered, .. } = *counts;
    let tried = succeeded + failed + unanswered;
    if tried == 0 {
        return finding(condition, None, "no transaction was tried".into());
    }
    let share = |count| count as f64 / tried as f64;
    let value = |count| match condition.figure {
        RequiredFigure::FailedShare => share(count),
        _ => count as f64,
    };
    let mut evidence = format!("{failed} of {tried} failed ({:.3}%)", 100.0 * share(failed));
    if unanswered > 0 {
        evidence += &format!(", and {unanswered} went unanswered");
    }
    let met = condition.holds_between(value(failed), value(failed + unanswered));
    Requirement { value: Some(value(failed)), ..finding(condition, met, evidence) }
}
