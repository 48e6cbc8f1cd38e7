//! Where the PostgreSQL installations are. A missing one fails the test.

use std::env::var_os;
use std::path::PathBuf;

/// The server under test; `None` leaves it to rawbench's own search.
pub fn test_bindir() -> Option<PathBuf> {
    path_in("RAWBENCH_TEST_BINDIR")
}

/// PostgreSQL 18, whose pgbench is the reference.
pub fn pg18_bindir() -> PathBuf {
    let dir = path_in("RAWBENCH_PG18_BINDIR").unwrap_or_else(|| cache().join("rawbench/pg18/bin"));
    assert!(
        dir.join("pgbench").is_file(),
        "no pgbench in {}: run scripts/test, which installs PostgreSQL 18, or set \
         RAWBENCH_PG18_BINDIR",
        dir.display()
    );
    dir
}

/// Must agree with `scripts/test`. Root's home is closed to the user that the server runs as.
fn cache() -> PathBuf {
    if nix::unistd::Uid::effective().is_root() {
        return "/var/cache".into();
    }
    path_in("XDG_CACHE_HOME").unwrap_or_else(|| path_in("HOME").unwrap_or_default().join(".cache"))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
