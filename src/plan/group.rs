//! Groups: several kinds of client in one load.

use super::{Length, Load, Overlay, PartName, RunPlan, SetupPlan};
use crate::time::Nanos;

/// Clients with scripts and a load of their own.
#[derive(Debug, Clone, PartialEq)]
pub struct GroupPlan {
    pub name: String,
    /// The shared options with its own laid over them. Its server is always an external one. Without
    /// `has_own_server`, that only says how to log in to the run's.
    pub run: RunPlan,
    /// What it keeps, whatever a point sets.
    pub own: Overlay,
    pub has_own_server: bool,
    pub has_own_database: bool,
    /// If not, it gets a share of the run's.
    pub has_own_loops: bool,
    pub span: Span,
}

/// The part of the window in which a group works.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    pub from: Nanos,
    /// `None` is the window's end.
    pub until: Option<Nanos>,
}

impl Span {
    /// A span begins and ends on a multiple of this, so that steps of the time series fit into it.
    pub const GRAIN: Nanos = Nanos::millis(100);

    pub fn is_whole(self) -> bool {
        self == Self::default()
    }

    pub fn begins_late(self) -> bool {
        self.from > Nanos::ZERO
    }

    /// The same shares of a window that is this many times as long.
    pub fn scaled(self, factor: f64) -> Self {
        Self { from: self.from.scaled(factor), until: self.until.map(|it| it.scaled(factor)) }
    }

    pub fn length_in(self, window: Length) -> Length {
        match window {
            Length::Time(end) => Length::Time(self.until.unwrap_or(end) - self.from),
            count => count,
        }
    }
}

impl RunPlan {
    /// The plan of each group, with client ids and random streams that no other group or rank has,
    /// and with all that holds for the whole run.
    pub fn group_plans(&self) -> Vec<RunPlan> {
        let of_earlier_ranks = |count: fn(&Load) -> u32| {
            let each = self.groups.iter().map(|group| count(&group.run.load));
            self.load.rank.saturating_mul(each.fold(0, u32::saturating_add))
        };
        let mut first_id = of_earlier_ranks(|load| load.clients.get());
        let mut first_idle = of_earlier_ranks(|load| load.idle);
        let plan = |(index, group): (u64, &GroupPlan)| {
            let mut plan = group.run.clone();
            let load = &mut plan.load;
            (load.rank, load.first_client_id) = (self.load.rank, Some(first_id));
            first_id = first_id.saturating_add(load.clients.get());
            load.first_idle_number = Some(first_idle);
            first_idle = first_idle.saturating_add(load.idle);
            load.seed = self.load.seed.wrapping_add(index << 40);
            load.shared_seed = self.load.shared_seed.or(Some(self.load.seed));
            if let (Some(until), Length::Time(end)) = (group.span.until, self.length) {
                // What it has begun may go on beside the other groups.
                let timeout = end - until + load.policies.drain_timeout;
                load.drain_timeout.get_or_insert(timeout);
            }
            load.row_share = self.load.row_share.clone();
            plan.observe.pinning = self.observe.pinning;
            if index == self.lead_group() as u64 {
                plan.observe.watches = self.observe.watches.clone();
            }
            RunPlan {
                warmup: self.warmup,
                length: group.span.length_in(self.length),
                vacuum: self.vacuum,
                setup: SetupPlan { files: Vec::new(), ..plan.setup },
                ..plan
            }
        };
        (0..).zip(&self.groups).map(plan).collect()
    }

    /// The place of the group whose server is observed and watched for the whole run: the first
    /// without a server of its own, if there is one.
    pub fn lead_group(&self) -> usize {
        self.groups.iter().position(|group| !group.has_own_server).unwrap_or(0)
    }

    /// The plans under which clients run, as they were given: the groups', or else this one.
    pub fn loads(&self) -> impl Iterator<Item = &RunPlan> {
        self.groups.iter().map(|group| &group.run).chain(self.groups.is_empty().then_some(self))
    }

    /// The groups and scripts that have figures of their own.
    pub fn part_names(&self) -> Vec<PartName> {
        let scripts = |group: Option<&str>, plan: &RunPlan| {
            let names = plan.scripts.iter().map(|script| script.name.as_str());
            PartName::of_scripts(group, names)
        };
        let of_group = |group: &GroupPlan| {
            [vec![PartName::of_group(&group.name)], scripts(Some(&group.name), &group.run)].concat()
        };
        match self.groups.is_empty() {
            true => scripts(None, self),
            false => self.groups.iter().flat_map(of_group).collect(),
        }
    }
}
