//! How the loops go about their work. None of it changes what they send.

use std::sync::Arc;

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
    Spin,
    /// In naps of up to this share of the mean latency.
    Batch {
        latency_share: f64,
    },
}

impl Waiting {
    pub fn kind(self) -> Wait {
        match self {
            Self::Block => Wait::Block,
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

/// Behaviours that follow each other inside one window, with no pause in the load.
#[derive(Debug, Clone, PartialEq)]
pub struct Switching {
    /// A multiple of the window's tick, so that every interval has one behaviour.
    pub slice: Nanos,
    /// One for each slice, from the window's opening. The last stays.
    pub behaviours: Arc<[Behaviour]>,
}

impl Switching {
    pub(super) fn at(&self, now: Nanos, window_start: Nanos) -> Option<Behaviour> {
        let slice = now.0.checked_sub(window_start.0)?.checked_div(self.slice.0)?;
        self.behaviours.get(slice as usize).copied()
    }
}
