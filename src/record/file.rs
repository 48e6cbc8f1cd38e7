//! The result file's outer layer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Compare, Prove, Run, Sweep};

/// The version of the format that this release writes.
pub const FORMAT: u32 = 1;

/// A rawbench result file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResultFile {
    /// The version of this format.
    pub format: u32,
    /// The release that wrote the file.
    pub rawbench: String,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Record {
    Run(Box<Run>),
    Sweep(Box<Sweep>),
    Compare(Box<Compare>),
    Prove(Box<Prove>),
}

impl From<Record> for ResultFile {
    fn from(record: Record) -> Self {
        Self { format: FORMAT, rawbench: env!("CARGO_PKG_VERSION").into(), record }
    }
}
