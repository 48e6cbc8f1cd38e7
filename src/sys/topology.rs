//! The CPUs that this process may use, and how they share cores and sockets.

use std::fs;

use super::affinity;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cpu {
    pub number: usize,
    pub socket: usize,
    /// The same for hardware threads of one physical core, and for no others.
    pub core: usize,
}

/// The CPUs in the calling thread's affinity mask, by number. Where the platform hides the
/// topology, each counts as a core of its own.
pub fn allowed_cpus() -> Vec<Cpu> {
    let numbers: Vec<usize> = match core_affinity::get_core_ids() {
        Some(ids) if !ids.is_empty() => ids.into_iter().map(|id| id.id).collect(),
        _ => (0..std::thread::available_parallelism().map_or(1, Into::into)).collect(),
    };
    numbers.into_iter().map(Cpu::describe).collect()
}

/// The CPUs that a thread of this process may move to: all of its cpuset, isolated ones too.
pub fn reachable_cpus() -> Vec<Cpu> {
    /// As many as an affinity mask holds. The kernel keeps those that the cpuset allows.
    const CPUS_MAX: usize = 1024;
    let widened = std::thread::spawn(|| {
        let _ = affinity::confine(affinity::THIS_THREAD, &Vec::from_iter(0..CPUS_MAX));
        allowed_cpus()
    });
    widened.join().unwrap_or_else(|_| allowed_cpus())
}

impl Cpu {
    pub fn describe(number: usize) -> Self {
        Self {
            number,
            socket: first_number(number, "physical_package_id").unwrap_or(0),
            core: first_number(number, "thread_siblings_list").unwrap_or(number),
        }
    }
}

fn first_number(cpu: usize, file: &str) -> Option<usize> {
    let text = fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}"));
    text.ok()?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
