//! The verdict in situations whose answer is known by construction, and the cost of observing.
//!
//!     cargo bench --bench verdict -- [FILTER] [REPEATS] [--save=DIR]
//!
//! FILTER keeps the rows whose name contains one of its comma-separated parts; the cost is the
//! row `cost`. `--save` keeps each row's last result file. The row `quota` needs the right to make
//! a cgroup.

mod common;

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use common::situations::{Cgroup, HEAVY_QUERY, ONE_ROW, SLEEP, arithmetic, rival_on};
use common::support::{Database, Program, Server, eventually};
use common::{NullServer, RAWBENCH, Transport, cpus, number_after};
use serde_json::Value;

const ANSWERS: [&str; 4] = ["yes", "partly", "no", "unknown"];
const OBSERVING_SHARE_MAX: f64 = 0.01;

struct Row {
    name: &'static str,
    /// The right answers, and words that the reasons or the advice must hold.
    right: (&'static [&'static str], &'static str),
    run: fn(&Testbed) -> io::Result<Value>,
}

const ROWS: &[Row] = &[
    Row {
        name: "set-heavy",
        right: (&["yes"], "loop 0 is saturated"),
        run: |testbed| measure(testbed.client("-c 8").script(arithmetic() + "select 1;")),
    },
    Row {
        name: "busy-process",
        right: (&["yes"], "starved of CPU"),
        run: |testbed| {
            let _rival = rival_on(cpus().0);
            let server = NullServer::start(Transport::Unix, &[cpus().1]);
            measure(testbed.client("-S -c 128").against(&server.target))
        },
    },
    Row {
        name: "quota",
        right: (&["yes"], "CPU quota"),
        run: |testbed| {
            let group = Cgroup::with_tenth_of_a_cpu()?;
            measure(testbed.aim(group.rawbench(), &testbed.client_cpu, "-S -c 8"))
        },
    },
    Row {
        name: "uneven-loops",
        right: (&["yes", "partly"], "loop 0 "),
        run: |testbed| {
            let (heavy, idle) = (arithmetic(), "\\sleep 20 ms");
            let script = format!("\\if :client_id < 4\n{heavy}\\else\n{idle}\n\\endif\nselect 1;");
            let both = format!("{},{}", testbed.client_cpu, testbed.server_cpu);
            measure(testbed.aim(Program::new(RAWBENCH), &both, "-c 8").script(script))
        },
    },
    Row {
        name: "one-client",
        right: (&["partly"], "of each round trip"),
        run: |testbed| measure(testbed.client("-c 1").script("select 1;")),
    },
    Row {
        name: "shared-cpu",
        right: (&["partly"], "share of them"),
        run: |testbed| measure(testbed.aim(Program::new(RAWBENCH), &testbed.server_cpu, "-S -c 8")),
    },
    Row {
        name: "held-lock",
        right: (&["partly"], "locks that are held"),
        run: |testbed| {
            let script = format!("begin;\n{ONE_ROW}\n{}commit;", "select 1;\n".repeat(20));
            let client = testbed.client("-c 16").env("PGOPTIONS", "-c synchronous_commit=off");
            measure(client.script(script))
        },
    },
    Row {
        name: "pipelined",
        right: (&["no"], "server CPU"),
        run: |testbed| measure(testbed.client("-S -c 32 --pipeline 16")),
    },
    Row {
        name: "heavy-query",
        right: (&["no"], "server CPU"),
        run: |testbed| measure(testbed.client("-c 4").script(HEAVY_QUERY)),
    },
    Row {
        name: "pg-sleep",
        right: (&["no"], "PgSleep"),
        run: |testbed| measure(testbed.client("-c 8").script(SLEEP)),
    },
    Row {
        name: "one-row",
        right: (&["no"], "a lock"),
        run: |testbed| measure(testbed.client("-c 16").script(ONE_ROW)),
    },
    Row {
        name: "unseen-server",
        right: (&["no"], "the server or the network"),
        run: |testbed| {
            measure(testbed.client("-S -c 128 --no-observe").against(&testbed.db.tcp_target()))
        },
    },
    Row {
        name: "low-rate",
        right: (&["no"], "the rate is the limit"),
        run: |testbed| measure(testbed.client("-S -c 4 -R 500")),
    },
    Row {
        name: "slow-network",
        right: (&["no"], "--pipeline"),
        run: |testbed| {
            let server = NullServer::with_delay(Transport::Tcp, &[cpus().1], 10);
            measure(testbed.client("-S -c 4").against(&server.target))
        },
    },
];

