//! Settles how a plan will run: first without a server, and then with its answers.

mod findings;
mod mode;
mod pooler;
mod probe;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use self::findings::Findings;
use super::{SetupError, loops};
use crate::connect::{Connector, Session, SessionError};
use crate::data;
use crate::plan::{DataQuery, Layout, Loops, QueryMode, RunPlan, Wait};
use crate::record::{ServerFacts, Warning, WarningCode};
use crate::script::{self, DataSet, Extensions, Workload};
use crate::sys::topology;

/// For each question. What stays unanswered is left as it was.
const ANSWER_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, Clone)]
pub struct Resolved {
    pub plan: RunPlan,
    pub workload: Arc<Workload>,
    /// Its scale is that of `-s`, until the database has been seen.
    pub layout: Layout,
    /// For the caller to show; they also go into the record.
    pub warnings: Vec<Warning>,
    findings: Findings,
}

impl Resolved {
    pub fn new(plan: RunPlan) -> Result<Self, SetupError> {
        Self::with(plan, Findings::default())
    }

    fn with(plan: RunPlan, findings: Findings) -> Result<Self, SetupError> {
        let mut workload = compile(&plan, &findings)?;
        let mut warnings = Vec::new();
        let unset = workload.unset_variables().into_iter().filter(|_| plan.load.policies.advises);
        warnings
            .extend(unset.map(|lint| Warning::new(WarningCode::UnsetVariable, lint.to_string())));
        // Only CPUs that are named may lie outside the process's own, as isolated ones do.
        let cpus = match plan.loops {
            Loops::Cpus(_) => topology::reachable_cpus(),
            _ => topology::allowed_cpus(),
        };
        if plan.load.wait == Some(Wait::Batch) && plan.load.rate.is_some() {
            let text = "under -R a nap would delay the schedule; running with --wait block";
            warnings.push(Warning::new(WarningCode::NoNaps, text));
        }
        let layout = Layout {
            query_mode: mode::choose(&plan, &findings, &mut workload, &mut warnings)?,
            depth: depth(&plan, &workload, &mut warnings),
            loops: loops::lay_out(&plan.loops, plan.load.clients.get(), &cpus, &mut warnings)?,
            scale: plan.scale.unwrap_or(1),
        };
        warnings.extend(repeated_write(&plan, &workload, &layout));
        warnings.retain(|warning| {
            plan.load.policies.advises || warning.code != WarningCode::UnevenClients
        });
        crate::engine::check_needs(&workload, &plan.load, &layout)?;
        Ok(Self { plan, workload: workload.into(), layout, warnings, findings })
    }

    /// Settles what only the server can tell, and shows the warnings that this adds. The session
    /// may be unusable afterwards.
    pub fn ask_server(
        &self,
        session: &mut Session,
        connector: &Connector,
    ) -> Result<Self, SetupError> {
        let mut findings = Findings::default();
        session.set_timeout(None);
        follow_search_path(&self.plan.load.on_connect, session);
        for DataQuery { name, sql } in &self.plan.data.queries {
            findings.data_sets.push(data::run_query(name, sql, session)?.into());
        }
        let with_data = Self::with(self.plan.clone(), findings.clone())?;
        if self.plan.query_mode.is_none()
            && with_data.layout.query_mode != QueryMode::Simple
            && session.backend().server_version != ServerFacts::NULL_VERSION
        {
            session.set_timeout(Some(ANSWER_PATIENCE));
            session.set_quiet(true);
            // Any other trouble will meet the clients too, which report it better.
            if let Err(error @ SessionError::Interrupted(_)) =
                with_data.try_statements(session, connector, &mut findings)
            {
                return Err(error.into());
            }
        }
        let asked = Self::with(self.plan.clone(), findings)?;
        let added = asked.warnings.iter().filter(|warning| !self.warnings.contains(warning));
        added.for_each(|warning| session.caller().warn(warning.clone()));
        Ok(asked)
    }

    fn try_statements(
        &self,
        session: &mut Session,
        connector: &Connector,
        findings: &mut Findings,
    ) -> Result<(), SessionError> {
        let (workload, prepares) = (&self.workload, self.layout.query_mode == QueryMode::Prepared);
        findings.loses_statements = prepares && pooler::loses_statements(session, connector)?;
        let examples = script::rehearse(workload, self.layout.scale);
        probe::find_fallbacks(session, workload, &examples, &mut findings.fallbacks)?;
        if prepares && !findings.loses_statements {
            probe::find_hidden_work(session, workload, &examples, &mut findings.hidden_work)?;
        }
        Ok(())
    }

    /// The same scripts under another plan, with all that the server has told.
    pub fn at(&self, plan: RunPlan) -> Result<Self, SetupError> {
        Self::with(plan, self.findings.clone())
    }
}

/// Has names mean what they will mean to the clients. The rest of `--on-connect` may write, or
/// set limits that only the workload should have. An error is the clients' to report.
fn follow_search_path(on_connect: &[String], session: &mut Session) {
    for sql in on_connect {
        let mut statements = script::split_sql(sql).into_iter().map(str::trim);
        let sets_path = |sql: &&str| {
            let sql = sql.to_ascii_lowercase();
            sql.starts_with("set") && sql.contains("search_path")
                || sql.contains("set_config('search_path'")
        };
        if let Some(sql) = statements.rfind(sets_path) {
            let _ = session.execute(sql);
        }
    }
}

fn compile(plan: &RunPlan, findings: &Findings) -> Result<Workload, SetupError> {
    let queried = plan.data.queries.iter().map(|DataQuery { name, .. }| {
        let answered = findings.data_sets.iter().find(|set| set.name() == name);
        answered.cloned().unwrap_or_else(|| DataSet::pending(name).into())
    });
    let extensions = Extensions {
        data_sets: plan.data.sets.iter().cloned().chain(queried).collect(),
        mild_zipfian: plan.load.policies.allows_mild_zipfian,
    };
    Ok(Workload::compile_with(&plan.scripts, &plan.defines, &extensions)?)
}

fn repeated_write(plan: &RunPlan, workload: &Workload, layout: &Layout) -> Option<Warning> {
    let applies = plan.load.may_retry() && layout.depth > NonZeroU32::MIN;
    let lint = workload.separate_commit().filter(|_| applies)?;
    let text = format!(
        "{lint}; with --pipeline all of them run even after one has failed, so a retry can repeat \
         a write that was committed; put BEGIN and COMMIT round the script"
    );
    Some(Warning::new(WarningCode::RepeatedWrite, text))
}

fn depth(plan: &RunPlan, workload: &Workload, warnings: &mut Vec<Warning>) -> NonZeroU32 {
    let asked = plan.load.pipeline;
    let obstacle = match plan.load.connect_per_transaction {
        true => Some("with -C a connection carries one transaction".into()),
        false => workload.needs_depth_one().map(|lint| lint.to_string()),
    };
    match obstacle {
        Some(obstacle) if asked > NonZeroU32::MIN => {
            let text = format!("{obstacle}; running at pipeline depth 1, not {asked}");
            warnings.push(Warning::new(WarningCode::DepthOne, text));
            NonZeroU32::MIN
        }
        _ => asked,
    }
}
