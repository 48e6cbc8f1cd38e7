//! One loop's counters and histograms, cut into intervals by the timestamps of what they count.

mod breakdown;
mod client_tally;
pub mod handoff;
mod lane;
mod recorder;

use rawbench_protocol::backend::Fields;

pub use self::breakdown::BreakdownMeter;
use self::breakdown::StageMeter;
pub use self::client_tally::{ClientTally, Successes};
use self::handoff::{Snapshot, SnapshotSender};
pub use self::lane::LaneMeter;
pub use self::recorder::Recorder;
use super::client::{FailureKind, Outcome, Transaction};
use super::program::Program;
use super::timeline::Timeline;
use crate::record::{Activity, Copied, Counts, Phase, RowCounts};
use crate::time::Nanos;

/// The readings that no caller can bring along: the time in the middle of a script, and the
/// thread's clocks at the moment when a timestamp ends an interval. Tests simulate them.
pub trait Clocks {
    fn now(&self) -> Nanos;
    fn since_epoch(&self, moment: Nanos) -> Nanos;
    fn thread_times(&self) -> ThreadTimes;
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ThreadTimes {
    pub cpu: Nanos,
    pub run_queue: Option<Nanos>,
}

pub struct Meter<'p> {
    program: &'p Program,
    clocks: &'p dyn Clocks,
    timeline: Timeline,
    /// When the current interval ends.
    boundary: Nanos,
    current: Box<Snapshot>,
    sender: SnapshotSender,
    breakdown: BreakdownMeter,
    /// Whether a success has more to record than its count and latency.
    detailed: bool,
    in_flight: u64,
    /// In the run's earlier intervals.
    longest_latency: Nanos,
    /// When the current interval's clocks were read, and what they said.
    reading: (Nanos, ThreadTimes),
}

impl<'p> Meter<'p> {
    pub fn new(program: &'p Program, clocks: &'p dyn Clocks, mut sender: SnapshotSender) -> Self {
        sender.allocate_spares();
        let load = &program.load;
        Self {
            program,
            clocks,
            timeline: Timeline::IDLE,
            boundary: Nanos::NEVER,
            current: Box::default(),
            sender,
            breakdown: BreakdownMeter::default(),
            detailed: load.rate.is_some()
                || load.latency_limit.is_some()
                || program.workload.scripts.len() > 1,
            in_flight: 0,
            longest_latency: Nanos::ZERO,
            reading: Default::default(),
        }
    }

    pub fn start(&mut self, timeline: Timeline, breakdown: BreakdownMeter, now: Nanos) {
        (self.timeline, self.breakdown, self.longest_latency) = (timeline, breakdown, Nanos::ZERO);
        self.current.clear();
        self.reading = (now, self.clocks.thread_times());
        self.open_interval(timeline.start);
    }

