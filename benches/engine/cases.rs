//! The contests, and the levels that their results are held to.

use std::time::Duration;

use rawbench::connect::Target;

use crate::common::targets::Finding;
use crate::common::targets::Goal::{self, AtLeast, AtMost, Shown};
use crate::common::{NullServer, Transport, cpus};
use crate::contest::{Arena, run_alone};
use crate::entrant::Entrant;
use crate::servers::{Bench, start_postgres};

pub type Case = fn(&Bench) -> Vec<Finding>;

/// For latencies up to 0.3 ms, up to 1 ms, and beyond.
const SHORT_TURN: Duration = Duration::from_millis(10);
const MIDDLE_TURN: Duration = Duration::from_millis(25);
const LONG_TURN: Duration = Duration::from_millis(100);

pub const CASES: &[(&str, Case)] = &[
    ("control", against_itself),
    ("postgres-1", one_client),
    ("postgres-8", |bench| default_wait(bench, 8, 1, AtLeast { goal: 0.97, accepted: 0.97 })),
    ("postgres-32", |bench| default_wait(bench, 32, 1, AtLeast { goal: 0.97, accepted: 0.98 })),
    ("postgres-128", |bench| default_wait(bench, 128, 1, AtLeast { goal: 0.97, accepted: 0.97 })),
    ("postgres-deep", |bench| default_wait(bench, 32, 16, AtLeast { goal: 0.97, accepted: 0.90 })),
    ("batch", |bench| {
        let cpu = AtMost { goal: 0.45, accepted: 0.38 };
        batching(bench, 1, 384, cpu, AtLeast { goal: 1.05, accepted: 1.08 })
    }),
    ("batch-deep", |bench| {
        let cpu = AtMost { goal: 0.38, accepted: 0.38 };
        batching(bench, 16, 300, cpu, AtLeast { goal: 1.5, accepted: 1.48 })
    }),
    ("block", blocking),
    ("tls", over_tls),
    ("shared", sharing_both_cpus),
    ("workloads", other_workloads),
    ("sysbench", beside_sysbench),
    ("null-1", null_depth_1),
    ("null-64", null_depth_64),
    ("null-1000", null_1000_connections),
    ("null-10000", null_10000_connections),
    ("loops", two_loops),
    ("set", twenty_set_lines),
    ("rate", fixed_rate),
    ("output", progress_and_log),
    ("init", initialisation),
];

/// The same load for each program.
#[derive(Clone, Copy)]
struct Load {
    clients: usize,
    depth: usize,
    seconds: usize,
}

impl Load {
    fn of(clients: usize, depth: usize, seconds: usize) -> Self {
        Self { clients, depth, seconds }
    }

    fn arguments(self) -> String {
        format!("-n -M prepared -s {} -c {} -T {}", NullServer::SCALE, self.clients, self.seconds)
    }

    fn pgbench(self) -> Entrant {
        Entrant::pgbench(&self.arguments())
    }

    fn rawbench(self, wait: &str) -> Entrant {
        let own = format!("--cores 1 --json result.json --pipeline {} --wait {wait}", self.depth);
        Entrant::rawbench(&self.arguments()).with(&own).named(&format!("`--wait {wait}`"))
    }

    fn floor(self, wait: &str) -> Entrant {
        Entrant::floor(&format!("{} {} {} {wait}", self.clients, self.depth, self.seconds))
    }

    /// pgbench and rawbench on select-only.
    fn selects(self, wait: &str) -> [Entrant; 2] {
        let select = "\\set aid random(1, 100000 * :scale)\n\
                      SELECT abalance FROM pgbench_accounts WHERE aid = :aid;\n";
        let body = vec![select; self.depth].join("\\syncpipeline\n");
        let pgbench = match self.depth {
            1 => self.pgbench().with("-S"),
            depth => {
                self.pgbench().script(&format!("\\startpipeline\n{body}\\endpipeline\n"), depth)
            }
        };
        [pgbench, self.rawbench(wait).with("-S")]
    }

    fn selects_and_floor(self, wait: &str, floor_wait: &str) -> [Entrant; 3] {
        let [pgbench, rawbench] = self.selects(wait);
        [pgbench, rawbench, self.floor(floor_wait)]
    }
}

fn turn_on_postgres(clients: usize, depth: usize) -> Duration {
    match clients * depth {
        ..=8 => SHORT_TURN,
        9..=32 => MIDDLE_TURN,
        _ => LONG_TURN,
    }
}

