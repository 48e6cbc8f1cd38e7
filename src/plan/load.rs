//! What the engine is asked to do.

use std::fmt;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Policies, Stages};
use crate::script::RowShare;
use crate::time::Nanos;

/// How statements travel to the server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QueryMode {
    Simple,
    Extended,
    Prepared,
    /// Prepared, and each parameter has the type that its value would have as a literal.
    Typed,
}

impl QueryMode {
    /// Whether a connection keeps named statements on the server.
    #[inline]
    pub fn prepares(self) -> bool {
        matches!(self, Self::Prepared | Self::Typed)
    }
}

impl fmt::Display for QueryMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Simple => "simple",
            Self::Extended => "extended",
            Self::Prepared => "prepared",
            Self::Typed => "typed",
        })
    }
}

/// How a loop waits for replies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// Asleep until the next reply.
    Block,
    /// Polling without sleep.
    Spin,
    /// In naps that let replies gather.
    Batch,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The load as the user asked for it.
#[derive(Debug, Clone, PartialEq)]
pub struct Load {
    pub clients: NonZeroU32,
    /// The most transactions in flight on a connection.
    pub pipeline: NonZeroU32,
    /// `None` leaves the choice to rawbench.
    pub wait: Option<Wait>,
    /// Whether every statement is sent with Describe.
    pub describe: bool,
    /// Whether rows are asked for in binary format.
    pub binary_results: bool,
    pub policies: Policies,
    pub connect_per_transaction: bool,
    /// Transactions scheduled per second; `None` for a closed loop.
    pub rate: Option<f64>,
    /// With any, `rate` is their mean.
    pub stages: Stages,
    /// Connections that are held beside the clients, and do nothing.
    pub idle: u32,
    /// SQL that each new connection runs, outside the figures.
    pub on_connect: Vec<String>,
    pub latency_limit: Option<Nanos>,
    /// `None` for no limit.
    pub max_tries: Option<NonZeroU32>,
    pub continue_on_error: bool,
    pub reconnect: bool,
    pub exit_on_abort: bool,
    /// As given; `None` for the default.
    pub drain_timeout: Option<Nanos>,
    pub seed: u64,
    /// Where `:default_seed` comes from, if other processes must agree on it but not on `seed`.
    pub shared_seed: Option<u64>,
    /// This process's place among several that load one server, from 0.
    pub rank: u32,
    /// The first `:client_id`, where other clients of the process come before these.
    pub first_client_id: Option<u32>,
    /// The same for the idle connections, which are numbered among themselves.
    pub first_idle_number: Option<u32>,
    /// The rows of `\next`. Loads with clones of it divide them as they go.
    pub row_share: RowShare,
    pub report_per_command: bool,
    pub failures_detailed: bool,
    pub verbose_errors: bool,
    pub debug: bool,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            clients: NonZeroU32::MIN,
            pipeline: NonZeroU32::MIN,
            wait: None,
            describe: false,
            binary_results: false,
            policies: Policies::default(),
            connect_per_transaction: false,
            rate: None,
            stages: Stages::default(),
            idle: 0,
            on_connect: Vec::new(),
            latency_limit: None,
            max_tries: Some(NonZeroU32::MIN),
            continue_on_error: false,
            reconnect: false,
            exit_on_abort: false,
            drain_timeout: None,
            seed: 0,
            shared_seed: None,
            rank: 0,
            first_client_id: None,
            first_idle_number: None,
            row_share: RowShare::default(),
            report_per_command: false,
            failures_detailed: false,
            verbose_errors: false,
            debug: false,
        }
    }
}

impl Load {
    pub const DEFAULT_DRAIN_TIMEOUT: Nanos = Nanos::secs(10);

    /// How long replies are awaited after the window.
    pub fn drain_timeout_or_default(&self) -> Nanos {
        self.drain_timeout.unwrap_or(self.policies.drain_timeout)
    }

    /// The others' follow. Each rank has a range of its own.
    pub fn first_client_id(&self) -> u32 {
        self.first_client_id.unwrap_or(self.rank.saturating_mul(self.clients.get()))
    }

    pub fn may_retry(&self) -> bool {
        self.max_tries != Some(NonZeroU32::MIN)
    }
}

/// What the scripts, the machine and the database decided about a load.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Layout {
    pub query_mode: QueryMode,
    /// The pipeline depth in force: 1 if the scripts allow no more.
    pub depth: NonZeroU32,
    /// One entry per event loop: the CPU to pin it to, or null.
    pub loops: Vec<Option<usize>>,
    pub scale: u32,
}

/// When a measurement ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Length {
    #[serde(rename = "time_ns")]
    Time(Nanos),
    #[serde(rename = "transactions_per_client")]
    Transactions(NonZeroU32),
}

/// The load that runs before a measurement, and is counted apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Warmup {
    #[serde(rename = "none")]
    None,
    #[serde(rename = "fixed_ns")]
    Fixed(Nanos),
    /// Until the load is steady, or this long at most.
    #[serde(rename = "auto_cap_ns")]
    Auto(Nanos),
}

impl Warmup {
    pub fn longest(self) -> Nanos {
        match self {
            Self::None => Nanos::ZERO,
            Self::Fixed(length) | Self::Auto(length) => length,
        }
    }
}
