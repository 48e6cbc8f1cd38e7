//! Where the backends' CPU time went.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What `perf` found in a window of its own, after the measured time. Every time is CPU time per
/// transaction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    pub elapsed_s: f64,
    /// Those that were sampled. No other count includes them.
    pub transactions: u64,
    pub samples: u64,
    /// The event that was sampled, as perf names it.
    pub event: String,
    /// False where perf may sample user space only.
    pub includes_kernel: bool,
    /// Of all functions together.
    pub cpu_ns: f64,
    /// Those with the most time of their own, from the dearest down.
    pub functions: Vec<FunctionCost>,
    /// In a comparison, what sets this side apart from the first, from the largest change down.
    /// No sample counts in two of them.
    pub differences: Vec<FunctionChange>,
    /// The file that holds the folded stacks.
    pub folded: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FunctionCost {
    /// Code without a symbol goes by its file, such as `[postgres]`.
    pub name: String,
    /// In the function itself.
    pub self_ns: f64,
    /// With all that it calls.
    pub total_ns: f64,
}

/// A function's time with all that it calls, on two sides.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FunctionChange {
    pub name: String,
    pub baseline_ns: f64,
    pub variant_ns: f64,
    /// The path on which it changed most, from its direct caller outwards.
    pub callers: Vec<String>,
}

impl FunctionChange {
    pub fn change_ns(&self) -> f64 {
        self.variant_ns - self.baseline_ns
    }
}
