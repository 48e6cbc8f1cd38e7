//! What a worker's slots share, and how that looks to one client.

use std::collections::VecDeque;

use rawbench_protocol::backend::Fields;

use super::agenda::Agenda;
use super::outages::Outages;
use crate::engine::client::{Abort, Host, Message, Outcome, ShellJob, Transaction};
use crate::engine::log::{Entry, LogFeed};
use crate::engine::meter::{ClientTally, Clocks, Meter};
use crate::engine::orders::Report;
use crate::engine::program::Program;
use crate::engine::timeline::Timeline;
use crate::record::{Phase, RowCounts, Warning};
use crate::script::Rng;
use crate::time::Nanos;

/// How long after the window a failed transaction may still be tried again. Contention fades as
/// the load drains, so nearly every retry succeeds within this time.
const RETRY_GRACE: Nanos = Nanos::secs(1);
/// Without `--drain-timeout`, the drain may last this many times the longest latency so far.
const DRAIN_LATENCIES: f64 = 3.0;
const OUT_LEN: usize = 64 * 1024;

/// What a worker asks of its driver, besides sending bytes.
#[derive(Debug)]
pub enum Action {
    /// Connect and log in, and then call [`handle_dialled`](super::Worker::handle_dialled).
    Dial(usize),
    /// Drop the connection, or the attempt to make one.
    Close(usize),
    /// Send Terminate, and read on until the server closes the connection.
    Terminate(usize),
    /// Have the running statement cancelled. `has_queue` says whether others wait behind it.
    Abandon {
        slot: usize,
        has_queue: bool,
    },
    RunShell(ShellJob),
    Report(Report),
}

/// The state that all slots of a worker share. Each field maintains its own invariants.
pub(super) struct Context<'p> {
    pub program: &'p Program,
    pub meter: Meter<'p>,
    pub agenda: Agenda,
    pub outages: Outages,
    /// The requests of the slot being served.
    pub out: Vec<u8>,
    /// That slot, once it has finished writing.
    pub transmitting: Option<usize>,
    pub actions: VecDeque<Action>,
    /// When bytes last arrived or left.
    pub last_traffic: Nanos,
    clocks: &'p dyn Clocks,
    log: Option<LogFeed>,
    log_sampling: Rng,
}

impl<'p> Context<'p> {
    pub fn new(
        program: &'p Program,
        clocks: &'p dyn Clocks,
        meter: Meter<'p>,
        slots: usize,
        log: Option<LogFeed>,
        log_sampling: Rng,
    ) -> Self {
        Self {
            program,
            meter,
            agenda: Agenda::new(slots),
            outages: Outages::default(),
            out: Vec::with_capacity(OUT_LEN),
            transmitting: None,
            actions: VecDeque::new(),
            last_traffic: Nanos::ZERO,
            clocks,
            log,
            log_sampling,
        }
    }

    pub fn now(&self) -> Nanos {
        self.clocks.now()
    }

    /// How long replies are awaited once no more transactions begin.
    pub fn drain_timeout(&self) -> Nanos {
        let load = &self.program.load;
        let grown = self.meter.longest_latency().scaled(DRAIN_LATENCIES);
        load.drain_timeout.unwrap_or(load.drain_timeout_or_default().max(grown))
    }

    pub fn act(&mut self, action: Action) {
        self.actions.push_back(action);
    }

    pub fn report(&mut self, report: Report) {
        self.act(Action::Report(report));
    }

    #[inline]
    pub fn host<'a>(&'a mut self, tally: &'a mut ClientTally) -> SlotHost<'a, 'p> {
        SlotHost { cx: self, tally }
    }

    pub fn open_window_at(&mut self, at: Nanos) {
        self.meter.change_timeline(|timeline| timeline.open_window_at(at));
        self.start_log();
    }

    pub fn is_logging(&self) -> bool {
        self.log.is_some()
    }

    pub fn start_log(&mut self) {
        if let Some(log) = &mut self.log {
            log.start(self.clocks.since_epoch(self.meter.timeline().window_start));
        }
    }

    pub fn flush_log(&mut self) {
        if let Some(log) = &mut self.log {
            log.flush();
        }
    }

    pub fn finish_log(&mut self, now: Nanos) {
        if let Some(log) = &mut self.log {
            log.finish(self.clocks.since_epoch(now));
        }
    }
}

