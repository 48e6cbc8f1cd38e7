//! Conditions on records with known figures.

use rawbench::analysis::require::{judge_comparison, judge_run};
use rawbench::plan::RequirePlan;
use rawbench::record::{ClientBound, Compare, Counts, Distribution, OpenLoop};
use rawbench::record::{Requirement, Round, Run};
use rawbench::time::Nanos;

/// From milliseconds, and how many took that long.
fn taking(spans: &[(u64, u64)]) -> Distribution {
    let mut latency = Distribution::default();
    spans.iter().for_each(|&(millis, count)| latency.record_many(Nanos::millis(millis), count));
    latency
}

fn run_of(spans: &[(u64, u64)], counts: Counts) -> Run {
    let run: Run = serde_json::from_str(include_str!("../../samples/format-1/run.json")).unwrap();
    let latency_ns = taking(spans);
    let transactions = Counts { succeeded: latency_ns.moments().count, ..counts };
    let (verdict, breakdown) = Default::default();
    Run { latency_ns, transactions, elapsed_s: 1.0, tps: 1000.0, verdict, breakdown, ..run }
}

fn met(condition: &str, run: &Run) -> Option<bool> {
    judge_run(&condition.parse().unwrap(), run).met
}

#[test]
fn missing_work_moves_a_percentile_as_the_slowest_transactions_would() {
    let spans = [(1, 1984), (9, 16)];
    assert_eq!(met("p99<5ms", &run_of(&spans, Counts::default())), Some(true));
    for counts in [
        Counts { skipped: 8, ..Counts::default() },
        Counts { unsent: 8, ..Counts::default() },
        Counts { unanswered: 8, ..Counts::default() },
    ] {
        let run = run_of(&spans, counts);
        let answers = ["p99<5ms", "p99<10ms", "p50<5ms"].map(|condition| met(condition, &run));
        assert_eq!(answers, [Some(false), Some(true), Some(true)], "{counts:?}");
    }
}

#[test]
fn a_short_queue_at_the_end_fails_no_mean_or_maximum_but_a_backlog_does() {
    let answers = |counts| ["mean<2ms", "max<5ms"].map(|it| met(it, &run_of(&[(1, 1000)], counts)));
    assert_eq!(answers(Counts { unsent: 2, ..Counts::default() }), [Some(true); 2]);
    assert_eq!(answers(Counts { unsent: 200, ..Counts::default() }), [Some(false); 2]);
    assert_eq!(answers(Counts { skipped: 1, ..Counts::default() }), [Some(false); 2]);
}

#[test]
fn a_percentile_needs_ten_samples_beyond_it() {
    let answer = |count| met("p99.9<5ms", &run_of(&[(1, count)], Counts::default()));
    assert_eq!([9999, 10_000].map(answer), [None, Some(true)]);
}

#[test]
fn a_failure_that_the_client_may_have_caused_is_undecided() {
    let mut run = run_of(&[(1, 1900), (9, 100)], Counts::default());
    run.verdict.client_bound = ClientBound::No;
    let answers = |run: &Run| ["tps>900", "tps>1100", "tps>2k", "p99<5ms"].map(|it| met(it, run));
    assert_eq!(answers(&run), [Some(true), Some(false), Some(false), Some(false)]);

    (run.verdict.client_bound, run.verdict.client_cost_at_most) = (ClientBound::Partly, Some(0.2));
    let (service_ns, lag_loop_ns) = (taking(&[(1, 2000)]), taking(&[(0, 1900), (8, 100)]));
    run.breakdown.open_loop = Some(OpenLoop { service_ns, lag_loop_ns, ..OpenLoop::default() });
    assert_eq!(answers(&run), [Some(true), None, Some(false), None]);

    run.verdict.client_bound = ClientBound::Yes;
    assert_eq!(answers(&run), [Some(true), None, None, None]);
}

#[test]
fn an_unanswered_transaction_may_have_failed() {
    let run = run_of(&[(1, 995)], Counts { failed: 2, unanswered: 3, ..Counts::default() });
    let answers = ["failed<0.1%", "failed<0.3%", "failed<=5"].map(|it| met(it, &run));
    assert_eq!(answers, [Some(false), None, Some(true)]);
}

/// A variant that is 5% slower, give or take 1%, and whose rounds have these counts.
fn slower_variant(condition: &str, counts: Counts) -> Requirement {
    let sample = include_str!("../../samples/format-1/compare.json");
    let mut compare: Compare = serde_json::from_str(sample).unwrap();
    compare.method.comparisons = 1;
    let point = &mut compare.points[0];
    point.sides.truncate(2);
    let round = |tps: f64, counts| {
        let mut latency = Distribution::default();
        latency.record(Nanos::from_secs_f64(1.0 / tps));
        let transactions = Counts { succeeded: 1000, ..counts };
        Round { tps, latency_ns: latency.summary(), transactions, ..Round::default() }
    };
    point.sides[0].rounds = vec![round(1000.0, Counts::default()); 8];
    point.sides[1].rounds =
        [940.0, 960.0].repeat(4).into_iter().map(|it| round(it, counts)).collect();
    point.sides[1].run.verdict.client_bound = ClientBound::No;
    let plan = RequirePlan { conditions: vec![condition.parse().unwrap()] };
    judge_comparison(&plan, point, &compare.method).remove(0)
}

#[test]
fn a_change_is_decided_only_by_its_whole_interval() {
    let judged = |condition| slower_variant(condition, Counts::default());
    let conditions = ["tps>-7%", "tps>-3%", "tps>-5.5%", "p99<+7%", "mean<+3%", "p50<+5%"];
    let expected = [Some(true), Some(false), None, Some(true), Some(false), None];
    assert_eq!(conditions.map(|it| judged(it).met), expected);
    let undecided = judged("tps>-5.5%");
    let rounds = undecided.to_settle.unwrap().units;
    assert!((30..60).contains(&rounds) && undecided.evidence.contains("-T "), "{undecided:?}");
}

#[test]
fn a_variant_cannot_meet_a_latency_by_leaving_work_undone() {
    let answer = |unsent| slower_variant("p99<+7%", Counts { unsent, ..Counts::default() }).met;
    assert_eq!([1, 5, 20].map(answer), [Some(true), None, Some(false)]);
}
