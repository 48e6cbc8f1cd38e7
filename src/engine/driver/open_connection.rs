//! An open connection: its socket, and the bytes that the socket would not take yet.

use std::io;

use mio::event::Event;
use mio::{Interest, Registry, Token};

use crate::connect::{CancelKey, Connection, Stream};
use crate::engine::orders::Abandoned;
use crate::sys::SHORT_READ_DRAINS;

pub(super) struct OpenConnection {
    stream: Stream,
    token: Token,
    cancel_key: CancelKey,
    backlog: Vec<u8>,
    /// How much of `backlog` has been sent.
    backlog_sent: usize,
    /// Writability is only asked for while needed: on a Unix socket, each read by the server
    /// would raise an event.
    awaits_writable: bool,
    /// The peer's close raises no second event, so reading must go on until it is seen.
    hung_up: bool,
    terminated: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Reading {
    pub len: usize,
    /// There may be more to read, which no further event will announce.
    pub has_more: bool,
}

impl OpenConnection {
    pub fn new(connection: Connection, registry: &Registry, token: Token) -> io::Result<Self> {
        let Connection { mut stream, backend } = connection;
        registry.reregister(&mut stream, token, Interest::READABLE)?;
        Ok(Self {
            stream,
            token,
            cancel_key: backend.cancel_key,
            backlog: Vec::new(),
            backlog_sent: 0,
            awaits_writable: false,
            hung_up: false,
            terminated: false,
        })
    }

    /// Takes note of what the poll has said about the socket.
    #[inline]
    pub fn handle_event(&mut self, event: &Event) {
        if event.is_read_closed() || event.is_error() {
            self.assume_hung_up();
        }
    }

    /// After a failed write, the server's last replies and its reason for leaving may still be
    /// there to read.
    #[cold]
    pub fn assume_hung_up(&mut self) {
        self.hung_up = true;
    }

    /// One read, which may deliver nothing.
    #[inline(always)]
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<Reading> {
        let received = self.stream.read(buffer)?;
        let emptied = received.drained && SHORT_READ_DRAINS && !self.hung_up;
        Ok(Reading { len: received.len, has_more: !(emptied || received.would_block) })
    }

    pub fn is_congested(&self) -> bool {
        self.awaits_writable
    }

    /// Sends the backlog and then `bytes`, and keeps what the socket does not take.
    #[inline(always)]
    pub fn write(&mut self, bytes: &[u8], registry: &Registry) -> io::Result<()> {
        let taken = if self.awaits_writable { 0 } else { self.stream.write(bytes)? };
        if taken < bytes.len() || self.awaits_writable || self.stream.has_unflushed() {
            self.write_backlog(&bytes[taken..], registry)?;
        }
        Ok(())
    }

    #[cold]
    fn write_backlog(&mut self, more: &[u8], registry: &Registry) -> io::Result<()> {
        if self.backlog_sent >= self.backlog.len() / 2 {
            self.backlog.drain(..std::mem::take(&mut self.backlog_sent));
        }
        self.backlog.extend_from_slice(more);
        while let taken @ 1.. = self.stream.write(&self.backlog[self.backlog_sent..])? {
            self.backlog_sent += taken;
        }
        let congested = self.backlog_sent < self.backlog.len() || self.stream.has_unflushed();
        if std::mem::replace(&mut self.awaits_writable, congested) != congested {
            let interest = if congested {
                Interest::READABLE | Interest::WRITABLE
            } else {
                Interest::READABLE
            };
            registry.reregister(&mut self.stream, self.token, interest)?;
        }
        Ok(())
    }

    /// Sends Terminate, if that can be done between messages and without waiting.
    pub fn terminate(&mut self) {
        if !self.awaits_writable && !std::mem::replace(&mut self.terminated, true) {
            let mut message = Vec::new();
            rawbench_protocol::frontend::terminate(&mut message);
            let _ = self.stream.write(&message);
        }
    }

    /// Gives up on the replies. `has_queue` says whether requests wait behind the running one.
    pub fn abandon(mut self, has_queue: bool, registry: &Registry) -> Abandoned {
        let _ = registry.deregister(&mut self.stream);
        self.stream.reset_on_drop();
        Abandoned { key: self.cancel_key, _held_open: (!has_queue).then_some(self.stream) }
    }

    pub fn close(mut self, registry: &Registry) {
        self.terminate();
        let _ = registry.deregister(&mut self.stream);
    }
}
