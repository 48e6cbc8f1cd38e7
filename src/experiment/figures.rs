//! From what a side did in a round to the figures that the round keeps, and to the side's total.

use std::collections::BTreeMap;

use super::executor::{Executor, LaneOutcome};
use super::stalls;
use crate::analysis::{TELLING_COUNTERS, has_parallel_workers};
use crate::engine::Measurement;
use crate::engine::turns::TurnFigures;
use crate::record::{BackendCost, Distribution, Interval, MovedFigure, Observation, Phase};
use crate::record::{Counts, Edges, LoadPart, Round, Run, Waits};
use crate::testbed::Outcome;
use crate::time::Nanos;

/// With fewer transactions per client in a turn, the window's edges can err alike in every round.
const RESOLVING_TRANSACTIONS: u64 = 3;

/// For one long turn of this many clients.
pub fn of_block(outcome: &Outcome, clients: u32) -> Round {
    Round {
        tps_doubt: tps_doubt(outcome.load.edges, &outcome.load.transactions, clients),
        ..with_observed(of_any(outcome), outcome, clients)
    }
}

/// Adds the figures that only an observed turn gives.
pub fn with_observed(round: Round, observed: &Outcome, clients: u32) -> Round {
    let counts = observed.load.all_counts();
    let transactions = (counts.succeeded + counts.failed) as f64;
    let workers_cpu = observed.workers_cpu.filter(|_| transactions > 0.0);
    Round {
        per_transaction: per_transaction(observed, clients),
        watches: watches(observed),
        workers_cpu_ns: workers_cpu.map(|cpu| cpu.0 as f64 / transactions),
        ..round
    }
}

/// The rounds as a side keeps them. A single turn can miss every parallel worker, so it is the
/// side's whole `run` that tells whether their CPU time counts.
pub fn with_workers(mut rounds: Vec<Round>, run: &Run) -> Vec<Round> {
    let has_workers = run.loads().any(has_parallel_workers);
    for round in &mut rounds {
        round.workers_cpu_ns = round.workers_cpu_ns.filter(|_| has_workers);
        if let Some(cpu_ns) = round.per_transaction.get_mut(MovedFigure::BACKEND_CPU) {
            *cpu_ns += round.workers_cpu_ns.unwrap_or(0.0);
        }
    }
    rounds
}

/// For short turns, one for each lane. `work` counts a turn's transactions.
pub fn of_lanes(lanes: &[LaneOutcome], work: impl Fn(&TurnFigures) -> f64) -> Vec<Round> {
    let turns = Vec::from_iter(lanes.iter().map(|lane| &lane.turns[..]));
    let round = |(lane, steady): (&LaneOutcome, _)| {
        let time: Nanos = lane.turns.iter().map(|turn| turn.time).sum();
        let done: f64 = lane.turns.iter().map(&work).sum();
        Round { tps: done / time.max(Nanos(1)).as_secs_f64(), steady, ..of_any(&lane.total) }
    };
    lanes.iter().zip(stalls::steady_figures(&turns, &work)).map(round).collect()
}

/// For each group and each script of a mix. `run` is the record of one round.
pub fn of_parts(run: &Run) -> BTreeMap<String, Round> {
    let round = |part: LoadPart| {
        let (name, part) = (part.name.to_string(), part.to_run());
        let latency_ns = part.latency_ns.summary();
        let round = Round {
            tps: part.tps,
            tps_doubt: tps_doubt(part.edges, &part.transactions, part.plan.load.clients.get()),
            transactions: part.transactions,
            latency_ns,
            p50_ns: latency_ns.p50,
            p99_ns: latency_ns.p99,
            ..Round::default()
        };
        (name, round)
    };
    run.parts_of_load().into_iter().map(round).collect()
}

fn tps_doubt(edges: Option<Edges>, counts: &Counts, clients: u32) -> f64 {
    let count = counts.in_window();
    let is_coarse = count < RESOLVING_TRANSACTIONS * u64::from(clients);
    edges.filter(|_| is_coarse).map_or(0.0, |edges| edges.doubt_share(count))
}

pub fn successes(turn: &TurnFigures) -> f64 {
    turn.succeeded as f64
}

fn of_any(Outcome { load, usage, .. }: &Outcome) -> Round {
    let (latency_ns, counts) = (load.latency.summary(), load.all_counts());
    let transactions = (counts.succeeded + counts.failed) as f64;
    Round {
        tps: load.tps(),
        transactions: load.transactions,
        latency_ns,
        connect_ns: load.breakdown.connect_ns.as_ref().map(Distribution::summary),
        p50_ns: latency_ns.p50,
        p99_ns: latency_ns.p99,
        backend: usage.filter(|_| transactions > 0.0).map(|used| BackendCost {
            cpu_ns: used.cpu.0 as f64 / transactions,
            context_switches: used.context_switches as f64 / transactions,
            page_faults: used.page_faults as f64 / transactions,
        }),
        ..Round::default()
    }
}

