//! A run that cannot start says why in one line, and leaves result files alone.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::{fs, thread};

use crate::support::{Database, Output, Program, Server, rawbench};

/// Runs it over an older result file, and expects one error that has all of `words`.
#[track_caller]
fn assert_refused(program: Program, words: &[&str]) -> Output {
    let dir = tempfile::tempdir().unwrap();
    let older = dir.path().join("older.json");
    fs::write(&older, "older").unwrap();
    let output = program.arg("--json").arg(&older).run();
    assert_one_error(&output, words);
    assert_eq!(fs::read_to_string(older).unwrap(), "older");
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1, "a file was left behind");
    output
}

#[track_caller]
fn assert_one_error(output: &Output, words: &[&str]) {
    output.assert_code(1).assert_lacks("tps");
    let [line] = output.stderr.lines().collect::<Vec<_>>()[..] else { panic!("{output}") };
    assert!(line.starts_with("rawbench: error: "), "{output}");
    assert!(words.iter().all(|word| line.contains(word)), "expected {words:?}\n{output}");
}

#[test]
fn no_server() {
    assert_refused(rawbench(["-S"]), &[".s.PGSQL.5432", "No such file"]);
}

#[test]
fn something_else_on_the_port() {
    for (reply, cause) in
        [("HTTP/1.1 400 Bad Request\r\n\r\n", "not PostgreSQL"), ("", "during login")]
    {
        let dir = tempfile::tempdir().unwrap();
        let listener = UnixListener::bind(dir.path().join(".s.PGSQL.5432")).unwrap();
        let peer = thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            assert!(stream.read(&mut [0; 1024]).unwrap() > 0);
            stream.write_all(reply.as_bytes()).unwrap();
        });
        assert_refused(rawbench(["-S"]).env("PGHOST", dir.path()), &[cause]);
        peer.join().unwrap();
    }
}

#[test]
fn no_result_file_is_made_for_a_run_that_never_started() {
    let dir = tempfile::tempdir().unwrap();
    rawbench(["-S", "--json", "new.json"]).current_dir(&dir).run().assert_code(1);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
}

#[test]
fn a_wrong_password() {
    let server = Server::builder().hba("local all all md5").start();
    let db = server.database();
    db.execute("create role bench login password 'right'");
    let program = db.rawbench(["-S", "-U", "bench"]).env("PGPASSWORD", "mistaken");
    assert_refused(program, &["password authentication failed"]).assert_lacks("mistaken");
}

#[test]
fn missing_tables() {
    assert_refused(Database::new().rawbench(["-S"]), &["pgbench_branches", "rawbench -i"]);
}

#[test]
fn too_many_connections() {
    let server = Server::builder().set("max_connections", "12").start();
    let db = server.database();
    let program = db.rawbench(["-n", "-c", "30"]).script("select 1");
    let output = assert_refused(program, &[" of 30 clients could connect", "too many clients"]);
    let got_in = output.stderr.split(' ').find_map(|word| word.parse::<u32>().ok()).unwrap();
    assert!((1..=12).contains(&got_in), "{output}");
}

#[test]
fn more_clients_than_a_process_can_have() {
    let db = Database::new();
    let flags = ["-n", "-c", "2000000000"];
    assert_refused(db.rawbench(flags).script("select 1"), &["open files", "fewer clients"]);
    assert_refused(rawbench(flags).arg("--null-server"), &["open files", "fewer clients"]);
}

#[test]
fn contradictory_flags() {
    for (flags, words) in [
        ("-t 5 -T 5", ["-t", "-T"]),
        ("--cores 1 -j 1", ["--cores", "-j"]),
        ("--null-server --temp-server", ["--null-server", "--temp-server"]),
        ("--sampling-rate 0.5", ["--sampling-rate", "-l"]),
    ] {
        assert_refused(rawbench(flags.split(' ')), &words);
    }
}

#[test]
fn an_unwritable_result_path_is_refused_before_any_load() {
    let db = Database::new();
    db.execute("create table t ()");
    for path in ["missing/result.json", ".", "script.sql/result.json"] {
        let program = db.rawbench(["-n", "-t", "1", "--json", path]);
        let output = program.script("insert into t default values").run();
        assert_one_error(&output, &["could not write", path]);
    }
    assert_eq!(db.count("t"), 0);
}

#[test]
fn more_cores_than_the_machine_has_warns_and_runs() {
    let cpus = rawbench::sys::topology::allowed_cpus().len();
    let asked = (cpus + 34).to_string();
    let flags = ["--null-server", "-S", "-t", "5", "--cores", &asked, "-c", &asked];
    let output = rawbench(flags).json().run();
    output.assert_success().assert_stderr_has(&format!("warning: asked for {asked} pinned loops"));
    let run = output.audited();
    assert_eq!(run.client.loops.len(), cpus);
    assert!(run.warnings.iter().any(|warning| warning.code.to_string() == "fewer_cpus_than_loops"));
}
