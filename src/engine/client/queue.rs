//! A client's transactions, from when they begin until they succeed, fail or are given up.

use std::collections::VecDeque;

use super::host::{Abort, Host, Message};
use super::transaction::{Failure, FailureKind, Outcome, Stage, Transaction};
use crate::engine::program::Program;
use crate::plan::Load;
use crate::script::Rng;
use crate::time::Nanos;

/// Every transaction that enters is reported to [`Host::ended`] exactly once.
#[derive(Debug)]
pub(super) struct TransactionQueue {
    client: u32,
    /// How many may be on the wire.
    depth: usize,
    /// Transactions on the wire, oldest first. Replies always belong to the oldest.
    sent: VecDeque<Transaction>,
    /// Retries, and transactions that wait for a connection.
    waiting: VecDeque<Transaction>,
    aborted: bool,
}

impl TransactionQueue {
    pub fn new(client: u32, depth: usize) -> Self {
        let sent = VecDeque::with_capacity(depth.min(1024));
        Self { client, depth, sent, waiting: VecDeque::new(), aborted: false }
    }

    #[inline]
    pub fn client(&self) -> u32 {
        self.client
    }

    #[inline]
    pub fn unfinished(&self) -> usize {
        self.sent.len() + self.waiting.len()
    }

    /// How many more may begin.
    #[inline]
    pub fn room(&self) -> usize {
        let is_held = self.aborted || self.is_mid_script() || self.has_waiting();
        if is_held { 0 } else { self.depth - self.sent.len() }
    }

    /// Whether the newest transaction has more to send, so that no other may start behind it.
    #[inline]
    fn is_mid_script(&self) -> bool {
        self.sent.back().is_some_and(|newest| newest.stage != Stage::Sent)
    }

    #[inline]
    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    #[inline]
    pub fn is_aborted(&self) -> bool {
        self.aborted
    }

    pub fn unanswered_segments(&self) -> u32 {
        self.sent.iter().map(|transaction| transaction.segments).sum()
    }

    #[inline]
    pub fn oldest(&self) -> Option<&Transaction> {
        self.sent.front()
    }

    #[inline]
    pub fn oldest_mut(&mut self) -> Option<&mut Transaction> {
        self.sent.front_mut()
    }

    #[inline]
    pub fn newest_mut(&mut self) -> Option<&mut Transaction> {
        self.sent.back_mut()
    }

    /// The transaction on the wire, if there is exactly one.
    pub fn only_sent_mut(&mut self) -> Option<&mut Transaction> {
        if self.sent.len() == 1 { self.sent.front_mut() } else { None }
    }

    #[cfg(test)]
    pub fn sent_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Transaction> {
        self.sent.iter_mut()
    }

    #[inline(always)]
    pub fn push_sent(&mut self, transaction: Transaction) {
        self.sent.push_back(transaction);
    }

    #[inline]
    pub fn push_waiting(&mut self, transaction: Transaction) {
        self.waiting.push_back(transaction);
    }

    /// The first waiting transaction, if it may be sent now.
    pub fn pop_waiting(&mut self) -> Option<Transaction> {
        if self.is_mid_script() { None } else { self.waiting.pop_front() }
    }

    /// Starts the latency of the transactions whose first bytes leave at `now`.
    #[inline]
    pub fn mark_written(&mut self, load: &Load, now: Nanos) {
        let closed_loop = load.rate.is_none();
        let mark = |transaction: &mut Transaction| {
            let was_unwritten = std::mem::take(&mut transaction.unwritten);
            if was_unwritten {
                transaction.started = now;
                if closed_loop {
                    transaction.schedule.due = now;
                }
            }
            was_unwritten
        };
        // Without a pipeline there is one, and setting out on a walk would cost more than the rest.
        if self.sent.len() == 1 {
            mark(&mut self.sent[0]);
        } else {
            self.sent.iter_mut().rev().all(mark);
        }
    }

    /// As in pgbench, connecting counts as lag in an open loop, and not at all otherwise.
    pub fn exclude_connection_time(&mut self, load: &Load, now: Nanos) {
        for transaction in &mut self.waiting {
            match load.rate {
                Some(_) => transaction.schedule.lag_busy += now - transaction.started,
                None => transaction.schedule.due = now,
            }
            transaction.started = now;
        }
    }

    /// Lets no more transactions begin. Only the first reason is reported.
    #[cold]
    pub fn abort(&mut self, abort: Abort, host: &mut impl Host) {
        if !std::mem::replace(&mut self.aborted, true) {
            host.aborted(abort);
        }
    }

    /// Also fails the oldest transaction, at this command.
    #[cold]
    pub fn abort_oldest(&mut self, command: u32, abort: Abort, host: &mut impl Host) {
        if let Some(transaction) = self.sent.front_mut() {
            transaction.failure = Some(Failure { kind: FailureKind::Aborted, command });
        }
        self.abort(abort, host);
    }

