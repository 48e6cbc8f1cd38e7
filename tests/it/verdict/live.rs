//! Verdicts on real runs. Each has so wide a margin that other work on the machine cannot turn it.

use std::time::Duration;

use nix::sys::signal::Signal;

use crate::support::{Database, rawbench};

#[test]
fn a_loop_that_only_computes_is_the_limit() {
    let script = "\\set x random_zipfian(1, 1000000, 1.1)\n".repeat(5000) + "select 1;";
    let db = Database::new();
    let run = db.rawbench(["-n", "-c8", "-j1", "-T5", "--require-headroom"]).script(script).run();
    run.assert_code(3).assert_stdout_has("client-bound: yes");
}

#[test]
fn a_kept_schedule_of_slow_transactions_is_not_the_clients() {
    let db = Database::new();
    // A lag of a tenth of the latency rules out `no`, and a busy machine can cause 300 ms.
    let run = db.rawbench(["-n", "-c80", "-j1", "-R10", "-T6", "--require-headroom"]);
    let run = run.script("select pg_sleep(4);").run();
    run.assert_success().assert_stdout_has("client-bound: no").assert_stdout_has("the rate is");
}

#[test]
fn a_stopped_client_owns_the_latency_of_its_backlog() {
    let options = ["--null-server", "-S", "-R200", "-T3", "-P1", "--require-headroom"];
    let mut running = rawbench(options).spawn();
    running.wait_for_stderr("progress: ");
    running.signal(Signal::SIGSTOP);
    std::thread::sleep(Duration::from_millis(700));
    running.signal(Signal::SIGCONT);
    let run = running.wait();
    run.assert_code(3).assert_stdout_has("it sent late").assert_lacks("raise -R");
}
