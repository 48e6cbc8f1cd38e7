//! What a sweep says of each point beside its tps.

use super::{against, server_taking};
use crate::support::{Database, rawbench};

#[test]
fn a_list_of_rates_says_how_far_the_schedule_was_kept() {
    // Sixteen clients at 20 ms make 800 tps.
    let server = server_taking(20);
    let sweep = against(&server, "sweep -S -c 16 -R 40,4000,8000 -L 400 -T 1 --warmup 0");
    let output = sweep.json().run();
    output.assert_success().assert_stdout_has("delivered  skipped");
    output.assert_stdout_has("schedule: kept up to -c 16 -R 40, and not at -R 4000");
    assert_eq!(output.json()["curves"][0]["knee"], 0);

    let csv = rawbench(["report", "-", "--format", "csv"]).stdin(output.json().to_string()).run();
    let rows: Vec<Vec<_>> = csv.stdout.lines().map(|line| line.split(',').collect()).collect();
    let heaviest =
        |name| rows[3][rows[0].iter().position(|&it| it == name).unwrap()].parse::<f64>().unwrap();
    assert!(heaviest("delivered") < 0.15 && heaviest("skipped") > 1000.0, "{csv}");
    assert!(heaviest("late") > 0.0, "{csv}");
}

#[test]
fn each_point_has_its_top_wait() {
    let db = Database::new();
    let sweep = db.rawbench("sweep -n -c 1,2 -T 1 --warmup 0".split(' '));
    let output = sweep.script("select pg_sleep(0.2)").run();
    assert_eq!(output.assert_success().stdout.matches("% Timeout:PgSleep").count(), 2, "{output}");
}
