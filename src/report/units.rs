//! Numbers as a reader takes them in at a glance.

/// Three significant digits, or the whole part if that is longer.
fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().filter(|&&bound| value.abs() < bound).count();
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

/// In the largest of the units, each a thousand times the one before, that it reaches.
fn scaled(value: f64, units: [&str; 4]) -> String {
    let step = [1e3, 1e6, 1e9].iter().filter(|&&bound| value.abs() >= bound * 0.9995).count();
    rounded(value / 1e3_f64.powi(step as i32)) + units[step]
}

/// Such as `1.25M`.
pub fn amount(value: f64) -> String {
    scaled(value, ["", "k", "M", "G"])
}

/// Such as `12.5 µs`.
pub fn span(ns: f64) -> String {
    if ns == 0.0 { "0".into() } else { scaled(ns, [" ns", " µs", " ms", " s"]) }
}

/// Such as `1.25 MB`, in powers of a thousand.
pub fn bytes(count: f64) -> String {
    if count == 0.0 { "0".into() } else { scaled(count, [" B", " kB", " MB", " GB"]) }
}

pub fn seconds(secs: f64) -> String {
    rounded(secs) + " s"
}

pub fn percent(fraction: f64) -> String {
    rounded(100.0 * fraction) + "%"
}

/// Such as `+2.5%`.
pub fn change(fraction: f64) -> String {
    format!("{}{}", if fraction > 0.0 { "+" } else { "" }, percent(fraction))
}

/// Such as `1,250,000`.
pub fn grouped(value: f64) -> String {
    if value < 1e3 {
        return rounded(value);
    }
    let mut digits = format!("{value:.0}");
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short() {
        assert_eq!(
            [0.0, 0.5, 999.0, 999.9, 1_254_000.0].map(amount),
            ["0", "0.5", "999", "1k", "1.25M"]
        );
        assert_eq!([100.0, 12_540.0, 2e12].map(span), ["100 ns", "12.5 µs", "2000 s"]);
        assert_eq!([-0.025, 0.0, 0.1].map(change), ["-2.5%", "0%", "+10%"]);
        assert_eq!(
            [12.34, 1000.0, 123_456.0, 1_234_567.0].map(grouped),
            ["12.3", "1,000", "123,456", "1,234,567"]
        );
    }
}
