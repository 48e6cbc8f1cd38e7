//! A cgroup's limit on CPU time, in either version of cgroups.

use std::path::{Path, PathBuf};

use super::system::{number_after, read};
use crate::time::Nanos;

#[derive(Debug, Clone, PartialEq)]
pub struct Quota {
    /// How many CPUs' worth of time it allows.
    pub cpus: f64,
    group: PathBuf,
}

impl Quota {
    /// The tightest on the process's cgroup and those above it.
    pub fn of(pid: i32) -> Option<Self> {
        Self::find(&read(format!("/proc/{pid}/cgroup"))?, "/sys/fs/cgroup".as_ref())
    }

    fn find(memberships: &str, mount: &Path) -> Option<Self> {
        let hierarchies = memberships.lines().filter_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let has_cpu = controllers.split(',').any(|name| name == "cpu");
            let root = if has_cpu { mount.join("cpu") } else { mount.into() };
            (has_cpu || controllers.is_empty()).then_some((root, path.trim_start_matches('/')))
        });
        // A container has its own group mounted as the root, which the walk upwards reaches.
        let groups = hierarchies
            .flat_map(|(root, path)| Path::new(path).ancestors().map(move |part| root.join(part)));
        groups.filter_map(Self::at).min_by(|a, b| a.cpus.total_cmp(&b.cpus))
    }

    fn at(group: PathBuf) -> Option<Self> {
        let file = |name| read(group.join(name));
        let limit = file("cpu.max").or_else(|| {
            Some(format!("{} {}", file("cpu.cfs_quota_us")?, file("cpu.cfs_period_us")?))
        })?;
        // No limit is written `max` or `-1`.
        let (time, period) = limit.split_once(' ')?;
        let (time, period) = (time.parse::<u64>().ok()?, period.parse::<u64>().ok()?);
        Some(Self { cpus: time as f64 / period.max(1) as f64, group })
    }

    /// Since the group was made, summed over its CPUs.
    pub fn throttled(&self) -> Option<Nanos> {
        let stat = read(self.group.join("cpu.stat"))?;
        let version_2 = number_after(&stat, "throttled_usec ").map(Nanos::micros);
        version_2.or_else(|| number_after(&stat, "throttled_time ").map(Nanos))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn found(memberships: &str, files: &[(&str, &str)]) -> Option<(f64, Option<Nanos>)> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Quota::find(memberships, mount.path()).map(|quota| (quota.cpus, quota.throttled()))
    }

    #[test]
    fn the_tightest_group_above_a_process_counts() {
        let files = [
            ("a/b/c/cpu.max", "max 100000\n"),
            ("a/b/cpu.max", "200000 100000\n"),
            ("a/cpu.max", "50000 100000\n"),
            ("a/cpu.stat", "nr_throttled 2\nthrottled_usec 7\n"),
        ];
        assert_eq!(found("0::/a/b/c", &files), Some((0.5, Some(Nanos::micros(7)))));
        assert_eq!(found("0::/elsewhere", &files), None);
    }

    #[test]
    fn version_1_is_found_from_inside_a_container() {
        let limit = |time| [("cpu/cpu.cfs_quota_us", time), ("cpu/cpu.cfs_period_us", "1000")];
        let memberships = "3:cpuset:/x\n2:cpu,cpuacct:/docker/f00\n0::/";
        assert_eq!(found(memberships, &limit("1500")), Some((1.5, None)));
        assert_eq!(found(memberships, &limit("-1")), None);
    }
}
