//! A connection's bytes, with or without TLS.

use std::io;

use mio::event::Source;
use mio::{Interest, Registry, Token};

use super::socket::{Received, Socket};
use super::tls;

/// A non-blocking connection.
pub struct Stream {
    pub(super) socket: Socket,
    pub(super) tls: Option<Box<tls::Channel>>,
}

impl Stream {
    /// Without TLS, exactly one `recv`. The end of the stream is [`io::ErrorKind::UnexpectedEof`].
    #[inline(always)]
    pub fn read(&mut self, buf: &mut [u8]) -> io::Result<Received> {
        match &mut self.tls {
            None => self.socket.receive(buf),
            Some(tls) => tls.read(&mut self.socket, buf),
        }
    }

    /// Sends what TLS holds back, then `bytes`. Returns how many were taken: 0 if it would block.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tls {
            None => self.socket.send(bytes),
            Some(tls) => tls.write(&mut self.socket, bytes),
        }
    }

    /// Whether bytes that were taken still wait for the socket. `write(&[])` sends them.
    #[inline]
    pub fn has_unflushed(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.has_unflushed())
    }

    /// Makes dropping it reset a TCP connection, so that the server's very next write fails.
    /// After an orderly close its writes succeed for another round trip.
    pub fn reset_on_drop(&self) {
        if let Socket::Tcp(socket) = &self.socket {
            // An orderly close is the fallback.
            let _ = socket2::SockRef::from(socket).set_linger(Some(std::time::Duration::ZERO));
        }
    }

    /// Moves bytes from the front of `out` to the socket until it is full. True if all are gone.
    pub(super) fn flush_from(&mut self, out: &mut Vec<u8>) -> io::Result<bool> {
        let mut sent = 0;
        let result = loop {
            match self.write(&out[sent..]) {
                Ok(0) => break Ok(sent == out.len() && !self.has_unflushed()),
                Ok(len) => sent += len,
                Err(error) => break Err(error),
            }
        };
        out.drain(..sent);
        result
    }
}

impl Source for Stream {
    fn register(&mut self, registry: &Registry, token: Token, on: Interest) -> io::Result<()> {
        self.socket.source().register(registry, token, on)
    }

    fn reregister(&mut self, registry: &Registry, token: Token, on: Interest) -> io::Result<()> {
        self.socket.source().reregister(registry, token, on)
    }

    fn deregister(&mut self, registry: &Registry) -> io::Result<()> {
        self.socket.source().deregister(registry)
    }
}
