//! The name of the limit, and the advice that goes with it.

use rawbench::record::ClientBound::{No, Partly};
use rawbench::record::{Run, WaitEvent};
use rawbench::time::Nanos;

use super::assessed;
use super::rules::{activities, assert_verdict, made_remote};

fn waiting_in(run: &mut Run, event: &str) {
    let waits = run.observation.waits.as_mut().unwrap();
    let count = waits.samples * u64::from(run.plan.load.clients.get());
    waits.events = vec![WaitEvent { name: event.into(), count }];
}

/// One client, whose backend or whose workers use `busy` CPUs of the `cpus` that they may run on.
fn one_client(run: &mut Run, cpus: usize, busy: usize) {
    run.plan.load.clients = 1.try_into().unwrap();
    run.client.loops[0].clients = 1;
    let host = run.observation.host.as_mut().unwrap();
    let in_use = host.cpus.pop().unwrap();
    for cpu in 1..=cpus {
        let idle_ns = if cpu <= busy { Nanos::ZERO } else { host.wall_ns };
        host.cpus.push(rawbench::record::CpuLoad { cpu, idle_ns, ..in_use });
    }
    let backends = run.observation.backends.as_mut().unwrap();
    backends.cpus = (1..=cpus).collect();
    backends.each.truncate(1);
    let usage = &mut backends.each[0].usage;
    (usage.cpu, usage.run_queue) = (backends.wall_ns, Some(Nanos::ZERO));
    waiting_in(run, "CPU");
}

#[test]
fn one_busy_backend_is_not_the_whole_server() {
    let on_cpus = |cpus| assessed("heavy-query", |run| one_client(run, cpus, 1));
    assert_verdict(&on_cpus(1), No, "the limit is server CPU");
    assert_verdict(&on_cpus(8), No, "each backend is busy, while 7.0 of the server's CPUs idle");
    assert!(on_cpus(2).verdict.advice.unwrap().starts_with("add clients"));

    let under_quota = assessed("heavy-query", |run| {
        one_client(run, 8, 1);
        run.observation.backends.as_mut().unwrap().cpu_quota = Some(1.0);
    });
    assert_verdict(&under_quota, No, "the limit is server CPU");

    let remote = assessed("heavy-query", |run| {
        one_client(run, 8, 1);
        made_remote(run);
    });
    assert!(remote.verdict.advice.unwrap().starts_with("try more clients"));
}

#[test]
fn parallel_workers_are_the_server() {
    let on_cpus = |cpus| {
        assessed("heavy-query", |run| {
            one_client(run, cpus, 2);
            waiting_in(run, "IPC:ExecuteGather");
            let backends = run.observation.backends.as_mut().unwrap();
            backends.each[0].usage.cpu = Nanos::millis(10);
            backends.workers_cpu_ns = Some(backends.wall_ns.scaled(1.98));
        })
    };
    assert_verdict(&on_cpus(2), No, "the limit is server CPU");
    assert!(!on_cpus(2).verdict.reasons.concat().contains("other processes"));
    assert_verdict(&on_cpus(8), No, "6.0 of the server's CPUs idle");
}

#[cfg(target_os = "linux")]
#[test]
fn the_cpu_time_of_workers_that_have_ended_is_counted() {
    let db = crate::support::Database::new();
    db.execute(
        "create table scanned with (parallel_workers = 2, autovacuum_enabled = off) as \
         select generate_series(1, 1000000) as n",
    );
    let backends = |workers: &str| {
        let options = format!(
            "-c parallel_leader_participation=off -c parallel_setup_cost=0 \
             -c max_parallel_workers_per_gather={workers}"
        );
        // The observer looks for workers once a second, and must find one alive.
        let run = db.rawbench(["-n", "-T4"]).env("PGOPTIONS", options);
        let run = run.script("select sum(length(md5(n::text))) from scanned;").json().run();
        run.assert_success().json()["observation"]["backends"].clone()
    };
    let parallel = backends("2");
    let leader_ns = parallel["each"][0]["cpu_ns"].as_u64().unwrap();
    assert!(parallel["workers_cpu_ns"].as_u64() > Some(3 * leader_ns), "{parallel}");
    assert!(backends("0")["workers_cpu_ns"].is_null());
}

