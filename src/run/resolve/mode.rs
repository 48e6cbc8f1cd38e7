//! Chooses how statements travel, so that without `-M` a script means what it means in pgbench.

use super::findings::{Fallback, Findings};
use crate::plan::{QueryMode, RunPlan};
use crate::record::{Warning, WarningCode};
use crate::script::{Passing, ScriptError, Step, Workload};

/// Also sets how each statement's variables are passed.
pub(super) fn choose(
    plan: &RunPlan,
    findings: &Findings,
    workload: &mut Workload,
    warnings: &mut Vec<Warning>,
) -> Result<QueryMode, ScriptError> {
    let mode = plan.query_mode.unwrap_or_else(|| choose_freely(plan, findings, workload, warnings));
    if mode == QueryMode::Simple {
        return Ok(mode);
    }
    workload.check_extended()?;
    if plan.query_mode.is_none() {
        let fallback = |id| findings.fallbacks.iter().find(|it| it.statement == id);
        workload.set_passing(|id| fallback(id).map_or(Passing::Typed, |it| it.passing));
        warnings.extend(findings.fallbacks.iter().filter_map(explain));
        if mode == QueryMode::Prepared {
            warnings.extend_from_slice(&findings.hidden_work);
        }
    }
    Ok(mode)
}

fn choose_freely(
    plan: &RunPlan,
    findings: &Findings,
    workload: &Workload,
    warnings: &mut Vec<Warning>,
) -> QueryMode {
    let mut settle = |mode, reason: String| {
        let text = format!("{reason}; running with -M {mode}");
        warnings.push(Warning::new(WarningCode::SimpleMode, text));
        mode
    };
    let unpreparable =
        workload.drops_prepared_statements().map(|lint| lint.to_string()).or_else(|| {
            let reason = "a pooler does not keep a connection's prepared statements";
            findings.loses_statements.then(|| reason.into())
        });
    // Simple mode has no pipelines, and no untyped parameters.
    let has_pipeline = workload.commands().any(|(_, it)| matches!(it.step, Step::StartPipeline));
    let all_parse_pasted = findings.fallbacks.iter().all(|it| it.passing == Passing::Pasted);
    let may_be_simple = !has_pipeline && all_parse_pasted;

    match (workload.needs_simple_mode(), unpreparable, findings.fallbacks.first()) {
        (Some(lint), ..) if !has_pipeline => settle(QueryMode::Simple, lint.to_string()),
        (_, Some(reason), _) if may_be_simple => settle(QueryMode::Simple, reason),
        (_, Some(reason), _) => settle(QueryMode::Extended, reason),
        (.., Some(fallback)) if may_be_simple => settle(QueryMode::Simple, refusal(fallback)),
        // Preparing would cost a round trip, for one execution.
        _ if plan.load.connect_per_transaction => QueryMode::Extended,
        _ => QueryMode::Prepared,
    }
}

fn refusal(Fallback { place, refusal, .. }: &Fallback) -> String {
    format!("{place}: the server does not take its variables as parameters ({refusal})")
}

fn explain(fallback: &Fallback) -> Option<Warning> {
    let Fallback { place, refusal: cause, passing, .. } = fallback;
    match passing {
        Passing::Pasted => Some(Warning::new(
            WarningCode::UnpreparedStatement,
            format!("{}; they are pasted in, and it is parsed each time", refusal(fallback)),
        )),
        Passing::Untyped => Some(Warning::new(
            WarningCode::UntypedParameters,
            format!(
                "{place}: pgbench could not run this statement ({cause}); its variables go as \
                 untyped parameters, which the server may read as text"
            ),
        )),
        // What was fetched is no number then, and so has no type to lose.
        Passing::Typed | Passing::TypedUnlessFetched { .. } => None,
    }
}
