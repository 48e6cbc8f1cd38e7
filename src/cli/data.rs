//! Data sets for the scripts.

use anyhow::Result;
use clap::Args;

use crate::plan::DataPlan;

#[derive(Debug, Clone, Default, PartialEq, Args)]
pub struct DataOptions {}

impl DataOptions {
    pub fn plan(&self) -> Result<DataPlan> {
        Ok(DataPlan {})
    }
}
