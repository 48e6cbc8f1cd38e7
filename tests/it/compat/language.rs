//! Every command of the script language, working and failing.

use super::{Arena, MODES, Ran};

/// Each must succeed and store something in every mode.
const PORTABLE: &[&str] = &[
    // Splitting.
    "insert into t values ('a;b\\'); insert into t\nvalues (E'\\';'), ($x$;\\$x$) -- ;\n;;\n\
     /* ; /* ; */ ; */ insert into t select \"a;\" from (select 1 as \"a;\") s \\set x 1\n\
     \\\ninsert into t values (:x::text)",
    // Spellings.
    "\\set a 1e15\n\\set b 1 / 3.0\n\\set c 1 < 2\n\\set d null\n\\set e -1e308 * 10\n\
     \\set f :given + 1\ninsert into t values (:a), (:b), (:c), (:d), (:f), (:given), (:scale)",
    // Variables outlast the transaction.
    "\\set given :given * 2\n\\set client_id :client_id + 5\ninsert into t values (:given), (:client_id)",
    "\\set given :given + 1\n\\if :given = 8\ninsert into t values (1);\n\\elif :given = 9\n\
     \\if null\ninsert into t values (2);\n\\elif 0.5\ninsert into t values (3);\n\\else\n\
     insert into t values (4);\n\\endif\n\\else\ninsert into t values (5);\n\\endif\n\
     \\if false\n\\set x 1 / 0\nnonsense;\n\\endif",
    "select 1 as a, 2.50 as b, true as c \\gset\nselect 7 as a; \\gset p_\n\
     \\set d case when :c then :a + :b + :p_a end\ninsert into t values (:b), (:d)",
    "\\set a 0\nselect g as b from generate_series(1, 3) g \\aset\n\
     select 1 as a where false \\aset\ninsert into t values (:a), (:b)",
    "insert into t values (41) returning v \\gset\n\\set v :v + 1\ninsert into t values (:v)",
    "\\set n 2\n\\sleep 1ms\n\\sleep :n us\n\\sleep 0\n\\set n -5\n\\sleep :n s\ninsert into t values (1)",
    "\\shell echo :given > file\n\\setshell a cat file\n\\setshell b echo 4294967298\n\
     \\setshell c echo ::abc | wc -c\n\\setshell d echo; false\ninsert into t values (:a), (:b), (:c), (:d)",
    "begin; insert into t values (1); savepoint s; insert into t values (2); rollback to s; end;\n\
     begin; insert into t values (3); rollback",
    "create temp table own (a int); insert into own values (:given);\n\
     insert into t select a from own; drop table own",
    "\\set x debug(1.5) + debug(2)\ndo $$ begin raise notice 'hello'; end $$; commit; insert into t values (:x)",
];

/// What these do depends on the mode.
const MODAL: &[&str] = &[
    "insert into t values (':given')",
    "insert into t values (:unset)",
    "select null as a \\gset\ninsert into t values (:a)",
    "insert into t select (array[1, 2, 3])[2\\:3]",
    "\\startpipeline\ninsert into t values (1);\n\\syncpipeline\n\\set x 2\n\
     insert into t values (:x);\n\\endpipeline\n\\startpipeline\n\\endpipeline",
];

/// In prepared mode, these fail to parse.
const UNPREPARABLE: &[&str] = &[
    "insert into t values (1) \\; insert into t values (2)",
    "select 1 as a \\; select 2 as b \\gset\ninsert into t values (:b)",
    "select 1 as a \\; select 2 as b where false \\; select 3 as c \\aset\ninsert into t values (:a), (:c)",
    "select 1 \\; select 1 / 0",
    "select :given,\r\n\t1 from missing;",
    "select missing, 'a long line, of which only the start is shown, with an ellipsis'",
    "select 'a long line, of which only the middle is shown, with ellipses', missing, 'round it'",
    "select 1 +",
];

