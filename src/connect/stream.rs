//! A connection's bytes, with or without TLS.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;

use mio::event::Source;
use mio::net::{TcpStream, UnixStream};
use mio::{Interest, Registry, Token};

use rustix::net::{RecvFlags, SendFlags};

use super::tls;

/// The outcome of one [`Stream::read`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Received {
    pub len: usize,
    /// The socket came up short and no decrypted bytes wait: epoll and kqueue will report more.
    pub drained: bool,
    /// The socket itself said so, which mio's poll(2) backend needs before it reports more.
    pub would_block: bool,
}

/// A non-blocking connection.
pub struct Stream {
    pub(super) socket: Socket,
    pub(super) tls: Option<Box<tls::Channel>>,
}

impl Stream {
    /// Without TLS, exactly one `recv`. The end of the stream is [`ErrorKind::UnexpectedEof`].
    #[inline]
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

pub(super) enum Socket {
    Tcp(TcpStream),
    Unix(UnixStream),
}

impl Socket {
    fn source(&mut self) -> &mut dyn Source {
        match self {
            Self::Tcp(socket) => socket,
            Self::Unix(socket) => socket,
        }
    }

    /// Whether a non-blocking connect has finished.
    pub(super) fn is_connected(&self) -> io::Result<bool> {
        let Self::Tcp(socket) = self else { return Ok(true) };
        // In this order, a failure between the two calls is not mistaken for progress.
        let connected = socket.peer_addr().is_ok();
        socket.take_error()?.map_or(Ok(connected), Err)
    }

    #[inline]
    pub(super) fn receive(&mut self, buf: &mut [u8]) -> io::Result<Received> {
        let len = attempt(|| match self {
            Self::Tcp(socket) => socket.try_io(|| recv(&socket, buf)),
            Self::Unix(socket) => socket.try_io(|| recv(&socket, buf)),
        })?;
        match len {
            Some(0) if !buf.is_empty() => Err(closed()),
            Some(len) => Ok(Received { len, drained: len < buf.len(), would_block: false }),
            None => Ok(Received { len: 0, drained: true, would_block: true }),
        }
    }

    #[inline]
    pub(super) fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let len = attempt(|| match self {
            Self::Tcp(socket) => socket.try_io(|| send(&socket, bytes)),
            Self::Unix(socket) => socket.try_io(|| send(&socket, bytes)),
        })?;
        Ok(len.unwrap_or(0))
    }

    #[cfg(feature = "tls")]
    pub(super) fn send_vectored(&mut self, parts: &[io::IoSlice<'_>]) -> io::Result<usize> {
        use std::io::Write;
        let len = attempt(|| match self {
            Self::Tcp(socket) => socket.write_vectored(parts),
            Self::Unix(socket) => socket.write_vectored(parts),
        })?;
        Ok(len.unwrap_or(0))
    }
}

// These two go straight to the kernel. In a process with threads, libc wraps each call in two
// atomic operations for thread cancellation, which nothing here uses.
#[inline]
fn recv(socket: impl AsFd, buf: &mut [u8]) -> io::Result<usize> {
    Ok(rustix::net::recv(socket, buf, RecvFlags::empty())?.0)
}

/// Rust programs ignore SIGPIPE, so a closed peer is an error like any other.
#[inline]
fn send(socket: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    Ok(rustix::net::send(socket, bytes, SendFlags::empty())?)
}

/// `None` if the call would block.
#[inline]
fn attempt(mut call: impl FnMut() -> io::Result<usize>) -> io::Result<Option<usize>> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            result => return result.map(Some),
        }
    }
}

#[cold]
pub(super) fn closed() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the server closed the connection unexpectedly")
}
