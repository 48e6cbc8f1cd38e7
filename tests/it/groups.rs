//! `--group`, and the figures of each group and script.

use nix::sys::signal::Signal;
use rawbench::record::{Compare, Conclusion, Phase, Run, Speed, Sweep, When};
use serde::de::DeserializeOwned;

use crate::support::{Database, Output, Program, Server, rawbench, test_bindir};

/// Notes who ran it, and what it drew.
const NOTE: &str = "\\set n random(1, 1000000000000)\ninsert into t values (:kind, :client_id, :n)";

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

fn with_table() -> Database {
    let db = Database::new();
    db.execute("create table t (kind int, client int, n bigint)");
    db
}

fn noting(db: &Database, line: &str) -> Program {
    db.rawbench(words(line)).arg("-n").script(NOTE).json()
}

#[track_caller]
fn record<T: DeserializeOwned>(output: &Output) -> T {
    serde_json::from_value(output.json()).unwrap()
}

fn all_succeeded(run: &Run) -> u64 {
    run.warmup.succeeded + run.transactions.succeeded
}

#[test]
fn each_group_has_its_own_counts_ids_and_random_numbers() {
    let db = with_table();
    let line = "-T 1 --warmup 0.2 -c 2 --random-seed 1 --rank 1 --html - --group 'a=-D kind=1' \
                --group 'b=-D kind=2 -c 3 -R 200 -M typed' --group 'c=-D kind=3 --from 0.5'";
    let output = noting(&db, line).run();
    output.assert_success().assert_stdout_has("Throughput by group");
    let run: Run = record(&output);
    for (kind, group) in (1..).zip(&run.groups) {
        assert_eq!(all_succeeded(&group.run), db.count(&format!("t where kind = {kind}")));
    }
    assert_eq!(all_succeeded(&run), db.count("t"));
    let in_series: u64 = run.series.iter().map(|step| step.transactions.succeeded).sum();
    assert_eq!(
        (in_series, run.latency_ns.summary().count),
        (db.count("t"), run.transactions.succeeded)
    );
    let ids = db.rows("select kind, min(client), max(client) from t group by 1 order by 1");
    assert_eq!(ids, [["1", "7", "8"], ["2", "9", "11"], ["3", "12", "13"]]);
    assert_eq!(db.count("(select distinct n from t) n"), db.count("t"));
    let work = |run: &Run| run.tps * run.elapsed_s;
    let of_groups: f64 = run.groups.iter().map(|group| work(&group.run)).sum();
    assert!((work(&run) / of_groups - 1.0).abs() < 1e-6, "{output}");
    assert_eq!((run.elapsed_s, run.groups[2].run.elapsed_s), (1.0, 0.5));
}

#[test]
fn the_others_have_figures_before_during_and_after_a_group() {
    let db = with_table();
    let line = "-n -T 5 -P 1 --group 'short=-f short.sql -c 2' --require 'lock.p50>100ms' \
                --group 'lock=-f lock.sql --from 1 --until 2' --watch 'one=select 1'";
    let program = db.rawbench(words(line)).file("short.sql", "select count(*) from t");
    let output = program.file("lock.sql", "begin; lock t; select pg_sleep(0.2); end;").json().run();
    output.assert_stdout_has("Before, during and after lock:").assert_stderr_has("progress: 3.0 s");
    let run: Run = record(&output);
    let periods = &run.groups[0].periods;
    let whens = Vec::from_iter(periods.iter().map(|period| period.when));
    assert_eq!(whens, [When::Before, When::During, When::After]);
    assert!(periods[1].latency_ns.summary().max.unwrap().as_millis_f64() > 150.0, "{output}");
    let counted: u64 = periods.iter().map(|period| period.transactions.succeeded).sum();
    assert_eq!(counted, run.groups[0].run.transactions.in_window());
    assert!(run.watches[0].values().count() >= 3 && run.requirements.len() == 1, "{output}");
    let again = rawbench(["report", "-"]).stdin(output.json().to_string()).run();
    assert!(again.assert_success().stdout.ends_with(output.stdout.split_once('\n').unwrap().1));
}

#[test]
fn groups_may_follow_each_other_and_end_an_automatic_warm_up_together() {
    let relay = "--null-server -S -T 3 --group 'a=--until 1' --group 'b=--from 2'";
    let run: Run = record(rawbench(words(relay)).json().run().assert_success());
    assert_eq!(run.elapsed_s, 3.0);
    let idle =
        run.series.iter().filter(|it| it.phase == Phase::Measure && it.transactions.ended() == 0);
    assert_eq!(idle.count(), 1);

    // By itself, the first would be warm long before the second, which has no transactions yet.
    let line = "--null-server -S -T 1 --warmup auto --group 'a=-R 500' --group 'b=-R 0.001'";
    let run: Run = record(rawbench(words(line)).json().run().assert_success());
    let [a, b] = [0, 1].map(|group| run.groups[group].run.warmup_length().as_secs_f64());
    assert!(a > 3.0 && (a - b).abs() < 0.5, "{a} {b}");
}

