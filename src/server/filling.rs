//! Giving a throwaway cluster its tables.

use super::cluster::Cluster;
use super::init::{self, InitError, InitPlan, InitStep};
use super::sessions::{SessionState, Sessions};
use super::setup::{Owner, Setup};
use crate::connect::Connector;

#[derive(Debug, Clone, Copy)]
pub struct Filling {
    pub scale: u32,
    /// Whether the scripts need them. A set-up file may need them too, or bring its own.
    pub has_pgbench_tables: bool,
}

impl Filling {
    /// Returns the name of the database that the set-up created for the load, if any. `cluster`
    /// runs before and after, though perhaps with more buffers.
    pub fn fill(
        self,
        cluster: &mut Cluster,
        setup: Option<&Setup>,
        sessions: &Sessions,
        connector: &Connector,
    ) -> Result<Option<String>, InitError> {
        let announce = |cluster: &Cluster| {
            let (bindir, sizing) = (cluster.bindir().display(), cluster.sizing());
            connector.caller().note(format!("started a throwaway server from {bindir}: {sizing}"));
        };
        let (state, connector) = (sessions.preview(connector)?, sessions.without_limits(connector));
        let Some(setup) = setup else {
            announce(cluster);
            if self.has_pgbench_tables {
                self.create_pgbench_tables(&state, &connector)?;
            }
            return Ok(None);
        };

        // Creating pgbench's tables can take long, so this does not wait for the files' turn.
        setup.check_role(&state, Owner::Rawbench)?;
        let is_wanted = (self.has_pgbench_tables || setup.names_pgbench_tables())
            && !setup.creates_pgbench_tables();
        // If the clients' schema does not exist yet, the set-up must get the chance to create it.
        let has_schema = current_schema(&state, &connector)?.is_some();
        let is_early = has_schema || setup.names_pgbench_tables();
        if is_wanted && is_early {
            let state = if has_schema { &state } else { &SessionState::default() };
            self.create_pgbench_tables(state, &connector)?;
        }
        let created = setup.run(&connector, &state, Owner::Rawbench)?;
        let connector =
            created.as_ref().map_or(connector.clone(), |it| connector.with_database(it));
        if is_wanted && self.has_pgbench_tables && (!is_early || created.is_some()) {
            self.create_pgbench_tables(&sessions.preview(&connector)?, &connector)?;
        }

        let superuser = SessionState::default();
        query(&superuser, &connector, "vacuum analyze")?;
        let size = "select pg_catalog.pg_database_size(pg_catalog.current_database())";
        let size = query(&superuser, &connector, size)?;
        cluster.make_room(size.and_then(|size| size.parse().ok()).unwrap_or(0));
        // A clean start also keeps the set-up's dirty pages from being written during the load.
        cluster.stop()?;
        cluster.start()?;
        announce(cluster);
        Ok(created)
    }

    /// They go where the clients look first, and belong to their role if that may create tables.
    fn create_pgbench_tables(
        self,
        state: &SessionState,
        connector: &Connector,
    ) -> Result<(), InitError> {
        const FIRST_SCHEMA: &str =
            "select pg_catalog.split_part(pg_catalog.current_setting('search_path'), ',', 1)";
        const MAY_CREATE: &str =
            "select pg_catalog.has_schema_privilege(pg_catalog.current_schema(), 'create')";
        let superuser = state.without_role();
        if current_schema(state, connector)?.is_none()
            && let Some(schema) = query(state, connector, FIRST_SCHEMA)?
        {
            let create = format!(
                "create schema if not exists {schema}; grant all on schema {schema} to public"
            );
            query(&superuser, connector, &create)?;
        }
        let may_create = query(state, connector, MAY_CREATE)?.is_some_and(|answer| answer == "t");
        let state = if may_create { state } else { &superuser };
        let mut plan = InitPlan { quiet: true, ..InitPlan::new(self.scale) };
        // A new cluster has no tables, and dropping them would print a notice for each.
        plan.steps.retain(|&step| step != InitStep::DropTables);
        init::run(&plan, &|| state.open(connector))
    }
}

fn current_schema(
    state: &SessionState,
    connector: &Connector,
) -> Result<Option<String>, InitError> {
    query(state, connector, "select pg_catalog.current_schema()")
}

/// The first value of the result.
fn query(
    state: &SessionState,
    connector: &Connector,
    sql: &str,
) -> Result<Option<String>, InitError> {
    state.open(connector)?.value(sql).map_err(|reason| InitError::of_query(sql, reason))
}
