//! How much memory there is.

use nix::sys::resource::{Resource, getrlimit};

/// The machine's memory, or the container's limit if that is lower. Free memory would make the
/// sizing differ from one run to the next.
pub fn total_bytes() -> Option<u64> {
    // SAFETY: sysconf takes a number and touches no memory of ours.
    let sysconf = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
    let physical = sysconf(libc::_SC_PHYS_PAGES)? * sysconf(libc::_SC_PAGESIZE)?;
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]
        .into_iter()
        .filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
    Some(limits.fold(physical, u64::min))
}

/// What this process may use of it, under `ulimit -v` and `ulimit -d`.
pub fn usable_bytes() -> Option<u64> {
    #[allow(clippy::unnecessary_cast, reason = "rlim_t is signed on FreeBSD")]
    let limit = |resource| Some(getrlimit(resource).ok()?.0 as u64);
    [total_bytes(), limit(Resource::RLIMIT_DATA), address_space_limit()].into_iter().flatten().min()
}

fn address_space_limit() -> Option<u64> {
    #[cfg(target_os = "linux")]
    return Some(getrlimit(Resource::RLIMIT_AS).ok()?.0);
    #[cfg(not(target_os = "linux"))]
    return None;
}
