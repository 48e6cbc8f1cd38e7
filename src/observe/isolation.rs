//! Whether the loops have their cores to themselves, or share every one with the server.

use std::collections::BTreeSet;

use super::quota::Quota;
use crate::engine::placement::cores_of;
use crate::sys::topology::{Cpu, allowed_cpus};
use crate::testbed::Group;

/// The loops are pinned, no quota limits them, and no backend can run on their CPUs or on those
/// CPUs' sibling threads. A server that may be local and cannot be seen counts as sharing.
pub fn has_own_cores(group: &Group) -> bool {
    let loops: Option<BTreeSet<_>> = group.engine.loops().map(|facts| facts.cpu).collect();
    let server = match group.backends() {
        Some(backends) => backends.cpus(),
        None => (!group.server().maybe_local).then(BTreeSet::new),
    };
    let cores =
        |cpus: BTreeSet<usize>| cores_of(&Vec::from_iter(cpus.into_iter().map(Cpu::describe)));
    Quota::of(std::process::id() as i32).is_none()
        && loops.zip(server).is_some_and(|(loops, server)| cores(loops).is_disjoint(&cores(server)))
}

/// The backends are processes of this machine, and may run on every CPU that rawbench may use.
pub fn shares_all_cpus(group: &Group) -> bool {
    let server = group.backends().and_then(|backends| backends.of_postgres()?.cpus());
    server.is_some_and(|server| allowed_cpus().iter().all(|cpu| server.contains(&cpu.number)))
}
