//! What is done to the database before the load.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::plan::SetupPlan;
use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Args)]
#[command(next_help_heading = "Your own schema")]
pub struct SetupOptions {
    /// Run this SQL file, such as a plain pg_dump, through psql before the load; repeatable
    #[arg(long, value_name = "FILE")]
    pub setup: Vec<PathBuf>,
    /// Run this on each new connection, outside the figures; repeatable
    #[arg(long, value_name = "SQL", allow_hyphen_values = true)]
    pub on_connect: Vec<String>,
}

impl SetupOptions {
    pub fn plan(&self) -> Result<SetupPlan> {
        for path in &self.setup {
            check(path).with_context(|| format!("--setup {}", path.display()))?;
        }
        Ok(SetupPlan { files: self.setup.clone(), session_settings: Vec::new() })
    }
}

/// Finds a wrong name or encoding before any server is started.
fn check(path: &Path) -> Result<()> {
    ensure!(
        path.metadata()?.is_file(),
        "it must be a plain file, since it is read more than once; save it as one"
    );
    text::reader(File::open(path)?)?;
    Ok(())
}