/// Gives one client access to the shared state.
pub(super) struct SlotHost<'a, 'p> {
    cx: &'a mut Context<'p>,
    tally: &'a mut ClientTally,
}

impl SlotHost<'_, '_> {
    #[inline(never)]
    fn end_each(&mut self, client: u32, successes: &[Transaction], now: Nanos) {
        for transaction in successes {
            self.ended(client, transaction, Outcome::Succeeded, now);
        }
    }

    #[inline(never)]
    fn log(&mut self, client: u32, transaction: &Transaction, outcome: Outcome, now: Nanos) {
        let Context { log: Some(log), log_sampling, clocks, .. } = self.cx else { return };
        let (number, since_epoch) = (self.tally.ended(), clocks.since_epoch(now));
        let latency = transaction.latency(now);
        log.record(
            &Entry { client, number, transaction, outcome, latency, since_epoch },
            log_sampling,
        );
    }
}

impl Host for SlotHost<'_, '_> {
    fn now(&self) -> Nanos {
        self.cx.now()
    }

    fn since_epoch(&self, at: Nanos) -> Nanos {
        self.cx.clocks.since_epoch(at)
    }

    #[inline]
    fn out(&mut self) -> &mut Vec<u8> {
        &mut self.cx.out
    }

    fn retries_end(&self) -> Nanos {
        let (load, &Timeline { window_end, .. }) =
            (&self.cx.program.load, self.cx.meter.timeline());
        match load.policies.drops_late_conflicts {
            true => window_end,
            false => window_end + RETRY_GRACE.min(load.drain_timeout_or_default().scaled(0.5)),
        }
    }

    fn run_shell(&mut self, job: ShellJob) {
        self.cx.act(Action::RunShell(job));
    }

    fn say(&mut self, message: Message) {
        self.cx.report(Report::Say(message));
    }

    fn warn(&mut self, warning: Warning) {
        self.cx.report(Report::Warning(warning));
    }

    fn aborted(&mut self, abort: Abort) {
        self.cx.report(Report::Aborted(abort.into()));
    }

    #[inline]
    fn begun(&mut self, transactions: usize) {
        self.cx.meter.begun(transactions as u64);
    }

    #[inline(always)]
    fn ended(&mut self, client: u32, transaction: &Transaction, outcome: Outcome, now: Nanos) {
        self.cx.meter.ended(transaction, outcome, now);
        let phase = self.cx.meter.phase();
        match outcome {
            Outcome::Succeeded => self.tally.count_successes(phase, 1, now),
            _ => self.tally.count_other(phase),
        }
        if self.cx.log.is_some() && phase != Phase::Warmup {
            self.log(client, transaction, outcome, now);
        }
    }

    #[inline(always)]
    fn succeeded(&mut self, client: u32, transactions: &[Transaction], now: Nanos) {
        if !self.cx.meter.is_plain(now) || self.cx.is_logging() {
            return self.end_each(client, transactions, now);
        }
        let meter = &mut self.cx.meter;
        if let [only] = transactions {
            meter.succeeded(1, only.latency(now));
        } else {
            // Transactions that were written together and read together have one latency.
            for alike in transactions.chunk_by(|a, b| a.schedule.due == b.schedule.due) {
                meter.succeeded(alike.len() as u64, alike[0].latency(now));
            }
        }
        self.tally.count_successes(meter.phase(), transactions.len() as u64, now);
    }

    fn retrying(&mut self, transaction: &Transaction) {
        self.cx.meter.retrying(transaction);
    }

    fn command_took(&mut self, script: u32, command: u32, span: Nanos) {
        self.cx.meter.command_took(script, command, span);
    }

    fn sql_error(&mut self, error: Fields<'_>) -> bool {
        self.cx.meter.sql_error(error)
    }

    fn copied(&mut self, rows: u64, bytes: u64) {
        self.cx.meter.copied(rows, bytes);
    }

    #[inline]
    fn rows(&mut self) -> &mut RowCounts {
        self.cx.meter.rows()
    }
}
