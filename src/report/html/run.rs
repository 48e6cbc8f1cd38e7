//! The page of one run.

use super::chart::{Band, Chart, Line, heights};
use super::markup::{Html, html};
use super::scale::Scale;
use super::widgets::{self, Bar, Tone};
use crate::record::{ClientBound, Distribution, Interval, Part, Phase, Run, ServerKind, Summary};
use crate::report::history;
use crate::report::table::Cell;
use crate::report::units;
use crate::time::Nanos;

/// The spectrum ends at p99.9999.
const NINES_MAX: f64 = 6.0;
const POINTS_PER_NINE: f64 = 10.0;
const WAITS_SHOWN: usize = 12;

/// What was run, against what, and when.
pub fn setting(run: &Run) -> String {
    let (plan, server) = (&run.plan, &run.server);
    let scripts: Vec<_> = plan.scripts.iter().map(|script| script.name.as_str()).collect();
    let server = match server.kind {
        _ if server.is_null() => "the null server".into(),
        ServerKind::Temp => format!("PostgreSQL {}, started by rawbench", server.version),
        _ => format!("PostgreSQL {} at {}", server.version, server.endpoint),
    };
    let (mode, scale) = (plan.layout.query_mode, plan.layout.scale);
    let time = history::date(run);
    format!("{} · {mode} · scale {scale} · {server} · {time}", scripts.join(", "))
}

pub fn write(out: &mut Html, run: &Run) {
    let (tone, headline) = verdict(run.verdict.client_bound);
    let advice = run.verdict.advice.as_ref().map(|advice| format!("Next: {advice}"));
    let details: Vec<_> = run.verdict.reasons.iter().chain(&advice).collect();
    widgets::callout(out, tone, headline, &details);
    widgets::cautions(out, incompleteness(run), &run.warnings);
    write_figures(out, run);
    write_charts(out, run);
    if !run.parts.is_empty() {
        html!(out, "<section><h3>Parts</h3>");
        widgets::table(out, &run.parts.iter().map(|part| part_row(part, run)).collect());
        html!(out, "</section>\n");
    }
}

/// One run of an experiment, folded away.
pub fn write_folded(out: &mut Html, title: &str, run: &Run) {
    html!(out, "<details><summary>{}: {} tps</summary>", title, units::grouped(run.tps));
    write(out, run);
    html!(out, "</details>\n");
}

pub fn verdict(client_bound: ClientBound) -> (Tone, &'static str) {
    match client_bound {
        ClientBound::No => (Tone::Good, "The client was not the limit"),
        ClientBound::Partly => (Tone::Mixed, "The client was part of the limit"),
        ClientBound::Yes => (Tone::Bad, "The client was the limit"),
        ClientBound::Unknown => (Tone::Open, "It is unknown whether the client was the limit"),
    }
}

fn incompleteness(run: &Run) -> Option<&'static str> {
    let causes = [
        (run.ending.aborted_clients > 0, "Some clients aborted."),
        (run.ending.drain_timed_out, "Replies were still missing when the wait for them ended."),
        (run.ending.interrupted, "A signal ended the run early."),
    ];
    causes.into_iter().find(|&(applies, _)| applies).map(|(_, cause)| cause)
}

fn write_figures(out: &mut Html, run: &Run) {
    let (counts, latency) = (&run.transactions, run.latency_ns.summary());
    let bound = if counts.is_censored() { "≥ " } else { "" };
    let span = |span: Option<Nanos>| span.map(|ns| format!("{bound}{}", units::span(ns.0 as f64)));
    let count = |count: u64| (count > 0).then(|| units::grouped(count as f64));
    let tps = format!("tps at pipeline depth {}", run.plan.layout.depth);
    let figures = [
        (tps.as_str(), Some(units::grouped(run.tps))),
        ("latency p50", span(latency.p50)),
        ("latency p99", span(latency.p99)),
        ("clients", count(run.plan.load.clients.get().into())),
        ("client CPU per transaction", run.client.cpu_ns_per_transaction.map(units::span)),
        ("failed", count(counts.failed)),
        ("skipped", count(counts.skipped)),
        ("unanswered", count(counts.unanswered)),
        ("never sent", count(counts.unsent)),
    ];
    widgets::tiles(out, &figures);
}

