//! `\shell` and `\setshell`, run off the loops.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;

use super::client::ShellJob;
use super::orders::{Order, Remote};

/// Takes jobs from the loops and orders each one's loop to go on when it has ended.
#[derive(Debug, Clone)]
pub struct ShellRunner(mpsc::Sender<(ShellJob, Remote)>);

impl ShellRunner {
    /// Commands inherit the calling thread's CPUs, not those of a pinned loop.
    pub fn start() -> io::Result<Self> {
        let (jobs, queue) = mpsc::channel::<(ShellJob, Remote)>();
        thread::Builder::new().name("shell".into()).spawn(move || {
            for (job, remote) in queue {
                let (client, serial) = (job.client, job.serial);
                let reply = move |result| remote.send(Order::ShellEnded { client, serial, result });
                let reply_later = reply.clone();
                if let Err(error) = thread::Builder::new().spawn(move || reply_later(run(&job))) {
                    reply(Err(format!("could not start a thread for a shell command: {error}")));
                }
            }
        })?;
        Ok(Self(jobs))
    }

    pub fn submit(&self, job: ShellJob, reply_to: Remote) {
        // The receiving thread lasts as long as any sender.
        let _ = self.0.send((job, reply_to));
    }
}

/// The first line of the output, if the job wants it.
fn run(job: &ShellJob) -> Result<Vec<u8>, String> {
    /// pgbench reads no more.
    const LINE_MAX: u64 = 63;
    let name = String::from_utf8_lossy(&job.command_line);
    let failed = |error: io::Error| format!("{name}: could not run shell command: {error}");
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(OsStr::from_bytes(&job.command_line));
    if !job.wants_output {
        let status = command.status().map_err(failed)?;
        return if status.success() { Ok(Vec::new()) } else { Err(format!("{name}: {status}")) };
    }

    let mut child = command.stdout(Stdio::piped()).spawn().map_err(failed)?;
    let mut line = Vec::new();
    let read = child
        .stdout
        .take()
        .map(|out| BufReader::new(out.take(LINE_MAX)).read_until(b'\n', &mut line));
    child.wait().map_err(failed)?;
    read.transpose().map_err(failed)?;
    Ok(line)
}
