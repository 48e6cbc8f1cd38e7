//! How the loops go about their work. None of it changes what they send.

use crate::plan::Wait;
use crate::time::Nanos;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Behaviour {
    pub waiting: Waiting,
    pub handicap: Handicap,
}

/// How a loop waits for replies.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Waiting {
    #[default]
    Block,
    /// It blocks, but wakes a little before a deadline and polls until then.
    Punctual,
    Spin,
    /// In naps of up to this share of the mean latency.
    Batch {
        latency_share: f64,
    },
}

impl Waiting {
    pub fn kind(self) -> Wait {
        match self {
            Self::Block | Self::Punctual => Wait::Block,
            Self::Spin => Wait::Spin,
            Self::Batch { .. } => Wait::Batch,
        }
    }
}

/// CPU time that the loops waste between replies and the next requests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Handicap {
    /// After the reply that ends a transaction.
    pub per_transaction: Nanos,
    /// Before each write, so also while a transaction holds locks.
    pub per_write: Nanos,
}

/// How a client differs from the normal one, for `prove`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClientMode {
    Normal,
    Handicapped(Handicap),
    Spinning,
}

impl ClientMode {
    pub(super) fn behaviour(self, normal: Behaviour) -> Behaviour {
        match self {
            Self::Normal => normal,
            Self::Handicapped(handicap) => Behaviour { handicap, ..normal },
            Self::Spinning => Behaviour { waiting: Waiting::Spin, ..normal },
        }
    }
}