    /// In a failed block only a rollback completes, even when it was sent as COMMIT. So the oldest
    /// transaction has failed, although the error may have belonged to an earlier one.
    #[cold]
    pub fn fail_oldest_with_block(&mut self) {
        if let Some(transaction) = self.sent.front_mut() {
            let kind = FailureKind::Other;
            transaction.failure.get_or_insert(Failure { kind, command: transaction.position });
        }
    }

    #[inline(always)]
    pub fn end_oldest_in_success(&mut self, now: Nanos, host: &mut impl Host) {
        if let Some(oldest) = self.sent.front() {
            host.ended(self.client, oldest, Outcome::Succeeded, now);
            self.sent.pop_front();
        }
    }

    /// Asks of some of the oldest transactions in turn whether it `has_succeeded` in its first try,
    /// until one has not. It ends those that have, and says how many they are.
    #[inline(always)]
    pub fn end_successes(
        &mut self,
        mut has_succeeded: impl FnMut(&Transaction) -> bool,
        now: Nanos,
        host: &mut impl Host,
    ) -> usize {
        let (oldest, _) = self.sent.as_slices();
        let mut count = 0;
        while count < oldest.len() && has_succeeded(&oldest[count]) {
            count += 1;
        }
        if count == 0 {
            return 0;
        }
        host.succeeded(self.client, &oldest[..count], now);
        if count == self.sent.len() {
            self.sent.clear();
        } else {
            self.sent.drain(..count);
        }
        count
    }

    /// Returns the state to which the client's generator must go back for the retry, if it must.
    pub fn retry_or_fail_oldest(
        &mut self,
        failure: Failure,
        program: &Program,
        now: Nanos,
        host: &mut impl Host,
    ) -> Option<Rng> {
        let (transaction, load) = (self.sent.pop_front()?, &program.load);
        let has_tries = load.max_tries.is_none_or(|max| transaction.tries < max.get());
        let has_time = load.latency_limit.is_none_or(|limit| transaction.latency(now) <= limit);
        let deserves_retry = failure.kind.is_retryable() && has_tries && has_time;
        // pgbench drops a transaction that fails after the end, whatever its tries.
        let is_cut_short = (deserves_retry
            || load.policies.drops_late_conflicts && failure.kind.is_retryable())
            && (self.aborted || now >= host.retries_end());
        let retry = deserves_retry && !is_cut_short;
        if load.verbose_errors && failure.kind != FailureKind::Aborted {
            host.say(Message::Note(self.describe_failure(&transaction, retry, load, now)));
        }
        if !retry {
            let kind = if is_cut_short { FailureKind::CutShort } else { failure.kind };
            host.ended(self.client, &transaction, Outcome::Failed(kind), now);
            return None;
        }
        host.retrying(&transaction);
        if transaction.stage == Stage::Sent && program.is_deep() {
            // Later transactions have drawn values since, which must not be drawn again.
            self.waiting.push_back(transaction.next_try());
            None
        } else {
            // It was the newest, so its retry leaves the generator ready for the next one.
            self.waiting.push_front(transaction.next_try());
            Some(transaction.rng)
        }
    }

    /// pgbench's line under `--verbose-errors`.
    fn describe_failure(
        &self,
        transaction: &Transaction,
        retry: bool,
        load: &Load,
        now: Nanos,
    ) -> String {
        let action = match retry {
            true => "repeats the transaction after the error",
            false => "ends the failed transaction",
        };
        let of_max = load.max_tries.map(|max| format!("/{max}")).unwrap_or_default();
        let used = load.latency_limit.map(|limit| {
            let percent = 100.0 * transaction.latency(now).share_of(limit);
            format!(", {percent:.3}% of the maximum time of tries was used")
        });
        let (client, tries, used) = (self.client, transaction.tries, used.unwrap_or_default());
        format!("client {client} {action} (try {tries}{of_max}{used})")
    }

    /// Ends every transaction, since no more replies will come.
    pub fn end_all(&mut self, now: Nanos, host: &mut impl Host) {
        for transaction in self.sent.drain(..) {
            let failed = |failure: Failure| Outcome::Failed(failure.kind);
            let outcome = transaction.failure.map_or(Outcome::Unanswered, failed);
            host.ended(self.client, &transaction, outcome, now);
        }
        self.end_waiting(now, host);
    }

    /// Ends the waiting transactions without sending them.
    pub fn end_waiting(&mut self, now: Nanos, host: &mut impl Host) {
        for transaction in self.waiting.drain(..) {
            let outcome = match transaction.tries {
                1 if self.aborted => Outcome::Failed(FailureKind::Aborted),
                1 => Outcome::Unanswered,
                _ => Outcome::Failed(FailureKind::CutShort),
            };
            host.ended(self.client, &transaction, outcome, now);
        }
    }
}
