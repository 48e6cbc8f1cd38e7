use super::*;
use crate::record::{Compare, Round};

/// Four clients on a server of this version, with the same figures in each of eight rounds but for
/// a little noise.
fn side(version: &str, tps: f64, figures: &[(&str, f64)]) -> Side {
    let sample = include_str!("../../../tests/samples/format-1/later-compare.json");
    let mut side =
        serde_json::from_str::<Compare>(sample).unwrap().points.remove(0).sides.remove(0);
    let run = &mut side.run;
    (run.server.version, run.plan.load.clients) = (version.into(), 4.try_into().unwrap());
    let mut rng = fastrand::Rng::with_seed(tps as u64);
    let mut round = |_| {
        let noisy = |&(name, value): &(&str, f64)| (name.into(), value * (1.0 + 0.01 * rng.f64()));
        Round { tps, per_transaction: figures.iter().map(noisy).collect(), ..Round::default() }
    };
    Side { rounds: (0..8).map(&mut round).collect(), ..side }
}

/// The names of what moved, each cause with a star.
fn listed(baseline: &Side, slower_variant: &Side) -> Vec<String> {
    let moved = moved([&[baseline], &[slower_variant]], Some(Slower::Variant), 1);
    moved.into_iter().map(|it| it.figure + if it.is_cause { "*" } else { "" }).collect()
}

#[test]
fn a_slow_round_does_not_hide_what_moved_in_every_round() {
    let (name, variant) = ("wait_ns:IO:WalSync".into(), vec![6e6, 5e6, 7e6, 40e6, 6e6, 5e6]);
    let figure = PairedFigure { name, kind: Kind::Wait, baseline: vec![0.0; 6], variant };
    let moved = if_moved(&figure, CHANGE_MIN * figure.size(), 20).unwrap();
    assert_eq!(moved.baseline, 0.0);
    let millis = [moved.low, moved.variant, moved.high].map(|ns| (ns / 1e6).round());
    assert_eq!(millis, [1.0, 8.0, 50.0]);
}

#[test]
fn a_wait_that_was_only_renamed_or_split_is_no_cause() {
    let old = [("wait_ns:IO:WALSync", 2e6), ("wait_ns:IO:DataFileRead", 2e6)];
    let new = |sync_ns| {
        let reads = [("wait_ns:IO:AioIoCompletion", 1.5e6), ("wait_ns:IO:DataFileRead", 0.5e6)];
        [&reads[..], &[("wait_ns:IO:WalSync", sync_ns)]].concat()
    };
    let old = side("15.8 (Debian)", 1000.0, &old);
    assert_eq!(listed(&old, &side("18.1", 999.0, &new(2e6))), [""; 0]);
    assert_eq!(listed(&old, &side("19devel", 500.0, &new(6e6))), ["wait_ns:IO:WalSync*"]);
}

#[test]
fn what_was_not_measured_alike_is_not_listed() {
    let local = [
        ("backend_cpu_ns", 3e4),
        ("blks_hit", 4.0),
        ("wait_ns:Client:ClientRead", 2e4),
        ("wait_ns:waiting for a CPU", 5e4),
    ];
    let local = side("18.1", 40_000.0, &local);
    let remote = [("blks_hit", 4.0), ("wait_ns:Client:ClientRead", 6e4), ("wait_ns:CPU", 5e4)];
    assert_eq!(listed(&local, &side("18.1", 36_000.0, &remote)), [""; 0]);
    assert_eq!(listed(&local, &side("18.1", 20_000.0, &[])), [""; 0]);

    // Version 11 shows no event while it flushes the WAL.
    let old = side("11.5", 1000.0, &[("wait_ns:CPU", 4e6)]);
    let new = side("12.5", 999.0, &[("wait_ns:CPU", 1e6), ("wait_ns:IO:WALSync", 3e6)]);
    assert_eq!(listed(&old, &new), [""; 0]);
}

#[test]
fn a_turn_without_a_sample_does_not_hide_the_waits_of_the_others() {
    let fast = side("18.1", 4000.0, &[("blks_hit", 4.0), ("wait_ns:Timeout:PgSleep", 1e6)]);
    let slow = [("blks_hit", 4.0), ("wait_ns:Timeout:PgSleep", 1e6), ("wait_ns:Lock:tuple", 3e6)];
    let mut slow = side("18.1", 1000.0, &slow);
    slow.rounds[2].per_transaction.retain(|name, _| name == "blks_hit");
    assert_eq!(listed(&fast, &slow), ["wait_ns:Lock:tuple*"]);
}

#[test]
fn a_figure_that_one_build_lacks_is_not_halved() {
    let with = |figures| side("18.1", 1000.0, figures);
    let (whole, partial) =
        (with(&[("blks_hit", 4.0), ("wal_fpi", 1.0)]), with(&[("wal_fpi", 1.0)]));
    assert_eq!(moved([&[&whole, &whole], &[&whole, &partial]], None, 1), []);
}

#[test]
fn the_wait_for_the_wal_leads_and_the_images_that_a_faster_run_saves_come_last() {
    let fast = [
        ("wait_ns:Client:ClientRead", 2e5),
        ("wal_fpi", 0.0),
        ("wal_bytes", 300.0),
        ("blks_hit", 9.0),
    ];
    let fast = side("18.1", 20_000.0, &fast);
    let slow = [
        ("wait_ns:Client:ClientRead", 2e5),
        ("wait_ns:IO:WalSync", 1.4e6),
        ("wait_ns:LWLock:WALWrite", 2.4e6),
        ("wal_fpi", 0.4),
        ("wal_bytes", 3300.0),
        ("blks_hit", 10.0),
    ];
    assert_eq!(
        listed(&fast, &side("18.1", 1000.0, &slow)),
        ["wait_ns:LWLock:WALWrite*", "wait_ns:IO:WalSync*", "blks_hit", "wal_bytes", "wal_fpi"]
    );
}

#[test]
fn cpu_time_leads_the_queueing_that_it_causes_and_new_work_leads_both() {
    let with = |cpu_ns: f64, temp_bytes| {
        let figures = [
            ("backend_cpu_ns", cpu_ns),
            ("wait_ns:waiting for a CPU", 7.0 * cpu_ns),
            ("temp_bytes", temp_bytes),
        ];
        side("18.1", 0.5e9 / cpu_ns, &figures)
    };
    let by_time = ["backend_cpu_ns*", "wait_ns:waiting for a CPU"];
    assert_eq!(listed(&with(4e4, 0.0), &with(8e4, 0.0)), by_time);
    assert_eq!(listed(&with(4e4, 0.0), &with(8e4, 1e5)), [&["temp_bytes*"], &by_time[..]].concat());
    // What the faster side has more of explains nothing.
    assert_eq!(listed(&with(4e4, 1e5), &with(8e4, 0.0)), [&by_time[..], &["temp_bytes"]].concat());
}
