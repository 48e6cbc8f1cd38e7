//! One address at which a server may be listening.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::{fmt, io};

use socket2::{Domain, SockAddr, TcpKeepalive, Type};

use super::settings::{HostSpec, Password, TcpSettings};
use super::socket::Socket;

pub(super) struct Endpoint {
    /// The name that a certificate must bear. Empty if only an address was given.
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) address: Address,
    pub(super) password: Option<Password>,
    pub(super) password_file: Option<PathBuf>,
}

pub(super) enum Address {
    Tcp(SocketAddr),
    /// A path, or `@` and a name in Linux's abstract namespace.
    Unix(String),
    /// Why the name has no address. It matters only if no earlier host answers.
    Unresolved(String),
}

pub(super) enum OpenError {
    Unresolved(String),
    Unreachable(io::Error),
}

impl Endpoint {
    pub(super) fn new(host: &HostSpec, address: Address) -> Self {
        let HostSpec { name, port, password, password_file, .. } = host.clone();
        Self { host: name, port, address, password, password_file }
    }

    /// What libpq's `host` must be to get here.
    pub(super) fn libpq_host(&self) -> String {
        match &self.address {
            Address::Unix(path) => path.rsplit_once('/').map_or(&**path, |(dir, _)| dir).into(),
            Address::Tcp(address) if self.host.is_empty() => address.ip().to_string(),
            _ => self.host.clone(),
        }
    }

    pub(super) fn is_unix(&self) -> bool {
        matches!(self.address, Address::Unix(_))
    }

    pub(super) fn is_loopback(&self) -> bool {
        self.is_unix() || self.ip().is_some_and(|ip| ip.is_loopback())
    }

    pub(super) fn ip(&self) -> Option<IpAddr> {
        if let Address::Tcp(at) = self.address { Some(at.ip().to_canonical()) } else { None }
    }

    /// `host:port`, or the socket's path.
    pub(super) fn label(&self) -> String {
        match &self.address {
            Address::Unix(path) => path.clone(),
            Address::Tcp(address) if self.host.is_empty() => address.to_string(),
            _ if self.host.contains(':') => format!("[{}]:{}", self.host, self.port),
            _ => format!("{}:{}", self.host, self.port),
        }
    }

    /// Starts to connect. `None` if the listen queue is full, and so nothing is under way.
    pub(super) fn open(&self, tcp: &TcpSettings) -> Result<Option<Socket>, OpenError> {
        let opened = match &self.address {
            Address::Tcp(address) => open_tcp(*address, tcp),
            Address::Unix(path) => open_unix(path),
            Address::Unresolved(reason) => return Err(OpenError::Unresolved(reason.clone())),
        };
        match opened {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            opened => opened.map(Some).map_err(OpenError::Unreachable),
        }
    }
}

/// In libpq's words.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        match &self.address {
            Address::Unix(path) => write!(f, "on socket \"{path}\""),
            Address::Tcp(at) if host.is_empty() => write!(f, "at \"{}\", port {port}", at.ip()),
            Address::Tcp(at) if *host != at.ip().to_string() => {
                write!(f, "at \"{host}\" ({}), port {port}", at.ip())
            }
            _ => write!(f, "at \"{host}\", port {port}"),
        }
    }
}

fn open_unix(path: &str) -> io::Result<Socket> {
    let path = path.strip_prefix('@').map_or_else(|| path.to_owned(), |name| format!("\0{name}"));
    let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.connect(&SockAddr::unix(path)?)?;
    Ok(Socket::Unix(mio::net::UnixStream::from_std(socket.into())))
}

fn open_tcp(address: SocketAddr, settings: &TcpSettings) -> io::Result<Socket> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.set_tcp_nodelay(true)?;
    if settings.keepalives {
        let mut keepalive = TcpKeepalive::new();
        if let Some(idle) = settings.keepalives_idle {
            keepalive = keepalive.with_time(idle);
        }
        if let Some(interval) = settings.keepalives_interval {
            keepalive = keepalive.with_interval(interval);
        }
        if let Some(count) = settings.keepalives_count {
            keepalive = keepalive.with_retries(count);
        }
        socket.set_tcp_keepalive(&keepalive)?;
    }
    // As in libpq, this has no effect elsewhere.
    if settings.user_timeout.is_some() {
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(settings.user_timeout)?;
    }
    match socket.connect(&address.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(Socket::Tcp(mio::net::TcpStream::from_std(socket.into()))),
    }
}
