//! The lines that a merged run adds to its summary.

use std::fmt::{self, Display, Formatter};

use crate::record::Run;

pub struct Parts<'a>(pub &'a Run);

impl Display for Parts<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for part in &self.0.parts {
            writeln!(
                f,
                "part {} (rank {}, -c {}): {:.1} tps from {:.3} s for {:.3} s, verdict {}",
                part.file,
                part.rank,
                part.clients,
                part.tps,
                part.started_at - self.0.started_at,
                part.elapsed_s,
                part.client_bound
            )?;
        }
        Ok(())
    }
}
