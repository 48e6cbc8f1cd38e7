//! What can go wrong while a script runs.

use thiserror::Error;

use super::bytes::printable;
use super::limits::{MAX_DIMENSIONS, MAX_RANDOM_TEXT};

/// Why a command aborted its client. Boxed, to keep the evaluator's results small.
#[derive(Debug, Error)]
#[error(transparent)]
pub struct EvalError(Box<Fault>);

impl EvalError {
    /// pgbench starts some causes with the name of the command or program that met them.
    #[cold]
    pub(super) fn within(self, context: &[u8]) -> EvalError {
        Fault::Within { context: printable(context), cause: self }.into()
    }

    /// Whether a value was computed, but the variable for it has an invalid name.
    pub fn is_invalid_name(&self) -> bool {
        match &*self.0 {
            Fault::Within { cause, .. } => cause.is_invalid_name(),
            fault => matches!(fault, Fault::InvalidName(_)),
        }
    }
}

impl From<Fault> for EvalError {
    #[cold]
    #[inline(never)]
    fn from(fault: Fault) -> EvalError {
        EvalError(Box::new(fault))
    }
}

#[derive(Debug, Error)]
pub(super) enum Fault {
    #[error("{context}: {cause}")]
    Within { context: String, cause: EvalError },
    #[error("undefined variable \"{0}\"")]
    Undefined(String),
    #[error("invalid variable name: \"{0}\"")]
    InvalidName(String),
    #[error("malformed variable \"{name}\" value: \"{text}\"")]
    Malformed { name: String, text: String },
    #[error("cannot coerce {from} to {to}")]
    Coercion { from: &'static str, to: &'static str },
    #[error("double to int overflow for {}", fixed(*.0))]
    DoubleToInt(f64),
    #[error("bigint {0} out of range")]
    Overflow(&'static str),
    #[error("division by zero")]
    DivisionByZero,
    #[error("empty range given to random")]
    EmptyRange,
    #[error("random range is too large")]
    RangeTooLarge,
    #[error("exponential parameter must be greater than zero (not {})", fixed(*.0))]
    Exponential(f64),
    #[error("gaussian parameter must be at least 2.000000 (not {})", fixed(*.0))]
    Gaussian(f64),
    #[error("zipfian parameter must be in range [1.001, 1000] (not {})", fixed(*.0))]
    Zipfian(f64),
    #[error("zipfian parameter must be greater than zero and at most 1000 (not {})", fixed(*.0))]
    MildZipfian(f64),
    #[error("random_text needs lengths from 0 to {MAX_RANDOM_TEXT}")]
    TextLength,
    #[error("random_vector needs 1 to {MAX_DIMENSIONS} dimensions (not {0})")]
    Dimensions(i64),
    #[error("text \"{0}\" is neither a number nor a boolean")]
    NotANumber(String),
    #[error("the data set has no rows")]
    NoRows,
    #[error("cannot feed {0} rows")]
    FeedCount(i64),
    #[error("permute size parameter must be greater than zero")]
    PermuteSize,
    #[error("invalid sleep time \"{text}\" for variable \"{name}\"")]
    SleepTime { name: String, text: String },
    #[error("could not read result of shell command")]
    NoShellOutput,
    #[error("shell command must return an integer (not \"{0}\")")]
    ShellOutput(String),
}

/// PostgreSQL's `%f`.
fn fixed(value: f64) -> String {
    format!("{value:.6}").replace("inf", "Infinity")
}
