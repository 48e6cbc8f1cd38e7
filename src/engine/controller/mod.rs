//! The controlling thread's side of one run: it starts and stops the workers, joins their
//! snapshots, and tells the watchers and the caller.

mod announcer;
mod collector;
mod edges;
pub(super) mod lanes;
mod series;
mod totals;
mod unserved;

use std::time::Duration;

pub(super) use self::announcer::Announcer;
pub use self::collector::{Collector, Joined};
pub use self::series::TimeSeries;
pub(super) use self::totals::Totals;
use super::loop_threads::LoopThreads;
use super::measurement::{Measurement, Pacing, Watcher, Window};
use super::meter::LaneMeter;
use super::orders::{Abandoned, Order, Report, RunOrder};
use super::program::Program;
use super::timeline::Timeline;
use super::turns::{LaneResult, Seat};
use super::{Behaviour, Engine, EngineError};
use crate::connect::Connector;
use crate::plan::{Length, Load, Warmup};
use crate::record::{Phase, Warning, WarningCode};
use crate::sys;
use crate::time::{Clock, Nanos};

/// A change of plan takes effect this much later, so that every loop learns of it in time.
const OPENING_NOTICE: Nanos = Nanos::millis(50);
const CLOSING_NOTICE: Nanos = Nanos::millis(2);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Controller<'a, 'w> {
    program: &'a Program,
    connector: &'a Connector,
    loops: &'a mut LoopThreads,
    clock: Clock,
    notifier: Notifier<'a, 'w>,
    timeline: Timeline,
    /// Whether a watcher may still end the warm-up.
    warms_automatically: bool,
    totals: Totals<'a>,
    announcer: Announcer,
    to_cancel: Vec<Abandoned>,
    interrupted: bool,
    /// The clients that began this run without a first answer.
    joining: usize,
    /// Whether the first client that aborts ends the run.
    ends_on_abort: bool,
    /// What each loop counted in its turns, once it has finished.
    lanes: Vec<Vec<LaneMeter>>,
}

/// Tells the watchers of each phase once, and measures the CPU time that they take.
struct Notifier<'a, 'w> {
    watchers: &'a mut [&'w mut dyn Watcher],
    phase: Option<Phase>,
    /// While the window is open, this thread's CPU time at its opening. Afterwards, the CPU time
    /// that the thread used inside the window.
    cpu: Nanos,
}

