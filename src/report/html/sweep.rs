//! The page of a sweep.

use super::chart::{Chart, Line, heights};
use super::markup::{Html, html};
use super::run;
use super::scale::Scale;
use super::widgets::{self, Tone};
use crate::record::{
    Axis, Capacity, CapacityStep, ClientBound, Curve, Point, Run, Sweep, SweepPoint,
};
use crate::report::units;

pub fn write(out: &mut Html, sweep: &Sweep) {
    match &sweep.capacity {
        Some(capacity) => write_capacity(out, capacity),
        None => write_peak(out, sweep),
    }
    widgets::conditions(out, &sweep.requirements);
    widgets::cautions(out, sweep.stopped.as_deref(), &sweep.warnings);
    html!(out, "<div class='charts'>");
    if let Some(capacity) = &sweep.capacity {
        search_chart(capacity, sweep).write(out);
    }
    for axis in Axis::ALL {
        let curves: Vec<_> = sweep.curves.iter().filter(|curve| curve.axis == axis).collect();
        let family = Family { sweep, axis, curves };
        family.throughput().write(out);
        family.latency().write(out);
    }
    html!(out, "</div>\n");
}

/// Each point's own charts.
pub fn write_points(out: &mut Html, sweep: &Sweep) {
    for SweepPoint { point, run } in &sweep.points {
        run::write_folded(out, &point.to_string(), run);
    }
}

fn write_capacity(out: &mut Html, capacity: &Capacity) {
    let (tone, headline) = match capacity.rate {
        Some(rate) => (Tone::Good, format!("Capacity: {} tps", units::grouped(rate))),
        None => (Tone::Bad, "No rate that was tried meets the conditions".into()),
    };
    let peak = format!("Without a rate, it reached {} tps.", units::grouped(capacity.peak_tps));
    let limit = capacity.limit.iter().map(|limit| format!("Limit: {limit}."));
    widgets::callout(out, tone, &headline, &Vec::from_iter(limit.chain([peak])));
}

/// A dot for each try, since a rate may be tried twice.
fn search_chart(capacity: &Capacity, sweep: &Sweep) -> Chart<'static> {
    let dots = |name, has_passed| {
        let steps = capacity.steps.iter().filter(|step| step.failure.is_none() == has_passed);
        let dot = |step: &CapacityStep| {
            let p99 = sweep.points.get(step.point).and_then(|it| it.run.latency_ns.quantile(0.99));
            [(step.rate, p99.map(|span| span.0 as f64)), (step.rate, None)]
        };
        Line::new(name, steps.flat_map(dot))
    };
    let lines = vec![dots("passed", true), dots("failed", false)];
    let x = Scale::linear(capacity.steps.iter().map(|step| step.rate), units::amount);
    let y = Scale::logarithmic(heights(&lines), units::span);
    Chart::new("The search", "Latency p99 at each rate that was tried", x, y, lines)
}

fn write_peak(out: &mut Html, sweep: &Sweep) {
    let best = sweep.points.iter().max_by(|a, b| a.run.tps.total_cmp(&b.run.tps));
    let Some(SweepPoint { point, run }) = best else { return };
    let (tone, verdict) = run::verdict(run.verdict.client_bound);
    let headline = format!("Peak: {} tps at {point}", units::grouped(run.tps));
    let limited =
        sweep.points.iter().filter(|each| each.run.verdict.client_bound == ClientBound::Yes);
    let limited: Vec<_> = limited.map(|each| each.point.to_string()).collect();
    let mut details = vec![format!("{verdict} at the peak.")];
    if !limited.is_empty() {
        details.push(format!("These points measure the client: {}.", limited.join(", ")));
    }
    widgets::callout(out, if limited.is_empty() { tone } else { Tone::Bad }, &headline, &details);
}

/// The curves along one axis, which share their charts.
struct Family<'a> {
    sweep: &'a Sweep,
    axis: Axis,
    curves: Vec<&'a Curve>,
}

impl Family<'_> {
    fn at(&self, index: usize) -> Option<(f64, &SweepPoint)> {
        let found = self.sweep.points.get(index)?;
        Some((found.point.along(self.axis)?, found))
    }

    fn points(&self, curve: &Curve) -> impl Iterator<Item = (f64, &SweepPoint)> {
        curve.points.iter().filter_map(|&index| self.at(index))
    }

    /// Named for the options that the curve holds fixed, if there are several curves.
    fn line(&self, curve: &Curve, what: &str, figure: fn(&Run) -> Option<f64>) -> Line {
        let name = match self.points(curve).next() {
            Some((_, first)) if self.curves.len() > 1 => other_options(&first.point, self.axis),
            _ => what.into(),
        };
        Line::new(name, self.points(curve).map(|(x, each)| (x, figure(&each.run))))
    }

    fn x(&self) -> Scale {
        let mut ticks: Vec<_> =
            self.curves.iter().flat_map(|curve| self.points(curve)).map(|(x, _)| x).collect();
        ticks.sort_by(f64::total_cmp);
        ticks.dedup();
        axis_scale(ticks)
    }

    fn throughput(&self) -> Chart<'static> {
        let tps = |curve: &&Curve| self.line(curve, "tps", |run| Some(run.tps));
        let lines: Vec<_> = self.curves.iter().map(tps).collect();
        let y = Scale::linear(heights(&lines), units::amount);
        let marks = self.curves.iter().flat_map(|curve| {
            let knee = curve.knee.filter(|&knee| knee != curve.peak);
            [(Some(curve.peak), "peak"), (knee, "knee"), (curve.collapse, "collapse")]
        });
        let marks = marks
            .filter_map(|(index, text)| self.at(index?).map(|(x, found)| (x, found.run.tps, text)));
        let chart = Chart::new("Transactions per second", axis_note(self.axis), self.x(), y, lines);
        Chart { marks: marks.collect(), ..chart }
    }

    fn latency(&self) -> Chart<'static> {
        let p50 = |run: &Run| run.latency_ns.quantile(0.5).map(|span| span.0 as f64);
        let p99 = |run: &Run| run.latency_ns.quantile(0.99).map(|span| span.0 as f64);
        let (title, lines) = match &self.curves[..] {
            [curve] => {
                ("Latency", vec![self.line(curve, "p50", p50), self.line(curve, "p99", p99)])
            }
            all => ("Latency p99", all.iter().map(|curve| self.line(curve, "p99", p99)).collect()),
        };
        let y = Scale::logarithmic(heights(&lines), units::span);
        Chart::new(title, axis_note(self.axis), self.x(), y, lines)
    }
}

/// The options of a point that are not on this axis.
pub fn other_options(point: &Point, axis: Axis) -> String {
    let others = Axis::ALL.into_iter().filter(|&other| other != axis);
    let options =
        others.filter_map(|other| Some(format!("{} {}", other.flag(), point.along(other)?)));
    let idle = (point.idle > 0).then(|| format!("--idle {}", point.idle));
    let each = point.variables().map(|(name, value)| format!("-D {name}={value}"));
    options.chain(idle).chain(each).collect::<Vec<_>>().join(" ")
}

/// Through ascending values; logarithmic if the steps grow, as doublings do.
pub fn axis_scale(ticks: Vec<f64>) -> Scale {
    let grows = matches!(ticks[..], [a, b, .., y, z] if a > 0.0 && z - y >= 4.0 * (b - a));
    Scale::through(ticks, grows, units::amount)
}

pub fn axis_note(axis: Axis) -> &'static str {
    match axis {
        Axis::Clients => "By number of clients",
        Axis::Pipeline => "By pipeline depth",
        Axis::Rate => "By scheduled rate",
    }
}
