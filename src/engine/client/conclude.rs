//! The end of a try: success, rollback, retry or failure.

use rawbench_protocol::backend::TransactionStatus;

use super::transaction::{Failure, Stage};
use super::{Abort, Client, FailureKind, Host, Message, Outcome, Transaction};
use crate::time::Nanos;

impl Client<'_> {
    /// Does all that no longer has to wait.
    #[inline]
    pub(super) fn advance(&mut self, now: Nanos, host: &mut impl Host) {
        loop {
            self.settle(now, host);
            if self.waiting.is_empty() || !self.launch_waiting(now, host) {
                return;
            }
        }
    }

    /// Moves on the oldest transactions, for as long as the server owes them nothing.
    #[inline]
    fn settle(&mut self, now: Nanos, host: &mut impl Host) {
        while let Some(oldest) = self.flight.front().filter(|oldest| oldest.segments == 0) {
            match (oldest.stage, oldest.failure) {
                (Stage::Sleeping | Stage::InShell, _) => return,
                (Stage::AwaitingReplies, None) => self.resume(host),
                (Stage::Sent, None) if self.session.status == TransactionStatus::Idle => {
                    host.ended(self.id, oldest, Outcome::Succeeded, now);
                    self.flight.pop_front();
                }
                (_, None) => self.abort_open_block(oldest.position, host),
                (_, Some(failure)) => self.settle_failure(failure, now, host),
            }
        }
    }

    #[cold]
    fn abort_open_block(&mut self, command: u32, host: &mut impl Host) {
        let text = format!(
            "client {} aborted: end of script reached without completing the last transaction",
            self.id
        );
        let remedy = Some("end each BEGIN with COMMIT or ROLLBACK in the same script");
        self.abort_oldest(command, Abort { cause: None, text, remedy }, host);
    }

    #[cold]
    fn settle_failure(&mut self, failure: Failure, now: Nanos, host: &mut impl Host) {
        let Some(mut transaction) = self.flight.pop_front() else { return };
        if self.session.status != TransactionStatus::Idle && !self.aborted {
            if self.flight.is_empty() && !transaction.rolled_back {
                self.send_rollback(&mut transaction, host);
                return self.flight.push_front(transaction);
            }
            let text =
                format!("client {} aborted: a failed block could not be rolled back", self.id);
            let remedy = Some("run this script without --pipeline");
            self.abort(Abort { cause: None, text, remedy }, host);
        }

        let load = &self.program.load;
        let has_tries = load.max_tries.is_none_or(|max| transaction.tries < max.get());
        let has_time = load.latency_limit.is_none_or(|limit| transaction.latency(now) <= limit);
        let deserves_retry = failure.kind.is_retryable() && has_tries && has_time;
        // pgbench drops a transaction that fails after the end, whatever its tries.
        let overtaken = (deserves_retry
            || load.policies.drops_late_conflicts && failure.kind.is_retryable())
            && (self.aborted || now >= host.retries_end());
        let retry = deserves_retry && !overtaken;
        if load.verbose_errors && failure.kind != FailureKind::Aborted {
            self.announce_failure(&transaction, retry, now, host);
        }
        if retry {
            host.retrying(&transaction);
            self.queue_retry(&transaction);
        } else {
            let kind = if overtaken { FailureKind::CutShort } else { failure.kind };
            host.ended(self.id, &transaction, Outcome::Failed(kind), now);
        }
    }

    fn queue_retry(&mut self, transaction: &Transaction) {
        // A try that stopped short was the newest, and its retry leaves the generator where the
        // next transaction should find it. Any other has later draws to preserve.
        if transaction.stage == Stage::Sent && self.program.is_deep() {
            self.waiting.push_back(transaction.next_try());
        } else {
            self.waiting.push_front(transaction.next_try());
            self.rng = transaction.rng;
        }
    }

    /// Whether one was launched.
    #[cold]
    fn launch_waiting(&mut self, now: Nanos, host: &mut impl Host) -> bool {
        if self.aborted {
            self.give_up_waiting(now, host);
        }
        if !self.session.open || self.is_setting_up() || self.is_blocked() {
            return false;
        }
        let Some(transaction) = self.waiting.pop_front() else { return false };
        if self.rng != transaction.rng {
            self.parked_rng.get_or_insert(self.rng);
            self.rng = transaction.rng;
        }
        self.launch(transaction, host);
        true
    }

    pub(super) fn give_up_waiting(&mut self, now: Nanos, host: &mut impl Host) {
        for transaction in self.waiting.drain(..) {
            let outcome = match transaction.tries {
                1 if self.aborted => Outcome::Failed(FailureKind::Aborted),
                1 => Outcome::Unanswered,
                _ => Outcome::Failed(FailureKind::CutShort),
            };
            host.ended(self.id, &transaction, outcome, now);
        }
    }

    fn announce_failure(
        &self,
        transaction: &Transaction,
        retry: bool,
        now: Nanos,
        host: &mut impl Host,
    ) {
        let load = &self.program.load;
        let action = match retry {
            true => "repeats the transaction after the error",
            false => "ends the failed transaction",
        };
        let of_max = load.max_tries.map(|max| format!("/{max}")).unwrap_or_default();
        let used = load.latency_limit.map(|limit| {
            let percent = 100.0 * transaction.latency(now).share_of(limit);
            format!(", {percent:.3}% of the maximum time of tries was used")
        });
        let (id, tries, used) = (self.id, transaction.tries, used.unwrap_or_default());
        host.say(Message::Note(format!("client {id} {action} (try {tries}{of_max}{used})")));
    }
}
