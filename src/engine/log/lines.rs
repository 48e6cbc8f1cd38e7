//! One loop's lines, in pgbench's columns.

use super::writer::Pipe;
use crate::engine::client::{FailureKind, Outcome, Transaction};
use crate::plan::{Load, LogLines};
use crate::record::Moments;
use crate::script::Rng;
use crate::time::Nanos;

/// Lines move to the writer in batches of about this many bytes.
const BATCH_LEN: usize = 16 * 1024;

/// The loop's end of a log.
#[derive(Debug)]
pub struct LogFeed {
    pipe: Pipe,
    lines: LogLines,
    load: Load,
    batch: Vec<u8>,
    aggregate: Aggregate,
}

/// The transactions of one interval; times are in microseconds.
#[derive(Debug, Default)]
struct Aggregate {
    start_s: u64,
    latency: Moments,
    lag: Moments,
    skipped: u64,
    retried: u64,
    retries: u64,
    serialization: u64,
    deadlock: u64,
}

/// A transaction that has ended.
#[derive(Debug)]
pub struct Entry<'a> {
    pub client: u32,
    /// Its place among the client's transactions, from 1.
    pub number: u64,
    pub transaction: &'a Transaction,
    pub outcome: Outcome,
    pub latency: Nanos,
    pub since_epoch: Nanos,
}

impl LogFeed {
    pub(super) fn new(pipe: Pipe, lines: LogLines, load: Load) -> Self {
        let batch = Vec::with_capacity(2 * BATCH_LEN);
        Self { pipe, lines, load, batch, aggregate: Aggregate::default() }
    }

    /// Aggregation starts at the whole second before the window opens.
    pub(in crate::engine) fn start(&mut self, since_epoch: Nanos) {
        self.aggregate = Aggregate { start_s: whole_seconds(since_epoch), ..Aggregate::default() };
    }

    pub(in crate::engine) fn record(&mut self, entry: &Entry<'_>, sampling: &mut Rng) {
        match entry.outcome {
            Outcome::Unanswered => return,
            Outcome::Failed(FailureKind::Aborted | FailureKind::CutShort)
                if !self.load.policies.counts_every_failure =>
            {
                return;
            }
            _ => {}
        }
        match self.lines {
            LogLines::Sampled(rate) if sampling.unit() > rate => {}
            LogLines::EveryTransaction | LogLines::Sampled(_) => self.write_transaction(entry),
            LogLines::Aggregated(interval_s) => {
                self.write_intervals_before(entry.since_epoch, interval_s.get());
                self.aggregate.add(entry, self.load.failures_detailed);
            }
        }
    }

    /// pgbench leaves out the last, unfinished interval.
    pub(in crate::engine) fn finish(&mut self, since_epoch: Nanos) {
        if let LogLines::Aggregated(interval_s) = self.lines {
            self.write_intervals_before(since_epoch, interval_s.get());
            if self.load.policies.logs_last_interval {
                self.write_interval(interval_s.get());
            }
        }
        self.flush();
    }

    pub(in crate::engine) fn flush(&mut self) {
        self.pipe.send(&self.batch);
        self.batch.clear();
    }

    fn write_transaction(&mut self, entry: &Entry<'_>) {
        let transaction = entry.transaction;
        let succeeded = entry.outcome == Outcome::Succeeded;
        self.number(entry.client);
        self.number(entry.number);
        match entry.outcome {
            Outcome::Succeeded => self.number(entry.latency.as_micros()),
            Outcome::Skipped => self.word("skipped"),
            _ if !self.load.failures_detailed => self.word("failed"),
            Outcome::Failed(FailureKind::Serialization) => self.word("serialization"),
            Outcome::Failed(FailureKind::Deadlock) => self.word("deadlock"),
            _ => self.word("other"),
        }
        self.number(transaction.script);
        self.number(whole_seconds(entry.since_epoch));
        self.number(entry.since_epoch.as_micros() % 1_000_000);
        if self.load.rate.is_some() {
            self.number(if succeeded { transaction.lag().as_micros() } else { 0 });
        }
        if self.load.may_retry() {
            self.number(transaction.tries - 1);
        }
        self.end_line();
    }

    fn write_intervals_before(&mut self, since_epoch: Nanos, interval_s: u32) {
        while self.aggregate.start_s + u64::from(interval_s) <= whole_seconds(since_epoch) {
            self.write_interval(interval_s);
        }
    }

    fn write_interval(&mut self, interval_s: u32) {
        let next = Aggregate {
            start_s: self.aggregate.start_s + u64::from(interval_s),
            ..Aggregate::default()
        };
        let done = std::mem::replace(&mut self.aggregate, next);
        self.number(done.start_s);
        self.number(done.latency.count);
        let lag = if self.load.rate.is_some() { done.lag } else { Moments::default() };
        for moments in [done.latency, lag] {
            self.number(moments.sum);
            self.number(moments.sum_squares);
            self.number(moments.min().unwrap_or(0));
            self.number(moments.max().unwrap_or(0));
        }
        for count in [done.skipped, done.retried, done.retries, done.serialization, done.deadlock] {
            self.number(count);
        }
        self.end_line();
    }

    fn number(&mut self, number: impl itoa::Integer) {
        self.word(itoa::Buffer::new().format(number));
    }

    fn word(&mut self, word: &str) {
        self.batch.extend_from_slice(word.as_bytes());
        self.batch.push(b' ');
    }

    fn end_line(&mut self) {
        self.batch.pop();
        self.batch.push(b'\n');
        if self.batch.len() >= BATCH_LEN {
            self.flush();
        }
    }
}

impl Aggregate {
    fn add(&mut self, entry: &Entry<'_>, failures_detailed: bool) {
        let tries = entry.transaction.tries;
        self.retried += u64::from(tries > 1);
        self.retries += u64::from(tries - 1);
        match entry.outcome {
            Outcome::Succeeded => {
                self.latency.record(entry.latency.as_micros());
                self.lag.record(entry.transaction.lag().as_micros());
            }
            Outcome::Skipped => self.skipped += 1,
            Outcome::Failed(FailureKind::Serialization) if failures_detailed => {
                self.serialization += 1
            }
            Outcome::Failed(FailureKind::Deadlock) if failures_detailed => self.deadlock += 1,
            _ => {}
        }
    }
}

fn whole_seconds(span: Nanos) -> u64 {
    span.0 / Nanos::secs(1).0
}
