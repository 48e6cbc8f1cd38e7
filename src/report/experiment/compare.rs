use super::{closing, estimate_data, interval, percent, point_cells, point_data};
use super::{server, share, span, tps, workload};
use crate::analysis::kept_schedule;
use crate::record::{Alternation, ClientBound, Compare, ComparePoint, Comparison, Conclusion};
use crate::record::{Effort, Estimate, Method, Point, Renewal, Side, Unit, Variant};
use crate::report::table::{Block, Cell, Row, Table};
use crate::time::Nanos;

pub fn blocks(compare: &Compare) -> Vec<Block> {
    let mut blocks = Vec::new();
    if let Some(first) = compare.points.first() {
        let variants = compare.variants.iter().zip(&first.sides).map(variant_line);
        blocks.push(Block::Verbatim(variants.collect()));
        blocks.extend([throughput(compare), costs(compare)].map(Block::Table));
        blocks.extend(notes(compare).into_iter().map(Block::Paragraph));
        blocks.push(Block::Paragraph(conditions(compare, first)));
    }
    blocks.extend(closing(compare.stopped.as_deref(), &compare.warnings));
    blocks
}

fn variant_line((variant, side): (&Variant, &Side)) -> String {
    let comma = if variant.options.is_empty() { "" } else { ", " };
    format!("{}: {}{comma}{}", variant.name, server(&side.run), variant.options)
}

fn comparisons(compare: &Compare) -> impl Iterator<Item = (&ComparePoint, &Comparison)> {
    compare.points.iter().flat_map(|point| point.comparisons.iter().map(move |one| (point, one)))
}

fn points(compare: &Compare) -> Vec<Point> {
    let sides = compare.points.iter().flat_map(|point| &point.sides);
    sides.map(|side| Point::of_run(&side.run)).collect()
}

/// A variant may have a load of its own.
fn load_of(variant: &str, point: &ComparePoint) -> Point {
    let side = point.sides.iter().find(|side| side.variant == variant);
    side.map_or(point.point, |side| Point::of_run(&side.run))
}

/// Whether both sides kept the schedule of `-R`, so that their tps is only the rate.
fn is_rate_bound(point: &ComparePoint, one: &Comparison) -> bool {
    let mut sides =
        point.sides.iter().filter(|side| [&one.baseline, &one.variant].contains(&&side.variant));
    sides.all(|side| kept_schedule(&side.run))
}

/// A row for the baseline, and one for each other variant.
fn throughput(compare: &Compare) -> Table {
    let points = points(compare);
    let row = |point: &ComparePoint, name: &str, its_tps: f64, comparison: Option<&Comparison>| {
        let conclusion = comparison.map(|comparison| match comparison.client_bound {
            ClientBound::Yes => format!("{} (client-bound)", comparison.conclusion),
            _ if is_rate_bound(point, comparison) => {
                format!("{} (rate-bound)", comparison.conclusion)
            }
            _ => comparison.conclusion.to_string(),
        });
        let cells = vec![
            ("variant", Cell::text(name)),
            ("tps", Cell::figure(tps(its_tps))),
            ("change", Cell::optional(comparison.map(|one| percent(one.tps.change)))),
            ("95% interval", Cell::optional(comparison.map(|one| interval(&one.tps)))),
            ("conclusion", Cell::text(conclusion.unwrap_or_default())),
        ];
        [point_cells(&load_of(name, point), &points), cells].concat()
    };
    let mut rows = Vec::new();
    for point @ ComparePoint { comparisons, .. } in &compare.points {
        rows.extend(comparisons.first().map(|c| row(point, &c.baseline, c.baseline_tps, None)));
        rows.extend(comparisons.iter().map(|c| row(point, &c.variant, c.variant_tps, Some(c))));
    }
    rows.into_iter().collect()
}

fn costs(compare: &Compare) -> Table {
    let points = points(compare);
    let is_local = comparisons(compare).any(|(_, one)| one.backend_cpu.is_some());
    let change = |estimate: Option<Estimate>| Cell::optional(estimate.map(|it| percent(it.change)));
    let row = |(point, one): (&ComparePoint, &Comparison)| {
        let mut row = point_cells(&load_of(&one.variant, point), &points);
        row.push(("variant", Cell::text(&one.variant)));
        row.extend([("p50", change(one.p50)), ("p99", change(one.p99))]);
        if is_local {
            row.push(("backend CPU/tx", change(one.backend_cpu)));
            row.push(("switches/tx", change(one.context_switches)));
        }
        row
    };
    comparisons(compare).map(row).collect()
}

