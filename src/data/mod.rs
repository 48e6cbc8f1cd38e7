//! Data sets: rows that scripts draw from.

/// Why a data set cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("data set \"{name}\": {cause}")]
pub struct DataError {
    name: String,
    cause: String,
}