impl<'a, 'w> Controller<'a, 'w> {
    pub fn measure(
        engine: &'a mut Engine,
        window: &Window,
        watchers: &'a mut [&'w mut dyn Watcher],
    ) -> Result<Measurement, EngineError> {
        let mut controller = Self::start(engine, window, None, watchers);
        let finished_at = controller.follow()?;
        Ok(controller.finish(finished_at))
    }

    /// Gives a result for each of the engine's lanes.
    pub fn take_turns(
        engine: &'a mut Engine,
        behaviour: Behaviour,
        seat: Seat,
    ) -> Result<Vec<LaneResult>, EngineError> {
        // What the turns do not count is one warm-up, which lasts until they are over.
        let endless = Window::new(Warmup::Fixed(Nanos::NEVER), Length::Time(Nanos::ZERO));
        let window = Window { tick: Nanos::NEVER, behaviour, ..endless };
        let mut controller = Self::start(engine, &window, Some(&seat), &mut []);
        let finished_at = controller.follow()?;
        let (program, lanes) = (controller.program, std::mem::take(&mut controller.lanes));
        let elapsed = finished_at - controller.timeline.start;
        Ok(lanes::results(program, lanes, controller.finish(finished_at), elapsed))
    }

    fn start(
        engine: &'a mut Engine,
        window: &Window,
        seat: Option<&Seat>,
        watchers: &'a mut [&'w mut dyn Watcher],
    ) -> Self {
        let Engine { program, connector, threads: loops, unanswered, joining, .. } = engine;
        let program: &Program = program;
        let (length, quota) = match window.length {
            Length::Time(length) => (length, None),
            Length::Transactions(count) => (Nanos::NEVER, Some(count.get().into())),
        };
        let clock = loops.clock();
        let timeline = Timeline::new(clock.now(), window.warmup.longest(), length, window.tick);
        // Behind a pooler, clients without an answer get a server only when others disconnect.
        let releases_early =
            window.last && (program.load.policies.leaves_when_done || *unanswered > 0);
        loops.start_run(|breakdown| RunOrder {
            timeline,
            quota,
            releases_early,
            pacing: window.pacing.clone().unwrap_or_else(|| Pacing::of(&program.load)),
            behaviour: window.behaviour,
            turns: seat.cloned(),
            breakdown,
        });
        Self {
            program,
            connector,
            clock,
            notifier: Notifier { watchers, phase: None, cpu: Nanos::ZERO },
            timeline,
            warms_automatically: matches!(window.warmup, Warmup::Auto(_)),
            totals: Totals::new(program, &timeline, loops.len()),
            announcer: Announcer::new(&program.load, connector.caller()),
            to_cancel: Vec::new(),
            interrupted: false,
            joining: std::mem::take(joining),
            ends_on_abort: program.load.exit_on_abort || seat.is_some(),
            lanes: std::iter::repeat_with(Vec::new).take(loops.len()).collect(),
            loops,
        }
    }

    /// Returns once every loop has finished, with the moment at which the last one did.
    fn follow(&mut self) -> Result<Nanos, EngineError> {
        loop {
            if let Some(at) = self.totals.finished_at() {
                self.notifier.enter(Phase::Drain, at, &self.timeline, &self.clock);
                return Ok(at);
            }
            let now = self.clock.now();
            let phase = self.timeline.phase_at(now);
            self.notifier.enter(phase, now, &self.timeline, &self.clock);
            // Wake at least once a tick, since the loops have only a few spare snapshot buffers.
            let deadline = self.timeline.end_of(phase).min(now + self.timeline.tick);
            if let Some(report) = self.loops.next_report(deadline)? {
                self.handle(report);
            }
            self.gather();
            let caller = self.connector.caller();
            if !self.interrupted && caller.check_interrupt().is_err() {
                self.interrupted = true;
                caller.note("stopping; waiting for the transactions in flight (signal again to quit at once)");
                self.close_window(
                    self.program.load.drain_timeout.unwrap_or(Load::DEFAULT_DRAIN_TIMEOUT),
                );
            }
        }
    }

    fn close_window(&mut self, drain_timeout: Nanos) {
        let at = self.clock.now() + CLOSING_NOTICE;
        self.timeline.close_window_at(at);
        self.loops.broadcast(|| Order::CloseWindow { at, drain_timeout });
    }

    fn handle(&mut self, report: Report) {
        match report {
            Report::Say(message) => self.announcer.say(message),
            Report::Warning(warning) => self.announcer.warn_once(warning),
            Report::Aborted(abort) => {
                self.announcer.aborted(*abort);
                if self.ends_on_abort {
                    let at_once = self.program.load.exit_on_abort;
                    self.close_window(if at_once { Nanos::ZERO } else { Nanos::NEVER });
                }
            }
            Report::Reconnecting(cause) => {
                let text = format!("a connection was lost, and is being made again: {cause}");
                self.announcer.warn_once(Warning::new(WarningCode::ConnectionLost, text));
            }
            Report::Reconnected { client, backend_pid } => {
                let index = client - self.program.load.first_client_id();
                for watcher in self.notifier.watchers.iter_mut() {
                    watcher.on_reconnect(index as usize, backend_pid);
                }
            }
            Report::Silence => self.announcer.warn_once(Warning::new(
                WarningCode::ServerSilent,
                "no reply from the server for 10 s; with -t the wait has no end, unless you \
                 press Ctrl-C or give --drain-timeout",
            )),
            Report::Abandoned(abandoned) => self.to_cancel.push(*abandoned),
            Report::Finished(index, mut finished) => {
                self.lanes[index] = std::mem::take(&mut finished.lanes);
                self.gather();
                let meter = self.totals.handle_finished(index, *finished);
                self.loops.keep_meter(index, meter);
            }
            Report::Pinned(_)
            | Report::Meter(..)
            | Report::Connected(..)
            | Report::SideQueryDone(_)
            | Report::Broken(_) => {}
        }
    }

    /// Takes in the loops' snapshots and passes on the intervals that they complete.
    fn gather(&mut self) {
        let Self { totals, notifier, timeline, clock, .. } = self;
        self.loops.drain_snapshots(|index, snapshot| totals.handle_snapshot(index, snapshot));
        let mut has_intervals = false;
        totals.drain_intervals(|interval, latency| {
            notifier.enter(interval.phase, clock.now(), timeline, clock);
            for watcher in notifier.watchers.iter_mut() {
                watcher.on_interval(interval, latency);
            }
            has_intervals = true;
        });
        let at = clock.now() + OPENING_NOTICE;
        let is_undecided = has_intervals && self.warms_automatically && at < timeline.window_start;
        if is_undecided && super::is_warm(notifier.watchers) {
            timeline.open_window_at(at);
            self.loops.broadcast(|| Order::OpenWindow(at));
        }
        if has_intervals && notifier.watchers.iter().any(|watcher| watcher.has_seen_enough()) {
            self.close_window(Nanos::NEVER);
        }
    }

    fn finish(mut self, at: Nanos) -> Measurement {
        let keys: Vec<_> = self.to_cancel.iter().map(|abandoned| abandoned.key.clone()).collect();
        self.connector.cancel(&keys, CANCEL_TIMEOUT);
        for warning in self.totals.warnings() {
            self.announcer.warn_once(warning);
        }
        if let dropped @ 1.. = self.loops.take_dropped_messages() {
            let text = format!("{dropped} notices and messages came too fast to print");
            self.announcer.warn_once(Warning::new(WarningCode::MessagesDropped, text));
        }
        let unserved = self.totals.unserved(self.joining, &self.timeline);
        let mut measurement = Measurement { unserved, ..self.totals.finish(&self.timeline) };
        (measurement.ending.aborted_clients, measurement.warnings) = self.announcer.finish();
        measurement.ending.interrupted = self.interrupted;
        measurement.window_opened_since_epoch =
            self.clock.since_epoch(self.timeline.window_start.min(at));
        measurement.other_cpu = self.notifier.cpu;
        measurement
    }
}

impl Notifier<'_, '_> {
    /// Tells the watchers of each phase up to this one.
    fn enter(&mut self, reached: Phase, now: Nanos, timeline: &Timeline, clock: &Clock) {
        let starts = [
            (Phase::Warmup, timeline.start),
            (Phase::Measure, timeline.window_start),
            (Phase::Drain, timeline.window_end),
        ];
        for (phase, start) in starts {
            if self.phase < Some(phase) && phase <= reached {
                self.phase = Some(phase);
                if phase == Phase::Drain {
                    self.cpu = sys::thread::cpu_time() - self.cpu;
                }
                let since_epoch = clock.since_epoch(start.min(now));
                for watcher in self.watchers.iter_mut() {
                    watcher.on_phase(phase, since_epoch);
                }
                if phase == Phase::Measure {
                    self.cpu = sys::thread::cpu_time();
                }
            }
        }
    }
}