    /// Ends the run with its last snapshot.
    pub fn finish(&mut self, now: Nanos) -> BreakdownMeter {
        self.advance(now);
        self.close_interval(now, now);
        (self.timeline, self.boundary) = (Timeline::IDLE, Nanos::NEVER);
        std::mem::take(&mut self.breakdown)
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

    /// Whether the timeline's warm-up is over. It never is while the loop takes turns.
    pub fn has_opened_window(&self) -> bool {
        self.current.from >= self.timeline.window_start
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

    pub fn rows(&mut self) -> &mut RowCounts {
        &mut self.current.rows
    }

    /// Of this run's successes.
    pub fn longest_latency(&self) -> Nanos {
        self.longest_latency.max(self.current.latency.longest())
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
        self.open_interval(at);
    }

    fn open_interval(&mut self, at: Nanos) {
        self.current.from = at;
        self.current.phase = self.timeline.phase_at(at);
        self.boundary = self.timeline.next_boundary(self.current.phase, at);
    }

    fn close_interval(&mut self, at: Nanos, now: Nanos) {
        self.bring_up_to_date(now);
        (self.current.to, self.current.activity.tick_delay_ns) = (at, now - at);
        self.sender.swap(&mut self.current);
    }

    /// Adds to the current snapshot what is kept apart between two readings of the clocks.
    fn bring_up_to_date(&mut self, now: Nanos) {
        self.longest_latency = self.longest_latency();
        let after = self.clocks.thread_times();
        let (then, before) = std::mem::replace(&mut self.reading, (now, after));
        let Snapshot { activity, counts, .. } = &mut *self.current;
        activity.merge(&Activity {
            wall_ns: now - then,
            cpu_ns: after.cpu - before.cpu,
            run_queue_ns: after.run_queue.zip(before.run_queue).map(|(a, b)| a - b),
            ..Activity::default()
        });
        activity.transactions = counts.succeeded + counts.failed;
    }

    /// Counts into `lane` until [`end_turn`](Self::end_turn). No interval may end meanwhile.
    pub fn begin_turn(&mut self, lane: &mut LaneMeter, scheduled: Nanos, now: Nanos) {
        lane.at_start = lane.running_totals(scheduled, now);
        self.swap_with(lane, now);
    }

    pub fn end_turn(&mut self, lane: &mut LaneMeter, scheduled: Nanos, now: Nanos) {
        self.swap_with(lane, now);
        // A transaction belongs to the lane only if it ended there.
        let counts = &mut lane.snapshot.counts;
        self.current.counts.begun = self.current.counts.begun + counts.begun - counts.ended();
        counts.begun = counts.ended();
        lane.end_turn(scheduled, now);
    }

    fn swap_with(&mut self, lane: &mut LaneMeter, now: Nanos) {
        self.bring_up_to_date(now);
        std::mem::swap(&mut self.current, &mut lane.snapshot);
        std::mem::swap(&mut self.breakdown, &mut lane.breakdown);
    }

    #[inline]
    pub fn begun(&mut self, transactions: u64) {
        self.current.counts.begun += transactions;
        self.in_flight += transactions;
    }

    /// Whether a success in the first try, at `now`, needs no more than [`succeeded`](Self::succeeded).
    #[inline(always)]
    pub fn is_plain(&self, now: Nanos) -> bool {
        !self.detailed && now < self.boundary
    }

    /// Counts successes that have the same latency.
    #[inline(always)]
    pub fn succeeded(&mut self, count: u64, latency: Nanos) {
        self.in_flight -= count;
        let Snapshot { phase, counts, .. } = &mut *self.current;
        counts.succeeded += count;
        if *phase == Phase::Drain {
            counts.drained += count;
        }
        self.current.latency.record_many(latency, count);
    }

    #[inline(always)]
    pub fn ended(&mut self, transaction: &Transaction, outcome: Outcome, now: Nanos) {
        if outcome == Outcome::Succeeded && transaction.tries == 1 && self.is_plain(now) {
            self.succeeded(1, transaction.latency(now));
        } else {
            self.ended_in_detail(transaction, outcome, now);
        }
    }

    #[inline(never)]
    fn ended_in_detail(&mut self, transaction: &Transaction, outcome: Outcome, now: Nanos) {
        self.in_flight -= 1;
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
        self.breakdown.ended(transaction, outcome, now, count);
        if let Some(stage) = self.stage_at(transaction.schedule.due) {
            count(&mut stage.counts);
            if succeeded {
                stage.latency.record(latency);
            }
        }
        if let Some(stage) = self.stage_at(now) {
            stage.delivered += u64::from(succeeded && phase == Phase::Measure);
        }
    }

    /// What is left of the warm-up belongs to the first.
    #[inline]
    fn stage_at(&mut self, moment: Nanos) -> Option<&mut StageMeter> {
        self.breakdown.stage(self.program.load.stages.index_at(moment - self.timeline.window_start))
    }

    /// Arrivals of one stage, from `due` on, that were never begun.
    pub fn unsent(&mut self, due: Nanos, count: u64) {
        self.current.counts.unsent += count;
        if let Some(stage) = self.stage_at(due) {
            stage.counts.unsent += count;
        }
    }

    /// Arrivals of one stage, from `due` on, that never got as far as choosing a script.
    pub fn skipped_in_bulk(&mut self, due: Nanos, count: u64) {
        self.current.counts.begun += count;
        self.current.counts.skipped += count;
        if self.phase() != Phase::Warmup {
            self.breakdown.skipped_in_bulk(count, &self.program.workload.scripts);
            if let Some(stage) = self.stage_at(due) {
                stage.counts.skipped += count;
            }
        }
    }

    pub fn retrying(&mut self, transaction: &Transaction) {
        if self.phase() != Phase::Warmup {
            self.breakdown.retrying(transaction);
        }
    }

    pub fn command_took(&mut self, script: u32, command: u32, span: Nanos) {
        if self.phase() != Phase::Warmup {
            self.breakdown.command_took(script, command, span);
        }
    }

    /// Whether it is the first with its code.
    pub fn sql_error(&mut self, error: Fields<'_>) -> bool {
        self.breakdown.sql_error(error)
    }

    pub fn connected(&mut self, took: Nanos) {
        self.breakdown.connected(took, self.phase() != Phase::Warmup);
    }

    pub fn copied(&mut self, rows: u64, bytes: u64) {
        if self.phase() == Phase::Measure {
            self.breakdown.copied(Copied { rows, bytes });
        }
    }

    pub fn lost_connection(&mut self) {
        self.breakdown.lost_connection();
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
