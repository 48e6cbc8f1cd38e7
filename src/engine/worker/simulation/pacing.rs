//! The open loop.

use std::num::NonZeroU32;

use super::{Setting, is_within_chance, seconds};
use crate::plan::Stages;
use crate::record::{Counts, OpenLoop};
use crate::time::Nanos;

fn at_rate(rate: f64, clients: u32, service: Nanos, length_s: u64) -> Setting {
    Setting::new(clients, service, Nanos::secs(length_s)).with(|it| it.load.rate = Some(rate))
}

#[test]
fn an_hour_with_outages_and_retries_accounts_for_every_arrival() {
    for (seed, depth, connects) in [(1, 1, false), (2, 4, false), (3, 1, true)] {
        let setting = at_rate(2.0, 12, Nanos::millis(900), 3600).with(|it| {
            (it.load.seed, it.load.reconnect, it.load.connect_per_transaction) =
                (seed, true, connects);
            (it.load.pipeline, it.load.max_tries) =
                (NonZeroU32::new(depth).unwrap(), NonZeroU32::new(3));
            (it.warmup, it.error_rate) = (Nanos::secs(60), 0.05);
            it.outages =
                vec![seconds(58.0, 63.0), seconds(1000.0, 1010.0), seconds(3655.0, 3700.0)];
        });
        let simulated = setting.run();
        let (counts, outages) =
            (simulated.measurement.transactions, &simulated.measurement.outages);
        assert!(is_within_chance(counts.begun + counts.unsent, 7200.0), "{counts:?}");
        assert!(
            counts.retried > 0 && counts.unanswered > 0 && simulated.aborted == 0,
            "{counts:?}"
        );
        // Under -C only a transaction finds out that the server is gone.
        let lengths: Vec<_> = outages.iter().map(|outage| outage.length_ns.as_secs_f64()).collect();
        assert!(lengths.len() == 3 && (8.0..10.1).contains(&lengths[1]), "{lengths:?}");
    }
}

fn longest_lags(setting: &Setting) -> (Nanos, Nanos, Nanos) {
    let measurement = setting.run().measurement;
    let OpenLoop { service_ns, lag_busy_ns, lag_loop_ns } =
        measurement.breakdown.open_loop.unwrap();
    assert!(service_ns.quantile(0.99) < Some(Nanos::millis(2)));
    let [busy, late] = [lag_busy_ns, lag_loop_ns].map(|it| it.quantile(0.99).unwrap());
    (measurement.latency.quantile(0.99).unwrap(), busy, late)
}

#[test]
fn a_frozen_server_shows_in_the_tail() {
    let setting =
        at_rate(200.0, 1, Nanos::millis(1), 10).with(|it| it.server_frozen = seconds(4.0, 5.0));
    let (p99, busy, late) = longest_lags(&setting);
    // One transaction was slow on the server. The others show only because they were due.
    assert!(p99 > Nanos::millis(850) && busy > Nanos::millis(850) && late == Nanos::ZERO);
}

#[test]
fn a_frozen_client_blames_itself_whether_or_not_a_connection_was_free() {
    for (clients, rate) in [(4, 200.0), (1, 600.0)] {
        for from in [4.0, 4.001, 4.002, 4.003] {
            let setting = at_rate(rate, clients, Nanos::millis(1), 8)
                .with(|it| it.client_frozen = seconds(from, 5.0));
            let (p99, busy, late) = longest_lags(&setting);
            assert!(p99 > Nanos::millis(850) && late > Nanos::millis(850), "{late:?}");
            assert!(busy < Nanos::millis(30), "{busy:?}");
        }
    }
}

#[test]
fn an_overload_is_skipped_or_left_unsent_and_the_warm_ups_stays_there() {
    for limit in [None, Some(Nanos::millis(50))] {
        let setting = at_rate(1e7, 2, Nanos::millis(10), 5)
            .with(|it| (it.warmup, it.load.latency_limit) = (Nanos::secs(2), limit));
        let measurement = setting.run().measurement;
        let arrivals = |counts: Counts| (counts.begun + counts.unsent) as f64 / 1e7;
        let (warmup, counts) = (measurement.warmup, measurement.transactions);
        // The last 50 ms of the warm-up go on into the window.
        assert!((arrivals(warmup) - 1.95).abs() < 0.02 && (arrivals(counts) - 5.05).abs() < 0.02);
        assert_eq!((counts.in_window(), counts.skipped > counts.unsent), (1000, limit.is_some()));
    }
}

#[test]
fn each_stage_has_its_own_arrivals_and_latency() {
    let shapes = [(20.0, 20.0), (0.0, 0.0), (0.0, 100.0), (1e7, 1e7), (0.0, 0.0)];
    let stages = Stages::new(shapes.map(|(from, to)| (from, to, Nanos::secs(10))));
    let setting =
        at_rate(stages.mean_tps(), 2, Nanos::millis(10), 50).with(|it| it.load.stages = stages);
    let measurement = setting.run().measurement;
    let figures = &measurement.breakdown.stages;
    for stage in figures {
        let Counts { begun, unsent, .. } = stage.transactions;
        assert!(
            is_within_chance(begun + unsent, 10.0 * stage.offered.mean_tps()),
            "{:?}",
            stage.transactions
        );
    }
    // The spike's backlog is still being delivered in the pause after it.
    let [calm, _, _, spike, pause] = &figures[..] else { panic!() };
    assert!(
        [spike, pause].iter().all(|it| (it.delivered_tps(measurement.window) - 200.0).abs() < 0.5)
    );
    assert!(
        calm.latency_ns.quantile(0.5) < Some(Nanos::millis(11))
            && spike.latency_ns.quantile(0.5) > Some(Nanos::secs(9))
    );
    let begun: u64 = figures.iter().map(|stage| stage.transactions.begun).sum();
    assert_eq!(begun, measurement.transactions.begun);
}
