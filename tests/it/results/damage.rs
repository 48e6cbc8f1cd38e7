//! Files that are not what they should be.

use std::panic::catch_unwind;

use fastrand::Rng;
use rawbench::merge::{self, Input};
use rawbench::plan::Format;
use rawbench::record::{Record, ResultFile};
use rawbench::report::html;
use rawbench::report::saved::{self, Saved};
use serde_json::{Value, json};

use super::{SAMPLES, pointers, sample};
use crate::support::rawbench;

#[test]
fn a_file_that_cannot_be_used_gets_one_line_that_says_why() {
    let whole = sample("run").to_string();
    let changed = |pointer, value| {
        let mut run = sample("run");
        *run.pointer_mut(pointer).unwrap() = value;
        run.to_string()
    };
    let cases = [
        (String::new(), "is empty or cut short"),
        (whole[..whole.len() / 2].into(), "is empty or cut short"),
        ("tps = 12.5\n".into(), "is not valid JSON"),
        ("[".repeat(100_000), "is not valid JSON"),
        (r#"{"results": []}"#.into(), "is not a rawbench result"),
        ("[1]".into(), "is not a rawbench result"),
        (r#"{"format": 2, "rawbench": "9.0.0"}"#.into(), "has format 2, from rawbench 9.0.0"),
        (changed("/kind", json!("soak")), "is damaged, or from a newer rawbench"),
        (changed("/latency_ns/histogram", json!("HISTFAAA")), "a histogram is damaged"),
        (changed("/transactions/failed", json!(u64::MAX)), "\"failed\" is impossibly large"),
    ];
    for (text, complaint) in cases {
        for command in ["report", "merge"] {
            let output = rawbench([command, "bad.json"]).file("bad.json", &text).run();
            output.assert_code(1).assert_stderr_has("\"bad.json\" ").assert_stderr_has(complaint);
            assert_eq!((output.stdout.len(), output.stderr.lines().count()), (0, 1), "{output}");
        }
    }
    for path in ["absent.json", "."] {
        rawbench(["report", path]).run().assert_code(1).assert_stderr_has("could not be read");
    }
}

/// A value of the same type as a rule, so that most files still open.
fn mutate(value: &mut Value, rng: &mut Rng) {
    let integers = [0, 1, 7, u32::MAX.into(), 1 << 53, i64::MAX as u64, u64::MAX];
    let floats = [0.0, -1.0, 5e-324, 1e-9, 1e19, f64::MAX, f64::MIN];
    match value {
        _ if rng.u8(..100) == 0 => *value = Value::Null,
        Value::Number(number) if number.is_f64() => *value = json!(rng.choice(floats)),
        Value::Number(_) | Value::Null => *value = json!(rng.choice(integers)),
        Value::Bool(flag) => *flag = !*flag,
        Value::String(text) if text.len() > 1 && text.is_ascii() && rng.bool() => {
            let place = rng.usize(..text.len());
            text.replace_range(place..=place, &rng.alphanumeric().to_string());
        }
        Value::String(_) => {
            *value = json!(rng.choice(["", "é\n", "drain", &u128::MAX.to_string()]))
        }
        Value::Array(items) if rng.bool() => items.truncate(rng.usize(..=items.len())),
        Value::Array(items) => items.extend(items.clone().into_iter().take(1)),
        Value::Object(_) => {}
    }
}

/// Whether the file opened.
fn use_in_every_way(text: &str, intact: &ResultFile) -> bool {
    let Ok(file) = ResultFile::read(text.as_bytes()) else { return false };
    if let (Record::Run(damaged), Record::Run(intact)) = (&file.record, &intact.record) {
        let mut runs =
            [damaged, intact].map(|run| Input { file: "a".into(), run: (**run).clone() });
        runs[1].run.plan.load.seed ^= 1;
        runs[1].run.parts.clear();
        if let Ok(merged) = merge::merge(runs.into()) {
            let file = ResultFile::from(Record::Run(merged.into()));
            serde_json::to_string(&file).unwrap();
            html::page(&[Saved { name: "merged".into(), file }]);
        }
    }
    let results = [Saved { name: "damaged".into(), file }];
    saved::render(&results, Format::Markdown);
    saved::render(&results, Format::Csv);
    // The page holds the text as well.
    html::page(&results);
    true
}

/// `RAWBENCH_TEST_MUTATIONS` asks for a longer search.
#[test]
fn no_damage_causes_a_panic() {
    let seeds = std::env::var("RAWBENCH_TEST_MUTATIONS").map_or(25, |text| text.parse().unwrap());
    for name in SAMPLES {
        let original = sample(name);
        let intact = ResultFile::read(original.to_string().as_bytes()).unwrap();
        let places = pointers(&original);
        let opens = |&seed: &u64| {
            let (mut rng, mut document) = (Rng::with_seed(seed), original.clone());
            // Each turn goes for one field, wherever it occurs.
            for _ in 0..rng.usize(1..4) {
                let field = places[rng.usize(..places.len())].rsplit('/').next().unwrap();
                let alike = places.iter().filter(|place| place.rsplit('/').next() == Some(field));
                for place in alike {
                    if let Some(value) = document.pointer_mut(place).filter(|_| rng.bool()) {
                        mutate(value, &mut rng);
                    }
                }
            }
            let text = document.to_string();
            let used = catch_unwind(|| use_in_every_way(&text, &intact));
            used.unwrap_or_else(|_| panic!("{name}, seed {seed}"))
        };
        assert!((0..seeds).filter(opens).count() > 0, "no damaged {name} opened");
    }
}
