//! One loop's counters and histograms, cut into intervals by the timestamps of what they count.

use rawbench_protocol::backend::Fields;

use super::client::{FailureKind, Outcome, Transaction};
use super::handoff::{Sender, Snapshot};
use super::program::Program;
use super::timeline::Timeline;
use crate::record::{Activity, Breakdown, CommandFigures, Counts, Distribution, ErrorTally};
use crate::record::{Phase, RowCounts, ScriptFigures};
use crate::script::Command;
use crate::sys::thread::{self, RunQueueClock};
use crate::time::Nanos;

/// It reads the CPU clocks of the thread that made it.
#[derive(Debug)]
pub struct Meter<'p> {
    program: &'p Program,
    timeline: Timeline,
    /// When the current interval ends.
    boundary: Nanos,
    current: Box<Snapshot>,
    sender: Sender,
    breakdown: Breakdown,
    /// Whether a success has more to record than its count and latency.
    detailed: bool,
    /// Plain successes that are not in `current` yet.
    streak: Streak,
    in_flight: u64,
    run_queue: RunQueueClock,
    /// The thread's clocks when the current interval began.
    clocks: Clocks,
}

/// Transactions written together and read together have one latency, and are recorded at once.
#[derive(Debug, Default)]
struct Streak {
    latency: Nanos,
    count: u64,
}

#[derive(Debug, Clone, Copy, Default)]
struct Clocks {
    wall: Nanos,
    cpu: Nanos,
    run_queue: Option<Nanos>,
}

impl<'p> Meter<'p> {
    pub fn new(program: &'p Program, sender: Sender) -> Self {
        let load = &program.load;
        Self {
            program,
            timeline: Timeline::IDLE,
            boundary: Nanos::NEVER,
            current: Box::default(),
            sender,
            breakdown: empty_breakdown(program),
            detailed: load.rate.is_some()
                || load.latency_limit.is_some()
                || program.workload.scripts.len() > 1,
            streak: Streak::default(),
            in_flight: 0,
            run_queue: RunQueueClock::of_this_thread(),
            clocks: Clocks::default(),
        }
    }

    pub fn start(&mut self, timeline: Timeline, now: Nanos) {
        self.timeline = timeline;
        self.current.clear();
        self.breakdown.connections = Default::default();
        self.clocks = self.read_clocks(now);
        self.open_interval(timeline.start);
    }

