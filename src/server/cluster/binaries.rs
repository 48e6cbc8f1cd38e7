//! Finding an installed PostgreSQL server.

use std::cmp::Reverse;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::ClusterError;
use super::account::Account;

/// Where packages and `make install` put a server: a directory, and how the names of the
/// installations in it start.
const INSTALLATIONS: [(&str, &str); 9] = [
    ("/usr/lib/postgresql", ""),                          // Debian, Ubuntu
    ("/usr", "pgsql-"),                                   // RHEL and Fedora with PGDG packages
    ("/usr/lib", "postgresql"),                           // SUSE
    ("/opt/homebrew/opt", "postgresql"),                  // Homebrew on Arm
    ("/usr/local/opt", "postgresql"),                     // Homebrew on Intel
    ("/opt/local/lib", "postgresql"),                     // MacPorts
    ("/Applications/Postgres.app/Contents/Versions", ""), // Postgres.app
    ("/usr/local", "pgsql"),                              // built from source
    ("/usr/libexec", "postgresql"),                       // Alpine, without a bin directory
];

/// FreeBSD's and NetBSD's packages, for a PATH that lacks them.
const BSD_BINDIRS: [&str; 2] = ["/usr/local/bin", "/usr/pkg/bin"];

/// The directory of a server that `account` can run, of the major `version` if one is needed.
pub fn find(
    given: Option<&Path>,
    version: Option<&str>,
    account: &Account,
) -> Result<PathBuf, ClusterError> {
    if let Some(dir) = given {
        let bindir = bindir_at(dir).ok_or_else(|| ClusterError::NotABindir(dir.into()))?;
        return check(bindir, version, account);
    }
    let mut first_refusal = None;
    for bindir in candidates().filter_map(|dir| bindir_at(&dir)) {
        match check(bindir, version, account) {
            Ok(bindir) => return Ok(bindir),
            Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
        }
    }
    Err(first_refusal.unwrap_or(ClusterError::NoBinaries))
}

/// The server's own, or else PATH's, or else that of any installation.
pub fn find_psql(bindir: Option<&Path>) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let dirs = bindir.map(PathBuf::from).into_iter().chain(std::env::split_paths(&path));
    let installed = candidates().flat_map(|dir| [dir.join("bin"), dir]);
    dirs.chain(installed).map(|dir| dir.join("psql")).find(|psql| psql.is_file())
}

fn candidates() -> impl Iterator<Item = PathBuf> {
    let path: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let installed =
        INSTALLATIONS.iter().flat_map(|(dir, prefix)| newest_first(dir.as_ref(), prefix));
    path.into_iter()
        .filter(|dir| dir.join("postgres").is_file())
        .chain(std::iter::once_with(ask_pg_config).flatten())
        .chain(installed)
        .chain(BSD_BINDIRS.map(PathBuf::from))
}

fn ask_pg_config() -> Option<PathBuf> {
    let output = Command::new("pg_config").arg("--bindir").stdin(Stdio::null()).output().ok()?;
    let dir = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| dir.trim_end().into())
}

fn newest_first(dir: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.retain(|name| name.starts_with(prefix));
    names.sort_by_cached_key(|name| Reverse(numbers(name).collect::<Vec<_>>()));
    names.into_iter().map(|name| dir.join(name)).collect()
}

fn numbers(text: &str) -> impl Iterator<Item = u32> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok())
}

/// `dir` or its `bin`, followed through links to where the server and its tools really are.
fn bindir_at(dir: &Path) -> Option<PathBuf> {
    let has_server =
        |dir: &Path| ["initdb", "postgres"].iter().all(|name| dir.join(name).is_file());
    let dir = [dir.to_owned(), dir.join("bin")].into_iter().find(|dir| has_server(dir))?;
    let server = dir.join("postgres").canonicalize().ok()?;
    server.parent().filter(|real| has_server(real)).unwrap_or(&dir).canonicalize().ok()
}

fn check(
    bindir: PathBuf,
    needed: Option<&str>,
    account: &Account,
) -> Result<PathBuf, ClusterError> {
    let program = bindir.join("postgres");
    let output = match account.command(&program).arg("--version").output() {
        Ok(output) => output,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            return Err(ClusterError::BinariesUnreachable { program, user: account.name().into() });
        }
        Err(error) => {
            return Err(ClusterError::BrokenBinary { program, reason: error.to_string() });
        }
    };
    let Some(found) = major_version(&String::from_utf8_lossy(&output.stdout)) else {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let reason = stderr.lines().next().unwrap_or("it reports no version").into();
        return Err(ClusterError::BrokenBinary { program, reason });
    };
    match needed {
        Some(needed) if needed != found => {
            Err(ClusterError::WrongVersion { needed: needed.into(), found, bindir })
        }
        _ => Ok(bindir),
    }
}

/// The version in `postgres --version`, as a PG_VERSION file spells it.
fn major_version(banner: &str) -> Option<String> {
    let mut numbers = numbers(banner.split_once(')')?.1);
    match numbers.next()? {
        major @ 10.. => Some(major.to_string()),
        major => Some(format!("{major}.{}", numbers.next()?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_major_version_of_releases_and_development_builds() {
        for (version, major) in [
            ("15.18 (Debian 15.18-0)", "15"),
            ("19devel", "19"),
            ("18beta2", "18"),
            ("9.6.24", "9.6"),
        ] {
            assert_eq!(major_version(&format!("postgres (PostgreSQL) {version}")).unwrap(), major);
        }
        assert_eq!(major_version(""), None);
    }

    #[test]
    fn prefers_the_newest_installation() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["pgsql-9.6", "pgsql-18", "share", "pgsql-10"] {
            std::fs::create_dir(dir.path().join(name)).unwrap();
        }
        let expected = ["pgsql-18", "pgsql-10", "pgsql-9.6"].map(|name| dir.path().join(name));
        assert_eq!(newest_first(dir.path(), "pgsql-"), expected);
    }
}
