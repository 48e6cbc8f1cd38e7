//! Clusters of their own, since the counts of WAL are the cluster's.

use nix::sys::signal::Signal;

use super::{INSERT, record, with_table};
use crate::support::{Database, Server, eventually};

#[track_caller]
fn assert_within_a_hundredth(ours: Option<u64>, truth: u64) {
    assert!(ours.is_some_and(|ours| 100 * ours.abs_diff(truth) <= truth), "{ours:?} for {truth}");
}

/// Once every other backend has exited, and so reported its counts.
fn settled(db: &Database, sql: &str) -> u64 {
    let others =
        "pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()";
    eventually("the backends' exit", || (db.count(others) == 0).then_some(()));
    db.number(sql) as u64
}

#[test]
fn totals_are_the_servers_own_without_the_observers_commits() {
    let server = Server::builder().start();
    let db = server.database().init(1);
    let wal_bytes = "select wal_bytes from pg_stat_wal";
    let before = settled(&db, wal_bytes);
    let output = db.rawbench(["-n", "-c2", "-t500"]).json().run();
    output.assert_success().assert_stdout_has("  WAL: ").assert_stdout_has("% of updates HOT");
    let (_, stats) = record(&output);
    assert_within_a_hundredth(stats.totals.get("wal_bytes"), settled(&db, wal_bytes) - before);
    assert_within_a_hundredth(stats.totals.get("xact_commit"), 1000);
    let counts = ["tup_inserted", "n_tup_upd"].map(|column| stats.totals.get(column));
    assert_eq!((counts, stats.approximate), ([Some(1000), Some(3000)], None));
}

#[test]
fn the_observers_commits_are_counted() {
    let server = Server::builder().start();
    let (db, other) = (server.database(), server.database());
    let commits =
        format!("select xact_commit from pg_stat_database where datname = '{}'", db.name());
    let added_by = |flags: &[&str]| {
        let before = settled(&other, &commits);
        let output =
            db.rawbench(["-n", "-t5"]).args(flags).script("select pg_sleep(0.1);").json().run();
        (
            settled(&other, &commits) - before,
            output.json()["observation"]["observer_commits"].as_u64(),
        )
    };
    let ((unobserved, _), (observed, counted)) = (added_by(&["--no-observe"]), added_by(&[]));
    assert_eq!(counted, Some(observed - unobserved));
}

#[test]
fn the_warm_up_is_left_out() {
    let server = Server::builder().start();
    let db = with_table(server.database());
    let output = db.rawbench(["-n", "-c3", "--warmup=1.5", "-T1"]).script(INSERT).json().run();
    let (run, stats) = record(output.assert_success());
    assert!(run.warmup.succeeded > 0);
    assert_within_a_hundredth(stats.totals.get("tup_inserted"), run.transactions.succeeded);
}

#[test]
fn an_interrupted_run_keeps_its_totals() {
    let db = with_table(Database::new());
    let mut running = db.rawbench(["-n", "-R200", "-T60", "-P1"]).script(INSERT).json().spawn();
    running.wait_for_stderr("progress: ");
    running.signal(Signal::SIGINT);
    let (run, stats) = record(running.wait().assert_code(130));
    assert_eq!(stats.totals.get("tup_inserted"), Some(run.transactions.succeeded));
}

#[test]
fn a_spilling_sort_shows_as_temporary_bytes() {
    let sort =
        "select count(*) from (select from generate_series(1, 9000) g order by -g offset 0) s;";
    let db = Database::new();
    let spilled = |work_mem: &str| {
        let run = db.rawbench(["-n", "-t3"]).env("PGOPTIONS", format!("-c work_mem={work_mem}"));
        record(&run.script(sort).json().run()).1.per_transaction("temp_bytes").unwrap()
    };
    assert!(spilled("64kB") > 100_000.0);
    assert_eq!(spilled("16MB"), 0.0);
}
