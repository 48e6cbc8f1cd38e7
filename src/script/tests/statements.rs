use super::{compile, compile_with, first_statement, outcome, source};
use crate::script::StatementKind::{Begin, Copy, Data, End, Other};
use crate::script::Workload;

#[test]
fn splits_at_semicolons_and_backslashes() {
    for (script, expected) in [
        ("select 1; select\n2", "select 1;|select\n2"),
        ("-- one;\n  select 1; -- two\n", "select 1;"),
        ("select 1 \\set x 2\nselect 3", "select 1 |select 3"),
        (";/* */", ";|/* */"),
        ("select 1\\; select '\\;', 2\\::int;", "select 1; select '\\;', 2::int;"),
        ("select '\\'; select a$b$; end", "select '\\';|select a$b$;|end"),
        (
            "begin; select case when a then 1 end; end;",
            "begin;|select case when a then 1 end;|end;",
        ),
    ] {
        assert_eq!(outcome(&compile(script)), expected);
    }
}

#[test]
fn does_not_split_inside_quotes_comments_or_bodies() {
    for statement in [
        "select 'a;''\\x', \"b;\";",
        "select E'\\';', e'a' -- c\n '\\';';",
        "select $$;$$, $a$ $$; \\x $a$;",
        "select /* /* ; */ ; */ 1 -- ;\n;",
        "create rule r as on insert to t do (notify a; notify b);",
        "create or replace function f() returns int begin atomic select case when a then 1 end; end;",
    ] {
        assert_eq!(outcome(&compile(format!("{statement} next"))), format!("{statement}|next"));
    }
    assert_eq!(outcome(&compile("select 'open; \\x")), "select 'open; \\x");
}

#[test]
fn substitutes_wherever_pgbench_does() {
    let workload = compile_with("select :a, ':a', :ab, :a::int, :::a, :1, :", &[("a", ":a1")]);
    assert_eq!(outcome(&workload), "select :a1, ':a1', :ab, :a1::int, :::a, :1, :");
    let statement = first_statement(&workload);
    assert_eq!(statement.parameterized, b"select $1, '$2', $3, $4::int, :::a, :1, :");
    let [a, quoted, ab, cast] = statement.parameters[..] else { panic!("{statement:?}") };
    assert!(a == quoted && a == cast && a != ab);
}

#[test]
fn numbers_statements_across_scripts() {
    let workload = Workload::compile(&[source("a; \\set x 1\nb;"), source("c;")], &[]).unwrap();
    assert_eq!(Vec::from_iter(workload.statements().map(|(.., sql)| sql.id)), [0, 1, 2]);
}

#[test]
fn classifies_statements() {
    for (sql, kind) in [
        ("/* c */ Begin;", Begin),
        ("start transaction read only", Begin),
        ("END;", End),
        ("commit and no chain", End),
        ("prepare transaction 'x'", End),
        ("commit and chain", Other),
        ("rollback work to a", Other),
        ("rollback prepared 'x'", Other),
        ("prepare transaction as select 1", Other),
        ("(select 1) union select 2", Data),
        ("with a as (insert into t values (1) returning 1) table a", Data),
        ("select 1 \\; select 2", Data),
        ("select 1 into t", Other),
        ("begin \\; select 1", Other),
        ("select 1 \\; copy t to stdout", Copy),
        (";", Other),
    ] {
        assert_eq!(first_statement(&compile(sql)).kind, kind, "{sql}");
    }
}
