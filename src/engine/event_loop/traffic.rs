//! The life of a request: read the replies, let the client go on, write what it asks.

use std::io;

use mio::event::Event;

use super::{EventLoop, Link};
use crate::time::{Clock, Nanos};

/// Reads from one socket in one turn, so that a huge result does not starve the others.
const READS_PER_TURN: usize = 8;

impl EventLoop<'_> {
    #[inline]
    pub(super) fn handle_socket(&mut self, index: usize, event: &Event) {
        match &mut self.slots[index].link {
            Link::Up(wire) => {
                wire.hung_up |= event.is_read_closed() || event.is_error();
                wire.unread |= event.is_readable() || wire.hung_up;
            }
            _ => self.advance_dial(index),
        }
        self.receive_and_serve(index);
    }

    #[inline]
    pub(super) fn receive_and_serve(&mut self, index: usize) {
        let before = self.slots[index].client.in_flight();
        let now = match self.receive(index) {
            Ok(Some(now)) => now,
            Ok(None) => self.cx.clock.now(),
            Err(cause) => self.lose_connection(index, &cause),
        };
        let ended = before - self.slots[index].client.in_flight();
        if let Some(coalescer) = &mut self.coalescer {
            coalescer.handle_replies(ended, self.cx.last_latency);
        }
        if self.progress.handicap.per_transaction > Nanos::ZERO {
            burn_cpu(&self.cx.clock, self.progress.handicap.per_transaction.scaled(ended as f64));
        }
        self.serve(index, now);
    }

    /// Gives the client what has arrived. Returns when that was, or why the connection is lost.
    #[inline]
    fn receive(&mut self, index: usize) -> Result<Option<Nanos>, String> {
        let slot = &mut self.slots[index];
        let Link::Up(wire) = &mut slot.link else { return Ok(None) };
        let mut arrival = None;
        for _ in 0..READS_PER_TURN {
            if !wire.unread {
                return Ok(arrival);
            }
            let bytes = wire
                .read(&mut self.input)
                .map_err(|error| describe(&error, slot.client.is_mid_message()))?;
            if !bytes.is_empty() {
                let now = self.cx.clock.now();
                let activity = self.cx.meter.activity();
                activity.reads += 1;
                activity.read_delay_ns += now - self.woke;
                (arrival, self.last_traffic) = (Some(now), now);
                slot.client
                    .handle_input(bytes, now, &mut self.cx)
                    .map_err(|cause| cause.to_string())?;
            }
        }
        self.make_runnable(index);
        Ok(arrival)
    }

    /// Follows up on anything that has happened to a slot.
    #[inline]
    pub(super) fn serve(&mut self, index: usize, now: Nanos) {
        if self.slots[index].client.in_flight() == 0 {
            self.handle_idle(index, now);
        }
        self.admit(index, now);
        self.send(index, now);
    }

    /// Sends what the client has written, and arranges for what it waits for.
    #[inline]
    pub(super) fn send(&mut self, index: usize, now: Nanos) {
        let slot = &mut self.slots[index];
        match &mut slot.link {
            Link::Up(wire) if !self.cx.out.is_empty() || wire.is_congested() => {
                if self.progress.handicap.per_write > Nanos::ZERO {
                    burn_cpu(&self.cx.clock, self.progress.handicap.per_write);
                }
                let now = self.cx.clock.now();
                slot.client.handle_written(now);
                self.last_traffic = now;
                let activity = self.cx.meter.activity();
                activity.writes += 1;
                activity.turnaround_ns += now - self.woke;
                let written = wire.write(&self.cx.out, self.poll.registry());
                self.cx.out.clear();
                if let Err(error) = written {
                    self.handle_write_error(index, &error);
                }
            }
            Link::Down { until } => {
                let until = *until;
                self.redial(index, until, now);
            }
            _ => {}
        }
        self.set_alarm(index, self.slots[index].client.poll_alarm());
    }

    /// The server's last replies and its reason for leaving may still be there to read.
    #[cold]
    fn handle_write_error(&mut self, index: usize, error: &io::Error) {
        if let Link::Up(wire) = &mut self.slots[index].link {
            (wire.unread, wire.hung_up) = (true, true);
        }
        let cause = self.receive(index).err().unwrap_or_else(|| describe(error, false));
        self.lose_connection(index, &cause);
        self.make_runnable(index);
    }
}

#[cold]
fn burn_cpu(clock: &Clock, span: Nanos) {
    let until = clock.now() + span;
    while clock.now() < until {}
}

fn describe(error: &io::Error, mid_message: bool) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof if mid_message => {
            "the server closed the connection in the middle of a message".into()
        }
        io::ErrorKind::UnexpectedEof => "the server closed the connection unexpectedly".into(),
        _ => format!("the connection to the server was lost: {error}"),
    }
}
