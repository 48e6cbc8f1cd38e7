//! `--wait`, and the CPUs that the loops get. These need Linux and two cores.
#![cfg(target_os = "linux")]

use nix::sys::signal::Signal;
use rawbench::plan::Wait::{self, Batch, Block, Spin};
use rawbench::record::{Run, WarningCode};
use rawbench::sys::topology::allowed_cpus;

use crate::support::{Database, Output, Program, Server, rawbench, test_bindir};

const RAWBENCH: &str = env!("CARGO_BIN_EXE_rawbench");

fn selects(db: &Database, flags: &str) -> Output {
    db.rawbench(["-n", "-t", "20"]).args(flags.split_whitespace()).script("select 1").json().run()
}

fn null(flags: &str) -> Run {
    rawbench(["--null-server", "-S"]).args(flags.split(' ')).json().run().assert_success().audited()
}

fn warns(run: &Run, code: WarningCode) -> bool {
    run.warnings.iter().any(|warning| warning.code == code)
}

#[test]
fn auto_spins_only_where_the_loops_have_their_cores_to_themselves() {
    let db = Database::new();
    let apart = "--cores 1 --pin-backends apart";
    let cases: [(&str, Wait); 9] = [
        (apart, Spin),
        (&format!("{apart} --pipeline 4"), Spin),
        (&format!("{apart} --wait batch"), Batch),
        ("--cores 1 --pin-backends together", Block),
        ("--cores 1", Block),
        ("--pipeline 4", Batch),
        ("--pipeline 4 --wait block", Block),
        ("--pipeline 4 -R 1000", Block),
        ("--wait batch -R 1000", Block),
    ];
    for (flags, wait) in cases {
        let output = selects(&db, flags);
        output.assert_success().assert_stdout_has(&format!("wait: {wait}"));
        assert_eq!(output.audited().client.wait, Some(wait), "{flags}");
    }
    assert_eq!(selects(&db, &format!("{apart} --compat")).audited().client.wait, Some(Block));
    selects(&db, "--wait batch").assert_stdout_has("the percentiles carry that error");
}

#[test]
fn under_a_rate_only_auto_polls_before_an_arrival() {
    let polled = |flags| null(flags).client.loops[0].activity.spin_ns.0 > 0;
    assert!(polled("-R 2000 -t 2000") && !polled("-R 2000 -t 200 --wait block"));
}

#[test]
fn a_throwaway_server_is_kept_apart_from_pinned_loops_unasked() {
    let bindir = test_bindir().map(|dir| format!("={}", dir.display())).unwrap_or_default();
    for (flags, is_apart) in [("--cores 1", true), ("--cores 1 --pin-backends none", false)] {
        let load = rawbench(["-t", "5", &format!("--temp-server{bindir}")]).args(flags.split(' '));
        let output = load.script("select 1").json().run();
        assert_eq!(output.assert_success().stdout.contains("backends pinned: apart"), is_apart);
        assert_eq!(output.audited().client.wait, Some(if is_apart { Spin } else { Block }));
    }
}

#[test]
fn a_local_server_that_cannot_be_seen_counts_as_sharing() {
    let (server, cpus) = (Server::builder().tcp(), allowed_cpus());
    let server = server.cpus(&[cpus[cpus.len() - 1].number]).start();
    let db = server.database();
    for (flags, wait) in [("--cores 1", Spin), ("--cores 1 --no-observe", Block)] {
        let load = rawbench(["-n", "-t", "5"]).args(flags.split(' ')).against(&db.tcp_target());
        assert_eq!(
            load.script("select 1").json().run().audited().client.wait,
            Some(wait),
            "{flags}"
        );
    }
}

#[test]
fn empty_polls_are_cpu_time_but_no_work() {
    let run = null("-T 1 -R 20 --wait spin");
    let (cpu, work) = (run.client.cpu_ns_per_transaction, run.client.work_ns_per_transaction);
    assert!(work.unwrap() < 0.5 * cpu.unwrap(), "{work:?} of {cpu:?}");
    let activity = run.client.loops[0].activity;
    assert!(activity.busy() <= 1.0 - 0.99 * activity.spin_ns.share_of(activity.wall_ns) + 0.05);
}

#[test]
fn a_lone_spinning_client_reads_large_replies_and_notices_a_lost_connection() {
    let db = Database::new();
    let lone =
        |script| db.rawbench(["-n", "-t", "50", "--wait", "spin"]).script(script).json().run();
    let run = lone("select repeat('x', 300000);\nselect 1;").assert_success().audited();
    assert_eq!((run.transactions.succeeded, run.rows.statements), (50, 100));
    let lost = lone("select pg_terminate_backend(pg_backend_pid());");
    lost.assert_code(2).assert_stderr_has("terminating connection");
}

#[test]
fn a_lone_spinning_client_heeds_a_signal() {
    let flags = "--null-server -S -T 100 -P 1 --wait spin";
    let mut running = rawbench(flags.split(' ')).json().spawn();
    running.wait_for_stderr("progress: ");
    running.signal(Signal::SIGINT);
    assert!(running.wait().assert_code(130).audited().elapsed_s < 100.0);
}

#[test]
fn spinning_loops_that_share_a_cpu_are_busy_and_warned_of() {
    let cpu = allowed_cpus()[0].number.to_string();
    let flags = "--null-server -S -c 3 -j 3 -T 1 -R 20 --wait spin";
    let run = Program::new("taskset")
        .args(["-c", &cpu, RAWBENCH])
        .args(flags.split(' '))
        .json()
        .run()
        .audited();
    assert!(warns(&run, WarningCode::SpinSharedCpu));
    assert!(run.client.loops.iter().all(|figures| figures.busy > 0.5));
}

#[test]
fn cpus_may_name_one_outside_the_affinity_mask() {
    let [ours, other] = [0, 1].map(|index| allowed_cpus()[index].number);
    let program = Program::new("taskset").args(["-c", &ours.to_string(), RAWBENCH]);
    let flags = format!("--null-server -S -t 5 --cpus {other}");
    let run = program.args(flags.split(' ')).json().run().assert_success().audited();
    assert_eq!(run.client.loops[0].cpu, Some(other));
}

#[test]
fn a_step_of_the_series_keeps_four_of_many_loops() {
    let run = null("-c 12 -j 12 -T 1 -R 100");
    assert_eq!(run.client.loops.len(), 12);
    assert!(run.series.iter().all(|step| step.loops.len() == 4 && step.loop_indexes.len() == 4));
}

#[test]
fn a_plan_that_cannot_fit_is_refused_before_the_vacuum() {
    let limited = Program::new("sh").args(["-c", "ulimit -v 2000000; exec \"$@\"", "sh", RAWBENCH]);
    let load = limited.args(["-c", "128", "-j", "128", "-r"]).script("select 1;\n".repeat(3000));
    let output = load.against(&Database::new().target()).run();
    output.assert_code(1).assert_stderr_has("may use 1953 MB").assert_lacks("vacuum");
}
