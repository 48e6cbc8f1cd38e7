//! `--workload`.

use serde_json::json;

use super::{assert_report_repeats, column, with_temp_server, words};
use crate::support::{Database, rawbench};

#[test]
fn workloads_share_one_table_and_one_confidence() {
    let line = "compare -T 0.6 --rounds 6 --warmup 0 -c 1,2 --format wide --variant a= \
                --variant b= --workload point=-S --workload 'write=-N -c 3' --require 'tps>+900%'";
    let compare = with_temp_server(line).json().run();
    let record = compare.assert_code(4).json();
    assert_eq!(column(&record["points"], "workload"), json!(["point", "point", "write"]));
    assert_eq!(column(&record["points"], "clients"), json!([1, 2, 3]));
    assert_eq!(record["method"]["comparisons"], 3);
    assert_eq!(record["requirements"][2]["subject"], "for b at write -c 3");
    assert_eq!(compare.stdout.matches("Transactions per second").count(), 1, "{compare}");
    assert_report_repeats(&compare, "wide");
    let page = rawbench(["report", "-", "--html", "-"]).stdin(record.to_string()).run();
    page.assert_success().assert_stdout_has("simple update").assert_stdout_has("select only");
}

#[test]
fn each_workload_takes_turns_in_its_own_way_and_a_set_up_runs_once() {
    let db = Database::new();
    let line = "compare -n -T 2 --rounds 2 --warmup 0 --setup setup.sql --variant a= --variant b= \
                --workload 'read=-f read.sql' --workload 'write=-f write.sql'";
    let compare = (db.rawbench(words(line)).file("setup.sql", "create table t (k int);"))
        .file("read.sql", "select count(*) from t")
        .file("write.sql", "insert into t values (1)");
    let record = compare.json().run().assert_success().json();
    assert_eq!(column(&record["workloads"], "alternation"), json!(["slices", "blocks"]));
}

#[test]
fn a_sweep_has_curves_and_a_search_for_each_workload() {
    let line = "sweep --null-server -T 0.05 --warmup 0 --workload 'listed=-S -c 1,2' \
                --workload 'searched=-N'";
    let sweep = rawbench(words(line)).json().run();
    sweep.assert_success().assert_stdout_has("listed peak").assert_stdout_has("searched peak");
    let record = sweep.json();
    assert_eq!(record["curves"][1]["points"][0], 2);
    let command = record["workloads"][1]["found"]["command"].as_str().unwrap();
    assert!(command.starts_with("rawbench -c ") && command.contains(" -N"), "{command}");
    assert_report_repeats(&sweep, "text");
}

#[test]
fn every_workload_is_checked_before_the_first_runs() {
    for (options, message) in [
        ("--workload a=-S --workload a=-N", "two workloads are named a"),
        ("--workload 'a=-T 5'", "holds for all workloads"),
        ("--workload a=-S --variant c=-N", "would replace the workload's -S"),
        ("--workload a=-S --workload 'b=-f bad.sql'", "bad.sql"),
    ] {
        let line = format!("compare --null-server --variant a= --variant b= {options}");
        let output = rawbench(words(&line)).file("bad.sql", "\\nonsense").run();
        assert!(!output.assert_code(1).assert_stderr_has(message).stderr.contains("measuring"));
    }
}
