//! Has the server parse and plan statements. None of them is executed.

use std::ops::ControlFlow;

use rawbench_protocol::backend::{Diagnostic, SqlState, column_values, tag};
use rawbench_protocol::{Binds, Frame, Style, Template, frontend};

use super::findings::Fallback;
use crate::connect::{Session, SessionError};
use crate::record::{Warning, WarningCode};
use crate::script::{Example, LiteralType, Passing, Statement, StatementKind, Workload};

/// Lasts for one segment. Parsing takes locks, and planning may call any immutable function.
const LIMITS: &[u8] = b"SELECT pg_catalog.set_config('lock_timeout', '200ms', true), \
    pg_catalog.set_config('statement_timeout', '1s', true)";
const LOCK_NOT_AVAILABLE: SqlState = SqlState(*b"55P03");
const QUERY_CANCELED: SqlState = SqlState(*b"57014");

/// Planning an ordinary statement takes a tenth of this.
const NOTABLE_PLANNING_MS: f64 = 0.3;
/// Generous for cached data, so that execution is rather overestimated.
const MS_PER_COST_UNIT: f64 = 0.01;

/// The statements that can run, each with `file:line` and its example.
fn running<'a>(
    workload: &'a Workload,
    examples: &'a [Example],
) -> impl Iterator<Item = (String, &'a Statement, &'a Example)> {
    let statements =
        workload.statements().filter(|(script, ..)| script.weight > 0 && !script.builtin);
    statements.map(|(script, command, statement)| {
        (format!("{}:{}", script.name, command.line), statement, &examples[statement.id])
    })
}

/// A statement that parses in no way keeps its types: it may name what the script creates later.
pub(super) fn find_fallbacks(
    session: &mut Session,
    workload: &Workload,
    examples: &[Example],
    fallbacks: &mut Vec<Fallback>,
) -> Result<(), SessionError> {
    for (place, statement, example) in running(workload, examples) {
        if statement.parameters.is_empty() || statement.feed.is_some() {
            continue;
        }
        let Some(refusal) = parse(session, statement, example, Passing::Typed)? else { continue };
        let parses = |passing| Ok(parse(session, statement, example, passing)?.is_none());
        if let Some(passing) = next_best(statement, parses)? {
            let refusal = refusal.message;
            fallbacks.push(Fallback { statement: statement.id, passing, place, refusal });
        }
    }
    Ok(())
}

fn next_best(
    statement: &Statement,
    mut parses: impl FnMut(Passing) -> Result<bool, SessionError>,
) -> Result<Option<Passing>, SessionError> {
    if parses(Passing::Pasted)? {
        return Ok(Some(Passing::Pasted));
    }
    // The example has a number for all that is fetched. Each that can be one keeps its type.
    let mut typed_anyway = 0;
    if parses(Passing::TypedUnlessFetched { typed_anyway })? {
        for bit in (0..u64::BITS).take(statement.fetched_parameters()).map(|shift| 1 << shift) {
            if parses(Passing::TypedUnlessFetched { typed_anyway: typed_anyway | bit })? {
                typed_anyway |= bit;
            }
        }
        return Ok(Some(Passing::TypedUnlessFetched { typed_anyway }));
    }
    Ok(parses(Passing::Untyped)?.then_some(Passing::Untyped))
}

/// The server's objection, if it has any.
fn parse(
    session: &mut Session,
    statement: &Statement,
    example: &Example,
    passing: Passing,
) -> Result<Option<Diagnostic>, SessionError> {
    let mut requests = Vec::new();
    execute(LIMITS, &mut requests);
    if passing == Passing::Pasted {
        frontend::parse(&mut requests, "", &example.literal);
    } else {
        let types = statement.declared_types(passing, &example.types);
        let sql = |out: &mut _| statement.write_parameterized(&types, out);
        frontend::parse_typed(&mut requests, "", sql, types.iter().copied().map(LiteralType::oid));
    }
    frontend::sync(&mut requests);
    match session.exchange(&requests, &mut |_| ControlFlow::Continue(())) {
        Err(SessionError::Server(error)) if error.code != LOCK_NOT_AVAILABLE => Ok(Some(error)),
        outcome => outcome.map(|()| None),
    }
}

/// Warns of statements that are mostly planning, which a prepared statement soon stops doing.
pub(super) fn find_hidden_work(
    session: &mut Session,
    workload: &Workload,
    examples: &[Example],
    warnings: &mut Vec<Warning>,
) -> Result<(), SessionError> {
    for (place, statement, example) in running(workload, examples) {
        // With parameters, the server plans anew for as long as it thinks that worthwhile.
        let is_planned_once = statement.parameters.is_empty() || statement.has_constant_call();
        if statement.kind == StatementKind::Data
            && is_planned_once
            && let Some(ms) = dominant_planning_ms(session, &example.opaque)?
        {
            let text = format!(
                "{place}: planning this statement takes {ms:.1} ms or more, and includes working \
                 out its constant expressions; a prepared statement does not repeat that work, \
                 so use -M simple to measure it"
            );
            warnings.push(Warning::new(WarningCode::FoldedConstant, text));
        }
    }
    Ok(())
}

/// The shortest of a few tries, since the first fills caches and any may be preempted.
fn dominant_planning_ms(session: &mut Session, sql: &[u8]) -> Result<Option<f64>, SessionError> {
    let mut requests = Vec::new();
    execute(LIMITS, &mut requests);
    execute(&[b"EXPLAIN (SUMMARY, FORMAT JSON) ", sql].concat(), &mut requests);
    frontend::sync(&mut requests);
    let mut shortest = f64::INFINITY;
    for _ in 0..4 {
        let mut plan = serde_json::Value::Null;
        let outcome = session.exchange(&requests, &mut |Frame { tag, body }| {
            if tag == tag::DATA_ROW
                && let Some(Ok(Some(json))) = column_values(body).next()
            {
                plan = serde_json::from_slice(json).unwrap_or_default();
            }
            ControlFlow::Continue(())
        });
        match outcome {
            Err(SessionError::Server(error)) if error.code != LOCK_NOT_AVAILABLE => {
                return Ok((error.code == QUERY_CANCELED).then_some(1000.0));
            }
            outcome => outcome?,
        }
        let cost = plan[0]["Plan"]["Total Cost"].as_f64().unwrap_or(f64::INFINITY);
        shortest = shortest.min(plan[0]["Planning Time"].as_f64().unwrap_or(0.0));
        if shortest < NOTABLE_PLANNING_MS.max(cost * MS_PER_COST_UNIT) {
            return Ok(None);
        }
    }
    Ok(Some(shortest))
}

fn execute(sql: &[u8], out: &mut Vec<u8>) {
    let template = Template::new(Binds::Unnamed { sql, types: &[] }, 0, Style::Lean);
    template.encode(out, &[(); 0], |_, _| false, false);
}
