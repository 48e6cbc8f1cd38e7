//! Pure functions of records.

mod causes;
mod change;
mod comparison;
mod conditions;
mod contrast;
mod cores;
pub mod curve;
mod groups;
mod median;
mod parts;
pub mod require;
mod steadiness;
mod student;
mod verdict;
pub mod wait_events;
mod warmup;
mod watches;
mod work;

pub use causes::COUNTERS as TELLING_COUNTERS;
pub use comparison::{Pair, comparisons, pairs};
pub use contrast::Contrast;
pub use median::median;
pub use steadiness::CODES as UNSTEADY_CODES;
pub use student::critical_value;
pub use verdict::{has_parallel_workers, is_limited_by_server, kept_schedule, server_cpu_is_full};
pub use warmup::{WarmupSpan, has_settled, is_warm, warmup_capped};
pub use work::Work;

use crate::record::Run;

/// Fills in the verdict and the warnings that follow from the record. Doing it again changes
/// nothing.
pub fn assess(run: &mut Run) {
    if !run.groups.is_empty() {
        return groups::assess(run);
    }
    run.verdict = verdict::judge(run);
    let codes = [&steadiness::CODES[..], &conditions::RULES.map(|(code, _)| code)].concat();
    run.warnings.retain(|warning| !codes.contains(&warning.code));
    let found: Vec<_> = conditions::warnings(run).chain(steadiness::warnings(run)).collect();
    run.warnings.extend(found);
}
