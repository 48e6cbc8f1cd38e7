//! `prove`, on the null server and on PostgreSQL.

use super::{assert_report_repeats, estimate, with_temp_server, words};
use crate::support::{Database, rawbench};

fn arithmetic() -> String {
    "\\set x random_zipfian(1, 1000000, 1.1)\n".repeat(300)
}

#[test]
fn a_client_that_is_the_limit_slows_under_the_handicap() {
    let prove = rawbench(words("prove --null-server -c 8 -j 1 -T 4"));
    let prove = prove.script(arithmetic() + "select 1;").json().run();
    prove.assert_success().assert_stdout_has("Ceiling: on the null server");
    let record = prove.json();
    let [_, change, _] = estimate(&record);
    assert!((-0.75..-0.15).contains(&change) && record["conclusion"] == "slower", "{prove}");
    assert!(record["ceiling_tps"].as_f64().unwrap() > 0.0);
    assert_report_repeats(&prove, "text");
}

/// Between the replies of a server that sleeps for 50 ms, the client's work is next to nothing.
#[test]
fn a_server_that_sleeps_leaves_a_free_client_little_to_gain() {
    let db = Database::new();
    let prove = db.rawbench(words("prove -c 4 -j 1 -T 24 --rounds 8"));
    let prove = prove.script("select pg_sleep(0.05)").json().run();
    let record = prove.assert_success().json();
    let [_, change, _] = estimate(&record);
    assert!(change.abs() < 0.05 && record["conclusion"] != "faster", "{prove}");
    assert!(record["handicap_ns"].as_f64().unwrap() < 1e6, "{prove}");
}

#[test]
fn a_script_that_ends_in_a_pause_is_handicapped_too() {
    let script = arithmetic() + "select 1;\n\\sleep 1 us";
    let prove = rawbench(words("prove --null-server -c 4 -j 1 -T 2 --rounds 2"))
        .script(script)
        .json()
        .run();
    let record = prove.assert_success().json();
    let [normal, handicapped] = ["normal", "handicapped"]
        .map(|side| record[side]["run"]["client"]["cpu_ns_per_transaction"].as_f64().unwrap());
    assert!(handicapped > 1.2 * normal, "{prove}");
}

#[test]
fn under_a_rate_all_clients_share_the_connections_and_each_has_a_whole_record() {
    let line = "prove -S -b select-only -c 60 -R 2000 -T 2 --rounds 2 --warmup 0.1";
    let record = with_temp_server(line).json().run().assert_success().json();
    let figures = "/started_at /warmup/succeeded /lag_ns/mean /open_loop/service_ns/p50 \
                   /scripts/1/share/latency_ns/p50 /rows/statements /series/0/mean_lag_ns";
    for (side, figure) in figures.split(' ').flat_map(|it| [("normal", it), ("handicapped", it)]) {
        let value = record[side]["run"].pointer(figure).and_then(|value| value.as_f64());
        assert!(value > Some(0.0), "{figure} of {side}");
    }
}
