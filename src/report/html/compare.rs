//! The pages of `compare` and `prove`.

use super::markup::{Html, html};
use super::scale::Scale;
use super::variants;
use super::widgets::{self, Bar, Tone};
use crate::record::{ClientBound, Compare, Conclusion, Estimate, Prove};
use crate::report::units;

/// One change with its interval.
struct Change {
    name: String,
    estimate: Estimate,
    finding: String,
    tone: Tone,
}

pub fn write(out: &mut Html, compare: &Compare) {
    widgets::cautions(out, compare.stopped.as_deref(), &[]);
    widgets::conditions(out, &compare.requirements);
    let changes = compare.points.iter().flat_map(|at| {
        at.comparisons.iter().map(|each| Change {
            name: format!("{} against {}, {}", each.variant, each.baseline, at.point),
            estimate: each.tps,
            finding: match each.client_bound {
                _ if at.incomplete => "incomplete".into(),
                _ if each.rate_bound => "set by the rate".into(),
                ClientBound::Yes => format!("{}, but client-bound", each.conclusion),
                _ => each.conclusion.to_string(),
            },
            tone: match each.conclusion {
                Conclusion::Faster => Tone::Good,
                Conclusion::Slower => Tone::Bad,
                Conclusion::Same => Tone::Open,
                Conclusion::Inconclusive => Tone::Mixed,
            },
        })
    });
    write_changes(out, &changes.collect::<Vec<_>>(), compare.method.margin);
    html!(out, "<div class='charts'>");
    variants::write_curves(out, compare);
    compare.points.iter().for_each(|at| variants::write_causes(out, at));
    html!(out, "</div>\n");
    variants::write_waits(out, compare);
    widgets::cautions(out, None, &compare.warnings);
}

/// Each point's own charts, folded away if there are several.
pub fn write_points(out: &mut Html, compare: &Compare) {
    for at in &compare.points {
        out.trusted(if compare.points.len() == 1 { "<details open>" } else { "<details>" });
        html!(out, "<summary>Rounds and latency at {}</summary><div class='charts'>", at.point);
        variants::write_sides(out, &Vec::from_iter(&at.sides));
        html!(out, "</div></details>\n");
    }
}

pub fn write_proof(out: &mut Html, prove: &Prove) {
    let (tone, headline) = match prove.conclusion {
        Conclusion::Same => (Tone::Good, "A client twice as costly gave the same throughput"),
        Conclusion::Slower => (Tone::Bad, "A client twice as costly gave less throughput"),
        Conclusion::Faster => (Tone::Mixed, "A client twice as costly gave more throughput"),
        Conclusion::Inconclusive => (Tone::Open, "The effect of the client's cost is unsettled"),
    };
    let handicap = units::span(prove.handicap_ns.0 as f64);
    let method = format!("The handicapped client wasted {handicap} of CPU time per transaction.");
    widgets::callout(out, tone, headline, &[method]);
    widgets::cautions(out, prove.stopped.as_deref(), &prove.warnings);
    let name = "handicapped against normal".into();
    let change = Change { name, estimate: prove.tps, finding: prove.conclusion.to_string(), tone };
    let spinning = prove.spinning.iter().map(|it| Change {
        name: "spinning against normal".into(),
        estimate: it.tps,
        finding: String::new(),
        tone: Tone::Open,
    });
    write_changes(out, &Vec::from_iter([change].into_iter().chain(spinning)), prove.method.margin);
    html!(out, "<div class='charts'>");
    variants::write_sides(out, &[&prove.normal, &prove.handicapped]);
    write_ceiling(out, prove);
    html!(out, "</div>\n");
}

fn write_ceiling(out: &mut Html, prove: &Prove) {
    let Some(ceiling) = prove.ceiling_tps else { return };
    let rates = [("this server", prove.normal.run.tps), ("the null server", ceiling)];
    let highest = ceiling.max(prove.normal.run.tps);
    let bars = rates.map(|(name, tps)| Bar {
        name: name.into(),
        share: tps / highest,
        figure: units::grouped(tps),
    });
    widgets::bars(out, "The client's ceiling", "Transactions per second", &bars);
}

/// A row for each change, on one scale around zero.
fn write_changes(out: &mut Html, changes: &[Change], margin: f64) {
    if changes.is_empty() {
        return;
    }
    let ends = changes.iter().flat_map(|change| [change.estimate.low, change.estimate.high]);
    let (least, most) = ends.fold((-margin, margin), |(a, b), end| (a.min(end), b.max(end)));
    let scale = Scale::linear([least, most].into_iter(), units::change).cropped(least, most);
    let at = |value: f64| 4.0 + 92.0 * scale.place(value);
    html!(out, "<figure><h3>Change in throughput</h3><p class='note'>With its 95% interval; ");
    html!(out, "a change within the shaded ±{} counts as none</p>", units::percent(margin));
    html!(out, "<div class='rows forest'>");
    for Change { name, estimate, finding, tone } in changes {
        let Estimate { change, low, high } = *estimate;
        html!(out, "<span>{}</span><svg class='{}' aria-hidden='true'>", name, tone.class());
        let width = (at(margin) - at(-margin)).max(0.0);
        html!(
            out,
            "<rect class='margin' x='{:.2}%' width='{:.2}%' height='100%'/>",
            at(-margin),
            width
        );
        html!(out, "<line class='axis' x1='{:.2}%' x2='{:.2}%' y2='100%'/>", at(0.0), at(0.0));
        html!(
            out,
            "<line class='interval' x1='{:.2}%' x2='{:.2}%' y1='50%' y2='50%'/>",
            at(low),
            at(high)
        );
        html!(out, "<circle cx='{:.2}%' cy='50%' r='5'/></svg>", at(change));
        let [change, low, high] = [change, low, high].map(units::change);
        html!(out, "<span class='{}'><b class='toned'>{} {}</b>", tone.class(), change, finding);
        html!(out, " <small>{} to {}</small></span>", low, high);
    }
    html!(out, "<span></span><svg aria-hidden='true'>");
    for (place, label) in scale.ticks(0.15) {
        html!(out, "<text class='mid' x='{:.2}%' y='16'>{}</text>", 4.0 + 92.0 * place, label);
    }
    html!(out, "</svg><span></span></div></figure>\n");
}
