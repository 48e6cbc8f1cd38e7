//! The controlling thread's side of one run: it gathers, steers and reports.

use std::time::Duration;

use super::announcer::Announcer;
use super::collector::{Collector, Joined};
use super::measurement::{Measurement, Watcher, Window};
use super::orders::{Abandoned, Finished, Order, Report, RunOrder};
use super::timeline::Timeline;
use super::{Engine, EngineError};
use crate::plan::{Length, Load, Warmup};
use crate::record::{Breakdown, Outage, Phase, Warning, WarningCode};
use crate::sys;
use crate::time::Nanos;

/// A change of plan takes effect this much later, so that every loop learns of it in time.
const OPENING_NOTICE: Nanos = Nanos::millis(50);
const CLOSING_NOTICE: Nanos = Nanos::millis(2);
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Control<'a, 'w> {
    engine: &'a mut Engine,
    watchers: &'a mut [&'w mut dyn Watcher],
    window: Window,
    timeline: Timeline,
    /// The last phase that the watchers were told of.
    phase: Option<Phase>,
    collector: Collector,
    /// Indexed by phase.
    totals: [Joined; 3],
    announcer: Announcer,
    running: usize,
    last_finish: Nanos,
    breakdown: Option<Breakdown>,
    to_cancel: Vec<Abandoned>,
    messages_dropped: u64,
    unserved: usize,
    cut_off: usize,
    cpu_at_opening: Nanos,
    measurement: Measurement,
}

