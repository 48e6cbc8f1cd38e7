//! A planted cause is the first that a comparison names.

use serde_json::json;

use super::{column, first_comparison, with_temp_server, words};
use crate::support::{Database, Program, Server, rawbench};

#[track_caller]
fn assert_first_cause(compare: Program, figures: &[&str]) {
    let compare = compare.json().run();
    let comparison = first_comparison(compare.assert_success());
    let first = comparison["causes"][0]["figure"].as_str().unwrap_or("none");
    assert!(figures.iter().any(|figure| first.contains(figure)), "{first} in {compare}");
}

fn on(db: &Database, variants: &str) -> Program {
    // Waits are sampled, so they take more rounds than counts do.
    db.rawbench(words(&format!("compare -T 6 --rounds 12 --warmup 0.1 {variants}")))
}

fn on_throwaway_servers(variants: &str) -> Program {
    with_temp_server(&format!("compare -T 4 --rounds 6 --warmup 0.1 {variants}"))
}

#[test]
fn synchronous_commit() {
    // The delay makes a flush slow on any disk.
    let slow_flush = Server::builder().set("fsync", "on").set("commit_delay", "5000");
    let server = slow_flush.set("commit_siblings", "0").start();
    let db = server.database();
    db.execute("create table t (n int)");
    let variants = "-c 4 --variant 'off=--set synchronous_commit=off' \
                    --variant 'on=--set synchronous_commit=on'";
    assert_first_cause(on(&db, variants).script("insert into t values (1)"), &["WAL", "Wal"]);
}

#[test]
fn a_hot_row() {
    let server = Server::builder().start();
    let db = server.database();
    db.execute("create table t as select generate_series(0, 7) as id, 0 as n");
    let script = "begin;\nupdate t set n = n + 1 where id = :client_id % :rows;\n\
                  select pg_sleep(0.001);\ncommit;";
    let compare = on(&db, "-c 8 --variant 'spread=-D rows=8' --variant 'hot=-D rows=1'");
    assert_first_cause(compare.script(script), &["wait_ns:Lock:"]);
}

#[test]
fn work_mem_that_spills() {
    let server = Server::builder().start();
    let variants = "--variant 'big=--set work_mem=64MB' --variant 'small=--set work_mem=64kB'";
    let script = "select count(*) from (select generate_series(1, 5000) order by 1 desc) sorted";
    assert_first_cause(on(&server.database(), variants).script(script), &["temp_bytes"]);
}

#[test]
fn shared_buffers_that_are_too_small() {
    let variants = "-S -s 2 --variant 'big=--set shared_buffers=128MB' \
                    --variant 'small=--set shared_buffers=1MB'";
    assert_first_cause(on_throwaway_servers(variants), &["blks_read"]);
}

#[test]
fn full_page_writes() {
    let variants = "-N -s 2 --set synchronous_commit=off \
                    --variant 'off=--set full_page_writes=off' \
                    --variant 'on=--set full_page_writes=on'";
    assert_first_cause(on_throwaway_servers(variants), &["wal_fpi"]);
}

#[test]
fn settings_that_differ_are_shown_even_where_no_option_names_them() {
    let servers = [Server::builder().start(), Server::builder().set("work_mem", "7MB").start()];
    let variants = servers.iter().zip(["plain", "tuned"]).map(|(server, name)| {
        format!("--variant={name}=-h {} -p {}", server.target().host.unwrap(), server.port())
    });
    let compare = rawbench(words("compare -U postgres -d postgres -T 0.2 --rounds 2 --warmup 0"))
        .args(variants);
    let compare = compare.script("select 1").json().run();
    compare.assert_success().assert_stdout_has("Settings that differ");
    let variants = &compare.json()["variants"];
    assert_eq!(column(variants, "settings"), json!([{"work_mem": "4MB"}, {"work_mem": "7MB"}]));
    assert_eq!(column(variants, "build_options"), json!([null, null]));
}

/// The workers do all the work that the leader did before, and they have to be started too.
#[cfg(target_os = "linux")]
#[test]
fn parallel_workers_count_in_the_backends_cpu_time() {
    let server = Server::builder().set("parallel_leader_participation", "off");
    let server = server.set("parallel_setup_cost", "0").start();
    let db = server.database();
    db.execute(
        "create table t with (parallel_workers = 2) as select generate_series(1, 50000) as n; \
         analyze t",
    );
    // With more than 12 rounds of short turns, only some are observed.
    for method in ["--rounds 14", "--rounds 4 --method blocks", "--rounds 4 --group a= --group b="]
    {
        let compare = db.rawbench(words(&format!(
            "compare -T 5 --warmup 0 {method} \
             --variant 'serial=--set max_parallel_workers_per_gather=0' --variant parallel="
        )));
        let compare = compare.script("select sum(length(md5(n::text))) from t").json().run();
        let change = &first_comparison(compare.assert_success())["backend_cpu"]["change"];
        assert!((-0.2..1.5).contains(&change.as_f64().unwrap()), "{change} in {compare}");
        let sides = &compare.json()["points"][0]["sides"];
        let [serial, parallel] = [0, 1].map(|side| &sides[side]["rounds"][0]);
        let workers_ns = parallel["workers_cpu_ns"].as_f64().unwrap();
        assert!(workers_ns > parallel["backend"]["cpu_ns"].as_f64().unwrap(), "{parallel}");
        assert!(parallel["per_transaction"]["backend_cpu_ns"].as_f64() > Some(workers_ns));
        assert!(serial["workers_cpu_ns"].is_null());
    }
}