    /// Ends the run with its last snapshot and its totals.
    pub fn finish(&mut self, now: Nanos) -> (Snapshot, Breakdown) {
        self.advance(now);
        self.close_interval(now, now);
        (self.timeline, self.boundary) = (Timeline::IDLE, Nanos::NEVER);
        let mut breakdown = std::mem::replace(&mut self.breakdown, empty_breakdown(self.program));
        for share in breakdown.scripts.iter_mut().filter_map(|script| script.share.as_mut()) {
            share.transactions.begun = share.transactions.ended();
        }
        ((*self.current).clone(), breakdown)
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    pub fn change_timeline(&mut self, change: impl FnOnce(&mut Timeline)) {
        change(&mut self.timeline);
        let phase_end = self.timeline.end_of(self.current.phase);
        self.boundary = self.boundary.min(phase_end).max(self.current.from);
    }

    pub fn phase(&self) -> Phase {
        self.current.phase
    }

    /// When [`advance`](Self::advance) next has something to do.
    pub fn boundary(&self) -> Nanos {
        self.boundary
    }

    pub fn in_flight(&self) -> u64 {
        self.in_flight
    }

    pub fn activity(&mut self) -> &mut Activity {
        &mut self.current.activity
    }

    pub fn counts(&mut self) -> &mut Counts {
        &mut self.current.counts
    }

    pub fn rows(&mut self) -> &mut RowCounts {
        &mut self.current.rows
    }

    pub fn breakdown(&mut self) -> &mut Breakdown {
        &mut self.breakdown
    }

    /// Hands over every interval that has ended by `now`.
    #[inline]
    pub fn advance(&mut self, now: Nanos) {
        while now >= self.boundary {
            self.cross_boundary(now);
        }
    }

    #[cold]
    fn cross_boundary(&mut self, now: Nanos) {
        let (at, phase) = (self.boundary, self.current.phase);
        if self.timeline.phase_at(at) == phase && !self.sender.can_send_at_tick() {
            return self.boundary = self.timeline.next_boundary(phase, at);
        }
        self.close_interval(at, now);
        self.sender.swap(&mut self.current);
        self.open_interval(at);
    }

    fn open_interval(&mut self, at: Nanos) {
        self.current.from = at;
        self.current.phase = self.timeline.phase_at(at);
        self.boundary = self.timeline.next_boundary(self.current.phase, at);
    }

    fn close_interval(&mut self, at: Nanos, now: Nanos) {
        self.record_streak();
        let after = self.read_clocks(now);
        let before = std::mem::replace(&mut self.clocks, after);
        let Snapshot { to, activity, counts, .. } = &mut *self.current;
        *to = at;
        activity.wall_ns = after.wall - before.wall;
        activity.tick_delay_ns = now - at;
        activity.cpu_ns = after.cpu - before.cpu;
        activity.run_queue_ns = after.run_queue.zip(before.run_queue).map(|(a, b)| a - b);
        activity.transactions = counts.succeeded + counts.failed;
    }

    fn read_clocks(&self, wall: Nanos) -> Clocks {
        Clocks { wall, cpu: thread::cpu_time(), run_queue: self.run_queue.read() }
    }

    #[inline]
    pub fn begun(&mut self, transactions: u64) {
        self.current.counts.begun += transactions;
        self.in_flight += transactions;
    }

    #[inline(always)]
    pub fn ended(&mut self, transaction: &Transaction, outcome: Outcome, now: Nanos) {
        self.in_flight -= 1;
        let plain = outcome == Outcome::Succeeded && transaction.tries == 1 && !self.detailed;
        if !plain || now >= self.boundary {
            return self.ended_in_detail(transaction, outcome, now);
        }
        let latency = transaction.latency(now);
        if latency != self.streak.latency {
            self.record_streak();
            self.streak.latency = latency;
        }
        self.streak.count += 1;
    }

    fn record_streak(&mut self) {
        let count = std::mem::take(&mut self.streak.count);
        let Snapshot { phase, counts, latency, .. } = &mut *self.current;
        latency.record_many(self.streak.latency, count);
        counts.succeeded += count;
        if *phase == Phase::Drain {
            counts.drained += count;
        }
    }

    #[inline(never)]
    fn ended_in_detail(&mut self, transaction: &Transaction, outcome: Outcome, now: Nanos) {
        self.advance(now);
        let (load, phase) = (&self.program.load, self.current.phase);
        let (latency, lag) = (transaction.latency(now), transaction.lag());
        let succeeded = outcome == Outcome::Succeeded;
        let late = load.latency_limit.is_some_and(|limit| latency > limit);
        let count = |counts: &mut Counts| {
            count_outcome(counts, outcome);
            counts.drained += u64::from(succeeded && phase == Phase::Drain);
            counts.late += u64::from(succeeded && late);
            counts.retried += u64::from(transaction.tries > 1);
            counts.retries += u64::from(transaction.tries - 1);
        };
        count(&mut self.current.counts);
        if succeeded {
            self.current.latency.record(latency);
            if load.rate.is_some() {
                self.current.lag.record(lag.0);
            }
        }
        if phase == Phase::Warmup {
            return;
        }

        if let Some(share) = &mut self.breakdown.scripts[transaction.script as usize].share {
            count(&mut share.transactions);
            if succeeded {
                share.latency_ns.record(latency);
            }
        }
        if let Outcome::Failed(
            FailureKind::Serialization | FailureKind::Deadlock | FailureKind::Other,
        ) = outcome
            && let Some(command) = self.failed_command(transaction)
        {
            command.failures += 1;
        }
        if succeeded
            && let Breakdown { lag_ns: Some(lags), open_loop: Some(parts), .. } =
                &mut self.breakdown
        {
            let lag_busy = transaction.schedule.lag_busy.min(lag);
            lags.record(lag);
            parts.service_ns.record(latency - lag);
            parts.lag_busy_ns.record(lag_busy);
            parts.lag_loop_ns.record(lag - lag_busy);
        }
    }

    /// Arrivals that never got as far as choosing a script. The scripts share them by weight.
    pub fn skipped_in_bulk(&mut self, count: u64) {
        self.current.counts.begun += count;
        self.current.counts.skipped += count;
        if self.current.phase == Phase::Warmup {
            return;
        }
        let weights = self.program.workload.scripts.iter().map(|script| u128::from(script.weight));
        let (mut count_left, mut weight_left) = (u128::from(count), weights.clone().sum::<u128>());
        let shares = self.breakdown.scripts.iter_mut().filter_map(|script| script.share.as_mut());
        for (share, weight) in shares.zip(weights) {
            let part = (count_left * weight).checked_div(weight_left).unwrap_or(0);
            share.transactions.skipped += part as u64;
            (count_left, weight_left) = (count_left - part, weight_left - weight);
        }
    }

    pub fn retrying(&mut self, transaction: &Transaction) {
        if let Some(command) = self.failed_command(transaction) {
            command.retries += 1;
        }
    }

    pub fn command_took(&mut self, script: u32, command: u32, span: Nanos) {
        if let Some(command) = self.command(script, command) {
            command.latency_ns.record(span);
        }
    }

    fn failed_command(&mut self, transaction: &Transaction) -> Option<&mut CommandFigures> {
        self.command(transaction.script, transaction.failure?.command)
    }

    fn command(&mut self, script: u32, command: u32) -> Option<&mut CommandFigures> {
        let figures = self.breakdown.scripts[script as usize].commands.get_mut(command as usize);
        figures.filter(|_| self.current.phase != Phase::Warmup)
    }

    /// Whether it is the first with its code.
    pub fn sql_error(&mut self, error: Fields<'_>) -> bool {
        /// Far more than PostgreSQL defines; a script could invent millions.
        const CODES_MAX: usize = 1000;
        let (code, errors) = (error.code(), &mut self.breakdown.errors);
        if let Some(tally) = errors.iter_mut().find(|tally| tally.sqlstate.as_bytes() == code.0) {
            tally.count += 1;
            return false;
        }
        let has_room = errors.len() < CODES_MAX;
        if has_room {
            let message = error.to_diagnostic().message;
            errors.push(ErrorTally { sqlstate: code.to_string(), count: 1, message });
        }
        has_room
    }
}

fn count_outcome(counts: &mut Counts, outcome: Outcome) {
    *match outcome {
        Outcome::Succeeded => &mut counts.succeeded,
        Outcome::Skipped => &mut counts.skipped,
        Outcome::Unanswered => &mut counts.unanswered,
        Outcome::Failed(kind) => {
            counts.failed += 1;
            match kind {
                FailureKind::Serialization => &mut counts.failures.serialization,
                FailureKind::Deadlock => &mut counts.failures.deadlock,
                FailureKind::Other => &mut counts.failures.other,
                FailureKind::Aborted => &mut counts.failures.aborted,
                FailureKind::CutShort => &mut counts.failures.cut_short,
            }
        }
    } += 1;
}

fn empty_breakdown(program: &Program) -> Breakdown {
    let (load, scripts) = (&program.load, &program.workload.scripts);
    let command_figures = |command: &Command| CommandFigures {
        text: command.text.clone(),
        latency_ns: Distribution::coarse(),
        failures: 0,
        retries: 0,
    };
    let script_figures = scripts.iter().map(|script| ScriptFigures {
        share: (scripts.len() > 1).then(Default::default),
        commands: script
            .commands
            .iter()
            .filter(|_| load.report_per_command)
            .map(command_figures)
            .collect(),
    });
    Breakdown {
        lag_ns: load.rate.map(|_| Default::default()),
        open_loop: load.rate.map(|_| Default::default()),
        scripts: script_figures.collect(),
        ..Breakdown::default()
    }
}
