//! A finding in words: the answer, its evidence, and what to try next.

use super::{Evidence, Finding, Gap, SATURATED, bounds, uses_command};
use crate::record::{LoopFigures, Run, Waits};

/// The answer, and the advice that goes with it.
type Words = (String, &'static str);

const MORE_LOOPS: &str = "give the client more loops on free CPUs (--cores N), or make a \
    transaction cheaper for it (--pipeline 16)";
const OWN_CPUS: &str = "give the loops CPUs that nothing else uses (--cpus LIST)";
const MORE_IN_FLIGHT: &str = "keep more in flight, with --pipeline 16 or more clients (-c)";

pub fn explain(evidence: &Evidence, finding: Finding) -> (Vec<String>, Option<String>) {
    let run = evidence.run;
    let (answer, advice) = match finding {
        Finding::Thin(gap) => lacking(gap),
        Finding::Rate => (
            "the rate is the limit: the schedule of -R was kept".into(),
            "raise -R, or leave it out to find the server's limit",
        ),
        Finding::Elsewhere => server_limit(run),
        Finding::Saturated => saturated(evidence),
        Finding::Interrupts => {
            let (cpu, share) = bounds::interrupt_bound_cpu(run).unwrap_or_default();
            (
                format!("CPU {cpu} of this machine spent {} on interrupts", percent(share)),
                "spread the network's interrupts over more CPUs, or send fewer packets (--pipeline 16)",
            )
        }
        Finding::Competing => (
            format!(
                "client and server compete for the same full CPUs, and the client's share of them is {}",
                percent(evidence.sharing.client_share)
            ),
            "run the client on another machine, or keep the two apart (--cores N --pin-backends apart)",
        ),
        Finding::InTheWay => in_the_way(evidence),
    };
    let mut reasons = vec![answer];
    if !matches!(finding, Finding::Thin(_)) {
        reasons.extend(
            [loop_evidence(run), server_evidence(run), schedule_evidence(run)]
                .into_iter()
                .flatten(),
        );
    }
    (reasons, Some(advice.to_owned()).filter(|advice| !advice.is_empty()))
}

pub fn limit(run: &Run, finding: Finding) -> Option<String> {
    match finding {
        Finding::Thin(_) => None,
        Finding::Rate => Some("the rate of -R".into()),
        Finding::Saturated => Some("the client".into()),
        _ => Some(server_limit(run).0.trim_start_matches("the limit is ").into()),
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn lacking(gap: Gap) -> Words {
    let (answer, advice) = match gap {
        Gap::TooShort => ("the run was too short to judge", "measure for longer (-T 10)"),
        Gap::NoTransactions => {
            ("no transaction ended inside the window", "measure for longer (-T)")
        }
        Gap::Faults => ("clients were lost or left unanswered, so the load was not as planned", ""),
        Gap::Shell => (
            "the time of the script's shell commands is the client's, and is not measured",
            "replace \\shell and \\setshell with \\set or SQL",
        ),
        Gap::Locks => (
            "a transaction may hold a lock while it waits for the client, and without wait events \
             that cannot be ruled out",
            "connect straight to the server with a slot to spare and without --no-observe, or \
             send whole transactions (--pipeline 2)",
        ),
        Gap::RunQueue => (
            "this system does not tell how long a loop waits for a CPU, and the run was too short \
             or too uneven to rule that out",
            "measure for longer (-T 10)",
        ),
    };
    (answer.into(), advice)
}

fn busiest(run: &Run) -> Option<(usize, &LoopFigures)> {
    run.client.loops.iter().enumerate().max_by(|(_, a), (_, b)| a.busy.total_cmp(&b.busy))
}

fn saturated(evidence: &Evidence) -> Words {
    let Some((index, worst)) = busiest(evidence.run) else { return Default::default() };
    let starved = worst.activity.cpu_ns.share_of(worst.activity.wall_ns) < 0.8 * worst.busy;
    let has_idle = evidence.run.client.loops.iter().any(|other| other.busy < SATURATED / 2.0);
    let (state, advice) = match () {
        () if evidence.sharing.out_of_quota => {
            ("is starved by a CPU quota", "raise the CPU quota of the client's cgroup or container")
        }
        () if starved => ("is starved of CPU by other work", OWN_CPUS),
        () if has_idle => (
            "is saturated while others have time to spare",
            "spread the work evenly: each loop takes consecutive clients, so try more loops (--cores N)",
        ),
        () => ("is saturated", MORE_LOOPS),
    };
    (format!("loop {index} {state}, and the server waits for it"), advice)
}

fn in_the_way(evidence: &Evidence) -> Words {
    let Evidence { run, delay, bounds, .. } = evidence;
    let (index, cost) = (busiest(run).map_or(0, |(index, _)| index), bounds.lowest());
    let is_local_rival = evidence.sharing.server_in_the_way && run.plan.load.clients.get() == 1;
    if delay.saturated_time > 0.0 {
        let time = percent(delay.saturated_time);
        (format!("loop {index} was saturated for {time} of the run"), MORE_LOOPS)
    } else if bounds::may_hold_locks(run) && has_lock_queues(run) {
        (
            "backends queue for locks that are held while their holder waits for the client".into(),
            "send whole transactions (--pipeline 2), or spread them over more rows (a larger -s)",
        )
    } else if delay.stalled > delay.held / 2.0 && !is_local_rival {
        let time = percent(delay.stalled);
        (format!("loop {index} was kept from a CPU for up to {time} of the run"), OWN_CPUS)
    } else {
        (format!("the client takes up to {} of each round trip", percent(cost)), MORE_IN_FLIGHT)
    }
}

fn has_lock_queues(run: &Run) -> bool {
    run.observation.waits.as_ref().is_some_and(|waits| bounds::lock_queue(run, waits) >= 1.0)
}

/// Names what limits a run that the client does not.
fn server_limit(run: &Run) -> Words {
    const OF_THE_SERVER: &str = "this figure is the server's; to see where its time goes, try \
        --during 'perf record -g -p $RAWBENCH_BACKEND_PIDS'";
    let top = run.observation.waits.as_ref().and_then(top_wait);
    let limit = |what: &str| format!("the limit is {what}");
    match top {
        Some(("Lock", event)) => (
            limit(&format!("a lock in the server ({event})")),
            "more clients would only queue; spread the work over more rows (a larger -s)",
        ),
        _ if bounds::server_cpu_is_full(run) => (limit("server CPU"), OF_THE_SERVER),
        Some((Waits::RUNNING, _)) => (limit("server CPU"), OF_THE_SERVER),
        Some(("Timeout", event)) => {
            (limit(&format!("a sleep in the server ({event})")), "add clients (-c) for more load")
        }
        Some(("IO", event)) => (limit(&format!("the server's I/O ({event})")), OF_THE_SERVER),
        Some((kind, event)) if kind != "Client" => {
            (limit(&format!("a wait in the server ({event})")), OF_THE_SERVER)
        }
        _ if uses_command(run, "sleep") => {
            (limit("the script's \\sleep, or round trips"), "add clients (-c) for more load")
        }
        _ if backends_queue_for_cpu(run) => (limit("server CPU, shared with other work"), ""),
        _ if run.server.is_null() || top.is_some() && run.observation.backends.is_some() => {
            ("round trips are the limit: too few transactions are in flight".into(), MORE_IN_FLIGHT)
        }
        Some(_) => (
            "round trips are the limit, or else server CPU: from afar, a backend that waits for \
             a CPU looks like one that waits for the network"
                .into(),
            "try --pipeline 16 or more clients (-c): if tps stays, it is the server",
        ),
        None => (limit("the server or the network, which could not be told apart"), ""),
    }
}

/// The type of wait that took most time, and its most frequent event.
fn top_wait(waits: &Waits) -> Option<(&str, &str)> {
    let typed = waits.shares().filter_map(|(event, _)| Some((event.split(':').next()?, event)));
    let top = typed.min_by(|a, b| waits.share_of_type(b.0).total_cmp(&waits.share_of_type(a.0)));
    // Before version 10, no event may also mean waiting for the client.
    top.filter(|&(kind, _)| waits.shows_client_waits || kind != Waits::RUNNING)
}

fn backends_queue_for_cpu(run: &Run) -> bool {
    run.observation.backends.as_ref().is_some_and(|backends| {
        let waiting = backends.total().run_queue.unwrap_or_default().share_of(backends.wall_ns);
        waiting > backends.each.len() as f64 / 2.0
    })
}

fn loop_evidence(run: &Run) -> Option<String> {
    let (index, LoopFigures { busy, activity, .. }) = busiest(run)?;
    let running = activity.cpu_ns.share_of(activity.wall_ns);
    let rank = if run.client.loops.len() > 1 { ", the busiest," } else { "" };
    let mut text = format!(
        "loop {index}{rank} ran {} of the time and waited {} for a CPU",
        percent(running),
        percent((busy - running).max(0.0))
    );
    let host = run.observation.host.as_ref();
    if let Some((host, quota)) = host.and_then(|host| Some((host, host.cpu_quota?)))
        && let Some(throttled) = host.throttled_ns.filter(|time| time.0 > 0)
    {
        let time = percent(throttled.share_of(host.wall_ns).min(1.0));
        text += &format!("; a quota of {quota:.2} CPUs held it back for up to {time}");
    }
    let steal = host.and_then(|host| host.share(&host.client_cpus, |load| load.steal_ns));
    if let Some(steal) = steal.filter(|&steal| steal >= 0.02) {
        text += &format!("; the hypervisor took {}", percent(steal));
    }
    if let Some(dry) = bounds::dry_share(run) {
        text += &format!("; {} of refills found a pipeline dry", percent(dry));
    }
    Some(text)
}

fn server_evidence(run: &Run) -> Option<String> {
    let cpu = bounds::server_cpu_share(run)
        .map(|share| format!("used {} of the CPU time open to it", percent(share)));
    // On full CPUs, most of what looks like waiting for the client is waiting for a CPU.
    let waits = run.observation.waits.as_ref().filter(|_| !bounds::server_cpu_is_full(run));
    let waits = waits.and_then(Waits::client_share);
    let waits =
        waits.map(|share| format!("waited for the client at most {} of the time", percent(share)));
    let facts: Vec<_> = cpu.into_iter().chain(waits).collect();
    (!facts.is_empty()).then(|| format!("the server {}", facts.join(" and ")))
}

fn schedule_evidence(run: &Run) -> Option<String> {
    let missed = bounds::missed_schedule(run)?;
    let late = run.breakdown.open_loop.as_ref()?.lag_loop_ns.moments().mean()?;
    Some(format!(
        "{} of the schedule was missed, and late loops added {:.3} ms to the mean latency",
        percent(missed),
        late / 1e6
    ))
}
