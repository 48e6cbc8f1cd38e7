//! The transactions reported are those that the server executed.

use nix::sys::signal::Signal;
use rawbench::record::Run;
use rawbench::time::Nanos;

use crate::support::{Database, Program, eventually};

const DEPTHS: [&str; 2] = ["1", "64"];

/// Four clients on two loops.
fn load(db: &Database, depth: &str, flags: &str) -> Program {
    db.rawbench(["-n", "-c", "4", "-j", "2", "--pipeline", depth]).args(flags.split(' ')).json()
}

#[track_caller]
fn assert_matches_history(run: &Run, db: &Database) {
    assert_eq!(run.transactions.succeeded, run.transactions.begun);
    assert_eq!(run.warmup.succeeded + run.transactions.succeeded, db.count("pgbench_history"));
    db.execute("truncate pgbench_history");
}

#[test]
fn a_count_of_transactions_is_met_exactly() {
    let db = Database::with_tables(1);
    for depth in DEPTHS {
        for mode in ["simple", "extended", "prepared"] {
            let output = load(&db, depth, "-N -t 70").args(["-M", mode]).run();
            let run = output.assert_success().assert_stdout_has("processed: 280/280").audited();
            assert_eq!((run.transactions.succeeded, run.client.loops.len()), (280, 2));
            assert_matches_history(&run, &db);
        }
    }
}

#[test]
fn a_timed_run_counts_what_it_drains_and_credits_only_its_share() {
    let db = Database::with_tables(1);
    for depth in DEPTHS {
        let run = load(&db, depth, "-N -T 1").run().assert_success().audited();
        let counts = run.transactions;
        assert!(counts.drained <= 4 * depth.parse::<u64>().unwrap());
        // Each client has one transaction across the window's end.
        let credit = run.edges.unwrap().credit;
        assert!(credit.abs() <= 4.0 && (run.tps - counts.in_window() as f64 - credit).abs() < 0.01);
        assert_matches_history(&run, &db);
    }
}

#[test]
fn a_warm_up_is_counted_apart() {
    let db = Database::with_tables(1);
    for depth in DEPTHS {
        let run = load(&db, depth, "-N -t 70 --warmup 1").run().assert_success().audited();
        assert_eq!((run.transactions.succeeded, run.warmup_length()), (280, Nanos::secs(1)));
        assert!(run.warmup.succeeded > 0);
        assert_matches_history(&run, &db);
    }
    let run = load(&db, "64", "-N -T 1 --warmup 0.3").run().assert_success().audited();
    assert_matches_history(&run, &db);
}

#[test]
fn a_signal_ends_the_run_with_exact_counts() {
    let db = Database::with_tables(1);
    let cases = [
        ("1", "-N -T 100", Signal::SIGINT, 130),
        ("64", "-N -t 100000000", Signal::SIGINT, 130),
        ("64", "-N -T 100 --warmup 100", Signal::SIGINT, 130),
        ("64", "-N -T 100", Signal::SIGTERM, 143),
    ];
    for (depth, flags, signal, code) in cases {
        let mut running = load(&db, depth, flags).spawn();
        eventually("some load", || (db.count("pgbench_history") > 0).then_some(()));
        running.signal(signal);
        let output = running.wait();
        output.assert_code(code).assert_stderr_has("stopping").assert_stdout_has("processed: ");
        let run = output.audited();
        assert!(run.ending.interrupted && run.elapsed_s < 100.0);
        assert_matches_history(&run, &db);
    }
}

#[test]
fn tpc_b_leaves_balances_that_agree_with_its_history() {
    let db = Database::with_tables(1);
    let mut succeeded = 0;
    let retried = "-t 70 --max-tries 3";
    for (depth, flags, isolation) in [
        ("1", "-t 70", r"read\ committed"),
        ("64", "-T 1", r"read\ committed"),
        ("1", retried, "serializable"),
        ("64", retried, "serializable"),
    ] {
        let options = format!("-c default_transaction_isolation={isolation}");
        let output = load(&db, depth, flags).env("PGOPTIONS", options).run();
        succeeded += output.assert_success().audited().transactions.succeeded;
        assert_eq!(succeeded, db.count("pgbench_history"));
        let delta = db.number("select sum(delta) from pgbench_history");
        for (column, table) in [("a", "accounts"), ("t", "tellers"), ("b", "branches")] {
            let sum = format!("select sum({column}balance) from pgbench_{table}");
            assert_eq!(db.number(&sum), delta, "{table} after {flags} at depth {depth}");
        }
    }
}

#[test]
fn the_read_only_built_ins_read_their_rows() {
    let db = Database::with_tables(1);
    // Each row that is read takes a number from the sequence.
    db.execute(
        "create sequence reads; alter table pgbench_accounts rename to accounts; \
         create function counted(int) returns int language sql stable \
             as $$ select $1 + 0 * nextval('reads')::int $$; \
         create view pgbench_accounts as select aid, counted(abalance) as abalance from accounts",
    );
    for depth in DEPTHS {
        for (flags, rows) in [("-S", 1), ("-b range-scan", 100), ("-b range-scan -D rows=7", 7)] {
            db.execute("alter sequence reads restart");
            let run = load(&db, depth, flags).args(["-t", "70"]).run().assert_success().audited();
            assert_eq!(run.transactions.succeeded, 280);
            assert_eq!(db.number("select last_value from reads"), 280 * rows, "{flags}");
        }
    }
}

#[test]
fn slow_transactions_across_the_windows_end_count_for_their_share() {
    let db = Database::new();
    let program = db.rawbench(["-n", "-c", "4", "-T", "10"]).script("select pg_sleep(3.5)");
    let run = program.json().run().assert_success().audited();
    // Whole transactions would give 0.8 tps.
    let truth = 4e9 / run.latency_ns.moments().mean().unwrap();
    assert!(
        run.transactions.in_window() == 8 && (run.tps / truth - 1.0).abs() < 0.03,
        "{}",
        run.tps
    );
}

#[test]
fn a_window_that_no_transaction_fits_gives_its_range() {
    let output =
        Database::new().rawbench(["-n", "-T", "500ms"]).script("select pg_sleep(1.5)").run();
    output
        .assert_success()
        .assert_stderr_has("tps lies between")
        .assert_stderr_has("would bring that within 1%");
}

#[test]
fn a_client_in_a_long_sleep_at_the_end_is_no_fault() {
    let output =
        Database::new().rawbench(["-n", "-T", "500ms"]).script("select 1;\n\\sleep 600 s").run();
    output.assert_success().assert_stderr_has("still in a \\sleep").assert_lacks("cancelled");
}
