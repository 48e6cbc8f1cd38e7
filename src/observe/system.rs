//! Reading the kernel's text files, and its units.

use std::path::Path;

use nix::unistd::{SysconfVar, sysconf};

use crate::time::Nanos;

pub fn read(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read_to_string(path).ok().map(|text| text.trim_end().to_owned())
}

/// The first word after `key`, on the line that begins with it.
pub fn number_after(text: &str, key: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key))?;
    rest.split_ascii_whitespace().next()?.parse().ok()
}

/// The unit of the times in `/proc`.
pub fn clock_tick() -> Option<Nanos> {
    let per_second = u64::try_from(sysconf(SysconfVar::CLK_TCK).ok()??).ok()?;
    Nanos::secs(1).0.checked_div(per_second).map(Nanos)
}
