//! The simulation's stand-in for the driver, the controller and the network.

use std::cell::Cell;
use std::sync::Arc;

use super::{Setting, Simulated};
use crate::engine::client::simulation::server::{Ledger, ModelBackend};
use crate::engine::controller::{Totals, lanes};
use crate::engine::meter::handoff::{self, SnapshotReceiver};
use crate::engine::meter::{BreakdownMeter, Clocks, ThreadTimes};
use crate::engine::orders::{Order, Report, RunOrder};
use crate::engine::program::Program;
use crate::engine::seeds::Seeds;
use crate::engine::timeline::Timeline;
use crate::engine::turns::{LaneResult, Relay, Rota, Seat, Team};
use crate::engine::worker::{Action, Loss, Worker, WorkerSetup};
use crate::engine::{Behaviour, Pacing};
use crate::script::Automatic;
use crate::time::Nanos;

const LOGIN_TIME: Nanos = Nanos::millis(2);
/// A run has about this many intervals, since joining one is slow without optimisation.
const INTERVALS: u64 = 20;

#[derive(Default)]
struct JumpingClock(Cell<Nanos>);

impl Clocks for JumpingClock {
    fn now(&self) -> Nanos {
        self.0.get()
    }

    fn since_epoch(&self, moment: Nanos) -> Nanos {
        moment
    }

    fn thread_times(&self) -> ThreadTimes {
        ThreadTimes::default()
    }
}

/// The far end of a slot's connection.
struct FarEnd {
    /// `None` while there is no connection.
    backend: Option<ModelBackend>,
    /// When the login or the oldest segment is done.
    done_at: Nanos,
}

pub(super) struct World<'a> {
    setting: &'a Setting,
    clock: &'a JumpingClock,
    worker: Worker<'a>,
    ends: Vec<FarEnd>,
    rng: fastrand::Rng,
    ledger: Ledger,
    /// When the load began; never, before that.
    origin: Nanos,
    lock_free_at: Nanos,
    reports: Vec<Report>,
    cancelled: usize,
}

impl<'a> World<'a> {
    /// Takes a worker through all its phases.
    pub fn run(setting: &Setting, program: &Program) -> Simulated {
        let clock = JumpingClock::default();
        let (mut world, mut snapshots) = World::new(setting, program, &clock);
        world.until_report(|| ());
        world.order(Order::SideQuery("select 1".into()));
        assert!(matches!(world.until_report(|| ()), Report::SideQueryDone(Ok(()))));

        world.origin = clock.now();
        let tick = Nanos(setting.length.min(Nanos::secs(3600)).0 / INTERVALS);
        let timeline = Timeline::new(world.origin, setting.warmup, setting.length, tick);
        world.order(Order::Run(Box::new(RunOrder {
            timeline,
            quota: setting.quota,
            releases_early: false,
            pacing: Pacing::of(&program.load),
            behaviour: Behaviour::default(),
            turns: None,
            breakdown: BreakdownMeter::new(program),
        })));
        let mut totals = Totals::new(program, &timeline, 1);
        let gather = || snapshots.drain(|snapshot| totals.handle_snapshot(0, snapshot));
        let Report::Finished(_, finished) = world.until_report(gather) else {
            panic!("no results")
        };
        totals.handle_finished(0, *finished);
        totals.drain_intervals(|_, _| {});

        world.order(Order::Close);
        while !world.worker.is_closed() {
            world.turn();
        }
        assert!(world.ends.iter().all(|end| end.backend.is_none()), "a connection was left open");
        Simulated {
            warnings: totals.warnings().collect(),
            measurement: totals.finish(&timeline),
            committed: world.ledger.committed.len() as u64,
            aborted: world.reports.iter().filter(|it| matches!(it, Report::Aborted(_))).count(),
            cancelled: world.cancelled,
        }
    }

