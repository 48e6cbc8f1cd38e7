//! Option values as people type them.

use serde_json::json;

use crate::support::{Output, Program, rawbench};

fn null(flags: &str) -> Output {
    rawbench(["--null-server", "-S"]).args(flags.split(' ')).json().run()
}

#[test]
fn times_counts_and_rates_take_units() {
    let output = null("-T 200ms --warmup 0.1s -R 1k -L 500us --drain-timeout 2m --max-tries 1k");
    let plan = &output.assert_success().assert_stdout_has("duration: 0.2 s").json()["plan"];
    let names = ["length", "warmup", "rate", "latency_limit_ns", "drain_timeout_ns", "max_tries"];
    let expected = json!([{"time_ns": 200_000_000}, {"fixed_ns": 100_000_000}, 1000.0, 500_000, 120_000_000_000_u64, 1000]);
    assert_eq!(json!(names.map(|name| &plan[name])), expected);
    assert_eq!(null("-t 5 -R 1000/s -L 5").json()["plan"]["latency_limit_ns"], 5_000_000);
}

#[test]
fn what_cannot_be_read_is_refused() {
    for flags in
        ["-R 10x", "-L 5x", "-T 5k", "-t 1.5", "-P 1500ms", "-l --sampling-rate 200%", "-T 0"]
    {
        null(flags).assert_code(1).assert_stderr_has("must be");
    }
}

#[test]
fn compat_reads_numbers_as_pgbench_does() {
    let output = null("--compat -t 1 -R 100k -L 1000s");
    output.assert_success().assert_stderr_has("reading \"100k\" as 100");
    assert_eq!(output.json()["plan"]["latency_limit_ns"], 1_000_000_000);
    null("--compat -T 1s").assert_code(1).assert_stderr_has("pgbench takes no units");
}

#[test]
fn an_error_shows_what_was_typed_unless_that_holds_a_password() {
    null("-D foo").assert_stderr_has("invalid value 'foo'").assert_stderr_has("NAME=VALUE");
    null("--set jit").assert_stderr_has("invalid value 'jit'");
    for flags in ["-c postgres://me:hunter2@h/db", "-c password=hunter2", "db password=hunter2"] {
        null(flags).assert_code(1).assert_lacks("hunter2");
    }
}

#[test]
fn a_tip_names_no_hidden_abbreviation() {
    null("--protocl x").assert_stderr_has("exists: '--protocol'");
    null("--hx").assert_code(1).assert_lacks("'--h'").assert_lacks("'--ho'");
}

#[test]
fn pgbenchs_help_lists_no_subcommands_and_its_version_is_pgbenchs() {
    let dir = tempfile::tempdir().unwrap();
    let link = dir.path().join("pgbench");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rawbench"), &link).unwrap();
    let output = Program::new(&link).arg("--help").run();
    output.assert_success().assert_stdout_has("Usage: pgbench").assert_lacks("Commands:");
    output.assert_lacks("COMMAND>");
    let version = Program::new(&link).arg("--version").run().stdout;
    let words: Vec<_> = version.split_whitespace().collect();
    assert_eq!([words[2], words[words.len() - 1]], ["18.0"; 2]);
}
