//! What only the server can tell about a workload.

use std::sync::Arc;

use crate::record::Warning;
use crate::script::{DataSet, Passing};

#[derive(Debug, Clone, Default)]
pub(super) struct Findings {
    /// The results of `--data-query`.
    pub data_sets: Vec<Arc<DataSet>>,
    /// The statements that do not parse with typed parameters, but do in another way.
    pub fallbacks: Vec<Fallback>,
    /// Whether a pooler in between lets prepared statements go astray.
    pub loses_statements: bool,
    /// About work that a prepared plan would hide.
    pub hidden_work: Vec<Warning>,
}

#[derive(Debug, Clone)]
pub(super) struct Fallback {
    pub statement: usize,
    pub passing: Passing,
    /// `file:line`
    pub place: String,
    /// The server's message about the typed parameters.
    pub refusal: String,
}
