//! Numbers as pgbench reads them, for `--compat`: an integer takes no unit, and whatever follows
//! any other number is ignored.

use anyhow::{Result, ensure};
use clap::{ArgMatches, Command};

use super::values::{self, Rates};
use crate::record::{Warning, WarningCode};
use crate::time::Nanos;
use crate::units;

const INTEGERS: [&str; 10] = [
    "aggregate_interval",
    "client",
    "fillfactor",
    "jobs",
    "max_tries",
    "partitions",
    "progress",
    "scale",
    "time",
    "transactions",
];
const OTHERS: [&str; 3] = ["rate", "latency_limit", "sampling_rate"];

pub fn adapt(command: Command) -> Command {
    let rates = |text: &str| values::list(text, leading).map(Rates::Constant);
    let limit = |text: &str| leading(text).map(|ms| Nanos::from_secs_f64(ms / 1e3));
    let fraction = |text: &str| values::fraction(&leading(text)?.to_string());
    command
        .mut_arg(OTHERS[0], |arg| arg.value_parser(rates))
        .mut_arg(OTHERS[1], |arg| arg.value_parser(limit))
        .mut_arg(OTHERS[2], |arg| arg.value_parser(fraction))
}

fn leading(text: &str) -> Result<f64, String> {
    let number = units::split(text).map(|(number, _)| number).filter(|number| number.is_normal());
    number.ok_or("must be a number above 0".into())
}

/// Gives a warning for each text that was ignored.
pub fn check(matches: &ArgMatches) -> Result<Vec<Warning>> {
    let given = |id| {
        let texts = matches.get_raw(id).into_iter().flatten().filter_map(|text| text.to_str());
        texts.flat_map(|list| list.split(','))
    };
    for id in INTEGERS {
        for text in given(id) {
            let flag = id.replace('_', "-");
            ensure!(
                text.trim().parse::<u32>().is_ok(),
                "invalid value '{text}' for '--{flag}': must be an integer, as pgbench takes no units"
            );
        }
    }
    let ignored = |text| {
        let (number, _) = units::split(text).filter(|(_, rest)| !rest.is_empty())?;
        Some(Warning::new(WarningCode::TrailingText, format!("reading \"{text}\" as {number}")))
    };
    Ok(OTHERS.into_iter().flat_map(given).filter_map(ignored).collect())
}
