//! One run of the load on one worker: when admission stops, and when the drain is over.

use super::admission::Admission;
use super::context::Context;
use super::slot::Slot;
use super::turns::{Signal, TurnTaker};
use crate::engine::behaviour::{Behaviour, Waiting};
use crate::engine::meter::LaneMeter;
use crate::engine::orders::{Finished, Report, RunOrder};
use crate::plan::Load;
use crate::record::Phase;
use crate::time::Nanos;

pub(super) struct RunState {
    /// Transactions per client after the warm-up.
    quota: Option<u64>,
    releases_early: bool,
    is_admitting: bool,
    /// It is admitting, and not waiting for its turn.
    may_begin: bool,
    turns: Option<Box<TurnTaker>>,
    /// What the turns counted, once they are over.
    lanes: Vec<LaneMeter>,
    /// Slots that are not finished.
    working: usize,
    /// When the wait for replies ends at the latest, whatever the drain timeout.
    cut_at: Nanos,
    /// The end of the interval in which the log was last flushed and silence looked for.
    checked_until: Nanos,
    silence_reported: bool,
    /// Clients that were still without an answer when the window closed.
    unserved: usize,
    /// Clients that were given up in a `\sleep`.
    asleep: usize,
    warmup_unsent: u64,
}

impl RunState {
    pub fn start(order: RunOrder, slots: &mut [Slot], cx: &mut Context, now: Nanos) -> Self {
        cx.last_traffic = now;
        cx.meter.start(order.timeline, order.breakdown, now);
        cx.start_log();
        for slot in slots.iter_mut() {
            slot.start_run(cx);
        }
        Self {
            quota: order.quota,
            releases_early: order.releases_early,
            is_admitting: true,
            may_begin: order.turns.is_none(),
            turns: order
                .turns
                .map(|seat| TurnTaker::new(seat, cx.program, slots.len(), now).into()),
            lanes: Vec::new(),
            working: slots.len(),
            cut_at: Nanos::NEVER,
            checked_until: cx.meter.boundary(),
            silence_reported: false,
            unserved: 0,
            asleep: 0,
            warmup_unsent: 0,
        }
    }

    #[inline]
    pub fn quota(&self) -> Option<u64> {
        self.quota
    }

    /// Whether transactions may begin now.
    #[inline]
    pub fn may_begin(&self) -> bool {
        self.may_begin
    }

    /// How the loop behaves in the current turn. It sleeps through those of other engines.
    pub fn behaviour(&self, normal: Behaviour) -> Behaviour {
        match &self.turns {
            Some(turns) if turns.is_resting() => Behaviour { waiting: Waiting::Block, ..normal },
            Some(turns) => turns.client().behaviour(normal),
            None => normal,
        }
    }

    /// Whether transactions may begin, now or later.
    #[inline]
    pub fn is_admitting(&self) -> bool {
        self.is_admitting
    }

    /// Whether a client disconnects as soon as it is done.
    pub fn releases_early(&self) -> bool {
        self.releases_early
    }

    pub fn handle_slot_finished(&mut self) {
        self.working = self.working.saturating_sub(1);
    }

    /// Every slot is finished, once its transactions in flight have ended.
    pub fn handle_rows_used_up(&mut self) {
        (self.working, self.may_begin) = (0, false);
    }

    /// Call it before the window is closed.
    pub fn leave_turns(&mut self, admission: &Admission, now: Nanos, cx: &mut Context) {
        if let Some(turns) = self.turns.take() {
            self.lanes = turns.leave(admission.scheduled_until(now), now, cx);
            self.may_begin = false;
        }
    }

    pub fn close_window_at(&mut self, at: Nanos, drain_timeout: Nanos, cx: &mut Context) {
        cx.meter.change_timeline(|timeline| timeline.close_window_at(at));
        self.cut_at = self.cut_at.min(at + drain_timeout);
    }

    #[inline]
    pub fn deadline(&self, admission: &Admission, cx: &Context) -> Nanos {
        match self.is_admitting {
            // A reply's timestamp can close the window, and leave nothing in flight to wake for.
            true if cx.meter.phase() == Phase::Drain => Nanos::ZERO,
            true => {
                let end = match &self.turns {
                    Some(turns) => turns.deadline(cx.meter.in_flight()),
                    None => cx.meter.boundary(),
                };
                end.min(admission.deadline()).min(self.cut_at)
            }
            false => self.give_up_at(cx),
        }
    }

    /// Whether [`advance`](Self::advance) surely has nothing to do.
    #[inline]
    pub fn goes_on(&self, now: Nanos, cx: &Context) -> bool {
        self.turns.is_none()
            && self.is_admitting
            && self.working > 0
            && cx.meter.phase() != Phase::Drain
            && cx.meter.boundary() == self.checked_until
            && now < self.cut_at
    }

