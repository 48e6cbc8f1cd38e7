//! Each slot's socket, from dialling to closing.

use mio::{Poll, Registry, Token};

use super::open_connection::OpenConnection;
use crate::connect::{Connector, Dial, DialStatus};
use crate::engine::orders::Abandoned;
use crate::engine::worker::Alarms;
use crate::time::{Clock, Nanos};

pub(super) struct Sockets {
    poll: Poll,
    connector: Connector,
    clock: Clock,
    each: Vec<SlotSocket>,
    /// For dials that wait for something other than their socket.
    alarms: Alarms,
}

#[derive(Default)]
enum SlotSocket {
    #[default]
    Closed,
    Dialling(Box<Dial>),
    Open(OpenConnection),
}

impl Sockets {
    pub fn new(poll: Poll, connector: Connector, clock: Clock, slots: usize) -> Self {
        let each = std::iter::repeat_with(SlotSocket::default).take(slots).collect();
        Self { poll, connector, clock, each, alarms: Alarms::new(slots) }
    }

    pub fn poll(&mut self) -> &mut Poll {
        &mut self.poll
    }

    #[inline]
    pub fn open(&mut self, slot: usize) -> Option<(&mut OpenConnection, &Registry)> {
        match &mut self.each[slot] {
            SlotSocket::Open(connection) => Some((connection, self.poll.registry())),
            _ => None,
        }
    }

    #[inline]
    pub fn deadline(&self) -> Nanos {
        self.alarms.deadline()
    }

    #[inline]
    pub fn pop_due_dial(&mut self, now: Nanos) -> Option<usize> {
        self.alarms.pop_due(now)
    }

    pub fn start_dial(&mut self, slot: usize) {
        self.each[slot] = SlotSocket::Dialling(Dial::new(&self.connector).into());
    }

    /// When the slot's dial ends, gives the backend's pid or why there is none.
    pub fn advance_dial(&mut self, slot: usize) -> Option<Result<i32, String>> {
        let SlotSocket::Dialling(dial) = &mut self.each[slot] else { return None };
        let (registry, token) = (self.poll.registry(), Token(slot));
        let opened = match dial.advance(registry, token) {
            Ok(DialStatus::Pending { wake_at }) => {
                self.alarms.set(slot, wake_at.map_or(Nanos::NEVER, |at| self.clock.moment(at)));
                return None;
            }
            Ok(DialStatus::Ready(connection)) => {
                let pid = connection.backend.pid;
                OpenConnection::new(connection, registry, token)
                    .map(|connection| (connection, pid))
                    .map_err(|error| format!("could not watch a connection: {error}"))
            }
            Err(error) => Err(error.to_string()),
        };
        self.each[slot] = SlotSocket::Closed;
        Some(opened.map(|(connection, pid)| {
            self.each[slot] = SlotSocket::Open(connection);
            pid
        }))
    }

    pub fn close(&mut self, slot: usize) {
        if let SlotSocket::Open(connection) = std::mem::take(&mut self.each[slot]) {
            connection.close(self.poll.registry());
        }
    }

    pub fn abandon(&mut self, slot: usize, has_queue: bool) -> Option<Abandoned> {
        match std::mem::take(&mut self.each[slot]) {
            SlotSocket::Open(connection) => {
                Some(connection.abandon(has_queue, self.poll.registry()))
            }
            _ => None,
        }
    }
}
