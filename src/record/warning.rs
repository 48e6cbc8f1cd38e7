use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that a reader of the figures should know.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// A stable name in snake case, for scripts to match. Later releases may add codes.
    pub code: String,
    /// What was seen, why it matters and what to try.
    pub text: String,
}

impl Warning {
    pub fn new(code: &'static str, text: impl Into<String>) -> Self {
        Self { code: code.into(), text: text.into() }
    }
}
