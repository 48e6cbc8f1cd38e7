//! When transactions begin: as replies make room (closed loop), or on a schedule (open loop).

use super::agenda::SlotQueue;
use super::context::Context;
use super::pacer::Pacer;
use super::rows::{OutOfRows, RowSupply};
use super::run::RunState;
use super::slot::Slot;
use crate::engine::Pacing;
use crate::engine::client::{BATCH_LEN_MAX, Schedule};
use crate::engine::program::Program;
use crate::engine::seeds::LoopStreams;
use crate::engine::timeline::Timeline;
use crate::plan::Stages;
use crate::script::Rng;
use crate::time::Nanos;

/// Arrivals handled in one turn, so that a backlog does not keep the loop from reading.
const ARRIVALS_PER_TURN: usize = 1024;
/// While arrivals wait, the loop wakes this often, which shows whether it is running at all.
const WATCH_PERIOD: Nanos = Nanos::millis(10);
/// A queue this short is part of a steady load, and goes on into the window.
const WARMUP_QUEUE_KEPT: Nanos = Nanos::millis(50);

pub(super) struct Admission {
    script_choice: Rng,
    mix: Mix,
    rows: RowSupply,
    is_open_loop: bool,
    /// A closed loop has none.
    arrivals: Arrivals,
    left_in_turn: usize,
}

/// What a new transaction needs before it can begin.
#[derive(Clone, Copy)]
enum Mix {
    /// Nothing, since there is one script.
    Single,
    /// The choice of a script.
    Weighted,
    /// That choice, and a row if the script has `\next`.
    WithRows,
}

/// The schedule, and the slots that can take its arrivals.
struct Arrivals {
    pacer: Pacer,
    /// Slots with nothing in flight. They take turns, so that every connection is used.
    idle: SlotQueue,
    /// Slots with room behind other transactions, for when none is idle.
    occupied: SlotQueue,
    warmup_unsent: u64,
    last_dispatch: Nanos,
}

impl Admission {
    pub fn new(program: &Program, streams: LoopStreams, slots: usize, loops: usize) -> Self {
        let load = &program.load;
        let share = match load.policies.splits_rate_by_loop {
            true => 1.0 / loops as f64,
            false => slots as f64 / f64::from(load.clients.get()),
        };
        let arrivals = Arrivals {
            pacer: Pacer::new(share, streams.arrivals),
            idle: SlotQueue::new(slots),
            occupied: SlotQueue::new(slots),
            warmup_unsent: 0,
            last_dispatch: Nanos::ZERO,
        };
        Self {
            script_choice: streams.script_choice,
            mix: match program.workload.scripts.len() {
                _ if !program.dealers.is_empty() => Mix::WithRows,
                1 => Mix::Single,
                _ => Mix::Weighted,
            },
            rows: RowSupply::new(program, loops),
            arrivals,
            is_open_loop: false,
            left_in_turn: 0,
        }
    }

    #[inline]
    pub fn is_open_loop(&self) -> bool {
        self.is_open_loop
    }

    pub fn start(&mut self, pacing: Pacing, timeline: &Timeline) {
        let stages = match pacing {
            Pacing::Closed => Stages::default(),
            Pacing::Rate(rate) => Stages::new([(rate, rate, Nanos::NEVER)]),
            Pacing::Stages(stages) => stages,
        };
        self.is_open_loop = !stages.is_empty();
        self.arrivals.pacer.start(stages, timeline.start, timeline.window_start);
    }

    pub fn open_window_at(&mut self, at: Nanos) {
        self.arrivals.pacer.move_origin(at);
    }

    /// Ends the schedule, and counts up to `wanted` of the window's arrivals as unsent. Gives the
    /// number that the warm-up left unsent.
    pub fn stop(&mut self, mut wanted: u64, cx: &mut Context) -> u64 {
        self.arrivals.drop_warmup_backlog(cx);
        self.arrivals.pacer.discard_until(cx.meter.timeline().window_end, |due, count| {
            cx.meter.unsent(due, count.min(wanted));
            wanted = wanted.saturating_sub(count);
        });
        std::mem::take(&mut self.arrivals.warmup_unsent)
    }

    /// The moment up to which an open loop has begun its transactions.
    pub fn scheduled_until(&self, now: Nanos) -> Nanos {
        self.arrivals.pacer.due().min(now)
    }

    /// When the loop must wake for the schedule.
    #[inline]
    pub fn deadline(&self) -> Nanos {
        let Arrivals { pacer, idle, occupied, .. } = &self.arrivals;
        if !self.is_open_loop {
            Nanos::NEVER
        } else if idle.is_empty() && occupied.is_empty() {
            self.arrivals.next_watch()
        } else {
            pacer.due()
        }
    }

    #[inline]
    pub fn begin_turn(&mut self) {
        self.left_in_turn = ARRIVALS_PER_TURN;
    }