/// PostgreSQL on one CPU, and another CPU for the client.
struct Testbed {
    db: Database,
    _server: Server,
    client_cpu: String,
    server_cpu: String,
}

impl Testbed {
    fn start() -> Self {
        let (client_cpu, server_cpu) = cpus();
        let builder = Server::builder().set("max_connections", "150").set("fsync", "on");
        let server = builder.cpus(&[server_cpu]).tcp().start();
        let db = server.database().init(1);
        let [client_cpu, server_cpu] = [client_cpu, server_cpu].map(|cpu| cpu.to_string());
        Self { db, _server: server, client_cpu, server_cpu }
    }

    fn aim(&self, program: Program, cpus: &str, options: &str) -> Program {
        program.against(&self.db.target()).args(["-n", "--cpus", cpus]).args(options.split(' '))
    }

    fn client(&self, options: &str) -> Program {
        self.aim(Program::new(RAWBENCH), &self.client_cpu, options)
    }
}

fn measure(client: Program) -> io::Result<Value> {
    Ok(client.args(["-T", "2"]).json().run().assert_success().json())
}

/// Whether it was right nine times in ten, and never falsely `yes` or `no`.
fn run_row(testbed: &Testbed, row: &Row, repeats: usize, save: Option<&str>) -> io::Result<bool> {
    let (answers, words) = row.right;
    let (mut tally, mut right, mut has_false, mut costs) = ([0; 4], 0, false, Vec::new());
    for _ in 0..repeats {
        let result = (row.run)(testbed)?;
        let verdict = &result["verdict"];
        let answer = verdict["client_bound"].as_str().unwrap();
        tally[ANSWERS.iter().position(|known| *known == answer).unwrap()] += 1;
        costs.extend(verdict["client_cost_at_most"].as_f64());
        has_false |= !answers.contains(&answer) && ["yes", "no"].contains(&answer);
        match answers.contains(&answer) && verdict.to_string().contains(words) {
            true => right += 1,
            false => eprintln!("{}: {verdict}", row.name),
        }
        if let Some(dir) = save {
            fs::write(format!("{dir}/{}.json", row.name), format!("{result}\n"))?;
        }
    }
    costs.sort_by(f64::total_cmp);
    let [low, high] = [costs.first(), costs.last()].map(|it| 100.0 * it.unwrap_or(&f64::NAN));
    let (expected, tally) = (answers.join(" or "), tally.map(|it| it.to_string()).join(" | "));
    println!("| {} | {expected} | {right} | {tally} | {low:.1}% to {high:.1}% |", row.name);
    Ok(10 * right >= 9 * repeats && !has_false)
}

/// The CPU time of the threads that are not loops, which includes their ordinary work, and of the
/// observer's backend.
fn cost_of_observing(testbed: &Testbed) -> bool {
    let client = testbed.client("-S -c 128 -T 12").spawn();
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
    thread::sleep(Duration::from_millis(500));
    let (began, before) = (Instant::now(), read());
    thread::sleep(Duration::from_secs(10));
    let (after, wall_ns) = (read(), began.elapsed().as_nanos() as f64);
    client.wait().assert_success();
    let [ours, theirs] = [0, 1].map(|side| (after[side] - before[side]) / wall_ns);
    println!(
        "\nobserving 128 connections: {:.2}% of a CPU in the client, {:.2}% in the server",
        100.0 * ours,
        100.0 * theirs
    );
    ours.max(theirs) < OBSERVING_SHARE_MAX
}

fn main() -> ExitCode {
    let arguments = common::arguments();
    let (mut filter, mut repeats, mut save) = ("", 10, None);
    for argument in &arguments {
        match (argument.parse(), argument.strip_prefix("--save=")) {
            (Ok(count), _) => repeats = count,
            (_, Some(dir)) => save = Some(dir),
            _ => filter = argument,
        }
    }
    let is_chosen = |name: &str| filter.split(',').any(|part| name.contains(part));
    let testbed = Testbed::start();
    println!("| Row | Answer | Right | {} | Cost at most |", ANSWERS.join(" | "));
    println!("{}|", "|---".repeat(8));
    let mut holds = true;
    for row in ROWS.iter().filter(|row| is_chosen(row.name)) {
        let outcome = run_row(&testbed, row, repeats, save);
        holds &= outcome.inspect_err(|error| eprintln!("{}: {error}", row.name)).unwrap_or(false);
    }
    holds &= !is_chosen("cost") || cost_of_observing(&testbed);
    if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
