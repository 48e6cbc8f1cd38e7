use std::path::PathBuf;

use crate::engine::EngineError;
use crate::interrupt::Interrupted;
use crate::record::Point;
use crate::run::SetupError;

#[derive(Debug, thiserror::Error)]
pub enum ExperimentError {
    #[error(transparent)]
    Setup(#[from] SetupError),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    #[error("variant {name}: {cause}")]
    Variant { name: String, cause: Box<Self> },
    #[error("the largest point, {point}, does not fit{beside}: {cause}")]
    Slots { point: Point, beside: &'static str, cause: EngineError },
    #[error(
        "the servers need about {needed_mb} MB together, and this machine has {machine_mb} MB; \
         --exclusive runs one at a time"
    )]
    Memory { needed_mb: u64, machine_mb: u64 },
    #[error("two variants use --datadir {}; --exclusive runs one server at a time", .0.display())]
    SharedDatadir(PathBuf),
    #[error("the pipeline depth cannot be varied: {0}")]
    FixedDepth(String),
    #[error("--before-round failed: {0}")]
    BeforeRound(String),
    #[error("{0} clients aborted")]
    Aborted(u32),
    #[error("the drain timed out; raise --drain-timeout if transactions need longer")]
    DrainTimedOut,
    #[error(
        "no transaction of {0} succeeded in a whole round; if they are slow, give a longer -T or \
         fewer --rounds"
    )]
    Idle(String),
}

impl From<EngineError> for ExperimentError {
    fn from(error: EngineError) -> Self {
        Self::Setup(error.into())
    }
}

impl ExperimentError {
    /// Whether the load had begun, and went wrong.
    pub fn is_fault(&self) -> bool {
        match self {
            Self::Variant { cause, .. } => cause.is_fault(),
            other => matches!(other, Self::Aborted(_) | Self::DrainTimedOut | Self::Idle(_)),
        }
    }

    pub(super) fn is_refusal(&self) -> bool {
        matches!(self, Self::Setup(SetupError::Engine(EngineError::Refused { .. })))
    }
}
