//! How sharp and how honest `compare` and `prove` are, on real PostgreSQL.
//!
//!     cargo bench --bench experiments -- [ITEM[=SECS[xCOUNT]]]... [--OPTION=VALUE]...
//!
//! `planted=20x5` makes five comparisons with `-T 20`. Options are passed on to rawbench. All
//! items together take about 75 minutes.

mod common;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use common::situations::{Cgroup, HEAVY_QUERY, ONE_ROW, SLEEP, arithmetic, rival_on};
use common::support::{Database, Program, Server, test_bindir};
use common::{NullServer, RAWBENCH, Transport, cpus, number_after};
use rawbench::analysis::Contrast;
use rawbench::record::{Conclusion, Estimate, Record, ResultFile};

const DEADLINE: Duration = Duration::from_secs(3600);
const IDENTICAL: &str = "-S --variant a= --variant b=";

/// Its name, `-T`, the number of repeats, and what runs it and tells whether it met its target.
type Item = (&'static str, u32, u32, fn(&Trial) -> bool);

const ITEMS: &[Item] = &[
    ("one-server", 60, 1, |trial| half_width(&on_one_server(trial)[0].0) <= 0.01),
    ("one-server-winners", 4, 20, |trial| few_winners(&on_one_server(trial))),
    ("reconnect", 60, 1, |trial| half_width(&reconnecting(trial, IDENTICAL)[0].0) <= 0.01),
    ("reconnect-winners", 4, 20, |trial| few_winners(&reconnecting(trial, IDENTICAL))),
    ("restart", 60, 1, |trial| reported(restarting(trial, ""))),
    ("restart-winners", 4, 20, |trial| few_winners(&restarting(trial, ""))),
    ("exclusive", 60, 1, |trial| reported(restarting(trial, "--exclusive"))),
    ("exclusive-winners", 4, 20, |trial| few_winners(&restarting(trial, "--exclusive"))),
    ("scale-300", 60, 1, |trial| reported(restarting(trial, "-s 300"))),
    ("planted", 60, 10, planted),
    ("pgbench", 60, 1, alternating_pgbench),
    ("contention", 60, 1, contention),
    ("prove", 10, 1, prove),
];

struct Trial {
    name: &'static str,
    seconds: u32,
    count: u32,
    options: Vec<String>,
}

type Finding = (Estimate, Conclusion);

impl Trial {
    fn command(&self, program: Program, line: &str) -> Program {
        let time = ["-T".into(), self.seconds.to_string()];
        program.args(shlex::split(line).unwrap()).args(time).args(&self.options).deadline(DEADLINE)
    }

    fn compare(&self, options: &str) -> Program {
        self.command(Program::new(RAWBENCH), &format!("compare {options}"))
    }

    fn run(&self, label: &str, program: Program) -> Finding {
        let began = Instant::now();
        let file = program.json().run().assert_success().json();
        let (tps, conclusion, side) = match serde_json::from_value::<ResultFile>(file)
            .unwrap()
            .record
        {
            Record::Compare(mut compare) => {
                let mut point = compare.points.remove(0);
                (point.comparisons[0].tps, point.comparisons[0].conclusion, point.sides.remove(0))
            }
            Record::Prove(prove) => (prove.tps, prove.conclusion, prove.normal),
            other => panic!("{other:?}"),
        };
        println!(
            "{}{label}: {}, {conclusion}; {:.0} tps, {:.0} s measured, {} rounds, {:.0} s in all",
            self.name,
            shown(&tps),
            side.run.tps,
            2.0 * side.run.elapsed_s,
            side.rounds.len(),
            began.elapsed().as_secs_f64()
        );
        (tps, conclusion)
    }

    fn repeat(&self, program: impl Fn() -> Program) -> Vec<Finding> {
        (0..self.count).map(|_| self.run("", program())).collect()
    }
}

fn half_width(estimate: &Estimate) -> f64 {
    (estimate.high - estimate.low) / 2.0
}

fn shown(estimate: &Estimate) -> String {
    format!("{:+.2}% +-{:.2}%", 100.0 * estimate.change, 100.0 * half_width(estimate))
}

/// For items that have no target.
fn reported(findings: Vec<Finding>) -> bool {
    !findings.is_empty()
}

fn count(findings: &[Finding], conclusions: &[Conclusion]) -> usize {
    let count = findings.iter().filter(|(_, found)| conclusions.contains(found)).count();
    println!("{conclusions:?}: {count} of {}", findings.len());
    count
}

fn few_winners(findings: &[Finding]) -> bool {
    20 * count(findings, &[Conclusion::Faster, Conclusion::Slower]) <= 3 * findings.len()
}

/// A server that stays up, with tables at scale 1.
struct Instance {
    db: Database,
    _server: Server,
}

impl Instance {
    fn start() -> Self {
        let server = Server::builder().set("shared_buffers", "128MB").start();
        Self { db: server.database().init(1), _server: server }
    }

    fn options(&self) -> String {
        format!("-h {} {}", self.db.target().host.unwrap(), self.db.name())
    }
}

/// Gives the variants `a` and `b` in `options` a server each.
fn on_two_servers(trial: &Trial, servers: &[Instance; 2], options: &str) -> Program {
    let mut words = shlex::split(options).unwrap();
    let variants = words.iter_mut().filter(|word| word.starts_with("a=") || word.starts_with("b="));
    variants.zip(servers).for_each(|(word, server)| *word += &format!(" {}", server.options()));
    trial.compare("-n -U postgres").args(words)
}

/// Two running instances differ a little. One does not differ from itself.
fn on_one_server(trial: &Trial) -> Vec<Finding> {
    let server = Instance::start();
    trial.repeat(|| trial.compare(&format!("-n -U postgres {IDENTICAL} {}", server.options())))
}

fn reconnecting(trial: &Trial, options: &str) -> Vec<Finding> {
    let servers = [Instance::start(), Instance::start()];
    trial.repeat(|| on_two_servers(trial, &servers, options))
}

fn restarting(trial: &Trial, options: &str) -> Vec<Finding> {
    let bindir = test_bindir().map(|dir| format!("={}", dir.display())).unwrap_or_default();
    let server = format!("--temp-server{bindir}");
    trial.repeat(|| trial.compare(&format!("{IDENTICAL} {options}")).arg(&server))
}

/// 3.093% of the variant's transactions run the query twice, which costs 3% of its throughput.
fn planted(trial: &Trial) -> bool {
    let select =
        "\\set aid random(1, 100000)\nSELECT abalance FROM pgbench_accounts WHERE aid = :aid;";
    let script = format!("{select}\n\\if random(1, 100000) <= :twice\n{select}\n\\endif\n");
    let servers = [Instance::start(), Instance::start()];
    let options = "--variant 'a=-D twice=0' --variant 'b=-D twice=3093'";
    let findings = trial.repeat(|| on_two_servers(trial, &servers, options).script(&script));
    10 * count(&findings, &[Conclusion::Slower]) >= 9 * findings.len()
}

/// Pairs of runs in balanced order, as short as makes sense for pgbench, judged as rounds are.
fn alternating_pgbench(trial: &Trial) -> bool {
    let servers = [Instance::start(), Instance::start()];
    let mut tps = [Vec::new(), Vec::new()];
    for pair in 0..trial.seconds as usize / 2 {
        for side in [pair % 2, 1 - pair % 2] {
            let run = servers[side].db.pgbench(["-n", "-S", "-M", "prepared", "-T", "1"]).run();
            tps[side].push(number_after(&run.assert_success().stdout, "tps =").unwrap());
        }
    }
    let estimate = Contrast::between(&tps[..1], &tps[1..]).unwrap().estimate(1);
    println!("pgbench: {}; {} pairs of 1 s runs", shown(&estimate), tps[0].len());
    true
}

/// Each query takes one of so many advisory locks. The two methods' intervals must overlap.
fn contention(trial: &Trial) -> bool {
    let script = "\\set aid random(1, 100000)\n\\set key random(1, :locks)\n\
        SELECT abalance FROM pg_advisory_xact_lock(:key), pgbench_accounts WHERE aid = :aid;";
    let servers = [Instance::start(), Instance::start()];
    let [slices, blocks] = ["slices", "blocks"].map(|method| {
        let options = format!(
            "-c 32 --method {method} --variant 'a=-D locks=100000' --variant 'b=-D locks=1'"
        );
        trial
            .run(&format!(", {method}"), on_two_servers(trial, &servers, &options).script(script))
            .0
    });
    slices.low <= blocks.high && blocks.low <= slices.high
}

/// The rows of the verdict's benchmark whose answer is `yes`, or `no` for a reason in the server.
fn prove(trial: &Trial) -> bool {
    use Conclusion::{Same, Slower};
    let (client_cpu, server_cpu) = cpus();
    let server = Server::builder().set("fsync", "on").cpus(&[server_cpu]).start();
    let db = server.database().init(1);
    // Slow transactions need long slices, which cancel less noise, so their rows get more time.
    let patient = &Trial { seconds: 6 * trial.seconds, options: trial.options.clone(), ..*trial };
    let aim = |trial: &Trial, program, options: &str| {
        let line = format!("prove -n --cpus {client_cpu} {options}");
        trial.command(program, &line).against(&db.target())
    };
    let client = |trial, options| aim(trial, Program::new(RAWBENCH), options);
    let mut holds = true;
    let mut row = |name: &str, expected, program| {
        holds &= trial.run(&format!(", {name} (should be {expected})"), program).1 == expected;
    };

    row("set-heavy", Slower, client(trial, "-c 8").script(arithmetic() + "select 1;"));
    {
        let (_rival, null) =
            (rival_on(client_cpu), NullServer::start(Transport::Unix, &[server_cpu]));
        row("busy-process", Slower, client(trial, "-S -c 128").against(&null.target));
    }
    match Cgroup::with_tenth_of_a_cpu() {
        Ok(group) => row("quota", Slower, aim(trial, group.rawbench(), "-S -c 8")),
        Err(error) => println!("prove, quota: not run, as no cgroup could be made: {error}"),
    }
    row("pipelined", Same, client(patient, "-S -c 32 --pipeline 16"));
    row("heavy-query", Same, client(patient, "-c 4").script(HEAVY_QUERY));
    row("pg-sleep", Same, client(trial, "-c 8").script(SLEEP));
    row("one-row", Same, client(patient, "-c 16").script(ONE_ROW));
    row("low-rate", Same, client(trial, "-S -c 4 -R 500"));
    holds
}

fn main() -> ExitCode {
    let (options, mut chosen): (Vec<_>, Vec<_>) =
        common::arguments().into_iter().partition(|word| word.starts_with('-'));
    if chosen.is_empty() {
        chosen = ITEMS.iter().map(|item| item.0.into()).collect();
    }
    let mut holds = true;
    for word in chosen {
        let (name, size) = word.split_once('=').unwrap_or((&word, ""));
        let Some(&(name, seconds, count, run)) = ITEMS.iter().find(|item| item.0 == name) else {
            eprintln!("the items are {:?}", ITEMS.iter().map(|item| item.0).collect::<Vec<_>>());
            return ExitCode::FAILURE;
        };
        let mut size = size.split_terminator('x').map(|number| number.parse().unwrap());
        let (seconds, count) = (size.next().unwrap_or(seconds), size.next().unwrap_or(count));
        if !run(&Trial { name, seconds, count, options: options.clone() }) {
            println!("{name}: MISSED its target");
            holds = false;
        }
    }
    if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