#[test]
fn a_fault_in_one_group_leaves_the_others_and_their_counts_whole() {
    let db = with_table();
    let fails = "insert into t values (2, :client_id, 1 / (:client_id - 3))";
    let line = "-n -T 0.5 -c 2 --group 'a=-f a.sql -D kind=1' --group 'b=-f b.sql'";
    let output = db.rawbench(words(line)).file("a.sql", NOTE).file("b.sql", fails).json().run();
    let run: Run = record(output.assert_code(2));
    let figures = |run: &Run| (run.ending.aborted_clients, run.transactions.succeeded);
    assert_eq!(figures(&run.groups[0].run), (0, db.count("t where kind = 1")));
    assert_eq!(figures(&run.groups[1].run), (1, db.count("t where kind = 2")));

    let line = "-T 600 -P 1 --group 'a=-D kind=3' --group 'b=-D kind=4 --from 500'";
    let mut running = noting(&db, line).spawn();
    running.wait_for_stderr("progress: ");
    running.signal(Signal::SIGINT);
    let run: Run = record(running.wait().assert_code(130));
    assert!(run.elapsed_s < 60.0 && run.transactions.succeeded == db.count("t where kind > 2"));
}

#[test]
fn a_group_may_have_its_own_server_user_and_settings() {
    let server = Server::builder().start();
    let other = server.database();
    other.execute("create table t (kind int, client int, n bigint)");
    let bindir = test_bindir().map(|dir| format!("={}", dir.display())).unwrap_or_default();
    let (host, port) = (other.target().host.unwrap(), server.port());
    let line = format!(
        "-t 5 --temp-server{bindir} --setup setup.sql --set work_mem=5MB --group reads=-S \
         --group 'guest=-U guest --set statement_timeout=7s -f check.sql' \
         --group 'far=-h {host} -p {port} -U postgres -d {} -f note.sql -D kind=1'",
        other.name()
    );
    let check = "select 1 / (current_user = 'guest' and current_setting('work_mem') = '5MB' \
                 and current_setting('statement_timeout') = '7s')::int";
    let program = rawbench(words(&line)).file("setup.sql", "create role guest login;");
    let output = program.file("check.sql", check).file("note.sql", NOTE).json().run();
    let run: Run = record(output.assert_success());
    assert_eq!((run.transactions.succeeded, other.count("t")), (15, 5));
}

#[test]
fn groups_take_each_row_of_a_shared_data_set_once() {
    let db = with_table();
    let line = "-n -T 60 -c 2 --group a= --group b= \
                --data-query 'keys=select n from generate_series(1, 500) n order by random()'";
    let script = "\\next keys\ninsert into t values (1, 1, :keys_n)";
    db.rawbench(words(line)).script(script).run().assert_success();
    assert_eq!(db.rows("select count(*), count(distinct n) from t"), [["500", "500"]]);
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    for (options, message) in [
        ("--group a=-S --group a=-N", "two groups are named a"),
        ("--group 'a b=-S'", "letters, digits"),
        ("--group '-S -c 2'", "NAME=OPTIONS"),
        ("--group 'a=-T 5'", "holds for all groups"),
        ("--group 'a=-c 1,2'", "group a: -c takes one value"),
        ("sweep --workload 'a=-h replica' host=primary", "would overrule its -h"),
        ("--from 1", "is for one group"),
        ("-T 5 --group 'a=--from 5'", "from 5 s until 5 s"),
        ("-T 5 --group 'a=--until 6'", "in a window of 5 s"),
        ("-t 5 --group 'a=--until 6'", "need a run of -T"),
        ("-S --group a=-N", "no client would run the -S"),
        ("--group a=-S --require 'b.p99<1ms'", "there are a"),
        ("-S --require 'b.p99<1ms'", "leave the name out"),
        ("prove --group a=-S", "cannot be used with prove"),
        ("sweep -c 1,2 --group 'a=-c 2'", "every group has its own -c"),
        ("compare -S --variant a= --variant 'b=--group r=-c2'", "only some variants have groups"),
    ] {
        rawbench(words(options))
            .arg("--null-server")
            .run()
            .assert_code(1)
            .assert_stderr_has(message);
    }
}

