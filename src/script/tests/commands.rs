use super::{TestClient, compile, compile_with, first_statement, outcome, refusal, try_compile};
use crate::script::Step;

#[test]
fn links_nested_conditionals() {
    let workload = compile("\\if 1\n\\if 0\n\\endif\n\\elif 2\na;\n\\elif 3\n\\else\nb;\n\\endif");
    let steps = Vec::from_iter(workload.scripts[0].commands.iter().map(|command| &command.step));
    assert!(matches!(
        steps[..],
        [
            Step::If { otherwise: 3, .. },
            Step::If { otherwise: 2, .. },
            Step::EndIf,
            Step::Elif { otherwise: 5, end: 8, .. },
            Step::Sql(_),
            Step::Elif { otherwise: 6, end: 8, .. },
            Step::Else { end: 8 },
            Step::Sql(_),
            Step::EndIf,
        ]
    ));
    assert_eq!(outcome(&workload), "true|false|true|a;|true|b;");
}

#[test]
fn refuses_unbalanced_conditionals() {
    for (script, message) in [
        ("\\else", r"1: \else without matching \if"),
        ("\\if 1", r"2: \if without matching \endif"),
        ("\\if 1\n\\else\n\\elif 1\n\\endif", r"3: \elif after \else"),
        ("\\if 1\n\\endif\n\\endif", r"3: \endif without matching \if"),
    ] {
        assert_eq!(
            refusal(script),
            format!("condition error in script \"t.sql\" command {message}")
        );
    }
}

#[test]
fn refuses_malformed_commands() {
    for (script, message) in [
        ("\\if(1)", "invalid command in command \"if(1)\""),
        ("\\set", "missing argument in command \"set\""),
        ("\\shell", "missing command in command \"shell\""),
        ("\\setshell x", "missing argument in command \"setshell\""),
        ("\\endpipeline -- c", "unexpected argument in command \"endpipeline\""),
        ("\\sleep 1 s s", "too many arguments in command \"sleep\""),
        ("\\sleep x", "invalid sleep time, must be an integer (x) in command \"sleep\""),
        ("\\sleep 1.5", "unrecognized time unit, must be us, ms or s (.5) in command \"sleep\""),
        ("\\aset", "\\aset must follow an SQL command"),
    ] {
        assert_eq!(refusal(script), format!("t.sql:1: {message}"));
    }
    assert_eq!(refusal("a \\gset\n\\gset"), "t.sql:2: \\gset must follow an SQL command");
    assert_eq!(refusal("-- nothing\n\\\n"), "empty command list for script \"t.sql\"");
}

#[test]
fn points_at_the_mistake() {
    let error = try_compile("select 1;\r\n\\set é 1 + \\\r\n\té(2) + 3\r\n").unwrap_err();
    let expected = "t.sql:3: unexpected function name (é) in command \"set\"\n\
                    \té(2) + 3\n\
                    \t^ error found here (line 3, column 2)";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn keeps_the_text_and_line_of_each_command() {
    let script = format!("\\SET x \\\n 1\r\n\nselect\n1; \\gset\n{}", "x".repeat(200));
    let workload = compile(script);
    let commands = workload.scripts[0].commands.iter();
    let found = Vec::from_iter(commands.map(|c| (c.step.name(), c.line, c.text.as_str())));
    assert_eq!(
        found,
        [("set", 1, "\\SET x \\\n 1"), ("SQL", 4, "select"), ("SQL", 6, &"x".repeat(127))]
    );
}

#[test]
fn a_bad_name_aborts_only_when_set() {
    assert_eq!(outcome(&compile("\\set 1x 1")), "set: invalid variable name: \"1x\"");
}

#[test]
fn sleeps_in_any_unit() {
    let script = "\\sleep 2\n\\sleep 5MS\n\\sleep -1 us\n\\sleep :v us";
    assert_eq!(outcome(&compile_with(script, &[("v", "7.9")])), "2s|5ms|0ns|7µs");
    let invalid = outcome(&compile_with(script, &[("v", "x")]));
    assert_eq!(invalid, "sleep: invalid sleep time \"x\" for variable \"v\"");
    assert_eq!(outcome(&compile(script)), "sleep: undefined variable \"v\"");
}

#[test]
fn shell_substitutes_whole_words() {
    assert_eq!(outcome(&compile("\\shell echo\t:scale ::scale a:scale")), "echo 1 :scale a:scale");
    assert_eq!(outcome(&compile("\\shell echo :v")), "echo: undefined variable \":v\"");
}

#[test]
fn setshell_stores_the_first_line() {
    let workload = compile("\\setshell v cmd\nselect :v");
    let Step::Shell(shell) = &workload.scripts[0].commands[0].step else { panic!() };
    let mut client = TestClient::new(&workload);
    for (output, value) in [(" -12 \r\nx", "-12"), ("\n", "0"), ("4294967297", "1")] {
        shell.store(output.as_bytes(), &mut client.variables).unwrap();
        assert_eq!(client.run(&workload).unwrap()[1], format!("select {value}"));
    }
    let mut failure = |output| shell.store(output, &mut client.variables).unwrap_err().to_string();
    assert_eq!(failure(b""), "cmd: could not read result of shell command");
    assert_eq!(failure(b"1.5\n"), "cmd: shell command must return an integer (not \"1.5\")");
}

#[test]
fn capture_finds_the_variables_that_are_read() {
    let workload = compile("select 1 as a, 2 as b \\gset p_\nselect :p_a");
    let capture = first_statement(&workload).capture.as_ref().unwrap();
    assert!(!capture.is_aset());
    assert_eq!(workload.captured_slot(capture, b"b").unwrap(), None);
    let error = workload.captured_slot(capture, b"?column?").unwrap_err();
    assert_eq!(error.to_string(), "gset: invalid variable name: \"p_?column?\"");

    let slot = workload.captured_slot(capture, b"a").unwrap().unwrap();
    let mut client = TestClient::new(&workload);
    for text in ["long text", "12", "012", ""] {
        client.variables.set_spelling(slot, text.as_bytes());
        assert_eq!(client.run(&workload).unwrap()[1], format!("select {text}"));
    }
}
