//! Parsers for option values. Each error completes "invalid value 'x' for '--flag': ".

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use crate::plan::{QueryMode, Wait, Warmup};
use crate::record::{Warning, WarningCode};
use crate::server::init::PartitionMethod;
use crate::time::Nanos;

/// pgbench's bound on integer options.
const INTEGER_MAX: u32 = i32::MAX as u32;
/// Each transaction in flight takes memory, and no server gains from more.
const DEPTH_MAX: u32 = 65_536;
/// More threads than any system will start.
const LOOPS_MAX: u32 = 1 << 22;
/// Linux's own limit.
const CPU_MAX: u32 = 8191;
const AUTO_WARMUP_CAP: Nanos = Nanos::secs(60);

/// Comma-separated values. Only experiments take more than one.
#[derive(Debug, Clone, PartialEq)]
pub struct List<T>(pub Vec<T>);

pub fn list<T>(text: &str, item: fn(&str) -> Result<T, String>) -> Result<List<T>, String> {
    text.split(',').map(item).collect::<Result<_, _>>().map(List)
}

pub fn integer(text: &str, range: RangeInclusive<u32>) -> Result<u32, String> {
    let number = text.trim().parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("must be an integer in range {}..{}", range.start(), range.end()))
}

pub fn natural(text: &str) -> Result<u32, String> {
    integer(text, 0..=INTEGER_MAX)
}

fn positive_up_to(text: &str, max: u32) -> Result<NonZeroU32, String> {
    integer(text, 1..=max).map(|number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN))
}

pub fn positive(text: &str) -> Result<NonZeroU32, String> {
    positive_up_to(text, INTEGER_MAX)
}

pub fn depth(text: &str) -> Result<NonZeroU32, String> {
    positive_up_to(text, DEPTH_MAX)
}

pub fn loops(text: &str) -> Result<NonZeroU32, String> {
    positive_up_to(text, LOOPS_MAX)
}

pub fn fillfactor(text: &str) -> Result<u8, String> {
    integer(text, 10..=100).map(|percent| percent as u8)
}

/// Like pgbench this ignores what follows the number: `10k` is 10.
pub fn above_zero(text: &str) -> Result<f64, String> {
    Ok(leading_number(text).ok_or("must be a number above 0")?.0)
}

/// Says so, if [`above_zero`] ignores part of the text.
pub fn trailing_text(text: &str) -> Option<Warning> {
    let (number, _) = leading_number(text).filter(|(_, rest)| !rest.is_empty())?;
    Some(Warning::new(WarningCode::TrailingText, format!("reading \"{text}\" as {number}")))
}

fn leading_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let numeric = text.bytes().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
    let split = |len| Some((text[..len].parse::<f64>().ok()?, &text[len..]));
    (1..=numeric).rev().find_map(split).filter(|(number, _)| number.is_normal() && *number > 0.0)
}

/// `None` is `auto`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WaitChoice(pub Option<Wait>);

pub fn wait(text: &str) -> Result<WaitChoice, &'static str> {
    Ok(WaitChoice(match text {
        "auto" => None,
        "block" => Some(Wait::Block),
        "spin" => Some(Wait::Spin),
        "batch" => Some(Wait::Batch),
        _ => return Err("must be auto, block, spin or batch"),
    }))
}

pub fn fraction(text: &str) -> Result<f64, String> {
    above_zero(text).ok().filter(|&rate| rate <= 1.0).ok_or("must be above 0 and at most 1".into())
}

/// A span of zero or more units.
fn span(text: &str, unit_s: f64, units: &str) -> Result<Nanos, String> {
    let number =
        text.trim().parse().ok().filter(|number| (0.0..=f64::from(INTEGER_MAX)).contains(number));
    number
        .map(|number: f64| Nanos::from_secs_f64(number * unit_s))
        .ok_or(format!("must be a number of {units}"))
}

pub fn seconds(text: &str) -> Result<Nanos, String> {
    span(text, 1.0, "seconds")
}

pub fn milliseconds(text: &str) -> Result<Nanos, String> {
    span(text, 1e-3, "milliseconds")
}

pub fn warmup(text: &str) -> Result<Warmup, String> {
    match (text, seconds(text)) {
        ("auto", _) => Ok(Warmup::Auto(AUTO_WARMUP_CAP)),
        (_, Ok(Nanos::ZERO)) => Ok(Warmup::None),
        (_, length) => length.map(Warmup::Fixed).map_err(|error| error + ", or auto"),
    }
}

pub fn query_mode(text: &str) -> Result<QueryMode, String> {
    let modes = [QueryMode::Simple, QueryMode::Extended, QueryMode::Prepared];
    let mode = modes.into_iter().find(|mode| mode.to_string() == text);
    mode.ok_or("must be simple, extended or prepared".into())
}

pub fn partition_method(text: &str) -> Result<PartitionMethod, String> {
    match text.to_ascii_lowercase().as_str() {
        "range" => Ok(PartitionMethod::Range),
        "hash" => Ok(PartitionMethod::Hash),
        _ => Err("must be range or hash".into()),
    }
}

/// `NAME=VALUE`, where the value may be empty.
pub fn setting(text: &str) -> Result<(String, String), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("must be NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub fn definition(text: &str) -> Result<(String, String), String> {
    setting(text).ok().filter(|(_, value)| !value.is_empty()).ok_or("must be NAME=VALUE".into())
}

/// Such as `0-17,36`.
pub fn cpu_list(text: &str) -> Result<List<usize>, String> {
    let mut cpus = Vec::new();
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let range = integer(first, 0..=CPU_MAX)
            .and_then(|first| Ok(first..=integer(last, first..=CPU_MAX)?));
        for cpu in range.map_err(|_| "must be CPU numbers and ranges, such as 0-17,36")? {
            if cpus.contains(&(cpu as usize)) {
                return Err(format!("names CPU {cpu} twice"));
            }
            cpus.push(cpu as usize);
        }
    }
    Ok(List(cpus))
}

pub fn seed(text: &str) -> Result<u64, String> {
    use std::hash::{BuildHasher, RandomState};
    match text.trim() {
        "time" => Ok(seed_from_time()),
        "rand" => Ok(RandomState::new().hash_one(0)),
        // As with C's conversion, a negative number wraps round.
        number => (number.parse().or_else(|_| number.parse().map(i64::cast_unsigned)))
            .map_err(|_| "must be an unsigned integer, \"time\" or \"rand\"".into()),
    }
}

pub fn seed_from_time() -> u64 {
    crate::calendar::now().as_micros()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_lists_expand_in_the_order_given() {
        assert_eq!(cpu_list("4,0-2"), Ok(List(vec![4, 0, 1, 2])));
        for bad in ["", "3-1", "1,1", "0-", "a", "0-99999999"] {
            assert!(cpu_list(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn numbers_above_zero_ignore_a_suffix() {
        assert_eq!(above_zero("2.5e3"), Ok(2500.0));
        assert_eq!(above_zero("50ms"), Ok(50.0));
        for bad in ["0", "-1", "nan", "inf", "1e999", "x", ""] {
            assert!(above_zero(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_negative_seed_wraps() {
        assert_eq!(seed("-1"), Ok(u64::MAX));
    }
}
