//! Parts of situations in which it is known what limits the throughput.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::RAWBENCH;
use super::support::{Program, Running};

pub const ONE_ROW: &str = "update pgbench_branches set bbalance = bbalance + 1 where bid = 1;";
pub const HEAVY_QUERY: &str = "select count(*) from generate_series(1, 50000);";
pub const SLEEP: &str = "select pg_sleep(0.01);";

pub fn arithmetic() -> String {
    "\\set x random_zipfian(1, 1000000, 1.1) + random_gaussian(1, 1000, 4)\n".repeat(500)
}

/// A process that keeps this CPU busy.
pub fn rival_on(cpu: usize) -> Running {
    Program::new("taskset")
        .args(["-c", &cpu.to_string(), "sh", "-c", "while :; do :; done"])
        .spawn()
}

pub struct Cgroup(PathBuf);

impl Cgroup {
    pub fn with_tenth_of_a_cpu() -> io::Result<Self> {
        let (root, limit) = match Path::new("/sys/fs/cgroup/cpu").exists() {
            true => ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us"),
            false => ("/sys/fs/cgroup", "cpu.max"),
        };
        let group = Self(Path::new(root).join(format!("rawbench-{}", std::process::id())));
        fs::create_dir(&group.0)?;
        // Of the default period, 100 ms.
        fs::write(group.0.join(limit), "10000")?;
        Ok(group)
    }

    pub fn rawbench(&self) -> Program {
        let join = r#"echo $$ > "$0/cgroup.procs" && exec "$@""#;
        Program::new("sh").args(["-c", join]).arg(&self.0).arg(RAWBENCH)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
