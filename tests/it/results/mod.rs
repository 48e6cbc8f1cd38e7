//! Result files: printing them again, their pages, their schema, and damaged ones.

mod agreement;
mod damage;
mod format;
mod overwrite;
mod provenance;
mod report;
mod secrets;
mod summary;

use std::path::PathBuf;

use serde_json::Value;

/// Files that format 1's first release wrote. Users have such files, so these are never renewed.
const SAMPLES: [&str; 5] = ["run", "merged", "sweep", "compare", "prove"];
/// Files from a later build, which has more fields. These are never renewed either.
const LATER_SAMPLES: [&str; 5] =
    ["later-run", "later-merged", "later-sweep", "later-compare", "later-prove"];
/// The larger files: a search for capacity by that build, and a third build's groups, watches,
/// short turns and workloads.
const COMPRESSED_SAMPLES: [&str; 5] =
    ["later-capacity", "third-run", "third-sweep", "third-compare", "third-prove"];

fn in_repository(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), path].iter().collect()
}

fn sample_path(name: &str) -> PathBuf {
    in_repository(&format!("tests/samples/format-1/{name}.json"))
}

fn sample(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(sample_path(name)).unwrap()).unwrap()
}

fn compressed_sample(name: &str) -> Value {
    let bytes = std::fs::read(sample_path(name).with_extension("json.gz")).unwrap();
    let text = std::io::read_to_string(flate2::read::GzDecoder::new(&bytes[..])).unwrap();
    serde_json::from_str(&text).unwrap()
}

/// The JSON pointer of every value below the root.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.clone(), child)).collect(),
        Value::Array(items) => (0..).map(|index: u32| index.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    let below = |(name, child): (String, &Value)| {
        let rests = std::iter::once(String::new()).chain(pointers(child));
        rests.map(move |rest| format!("/{name}{rest}"))
    };
    children.into_iter().flat_map(below).collect()
}
