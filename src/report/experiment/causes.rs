//! The figures per transaction in which two variants differ.

use crate::record::{Comparison, MovedFigure};
use crate::report::table::{Block, Cell};
use crate::report::units;

/// `place` says which comparison it is, as in `at -c 8`.
pub fn blocks(comparison: &Comparison, place: &str) -> Vec<Block> {
    if comparison.causes.is_empty() {
        return Vec::new();
    }
    let row = |moved: &MovedFigure| {
        let (name, show) = describe(moved);
        let signed = |value: f64| format!("{}{}", if value > 0.0 { "+" } else { "" }, show(value));
        let interval = format!("{} to {}", signed(moved.low), signed(moved.high));
        // Mail programs may not keep the micro sign.
        let figure = |text: String| Cell::figure(text.replace('µ', "u"));
        vec![
            ("per transaction", Cell::text(name)),
            (comparison.baseline.as_str(), figure(show(moved.baseline))),
            (comparison.variant.as_str(), figure(show(moved.variant))),
            ("difference", figure(interval)),
        ]
    };
    vec![
        Block::Paragraph(format!("What moved {place}:")),
        Block::Table(comparison.causes.iter().map(row).collect()),
    ]
}

/// Its name for people, and how its values are written.
pub fn describe(moved: &MovedFigure) -> (&str, fn(f64) -> String) {
    match moved.figure.as_str() {
        MovedFigure::BACKEND_CPU => ("backend CPU", units::span),
        "temp_bytes" => ("temporary files", units::bytes),
        "wal_bytes" => ("WAL", units::bytes),
        "wal_fpi" => ("full-page images", units::amount),
        "wal_records" => ("WAL records", units::amount),
        "blks_read" => ("buffer reads", units::amount),
        "blks_hit" => ("buffer hits", units::amount),
        "xact_rollback" => ("rollbacks", units::amount),
        other => match other.strip_prefix(MovedFigure::WAIT_PREFIX) {
            Some(event) => (event, units::span),
            None => (other, units::amount),
        },
    }
}
