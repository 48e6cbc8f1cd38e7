//! What all variants give up because one must, so that it is no part of their difference.

use std::num::NonZeroU32;

use crate::experiment::SidePlan;
use crate::plan::{QueryMode, RunPlan};
use crate::record::{Warning, WarningCode};
use crate::run::Resolved;
use crate::script::Step;

/// Each has the name of a variant that needs it.
#[derive(Debug, Clone, Default)]
pub struct SharedFallback {
    simple_mode: Option<String>,
    depth_one: Option<String>,
}

impl SharedFallback {
    /// A variant that names its own `-M`, `--pipeline` or `-C` has asked for the difference.
    pub fn of<'a>(sides: impl Iterator<Item = (&'a SidePlan, &'a Resolved)> + Clone) -> Self {
        let is_simple = |(side, it): &(&SidePlan, &Resolved)| {
            side.run.query_mode.is_none() && it.layout.query_mode == QueryMode::Simple
        };
        let may_follow = |(side, _): &(&SidePlan, &Resolved)| {
            side.own.pipeline.is_none() && !side.run.load.connect_per_transaction
        };
        let is_shallow = |(_, it): &(&SidePlan, &Resolved)| it.layout.depth < it.plan.load.pipeline;
        let name = |(side, _): (&SidePlan, _)| side.name.clone();
        let others_are_not_simple =
            sides.clone().any(|side| side.0.run.query_mode.is_none() && !is_simple(&side));
        let others_are_deep = sides.clone().filter(may_follow).any(|side| !is_shallow(&side));
        Self {
            simple_mode: sides.clone().find(is_simple).filter(|_| others_are_not_simple).map(name),
            depth_one: sides
                .filter(may_follow)
                .find(is_shallow)
                .filter(|_| others_are_deep)
                .map(name),
        }
    }

    /// `known` has the side's scripts.
    pub fn apply(&self, plan: &mut RunPlan, side: &SidePlan, known: &Resolved) {
        // Simple mode has no pipelines.
        let has_pipeline =
            known.workload.commands().any(|(_, it)| matches!(it.step, Step::StartPipeline));
        if self.simple_mode.is_some() && !has_pipeline {
            plan.query_mode.get_or_insert(QueryMode::Simple);
        }
        if self.depth_one.is_some() && side.own.pipeline.is_none() {
            plan.load.pipeline = NonZeroU32::MIN;
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let needs = [
            (&self.simple_mode, "in simple mode", "-M"),
            (&self.depth_one, "at pipeline depth 1", "--pipeline"),
        ];
        needs.into_iter().filter_map(|(name, how, flag)| {
            let text = format!(
                "{} can only run {how}, so all variants do; give one its own {flag} to compare that too",
                name.as_ref()?
            );
            Some(Warning::new(WarningCode::SharedFallback, text))
        })
    }
}
