//! Short turns on real servers, and variants that must not touch each other.

use serde_json::json;

use super::{column, first_comparison, with_temp_server, words};
use crate::support::{Database, Server, eventually};

#[test]
fn variants_on_one_server_draw_different_keys_and_every_row_is_accounted_for() {
    for method in ["blocks", "slices"] {
        let db = Database::new();
        db.execute("create unlogged table keyed (id uuid primary key, hashed bigint)");
        let line = format!(
            "compare -n -c 3 -T 1 --rounds 2 --warmup 0.02 --method {method} --variant a= --variant b="
        );
        let script = "\\set id random_uuid()\ninsert into keyed values (:id, :default_seed)";
        let compare = db.rawbench(words(&line)).script(script).json().run();
        let runs = column(&compare.assert_success().json()["points"][0]["sides"], "run");
        let counted =
            ["warmup", "transactions"].map(|part| column(&column(&runs, part), "succeeded"));
        let counted =
            counted.iter().flat_map(|it| it.as_array().unwrap()).map(|it| it.as_u64().unwrap());
        assert_eq!(counted.sum::<u64>(), db.count("keyed"), "{method}");
        // The variants of a round hash alike: two rounds, and with slices a trial.
        let seeds = db.number("select count(distinct hashed) from keyed");
        assert_eq!(seeds, if method == "slices" { 3 } else { 2 });
    }
}

#[test]
fn the_baseline_is_measured_without_another_variants_idle_connections() {
    let db = Database::new();
    db.execute("create table saw (side int, sessions int)");
    let line = "compare -n -T 1 --rounds 2 --warmup 0 --method slices \
                --variant 'none=-D side=0' --variant 'many=-D side=1 --idle 20'";
    let script = "insert into saw select :side, count(*) from pg_stat_activity \
                  where datname = current_database() and application_name = 'rawbench'";
    db.rawbench(words(line))
        .script(script)
        .run()
        .assert_success()
        .assert_stdout_has("--method blocks");
    let most =
        "select mode() within group (order by sessions) / 10 from saw group by side order by side";
    assert_eq!(db.rows(most), [["0"], ["2"]]);
}

#[test]
fn only_separate_running_servers_get_an_allowance_for_their_luck() {
    let (servers, line) =
        ([(); 2].map(|()| Server::builder().start()), "compare -n -T 1 --rounds 2 --warmup 0");
    let [here, there] = servers.each_ref().map(Server::database);
    let luck = |other: &Database| {
        let compare = here.rawbench(words(line)).args(["--variant", "a=", "--variant"]);
        let compare = compare
            .arg(format!(
                "b=-h {} -p {} -d {}",
                other.target().host.unwrap(),
                other.target().port.unwrap(),
                other.name()
            ))
            .script("select 1")
            .json()
            .run();
        let is_said = compare.assert_success().says("separate running servers");
        (first_comparison(&compare)["instance_luck"].clone(), is_said)
    };
    assert_eq!(luck(&servers[0].database()), (json!(null), false));
    assert_eq!(luck(&there), (json!(0.02), true));
}

#[test]
#[cfg(target_os = "linux")]
fn throwaway_servers_are_pinned_alike_and_the_report_says_how() {
    let placements = |more: &str| {
        let line =
            format!("compare -S -T 1 --rounds 2 --warmup 0 --variant a= --variant b= {more}");
        let compare = with_temp_server(&line).json().run();
        let point = compare.assert_success().json()["points"][0].clone();
        let observed = column(&column(&point["sides"], "run"), "observation");
        (point["placements"][0]["backends"].clone(), column(&observed, "placement"), compare.stdout)
    };
    let (chosen, of_sides, report) = placements("");
    assert_eq!(of_sides, json!(vec![json!({"asked": chosen, "obstacle": null}); 2]));
    assert!(report.contains("Placement:"), "{report}");
    let (chosen, of_sides, _) = placements("--pin-backends none");
    assert_eq!((chosen, of_sides), (json!(null), json!([null, null])));
}

#[test]
#[cfg(target_os = "linux")]
fn on_running_servers_only_the_loops_are_pinned_and_only_where_that_favours_none() {
    let cpus_of_loops = |db: &Database, more: &str| {
        let line =
            format!("compare -n -T 1 --rounds 2 --warmup 0 --variant a= --variant b= {more}");
        let compare = db.rawbench(words(&line)).script("select 1").json().run();
        let runs = column(&compare.assert_success().json()["points"][0]["sides"], "run");
        [0, 1].map(|side| {
            assert_eq!(runs[side]["observation"]["placement"], json!(null));
            runs[side]["client"]["loops"][0]["cpu"].as_u64()
        })
    };
    let db = Database::new();
    for method in ["--method slices", "--method blocks"] {
        let [ours, theirs] = cpus_of_loops(&db, method);
        assert!(ours.is_some() && ours == theirs, "{method}: {ours:?} {theirs:?}");
    }
    for refusal in
        ["-j 1", "--pin-backends none", "--exclusive --before-round true", "--variant c=-c2"]
    {
        assert_eq!(cpus_of_loops(&db, refusal), [None, None], "{refusal}");
    }
    let first = rawbench::sys::topology::allowed_cpus()[0].number;
    let confined = Server::builder().cpus(&[first]).start();
    assert_eq!(cpus_of_loops(&confined.database(), ""), [None, None]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_writing_servers_background_is_frozen_in_its_rivals_turns_and_ends_with_rawbench() {
    let line = "compare -N -T 600 --rounds 2 --warmup 0 --variant a= --variant b=";
    let mut running = with_temp_server(line).spawn();
    let children = |pid: &str| {
        let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
        let lists =
            tasks.filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok());
        Vec::from_iter(lists.collect::<String>().split_whitespace().map(str::to_owned))
    };
    let state = |pid: &str| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        stat.rsplit_once(") ")?.1.chars().next()
    };
    let frozen = eventually("a frozen process", || {
        let mut all = children(&running.pid().to_string()).into_iter().flat_map(|it| children(&it));
        all.find(|pid| state(pid) == Some('T'))
    });
    running.signal(nix::sys::signal::Signal::SIGKILL);
    running.wait();
    eventually("its end", || state(&frozen).is_none_or(|state| state == 'Z').then_some(()));
}

#[test]
fn a_variants_own_clients_name_its_warnings_and_conditions() {
    let line = "compare --null-server -S -T 1 --rounds 2 --warmup 0 --require 'tps>-99%' \
                --variant 'a=-c 2' --variant 'b=-c 3'";
    let compare = crate::support::rawbench(words(line)).run();
    compare.assert_stdout_has("for b at -c 3:");
    assert!(!compare.stdout.contains("-c 1") && !compare.stderr.contains("-c 1"), "{compare}");
}

#[test]
fn the_points_of_a_sweep_have_the_servers_statistics() {
    let db = Database::with_tables(1);
    let sweep = db.rawbench(words("sweep -n -S -c 1,2 -T 0.3 --warmup 0")).json().run();
    for point in sweep.assert_success().json()["points"].as_array().unwrap() {
        let stats = &point["run"]["server_stats"];
        assert_eq!(stats["transactions"], point["run"]["transactions"]["succeeded"]);
        assert!(stats["totals"]["blks_hit"].as_u64() > stats["transactions"].as_u64(), "{stats}");
    }
}
