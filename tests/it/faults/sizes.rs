//! Messages, crowds and rates far beyond the usual.

use rawbench::connect::Target;
use rawbench::record::Run;

use super::peer::Step::{Answer, Expect, Greet, Send, SendZeros};
use super::peer::{Peer, SUCCESS};
use super::{load, load_in_shell, outcomes};
use crate::support::Database;

/// Sends a megabyte of parameters with each transaction, and gets it back.
fn echo_megabytes(target: &Target) -> Run {
    // One argument may not exceed 128 kB.
    let define = format!("text={}", "1".repeat(125_000));
    let script = format!("select {};", [":text"; 8].join(", "));
    let program = load("-t 70 --pipeline 64 -M prepared").args(["-D", &define]);
    program.against(target).script(script).run().assert_success().audited()
}

#[test]
fn megabytes_in_both_directions_do_not_deadlock_a_deep_pipeline() {
    assert_eq!(outcomes(&echo_megabytes(&Database::new().target())), (70, 0, 0));
}

#[cfg(feature = "tls")]
#[test]
fn megabytes_over_tls_do_not_deadlock_either() {
    let server = crate::support::Server::builder().tls().start();
    let run = echo_megabytes(&server.database().tcp_target());
    assert_eq!((outcomes(&run), run.server.tls), ((70, 0, 0), true));
}

#[test]
fn a_row_of_500_mb_needs_no_memory() {
    let header = Send(b"D\x1d\xcd\x65\x04");
    let peer = Peer::start(&[Greet, Expect(b'S'), header, SendZeros(500_000_000), Send(SUCCESS)]);
    let limited = load_in_shell(r#"ulimit -d 100000 && exec "$@""#, "-t 1 -M extended");
    let output = peer.serve(limited).script("select 1").run();
    assert_eq!(outcomes(&output.assert_success().audited()), (1, 0, 0));
}

#[test]
fn a_thousand_clients_get_through_a_full_backlog_before_the_clock_starts() {
    rawbench::sys::files::raise_limit(2000).unwrap();
    let peer = Peer::start(&[Greet, Answer(u64::MAX)]);
    let run = peer.load("-c 1000 -T 5 -R 200").run().assert_success().audited();
    assert_eq!(run.client.loops.iter().map(|each| each.clients).sum::<u32>(), 1000);
    assert_eq!(run.elapsed_s, 5.0);
    assert!(run.initial_connection_s > 0.4 && run.transactions.succeeded > 0);
}

#[test]
fn an_absurd_rate_overflows_no_count() {
    let rate = "--null-server -S -T 1 -c 2 -R 1e300";
    let unsent = load(rate).run().assert_success().audited().transactions.unsent;
    let counts = load(rate).args(["-L", "1"]).run().assert_success().audited().transactions;
    // Both stand for one second at the highest rate that is scheduled.
    for count in [unsent, counts.skipped + counts.unsent] {
        assert!((0.99e11..1.01e11).contains(&(count as f64)), "{count}");
    }
}
