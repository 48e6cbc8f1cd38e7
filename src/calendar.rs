//! Dates as RFC 3339 writes them, to and from time since the Unix epoch.

use std::time::SystemTime;

use crate::time::Nanos;

const DAY_S: u64 = 86_400;

/// The system's clock, which may step.
pub fn now() -> Nanos {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().into()
}

/// Reads `2026-03-01T12:00:00.5+01:00`. The offset, or `Z`, is required.
pub fn parse(text: &str) -> Option<Nanos> {
    let (date, rest) = text.split_once(['T', 't', ' '])?;
    let (time, zone) = rest.split_at(rest.find(['Z', 'z', '+', '-'])?);
    let (time, fraction) = time.split_at(time.find('.').unwrap_or(time.len()));
    let [year, month, day] = numbers(date, '-', [9999, 12, 31])?;
    let [hour, minute, second] = numbers(time, ':', [23, 59, 60])?;
    if year < 1970 || month == 0 || !(1..=days_in_month(year, month)).contains(&day) {
        return None;
    }
    let days = (1970..year).map(days_in_year).sum::<u64>()
        + (1..month).map(|month| days_in_month(year, month)).sum::<u64>()
        + (day - 1);
    let local = days * DAY_S + hour * 3600 + minute * 60 + second;
    let offset = |text| numbers(text, ':', [23, 59]).map(|[h, m]| h * 3600 + m * 60);
    let utc = match zone.split_at(1) {
        ("+", ahead) => local.checked_sub(offset(ahead)?)?,
        ("-", behind) => local + offset(behind)?,
        (_, "") => local,
        _ => return None,
    };
    Some(Nanos::secs(utc) + Nanos::from_secs_f64(format!("0{fraction}").parse().ok()?))
}

/// Such as `2026-03-01T11:00:00Z`, to the second.
pub fn format(since_epoch: Nanos) -> String {
    let secs = since_epoch.0 / Nanos::secs(1).0;
    let (mut year, mut month, mut days) = (1970, 1, secs / DAY_S);
    while days >= days_in_year(year) {
        days -= days_in_year(year);
        year += 1;
    }
    while days >= days_in_month(year, month) {
        days -= days_in_month(year, month);
        month += 1;
    }
    let (day, hour, minute, second) = (days + 1, secs % DAY_S / 3600, secs / 60 % 60, secs % 60);
    format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z")
}

fn numbers<const N: usize>(text: &str, separator: char, limits: [u64; N]) -> Option<[u64; N]> {
    let parsed: Option<Vec<u64>> = text.split(separator).map(|part| part.parse().ok()).collect();
    let numbers: [u64; N] = parsed?.try_into().ok()?;
    numbers.iter().zip(limits).all(|(&number, limit)| number <= limit).then_some(numbers)
}

fn days_in_year(year: u64) -> u64 {
    let leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    365 + u64::from(leap)
}

fn days_in_month(year: u64, month: u64) -> u64 {
    match month {
        2 => days_in_year(year) - 337,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_agree_with_unix_time() {
        let known = [
            ("1970-01-01T00:00:00Z", 0),
            ("2000-02-29T23:59:59Z", 951_868_799),
            ("2038-01-19T03:14:08Z", 1 << 31),
            ("2100-03-01T00:00:00Z", 4_107_542_400),
        ];
        for (text, secs) in known {
            assert_eq!(parse(text), Some(Nanos::secs(secs)), "{text}");
            assert_eq!(format(Nanos::secs(secs)), text);
        }
    }

    #[test]
    fn offsets_and_fractions_count() {
        let noon = parse("2026-03-01T12:00:00Z").unwrap();
        assert_eq!(parse("2026-03-01 17:30:00+05:30"), Some(noon));
        assert_eq!(parse("2026-03-01t04:00:00.25-08:00"), Some(noon + Nanos::millis(250)));
    }

    #[test]
    fn impossible_and_ambiguous_dates_are_refused() {
        let bad = "2026-02-29T00:00:00Z 2026-00-01T00:00:00Z 2026-01-01T24:00:00Z \
                   2026-01-01T00:00:00 2026-01-01T00:00Z 2026-01-01T00:00:00Zé 2026-01-01 \
                   1970-01-01T00:00:00+01:00";
        for text in bad.split(' ') {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