    /// Gives the run's results once it is over.
    #[inline]
    pub fn advance(
        &mut self,
        slots: &mut [Slot],
        admission: &mut Admission,
        now: Nanos,
        cx: &mut Context,
    ) -> Option<Box<Finished>> {
        if self.turns.is_some() {
            self.take_turns(slots, admission, now, cx);
        }
        if cx.meter.boundary() != self.checked_until {
            self.handle_tick(slots, now, cx);
        }
        if self.is_admitting && cx.meter.phase() == Phase::Drain {
            self.stop_admitting(slots, admission, now, cx);
        }
        let is_done = (self.working == 0 || !self.is_admitting) && cx.meter.in_flight() == 0;
        let give_up_at = if self.is_admitting { self.cut_at } else { self.give_up_at(cx) };
        (is_done || now >= give_up_at).then(|| self.finish(slots, admission, cx))
    }

    #[inline(never)]
    fn take_turns(&mut self, slots: &[Slot], admission: &Admission, now: Nanos, cx: &mut Context) {
        let Some(turns) = &mut self.turns else { return };
        let timeout = match turns.advance(slots, admission.scheduled_until(now), now, cx) {
            _ if self.working == 0 => Nanos::NEVER,
            Signal::Load if !self.may_begin => {
                for slot in slots {
                    cx.agenda.wake(slot.index());
                }
                return self.may_begin = true;
            }
            Signal::Load => return,
            Signal::Pause => return self.may_begin = false,
            Signal::Finish => Nanos::NEVER,
            Signal::GiveUp => Nanos::ZERO,
        };
        self.leave_turns(admission, now, cx);
        self.close_window_at(now, timeout, cx);
        cx.meter.advance(now);
    }

    fn give_up_at(&self, cx: &Context) -> Nanos {
        self.cut_at.min(cx.meter.timeline().window_end + cx.drain_timeout())
    }

    #[cold]
    fn handle_tick(&mut self, slots: &[Slot], now: Nanos, cx: &mut Context) {
        self.checked_until = cx.meter.boundary();
        cx.flush_log();
        // Only a time limit ends the wait for a silent server. Without one, a slow statement and
        // a hung server look alike, so it takes an explicit timeout to give up.
        let timeout = cx.program.load.drain_timeout;
        if now - cx.last_traffic >= timeout.unwrap_or(Load::DEFAULT_DRAIN_TIMEOUT)
            && self.quota.is_some()
            && !self.silence_reported
            && slots.iter().any(|slot| slot.client().awaits_reply())
        {
            self.silence_reported = true;
            match timeout {
                Some(_) => self.cut_at = now,
                None => cx.report(Report::Silence),
            }
        }
    }

    #[cold]
    fn stop_admitting(
        &mut self,
        slots: &mut [Slot],
        admission: &mut Admission,
        now: Nanos,
        cx: &mut Context,
    ) {
        (self.is_admitting, self.may_begin) = (false, false);
        self.unserved = unserved(slots);
        let spoken_for =
            slots.iter().map(|slot| slot.tally().ended()).sum::<u64>() + cx.meter.in_flight();
        let wanted = self.quota.map_or(u64::MAX, |quota| quota * slots.len() as u64);
        self.warmup_unsent = admission.stop(wanted.saturating_sub(spoken_for), cx);

        let give_up_at = self.give_up_at(cx);
        for slot in slots {
            if slot.client().is_only_sleeping() && slot.client().poll_alarm() > give_up_at {
                self.asleep += 1;
                slot.abandon(now, cx);
            } else if self.releases_early {
                cx.agenda.wake(slot.index());
            }
        }
    }

    #[cold]
    fn finish(
        &mut self,
        slots: &mut [Slot],
        admission: &Admission,
        cx: &mut Context,
    ) -> Box<Finished> {
        let now = cx.now();
        let (unserved, cut_off) = (self.unserved.max(unserved(slots)), cx.outages.current());
        let mut timed_out = false;
        for slot in slots.iter_mut().filter(|slot| slot.client().in_flight() > 0) {
            let is_asleep = slot.client().is_only_sleeping();
            self.asleep += usize::from(is_asleep);
            timed_out |= !is_asleep;
            slot.abandon(now, cx);
        }
        let outages = cx.outages.take(cx.meter.timeline().start, now);
        cx.finish_log(now);
        Box::new(Finished {
            at: now,
            breakdown: cx.meter.finish(now),
            lanes: std::mem::take(&mut self.lanes),
            clients: slots.iter().map(|slot| *slot.tally()).collect(),
            outages,
            timed_out,
            unserved,
            cut_off,
            asleep: self.asleep,
            warmup_unsent: self.warmup_unsent,
            rows_held: admission.rows_held(),
        })
    }
}

fn unserved(slots: &[Slot]) -> usize {
    slots.iter().filter(|slot| slot.is_unserved()).count()
}
