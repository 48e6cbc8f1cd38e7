//! One run of the load on one loop: warm-up, window and drain.

use std::io;

use mio::Events;

use super::{EventLoop, Link};
use crate::engine::Handicap;
use crate::engine::orders::{Abandoned, Finished, Report, RunOrder};
use crate::plan::Load;
use crate::record::Phase;
use crate::time::Nanos;

/// A queue this short is part of a steady load, and goes on into the window.
const WARMUP_QUEUE_KEPT: Nanos = Nanos::millis(50);

/// Where a loop stands in its pass. The default is between passes.
#[derive(Debug, Default)]
pub(super) struct RunState {
    /// Whether transactions may begin.
    pub admitting: bool,
    pub quota: Option<u64>,
    pub handicap: Handicap,
    release_early: bool,
    /// Slots that are not finished.
    working: usize,
    /// When the wait for replies ends.
    give_up_at: Nanos,
    silence_reported: bool,
    /// Clients that were still without an answer when the window closed.
    unserved: usize,
    warmup_unsent: u64,
}

impl EventLoop<'_> {
    pub(super) fn run_load(&mut self, pass: RunOrder, events: &mut Events) -> io::Result<Finished> {
        self.start_run(pass);
        let mut timed_out = false;
        while !self.is_done() && !self.closing && !timed_out {
            let boundary = self.cx.meter.boundary();
            let schedule = self.open_loop.as_ref().filter(|_| self.progress.admitting);
            let arrival = schedule.map_or(Nanos::NEVER, |open_loop| open_loop.deadline());
            self.turn(boundary.min(arrival).min(self.progress.give_up_at), events)?;
            if self.open_loop.is_some() {
                self.drop_warmup_backlog();
                self.dispatch();
            }
            if self.cx.meter.boundary() != boundary {
                self.handle_tick();
            }
            // A reply's timestamp can close the window after the waking, and leave nothing in
            // flight to wake the loop again.
            let is_over = self.cx.meter.phase() == Phase::Drain
                || self.woke >= self.cx.meter.timeline().window_end;
            if self.progress.admitting && is_over {
                self.stop_admitting();
            }
            timed_out = self.woke >= self.progress.give_up_at && !self.is_done();
        }
        Ok(self.finish_run(timed_out))
    }

    /// What an overloaded warm-up left unsent is not the window's to send.
    fn drop_warmup_backlog(&mut self) {
        if let Some(open_loop) = &mut self.open_loop
            && self.cx.meter.phase() != Phase::Warmup
        {
            let oldest_kept = self.cx.meter.timeline().window_start - WARMUP_QUEUE_KEPT;
            self.progress.warmup_unsent += open_loop.pacer.discard_until(oldest_kept);
        }
    }

    fn is_done(&self) -> bool {
        let progress = &self.progress;
        (progress.working == 0 || !progress.admitting) && self.cx.meter.in_flight() == 0
    }

    fn start_run(&mut self, pass: RunOrder) {
        let (timeline, now) = (pass.timeline, self.cx.clock.now());
        self.progress = RunState {
            admitting: true,
            quota: pass.quota,
            handicap: pass.handicap,
            release_early: pass.release_early,
            working: self.slots.len(),
            give_up_at: timeline.window_end + self.program.load.drain_patience(),
            silence_reported: false,
            unserved: 0,
            warmup_unsent: 0,
        };
        (self.woke, self.last_traffic) = (now, now);
        self.cx.meter.start(timeline, now);
        self.cx.ended.fill(0);
        self.cx.numbered = pass.quota.is_some() || self.cx.log.is_some();
        self.cx.last_latency = Nanos::ZERO;
        self.start_log();
        if let Some(open_loop) = &mut self.open_loop {
            open_loop.pacer.start(timeline.start);
        }
        for index in 0..self.slots.len() {
            self.slots[index].finished = false;
            self.serve(index, self.cx.clock.now());
        }
    }

    fn start_log(&mut self) {
        if let Some(log) = &mut self.cx.log {
            log.start(self.cx.clock.since_epoch(self.cx.meter.timeline().window_start));
        }
    }

    pub(super) fn open_window_at(&mut self, at: Nanos) {
        let before = *self.cx.meter.timeline();
        self.cx.meter.change_timeline(|timeline| timeline.open_window_at(at));
        if before != *self.cx.meter.timeline() {
            let window_end = self.cx.meter.timeline().window_end;
            self.progress.give_up_at = window_end + self.program.load.drain_patience();
            self.start_log();
        }
    }

    pub(super) fn close_window_at(&mut self, at: Nanos, patience: Nanos) {
        self.cx.meter.change_timeline(|timeline| timeline.close_window_at(at));
        self.progress.give_up_at = self.progress.give_up_at.min(at + patience);
    }

    /// A slot has nothing in flight: it may be done with its connection, or with the pass.
    #[inline]
    pub(super) fn handle_idle(&mut self, index: usize, now: Nanos) {
        if self.slots[index].cut_off {
            self.end_outage_if_served(index, now);
        }
        let (slot, progress) = (&mut self.slots[index], &mut self.progress);
        let gone = slot.client.is_aborted() || matches!(slot.link, Link::Retired);
        let had_enough = progress.quota.is_some_and(|quota| self.cx.ended[index] >= quota);
        if (gone || had_enough || !progress.admitting) && !slot.finished {
            slot.finished = true;
            progress.working -= 1;
        }
        if let Link::Up(_) = slot.link {
            if gone || slot.finished && progress.release_early {
                self.close(index, Link::Retired, now);
            } else if self.program.load.connect_per_transaction {
                self.close(index, Link::Down { until: now }, now);
            }
        }
    }

    fn handle_tick(&mut self) {
        if let Some(log) = &mut self.cx.log {
            log.flush();
        }
        // Only a time limit ends the wait for a silent server. Without one, a slow statement and
        // a hung server look alike, so it takes an explicit timeout to give up.
        let timeout = self.program.load.drain_timeout;
        let silent =
            self.woke - self.last_traffic >= timeout.unwrap_or(Load::DEFAULT_DRAIN_TIMEOUT);
        if silent
            && self.progress.quota.is_some()
            && !self.progress.silence_reported
            && self.slots.iter().any(|slot| slot.client.awaits_reply())
        {
            self.progress.silence_reported = true;
            match timeout {
                Some(_) => self.progress.give_up_at = self.woke,
                None => self.cx.try_report(Report::Silence),
            }
        }
    }

    fn stop_admitting(&mut self) {
        self.progress.admitting = false;
        self.progress.unserved = self.unserved();
        if let Some(open_loop) = &mut self.open_loop {
            let unsent = open_loop.pacer.discard_until(self.cx.meter.timeline().window_end);
            let spoken_for = self.cx.ended.iter().sum::<u64>() + self.cx.meter.in_flight();
            let wanted = self.progress.quota.map(|quota| quota * self.slots.len() as u64);
            let allowed = wanted.map_or(u64::MAX, |wanted| wanted.saturating_sub(spoken_for));
            self.cx.meter.counts().unsent += unsent.min(allowed);
        }
        if self.progress.release_early {
            (0..self.slots.len()).for_each(|index| self.serve(index, self.woke));
        }
    }

    fn finish_run(&mut self, timed_out: bool) -> Finished {
        let now = self.cx.clock.now();
        let unserved = self.progress.unserved.max(self.unserved());
        let cut_off = self.outages.slots_cut_off();
        let to_cancel = self.abandon_work(now);
        let outages = self.outages.take(self.cx.meter.timeline().start, now);
        let (last, breakdown) = self.cx.meter.finish(now);
        if let Some(log) = &mut self.cx.log {
            log.finish(self.cx.clock.since_epoch(now));
        }
        let RunState { warmup_unsent, .. } = std::mem::take(&mut self.progress);
        self.slots.iter_mut().for_each(|slot| slot.finished = true);
        let messages_dropped = std::mem::take(&mut self.cx.messages_dropped);
        Finished {
            last,
            breakdown,
            outages,
            timed_out,
            unserved,
            cut_off,
            warmup_unsent,
            to_cancel,
            messages_dropped,
        }
    }

    /// Retires the slots that still have work.
    fn abandon_work(&mut self, now: Nanos) -> Vec<Abandoned> {
        let mut to_cancel = Vec::new();
        for index in 0..self.slots.len() {
            let client = &self.slots[index].client;
            if client.in_flight() == 0 {
                continue;
            }
            let has_queue = client.has_queue();
            if client.awaits_reply()
                && let Link::Up(wire) = self.replace_link(index, Link::Retired)
            {
                to_cancel.push(wire.abandon(has_queue, self.poll.registry()));
            }
            self.close(index, Link::Retired, now);
        }
        to_cancel
    }
}
