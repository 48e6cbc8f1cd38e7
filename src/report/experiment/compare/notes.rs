//! The paragraphs under a comparison's tables: what qualifies its conclusions, and its method. Each
//! piece of advice stands once, with all the places that it applies to.

use super::rows::{self, VariantRow};
use crate::record::{ClientBound, Compare, ComparePoint, Comparison, Conclusion, Renewal, Run};
use crate::record::{Side, Unit};
use crate::report::experiment::{client, remedy, share, span, turn_taking, workload};
use crate::report::figure::{Figure, with_interval};

/// With fewer rounds than this, a dear restart has cost the interval much of its sharpness.
const FEW_ROUNDS: usize = 24;

pub fn all(compare: &Compare, rows: &[VariantRow]) -> Vec<String> {
    let mut notes = Vec::from_iter(rows::compared(rows).flat_map(|(row, one)| of_one(&row, one)));
    notes.extend(inconclusive(compare, rows));
    let early = rows::by_point(rows).map(|rows| rows[0]).filter(|row| row.at.stopped_early);
    notes.extend(early.map(|row| {
        let (load, rounds) = (row.at.shared_load(&row.at.sides), row.side.rounds.len());
        format!("The answer at {load} was certain after {rounds} rounds, so it ended there.")
    }));
    notes.extend(
        [client_influence(rows), instance_luck(rows), doubt(compare, rows)].into_iter().flatten(),
    );
    notes.push(setting(compare) + &method(compare, rows));
    notes
}

/// The places of the comparisons that `applies` to, unless there are none.
fn places(
    rows: &[VariantRow],
    applies: impl Fn(&VariantRow, &Comparison) -> bool,
) -> Option<String> {
    let places = rows::compared(rows).filter(|(row, one)| applies(row, one)).map(|it| it.0.place());
    Some(Vec::from_iter(places).join(", ")).filter(|places| !places.is_empty())
}

fn of_one(row: &VariantRow, one: &Comparison) -> Vec<String> {
    let (mut notes, place) = (Vec::new(), row.place());
    if let Some(shares) = one.unequal_failures {
        notes.push(format!(
            "Failures differ {place}: {:.3}% of its work failed or was not served, against {:.3}% \
             for {}. Failing can be quicker than succeeding, so no change in tps or latency \
             counts in favour of the side that failed more.",
            100.0 * shares.variant,
            100.0 * shares.baseline,
            one.baseline
        ));
    }
    if let (true, Some(p50), Some(p99)) = (one.rate_bound, one.p50, one.p99) {
        let [p50, p99] = [(p50, one.p50_conclusion), (p99, one.p99_conclusion)].map(|(it, is)| {
            with_interval(&it) + &is.map(|is| format!(" {is}")).unwrap_or_default()
        });
        notes
            .push(format!("The rate sets tps {place}, so judge by latency: p50 {p50}, p99 {p99}."));
    }
    if let Some((p50, p99)) = one.connect_p50.zip(one.connect_p99) {
        let [p50, p99] = [p50, p99].each_ref().map(with_interval);
        notes.push(format!("Time to connect {place}: p50 {p50}, p99 {p99}."));
    }
    // Stalls that move the change by less than the interval's own width are not worth a word.
    let matters =
        |with: f64, without: f64| (with - without).abs() > (one.tps.high - one.tps.low) / 2.0;
    if let Some(stalls) = one.stalls.filter(|it| matters(it.change_with, it.change_without)) {
        let [with, without] = [stalls.change_with, stalls.change_without].map(Figure::Change);
        let name =
            if stalls.change_with < stalls.change_without { &one.variant } else { &one.baseline };
        notes.push(match stalls.are_one_sided {
            true => format!(
                "Stalls {place} cost {name} more than chance explains, so they count. Without them \
                 the change would be {without}."
            ),
            false => format!(
                "A few turns stalled {place}, too few to tell the machine from {name}. They are left \
                 out, and the interval reaches to the change with them, {with}."
            ),
        });
    }
    notes
}

