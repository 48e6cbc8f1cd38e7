//! Work on the clients' behalf sees what they see.

use super::{demand, throwaway};
use crate::support::{Database, Server};

const IN_BENCH: [&str; 2] = ["--on-connect", "set search_path = bench"];

#[test]
fn the_scale_and_the_truncation_are_those_of_the_clients_schema() {
    let db = Database::with_tables(1);
    db.execute(
        "create schema bench; create table logins (id int primary key);
         create function enter() returns text language sql
             as $$ select set_config('search' || '_path', 'bench', false) $$;
         create function log_in(int) returns text language sql
             as $$ insert into public.logins values ($1); select public.enter() $$",
    );
    db.rawbench(["-i", "-s", "1", "-I", "dt"]).args(IN_BENCH).run().assert_success();
    db.execute("insert into bench.pgbench_branches values (1, 0), (2, 0)");
    db.execute("insert into public.pgbench_history (tid) values (1)");
    for options in [
        &IN_BENCH[..],
        &["--set", "search_path=bench"],
        &["--on-connect", "select enter()"],
        &["--on-connect", "select log_in(:client_id)", "-c", "2"],
        &["--on-connect", "discard all", "--on-connect", "set schema ':s'", "-D", "s=bench"],
    ] {
        db.execute("insert into bench.pgbench_history (tid) values (1)");
        let run = db.rawbench(["-S", "-t", "1"]).args(options).run();
        run.assert_success().assert_stdout_has("scaling factor: 2");
        let rows = ["public", "bench"].map(|it| db.count(&format!("{it}.pgbench_history")));
        assert_eq!(rows, [1, 0], "{options:?}");
    }
    assert_eq!(db.rows("select id from logins order by 1").concat(), ["0", "1"]);
}

#[test]
fn a_temporary_table_hides_the_real_one_from_the_truncation_too() {
    let db = Database::with_tables(1);
    db.execute("insert into pgbench_history (tid) values (1)");
    let temporary = "create temp table pgbench_history (like pgbench_history)";
    db.rawbench(["-t", "1", "--on-connect", temporary]).run().assert_success();
    assert_eq!(db.count("pgbench_history"), 1);
}

#[test]
fn a_data_query_has_the_clients_role_and_custom_settings() {
    let db = Database::new();
    let role = db.name();
    db.execute(&format!(
        "create role {role}; create table logins (); create table seen (n int);
         create table items as select generate_series(1, 9) n;
         alter table items enable row level security; grant all on items, seen to {role};
         create policy own on items using (n = current_setting('app.tenant')::int)"
    ));
    for first in ["select", "insert into logins default values"] {
        let on_connect = format!("{first}; set app.tenant = 7; set role {role}");
        let program = db.rawbench(["-t", "9", "--data-query", "q=table items", "--on-connect"]);
        let script = "\\pick q\ninsert into seen values (:q_n);";
        program.arg(on_connect).script(script).run().assert_success();
    }
    assert_eq!((db.count("seen where n = 7"), db.count("logins")), (18, 1));
}

#[test]
fn the_setup_has_the_clients_schema_and_role_also_after_reconnecting() {
    let db = Database::new();
    let role = db.name();
    db.execute(&format!(
        "create role {role}; create schema bench authorization {role}; create table t ()"
    ));
    let setup = "drop table if exists t; create table t ();\n\\c\ncreate table u ();";
    let program = db.rawbench(["-t", "1", "--setup", "a.sql"]).file("a.sql", setup).args(IN_BENCH);
    let program = program.args(["--on-connect", &format!("set role {role}")]);
    program.script("table t").run().assert_success();
    let tables = "select schemaname, tablename, tableowner from pg_tables \
                  where tablename in ('t', 'u') order by 1, 2";
    assert_eq!(
        db.rows(tables),
        [["bench", "t", role], ["bench", "u", role], ["public", "t", "postgres"]]
    );
}

#[test]
fn the_setup_may_create_what_on_connect_needs_but_a_typing_error_stops_it() {
    let db = Database::new();
    db.execute("create table logins ()");
    let run = |on_connect: &str| {
        let setup = "create schema bench; drop table if exists logins; create table logins ();";
        let program = db.rawbench(["-t", "1", "--setup", "a.sql", "--on-connect", on_connect]);
        program.file("a.sql", setup).script("select").run()
    };
    run("set serch_path = bench").assert_code(1).assert_stderr_has("--on-connect failed");
    run("insert into bench.logins default values; set search_path = bench").assert_success();
    assert_eq!(["public.logins", "bench.logins"].map(|table| db.count(table)), [0, 1]);
}

#[test]
fn the_setup_runs_without_the_clients_role_only_if_it_may_create_that() {
    let db = Database::new();
    let role = db.name();
    let run = |on_connect: &str, setup: &str| {
        let program = db.rawbench(["-t", "1", "--setup", "a.sql", "--on-connect"]);
        program.arg(format!("{on_connect} {role}")).file("a.sql", setup).script("select").run()
    };
    for on_connect in ["SET ROLE", "set session role to", "select 1; set session authorization"] {
        let output = run(on_connect, "create table t ()");
        output.assert_code(1).assert_stderr_has("wrong owner").assert_stderr_has(role);
    }
    assert_eq!(db.count("pg_tables where tablename = 't'"), 0);
    run("set role", &format!("create role {role}")).assert_success();
}

#[test]
fn limits_that_are_meant_for_the_load_do_not_stop_the_work_before_it() {
    let limits = [("statement_timeout", "900"), ("default_transaction_read_only", "on")];
    for (option, prefix) in [("--on-connect", "set "), ("--set", "")] {
        let db = Database::new();
        let options =
            limits.map(|(name, value)| [option.into(), format!("{prefix}{name}={value}")]);
        let program = db.rawbench(["-t", "1", "--setup", "a.sql"]).args(options.concat());
        let program = program.file("a.sql", "create table t as select 1 n from pg_sleep(1)");
        let program = program.args(["--data-query", "q=select n from t, pg_sleep(1)"]);
        let script = demand("current_setting('statement_timeout') = '900ms'");
        program.script(script).run().assert_success();
    }
}

#[test]
fn a_throwaway_gets_pgbenchs_tables_where_the_clients_look() {
    let check = demand("(select count(*) from bench.pgbench_branches) = 1");
    for setup in [&[][..], &["--setup", "a.sql"]] {
        let program = throwaway(setup).args(IN_BENCH).file("a.sql", "create schema bench");
        program.script(&check).run().assert_success();
    }
}

#[test]
fn a_standby_is_not_vacuumed() {
    let mut server = Server::builder().start();
    let db = server.database().init(1);
    server.stop();
    std::fs::write(server.path("standby.signal"), "").unwrap();
    server.start();
    crate::support::eventually("the standby", || db.connector().session().ok());
    let run = db.rawbench(["-S", "-t", "1"]).run();
    run.assert_success().assert_stderr_has("is a standby").assert_lacks("ERROR");
}
