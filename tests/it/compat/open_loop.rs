//! `-R`: the schedule waits for nobody.

use std::time::{Duration, Instant};

use super::{count, words};
use crate::support::rawbench;

#[test]
fn a_rate_far_above_capacity_ends_on_time_and_accounts_for_every_arrival() {
    let cases = ["", "-L 50", "--pipeline 8", "-L 50 -l --sampling-rate 0.001"];
    let began = Instant::now();
    let runs = cases.map(|options| {
        let program = rawbench(words("--null-server -S -c 2 -j 1 -T 1 -R 1e8"));
        (options, program.args(words(options)).json().spawn())
    });
    for (options, running) in runs {
        let output = running.wait();
        let result = output.assert_success().json();
        let [succeeded, skipped, unsent] =
            ["succeeded", "skipped", "unsent"].map(|n| count(&result, n));
        assert!((99_000_000..101_000_000).contains(&(succeeded + skipped + unsent)), "{output}");
        assert_eq!(result["elapsed_s"], 1.0);
        if options.contains("-L") {
            output.assert_stdout_has(&format!("number of transactions skipped: {skipped} "));
        } else {
            output
                .assert_stdout_has(&format!("never sent: {unsent} "))
                .assert_stdout_has("lower bounds");
        }
    }
    // Working off the backlog would take many minutes.
    assert!(began.elapsed() < Duration::from_secs(60));
}

#[test]
fn the_backlog_of_the_warm_up_is_not_the_windows() {
    let options = "--null-server -S -T 1 --warmup 1 -R 1e8";
    let result = rawbench(words(options)).json().run().assert_success().json();
    for part in ["warmup", "transactions"] {
        let unsent = result[part]["unsent"].as_f64().unwrap();
        assert!((0.9e8..1.1e8).contains(&unsent), "{part}: {unsent}");
    }
}

#[test]
fn loops_share_the_rate_by_their_clients() {
    let options = "--null-server -S -c 3 -j 2 -T 2 -R 600 --random-seed 1";
    let result = rawbench(words(options)).json().run().assert_success().json();
    for figures in result["client"]["loops"].as_array().unwrap() {
        let each = figures["transactions"].as_f64().unwrap() / figures["clients"].as_f64().unwrap();
        assert!((330.0..470.0).contains(&each), "{figures}");
    }
}

#[test]
fn scripts_share_a_skipped_backlog_by_weight() {
    let options = "--null-server -b select@3 -b select@0 -b select -T 1 -R 1e7 -L 50";
    let result = rawbench(words(options)).json().run().assert_success().json();
    let [heavy, unused, light] =
        [0, 1, 2].map(|n| count(&result["scripts"][n]["share"], "skipped"));
    assert_eq!((heavy + light, unused), (count(&result, "skipped"), 0));
    assert!((2.9..3.1).contains(&(heavy as f64 / light as f64)), "{heavy} {light}");
}
