use std::collections::BTreeMap;

use super::super::{Experiment, compare};
use super::stand_in::{DrivenTurn, StandIn};
use super::{assert_says, parse, report, silent};
use crate::analysis::comparisons;
use crate::record::WarningCode;
use crate::record::{Alternation, ClientBound, Compare, Conclusion, Record, Unit};
use crate::sys::topology::Cpu;
use crate::time::Nanos;

pub const TWO: &str = "--variant a= --variant b= --random-seed 1";

pub fn run(options: &str, stand_in: &mut StandIn) -> Compare {
    run_with(options, stand_in, vec![None; 8])
}

/// On four CPUs. Only `-S` is taken for read-only.
pub fn run_with(options: &str, stand_in: &mut StandIn, instances: Vec<Option<u32>>) -> Compare {
    let Experiment::Compare(plan) = parse(&format!("compare {options}")) else { unreachable!() };
    let plan = &plan[0];
    let (mut schedule, overruled) = compare::schedule(plan, !options.contains("-S"));
    schedule.instances = instances;
    schedule.cpus = (0..4).map(Cpu::plain).collect();
    let mut compare = compare::measure(stand_in, plan, &schedule, &mut silent()).0;
    compare.warnings.extend(overruled);
    compare
}

fn text(compare: Compare) -> String {
    report(Record::Compare(compare.into()))
}

pub fn steady<const N: usize>(tps: [f64; N]) -> StandIn<'static> {
    StandIn::new(move |turn| tps[turn.side])
}

#[test]
fn each_variant_is_judged_against_the_first() {
    let options = format!("-S -T 3 {TWO} --variant c= --variant d= -c 1,4");
    let compare = run(&options, &mut steady([1e6, 1.03e6, 0.9e6, 1.005e6]));
    let conclusions: Vec<_> = compare.points[1].comparisons.iter().map(|c| c.conclusion).collect();
    assert_eq!(conclusions, [Conclusion::Faster, Conclusion::Slower, Conclusion::Same]);
    let backend_cpu = compare.points[0].comparisons[1].backend_cpu.unwrap();
    assert!((backend_cpu.change - 1.0 / 9.0).abs() < 1e-3, "{backend_cpu:?}");
    let text = text(compare);
    assert_says(&text, "+3.00% +3.00% to +3.00% faster");
    assert_says(&text, "widened for 6 comparisons");
}

#[test]
fn a_kept_rate_points_to_the_latencies() {
    let mut stand_in = steady([100.0; 2]);
    stand_in.latency = Some(Nanos::millis(1));
    let text = text(run(&format!("-S -R 100 {TWO}"), &mut stand_in));
    assert_says(&text, "same (rate-bound)");
    assert_says(&text, "p50 +0.00% (+0.00% to +0.00%)");
}

#[test]
fn writes_and_rates_get_long_blocks_one_side_at_a_time() {
    for options in ["-N", "-S -R 100"] {
        let mut stand_in = steady([100.0; 2]);
        let compare = run(&format!("{options} {TWO}"), &mut stand_in);
        assert_eq!(compare.method.alternation, Alternation::Blocks);
        assert!(stand_in.opened.iter().all(|sides| sides.len() == 1));
        let firsts = stand_in.opened.iter().step_by(2);
        assert_eq!(firsts.filter(|sides| sides[0] == 0).count(), 3);
        assert_says(&text(compare), "long blocks of 5 s in balanced random order");
    }
}

#[test]
fn a_round_warms_until_the_faults_have_died_down() {
    let mut stand_in = steady([3e4; 2]);
    stand_in.faults = |transactions| (5e3 * -(transactions as f64 / -5e3).exp_m1()) as u64;
    let compare = run(&format!("-S -T 1 {TWO}"), &mut stand_in);
    for round in compare.points[0].sides.iter().flat_map(|side| &side.rounds) {
        assert!(round.backend.unwrap().page_faults < 0.005, "{round:?}");
    }
    assert_eq!(compare.warnings, []);

    let compare = run(&format!("-S -T 1 {TWO} --warmup 0"), &mut stand_in);
    assert_eq!(compare.warnings[0].code, WarningCode::FaultsUnsettled);
}

