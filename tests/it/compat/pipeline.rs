//! `--pipeline` does the work that pgbench does one statement at a time.

use super::{Arena, MODES, Ran, count, words};
use crate::support::{Database, rawbench};

const DRAW: &str = "\\set x random(1, 1000000000)\n";
const STORE: &str = "insert into t values (:x, :client_id);\n";

#[test]
fn any_script_stores_what_it_does_in_pgbench() {
    let arena = Arena::new();
    for body in [
        "STORE",
        "STORE \\set n :n + 1\n\\set x :n\nSTORE",
        "begin; STORE savepoint s; STORE rollback to s; commit and chain; STORE end; STORE",
        "\\if :x % 3 = 0\nbegin; STORE rollback;\n\\elif :x % 3 = 1\nSTORE\\endif",
        "create temp table own (a text); insert into own values (:x);\n\
         insert into t select a, :client_id from own; drop table own",
        "\\startpipeline\nSTORE\\syncpipeline\nbegin; STORE end;\n\\endpipeline\nSTORE",
        "select :x::int / 2 as x \\gset\nSTORE",
        "begin \\; STORE end",
    ] {
        let script = DRAW.to_owned() + &body.replace("STORE", STORE);
        for mode in MODES {
            let options = format!("-M {mode} -c 2 -t 25 -D n=0 --random-seed 1");
            let deep = arena.rawbench(&format!("--pipeline 8 {options}"), &script);
            arena.expect_same(&script, &arena.pgbench(&options, &script), &deep, Ran::effects);
        }
    }
}

#[test]
fn a_script_that_waits_runs_at_depth_one_with_a_warning() {
    let arena = Arena::new();
    for (options, script, reason) in [
        ("", "select 1 as a \\gset", "script.sql:1: \\gset needs the result"),
        ("", "select 1;\n\\sleep 0", "script.sql:2: \\sleep pauses"),
        ("-C", "select 1", "with -C"),
    ] {
        let output = arena.rawbench(&format!("--pipeline 8 -t 2 {options}"), script).output;
        output.assert_success().assert_stderr_has(reason).assert_stderr_has("depth 1, not 8");
    }
}

#[test]
fn a_script_that_never_runs_does_not_limit_the_depth() {
    let program = rawbench(words("--null-server -t 2 --pipeline 8 -S -f unused@0"));
    program.file("unused", "\\sleep 1").run().assert_success().assert_lacks("depth 1");
}

#[test]
fn retries_keep_their_values_and_their_accounts() {
    let arena = Arena::new();
    arena.db.execute(
        "create function at_commit() returns trigger as $$ begin perform flaky(3); return null; end $$ \
         language plpgsql; create table late (a int); create constraint trigger late after insert on \
         late initially deferred for each row execute function at_commit()",
    );
    for (body, failing_command) in [
        ("begin; STORE select flaky(3); end", 3),
        ("begin; select flaky(3, '40P01'); STORE end", 2),
        ("with f as (select flaky(3)) insert into t select :x, :client_id from f", 1),
        ("begin; STORE insert into late values (1); end", 4),
    ] {
        let script = DRAW.to_owned() + &body.replace("STORE", STORE);
        for mode in MODES {
            let options = format!("-nr -M {mode} -t 100 --max-tries 99 --random-seed 1");
            let deep = arena.db.rawbench(words(&options)).args(["--pipeline", "16"]);
            let deep = arena.run(deep.script(&script).json());
            arena.expect_same(
                &script,
                &arena.pgbench(&options, &script),
                &deep,
                Ran::sorted_values,
            );

            // Every third try fails, so 100 successes take 149 tries.
            let result = deep.output.assert_success().json();
            assert_eq!(["succeeded", "failed", "retries"].map(|n| count(&result, n)), [100, 0, 49]);
            assert_eq!(result["scripts"][0]["commands"][failing_command]["retries"], 49);
        }
    }
}

#[test]
fn a_failed_block_harms_no_other() {
    let arena = Arena::new();
    let script = format!("{DRAW}begin; {STORE} select flaky(4); end");
    for mode in MODES {
        let options = format!("-M {mode} -t 100 --random-seed 1");
        let deep = arena.rawbench(&format!("--pipeline 16 {options}"), &script);
        deep.output.assert_stdout_has("processed: 75/100\nnumber of failed transactions: 25 ");
        arena.expect_same(mode, &arena.pgbench(&options, &script), &deep, Ran::effects);
    }
}

#[test]
fn real_conflicts_are_retried_until_the_books_balance() {
    let db = Database::with_tables(1);
    let output = db
        .rawbench(words("-c 4 -t 25 --pipeline 8 --max-tries 10000"))
        .env("PGOPTIONS", "-c default_transaction_isolation=serializable")
        .json()
        .run();
    assert_eq!(count(&output.assert_success().json(), "succeeded"), 100);
    assert_eq!(db.count("pgbench_history"), 100);
    let moved = db.number("select sum(delta) from pgbench_history");
    assert_eq!(db.number("select sum(bbalance) from pgbench_branches"), moved);
}
