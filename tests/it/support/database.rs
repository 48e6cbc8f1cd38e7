//! A database that belongs to one test.

use std::ffi::OsStr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rawbench::caller::Caller;
use rawbench::connect::{Connector, Session, Target};

use super::{Program, Server, pgbench, psql, rawbench, tools_bindir};

const QUERY_DEADLINE: Duration = Duration::from_secs(120);

/// Holds no connection of its own, so tests can count the server's. Every query helper opens a
/// new one.
pub struct Database {
    target: Target,
    /// The cluster's `postgres` database.
    maintenance: Target,
}

impl Database {
    /// An empty database on the shared cluster.
    pub fn new() -> Self {
        Server::shared().database()
    }

    /// A database on the shared cluster, with pgbench's tables.
    pub fn with_tables(scale: u32) -> Self {
        Self::new().init(scale)
    }

    pub(super) fn create(maintenance: Target) -> Self {
        static CREATED: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", CREATED.fetch_add(1, Ordering::Relaxed));
        // Nobody can be connected to template0, which would block the copy.
        let create = format!("create database {name} template template0");
        connector(&maintenance).session().unwrap().execute(&create).unwrap();
        Self { target: Target { dbname: Some(name), ..maintenance.clone() }, maintenance }
    }

    /// Has pgbench create its tables.
    pub fn init(self, scale: u32) -> Self {
        let pgbench = Program::new(tools_bindir().join("pgbench")).against(&self.target());
        pgbench.args(["-i", "-q", "-s", &scale.to_string()]).run().assert_success();
        self
    }

    pub fn name(&self) -> &str {
        self.target.dbname.as_deref().unwrap()
    }

    /// Over the Unix socket.
    pub fn target(&self) -> Target {
        self.target.clone()
    }

    /// Over loopback, on a server that listens there.
    pub fn tcp_target(&self) -> Target {
        Target { host: Some("127.0.0.1".into()), ..self.target() }
    }

    pub fn connector(&self) -> Connector {
        connector(&self.target)
    }

    pub fn session(&self) -> Session {
        let mut session = self.connector().session().unwrap();
        session.set_timeout(Some(QUERY_DEADLINE));
        session
    }

    pub fn rawbench(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Program {
        rawbench(args).against(&self.target)
    }

    pub fn pgbench(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Program {
        pgbench(args).against(&self.target)
    }

    pub fn psql(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Program {
        psql(args).against(&self.target)
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.rows(sql);
    }

    /// SQL NULL is the text `NULL`.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Vec<String>> {
        let text = |value: Option<String>| value.unwrap_or_else(|| "NULL".into());
        match self.session().query(sql) {
            Ok(rows) => rows.into_iter().map(|row| row.into_iter().map(text).collect()).collect(),
            Err(error) => panic!("{sql}: {error}"),
        }
    }

    /// The only value of the only row.
    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        let mut values = self.rows(sql).concat();
        assert_eq!(values.len(), 1, "{sql} gave {values:?}");
        values.remove(0)
    }

    #[track_caller]
    pub fn number(&self, sql: &str) -> i64 {
        self.value(sql).parse().unwrap()
    }

    /// `select count(*) from {from}`
    #[track_caller]
    pub fn count(&self, from: &str) -> u64 {
        self.number(&format!("select count(*) from {from}")) as u64
    }
}

fn connector(target: &Target) -> Connector {
    Connector::local(target, &Caller::default()).unwrap()
}

impl Drop for Database {
    /// Only saves disk space, so it is skipped if a test has left sessions or stopped the server.
    fn drop(&mut self) {
        let Ok(mut session) = connector(&self.maintenance).session() else { return };
        let _ = session.execute("set statement_timeout = '1s'");
        let _ = session.execute(&format!("drop database {}", self.name()));
    }
}
