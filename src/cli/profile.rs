//! Profiling the backends.

use anyhow::Result;
use clap::Args;

use crate::plan::ProfilePlan;

#[derive(Debug, Clone, Default, PartialEq, Args)]
pub struct ProfileOptions {}

impl ProfileOptions {
    pub fn plan(&self) -> Result<ProfilePlan> {
        Ok(ProfilePlan {})
    }
}
