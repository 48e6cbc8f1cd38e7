//! How short turns divide the time, and what they conclude on a noisy machine.

use super::compare::{TWO, run, run_with, steady};
use super::stand_in::{DrivenTurn, StandIn};
use crate::experiment::Executor;
use crate::plan::PinBackends;
use crate::record::{Alternation, Compare, Comparison, Conclusion, WarningCode};
use crate::time::Nanos;

fn first(compare: &Compare) -> &Comparison {
    &compare.points[0].comparisons[0]
}

fn rounds(compare: &Compare) -> usize {
    compare.points[0].sides[0].rounds.len()
}

fn normal(rng: &mut fastrand::Rng) -> f64 {
    (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0
}

/// A machine that drifts by 20%, and stalls one turn in a hundred for up to 5 ms. Each round's
/// processes have their luck, with a deviation of 0.5% each.
fn noisy(seed: u64, change: f64) -> StandIn<'static> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let luck: Vec<_> = (0..400).map(|_| 0.005 * normal(&mut rng)).collect();
    let (phase, mut stalls) = (7.0 * rng.f64(), rng.fork());
    let mut stand_in = StandIn::new(move |turn| {
        let drift = 0.2 * (phase + turn.start.as_secs_f64()).sin();
        let noise = drift + luck[2 * turn.round as usize + turn.side] + 0.05 * (rng.f64() - 0.5);
        2e4 * (1.0 + change * turn.side as f64) * noise.exp()
    });
    stand_in.stall =
        Box::new(move |_| Nanos::micros(stalls.u64(..5000) * u64::from(stalls.f64() < 0.01)));
    stand_in
}

#[test]
fn a_turn_holds_a_dozen_latencies_of_the_slower_side() {
    for (tps, turn) in [(1e5, Nanos::millis(2)), (500.0, Nanos::millis(24))] {
        let compare = run(&format!("-S -T 4 --rounds 4 {TWO}"), &mut steady([1e5, tps]));
        assert_eq!(compare.points[0].slice_ns, turn);
        assert!(compare.points[0].sides.iter().all(|side| side.run.series.len() == 4));
    }
}

#[test]
fn the_rounds_are_as_many_as_their_overhead_allows() {
    // The warm-up adds 12 ms to each. Half of -T may go to them, but four rounds are the least.
    for (overhead_ms, expected, longest_s) in
        [(90, 200, 72), (470, 60, 72), (3000, 8, 75), (10_000, 4, 100)]
    {
        let mut stand_in = steady([1e4; 2]);
        stand_in.overhead = Nanos::millis(overhead_ms);
        let compare = run(&format!("-S -T 60 {TWO}"), &mut stand_in);
        assert_eq!(rounds(&compare), expected);
        assert!((Nanos::secs(60)..Nanos::secs(longest_s)).contains(&stand_in.elapsed()));
    }
}

#[test]
fn slow_transactions_shorten_the_turns_before_they_exceed_the_time() {
    let mut stand_in = steady([2.0; 2]);
    stand_in.latency = Some(Nanos::millis(500));
    let compare = run(&format!("-S -T 60 {TWO} --warmup 0"), &mut stand_in);
    assert_eq!(rounds(&compare), 4);
    // A dozen latencies would be 6 s. Two turns of this length fill a side's 7.3 s of a round.
    assert_eq!(compare.points[0].slice_ns, Nanos::millis(2120));
}

#[test]
fn the_interval_covers_the_truth_and_equals_seldom_have_a_winner() {
    const TRIALS: u64 = 200;
    let (mut winners, mut widths) = (0, Vec::new());
    for seed in 0..TRIALS {
        let options = format!("-S -T 2 --rounds 8 --margin 0 {TWO} --random-seed {seed}");
        let compare = run(&options, &mut noisy(seed, 0.0));
        winners += u32::from(first(&compare).conclusion != Conclusion::Inconclusive);
        widths.push(first(&compare).tps.high - first(&compare).tps.low);
    }
    // At a risk of 5%, more than 16 of 200 happens once in 40 such tests.
    assert!(winners <= 16, "{winners} of {TRIALS}");
    widths.sort_by(f64::total_cmp);
    assert!(widths[widths.len() / 2] < 0.02, "the drift did not cancel: {widths:?}");
}

#[test]
fn the_machines_stalls_do_not_blunt_the_answer() {
    let compare = run(&format!("-S -T 60 {TWO}"), &mut noisy(1, -0.01));
    let Comparison { tps, conclusion, stalls, within_rounds, .. } = first(&compare);
    assert!(tps.low < -0.01 && -0.01 < tps.high && tps.high - tps.low < 0.005, "{tps:?}");
    assert_eq!((*conclusion, stalls.unwrap().are_one_sided), (Conclusion::Slower, false));
    assert!(within_rounds.unwrap() < 0.3, "the doubt is the processes' luck: {within_rounds:?}");
}

/// The variant stops for 30 ms after this much of its own time, on a machine that stalls too.
fn stalling(period: Nanos) -> StandIn<'static> {
    let (mut stand_in, mut own_time) = (noisy(2, 0.0), Nanos::ZERO);
    let mut machine = stand_in.stall;
    stand_in.stall = Box::new(move |turn: &DrivenTurn| {
        own_time += turn.length.scaled(turn.side as f64);
        let own = if own_time >= period { Nanos::millis(30) } else { Nanos::ZERO };
        own_time.0 %= period.0;
        own + machine(turn)
    });
    stand_in
}

