//! An executor that returns known numbers, in no time.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::super::executor::{ClientMode, Turn};
use super::super::live::{LiveExecutor, Rules};
use super::super::{Executor, Experiment, ExperimentError, SidePlan};
use super::parse;
use crate::caller::Caller;
use crate::engine::{EngineError, Measurement, Watcher};
use crate::interrupt::Interrupted;
use crate::profile::Sampled;
use crate::record::{Activity, Distribution, Interval, Phase, Point, Run, Usage, Verdict};
use crate::time::Nanos;

pub const CLIENT_CPU: Nanos = Nanos::micros(10);

/// What the model is asked.
#[derive(Debug, Clone, Copy)]
pub struct DrivenTurn {
    pub side: usize,
    pub point: Point,
    pub round: u32,
    pub turn: Turn,
    pub client: ClientMode,
    /// On the stand-in's own clock.
    pub start: Nanos,
}

pub struct StandIn<'a> {
    tps: Box<dyn FnMut(&DrivenTurn) -> f64 + 'a>,
    pub latency: Option<Nanos>,
    pub drain: Nanos,
    /// The faults that a side has taken after so many transactions on its connections.
    pub faults: fn(u64) -> u64,
    pub verdict: Verdict,
    pub slots: u32,
    pub interrupt_at_clients: Option<u32>,
    pub interrupt_at_round: Option<u32>,
    pub could_spin: bool,
    /// What the server does per transaction.
    pub figures: fn(&DrivenTurn) -> BTreeMap<String, f64>,
    pub turns: Vec<DrivenTurn>,
    pub opened: Vec<Vec<usize>>,
    point: Option<Point>,
    last_point: Option<Point>,
    client: ClientMode,
    round: u32,
    now: Nanos,
    /// By side, since it was opened: the transactions, and the time under load.
    work: [(u64, Nanos); 8],
}

/// A real run's record, for all that the schedules only pass on. Small histograms keep it quick.
static SAMPLE: LazyLock<(Run, Measurement)> = LazyLock::new(|| {
    let Experiment::Prove(plan) = parse("prove -S --null-server") else { unreachable!() };
    let (point, side) = (Point::of(&plan.run.load), [SidePlan::lone(plan.run)]);
    let resolved = LiveExecutor::resolve(&side, point, false, &Caller::default()).unwrap();
    let mut executor =
        LiveExecutor::new(&side, &resolved, point, Rules::PLAIN, &Caller::default()).unwrap();
    executor.open(&[0], point).unwrap();
    let empty = Measurement {
        latency: Distribution::new(crate::record::Resolution::Coarse),
        ..Measurement::default()
    };
    (Run { warnings: Vec::new(), ..executor.record(0, empty.clone()) }, empty)
});

impl<'a> StandIn<'a> {
    pub fn new(tps: impl FnMut(&DrivenTurn) -> f64 + 'a) -> Self {
        Self {
            tps: Box::new(tps),
            latency: None,
            drain: Nanos::ZERO,
            faults: |_| 0,
            verdict: Verdict::default(),
            slots: u32::MAX,
            interrupt_at_clients: None,
            turns: Vec::new(),
            opened: Vec::new(),
            point: None,
            last_point: None,
            client: ClientMode::Normal,
            interrupt_at_round: None,
            could_spin: false,
            figures: |_| BTreeMap::new(),
            round: 0,
            now: Nanos::ZERO,
            work: Default::default(),
        }
    }

    pub fn counted(&self) -> impl Iterator<Item = &DrivenTurn> {
        self.turns.iter().filter(|turn| turn.turn.counts)
    }
}