/// What the server did per transaction in an observed turn, as far as that could be seen.
fn per_transaction(outcome: &Outcome, clients: u32) -> BTreeMap<String, f64> {
    let Some(observed) = &outcome.observed else { return BTreeMap::new() };
    // The counters also hold the lead-in and the drain, and the waits only the window.
    let all = outcome.load.all_counts().succeeded as f64;
    let backend_ns = f64::from(clients) * 1e9 / outcome.load.tps();
    let counter = |&(name, _): &(&str, f64)| {
        Some((name.into(), observed.whole_counts.as_ref()?.get(name)? as f64 / all))
    };
    let cpu = outcome.usage.map(|used| (MovedFigure::BACKEND_CPU.into(), used.cpu.0 as f64 / all));
    let waits = (time_shares(&observed.observation, outcome.usage.is_some()).into_iter())
        .map(|(event, share)| (format!("{}{event}", MovedFigure::WAIT_PREFIX), share * backend_ns));
    let figures = TELLING_COUNTERS.iter().filter_map(counter).chain(waits).chain(cpu);
    figures.filter(|(_, value)| value.is_finite()).collect()
}

/// The backends' time by wait event. The time in no event, or that in the queue for a CPU, is there
/// even if it is 0, which shows how the time was divided.
fn time_shares(observation: &Observation, has_cpu_time: bool) -> BTreeMap<String, f64> {
    let Some(waits) = observation.waits.as_ref().filter(|it| !it.events.is_empty()) else {
        return BTreeMap::new();
    };
    let mut shares = BTreeMap::from_iter(observation.time_shares());
    let run_queue = observation.backends.as_ref().and_then(|it| it.total().run_queue);
    if run_queue.is_some() && waits.shows_client_waits {
        shares.entry(Waits::QUEUED.into()).or_default();
    }
    // The kernel's account of the CPU time is exact where a sample's is not.
    if has_cpu_time {
        shares.remove(Waits::RUNNING);
    } else {
        shares.entry(Waits::RUNNING.into()).or_default();
    }
    shares
}

/// Each watch's change per transaction in an observed turn, where that is known.
fn watches(outcome: &Outcome) -> BTreeMap<String, f64> {
    let watches = outcome.observed.iter().flat_map(|observed| &observed.watches);
    watches.filter_map(|watch| Some((watch.name.clone(), watch.per_transaction()?))).collect()
}

/// The record of a side's short turns. They mix the host's figures with those of other sides, so
/// the observation and the verdict come from the turns in which it was `observed` alone.
pub fn record_turns(
    executor: &impl Executor,
    side: usize,
    turns: Outcome,
    observed: Outcome,
) -> Run {
    let Run { verdict, observation, server_stats, watches, warnings, .. } =
        executor.record(side, observed);
    let mut run =
        Run { verdict, observation, server_stats, watches, ..executor.record(side, turns) };
    for warning in warnings {
        if run.warnings.iter().all(|known| known.code != warning.code) {
            run.warnings.push(warning);
        }
    }
    run
}

/// A side's turns, laid end to end. Each adds one step to the time series.
#[derive(Debug, Clone, Default)]
pub struct Total(Option<Outcome>);

impl Total {
    pub fn add(&mut self, mut outcome: Outcome) {
        fold_series(&mut outcome.load);
        for group in &mut outcome.groups {
            fold_series(&mut group.outcome.load);
        }
        match &mut self.0 {
            Some(total) => total.append(outcome),
            None => self.0 = Some(outcome),
        }
    }

    pub fn get(&self) -> Option<Outcome> {
        self.0.clone()
    }
}

fn fold_series(load: &mut Measurement) {
    let mut step = Interval {
        phase: Phase::Measure,
        length_ns: load.window,
        latency_ns: load.latency.summary(),
        loops: load.loops.clone(),
        ..Interval::default()
    };
    let mut lag_ns = None;
    for part in load.series.iter().filter(|part| part.phase == Phase::Measure) {
        step.transactions.merge(&part.transactions);
        step.outage_ns += part.outage_ns;
        if let Some(mean) = part.mean_lag_ns {
            *lag_ns.get_or_insert(0.0) += mean * part.transactions.succeeded as f64;
        }
    }
    step.mean_lag_ns = lag_ns.map(|sum| sum / step.transactions.succeeded as f64);
    step.keep_worst_loops();
    load.series = vec![step];
}
