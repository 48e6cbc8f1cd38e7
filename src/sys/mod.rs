//! What differs between operating systems, each part with a portable fallback.

pub mod timer;
