//! What is done to the database before the load.

use anyhow::Result;
use clap::Args;

use crate::plan::SetupPlan;

#[derive(Debug, Clone, Default, PartialEq, Args)]
pub struct SetupOptions {}

impl SetupOptions {
    pub fn plan(&self) -> Result<SetupPlan> {
        Ok(SetupPlan {})
    }
}
