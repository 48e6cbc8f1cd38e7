//! Stages in `-R`, and idle connections.

use std::fs;

use rawbench::record::{Run, WarningCode};

use crate::support::{Database, eventually, rawbench};

const STAGES: &str = "400/500ms,0/250ms,0..1600/250ms";

fn arrivals(run: &Run) -> Vec<u64> {
    let stages = run.breakdown.stages.iter();
    stages.map(|stage| stage.transactions.begun + stage.transactions.unsent).collect()
}

#[test]
fn stages_are_the_runs_length_and_each_gets_a_row() {
    let output = rawbench(["--null-server", "-S", "--random-seed", "1", "-R", STAGES]).json().run();
    let run = output.assert_success().assert_stdout_has("offered").audited();
    let [steady, pause, ramp] = arrivals(&run)[..] else { panic!("{output}") };
    assert!(
        pause == 0 && [steady, ramp].iter().all(|count| (145..255).contains(count)),
        "{output}"
    );
    assert_eq!((run.elapsed_s, run.plan.load.rate), (1.0, Some(400.0)));
}

#[test]
fn stages_are_refused_beside_a_length_and_in_experiments() {
    for flags in ["-T 5", "-t 5"] {
        let output = rawbench(["--null-server", "-R", STAGES]).args(flags.split(' ')).run();
        output.assert_code(1).assert_stderr_has("leave out -T and -t");
    }
    rawbench(["sweep", "--null-server", "-R", STAGES])
        .run()
        .assert_code(1)
        .assert_stderr_has("one run");
}

#[test]
fn the_stages_of_several_boxes_start_together_and_merge() {
    let (dir, start) =
        (tempfile::tempdir().unwrap(), rawbench::time::since_epoch().as_secs_f64() + 2.0);
    let parts = [0, 1].map(|rank| {
        let flags = format!("--null-server -S -R {STAGES} --rank {rank} --start-at {start}");
        rawbench(flags.split(' ')).json().spawn()
    });
    let parts = parts.map(|running| running.wait());
    for (name, part) in ["a", "b"].iter().zip(&parts) {
        fs::write(dir.path().join(name), part.assert_success().json().to_string()).unwrap();
    }
    let merged =
        rawbench(["merge", "a", "b"]).current_dir(&dir).json().run().assert_success().audited();
    let [a, b] = parts.map(|part| arrivals(&part.audited()));
    assert_eq!(arrivals(&merged), [a[0] + b[0], 0, a[2] + b[2]]);
    assert_eq!(merged.breakdown.stages[2].offered.to_tps, 3200.0);
}

#[test]
fn idle_connections_are_held_outside_the_figures_and_their_loss_is_told() {
    let db = Database::new();
    db.execute("create table go()");
    let wait = "do $$ begin while not exists (select from go) loop perform pg_sleep(0.02); end loop; end $$";
    let running =
        db.rawbench(["-n", "-c", "2", "-t", "1", "--idle", "5"]).script(wait).json().spawn();
    let own = "pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()";
    eventually("the load", || {
        (db.count(&format!("{own} and query like 'do %'")) == 2).then_some(())
    });
    let idle = format!("{own} and query = '' and application_name = 'rawbench'");
    assert_eq!(db.number(&format!("select count(pg_terminate_backend(pid)) from {idle}")), 5);
    eventually("their exit", || (db.count(&idle) == 0).then_some(()));
    db.execute("insert into go default values");
    let output = running.wait();
    let run =
        output.assert_success().assert_stderr_has("closed 5 of the idle connections").audited();
    assert_eq!((run.transactions.succeeded, run.plan.load.idle), (2, 5));
    assert!(run.warnings.iter().any(|warning| warning.code == WarningCode::IdleLost));
}

#[test]
fn connecting_has_percentiles_of_its_own() {
    let output = rawbench(["--null-server", "-S", "-C", "-t", "30"]).json().run();
    let run = output.assert_success().assert_stdout_has("connect").audited();
    assert_eq!(run.breakdown.connect_ns.unwrap().moments().count, 30);
}
