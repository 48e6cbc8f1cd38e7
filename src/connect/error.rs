//! Why there is no connection, in one line.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use rawbench_protocol::ProtocolError;
use rawbench_protocol::backend::{Diagnostic, SqlState};
use rawbench_protocol::login::LoginError;

use super::endpoint::Endpoint;
use super::os_error::os_words;
use super::settings::SettingsError;
use super::tls::TlsError;
use crate::interrupt::Interrupted;

const INVALID_PASSWORD: SqlState = SqlState(*b"28P01");

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The settings are wrong, so nothing was tried.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Failed(Attempts),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// This machine lacks a resource, such as a thread or a file descriptor.
    #[error("could not start to connect: {0}")]
    Local(io::Error),
}

impl From<io::Error> for ConnectError {
    fn from(error: io::Error) -> Self {
        Self::Local(error)
    }
}

impl ConnectError {
    /// The code of the last error that a server sent.
    pub fn code(&self) -> Option<SqlState> {
        self.causes().rev().find_map(Cause::diagnostic).map(|diagnostic| diagnostic.code)
    }

    pub(super) fn needs_password(&self) -> bool {
        matches!(self.causes().next_back(), Some(Cause::Login(LoginError::PasswordNeeded)))
    }

    fn causes(&self) -> impl DoubleEndedIterator<Item = &Cause> {
        let attempts = if let Self::Failed(attempts) = self { &attempts.0[..] } else { &[] };
        attempts.iter().map(|(_, cause)| cause)
    }
}

/// Why one attempt at one address failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("{0}; check the host name")]
    Unresolved(String),
    #[error("{}", os_words(.0))]
    Unreachable(io::Error),
    #[error("timeout expired after {} s; check the server, or raise connect_timeout", .0.as_secs())]
    TimedOut(Duration),
    #[error("the listen queue stayed full for {} s; raise connect_timeout", .0.as_secs())]
    QueueFull(Duration),
    #[error(
        "the server closed the connection during login; see its log, and check that it is PostgreSQL"
    )]
    Closed,
    #[error("the server closed the connection in the middle of a message; see its log")]
    Truncated,
    #[error("{}", os_words(.0))]
    Io(io::Error),
    #[error("what answered is not PostgreSQL; check the host and port")]
    NotPostgres,
    #[error(
        "the server does not support SSL, which sslmode demands; set ssl=on there, or use sslmode=prefer"
    )]
    TlsDeclined,
    /// Its text is not shown: nothing has proved yet who sent it.
    #[error("the server sent an error response during the SSL exchange; see its log")]
    ErrorBeforeTls,
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("sslcertmode=require, but there is no client certificate or the server asked for none")]
    NoCertificateSent,
    #[error("the server does not run as \"{0}\", which requirepeer demands")]
    WrongPeer(String),
    #[error(transparent)]
    Login(#[from] LoginError),
}

impl Cause {
    pub(super) fn diagnostic(&self) -> Option<&Diagnostic> {
        match self {
            Self::Login(LoginError::Rejected(it) | LoginError::NotStarted(it)) => Some(it),
            _ => None,
        }
    }

    fn remedy(&self) -> Option<&'static str> {
        let Self::Unreachable(error) = self else { return None };
        Some(match error.raw_os_error()? {
            libc::EMFILE | libc::ENFILE => "use fewer clients, or raise the limit (ulimit -n)",
            libc::EADDRNOTAVAIL => "check the address, and that local ports have not run out",
            libc::EACCES => "check the permissions of the socket and its directory",
            _ => "is the server running and listening there? Check -h and -p",
        })
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        match error.kind() {
            UnexpectedEof | ConnectionReset | BrokenPipe => Self::Closed,
            _ => Self::Io(error),
        }
    }
}

impl From<ProtocolError> for Cause {
    fn from(error: ProtocolError) -> Self {
        Self::Login(error.into())
    }
}

/// Every attempt that one dial made, in order.
#[derive(Default)]
pub struct Attempts(Vec<(Arc<Endpoint>, Cause)>);

impl Attempts {
    pub(super) fn push(&mut self, endpoint: Arc<Endpoint>, cause: Cause) {
        self.0.push((endpoint, cause));
    }

    pub(super) fn last_cause(&self) -> Option<String> {
        self.0.last().map(|(_, cause)| cause.to_string().replace(char::is_control, " "))
    }
}

impl fmt::Display for Attempts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        for (endpoint, cause) in &self.0 {
            let mut part = format!("connection to server {endpoint} failed: {cause}");
            if cause.diagnostic().is_some_and(|diagnostic| diagnostic.code == INVALID_PASSWORD)
                && let Some(path) = &endpoint.password_file
            {
                part += &format!("; password retrieved from file \"{}\"", path.display());
            }
            // Trying with and without TLS often gets the same answer twice.
            if !parts.contains(&part) {
                parts.push(part);
            }
        }
        parts.extend(self.0.last().and_then(|(_, cause)| cause.remedy()).map(String::from));
        f.write_str(&parts.join("; ").replace(char::is_control, " "))
    }
}

impl fmt::Debug for Attempts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Attempts {}
