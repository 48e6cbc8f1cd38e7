//! What is done to the database before the load.

use std::path::PathBuf;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SetupPlan {
    /// For psql, in this order.
    pub files: Vec<PathBuf>,
    /// What `--set` gave for a server that rawbench does not start.
    pub session_settings: Vec<(String, String)>,
}
