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
    /// The tightest on the process's cgroup and those above it, as far as they can be seen.
    pub fn of(pid: i32) -> Option<Self> {
        let (theirs, ours) = (read(format!("/proc/{pid}/cgroup"))?, read("/proc/self/cgroup")?);
        Self::find(&theirs, &ours, "/sys/fs/cgroup".as_ref())
    }

    /// A container has its own group mounted as the root. The walk upwards reaches that from our
    /// own path, and must not from the path of a process outside.
    fn find(theirs: &str, ours: &str, mount: &Path) -> Option<Self> {
        let ours: Vec<_> = memberships(ours, mount).collect();
        let is_visible = |(root, path): &(PathBuf, &Path)| {
            let is_mounted = |path: &Path| !path.starts_with("..") && root.join(path).is_dir();
            let mut own_paths = ours.iter().filter(|own| own.0 == *root).map(|own| own.1);
            own_paths.any(|own| own == *path || is_mounted(own) && is_mounted(path))
        };
        let groups = memberships(theirs, mount)
            .filter(is_visible)
            .flat_map(|(root, path)| path.ancestors().map(move |part| root.join(part)));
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

/// For each hierarchy that can limit CPU time: where it is mounted, and the group's path in it.
fn memberships<'a>(text: &'a str, mount: &Path) -> impl Iterator<Item = (PathBuf, &'a Path)> {
    text.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let has_cpu = controllers.split(',').any(|name| name == "cpu");
        let root = if has_cpu { mount.join("cpu") } else { mount.into() };
        (has_cpu || controllers.is_empty()).then_some((root, path.trim_start_matches('/').as_ref()))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn found(memberships: &str, files: &[(&str, &str)]) -> Option<(f64, Option<Nanos>)> {
        found_from(memberships, memberships, files)
    }

    fn found_from(
        ours: &str,
        theirs: &str,
        files: &[(&str, &str)],
    ) -> Option<(f64, Option<Nanos>)> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Quota::find(theirs, ours, mount.path()).map(|quota| (quota.cpus, quota.throttled()))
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
    fn our_quota_is_not_taken_for_that_of_a_process_outside_our_container() {
        let files = [("cpu.max", "10000 100000"), ("inner/cpu.max", "max 100000")];
        for outside in ["0::/..", "0::/../db", "0::/../../system.slice/db"] {
            assert_eq!(found_from("0::/", outside, &files), None, "{outside}");
        }
        for outside in ["0::/", "0::/docker/db"] {
            assert_eq!(found_from("0::/docker/f00", outside, &files), None, "{outside}");
        }
        assert_eq!(found_from("0::/", "0::/inner", &files), Some((0.1, None)));
    }

    #[test]
    fn version_1_is_found_from_inside_a_container() {
        let limit = |time| [("cpu/cpu.cfs_quota_us", time), ("cpu/cpu.cfs_period_us", "1000")];
        let memberships = "3:cpuset:/x\n2:cpu,cpuacct:/docker/f00\n0::/";
        assert_eq!(found(memberships, &limit("1500")), Some((1.5, None)));
        assert_eq!(found(memberships, &limit("-1")), None);
    }
}
