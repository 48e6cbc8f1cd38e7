use serde_json::json;

use super::{against, answers, server_taking};
use crate::support::{Database, rawbench};

#[test]
fn the_exit_code_follows_the_worst_condition_which_is_named_last() {
    let server = server_taking(5);
    let run = |conditions| against(&server, &format!("-S -t 30 {conditions}")).json().run();
    let met = run("--require 'p50<1min' --require 'tps>=1' --require 'failed<0.1%'");
    assert_eq!(answers(met.assert_success()), json!([true, true, true]));

    let undecided = run("--require 'p99<1min' --require 'max<1min'");
    assert_eq!(answers(undecided.assert_code(5)), json!([null, true]));
    undecided.assert_stdout_has("fewer than ten beyond p99; it takes 1000");

    let unmet = run("--require 'mean<1ms' --require 'p99<1min'");
    assert_eq!(answers(unmet.assert_code(4)), json!([false, null]));
    let last = unmet.stdout.lines().last().unwrap();
    assert!(last.starts_with("require 'mean<1ms': NOT MET: mean was "), "{unmet}");
    let again = rawbench(["report", "-"]).stdin(unmet.json().to_string()).run();
    again.assert_success().assert_stdout_has(last);
}

#[test]
fn work_that_was_never_sent_counts_against_a_latency() {
    let server = server_taking(20);
    let run = against(&server, "-S -R 1000 -T 0.6 --require 'p50<1min' --json -").run();
    run.assert_code(4).assert_stderr_has("were skipped, unsent or unanswered");
}

#[test]
fn a_fault_outranks_an_unmet_condition() {
    let run = Database::new().rawbench(["-n", "--require", "failed<=0"]).script("select 1/0").run();
    run.assert_code(2).assert_stdout_has("NOT MET: 1 of 1 failed");
}

#[test]
fn mistakes_are_refused_before_any_load_with_an_example() {
    let server = server_taking(0);
    let compare = "compare -S --variant a= --variant b= --require";
    for (line, words) in [
        ("-S --require tps", "the shell probably took the >"),
        ("-S --require 'p99<5'", "'p99<5ms'"),
        ("-S --require 'tps>-3%'", "only compare measures"),
        ("sweep -S -c 1,2 --require 'tps>-3%'", "only compare measures"),
        ("sweep -S -c 1 -R auto", "--require"),
        (&format!("{compare} 'tps>=20k'"), "'tps>-3%'"),
        (&format!("{compare} 'p95<+3%'"), "p99.9"),
    ] {
        against(&server, line).run().assert_code(1).assert_stderr_has(words);
    }
    assert_eq!(server.stats().transactions, 0);
}

#[test]
fn a_sweep_is_judged_at_every_point() {
    let server = server_taking(50);
    let sweep = against(&server, "sweep -S -c 1,40 -T 0.6 --warmup 0 --require 'tps<30'");
    let output = sweep.json().run();
    output.assert_code(4).assert_stdout_has("NOT MET at -c 40");
    assert_eq!(answers(&output), json!([true, false]));
}

#[test]
fn a_comparison_is_judged_by_the_intervals_of_its_changes() {
    let (quick, slow) = (server_taking(2), server_taking(50));
    let variants = [("quick", &quick), ("slow", &slow)].map(|(name, server)| {
        let target = server.target();
        format!("--variant={name}=-h {} -p {}", target.host.unwrap(), target.port.unwrap())
    });
    let line = "compare -S -c 8 -T 4 --rounds 4 --method blocks --warmup 0 --require 'tps>-3%' \
                --require 'mean>+50%' --require 'p99.99<+10%' --require 'failed<=0'";
    let output = against(&quick, line).args(variants).json().run();
    output.assert_code(4).assert_stdout_has("NOT MET for slow");
    assert_eq!(answers(&output), json!([false, true, null, true]));
}
