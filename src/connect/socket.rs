//! A non-blocking socket of either family.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;

use mio::event::Source;
use mio::net::{TcpStream, UnixStream};
use rustix::net::{RecvFlags, SendFlags};

/// The outcome of one read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Received {
    pub len: usize,
    /// The socket came up short and no decrypted bytes wait: epoll and kqueue will report more.
    pub drained: bool,
    /// The socket itself said so, which mio's poll(2) backend needs before it reports more.
    pub would_block: bool,
}

pub(super) enum Socket {
    Tcp(TcpStream),
    Unix(UnixStream),
}

impl Socket {
    pub(super) fn source(&mut self) -> &mut dyn Source {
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

    #[inline(always)]
    pub(super) fn receive(&mut self, buf: &mut [u8]) -> io::Result<Received> {
        let blocked = Received { len: 0, drained: true, would_block: true };
        attempt(
            blocked,
            #[inline(always)]
            || {
                let len = match self {
                    Self::Tcp(socket) => socket.try_io(|| recv(&socket, buf)),
                    Self::Unix(socket) => socket.try_io(|| recv(&socket, buf)),
                }?;
                if len == 0 && !buf.is_empty() {
                    return Err(closed());
                }
                Ok(Received { len, drained: len < buf.len(), would_block: false })
            },
        )
    }

    #[inline(always)]
    pub(super) fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        attempt(
            0,
            #[inline(always)]
            || match self {
                Self::Tcp(socket) => socket.try_io(|| send(&socket, bytes)),
                Self::Unix(socket) => socket.try_io(|| send(&socket, bytes)),
            },
        )
    }

    #[cfg(feature = "tls")]
    pub(super) fn send_vectored(&mut self, parts: &[io::IoSlice<'_>]) -> io::Result<usize> {
        use std::io::Write;
        attempt(0, || match self {
            Self::Tcp(socket) => socket.write_vectored(parts),
            Self::Unix(socket) => socket.write_vectored(parts),
        })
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

/// Gives `blocked` if the call would block.
#[inline(always)]
fn attempt<T>(blocked: T, mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(blocked),
            result => return result,
        }
    }
}

#[cold]
pub(super) fn closed() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the server closed the connection unexpectedly")
}
