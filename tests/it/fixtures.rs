//! What the other tests take for granted about `support`.

use crate::support::{Database, Server, psql};

#[test]
fn each_test_has_a_database_of_its_own() {
    let (filled, empty) = (Database::with_tables(1), Database::new());
    filled.pgbench(["-t", "3"]).run().assert_success();
    assert_eq!(filled.count("pgbench_history"), 3);
    assert_eq!(empty.value("select to_regclass('pgbench_history')"), "NULL");
}

#[test]
fn a_private_server_keeps_its_rules_and_address_across_a_crash() {
    let mut server = Server::builder().tls().hba("hostssl all all 127.0.0.1/32 trust").start();
    let db = server.database();
    let login =
        |mode| psql(["-c", "select 1"]).against(&db.tcp_target()).env("PGSSLMODE", mode).run();
    server.kill();
    login("require").assert_code(2);
    server.start();
    login("require").assert_success();
    login("disable").assert_stderr_has("no pg_hba.conf entry");
}