    /// Has a worker for each setting take short turns, on one clock. Gives the lanes, and what each
    /// server committed.
    pub fn take_turns(settings: &[Setting], rota: &Rota) -> (Vec<LaneResult>, Vec<u64>) {
        let (clock, programs) =
            (JumpingClock::default(), Vec::from_iter(settings.iter().map(Setting::program)));
        let new = |(setting, program)| World::new(setting, program, &clock);
        let mut worlds = Vec::from_iter(settings.iter().zip(&programs).map(new));
        for (world, _) in &mut worlds {
            world.until_report(|| ());
        }
        let team = |_| Team { loops: 1, wakers: Vec::new(), background: None };
        let relay = Arc::new(Relay::new(rota.clone(), settings.iter().map(team).collect()));
        let timeline = Timeline::new(clock.now(), Nanos::NEVER, Nanos::ZERO, Nanos::NEVER);
        for (engine, ((world, _), program)) in worlds.iter_mut().zip(&programs).enumerate() {
            let seat = Seat { relay: relay.clone(), engine };
            world.origin = clock.now();
            world.order(Order::Run(Box::new(RunOrder {
                timeline,
                quota: None,
                releases_early: false,
                pacing: Pacing::of(&program.load),
                behaviour: Behaviour::default(),
                turns: Some(seat),
                breakdown: BreakdownMeter::new(program),
            })));
        }
        while worlds.iter().any(|(world, _)| world.worker.is_running()) {
            let step = relay.step();
            worlds
                .iter_mut()
                .map(|it| &mut it.0)
                .min_by_key(|world| world.next_event())
                .unwrap()
                .turn();
            // This stands for the relay's waking of the loops.
            for (world, _) in worlds.iter_mut().filter(|_| relay.step() != step) {
                world.end_turn();
            }
        }
        let (mut lanes, mut committed) = (Vec::new(), Vec::new());
        for ((world, snapshots), program) in worlds.iter_mut().zip(&programs) {
            let Report::Finished(_, mut finished) = world.until_report(|| ()) else {
                panic!("no results")
            };
            let (mut totals, meters) =
                (Totals::new(program, &timeline, 1), std::mem::take(&mut finished.lanes));
            snapshots.drain(|snapshot| totals.handle_snapshot(0, snapshot));
            totals.handle_finished(0, *finished);
            totals.drain_intervals(|_, _| {});
            let elapsed = clock.now() - timeline.start;
            lanes.extend(lanes::results(program, vec![meters], totals.finish(&timeline), elapsed));
            committed.push(world.ledger.committed.len() as u64);
        }
        (lanes, committed)
    }

    fn new(
        setting: &'a Setting,
        program: &'a Program,
        clock: &'a JumpingClock,
    ) -> (Self, SnapshotReceiver) {
        let (Seeds { clients, loops, .. }, (snapshots, receiver)) =
            (Seeds::derive(program, 1), handoff::channel());
        let ends =
            clients.iter().map(|_| FarEnd { backend: None, done_at: Nanos::NEVER }).collect();
        let setup = WorkerSetup {
            index: 0,
            loops: 1,
            automatic: Automatic::default(),
            client_streams: clients,
            streams: loops[0],
            snapshots,
            log: None,
        };
        let world = Self {
            setting,
            clock,
            worker: Worker::new(program, clock, setup),
            ends,
            rng: fastrand::Rng::with_seed(program.load.seed),
            ledger: Ledger::default(),
            origin: Nanos::NEVER,
            lock_free_at: Nanos::ZERO,
            reports: Vec::new(),
            cancelled: 0,
        };
        (world, receiver)
    }

    fn order(&mut self, order: Order) {
        self.worker.handle_order(order, self.clock.now());
        self.follow_worker();
        self.end_turn();
    }

    /// Runs until the worker reports the end of a phase.
    fn until_report(&mut self, mut after_turn: impl FnMut()) -> Report {
        let ends_phase = |report: &mut Report| {
            matches!(
                report,
                Report::Connected(..) | Report::SideQueryDone(_) | Report::Finished(..)
            )
        };
        loop {
            after_turn();
            match self.reports.pop_if(ends_phase) {
                Some(report) => return report,
                None => self.turn(),
            }
        }
    }

    fn next_event(&self) -> Nanos {
        let (before, origin) = (self.clock.now(), self.origin);
        let outages = self.setting.outages.iter().map(|outage| origin + outage.start);
        let server =
            self.ends.iter().map(|end| end.done_at).chain(outages.filter(|&at| at > before));
        server.fold(self.worker.poll_timeout(), Nanos::min).max(before)
    }