#[test]
fn each_wait_event_gets_its_own_remedy() {
    for (event, limit, advice) in [
        ("Timeout:PgSleep", "a sleep", "add clients"),
        ("Timeout:SpinDelay", "contention for a spinlock", "try fewer"),
        ("Timeout:VacuumDelay", "a sleep", "vacuum_cost_delay"),
        ("Timeout:RegisterSyncRequest", "the server's I/O", "checkpoints"),
        ("Timeout:VacuumTruncate", "a wait", "rawbench compare"),
        ("Lock:tuple", "a lock", "more rows"),
        ("Lock:speculative token", "a lock", "more rows"),
        ("Lock:extend", "a lock", "partitions"),
        ("Lock:relation", "a lock", "whole table"),
        ("Lock:advisory", "a lock", "advisory lock keys"),
        ("Lock:object", "a lock", "pg_locks"),
        ("LWLock:WALWrite", "the server's I/O", "WAL"),
        ("LWLockNamed:WALWriteLock", "the server's I/O", "WAL"),
        ("LWLock:WALInsert", "contention", "try fewer"),
        ("LWLock:buffer_content", "contention", "same pages"),
        ("LWLock:SubtransBuffer", "the server's I/O", "rawbench compare"),
        ("IO:WalSync", "the server's I/O", "WAL"),
        ("IO:AioIoCompletion", "the server's I/O", "shared_buffers"),
        ("IO:BufFileWrite", "the server's I/O", "work_mem"),
        ("IPC:BufferIO", "the server's I/O", "shared_buffers"),
        ("IPC:ProcArrayGroupUpdate", "contention", "try fewer"),
        ("IPC:SyncRep", "a synchronous standby", "more clients"),
        ("IPC:ExecuteGather", "the server's parallel workers", "per_gather"),
        ("Client:ClientWrite", "the sending of results", "narrower rows"),
        ("Extension:Extension", "a wait", "rawbench compare"),
    ] {
        let verdict = assessed("pg-sleep", |run| waiting_in(run, event)).verdict;
        let is_named = verdict.limit.as_ref().is_some_and(|it| it.starts_with(limit));
        let is_advised = verdict.advice.as_ref().is_some_and(|it| it.contains(advice));
        assert!(is_named && is_advised, "{event}: {verdict:?}");
    }
}

/// A hypervisor stops the loop for 7% of the time, in `stops` equal parts. Meanwhile the hot row
/// yields its 2.6 replies in a millisecond, until all 16 clients have theirs.
fn hot_row_with_stops(stops: u64) -> Run {
    assessed("one-row", |run| {
        run.observation.host.as_mut().unwrap().cpus[0].steal_ns = Nanos::millis(140);
        // The rest of the time goes to flushing the WAL.
        for backend in &mut run.observation.backends.as_mut().unwrap().each {
            backend.usage.cpu = backend.usage.cpu.scaled(0.5);
        }
        run.client.wait = Some(rawbench::plan::Wait::Spin);
        let gathered = stops * ((364 / stops).min(16) - 1);
        for activity in activities(run) {
            activity.wakeups -= gathered * activity.reads / 5290;
        }
    })
}

#[test]
fn a_queue_for_a_hot_row_rides_out_short_stops_of_the_client_but_not_long_ones() {
    assert_verdict(&hot_row_with_stops(70), No, "a lock");
    assert_verdict(&hot_row_with_stops(2), Partly, "kept from a CPU");
}

#[test]
fn a_hot_row_is_named_even_if_its_queue_crowds_the_lock_manager() {
    let run = assessed("one-row", |run| {
        run.observation.waits.as_mut().unwrap().add("LWLock:LockManager", 100);
    });
    assert_verdict(&run, No, "a lock in the server (Lock:transactionid)");
}