fn write_charts(out: &mut Html, run: &Run) {
    let time = TimeAxis::of(run);
    html!(out, "<div class='charts'>");
    time.throughput().write(out);
    time.latency().write(out);
    let mut latencies = vec![("latency".to_owned(), &run.latency_ns)];
    if let (Some(lag), Some(parts)) = (&run.breakdown.lag_ns, &run.breakdown.open_loop) {
        latencies
            .extend([("service time".into(), &parts.service_ns), ("schedule lag".into(), lag)]);
    }
    let shares = run.plan.scripts.iter().zip(&run.breakdown.scripts);
    latencies.extend(shares.filter_map(|(script, figures)| {
        Some((script.name.clone(), &figures.share.as_ref()?.latency_ns))
    }));
    spectrum(&latencies, run.transactions.is_censored()).write(out);
    time.load().write(out);
    write_loops(out, run);
    write_waits(out, run);
    html!(out, "</div>\n");
}

/// The steps before the drain, in seconds since the window opened.
struct TimeAxis<'a> {
    steps: Vec<&'a Interval>,
    opening: Nanos,
    run: &'a Run,
}

impl<'a> TimeAxis<'a> {
    fn of(run: &'a Run) -> Self {
        // A sliver at a phase's end holds too few transactions to give a rate.
        let longest = run.series.iter().map(|step| step.length_ns).max().unwrap_or_default();
        let sliver = longest.min(Nanos::secs(1)).scaled(0.05);
        let shown = |step: &&Interval| step.phase != Phase::Drain && step.length_ns > sliver;
        Self { steps: run.series.iter().filter(shown).collect(), opening: run.warmup_length(), run }
    }

    fn seconds(&self, moment: Nanos) -> f64 {
        moment.as_secs_f64() - self.opening.as_secs_f64()
    }

    fn line(&self, name: &str, figure: impl Fn(&Interval) -> Option<f64>) -> Line {
        let middle = |step: &Interval| self.seconds(step.start_ns + step.length_ns.scaled(0.5));
        Line::new(name, self.steps.iter().map(|step| (middle(step), figure(step))))
    }

    fn chart(&self, title: &'a str, note: &'a str, y: Scale, lines: Vec<Line>) -> Chart<'a> {
        let from = self.seconds(Nanos::ZERO);
        let to = self.steps.last().map_or(0.0, |step| self.seconds(step.end_ns()));
        let x = Scale::linear([from, to].into_iter(), units::seconds).cropped(from, to);
        let warmup = (from < 0.0).then_some(Band { name: "warm-up", from, to: 0.0 });
        let outages = self.run.outages.iter().map(|outage| Band {
            name: "outage",
            from: self.seconds(outage.start_ns),
            to: self.seconds(outage.end_ns()),
        });
        let bands = warmup.into_iter().chain(outages).collect();
        Chart { bands, ..Chart::new(title, note, x, y, lines) }
    }

    fn throughput(&self) -> Chart<'a> {
        let mut lines = vec![self.line("succeeded", |step| Some(step.tps()))];
        if self.run.transactions.failed > 0 {
            lines.push(self.line("failed", |step| {
                Some(crate::record::per_second(step.transactions.failed, step.length_ns))
            }));
        }
        let y = Scale::linear(heights(&lines), units::amount);
        self.chart("Throughput", "Transactions per second", y, lines)
    }

    fn latency(&self) -> Chart<'a> {
        let line = |name, pick: fn(&Summary) -> Option<Nanos>| {
            self.line(name, |step| pick(&step.latency_ns).map(|span| span.0 as f64))
        };
        let (note, mut lines) = match self.run.parts.is_empty() {
            true => (
                "Percentiles of each step, on a logarithmic scale",
                vec![line("p50", |s| s.p50), line("p99", |s| s.p99), line("p99.9", |s| s.p999)],
            ),
            false => (
                "Percentiles of each step are in the parts' own files",
                vec![self.line("mean", |step| step.latency_ns.mean)],
            ),
        };
        lines.push(line("max", |s| s.max));
        self.chart("Latency", note, Scale::logarithmic(heights(&lines), units::span), lines)
    }

    fn load(&self) -> Chart<'a> {
        let line = |name, pick: fn(f64, f64) -> f64| {
            self.line(name, |step| step.loops.iter().map(|each| each.busy()).reduce(pick))
        };
        let mut lines = vec![line("busiest loop", f64::max)];
        lines.extend((self.run.client.loops.len() > 1).then(|| line("idlest loop", f64::min)));
        let y = Scale::linear([1.0].into_iter(), units::percent);
        self.chart("Client load", "Share of the time running or waiting for a CPU", y, lines)
    }
}

