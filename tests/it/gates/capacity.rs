//! How near the answer comes is measured by `benches/capacity.rs`.

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{against, server_taking};

#[test]
fn where_no_rate_passes_the_search_says_so_and_exits_with_4() {
    let server = server_taking(20);
    let line = "sweep -S -c 16 -T 0.5 --warmup 0 -R auto --require 'p50<1ms'";
    let output = against(&server, line).json().run();
    output.assert_code(4).assert_stdout_has("No rate passes").assert_stdout_has("NOT MET at -R");
    assert_eq!(output.json()["capacity"]["rate"], Value::Null);
}

#[test]
fn a_percentile_that_no_step_could_judge_is_undecided_with_the_time_it_needs() {
    let server = server_taking(20);
    let line = "sweep -S -c 1 -T 0.2 --warmup 0 -R auto --require 'p99.9<1s'";
    against(&server, line).run().assert_code(5).assert_stdout_has("give -T");
}

#[test]
fn an_interrupted_search_keeps_its_steps_and_claims_no_answer() {
    let server = server_taking(5);
    let line = "sweep -S -c 8 -T 0.5 --warmup 0 -R auto --require 'p50<1s'";
    let mut search = against(&server, line).json().spawn();
    search.wait_for_stderr("point 2 ");
    search.signal(Signal::SIGINT);
    let output = search.wait();
    output.assert_code(130).assert_stdout_has("did not finish");
    assert!(!output.json()["capacity"]["steps"].as_array().unwrap().is_empty(), "{output}");
}
