//! A comparison's answer in a few lines: one for each variant and conclusion.

use super::rows::{self, VariantRow};
use crate::record::{ClientBound, Comparison, Conclusion, Estimate, PartComparison};
use crate::report::Emphasis;
use crate::report::figure::{self, Figure};
use crate::report::model::{Answer, Finding};

/// A line names this many points at most.
const POINTS_NAMED_MAX: usize = 3;

/// One comparison, by the figure that decides it.
struct Outcome<'a> {
    row: VariantRow<'a>,
    baseline: &'a str,
    conclusion: Conclusion,
    figure: &'static str,
    change: Estimate,
}

pub fn of(rows: &[VariantRow]) -> Answer {
    let finished = rows::compared(rows).filter(|(row, _)| !row.at.incomplete);
    let mut outcomes = Vec::from_iter(finished.map(|(row, one)| Outcome::of(row, one)));
    let points = rows::by_point(rows).count();
    let kind = |it: &Outcome| (it.row.index, it.conclusion as u8, it.figure);
    outcomes.sort_by_key(kind);
    let mut answer = Answer::default();
    for alike in outcomes.chunk_by(|a, b| kind(a) == kind(b)) {
        answer.push(alike[0].row.name, finding(alike, points));
    }
    for (row, one) in rows::compared(rows) {
        let differs =
            |it: &&PartComparison| matches!(it.conclusion, Conclusion::Faster | Conclusion::Slower);
        for PartComparison { name, speed, conclusion, .. } in one.parts.iter().filter(differs) {
            let (places, size) = (places(&[row], points), figure::with_interval(speed));
            let text = format!("{name} is {conclusion}{places}: speed {size}");
            answer.push(row.name, Finding::new((*conclusion).into(), text));
        }
    }
    answer.push_any("cause", Emphasis::Normal, super::causes::leading(rows));
    let bound = rows::compared(rows).filter(|(_, one)| one.client_bound == ClientBound::Yes);
    let bound = Vec::from_iter(bound.map(|(row, _)| row));
    let text =
        (!bound.is_empty()).then(|| format!("The client was the limit{}", places(&bound, points)));
    answer.push_any("verdict", Emphasis::Bad, text);
    let cut_short = rows.iter().find(|row| row.at.incomplete);
    let text = cut_short.map(|row| format!("Nothing is concluded{}", places(&[*row], points)));
    answer.push_any("incomplete", Emphasis::Mixed, text);
    answer
}

impl<'a> Outcome<'a> {
    /// Where the rate sets tps, the latency decides.
    fn of(row: VariantRow<'a>, one: &'a Comparison) -> Self {
        let (figure, change, conclusion) = match one.p50.zip(one.p50_conclusion) {
            Some((change, conclusion)) if one.rate_bound => ("p50", change, conclusion),
            _ => ("tps", one.tps, one.conclusion),
        };
        Self { row, baseline: &one.baseline, conclusion, figure, change }
    }
}

/// For outcomes of one variant with one conclusion.
fn finding(alike: &[Outcome], points: usize) -> Finding {
    let Outcome { baseline, conclusion, figure, change, .. } = &alike[0];
    let relation = match conclusion {
        Conclusion::Faster => "faster than",
        Conclusion::Slower => "slower than",
        Conclusion::Same => "same as",
        Conclusion::Inconclusive => "inconclusive against",
    };
    let changes = || alike.iter().map(|it| it.change.change);
    let size = match alike {
        [_] => figure::with_interval(change),
        _ => {
            let [least, most] =
                [f64::min, f64::max].map(|pick| changes().fold(change.change, pick));
            format!("from {} to {}", Figure::Change(least), Figure::Change(most))
        }
    };
    let places = places(&Vec::from_iter(alike.iter().map(|it| it.row)), points);
    Finding::new(
        (*conclusion).into(),
        format_args!("{relation} {baseline}{places}: {figure} {size}"),
    )
}

/// Such as ` at -c 1, -c 8`. It is empty if there is only one point.
fn places(rows: &[VariantRow], points: usize) -> String {
    let mut names =
        Vec::from_iter(rows.iter().map(|row| row.at.shared_load(&row.at.sides).to_string()));
    names.dedup();
    match names.len() {
        _ if points == 1 => String::new(),
        2 if points == 2 => " at both points".into(),
        count if count == points => format!(" at all {points} points"),
        ..=POINTS_NAMED_MAX => format!(" at {}", names.join(", ")),
        count => format!(" at {count} of {points} points"),
    }
}
