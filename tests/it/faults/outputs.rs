//! Full disks, and streams that are closed or not read.

use std::fs::{self, File};

use nix::sys::stat::Mode;

use super::{Gate, load_in_shell, outcomes, warns};
use crate::support::{Database, Program, rawbench};

const FLAGS: &str = "--null-server -S -t 20000 --pipeline 64";

#[test]
fn a_log_that_cannot_grow_costs_only_the_log() {
    let output = load_in_shell(r#"ulimit -f 128 && exec "$@" -l"#, FLAGS).run();
    output.assert_code(2).assert_stdout_has("tps = ");
    output.assert_stderr_has("could not write logfile").assert_stderr_has("File too large");
    assert_eq!(outcomes(&output.audited()), (20000, 0, 0));
}

#[test]
fn a_result_that_does_not_fit_leaves_the_older_one_and_the_summary() {
    let dir = tempfile::tempdir().unwrap();
    // The limit would also apply to the files that hold the output, so that goes through a pipe.
    let line = r#"(ulimit -f 1; "$@" --json result.json; echo "exit code $?") 2>&1 | cat"#;
    let shell = Program::new("sh").args(["-c", line, "sh", env!("CARGO_BIN_EXE_rawbench")]);
    let output = shell.args(FLAGS.split(' ')).current_dir(&dir).file("result.json", "older").run();
    output.assert_stdout_has("exit code 2").assert_stdout_has("tps = ");
    output.assert_stdout_has("result.json\": File too large");
    assert_eq!(fs::read_to_string(dir.path().join("result.json")).unwrap(), "older");
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1, "a file was left behind");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_device_is_reported_after_the_summary() {
    for option in ["--json", "--histogram-log"] {
        let output = rawbench(FLAGS.split(' ')).args([option, "/dev/full"]).run();
        output.assert_code(2).assert_stdout_has("tps = ").assert_stderr_has("No space left");
    }
}

#[test]
fn a_closed_stdout_still_leaves_the_result_file() {
    for (line, cause) in [
        (r#"mkfifo pipe && exec 3<>pipe >pipe 3<&- && exec "$@""#, "Broken pipe"),
        (r#"exec "$@" >&-"#, "Bad file descriptor"),
    ] {
        let output = load_in_shell(line, FLAGS).run();
        output.assert_code(2).assert_stderr_has(&format!("standard output: {cause}"));
        assert_eq!(outcomes(&output.audited()), (20000, 0, 0));
    }
}

#[test]
fn a_closed_stderr_loses_only_the_messages() {
    let line = r#"mkfifo pipe && exec 3<>pipe 2>pipe 3<&- && exec "$@" --random-seed 1"#;
    let output = load_in_shell(line, FLAGS).run();
    assert_eq!(outcomes(&output.assert_success().audited()), (20000, 0, 0));
}

#[test]
fn a_stalled_stderr_holds_up_no_client() {
    let gate = Gate::shut(Database::new());
    let dir = tempfile::tempdir().unwrap();
    let pipe = dir.path().join("pipe");
    nix::unistd::mkfifo(&pipe, Mode::S_IRWXU).unwrap();
    // Client 0 aborts, which must be reported, when the queue of messages has long been full.
    let script = "\\set n :n + 1\n\\set fault 1 / (:n - 20 + 100 * :client_id)\n\
        do $$ begin for i in 1..800 loop raise notice 'x'; end loop; end $$;\n\
        insert into t default values;";
    let program = load_in_shell(r#"exec "$@" 2>pipe"#, "-c 2 -j 1 -t 40 -D n=0 -M simple");
    let running = program.against(&gate.db.target()).current_dir(&dir).script(script).spawn();
    let stalled = File::open(pipe).unwrap();
    gate.await_rows_beyond(58);

    assert!(std::io::read_to_string(stalled).unwrap().contains("division by zero"));
    let run = running.wait().assert_code(2).audited();
    assert!(outcomes(&run) == (59, 1, 0) && warns(&run, "messages_dropped"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_under_dev_is_replaced_like_any_other() {
    let dir = tempfile::tempdir_in("/dev/shm").unwrap();
    let path = dir.path().join("run.json");
    fs::write(&path, "older").unwrap();
    rawbench(FLAGS.split(' ')).arg("--json").arg(&path).run().assert_success();
    rawbench(["report"]).arg(&path).run().assert_success();
}

#[cfg(target_os = "linux")]
#[test]
fn a_stream_that_the_shell_redirected_keeps_what_it_held() {
    let line = r#"echo older >all && "$@" --json /dev/fd/3 3>>all >/dev/null && head -n 3 all"#;
    let shell = Program::new("sh").args(["-c", line, "sh", env!("CARGO_BIN_EXE_rawbench")]);
    let output = shell.args(FLAGS.split(' ')).run();
    assert_eq!(output.assert_success().stdout, "older\n{\n  \"format\": 1,\n");
}

#[test]
fn destinations_are_checked_before_the_work() {
    let cases = [
        ("--html absent/r.html", "its directory does not exist"),
        ("--json - --html -", "the same place"),
        ("--json r --html ./r", "the same place"),
    ];
    for kind in ["-T 5", "sweep -c 1,2 -T 5"] {
        for (outputs, complaint) in cases {
            let output = rawbench(format!("{kind} --null-server -S {outputs}").split(' ')).run();
            output.assert_code(1).assert_stderr_has(complaint);
        }
    }
}
