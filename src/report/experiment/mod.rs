//! The content of the reports of runs, sweeps, comparisons and proofs, and the words that they share.

pub mod capacity;
pub mod compare;
pub mod prove;
pub mod run;
pub mod sweep;

use super::table::{Cell, Row};
use crate::record::{Alternation, Effort, Estimate, Method, Point, Run, Unit};
use crate::time::Nanos;

fn point_data(point: &Point) -> Row {
    vec![
        ("clients", Cell::number(point.clients)),
        ("pipeline", Cell::number(point.pipeline)),
        ("rate", Cell::optional(point.rate)),
    ]
}

/// In CSV these come last, so that the other columns keep their places.
fn point_extras(point: &Point) -> Row {
    vec![
        ("idle", Cell::number(point.idle)),
        ("each", Cell::text(point.each.unwrap_or_default())),
        ("workload", Cell::text(point.workload.unwrap_or_default())),
    ]
}

/// Without the columns in which all of `points` have the default.
fn point_cells(point: &Point, points: &[Point]) -> Row {
    let wanted = [
        points.iter().any(|point| point.workload.is_some()),
        true,
        points.iter().any(|point| point.pipeline > 1),
        points.iter().any(|point| point.rate.is_some()),
        points.iter().any(|point| point.idle > 0),
        points.iter().any(|point| point.each.is_some()),
    ];
    let mut cells = [point_data(point), point_extras(point)].concat();
    // People read the workload first.
    cells.rotate_right(1);
    cells.into_iter().zip(wanted).filter(|cell| cell.1).map(|cell| cell.0).collect()
}

fn estimate_data(tps: &Estimate) -> Row {
    let figures = [("change", tps.change), ("low", tps.low), ("high", tps.high)];
    figures.map(|(name, fraction)| (name, Cell::number(fraction))).into()
}

/// The scripts, and what else makes one tps comparable with another.
fn workload(run: &Run) -> String {
    if !run.groups.is_empty() {
        let each = run.groups.iter().map(|it| format!("{} ({})", it.name, workload(&it.run)));
        return format!("groups {}", Vec::from_iter(each).join(", "));
    }
    let (scripts, layout) = (&run.plan.scripts, &run.plan.layout);
    let names: Vec<_> = scripts.iter().map(|script| script.name.as_str()).collect();
    format!("{}, scale {}, {} mode", names.join(" + "), layout.scale, layout.query_mode)
}

/// How the client ran, as the options that would ask for it.
fn client(run: &Run) -> String {
    let cpus: Option<Vec<_>> =
        run.client.loops.iter().map(|it| Some(it.cpu?.to_string())).collect();
    let mut options = vec![match cpus.filter(|cpus| !cpus.is_empty()) {
        Some(cpus) => format!("--cpus {}", cpus.join(",")),
        None => "unpinned loops".into(),
    }];
    options.extend(run.client.wait.map(|wait| format!("--wait {wait}")));
    let placement = run.observation.placement.iter().filter(|it| it.obstacle.is_none());
    options.extend(placement.map(|it| format!("--pin-backends {}", it.asked)));
    options.join(", ")
}

/// A fraction that the user chose, such as `1%` or `0.25%`.
fn share(fraction: f64) -> String {
    format!("{}%", (fraction * 1e6).round() / 1e4)
}

fn span(span: Nanos) -> String {
    match span < Nanos::secs(1) {
        true => format!("{:.0} ms", span.as_millis_f64()),
        false => format!("{} s", (span.as_secs_f64() * 10.0).round() / 10.0),
    }
}

/// The start of a sentence that goes on to say what is new in a round.
fn turn_taking(alternation: Alternation, turns: &str, time: &str, rounds: &str) -> String {
    let how = match alternation {
        Alternation::Slices => format!("slices of {turns}"),
        Alternation::Blocks => format!("long blocks of {turns}"),
        Alternation::Exclusive => format!("exclusive blocks of {turns}, one server at a time,"),
    };
    format!("{how} in balanced random order; {time} per point in {rounds} rounds")
}

/// What would settle an inconclusive result.
fn remedy(effort: Option<Effort>, unit: Unit, method: &Method) -> String {
    let Some((effort, how)) = effort.and_then(|it| Some((it, it.options(unit, method)?))) else {
        return "no practical length would settle it, so take the interval as the answer".into();
    };
    let factor = effort.factor(method);
    format!("a new experiment {factor:.1} times as long would probably settle it ({how})")
}
