//! One testbed of an experiment, and what its plan means beside those of the others.

use std::time::{Duration, Instant};

use super::limits;
use crate::caller::Caller;
use crate::engine::EngineError;
use crate::experiment::executor::Visit;
use crate::experiment::{ExperimentError, SidePlan};
use crate::interrupt::CHECK_PERIOD;
use crate::plan::{Overlay, Setting};
use crate::record::{Alternation, Point, WarningCode};
use crate::testbed::{Resolved, Server, ServerSize, SetupError, WaitChoices};
use crate::testbed::{Site, Testbed};

/// How long a full server is given for the backends of closed connections to exit.
const SLOT_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Side {
    pub plan: SidePlan,
    pub testbed: Testbed,
    /// Added to the seed, so that sides which may write to the same tables draw different keys.
    seed_offset: u64,
    /// The same for the first round of the latest point.
    point_seed_offset: u64,
    /// Whether another side's set-up undoes its own, which must then run before each turn.
    repeats_setup: bool,
    is_surveyed: bool,
    /// Whether the survey found that its server may run on every CPU that a loop could get.
    pub shares_all_cpus: bool,
}

/// Compiles each side's scripts for the most that may be asked of it, and shows the warnings.
pub fn resolve(
    plans: &[SidePlan],
    most: Point,
    varies_depth: bool,
    caller: &Caller,
) -> Result<Vec<Resolved>, ExperimentError> {
    let resolve = |plan: &SidePlan| {
        let resolved = Resolved::new(plan.at(&most.overlay()))?;
        if resolved.loads().iter().any(|load| load.workload.next_sets().next().is_some()) {
            return Err(ExperimentError::Next);
        }
        for warning in &resolved.warnings {
            if varies_depth && warning.code == WarningCode::DepthOne {
                return Err(ExperimentError::FixedDepth(warning.text.clone()));
            }
            caller.warn(warning.clone());
        }
        Ok(resolved)
    };
    plans.iter().map(|plan| resolve(plan).map_err(|error| plan.blame(error))).collect()
}

/// None of the servers that rawbench makes is running afterwards.
pub fn create(
    plans: &[SidePlan],
    resolved: Vec<Resolved>,
    alternation: Option<Alternation>,
    retired: &[Site],
    caller: &Caller,
) -> Result<Vec<Side>, ExperimentError> {
    let size = resolved.iter().map(ServerSize::of).fold(ServerSize::default(), ServerSize::union);
    let mut sides = Vec::new();
    for (plan, resolved) in plans.iter().zip(resolved) {
        let mut site = Site::create(resolved, size, caller).map_err(|error| plan.blame(error))?;
        let has_set_up = |earlier: &&Site| {
            earlier.server().shares_database_with(site.server())
                && earlier.resolved().plan.setup.files == plan.run.setup.files
        };
        if let Some(earlier) = retired.iter().find(has_set_up) {
            site.server_mut().share_setup_of(earlier.server());
        }
        let sharers =
            sides.iter().filter(|it: &&Side| it.testbed.site.may_share_tables_with(&site));
        sides.push(Side {
            plan: plan.clone(),
            seed_offset: (sharers.count() as u64) << 48,
            point_seed_offset: 0,
            testbed: Testbed::new(site),
            repeats_setup: false,
            is_surveyed: false,
            shares_all_cpus: false,
        });
    }
    share_setups(&mut sides, alternation)?;
    Server::size_alike(sides.iter_mut().map(|side| side.testbed.site.server_mut()))?;
    if alternation == Some(Alternation::Slices) {
        limits::check_coexistence(sides.iter().map(|it| it.testbed.site.server()), size.clients)?;
    }
    Ok(sides)
}

