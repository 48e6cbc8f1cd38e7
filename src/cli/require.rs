//! Conditions that the results must meet.

use anyhow::Result;
use clap::Args;

use crate::plan::RequirePlan;

#[derive(Debug, Clone, Default, PartialEq, Args)]
pub struct RequireOptions {}

impl RequireOptions {
    pub fn plan(&self) -> Result<RequirePlan> {
        Ok(RequirePlan {})
    }
}
