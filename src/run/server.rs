//! The server that takes the load, whoever started it.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::{Resolved, SetupError};
use crate::connect::{Connector, Target};
use crate::console;
use crate::interrupt::Interrupt;
use crate::plan::{ServerPlan, TempServer};
use crate::record::ServerKind;
use crate::server::cluster::{Cluster, ClusterPlan};
use crate::server::init::{self, InitPlan};
use crate::server::null::{Listen, NullOptions, NullServer};
use crate::sys::{files, topology};

/// Dropping it stops a server that rawbench started.
pub struct Server {
    pub connector: Connector,
    backing: Backing,
}

enum Backing {
    External,
    Temp(Cluster),
    Null { _running: NullServer },
}

impl Server {
    /// A throwaway server comes with its tables filled.
    pub fn start(resolved: &Resolved, interrupt: &Interrupt) -> Result<Self, SetupError> {
        let name = console::program();
        match &resolved.plan.server {
            ServerPlan::External(target) => Ok(Self {
                connector: Connector::resolve(target, name, interrupt)?,
                backing: Backing::External,
            }),
            ServerPlan::Temp(temp) => Self::start_temp(temp, resolved, interrupt),
            ServerPlan::Null => {
                // Both ends of each connection are in this process.
                files::raise_limit(2 * u64::from(resolved.plan.load.clients.get()))?;
                let server = NullServer::start(&null_options(resolved))?;
                let connector = Connector::local(&server.target(), name, interrupt)?;
                Ok(Self { connector, backing: Backing::Null { _running: server } })
            }
        }
    }

    fn start_temp(
        temp: &TempServer,
        resolved: &Resolved,
        interrupt: &Interrupt,
    ) -> Result<Self, SetupError> {
        let scale = resolved.layout.scale;
        let plan = ClusterPlan {
            bindir: temp.bindir.clone(),
            datadir: temp.datadir.clone(),
            settings: temp.settings.clone(),
            scale,
            clients: resolved.plan.load.clients.get(),
            cpus: None,
        };
        let mut cluster = Cluster::create(&plan, interrupt)?;
        cluster.start()?;
        let own = cluster.target();
        let login = temp.login.clone();
        let target =
            Target { user: login.user.or(own.user), dbname: login.dbname.or(own.dbname), ..own };
        let connector = Connector::local(&target, console::program(), interrupt)?;
        if cluster.is_throwaway() {
            let (bindir, sizing) = (cluster.bindir().display(), cluster.sizing());
            console::note(format_args!("started a throwaway server from {bindir}: {sizing}"));
            init::run(&InitPlan { quiet: true, ..InitPlan::new(scale) }, &connector)?;
        }
        Ok(Self { connector, backing: Backing::Temp(cluster) })
    }

    pub fn kind(&self) -> ServerKind {
        match self.backing {
            Backing::External => ServerKind::External,
            Backing::Temp(_) => ServerKind::Temp,
            Backing::Null { .. } => ServerKind::Null,
        }
    }

    /// The PostgreSQL that rawbench started, if it did.
    pub fn cluster(&self) -> Option<&Cluster> {
        match &self.backing {
            Backing::Temp(cluster) => Some(cluster),
            _ => None,
        }
    }
}

/// The null server keeps off the CPUs of pinned loops, if there are others.
fn null_options(resolved: &Resolved) -> NullOptions {
    let loops = &resolved.layout.loops;
    let allowed = topology::allowed_cpus().into_iter().map(|cpu| cpu.number);
    let spare: Vec<_> = allowed.filter(|&number| !loops.contains(&Some(number))).collect();
    NullOptions {
        listen: Listen::Private,
        threads: NonZeroUsize::new(loops.len().min(spare.len())).unwrap_or(NonZeroUsize::MIN),
        delay: Duration::ZERO,
        scale: resolved.layout.scale,
        cpus: Some(spare).filter(|spare| !spare.is_empty()),
    }
}
