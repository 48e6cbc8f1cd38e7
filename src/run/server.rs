//! The server that takes the load, whoever started it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use super::{Resolved, SetupError};
use crate::caller::Caller;
use crate::connect::{Connector, Target};
use crate::plan::{ServerPlan, SetupPlan, TempServer, Vacuum};
use crate::record::{ServerKind, Warning};
use crate::server::cluster::{Cluster, ClusterPlan};
use crate::server::filling::Filling;
use crate::server::init::{self, InitError};
use crate::server::null::{Listen, NullOptions, NullServer};
use crate::server::session_settings;
use crate::sys::{files, topology};

/// Dropping it stops a server that rawbench started.
pub struct Server {
    pub connector: Connector,
    /// About settings that have no effect. They have been shown, and belong in the record.
    pub warnings: Vec<Warning>,
    backing: Backing,
    /// What [`resume`](Self::resume) has yet to do.
    pending: SetupPlan,
}

enum Backing {
    External,
    Temp {
        cluster: Cluster,
        /// What a throwaway is to be filled with, until it has been.
        unfilled: Option<Filling>,
    },
    Null {
        _running: NullServer,
    },
}

/// Whether pgbench's tables are created on a throwaway server, and vacuumed on any.
pub(super) fn wants_pgbench_tables(resolved: &Resolved) -> bool {
    resolved.workload.uses_pgbench_tables()
        || resolved.plan.vacuum == Vacuum::AllTables
        || resolved.plan.load.policies.assumes_pgbench_tables
}

/// What a server of rawbench's own is sized for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Room {
    pub scale: u32,
    pub clients: u32,
}

impl Room {
    pub fn of(resolved: &Resolved) -> Self {
        let load = &resolved.plan.load;
        Self { scale: resolved.layout.scale, clients: load.clients.get().saturating_add(load.idle) }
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
        let mut pending = resolved.plan.setup.clone();
        let (connector, backing) = match &resolved.plan.server {
            ServerPlan::External(target) => {
                (Connector::resolve(target, caller)?, Backing::External)
            }
            ServerPlan::Temp(temp) => create_temp(temp, resolved, room, caller)?,
            ServerPlan::Null => {
                // Both ends of each connection are in this process.
                files::raise_limit(2 * u64::from(room.clients))?;
                let server = NullServer::start(&null_options(resolved))?;
                // It has no tables to set up.
                pending = SetupPlan::default();
                (Connector::local(&server.target(), caller)?, Backing::Null { _running: server })
            }
        };
        Ok(Self { connector, warnings: Vec::new(), backing, pending })
    }

    /// Starts a PostgreSQL of rawbench's own unless it runs. The first time, it fills a throwaway,
    /// and on any server applies `--set` and `--setup`.
    pub fn resume(&mut self) -> Result<(), SetupError> {
        let SetupPlan { files, session_settings } = std::mem::take(&mut self.pending);
        if let Backing::Temp { cluster, unfilled } = &mut self.backing {
            cluster.start()?;
            if let Some(filling) = unfilled.take() {
                return Ok(filling.fill(cluster, &files, &self.connector)?);
            }
        }
        if !session_settings.is_empty() {
            self.warnings = session_settings::apply(&mut self.connector, &session_settings)?;
            self.warnings.iter().for_each(|warning| self.connector.caller().warn(warning.clone()));
        }
        if !files.is_empty() {
            // psql cannot ask for a password, or tell which of several hosts was chosen.
            self.connector.session()?;
            let bindir = self.cluster().map(Cluster::bindir);
            init::run_files(&files, bindir, &self.connector).map_err(InitError::from)?;
        }
        Ok(())
    }

    /// Has the next [`resume`](Self::resume) run these set-up files, in place of any it would run.
    pub fn set_up_next(&mut self, files: &[PathBuf]) {
        self.pending.files = files.to_vec();
    }

    /// Whether one's set-up changes the other's database.
    pub fn shares_database_with(&self, other: &Self) -> bool {
        match (&self.backing, &other.backing) {
            (Backing::External, Backing::External) => {
                self.connector.has_database_of(&other.connector)
            }
            (Backing::Temp { cluster: ours, .. }, Backing::Temp { cluster: theirs, .. }) => {
                ours.datadir() == theirs.datadir()
            }
            _ => false,
        }
    }

    /// Fills the throwaway servers that have set-up files, one at a time, and then gives all
    /// throwaways the buffers that the largest needs. None is running afterwards.
    pub fn size_alike<'a>(
        servers: impl IntoIterator<Item = &'a mut Self>,
    ) -> Result<(), SetupError> {
        let mut clusters = Vec::new();
        for server in servers {
            if server.cluster().is_some_and(Cluster::is_throwaway)
                && !server.pending.files.is_empty()
            {
                server.resume()?;
                server.pause()?;
            }
            if let Backing::Temp { cluster, .. } = &mut server.backing {
                clusters.push(cluster);
            }
        }
        let data_bytes = clusters.iter().map(|cluster| cluster.data_bytes()).max().unwrap_or(0);
        clusters.into_iter().for_each(|cluster| cluster.make_room(data_bytes));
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

fn create_temp(
    temp: &TempServer,
    resolved: &Resolved,
    room: Room,
    caller: &Caller,
) -> Result<(Connector, Backing), SetupError> {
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
    let filling = Filling {
        scale: resolved.layout.scale,
        has_pgbench_tables: wants_pgbench_tables(resolved),
    };
    let unfilled = cluster.is_throwaway().then_some(filling);
    Ok((Connector::local(&target, caller)?, Backing::Temp { cluster, unfilled }))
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