/// How small a difference the turns can show, and that they favour no one.
fn against_itself(bench: &Bench) -> Vec<Finding> {
    let twins = |entrant: Entrant| [entrant.clone().named("rawbench"), entrant.named("its twin")];
    let [one, twin] = bench.postgres().take_turns("PostgreSQL, -c 1", SHORT_TURN, |seconds| {
        twins(Load::of(1, 1, seconds).rawbench("spin").with("-S"))
    });
    let [many, their_twin] = bench.null().take_turns("null, depth 1", SHORT_TURN, |seconds| {
        twins(Load::of(32, 1, seconds).rawbench("block").with("-S"))
    });
    vec![one.tps_over(&twin, Shown), many.cpu_over(&their_twin, Shown)]
}

/// The observer works by the clock, so it does in its own turns what is due for everybody's. Hence
/// the contests are of two. Hosts also differ from one second to the next in what waking a backend
/// costs, which decides this case, so the rounds are many and short.
fn one_client(bench: &Bench) -> Vec<Finding> {
    let arena = bench.postgres();
    let arena = Arena { rounds: arena.rounds * arena.seconds * 2, seconds: 1, ..arena };
    let beside = |other: fn(Load) -> Entrant, arena: &Arena| {
        arena.take_turns("PostgreSQL, -c 1", SHORT_TURN, |seconds| {
            let load = Load::of(1, 1, seconds);
            [load.rawbench("auto").with("-S --pin-backends apart"), other(load)]
        })
    };
    let [rawbench, floor] = beside(|load| load.floor("spin"), &arena);
    let of_floor = rawbench.tps_over(&floor, AtLeast { goal: 0.99, accepted: 0.99 });
    let [rawbench, pgbench] = beside(|load| load.pgbench().with("-S"), &bench.postgres());
    vec![of_floor, rawbench.tps_over(&pgbench, Shown)]
}

fn default_wait(bench: &Bench, clients: usize, depth: usize, of_floor: Goal) -> Vec<Finding> {
    let case = format!("PostgreSQL, -c {clients}, depth {depth}, spinning floor");
    let turn = turn_on_postgres(clients, depth);
    let [pgbench, rawbench, floor] = bench.postgres().take_turns(&case, turn, |seconds| {
        let [pgbench, rawbench, floor] =
            Load::of(clients, depth, seconds).selects_and_floor("auto", "spin");
        [pgbench, rawbench.with("--pin-backends apart"), floor]
    });
    vec![rawbench.tps_over(&floor, of_floor), rawbench.tps_over(&pgbench, Shown)]
}

/// Naps follow the latency of the last 20 ms, which a stop distorts, so the turns are long.
fn batching(bench: &Bench, depth: usize, nap_us: u32, cpu: Goal, tps: Goal) -> Vec<Finding> {
    let case = format!("PostgreSQL, -c 32, depth {depth}, napping floor");
    let entrants =
        |seconds| Load::of(32, depth, seconds).selects_and_floor("batch", &nap_us.to_string());
    let [pgbench, rawbench, floor] = bench.postgres().take_turns(&case, LONG_TURN, entrants);
    vec![
        rawbench.cpu_over(&pgbench, cpu),
        rawbench.tps_over(&pgbench, tps),
        rawbench.cpu_over(&floor, Shown),
    ]
}

fn blocking(bench: &Bench) -> Vec<Finding> {
    let [pgbench, rawbench] =
        bench.postgres().take_turns("PostgreSQL, -c 32", MIDDLE_TURN, |seconds| {
            Load::of(32, 1, seconds).selects("block")
        });
    vec![
        rawbench.cpu_over(&pgbench, AtMost { goal: 0.65, accepted: 0.52 }),
        rawbench.tps_over(&pgbench, Shown),
    ]
}

fn over_tls(bench: &Bench) -> Vec<Finding> {
    let entrants = |seconds| {
        Load::of(32, 1, seconds)
            .selects("block")
            .map(|it| it.with("postgresql:///?sslmode=require"))
    };
    let [pgbench, rawbench] = bench.against(bench.postgres.0.tcp_target()).take_turns(
        "PostgreSQL, TLS",
        MIDDLE_TURN,
        entrants,
    );
    vec![rawbench.cpu_over(&pgbench, AtMost { goal: 0.7, accepted: 0.55 })]
}

fn sharing_both_cpus(bench: &Bench) -> Vec<Finding> {
    let (both, release) = ([cpus().0, cpus().1], bench.release());
    let (database, _server) = start_postgres(&both);
    let at_depth = |depth| {
        let entrants = |seconds| {
            let load = format!(
                "{} -S --pipeline {depth} --json result.json",
                Load::of(32, depth, seconds).arguments()
            );
            [Entrant::new("release", &release, &load), Entrant::rawbench(&load)]
                .map(|it| it.on(&both))
        };
        let [release, rawbench] = bench.against(database.target()).take_turns(
            &format!("sharing both CPUs, depth {depth}"),
            turn_on_postgres(32, depth),
            entrants,
        );
        rawbench.tps_over(&release, AtLeast { goal: 1.0, accepted: 0.99 })
    };
    vec![at_depth(1), at_depth(16)]
}

