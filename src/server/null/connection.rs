//! A client's socket, and the bytes that wait on either side of its [`NullBackend`].

use std::io::{self, ErrorKind};

use bytes::{Buf, BytesMut};
use mio::event::Event;
use mio::{Interest, Registry, Token};

use super::backend::{NullBackend, REPLIES_LEN_MAX};
use super::socket::NullStream;

const READ_LEN: usize = 64 << 10;
use crate::sys::SHORT_READ_DRAINS;

/// Shared by a thread's connections, so that an idle one owns no buffer and a busy one finds
/// these in the CPU's cache.
pub struct Buffers {
    input: Box<[u8]>,
    replies: Vec<u8>,
}

impl Default for Buffers {
    fn default() -> Self {
        Self { input: vec![0; READ_LEN].into(), replies: Vec::new() }
    }
}

/// After `notice`, call `flush`; then, while `wants_to_read`, `read` followed by `send` or
/// `hold`; then `update_interest`. An error or `is_finished` ends the connection.
pub struct NullConnection {
    stream: Box<dyn NullStream>,
    backend: NullBackend,
    /// Input that has not been handled: an incomplete message, unless `is_behind`.
    unhandled: Vec<u8>,
    /// Handling stopped at the limit on replies.
    is_behind: bool,
    /// Replies that have not been written. All but the first `released` bytes await their delay.
    unsent: BytesMut,
    released: usize,
    may_have_input: bool,
    /// The end of the input will raise no further event.
    has_hung_up: bool,
    is_input_over: bool,
    interest: Interest,
}

impl NullConnection {
    pub fn register(
        mut stream: Box<dyn NullStream>,
        scale: u32,
        registry: &Registry,
        token: Token,
    ) -> io::Result<Self> {
        stream.register(registry, token, Interest::READABLE)?;
        Ok(Self {
            stream,
            backend: NullBackend::new(scale),
            unhandled: Vec::new(),
            is_behind: false,
            unsent: BytesMut::new(),
            released: 0,
            may_have_input: false,
            has_hung_up: false,
            is_input_over: false,
            interest: Interest::READABLE,
        })
    }

    pub fn deregister(mut self, registry: &Registry) {
        // Closing the socket is enough, except for the poll(2) backend.
        let _ = self.stream.deregister(registry);
    }

    pub fn notice(&mut self, event: &Event) {
        self.has_hung_up |= event.is_read_closed() || event.is_error();
        self.may_have_input |= event.is_readable() || self.has_hung_up;
    }

    /// A client that does not read its replies is not read from, as with PostgreSQL.
    pub fn wants_to_read(&self) -> bool {
        (self.may_have_input || self.is_behind)
            && !self.is_input_over
            && self.released == 0
            && self.unsent.len() < REPLIES_LEN_MAX
    }

    pub fn is_finished(&self) -> bool {
        self.is_input_over && self.unsent.is_empty()
    }

    /// Reads once, leaves the replies in `buffers`, and returns how many transactions ended.
    pub fn read(&mut self, buffers: &mut Buffers) -> io::Result<u64> {
        let Buffers { input, replies } = buffers;
        replies.clear();
        let len = if self.is_behind { 0 } else { self.receive(input)? };
        let input = &input[..len];
        if self.unhandled.is_empty() {
            let handled = self.backend.handle_input(input, replies);
            self.unhandled.extend_from_slice(&input[handled..]);
        } else {
            self.unhandled.extend_from_slice(input);
            let handled = self.backend.handle_input(&self.unhandled, replies);
            self.unhandled.drain(..handled);
        }
        self.is_behind = replies.len() >= REPLIES_LEN_MAX;
        self.is_input_over |= self.backend.is_closed();
        Ok(self.backend.take_transactions())
    }

    /// Writes the replies of the last `read`.
    pub fn send(&mut self, buffers: &Buffers) -> io::Result<()> {
        let written = write(&mut *self.stream, &buffers.replies)?;
        if written < buffers.replies.len() {
            self.unsent.extend_from_slice(&buffers.replies[written..]);
            self.released = self.unsent.len();
        }
        Ok(())
    }

    /// Keeps the replies of the last `read` until their length is passed to `release`.
    pub fn hold(&mut self, buffers: &Buffers) -> usize {
        self.unsent.extend_from_slice(&buffers.replies);
        buffers.replies.len()
    }

    pub fn release(&mut self, len: usize) {
        self.released += len;
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if self.released > 0 {
            let written = write(&mut *self.stream, &self.unsent[..self.released])?;
            self.unsent.advance(written);
            self.released -= written;
        }
        Ok(())
    }

    /// Asks about writing only while blocked: on a Unix socket each of the client's reads would
    /// otherwise wake this thread.
    pub fn update_interest(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        let interest = match self.released {
            0 => Interest::READABLE,
            _ => Interest::READABLE | Interest::WRITABLE,
        };
        if std::mem::replace(&mut self.interest, interest) == interest {
            return Ok(());
        }
        self.stream.reregister(registry, token, interest)
    }

    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.stream.read(buffer) {
            Ok(len) => {
                self.is_input_over = len == 0;
                self.may_have_input = len == buffer.len() || self.has_hung_up || !SHORT_READ_DRAINS;
                return Ok(len);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.may_have_input = false,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(0)
    }
}

/// Writes until `bytes` are gone or the socket is full.
fn write(stream: &mut dyn NullStream, bytes: &[u8]) -> io::Result<usize> {
    let mut written = 0;
    while written < bytes.len() {
        match stream.write(&bytes[written..]) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(len) => written += len,
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(written)
}
