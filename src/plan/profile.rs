//! Profiling the backends.

use std::path::PathBuf;

use crate::time::Nanos;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProfilePlan {
    /// `None` without `--profile`.
    pub sampling: Option<Sampling>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Sampling {
    pub time: Nanos,
    /// What the names of the files of folded stacks begin with.
    pub prefix: PathBuf,
}
