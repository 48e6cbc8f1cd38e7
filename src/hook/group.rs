//! Child processes that cannot outlive rawbench.
//!
//! No destructor runs after a second Ctrl-C or a SIGKILL, so the clean-up belongs to a watchdog:
//! a shell that waits for a pipe to close, which happens however this process ends. The children
//! are in the watchdog's process group, so no process id is passed, and none can be stale.

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// What every watchdog does first. Descriptor 0 closes with rawbench. Descriptor 3 is the reading
/// end of a pipe that the members and all their descendants hold open.
const AWAIT_THE_END: &str = "
trap '' HUP INT QUIT TERM TSTP TTIN TTOU
exec 3<&1 >/dev/null 2>&1
read -r _
";

/// The members get a second to clean up after themselves.
const TERMINATE: &str = "
kill -s TERM 0
kill -s CONT 0
{ sleep 1; kill -s KILL 0; } &
read -r _ <&3
kill -s KILL 0
";

/// Its members end when it is dropped, or when this process has ended in any way. The terminal's
/// Ctrl-C does not reach them. A daemon that starts a session of its own has left the group.
#[derive(Debug)]
pub struct ProcessGroup {
    watchdog: Child,
    /// The writing end of the watchdog's descriptor 0.
    owner: Option<PipeWriter>,
    /// What each new member gets a copy of.
    membership: Option<PipeWriter>,
    members_gone: PipeReader,
}

impl ProcessGroup {
    /// At the end its members get SIGTERM, and a second later SIGKILL.
    pub fn new() -> io::Result<Self> {
        Self::ended_by(TERMINATE, [""; 0])
    }

    /// At the end the watchdog runs `script` with `args`. Its `read -r _ <&3` returns once the
    /// members have gone.
    pub fn ended_by(
        script: &str,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> io::Result<Self> {
        let (owner_gone, owner) = io::pipe()?;
        let (members_gone, membership) = io::pipe()?;
        // Finds `rm` and `sleep` both under a narrowed PATH and on a system without /usr/bin.
        let mut path = OsString::from("/usr/bin:/bin:");
        path.push(std::env::var_os("PATH").unwrap_or_default());
        let mut watchdog = Command::new("/bin/sh")
            .args(["-c", &format!("{AWAIT_THE_END}{script}"), "rawbench-watchdog"])
            .args(args)
            .env_clear()
            .env("PATH", path)
            .current_dir("/")
            .stdin(owner_gone)
            .stdout(members_gone.try_clone()?)
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()?;
        // Once it has closed this, a signal for the members no longer ends it too.
        if let Some(mut trapped) = watchdog.stderr.take() {
            io::copy(&mut trapped, &mut io::sink())?;
        }
        Ok(Self { watchdog, owner: Some(owner), membership: Some(membership), members_gone })
    }

    /// Starts `command` as a member. Its standard input is taken for that purpose.
    pub fn spawn(&self, mut command: Command) -> io::Result<Child> {
        let membership = self.membership.as_ref().ok_or(io::ErrorKind::BrokenPipe)?;
        command.stdin(membership.try_clone()?).process_group(self.watchdog.id() as i32).spawn()
    }

    /// Admits no more members, so that [`is_empty`](Self::is_empty) can become true.
    pub(super) fn close(&mut self) {
        self.membership = None;
    }

    pub(super) fn is_empty(&self) -> bool {
        let mut pipe = [PollFd::new(self.members_gone.as_fd(), PollFlags::POLLIN)];
        poll(&mut pipe, PollTimeout::ZERO).is_ok_and(|ready| ready > 0)
    }

    pub(super) fn signal(&self, signal: Signal) {
        let _ = killpg(Pid::from_raw(self.watchdog.id() as i32), signal);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        (self.owner, self.membership) = (None, None);
        let _ = self.watchdog.wait();
    }
}
