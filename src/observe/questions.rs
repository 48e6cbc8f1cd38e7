//! What the extra connection asks the server.

use std::time::Duration;

use super::process::Process;
use crate::connect::{ConnectError, Connector, Session, SessionError};
use crate::record::{ServerBuild, Waits};

const APPLICATION_NAME: &str = "rawbench observer";
const ANSWER_PATIENCE: Duration = Duration::from_secs(30);

/// Settings of free text whose values may be stored. Any other could hold a password, as
/// `primary_conninfo`, `archive_command` and those of extensions do.
const HARMLESS_TEXT: &str = "^(lc_.*|.*_preload_libraries|.*_encoding|datestyle|.*timezone|\
    search_path|default_table.*|temp_tablespaces|default_text_search_config|listen_addresses|\
    synchronous_standby_names|wal_consistency_checking|debug_io_direct|log_destination)$";

/// Each reads as the reason after "wait events were not sampled: ".
#[derive(Debug, thiserror::Error)]
pub enum ViewError {
    #[error("the extra connection failed: {0}")]
    Connect(#[from] ConnectError),
    #[error("the extra connection's query failed: {0}")]
    Query(#[from] SessionError),
    #[error("the server did not answer the extra connection")]
    Silent,
    #[error("no thread could be started: {0}")]
    Thread(std::io::Error),
    #[error("a pooler or proxy hides which backends serve this run")]
    Pooler,
    #[error("with -C no backend lasts long enough")]
    NoLastingBackends,
    #[error("servers before 9.6 have none")]
    TooOld,
    #[error("the server does not show this run's backends to the extra connection")]
    Hidden,
}

pub struct Questions {
    session: Session,
}

impl Questions {
    pub fn connect(connector: &Connector) -> Result<Self, ViewError> {
        let mut session = connector.with_application_name(APPLICATION_NAME).session()?;
        session.set_timeout(Some(ANSWER_PATIENCE));
        session.set_quiet(true);
        Ok(Self { session })
    }

    /// NULL is empty.
    fn rows<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>, ViewError> {
        let rows = self.session.query(sql)?.into_iter().map(|row| {
            let row: [_; N] = row.try_into().map_err(|_| ViewError::Hidden)?;
            Ok(row.map(Option::unwrap_or_default))
        });
        rows.collect()
    }

    fn row<const N: usize>(&mut self, sql: &str) -> Result<[String; N], ViewError> {
        self.rows(sql)?.pop().ok_or(ViewError::Hidden)
    }

    pub fn build(&mut self) -> Result<ServerBuild, ViewError> {
        let sql = format!(
            "select name, case when vartype <> 'string' or name ~* '{HARMLESS_TEXT}' \
                 then current_setting(name) else '(hidden)' end \
             from pg_catalog.pg_settings \
             where source not in ('default', 'override') and name <> 'application_name' \
                 or name = 'debug_assertions' \
             union all select '', version()"
        );
        let settings = self.rows(&sql)?.into_iter().map(|[name, value]| (name, value));
        let mut build = ServerBuild { settings: settings.collect(), ..ServerBuild::default() };
        build.version = build.settings.remove("").unwrap_or_default();
        build.assertions = build.settings.remove("debug_assertions").is_some_and(|it| it == "on");
        Ok(build)
    }

    /// The server runs here if the process with this backend's pid has this connection's port in
    /// its title.
    pub fn local_postmaster(&mut self) -> Result<Option<i32>, ViewError> {
        let [pid, port] = self.row("select pg_backend_pid(), inet_client_port()")?;
        let backend = self.session.backend();
        if pid != backend.pid.to_string() {
            return Err(ViewError::Pooler);
        }
        let is_ours =
            |title: String| title.starts_with("postgres: ") && title.contains(&format!("({port})"));
        let process = Process::find(backend.pid).filter(|it| it.title().is_some_and(is_ours));
        Ok(process.map(|process| process.parent))
    }

    /// All samples share one transaction, which keeps them out of the server's counts. Between
    /// them it holds no snapshot and no lock, so it hinders neither vacuum nor DDL.
    pub fn prepare_sampling(&mut self, pids: &[i32]) -> Result<Waits, ViewError> {
        let version = self.session.backend().server_version_num;
        if pids.is_empty() {
            return Err(ViewError::NoLastingBackends);
        } else if version < 90600 {
            return Err(ViewError::TooOld);
        }
        let list = pids.iter().map(i32::to_string).collect::<Vec<_>>().join(",");
        // Another role's backend has no start time, and no wait event either.
        let ours = format!(
            "from pg_catalog.pg_stat_get_activity(null) \
             where pid = any('{{{list}}}') and backend_start is not null"
        );
        let [visible] = self.row(&format!(
            "begin isolation level read committed, read only; \
             select set_config(name, '0', true) from pg_catalog.pg_show_all_settings() \
                 where name in ('idle_in_transaction_session_timeout', 'transaction_timeout'); \
             prepare sample as \
                 select wait_event_type, wait_event, count(*) {ours} group by 1, 2; \
             select count(*) {ours}"
        ))?;
        if visible != pids.len().to_string() {
            self.end_sampling();
            return Err(ViewError::Hidden);
        }
        Ok(Waits { shows_client_waits: version >= 100000, ..Waits::default() })
    }

    /// How many backends are in each event.
    pub fn sample(&mut self) -> Result<Vec<(String, u64)>, ViewError> {
        let rows = self.rows("select pg_stat_clear_snapshot(); execute sample")?;
        let events = rows.into_iter().map(|[kind, event, count]| {
            let name = if kind.is_empty() { Waits::RUNNING.into() } else { kind + ":" + &event };
            (name, count.parse().unwrap_or(0))
        });
        Ok(events.collect())
    }

    pub fn end_sampling(&mut self) {
        // The connection closes next, whatever the answer.
        let _ = self.session.execute("commit");
    }
}
