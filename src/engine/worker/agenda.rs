//! Which slots need attention without an event on their socket, now or later.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::time::Nanos;

/// A queue that holds each slot once at most.
pub struct SlotQueue {
    order: VecDeque<usize>,
    queued: Vec<bool>,
}

impl SlotQueue {
    pub fn new(slots: usize) -> Self {
        Self { order: VecDeque::with_capacity(slots), queued: vec![false; slots] }
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub fn push(&mut self, slot: usize) {
        if !std::mem::replace(&mut self.queued[slot], true) {
            self.order.push_back(slot);
        }
    }

    pub fn pop(&mut self) -> Option<usize> {
        self.order.pop_front().inspect(|&slot| self.queued[slot] = false)
    }
}

/// The earliest alarm of each slot. When that rings, the slot asks again for a later one.
pub struct Alarms {
    heap: BinaryHeap<Reverse<(Nanos, usize)>>,
    /// Entries of the heap that differ from this have been overtaken.
    earliest: Vec<Nanos>,
}

impl Alarms {
    pub fn new(slots: usize) -> Self {
        Self { heap: BinaryHeap::with_capacity(2 * slots), earliest: vec![Nanos::NEVER; slots] }
    }

    #[inline]
    pub fn set(&mut self, slot: usize, moment: Nanos) {
        if moment != Nanos::NEVER && moment < self.earliest[slot] {
            self.earliest[slot] = moment;
            self.heap.push(Reverse((moment, slot)));
        }
    }

    #[inline]
    pub fn deadline(&self) -> Nanos {
        self.heap.peek().map_or(Nanos::NEVER, |&Reverse((moment, _))| moment)
    }

    #[inline]
    pub fn pop_due(&mut self, now: Nanos) -> Option<usize> {
        if self.deadline() > now { None } else { self.pop_unless_overtaken(now) }
    }

    #[inline(never)]
    fn pop_unless_overtaken(&mut self, now: Nanos) -> Option<usize> {
        while self.deadline() <= now {
            let Reverse((moment, slot)) = self.heap.pop()?;
            if self.earliest[slot] == moment {
                self.earliest[slot] = Nanos::NEVER;
                return Some(slot);
            }
        }
        None
    }
}

pub(super) struct Agenda {
    alarms: Alarms,
    woken: SlotQueue,
    /// Those that are woken in this turn wait for the next, so that the sockets get theirs.
    left_in_turn: usize,
}

impl Agenda {
    pub fn new(slots: usize) -> Self {
        Self { alarms: Alarms::new(slots), woken: SlotQueue::new(slots), left_in_turn: 0 }
    }

    pub fn wake(&mut self, slot: usize) {
        self.woken.push(slot);
    }

    #[inline]
    pub fn wake_at(&mut self, slot: usize, moment: Nanos) {
        self.alarms.set(slot, moment);
    }

    #[inline]
    pub fn deadline(&self) -> Nanos {
        if self.woken.is_empty() { self.alarms.deadline() } else { Nanos::ZERO }
    }

    #[inline]
    pub fn begin_turn(&mut self, now: Nanos) {
        while let Some(slot) = self.alarms.pop_due(now) {
            self.woken.push(slot);
        }
        self.left_in_turn = self.woken.len();
    }

    #[inline]
    pub fn pop(&mut self) -> Option<usize> {
        self.left_in_turn = self.left_in_turn.checked_sub(1)?;
        self.woken.pop()
    }
}
