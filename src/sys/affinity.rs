//! The CPUs on which a process or thread may run. Only Linux tells, and lets them be chosen.

pub use platform::{confine, cpus_of};

/// Stands for the calling thread in place of a pid.
pub const THIS_THREAD: i32 = 0;

#[cfg(target_os = "linux")]
mod platform {
    use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
    use nix::unistd::Pid;

    pub fn cpus_of(pid: i32) -> Option<Vec<usize>> {
        let set = sched_getaffinity(Pid::from_raw(pid)).ok()?;
        Some((0..CpuSet::count()).filter(|&cpu| set.is_set(cpu) == Ok(true)).collect())
    }

    pub fn confine(pid: i32, cpus: &[usize]) -> std::io::Result<()> {
        let mut set = CpuSet::new();
        cpus.iter().try_for_each(|&cpu| set.set(cpu))?;
        Ok(sched_setaffinity(Pid::from_raw(pid), &set)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    pub fn cpus_of(_: i32) -> Option<Vec<usize>> {
        None
    }

    pub fn confine(_: i32, _: &[usize]) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
