//! Listening on, and accepting from, a Unix or TCP socket.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use mio::event::Source;
use mio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use rawbench_protocol::backend::SqlState;
use socket2::{Domain, SockAddr, Socket, Type};

use super::reply;

pub trait NullStream: Read + Write + Source + Send {}
impl NullStream for TcpStream {}
impl NullStream for UnixStream {}

#[derive(Debug)]
enum SocketKind {
    Tcp(TcpListener),
    Unix(UnixListener, PathBuf),
}

#[derive(Debug)]
pub struct Listener {
    kind: SocketKind,
    /// Given up at the file limit, so that a client can be told instead of left waiting.
    spare: Option<File>,
}

impl Listener {
    /// Also gives the address with the port that was chosen.
    pub fn tcp(address: SocketAddr) -> io::Result<(Self, SocketAddr)> {
        let listener = TcpListener::from(listen(&address.into())?);
        let address = listener.local_addr()?;
        Ok((Self { kind: SocketKind::Tcp(listener), spare: spare() }, address))
    }

    /// Replaces a socket that nobody listens on, and removes its own when dropped.
    pub fn unix(path: &Path) -> io::Result<Self> {
        let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
        if is_socket
            && UnixStream::connect(path).is_err_and(|e| e.kind() == ErrorKind::ConnectionRefused)
        {
            std::fs::remove_file(path)?;
        }
        let listener = UnixListener::from(listen(&SockAddr::unix(path)?)?);
        Ok(Self { kind: SocketKind::Unix(listener, path.into()), spare: spare() })
    }

    pub fn source(&mut self) -> &mut dyn Source {
        match &mut self.kind {
            SocketKind::Tcp(listener) => listener,
            SocketKind::Unix(listener, _) => listener,
        }
    }

    /// The next client, or `None` once nobody is waiting. After an error some may be.
    pub fn accept(&mut self) -> io::Result<Option<Box<dyn NullStream>>> {
        loop {
            let error = match self.accept_once() {
                Ok(stream) => return Ok(Some(stream)),
                Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                    match self.turn_away() {
                        Ok(()) => continue,
                        Err(error) => error,
                    }
                }
                Err(error) => error,
            };
            match error.kind() {
                ErrorKind::WouldBlock => return Ok(None),
                ErrorKind::Interrupted | ErrorKind::ConnectionAborted => {}
                _ => return Err(error),
            }
        }
    }

    fn accept_once(&self) -> io::Result<Box<dyn NullStream>> {
        Ok(match &self.kind {
            SocketKind::Tcp(listener) => {
                let (stream, _) = listener.accept()?;
                // This fails only if the client has gone, which the first read will tell.
                let _ = stream.set_nodelay(true);
                Box::new(stream)
            }
            SocketKind::Unix(listener, _) => Box::new(listener.accept()?.0),
        })
    }

    fn turn_away(&mut self) -> io::Result<()> {
        self.spare = None;
        let outcome = self.accept_once().map(|mut stream| {
            let text = "sorry, too many clients already: the null server is at its limit of open \
                        files (ulimit -n)";
            let mut refusal = Vec::new();
            reply::error(&mut refusal, "FATAL", SqlState::TOO_MANY_CONNECTIONS, text);
            let _ = stream.write(&refusal);
        });
        self.spare = spare();
        outcome
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let SocketKind::Unix(_, path) = &self.kind {
            let _ = std::fs::remove_file(path);
        }
    }
}

fn spare() -> Option<File> {
    File::open("/dev/null").ok()
}

/// Asks for the longest backlog that the system allows: thousands of clients connect at once.
fn listen(address: &SockAddr) -> io::Result<OwnedFd> {
    let socket = Socket::new(address.domain(), Type::STREAM, None)?;
    if address.domain() != Domain::UNIX {
        socket.set_reuse_address(true)?;
    }
    socket.set_nonblocking(true)?;
    socket.bind(address)?;
    socket.listen(i32::MAX)?;
    Ok(socket.into())
}
