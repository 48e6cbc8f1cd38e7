use rawbench::record::ClientBound::{self, No, Partly, Unknown, Yes};
use rawbench::record::{Activity, Phase, Run, WaitEvent};
use rawbench::report::verdict::Closing;
use rawbench::time::Nanos;

use super::{assessed, saved};

const TABLE: [(&str, ClientBound, &str); 18] = [
    ("set-heavy", Yes, "loop 0 is saturated"),
    ("busy-process", Yes, "starved of CPU"),
    ("quota", Yes, "CPU quota"),
    ("quota-in-namespace", Yes, "CPU quota"),
    ("eight-busy-processes", Yes, "starved of CPU"),
    ("uneven-loops", Yes, "loop 0 is saturated while others"),
    ("one-client", Partly, "of each round trip"),
    ("shared-cpu", Partly, "share of them"),
    ("held-lock", Partly, "locks that are held"),
    ("select-8-block", Partly, "waking it"),
    ("unseen-server", Partly, "waking it"),
    ("select-8-spin", No, "server CPU"),
    ("pipelined", No, "server CPU"),
    ("heavy-query", No, "server CPU"),
    ("pg-sleep", No, "Timeout:PgSleep"),
    ("one-row", No, "a lock"),
    ("low-rate", No, "the rate is the limit"),
    ("slow-network", No, "round trips are the limit"),
];

#[track_caller]
pub fn assert_verdict(run: &Run, answer: ClientBound, words: &str) {
    let verdict = &run.verdict;
    let says_it = verdict.reasons.iter().any(|reason| reason.contains(words));
    assert!(verdict.client_bound == answer && says_it, "{verdict:?}");
}

pub fn activities(run: &mut Run) -> impl Iterator<Item = &mut Activity> {
    let totals = run.client.loops.iter_mut().map(|figures| &mut figures.activity);
    totals.chain(run.series.iter_mut().flat_map(|interval| &mut interval.loops))
}

fn without_server_view(run: &mut Run) {
    (run.observation.waits, run.observation.server) = (None, None);
}

fn without_linux(run: &mut Run) {
    (run.observation.host, run.observation.backends) = (None, None);
    for activity in activities(run) {
        activity.run_queue_ns = None;
    }
}

pub fn made_remote(run: &mut Run) {
    (run.server.local, run.server.maybe_local, run.observation.backends) = (false, false, None);
}

/// Five times as long, with the same intervals over again.
pub fn lengthened(run: &mut Run) {
    run.series.retain(|interval| interval.phase == Phase::Measure);
    run.series = vec![run.series.clone(); 5].concat();
    for figures in &mut run.client.loops {
        let once = figures.activity;
        for _ in 1..5 {
            figures.activity.merge(&once);
        }
    }
}

#[test]
fn each_situation_gets_its_answer_and_its_cause() {
    for (name, answer, words) in TABLE {
        let run = assessed(name, |_| {});
        assert_verdict(&run, answer, words);
        let cost = run.verdict.client_cost_at_most.unwrap();
        assert_eq!(cost <= 0.05 / 1.05, answer == No, "{name} costs {cost}");
    }
}

#[test]
fn missing_evidence_never_makes_a_false_yes_or_no() {
    let losses: [fn(&mut Run); 5] =
        [without_server_view, without_linux, made_remote, lengthened, |run| run.series.clear()];
    for (name, truth, _) in TABLE {
        for chosen in 0..1 << losses.len() {
            let lose = |run: &mut Run| {
                let applying = (0..).zip(losses).filter(|(bit, _)| chosen >> bit & 1 == 1);
                for (_, loss) in applying {
                    loss(run);
                }
                // From afar, a server on the client's own CPU is just another busy process.
                run.server.local |= name == "shared-cpu";
                // And one that is truly remote does not wake the client.
                run.server.maybe_local |=
                    run.server.local || ["select-8-block", "unseen-server"].contains(&name);
            };
            let verdict = assessed(name, lose).verdict;
            let is_honest = [truth, Partly, Unknown].contains(&verdict.client_bound);
            assert!(is_honest, "{name} with losses {chosen:05b}: {verdict:?}");
        }
    }
}

/// The test above would pass if every loss made the answer `unknown`.
#[test]
fn a_single_loss_of_evidence_changes_only_the_answers_that_rest_on_it() {
    let changed_by = |loss: fn(&mut Run), to: ClientBound| {
        let is_changed = |&(name, truth, _): &(&str, ClientBound, &str)| {
            truth != to && assessed(name, loss).verdict.client_bound == to
        };
        TABLE.into_iter().filter(is_changed).map(|(name, ..)| name).collect::<Vec<_>>().join(" ")
    };
    let changes = |loss| [Partly, Unknown].map(|to| changed_by(loss, to));
    assert_eq!(changes(|run| run.series.clear()), ["", ""]);
    assert_eq!(changes(without_server_view), ["", "held-lock"]);
    assert_eq!(
        changes(without_linux),
        [
            "busy-process quota quota-in-namespace eight-busy-processes select-8-spin",
            "held-lock unseen-server pipelined heavy-query pg-sleep one-row slow-network"
        ]
    );
}

#[test]
fn portable_clocks_alone_settle_the_plain_cases() {
    let bare = |name| {
        assessed(name, |run| {
            lengthened(run);
            without_linux(run);
            (run.observation, run.server.local, run.server.maybe_local) = Default::default();
        })
    };
    assert_verdict(&bare("set-heavy"), Yes, "saturated");
    assert_verdict(&bare("one-client"), Partly, "round trip");
    assert_verdict(&bare("heavy-query"), No, "could not be told apart");
    assert_verdict(&bare("low-rate"), No, "the rate");
}

