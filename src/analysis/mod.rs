//! Pure functions of records.

mod steadiness;
mod verdict;

pub use steadiness::is_warm;

use crate::record::Run;

/// Fills in the verdict and the warnings that follow from the record. Doing it again changes
/// nothing.
pub fn assess(run: &mut Run) {
    run.verdict = verdict::judge(run);
}
