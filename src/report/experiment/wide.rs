//! A comparison for a mail: a row for each point, and a column for each variant.

use super::{by_variant, interval, percent, point_cells, tps};
use crate::record::{Compare, ComparePoint, Comparison, Estimate, Point, Round};
use crate::report::table::{Block, Cell, Table};
use crate::time::Nanos;

pub type Percentile = fn(&Round) -> Option<Nanos>;

pub fn blocks(compare: &Compare) -> Vec<Block> {
    let rate = |at: &ComparePoint, name: &str| {
        by_variant::mean(at, name, |round| Some(round.tps)).map(tps)
    };
    let throughput = |one: &Comparison| Some(one.tps).filter(|_| !one.rate_bound);
    let tables = [
        (
            "Transactions per second, with the change and its 95% interval:",
            table(compare, rate, throughput),
        ),
        (
            "Latency p50 in ms:",
            table(compare, |at, name| millis(at, name, |it| it.p50_ns), |one| one.p50),
        ),
        (
            "Latency p99 in ms:",
            table(compare, |at, name| millis(at, name, |it| it.p99_ns), |one| one.p99),
        ),
    ];
    let titled =
        |(title, table): (&str, Table)| [Block::Paragraph(title.into()), Block::Table(table)];
    tables.into_iter().flat_map(titled).collect()
}

/// A variant's percentile, marked where it is a lower bound.
pub fn millis(at: &ComparePoint, variant: &str, percentile: Percentile) -> Option<String> {
    let ns = by_variant::mean(at, variant, |round| Some(percentile(round)?.0 as f64))?;
    let mut builds = at.sides.iter().filter(|side| side.variant == variant);
    let bound = if builds.any(|side| side.run.transactions.is_censored()) { ">" } else { "" };
    Some(format!("{bound}{:.3}", ns / 1e6))
}

fn table(
    compare: &Compare,
    figure: impl Fn(&ComparePoint, &str) -> Option<String>,
    change: impl Fn(&Comparison) -> Option<Estimate>,
) -> Table {
    let points: Vec<Point> = compare.points.iter().map(|at| at.point).collect();
    let row = |at: &ComparePoint| {
        let cell = |name| {
            let comparison = at.comparisons.iter().find(|one| one.variant == name);
            let remark = match comparison.and_then(&change) {
                _ if at.incomplete => " (incomplete)".into(),
                Some(estimate) => format!(" ({})", bracketed(&estimate)),
                None => String::new(),
            };
            (name, Cell::optional(figure(at, name).map(|figure| figure + &remark)))
        };
        let mut row: Vec<(&str, Cell)> = point_cells(&at.point, &points);
        row.extend(by_variant::names(compare).into_iter().map(cell));
        row
    };
    compare.points.iter().map(row).collect()
}

/// `±` gives the interval's longer arm. Where the other is much shorter, that would mislead.
fn bracketed(estimate: &Estimate) -> String {
    let (below, above) = (estimate.change - estimate.low, estimate.high - estimate.change);
    match below.max(above) {
        arm if arm <= 1.2 * below.min(above) => {
            format!(
                "{:+.1}% ±{:.1}%",
                100.0 * estimate.change,
                (1e3 * arm - 1e-6).ceil().abs() / 10.0
            )
        }
        _ => format!("{}, {}", percent(estimate.change), interval(estimate)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_brackets_never_understate_the_interval() {
        let shown = |change, low, high| bracketed(&Estimate { change, low, high });
        assert_eq!(shown(0.027, 0.0199, 0.0342), "+2.7% ±0.8%");
        assert_eq!(shown(1.0, 0.5, 2.0), "+100.0%, +50.0% to +200.0%");
    }
}
