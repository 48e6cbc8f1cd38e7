//! The published schema, and the files of earlier releases.

use std::fs;

use boon::{Compiler, Schemas};
use rawbench::record::ResultFile;
use serde_json::{Value, json};

use super::{
    COMPRESSED_SAMPLES, LATER_SAMPLES, SAMPLES, compressed_sample, in_repository, pointers, sample,
    sample_path,
};
use crate::support::{Database, Program, rawbench};

const SCHEMA: &str = "docs/result.schema.json";
/// Fields that older files hold, and that no report ever showed.
const RETIRED: [&str; 2] = ["/plan/coalesce", "/read_delay_ns"];

fn validate(document: &Value) -> Result<(), String> {
    let mut schemas = Schemas::new();
    let path = in_repository(SCHEMA);
    let schema = Compiler::new().compile(path.to_str().unwrap(), &mut schemas).unwrap();
    schemas.validate(document, schema).map_err(|error| format!("{error:#}"))
}

/// Checks the command's file against the schema, and `report` against what the command printed.
#[track_caller]
fn check(command: Program) -> Value {
    let output = command.json().run();
    let result = output.assert_success().json();
    validate(&result).unwrap_or_else(|error| panic!("{error}\n{output}"));
    let again = rawbench(["report", "-"]).stdin(result.to_string()).run();
    assert_eq!(again.assert_success().stdout, output.stdout);
    result
}

fn words(line: &str) -> Program {
    rawbench(line.split(' '))
}

#[test]
fn the_published_schema_is_current() {
    let current = serde_json::to_string_pretty(&ResultFile::schema()).unwrap() + "\n";
    if std::env::var_os("RAWBENCH_UPDATE_SCHEMA").is_some() {
        fs::write(in_repository(SCHEMA), &current).unwrap();
    }
    let published = fs::read_to_string(in_repository(SCHEMA)).unwrap();
    assert!(published == current, "{SCHEMA} is stale; run scripts/update-schema");
}

#[test]
fn the_schema_refuses_wrong_documents() {
    for (pointer, value) in [("/tps", json!("fast")), ("/verdict/client_bound", json!("maybe"))] {
        let mut run = sample("run");
        *run.pointer_mut(pointer).unwrap() = value;
        assert!(validate(&run).is_err(), "{pointer}");
    }
    assert!(validate(&json!({"format": 1, "rawbench": "0.1.0", "kind": "sweep"})).is_err());
}

#[test]
fn runs_fit_the_schema_and_print_again_as_they_did() {
    let db = Database::with_tables(1);
    let options = "-c 2 -T 1 --warmup 0.2 -R 200 -L 500 -r -S -N --max-tries 2 --failures-detailed";
    let mut run = check(db.rawbench(options.split(' ')));
    check(db.rawbench(["--compat", "-t", "3"]));
    check(words("--null-server -S -t 50 --pipeline 4"));

    let first = run.to_string();
    run["plan"]["rank"] = json!(1);
    check(words("merge 0.json 1.json").file("0.json", first).file("1.json", run.to_string()));
}

#[test]
fn experiments_fit_the_schema_and_print_again_as_they_did() {
    let commands = [
        ("sweep", "-c 1,2"),
        ("compare", "--rounds 2 --variant a= --variant b=--describe"),
        ("prove", "--rounds 2"),
    ];
    for (kind, options) in commands {
        let line = format!("{kind} --null-server -S -T 1 --warmup 0.05 {options}");
        assert_eq!(check(words(&line))["kind"], kind);
    }
}