#[test]
fn a_servers_own_rare_stalls_count() {
    let compare = run(&format!("-S -T 60 {TWO}"), &mut stalling(Nanos::secs(1)));
    let Comparison { tps, conclusion, stalls, .. } = first(&compare);
    assert_eq!((*conclusion, stalls.unwrap().are_one_sided), (Conclusion::Slower, true));
    assert!((tps.change + 0.029).abs() < 0.005, "{tps:?}");
}

#[test]
fn stalls_too_few_to_attribute_leave_the_answer_open() {
    let compare = run(&format!("-S -T 6 --rounds 20 {TWO}"), &mut stalling(Nanos::secs(1)));
    let Comparison { tps, conclusion, stalls, .. } = first(&compare);
    let stalls = stalls.unwrap();
    assert_eq!((*conclusion, stalls.are_one_sided), (Conclusion::Inconclusive, false));
    assert!(tps.low == stalls.change_with && tps.change == stalls.change_without, "{stalls:?}");
}

#[test]
fn stopping_early_settles_three_percent_in_a_quarter_of_the_time() {
    let mut stand_in = noisy(3, -0.03);
    let compare = run(&format!("-S -T 60 --stop-early {TWO}"), &mut stand_in);
    assert!(compare.points[0].stopped_early && first(&compare).conclusion == Conclusion::Slower);
    assert!(stand_in.elapsed() < Nanos::secs(12), "{:?}", stand_in.elapsed());
}

#[test]
fn two_running_servers_must_differ_by_more_than_their_luck() {
    let conclusion = |tps, instances: [u32; 2]| {
        let options = format!("-S -T 2 {TWO} --require 'tps>-2.5%'");
        let compare = run_with(&options, &mut steady([1e5, tps]), instances.map(Some).into());
        (first(&compare).conclusion, compare.requirements[0].met)
    };
    assert_eq!(conclusion(0.986e5, [0, 0]), (Conclusion::Slower, Some(true)));
    assert_eq!(conclusion(0.986e5, [0, 1]), (Conclusion::Inconclusive, None));
    assert_eq!(conclusion(0.95e5, [0, 1]), (Conclusion::Slower, Some(false)));
    assert_eq!(conclusion(1e5, [0, 1]), (Conclusion::Same, Some(true)));
}

#[test]
#[cfg(target_os = "linux")]
fn only_throwaway_servers_are_pinned_and_in_the_way_that_was_faster() {
    let placements = |options: &str, faster| {
        let mut stand_in =
            StandIn::new(|turn| if turn.placement == Some(faster) { 2e4 } else { 1e4 });
        run(&format!("-S -T 1 {TWO} {options}"), &mut stand_in);
        let mut counted: Vec<_> =
            stand_in.turns.iter().filter(|it| it.counts).map(|it| it.placement).collect();
        counted.dedup();
        counted
    };
    for faster in [PinBackends::Together, PinBackends::Apart] {
        assert_eq!(placements("--temp-server", faster), [Some(faster)]);
    }
    for options in
        ["", "--temp-server --pin-backends none", "--temp-server -j 2", "--temp-server -C"]
    {
        assert_eq!(placements(options, PinBackends::Apart), [None], "{options}");
    }
}

#[test]
fn long_turns_are_kept_where_short_ones_would_mislead() {
    let method = |options: &str| {
        let compare = run(&format!("{options} -T 1 --variant a="), &mut steady([1e4; 2]));
        let is_overruled = compare.warnings.iter().any(|it| it.code == WarningCode::NoSlices);
        (compare.method.alternation, is_overruled)
    };
    let (slices, blocks) = ((Alternation::Slices, false), (Alternation::Blocks, false));
    assert_eq!(method("-N --variant b="), blocks);
    assert_eq!(method("-S --variant 'b=-c 50'"), blocks);
    assert_eq!(method("-S --variant 'b=--idle 50'"), blocks);
    assert_eq!(method("-S --variant 'b=--idle 50' --method slices"), (Alternation::Blocks, true));
    assert_eq!(method("-S --temp-server --variant 'b=--idle 50'"), slices);
    assert_eq!(method("-S --temp-server --variant 'b=-R 50'"), blocks);
}

#[test]
#[cfg(target_os = "linux")]
fn no_placement_confines_a_variant_to_the_loops_of_one_with_fewer_clients() {
    use crate::experiment::{SidePlan, placement};
    use crate::job::Job;
    use crate::sys::topology::Cpu;

    let line = ["rawbench", "-S", "--temp-server"].map(Into::into);
    let Ok(Job::Run(plan)) = crate::cli::parse(line.into()).job else { panic!("not a run") };
    let (sides, cpus) = ([SidePlan::lone(*plan)], Vec::from_iter((0..8).map(Cpu::plain)));
    let count = |clients: [u32; 2]| placement::candidates(&sides, &clients, &cpus).len();
    assert_eq!([[8, 64], [2, 64], [1, 64]].map(count), [2, 1, 0]);
}
