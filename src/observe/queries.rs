//! What the extra connection asks the server. Each question is a transaction of its own: one left
//! open would hold up `CREATE INDEX CONCURRENTLY` in every session.

use std::time::{Duration, Instant};

use super::process::Process;
use crate::connect::{ConnectError, Connector, Session, SessionError};
use crate::record::{ServerBuild, ServerEventKind, Waits};

const APPLICATION_NAME: &str = "rawbench observer";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// Settings of free text whose values may be stored. Any other could hold a password, as
/// `primary_conninfo`, `archive_command` and those of extensions do.
const HARMLESS_TEXT: &str = "^(lc_.*|.*_preload_libraries|.*_encoding|datestyle|.*timezone|\
    search_path|default_table.*|temp_tablespaces|default_text_search_config|listen_addresses|\
    synchronous_standby_names|wal_consistency_checking|debug_io_direct|log_destination)$";

/// Each reads as the reason why something was not seen.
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
    #[error("before version 14, track_activities = off hides them")]
    Untracked,
    #[error("that takes PostgreSQL 10 or later")]
    NoStatistics,
}

impl ViewError {
    /// Whether the server only turned the question down, and the connection is still good.
    pub fn is_refusal(&self) -> bool {
        !matches!(self, Self::Connect(_) | Self::Query(_))
            || matches!(self, Self::Query(SessionError::Server(_)))
    }

    pub fn note(&self, missing: &str) -> String {
        format!("{missing}: {}", self.to_string().lines().next().unwrap_or_default())
    }
}

/// What the server's processes were doing at one moment.
#[derive(Debug, Default)]
pub struct ActivitySample {
    /// How many of this run's backends were in each event.
    pub waits: Vec<(String, u64)>,
    /// Background work that was under way, with its description if the server gives one.
    pub events: Vec<(ServerEventKind, Option<String>)>,
}

/// A statement that is asked again and again: prepared, unless a pooler is in the way.
#[derive(Debug)]
pub struct Repeated(String);

pub struct ViewSession {
    connector: Connector,
    /// Behind a pooler it is closed between readings, so as to keep no server from a client.
    session: Option<Session>,
    pub version: u32,
    pub is_pooled: bool,
    /// What observing has added to the database's `xact_commit`.
    pub commits: u64,
    pub answered_at: Instant,
}

impl ViewSession {
    pub fn connect(connector: &Connector) -> Result<Self, ViewError> {
        // The last counters are read after Ctrl-C too.
        let connector = connector.with_application_name(APPLICATION_NAME).uninterruptible();
        let session = open(&connector)?;
        let (version, named_pid) = (session.backend().server_version_num, session.backend().pid);
        let session = Some(session);
        let mut session = Self {
            connector,
            session,
            version,
            is_pooled: false,
            commits: 0,
            answered_at: Instant::now(),
        };
        let [pid] = session.row("select pg_catalog.pg_backend_pid()")?;
        session.is_pooled = pid != named_pid.to_string();
        // A login is a transaction as well.
        session.commits += u64::from(!session.is_pooled);
        Ok(session)
    }

    /// NULL is empty.
    fn rows<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>, ViewError> {
        let session = match &mut self.session {
            Some(session) => session,
            closed => closed.insert(open(&self.connector)?),
        };
        let rows = session.query(sql)?.into_iter().map(|row| {
            let row: [_; N] = row.try_into().map_err(|_| ViewError::Hidden)?;
            Ok(row.map(Option::unwrap_or_default))
        });
        (self.commits, self.answered_at) = (self.commits + 1, Instant::now());
        rows.collect()
    }

    pub fn row<const N: usize>(&mut self, sql: &str) -> Result<[String; N], ViewError> {
        self.rows(sql)?.pop().ok_or(ViewError::Hidden)
    }

    /// Also runs it, which loads what it needs of the catalogs.
    pub fn prepare(&mut self, name: &str, sql: &str) -> Result<Repeated, ViewError> {
        if self.is_pooled {
            return Ok(Repeated(sql.into()));
        }
        self.rows::<1>(&format!("prepare {name} as {sql}; execute {name}; select 1"))?;
        Ok(Repeated(format!("execute {name}")))
    }

    pub fn ask<const N: usize>(&mut self, what: &Repeated) -> Result<Vec<[String; N]>, ViewError> {
        self.rows(&what.0)
    }

    /// After an error, whether the connection is gone.
    pub fn is_lost(&mut self) -> bool {
        self.row::<1>("select 1").is_err()
    }

    /// Called when no question will follow for a while.
    pub fn rest(&mut self) {
        self.session.take_if(|_| self.is_pooled);
    }

    pub fn build(&mut self) -> Result<ServerBuild, ViewError> {
        // A timeout that is meant for the load may be too short for reading all the settings.
        // It is lifted for that query, so its own value has to be read first.
        let [timeout] = self.row("show statement_timeout")?;
        let sql = format!(
            "set local statement_timeout = 0; \
             select name, case when vartype <> 'string' or name ~* '{HARMLESS_TEXT}' \
                 then current_setting(name) else '(hidden)' end \
             from pg_catalog.pg_settings \
             where source not in ('default', 'override') \
                     and name not in ('application_name', 'statement_timeout') \
                 or name = 'debug_assertions' \
             union all select '', version()"
        );
        let settings = self.rows(&sql)?.into_iter().map(|[name, value]| (name, value));
        let mut build = ServerBuild { settings: settings.collect(), ..ServerBuild::default() };
        build.settings.extend((timeout != "0").then(|| ("statement_timeout".into(), timeout)));
        build.version = build.settings.remove("").unwrap_or_default();
        build.assertions = build.settings.remove("debug_assertions").is_some_and(|it| it == "on");
        Ok(build)
    }