impl Executor for StandIn<'_> {
    fn begin_round(&mut self, round: u32) -> Result<(), ExperimentError> {
        self.round = round;
        Ok(())
    }

    fn open(&mut self, sides: &[usize], point: Point) -> Result<(), ExperimentError> {
        assert_eq!(self.point, None, "the last clients were not closed");
        if point.clients > self.slots {
            let (connected, wanted) = (self.slots as usize, point.clients);
            return Err(EngineError::Refused { connected, wanted, cause: "full".into() }.into());
        }
        self.last_point = Some(point);
        self.opened.push(sides.into());
        (self.point, self.work) = (Some(point), Default::default());
        Ok(())
    }

    fn drive(&mut self, side: usize, turn: Turn) -> Result<Measurement, ExperimentError> {
        let point = self.point.unwrap();
        assert!(self.opened.last().unwrap().contains(&side));
        if self.interrupt_at_clients == Some(point.clients)
            || self.interrupt_at_round == Some(self.round)
        {
            return Err(Interrupted::Sigint.into());
        }
        let driven = DrivenTurn {
            side,
            point,
            round: self.round,
            turn,
            client: self.client,
            start: self.now,
        };
        let tps = (self.tps)(&driven);
        let transactions = (tps * turn.length.as_secs_f64()).round() as u64;
        self.turns.push(driven);
        self.now += turn.lead_in + turn.length;
        self.work[side].0 += transactions;
        self.work[side].1 += turn.length;

        let mut measurement = SAMPLE.1.clone();
        (measurement.window, measurement.until_drained) = (turn.length, turn.length + self.drain);
        measurement.transactions.succeeded = transactions;
        self.latency.into_iter().for_each(|latency| measurement.latency.record(latency));
        let cpu_ns = Nanos(CLIENT_CPU.0 * transactions);
        let cycle_ns = Nanos::from_secs_f64(f64::from(point.clients) * transactions as f64 / tps);
        measurement.loops.push(Activity { cpu_ns, cycle_ns, transactions, ..Activity::default() });
        Ok(measurement)
    }

    fn drive_and_count(
        &mut self,
        side: usize,
        turn: Turn,
    ) -> Result<(Measurement, BTreeMap<String, f64>), ExperimentError> {
        let measurement = self.drive(side, turn)?;
        Ok((measurement, (self.figures)(self.turns.last().unwrap())))
    }

    fn step(
        &mut self,
        turn: Turn,
        rate: Option<f64>,
        _: &mut dyn Watcher,
    ) -> Result<Run, ExperimentError> {
        self.point = self.point.map(|point| Point { rate, ..point });
        self.last_point = self.point;
        let measurement = self.drive(0, turn)?;
        Ok(self.record(0, measurement))
    }

    fn switch(
        &mut self,
        slice: Nanos,
        clients: &[ClientMode],
        watcher: &mut dyn Watcher,
    ) -> Result<(), ExperimentError> {
        for &client in clients.iter().flat_map(|client| [client; 4]) {
            let (start_ns, length_ns) = (self.now, Nanos(slice.0 / 4));
            self.client = client;
            let Measurement { transactions, loops, latency, .. } =
                self.drive(0, Turn::warming(length_ns))?;
            let mut interval = Interval {
                phase: Phase::Measure,
                start_ns,
                length_ns,
                transactions,
                loops,
                ..Interval::default()
            };
            watcher.on_interval(&mut interval, &latency);
        }
        Ok(())
    }

    fn drive_as(&mut self, client: ClientMode, turn: Turn) -> Result<Measurement, ExperimentError> {
        self.client = client;
        self.drive(0, turn)
    }

    fn could_spin(&self) -> bool {
        self.could_spin
    }

    fn examine(
        &mut self,
        side: usize,
        length: Nanos,
        _: &str,
    ) -> Result<Option<Sampled>, ExperimentError> {
        self.drive(side, Turn::warming(length)).map(|_| None)
    }

    fn diagnose(&mut self, _: usize) -> Option<String> {
        None
    }

    /// One backend, always busy.
    fn usage(&self, side: usize) -> Option<Usage> {
        let (transactions, cpu) = self.work[side];
        let page_faults = (self.faults)(transactions);
        Some(Usage { cpu, run_queue: None, context_switches: transactions, page_faults })
    }

    fn record(&mut self, _side: usize, total: Measurement) -> Run {
        let (point, mut plan) = (self.last_point.unwrap(), SAMPLE.0.plan.clone());
        plan.load.clients = point.clients.try_into().unwrap();
        (plan.layout.depth, plan.load.rate) = (point.pipeline.try_into().unwrap(), point.rate);
        Run {
            plan,
            tps: total.tps(),
            elapsed_s: total.window.as_secs_f64(),
            transactions: total.transactions,
            warmup: total.warmup,
            latency_ns: total.latency,
            series: total.series,
            verdict: self.verdict.clone(),
            ..SAMPLE.0.clone()
        }
    }

    fn close(&mut self) -> Result<(), ExperimentError> {
        self.point = None;
        Ok(())
    }
}
