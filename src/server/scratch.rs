//! Temporary directories and child processes that cannot outlive rawbench.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::hook::{self, ProcessGroup};

/// Always there, short, and open to every user.
pub const FALLBACK_PARENT: &str = "/tmp";

/// `sun_path` holds 104 bytes on the BSDs and macOS, and 108 on Linux.
const SOCKET_PATH_MAX: usize = 103;
const LONGEST_SOCKET_NAME: &str = "/.s.PGSQL.65535";

/// Resumes the stopped processes of this group, and their children: a postmaster's children each
/// have a group of their own, and it waits for them all.
const THAW: &str = r#"kill -s CONT 0 $(pgrep -P "$(pgrep -d , -g 0)")"#;

/// What the watchdog does at the end. Arguments: a signal's name, then the directories. The signal is
/// repeated because a program that has only just started may still ignore it.
fn clean_up() -> String {
    format!(
        r#"signal=$1; shift
        while kill -s "$signal" 0; do {THAW}; sleep 1; done &
        read -r _ <&3
        rm -rf -- "$@"
        kill -s KILL 0"#
    )
}

/// A private directory, and a watchdog that ends the guarded processes and removes it.
#[derive(Debug)]
pub struct Scratch {
    // Dropped first, so that no process still writes in the directories when they go.
    group: ProcessGroup,
    dir: TempDir,
    /// Only when `dir` cannot hold a socket.
    socket_dir: Option<TempDir>,
}

impl Scratch {
    /// Processes that are still running at the end receive `stop`.
    pub fn create_in(parent: &Path, stop: Signal) -> io::Result<Self> {
        let dir = private_dir(parent)?;
        let socket_dir =
            (!can_hold_socket(dir.path())).then(|| private_dir(FALLBACK_PARENT.as_ref()));
        let socket_dir = socket_dir.transpose()?;
        let paths = [Some(&dir), socket_dir.as_ref()].into_iter().flatten().map(TempDir::path);
        let signal = Path::new(stop.as_str().trim_start_matches("SIG"));
        let group = ProcessGroup::ended_by(&clean_up(), [signal].into_iter().chain(paths))?;
        Ok(Self { group, dir, socket_dir })
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Short enough for a socket's address, and plain enough for a list of hosts.
    pub fn socket_dir(&self) -> &Path {
        self.socket_dir.as_ref().unwrap_or(&self.dir).path()
    }

    /// Starts `command` under the watchdog, where the terminal's Ctrl-C does not reach. Its
    /// standard input is taken for that purpose and cannot be read.
    pub fn spawn(&self, command: Command) -> io::Result<Child> {
        self.group.spawn(command)
    }

    /// Resumes guarded processes that SIGSTOP has frozen, so that they can act on a signal.
    pub fn thaw(&self) {
        let mut command = hook::shell(THAW);
        command.stderr(Stdio::null());
        let _ = self.spawn(command).and_then(|mut shell| shell.wait());
    }
}

/// Where the user wants temporary files.
pub fn preferred_parent() -> PathBuf {
    let dir = std::env::temp_dir();
    if dir.as_os_str().is_empty() { FALLBACK_PARENT.into() } else { dir }
}

fn private_dir(parent: &Path) -> io::Result<TempDir> {
    let mode = Permissions::from_mode(0o700);
    tempfile::Builder::new()
        .prefix("rawbench-")
        .permissions(mode)
        .tempdir_in(parent.canonicalize()?)
}

fn can_hold_socket(dir: &Path) -> bool {
    dir.to_str().is_some_and(|dir| {
        dir.len() + LONGEST_SOCKET_NAME.len() <= SOCKET_PATH_MAX && !dir.contains([',', '"'])
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn dropping_ends_guarded_processes_and_removes_the_directory() {
        let scratch = Scratch::create_in(&preferred_parent(), Signal::SIGTERM).unwrap();
        let dir = scratch.dir().to_owned();
        let mut sleep = Command::new("sleep");
        sleep.arg("60");
        let mut child = scratch.spawn(sleep).unwrap();
        drop(scratch);
        assert!(!child.wait().unwrap().success());
        assert!(!dir.exists());
    }

    #[test]
    fn a_long_parent_still_yields_a_usable_socket_directory() {
        let parent = tempfile::Builder::new().prefix(&"x".repeat(120)).tempdir().unwrap();
        let scratch = Scratch::create_in(parent.path(), Signal::SIGTERM).unwrap();
        let socket_dir = scratch.socket_dir().to_owned();
        UnixListener::bind(socket_dir.join(&LONGEST_SOCKET_NAME[1..])).unwrap();
        assert!(scratch.dir().starts_with(parent.path().canonicalize().unwrap()));
        drop(scratch);
        assert!(!socket_dir.exists());
    }
}
