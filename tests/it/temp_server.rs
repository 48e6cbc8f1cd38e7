//! `--temp-server`, `--set` and `--datadir`.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::support::{Program, Running, Server, eventually, rawbench, test_bindir};

const LONG_RUN: [&str; 4] = ["-T", "100", "-P", "1"];

/// A TMPDIR for one test, through which its processes and files can be told from all others.
struct Tmpdir(TempDir);

impl Tmpdir {
    fn new() -> Self {
        Self::named("tmpdir", 0o755)
    }

    fn named(prefix: &str, mode: u32) -> Self {
        let dir = tempfile::Builder::new().prefix(prefix).tempdir_in("/tmp").unwrap();
        fs::set_permissions(&dir, Permissions::from_mode(mode)).unwrap();
        Self(dir)
    }

    fn rawbench(&self, args: &[&str]) -> Program {
        let mut flag = OsString::from("--temp-server");
        if let Some(bindir) = test_bindir() {
            flag.extend(["=".into(), bindir.into_os_string()]);
        }
        rawbench([flag]).args(["--set", "fsync=off"]).args(args).env("TMPDIR", self.0.path())
    }

    /// Returns once the load is under way.
    fn start(&self, args: &[&str], script: &str) -> Running {
        let mut run = self.rawbench(&LONG_RUN).args(args).script(script).spawn();
        run.wait_for_stderr("progress:");
        assert_ne!(self.leftovers(), [""; 0], "a running server must be visible to this test");
        run
    }

    /// The postmaster and the watchdog have the directory on their command lines.
    fn leftovers(&self) -> Vec<String> {
        let name = self.0.path().file_name().unwrap().to_str().unwrap();
        let processes = Program::new("ps").args(["-A", "-ww", "-o", "args"]).run();
        let processes =
            processes.assert_success().stdout.lines().filter(|line| line.contains(name));
        let files = self.0.path().read_dir().unwrap().map(|entry| format!("{entry:?}"));
        files.chain(processes.map(String::from)).collect()
    }

    #[track_caller]
    fn assert_clean(&self) {
        // The watchdog's last act is to kill itself, and its child may need a moment to vanish.
        let mut leftovers = self.leftovers();
        leftovers.retain(|it| !it.contains("rawbench-watchdog"));
        assert_eq!(leftovers, [""; 0]);
        self.await_clean();
    }

    #[track_caller]
    fn await_clean(&self) {
        eventually("the watchdog's clean-up", || self.leftovers().is_empty().then_some(()));
    }
}

#[test]
fn runs_on_a_sized_and_configured_server_and_removes_it() {
    let tmpdir = Tmpdir::new();
    let check = "select 1 / (current_setting('work_mem') = '5MB' and count(*) = 2)::int \
                 from pgbench_branches";
    let args = ["-s", "2", "-c", "120", "-t", "1", "--set", "work_mem=5MB", "--set", "port=7"];
    let run = tmpdir.rawbench(&args).script(check).run();
    run.assert_success().assert_stdout_has("120/120");
    run.assert_stderr_has("max_connections=150 shared_buffers=164MB");
    tmpdir.assert_clean();
}

#[test]
fn copes_with_a_long_or_closed_tmpdir() {
    for tmpdir in
        [Tmpdir::named(&"long, odd 'name'".repeat(7), 0o755), Tmpdir::named("closed", 0o700)]
    {
        let run = tmpdir.rawbench(&["-S", "-t", "1", "--set", "shared_buffers=20MB"]).run();
        run.assert_success().assert_stderr_has("shared_buffers=20MB");
        tmpdir.assert_clean();
    }
}

#[test]
fn ctrl_c_drains_before_the_server_stops() {
    let tmpdir = Tmpdir::new();
    let mut run = tmpdir.start(&[], "select pg_sleep(0.05)");
    run.signal(Signal::SIGINT);
    run.wait().assert_code(130).assert_stdout_has("tps = ").assert_lacks("aborted");
    tmpdir.assert_clean();
}

#[test]
fn ctrl_c_during_initdb_leaves_nothing() {
    let tmpdir = Tmpdir::new();
    let mut run = tmpdir.rawbench(&LONG_RUN).spawn();
    let has_data = |entry: fs::DirEntry| entry.path().join("data").exists();
    eventually("initdb", || {
        tmpdir.0.path().read_dir().unwrap().flatten().any(has_data).then_some(())
    });
    run.signal(Signal::SIGINT);
    run.wait().assert_code(130);
    tmpdir.assert_clean();
}

#[test]
fn a_second_ctrl_c_leaves_nothing() {
    let tmpdir = Tmpdir::new();
    let mut run = tmpdir.start(&["--drain-timeout", "100"], "select pg_sleep(100)");
    eventually("the exit", || {
        run.signal(Signal::SIGINT);
        run.has_exited().then_some(())
    });
    run.wait().assert_code(130).assert_lacks("tps = ");
    tmpdir.await_clean();
}