#[test]
fn files_of_format_1_open_whole_and_print() {
    let samples = SAMPLES.into_iter().chain(LATER_SAMPLES).map(|name| (name, sample(name)));
    for (name, old) in samples.chain(COMPRESSED_SAMPLES.map(|name| (name, compressed_sample(name))))
    {
        validate(&old).unwrap_or_else(|error| panic!("{name}: {error}"));
        let read = |document: &Value| ResultFile::read(document.to_string().as_bytes()).unwrap();
        let new = serde_json::to_value(read(&old)).unwrap();
        assert!(read(&new) == read(&old), "{name}");
        // Fields may be added, and a histogram may be compressed differently.
        let is_exempt = |pointer: &str| {
            pointer.ends_with("/histogram") || RETIRED.iter().any(|name| pointer.ends_with(name))
        };
        for pointer in pointers(&old).iter().filter(|pointer| !is_exempt(pointer)) {
            let was = old.pointer(pointer).unwrap();
            let is = new.pointer(pointer).unwrap_or_else(|| panic!("{name} lost {pointer}"));
            assert!(was.is_object() || was.is_array() || was == is, "{name} changed {pointer}");
        }
        for format in ["text", "markdown", "csv"] {
            let report = rawbench(["report", "--format", format, "-"]).stdin(old.to_string()).run();
            assert!(report.assert_success().stdout.lines().count() > 1, "{report}");
        }
    }
}

#[test]
fn what_an_older_file_lacks_is_filled_in_from_the_rest() {
    let read = |document: &Value| {
        serde_json::to_value(ResultFile::read(document.to_string().as_bytes()).unwrap()).unwrap()
    };
    let prove = read(&sample("prove"));
    for run in [&read(&sample("run")), &prove["handicapped"]["run"]] {
        let client = &run["client"];
        assert_eq!(client["work_ns_per_transaction"], client["cpu_ns_per_transaction"]);
        assert_eq!((&client["wait"], &run["server"]["maybe_local"]), (&json!(null), &json!(true)));
    }

    let mut cut_off = sample("later-run");
    assert_eq!(read(&cut_off)["ending"]["in_outage"], false);
    cut_off["warnings"] = json!([{"code": "ended_in_outage", "text": "2 clients"}]);
    assert_eq!(read(&cut_off)["ending"]["in_outage"], true);

    let mut sleeper = sample("later-run");
    sleeper["plan"]["scripts"][0]["text"] = json!("-- \\shell true\n\\sleep 1 ms\n");
    let plan = &read(&sleeper)["plan"];
    assert_eq!((&plan["uses_shell"], &plan["uses_sleep"]), (&json!(false), &json!(true)));

    const COMPARISON: &str = "/points/0/comparisons/0";
    for (name, is_rate_bound) in [("compare", false), ("later-compare", true)] {
        let mut compare = sample(name);
        let fields = compare.pointer_mut(COMPARISON).unwrap().as_object_mut().unwrap();
        fields.retain(|name, _| name != "rate_bound" && !name.ends_with("_conclusion"));
        assert_eq!(read(&compare).pointer(COMPARISON).unwrap()["rate_bound"], is_rate_bound);
    }
}

#[test]
fn parts_from_an_earlier_build_still_merge() {
    let mut run = sample("later-run");
    let first = run.to_string();
    run["plan"]["rank"] = json!(1);
    let merge = words("merge 0.json 1.json").file("0.json", first).file("1.json", run.to_string());
    let succeeded = |run: &Value| run["transactions"]["succeeded"].as_u64().unwrap();
    assert_eq!(succeeded(&check(merge)), 2 * succeeded(&run));
}

#[test]
fn a_file_opens_as_an_editor_saved_it() {
    let text = fs::read_to_string(sample_path("run")).unwrap();
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let [clean, saved] = [&text, &saved].map(|text| ResultFile::read(text.as_bytes()).unwrap());
    assert!(clean == saved);

    let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    rawbench(["report", "-"]).stdin(wide).run().assert_code(1).assert_stderr_has("is UTF-16");
}

/// As a tree of values, this file would take twice the limit.
#[cfg(target_os = "linux")]
#[test]
fn a_long_series_is_read_in_little_memory() {
    let mut run = sample("run");
    run["series"] = Value::Array(vec![run["series"][0].clone(); 3000]);
    let line = r#"ulimit -d 20000 && exec "$0" report long.json"#;
    let shell = Program::new("sh").args(["-c", line, env!("CARGO_BIN_EXE_rawbench")]);
    shell.file("long.json", run.to_string()).run().assert_success();
}
