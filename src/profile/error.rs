use std::io;
use std::path::PathBuf;

use crate::engine::EngineError;
use crate::hook::HookError;
use crate::interrupt::Interrupted;

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error(
        "--profile needs PostgreSQL's backends to be processes of this machine that last for the \
         run; run rawbench on the server's machine, without a pooler, -C or the null server"
    )]
    NoBackends,
    #[error(
        "--profile needs perf, which is not in PATH; install linux-perf (Debian), \
         linux-tools-generic (Ubuntu) or perf"
    )]
    NoPerf,
    #[error(
        "--profile: perf may not sample the backends; run as root, or as the server's user after \
         `sysctl kernel.perf_event_paranoid=1`. perf said: {0}"
    )]
    Attach(String),
    #[error(
        "--profile: perf can name none of the server's functions; install the server's debug \
         symbols, or use a build that is not stripped"
    )]
    NoSymbols,
    #[error("--profile: perf did not answer for a minute; try `perf record` by hand")]
    Stuck,
    #[error("--profile: perf could not read its own data; is TMPDIR full? perf said: {0}")]
    Unreadable(String),
    #[error("--profile: the backends did too little to be sampled; give a longer --profile-time")]
    NoSamples,
    #[error("--profile: a client was lost or got no answer while the backends were sampled")]
    Fault,
    #[error("--profile: could not write {}: {cause}; give another --profile-prefix", path.display())]
    Output { path: PathBuf, cause: io::Error },
    #[error("--profile: could not run perf, or keep its files in TMPDIR: {0}")]
    Io(#[from] io::Error),
    #[error("--profile: perf {0}")]
    Hook(#[from] HookError),
    #[error("--profile: {0}")]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}