    fn turn(&mut self) {
        let (mut now, origin) = (self.next_event(), self.origin);
        assert!(now != Nanos::NEVER, "the worker waits for ever");
        if self.setting.client_frozen.contains(&self.since_start(now)) {
            now = origin + self.setting.client_frozen.end;
        }
        self.clock.0.set(now);
        self.worker.handle_wake(now);
        let is_down = self.setting.outages.iter().any(|it| it.contains(&self.since_start(now)));
        for slot in 0..self.ends.len() {
            self.handle_far_end(slot, is_down, now);
            self.follow_worker();
        }
        self.end_turn();
    }

    fn end_turn(&mut self) {
        if self.worker.has_due_slots(self.clock.now()) {
            self.worker.handle_alarms(self.clock.now());
            while self.worker.serve_next() {
                self.follow_worker();
            }
        }
        self.worker.advance(self.clock.now());
        self.follow_worker();
    }

    /// Never, before the load.
    fn since_start(&self, moment: Nanos) -> Nanos {
        if moment < self.origin { Nanos::NEVER } else { moment - self.origin }
    }

    fn handle_far_end(&mut self, slot: usize, is_down: bool, now: Nanos) {
        let end = &mut self.ends[slot];
        match &mut end.backend {
            Some(_) if is_down => self.hang_up(slot),
            _ if end.done_at > now => {}
            None => {
                let backend = ModelBackend::new(self.rng.fork(), self.setting.error_rate, false);
                *end = FarEnd { backend: (!is_down).then_some(backend), done_at: Nanos::NEVER };
                let outcome = if is_down { Err("refused".into()) } else { Ok(slot as i32) };
                self.worker.handle_dialled(slot, outcome, now);
            }
            Some(backend) => {
                while let Some(&tag) = backend.input.first() {
                    backend.step(&mut self.ledger);
                    if matches!(tag, b'S' | b'Q') {
                        break;
                    }
                }
                end.done_at = Nanos::NEVER;
                self.worker.handle_input(slot, &std::mem::take(&mut backend.output), now).unwrap();
                self.start_segment(slot);
                self.worker.serve(slot, now);
            }
        }
    }

    fn hang_up(&mut self, slot: usize) {
        let loss = Loss::Socket(std::io::ErrorKind::UnexpectedEof.into());
        self.ends[slot] = FarEnd { backend: None, done_at: Nanos::NEVER };
        self.worker.handle_lost(slot, loss, self.clock.now());
    }

    /// Only executing a statement takes time.
    fn start_segment(&mut self, slot: usize) {
        let (setting, mut done_at) = (self.setting, self.clock.now());
        let next = self.ends[slot].backend.as_ref().and_then(|backend| backend.input.first());
        let Some(&tag) = next.filter(|_| self.ends[slot].done_at == Nanos::NEVER) else { return };
        if tag == b'B' {
            let start = if setting.is_serial { done_at.max(self.lock_free_at) } else { done_at };
            done_at = start + (setting.service)(slot);
            if setting.server_frozen.contains(&self.since_start(done_at)) {
                done_at = self.origin + setting.server_frozen.end;
            }
            self.lock_free_at = done_at;
        }
        self.ends[slot].done_at = done_at;
    }

    fn follow_worker(&mut self) {
        let now = self.clock.now();
        if let Some(slot) = self.worker.poll_transmit() {
            let input = &mut self.ends[slot].backend.as_mut().expect("it is connected").input;
            let write = |bytes: &[u8]| std::io::Write::write_all(input, bytes).map(|()| false);
            self.worker.transmit(slot, now, write).unwrap();
            self.start_segment(slot);
        }
        while let Some(action) = self.worker.poll_action() {
            match action {
                Action::Dial(slot) => self.ends[slot].done_at = now + LOGIN_TIME,
                Action::Close(slot) => {
                    self.ends[slot] = FarEnd { backend: None, done_at: Nanos::NEVER }
                }
                Action::Terminate(slot) => self.hang_up(slot),
                Action::Abandon { .. } => self.cancelled += 1,
                Action::RunShell(_) => unreachable!("no script has a shell command"),
                Action::Report(report) => self.reports.push(report),
            }
        }
    }
}
