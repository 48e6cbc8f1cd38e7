use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Database, Program, Server, eventually, rawbench};

const SLEEP: &str = "select pg_sleep(0.05);";
const OBSERVERS: &str = "pg_stat_activity \
    where application_name = 'rawbench observer' and datname = current_database()";

#[test]
fn sees_waits_and_settings_but_no_secret() {
    let server = Server::builder()
        .set("primary_conninfo", "host=nowhere password=hunter2")
        .set("archive_command", "upload --key hunter2")
        .set("work_mem", "7MB")
        .tcp()
        .start();
    let db = server.database();
    let run = db.rawbench(["-n", "-c2", "-T2", "-P1"]).against(&db.tcp_target()).script(SLEEP);
    let run = run.json().run();
    run.assert_success().assert_stdout_has("Timeout:PgSleep").assert_stdout_has("client-bound: ");
    let result = run.json();
    assert!(!result.to_string().contains("hunter2"));
    let seen = &result["observation"];
    assert_eq!(seen["server"]["settings"]["work_mem"], "7MB");
    assert_eq!(seen["server"]["settings"]["primary_conninfo"], "(hidden)");
    if cfg!(target_os = "linux") {
        run.assert_stderr_has(" faults/s");
        let backend = &seen["backends"]["each"][1];
        assert!(backend["cpu_ns"].as_u64() > Some(0) && backend["page_table_bytes"].is_u64());
        assert_eq!(seen["server_machine"], seen["client_machine"]);
    }
}

#[test]
fn clients_get_the_last_slots_and_the_run_goes_on_unobserved() {
    let db = Database::new();
    let name = db.name();
    db.execute(&format!("create role {name} login; alter database {name} owner to {name}"));
    // The client shuts the door behind itself.
    let shut = format!("alter database {name} connection limit 1");
    let run = db.rawbench(["-n", "-t2", "-U", name, "--on-connect", &shut]).script(SLEEP).run();
    run.assert_success().assert_stdout_has("wait events were not sampled: the extra connection");
}

#[test]
fn observing_holds_up_no_concurrent_index_build() {
    let db = Database::new();
    db.execute("create table ci (k int); create index ci_k on ci (k)");
    let run = db.rawbench(["-n", "-T1"]).script("reindex index concurrently ci_k;").json().run();
    run.assert_success();
    assert!(run.json()["observation"]["waits"]["samples"].as_u64() > Some(0), "{run}");

    let mut running = db.rawbench(["-n", "-T60", "-P1"]).script(SLEEP).spawn();
    running.wait_for_stderr("progress: ");
    let holds_on = format!("{OBSERVERS} and state like 'idle in transaction%'");
    assert_eq!((db.count(OBSERVERS), db.count(&holds_on)), (1, 0));
}

#[test]
fn compat_and_no_observe_open_no_extra_connection() {
    let db = Database::new();
    let count = format!("select 1 / (count(*) - 1) from {OBSERVERS};");
    let run = |flag| db.rawbench(["-n", "-t1", flag]).script(&count).run();
    run("--no-observe").assert_success().assert_stdout_has("client-bound: unknown");
    run("--compat").assert_success().assert_lacks("client-bound").assert_lacks("backend");
    let sees_observer = format!("select pg_sleep(0.05);\n{count}");
    let observed = db.rawbench(["-n", "-T60"]).script(sees_observer).run();
    observed.assert_code(2).assert_stderr_has("division by zero");
}

#[test]
fn a_timeout_for_the_load_is_recorded_and_does_not_end_the_observing() {
    let db = Database::new();
    // The observer asks for the version along with the settings.
    db.execute(
        "create function version() returns text language sql as 'select pg_sleep(1.2)::text'",
    );
    let settings = ["--set", "statement_timeout=1s", "--set", "search_path=public,pg_catalog"];
    let run = db.rawbench(["-n", "-T2"]).args(settings).script(SLEEP).json().run();
    let result = run.assert_success().assert_stdout_has("Timeout:PgSleep").json();
    assert_eq!(result["observation"]["server"]["settings"]["statement_timeout"], "1s");
}

