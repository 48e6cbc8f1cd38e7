//! What each option prints, and the command lines that are refused.

use super::{Arena, Ran, masked, words};
use crate::support::{Database, pgbench, rawbench};

const FLAKY: &str = "\\set x random(1, 999)\nbegin;\ninsert into t\n values (:x);\n\
    \\if :x > 0\nselect flaky(3);\n\\else\nselect 2;\n\\endif\nselect flaky(5, '40P01') as a \\gset\nend;";
const PLAIN: &str = "\\set x random(1, \\\n 999)\ninsert into t values (:x, :client_id)";

#[test]
fn summaries_match_for_scripts() {
    let arena = Arena::new();
    for (options, script) in [
        ("-c 3 -j 8 -s 4", PLAIN),
        ("-C -r", PLAIN),
        ("-R 1000", PLAIN),
        ("-L 60000", PLAIN),
        ("-R 1000 -L 60000 --max-tries 0 --failures-detailed", PLAIN),
        ("-P 100", PLAIN),
        ("-r", FLAKY),
        ("-r --failures-detailed --verbose-errors", FLAKY),
        ("-r --max-tries 2 --verbose-errors -M prepared", FLAKY),
        ("-r --max-tries 3 --failures-detailed -C -M extended", FLAKY),
        ("-r -f script.sql@3 -f script.sql@0 --max-tries 2 --failures-detailed -L 60000", FLAKY),
        ("-R 1000 -r", "select flaky(1)"),
        ("-L 0.001 --max-tries 0", "\\sleep 1 ms\nselect flaky(2)"),
        ("-r", "select flaky(4, '22012')"),
        (
            "-r --max-tries 2 --verbose-errors -M extended",
            "\\startpipeline\nselect flaky(3);\n\\endpipeline",
        ),
    ] {
        arena.compare(&format!("-t 10 --random-seed 1 {options}"), script);
    }
}

#[test]
fn exit_on_abort_stops_every_client_without_a_summary() {
    let arena = Arena::new();
    let script = "\\if :client_id = 0\nselect 1 / 0;\n\\else\n\\sleep 1000\n\\endif";
    let expected = arena.pgbench("-c 2 --exit-on-abort", script);
    let actual = arena.rawbench("--compat -c 2 --exit-on-abort", script);
    actual.output.assert_code(2).assert_stderr_has("Run was aborted due to an error in ");
    arena.expect_same(script, &expected, &actual, Ran::outcome);
}

#[test]
fn summaries_match_for_built_ins() {
    let db = Database::new();
    db.pgbench(["-iq", "--partitions=2", "--partition-method=hash"]).run().assert_success();
    let arena = Arena::on(db);
    for options in ["-r", "-n -s 3 -S", "-v -N -r", "-n -b se@3 -b si -b t@2 -r -R 1000 -L 60000"] {
        arena.compare(&format!("-t 10 --random-seed 1 {options}"), "").output.assert_success();
    }
}

#[test]
fn missing_tables_stop_a_built_in_but_not_a_script() {
    let arena = Arena::new();
    arena.rawbench("--compat", "").output.assert_code(1).assert_stderr_has("-i");
    arena.pgbench("", "").output.assert_code(1);
    let [expected, actual] =
        [arena.db.pgbench(["-t1"]), arena.db.rawbench(["--compat"]).arg("-t1")]
            .map(|program| arena.run(program.script("select 1")));
    arena.expect_same("vacuum", &expected, &actual, Ran::everything);
}

#[test]
fn progress_lines_match() {
    let arena = Arena::new();
    let cases = ["", "--progress-timestamp -R 200", "-R 200 -L 60000 --max-tries 2"];
    let runs = cases.map(|options| {
        let options = format!("-n -T 3 -P 1 {options}");
        [arena.db.pgbench(words(&options)), arena.db.rawbench(words(&options)).arg("--compat")]
            .map(|program| program.script("\\sleep 5 ms").spawn())
    });
    for pair in runs {
        let [expected, actual] = pair.map(|running| running.wait());
        assert_eq!(masked(&expected.stderr)[0], masked(&actual.stderr)[0]);
        let uncounted = |text| masked(text).concat().replace(char::is_numeric, "");
        assert_eq!(uncounted(&expected.stdout), uncounted(&actual.stdout));
    }
}

