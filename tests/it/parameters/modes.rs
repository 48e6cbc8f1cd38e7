//! The mode that is chosen, and what each one sends.

use rawbench::plan::QueryMode::{Extended, Prepared, Simple};
use rawbench::record::WarningCode;

use super::{database, mode, run, same_as_pgbench, take_notes, warns};

const HOT_SHARE: &str = "\\set r random(1, 1000)\n\
    insert into seen (note) values (case when :r <= :pct then 'hot' else 'cold' end);";

#[test]
fn numbers_are_compared_as_numbers_unless_a_mode_is_asked_for() {
    let db = database();
    let hot = |flags: &str| {
        run(&db, &format!("-t 1000 --random-seed 1 -D pct=50 {flags}"), HOT_SHARE).assert_success();
        take_notes(&db).iter().filter(|note| *note == "hot").count()
    };
    assert_eq!(hot("--pipeline 32"), 58);
    // As in pgbench, whose parameters are untyped and so compared as text.
    assert_eq!(hot("--pipeline 32 -M prepared"), 439);
}

#[test]
fn a_type_may_change_in_a_block_or_a_pipeline() {
    let db = database();
    let insert = "\\set x case when random(0, 3) > 0 then pow(100, random(-1, 6)) end\n\
                  insert into seen (note) values (pg_typeof(:x) || concat(:x));\n";
    for script in [insert.into(), format!("begin;\n{insert}{insert}commit;")] {
        for flags in ["-t 30", "-t 30 --pipeline 8"] {
            assert_eq!(mode(&same_as_pgbench(&db, flags, &script)), Prepared);
        }
    }
    let script = format!("\\startpipeline\n{insert}\\endpipeline");
    let [pipelined, pasted] =
        [("-t 30", &*script), ("-t 30 -M simple", insert)].map(|(flags, sql)| {
            run(&db, &format!("--random-seed 1 {flags}"), sql).assert_success();
            take_notes(&db)
        });
    assert_eq!(pipelined, pasted);
}

#[test]
fn a_statement_has_at_most_eight_prepared_forms() {
    let db = database();
    let sets: String =
        "abcde".chars().map(|it| format!("\\set {it} random(1, 4000000000)\n")).collect();
    let script = format!("{sets}insert into seen (note) values (concat(:a, :b, :c, :d, :e / 7));");
    assert!(warns(&same_as_pgbench(&db, "-t 100", &script), WarningCode::UnpreparedStatement));
    let count = "insert into seen (note) select count(*) from pg_prepared_statements where statement ~ '^select'";
    run(&db, "-t 100", &format!("{sets}select :a, :b, :c, :d, :e;\n{count}")).assert_success();
    assert_eq!(take_notes(&db).last().unwrap(), "8");
}

#[test]
fn scripts_that_a_prepared_statement_would_break_run_in_simple_mode() {
    let db = database();
    let note = "insert into seen (note) values (:scale);";
    for script in [
        format!("{note} discard all;"),
        format!("{note} deallocate prepare all;"),
        "select quote_literal('7') as wanted \\gset\n\
         insert into seen (note) select count(*) from keys where label = :wanted;"
            .into(),
        "create unique index if not exists once on keys (n) where n > 1;\n\
         insert into keys values (5) on conflict (n) where n > :scale do nothing;"
            .to_owned()
            + note,
    ] {
        let run = same_as_pgbench(&db, "-t 8", &script);
        assert!(mode(&run) == Simple && warns(&run, WarningCode::SimpleMode), "{script}");
    }
}

#[test]
fn a_number_compared_with_a_text_column_keeps_running() {
    let db = database();
    let lookup =
        |table| format!("insert into seen (note) select n from {table} where label = :scale;");
    let buckets = "select n / :scale from keys group by n / :scale;";
    let own = "create temp table if not exists own as table keys;";
    for script in [lookup("keys"), lookup("keys") + buckets, own.to_owned() + &lookup("own")] {
        let run = run(&db, "-t 2", &script).assert_success().audited();
        assert!(mode(&run) == Prepared && warns(&run, WarningCode::UntypedParameters), "{script}");
        assert_eq!(take_notes(&db), ["1", "1"]);
    }
}

#[test]
fn fetched_text_is_a_value_beside_typed_numbers() {
    let db = database();
    let script = "select 'it''s' as word, date '2020-01-31' as day \\gset\n\
                  insert into seen (note) values (:word || (:day::date + (:scale + :scale)));";
    let run = run(&db, "-t 1", script).assert_success().audited();
    assert!(mode(&run) == Prepared && !warns(&run, WarningCode::UntypedParameters));
    assert_eq!(take_notes(&db), ["it's2020-02-02"]);
}

#[test]
fn a_table_that_the_script_creates_is_no_reason_to_fall_back() {
    let script = "create temp table own (n int); insert into own values (:scale + :scale);\n\
                  insert into seen (note) table own; drop table own;";
    assert_eq!(mode(&same_as_pgbench(&database(), "-t 3", script)), Prepared);
}

#[test]
fn a_connection_for_one_transaction_prepares_nothing() {
    let script = "insert into seen (note) select count(*) || pg_typeof(:scale)::text from pg_prepared_statements";
    assert_eq!(mode(&same_as_pgbench(&database(), "-t 3 -C", script)), Extended);
}

#[test]
fn asking_the_server_executes_nothing() {
    let db = database();
    let script = "\\if false\ninsert into seen (note) values (md5('a') || :scale);\n\\endif";
    run(&db, "-t 1", script).assert_success();
    assert_eq!(db.value("select is_called from seen_at_seq"), "f");
}
