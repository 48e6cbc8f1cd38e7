//! Whether the loops have their cores to themselves.

use std::collections::BTreeSet;

use super::Backends;
use crate::run::Runner;
use crate::sys::topology::Cpu;

/// The loops are pinned, no quota limits them, and no backend can run on their CPUs or on those
/// CPUs' sibling threads. A server that may be local and cannot be seen counts as sharing.
pub fn has_own_cores(runner: &Runner, backends: Option<&Backends>, has_quota: bool) -> bool {
    let loops: Option<BTreeSet<_>> = runner.engine.loops().map(|facts| facts.cpu).collect();
    let server = match backends {
        Some(backends) => backends.cpus(),
        None => (!runner.server().maybe_local).then(BTreeSet::new),
    };
    let cores = |cpus: BTreeSet<usize>| -> BTreeSet<_> {
        cpus.into_iter().map(|number| Cpu::describe(number).core).collect()
    };
    !has_quota
        && loops.zip(server).is_some_and(|(loops, server)| cores(loops).is_disjoint(&cores(server)))
}