#[test]
fn built_ins_are_shown_and_listed_alike() {
    for options in ["--show-script tpcb", "--show-script=si", "--show-script se", "-b list"] {
        let [expected, actual] =
            [pgbench(words(options)), rawbench(["--compat"]).args(words(options))]
                .map(|program| program.run());
        actual.assert_success();
        assert_eq!((expected.stdout, expected.stderr), (actual.stdout, actual.stderr));
    }
}

#[test]
fn debug_shows_each_command() {
    let arena = Arena::new();
    let ran = arena.rawbench("--debug -t 1 -M simple", "\\set x 6 * 7\nselect :x;");
    for line in ["executing script \"script.sql\"", "executing \\set x", "sending select 42;"] {
        ran.output.assert_success().assert_stderr_has(&format!("client 0 {line}"));
    }
}

#[test]
fn the_same_command_lines_are_refused() {
    let arena = Arena::new();
    let for_runs = "-S,-N,-b se,-c 1,-j 1,-C,-D a=1,-M simple,-t 1,-T 1,-R 1,-L 1,-r,-P 1,-l,-v,\
        --max-tries 1,--exit-on-abort,--failures-detailed,--verbose-errors,--random-seed 1,\
        --progress-timestamp,--log-prefix x,--sampling-rate 1,--aggregate-interval 1,\
        -F 9,-F 101,-I x,-s 0,--partitions -1,--partition-method hash,\
        --partitions 2 --partition-method list";
    let refused = "-I d,-F 100,-q,--foreign-keys,--unlogged-tables,--tablespace x,--partitions 0,\
        --index-tablespace x,--partition-method hash,-t 1 -T 1,-d a b,a b,--log-prefix x,\
        --sampling-rate 0.5,--aggregate-interval 1,-l --sampling-rate 0.5 --aggregate-interval 1,\
        -l -T 3 --aggregate-interval 2,-l -T 1 --aggregate-interval 2,-l --sampling-rate 0,\
        -l --sampling-rate 1.1,-l --aggregate-interval 0,--progress-timestamp,-t 1 --max-tries 0,\
        --max-tries -1,-c 0,-c 1x,-c 2147483648,-j 0,-t 0,-T 0,-P 0,-R 0,-R x,-L 0,-L -1,\
        -M Simple,-M prep,-D a,-D a=,-D =1,-D 1a=1,--random-seed x,--random-seed 1x,-b none,-b s,\
        -b se@x,-b se@-1,-b se@2147483648,-f missing,--show-script none,--pro 1,-w,-c,\
        -l --log-prefix missing/x";
    let with_init = for_runs.split(',').map(|options| (format!("-i {options}"), ""));
    let with_script = refused.split(',').map(|options| (options.to_owned(), "select 1"));
    for (options, script) in with_init.chain(with_script).chain([("-b se@0".into(), "")]) {
        let (expected, actual) =
            (arena.pgbench(&options, script), arena.rawbench(&options, script));
        expected.output.assert_code(1);
        arena.expect_same(&options, &expected, &actual, Ran::effects);
    }
    arena.pgbench("-T 1.5", "select 1").output.assert_code(1);
    arena.rawbench("--compat -T 1.5", "select 1").output.assert_code(1);
}

#[test]
fn the_same_spellings_are_accepted() {
    let arena = Arena::new();
    for options in [
        "-rnt2 -c1",
        "--trans=2 --cl 2 --jo=2 --report",
        "-t 9 -t +2 -M extended -M simple",
        "-t 2 -R 1e3 -L 60000.5",
        "-t 2 -D x=a=b -D x=1",
    ] {
        arena.compare(options, "insert into t values (1)").output.assert_success();
    }
}
