//! No output replaces an input or another output, whatever names lead to it.

use std::fs;

use super::sample_path;
use crate::support::{Program, rawbench};

/// Each line is refused before it connects to anything.
#[test]
fn an_output_that_is_an_input_is_refused() {
    let sample = fs::read_to_string(sample_path("run")).unwrap();
    let inputs = [
        ("a.sql", "select 1;"),
        ("d.csv", "id\n1\n"),
        ("setup.sql", "select 2;"),
        ("p.folded", "select 3;"),
        ("p.b.folded", "select 4;"),
        ("passwords", "*:*:*:*:x\n"),
        (".pgpass", "*:*:*:*:y\n"),
        ("services", "[s]\npassfile=passwords\n"),
        ("a.json", &sample),
    ];
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in inputs {
        fs::write(dir.path().join(name), text).unwrap();
    }
    std::os::unix::fs::symlink("a.sql", dir.path().join("soft")).unwrap();
    fs::hard_link(dir.path().join("a.sql"), dir.path().join("hard")).unwrap();
    for line in [
        "rawbench -f a.sql --json a.sql",
        "rawbench -f a.sql@2 --html ./soft",
        "rawbench -f soft --histogram-log \"$PWD/hard\"",
        "rawbench -f - --json a.sql <a.sql",
        "rawbench --data d=d.csv --json d.csv",
        "rawbench --setup setup.sql --html setup.sql",
        "rawbench -f p.folded --profile --profile-prefix p",
        "ln a.sql log.$$.1; rawbench -f a.sql -l --log-prefix log -c 2 -j 2",
        "rawbench --json .pgpass",
        "rawbench passfile=passwords --json passwords",
        "export PGSERVICEFILE=services; rawbench service=s --json passwords",
        "export PGSERVICEFILE=services; rawbench service=s --json services",
        "rawbench sweep -f a.sql --json hard",
        "rawbench prove -f a.sql --html a.sql",
        "rawbench compare --variant a= --variant 'b=--data d=d.csv' --json d.csv",
        "rawbench compare --variant a= --variant 'b=-f p.b.folded' --profile --profile-prefix p",
        "rawbench merge a.json a.json --json ./a.json",
        "rawbench report a.json --html a.json",
        "rawbench report - --html a.json <a.json",
    ] {
        let line = line.replace("rawbench", "exec \"$0\"");
        let shell = Program::new("sh").args(["-c", &line, env!("CARGO_BIN_EXE_rawbench")]);
        let output = shell.current_dir(&dir).env("HOME", dir.path()).run();
        output.assert_code(1).assert_stderr_has("one of the files to be read");
    }
    for (name, text) in inputs {
        assert_eq!(fs::read_to_string(dir.path().join(name)).unwrap(), text);
    }
}

#[test]
fn two_outputs_in_one_file_are_refused() {
    let run = |line: &str| {
        let line = line.replace("rawbench", "exec \"$0\"") + " --null-server -S -T 0.1";
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("old"), "kept").unwrap();
        let shell = Program::new("sh").args(["-c", &line, env!("CARGO_BIN_EXE_rawbench")]);
        let output = shell.current_dir(&dir).run();
        assert_eq!(fs::read_to_string(dir.path().join("old")).unwrap(), "kept", "{line}");
        output
    };
    for line in [
        "rawbench --json x --histogram-log x",
        "rawbench --html old --histogram-log \"$PWD/old\"",
        "mkdir d; rawbench --json x --html d/../x",
        "ln -s . here; rawbench --json x --html here/x",
        "mkdir d; ln -s ../x d/soft; rawbench --json x --histogram-log d/soft",
        "ln old hard; rawbench --json hard --histogram-log old",
        "rawbench --json - --histogram-log old >>old",
        "rawbench -l --log-prefix log --json ./log.$$",
        "rawbench -l --log-prefix log --group a= --group b= --histogram-log log.b.$$",
        "rawbench --profile --profile-prefix p --html p.folded",
        "rawbench sweep -c 1,2 --json x --html \"$PWD/x\"",
        "rawbench compare --variant a= --variant b= --profile --profile-prefix p --json p.b.folded",
    ] {
        run(line).assert_code(1).assert_stderr_has("write to the same place");
    }
    run("rawbench --json /dev/null --histogram-log /dev/null").assert_success();
    run("mkdir d; rawbench -l --log-prefix d/log --json log.$$ --html d/x --histogram-log x")
        .assert_success();
}

#[test]
fn an_earlier_result_beside_the_inputs_is_replaced() {
    let dir = tempfile::tempdir().unwrap();
    let program = rawbench("--null-server -t 1 --json r.json".split(' ')).current_dir(&dir);
    program.file("r.json", "old").script("select 1").run().assert_success();
    assert!(fs::read_to_string(dir.path().join("r.json")).unwrap().starts_with('{'));
}
