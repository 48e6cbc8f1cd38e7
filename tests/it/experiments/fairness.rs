//! A comparison's answer is about the variants, whatever happens to the measurement.

use nix::sys::signal::Signal;

use super::{estimate, first_comparison, words};
use crate::support::{Database, eventually, rawbench};

#[test]
fn slow_transactions_are_not_rounded_to_the_same_tps() {
    let db = Database::new();
    db.execute("create table c (v int)");
    let line = "compare -c 4 -T 16 --rounds 4 --warmup 0 \
                --variant 'old=-D s=0.605' --variant 'new=-D s=0.535'";
    let compare = db.rawbench(words(line)).script("insert into c select 1 from pg_sleep(:s)");
    let compare = compare.json().run();
    let [low, change, high] = estimate(&first_comparison(compare.assert_success()));
    // The truth is +13%. Three whole transactions fit into a turn of either.
    assert!((0.08..0.18).contains(&change) && low < high, "{compare}");
}

#[test]
fn a_difference_in_query_mode_is_shown_unless_it_was_asked_for() {
    let compare = |shared: &str| {
        let line = format!(
            "compare --null-server -T 1 --rounds 2 --warmup 0 {shared} \
             --variant a=-S --variant 'b=-f b.sql'"
        );
        rawbench(words(&line)).file("b.sql", "select 1;").json().run()
    };
    let output = compare("");
    output.assert_success().assert_stdout_has("a runs in prepared mode and b in simple mode");
    assert!(output.stdout.replace('\n', " ").contains("Workload of b: b.sql"), "{output}");
    let warnings = output.json()["warnings"].as_array().unwrap().clone();
    assert!(warnings.iter().any(|it| it["code"] == "different_modes"), "{output}");
    compare("-M typed").assert_success().assert_lacks("simple mode");
}

#[test]
fn variants_share_the_depth_that_one_needs_unless_they_have_their_own() {
    let depths = |own: &str| {
        let line = format!(
            "compare --null-server -T 1 --rounds 2 --warmup 0 --pipeline 4 \
             --variant 'a=-f a.sql {own}' --variant 'b=-f b.sql'"
        );
        let compare = rawbench(words(&line)).file("a.sql", "select 1;");
        let compare = compare.file("b.sql", "select 1 as one \\gset").json().run();
        let sides = &compare.assert_success().json()["points"][0]["sides"];
        [0, 1].map(|side| sides[side]["run"]["plan"]["depth"].as_u64().unwrap())
    };
    assert_eq!([depths(""), depths("--pipeline 8")], [[1, 1], [8, 1]]);
}

#[test]
fn under_a_rate_the_latencies_conclude() {
    let db = Database::new();
    let line = "compare -c 8 -R 100 -T 16 --rounds 4 --warmup 0 --random-seed 1 \
                --variant 'a=-D s=0.005' --variant 'b=-D s=0.03'";
    let compare = db.rawbench(words(line)).script("select pg_sleep(:s)").json().run();
    let comparison = first_comparison(compare.assert_success());
    assert_eq!(comparison["rate_bound"], true, "{compare}");
    assert_eq!(comparison["p50_conclusion"], "slower", "{compare}");
}

#[test]
fn a_late_lock_or_signal_keeps_the_finished_rounds() {
    for (signal, code, cause) in [(None, 2, "lock"), (Some(Signal::SIGINT), 130, "interrupt")] {
        let (db, dir) = (Database::new(), tempfile::tempdir().unwrap());
        db.execute("create table t as select 1 as n");
        let line = "compare -T 40 --rounds 40 --warmup 0 --drain-timeout 1 \
                    --before-round 'touch $RAWBENCH_ROUND' --variant a= --variant b=";
        let compare = db.rawbench(words(line)).current_dir(&dir).script("select n from t");
        let mut running = compare.json().spawn();
        eventually("the fourth round", || dir.path().join("4").exists().then_some(()));
        let mut session = db.session();
        match signal {
            Some(signal) => running.signal(signal),
            None => drop(session.query("set application_name = other; begin; lock t").unwrap()),
        }
        let ended = running.wait();
        ended.assert_code(code).assert_stdout_has("incomplete");
        let record = ended.json();
        let point = &record["points"][0];
        assert_eq!(point["incomplete"], true);
        assert!(point["sides"][0]["rounds"].as_array().unwrap().len() >= 3, "{ended}");
        assert_eq!(point["comparisons"][0]["conclusion"], "inconclusive");
        assert!(record["stopped"].as_str().unwrap().to_lowercase().contains(cause), "{ended}");
    }
}
