//! When transactions begin: as replies make room (closed loop), or on a schedule (open loop).

use std::collections::VecDeque;

use super::{EventLoop, Link};
use crate::engine::client::{BATCH_LEN_MAX, Schedule};
use crate::engine::coalescer::Coalescer;
use crate::engine::pacer::Pacer;
use crate::script::Rng;
use crate::time::Nanos;

/// Arrivals handled in one turn, so that a backlog does not keep the loop from reading.
const ARRIVALS_PER_TURN: usize = 1024;

/// The schedule, and the slots that can take its arrivals.
pub(super) struct Arrivals {
    pub pacer: Pacer,
    /// Slots with nothing in flight. They take turns, so that every connection is used.
    idle: SlotQueue,
    /// Slots with room behind other transactions, for when none is idle.
    occupied: SlotQueue,
    /// Per slot, since when it has had room; never, if it has none.
    free_since: Vec<Nanos>,
}

/// A queue that holds each slot once at most.
struct SlotQueue {
    order: VecDeque<usize>,
    queued: Vec<bool>,
}

impl SlotQueue {
    fn new(slots: usize) -> Self {
        Self { order: VecDeque::with_capacity(slots), queued: vec![false; slots] }
    }

    fn push(&mut self, index: usize) {
        if !std::mem::replace(&mut self.queued[index], true) {
            self.order.push_back(index);
        }
    }

    fn pop(&mut self) -> Option<usize> {
        self.order.pop_front().inspect(|&index| self.queued[index] = false)
    }
}

impl Arrivals {
    pub fn new(per_second: f64, arrivals: Rng, slots: usize) -> Self {
        Self {
            pacer: Pacer::new(per_second, arrivals),
            idle: SlotQueue::new(slots),
            occupied: SlotQueue::new(slots),
            free_since: vec![Nanos::NEVER; slots],
        }
    }

    /// When the loop must wake for the schedule. While every slot is busy, a reply wakes it.
    pub fn deadline(&self) -> Nanos {
        let has_slot = !self.idle.order.is_empty() || !self.occupied.order.is_empty();
        if has_slot { self.pacer.due() } else { Nanos::NEVER }
    }

    fn offer(&mut self, index: usize, room: usize, in_flight: usize, now: Nanos) {
        if room == 0 {
            return self.free_since[index] = Nanos::NEVER;
        }
        self.free_since[index] = self.free_since[index].min(now);
        if in_flight == 0 { self.idle.push(index) } else { self.occupied.push(index) }
    }
}

impl EventLoop<'_> {
    /// How many transactions the slot may begin now.
    #[inline]
    fn room(&self, index: usize) -> usize {
        let slot = &self.slots[index];
        let usable = match &slot.link {
            Link::Up(wire) => !wire.is_congested() && self.cx.out.len() < BATCH_LEN_MAX,
            Link::Down { .. } => self.program.load.connect_per_transaction,
            Link::Dialling { .. } | Link::Retired => false,
        };
        if !usable || !self.progress.admitting {
            return 0;
        }
        let spoken_for = self.cx.ended[index] + slot.client.in_flight() as u64;
        let allowed =
            self.progress.quota.map_or(u64::MAX, |quota| quota.saturating_sub(spoken_for));
        allowed.min(slot.client.room() as u64) as usize
    }

    #[inline]
    fn choose_script(&mut self) -> usize {
        self.program.workload.choose(&mut self.script_choice)
    }

    /// Fills the slot, or offers it to the schedule.
    #[inline]
    pub(super) fn admit(&mut self, index: usize, now: Nanos) {
        let (mut room, in_flight) = (self.room(index), self.slots[index].client.in_flight());
        if let Some(open_loop) = &mut self.open_loop {
            return open_loop.offer(index, room, in_flight, now);
        }
        // One write per reply would cost more than the pipeline saves, so refill at half,
        // or later if the coalescer says so.
        let low_water = self.coalescer.as_ref().and_then(Coalescer::low_water);
        if room == 0
            || in_flight > low_water.unwrap_or(self.program.depth / 2)
            || now >= self.cx.meter.timeline().window_end
        {
            return;
        }

        if self.cx.last_latency > Nanos::ZERO {
            let activity = self.cx.meter.activity();
            activity.refills += 1;
            activity.dry_refills += u64::from(in_flight == 0);
            if let Some(coalescer) = &mut self.coalescer {
                coalescer.handle_refill(in_flight == 0);
            }
        }
        let schedule = Schedule { due: now, lag_busy: Nanos::ZERO };
        let has_one_script = self.program.workload.scripts.len() == 1;
        while room > 0 {
            let (script, most) = if has_one_script { (0, room) } else { (self.choose_script(), 1) };
            let client = &mut self.slots[index].client;
            room -= client.begin(script, most, schedule, now, &mut self.cx);
            if client.room() == 0 || self.cx.out.len() >= BATCH_LEN_MAX {
                break;
            }
        }
        if self.slots[index].client.in_flight() == 0 {
            // Nothing was sent, so no reply will bring the loop back here.
            self.make_runnable(index);
        }
    }

    /// Begins the arrivals that are due, as far as slots have room.
    pub(super) fn dispatch(&mut self) {
        let mut budget = ARRIVALS_PER_TURN;
        while budget > 0 {
            let now = self.cx.clock.now();
            let until = now.min(self.cx.meter.timeline().window_end);
            let Some(open_loop) = self.open_loop.as_mut().filter(|open| open.pacer.due() <= until)
            else {
                return;
            };
            // An idle slot takes one arrival and leaves the next to another idle slot.
            let (index, share) = match (open_loop.idle.pop(), &mut open_loop.occupied) {
                (Some(index), _) => (index, 1),
                (None, occupied) => match occupied.pop() {
                    Some(index) => (index, budget),
                    None => return,
                },
            };
            for _ in 0..share {
                if self.room(index) == 0 || !self.take_arrival(index, now, until) {
                    break;
                }
                budget -= 1;
            }
            self.serve(index, now);
        }
    }

    /// Whether one was due by `until`.
    fn take_arrival(&mut self, index: usize, now: Nanos, until: Nanos) -> bool {
        let too_old =
            self.program.load.latency_limit.map_or(Nanos::ZERO, |limit| now - limit).min(until);
        let itemised = self.progress.quota.is_some() || self.cx.log.is_some();
        let Some(open_loop) = &mut self.open_loop else { return false };
        if !itemised && open_loop.pacer.is_swamped(too_old) {
            // Skipping one by one would never catch up.
            self.cx.meter.skipped_in_bulk(open_loop.pacer.discard_until(too_old));
        }
        if open_loop.pacer.due() > until {
            return false;
        }
        let schedule = open_loop.pacer.take(open_loop.free_since[index].min(now), now);
        let script = self.choose_script();
        let client = &mut self.slots[index].client;
        if schedule.due < too_old {
            client.skip(script, schedule, now, &mut self.cx);
        } else {
            client.begin(script, 1, schedule, now, &mut self.cx);
        }
        true
    }
}