fn other_workloads(bench: &Bench) -> Vec<Finding> {
    let range = "\\set first random(1, 100000 * :scale - 99)\n\\set last :first + 99\n\
                 SELECT abalance FROM pgbench_accounts WHERE aid BETWEEN :first AND :last;";
    let pair = |clients, seconds| {
        [Load::of(clients, 1, seconds).pgbench(), Load::of(clients, 1, seconds).rawbench("block")]
    };
    let [pgbench, rawbench] =
        bench.postgres().take_turns("PostgreSQL, 100 rows", LONG_TURN, |seconds| {
            pair(32, seconds).map(|it| it.script(range, 1))
        });
    // A stopped client would keep its locks.
    let arena = bench.postgres();
    let [pgbench_tpcb, rawbench_tpcb] =
        arena.alternate("PostgreSQL, TPC-B", pair(32, arena.seconds));
    vec![rawbench.cpu_over(&pgbench, Shown), rawbench_tpcb.cpu_over(&pgbench_tpcb, Shown)]
}

fn beside_sysbench(bench: &Bench) -> Vec<Finding> {
    let arena = bench.postgres();
    let Target { host, port, user, dbname } = arena.target.clone();
    let [host, port, user, database] = [host, port, user, dbname].map(Option::unwrap);
    let arguments = format!(
        "oltp_point_select --db-driver=pgsql --pgsql-host={host} --pgsql-port={port} \
         --pgsql-user={user} --pgsql-db={database} --table-size=1000000 --rand-type=uniform"
    );
    let sysbench = |more: &str| Entrant::new("sysbench", "sysbench", &arguments).with(more);
    run_alone(&sysbench("prepare"), &arena.target);
    bench.postgres.0.execute("vacuum analyze");
    let [sysbench, rawbench] =
        arena.take_turns("PostgreSQL, point selects", MIDDLE_TURN, |seconds| {
            [
                sysbench(&format!("--threads=32 --time={seconds} run")),
                Load::of(32, 1, seconds).rawbench("block").with("-S"),
            ]
        });
    vec![rawbench.cpu_over(&sysbench, Shown)]
}

fn null_depth_1(bench: &Bench) -> Vec<Finding> {
    let [pgbench, rawbench, floor] =
        bench.null().take_turns("null, depth 1", SHORT_TURN, |seconds| {
            Load::of(32, 1, seconds).selects_and_floor("block", "block")
        });
    vec![
        rawbench.tps_over(&pgbench, AtLeast { goal: 1.3, accepted: 1.38 }),
        rawbench.cpu_over(&floor, AtMost { goal: 1.04, accepted: 1.01 }),
    ]
}

fn null_depth_64(bench: &Bench) -> Vec<Finding> {
    let [pgbench, rawbench, floor] =
        bench.null().take_turns("null, depth 64", SHORT_TURN, |seconds| {
            Load::of(32, 64, seconds).selects_and_floor("block", "block")
        });
    vec![
        rawbench.tps_over(&pgbench, AtLeast { goal: 5.0, accepted: 8.9 }),
        rawbench.cpu_over(&floor, AtMost { goal: 1.15, accepted: 1.11 }),
    ]
}

/// The null server's CPU is full, so the floor is the measure.
fn null_1000_connections(bench: &Bench) -> Vec<Finding> {
    let [pgbench, rawbench, floor] =
        bench.null().take_turns("null, -c 1000", LONG_TURN, |seconds| {
            Load::of(1000, 1, seconds).selects_and_floor("block", "block")
        });
    vec![
        rawbench.tps_over(&floor, AtLeast { goal: 0.97, accepted: 0.97 }),
        rawbench.tps_over(&pgbench, Shown),
    ]
}

fn null_10000_connections(bench: &Bench) -> Vec<Finding> {
    let score =
        run_alone(&Load::of(10_000, 1, 2).rawbench("block").with("-S"), &bench.null().target);
    vec![Finding::new(
        "null, -c 10000: MB resident",
        score.resident_mb,
        AtMost { goal: 40.0, accepted: 26.0 },
    )]
}

