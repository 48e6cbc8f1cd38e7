//! Other people's clients against the null server, and the `null-server` command.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use nix::sys::signal::Signal;
use rawbench::server::null::{NullOptions, NullServer};

use crate::support::{Program, Server, eventually, pg18_bindir, pgbench, psql, rawbench};

fn start() -> NullServer {
    let threads = NonZeroUsize::new(2).unwrap();
    NullServer::start(&NullOptions { threads, scale: 7, ..NullOptions::default() }).unwrap()
}

/// pgbench 18, and that of the server under test.
fn pgbenches() -> [PathBuf; 2] {
    [&pg18_bindir(), Server::shared().cluster().bindir()].map(|dir| dir.join("pgbench"))
}

#[test]
fn pgbench_runs_every_builtin_in_every_mode_and_the_counts_agree() {
    for program in pgbenches() {
        for builtin in ["tpcb-like", "simple-update", "select-only"] {
            for mode in ["simple", "extended", "prepared"] {
                let server = start();
                let args = ["-v", "-c", "3", "-t", "20", "-b", builtin, "-M", mode];
                let run = Program::new(&program).args(args).against(&server.target()).run();
                run.assert_success().assert_stdout_has("scaling factor: 7").assert_lacks("error");
                assert_eq!(server.stats().transactions, 60, "{run}");
            }
        }
    }
}

#[test]
fn pgbench_pipelines_and_stores_results() {
    let script = "select 5 as n \\gset\n\\set m 1 / :n\n\\startpipeline\nselect :m;\n\
                  \\syncpipeline\nbegin;\nupdate t set a = :m;\ncommit;\n\\endpipeline\n";
    for mode in ["extended", "prepared"] {
        let server = start();
        let run = pgbench(["-n", "-t", "10", "-M", mode]).script(script).against(&server.target());
        run.run().assert_success();
        assert_eq!(server.stats().transactions, 30);
    }
}

#[test]
fn pgbench_initialises_and_reconnects() {
    let server = start();
    pgbench(["-i"]).against(&server.target()).run().assert_success();
    let before = server.stats();
    pgbench(["-S", "-C", "-c", "4", "-t", "25"]).against(&server.target()).run().assert_success();
    assert_eq!(server.stats().transactions - before.transactions, 100);
    assert!(server.stats().cpu > before.cpu);
}

#[test]
fn psql_sees_rows_tags_and_the_version() {
    let server = start();
    let commands = ["-c", "select 1; update t set a = 1", "-c", "\\echo :SERVER_VERSION_NAME"];
    let run = psql(commands).against(&server.target()).run();
    assert_eq!(run.assert_success().stdout, "1\nUPDATE 1\n18.0 (rawbench null server)\n");
}

#[test]
fn sysbench_runs_its_point_select() {
    let server = start();
    let host = format!("--pgsql-host={}", server.target().host.unwrap());
    let args =
        ["--db-driver=pgsql", &host, "--threads=2", "--events=50", "oltp_point_select", "run"];
    Program::new("sysbench").args(args).run().assert_success().assert_lacks("FATAL");
    assert_eq!(server.stats().transactions, 50);
}

#[test]
fn the_command_serves_tcp_with_a_delay_until_it_is_interrupted() {
    let mut server = rawbench(["null-server", "-p", "0", "--delay", "2.5", "-s", "3"]).spawn();
    let line = server.wait_for_stdout("listening on 127.0.0.1:");
    let (_, port) = line.rsplit_once(':').unwrap();

    let run = pgbench(["-h", "127.0.0.1", "-p", port, "-S", "-t", "21", "-L", "2.4"]).run();
    run.assert_success().assert_stdout_has("scaling factor: 3").assert_stdout_has("limit: 21/21");
    rawbench(["null-server", "-p", port]).run().assert_code(1).assert_stderr_has("cannot listen");

    server.signal(Signal::SIGINT);
    server.wait().assert_stdout_has("21");
}

#[test]
fn at_its_file_limit_the_server_turns_clients_away_and_carries_on() {
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    let host = dir.path().to_str().unwrap();
    let limited = r#"ulimit -n 40 && exec "$0" null-server -j 1 -p 1 -h "$1""#;
    let mut server =
        Program::new("sh").args(["-c", limited, env!("CARGO_BIN_EXE_rawbench"), host]).spawn();
    server.wait_for_stdout("listening on");

    let clients = |count| pgbench(["-h", host, "-p", "1", "-S", "-t", "1", "-c", count]).run();
    clients("60").assert_code(1);
    eventually("free slots", || (clients("5").code == Some(0)).then_some(()));

    server.signal(Signal::SIGTERM);
    server.wait();
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}
