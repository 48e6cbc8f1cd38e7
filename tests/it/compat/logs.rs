//! Transaction logs, and the histogram log.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::Deserializer;
use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};

use super::{Arena, count, scripted, words};
use crate::support::{Output, Program, rawbench};

/// The columns of each line of each file, by name with `PID` for the process id.
type Logs = Vec<(String, Vec<Vec<String>>)>;

fn logged(arena: &Arena, program: Program, script: &str) -> (Output, Logs) {
    let dir = tempfile::tempdir().unwrap();
    let output = arena.run(scripted(program.current_dir(&dir).arg("-l"), script)).output;
    output.assert_success();
    fs::remove_file(dir.path().join("script.sql")).unwrap();
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        let name = name.replacen(name.split('.').nth(1).unwrap(), "PID", 1);
        let text = fs::read_to_string(entry.path()).unwrap();
        (name, text.lines().map(|line| line.split(' ').map(Into::into).collect()).collect())
    };
    let mut logs: Logs = fs::read_dir(&dir).unwrap().map(read).collect();
    logs.sort();
    (output, logs)
}

fn numbers(line: &[String]) -> Vec<u64> {
    line.iter().map(|column| column.parse().unwrap()).collect()
}

#[test]
fn transaction_logs_have_the_same_files_and_columns() {
    let arena = Arena::new();
    for (options, script) in [
        ("-c 3 -j 2", "select 1"),
        ("-c 2 -j 2 --log-prefix mine -f script.sql@2", "select 1"),
        ("-c 2 -j 2 --sampling-rate 0.3 -C", "select 1"),
        ("-R 2000", "select flaky(3)"),
        ("--failures-detailed", "select flaky(4); select flaky(5, '40P01')"),
        ("-R 2000 --max-tries 2", "select flaky(4); select flaky(5, '40P01')"),
    ] {
        let options = format!("-t 20 --random-seed 1 {options}");
        let untimed = |program: Program| {
            let (_, mut logs) = logged(&arena, program, script);
            for (_, lines) in &mut logs {
                for line in lines.iter_mut() {
                    assert!(matches!(numbers(&line[4..6])[..], [(1_000_000_000..), 0..1_000_000]));
                    // Lag is 0 unless the transaction succeeded.
                    let has_lag = options.contains("-R") && line[2].parse::<u64>().is_ok();
                    for column in [2, 4, 5].into_iter().chain(has_lag.then_some(6)) {
                        line[column].retain(|c| !c.is_numeric());
                    }
                }
                lines.sort();
            }
            logs
        };
        let expected = untimed(arena.db.pgbench(words(&options)));
        assert_eq!(untimed(arena.db.rawbench(words(&options)).arg("--compat")), expected);
        assert_eq!(untimed(arena.db.rawbench(words(&options))), expected, "{options}");
    }
}

#[test]
fn skipped_transactions_are_logged_and_use_up_the_count() {
    let arena = Arena::new();
    let options = "-t 30 -R 10000 -L 20";
    for program in [arena.db.pgbench(words(options)), arena.db.rawbench(words(options))] {
        let (output, logs) = logged(&arena, program, "\\sleep 30 ms");
        let skipped: Vec<_> = logs[0].1.iter().filter(|line| line[2] == "skipped").collect();
        assert_eq!(logs[0].1.len(), 30);
        assert!(skipped.len() > 20 && skipped.iter().all(|line| line[6..] == ["0"]), "{logs:?}");
        output.assert_stdout_has(&format!("transactions skipped: {} (", skipped.len()));
    }
}

#[test]
fn aggregates_add_up_and_only_pgbench_leaves_out_the_last() {
    let arena = Arena::new();
    let options = "-t 22 -R 100000 --aggregate-interval 1 --max-tries 2 --failures-detailed";
    let script = "\\sleep 50 ms\nselect flaky(4); select flaky(5, '40P01')";
    let (output, logs) = logged(&arena, arena.db.rawbench(words(options)).json(), script);
    let lines: Vec<_> = logs[0].1.iter().map(|line| numbers(line)).collect();
    let total = |column: usize| lines.iter().map(|line| line[column]).sum::<u64>();
    let result = output.json();
    let failures = &result["transactions"]["failures"];
    assert_eq!(
        [1, 11, 12].map(total),
        ["succeeded", "retried", "retries"].map(|n| count(&result, n))
    );
    assert!(failures["serialization"] == total(13) && failures["deadlock"] == total(14));
    for (column, name) in [(2, "latency_ns"), (6, "lag_ns")] {
        let mean_us = result[name]["mean"].as_f64().unwrap() / 1e3;
        assert!((total(column) as f64 / total(1) as f64 - mean_us).abs() < 1.1, "{name}");
    }

    let options = "-t 3 --aggregate-interval 1000";
    for program in
        [arena.db.pgbench(words(options)), arena.db.rawbench(words(options)).arg("--compat")]
    {
        assert!(logged(&arena, program, "select 1").1[0].1.is_empty());
    }
}

#[test]
fn empty_intervals_are_written_as_zeros() {
    let arena = Arena::new();
    let options = "-t 1 --aggregate-interval 1";
    for program in
        [arena.db.pgbench(words(options)), arena.db.rawbench(words(options)).arg("--compat")]
    {
        let (_, logs) = logged(&arena, program, "\\sleep 1");
        assert_eq!(numbers(&logs[0].1[0])[1..], [0; 14]);
    }
}

#[test]
fn hdrhistogram_reads_the_histogram_log() {
    let dir = tempfile::tempdir().unwrap();
    let options = "--null-server -c 2 -T 2 --warmup 0.3 --histogram-log log";
    let output = rawbench(words(options)).current_dir(&dir).script("\\sleep 2 ms").json().run();
    let result = output.assert_success().json();

    let log = fs::read(dir.path().join("log")).unwrap();
    let mut measured = Histogram::<u64>::new(3).unwrap();
    for entry in IntervalLogIterator::new(&log) {
        let LogEntry::Interval(interval) = entry.unwrap() else { continue };
        let bytes = BASE64.decode(interval.encoded_histogram()).unwrap();
        let histogram: Histogram<u64> = Deserializer::new().deserialize(&mut &bytes[..]).unwrap();
        let max_ms = histogram.max() as f64 / 1e6;
        assert!((interval.max() - max_ms).abs() <= 0.001 + max_ms / 500.0);
        measured.add(histogram).unwrap();
    }
    assert_eq!(measured.len(), count(&result, "succeeded"));
    let ratio =
        measured.value_at_quantile(0.5) as f64 / result["latency_ns"]["p50"].as_f64().unwrap();
    assert!((0.998..1.002).contains(&ratio), "{ratio}");
}