const FAILING: &[&str] = &[
    "insert into t values (1); select 1 / 0; insert into t values (2)",
    "do $$ begin perform missing; end $$",
    "\\startpipeline\ninsert into t values (1);\n\\syncpipeline\ninsert into t values (2);\n\
     select flaky(1, '22012');\n\\endpipeline",
    "\\set x :unset",
    "\\set 1x 1",
    "\\if 1 / 0\n\\endif",
    "\\if false\n\\elif 1 and true\n\\endif",
    "select 'x' as a \\gset\n\\set b :a",
    "select 1 \\gset",
    "select 1 as a \\aset 9",
    "select 1 as a where false \\gset",
    "select generate_series(1, 2) as a \\gset",
    "insert into t values (1) \\gset",
    "select 1 / 0 as a \\gset",
    "\\sleep :unset",
    "select 'x' as a \\gset\n\\sleep :a ms",
    "\\shell echo :unset",
    "\\setshell a true",
    "\\setshell 1a echo 1",
    "\\startpipeline\n\\startpipeline",
    "\\syncpipeline",
    "\\endpipeline",
    "\\startpipeline\nselect 1 as a \\gset\n\\endpipeline",
    "\\startpipeline\nselect 1 as a \\aset\n\\endpipeline",
    "\\startpipeline\nselect 1",
];

/// These abort with other words than pgbench's.
const REWORDED: &[&str] = &[
    "\\shell false",
    "copy t to stdout",
    "copy t from stdin",
    "select pg_terminate_backend(pg_backend_pid())",
    "select null as a \\gset\n\\set b :a",
    "\\setshell a echo x",
];

const UNPARSABLE: &[&str] = &[
    "-- nothing",
    "\\nonsense",
    "\\set x",
    "\\set x 1;",
    "\\set x 1 -- why",
    "\\set x 1 < 2 < 3",
    "\\set x 9223372036854775808",
    "\\set x unknown(1)",
    "\\set x random(1)",
    "\\if(1)\n\\endif",
    "\\if 1",
    "\\else",
    "\\if 1\n\\else\n\\elif 1\n\\endif",
    "\\if 0\n\\set x (\n\\endif",
    "\\sleep",
    "\\sleep 1.5",
    "\\sleep 1 h",
    "\\shell",
    "\\setshell x",
    "\\gset",
    "\\set x 1\n\\gset",
    "select 1 as a \\gset a b",
    "select 1 as a \\gset;",
    "\\startpipeline now",
];

fn in_every_mode(scripts: &[&str], check: impl Fn(&Arena, &str, &str)) {
    let arena = Arena::new();
    for script in scripts {
        for mode in MODES {
            check(&arena, &format!("-M {mode} -t 3 -D given=007"), script);
        }
    }
}

#[test]
fn scripts_store_the_same_values() {
    in_every_mode(PORTABLE, |arena, options, script| {
        let ran = arena.compare(options, script);
        ran.output.assert_success();
        assert!(!ran.values.is_empty(), "{script}");
    });
}

#[test]
fn each_mode_has_the_quirks_it_has_in_pgbench() {
    in_every_mode(MODAL, |arena, options, script| drop(arena.compare(options, script)));
}

#[test]
fn failing_commands_abort_in_the_same_words() {
    in_every_mode(FAILING, |arena, options, script| {
        arena.compare(options, script).output.assert_code(2);
    });
}

#[test]
fn other_failures_abort_with_the_same_effects() {
    in_every_mode(REWORDED, |arena, options, script| {
        let expected = arena.pgbench(options, script);
        expected.output.assert_code(2);
        let compat = arena.rawbench(&format!("--compat {options}"), script);
        arena.expect_same(script, &expected, &compat, Ran::outcome);
    });
}

/// pgbench goes on to execute the statement that it could not prepare, and aborts there.
#[test]
fn a_failed_parse_aborts_with_its_own_error() {
    in_every_mode(UNPREPARABLE, |arena, options, script| {
        if !options.contains("prepared") {
            return drop(arena.compare(options, script));
        }
        let expected = arena.pgbench(options, script);
        let compat = arena.rawbench(&format!("--compat {options}"), script);
        let error = expected.output.stderr.lines().next().unwrap();
        compat.output.assert_stderr_has(error.trim_start_matches("pgbench: error: "));
        arena.expect_same(script, &expected, &compat, Ran::outcome);
    });
}

#[test]
fn the_same_scripts_are_refused() {
    let arena = Arena::new();
    for script in UNPARSABLE {
        arena.pgbench("", script).output.assert_code(1);
        arena.rawbench("", script).output.assert_code(1).assert_stderr_has("script.sql");
    }
}
