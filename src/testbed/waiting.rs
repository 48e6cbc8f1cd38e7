//! How the loops are to wait for replies. It is chosen before the window, and stays.

use crate::engine::Waiting;
use crate::plan::{Layout, Load, Wait};

/// The longest nap as a share of the mean latency: when asked for, and when chosen unasked.
const ASKED_NAP_SHARE: f64 = 1.0 / 3.0;
const UNASKED_NAP_SHARE: f64 = 0.05;

/// What `--wait auto` may choose from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WaitChoices {
    /// Where client and server shared their CPUs, spinning lost 16% of the tps.
    may_spin: bool,
    may_batch: bool,
}

impl WaitChoices {
    pub const ALL: Self = Self { may_spin: true, may_batch: true };

    /// `has_own_cores` says that nothing of the server can run on the loops' cores.
    pub fn of(load: &Load, layout: &Layout, has_own_cores: bool) -> Self {
        let may_batch = layout.depth.get() > 1 && load.rate.is_none();
        // A variant that names its own way leaves the others free.
        if load.wait.is_some() { Self::ALL } else { Self { may_spin: has_own_cores, may_batch } }
    }

    /// Only what follows from the cores, whatever the load.
    pub fn of_cores(self) -> Self {
        Self { may_batch: true, ..self }
    }

    /// What suits both.
    pub fn and(self, other: Self) -> Self {
        Self {
            may_spin: self.may_spin && other.may_spin,
            may_batch: self.may_batch && other.may_batch,
        }
    }

    pub(super) fn choose(self, load: &Load) -> Waiting {
        match load.wait {
            Some(Wait::Spin) => Waiting::Spin,
            // A nap would delay the schedule.
            Some(Wait::Batch) if load.rate.is_none() => {
                Waiting::Batch { latency_share: ASKED_NAP_SHARE }
            }
            None if self.may_spin => Waiting::Spin,
            None if self.may_batch => Waiting::Batch { latency_share: UNASKED_NAP_SHARE },
            None if load.rate.is_some() => Waiting::Punctual,
            Some(Wait::Block | Wait::Batch) | None => Waiting::Block,
        }
    }
}
