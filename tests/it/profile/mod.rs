//! `--profile`, with the system's perf.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Database, rawbench, test_bindir};

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// A comparison starts perf twenty times.
const COMPARISON_TIMEOUT: Duration = Duration::from_secs(180);

fn write_perf(dir: &Path, script: &str) {
    std::fs::write(dir.join("perf"), format!("#!/bin/sh\n{script}")).unwrap();
    std::fs::set_permissions(dir.join("perf"), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn a_run_is_profiled_outside_its_figures_and_the_folded_stacks_add_up() {
    let (db, dir) = (Database::with_tables(1), tempfile::tempdir().unwrap());
    let line = "-n -N -c 2 -t 50 --profile --profile-time 4s";
    let output = db.rawbench(words(line)).current_dir(&dir).json().run();
    output.assert_success().assert_stdout_has("µs of backend CPU").assert_stdout_has("own µs");
    let run = output.json();
    let profile = &run["profile"];
    assert_eq!(run["transactions"]["succeeded"], 100);
    assert!(db.count("pgbench_history") as f64 > 100.0 + number(&profile["transactions"]));

    let folded = std::fs::read_to_string(dir.path().join("rawbench_profile.folded")).unwrap();
    assert!(folded.contains(";PostgresMain;"), "{folded}");
    let weight = |line: &str| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap();
    let folded_ns = folded.lines().map(weight).sum::<f64>() / 1e3;
    assert!((folded_ns / number(&profile["cpu_ns"]) - 1.0).abs() < 1e-3, "{folded_ns}\n{output}");
}

#[test]
fn forced_custom_plans_are_named_first_with_their_callers() {
    let dir = tempfile::tempdir().unwrap();
    let bindir = test_bindir().map(|dir| format!("={}", dir.display())).unwrap_or_default();
    let line = "compare -S -M prepared -c 4 --pipeline 8 -T 0.4 --rounds 2 --warmup 0.1 --profile \
                --profile-time 1s --set fsync=off --variant generic= \
                --variant 'cus/tom=--set plan_cache_mode=force_custom_plan'";
    let compare = rawbench(words(line)).arg(format!("--temp-server{bindir}"));
    let output = compare.current_dir(&dir).deadline(COMPARISON_TIMEOUT).json().run();
    output.assert_success().assert_stdout_has("function < callers");
    let point = &output.json()["points"][0];
    let [baseline, profile] = [0, 1].map(|side| &point["sides"][side]["run"]["profile"]);
    let change = number(&profile["cpu_ns"]) / number(&baseline["cpu_ns"]) - 1.0;
    let measured = number(&point["comparisons"][0]["backend_cpu"]["change"]);
    assert!((change - measured).abs() < 1e-6, "{change} against {measured}");
    let first = &profile["differences"][0];
    assert!(0.0 < number(&first["low_ns"]) && number(&first["low_ns"]) < number(&first["high_ns"]));
    assert!(first["name"].as_str().unwrap().to_lowercase().contains("plan"), "{output}");
    assert!(number(&first["variant_ns"]) > 5.0 * number(&first["baseline_ns"]), "{output}");
    assert!(!first["callers"].as_array().unwrap().is_empty(), "{output}");
    for name in ["generic", "cus%2Ftom"] {
        assert!(dir.path().join(format!("rawbench_profile.{name}.folded")).exists(), "{output}");
    }
}

#[test]
fn long_turns_are_profiled_too_and_counters_are_given_where_perf_has_them() {
    let (db, dir) = (Database::with_tables(1), tempfile::tempdir().unwrap());
    // Virtual machines seldom have counters, so `perf stat` is a stand-in. The rest is the real perf.
    let script = r#"[ "$1" = stat ] || PATH=${PATH#*:} exec perf "$@"
        printf '%s;;%s;1000;100.00;;\n' 6000000 instructions 3000000 cycles >counts
        while [ "$1" != -- ]; do shift; done; shift; exec "$@""#;
    write_perf(dir.path(), script);
    let path = format!("{}:{}", dir.path().display(), std::env::var("PATH").unwrap());
    let line = "compare -S -T 0.4 --rounds 2 --warmup 0 --method blocks --profile \
                --profile-time 300ms --variant a= --variant b=";
    let compare = db.rawbench(words(line)).env("PATH", path).current_dir(&dir);
    let output = compare.deadline(COMPARISON_TIMEOUT).json().run();
    output.assert_success();
    let text = output.stdout.replace('\n', " ");
    assert!(
        text.contains("The instructions go from") && text.contains("The cycles go"),
        "{output}"
    );
    let profile = &output.json()["points"][0]["sides"][1]["run"]["profile"];
    let [instructions, cycles] =
        ["instructions", "cycles"].map(|name| number(&profile[name]["per_transaction"]));
    assert!((instructions / cycles - 2.0).abs() < 1e-9 && cycles <= 3e6, "{profile}");
}

#[test]
fn what_is_lacking_is_named_before_any_load() {
    let (db, dir) = (Database::with_tables(1), tempfile::tempdir().unwrap());
    let profiled = || db.rawbench(words("-n -N -t 1 --profile"));
    let run = profiled().env("PATH", dir.path()).run();
    run.assert_code(1).assert_stderr_has("install linux-perf");

    write_perf(dir.path(), "echo Access is limited >&2; exit 255");
    let run = profiled().env("PATH", dir.path()).run();
    run.assert_code(1).assert_stderr_has("perf_event_paranoid").assert_stderr_has("is limited");

    let run = profiled().args(["--profile-prefix", "nowhere/p"]).run();
    run.assert_code(1).assert_stderr_has("could not write nowhere/p.folded");
    assert_eq!(db.count("pgbench_history"), 0);

    let run = rawbench(words("--null-server -t 1 --profile")).run();
    run.assert_code(1).assert_stderr_has("processes of this machine");
}
