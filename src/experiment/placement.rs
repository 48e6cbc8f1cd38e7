//! The ways in which a comparison may pin its loops, and the backends of throwaway servers.
//!
//! Left to itself, the kernel puts each pair of processes together or apart by chance, and keeps
//! them so for seconds. That moves tps by far more than most patches do.

use std::collections::BTreeSet;

use super::SidePlan;
use crate::plan::{Loops, Overlay, PinBackends, Pinning, ServerPlan, Setting};
use crate::sys::topology::Cpu;
use crate::testbed::{even_share, usable_cpus};

/// Apart from the server, the loops get one core in this many.
const CORES_PER_LOOP: usize = 4;

/// The placements worth trying where the sides have these numbers of clients. There are none unless
/// every server is a throwaway and the user has left the choice open.
pub fn candidates(sides: &[SidePlan], clients: &[u32], cpus: &[Cpu]) -> Vec<(Loops, PinBackends)> {
    let loops = &sides[0].run.loops;
    let is_open = |SidePlan { run, .. }: &SidePlan| {
        matches!(&run.server, ServerPlan::Temp(temp) if temp.datadir.is_none())
            && run.observe.pinning == Pinning::Automatic
            && run.loops == *loops
            && run.groups.is_empty()
            // With -C, no backend lasts long enough to be pinned.
            && !run.load.connect_per_transaction
    };
    if !cfg!(target_os = "linux") || !sides.iter().all(is_open) {
        return Vec::new();
    }
    let cores = BTreeSet::from_iter(cpus.iter().map(|cpu| cpu.core)).len();
    let pinned = |most: usize| same_for_all(clients.iter().copied(), most);
    let asked = Some(loops.clone());
    let (together, apart, leaves_cores) = match loops {
        Loops::Automatic => (pinned(cpus.len()), pinned(cores / CORES_PER_LOOP), cores > 1),
        Loops::Cores(count) => (asked.clone(), asked, count.get() < cores),
        Loops::Cpus(listed) => {
            (asked.clone(), asked, cpus.iter().any(|cpu| !listed.contains(&cpu.number)))
        }
        Loops::Unpinned(_) => return Vec::new(),
    };
    let apart = apart.filter(|_| leaves_cores).zip(Some(PinBackends::Apart));
    together.zip(Some(PinBackends::Together)).into_iter().chain(apart).collect()
}

/// Up to `most` pinned loops, if their number suits every one of these numbers of clients. Fewer
/// loops than a side would have had alone could hold it back.
fn same_for_all(clients: impl Iterator<Item = u32>, most: usize) -> Option<Loops> {
    let mut counts = clients.map(|clients| even_share(clients as usize, most));
    let first = counts.next()?;
    counts.all(|count| count == first).then_some(Loops::Cores(first))
}

/// Pins the loops alone, all sides' on the same CPUs, unless the user or a trial has placed
/// anything. Call it only if every server may run on all of `cpus`: the loops then favour none.
pub fn of_loops_alone<'a>(
    sides: impl Iterator<Item = &'a SidePlan>,
    overlay: &Overlay,
    cpus: &[Cpu],
) -> Option<Setting> {
    let plans = Vec::from_iter(sides.map(|side| side.at(overlay)));
    let is_open = plans.iter().all(|plan| {
        plan.loops == Loops::Automatic
            && plan.observe.pinning == Pinning::Automatic
            && plan.groups.is_empty()
    });
    let clients = plans.iter().map(|plan| plan.load.clients.get());
    let loops = same_for_all(clients, usable_cpus(cpus)).filter(|_| is_open)?;
    Some(Setting::Placement(loops, None))
}
