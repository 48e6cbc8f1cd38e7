//! The result file's outer layer.

use std::io::{self, BufReader, Read};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::error::Category;

use super::{Compare, Prove, Run, Sweep, Warning};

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

impl Record {
    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Run(run) => &run.warnings,
            Self::Sweep(sweep) => &sweep.warnings,
            Self::Compare(compare) => &compare.warnings,
            Self::Prove(prove) => &prove.warnings,
        }
    }

    /// Why an experiment ended early, if it did.
    pub fn stopped(&self) -> Option<&str> {
        match self {
            Self::Sweep(sweep) => sweep.stopped.as_deref(),
            Self::Compare(compare) => compare.stopped.as_deref(),
            Self::Run(_) | Self::Prove(_) => None,
        }
    }

    /// The run that stands for the rest in describing the scripts and the server.
    pub fn first_run(&self) -> Option<&Run> {
        match self {
            Self::Run(run) => Some(run),
            Self::Sweep(sweep) => Some(&sweep.points.first()?.run),
            Self::Compare(compare) => Some(&compare.points.first()?.sides.first()?.run),
            Self::Prove(prove) => Some(&prove.normal.run),
        }
    }
}

impl From<Record> for ResultFile {
    fn from(record: Record) -> Self {
        Self { format: FORMAT, rawbench: env!("CARGO_PKG_VERSION").into(), record }
    }
}

/// Why a file is no result that this release can use. Each text follows the file's name.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("could not be read: {0}")]
    Io(io::Error),
    #[error("is empty or cut short; its run may not have finished, or its disk was full")]
    Truncated,
    #[error("is not valid JSON ({0}); rawbench reads the files that its --json writes")]
    NotJson(serde_json::Error),
    #[error("is not a rawbench result; rawbench reads the files that its --json writes")]
    Foreign,
    #[error(
        "has format {format}, from rawbench {release}, and this release reads format {FORMAT}; \
         open it with a newer rawbench"
    )]
    Newer { format: u64, release: String },
    #[error("is damaged, or from a newer rawbench: {0}")]
    Misshapen(serde_json::Error),
    #[error("is damaged: \"{0}\" is impossibly large")]
    Implausible(String),
}

impl ResultFile {
    pub fn read(source: impl Read) -> Result<Self, ReadError> {
        let document: Value = serde_json::from_reader(BufReader::new(source)).map_err(|error| {
            match error.classify() {
                Category::Io => ReadError::Io(error.into()),
                Category::Eof => ReadError::Truncated,
                Category::Syntax | Category::Data => ReadError::NotJson(error),
            }
        })?;
        let release = document["rawbench"].as_str();
        match document["format"].as_u64() {
            Some(format) if format > FORMAT.into() => {
                let release = release.unwrap_or("of unknown release").escape_debug().to_string();
                return Err(ReadError::Newer { format, release });
            }
            Some(1..) if release.is_some() => {}
            _ => return Err(ReadError::Foreign),
        }
        if let Some(name) = implausible_field("", &document) {
            return Err(ReadError::Implausible(name.escape_debug().to_string()));
        }
        serde_json::from_value(document).map_err(ReadError::Misshapen)
    }

    /// The JSON schema that docs/result.schema.json publishes.
    pub fn schema() -> Value {
        schemars::schema_for!(Self).to_value()
    }
}

/// With this bound checked once, whatever reads a record may add counts without overflow.
/// Seeds are not added, and spans saturate.
fn implausible_field<'a>(name: &'a str, value: &'a Value) -> Option<&'a str> {
    const COUNT_MAX: u64 = 1 << 53;
    match value {
        Value::Object(fields) => {
            fields.iter().find_map(|(name, value)| implausible_field(name, value))
        }
        Value::Array(items) => items.iter().find_map(|item| implausible_field(name, item)),
        _ if name == "seed" || name.ends_with("_ns") => None,
        _ => value.as_u64().is_some_and(|number| number > COUNT_MAX).then_some(name),
    }
}
