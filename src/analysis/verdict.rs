//! Whether the client limited the throughput.

use crate::record::{Run, Verdict};

pub fn judge(_run: &Run) -> Verdict {
    Verdict::default()
}
