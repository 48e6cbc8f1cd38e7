//! What differs between operating systems, each part with a portable fallback.

pub mod files;
pub mod thread;
pub mod timer;
pub mod topology;
