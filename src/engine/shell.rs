//! `\shell` and `\setshell`, run off the loops.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Stdio};
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::thread;

use super::client::ShellJob;
use super::orders::{Order, Remote};
use crate::connect::Connector;
use crate::hook::{self, HookError, Member, ProcessGroup};

/// Made for the first command, since most scripts have none.
type LazyGroup = OnceLock<io::Result<ProcessGroup>>;

/// Takes jobs from the loops and orders each one's loop to go on when it has ended. Dropping the
/// last clone ends the commands that still run, and whatever they started.
#[derive(Debug, Clone)]
pub struct ShellRunner {
    jobs: mpsc::Sender<(ShellJob, Remote)>,
    _group: Arc<LazyGroup>,
}

impl ShellRunner {
    /// Commands inherit the calling thread's CPUs, not those of a pinned loop.
    pub fn start_for(server: &Connector) -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<(ShellJob, Remote)>();
        let group = Arc::default();
        let launcher = Launcher { group: Arc::downgrade(&group), server: server.clone() };
        thread::Builder::new().name("shell".into()).spawn(move || {
            for (job, remote) in queue {
                let (client, serial) = (job.client, job.serial);
                let reply = move |result| remote.send(Order::ShellEnded { client, serial, result });
                let (reply_later, launcher) = (reply.clone(), launcher.clone());
                let run = move || reply_later(launcher.run(&job));
                if let Err(error) = thread::Builder::new().spawn(run) {
                    reply(Err(format!("could not start a thread for a shell command: {error}")));
                }
            }
        })?;
        Ok(Self { jobs, _group: group })
    }

    pub fn submit(&self, job: ShellJob, reply_to: Remote) {
        // The receiving thread lasts as long as any sender.
        let _ = self.jobs.send((job, reply_to));
    }
}

#[derive(Clone)]
struct Launcher {
    group: Weak<LazyGroup>,
    server: Connector,
}

impl Launcher {
    /// The first line of the output, if the job wants it.
    fn run(&self, job: &ShellJob) -> Result<Vec<u8>, String> {
        /// pgbench reads no more.
        const LINE_MAX: u64 = 63;
        let name = String::from_utf8_lossy(&job.command_line);
        let failed = |error: HookError| format!("{name}: the shell command {error}");
        let mut child = self.spawn(job).map_err(|error| failed(error.into()))?;
        let mut line = Vec::new();
        let read = (child.stdout.take())
            .map(|out| BufReader::new(out.take(LINE_MAX)).read_until(b'\n', &mut line));
        let status = Member::new(child).join().map_err(failed)?;
        read.transpose().map_err(|error| failed(error.into()))?;
        if job.wants_output || status.success() {
            Ok(line)
        } else {
            Err(format!("{name}: {status}"))
        }
    }

    fn spawn(&self, job: &ShellJob) -> io::Result<Child> {
        let mut command = hook::shell(OsStr::from_bytes(&job.command_line));
        command.stdout(if job.wants_output { Stdio::piped() } else { Stdio::inherit() });
        self.server.export(&mut command);
        let group = self.group.upgrade().ok_or(io::ErrorKind::Interrupted)?;
        let group = group.get_or_init(ProcessGroup::new).as_ref();
        group.map_err(|error| io::Error::other(error.to_string()))?.spawn(command)
    }
}
