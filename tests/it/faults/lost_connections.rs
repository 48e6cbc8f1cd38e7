//! Backends that are terminated, servers that go away, and streams that stop making sense.

use nix::sys::signal::Signal;
use rawbench::time::Nanos;

use super::peer::Step::{Answer, Close, Expect, Greet, OnlyOnce, Send};
use super::peer::{Peer, READY};
use super::{Gate, outcomes, warns};
use crate::support::{Database, Server, eventually};

#[test]
fn a_terminated_backend_aborts_its_client() {
    let gate = Gate::shut(Database::new());
    let running = gate.load("-c 5 -T 100 --pipeline 4").spawn();
    gate.await_sleepers(5);
    gate.terminate_sleepers();
    let output = running.wait();
    output.assert_code(2).assert_stderr_has("FATAL:  terminating connection");
    output.assert_stderr_has("2 more clients aborted").assert_stderr_has("--reconnect");
    let run = output.audited();
    assert_eq!((outcomes(&run), run.ending.aborted_clients), ((0, 0, 20), 5));
}

#[test]
fn after_a_crash_the_truth_lies_within_the_unanswered() {
    let mut server = Server::builder().start();
    let gate = Gate::shut(server.database());
    gate.open();
    let running = gate.load("-c 3 -T 100 --pipeline 16").spawn();
    gate.await_rows_beyond(100);
    server.kill();
    let output = running.wait();
    output.assert_code(2).assert_stderr_has("aborted").assert_stdout_has("unanswered");
    assert!(
        ["closed the connection", "was lost"].iter().any(|cause| output.stderr.contains(cause))
    );
    let (succeeded, failed, unanswered) = outcomes(&output.audited());
    server.start();
    assert!((succeeded..=succeeded + unanswered).contains(&gate.db.count("t")) && failed == 0);
}

#[test]
fn reconnecting_outlasts_a_restart_and_records_the_outage() {
    let mut server = Server::builder().start();
    for (flags, lost) in [("--pipeline 4", 8), ("-R 1000", 2), ("-C", 2), ("-C -R 1000", 2)] {
        let gate = Gate::shut(server.database());
        let mut running =
            gate.load(&format!("-c 2 -j 2 -t 20 -M prepared --reconnect {flags}")).spawn();
        gate.await_sleepers(2);
        gate.open();
        server.stop();
        running.wait_for_stderr("a connection was lost");
        server.start();
        let output = running.wait();
        let run = output.assert_success().assert_stdout_has("outages: 1").audited();
        // The new backends could run nothing unless it had been prepared again.
        assert_eq!(outcomes(&run), (40 - lost, 0, lost), "{output}");
        assert_eq!(gate.db.count("t"), 40 - lost);
        let in_series: Nanos = run.series.iter().map(|step| step.outage_ns).sum();
        assert!(in_series > Nanos::ZERO && in_series == run.outages[0].length_ns);
        assert!(!warns(&run, "ended_in_outage"));
    }
}

#[test]
fn the_outage_of_a_client_that_has_finished_still_ends() {
    let gate = Gate::shut(Database::new());
    let script = "\\if :client_id = 0\nselect pg_sleep(600);\n\\else\n\\shell sh wait\n\\endif";
    let dir = tempfile::tempdir().unwrap();
    let running = super::load("-c 2 -t 1 --reconnect")
        .args(["-j", "1"])
        .against(&gate.db.target())
        .current_dir(&dir)
        .file("wait", "until [ -e go ]; do sleep 0.05; done; sleep 1")
        .script(script)
        .spawn();
    gate.await_sleepers(1);
    gate.terminate_sleepers();
    std::fs::write(dir.path().join("go"), "").unwrap();
    let run = running.wait().assert_success().audited();
    assert_eq!((outcomes(&run), run.breakdown.connections.made), ((1, 0, 1), 1));
}

#[test]
fn an_outage_at_the_end_neither_hangs_nor_goes_unmentioned() {
    let mut server = Server::builder().start();
    let gate = Gate::shut(server.database());
    let flags = ["-T 100", "-T 100 -C", "-T 100 -R 500", "-t 5 --drain-timeout 2"];
    let [timed @ .., counted] = flags.map(|flags| gate.load(flags).arg("--reconnect").spawn());
    gate.await_sleepers(4);
    server.stop();
    for mut running in timed {
        running.wait_for_stderr("a connection was lost");
        running.signal(Signal::SIGINT);
        let output = running.wait();
        let run = output.assert_code(130).assert_stderr_has("ended during an outage").audited();
        assert!(!run.ending.is_faulty() && run.outages.len() == 1, "{output}");
    }
    let output = counted.wait();
    output.assert_code(2).assert_stderr_has("aborted while establishing connection");
    assert_eq!(outcomes(&output.audited()), (0, 0, 1));
}

#[test]
fn an_outage_at_the_end_is_explained_by_the_latest_refusal() {
    let server = Server::builder().start();
    let gate = Gate::shut(server.database());
    let mut running = gate.load("-T 100 --reconnect --no-observe").spawn();
    gate.await_sleepers(1);
    let refuse = format!("alter database {} allow_connections false", gate.db.name());
    let end = "select pg_terminate_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'";
    let other = server.database();
    other.execute(&refuse);
    other.execute(end);
    // The client has read the first refusal by the time that it tries again.
    let refusal = "not currently accepting connections";
    let refusals = || server.cluster().log_tail().matches(refusal).count();
    eventually("two refusals", || (refusals() >= 2).then_some(()));
    running.signal(Signal::SIGINT);
    let run = running.wait().assert_code(130).audited();
    let warning = run.warnings.iter().find(|it| it.text.contains("ended during an outage"));
    assert!(warning.unwrap().text.contains(refusal), "{warning:?}");
}

#[test]
fn a_login_without_an_answer_does_not_end_an_outage() {
    let peer = Peer::start(&[Expect(b'S'), OnlyOnce, Send(READY), Answer(3), Expect(b'S'), Close]);
    let run = peer.load("-T 2 --reconnect").run().assert_code(2).audited();
    assert_eq!((outcomes(&run), run.breakdown.connections.made), ((3, 0, 1), 1));
    assert!(run.outages[0].end_ns() >= Nanos::secs(2));
    assert!(warns(&run, "ended_in_outage") && !warns(&run, "clients_unserved"));
}

#[test]
fn a_stream_that_stops_making_sense_is_never_a_success() {
    let cases: [(&[u8], &str); 7] = [
        (b"", "closed the connection unexpectedly"),
        (b"C\0\0\0\x0dSELECT 1\0", "closed the connection unexpectedly"),
        (b"D\0\0\x01\0abc", "in the middle of a message"),
        (b"D\x7f\xff\xff\xff", "impossible length of 2147483647 bytes"),
        (b"C\0\0\0\x01", "impossible length of 1 bytes"),
        (b"\x15\x03\x03\0\x02", "unknown type"),
        (READY, "out of turn"),
    ];
    for (reply, cause) in cases {
        let peer = Peer::start(&[Greet, Answer(3), Expect(b'S'), Send(reply), Close]);
        let output = peer.load("-t 10").run();
        output.assert_code(2).assert_stderr_has(cause);
        assert_eq!(outcomes(&output.audited()), (3, 0, 1));
    }
}

#[test]
fn a_close_before_the_clock_starts_is_a_failure_to_start() {
    let output = Peer::start(&[Expect(b'S'), Close]).load("-t 10").run();
    output.assert_code(1).assert_stderr_has("only 0 of 1 clients could connect: the server closed");
}
