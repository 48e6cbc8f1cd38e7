//! The verdict in situations whose answer is known by construction, its bound against what another
//! client really gains, and the cost of observing.
//!
//!     cargo bench --bench verdict -- [FILTER] [REPEATS] [--save=DIR] [--turns=SECS]
//!
//! FILTER keeps the rows whose name contains one of its comma-separated parts; the cost is the
//! row `cost`. `--save` keeps each row's last result file. `--turns` is the length of each row's
//! experiment, and 0 leaves that out. Rows with a quota need the right to make a cgroup.

mod common;

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, thread};

use common::number_after;
use common::situations::{Arrangement, Client, SITUATIONS, Situation, Testbed};
use common::support::{Running, eventually};
use nix::sys::signal::Signal;
use rawbench::record::ClientBound::{self, No, Partly, Unknown, Yes};
use rawbench::record::{Phase, Run};
use rawbench::time::{self, Nanos};

const ANSWERS: [ClientBound; 4] = [Yes, Partly, No, Unknown];
const OBSERVING_SHARE_MAX: f64 = 0.01;
/// Three clients take turns this often, which cancels the machine's noise.
const TURNS_PER_SECOND: u32 = 12;
/// Each follows each other once, since a turn inherits the server's state from the one before.
const TURN_ORDER: [usize; 6] = [0, 1, 2, 0, 2, 1];
const CONNECTING: Nanos = Nanos::millis(700);
/// Turns begin this long before the window, so that every turn in it follows another.
const LEAD_IN: Nanos = Nanos::millis(500);

struct Options<'a> {
    filter: &'a str,
    repeats: usize,
    save: Option<&'a str>,
    turns_s: u64,
}

impl Options<'_> {
    fn chooses(&self, name: &str) -> bool {
        self.filter.split(',').any(|part| name.contains(part))
    }
}

/// Where the right answer is not known beforehand, only the bound is put to the test.
struct Expected {
    answers: &'static [ClientBound],
    cause: &'static str,
}

/// Whether it was right nine times in ten, never falsely `yes` or `no`, and its lowest bound
/// covers the gain.
fn run_row(name: &str, row: &Arrangement, expected: &Expected, options: &Options) -> bool {
    let (mut answers, mut right, mut bounds, mut wait) = (Vec::new(), 0, Vec::new(), None);
    for _ in 0..options.repeats {
        let result = row.client.program(&[]).args(["-T", "2"]).json().run().assert_success().json();
        if let Some(dir) = options.save {
            fs::write(format!("{dir}/{name}.json"), format!("{result}\n")).unwrap();
        }
        let names_cause = result["verdict"].to_string().contains(expected.cause);
        wait = result["client"]["wait"].as_str().map(str::to_owned);
        let Run { verdict, .. } = serde_json::from_value(result).unwrap();
        answers.push(verdict.client_bound);
        bounds.extend(verdict.client_cost_at_most.map(|cost| cost / (1.0 - cost)));
        match expected.answers.contains(&verdict.client_bound) && names_cause {
            true => right += 1,
            false => eprintln!("{name}: {verdict:?}"),
        }
    }
    let has_false =
        [Yes, No].iter().any(|it| answers.contains(it) && !expected.answers.contains(it));
    let bound = bounds.into_iter().reduce(f64::min).unwrap_or(f64::INFINITY);
    let gain = wait.filter(|_| options.turns_s > 0).map(|wait| best_gain(row, &wait, options));
    let is_covered = gain.is_none_or(|gain| gain.mean - gain.error <= bound);
    let tally =
        ANSWERS.map(|answer| answers.iter().filter(|it| **it == answer).count().to_string());
    println!(
        "| {name} | {right} | {} | {:.1}% | {} | {} |",
        tally.join(" | "),
        100.0 * bound,
        gain.map(|it| format!("{:+.1}% ±{:.1}%, {}", 100.0 * it.mean, 100.0 * it.error, it.wait))
            .unwrap_or_default(),
        if is_covered { "yes" } else { "NO" }
    );
    10 * right >= 9 * options.repeats && !has_false && is_covered
}

#[derive(Clone, Copy)]
struct Gain {
    wait: &'static str,
    mean: f64,
    /// Two standard errors, over the seconds.
    error: f64,
}

/// Runs the row's client beside a free one for each other way to wait, with all but one stopped.
fn best_gain(row: &Arrangement, own_wait: &str, options: &Options) -> Gain {
    const OTHER_WAITS: [&str; 2] = ["spin", "batch"];
    let (start_at, window) = (time::since_epoch() + CONNECTING, Nanos::secs(options.turns_s));
    let [seconds, lead_in, opening] =
        [window, LEAD_IN, start_at + LEAD_IN].map(|time| time.as_secs_f64().to_string());
    let start = |client: &Client, wait, lock_row: usize| {
        let row = format!("row={lock_row}");
        let program = client.program(&[]).args(["--no-observe", "--wait", wait, "-D", &row]);
        program.args(["-T", &seconds, "--warmup", &lead_in, "--start-at", &opening]).json().spawn()
    };
    let mut clients = vec![start(&row.client, own_wait, 1)];
    clients.extend((2..).zip(OTHER_WAITS).map(|(index, wait)| start(&row.free, wait, index)));
    thread::sleep((start_at - time::since_epoch()).into());
    take_turns(&mut clients, row, (LEAD_IN + window).into());
    let runs: Vec<_> = clients.into_iter().map(counts_by_second).collect();
    let gains = OTHER_WAITS.into_iter().zip(&runs[1..]).map(|(wait, theirs)| {
        let ours = &runs[0];
        let count = ours.len().min(theirs.len());
        let [our_mean, their_mean] =
            [ours, theirs].map(|it| it[..count].iter().sum::<f64>() / count as f64);
        let ratio = their_mean / our_mean;
        let squares: f64 = ours.iter().zip(theirs).map(|(a, b)| (b - ratio * a).powi(2)).sum();
        let error = 2.0 * (squares / (count * (count - 1)) as f64).sqrt() / our_mean;
        Gain { wait, mean: ratio - 1.0, error }
    });
    gains.max_by(|a, b| a.mean.total_cmp(&b.mean)).unwrap()
}

