//! `--set` on a server that is not ours.

use super::demand;
use crate::support::Database;

#[test]
fn a_session_gets_the_settings_that_it_may_have() {
    let db = Database::new();
    let settings = ["work_mem=5MB", "shared_buffers=1GB", r"my.text=a \ -c b"];
    let program = db.rawbench(settings.iter().flat_map(|&setting| ["--set", setting]));
    let check = demand(
        r"current_setting('work_mem') = '5MB' and current_setting('my.text') = 'a \ -c b'
          and current_setting('geqo_effort') = '3'",
    );
    let program = program.env("PGOPTIONS", "-c geqo_effort=3 -c work_mem=1MB").args(["-t", "2"]);
    let run = program.script(format!("reset all;\n{check}")).json().run();
    run.assert_success().assert_stderr_has("--set shared_buffers=1GB has no effect");
    assert!(run.json()["warnings"].to_string().contains("setting_not_applied"));
}

#[test]
fn a_wrong_name_or_value_is_an_error() {
    let db = Database::new();
    for (setting, words) in [("work_men=1", "unrecognized"), ("work_mem=lots", "invalid value")] {
        db.rawbench(["--set", setting])
            .script("select 1")
            .run()
            .assert_code(1)
            .assert_stderr_has(words);
    }
}
