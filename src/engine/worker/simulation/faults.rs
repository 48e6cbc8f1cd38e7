//! Drains, quotas and lost connections in a closed loop.

use std::num::NonZeroU32;

use super::{INSERT, Setting, Simulated, seconds};
use crate::record::WarningCode;
use crate::time::Nanos;

fn codes(simulated: &Simulated) -> Vec<WarningCode> {
    simulated.warnings.iter().map(|warning| warning.code.clone()).collect()
}

#[test]
fn a_silent_server_ends_the_drain_and_its_statements_are_cancelled() {
    let setting = Setting::new(3, Nanos::millis(100), Nanos::secs(5))
        .with(|it| it.server_frozen = seconds(4.0, 1e6));
    let Simulated { measurement, cancelled, .. } = setting.run();
    assert_eq!((measurement.transactions.unanswered, cancelled), (3, 3));
    assert!(measurement.ending.drain_timed_out && measurement.until_drained == Nanos::secs(15));
}

#[test]
fn the_drain_waits_longer_where_latencies_are_long_unless_told_not_to() {
    for (timeout, unanswered) in [(None, 0), (Some(Nanos::secs(10)), 2)] {
        let setting = Setting::new(2, Nanos::secs(40), Nanos::secs(50))
            .with(|it| it.load.drain_timeout = timeout);
        assert_eq!(setting.run().measurement.transactions.unanswered, unanswered);
    }
}

#[test]
fn a_client_that_is_only_asleep_is_no_fault() {
    // The second falls asleep only in the drain.
    for (service_ms, drained_s) in [(1, 2), (3000, 12)] {
        let setting = Setting::new(2, Nanos::millis(service_ms), Nanos::secs(2))
            .with(|it| it.script = format!("{INSERT}\n\\sleep 13 s"));
        let simulated = setting.run();
        assert!(!simulated.measurement.ending.is_faulty() && simulated.cancelled == 0);
        assert_eq!(simulated.measurement.until_drained, Nanos::secs(drained_s));
        assert_eq!(codes(&simulated), [WarningCode::EndedAsleep]);
    }
}

#[test]
fn a_lost_connection_aborts_its_client_or_is_made_again() {
    let mut rng = fastrand::Rng::with_seed(1);
    for seed in 0..40 {
        let (clients, from) = (rng.u32(1..9), rng.f64() * 0.4);
        let setting = Setting::new(clients, Nanos::millis(20), Nanos::NEVER).with(|it| {
            (it.quota, it.load.seed, it.load.reconnect) = (Some(25), seed, seed % 4 > 0);
            it.load.connect_per_transaction = seed % 4 == 3;
            it.load.pipeline = NonZeroU32::new(if seed % 4 == 2 { 6 } else { 1 }).unwrap();
            it.outages = vec![seconds(from, from + rng.f64())];
        });
        let simulated = setting.run();
        let (counts, clients) = (simulated.measurement.transactions, clients as usize);
        match setting.load.reconnect {
            true => {
                assert_eq!((counts.begun, simulated.aborted), (25 * clients as u64, 0), "{seed}")
            }
            false => assert_eq!(
                (counts.unanswered, simulated.aborted),
                (clients as u64, clients),
                "{seed}"
            ),
        }
    }
}

#[test]
fn redialling_gives_up_where_no_time_limit_would_end_it() {
    let setting = Setting::new(2, Nanos::millis(20), Nanos::NEVER).with(|it| {
        (it.quota, it.load.reconnect, it.outages) = (Some(100), true, vec![seconds(1.0, 1e6)]);
    });
    let simulated = setting.run();
    assert_eq!(
        (simulated.aborted, simulated.measurement.until_drained.as_secs_f64().round()),
        (2, 61.0)
    );
}

#[test]
fn clients_that_starve_beside_others_are_warned_of() {
    for (slow_ms, expected) in [(50, vec![]), (5000, vec![WarningCode::ClientsStarved])] {
        let setting = Setting::new(8, Nanos::ZERO, Nanos::secs(3)).with(|it| {
            it.service = Box::new(move |slot| Nanos::millis(if slot < 2 { 10 } else { slow_ms }))
        });
        assert_eq!(codes(&setting.run()), expected);
    }
}