#[test]
fn without_a_run_queue_clock_late_timers_show_a_starved_loop() {
    assert_verdict(&assessed("slow-network", without_linux), Unknown, "waits for a CPU");
    let starved = assessed("slow-network", |run| {
        without_linux(run);
        lengthened(run);
        run.client.loops[0].activity.tick_delay_ns = Nanos::millis(10 * 3);
    });
    assert_eq!(starved.verdict.client_bound, Partly);
}

#[test]
fn one_saturated_interval_in_ten_rules_out_no() {
    let run = assessed("slow-network", |run| {
        lengthened(run);
        run.series[4].loops[0].cpu_ns = run.series[4].loops[0].wall_ns;
    });
    assert_verdict(&run, Partly, "loop 0 was saturated for 10%");
}

#[test]
fn a_starved_loop_is_the_limit_unless_the_server_rides_out_its_stalls() {
    let with_server_busy_for = |millis| {
        assessed("busy-process", |run| {
            run.observation.backends.as_mut().unwrap().each[0].usage.cpu = Nanos::millis(millis);
            // A spinning loop's turns are short, so its stalls are all that holds the server up.
            for it in activities(run) {
                (it.wakeups, it.turnaround_ns) = (100 * it.wakeups, Nanos::ZERO);
            }
        })
    };
    assert_verdict(&with_server_busy_for(1140), Yes, "starved of CPU");
    assert_verdict(&with_server_busy_for(1700), Partly, "saturated");
}

#[test]
fn a_lock_held_over_round_trips_is_not_diluted_by_its_queue() {
    let crowded = |run: &mut Run| {
        made_remote(run);
        run.plan.load.clients = 1000.try_into().unwrap();
        run.client.loops[0].clients = 1000;
        for cpu in &mut run.observation.host.as_mut().unwrap().cpus {
            (cpu.idle_ns, cpu.steal_ns) = (Nanos::secs(2), Nanos::ZERO);
        }
        let waits = run.observation.waits.as_mut().unwrap();
        waits.add("Lock:tuple", 984 * waits.samples);
    };
    assert_verdict(&assessed("held-lock", crowded), Partly, "locks");
    let unseen = assessed("held-lock", |run| {
        crowded(run);
        without_server_view(run);
    });
    assert_verdict(&unseen, Unknown, "may hold a lock");
}

#[test]
fn nor_is_it_diluted_by_what_else_the_queued_backends_do() {
    let run = assessed("held-lock", |run| {
        let waits = run.observation.waits.as_mut().unwrap();
        waits.events.clear();
        waits.add("Lock:transactionid", 4 * waits.samples);
        waits.add("LWLock:LockManager", 11 * waits.samples);
        waits.add("Client:ClientRead", waits.samples);
    });
    assert_verdict(&run, Partly, "locks");
}

#[test]
fn an_old_server_that_shows_no_client_waits_is_not_taken_for_busy() {
    let old = |run: &mut Run| {
        made_remote(run);
        let waits = run.observation.waits.as_mut().unwrap();
        (waits.samples, waits.shows_client_waits) = (1000, false);
        waits.events = vec![WaitEvent { name: "CPU".into(), count: 8000 }];
    };
    assert_verdict(&assessed("set-heavy", old), Yes, "saturated");
    assert_verdict(
        &assessed("slow-network", |run| {
            run.observation.waits = saved("pg-sleep").observation.waits;
            old(run);
        }),
        No,
        "round trips",
    );
}

#[test]
fn saturated_interrupt_handling_rules_out_no() {
    let run = assessed("slow-network", |run| {
        let host = run.observation.host.as_mut().unwrap();
        host.cpus[1].interrupt_ns = host.wall_ns;
    });
    assert_verdict(&run, Partly, "CPU 1 of this machine spent 100% on interrupts");
}

#[test]
fn steal_counts_against_the_client() {
    let run = assessed("slow-network", |run| {
        run.observation.host.as_mut().unwrap().cpus[0].steal_ns = Nanos::millis(400);
    });
    assert_verdict(&run, Partly, "kept from a CPU");
}

#[test]
fn a_missed_schedule_is_not_blamed_on_the_rate() {
    let run = assessed("low-rate", |run| run.transactions.unsent = run.transactions.succeeded);
    assert!(!run.verdict.reasons[0].contains("rate"), "{:?}", run.verdict);
}

#[test]
fn thin_evidence_is_unknown() {
    let unknown = |change: fn(&mut Run), words| {
        let run = assessed("pg-sleep", change);
        assert_verdict(&run, Unknown, words);
        assert_eq!(run.verdict.client_cost_at_most, None);
    };
    unknown(|run| run.elapsed_s = 0.1, "too short");
    unknown(|run| run.ending.aborted_clients = 1, "lost");
    unknown(|run| run.client.loops.clear(), "no transaction");
    unknown(|run| run.plan.uses_shell = true, "shell");
}

#[test]
fn the_summary_ends_with_answer_evidence_bound_and_advice() {
    let summary = Closing(&assessed("slow-network", |_| {})).to_string();
    let lines: Vec<_> = summary.split_once("client-bound: no\n").unwrap().1.lines().collect();
    let starts = ["  round trips", "  loop 0 worked", "  a client that cost nothing", "  next: "];
    assert!(lines.iter().zip(starts).all(|(line, start)| line.starts_with(start)), "{summary}");
    assert!(lines.len() == 4 && lines[3].contains("--pipeline"), "{summary}");
}
