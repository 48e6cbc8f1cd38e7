//! The contests, and the targets that their results are held to.

use std::cell::LazyCell;
use std::env::current_exe;

use rawbench::connect::Target;

use crate::Goal::{AtLeast, AtMost, Shown};
use crate::common::support::{Database, Server, pg18_bindir};
use crate::common::{NullServer, Transport, cpus};
use crate::contest::{Arena, Entrant, Score};
use crate::{Finding, Settings};

pub type Case = fn(&Bench) -> Vec<Finding>;

pub const CASES: &[(&str, Case)] = &[
    ("null-1", null_depth_1),
    ("null-1000", null_1000_connections),
    ("null-64", null_depth_64),
    ("null-10000", null_10000_connections),
    ("null-tcp", null_over_tcp),
    ("postgres-1", postgres_depth_1),
    ("postgres-16", postgres_depth_16),
    ("postgres-tcp", postgres_over_tcp),
    ("tls", postgres_over_tls),
    ("workloads", other_workloads),
    ("loops", two_loops),
    ("set", twenty_set_lines),
    ("rate", fixed_rate),
    ("output", progress_and_log),
    ("init", initialisation),
];

/// The servers start when a case first needs them.
pub struct Bench {
    settings: Settings,
    null: LazyCell<NullServer>,
    postgres: LazyCell<(Database, Server)>,
}

impl Bench {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            null: LazyCell::new(|| NullServer::start(Transport::Unix, &[cpus().1])),
            postgres: LazyCell::new(start_postgres),
        }
    }

    fn against<'a>(&self, null: &'a NullServer) -> Arena<'a> {
        Arena { target: null.target.clone(), null: Some(null), rounds: self.settings.rounds }
    }

    fn null(&self) -> Arena<'_> {
        self.against(&self.null)
    }

    fn postgres(&self, target: fn(&Database) -> Target) -> Arena<'_> {
        Arena { target: target(&self.postgres.0), null: None, rounds: self.settings.rounds }
    }

    /// The arguments that pgbench and rawbench share.
    fn load(&self, clients: usize, more: &str) -> String {
        format!(
            "-n -M prepared -s {} -c {clients} -T {} {more}",
            NullServer::SCALE,
            self.settings.seconds
        )
    }

    fn pair(&self, clients: usize, more: &str) -> [Entrant; 2] {
        let load = self.load(clients, more);
        [Entrant::pgbench(&load), Entrant::rawbench(&format!("--cores 1 {load}"))]
    }

    /// pgbench, rawbench and the floor on select-only.
    fn trio(&self, clients: usize, depth: usize) -> [Entrant; 3] {
        let [mut pgbench, _] = self.pair(clients, "-S");
        if depth > 1 {
            let select = "\\set aid random(1, 100000 * :scale)\n\
                          SELECT abalance FROM pgbench_accounts WHERE aid = :aid;\n";
            let body = vec![select; depth].join("\\syncpipeline\n");
            let script = format!("\\startpipeline\n{body}\\endpipeline\n");
            pgbench = Entrant::pgbench(&self.load(clients, "")).script(&script, depth);
        }
        let [_, rawbench] = self.pair(clients, &format!("-S --pipeline {depth}"));
        let floor = format!("floor {clients} {depth} {}", self.settings.seconds);
        [pgbench, rawbench, Entrant::new("floor", current_exe().unwrap(), &floor)]
    }

    fn quartet(&self, target: &Target) -> [Entrant; 4] {
        let [pgbench, rawbench, floor] = self.trio(32, 1);
        let command = format!("--threads=32 --time={} run", self.settings.seconds);
        [pgbench, rawbench, floor, sysbench(target, &command)]
    }
}

fn start_postgres() -> (Database, Server) {
    let builder =
        Server::builder().bindir(pg18_bindir()).cpus(&[cpus().1]).set("shared_buffers", "1GB");
    let hba = "local all all trust\nhost all all 127.0.0.1/32 trust";
    let server = builder.set("max_wal_size", "8GB").tls().hba(hba).start();
    let database = server.database().init(NullServer::SCALE.parse().unwrap());
    sysbench(&database.target(), "prepare").run(&database.target());
    database.execute("vacuum analyze");
    database.execute("checkpoint");
    database.rawbench(["--prewarm", "-S", "-t", "1"]).run().assert_success();
    (database, server)
}

fn sysbench(target: &Target, command: &str) -> Entrant {
    let [host, port, user, database] = [&target.host, &target.port, &target.user, &target.dbname]
        .map(|part| part.as_deref().unwrap());
    let arguments = format!(
        "oltp_point_select --db-driver=pgsql --pgsql-host={host} --pgsql-port={port} \
         --pgsql-user={user} --pgsql-db={database} --table-size=1000000 \
         --rand-type=uniform {command}"
    );
    Entrant::new("sysbench", "sysbench", &arguments)
}

