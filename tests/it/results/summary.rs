//! What a run prints, as it goes and at its end.

use serde_json::{Value, json};

use super::sample;
use crate::support::{Database, rawbench};

fn closing_block(run: &Value) -> String {
    let report = rawbench(["report", "-"]).stdin(run.to_string()).run();
    report.assert_success().stdout.rsplit("\n\n").next().unwrap().into()
}

#[test]
fn the_summary_ends_with_what_matters_most() {
    let mut run = sample("run");
    (run["tps"], run["plan"]["depth"]) = (json!(12_345.6), json!(1));
    run["verdict"] = json!({"client_bound": "no", "reasons": [], "limit": "server CPU"});
    let block = closing_block(&run);
    let lines: Vec<_> = block.lines().collect();
    assert_eq!(lines[0], "  throughput   12,346 tps");
    assert!(lines[1].starts_with("  latency      p50 ") && lines[1].contains(", p99 "), "{block}");
    assert!(
        block.ends_with("limit        server CPU\n  verdict      The client was not the limit\n")
    );

    (run["transactions"]["unsent"], run["ending"]["interrupted"]) = (json!(1200), json!(true));
    let block = closing_block(&run);
    for text in ["incomplete   A signal", "p99 >", "1,200 never sent"] {
        assert!(block.contains(text), "{block}");
    }
}

#[test]
fn progress_lines_end_with_p99_and_errors() {
    let db = Database::new();
    let script = "\\set d random(0, 1)\nselect 1 / :d;";
    let output = db.rawbench("-n -T 1.5 -P 1 --continue-on-error".split(' ')).script(script).run();
    let line = output.stderr.lines().find(|line| line.starts_with("progress: 1.0 s")).unwrap();
    let parts: Vec<_> = line.split(", ").collect();
    let [_, _, _, failed, .., p99, errors] = parts[..] else { panic!("{output}") };
    assert!(p99.starts_with("p99 ") && failed != "0 failed", "{output}");
    assert_eq!(errors, failed.replace("failed", "errors"));
}

#[test]
fn each_stage_has_a_row_and_the_page_shows_the_offered_load() {
    let output = rawbench("--null-server -S -R 100..300/0.2s,1k/0.1s".split(' ')).json().run();
    let rows: Vec<_> =
        output.stdout.lines().skip_while(|line| !line.starts_with("stage")).collect();
    assert!(rows[1].contains("0.2 s   100 to 300") && rows[2].contains(" 1,000 "), "{output}");
    let page = rawbench(["report", "-", "--html", "-"]).stdin(output.json().to_string()).run();
    page.assert_stdout_has("<i class='reference'></i>offered");
}

#[test]
fn a_warning_is_printed_once() {
    for kind in ["-t 1", "sweep -c 1,2 -T 0.1 --warmup 0.01"] {
        let options = kind.split(' ').chain(["--null-server", "-C", "--pipeline", "2"]);
        let output = rawbench(options).script("select 1;").run();
        let all = output.stdout.replace('\n', " ") + &output.stderr;
        assert_eq!(all.matches("carries one transaction").count(), 1, "{output}");
    }
}
