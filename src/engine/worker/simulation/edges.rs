//! A closed loop's tps, where transactions straddle the window's edges.

use std::num::NonZeroU32;

use super::Setting;
use crate::time::Nanos;

const LATENCIES_MS: [u64; 7] = [1, 37, 330, 1030, 1210, 2300, 3400];

/// Checks that tps is within 1% of the truth, or that its range says otherwise and holds the
/// truth. `setting` gives the load for a service time, and its true tps.
fn worst_error(setting: impl Fn(Nanos, Nanos) -> (Setting, f64)) -> f64 {
    let mut worst: f64 = 0.0;
    for service in LATENCIES_MS.map(Nanos::millis) {
        let length = service.scaled(100.5).min(Nanos::secs(10));
        for warmup in [0.0, 0.07, 0.45].map(|share| length.scaled(share)) {
            let (setting, truth) = setting(service, length);
            let measurement = setting.with(|it| it.warmup = warmup).run().measurement;
            let (tps, edges) = (measurement.tps(), measurement.edges.unwrap());
            let is_warned = edges.doubt_share(measurement.transactions.in_window()) > 0.01;
            let allowed = if is_warned { edges.doubt / length.as_secs_f64() } else { 0.01 * truth };
            assert!(
                (tps - truth).abs() <= allowed * 1.0001,
                "{service:?} after {warmup:?}: {tps}, not {truth}; {edges:?}"
            );
            worst = worst.max((tps / truth - 1.0).abs());
        }
    }
    worst
}

#[test]
fn parallel_sleeps_come_out_right() {
    let error = worst_error(|service, length| {
        (Setting::new(10, service, length), 10.0 / service.as_secs_f64())
    });
    assert!(error < 1e-6, "{error}");
}

#[test]
fn time_queued_in_a_pipeline_is_no_progress() {
    let error = worst_error(|service, length| {
        let setting = Setting::new(3, service, length)
            .with(|it| it.load.pipeline = NonZeroU32::new(8).unwrap());
        (setting, 3.0 / service.as_secs_f64())
    });
    assert!(error < 1e-6, "{error}");
}

#[test]
fn time_behind_a_lock_is_no_progress() {
    let error = worst_error(|service, length| {
        (
            Setting::new(10, service, length).with(|it| it.is_serial = true),
            1.0 / service.as_secs_f64(),
        )
    });
    assert!(error < 1e-6, "{error}");
}

#[test]
fn a_straggler_does_not_dilute_the_others() {
    let error = worst_error(|service, length| {
        let slow = length.scaled(1.6);
        let setting = Setting::new(10, service, length)
            .with(|it| it.service = Box::new(move |slot| if slot == 0 { slow } else { service }));
        (setting, 9.0 / service.as_secs_f64() + 1.0 / slow.as_secs_f64())
    });
    assert!(error < 0.01, "{error}");
}

#[test]
fn a_window_shorter_than_any_transaction_admits_its_doubt() {
    for (is_serial, truth) in [(false, 4.0 / 1.5), (true, 1.0 / 1.5)] {
        let setting = Setting::new(4, Nanos::millis(1500), Nanos::secs(1))
            .with(|it| it.is_serial = is_serial);
        let measurement = setting.run().measurement;
        let doubt = measurement.edges.unwrap().doubt;
        assert!(doubt > 1.0 && (measurement.tps() - truth).abs() <= doubt);
    }
}

#[test]
fn a_schedule_and_compat_keep_plain_counts() {
    let base = || Setting::new(2, Nanos::millis(700), Nanos::secs(2));
    let compat = base().with(|it| it.load.policies = crate::plan::Policies::of(true));
    for setting in [compat, base().with(|it| it.load.rate = Some(2.0))] {
        assert_eq!(setting.run().measurement.edges, None);
    }
}
