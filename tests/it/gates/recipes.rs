//! The scripts in docs/ci.md and docs/capacity.md, as they stand there but for a lighter load.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{against, server_taking};
use crate::builds::stand_in::{BuildSystem, StandIn};
use crate::support::{Program, Server};

const CI: &str = include_str!("../../../docs/ci.md");
const CAPACITY: &str = include_str!("../../../docs/capacity.md");

/// Installs a "build" of PostgreSQL into `--prefix`: the server under test, with a setting that
/// makes the workload take as long as the file `delay` says.
const CONFIGURE: &str = r##"#!/bin/sh
bin=${1#--prefix=}/bin
mkdir -p "$bin" && ln -s "$REAL_BINDIR"/* "$bin" && rm "$bin/postgres"
echo "#!/bin/sh
exec '$REAL_BINDIR/postgres' \"\$@\" -c build.delay=$(cat delay)" >"$bin/postgres"
chmod +x "$bin/postgres"
"##;
const WORKLOAD: &str = "select pg_sleep(current_setting('build.delay')::float)";
const QUICK: &str = "0.001";
const USUAL: &str = "0.02";
const SLOW: &str = "0.1";

/// A checkout, beside stand-ins for the tools that the recipes call.
struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        // The server may run as another user.
        fs::set_permissions(&workspace.0, PermissionsExt::from_mode(0o755)).unwrap();
        workspace.write("configure", CONFIGURE);
        workspace.write("load.sql", WORKLOAD);
        workspace.write("gh", "#!/bin/sh\nshift $(($# - 1)); cp \"$1\" comment.md");
        workspace
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
        fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    fn shell(&self, line: &str) -> Program {
        let mut path = OsString::from(self.0.path());
        path.push(":");
        path.push(Path::new(env!("CARGO_BIN_EXE_rawbench")).parent().unwrap());
        path.push(":");
        path.push(std::env::var_os("PATH").unwrap());
        let shell = Program::new("sh").args(["-c", line]).current_dir(&self.0).env("PATH", path);
        shell.env("REAL_BINDIR", Server::shared().cluster().bindir())
    }

    fn build(&self, prefix: &str, delay: &str) {
        self.shell(&format!("echo {delay} >delay; ./configure --prefix={prefix}"))
            .run()
            .assert_success();
    }
}

/// The script in docs/ci.md that has this text.
fn recipe(text: &str, edits: &[(&str, &str)]) -> String {
    let load = [(
        "-S -c 8 -T 300 --stop-early",
        "-n -f load.sql -c 4 -T 4 --rounds 4 --method blocks --warmup 0 --set fsync=off",
    )];
    let mut scripts = CI.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    edited(scripts.find(|script| script.contains(text)).unwrap(), &[&load, edits].concat())
}

fn edited(script: &str, edits: &[(&str, &str)]) -> String {
    edits.iter().fold(script.into(), |script: String, (from, to)| {
        assert!(script.contains(from), "no {from:?} in {script}");
        script.replace(from, to)
    })
}

#[test]
fn the_ci_job_fails_on_a_regression_and_posts_the_table() {
    let workspace = Workspace::new();
    workspace.write("gate.sh", &recipe("# gate.sh", &[]));
    workspace.build("base", QUICK);
    workspace.build("change", USUAL);
    workspace.shell("./gate.sh base/bin change/bin").run().assert_code(4);
    let comment = fs::read_to_string(workspace.path("comment.md")).unwrap();
    assert!(comment.contains("| change ") && comment.contains("NOT MET"), "{comment}");
}

/// The recipe, between the first commit and the last.
fn bisect_recipe(edits: &[(&str, &str)]) -> String {
    let first = "$(git rev-list --max-parents=0 HEAD)";
    let (range, good) = (format!("HEAD {first}"), format!("good=--rev\\ {first}"));
    let own = [("BAD GOOD", &*range), ("'good=--rev GOOD'", &good), ("load.sql", "../load.sql")];
    recipe("git bisect run", &[&own, edits].concat())
}

fn repository_with(delays: &[&str]) -> StandIn {
    let repository = StandIn::new(BuildSystem::Configure);
    for (index, delay) in delays.iter().enumerate() {
        repository.set_delay(delay);
        let amend = if index == 0 { "--amend" } else { "" };
        repository.succeed(&format!("git commit -qa --allow-empty {amend} -m 'commit {index}'"));
    }
    repository
}

#[test]
fn bisecting_finds_the_commit_that_made_it_slower_past_one_that_does_not_build() {
    let repository = repository_with(&[USUAL, QUICK, "\"", QUICK, SLOW]);
    let line = bisect_recipe(&[]) + "git log -1 --format='first bad: %s' bisect/bad";
    let output = repository.succeed(&line);
    output.assert_stdout_has("first bad: commit 4").assert_stderr_has("variant this: compiling");
}

#[test]
fn bisecting_tells_a_bad_commit_from_one_that_cannot_be_judged() {
    let repository = repository_with(&[QUICK, USUAL, USUAL]);
    let step = |edits: &[(&str, &str)]| {
        let by_hand =
            [("git bisect start", "git bisect reset; git bisect start"), ("git bisect run ", "")];
        repository.shell(&bisect_recipe(&[&by_hand, edits].concat())).run()
    };
    step(&[]).assert_code(4);
    let undecided = step(&[("tps>-3%", "p99.99<+3%"), ("-T 4 --rounds 4", "-T 1 --rounds 2")]);
    undecided.assert_code(125).assert_stdout_has("UNDECIDED");
    step(&[("this=", "'this=--set no_such=1'")]).assert_code(125);
    step(&[("this=", "this= --variant 'other=--rev nowhere'")]).assert_code(128);
}

#[test]
fn the_capacity_search_confirms_its_rate_and_its_command_runs() {
    let server = server_taking(20);
    let line = CAPACITY.lines().find_map(|line| line.strip_prefix("$ rawbench ")).unwrap();
    let line = edited(
        line,
        &[
            ("-c 32 -T 1", "-c 8 -T 0.8 --warmup 0"),
            (" --temp-server --cores 1 --pin-backends apart", ""),
            ("p99<5ms", "p50<1s"),
        ],
    );
    let output = against(&server, &line).json().run();
    output.assert_success().assert_stdout_has("It passed twice").assert_stdout_has("try -c 16");

    let capacity = &output.json()["capacity"];
    // A real clock cannot pin the rate down. The search's own tests do that on a simulated queue,
    // and `benches/capacity.rs` on a quiet machine. Here the answer must follow from the steps.
    let steps_at = |rate: &str, passed: bool| {
        let steps = capacity["steps"].as_array().unwrap().iter();
        steps.filter(|it| it["rate"] == capacity[rate] && it["failure"].is_null() == passed).count()
    };
    assert_eq!((steps_at("rate", true), steps_at("failing_rate", false)), (2, 2), "{output}");
    assert!(capacity["rate"].as_f64() < capacity["failing_rate"].as_f64(), "{output}");
    let command = capacity["command"].as_str().unwrap().strip_prefix("rawbench ").unwrap();
    let again = against(&server, command).json().run();
    assert_eq!(again.assert_success().json()["plan"]["rate"], capacity["rate"]);
}