#[test]
fn sigkill_leaves_nothing() {
    let tmpdir = Tmpdir::new();
    tmpdir.start(&[], "select pg_sleep(100)").signal(Signal::SIGKILL);
    tmpdir.await_clean();
}

#[test]
fn a_bad_setting_shows_the_servers_words_and_leaves_nothing() {
    for (setting, words) in [
        ("no_such_setting=1", "unrecognized configuration parameter \"no_such_setting\""),
        ("shared_preload_libraries=absent", "could not access file \"absent\""),
        ("Data-Directory=/nonexistent", "--set cannot change Data-Directory"),
    ] {
        let tmpdir = Tmpdir::new();
        tmpdir.rawbench(&["--set", setting]).run().assert_code(1).assert_stderr_has(words);
        tmpdir.assert_clean();
    }
}

#[test]
fn refuses_a_bindir_without_a_server_that_it_can_run() {
    let bindir = Tmpdir::new();
    let run = || rawbench([format!("--temp-server={}", bindir.0.path().display())]).run();
    run().assert_code(1).assert_stderr_has("found no initdb and postgres");
    for program in ["initdb", "postgres"] {
        fs::write(bindir.0.path().join(program), "").unwrap();
    }
    run().assert_code(1).assert_stderr_has("may not run");
}

#[test]
fn refuses_a_datadir_that_is_no_cluster_and_leaves_it_alone() {
    let dir = Tmpdir::new();
    let run = dir.rawbench(&["--datadir", dir.0.path().to_str().unwrap()]).run();
    run.assert_code(1).assert_stderr_has("is not a PostgreSQL data directory");
    dir.assert_clean();
}

fn configuration(datadir: &Path) -> [Vec<u8>; 3] {
    ["postgresql.conf", "postgresql.auto.conf", "pg_hba.conf"]
        .map(|name| fs::read(datadir.join(name)).unwrap())
}

#[test]
fn a_datadir_survives_errors_and_signals() {
    let mut server = Server::builder().start();
    let db = server.database().init(1);
    db.execute("update pgbench_branches set bbalance = 42");
    let datadir = server.cluster().datadir().to_owned();
    let before = configuration(&datadir);
    let controldata = server.cluster().bindir().join("pg_controldata");
    let tmpdir = Tmpdir::new();
    let args = ["--datadir", datadir.to_str().unwrap(), "-U", "postgres", "-d", db.name()];
    let assert_stopped_cleanly = || {
        let control = Program::new(&controldata).arg(&datadir).run();
        assert_eq!(control.line_after("Database cluster state:").trim(), "shut down");
    };

    tmpdir.rawbench(&args).run().assert_code(1).assert_stderr_has("already running");
    assert_eq!(db.count("pgbench_branches"), 1);
    server.stop();

    tmpdir.rawbench(&args).args(["-S", "-t", "1", "-s", "3"]).run().assert_success();
    tmpdir.rawbench(&args).args(["--set", "work_mem=lots"]).run().assert_code(1);
    tmpdir.rawbench(&args).script("select 1 / 0").run().assert_code(2);
    tmpdir.assert_clean();
    assert_stopped_cleanly();
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let mut run = tmpdir.start(&args, "select pg_sleep(0.01)");
        run.signal(signal);
        run.wait();
        tmpdir.await_clean();
        assert_stopped_cleanly();
    }

    let mut run = tmpdir.start(&[&args[..], &["--drain-timeout", "0.1"]].concat(), "select 1");
    let pid_file = fs::read_to_string(datadir.join("postmaster.pid")).unwrap();
    let postmaster = pid_file.lines().next().unwrap();
    let children = Program::new("pgrep").args(["-P", postmaster]).run().stdout;
    for pid in children.lines().chain([postmaster]) {
        kill(Pid::from_raw(pid.parse().unwrap()), Signal::SIGSTOP).unwrap();
    }
    run.signal(Signal::SIGINT);
    run.wait().assert_code(130);
    tmpdir.assert_clean();
    assert_stopped_cleanly();

    assert_eq!(configuration(&datadir), before);
    server.start();
    assert_eq!(db.rows("select bid, bbalance from pgbench_branches"), [["1", "42"]]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_postmaster_stays_on_the_chosen_cpu() {
    let cpu = nix::sched::sched_getcpu().unwrap();
    let server = Server::builder().cpus(&[cpu]).start();
    let status =
        fs::read_to_string(format!("/proc/{}/status", server.cluster().postmaster_pid().unwrap()));
    assert!(status.unwrap().contains(&format!("Cpus_allowed_list:\t{cpu}\n")));
}