/// On one database, equal set-ups run once, and others before each turn.
fn share_setups(
    sides: &mut [Side],
    alternation: Option<Alternation>,
) -> Result<(), ExperimentError> {
    for later in 1..sides.len() {
        let (before, [side, ..]) = sides.split_at_mut(later) else { continue };
        for earlier in before {
            if !earlier.testbed.site.server().shares_database_with(side.testbed.site.server()) {
                continue;
            }
            if earlier.plan.run.setup.files == side.plan.run.setup.files {
                side.testbed.site.server_mut().share_setup_of(earlier.testbed.site.server());
            } else if alternation == Some(Alternation::Exclusive) {
                (earlier.repeats_setup, side.repeats_setup) = (true, true);
            } else {
                let name = |side: &Side| side.plan.name.clone().unwrap_or_default();
                return Err(ExperimentError::SharedDatabase(name(earlier), name(side)));
            }
        }
    }
    Ok(())
}

impl Side {
    /// Does `work`, and names the variant in any error.
    pub fn blamed<T, E: Into<ExperimentError>>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, ExperimentError> {
        work(self).map_err(|error| self.plan.blame(error))
    }

    pub fn is_surveyed(&self) -> bool {
        self.is_surveyed
    }

    /// The seed of the latest point's first round.
    pub fn first_seed(&self) -> u64 {
        self.plan.run.load.seed.wrapping_add(self.point_seed_offset)
    }

    /// `has_company` says that other sides are connected.
    pub fn connect_largest(
        &mut self,
        point: Point,
        has_company: bool,
    ) -> Result<(), ExperimentError> {
        self.blamed(|side| match side.connect_with(&point.overlay(), false) {
            Err(SetupError::Engine(cause @ EngineError::Refused { .. })) => {
                let load = side.plan.overlay_at(&point.overlay()).to_string();
                Err(ExperimentError::Slots { load, has_company, cause })
            }
            other => Ok(other?),
        })
    }

    /// Learns what shows only with connected clients.
    pub fn try_out(&mut self, caller: &Caller) -> Result<WaitChoices, ExperimentError> {
        let choices = self.testbed.place();
        self.testbed.settle(choices);
        self.blamed(|side| side.testbed.check_profiler(caller))?;
        (self.is_surveyed, self.shares_all_cpus) = (true, self.testbed.shares_all_cpus());
        Ok(choices)
    }

    /// After load that `writes`, the tables are vacuumed again.
    pub fn connect(&mut self, visit: &Visit, writes: bool) -> Result<(), ExperimentError> {
        let first_round = Visit { round: 0, trial: None, ..visit.clone() };
        self.point_seed_offset = self.seed_offset + first_round.seed_offset();
        let seed = Setting::SeedOffset { shared: visit.seed_offset(), own: self.seed_offset };
        self.blamed(|side| side.connect_with(&visit.overlay.clone().with([seed]), true))?;
        if writes {
            self.testbed.site.mark_written();
        }
        Ok(())
    }

    /// What its load allows, wherever its loops run.
    pub fn wait_choices(&self, overlay: &Overlay) -> Result<WaitChoices, SetupError> {
        let resolved = self.testbed.site.resolve(self.plan.at(overlay))?;
        // Groups differ in their loads on purpose, and each then chooses for itself.
        Ok(match resolved.groups.is_empty() {
            true => WaitChoices::of(&resolved.plan.load, &resolved.layout, true),
            false => WaitChoices::ALL,
        })
    }

    /// The survey needs no tidy tables, but asks the server about itself.
    fn connect_with(&mut self, overlay: &Overlay, is_for_load: bool) -> Result<(), SetupError> {
        if self.repeats_setup {
            self.testbed.site.repeat_setup();
        }
        self.testbed.site.prepare(is_for_load, &mut |_| ())?;
        if !is_for_load {
            self.testbed.site.survey()?;
        }
        let resolved = self.testbed.site.resolve(self.plan.at(overlay))?;
        let started = Instant::now();
        loop {
            match self.testbed.connect(&resolved, Vec::new()) {
                Err(SetupError::Engine(EngineError::Refused { .. }))
                    if started.elapsed() < SLOT_TIMEOUT =>
                {
                    std::thread::sleep(2 * CHECK_PERIOD)
                }
                outcome => return outcome,
            }
        }
    }
}
