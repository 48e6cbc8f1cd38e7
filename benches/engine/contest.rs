//! Runs clients in alternation against one server, and measures each from outside.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use rawbench::connect::Target;

use crate::common::support::pg18_bindir;
use crate::common::{NullServer, RAWBENCH, cpu_list, cpus, number_after};

/// One client program and its arguments.
#[derive(Debug, Clone)]
pub struct Entrant {
    name: String,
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

    pub fn run(&self, target: &Target) -> Score {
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

        let started = Instant::now();
        let (succeeded, cpu, resident_kb) = run_with_usage(command);
        let wall = started.elapsed();
        let output = fs::read_to_string(dir.path().join("output")).unwrap();
        assert!(succeeded, "{self:?} failed:\n{output}");
        let after = |label| number_after(&output, label);
        let count = after("actually processed:").or(after("transactions:")).unwrap_or(f64::NAN);
        let tps =
            after("\ntps =").or(after("total time:").map(|secs| count / secs)).unwrap_or(f64::NAN);
        Score {
            tps: tps * self.batch as f64,
            cpu_us: cpu.as_secs_f64() * 1e6 / (count * self.batch as f64),
            resident_mb: resident_kb as f64 / 1024.0,
            wall_s: wall.as_secs_f64(),
            lag_us: after("schedule lag: avg").map_or(f64::NAN, |ms| ms * 1e3),
            lines_dropped: after("warning:")
                .filter(|_| output.contains("log lines"))
                .unwrap_or(0.0),
            server_load: f64::NAN,
        }
    }
}

/// Whether it succeeded, its user plus system time, and its peak resident size in kB.
fn run_with_usage(mut command: Command) -> (bool, Duration, i64) {
    let pid = command.spawn().unwrap().id() as libc::pid_t;
    let mut status = 0;
    // SAFETY: all zeros is a valid rusage, and both pointers outlive the call.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(pid, &mut status, 0, &mut usage), usage)
    };
    assert_eq!(waited, pid);
    let span = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (status == 0, span(usage.ru_utime) + span(usage.ru_stime), usage.ru_maxrss)
}

/// What does not apply is NaN.
#[derive(Debug, Clone, Copy)]
pub struct Score {
    pub tps: f64,
    /// The whole process's, per transaction.
    pub cpu_us: f64,
    pub resident_mb: f64,
    pub wall_s: f64,
    pub lag_us: f64,
    pub lines_dropped: f64,
    /// The null server's CPU time, as a share of the time that the client ran.
    pub server_load: f64,
}

/// A server, and how often each entrant runs against it.
pub struct Arena<'a> {
    pub target: Target,
    pub null: Option<&'a NullServer>,
    pub rounds: usize,
}

impl Arena<'_> {
    /// Prints a row of medians for each entrant, and returns them.
    pub fn contest<const N: usize>(&self, case: &str, entrants: [Entrant; N]) -> [Score; N] {
        let mut scores: [Vec<Score>; N] = std::array::from_fn(|_| Vec::new());
        for round in 0..self.rounds {
            // Each round starts with another entrant, so that none always follows the same one.
            for index in (round..round + N).map(|turn| turn % N) {
                scores[index].push(self.score(&entrants[index]));
            }
        }
        let medians = scores.map(|scores| Score::median(&scores));
        for (entrant, score) in entrants.iter().zip(medians) {
            let cell = |figure: f64, digits: usize| {
                if figure.is_nan() { "".into() } else { format!("{figure:.digits$}") }
            };
            let (tps, cpu, load) =
                (cell(score.tps, 0), cell(score.cpu_us, 3), cell(100.0 * score.server_load, 0));
            println!(
                "| {case} | {} | {tps} | {cpu} | {load} | {:.1} |",
                entrant.name, score.resident_mb
            );
        }
        medians
    }

    fn score(&self, entrant: &Entrant) -> Score {
        let server_cpu = || self.null.map_or(f64::NAN, |null| null.cpu_time().as_secs_f64());
        let before = server_cpu();
        let score = entrant.run(&self.target);
        Score { server_load: (server_cpu() - before) / score.wall_s, ..score }
    }
}

impl Score {
    pub const HEADER: &str = "| Case | Client | tps | CPU per transaction, µs | Null server's CPU, % | Resident, MB |\n\
                              |---|---|--:|--:|--:|--:|";

    /// Dropped lines are the most of any round.
    fn median(scores: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> f64| {
            let mut figures: Vec<_> = scores.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            (figures[figures.len() / 2] + figures[(figures.len() - 1) / 2]) / 2.0
        };
        Self {
            tps: median(|score| score.tps),
            cpu_us: median(|score| score.cpu_us),
            resident_mb: median(|score| score.resident_mb),
            wall_s: median(|score| score.wall_s),
            lag_us: median(|score| score.lag_us),
            lines_dropped: scores.iter().map(|score| score.lines_dropped).fold(0.0, f64::max),
            server_load: median(|score| score.server_load),
        }
    }
}
