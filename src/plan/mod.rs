//! Validated options: everything below the command line works from these.

mod build;
mod data;
mod format;
mod group;
mod load;
mod observe;
mod overlay;
mod part;
mod policies;
mod presentation;
mod profile;
mod require;
mod setup;
mod stages;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

pub use build::*;
pub use data::*;
pub use format::Format;
pub use group::{GroupPlan, Span};
pub use load::{Layout, Length, Load, QueryMode, Wait, Warmup};
pub use observe::*;
pub use overlay::{Overlay, Setting};
pub use part::PartName;
pub use policies::Policies;
pub use presentation::*;
pub use profile::*;
pub use require::*;
pub use setup::*;
pub use stages::{RateStage, Stages};

use crate::connect::Target;
use crate::script::Source;
use crate::time::Nanos;

/// The most that `--rounds` accepts.
pub const ROUNDS_MAX: u32 = 10_000;

/// One measurement, from finding the server to writing the results.
#[derive(Debug, Clone, PartialEq)]
pub struct RunPlan {
    pub server: ServerPlan,
    pub scripts: Vec<Source>,
    pub defines: Vec<(String, String)>,
    /// `None` unless `-s` was given.
    pub scale: Option<u32>,
    /// `None` leaves the choice to the scripts.
    pub query_mode: Option<QueryMode>,
    pub loops: Loops,
    pub load: Load,
    pub warmup: Warmup,
    pub length: Length,
    /// When the window is to open, since the Unix epoch.
    pub start_at: Option<Nanos>,
    pub vacuum: Vacuum,
    pub prewarm: bool,
    pub observe: ObservePlan,
    pub data: DataPlan,
    pub setup: SetupPlan,
    pub require: RequirePlan,
    pub presentation: Presentation,
    pub profile: ProfilePlan,
    pub output: Output,
    /// With any, they make the load. This plan's scripts and load are then what they were laid over.
    pub groups: Vec<GroupPlan>,
}

/// Which server takes the load.
#[derive(Debug, Clone, PartialEq)]
pub enum ServerPlan {
    /// One that is already running.
    External(Target),
    /// A PostgreSQL that rawbench starts and stops.
    Temp(TempServer),
    /// The built-in server that does no work.
    Null,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TempServer {
    pub bindir: Option<PathBuf>,
    /// The source of the binaries, in place of `bindir`.
    pub build: Option<Box<BuildPlan>>,
    /// The outcome of `build`, which is there before any server is created.
    pub built: Option<Box<Built>>,
    /// An existing cluster to use in place of a throwaway one.
    pub datadir: Option<PathBuf>,
    pub settings: Vec<(String, String)>,
    /// Only the user and the database count, and only with `datadir`.
    pub login: Target,
}

/// How many event loops to run, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Loops {
    /// One unpinned loop per client, up to the number of CPUs.
    Automatic,
    Unpinned(NonZeroUsize),
    /// Pinned to CPUs of rawbench's choice.
    Cores(NonZeroUsize),
    /// Pinned to exactly these CPUs.
    Cpus(Vec<usize>),
}

/// What is vacuumed before the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vacuum {
    Nothing,
    SmallTables,
    AllTables,
}

/// What is written besides the summary.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Output {
    pub json: Option<Destination>,
    pub histogram_log: Option<PathBuf>,
    pub progress: Option<ProgressPlan>,
    pub log: Option<LogPlan>,
    /// Whether the seed was the user's, which pgbench acknowledges.
    pub announce_seed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Destination {
    Stdout,
    File(PathBuf),
}

impl From<&Path> for Destination {
    fn from(path: &Path) -> Self {
        if path.as_os_str() == "-" { Self::Stdout } else { Self::File(path.into()) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProgressPlan {
    pub period_s: NonZeroU32,
    /// Whether lines carry the Unix time in place of the time elapsed.
    pub timestamps: bool,
}

/// pgbench's transaction log.
#[derive(Debug, Clone, PartialEq)]
pub struct LogPlan {
    pub prefix: String,
    pub lines: LogLines,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LogLines {
    EveryTransaction,
    /// Each transaction with this probability.
    Sampled(f64),
    /// One line per interval of this many seconds.
    Aggregated(NonZeroU32),
}
