//! A moment as `--start-at` takes it: as programs print one, or from now.

use jiff::Timestamp;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::TimeZone;

use crate::time::{self, Nanos};
use crate::units;

/// What `date` prints in the C and the English locales, without the zone.
const DATE_FORMATS: [&str; 5] = [
    "%a %b %d %H:%M:%S %Y",
    "%a %b %d %I:%M:%S %p %Y",
    "%a %d %b %H:%M:%S %Y",
    "%a %d %b %Y %I:%M:%S %p",
    "%Y-%m-%d %H:%M:%S%.f",
];

/// Since the Unix epoch.
pub fn parse(text: &str) -> Result<Nanos, &'static str> {
    let text = text.trim();
    if let Some(delay) = text.strip_prefix('+').and_then(|delay| units::time(delay, None).ok()) {
        return Ok(time::since_epoch() + delay);
    }
    if let Some((seconds, "")) = units::split(text.trim_start_matches('@')) {
        return Ok(Nanos::from_secs_f64(seconds));
    }
    let stamp = text.parse().ok().or_else(|| with_named_zone(text));
    let stamp = stamp.or_else(|| Some(rfc2822::parse(text).ok()?.timestamp()));
    stamp.and_then(|stamp: Timestamp| stamp.as_nanosecond().try_into().ok()).map(Nanos).ok_or(
        "must be +30s, seconds since the epoch, or a time with its zone such as \
         2030-01-31T12:00:00Z; of zones' names, only UTC and this machine's own are unambiguous",
    )
}

fn with_named_zone(text: &str) -> Option<Timestamp> {
    let words: Vec<_> = text.split_whitespace().collect();
    // The zone is the last word, or stands before the year.
    (words.len().saturating_sub(2)..words.len()).find_map(|place| {
        let (name, rest) =
            (words[place], [&words[..place], &words[place + 1..]].concat().join(" "));
        let read = |format| strtime::parse(format, &rest).ok()?.to_datetime().ok();
        let zone = if matches!(name, "UTC" | "GMT") { TimeZone::UTC } else { TimeZone::system() };
        let zoned = DATE_FORMATS.into_iter().find_map(read)?.to_zoned(zone).ok()?;
        (name == "GMT" || zoned.strftime("%Z").to_string() == name).then(|| zoned.timestamp())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_what_date_and_psql_print() {
        for text in [
            "136800",
            "@136800",
            "1970-01-02T14:00:00Z",
            "1970-01-02T19:30:00,000+05:30",
            "1970-01-02 15:00:00.000000+01",
            "1970-01-02 14:00:00 UTC",
            "Fri Jan  2 14:00:00 UTC 1970",
            "Fri Jan  2 02:00:00 PM UTC 1970",
            "Fri 02 Jan 1970 02:00:00 PM GMT",
            "Fri, 02 Jan 1970 06:00:00 -0800",
        ] {
            assert_eq!(parse(text), Ok(Nanos::secs(136_800)), "{text}");
        }
        let (before, later) = (time::since_epoch(), parse("+1h").unwrap());
        assert!((before..=time::since_epoch()).contains(&(later - Nanos::secs(3600))));
    }

    #[test]
    fn what_is_impossible_or_ambiguous_is_refused() {
        let dates = ["2026-02-29T00:00:00Z", "2026-01-01T00:00:00", "Fri Jan  2 14:00:00 XST 1970"];
        for text in ["", "-1", "nan", "inf", "12:00", "tomorrow"].into_iter().chain(dates) {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
