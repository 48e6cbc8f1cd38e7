//! What a loop offers its clients.

use rawbench_protocol::backend::Fields;

use crate::engine::client::{Abort, Host, Message, Outcome, ShellJob, Transaction};
use crate::engine::log::{Entry, LogFeed};
use crate::engine::meter::Meter;
use crate::engine::orders::{Remote, Report};
use crate::engine::reports;
use crate::engine::shell::ShellRunner;
use crate::plan::Load;
use crate::record::Phase;
use crate::script::Rng;
use crate::time::{Clock, Nanos};

/// How long after the window a failed transaction may still be tried again. Contention fades as
/// the load drains, so this is enough for all but the hopeless.
const RETRY_GRACE: Nanos = Nanos::secs(1);

pub(super) struct Context<'p> {
    pub load: &'p Load,
    pub clock: Clock,
    pub meter: Meter<'p>,
    /// The requests of the client being served.
    pub out: Vec<u8>,
    pub first_client: u32,
    /// Whether a quota or a log needs `ended`.
    pub numbered: bool,
    /// Per slot, the transactions that have ended since the warm-up.
    pub ended: Vec<u64>,
    pub last_latency: Nanos,
    pub log: Option<LogFeed>,
    pub log_sampling: Rng,
    pub shell: ShellRunner,
    pub remote: Remote,
    pub reports: reports::Sender,
    pub messages_dropped: u64,
}

impl Context<'_> {
    pub fn slot_of(&self, client: u32) -> usize {
        (client - self.first_client) as usize
    }

    /// Counts a transaction towards its slot's quota, and logs it.
    fn number(&mut self, client: u32, transaction: &Transaction, outcome: Outcome, now: Nanos) {
        if self.meter.phase() == Phase::Warmup {
            return;
        }
        let slot = self.slot_of(client);
        self.ended[slot] += 1;
        if let Some(log) = &mut self.log {
            let (number, since_epoch) = (self.ended[slot], self.clock.since_epoch(now));
            let latency = transaction.latency(now);
            let entry = Entry { client, number, transaction, outcome, latency, since_epoch };
            log.record(&entry, &mut self.log_sampling);
        }
    }

    /// For what may get lost when the terminal cannot keep up.
    pub fn try_report(&mut self, report: Report) {
        self.messages_dropped += u64::from(!self.reports.offer(report));
    }
}

impl Host for Context<'_> {
    fn now(&self) -> Nanos {
        self.clock.now()
    }

    #[inline]
    fn out(&mut self) -> &mut Vec<u8> {
        &mut self.out
    }

    fn retries_end(&self) -> Nanos {
        let grace = RETRY_GRACE.min(self.load.drain_patience().scaled(0.5));
        self.meter.timeline().window_end
            + if self.load.policies.drops_late_conflicts { Nanos::ZERO } else { grace }
    }

    fn run_shell(&mut self, job: ShellJob) {
        self.shell.submit(job, self.remote.clone());
    }

    fn say(&mut self, message: Message) {
        self.try_report(Report::Say(message));
    }

    fn aborted(&mut self, abort: Abort) {
        self.reports.send(Report::Aborted(abort.into()));
    }

    #[inline]
    fn begun(&mut self, transactions: usize) {
        self.meter.begun(transactions as u64);
    }

    #[inline(always)]
    fn ended(&mut self, client: u32, transaction: &Transaction, outcome: Outcome, now: Nanos) {
        self.meter.ended(transaction, outcome, now);
        self.last_latency = transaction.latency(now);
        if self.numbered {
            self.number(client, transaction, outcome, now);
        }
    }

    fn retrying(&mut self, transaction: &Transaction) {
        self.meter.retrying(transaction);
    }

    fn command_took(&mut self, script: u32, command: u32, span: Nanos) {
        self.meter.command_took(script, command, span);
    }

    fn sql_error(&mut self, error: Fields<'_>) {
        let code = error.code();
        if self.meter.sql_error(error) && self.load.continue_on_error && !code.is_conflict() {
            let text = error.to_diagnostic().to_string();
            self.say(Message::FirstError { sqlstate: code.to_string(), text });
        }
    }

    #[inline]
    fn rows_reported(&mut self, none: bool) {
        let rows = self.meter.rows();
        rows.statements += 1;
        rows.empty += u64::from(none);
    }
}
