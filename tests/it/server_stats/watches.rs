//! `--watch`, in every kind of run.

use rawbench::record::{Run, Watch};

use super::{INSERT, with_table};
use crate::support::{Database, Output, Program, rawbench};

const ROWS: &str = "--watch=rows=select count(*) from t";

fn load(db: &Database, flags: &str) -> Program {
    db.rawbench(flags.split(' ')).arg("-n").json()
}

#[track_caller]
fn watches(output: &Output) -> Vec<Watch> {
    serde_json::from_value::<Run>(output.json()).unwrap().watches
}

#[test]
fn a_watch_is_read_each_second_in_a_session_like_the_clients() {
    let db = Database::new();
    db.execute("create schema shop; create table shop.t (k int)");
    let clients = "--watch=clients=select count(*) from pg_stat_activity \
                   where datname = current_database() and application_name = 'rawbench'";
    let output = load(&db, "-c2 -R100 -T2.5 --warmup=0.5 --require=clients>=2 --require=rows<1M")
        .args([ROWS, clients, "--on-connect", "set search_path = shop", "--html", "-"])
        .script(INSERT)
        .run();
    output.assert_success().assert_stdout_has("<h3>rows</h3>");
    output.assert_stdout_has("watch clients: first 2, last 2, highest 2");
    let rows = &watches(&output)[0];
    assert!(rows.values().count() == 4 && rows.values().is_sorted(), "{rows:?}");
    let change = rows.change.unwrap();
    assert_eq!((change.amount as u64, rows.per_transaction()), (db.count("shop.t"), Some(1.0)));

    let output =
        load(&db, "-t5 --require=rows<1 --set=search_path=shop").arg(ROWS).script(INSERT).run();
    output.assert_code(4).assert_stdout_has("the highest value of rows was");
}

#[test]
fn what_is_not_one_number_is_refused_before_the_load() {
    let db = with_table(Database::new());
    for (option, message) in [
        ("--watch=w=select 1, 2", "gave 2 columns"),
        ("--watch=w=select generate_series(1, 1000000)", "gave several rows"),
        ("--watch=w=select k from t", "gave no row"),
        ("--watch=w=select interval '1s'", "\"00:00:01\", which is not a number"),
        ("--watch=w=select null::text", "not a number"),
        ("--watch=w=select 'NaN'::float", "not a number"),
        ("--watch=w=begin; select 1", "left a transaction open"),
        ("--watch=w=select count(*) from nowhere", "\"nowhere\" does not exist"),
        ("--watch=select 1", "must be NAME=SQL"),
        ("--watch=p99=select 1", "has a figure of that name"),
        ("--require=tsp>20k", "no figure and no --watch is named \"tsp\""),
        ("--require=latency<5ms", "the figure is tps"),
    ] {
        load(&db, "-t1").arg(option).script(INSERT).run().assert_code(1).assert_stderr_has(message);
    }
    assert_eq!(db.count("t"), 0);
    let output = rawbench(["--null-server", "-S", ROWS]).run();
    output.assert_code(1).assert_stderr_has("needs a real server");
}

#[test]
fn a_slow_or_failing_watch_leaves_gaps_and_one_warning() {
    let db = with_table(Database::new());
    let output = load(&db, "-R100 -T3.5 --require=fails<9")
        .arg("--watch=fails=select 1 / (count(*) = 0)::int from t")
        .arg("--watch=slow=select 1 from pg_sleep(case when exists (table t) then 1.2 else 0 end)")
        .arg("--watch=none=select max(k) from t where length('password=hunter2-xyz') = 0")
        .args([ROWS, "--no-observe"])
        .script(INSERT)
        .run();
    output.assert_code(5).assert_stderr_has("division by zero").assert_stderr_has("slow has gaps");
    assert_eq!(output.stderr.matches("warning: --watch").count(), 1, "{output}");
    let found = watches(&output);
    let has_gaps = |watch: &Watch| watch.values().count() < watch.samples.len();
    assert_eq!(Vec::from_iter(found.iter().map(has_gaps)), [true, true, true, false]);
    assert!(found[2].failure.is_none() && found[2].sql.contains("(hidden)"), "{found:?}");
}

#[test]
fn a_comparison_gives_the_change_per_transaction_with_either_method() {
    let db = with_table(Database::new());
    for method in ["slices", "blocks"] {
        let output = load(&db, &format!("compare -T3 --rounds=4 --warmup=0 --method={method}"))
            .args([ROWS, "--variant=one=-f one.sql", "--variant=three=-f three.sql"])
            .args(["--require=rows<+250%", "--require=rows<+150%", "--require=rows<1G"])
            .file("one.sql", INSERT)
            .file("three.sql", "insert into t values (1), (2), (3);")
            .run();
        output.assert_code(4).assert_stdout_has("+2 to +2");
        let result = output.json();
        let rows = &result["points"][0]["comparisons"][0]["watches"][0];
        assert!(rows["baseline"] == 1.0 && rows["variant"] == 3.0, "{rows}");
        let met = [0, 1, 2].map(|index| result["requirements"][index]["met"].as_bool());
        assert_eq!(met, [true, false, true].map(Some), "{output}");
    }
}

#[test]
fn a_sweep_has_a_watch_at_each_point_and_a_search_obeys_it() {
    let db = with_table(Database::new());
    let output = load(&db, "sweep -c1,2 -T0.3 --warmup=0").arg(ROWS).script(INSERT).run();
    output.assert_success().assert_stdout_has("per transaction");
    for point in output.json()["points"].as_array().unwrap() {
        let run: Run = serde_json::from_value(point["run"].clone()).unwrap();
        assert_eq!(run.watches[0].per_transaction(), Some(1.0), "{output}");
    }
    let search = load(&db, "sweep -c1 -R auto -T0.2 --warmup=0 --require=one<1");
    let output = search.arg("--watch=one=select 1").script("select 1;").run();
    output.assert_code(4).assert_stdout_has("one<1");
}

#[test]
fn a_merge_pools_the_ranks_readings() {
    let (db, dir) = (with_table(Database::new()), tempfile::tempdir().unwrap());
    let ranks = ["0", "1"].map(|rank| {
        let flags = ["-n", "-R50", "-T2.5", "--start-at=+1s", "--json={rank}.json", "--rank", rank];
        db.rawbench(flags).arg(ROWS).current_dir(&dir).script(INSERT)
    });
    for rank in ranks.map(Program::spawn) {
        rank.wait().assert_success();
    }
    let output = rawbench(["merge", "0.json", "1.json"]).current_dir(&dir).json().run();
    let [rows] = &watches(output.assert_stdout_has("watch rows: first "))[..] else {
        panic!("{output}")
    };
    assert!(rows.samples.len() == 8 && rows.change.is_none(), "{rows:?}");
}
