//! `--setup`: the user's SQL files and dumps, run through psql.

mod psql;
pub mod ranks;
mod roles;
mod script;
mod survey;
mod workspace;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rawbench_protocol::backend::Diagnostic;

use self::psql::Psql;
use self::script::Script;
pub use self::script::check;
use self::workspace::Workspace;
use super::cluster::find_psql;
use super::sessions::{OpenError, SessionState};
use crate::caller::{Caller, Event};
use crate::connect::{ConnectError, Connector, Session, SessionError};
use crate::hook::HookError;

#[derive(Debug, thiserror::Error)]
pub enum SetupFileError {
    #[error("--setup needs {0}; install PostgreSQL's client programs, or put them in PATH")]
    NotInstalled(&'static str),
    #[error("--setup could not write its temporary files: {0}; see TMPDIR")]
    Workspace(io::Error),
    #[error("--setup {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: io::Error },
    #[error("--setup {}: {program} {reason}", path.display())]
    NotRun { path: PathBuf, program: &'static str, reason: HookError },
    #[error(
        "--setup {}: {} could not read the archive, which must be whole, and from a pg_dump that \
         is no newer than it:\n{output}", path.display(), program.display()
    )]
    NotRestored { path: PathBuf, program: PathBuf, output: String },
    #[error("--setup {} failed:\n{output}", path.display())]
    Failed { path: PathBuf, output: String },
    #[error(
        "--on-connect cannot set its role, and no file of --setup creates or grants one, so their \
         objects would get the wrong owner; correct the name, or provide the role first: {0}"
    )]
    NoRole(Diagnostic),
    #[error("rank 0 ended before it had finished --setup; see its messages")]
    RankZeroFailed,
    #[error(
        "only rank 0 runs --setup, and it did not appear in this database within {0} s; start \
         the ranks together, or leave out --setup"
    )]
    RankZeroAbsent(u64),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Session(#[from] SessionError),
}

/// Whose server the files are run on. On a throwaway, dumps get the roles that they lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Rawbench,
    User,
}

/// The files, as SQL that is ready to run.
pub struct Setup {
    scripts: Vec<Script>,
    psql: Psql,
}

impl Setup {
    /// Unpacks every file, so that a damaged one is found before any has run. `variables` are
    /// those of `-D`, and `bindir` is the server's, if that is known.
    pub fn prepare(
        files: &[PathBuf],
        variables: &[(String, String)],
        bindir: Option<&Path>,
        caller: &Caller,
    ) -> Result<Self, SetupFileError> {
        let program = find_psql(bindir).ok_or(SetupFileError::NotInstalled("psql"))?;
        let workspace = Workspace::new().map_err(SetupFileError::Workspace)?;
        let psql = Psql { program, variables: variables.to_vec(), workspace };
        let unpack = |path: &PathBuf| {
            with_status(format!("reading {}", path.display()), caller, || {
                Script::unpack(path, &psql, caller)
            })
        };
        Ok(Self { scripts: files.iter().map(unpack).collect::<Result<_, _>>()?, psql })
    }

    pub fn names_pgbench_tables(&self) -> bool {
        self.scripts.iter().any(|script| script.survey.names_pgbench_tables)
    }

    pub fn creates_pgbench_tables(&self) -> bool {
        self.scripts.iter().any(|script| script.survey.creates_pgbench_tables)
    }

    /// The files may run without the clients' role only if they can be what provides it.
    pub fn check_role(&self, state: &SessionState, owner: Owner) -> Result<(), SetupFileError> {
        let may_provide = |Script { survey, .. }: &Script| {
            survey.may_provide_roles || owner == Owner::Rawbench && survey.is_dump()
        };
        let error = state.role_error.clone().filter(|_| !self.scripts.iter().any(may_provide));
        error.map_or(Ok(()), |error| Err(SetupFileError::NoRole(error)))
    }

    /// Stops at the first error. Each file has a session of its own in `state`, since a dump
    /// empties the search path. If a file creates a database and ends connected to it, the later
    /// files run there, and its name is returned.
    pub fn run(
        &self,
        connector: &Connector,
        state: &SessionState,
        owner: Owner,
    ) -> Result<Option<String>, SetupFileError> {
        self.check_role(state, owner)?;
        let caller = connector.caller();
        for error in &state.omitted {
            caller.note(format!(
                "--setup runs without a statement of --on-connect that fails before it: {error}"
            ));
        }
        let existing = databases(&mut connector.session()?)?;
        let (mut current, mut created) = (connector.clone(), None);
        for script in &self.scripts {
            let path = script.path.display();
            let ended_in = with_status(format!("running {path}"), caller, || {
                self.run_script(script, &current, state, owner)
            })?;
            let mut session = current.session()?;
            let here = session.value("select pg_catalog.current_database()")?;
            let there =
                ended_in.and_then(|oid| Some((oid, databases(&mut session).ok()?.remove(&oid)?)));
            match there.filter(|(_, name)| Some(name) != here.as_ref()) {
                Some((oid, name)) if !existing.contains_key(&oid) => {
                    caller
                        .note(format!("continuing in database \"{name}\", which --setup created"));
                    current = connector.with_database(&name);
                    created = Some(name);
                }
                Some((_, name)) => caller.note(format!(
                    "{path} ends in database \"{name}\", which --setup did not create; to run the \
                     load there, name it with -d"
                )),
                None => {}
            }
            session.close();
        }
        Ok(created)
    }

    /// Returns the oid of the database that psql ended in.
    fn run_script(
        &self,
        script: &Script,
        connector: &Connector,
        state: &SessionState,
        owner: Owner,
    ) -> Result<Option<u32>, SetupFileError> {
        let script = script.without_existing_objects(connector, owner, &self.psql.workspace)?;
        if owner == Owner::Rawbench && script.survey.is_dump_of_one_database() {
            roles::create_missing(&script, &self.psql, connector)?;
        }
        self.psql.run(&script, connector, state)
    }
}

fn with_status<T>(status: String, caller: &Caller, work: impl FnOnce() -> T) -> T {
    caller.emit(Event::Status(status));
    let outcome = work();
    caller.emit(Event::StatusEnded);
    outcome
}

/// Their names, by oid.
fn databases(session: &mut Session) -> Result<BTreeMap<u32, String>, SessionError> {
    let rows = session.query("select oid, datname from pg_catalog.pg_database")?;
    let database = |row: Vec<Option<String>>| match <[_; 2]>::try_from(row) {
        Ok([Some(oid), Some(name)]) => Some((oid.parse().ok()?, name)),
        _ => None,
    };
    Ok(rows.into_iter().filter_map(database).collect())
}

/// The first column of the result.
fn column(session: &mut Session, sql: &str) -> Result<Vec<String>, SessionError> {
    Ok(session.query(sql)?.into_iter().filter_map(|row| row.into_iter().next()?).collect())
}

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
