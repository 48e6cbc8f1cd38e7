//! `--profile`, with the system's perf.

use serde_json::Value;

use crate::support::{Database, rawbench, test_bindir};

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_run_is_profiled_outside_its_figures_and_the_folded_stacks_add_up() {
    let (db, dir) = (Database::with_tables(1), tempfile::tempdir().unwrap());
    let line = "-n -N -c 2 -t 50 --profile --profile-time 500ms";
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
    let output = compare.current_dir(&dir).json().run();
    output.assert_success().assert_stdout_has("function < callers");
    let first = &output.json()["points"][0]["sides"][1]["run"]["profile"]["differences"][0];
    assert!(first["name"].as_str().unwrap().to_lowercase().contains("plan"), "{output}");
    assert!(number(&first["variant_ns"]) > 5.0 * number(&first["baseline_ns"]), "{output}");
    assert!(!first["callers"].as_array().unwrap().is_empty(), "{output}");
    for name in ["generic", "cus%2Ftom"] {
        assert!(dir.path().join(format!("rawbench_profile.{name}.folded")).exists(), "{output}");
    }
}

#[test]
fn what_is_lacking_is_named_before_any_load() {
    use std::os::unix::fs::PermissionsExt;

    let (db, dir) = (Database::with_tables(1), tempfile::tempdir().unwrap());
    let profiled = || db.rawbench(words("-n -N -t 1 --profile"));
    let run = profiled().env("PATH", dir.path()).run();
    run.assert_code(1).assert_stderr_has("install linux-perf");

    let refusing_perf = dir.path().join("perf");
    std::fs::write(&refusing_perf, "#!/bin/sh\necho Access is limited >&2; exit 255").unwrap();
    std::fs::set_permissions(&refusing_perf, PermissionsExt::from_mode(0o755)).unwrap();
    let run = profiled().env("PATH", dir.path()).run();
    run.assert_code(1).assert_stderr_has("perf_event_paranoid").assert_stderr_has("is limited");

    let run = profiled().args(["--profile-prefix", "nowhere/p"]).run();
    run.assert_code(1).assert_stderr_has("could not write nowhere/p.folded");
    assert_eq!(db.count("pgbench_history"), 0);

    let run = rawbench(words("--null-server -t 1 --profile")).run();
    run.assert_code(1).assert_stderr_has("processes of this machine");
}