#[test]
fn a_frozen_observer_does_not_hold_up_the_end() {
    // The frozen backend may hold a lock that other tests' sessions need.
    let server = Server::builder().start();
    let db = server.database();
    let mut running = db.rawbench(["-n", "-T60", "-P1"]).script(SLEEP).spawn();
    running.wait_for_stderr("progress: ");
    let find = format!("select pid from {OBSERVERS}");
    let pid = eventually("the observer", || db.rows(&find).concat().pop());
    let backend = Pid::from_raw(pid.parse().unwrap());
    kill(backend, Signal::SIGSTOP).unwrap();
    std::thread::sleep(Duration::from_millis(200));
    let since = Instant::now();
    running.signal(Signal::SIGINT);
    let run = running.wait();
    kill(backend, Signal::SIGCONT).unwrap();
    run.assert_code(130).assert_stdout_has("client-bound: ");
    assert!(since.elapsed() < Duration::from_secs(20), "it waited for the query's timeout");
}

#[test]
fn require_headroom_exits_3_unless_something_worse_happened() {
    let db = Database::new();
    let gated = |length, script| db.rawbench(["-n", "--require-headroom", length]).script(script);
    gated("-t1", "select 1;").run().assert_code(3).assert_stderr_has("\"unknown\", not \"no\"");
    gated("-t1", "select 1 / 0;").run().assert_code(2);
}

#[test]
fn during_is_interrupted_at_the_end_and_keeps_off_stdout() {
    let command =
        "trap 'echo stopped after $RAWBENCH_SECONDS; exit' INT; while sleep 0.05; do :; done";
    let run =
        rawbench(["--null-server", "-S", "-R50", "-T2", "--json=-", "--during", command]).run();
    run.assert_success().assert_stderr_has("stopped after 2");
    assert_eq!(run.json()["warnings"], serde_json::json!([]));
    let failed = rawbench(["--null-server", "-S", "-R50", "-T1", "--during", "exit 7"]).run();
    failed.assert_success().assert_stderr_has("--during ended early with exit status: 7");
}

#[test]
fn during_can_reach_the_server_and_leaves_no_child_behind() {
    let db = Database::new();
    let command = "(trap '' INT; exec sleep 600) & echo child $! in $PGDATABASE as $PGUSER";
    let run = rawbench(["-n", "-t1", "-U", "postgres", "--during", command]);
    let target = db.target();
    let run = run.args(["-h", &target.host.unwrap(), "-p", &target.port.unwrap(), db.name()]);
    let run = run.script(SLEEP).run();
    run.assert_success().assert_stderr_has(&format!(" in {} as postgres", db.name()));
    let child = run.stderr.split_once("child ").unwrap().1.split(' ').next().unwrap();
    let state = Program::new("ps").args(["-o", "stat=", "-p", child]).run().stdout;
    assert!(state.trim().is_empty() || state.trim().starts_with('Z'), "{state}");
}

#[cfg(target_os = "linux")]
#[test]
fn pins_this_runs_backends_and_no_others() {
    use rawbench::engine::placement::apart_from;
    use rawbench::sys::affinity::{THIS_THREAD, cpus_of};
    use rawbench::sys::topology::Cpu;

    let db = Database::new();
    let (bystander, all) = (db.session(), cpus_of(THIS_THREAD).unwrap());
    let pinned = |mode| {
        let cpu = all[0].to_string();
        let run = db.rawbench(["-n", "-c2", "-t2", "--cpus", &cpu, "--pin-backends", mode]);
        run.args(["--during", "echo pids $RAWBENCH_BACKEND_PIDS"]).script(SLEEP).json().run()
    };
    let run = pinned("together");
    let backends = &run.json()["observation"]["backends"];
    assert_eq!(backends["cpus"], serde_json::json!(all[..1]));
    let pids = format!("pids {},{}", backends["each"][0]["pid"], backends["each"][1]["pid"]);
    run.assert_stdout_has("backends pinned: together").assert_stderr_has(&pids);

    let run = pinned("apart");
    let machine = Vec::from_iter(all.iter().copied().map(Cpu::describe));
    match &apart_from(&machine[..1], &machine)[..] {
        [] => _ = run.assert_stderr_has("the loops take every CPU"),
        rest => assert_eq!(run.json()["observation"]["backends"]["cpus"], serde_json::json!(rest)),
    }
    assert_eq!(cpus_of(bystander.backend().pid), Some(all));
}

#[test]
fn invented_pids_are_never_pinned() {
    let run = rawbench(["--null-server", "-S", "-t1", "--cores=1", "--pin-backends=apart"]).run();
    run.assert_success().assert_stderr_has("the backends were not pinned");
    let unpinned = rawbench(["--null-server", "--pin-backends=apart"]).run();
    unpinned.assert_code(1).assert_stderr_has("add --cores or --cpus");
}
