//! An experiment, from the plan to the table and the result file.

use anyhow::{Error, Result};

use super::console;
use super::output::{self, Sink};
use super::{Exit, show_error};
use crate::caller::Caller;
use crate::experiment::{self, ExperimentError, ExperimentOutcome};
use crate::job::ExperimentPlan;
use crate::plan::{Destination, Format};
use crate::report;

pub fn run(plan: &ExperimentPlan, caller: &Caller) -> Result<Exit> {
    let json = plan.json.as_ref().map(Sink::check).transpose()?;
    let ExperimentOutcome { record, error } = experiment::run(&plan.experiment, caller);
    let has_begun = record.is_some() || error.as_ref().is_some_and(ExperimentError::is_fault);
    let mut errors: Vec<_> = error.into_iter().map(Error::from).collect();
    if let Some(record) = record {
        let wants_table = plan.json != Some(Destination::Stdout);
        if !wants_table || plan.format == Format::Csv {
            record.warnings().iter().for_each(|warning| console::warning(&warning.text));
        }
        if wants_table {
            errors.extend(output::print(&report::render(&record, plan.format)).err());
        }
        errors.extend(json.and_then(|sink| sink.write_record(record).err()));
    }
    errors.iter().for_each(show_error);
    Ok(match (errors.is_empty(), has_begun) {
        (true, _) => Exit::Done,
        (false, true) => Exit::Incomplete,
        (false, false) => Exit::CouldNotStart,
    })
}
