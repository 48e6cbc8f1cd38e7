//! What cannot be seen is named, and the run goes on.

use super::{INSERT, record, with_table};
use crate::support::{Database, rawbench};

#[test]
fn a_plain_user_gets_all_that_is_not_closed_to_them() {
    let db = with_table(Database::new());
    let user = format!("{}_user", db.name());
    db.execute(&format!(
        "create role {user} login; grant all on t to {user}; \
         revoke select on pg_stat_bgwriter from public"
    ));
    let output = db.rawbench(["-n", "-t50", "-U", &user]).script(INSERT).json().run();
    output.assert_success().assert_stdout_has("pg_read_all_stats");
    assert_eq!(output.stdout.matches("pg_stat_bgwriter could not be read").count(), 1, "{output}");
    assert_eq!(record(&output).1.totals.get("tup_inserted"), Some(50));
}

#[test]
fn without_track_counts_buffers_are_unknown_and_not_zero() {
    let db = with_table(Database::new());
    let run = db.rawbench(["-n", "-t5"]).env("PGOPTIONS", "-c track_counts=off");
    let output = run.script(INSERT).json().run();
    output.assert_success().assert_stdout_has("track_counts is off");
    let totals = record(&output).1.totals;
    assert_eq!((totals.get("blks_hit"), totals.get("n_tup_upd")), (None, None));
}

#[test]
fn the_null_server_has_no_statistics() {
    let output = rawbench(["--null-server", "-S", "-t5"]).json().run();
    output.assert_success().assert_stdout_has("the null server has no wait events or statistics");
    assert!(output.json()["server_stats"].is_null());
}
