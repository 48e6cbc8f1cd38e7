//! The options that let several processes, started by some launcher, make one load.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Result, anyhow, ensure};
use clap::Args;

use super::values;
use crate::plan::{Destination, Length, RunPlan, ServerPlan, Vacuum};
use crate::record::{Warning, WarningCode};
use crate::time;
use crate::time::Nanos;

const PLACEHOLDER: &str = "{rank}";
/// Innermost launcher first: mpirun may run inside a Slurm job, and either inside a pod.
const RANK_VARIABLES: [&str; 5] =
    ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID", "JOB_COMPLETION_INDEX"];
/// A later start is a slip, such as milliseconds for seconds.
const LONGEST_WAIT: Nanos = Nanos::secs(7 * 86_400);

#[derive(Debug, Clone, Default, PartialEq, Args)]
#[command(next_help_heading = "Several client boxes", about = None, long_about = None)]
pub struct RankOptions {
    /// Open the measured window at this time: +30s, seconds since the epoch, or a date with its zone
    #[arg(long, value_name = "TIME", value_parser = super::moment::parse)]
    start_at: Option<Nanos>,
    /// This process's number, which replaces {rank} in paths [default: from mpirun, srun or Kubernetes, or 0]
    #[arg(long, value_name = "N", value_parser = values::natural)]
    rank: Option<u32>,
}

impl RankOptions {
    pub fn rank(&self) -> Result<u32> {
        let launched = RANK_VARIABLES.into_iter().find_map(|name| {
            std::env::var(name).ok().filter(|text| !text.is_empty()).map(|text| (name, text))
        });
        match (self.rank, launched) {
            (None, Some((name, text))) => {
                values::natural(&text).map_err(|rule| anyhow!("{name} {rule}; or give --rank"))
            }
            (given, _) => Ok(given.unwrap_or(0)),
        }
    }

    /// `personalised` tells whether the command line held the placeholder.
    pub fn apply(
        &self,
        plan: &mut RunPlan,
        personalised: bool,
        warnings: &mut Vec<Warning>,
    ) -> Result<()> {
        let rank = self.rank()?;
        let ids_end = (u64::from(rank) + 1) * u64::from(plan.load.clients.get());
        ensure!(
            ids_end < u32::MAX.into(),
            "rank {rank} with {} clients each runs out of client ids; give a lower --rank",
            plan.load.clients
        );
        plan.load.rank = rank;
        if rank > 0 && matches!(plan.server, ServerPlan::External(_)) {
            plan.vacuum = Vacuum::Nothing;
        }
        if rank > 0 && !personalised && matches!(plan.output.json, Some(Destination::File(_))) {
            warnings.push(Warning::new(
                WarningCode::SharedResultFile,
                format!(
                    "this is rank {rank}, and ranks that share a directory overwrite each other's \
                 --json file; put {PLACEHOLDER} in its name"
                ),
            ));
        }
        if let Some(start) = self.start_at {
            check_start(start, plan.length, time::since_epoch())?;
            plan.start_at = Some(start);
            // Ranks hash and permute keys alike only if they share a seed.
            if !plan.output.announce_seed {
                plan.load.seed = start.as_micros();
            }
        }
        Ok(())
    }
}

fn check_start(start: Nanos, length: Length, now: Nanos) -> Result<()> {
    ensure!(
        start - now <= LONGEST_WAIT,
        "--start-at is more than a week away; it takes seconds since the epoch, not milliseconds"
    );
    ensure!(
        !matches!(length, Length::Time(length) if start + length <= now),
        "the window of --start-at {} is already over, as it is now {}; give a later time",
        time::date(start),
        time::date(now)
    );
    Ok(())
}

/// The arguments with the rank filled in, if any of them asks for it.
pub fn personalise(arguments: &[OsString], rank: u32) -> Option<Vec<OsString>> {
    let fill = |argument: &OsStr| {
        let pieces = argument.as_bytes().utf8_chunks().flat_map(|chunk| {
            let text = chunk.valid().replace(PLACEHOLDER, &rank.to_string());
            [text.as_bytes(), chunk.invalid()].concat()
        });
        OsString::from_vec(pieces.collect())
    };
    let filled: Vec<_> = arguments.iter().map(|argument| fill(argument)).collect();
    (filled != arguments).then_some(filled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_may_be_past_but_its_window_may_not() {
        let check = |start| {
            check_start(Nanos::secs(start), Length::Time(Nanos::secs(10)), Nanos::secs(100))
        };
        assert!(check(91).is_ok() && check(4000).is_ok());
        assert!(check(90).is_err() && check(1_000_000).is_err());
    }

    #[test]
    fn the_rank_is_filled_into_any_path() {
        let path = |bytes: &[u8]| OsString::from_vec(bytes.into());
        let filled = personalise(&[path(b"-S"), path(b"\xff{rank}/{rank}.json")], 12);
        assert_eq!(filled, Some(vec![path(b"-S"), path(b"\xff12/12.json")]));
        assert_eq!(personalise(&[path(b"-S")], 12), None);
    }
}
