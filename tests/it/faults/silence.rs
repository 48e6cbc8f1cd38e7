//! Servers that stop answering.

use nix::sys::signal::Signal;

use super::peer::Peer;
use super::peer::Step::{Answer, Expect, Greet};
use super::{Gate, load, outcomes, warns};
use crate::support::{Database, Server, eventually};

#[test]
fn the_drain_timeout_ends_the_run_and_cancels_the_whole_pipeline() {
    let server = Server::builder().tcp().start();
    let gate = Gate::shut(server.database());
    for target in [gate.db.target(), gate.db.tcp_target()] {
        let running =
            gate.load("-c 3 -T 2 --pipeline 8 --drain-timeout 0.2").against(&target).spawn();
        let output = running.wait();
        output.assert_code(2).assert_stderr_has("timed out with 24 transactions unanswered");
        let run = output.audited();
        assert_eq!((outcomes(&run), run.elapsed_s), ((0, 0, 24), 2.0));
        let backends = "pg_stat_activity where query like 'insert%'";
        eventually("the backends' exit", || (gate.db.count(backends) == 0).then_some(()));
    }
}

#[test]
fn a_pipeline_answered_in_part_counts_each_side() {
    let peer = Peer::start(&[Greet, Answer(3)]);
    let output = peer.load("-c 2 -t 8 --pipeline 8 --drain-timeout 1").run();
    output.assert_code(2).assert_stderr_has("10 transactions unanswered");
    output.assert_stdout_has("lower bound");
    assert_eq!((outcomes(&output.audited()), peer.cancels()), ((6, 0, 10), 2));
}

#[test]
fn a_server_that_answers_no_client_at_all_is_a_fault() {
    let output = Peer::start(&[]).load("-c 2 -T 1").run();
    let run = output.assert_code(2).assert_stderr_has("2 of 2 clients still waiting").audited();
    assert!(warns(&run, "clients_unserved") && run.transactions.begun == 0);
}

#[test]
fn the_setup_connection_gives_up_on_a_frozen_server() {
    let peer = Peer::start(&[Expect(b'Q')]);
    let output = peer.serve(load("-S --drain-timeout 1")).run();
    output.assert_code(1).assert_stderr_has("the server did not answer within 5s");
}

#[test]
fn a_second_signal_exits_at_once() {
    let gate = Gate::shut(Database::new());
    let mut running = gate.load("-T 1000 --drain-timeout 1000").spawn();
    gate.await_sleepers(1);
    running.signal(Signal::SIGINT);
    running.wait_for_stderr("signal again");
    // Signals within a quarter of a second count as one.
    std::thread::sleep(std::time::Duration::from_millis(400));
    running.signal(Signal::SIGINT);
    running.wait().assert_code(130).assert_lacks("tps");
    gate.terminate_sleepers();
}
