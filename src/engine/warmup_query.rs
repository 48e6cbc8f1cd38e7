//! The controlling thread's side of a query that every connection runs once.

use std::sync::Arc;

use super::orders::{Order, Report};
use super::{Engine, EngineError};
use crate::time::Nanos;

impl Engine {
    /// Runs `sql` on all connections at once, and ignores what it returns. After an error the
    /// engine is fit only to be dropped.
    pub fn execute_everywhere(&mut self, sql: &str, patience: Nanos) -> Result<(), EngineError> {
        let sql: Arc<str> = sql.into();
        self.broadcast(|| Order::WarmupQuery(sql.clone()));
        let (mut waiting, deadline) = (self.loops.len(), self.clock.now() + patience);
        while waiting > 0 {
            self.caller.check_interrupt()?;
            if self.clock.now() >= deadline {
                let cause = format!("no answer in {:.0} s", patience.as_secs_f64());
                return Err(EngineError::WarmupQuery(cause));
            }
            if let Some(Report::WarmupQueryDone(outcome)) = self.next_report(deadline)? {
                outcome.map_err(|error| EngineError::WarmupQuery(error.to_string()))?;
                waiting -= 1;
            }
        }
        Ok(())
    }
}
