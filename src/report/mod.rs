//! What users read: functions of records, and the watchers that show a run as it goes.

pub mod experiment;
pub mod html;
pub mod parts;
pub mod pgbench;
pub mod profile;
pub mod require;
pub mod saved;
pub mod server_stats;
pub mod summary;
pub mod table;
pub mod verdict;

pub use experiment::render;

/// A result file may come from anywhere, and must not steer the terminal.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), " ")
}
