//! Evidence that is wrong or incomplete, and what the words say beside the answer.

use rawbench::plan::Wait;
use rawbench::record::ClientBound::{No, Partly, Unknown, Yes};
use rawbench::record::{Run, WaitEvent};
use rawbench::report::verdict::Closing;
use rawbench::time::Nanos;

use super::assessed;
use super::rules::{assert_verdict, made_remote};

/// As before version 14 with `track_activities = off`.
fn without_wait_events(run: &mut Run) {
    let waits = run.observation.waits.as_mut().unwrap();
    (waits.samples, waits.events) = (1000, vec![WaitEvent { name: "CPU".into(), count: 8000 }]);
}

#[test]
fn a_sleeping_client_is_advised_to_spin() {
    let verdict = assessed("select-8-block", |_| {}).verdict;
    assert!(verdict.advice.unwrap().contains("--wait spin"));
    assert_eq!(verdict.limit.unwrap(), "server CPU");
}

#[test]
fn no_bound_is_given_where_a_faster_client_would_change_the_servers_pace() {
    for name in ["one-client", "select-8-block", "shared-cpu", "held-lock", "set-heavy"] {
        let run = assessed(name, |_| {});
        let text = Closing(&run).to_string();
        assert_eq!(run.verdict.client_cost_at_most, Some(1.0), "{name}");
        assert!(text.contains("`rawbench prove`") && !text.contains("at most\n"), "{text}");
    }
}

#[test]
fn a_server_whose_cpu_is_nearly_full_bounds_the_gain_by_the_rest_and_the_cost_of_requests() {
    let run = assessed("select-8-spin", |run| {
        run.observation.host.as_mut().unwrap().cpus[0].steal_ns = Nanos::millis(300);
        let backends = run.observation.backends.as_mut().unwrap();
        for backend in &mut backends.each {
            backend.usage.cpu = backends.wall_ns.scaled(0.92 / 8.0);
        }
    });
    let cost = run.verdict.client_cost_at_most.unwrap();
    let activity = run.client.loops[0].activity;
    let requests = activity.work_ns().share_of(activity.wall_ns) / 0.92;
    let is_right = (0.08 + 0.92 * requests..=0.08 + requests + 1e-6).contains(&(cost + 1e-9));
    assert!(run.verdict.client_bound == Partly && is_right, "{requests} {:?}", run.verdict);
}

#[test]
fn a_full_server_gets_a_bound_only_if_requests_are_too_few_to_slow_it() {
    for (name, has_bound) in [("heavy-query", true), ("select-8-spin", false), ("pipelined", false)]
    {
        let run = assessed(name, |_| {});
        let text = Closing(&run).to_string();
        assert_eq!(run.verdict.client_bound, No, "{name}");
        assert_eq!(text.contains("in tps at most"), has_bound, "{text}");
        assert_eq!(text.contains("`rawbench prove`"), !has_bound, "{text}");
    }
}

#[test]
fn wait_events_that_other_clocks_contradict_are_left_out() {
    assert_verdict(&assessed("set-heavy", without_wait_events), Yes, "conflicts");
    let remote = |run: &mut Run| {
        without_wait_events(run);
        made_remote(run);
    };
    assert_verdict(&assessed("set-heavy", remote), Yes, "conflicts");
    assert_verdict(&assessed("pg-sleep", without_wait_events), Unknown, "conflicts");
}

#[test]
fn a_quota_that_the_backends_exceed_is_not_theirs() {
    let misread = |run: &mut Run| run.observation.backends.as_mut().unwrap().cpu_quota = Some(0.1);
    assert_verdict(&assessed("quota-in-namespace", misread), Yes, "CPU quota");
    assert_verdict(&assessed("heavy-query", misread), Unknown, "conflicts");
}

#[test]
fn backends_whose_cpus_are_unknown_may_share_the_clients() {
    let unreadable = |run: &mut Run| run.observation.backends.as_mut().unwrap().cpus.clear();
    for name in ["shared-cpu", "select-8-spin"] {
        assert_eq!(assessed(name, unreadable).verdict.client_bound, Partly, "{name}");
    }
}

#[test]
fn a_containers_server_may_be_what_keeps_the_loop_from_its_cpu() {
    let run = assessed("shared-cpu", |run| {
        made_remote(run);
        run.server.maybe_local = true;
    });
    assert_verdict(&run, Partly, "compete");
    let beside_other_work = assessed("shared-cpu", |run| {
        (run.server.local, run.server.maybe_local, run.observation.backends) = (false, true, None);
        let cpus = &mut run.observation.host.as_mut().unwrap().cpus;
        for cpu in cpus {
            cpu.idle_ns = Nanos::ZERO;
        }
    });
    assert_eq!(beside_other_work.verdict.client_bound, Partly);
}

#[test]
fn a_lock_leads_even_where_client_and_server_share_cpus() {
    let run = assessed("one-row", |run| {
        let host = run.observation.host.as_mut().unwrap();
        host.client_cpus.clone_from(&run.observation.backends.as_ref().unwrap().cpus);
        let loops = &mut run.client.loops[0].activity;
        loops.cpu_ns = loops.wall_ns.scaled(0.06);
        let backend = &mut run.observation.backends.as_mut().unwrap().each[0];
        backend.usage.run_queue = Some(Nanos::secs(4));
    });
    assert_eq!(run.verdict.client_bound, Partly, "{:?}", run.verdict);
    assert!(run.verdict.reasons[0].starts_with("the limit is a lock"), "{:?}", run.verdict);
}

#[test]
fn other_processes_are_named_and_a_huge_bound_is_not_printed() {
    let text = Closing(&assessed("eight-busy-processes", |_| {})).to_string();
    assert!(
        text.contains("other processes took 45%") && !text.contains("in tps at most"),
        "{text}"
    );
}

#[test]
fn other_processes_on_the_servers_cpu_alone_are_named_in_the_limit() {
    let run = assessed("heavy-query", |run| {
        let backends = &mut run.observation.backends.as_mut().unwrap().each;
        for backend in backends {
            backend.usage.cpu = backend.usage.cpu.scaled(0.78);
        }
    });
    assert_verdict(&run, No, "server CPU, shared with other processes");
    assert_verdict(&run, No, "% of the server's CPUs");
}

#[test]
fn the_bound_allows_for_what_a_hypervisor_takes_from_the_server_beside_a_spinning_loop() {
    let added_by_steal = |wait| {
        let [without, with] = [0.0, 0.02].map(|steal| {
            let run = assessed("pg-sleep", |run| {
                let host = run.observation.host.as_mut().unwrap();
                host.cpus[1].steal_ns = host.wall_ns.scaled(steal);
                run.client.wait = Some(wait);
            });
            run.verdict.client_cost_at_most.unwrap()
        });
        with - without
    };
    assert!((added_by_steal(Wait::Spin) - 0.02).abs() < 1e-3);
    assert!(added_by_steal(Wait::Block).abs() < 1e-3);
}

#[test]
fn time_that_a_hypervisor_takes_from_a_spinning_loop_is_met_with_sleep() {
    let run = assessed("select-8-spin", |run| {
        let host = run.observation.host.as_mut().unwrap();
        host.cpus[0].steal_ns = host.wall_ns.scaled(0.1);
        run.observation.backends = None;
    });
    assert_verdict(&run, Partly, "the hypervisor took 10%");
    assert!(run.verdict.advice.unwrap().starts_with("try --wait block"));
}