fn null_depth_1(bench: &Bench) -> Vec<Finding> {
    let arena = bench.null();
    let [pgbench, rawbench, floor, _] =
        arena.contest("null, depth 1", bench.quartet(&arena.target));
    vec![
        ("null, depth 1: tps ÷ pgbench's", rawbench.tps / pgbench.tps, AtLeast(1.3)),
        ("null, depth 1: CPU ÷ the floor's", rawbench.cpu_us / floor.cpu_us, AtMost(1.05)),
    ]
}

fn null_1000_connections(bench: &Bench) -> Vec<Finding> {
    let [pgbench, rawbench, _] =
        bench.null().contest("null, 1,000 connections", bench.trio(1000, 1));
    vec![("null, 1,000 connections: tps ÷ pgbench's", rawbench.tps / pgbench.tps, AtLeast(1.7))]
}

fn null_depth_64(bench: &Bench) -> Vec<Finding> {
    let [pgbench, rawbench, floor] = bench.null().contest("null, depth 64", bench.trio(32, 64));
    vec![
        ("null, depth 64: tps ÷ pgbench's", rawbench.tps / pgbench.tps, AtLeast(5.0)),
        ("null, depth 64: CPU ÷ the floor's", rawbench.cpu_us / floor.cpu_us, AtMost(1.5)),
    ]
}

fn null_10000_connections(bench: &Bench) -> Vec<Finding> {
    let arena = Arena { rounds: 1, ..bench.null() };
    let [_, rawbench] = arena.contest("null, 10,000 connections", bench.pair(10_000, "-S"));
    vec![("null, 10,000 connections: MB resident", rawbench.resident_mb, AtMost(40.0))]
}

fn null_over_tcp(bench: &Bench) -> Vec<Finding> {
    let null = NullServer::start(Transport::Tcp, &[cpus().1]);
    bench.against(&null).contest("null, TCP, depth 1", bench.trio(32, 1));
    bench.against(&null).contest("null, TCP, depth 64", bench.trio(32, 64));
    Vec::new()
}

fn postgres_depth_1(bench: &Bench) -> Vec<Finding> {
    let arena = bench.postgres(Database::target);
    let [pgbench, rawbench, ..] =
        arena.contest("PostgreSQL, depth 1", bench.quartet(&arena.target));
    vec![("PostgreSQL, depth 1: CPU ÷ pgbench's", rawbench.cpu_us / pgbench.cpu_us, AtMost(0.65))]
}

fn postgres_depth_16(bench: &Bench) -> Vec<Finding> {
    let [pgbench, rawbench, _] = bench.trio(32, 16);
    let [_, eager] = bench.pair(32, "-S --pipeline 16 --no-coalesce");
    let entrants = [pgbench, rawbench, eager.named("rawbench --no-coalesce")];
    let [pgbench, rawbench, _] =
        bench.postgres(Database::target).contest("PostgreSQL, depth 16", entrants);
    vec![
        ("PostgreSQL, depth 16: CPU ÷ pgbench's", rawbench.cpu_us / pgbench.cpu_us, AtMost(0.4)),
        ("PostgreSQL, depth 16: tps ÷ pgbench's", rawbench.tps / pgbench.tps, AtLeast(1.3)),
    ]
}

fn over_loopback(bench: &Bench, case: &str, more: &str, sslmode: &str) -> [Score; 2] {
    let arena = bench.postgres(Database::tcp_target);
    let entrants = bench.pair(32, &format!("{more} postgresql:///?sslmode={sslmode}"));
    arena.contest(case, entrants)
}

fn postgres_over_tcp(bench: &Bench) -> Vec<Finding> {
    over_loopback(bench, "PostgreSQL, TCP, depth 1", "-S", "disable");
    Vec::new()
}

fn postgres_over_tls(bench: &Bench) -> Vec<Finding> {
    let [pgbench, rawbench] = over_loopback(bench, "PostgreSQL, TLS, depth 1", "-S", "require");
    vec![("PostgreSQL, TLS: CPU ÷ pgbench's", rawbench.cpu_us / pgbench.cpu_us, AtMost(0.7))]
}

fn other_workloads(bench: &Bench) -> Vec<Finding> {
    let arena = bench.postgres(Database::target);
    let range = "\\set first random(1, 100000 * :scale - 99)\n\\set last :first + 99\n\
                 SELECT abalance FROM pgbench_accounts WHERE aid BETWEEN :first AND :last;";
    let entrants = bench.pair(32, "").map(|entrant| entrant.script(range, 1));
    let [pgbench, rawbench] = arena.contest("PostgreSQL, 100 rows", entrants);
    let [pgbench_tpcb, rawbench_tpcb] = arena.contest("PostgreSQL, TPC-B", bench.pair(32, ""));
    vec![
        ("PostgreSQL, 100 rows: CPU ÷ pgbench's", rawbench.cpu_us / pgbench.cpu_us, Shown),
        ("PostgreSQL, TPC-B: CPU ÷ pgbench's", rawbench_tpcb.cpu_us / pgbench_tpcb.cpu_us, Shown),
    ]
}