fn inconclusive(compare: &Compare, rows: &[VariantRow]) -> Option<String> {
    let is_open = |row: &VariantRow, one: &Comparison| {
        one.conclusion == Conclusion::Inconclusive
            && !row.at.incomplete
            && !one.rate_bound
            && one.unequal_failures.is_none()
            && one.instance_luck.is_none()
    };
    let open = || rows::compared(rows).filter(|(row, one)| is_open(row, one)).map(|(_, one)| one);
    // One experiment has one length, so the advice is for the hardest that can be settled.
    let unit = open().next()?.unit;
    let efforts = open().filter_map(|one| one.to_settle);
    let efforts = efforts.filter(|it| it.options(unit, &compare.method).is_some());
    let remedy = remedy(efforts.max_by_key(|it| it.time_s), unit, &compare.method);
    Some(format!("Inconclusive {}: {remedy}.", places(rows, is_open)?))
}

fn client_influence(rows: &[VariantRow]) -> Option<String> {
    let bound = places(rows, |_, one| one.client_bound == ClientBound::Yes).map(|places| {
        format!(
            "The client was the limit {places}, so tps cannot show a server's gain there. Give it \
             more CPUs with --cores, or try --pipeline."
        )
    });
    let known = rows::compared(rows).filter_map(|(row, one)| {
        let share = one.dilution.filter(|&share| share < 1.0)?;
        Some(format!("up to {:.0}% {}", 100.0 * share, row.place()))
    });
    let unknown = places(rows, |_, one| one.dilution >= Some(1.0));
    let shares = known.chain(unknown.map(|places| format!("an unknown amount {places}")));
    let diluted = shares.reduce(|all, one| format!("{all}, {one}")).map(|shares| {
        format!(
            "The client was partly the limit, so a server's gain or loss may look smaller than it \
             is, by {shares}."
        )
    });
    bound.into_iter().chain(diluted).reduce(|bound, diluted| format!("{bound} {diluted}"))
}

fn instance_luck(rows: &[VariantRow]) -> Option<String> {
    let luck = rows::compared(rows).find_map(|(_, one)| one.instance_luck)?;
    Some(format!(
        "These are separate running servers, and identical ones can differ by {}, so a change \
         within that names no winner. Restart them with --before-round to settle it.",
        share(luck)
    ))
}

/// Where the width of the intervals comes from, and what would reduce it.
fn doubt(compare: &Compare, rows: &[VariantRow]) -> Option<String> {
    let shares = Vec::from_iter(rows::compared(rows).filter_map(|(_, one)| one.within_rounds));
    let within = shares.iter().sum::<f64>() / shares.len() as f64;
    let what = if compare.method.renewal == Renewal::Reconnect { "backend" } else { "server" };
    let mut text = match within {
        0.5.. => format!(
            "{:.0}% of the doubt lies within rounds, in the machine's noise; a longer -T or a \
             quieter machine would reduce it.",
            100.0 * within
        ),
        ..0.5 => format!(
            "{:.0}% of the doubt lies between rounds, in the luck of each new {what}; more rounds \
             would reduce it.",
            100.0 * (1.0 - within)
        ),
        _ => return None,
    };
    let fewest = rows.iter().min_by_key(|row| row.side.rounds.len())?;
    let (rounds, at) = (fewest.side.rounds.len(), fewest.at);
    let is_dear =
        |overhead: &_| compare.method.time_ns.share_of(*overhead) < 2.0 * FEW_ROUNDS as f64;
    if let Some(overhead) = at.round_overhead_ns.filter(is_dear)
        && within < 0.5
        && rounds < FEW_ROUNDS
        && !(at.incomplete || at.stopped_early)
    {
        text += &format!(
            " Each takes {} to start, so there were only {rounds}; four times as many would halve \
             that part.",
            span(overhead)
        );
    }
    Some(text)
}

