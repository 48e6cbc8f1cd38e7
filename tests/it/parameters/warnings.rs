//! Where running a script differently from pgbench could mislead.

use rawbench::record::WarningCode::{FoldedConstant, QuotedParameter, RepeatedWrite};

use super::{database, run, warns};

#[test]
fn work_that_is_done_at_planning_is_warned_of() {
    let db = database();
    for (flags, script, is_hidden) in [
        ("-t 1", "select md5(repeat('x', 1000000))", true),
        ("-t 1", "select :scale, md5(repeat('x', 1000000))", true),
        ("-t 1 -M simple", "select md5(repeat('x', 1000000))", false),
        ("-t 1 -D n=1000000", "select abs(1), md5(repeat('x', :n))", false),
        ("-t 1", "select md5('x') from keys", false),
    ] {
        let run = run(&db, flags, script).assert_success().audited();
        assert_eq!(warns(&run, FoldedConstant), is_hidden, "{flags} {script}");
    }
}

#[test]
fn quoted_sql_that_goes_out_as_a_parameter_is_warned_of() {
    let db = database();
    let script =
        "select chr(39) || '7' || chr(39) as wanted \\gset\nselect from keys where label = :wanted";
    let output = run(&db, "-t 3 -c 2", script);
    assert!(warns(&output.assert_success().audited(), QuotedParameter));
    assert_eq!(output.stderr.matches(":wanted was fetched").count(), 1, "{output}");
    assert!(!warns(&run(&db, "-t 3 -M simple", script).audited(), QuotedParameter));
}

#[test]
fn a_pipelined_retry_that_can_repeat_a_write_is_warned_of() {
    let db = database();
    let write = "insert into seen default values;";
    let retrying = "--pipeline 4 --max-tries 3";
    for (flags, script, repeats) in [
        (retrying, format!("select 1; {write}"), true),
        (retrying, format!("begin; select 1; commit; {write}"), true),
        (retrying, format!("begin; select 1; {write} commit;"), false),
        (retrying, format!("\\startpipeline\n{write}{write}\n\\endpipeline"), false),
        (retrying, format!("\\if true\n{write}\n\\else\n{write}\n\\endif"), false),
        (retrying, "select 1; select 2;".into(), false),
        ("--pipeline 4", format!("select 1; {write}"), false),
    ] {
        let run = run(&db, &format!("-t 1 {flags}"), &script).assert_success().audited();
        assert_eq!(warns(&run, RepeatedWrite), repeats, "{flags} {script}");
    }
}
