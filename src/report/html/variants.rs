//! The variants of an experiment beside each other.

use super::chart::{COLOURS, Chart, Line, heights};
use super::markup::{Html, html};
use super::scale::Scale;
use super::{run, sweep};
use crate::record::{Axis, Compare, ComparePoint, Round, Side};
use crate::report::experiment::{by_variant, causes};
use crate::report::units;

/// Throughput and latency with a line for each variant, along the axis that has the most values.
pub fn write_curves(out: &mut Html, compare: &Compare) {
    let values = |axis| {
        let mut values: Vec<_> =
            compare.points.iter().filter_map(|at| at.point.along(axis)).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        values
    };
    let varied = Axis::ALL.into_iter().rev().map(|axis| (axis, values(axis)));
    let varied = varied.filter(|(_, values)| values.len() > 1);
    let Some((axis, ticks)) = varied.max_by_key(|(_, values)| values.len()) else { return };
    let (x, note) = (sweep::axis_scale(ticks), sweep::axis_note(axis));

    let tps = curves(compare, axis, |round| Some(round.tps));
    let y = Scale::linear(heights(&tps), units::amount);
    Chart::new("Transactions per second", note, x.clone(), y, tps).write(out);
    let p99 = curves(compare, axis, |round| Some(round.p99_ns?.0 as f64));
    Chart::new("Latency p99", note, x, Scale::logarithmic(heights(&p99), units::span), p99)
        .write(out);
}

/// A line for each variant and each combination of the options that are not on the axis.
fn curves(compare: &Compare, axis: Axis, figure: fn(&Round) -> Option<f64>) -> Vec<Line> {
    let fixed = |at: &ComparePoint| sweep::other_options(&at.point, axis);
    let has_families = compare.points.windows(2).any(|pair| fixed(&pair[0]) != fixed(&pair[1]));
    let mut lines: Vec<Line> = Vec::new();
    for at in &compare.points {
        let Some(x) = at.point.along(axis) else { continue };
        for variant in by_variant::names(compare) {
            let y = by_variant::mean(at, variant, figure);
            let name =
                if has_families { format!("{variant}, {}", fixed(at)) } else { variant.into() };
            match lines.iter_mut().find(|line| line.name == name) {
                Some(line) => line.points.push((x, y)),
                None => lines.push(Line::new(name, std::iter::once((x, y)))),
            }
        }
    }
    lines
}

/// A pair of bars for each figure that moved.
pub fn write_causes(out: &mut Html, at: &ComparePoint) {
    for one in at.comparisons.iter().filter(|one| !one.causes.is_empty()) {
        html!(
            out,
            "<figure><h3>What moved at {}</h3><p class='note'>Per transaction</p>",
            at.point
        );
        html!(out, "<div class='rows'>");
        for moved in &one.causes {
            let (name, show) = causes::describe(moved);
            html!(out, "<span>{}</span><svg aria-hidden='true'>", name);
            for (index, value) in [moved.baseline, moved.variant].into_iter().enumerate() {
                let width =
                    100.0 * value / moved.baseline.max(moved.variant).max(f64::MIN_POSITIVE);
                html!(out, "<rect class='area c{}' y='{}' height='8' ", index, 3 + 9 * index);
                html!(out, "width='{:.1}%'/>", width.max(0.3));
            }
            html!(out, "</svg><span>{} → {}</span>", show(moved.baseline), show(moved.variant));
        }
        html!(out, "</div><p class='legend'><span><i class='c0'></i>{}</span>", one.baseline);
        html!(out, "<span><i class='c1'></i>{}</span></p></figure>\n", one.variant);
    }
}

/// The charts of one point.
pub fn write_sides(out: &mut Html, sides: &[&Side]) {
    let by_round = |side: &&Side| {
        let rounds = (1..).zip(&side.rounds);
        Line::new(&side.variant, rounds.map(|(n, round)| (f64::from(n), Some(round.tps))))
    };
    let lines: Vec<_> = sides.iter().map(by_round).collect();
    let rounds = sides.iter().map(|side| side.rounds.len()).max().unwrap_or(0);
    let x = Scale::through((1..=rounds).map(|n| n as f64).collect(), false, units::amount);
    let y = Scale::linear(heights(&lines), units::amount);
    Chart::new("Throughput", "Transactions per second in each round", x, y, lines).write(out);

    let latencies: Vec<_> =
        sides.iter().map(|side| (side.variant.clone(), &side.run.latency_ns)).collect();
    let censored = sides.iter().any(|side| side.run.transactions.is_censored());
    run::spectrum(&latencies, censored).write(out);
}

/// A bar for each side at each point, divided by what its backends did.
pub fn write_waits(out: &mut Html, compare: &Compare) {
    let sides = || compare.points.iter().flat_map(|at| at.sides.iter().map(move |side| (at, side)));
    let shares: Vec<_> = sides().map(|(_, side)| side.run.observation.time_shares()).collect();
    let mut largest: Vec<_> = shares.iter().flatten().collect();
    largest.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut names: Vec<&str> = Vec::new();
    for (name, _) in largest {
        if names.len() < COLOURS - 1 && !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    if names.is_empty() {
        return;
    }
    html!(out, "<figure><h3>What the backends did</h3>");
    html!(out, "<p class='note'>Share of their time in each wait event</p><div class='rows'>");
    for ((at, side), shares) in sides().zip(&shares) {
        html!(out, "<span>{}, {}</span><svg aria-hidden='true'>", side.variant, at.point);
        html!(out, "<rect class='track' y='3' height='18' width='100%'/>");
        let mut left = 0.0;
        for (index, name) in names.iter().enumerate() {
            let Some(&(_, share)) = shares.iter().find(|(other, _)| other == name) else {
                continue;
            };
            html!(out, "<rect class='area c{}' y='3' height='18' x='{:.2}%' ", index, 100.0 * left);
            html!(out, "width='{:.2}%'><title>{}: ", 100.0 * share, name);
            html!(out, "{}</title></rect>", units::percent(share));
            left += share;
        }
        let top = shares.first().map(|(name, share)| format!("{:.0}% {name}", 100.0 * share));
        html!(out, "</svg><span>{}</span>", top.unwrap_or_default());
    }
    html!(out, "</div><p class='legend'>");
    for (index, name) in names.iter().enumerate() {
        html!(out, "<span><i class='c{}'></i>{}</span>", index, name);
    }
    html!(out, "</p></figure>\n");
}
