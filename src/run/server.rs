//! The server that takes the load, whoever started it.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::{Resolved, SetupError};
use crate::caller::Caller;
use crate::connect::{Connector, Target};
use crate::plan::{ServerPlan, TempServer};
use crate::record::ServerKind;
use crate::server::cluster::{Cluster, ClusterPlan};
use crate::server::init::{self, InitPlan, InitStep};
use crate::server::null::{Listen, NullOptions, NullServer};
use crate::sys::{files, topology};

/// Dropping it stops a server that rawbench started.
pub struct Server {
    pub connector: Connector,
    backing: Backing,
}

enum Backing {
    External,
    Temp {
        cluster: Cluster,
        /// The scale of the tables, until they have been made.
        unfilled: Option<u32>,
    },
    Null {
        _running: NullServer,
    },
}

/// What a server of rawbench's own is sized for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Room {
    pub scale: u32,
    pub clients: u32,
}

impl Room {
    pub fn of(resolved: &Resolved) -> Self {
        Self { scale: resolved.layout.scale, clients: resolved.plan.load.clients.get() }
    }

    pub fn union(self, other: Self) -> Self {
        Self { scale: self.scale.max(other.scale), clients: self.clients.max(other.clients) }
    }
}

impl Server {
    /// A throwaway server comes with its tables filled.
    pub fn start(resolved: &Resolved, caller: &Caller) -> Result<Self, SetupError> {
        let mut server = Self::create(resolved, Room::of(resolved), caller)?;
        server.resume()?;
        Ok(server)
    }

    /// A PostgreSQL of rawbench's own does not run until [`resume`](Self::resume).
    pub fn create(resolved: &Resolved, room: Room, caller: &Caller) -> Result<Self, SetupError> {
        match &resolved.plan.server {
            ServerPlan::External(target) => Ok(Self {
                connector: Connector::resolve(target, caller)?,
                backing: Backing::External,
            }),
            ServerPlan::Temp(temp) => Self::create_temp(temp, resolved.layout.scale, room, caller),
            ServerPlan::Null => {
                // Both ends of each connection are in this process.
                files::raise_limit(2 * u64::from(room.clients))?;
                let server = NullServer::start(&null_options(resolved))?;
                let connector = Connector::local(&server.target(), caller)?;
                Ok(Self { connector, backing: Backing::Null { _running: server } })
            }
        }
    }

    fn create_temp(
        temp: &TempServer,
        scale: u32,
        room: Room,
        caller: &Caller,
    ) -> Result<Self, SetupError> {
        let plan = ClusterPlan {
            bindir: temp.bindir.clone(),
            datadir: temp.datadir.clone(),
            settings: temp.settings.clone(),
            scale: room.scale,
            clients: room.clients,
            cpus: None,
        };
        let cluster = Cluster::create(&plan, caller)?;
        let own = cluster.target();
        let login = temp.login.clone();
        let target =
            Target { user: login.user.or(own.user), dbname: login.dbname.or(own.dbname), ..own };
        let connector = Connector::local(&target, caller)?;
        let unfilled = cluster.is_throwaway().then_some(scale);
        Ok(Self { connector, backing: Backing::Temp { cluster, unfilled } })
    }

    /// Starts a PostgreSQL of rawbench's own unless it runs, and the first time fills a throwaway.
    pub fn resume(&mut self) -> Result<(), SetupError> {
        let Backing::Temp { cluster, unfilled } = &mut self.backing else { return Ok(()) };
        cluster.start()?;
        if let Some(scale) = unfilled.take() {
            let (bindir, sizing) = (cluster.bindir().display(), cluster.sizing());
            self.connector
                .caller()
                .note(format!("started a throwaway server from {bindir}: {sizing}"));
            let mut plan = InitPlan { quiet: true, ..InitPlan::new(scale) };
            // A new cluster has no tables, and dropping them would print a notice for each.
            plan.steps.retain(|&step| step != InitStep::DropTables);
            init::run(&plan, &self.connector)?;
        }
        Ok(())
    }

    /// Shuts a PostgreSQL of rawbench's own down cleanly, if it runs.
    pub fn pause(&mut self) -> Result<(), SetupError> {
        match &mut self.backing {
            Backing::Temp { cluster, .. } => Ok(cluster.stop()?),
            _ => Ok(()),
        }
    }

    pub fn kind(&self) -> ServerKind {
        match self.backing {
            Backing::External => ServerKind::External,
            Backing::Temp { .. } => ServerKind::Temp,
            Backing::Null { .. } => ServerKind::Null,
        }
    }

    /// The PostgreSQL that rawbench started, if it did.
    pub fn cluster(&self) -> Option<&Cluster> {
        match &self.backing {
            Backing::Temp { cluster, .. } => Some(cluster),
            _ => None,
        }
    }
}

/// The null server keeps off the CPUs of pinned loops, if there are others.
fn null_options(resolved: &Resolved) -> NullOptions {
    let loops = &resolved.layout.loops;
    let allowed = topology::allowed_cpus().into_iter().map(|cpu| cpu.number);
    let spare: Vec<_> = allowed.filter(|&number| !loops.contains(&Some(number))).collect();
    // Only Linux can confine a server.
    let is_confined = cfg!(target_os = "linux") && loops.iter().any(Option::is_some);
    NullOptions {
        listen: Listen::Private,
        threads: NonZeroUsize::new(loops.len().min(spare.len())).unwrap_or(NonZeroUsize::MIN),
        delay: Duration::ZERO,
        scale: resolved.layout.scale,
        cpus: Some(spare).filter(|spare| is_confined && !spare.is_empty()),
    }
}
