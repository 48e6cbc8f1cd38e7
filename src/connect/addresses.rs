//! The addresses of the hosts, and looking their names up again without blocking.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;
use std::{io, thread};

use super::endpoint::{Address, Endpoint};
use super::settings::HostSpec;

/// Keeps a crowd of redialling clients from flooding the name server.
const LOOKUP_PAUSE: Duration = Duration::from_millis(100);

/// For each host, its addresses in the order to try them.
type Endpoints = Vec<Vec<Arc<Endpoint>>>;

pub(super) struct Addresses {
    endpoints: Arc<RwLock<Endpoints>>,
    /// Wakes the thread that looks names up. `None` if no host has a name.
    resolver: Option<SyncSender<()>>,
}

impl Addresses {
    /// Blocks for as long as the name server does.
    pub(super) fn resolve(hosts: Vec<HostSpec>) -> io::Result<Self> {
        Self::resolve_with(hosts, |name, port| Ok((name, port).to_socket_addrs()?.collect()))
    }

    fn resolve_with(
        hosts: Vec<HostSpec>,
        look_up: impl Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + 'static,
    ) -> io::Result<Self> {
        let find = move |host: &HostSpec| match fixed_addresses(host) {
            Some(addresses) => Ok(addresses),
            None => match look_up(&host.name, host.port).map_err(|error| error.to_string())? {
                found if found.is_empty() => Err("the name has no address".into()),
                found => Ok(found.into_iter().map(Address::Tcp).collect()),
            },
        };
        let at_first = hosts.iter().map(|host| {
            endpoints(host, find(host).unwrap_or_else(|reason| vec![Address::Unresolved(reason)]))
        });
        let current = Arc::new(RwLock::new(at_first.collect::<Endpoints>()));
        if hosts.iter().all(|host| fixed_addresses(host).is_some()) {
            return Ok(Self { endpoints: current, resolver: None });
        }
        let (resolver, requests) = mpsc::sync_channel(1);
        let addresses = Self { endpoints: current.clone(), resolver: Some(resolver) };
        thread::Builder::new().name("resolver".into()).spawn(move || {
            for () in requests {
                for (index, host) in hosts.iter().enumerate() {
                    // While the name server is out, the old addresses are the best there are.
                    let Ok(found) = find(host) else { continue };
                    current.write().unwrap_or_else(PoisonError::into_inner)[index] =
                        endpoints(host, found);
                }
                thread::sleep(LOOKUP_PAUSE);
            }
        })?;
        Ok(addresses)
    }

    pub(super) fn current(&self) -> Endpoints {
        self.endpoints.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Returns at once. A later dial gets the answer, and so follows a failover through DNS.
    pub(super) fn resolve_again(&self) {
        if let Some(resolver) = &self.resolver {
            // If it fails, a request is waiting already.
            let _ = resolver.try_send(());
        }
    }
}

/// `None` if it takes a name server to tell.
fn fixed_addresses(host: &HostSpec) -> Option<Vec<Address>> {
    if let Some(directories) = host.socket_directories() {
        let socket_in = |directory| Address::Unix(format!("{directory}/.s.PGSQL.{}", host.port));
        return Some(directories.into_iter().map(socket_in).collect());
    }
    let ip = host.address.or(host.name.parse::<IpAddr>().ok())?;
    Some(vec![Address::Tcp((ip, host.port).into())])
}

fn endpoints(host: &HostSpec, addresses: Vec<Address>) -> Vec<Arc<Endpoint>> {
    addresses.into_iter().map(|address| Arc::new(Endpoint::new(host, address))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_a_name_that_moves_and_outlasts_its_name_server() {
        let (name, port) = ("db.test".into(), 5432);
        let host = HostSpec { name, address: None, port, password: None, password_file: None };
        let (answer, answers) = mpsc::sync_channel::<Option<IpAddr>>(0);
        let look_up = move |_: &str, port| {
            let ip = answers.recv().ok().flatten().ok_or(io::ErrorKind::TimedOut)?;
            Ok(vec![(ip, port).into()])
        };
        let (old, new) = (Some([127, 0, 0, 1].into()), Some([127, 0, 0, 2].into()));
        let resolving = thread::spawn(|| Addresses::resolve_with(vec![host], look_up));
        answer.send(old).unwrap();
        let addresses = resolving.join().unwrap().unwrap();
        // Each answer is taken only after the one before it has been dealt with.
        let after = |answers: [Option<IpAddr>; 2]| {
            for ip in answers {
                addresses.resolve_again();
                answer.send(ip).unwrap();
            }
            addresses.current()[0][0].ip()
        };
        assert_eq!(after([None, None]), old);
        assert_eq!(after([new, None]), new);
    }
}
