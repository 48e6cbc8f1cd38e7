//! Replica lag against a marker row, replicas that vanish, and observing across a failover.

use std::fs;
use std::time::{Duration, Instant};

use rawbench::caller::Caller;
use rawbench::connect::{Connector, Session, Target};
use rawbench::record::Run;

use super::{INSERT, record, with_table};
use crate::support::{Database, Program, Running, Server, eventually};

fn primary() -> Server {
    let server = Server::builder().set("wal_level", "logical").set("max_wal_senders", "8");
    // A standby that has just lost its primary may sleep this long before it notices a promotion.
    // The default is 5 s.
    let server = server.set("wal_retrieve_retry_interval", "20ms");
    server.hba("local all all trust\nlocal replication all trust").start()
}

fn conninfo(target: &Target) -> String {
    let [host, port] = [&target.host, &target.port].map(|it| it.clone().unwrap());
    format!("host={host} port={port} user=postgres")
}

/// A streaming copy named `copy`, and a session in its copy of `db`.
fn standby_of(server: &mut Server, db: &Database) -> (Server, Session) {
    let mut standby = primary();
    standby.stop();
    server.stop();
    let (from, to) = (server.path("."), standby.cluster().datadir().to_owned());
    fs::remove_dir_all(&to).unwrap();
    Program::new("cp").arg("-a").arg(from).arg(&to).run().assert_success();
    let setting =
        format!("primary_conninfo = '{} application_name=copy'", conninfo(&server.target()));
    fs::write(standby.path("postgresql.auto.conf"), setting).unwrap();
    fs::write(standby.path("standby.signal"), "").unwrap();
    server.start();
    standby.start();
    await_replica(db);
    let target = Target { dbname: Some(db.name().into()), ..standby.target() };
    let session = Connector::local(&target, &Caller::default()).unwrap().session().unwrap();
    (standby, session)
}

fn await_replica(db: &Database) {
    let caught_up = "pg_stat_replication where replay_lsn >= pg_current_wal_flush_lsn()";
    eventually("the replica", || (db.count(caught_up) == 1).then_some(()));
}

/// Returns once the window is open.
fn start_load(program: Program) -> Running {
    let mut running = program.args(["-n", "-R200", "-P1"]).script(INSERT).json().spawn();
    running.wait_for_stderr("progress: ");
    running
}

/// Holds the replica up with one statement, commits a marker on the primary, and lets it go on with
/// another. The lag must be the time that the marker took to show.
fn check_against_a_marker(db: &Database, replica: &mut Session, [hold, release]: [&str; 2]) {
    let running = start_load(db.rawbench(["-T6", "--require", "replica_lag<1s"]));
    let (mut primary, held) = (db.session(), Instant::now());
    replica.execute(hold).unwrap();
    primary.execute("insert into t values (-1)").unwrap();
    let committed = Instant::now();
    std::thread::sleep(Duration::from_millis(2500));
    let least_s = committed.elapsed().as_secs_f64();
    replica.execute(release).unwrap();
    eventually("the marker", || replica.value("select k from t where k = -1").unwrap());
    let most_s = held.elapsed().as_secs_f64();

    let output = running.wait();
    let (run, stats) = record(output.assert_code(4).assert_stdout_has("replica lag: up to "));
    let replication = run.observation.replication.unwrap();
    let [replica] = &replication.replicas[..] else { panic!("{replication:?}") };
    // A poll can miss the peak, and the replica reports only after it has applied the backlog.
    let expected = least_s - 0.25..most_s + 0.5;
    assert!(expected.contains(&replica.lag_s), "{replica:?} for {expected:?}");
    let lags = Vec::from_iter(stats.timeline.iter().map(|step| step.replica_lag_s.unwrap()));
    assert!(lags.contains(&replica.lag_s) && lags[0] < 1.0, "{lags:?}");
}

#[test]
fn a_standbys_lag_is_the_age_of_a_marker_and_one_that_dies_fails_the_condition() {
    let mut server = primary();
    let db = with_table(server.database());
    let gate = |seconds| db.rawbench(["-T", seconds, "--require", "replica_lag<1min"]);
    let output = gate("0.2").arg("-n").script(INSERT).run();
    output.assert_code(4).assert_stdout_has("no replica was connected");

    let (mut standby, mut session) = standby_of(&mut server, &db);
    gate("0.5").arg("-n").script(INSERT).run().assert_success();
    await_replica(&db);
    let pause = ["select pg_wal_replay_pause()", "select pg_wal_replay_resume()"];
    check_against_a_marker(&db, &mut session, pause);

    let running = start_load(gate("3"));
    standby.kill();
    let output = running.wait();
    output.assert_code(4).assert_stdout_has("replica lag: unknown (copy, which vanished at ");
    output.assert_stderr_has("warning: replica \"copy\" vanished at ");
}

#[test]
fn a_subscribers_lag_is_the_age_of_a_marker() {
    let (server, other) = (primary(), primary());
    let (db, copy) = (with_table(server.database()), with_table(other.database()));
    db.execute("create publication everything for all tables");
    copy.execute(&format!(
        "create subscription copy connection '{} dbname={}' publication everything \
         with (copy_data = false)",
        conninfo(&server.target()),
        db.name()
    ));
    await_replica(&db);
    check_against_a_marker(&db, &mut copy.session(), ["begin; lock t", "commit"]);
}

#[test]
fn observing_goes_on_after_a_failover_and_totals_are_unknown() {
    let mut server = primary();
    let db = with_table(server.database());
    let (standby, mut session) = standby_of(&mut server, &db);
    let both = |part: fn(Target) -> Option<String>| {
        [server.target(), standby.target()].map(|it| part(it).unwrap()).join(",")
    };
    let hosts = ["-h", &both(|it| it.host), "-p", &both(|it| it.port)];
    let program = db.rawbench(["-T8", "-c2", "--reconnect", "--watch=rows=select count(*) from t"]);
    let running = start_load(program.args(hosts).env("PGTARGETSESSIONATTRS", "read-write"));
    server.kill();
    session.execute("select pg_promote()").unwrap();

    let output = running.wait();
    output.assert_success().assert_stdout_has("the server's totals are unknown");
    let (Run { watches, observation, .. }, stats) = record(&output);
    assert!(stats.totals.0.is_empty() && watches[0].change.is_none(), "{output}");
    let last = stats.timeline.last().unwrap();
    assert!(last.wal_bytes_per_s > Some(0.0) && !last.waits.is_empty(), "{:?}", stats.timeline);
    assert!(watches[0].samples.last().unwrap().value > watches[0].samples[1].value, "{watches:?}");
    assert!(observation.replication.unwrap().losses().is_some(), "{output}");
}

#[test]
fn totals_across_a_crash_are_unknown_although_the_counters_have_risen() {
    let mut server = Server::builder().start();
    let db = with_table(server.database());
    let running = start_load(db.rawbench(["-T6", "--reconnect"]));
    server.kill();
    server.start();
    let output = running.wait();
    let stats = record(output.assert_success().assert_stdout_has("totals are unknown")).1;
    assert!(stats.totals.0.is_empty() && stats.timeline.last().unwrap().end_s > 3.0, "{stats:?}");
}