    /// The server runs here if the process with this backend's pid has this connection's port in
    /// its title.
    pub fn local_postmaster(&mut self) -> Result<Option<i32>, ViewError> {
        let [pid, port] = self.row("select pg_backend_pid(), inet_client_port()")?;
        let is_ours =
            |title: String| title.starts_with("postgres: ") && title.contains(&format!("({port})"));
        let process = pid.parse().ok().filter(|_| !self.is_pooled).and_then(Process::find);
        Ok(process.filter(|it| it.title().is_some_and(is_ours)).map(|process| process.parent))
    }

    /// Undoes what the user's options or role may have set for the load's sessions.
    pub fn settle_in(&mut self) -> Result<(), ViewError> {
        let sql = "set statement_timeout = 0; select set_config(name, value, false) \
            from (values ('idle_session_timeout', '0'), ('jit', 'off'), \
                ('default_transaction_isolation', 'read committed'), \
                ('stats_fetch_consistency', 'none')) as wanted (name, value) \
            join pg_catalog.pg_settings using (name)";
        if self.is_pooled { Ok(()) } else { self.rows::<1>(sql).map(drop) }
    }

    /// An empty tally, if the wait events of the backends with these pids can be seen.
    pub fn check_waits(&mut self, pids: &[i32]) -> Result<Waits, ViewError> {
        match () {
            () if self.is_pooled => return Err(ViewError::Pooler),
            () if pids.is_empty() => return Err(ViewError::NoLastingBackends),
            () if self.version < 90600 => return Err(ViewError::TooOld),
            () => {}
        }
        // Another role's backend has no start time, and no wait event either.
        let [visible, untracked] = self.row(&format!(
            "select count(backend_start), count(*) filter (where state = 'disabled') \
             from pg_catalog.pg_stat_get_activity(null) where {}",
            is_one_of(pids)
        ))?;
        match () {
            () if visible != pids.len().to_string() => Err(ViewError::Hidden),
            () if untracked != "0" && self.version < 140000 => Err(ViewError::Untracked),
            () => Ok(Waits { shows_client_waits: self.version >= 100000, ..Waits::default() }),
        }
    }

    /// Whether the checkpointer can be watched, which takes the role `pg_read_all_stats`.
    pub fn sees_background(&mut self) -> Result<bool, ViewError> {
        let sql = "select exists (select from pg_catalog.pg_stat_get_activity(null) \
            where backend_type = 'checkpointer')";
        Ok(self.version >= 100000 && !self.is_pooled && self.row(sql)? == ["t"])
    }

    pub fn prepare_sample(&mut self, pids: &[i32]) -> Result<Repeated, ViewError> {
        // Without the right to see its type, an autovacuum worker has a database and no user.
        let background = match self.version {
            ..100000 => "",
            _ => {
                "when backend_type = 'checkpointer' \
                     and wait_event is distinct from 'CheckpointerMain' \
                     and (wait_event is not null or current_setting('track_activities')::bool) \
                     then 'checkpoint' \
                 when coalesce(backend_type = 'autovacuum worker', \
                     usesysid is null and datid is not null and not pg_is_in_recovery()) \
                     then 'autovacuum'"
            }
        };
        let sql = format!(
            "select * from (\
                 select case when {} then 'load' {background} end as part, \
                     wait_event_type, wait_event, \
                     case when query like 'autovacuum: %' then substr(query, 13) end, count(*) \
                 from pg_catalog.pg_stat_get_activity(null) group by 1, 2, 3, 4\
             ) as groups where part is not null",
            is_one_of(pids)
        );
        self.prepare("sample", &sql)
    }

    /// The same, in place of an earlier statement for other backends.
    pub fn replace_sample(&mut self, pids: &[i32]) -> Result<Repeated, ViewError> {
        self.rows::<1>("deallocate sample")?;
        self.prepare_sample(pids)
    }

    pub fn sample(&mut self, prepared: &Repeated) -> Result<ActivitySample, ViewError> {
        let mut sample = ActivitySample::default();
        for [part, kind, event, detail, count] in self.ask(prepared)? {
            let detail = Some(detail).filter(|detail| !detail.is_empty());
            match &*part {
                "checkpoint" => sample.events.push((ServerEventKind::Checkpoint, None)),
                "autovacuum" => sample.events.push((ServerEventKind::Autovacuum, detail)),
                _ => {
                    let name =
                        if kind.is_empty() { Waits::RUNNING.into() } else { kind + ":" + &event };
                    sample.waits.push((name, count.parse().unwrap_or(0)));
                }
            }
        }
        Ok(sample)
    }

    pub fn any_remains(&mut self, pids: &[i32]) -> Result<bool, ViewError> {
        let from = "from pg_catalog.pg_stat_get_activity(null)";
        Ok(self.row(&format!("select exists (select 1 {from} where {})", is_one_of(pids)))?
            == ["t"])
    }
}

fn open(connector: &Connector) -> Result<Session, ViewError> {
    let mut session = connector.session()?;
    session.set_timeout(Some(ANSWER_TIMEOUT));
    session.set_quiet(true);
    Ok(session)
}

fn is_one_of(pids: &[i32]) -> String {
    let list: Vec<_> = pids.iter().map(i32::to_string).collect();
    format!("pid = any('{{{}}}')", list.join(","))
}