/// The rivals run only in the first client's turns.
fn take_turns(clients: &mut [Running], row: &Arrangement, length: Duration) {
    let signal = |clients: &mut [Running], index: usize, signal| {
        clients[index].signal(signal);
        for rival in row.rivals.iter().filter(|_| index == 0) {
            let pid = nix::unistd::Pid::from_raw(rival.pid() as i32);
            nix::sys::signal::kill(pid, signal).unwrap();
        }
    };
    let all = 0..clients.len();
    all.clone().for_each(|index| signal(clients, index, Signal::SIGSTOP));
    let (began, turn) = (Instant::now(), Duration::from_secs(1) / TURNS_PER_SECOND);
    let turns = 1..=length.div_duration_f64(turn) as u32;
    for (count, index) in turns.zip(TURN_ORDER.into_iter().cycle()) {
        signal(clients, index, Signal::SIGCONT);
        thread::sleep((turn * count).saturating_sub(began.elapsed()));
        signal(clients, index, Signal::SIGSTOP);
    }
    all.for_each(|index| signal(clients, index, Signal::SIGCONT));
}

fn counts_by_second(client: Running) -> Vec<f64> {
    let run: Run = serde_json::from_value(client.wait().assert_success().json()).unwrap();
    let steps = run.series.iter().filter(|step| step.phase == Phase::Measure);
    steps.map(|step| step.tps()).collect()
}

/// The CPU time of the threads that are not loops, which includes their ordinary work, and of the
/// observer's backend.
fn cost_of_observing(testbed: &Testbed, clients: u32) -> bool {
    let client = testbed.client(&format!("-S -c {clients} -T 7")).program(&[]).spawn();
    let find = "select pid from pg_stat_activity where application_name = 'rawbench observer'";
    let backend = eventually("the observer", || testbed.db.rows(find).concat().pop());
    let cpu_ns = |task: &Path| {
        number_after(&fs::read_to_string(task.join("schedstat")).unwrap(), "").unwrap()
    };
    let read = || {
        let tasks = fs::read_dir(format!("/proc/{}/task", client.pid())).unwrap();
        let others = tasks
            .map(|task| task.unwrap().path())
            .filter(|task| !fs::read_to_string(task.join("comm")).unwrap().starts_with("loop"));
        [others.map(|task| cpu_ns(&task)).sum(), cpu_ns(&Path::new("/proc").join(&backend))]
    };
    thread::sleep(Duration::from_millis(1500));
    let (began, before) = (Instant::now(), read());
    thread::sleep(Duration::from_secs(5));
    let (after, wall_ns) = (read(), began.elapsed().as_nanos() as f64);
    client.wait().assert_success();
    let [ours, theirs] = [0, 1].map(|side| (after[side] - before[side]) / wall_ns);
    println!(
        "observing {clients} connections: {:.2}% of a CPU in the client, {:.2}% in the server",
        100.0 * ours,
        100.0 * theirs
    );
    ours.max(theirs) < OBSERVING_SHARE_MAX
}

fn main() -> ExitCode {
    let arguments = common::arguments();
    let mut options = Options { filter: "", repeats: 10, save: None, turns_s: 10 };
    for argument in &arguments {
        match (argument.parse(), argument.split_once('=')) {
            (Ok(count), _) => options.repeats = count,
            (_, Some(("--save", dir))) => options.save = Some(dir),
            (_, Some(("--turns", seconds))) => options.turns_s = seconds.parse().unwrap(),
            _ => options.filter = argument,
        }
    }
    let testbed = Testbed::start();
    let answers = ANSWERS.map(|answer| answer.to_string()).join(" | ");
    println!("| Row | Right | {answers} | Lowest bound on the gain | Measured gain | Covered |");
    println!("{}|", "|---".repeat(9));
    let mut holds = true;
    for &Situation { name, answers, cause, arrange, .. } in SITUATIONS {
        if options.chooses(name) {
            let row = arrange(&testbed).inspect_err(|error| eprintln!("{name}: {error}"));
            holds &=
                row.is_ok_and(|row| run_row(name, &row, &Expected { answers, cause }, &options));
        }
    }
    for (clients, wait) in
        [1, 8, 32].into_iter().flat_map(|c| ["block", "spin", "batch"].map(|w| (c, w)))
    {
        let name = format!("select-{clients}-{wait}");
        if options.chooses(&name) {
            let row = testbed.client(&format!("-S -c {clients} --wait {wait}")).alone();
            holds &=
                run_row(&name, &row, &Expected { answers: &[Partly, No], cause: "" }, &options);
        }
    }
    if options.chooses("cost") {
        holds &= cost_of_observing(&testbed, 8) & cost_of_observing(&testbed, 128);
    }
    if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
