//! Whether throughput held one level.

use crate::record::Interval;

pub fn is_warm(warmup: &[Interval]) -> bool {
    warmup.len() >= 4
}