#[test]
fn a_sweep_and_a_search_vary_only_the_groups_without_their_own_value() {
    let groups = "--null-server -S --warmup 0 --group free= --group 'fixed=-c 3 -R 50'";
    let output = rawbench(words(&format!("sweep -T 0.2 -c 1,2 {groups}"))).json().run();
    let sweep: Sweep = record(output.assert_success());
    let clients = |run: &Run| Vec::from_iter(run.loads().map(|it| it.plan.load.clients.get()));
    assert_eq!(Vec::from_iter(sweep.points.iter().map(|it| clients(&it.run))), [[1, 3], [2, 3]]);

    let line = format!("sweep -T 0.2 -c 1 -R auto --require 'free.p50<1s' {groups}");
    let sweep: Sweep = record(rawbench(words(&line)).json().run().assert_success());
    let capacity = sweep.capacity.unwrap();
    assert_eq!(capacity.peak_tps, sweep.points[0].run.groups[0].run.tps);
    for step in capacity.steps {
        let rates = sweep.points[step.point].run.loads().map(|it| it.plan.load.rate.unwrap());
        assert_eq!(Vec::from_iter(rates), [step.rate, 50.0]);
    }
}

#[test]
fn a_variant_may_add_a_group_or_replace_one() {
    let db = with_table();
    let line = "compare -n -T 3 --rounds 5 --warmup 0 --require 'short.tps>-20%' \
                --group 'short=-f short.sql' --variant without= \
                --variant 'with=--group lock=-flock.sql' --variant 'two=--group \"short=-f short.sql -c 2\"'";
    let program = db.rawbench(words(line)).file("short.sql", "select count(*) from t");
    let output =
        program.file("lock.sql", "begin; lock t; select pg_sleep(0.02); end;").json().run();
    output.assert_code(4).assert_stdout_has("short is slower");
    let point = record::<Compare>(&output).points.remove(0);
    let clients = |run: &Run| Vec::from_iter(run.loads().map(|it| it.plan.load.clients.get()));
    let sides = Vec::from_iter(point.sides.iter().map(|side| clients(&side.run)));
    assert_eq!(sides, [&[1][..], &[1, 1], &[2]]);
    let [part] = &point.comparisons[0].parts[..] else { panic!("{output}") };
    assert_eq!(
        (&*part.name, part.measure, part.conclusion),
        ("short", Speed::Tps, Conclusion::Slower)
    );
}

#[test]
fn a_rare_script_that_became_slower_is_named_and_fails_its_condition() {
    let line = "compare -n -T 4 --rounds 12 --warmup 0.05 -f common.sql@50 -f rare.sql \
                --require 'rare.p50<+50%' --variant 'a=-D pause=0' --variant 'b=-D pause=0.003'";
    let db = Database::new();
    let program = db.rawbench(words(line)).file("common.sql", "select 1");
    let output = program.file("rare.sql", "select pg_sleep(:pause)").json().run();
    output.assert_code(4).assert_stdout_has("rare.sql is slower");
    let parts = record::<Compare>(&output).points.remove(0).comparisons.remove(0).parts;
    assert!(parts[1].name == "rare.sql" && parts[1].speed.high < -0.5, "{output}");
}

#[test]
fn merging_adds_each_group_to_its_own() {
    let (db, dir) = (with_table(), tempfile::tempdir().unwrap());
    let start = |rank, groups: &str| {
        let line = format!(
            "-n -T 2 -R 100 --rank {rank} --json {rank}.json --group 'a=-D kind=1' {groups}"
        );
        db.rawbench(words(&line)).current_dir(&dir).script(NOTE).spawn()
    };
    let late = "--group 'b=-D kind=2 --from 0.1'";
    for running in [start(0, late), start(1, late), start(2, "--group 'c=-D kind=3'")] {
        running.wait().assert_success();
    }
    let merge = |files: [&str; 2]| rawbench(["merge"]).args(files).current_dir(&dir).json().run();
    let run: Run = record(merge(["0.json", "1.json"]).assert_success());
    assert_eq!(run.groups[1].run.transactions.succeeded, db.count("t where kind = 2"));
    assert_eq!(run.groups[0].periods.len(), 2);
    merge(["0.json", "2.json"]).assert_code(1).assert_stderr_has("their groups");
}

#[test]
fn idle_connections_have_ids_that_no_other_group_or_rank_has() {
    let db = with_table();
    let line = "-n -T 0.1 --rank 1 --on-connect 'insert into t values (:kind, :client_id)' \
                --group 'a=-D kind=1 --idle 2' --group 'b=-D kind=2 --idle 1'";
    db.rawbench(words(line)).script("select").run().assert_success();
    let ids = db.rows("select kind, client - 1000000000 from t where client > 9 order by 2");
    assert_eq!(ids, [["1", "3"], ["1", "4"], ["2", "5"]]);
}
