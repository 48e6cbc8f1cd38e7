//! How much memory there is.

use std::fs;
use std::path::Path;

use nix::sys::resource::{Resource, getrlimit};

/// The machine's memory, or the container's limit if that is lower. Free memory would make the
/// sizing differ from one run to the next.
pub fn total_bytes() -> Option<u64> {
    // SAFETY: sysconf takes a number and touches no memory of ours.
    let sysconf = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
    let physical = sysconf(libc::_SC_PHYS_PAGES)? * sysconf(libc::_SC_PAGESIZE)?;
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    Some(physical.min(cgroup_limit(&memberships, "/sys/fs/cgroup".as_ref()).unwrap_or(u64::MAX)))
}

/// The tightest on the process's cgroup and those above it, in either version of cgroups.
fn cgroup_limit(memberships: &str, mount: &Path) -> Option<u64> {
    let hierarchies = memberships.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.into(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        // A container has its own group mounted as the root, which the walk upwards reaches.
        let groups = Path::new(path.trim_start_matches('/')).ancestors();
        Some(groups.map(move |group| root.join(group).join(file)))
    });
    hierarchies
        .flatten()
        .filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok())
        .min()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_above_the_process_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (name, limit) in [
            ("a/b/c/memory.max", "max"),
            ("a/b/memory.max", "500"),
            ("a/memory.max", "900"),
            ("memory/memory.limit_in_bytes", "700"),
        ] {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{limit}\n")).unwrap();
        }
        let limit = |memberships| cgroup_limit(memberships, mount.path());
        assert_eq!(limit("0::/a/b/c"), Some(500));
        assert_eq!(limit("4:memory:/docker/f00\n0::/"), Some(700));
        assert_eq!(limit("0::/elsewhere"), None);
    }
}
