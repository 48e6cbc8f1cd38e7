//! What became of the conditions, and what a search for the highest rate found.

mod capacity;

pub use self::capacity::capacity_blocks;
use super::table::Block;
use crate::record::Requirement;

/// A line for each. Those that decide the exit code come last.
pub fn lines(requirements: &[Requirement]) -> Vec<String> {
    let mut sorted: Vec<_> = requirements.iter().collect();
    sorted.sort_by_key(|requirement| (requirement.met == Some(false), requirement.met.is_none()));
    sorted.into_iter().map(line).collect()
}

pub fn blocks(requirements: &[Requirement]) -> Vec<Block> {
    lines(requirements).into_iter().map(Block::Paragraph).collect()
}

fn line(Requirement { condition, met, subject, evidence, .. }: &Requirement) -> String {
    let answer = match met {
        Some(true) => "met",
        Some(false) => "NOT MET",
        None => "UNDECIDED",
    };
    let subject = subject.as_ref().map(|subject| format!(" {subject}")).unwrap_or_default();
    format!("require '{condition}': {answer}{subject}: {evidence}")
}