    /// Fills the slot, or offers it to the schedule.
    #[inline(always)]
    pub fn admit(&mut self, slot: &mut Slot, run: &mut RunState, now: Nanos, cx: &mut Context) {
        let (mut room, in_flight) = (slot.room(run, cx), slot.client().in_flight());
        if self.is_open_loop {
            slot.note_room(room > 0, now);
            return match (room, in_flight) {
                (0, _) => {}
                (_, 0) => self.arrivals.idle.push(slot.index()),
                _ => self.arrivals.occupied.push(slot.index()),
            };
        }
        // One write per reply would cost more than the pipeline saves, so refill at half.
        let program = cx.program;
        if room == 0 || in_flight > program.depth / 2 || now >= cx.meter.timeline().window_end {
            return;
        }

        if slot.tally().has_any() {
            let activity = cx.meter.activity();
            activity.refills += 1;
            if in_flight == 0 {
                activity.dry_refills += 1;
            }
        }
        let schedule = Schedule { due: now, lag_busy: Nanos::ZERO };
        while room > 0 {
            let (script, most) = match self.mix {
                Mix::Single => (0, room),
                Mix::Weighted => (program.workload.choose(&mut self.script_choice), 1),
                Mix::WithRows => {
                    self.fill_with_rows(slot, run, now, cx);
                    break;
                }
            };
            room -= slot.begin(script, most, schedule, now, cx);
            if room == 0 || slot.client().room() == 0 || cx.out.len() >= BATCH_LEN_MAX {
                break;
            }
        }
        if slot.client().in_flight() == 0 {
            // Nothing was sent, so no reply will bring the loop back here.
            cx.agenda.wake(slot.index());
        }
    }

    #[inline(never)]
    fn fill_with_rows(
        &mut self,
        slot: &mut Slot,
        run: &mut RunState,
        now: Nanos,
        cx: &mut Context,
    ) {
        for _ in 0..slot.room(run, cx) {
            self.begin_with_row(slot, Schedule { due: now, lag_busy: Nanos::ZERO }, run, now, cx);
            if slot.room(run, cx) == 0 {
                break;
            }
        }
    }

    /// Chooses a script and begins it. The loop's run ends with the last row of any data set.
    #[inline(never)]
    fn begin_with_row(
        &mut self,
        slot: &mut Slot,
        schedule: Schedule,
        run: &mut RunState,
        now: Nanos,
        cx: &mut Context,
    ) {
        let script = cx.program.workload.choose(&mut self.script_choice);
        let is_used_up = match self.rows.take(script) {
            Ok(row) => {
                slot.begin_with_row(script, row, schedule, now, cx);
                self.rows.is_used_up(script)
            }
            Err(OutOfRows) => true,
        };
        if is_used_up {
            // An empty schedule has no further arrivals, so none is counted as unsent.
            self.arrivals.pacer.start(Stages::default(), now, now);
            run.handle_rows_used_up();
        }
    }

    /// The rows that were claimed and not used, for each of the program's dealers.
    pub fn rows_held(&self) -> Vec<u64> {
        self.rows.held()
    }

    /// Gives arrivals that are due to one slot, and names it.
    pub fn dispatch(
        &mut self,
        slots: &mut [Slot],
        run: &mut RunState,
        now: Nanos,
        cx: &mut Context,
    ) -> Option<usize> {
        let arrivals = run.is_admitting().then_some(&mut self.arrivals)?;
        arrivals.pacer.handle_stall(now - arrivals.next_watch());
        arrivals.last_dispatch = now;
        arrivals.drop_warmup_backlog(cx);
        let until = now.min(cx.meter.timeline().window_end);
        if self.left_in_turn == 0 || arrivals.pacer.due() > until {
            return None;
        }
        // An idle slot takes one arrival and leaves the next to another idle slot.
        let (index, share) = match arrivals.idle.pop() {
            Some(index) => (index, 1),
            None => (arrivals.occupied.pop()?, self.left_in_turn),
        };
        let (slot, program) = (&mut slots[index], cx.program);
        let too_old =
            program.load.latency_limit.map_or(Nanos::ZERO, |limit| now - limit).min(until);
        let is_itemised = run.quota().is_some() || cx.is_logging();
        for _ in 0..share {
            let arrivals = &mut self.arrivals;
            if slot.room(run, cx) == 0 {
                break;
            }
            if !is_itemised && arrivals.pacer.is_swamped(too_old) {
                // Skip the backlog in bulk, since one by one the loop would never catch up.
                arrivals
                    .pacer
                    .discard_until(too_old, |due, count| cx.meter.skipped_in_bulk(due, count));
            }
            if arrivals.pacer.due() > until {
                break;
            }
            let schedule = arrivals.pacer.take(slot.free_since().min(now), now);
            self.left_in_turn -= 1;
            let script = match self.mix {
                Mix::Single => 0,
                Mix::WithRows if schedule.due >= too_old => {
                    self.begin_with_row(slot, schedule, run, now, cx);
                    continue;
                }
                Mix::Weighted | Mix::WithRows => program.workload.choose(&mut self.script_choice),
            };
            if schedule.due < too_old {
                slot.skip(script, schedule, now, cx);
            } else {
                slot.begin(script, 1, schedule, now, cx);
            }
        }
        Some(index)
    }
}

impl Arrivals {
    fn next_watch(&self) -> Nanos {
        self.pacer.due().max(self.last_dispatch + WATCH_PERIOD)
    }

    /// Arrivals that an overloaded warm-up left unsent are not carried into the window.
    fn drop_warmup_backlog(&mut self, cx: &Context) {
        if cx.meter.has_opened_window() {
            let oldest_kept = cx.meter.timeline().window_start - WARMUP_QUEUE_KEPT;
            self.pacer.discard_until(oldest_kept, |_, count| self.warmup_unsent += count);
        }
    }
}
