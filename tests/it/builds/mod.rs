//! `--rev`, `--patch` and the other options that have rawbench build the server.

mod cache;
mod source;
pub mod stand_in;

use std::collections::BTreeSet;

use serde_json::json;

use self::stand_in::{BuildSystem, StandIn};

const COMPARE: &str = "rawbench compare -n -f ../load.sql --warmup 0 --set fsync=off";

/// A run that succeeds only on a server that was built with this delay.
fn run_expecting(delay: &str, options: &str) -> String {
    let script = format!("select 1 / (current_setting('build.delay') = '{delay}')::int");
    format!("exec rawbench -n -t 1 -f <(echo \"{script}\") {options}")
}

fn a_patch_is_compared_over_layouts(system: BuildSystem, recipe: &str) {
    let repository = StandIn::new(system);
    repository.write_patch("slow.patch", "0.02");
    let commit = repository.succeed("git rev-parse HEAD").stdout.trim().to_owned();
    let output = repository.succeed(&format!(
        "{COMPARE} -T 2 --rounds 8 --layouts 4 --json ../result.json \
         --variant base= --variant 'patched=--patch ../slow.patch'"
    ));
    output.assert_stdout_has(&format!("({})", &commit[..10]));
    output.assert_stdout_has(&format!("({} + ../slow.patch)", &commit[..10]));
    output.assert_stdout_has("The rounds ran 4 link orders").assert_stderr_has("cache/builds");

    let point = &repository.succeed("cat ../result.json").json()["points"][0];
    let (comparison, build) = (&point["comparisons"][0], &point["sides"][1]["build"]);
    assert_eq!([&comparison["conclusion"], &comparison["unit"]], ["slower", "layout"], "{output}");
    assert_eq!(point["sides"][0]["build"]["patches"], json!([]));
    assert_eq!(build["patches"], json!(["../slow.patch"]));
    assert_eq!((&build["commit"], &build["layouts"]), (&json!(commit), &json!(4)));
    assert!(build["recipe"].as_str().unwrap().contains(recipe) && build["compiler"].is_string());

    // Each start noted where its functions lay.
    assert_eq!(BTreeSet::from_iter(repository.take_lines("starts")).len(), 4);
    let mut compiled = repository.take_lines("compiled");
    compiled.sort();
    assert_eq!(compiled, ["a.c", "b.c", "c.c", "d.c", "delay.c", "delay.c", "main.c"]);

    let again = repository.succeed(&run_expecting("0.02", "--patch ../slow.patch"));
    again.assert_lacks("building");
    // The kept tree has the patch, and must lose it.
    repository.succeed("echo >>initdb; git commit -qam second");
    repository.succeed(&run_expecting("0", "--rev HEAD"));
    assert_eq!(repository.take_lines("compiled"), ["delay.c"]);
}

#[test]
fn meson_builds_a_patch_and_its_layouts() {
    a_patch_is_compared_over_layouts(BuildSystem::Meson, "meson setup");
}

#[test]
fn configure_builds_a_patch_and_its_layouts() {
    a_patch_is_compared_over_layouts(BuildSystem::Configure, "./configure");
}

#[test]
fn a_revision_is_the_same_as_itself_and_a_pipe_serves_both_variants() {
    let repository = StandIn::new(BuildSystem::Configure);
    repository.set_delay("0.01");
    let output = repository.succeed(&format!(
        "{COMPARE} -T 12 --rounds 16 --margin 30% --patch <(git diff) \
         --variant a= --variant b= --json -"
    ));
    let point = &output.assert_lacks("uncommitted").json()["points"][0];
    assert_eq!(point["comparisons"][0]["conclusion"], "same", "{output}");
    assert_eq!(point["sides"][0]["build"], point["sides"][1]["build"]);
    assert_eq!(point["sides"][0]["build"]["layouts"], 24);
    assert_eq!(output.stderr.matches("built ").count(), 1, "{output}");
}

#[test]
fn a_sweep_and_a_proof_build_their_server() {
    let repository = StandIn::new(BuildSystem::Configure);
    for experiment in ["sweep -c 1,2", "prove --rounds 2"] {
        let line = format!("rawbench {experiment} -n -f ../load.sql -T 0.3 --warmup 0 --rev HEAD");
        let commit = repository.succeed("git rev-parse --short=10 HEAD").stdout;
        repository.succeed(&line).assert_stdout_has(&format!("({})", commit.trim()));
    }
}

#[test]
fn a_command_replaces_the_recipe_and_gets_a_clean_copy() {
    let repository = StandIn::new(BuildSystem::Meson);
    let build =
        "--build 'test ! -e config.mk && ./configure --prefix=$RAWBENCH_PREFIX && make install'";
    repository.write_patch("a.patch", "0.001");
    repository.succeed(&run_expecting("0", build));
    let line = run_expecting("0.001", &format!("{build} --patch ../a.patch --json -"));
    let result = repository.succeed(&line).json();
    assert!(result["server"]["build"]["recipe"].as_str().unwrap().starts_with("test !"));
    let idle = repository.shell("rawbench --build true").run();
    idle.assert_code(1).assert_stderr_has("installs into $RAWBENCH_PREFIX");
}

#[test]
fn new_flags_in_a_makefile_are_compiled_in() {
    let repository = StandIn::new(BuildSystem::Configure);
    repository.write("source/src/backend/delay.c", "const char *delay(void) { return DELAY; }\n");
    for delay in ["1", "2"] {
        let flags = format!(r#"CPPFLAGS = -DDELAY=\"build.delay={delay}\""#);
        repository
            .succeed(&format!("echo '{flags}' >>src/backend/Makefile; git commit -qam flags"));
        repository.succeed(&run_expecting(delay, "--rev HEAD"));
    }
}