impl<'a, 'w> Control<'a, 'w> {
    pub fn start(
        engine: &'a mut Engine,
        window: Window,
        watchers: &'a mut [&'w mut dyn Watcher],
    ) -> Self {
        let loops = engine.loops.len();
        let (length, quota) = match window.length {
            Length::Time(length) => (length, None),
            Length::Transactions(count) => (Nanos::NEVER, Some(count.get().into())),
        };
        let start = engine.clock.now();
        let window_start = start + window.warmup.longest();
        let timeline =
            Timeline { start, window_start, window_end: window_start + length, tick: window.tick };
        // pgbench's clients leave as they finish, and behind a pooler others wait for that.
        let release_early =
            window.last && (engine.program.load.policies.leaves_when_done || engine.unanswered > 0);
        let pass = RunOrder { timeline, quota, release_early, handicap: window.handicap };
        engine.broadcast(|| Order::Run(pass));
        Self {
            announcer: Announcer::new(&engine.program.load, &engine.caller),
            engine,
            watchers,
            window,
            timeline,
            phase: None,
            collector: Collector::new(loops),
            totals: std::array::from_fn(|_| Joined::new(loops)),
            running: loops,
            last_finish: start,
            breakdown: None,
            to_cancel: Vec::new(),
            messages_dropped: 0,
            unserved: 0,
            cut_off: 0,
            cpu_at_opening: Nanos::ZERO,
            measurement: Measurement::default(),
        }
    }

    pub fn run(mut self) -> Result<Measurement, EngineError> {
        while self.running > 0 {
            let now = self.engine.clock.now();
            let phase = self.timeline.phase_at(now);
            self.enter(phase, now);
            if let Some(report) = self.engine.next_report(self.timeline.end_of(phase))? {
                self.handle(report);
            }
            self.gather();
            if !self.measurement.ending.interrupted && self.engine.caller.check_interrupt().is_err()
            {
                self.measurement.ending.interrupted = true;
                self.engine.caller.note(
                    "stopping; waiting for the transactions in flight (signal again to quit at once)",
                );
                let patience = self.engine.program.load.drain_timeout;
                self.close_window(patience.unwrap_or(Load::DEFAULT_DRAIN_TIMEOUT));
            }
        }
        self.enter(Phase::Drain, self.last_finish);
        Ok(self.finish())
    }

    /// Tells the watchers of each phase up to this one.
    fn enter(&mut self, reached: Phase, now: Nanos) {
        let timeline = self.timeline;
        let starts = [
            (Phase::Warmup, timeline.start),
            (Phase::Measure, timeline.window_start),
            (Phase::Drain, timeline.window_end),
        ];
        for (phase, start) in starts {
            if self.phase < Some(phase) && phase <= reached {
                self.phase = Some(phase);
                if phase == Phase::Drain {
                    self.measurement.other_cpu = sys::thread::cpu_time() - self.cpu_at_opening;
                }
                let since_epoch = self.engine.clock.since_epoch(start.min(now));
                self.watchers.iter_mut().for_each(|watcher| watcher.on_phase(phase, since_epoch));
                if phase == Phase::Measure {
                    self.cpu_at_opening = sys::thread::cpu_time();
                }
            }
        }
    }

    fn close_window(&mut self, patience: Nanos) {
        let at = self.engine.clock.now() + CLOSING_NOTICE;
        self.timeline.close_window_at(at);
        self.engine.broadcast(|| Order::CloseWindow { at, patience });
    }

    fn handle(&mut self, report: Report) {
        match report {
            Report::Say(message) => self.announcer.say(message),
            Report::Aborted(abort) => {
                self.announcer.aborted(*abort);
                if self.engine.program.load.exit_on_abort {
                    self.close_window(Nanos::ZERO);
                }
            }
            Report::Reconnecting(cause) => {
                let text = format!("a connection was lost, and is being made again: {cause}");
                self.announcer.warn_once(Warning::new(WarningCode::ConnectionLost, text));
            }
            Report::Silence => self.announcer.warn_once(Warning::new(
                WarningCode::ServerSilent,
                "no reply from the server for 10 s; with -t the wait has no end, unless you \
                 press Ctrl-C or give --drain-timeout",
            )),
            Report::Finished(index, finished) => self.handle_finished(index, *finished),
            Report::Connected(..) | Report::WarmupQueryDone(_) | Report::Broken(_) => {}
        }
    }

    fn handle_finished(&mut self, index: usize, finished: Finished) {
        self.gather();
        self.collector.handle_snapshot(index, &finished.last);
        self.collector.handle_finished(index);
        self.running -= 1;
        self.last_finish = self.last_finish.max(finished.last.to);
        match &mut self.breakdown {
            Some(breakdown) => breakdown.merge(&finished.breakdown),
            None => self.breakdown = Some(finished.breakdown),
        }
        self.measurement.outages.extend(finished.outages);
        self.measurement.ending.drain_timed_out |= finished.timed_out;
        self.to_cancel.extend(finished.to_cancel);
        self.messages_dropped += finished.messages_dropped;
        self.unserved += finished.unserved;
        self.cut_off += finished.cut_off;
        self.measurement.warmup.unsent += finished.warmup_unsent;
    }

    /// Takes in the loops' snapshots and passes on the intervals that they complete.
    fn gather(&mut self) {
        for (index, handle) in self.engine.loops.iter_mut().enumerate() {
            handle.snapshots.drain(|snapshot| self.collector.handle_snapshot(index, snapshot));
        }
        while let Some(joined) = self.collector.poll_interval() {
            let mut interval = joined.to_interval(self.timeline.start);
            self.enter(interval.phase, self.engine.clock.now());
            for watcher in self.watchers.iter_mut() {
                watcher.on_interval(&mut interval, &joined.transactions.latency);
            }
            self.totals[interval.phase as usize].merge(&joined);
            self.measurement.series.push(interval);

            let at = self.engine.clock.now() + OPENING_NOTICE;
            let undecided =
                matches!(self.window.warmup, Warmup::Auto(_)) && at < self.timeline.window_start;
            if undecided && self.watchers.iter().any(|watcher| watcher.is_warm()) {
                self.timeline.open_window_at(at);
                self.engine.broadcast(|| Order::OpenWindow(at));
            }
        }
    }

    fn warn_of_losses(&mut self) {
        let clients = self.engine.program.load.clients.get() as usize;
        if self.unserved > 0 {
            let text = format!(
                "the run ended with {} of {clients} clients still waiting for their first answer, \
                 so they made no load; a pooler, a lock or a frozen server held them up",
                self.unserved
            );
            self.announcer.warn_once(Warning::new(WarningCode::ClientsUnserved, text));
            let made_no_load = self.totals.iter().all(|phase| phase.transactions.counts.begun == 0);
            self.measurement.ending.drain_timed_out |= self.unserved == clients && made_no_load;
        }
        if self.cut_off > 0 {
            let text = format!(
                "the run ended during an outage, with {} of {clients} clients not connected; see \
                 the server's log",
                self.cut_off
            );
            self.announcer.warn_once(Warning::new(WarningCode::EndedInOutage, text));
        }
        if self.messages_dropped > 0 {
            let text =
                format!("{} notices and messages came too fast to print", self.messages_dropped);
            self.announcer.warn_once(Warning::new(WarningCode::MessagesDropped, text));
        }
    }

    fn finish(mut self) -> Measurement {
        let keys: Vec<_> = self.to_cancel.iter().map(|abandoned| abandoned.key.clone()).collect();
        self.engine.connector.cancel(&keys, CANCEL_PATIENCE);
        self.warn_of_losses();
        let (aborted_clients, warnings) = self.announcer.finish();

        let [warmup, mut window, drain] = self.totals;
        window.transactions.merge(&drain.transactions);
        let (mut warmup, mut transactions) =
            (warmup.transactions.counts, window.transactions.counts);
        // What was in flight when the warm-up ended belongs to the window, where it ended.
        let carried = warmup.begun - warmup.ended();
        warmup.begun -= carried;
        transactions.begun += carried;
        warmup.unsent += self.measurement.warmup.unsent;

        let mut measurement = self.measurement;
        measurement.ending.aborted_clients = aborted_clients;
        measurement.outages = Outage::union(measurement.outages);
        Outage::mark(&measurement.outages, &mut measurement.series);
        let Timeline { window_start, window_end, .. } = self.timeline;
        Measurement {
            window_opened_since_epoch: self
                .engine
                .clock
                .since_epoch(window_start.min(self.last_finish)),
            window: window_end.min(self.last_finish) - window_start,
            until_drained: self.last_finish - window_start,
            transactions,
            warmup,
            latency: window.transactions.latency,
            rows: window.transactions.rows,
            breakdown: self.breakdown.unwrap_or_default(),
            loops: window.loops,
            warnings,
            ..measurement
        }
    }
}
