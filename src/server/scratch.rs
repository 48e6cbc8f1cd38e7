//! Temporary directories and child processes that cannot outlive rawbench.
//!
//! No destructor runs after a second Ctrl-C or a SIGKILL, so the clean-up belongs to a watchdog:
//! a shell that waits for a pipe to close, which happens however this process ends.

use std::fs::Permissions;
use std::io::{self, PipeWriter};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;
use tempfile::TempDir;

/// Always there, short, and open to every user.
pub const FALLBACK_PARENT: &str = "/tmp";

/// `sun_path` holds 104 bytes on the BSDs and macOS, and 108 on Linux.
const SOCKET_PATH_MAX: usize = 103;
const LONGEST_SOCKET_NAME: &str = "/.s.PGSQL.65535";

/// Arguments: a signal's name, then the directories. Descriptor 0 closes with rawbench.
/// Descriptor 1 is the reading end of a pipe that every guarded process and all its descendants
/// hold open. The guarded processes are in the watchdog's process group, so no process id is
/// passed, and none can be stale. The signal is repeated because a program that has only just
/// started may still ignore it.
const WATCHDOG: &str = r#"
trap '' HUP INT QUIT TERM
exec 3<&1 >/dev/null
signal=$1; shift
read -r _
while kill -s "$signal" 0; do kill -s CONT 0; sleep 1; done &
read -r _ <&3
rm -rf -- "$@"
kill -s KILL 0
"#;

/// A private directory, and a watchdog that ends the guarded processes and removes it.
#[derive(Debug)]
pub struct Scratch {
    // Dropped first, so that no process still writes in the directories when they go.
    watchdog: Watchdog,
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
        Ok(Self { watchdog: Watchdog::start(stop, paths)?, dir, socket_dir })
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
    pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
        let (_, guarded) = self.watchdog.pipes.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        command.stdin(guarded.try_clone()?).process_group(self.watchdog.shell.id() as i32).spawn()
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

#[derive(Debug)]
struct Watchdog {
    shell: Child,
    /// The writing ends of the shell's descriptors 0 and 1.
    pipes: Option<(PipeWriter, PipeWriter)>,
}

impl Watchdog {
    fn start<'a>(stop: Signal, dirs: impl Iterator<Item = &'a Path>) -> io::Result<Self> {
        let (owner_gone, owner) = io::pipe()?;
        let (guarded_gone, guarded) = io::pipe()?;
        let shell = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "rawbench-watchdog", stop.as_str().trim_start_matches("SIG")])
            .args(dirs)
            .env_clear()
            .env("PATH", watchdog_path())
            .current_dir("/")
            .stdin(owner_gone)
            .stdout(guarded_gone)
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { shell, pipes: Some((owner, guarded)) })
    }
}

/// Finds `rm` and `sleep` both under a narrowed PATH and on a system without /usr/bin.
fn watchdog_path() -> std::ffi::OsString {
    let mut path = std::ffi::OsString::from("/usr/bin:/bin:");
    path.push(std::env::var_os("PATH").unwrap_or_default());
    path
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.pipes = None;
        let _ = self.shell.wait();
    }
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