/// With a server, a second loop takes that server's CPU. Without SQL, only the loops run.
fn two_loops(bench: &Bench) -> Vec<Finding> {
    let both = [cpus().0, cpus().1];
    let null = NullServer::start(Transport::Unix, &both);
    let cost_of_second = |case, more: &str, script: Option<&str>| {
        let entrants = [(1, "one loop"), (2, "two loops")].map(|(loops, name)| {
            let load = bench.load(32 * loops, &format!("--cores {loops} --pipeline 64 {more}"));
            let entrant = Entrant::rawbench(&load).named(name).on(&both);
            script.into_iter().fold(entrant, |entrant, script| entrant.script(script, 1))
        });
        let [one, two] = bench.against(&null).contest(case, entrants);
        two.cpu_us / one.cpu_us
    };
    let without_sql = cost_of_second("no SQL", "", Some("\\set aid random(1, 100000 * :scale)"));
    let with_server = cost_of_second("null on both CPUs, depth 64", "-S", None);
    vec![
        ("no SQL: CPU with two loops ÷ one", without_sql, Shown),
        ("null, depth 64: CPU with two loops ÷ one", with_server, Shown),
    ]
}

fn twenty_set_lines(bench: &Bench) -> Vec<Finding> {
    let group = |n| {
        format!(
            "\\set a{n} random(1, 100000 * :scale)\n\\set b{n} (:a{n} * 31 + 7) % 1000\n\
             \\set c{n} case when :b{n} > 500 then :a{n} else :b{n} + 1 end\n\
             \\set d{n} abs(hash(:c{n})) % 100000 + 1\n"
        )
    };
    let script = (0..5).map(group).collect::<String>()
        + "SELECT abalance FROM pgbench_accounts WHERE aid = :d4;";
    let entrants = bench.pair(32, "").map(|entrant| entrant.script(&script, 1));
    let [pgbench, rawbench] = bench.null().contest("null, 20 `\\set` lines", entrants);
    vec![("20 `\\set` lines: CPU ÷ pgbench's", rawbench.cpu_us / pgbench.cpu_us, AtMost(1.0 / 3.0))]
}

/// One longer round, since the process's CPU time includes making 2,000 connections.
fn fixed_rate(bench: &Bench) -> Vec<Finding> {
    let arena = Arena { rounds: 1, ..bench.null() };
    let contest = |case, clients| arena.contest(case, bench.pair(clients, "-S -R 5000 -T 10"));
    let [pgbench_few, few] = contest("null, -R 5000, 10 connections", 10);
    let [pgbench_many, many] = contest("null, -R 5000, 2,000 connections", 2000);
    vec![
        ("-R 5000: CPU on 2,000 connections ÷ on 10", many.cpu_us / few.cpu_us, AtMost(1.5)),
        ("-R 5000, 10 connections: mean lag in µs", few.lag_us, Shown),
        (
            "-R 5000, 10 connections: mean lag ÷ pgbench's",
            few.lag_us / pgbench_few.lag_us,
            AtMost(0.5),
        ),
        (
            "-R 5000, 2,000 connections: mean lag ÷ pgbench's",
            many.lag_us / pgbench_many.lag_us,
            AtMost(0.5),
        ),
    ]
}

fn progress_and_log(bench: &Bench) -> Vec<Finding> {
    let entrants = ["", "-P 1", "-l"].map(|flag| {
        let [_, rawbench] = bench.pair(32, &format!("-S --pipeline 64 {flag}"));
        rawbench.named(format!("rawbench {flag}").trim())
    });
    // Runs differ by more than the 2% that is looked for, so it takes many.
    let arena = Arena { rounds: 3 * bench.settings.rounds, ..bench.null() };
    let [plain, progress, logged] = arena.contest("null, depth 64, with output", entrants);
    vec![
        ("-P 1: CPU ÷ that without", progress.cpu_us / plain.cpu_us, AtMost(1.02)),
        ("-l: million tps", logged.tps / 1e6, AtLeast(1.0)),
        ("-l: lines dropped", logged.lines_dropped, AtMost(0.0)),
    ]
}

fn initialisation(bench: &Bench) -> Vec<Finding> {
    let database = bench.postgres.1.database();
    let arena =
        Arena { target: database.target(), null: None, rounds: bench.settings.rounds.min(3) };
    let entrants = [Entrant::pgbench("-i -q -s 50"), Entrant::rawbench("-i -q -s 50")];
    let [pgbench, rawbench] = arena.contest("-i -s 50", entrants);
    vec![
        ("-i -s 50: seconds", rawbench.wall_s, Shown),
        ("-i -s 50: time ÷ pgbench's", rawbench.wall_s / pgbench.wall_s, AtMost(1.0)),
    ]
}
