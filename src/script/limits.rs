//! The bounds on what a workload may ask for.

pub(super) const MAX_SCRIPTS: usize = 128;
pub(super) const MAX_SCRIPT_MIB: usize = 16;
/// Every client holds a cell per variable, so their number is bounded.
pub(super) const MAX_VARIABLES: usize = 10_000;
/// pgbench's limit for one statement outside simple mode.
pub(super) const MAX_PARAMETERS: usize = 255;
pub(super) const MAX_RANDOM_TEXT: i64 = 16 << 20;
pub(super) const MAX_DIMENSIONS: i64 = 100_000;