#[test]
fn faults_that_the_queries_cause_do_not_prolong_the_warm_up() {
    let mut stand_in = steady([3e4; 2]);
    stand_in.faults = |transactions| 2 * transactions;
    run(&format!("-S -T 1 {TWO}"), &mut stand_in);
    assert!(stand_in.turns.iter().all(|turn| turn.length < Nanos::secs(1)));
}

#[test]
fn a_repeated_name_makes_the_build_the_unit() {
    let options = format!("-S -T 2 {TWO} --variant a= --variant b=");
    let compare = run(&options, &mut steady([1e6, 1.035e6, 1.01e6, 1.02e6]));
    let [comparison] = &compare.points[0].comparisons[..] else { panic!("{compare:?}") };
    assert_eq!((comparison.unit, comparison.conclusion), (Unit::Build, Conclusion::Inconclusive));
    assert_says(&text(compare), "builds of each side");
}

#[test]
fn a_client_that_is_the_limit_is_flagged() {
    let flagged = |client_bound| {
        let mut stand_in = steady([1e5; 2]);
        stand_in.verdict.client_bound = client_bound;
        stand_in.verdict.client_cost_at_most = Some(0.3);
        text(run(&format!("-S -T 1 {TWO}"), &mut stand_in))
    };
    assert_says(&flagged(ClientBound::Yes), "same (client-bound)");
    assert_says(&flagged(ClientBound::Partly), "by up to 30% at -c 1");
    assert!(!flagged(ClientBound::No).contains("The client"));

    let mut unbounded = steady([1e5; 2]);
    unbounded.verdict.client_bound = ClientBound::Partly;
    unbounded.verdict.client_cost_at_most = Some(1.0);
    let text = text(run(&format!("-S -T 1 -c 1,2 {TWO}"), &mut unbounded));
    assert_says(&text, "by an unknown amount at -c 1, at -c 2.");
}

#[test]
fn an_interruption_keeps_the_finished_points() {
    let mut stand_in = steady([1e5; 2]);
    stand_in.interrupt_at_clients = Some(4);
    let compare = run(&format!("-S -T 1 -c 1,2,4,8 {TWO}"), &mut stand_in);
    assert_eq!((compare.points.len(), compare.method.comparisons), (2, 4));
    assert_says(&text(compare), "Stopped early: interrupted by SIGINT.");
}

#[test]
fn a_side_that_completes_nothing_stops_the_comparison() {
    let compare = run(&format!("-N {TWO}"), &mut steady([100.0, 0.0]));
    assert_says(&compare.stopped.unwrap(), "no transaction of b succeeded");
}

#[test]
fn a_late_interruption_keeps_the_finished_rounds_and_concludes_nothing() {
    for (options, round) in [("-S -T 4", 3), ("-N -T 4", 3), ("-S -T 4", 1)] {
        let mut stand_in = steady([1e5, 2e5]);
        stand_in.interrupt_at_round = Some(round);
        let compare = run(&format!("{options} --rounds 6 {TWO}"), &mut stand_in);
        let [point] = &compare.points[..] else { panic!("{compare:?}") };
        assert!(point.incomplete && point.sides.iter().all(|it| it.rounds.len() == round as usize));
        assert!(point.comparisons.iter().all(|one| one.conclusion == Conclusion::Inconclusive));
        assert!((point.sides[1].run.tps / 2e5 - 1.0).abs() < 1e-3);
    }
}

#[test]
fn under_a_rate_the_latencies_get_conclusions() {
    let mut stand_in = steady([100.0; 2]);
    stand_in.latency = Some(Nanos::millis(1));
    let mut compare = run(&format!("-S -R 100 {TWO}"), &mut stand_in);
    let point = &mut compare.points[0];
    for round in point.sides[1].rounds.iter_mut() {
        round.p50_ns = Some(Nanos::micros(1390));
    }
    let one = &comparisons(point, &compare.method)[0];
    assert!(one.rate_bound);
    assert_eq!(
        [one.p50_conclusion, one.p99_conclusion],
        [Conclusion::Slower, Conclusion::Same].map(Some)
    );
}