/// What ran, and how.
fn setting(compare: &Compare) -> String {
    let mut text = String::new();
    for points in compare.points.chunk_by(|a, b| a.point.workload == b.point.workload) {
        let sides = &points[0].sides;
        let name = points[0].point.workload.map(|name| format!(" {name}")).unwrap_or_default();
        let mut parts = vec![(format!("Workload{name}"), workload as fn(&Run) -> String)];
        // Where a trial chose for each of several points, the placement says how the client ran.
        if compare.points.len() == 1 || points[0].placements.is_empty() {
            parts.push(("Client".into(), client));
        }
        for (what, describe) in parts {
            let is_shared = sides.iter().all(|side| describe(&side.run) == describe(&sides[0].run));
            for side in sides.iter().take(if is_shared { 1 } else { usize::MAX }) {
                let whose = if is_shared { String::new() } else { format!(" of {}", side.variant) };
                text += &format!("{what}{whose}: {}. ", describe(&side.run));
            }
        }
    }
    if !compare.options.is_empty() {
        text += &format!("All variants: {}. ", compare.options);
    }
    text + &placement(&compare.points).unwrap_or_default()
}

fn placement(points: &[ComparePoint]) -> Option<String> {
    let chosen = |at: &ComparePoint| {
        let (best, load) = (at.placements.first()?, at.shared_load(&at.sides).to_string());
        let loops = if best.loops == 1 { "1 loop".into() } else { format!("{} loops", best.loops) };
        let place = if points.len() > 1 { format!(" at {load}") } else { String::new() };
        Some(format!("{} with {loops}{place}", best.backends))
    };
    let chosen = Some(Vec::from_iter(points.iter().filter_map(chosen)).join(", "))
        .filter(|it| !it.is_empty())?;
    Some(format!("Placement: pinned alike for all variants, as a trial chose: {chosen}. "))
}

/// How the variants took turns at these points.
fn schedule(compare: &Compare, points: &[ComparePoint]) -> String {
    let turns = range(points.iter().map(|point| point.slice_ns), span);
    let rounds = points.iter().flat_map(|at| &at.sides).map(|side| side.rounds.len());
    // The time of short turns also holds their lead-ins and drains, which the sides' figures lack.
    let time = |at: &ComparePoint| match at.incomplete || at.stopped_early {
        true => Side::measured_time(&at.sides),
        false => Side::measured_time(&at.sides).max(compare.method.time_ns),
    };
    let (time, rounds) = (range(points.iter().map(time), span), range(rounds, |it| it.to_string()));
    turn_taking(compare.alternation_at(&points[0]), &turns, &time, &rounds)
}

fn method(compare: &Compare, rows: &[VariantRow]) -> String {
    let Compare { method, points, .. } = compare;
    let alike = points.chunk_by(|a, b| compare.alternation_at(a) == compare.alternation_at(b));
    let schedules = Vec::from_iter(alike.map(|points| schedule(compare, points)));
    let mut text = format!("Method: {}", schedules.join("; and then "));
    let is_one_server = rows.iter().all(|row| row.side.instance.is_some_and(|it| it == 0));
    text += match method.renewal {
        Renewal::Restart => ", each on restarted servers.",
        Renewal::Nothing => ".",
        Renewal::Command => ", each after --before-round and on new connections.",
        Renewal::Reconnect if is_one_server => ", each on new connections.",
        Renewal::Reconnect => {
            ", each on new connections. Without restarts, whatever differs between two running \
             instances is part of the change."
        }
    };
    if rows::compared(rows).any(|(_, one)| one.unit == Unit::Layout) {
        let used = |row: &VariantRow| {
            row.side.build.as_ref().map_or(1, |it| it.layouts as usize).min(row.side.rounds.len())
        };
        let layouts = range(rows.iter().map(used), |count| count.to_string());
        text += &format!(" The rounds ran {layouts} link orders, and the interval is over those.");
    }
    if rows::compared(rows).any(|(_, one)| one.unit == Unit::Build) {
        text += " Where a variant has several builds, its interval is over builds, not rounds.";
    }
    if method.comparisons > 1 {
        text += &format!(" The intervals are widened for {} comparisons.", method.comparisons);
    }
    text + &format!(" The margin is {}.", share(method.margin))
}

fn range<T: Ord>(values: impl Iterator<Item = T> + Clone, show: impl Fn(T) -> String) -> String {
    let [least, most] = [values.clone().min(), values.max()].map(|end| end.map(&show));
    match (least.unwrap_or_default(), most.unwrap_or_default()) {
        (least, most) if least == most => least,
        (least, most) => format!("{least} to {most}"),
    }
}
