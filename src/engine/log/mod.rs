//! pgbench's transaction logs. Loops format the lines, and one thread writes them, so that a slow
//! disk costs lines and never stalls a loop.

mod lines;
mod writer;

pub(super) use lines::Entry;
pub use lines::LogFeed;
pub use writer::{LogError, LogOutcome, LogWriter};
