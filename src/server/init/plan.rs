//! What `-i` is asked to do.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InitPlan {
    pub scale: u32,
    pub steps: Vec<InitStep>,
    pub fillfactor: u8,
    /// A progress line every five seconds, and no bar.
    pub quiet: bool,
    pub unlogged: bool,
    pub tablespace: Option<String>,
    pub index_tablespace: Option<String>,
    /// Of pgbench_accounts; 0 leaves it a plain table.
    pub partitions: u32,
    pub partition_method: PartitionMethod,
    /// One connection, no bar, and exactly pgbench's lines.
    pub compat: bool,
}

impl InitPlan {
    /// pgbench's defaults.
    pub fn new(scale: u32) -> Self {
        use InitStep::{ClientGenerate, CreateTables, DropTables, PrimaryKeys, Vacuum};
        Self {
            scale,
            steps: vec![DropTables, CreateTables, ClientGenerate, Vacuum, PrimaryKeys],
            fillfactor: 100,
            quiet: false,
            unlogged: false,
            tablespace: None,
            index_tablespace: None,
            partitions: 0,
            partition_method: PartitionMethod::Range,
            compat: false,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PartitionMethod {
    #[default]
    Range,
    Hash,
}

impl fmt::Display for PartitionMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Range => "range",
            Self::Hash => "hash",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InitStep {
    DropTables,
    CreateTables,
    ClientGenerate,
    ServerGenerate,
    Vacuum,
    PrimaryKeys,
    ForeignKeys,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum StepError {
    #[error("no initialization steps specified")]
    Empty,
    #[error("unrecognized initialization step \"{0}\"; the steps are \"dtgGvpf\"")]
    Unknown(char),
}

impl InitStep {
    /// Reads the argument of `-I`.
    pub fn parse_all(letters: &str) -> Result<Vec<Self>, StepError> {
        if letters.is_empty() {
            return Err(StepError::Empty);
        }
        let parse = |letter| match letter {
            'd' => Ok(Self::DropTables),
            't' => Ok(Self::CreateTables),
            'g' => Ok(Self::ClientGenerate),
            'G' => Ok(Self::ServerGenerate),
            'v' => Ok(Self::Vacuum),
            'p' => Ok(Self::PrimaryKeys),
            'f' => Ok(Self::ForeignKeys),
            other => Err(StepError::Unknown(other)),
        };
        letters.chars().filter(|&letter| letter != ' ').map(parse).collect()
    }

    /// The line that announces the step, and its name in the closing line.
    pub(super) fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::DropTables => ("dropping old tables...", "drop tables"),
            Self::CreateTables => ("creating tables...", "create tables"),
            Self::ClientGenerate => ("generating data (client-side)...", "client-side generate"),
            Self::ServerGenerate => ("generating data (server-side)...", "server-side generate"),
            Self::Vacuum => ("vacuuming...", "vacuum"),
            Self::PrimaryKeys => ("creating primary keys...", "primary keys"),
            Self::ForeignKeys => ("creating foreign keys...", "foreign keys"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_keep_their_order_and_ignore_spaces() {
        assert_eq!(InitStep::parse_all("dt g vp"), Ok(InitPlan::new(1).steps));
        assert_eq!(
            InitStep::parse_all("fGf").unwrap()[1..],
            [InitStep::ServerGenerate, InitStep::ForeignKeys]
        );
        assert_eq!(InitStep::parse_all("dx"), Err(StepError::Unknown('x')));
        assert_eq!(InitStep::parse_all(""), Err(StepError::Empty));
    }
}
