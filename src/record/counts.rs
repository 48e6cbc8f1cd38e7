use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::Policies;

/// What became of the transactions.
///
/// Each one begun ends in exactly one way: `begun = succeeded + failed + skipped + unanswered`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    /// After a warm-up, this includes those that were in flight when it ended.
    pub begun: u64,
    pub succeeded: u64,
    /// Known not to have succeeded; `failures` says why.
    pub failed: u64,
    /// Already beyond the latency limit when their turn came, so never sent.
    pub skipped: u64,
    /// Of unknown outcome: the connection was lost or the drain timed out.
    pub unanswered: u64,
    /// Scheduled inside the window but never begun. A very large backlog is estimated.
    pub unsent: u64,
    /// The successes that came after the window closed.
    pub drained: u64,
    /// The successes that took longer than the latency limit.
    pub late: u64,
    /// Transactions that were tried more than once.
    pub retried: u64,
    /// Tries beyond the first.
    pub retries: u64,
    pub failures: Failures,
}

/// Why transactions failed. These add up to `failed`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failures {
    pub serialization: u64,
    pub deadlock: u64,
    /// Any other SQL error, under `--continue-on-error`.
    pub other: u64,
    /// An error that aborted the client. pgbench does not count these.
    pub aborted: u64,
    /// A retryable error that the end of the run or of the connection overtook. pgbench does not
    /// count these.
    pub cut_short: u64,
}

impl Counts {
    /// The transactions whose end has been counted.
    pub fn ended(&self) -> u64 {
        self.succeeded + self.failed + self.skipped + self.unanswered
    }

    /// The successes inside the window.
    pub fn in_window(&self) -> u64 {
        self.succeeded.saturating_sub(self.drained)
    }

    /// The successes that make the tps. pgbench has no window: its run lasts until the last
    /// transaction has ended.
    pub fn in_tps(&self, policies: Policies) -> u64 {
        if policies.tps_includes_drain { self.succeeded } else { self.in_window() }
    }

    /// Under `--compat`, only the failures that pgbench counts.
    pub fn failed_as_shown(&self, policies: Policies) -> u64 {
        let Failures { aborted, cut_short, .. } = self.failures;
        self.failed.saturating_sub(if policies.counts_every_failure {
            0
        } else {
            aborted + cut_short
        })
    }

    /// Whether work is missing from the latencies, which makes the percentiles lower bounds.
    pub fn is_censored(&self) -> bool {
        self.unanswered > 0 || self.unsent > 0
    }

    pub fn merge(&mut self, other: &Self) {
        add_fields!(self, other, [begun, succeeded, failed, skipped, unanswered, unsent]);
        add_fields!(self, other, [drained, late, retried, retries]);
        add_fields!(
            self.failures,
            other.failures,
            [serialization, deadlock, other, aborted, cut_short]
        );
    }
}

/// How often statements that report a number of rows reported none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RowCounts {
    pub statements: u64,
    pub empty: u64,
}

impl RowCounts {
    /// A command tag that ends in a number gives the rows that the statement found or changed.
    #[inline(always)]
    pub fn count(&mut self, command_tag: &[u8]) {
        match *command_tag {
            [.., b'1'..=b'9'] => self.statements += 1,
            [.., b' ', b'0'] => {
                (self.statements, self.empty) = (self.statements + 1, self.empty + 1)
            }
            [.., b'0'] => self.statements += 1,
            _ => {}
        }
    }

    /// Whether there were enough statements to tell, and more than half of them found no row.
    pub fn is_mostly_empty(&self) -> bool {
        const STATEMENTS_MIN: u64 = 20;
        self.statements >= STATEMENTS_MIN && self.empty > self.statements / 2
    }

    pub fn empty_share(&self) -> Option<f64> {
        (self.statements > 0).then(|| self.empty as f64 / self.statements as f64)
    }

    pub fn merge(&mut self, other: &Self) {
        add_fields!(self, other, [statements, empty]);
    }
}
