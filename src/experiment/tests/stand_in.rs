//! An executor that returns known numbers, in no time.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::super::executor::{LaneOutcome, Opened, Visit};
use super::super::lineup::Lineup;
use super::super::{Executor, Experiment, ExperimentError};
use super::parse;
use crate::caller::Caller;
use crate::engine::turns::{Rota, TurnFigures};
use crate::engine::{ClientMode, EngineError, Measurement, Pacing, Watcher};
use crate::interrupt::Interrupted;
use crate::observe::Observed;
use crate::plan::{Length, PinBackends, Setting};
use crate::profile::{ProfileError, Target};
use crate::record::{Activity, Distribution, Point, Resolution, Run, ServerCounts, Usage, Verdict};
use crate::testbed::{Outcome, Turn};
use crate::time::Nanos;

pub const CLIENT_CPU: Nanos = Nanos::micros(10);

/// What the model is asked.
#[derive(Debug, Clone, Copy)]
pub struct DrivenTurn {
    pub side: usize,
    pub point: Point,
    pub round: u32,
    pub placement: Option<PinBackends>,
    pub length: Nanos,
    /// False in warm-ups and trials, and where a side of short turns is observed alone.
    pub counts: bool,
    pub client: ClientMode,
    /// On the stand-in's own clock.
    pub start: Nanos,
}

type Model<'a, T> = Box<dyn FnMut(&DrivenTurn) -> T + 'a>;

pub struct StandIn<'a> {
    tps: Model<'a, f64>,
    /// How much longer a short turn takes.
    pub stall: Model<'a, Nanos>,
    /// In place of the one that follows from the tps.
    pub latency: Option<Nanos>,
    /// What opening takes.
    pub overhead: Nanos,
    /// The faults that a side has taken after so many transactions on its connections.
    pub faults: fn(u64) -> u64,
    pub verdict: Verdict,
    pub slots: u32,
    pub interrupt_at_clients: Option<u32>,
    pub interrupt_at_round: Option<u32>,
    pub has_own_cores: bool,
    /// What the server counts per transaction.
    pub counters: fn(&DrivenTurn) -> BTreeMap<String, f64>,
    pub turns: Vec<DrivenTurn>,
    pub opened: Vec<Vec<usize>>,
    /// The latest visit, as a turn.
    visit: Option<DrivenTurn>,
    is_open: bool,
    now: Nanos,
    /// Each side's transactions since it was opened.
    done: [u64; 8],
}

/// A real run's record, for all that the schedules only pass on.
static SAMPLE: LazyLock<Run> = LazyLock::new(|| {
    let Experiment::Prove(plan) = parse("prove -S --null-server") else { unreachable!() };
    let point = Point::of(&plan.run.load);
    let mut lineup = Lineup::of_one(plan.run, point, &Caller::default()).unwrap();
    lineup.open(&[0], &Visit::to(&point, 0)).unwrap();
    let outcome = Outcome { load: empty_load(), ..Outcome::default() };
    Run { warnings: Vec::new(), ..lineup.record(0, outcome) }
});

/// Small histograms keep the tests quick.
fn empty_load() -> Measurement {
    Measurement { latency: Distribution::new(Resolution::Coarse), ..Measurement::default() }
}

impl<'a> StandIn<'a> {
    pub fn new(tps: impl FnMut(&DrivenTurn) -> f64 + 'a) -> Self {
        Self {
            tps: Box::new(tps),
            stall: Box::new(|_| Nanos::ZERO),
            latency: None,
            overhead: Nanos::millis(100),
            faults: |_| 0,
            verdict: Verdict::default(),
            slots: u32::MAX,
            interrupt_at_clients: None,
            interrupt_at_round: None,
            has_own_cores: false,
            counters: |_| BTreeMap::new(),
            turns: Vec::new(),
            opened: Vec::new(),
            visit: None,
            is_open: false,
            now: Nanos::ZERO,
            done: Default::default(),
        }
    }

    /// Notes the turn, and gives it with its tps.
    fn begin(
        &mut self,
        turn: impl FnOnce(DrivenTurn) -> DrivenTurn,
    ) -> Result<(DrivenTurn, f64), ExperimentError> {
        let turn = turn(DrivenTurn { start: self.now, ..self.visit.unwrap() });
        assert!(self.is_open && self.opened.last().unwrap().contains(&turn.side));
        if self.interrupt_at_clients == Some(turn.point.clients)
            || self.interrupt_at_round == Some(turn.round)
        {
            return Err(Interrupted::Sigint.into());
        }
        self.turns.push(turn);
        Ok((turn, (self.tps)(&turn)))
    }

    /// Of one backend that is always busy.
    fn outcome(&mut self, side: usize, transactions: u64, window: Nanos) -> Outcome {
        let mut load = Measurement { window, until_drained: window, ..empty_load() };
        load.transactions.succeeded = transactions;
        let clients = u64::from(self.visit.unwrap().point.clients);
        if let Some(mean) = (window.0 * clients).checked_div(transactions) {
            load.latency.record(self.latency.unwrap_or(Nanos(mean)));
        }
        let cpu_ns = Nanos(CLIENT_CPU.0 * transactions);
        load.loops.push(Activity { cpu_ns, transactions, ..Activity::default() });
        let before = self.done[side];
        self.done[side] += transactions;
        let page_faults = (self.faults)(self.done[side]) - (self.faults)(before);
        let usage =
            Usage { cpu: window, run_queue: None, context_switches: transactions, page_faults };
        Outcome { load, usage: Some(usage), ..Outcome::default() }
    }
}

