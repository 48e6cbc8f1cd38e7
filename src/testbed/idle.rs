//! `--idle`: connections that are held beside the clients, outside every figure.

use std::num::NonZeroU32;

use crate::engine::{Engine, EngineError, Spec};
use crate::plan::{Layout, Load, Policies};
use crate::record::{Warning, WarningCode};

/// `--on-connect` gives them a `:client_id` from here on, beyond those of any rank's clients.
const FIRST_CLIENT_ID: u32 = 1_000_000_000;

/// The clients of an engine that never runs. Its one loop sleeps.
#[derive(Debug)]
pub(super) struct IdleConnections(Engine);

impl IdleConnections {
    /// `working` is the engine that they are held beside.
    pub fn open(working: &Spec) -> Result<Option<Self>, EngineError> {
        let Some(clients) = NonZeroU32::new(working.load.idle) else { return Ok(None) };
        let policies = Policies { prepares_at_login: false, ..Policies::default() };
        let on_connect = working.load.on_connect.clone();
        let of_earlier_ranks = working.load.rank.saturating_mul(clients.get());
        let first = working.load.first_idle_number.unwrap_or(of_earlier_ranks);
        let first_client_id = Some(FIRST_CLIENT_ID.saturating_add(first));
        let spec = Spec {
            workload: working.workload.clone(),
            load: Load { clients, policies, on_connect, first_client_id, ..Load::default() },
            layout: Layout { depth: NonZeroU32::MIN, loops: vec![None], ..working.layout.clone() },
            connector: working.connector.clone(),
            logs: Vec::new(),
        };
        let engine = Engine::start(spec).map_err(|error| match error {
            EngineError::Refused { connected, wanted, cause } => {
                EngineError::Refused { connected, wanted, cause: format!("for --idle, {cause}") }
            }
            other => other,
        })?;
        Ok(Some(Self(engine)))
    }

    /// About those that were lost since the last call.
    pub fn take_warning(&mut self) -> Option<Warning> {
        let lost @ 1.. = self.0.take_lost_connections() else { return None };
        let text = format!(
            "the server closed {lost} of the idle connections, so fewer were held than asked; see \
             its log, and idle_session_timeout"
        );
        Some(Warning::new(WarningCode::IdleLost, text))
    }
}