/// Latency against percentile, with each further nine as wide as the one before.
pub fn spectrum(distributions: &[(String, &Distribution)], censored: bool) -> Chart<'static> {
    // A percentile beyond this many nines would be no more than the maximum again.
    let nines = |of: &Distribution| (of.moments().count as f64).log10().clamp(1.0, NINES_MAX);
    let line = |(name, distribution): &(String, &Distribution)| {
        let points = (1..=(nines(distribution) * POINTS_PER_NINE) as u32).map(|point| {
            let nines = f64::from(point) / POINTS_PER_NINE;
            let span = distribution.quantile(1.0 - 0.1_f64.powf(nines));
            (nines, span.map(|span| span.0 as f64).filter(|&ns| ns > 0.0))
        });
        Line::new(name, points)
    };
    let lines: Vec<_> = distributions.iter().map(line).collect();
    let widest = distributions.iter().map(|(_, each)| nines(each)).fold(1.0, f64::max);
    let ticks = vec![2_f64.log10(), 1.0, 2.0, 3.0, 4.0, 5.0, NINES_MAX];
    let x = Scale::through(ticks, false, percentile).cropped(0.0, widest);
    let note = match censored {
        true => "Lower bounds: some transactions were never sent or never answered",
        false => "The latency that each share of the transactions did not exceed",
    };
    Chart::new("Latency spectrum", note, x, Scale::logarithmic(heights(&lines), units::span), lines)
}

fn percentile(nines: f64) -> String {
    let decimals = (nines.ceil() - 1.0).max(1.0) as usize;
    let text = format!("p{:.decimals$}", 100.0 * (1.0 - 0.1_f64.powf(nines)));
    text.trim_end_matches('0').trim_end_matches('.').into()
}

fn write_loops(out: &mut Html, run: &Run) {
    let mut ranks = (run.parts.iter())
        .flat_map(|part| std::iter::repeat_n(format!("rank {}, ", part.rank), part.loops as usize));
    let bars = run.client.loops.iter().enumerate().map(|(index, figures)| {
        let rank = ranks.next().unwrap_or_default();
        let place = figures.cpu.map_or("unpinned".into(), |cpu| format!("CPU {cpu}"));
        let name = format!("loop {index} ({rank}{place})");
        Bar { name, share: figures.busy, figure: format!("{:.0}%", 100.0 * figures.busy) }
    });
    let note = "How busy each event loop was inside the window";
    widgets::bars(out, "Load per loop", note, &bars.collect::<Vec<_>>());
}

fn write_waits(out: &mut Html, run: &Run) {
    let Some(waits) = &run.observation.waits else { return };
    let bars = waits.shares().take(WAITS_SHOWN).map(|(name, share)| Bar {
        name: name.into(),
        share,
        figure: format!("{:.1}%", 100.0 * share),
    });
    let note = format!("Share of the backends' time, from {} samples", waits.samples);
    widgets::bars(out, "Wait events", &note, &bars.collect::<Vec<_>>());
}

fn part_row(part: &Part, run: &Run) -> Vec<(&'static str, Cell)> {
    vec![
        ("file", Cell::text(&part.file)),
        ("rank", Cell::figure(part.rank)),
        ("clients", Cell::figure(part.clients)),
        ("opened at", Cell::figure(format!("{:.3} s", part.started_at - run.started_at))),
        ("length", Cell::figure(format!("{:.3} s", part.elapsed_s))),
        ("tps", Cell::figure(units::grouped(part.tps))),
        ("client-bound", Cell::text(part.client_bound)),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nines_read_as_percentiles() {
        let labels = [2_f64.log10(), 1.0, 2.0, 2.5, 3.0, 6.0].map(percentile);
        assert_eq!(labels, ["p50", "p90", "p99", "p99.68", "p99.9", "p99.9999"]);
    }
}
