//! Every format gives the same figures and conclusions.

use serde_json::{Value, json};

use super::sample;
use crate::support::rawbench;

const FOR_PEOPLE: [&str; 4] = ["text", "wide", "markdown", "html"];

/// With single spaces, and without what Markdown and HTML add to escape a character.
fn shown(result: &Value, format: &str) -> String {
    let option = if format == "html" { ["--html", "-"] } else { ["--format", format] };
    let report = rawbench(["report", "-"]).args(option).stdin(result.to_string()).run();
    let text =
        report.assert_success().stdout.replace('\\', "").replace("&gt;", ">").replace("&#39;", "'");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_all_say(result: &Value, expected: &[impl AsRef<str>]) {
    for format in FOR_PEOPLE {
        let text = shown(result, format);
        for words in expected {
            assert!(text.contains(words.as_ref()), "{format} lacks {:?}: {text}", words.as_ref());
        }
    }
}

#[test]
fn a_comparison_has_one_set_of_figures_and_one_conclusion() {
    let mut compare = sample("compare");
    compare["points"].as_array_mut().unwrap().truncate(1);
    let one = &mut compare["points"][0]["comparisons"][0];
    let changes = json!({"change": -0.0312, "low": -0.0345, "high": -0.0281, "conclusion": "slower",
        "baseline_tps": 20000.25, "variant_tps": 19376.25, "client_bound": "no"});
    one.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let answer =
        format!("slower than {}: tps -3.12% (-3.45% to -2.81%)", one["baseline"].as_str().unwrap());
    assert_all_say(&compare, &["20000", "19376", &answer]);
    assert!(shown(&compare, "csv").contains(",20000.25,19376.25,-0.0312,-0.0345,-0.0281,slower,"));
    assert!(shown(&compare, "wide").contains("19376 (-3.1% ±0.4%) slower"));
    assert!(shown(&compare, "text").ends_with(&answer));
}

#[test]
fn a_figure_that_was_not_measured_is_never_zero() {
    let mut compare = sample("compare");
    let first = compare["points"][0].clone();
    compare["points"] = json!([first, first]);
    let known = json!({"change": 0.5, "low": 0.4, "high": 0.6});
    compare["points"][0]["comparisons"][0]["backend_cpu"] = known;
    compare["points"][1]["comparisons"][0]["backend_cpu"] = json!(null);
    for format in ["text", "markdown", "html"] {
        let text = shown(&compare, format);
        assert!(text.contains("+50.0%") && text.contains("unknown"), "{text}");
    }
}

/// The sweep as a search for capacity whose only step left work unsent.
fn search(met: Option<bool>, stopped: Option<&str>) -> Value {
    let mut sweep = sample("sweep");
    sweep["points"][1]["run"]["transactions"]["unsent"] = json!(9);
    let step = json!({"point": 1, "rate": 50.0, "failure": "fell behind the schedule"});
    sweep["capacity"] = json!({"failing_rate": 50.0, "peak_tps": 900.0, "steps": [step]});
    sweep["requirements"] = json!([{"condition": "p99<1ms", "met": met, "evidence": "none"}]);
    sweep["stopped"] = json!(stopped);
    sweep
}

#[test]
fn a_search_has_one_answer_and_marks_its_lower_bounds() {
    let failed = search(Some(false), None);
    let p50_ms = failed["points"][1]["run"]["latency_ns"]["p50"].as_f64().unwrap() / 1e6;
    assert_all_say(&failed, &["no rate passes, down to 50 tps".into(), format!(">{p50_ms:.3}")]);
    for (open, why) in [
        (search(None, None), "unknown, as the evidence does not decide"),
        (search(None, Some("interrupted")), "unknown, as the search did not finish"),
    ] {
        assert_all_say(&open, &[why]);
        assert!(FOR_PEOPLE.iter().all(|it| !shown(&open, it).to_lowercase().contains("no rate")));
    }
}

#[test]
fn each_warning_stands_once() {
    for name in ["sweep", "compare", "prove"] {
        let mut result = sample(name);
        result["warnings"] = json!([{"code": "stall", "text": "a peculiar thing"}]);
        for format in FOR_PEOPLE {
            assert_eq!(
                shown(&result, format).matches("a peculiar thing").count(),
                1,
                "{name}, {format}"
            );
        }
    }
}

#[test]
fn a_sweep_is_charted_along_what_it_varied() {
    let mut sweep = sample("sweep");
    sweep["curves"] = json!([]);
    for (idle, point) in sweep["points"].as_array_mut().unwrap().iter_mut().enumerate() {
        (point["clients"], point["idle"]) = (json!(1), json!(100 * idle));
    }
    let page = shown(&sweep, "html");
    assert!(page.contains("By number of idle connections") && !page.contains("By pipeline depth"));
}

#[test]
fn advice_that_nobody_would_follow_is_not_given() {
    let mut compare = sample("compare");
    for point in compare["points"].as_array_mut().unwrap() {
        let one = &mut point["comparisons"][0];
        (one["conclusion"], one["to_settle"]) =
            (json!("inconclusive"), json!({"units": 900, "time_s": 9000}));
    }
    let text = shown(&compare, "text");
    assert!(
        text.matches("no practical length").count() == 1 && !text.contains("-T 9000"),
        "{text}"
    );
}

#[test]
fn advice_stays_within_what_the_options_accept() {
    let advice = |unit: &str, units: u32, rounds: u32| {
        let mut compare = sample("later-compare");
        compare["method"]["rounds"] = json!(rounds);
        let one = &mut compare["points"][0]["comparisons"][0];
        (one["conclusion"], one["rate_bound"]) = (json!("inconclusive"), json!(false));
        (one["unit"], one["to_settle"]) = (json!(unit), json!({"units": units, "time_s": 40}));
        one["instance_luck"] = json!(null);
        Vec::from_iter(shown(&compare, "text").split_whitespace()).join(" ")
    };
    assert!(advice("round", 400, 40).contains("(-T 40 --rounds 400)"));
    assert!(advice("layout", 120, 2000).contains("(-T 40 --rounds 10000 --layouts 120)"));
    assert!(advice("layout", 121, 24).contains("no practical length"));
}
