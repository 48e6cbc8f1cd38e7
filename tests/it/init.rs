//! `rawbench -i`, and what happens to the tables before a run.

use nix::sys::signal::Signal;
use rawbench::server::tables;

use crate::support::{Database, Output, Server, eventually};

/// Everything that the catalogs and the rows say about the tables.
fn describe(db: &Database) -> Vec<Vec<String>> {
    let mut facts = db.rows(
        "select relname, relkind, relpersistence, reloptions, reltablespace,
                pg_get_expr(relpartbound, c.oid), pg_get_partkeydef(c.oid),
                array(select (attname, format_type(atttypid, atttypmod), attnotnull)::text
                      from pg_attribute where attrelid = c.oid and attnum > 0 order by attnum),
                array(select conname || pg_get_constraintdef(oid)
                      from pg_constraint where conrelid = c.oid order by 1)
         from pg_class c where relname like 'pgbench%' order by 1",
    );
    for table in ["accounts", "branches", "history", "tellers"] {
        facts.extend(db.rows(&format!(
            "select tableoid::regclass::text, count(*), sum(hashtext(t::text))
             from pgbench_{table} t group by 1 order by 1"
        )));
    }
    facts
}

/// The lines on stderr, without their times.
fn messages(output: &Output) -> Vec<String> {
    let is_time = |word: &str| word.contains('.') && word.parse::<f64>().is_ok();
    let line =
        |line: &str| line.split(' ').filter(|word| !is_time(word)).collect::<Vec<_>>().join(" ");
    output.assert_success().stderr.lines().map(line).collect()
}

/// Runs each line of arguments with both programs.
#[track_caller]
fn assert_like_pgbench(commands: &[&str]) {
    let (ours, theirs) = (Database::new(), Database::new());
    for command in commands {
        let args = || ["-i"].into_iter().chain(command.split_whitespace());
        let expected = theirs.pgbench(args()).run();
        assert_eq!(messages(&ours.rawbench(args()).run()), messages(&expected), "{command}");
    }
    assert_eq!(describe(&ours), describe(&theirs));
}

#[test]
fn the_defaults_give_pgbenchs_tables_rows_and_lines() {
    assert_like_pgbench(&["-s 2"]);
}

#[test]
fn storage_options_and_foreign_keys_match() {
    let tablespaces = "--tablespace pg_default --index-tablespace pg_default";
    assert_like_pgbench(&[&format!("-q -n -F 70 --unlogged-tables --foreign-keys {tablespaces}")]);
}

#[test]
fn the_server_generates_the_same_rows() {
    assert_like_pgbench(&["-s 2 -I dtG"]);
}

#[test]
fn range_partitions_loaded_in_parallel_match() {
    assert_like_pgbench(&["-s 2 --partitions 3 --unlogged-tables -F 90"]);
}

#[test]
fn hash_partitions_from_an_earlier_command_match() {
    assert_like_pgbench(&["-I dt --partitions 3 --partition-method hash", "-I g", "-I Gp"]);
}

#[test]
fn partitions_with_foreign_keys_in_place_match() {
    assert_like_pgbench(&["-I dtpfg --partitions 2"]);
}

#[test]
fn partitions_load_over_several_connections_except_in_compat_mode() {
    let writers = |extra: &[&str]| {
        let db = Database::new();
        db.rawbench(["-i", "-I", "dt", "--partitions", "2"]).run().assert_success();
        // Each writer waits at its first row, so one cannot finish before another starts.
        db.execute(
            "create table writers (pid int);
             create function note() returns trigger language plpgsql as $$ begin
                 insert into writers values (pg_backend_pid());
                 perform pg_advisory_xact_lock_shared(1);
                 return null;
             end $$;
             create trigger note before insert on pgbench_accounts execute function note()",
        );
        let mut gate = db.session();
        gate.execute("select pg_advisory_lock(1)").unwrap();
        let load = db.rawbench(["-i", "-I", "g"]).args(extra).spawn();
        let waiting =
            "pg_stat_activity where datname = current_database() and wait_event = 'advisory'";
        let expected = if extra.is_empty() { 2 } else { 1 };
        eventually("the writers", || (db.count(waiting) >= expected).then_some(()));
        drop(gate);
        load.wait().assert_success();
        db.count("(select distinct pid from writers) w")
    };
    assert_eq!((writers(&[]), writers(&["--compat"])), (2, 1));
}

#[test]
fn a_failed_parallel_load_is_not_taken_for_a_whole_one() {
    let db = Database::new();
    db.rawbench(["-i", "-I", "dtG", "--partitions", "2"]).run().assert_success();
    db.execute("alter table pgbench_accounts add check (aid <> 99000) not valid");
    db.rawbench(["-i", "-I", "g"]).run().assert_code(1).assert_stderr_has("check constraint");
    db.rawbench(["-S", "-t", "1"]).run().assert_code(1).assert_stderr_has("rawbench -i");
}

#[test]
fn an_unknown_tablespace_is_reported_with_its_statement() {
    let failed = Database::new().rawbench(["-i", "--tablespace", "no \"such"]).run();
    failed.assert_code(1).assert_stderr_has(r#"tablespace "no "such" does not exist"#);
    failed.assert_stderr_has("Query was: create table pgbench_history");
}

#[test]
fn ctrl_c_ends_a_load_and_rolls_it_back() {
    let db = Database::new();
    let mut load = db.rawbench(["-i", "-s", "1000"]).spawn();
    load.wait_for_stderr("100000 of");
    load.signal(Signal::SIGINT);
    load.wait().assert_code(130);
    assert_eq!(db.count("pgbench_branches"), 0);
}

#[test]
fn the_vacuum_before_a_run_ignores_missing_tables() {
    let run = Database::new().rawbench(["-v", "-t", "1"]).script("select 1").run();
    run.assert_success().assert_stderr_has("starting vacuum pgbench_accounts...");
    run.assert_stderr_has("(ignoring this error and continuing anyway)");
}

#[test]
fn prewarming_caches_tables_that_a_sequential_scan_would_not() {
    // The accounts, and each of their partitions, exceed a quarter of the 32 MB of buffers.
    for (partitions, expected) in [("0", None), ("1", Some(("range".into(), 1)))] {
        let mut server = Server::builder().start();
        let db = server.database();
        db.pgbench(["-i", "--partitions", partitions]).run().assert_success();
        server.restart();

        let mut session = db.session();
        let found = tables::inspect(&mut session, false).unwrap();
        assert_eq!(
            (found.scale, found.partitioning.map(|it| (it.method, it.count))),
            (1, expected)
        );
        db.rawbench(["--prewarm", "-n", "-S", "-t", "1"]).run().assert_success();

        let explain = "set enable_seqscan = off; explain (analyze, buffers) \
                       select sum(abalance) from pgbench_accounts where aid > 0";
        // The plan's second line covers the whole execution, and no catalog.
        let buffers = db.rows(explain).remove(1).concat();
        assert!(buffers.contains("shared hit=") && !buffers.contains("read="), "{buffers}");
    }
}
