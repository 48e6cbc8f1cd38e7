//! `--setup`: the user's SQL files, run through psql.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use super::survey::Survey;
use crate::caller::Event;
use crate::connect::Connector;
use crate::hook::{self, Hook, HookError};
use crate::server::cluster::find_psql;
use crate::server::log::Log;
use crate::text;

/// How long psql is given to cancel its statement after Ctrl-C.
const CANCEL_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum PsqlError {
    #[error("--setup needs psql; install PostgreSQL's client programs, or put them in PATH")]
    NotInstalled,
    #[error("--setup {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: io::Error },
    #[error("--setup {}: psql {reason}", path.display())]
    NotRun { path: PathBuf, reason: HookError },
    #[error("--setup {} failed:\n{output}", path.display())]
    Failed { path: PathBuf, output: String },
}

pub fn survey(files: &[PathBuf]) -> Result<Survey, PsqlError> {
    let mut survey = Survey::default();
    for path in files {
        let read = File::open(path).and_then(text::reader).and_then(|text| survey.read(text));
        read.map_err(|reason| PsqlError::Unreadable { path: path.clone(), reason })?;
    }
    Ok(survey)
}

/// Stops at the first error. Each file has a session of its own, since a dump empties the search
/// path. `bindir` is the server's, if that is known.
pub fn run_files(
    files: &[PathBuf],
    bindir: Option<&Path>,
    connector: &Connector,
) -> Result<(), PsqlError> {
    let psql = find_psql(bindir).ok_or(PsqlError::NotInstalled)?;
    for path in files {
        connector.caller().emit(Event::Status(format!("running {}", path.display())));
        let outcome = run_file(&psql, path, connector);
        connector.caller().emit(Event::StatusEnded);
        match outcome.map_err(|reason| PsqlError::NotRun { path: path.clone(), reason })? {
            (true, output) if output.is_empty() => {}
            (true, output) => connector.caller().emit(Event::Notice(output)),
            (false, output) => return Err(PsqlError::Failed { path: path.clone(), output }),
        }
    }
    Ok(())
}

/// Whether it succeeded, and the end of its messages.
fn run_file(psql: &Path, path: &Path, connector: &Connector) -> Result<(bool, String), HookError> {
    let (log, mut command) = (Log::anonymous()?, hook::program(psql));
    command.args(["--no-psqlrc", "--no-password", "--quiet", "--set=ON_ERROR_STOP=1", "--file"]);
    command.arg(path);
    connector.export_with_password(&mut command);
    log.capture(&mut command)?;
    command.stdout(Stdio::null());
    let mut psql = Hook::start(command)?;
    let status = psql.wait(connector.caller());
    if status.is_err() {
        psql.interrupt();
        psql.finish(CANCEL_PATIENCE);
    }
    Ok(match (status?, log.tail()) {
        (status, output) if !status.success() && output.is_empty() => (false, status.to_string()),
        (status, output) => (status.success(), output),
    })
}