/// With a server, a second loop takes that server's CPU. Without SQL, only the loops run.
fn two_loops(bench: &Bench) -> Vec<Finding> {
    let both = [cpus().0, cpus().1];
    let null = NullServer::start(Transport::Unix, &both);
    let cost_of_second = |case, script: &str| {
        let [one, two] =
            bench.against(null.target.clone()).take_turns(case, MIDDLE_TURN, |seconds| {
                [(1, "one loop"), (2, "two loops")].map(|(loops, name)| {
                    let entrant = Load::of(32 * loops, 64, seconds)
                        .rawbench("block")
                        .with(&format!("--cores {loops}"));
                    entrant.named(name).on(&both).script(script, 1)
                })
            });
        two.cpu_over(&one, Shown)
    };
    let draw = "\\set aid random(1, 100000 * :scale)\n";
    vec![
        cost_of_second("no SQL", draw),
        cost_of_second("null on both CPUs, depth 64", &format!("{draw}SELECT :aid;")),
    ]
}

/// The system calls alone cost over a third of pgbench's CPU, so the floor is the measure.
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
    let [pgbench, rawbench, floor] =
        bench.null().take_turns("null, 20 `\\set` lines", SHORT_TURN, |seconds| {
            let load = Load::of(32, 1, seconds);
            [
                load.pgbench().script(&script, 1),
                load.rawbench("block").script(&script, 1),
                load.floor("block"),
            ]
        });
    vec![
        rawbench.cpu_over(&floor, AtMost { goal: 1.2, accepted: 1.03 }),
        rawbench.cpu_over(&pgbench, Shown),
    ]
}

fn fixed_rate(bench: &Bench) -> Vec<Finding> {
    let paced = |load: Load, wait| load.selects(wait).map(|it| it.with("-R 5000"));
    let arena = bench.null();
    let ([pgbench, block], [_, spin]) = (
        paced(Load::of(10, 1, arena.seconds), "block"),
        paced(Load::of(10, 1, arena.seconds), "spin"),
    );
    // With a core of its own, the default would be to spin. Without `--cores`, it has none.
    let unpinned = format!("{} -S -R 5000", Load::of(10, 1, arena.seconds).arguments());
    let auto = Entrant::rawbench(&unpinned).named("default wait");
    let [pgbench, auto, block, spin] =
        arena.alternate("-R 5000, -c 10", [pgbench, auto, block, spin]);
    // One longer round, since the process's CPU time includes making 2,000 connections.
    let [[_, few], [pgbench_many, many]] =
        [10, 2000].map(|clients| paced(Load::of(clients, 1, 10), "block"));
    let entrants = [few.named("-c 10"), pgbench_many, many.named("-c 2000")];
    let [few, pgbench_many, many] =
        Arena { rounds: 1, ..arena }.alternate("-R 5000, blocking", entrants);
    vec![
        auto.ratio("mean lag", |it| it.lag_us, &pgbench, AtMost { goal: 0.25, accepted: 0.09 }),
        auto.cpu_over(&block, Shown),
        spin.ratio("mean lag", |it| it.lag_us, &pgbench, AtMost { goal: 0.2, accepted: 0.06 }),
        block.ratio("mean lag", |it| it.lag_us, &pgbench, AtMost { goal: 0.5, accepted: 0.30 }),
        many.ratio("mean lag", |it| it.lag_us, &pgbench_many, AtMost { goal: 0.5, accepted: 0.5 }),
        many.cpu_over(&few, AtMost { goal: 1.5, accepted: 1.5 }),
    ]
}

fn progress_and_log(bench: &Bench) -> Vec<Finding> {
    let with =
        |flag: &str, seconds| Load::of(32, 64, seconds).rawbench("block").with("-S").with(flag);
    let [plain, progress] = bench.null().take_turns("null, depth 64", SHORT_TURN, |seconds| {
        [with("", seconds), with("-P 1", seconds).named("with `-P 1`")]
    });
    let arena = bench.null();
    let [logged] =
        arena.alternate("null, depth 64", [with("-l", arena.seconds).named("with `-l`")]);
    vec![
        progress.cpu_over(&plain, AtMost { goal: 1.02, accepted: 1.01 }),
        Finding::new(
            "`-l`: million tps",
            logged.median(|it| it.tps) / 1e6,
            AtLeast { goal: 1.0, accepted: 1.5 },
        ),
        Finding::new(
            "`-l`: lines dropped",
            logged.each(|it| it.lines_dropped).iter().sum(),
            AtMost { goal: 0.0, accepted: 0.0 },
        ),
    ]
}

fn initialisation(bench: &Bench) -> Vec<Finding> {
    let database = bench.postgres.1.database();
    let arena = bench.against(database.target());
    let entrants = [Entrant::pgbench("-i -q -s 50"), Entrant::rawbench("-i -q -s 50")];
    let [pgbench, rawbench] =
        Arena { rounds: arena.rounds.min(4), ..arena }.alternate("-i -s 50", entrants);
    vec![rawbench.ratio("time", |it| it.wall_s, &pgbench, AtMost { goal: 1.0, accepted: 1.21 })]
}
