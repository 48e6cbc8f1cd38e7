//! A server that speaks PostgreSQL's protocol and does no work, so that a client's own ceiling
//! can be measured.

mod backend;
mod connection;
mod prepared;
mod reply;
mod socket;
mod sql;
mod startup;
mod statement;
#[cfg(test)]
mod tests;
mod worker;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use nix::sys::signal::Signal;

use self::socket::Listener;
use self::worker::{Mailbox, NullWorker, WorkerRequest};
use super::affinity;
use super::scratch::{self, Scratch};
use crate::connect::Target;

pub const THREAD_NAME: &str = "null-server";

/// Keeps deadlines far from the end of the clock's range.
const DELAY_MAX: Duration = Duration::from_secs(3600);
const PRIVATE_PORT: u16 = 5432;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Listen {
    /// A Unix socket in a temporary directory of its own.
    Private,
    Unix {
        dir: PathBuf,
        port: u16,
    },
    /// Port 0 takes any that is free.
    Tcp(SocketAddr),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NullOptions {
    pub listen: Listen,
    pub threads: NonZeroUsize,
    /// How long after a request's arrival its reply leaves.
    pub delay: Duration,
    /// The number of branches that it claims to have.
    pub scale: u32,
    /// Where its threads may run.
    pub cpus: Option<Vec<usize>>,
}

impl Default for NullOptions {
    fn default() -> Self {
        let threads = NonZeroUsize::MIN;
        Self { listen: Listen::Private, threads, delay: Duration::ZERO, scale: 1, cpus: None }
    }
}

/// Totals since the server started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct NullStats {
    /// Blocks and autocommit statements that ran to their end. Preparing is not counted, nor are
    /// the queries and the vacuum that precede a run.
    pub transactions: u64,
    pub cpu: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum NullError {
    #[error("the null server cannot listen on {endpoint}: {reason}; choose another -h or -p")]
    Listen { endpoint: String, reason: io::Error },
    #[error(
        "could not create a directory in \"{}\": {reason}; set TMPDIR to a writable one",
        .parent.display()
    )]
    Scratch { parent: PathBuf, reason: io::Error },
    #[error("could not start the null server's threads: {0}")]
    Threads(io::Error),
    #[error("the null server's delay cannot exceed {} s", DELAY_MAX.as_secs())]
    DelayTooLong,
}

/// Serves until it is dropped.
#[derive(Debug)]
pub struct NullServer {
    address: ListenAddress,
    workers: Vec<(Mailbox, JoinHandle<()>)>,
}

impl NullServer {
    /// Clients can connect as soon as this returns.
    pub fn start(options: &NullOptions) -> Result<Self, NullError> {
        if options.delay > DELAY_MAX {
            return Err(NullError::DelayTooLong);
        }
        let (listener, address) = listen(&options.listen)?;
        let workers = (0..options.threads.get()).map(|_| NullWorker::new(options));
        let (mut workers, mailboxes): (Vec<_>, Vec<_>) =
            workers.collect::<io::Result<_>>().map_err(NullError::Threads)?;
        workers[0].accept_for(listener, mailboxes.clone()).map_err(NullError::Threads)?;

        let mut server = Self { address, workers: Vec::new() };
        affinity::start_on(options.cpus.as_deref(), || {
            for (worker, mailbox) in workers.into_iter().zip(mailboxes) {
                let thread = thread::Builder::new().name(THREAD_NAME.into());
                server.workers.push((mailbox, thread.spawn(|| worker.run())?));
            }
            Ok(())
        })
        .map_err(NullError::Threads)?;
        Ok(server)
    }

    pub fn target(&self) -> Target {
        let ListenAddress { host, port, .. } = &self.address;
        let name = Some(String::from("null"));
        Target {
            host: Some(host.clone()),
            port: Some(port.to_string()),
            user: name.clone(),
            dbname: name,
        }
    }

    /// The socket's path, or the address and port.
    pub fn endpoint(&self) -> String {
        self.address.endpoint.clone()
    }

    /// Includes every transaction whose reply a client has seen.
    pub fn stats(&self) -> NullStats {
        let (sender, reports) = mpsc::channel();
        for (mailbox, _) in &self.workers {
            mailbox.post(WorkerRequest::Report(sender.clone()));
        }
        drop(sender);
        reports.iter().fold(NullStats::default(), |total, part| NullStats {
            transactions: total.transactions + part.transactions,
            cpu: total.cpu + part.cpu,
        })
    }
}

impl Drop for NullServer {
    fn drop(&mut self) {
        for (mailbox, thread) in self.workers.drain(..) {
            mailbox.post(WorkerRequest::Stop);
            let _ = thread.join();
        }
    }
}

#[derive(Debug)]
struct ListenAddress {
    host: String,
    port: u16,
    endpoint: String,
    _private_dir: Option<Scratch>,
}

fn listen(on: &Listen) -> Result<(Listener, ListenAddress), NullError> {
    match on {
        Listen::Private => {
            let parent = scratch::preferred_parent();
            let scratch = Scratch::create_in(&parent, Signal::SIGTERM)
                .map_err(|reason| NullError::Scratch { parent, reason })?;
            let (listener, address) = listen_unix(scratch.socket_dir(), PRIVATE_PORT)?;
            Ok((listener, ListenAddress { _private_dir: Some(scratch), ..address }))
        }
        Listen::Unix { dir, port } => listen_unix(dir, *port),
        Listen::Tcp(wanted) => {
            let (listener, bound) = Listener::tcp(*wanted)
                .map_err(|reason| NullError::Listen { endpoint: wanted.to_string(), reason })?;
            let (host, endpoint) = (reachable(bound.ip()).to_string(), bound.to_string());
            Ok((listener, ListenAddress { host, port: bound.port(), endpoint, _private_dir: None }))
        }
    }
}

fn listen_unix(dir: &Path, port: u16) -> Result<(Listener, ListenAddress), NullError> {
    // Clients tell a directory from a host name by its leading slash.
    let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.into());
    let path = super::socket_path(&dir, port);
    let (host, endpoint) = (dir.display().to_string(), path.display().to_string());
    match Listener::unix(&path) {
        Ok(listener) => Ok((listener, ListenAddress { host, port, endpoint, _private_dir: None })),
        Err(reason) => Err(NullError::Listen { endpoint, reason }),
    }
}

fn reachable(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        _ => ip,
    }
}
