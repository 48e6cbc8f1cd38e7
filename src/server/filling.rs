//! Giving a throwaway cluster its tables.

use std::path::PathBuf;

use super::cluster::Cluster;
use super::init::{self, InitError, InitPlan, InitStep};
use crate::connect::{Connector, SessionError};

#[derive(Debug, Clone, Copy)]
pub struct Filling {
    pub scale: u32,
    /// Whether the scripts need them. A set-up file may need them too, or bring its own.
    pub has_pgbench_tables: bool,
}

impl Filling {
    /// `cluster` runs before and after, though perhaps with more buffers.
    pub fn fill(
        self,
        cluster: &mut Cluster,
        files: &[PathBuf],
        connector: &Connector,
    ) -> Result<(), InitError> {
        let announce = |cluster: &Cluster| {
            let (bindir, sizing) = (cluster.bindir().display(), cluster.sizing());
            connector.caller().note(format!("started a throwaway server from {bindir}: {sizing}"));
        };
        if files.is_empty() {
            announce(cluster);
        }
        let survey = init::survey(files)?;
        if (self.has_pgbench_tables || survey.names_pgbench_tables)
            && !survey.creates_pgbench_tables
        {
            let mut plan = InitPlan { quiet: true, ..InitPlan::new(self.scale) };
            // A new cluster has no tables, and dropping them would print a notice for each.
            plan.steps.retain(|&step| step != InitStep::DropTables);
            init::run(&plan, connector)?;
        }
        if files.is_empty() {
            return Ok(());
        }
        for role in &survey.roles {
            match query(connector, &format!("create role {role}")) {
                // It exists, as `postgres` and the predefined ones do.
                Err(InitError::Query { reason, .. })
                    if matches!(*reason, SessionError::Server(_)) => {}
                other => drop(other?),
            }
        }
        init::run_files(files, Some(cluster.bindir()), connector)?;
        query(connector, "vacuum analyze")?;
        let size =
            query(connector, "select pg_catalog.pg_database_size(pg_catalog.current_database())")?;
        cluster.make_room(size.and_then(|size| size.parse().ok()).unwrap_or(0));
        // A clean start also keeps the set-up's dirty pages from being written during the load.
        cluster.stop()?;
        cluster.start()?;
        announce(cluster);
        Ok(())
    }
}

/// The first value of the result.
fn query(connector: &Connector, sql: &str) -> Result<Option<String>, InitError> {
    let rows =
        connector.session()?.query(sql).map_err(|reason| InitError::of_query(sql, reason))?;
    Ok(rows.into_iter().flatten().next().flatten())
}
