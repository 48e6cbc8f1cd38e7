//! One client program, measured from outside.

use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use rawbench::connect::Target;
use tempfile::TempDir;

use crate::common::process::{Ended, Measured};
use crate::common::support::pg18_bindir;
use crate::common::{RAWBENCH, cpu_list, cpus, number_after};

/// One client program and its arguments.
#[derive(Debug, Clone)]
pub struct Entrant {
    pub name: String,
    program: PathBuf,
    arguments: Vec<String>,
    cpus: Vec<usize>,
    script: Option<String>,
    /// The server's transactions in each one that the program reports.
    batch: usize,
}

impl Entrant {
    pub fn new(name: &str, program: impl Into<PathBuf>, arguments: &str) -> Self {
        let arguments = arguments.split_whitespace().map(Into::into).collect();
        Self {
            name: name.into(),
            program: program.into(),
            arguments,
            cpus: vec![cpus().0],
            script: None,
            batch: 1,
        }
    }

    pub fn rawbench(arguments: &str) -> Self {
        Self::new("rawbench", RAWBENCH, arguments)
    }

    pub fn floor(arguments: &str) -> Self {
        Self::new("floor", std::env::current_exe().unwrap(), &format!("floor {arguments}"))
    }

    pub fn pgbench(arguments: &str) -> Self {
        Self::new("pgbench", pg18_bindir().join("pgbench"), arguments)
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn on(self, cpus: &[usize]) -> Self {
        Self { cpus: cpus.into(), ..self }
    }

    pub fn script(self, text: &str, batch: usize) -> Self {
        Self { script: Some(text.into()), batch, ..self }
    }

    pub fn with(mut self, arguments: &str) -> Self {
        self.arguments.extend(arguments.split_whitespace().map(Into::into));
        self
    }

    pub fn start(&self, target: &Target) -> Started {
        let dir = tempfile::tempdir().unwrap();
        let mut command = Command::new("taskset");
        command.args(["-c", &cpu_list(&self.cpus)]).arg(&self.program).args(&self.arguments);
        if let Some(script) = &self.script {
            fs::write(dir.path().join("script.sql"), script).unwrap();
            command.args(["-f", "script.sql"]);
        }
        let Target { host, port, user, dbname } = target.clone();
        let variables =
            [("PGHOST", host), ("PGPORT", port), ("PGUSER", user), ("PGDATABASE", dbname)];
        let output = File::create(dir.path().join("output")).unwrap();
        command
            .envs(variables.map(|(name, value)| (name, value.unwrap())))
            .current_dir(&dir)
            .stdout(output.try_clone().unwrap())
            .stderr(output);
        Started { process: Measured::spawn(&mut command), dir, batch: self.batch as f64 }
    }
}

pub struct Started {
    pub process: Measured,
    dir: TempDir,
    batch: f64,
}

/// What does not apply is NaN.
#[derive(Debug, Clone, Copy)]
pub struct Score {
    /// Over the time in which it was allowed to run.
    pub tps: f64,
    /// The whole process's, per transaction.
    pub cpu_us: f64,
    pub resident_mb: f64,
    pub wall_s: f64,
    pub lag_us: f64,
    pub lines_dropped: f64,
}

impl Started {
    /// `turns` are the times in which it was allowed to run, in seconds since the epoch. It ended
    /// with the last.
    pub fn score(&self, ended: Ended, turns: &[Range<f64>]) -> Score {
        let read = |name| fs::read_to_string(self.dir.path().join(name));
        let output = read("output").unwrap();
        assert!(ended.succeeded, "a client failed:\n{output}");
        let after = |label| number_after(&output, label);
        let count = after("actually processed:").or(after("transactions:")).unwrap_or(f64::NAN);
        let tps =
            after("\ntps =").or(after("total time:").map(|secs| count / secs)).unwrap_or(f64::NAN);
        // rawbench and the floor say when their window was. The others leave as soon as it is over.
        let exit = turns.last().unwrap().end;
        let window = read("result.json").map_or(exit - count / tps..exit, |json| {
            let [start, length] = ["\"started_at\":", "\"elapsed_s\":"]
                .map(|name| number_after(&json, name).unwrap());
            start..start + length
        });
        let inside =
            |turn: &Range<f64>| (turn.end.min(window.end) - turn.start.max(window.start)).max(0.0);
        let running_share = turns.iter().map(inside).sum::<f64>() / (window.end - window.start);
        Score {
            tps: tps * self.batch / running_share,
            cpu_us: ended.cpu.as_secs_f64() * 1e6 / (count * self.batch),
            resident_mb: ended.peak_resident_mb,
            wall_s: exit - turns[0].start,
            lag_us: after("schedule lag: avg").map_or(f64::NAN, |ms| ms * 1e3),
            lines_dropped: output
                .lines()
                .find(|line| line.contains("log lines"))
                .and_then(|line| number_after(line, "warning:"))
                .unwrap_or(0.0),
        }
    }
}