#[test]
fn an_interval_claims_no_more_than_the_windows_resolve() {
    let mut compare = run(&format!("-N {TWO}"), &mut steady([100.0, 103.0]));
    let point = &mut compare.points[0];
    point
        .sides
        .iter_mut()
        .flat_map(|side| &mut side.rounds)
        .for_each(|round| round.tps_doubt = 0.1);
    let one = &comparisons(point, &compare.method)[0];
    assert!(
        one.tps.low < -0.15 && one.tps.high > 0.25 && one.conclusion == Conclusion::Inconclusive
    );
}

#[test]
fn rounds_in_two_levels_are_warned_of() {
    let codes = |tps: fn(u32) -> f64| {
        let compare =
            run(&format!("-N --rounds 8 {TWO}"), &mut StandIn::new(|turn| tps(turn.round)));
        Vec::from_iter(compare.warnings.into_iter().map(|warning| warning.code))
    };
    assert_eq!(
        codes(|round| [860.0, 1500.0, 870.0][round as usize % 3]),
        [WarningCode::RoundLevels]
    );
    assert_eq!(codes(|round| 860.0 + 90.0 * f64::from(round)), []);
}

#[test]
fn each_value_and_idle_count_makes_a_point() {
    let compare =
        run(&format!("-S -T 1 --each rows=10,100 --idle 0,50 {TWO}"), &mut steady([1e5; 2]));
    let points: Vec<_> = compare.points.iter().map(|it| it.point.to_string()).collect();
    assert_eq!(
        points,
        [
            "-c 1 -D rows=10",
            "-c 1 --idle 50 -D rows=10",
            "-c 1 -D rows=100",
            "-c 1 --idle 50 -D rows=100"
        ]
    );
}

/// Rounds that scatter by 2% around a change, the same for every turn of a round.
fn scattered(seed: u64, change: f64) -> StandIn<'static> {
    StandIn::new(move |turn| {
        let mut rng =
            fastrand::Rng::with_seed(seed << 16 | u64::from(turn.round) << 1 | turn.side as u64);
        let noise = 0.02 * ((0..12).map(|_| rng.f64()).sum::<f64>() - 6.0);
        1e5 * (1.0 + change * turn.side as f64) * noise.exp()
    })
}

#[test]
fn stopping_early_settles_a_tenth_in_a_third_of_the_time() {
    let compare =
        run(&format!("-S --stop-early --warmup 0 --method blocks {TWO}"), &mut scattered(1, 0.1));
    let point = &compare.points[0];
    assert!(point.stopped_early && point.comparisons[0].conclusion == Conclusion::Faster);
    assert!(
        compare.method.rounds >= 32
            && 3 * point.sides[0].rounds.len() <= compare.method.rounds as usize + 4
    );
    let short = run(&format!("-S --stop-early --rounds 6 {TWO}"), &mut scattered(1, 0.1));
    assert_eq!(short.warnings[0].code, WarningCode::TooFewRounds);
}

#[test]
fn equal_variants_list_no_cause_and_a_planted_one_comes_first() {
    fn figures(turn: &DrivenTurn, spill: f64) -> BTreeMap<String, f64> {
        let mut rng = fastrand::Rng::with_seed(
            (turn.point.clients as u64) << 20 | u64::from(turn.round) << 1 | turn.side as u64,
        );
        let spill = spill * turn.side as f64;
        let means = [("blks_hit", 4.0 + spill / 5e4), ("wal_records", 2.0), ("temp_bytes", spill)];
        means.map(|(name, mean)| (name.into(), mean * (0.8 + 0.2 * (rng.f64() + rng.f64())))).into()
    }
    let clients: Vec<_> = (1..=40).map(|count| count.to_string()).collect();
    let listing = clients.iter().filter(|clients| {
        let mut stand_in = steady([1e5; 2]);
        stand_in.counters = |turn| figures(turn, 0.0);
        !run(&format!("-N --warmup 0 -c {clients} {TWO}"), &mut stand_in).points[0].comparisons[0]
            .causes
            .is_empty()
    });
    assert!(listing.count() <= 2);

    let mut stand_in = steady([1e5; 2]);
    stand_in.counters = |turn| figures(turn, 5e4);
    let compare = run(&format!("-S -T 6 {TWO}"), &mut stand_in);
    let names: Vec<_> =
        compare.points[0].comparisons[0].causes.iter().map(|it| &it.figure).collect();
    assert_eq!(names, ["temp_bytes", "blks_hit"]);
}
