//! `--setup`, and the tables that a run makes and reads beforehand.

use super::{demand, throwaway};
use crate::support::{Database, Program, Server};

#[test]
fn a_throwaway_gets_the_files_in_order_analysed_and_cached_and_nothing_else() {
    let schema = "\u{feff}create table t as select n, repeat('x', 500) from generate_series(1, 30000) n;\r\n";
    let check = "do $$ declare plan text; begin
        assert (select count(*) from pg_tables where schemaname = 'public') = 1;
        assert not exists (select from pg_extension where extname = 'pg_prewarm');
        assert exists (select from pg_stats where tablename = 't');
        execute 'explain (analyze, buffers, format json) select * from t where n = any (array(select generate_series(1, 500) * 7))' into plan;
        assert plan::json #>> '{0,Plan,Shared Read Blocks}' = '0', plan;
    end $$;";
    let run = (throwaway(&["--setup", "a.sql", "--setup", "b.sql"]).script(check))
        .file("a.sql", schema)
        .file("b.sql", "create index on t using hash (n)")
        .run();
    // 16 MB of rows need more than the 146 MB that scale 1 gets.
    run.assert_success().assert_lacks("vacuum").assert_lacks("shared_buffers=146MB");
}

#[test]
fn a_plain_dump_loads_with_its_owners_and_its_own_pgbench_tables() {
    let db = Database::with_tables(1);
    let owner = format!("\"Owner of {}\"", db.name());
    db.execute(&format!(
        "truncate pgbench_accounts; insert into pgbench_branches values (2, 0);
         create role {owner}; alter table pgbench_branches owner to {owner}"
    ));
    let pg_dump = Program::new(Server::shared().cluster().bindir().join("pg_dump"));
    let dump = pg_dump.against(&db.target()).run();
    let run =
        throwaway(&["-S", "--setup", "dump.sql"]).file("dump.sql", &dump.assert_success().stdout);
    run.run().assert_success().assert_stdout_has("scaling factor: 2");
}

#[test]
fn the_first_error_ends_the_run_with_its_file_and_line() {
    let db = Database::new();
    let program =
        db.rawbench(["--setup", "my file.sql", "-t", "1"]).script("create table loaded ()");
    let run = program.file("my file.sql", "create table a ();\nselec 1;\ncreate table b ();").run();
    run.assert_code(1).assert_stderr_has("my file.sql:2: ERROR:  syntax error");
    assert_eq!(db.rows("select tablename from pg_tables where schemaname = 'public'"), [["a"]]);
}

#[test]
fn an_unusable_file_is_refused_before_any_server_starts() {
    for (name, problem) in [("absent", "No such file"), (".", "plain file"), ("wide", "UTF-16")] {
        let run = throwaway(&["--setup", name]).file("wide", b"\xFF\xFEs\0").run();
        run.assert_code(1).assert_stderr_has(problem).assert_lacks("throwaway");
    }
}

#[test]
fn psql_logs_in_as_the_connection_string_says() {
    let server = Server::builder().tcp().hba("host all all 127.0.0.1/32 password").start();
    let db = server.database();
    db.execute("create user owner superuser password 'hunter2'");
    let uri = format!("postgresql://owner:hunter2@127.0.0.1:{}/{}", server.port(), db.name());
    let program = db
        .rawbench(["--setup", "a.sql", "-t", "1", &uri])
        .file("a.sql", "create table t as select user");
    program.script(demand("(select * from t) = 'owner'")).run().assert_success();
}

#[test]
fn only_scripts_that_use_pgbenchs_tables_have_them_vacuumed() {
    let db = Database::with_tables(1);
    db.execute("insert into pgbench_history (aid) values (1)");
    db.rawbench(["-t", "1"]).script("select 1").run().assert_success().assert_lacks("vacuum");
    assert_eq!(db.count("pgbench_history"), 1);
    db.rawbench(["-t", "1", "--compat"]).script("select 1").run().assert_success();
    assert_eq!(db.count("pgbench_history"), 0);
}

#[test]
fn missing_tables_are_reported_in_pgbenchs_words_under_compat() {
    let run = Database::new().rawbench(["--compat", "-S"]).run();
    run.assert_code(1).assert_stderr_has(r#"ERROR:  relation "pgbench_branches" does not exist"#);
}

#[test]
fn prewarming_reads_what_the_scripts_name_through_views_and_nothing_else() {
    let mut server = Server::builder().start();
    let db = server.database();
    db.execute(
        r#"create schema shop; create table shop."Order Lines" as select generate_series(1, 9000) n;
           create index unordered on shop."Order Lines" using hash (n);
           create view lines as table shop."Order Lines";
           create table other as select generate_series(1, 9000) n"#,
    );
    server.restart();
    let run = db.rawbench(["--prewarm", "-t", "1"]).script("select from lines where false").run();
    run.assert_success().assert_stderr_has("left out shop.unordered");
    let is_cached = |table| {
        !db.rows(&format!("explain (analyze, buffers) table {table}"))[1][0].contains("read=")
    };
    assert_eq!(["lines", "other"].map(is_cached), [true, false]);
}
