use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

use crate::interrupt::Interrupted;

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error(
        "found no PostgreSQL server binaries; install PostgreSQL, or name their directory with \
         --temp-server=BINDIR"
    )]
    NoBinaries,
    #[error(
        "found no initdb and postgres in \"{}\" or its bin directory; --temp-server=BINDIR takes \
         the directory of an installed PostgreSQL", .0.display()
    )]
    NotABindir(PathBuf),
    #[error(
        "the server runs as user {user}, who may not run \"{}\"; install PostgreSQL where that \
         user can reach it, or run rawbench as an ordinary user", .program.display()
    )]
    BinariesUnreachable { program: PathBuf, user: String },
    #[error("\"{}\" does not run: {reason}", .program.display())]
    BrokenBinary { program: PathBuf, reason: String },
    #[error(
        "the data directory is PostgreSQL {needed}'s, but \"{}\" holds version {found}; name \
         matching binaries with --temp-server=BINDIR", .bindir.display()
    )]
    WrongVersion { needed: String, found: String, bindir: PathBuf },
    #[error(
        "PostgreSQL does not run as root, and this system has no user postgres or nobody; run \
         rawbench as an ordinary user"
    )]
    NoAccount,
    #[error("\"{}\" is not a PostgreSQL data directory: PG_VERSION: {reason}", .dir.display())]
    NotADatadir { dir: PathBuf, reason: io::Error },
    #[error("\"{}\" belongs to another user; run rawbench as its owner", .0.display())]
    ForeignDatadir(PathBuf),
    #[error("\"{}\" belongs to root, and PostgreSQL does not run as root", .0.display())]
    RootDatadir(PathBuf),
    #[error(
        "a server (process {pid}) is already running in \"{}\"; stop it, or reach it with -h and \
         -p in place of --temp-server", .dir.display()
    )]
    AlreadyRunning { dir: PathBuf, pid: u32 },
    #[error("--set cannot change {0}, which --temp-server chooses")]
    ReservedSetting(String),
    #[error(
        "could not create a directory in \"{}\": {reason}; set TMPDIR to a writable one",
        .parent.display()
    )]
    Scratch { parent: PathBuf, reason: io::Error },
    #[error("could not {action}: {reason}")]
    Io { action: &'static str, reason: io::Error },
    #[error("the server refuses its settings:\n{0}")]
    Settings(String),
    #[error("{what} failed ({status}); its log ends:\n{log}")]
    Failed { what: &'static str, status: ExitStatus, log: String },
    #[error("{what} took more than {seconds} s; its log ends:\n{log}")]
    TimedOut { what: &'static str, seconds: u64, log: String },
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl ClusterError {
    pub(super) fn io(action: &'static str) -> impl Fn(io::Error) -> Self {
        move |reason| Self::Io { action, reason }
    }
}