pub fn data(compare: &Compare) -> Table {
    let change = |estimate: Option<Estimate>| Cell::optional(estimate.map(|it| it.change));
    let row = |(point, one): (&ComparePoint, &Comparison)| -> Row {
        let sides = vec![
            ("baseline", Cell::text(&one.baseline)),
            ("variant", Cell::text(&one.variant)),
            ("baseline_tps", Cell::figure(one.baseline_tps)),
            ("variant_tps", Cell::figure(one.variant_tps)),
        ];
        let rest = vec![
            ("conclusion", Cell::text(one.conclusion)),
            ("p50_change", change(one.p50)),
            ("p99_change", change(one.p99)),
            ("backend_cpu_change", change(one.backend_cpu)),
            ("context_switches_change", change(one.context_switches)),
            ("client_bound", Cell::text(one.client_bound)),
        ];
        [point_data(&load_of(&one.variant, point)), sides, estimate_data(&one.tps), rest].concat()
    };
    comparisons(compare).map(row).collect()
}

fn notes(compare: &Compare) -> Vec<String> {
    let (mut notes, mut diluted, mut bound) = (Vec::new(), Vec::new(), Vec::new());
    for (point, one) in comparisons(compare) {
        let place = match point.comparisons.len() {
            1 => format!("at {}", point.point),
            _ => format!("for {} at {}", one.variant, point.point),
        };
        if one.conclusion == Conclusion::Inconclusive {
            let remedy = remedy(one.to_settle, one.unit, Side::measured_time(&point.sides));
            notes.push(format!("Inconclusive {place}: {remedy}."));
        }
        if let (true, Some(p50), Some(p99)) = (is_rate_bound(point, one), one.p50, one.p99) {
            let [p50, p99] =
                [p50, p99].map(|it| format!("{} ({})", percent(it.change), interval(&it)));
            notes.push(format!(
                "The rate sets tps {place}, so judge by latency: p50 {p50}, p99 {p99}."
            ));
        }
        match (one.client_bound, one.dilution) {
            (ClientBound::Yes, _) => bound.push(place),
            (_, Some(dilution)) => diluted.push(format!("{:.0}% {place}", 100.0 * dilution)),
            _ => {}
        }
    }
    if !bound.is_empty() {
        notes.push(format!(
            "The client was the limit {}, so tps cannot show a server's gain there. Give it more \
             CPUs with --cores, or try --pipeline.",
            bound.join(", ")
        ));
    }
    if !diluted.is_empty() {
        notes.push(format!(
            "The client was partly the limit, which dilutes a server's gain or loss by up to {}.",
            diluted.join(", ")
        ));
    }
    notes
}

pub fn remedy(effort: Option<Effort>, unit: Unit, measured: Nanos) -> String {
    let Some(Effort { units, time_s }) = effort else {
        return "the results scatter too much for any practical length to settle it".into();
    };
    let factor = time_s as f64 / measured.as_secs_f64();
    let how = match unit {
        Unit::Round => format!("-T {time_s} --rounds {units}"),
        Unit::Build => format!("{units} builds of each side and -T {time_s}"),
    };
    format!("a new experiment {factor:.1} times as long would probably settle it ({how})")
}

fn conditions(compare: &Compare, first: &ComparePoint) -> String {
    let Compare { method, points, .. } = compare;
    let mut text = String::new();
    if let Some(Side { run, variant, .. }) = first.sides.first() {
        let is_shared = first.sides.iter().all(|side| workload(&side.run) == workload(run));
        let whose = if is_shared { String::new() } else { format!(" of {variant}") };
        text += &format!("Workload{whose}: {}. ", workload(run));
    }
    let turns = range(points.iter().map(|point| point.slice_ns), span);
    let rounds = points.iter().flat_map(|point| &point.sides).map(|side| side.rounds.len());
    let time = range(points.iter().map(|point| Side::measured_time(&point.sides)), span);
    text += &turn_taking(method, &turns, &time, &range(rounds, |count| count.to_string()));
    text += match method.renewal {
        Renewal::Restart => ", each on restarted servers.",
        Renewal::Nothing => ".",
        Renewal::Command => ", each after --before-round and on new connections.",
        Renewal::Reconnect => {
            ", each on new connections. Without restarts, whatever differs between two running \
             instances is part of the change."
        }
    };
    if comparisons(compare).any(|(_, one)| one.unit == Unit::Build) {
        text += " Where a variant has several builds, its interval is over builds, not rounds.";
    }
    if method.comparisons > 1 {
        text += &format!(" The intervals are widened for {} comparisons.", method.comparisons);
    }
    text + &format!(" The margin is {}.", share(method.margin))
}

/// The start of a sentence that goes on to say what is new in a round.
pub fn turn_taking(method: &Method, turns: &str, time: &str, rounds: &str) -> String {
    let how = match method.alternation {
        Alternation::Slices => format!("slices of {turns}"),
        Alternation::Blocks => format!("long blocks of {turns}"),
        Alternation::Exclusive => format!("exclusive blocks of {turns}, one server at a time,"),
    };
    format!("Method: {how} in balanced random order; {time} per point in {rounds} rounds")
}

fn range<T: Ord>(values: impl Iterator<Item = T> + Clone, show: impl Fn(T) -> String) -> String {
    let [least, most] = [values.clone().min(), values.max()].map(|end| end.map(&show));
    match (least.unwrap_or_default(), most.unwrap_or_default()) {
        (least, most) if least == most => least,
        (least, most) => format!("{least} to {most}"),
    }
}