impl Executor for StandIn<'_> {
    fn open(&mut self, sides: &[usize], visit: &Visit) -> Result<Opened, ExperimentError> {
        assert!(!self.is_open, "the last clients were not closed");
        let settings = visit.overlay.settings().iter();
        let point = settings.clone().fold(Point::default(), |point, setting| point.with(setting));
        if point.clients > self.slots {
            let (connected, wanted) = (self.slots as usize, point.clients);
            return Err(EngineError::Refused { connected, wanted, cause: "full".into() }.into());
        }
        let placement =
            |it: &Setting| if let Setting::Placement(_, mode) = it { *mode } else { None };
        self.visit = Some(DrivenTurn {
            side: 0,
            point,
            round: visit.round,
            placement: settings.filter_map(placement).next(),
            length: Nanos::ZERO,
            counts: false,
            client: ClientMode::Normal,
            start: self.now,
        });
        self.opened.push(sides.into());
        (self.is_open, self.done) = (true, Default::default());
        self.now += self.overhead;
        Ok(Opened { has_own_cores: self.has_own_cores })
    }

    fn drive(
        &mut self,
        side: usize,
        turn: &Turn,
        _: &mut [&mut dyn Watcher],
    ) -> Result<Outcome, ExperimentError> {
        let Length::Time(length) = turn.length else { unreachable!() };
        let counts = turn.observe.as_ref().is_some_and(|observe| !observe.closely);
        let rate = |planned| match turn.pacing {
            Some(Pacing::Rate(rate)) => Some(rate),
            Some(_) => None,
            None => planned,
        };
        let (driven, tps) = self.begin(|it| DrivenTurn {
            side,
            length,
            counts,
            point: Point { rate: rate(it.point.rate), ..it.point },
            ..it
        })?;
        self.now += turn.warmup.longest() + length;
        // A turn that is too short for a transaction still waits for one.
        let transactions = (tps * length.as_secs_f64()).round().max(tps.min(1.0).ceil()) as u64;
        let mut outcome = self.outcome(side, transactions, length);
        let count = |(name, each): (String, f64)| (name, (each * transactions as f64) as u64);
        let counts = ServerCounts((self.counters)(&driven).into_iter().map(count).collect());
        let observed = Observed { whole_counts: Some(counts), ..Observed::default() };
        (outcome.observed, outcome.rate) =
            (turn.observe.as_ref().map(|_| observed), driven.point.rate);
        Ok(outcome)
    }

    fn take_turns(&mut self, rota: &Rota) -> Result<Vec<LaneOutcome>, ExperimentError> {
        let (began, mut lanes) = (self.now, vec![Vec::new(); rota.lanes.len()]);
        for pair in rota.order.chunks(2 * lanes.len()) {
            for &index in pair {
                let (side, client, length) =
                    (rota.lanes[index].engine, rota.lanes[index].client, rota.turn);
                let (turn, tps) =
                    self.begin(|it| DrivenTurn { side, client, length, counts: true, ..it })?;
                // A turn ends with a transaction.
                let succeeded = (tps * length.as_secs_f64()).ceil() as u64;
                let time =
                    if tps > 0.0 { Nanos::from_secs_f64(succeeded as f64 / tps) } else { length };
                let time = time + (self.stall)(&turn);
                let latency = time.scaled(turn.point.clients.into());
                lanes[index].push(TurnFigures {
                    time,
                    succeeded,
                    ended: succeeded,
                    latency,
                    scheduled: time,
                });
                self.now += rota.lead_in + time;
            }
            if self.now - began >= rota.length {
                break;
            }
        }
        let outcome = |(index, turns): (usize, Vec<TurnFigures>)| {
            let transactions = turns.iter().map(|turn| turn.succeeded).sum();
            let window = turns.iter().map(|turn| turn.time).sum();
            LaneOutcome {
                total: self.outcome(rota.lanes[index].engine, transactions, window),
                turns,
            }
        };
        Ok(lanes.into_iter().enumerate().map(outcome).collect())
    }

    fn profile(&self, _: usize) -> Result<Target, ProfileError> {
        Err(ProfileError::NoBackends)
    }

    fn diagnose(&self, _: usize) -> Option<String> {
        None
    }

    fn record(&self, _: usize, Outcome { load, rate, .. }: Outcome) -> Run {
        let (point, mut plan) = (self.visit.unwrap().point, SAMPLE.plan.clone());
        plan.load.clients = point.clients.try_into().unwrap();
        (plan.load.rate, plan.load.idle) = (rate.or(point.rate), point.idle);
        plan.layout.depth = point.pipeline.try_into().unwrap();
        Run {
            plan,
            tps: load.tps(),
            elapsed_s: load.window.as_secs_f64(),
            transactions: load.transactions,
            warmup: load.warmup,
            latency_ns: load.latency,
            series: load.series,
            verdict: self.verdict.clone(),
            ..SAMPLE.clone()
        }
    }

    fn close(&mut self) {
        self.is_open = false;
    }

    fn elapsed(&self) -> Nanos {
        self.now
    }
}
