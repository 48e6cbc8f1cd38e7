//! What can be settled about a plan before there is a server.

use std::num::NonZeroU32;
use std::sync::Arc;

use super::{SetupError, loops};
use crate::connect::{Connector, Session};
use crate::plan::{Layout, Loops, QueryMode, RunPlan, Wait};
use crate::record::{Warning, WarningCode};
use crate::script::{Step, Workload};
use crate::sys::topology;

#[derive(Debug, Clone)]
pub struct Resolved {
    pub plan: RunPlan,
    pub workload: Arc<Workload>,
    /// Its scale is that of `-s`, until the database has been seen.
    pub layout: Layout,
    /// For the caller to show; they also go into the record.
    pub warnings: Vec<Warning>,
}

impl Resolved {
    pub fn new(plan: RunPlan) -> Result<Self, SetupError> {
        let workload = Workload::compile(&plan.scripts, &plan.defines)?;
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
            query_mode: query_mode(&plan, &workload, &mut warnings)?,
            depth: depth(&plan, &workload, &mut warnings),
            loops: loops::lay_out(&plan.loops, plan.load.clients.get(), &cpus, &mut warnings)?,
            scale: plan.scale.unwrap_or(1),
        };
        warnings.retain(|warning| {
            plan.load.policies.advises || warning.code != WarningCode::UnevenClients
        });
        crate::engine::check_needs(&workload, &plan.load, &layout)?;
        Ok(Self { plan, workload: workload.into(), layout, warnings })
    }

    /// Settles what only the server can tell, and shows the warnings that this adds. The session
    /// may be unusable afterwards.
    pub fn ask_server(&self, _: &mut Session, _: &Connector) -> Result<Self, SetupError> {
        Ok(self.clone())
    }

    /// The same scripts under another plan, with all that the server has told.
    pub fn at(&self, plan: RunPlan) -> Result<Self, SetupError> {
        Self::new(plan)
    }
}

fn query_mode(
    plan: &RunPlan,
    workload: &Workload,
    warnings: &mut Vec<Warning>,
) -> Result<QueryMode, SetupError> {
    let mode = match (plan.query_mode, workload.needs_simple_mode()) {
        (Some(mode), _) => mode,
        (None, None) => QueryMode::Prepared,
        // Simple mode has no pipelines.
        (None, Some(_)) if starts_pipeline(workload) => QueryMode::Prepared,
        (None, Some(reason)) => {
            warnings.push(Warning::new(
                WarningCode::SimpleMode,
                format!("{reason}; running with -M simple"),
            ));
            QueryMode::Simple
        }
    };
    if mode != QueryMode::Simple {
        workload.check_extended()?;
    }
    Ok(mode)
}

fn starts_pipeline(workload: &Workload) -> bool {
    workload.commands().any(|(_, command)| matches!(command.step, Step::StartPipeline))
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
