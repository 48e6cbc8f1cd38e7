use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClientBound, Machine, Run};
use crate::time::Nanos;

/// One of the runs that a merged run was made from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    /// The file that it was read from.
    pub file: String,
    pub rank: u32,
    pub seed: u64,
    pub clients: u32,
    /// How many of the merged run's loops are this part's. They follow the order of the parts.
    pub loops: u32,
    /// When its window opened, in seconds since the Unix epoch.
    pub started_at: f64,
    pub elapsed_s: f64,
    pub succeeded: u64,
    pub tps: f64,
    pub client_bound: ClientBound,
    pub client_machine: Option<Machine>,
}

impl Part {
    pub fn of(file: &str, run: &Run) -> Self {
        Self {
            file: file.into(),
            rank: run.plan.load.rank,
            seed: run.plan.load.seed,
            clients: run.plan.load.clients.get(),
            loops: run.client.loops.len() as u32,
            started_at: run.started_at,
            elapsed_s: run.elapsed_s,
            succeeded: run.transactions.succeeded,
            tps: run.tps,
            client_bound: run.verdict.client_bound,
            client_machine: run.observation.client_machine.clone(),
        }
    }

    /// Since the Unix epoch.
    pub fn opened(&self) -> Nanos {
        Nanos::from_secs_f64(self.started_at)
    }

    /// Since the Unix epoch.
    pub fn closed(&self) -> Nanos {
        self.opened() + Nanos::from_secs_f64(self.elapsed_s)
    }
}
