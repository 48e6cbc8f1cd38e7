//! `rawbench report` and `rawbench merge`: jobs on saved results.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use super::output::{self, Sink};
use super::{Exit, show_error};
use crate::console;
use crate::merge::{self, Input};
use crate::plan::Destination;
use crate::record::{ReadError, Record, ResultFile};
use crate::report::saved::{self, Saved};
use crate::report::{Format, html};

#[derive(Debug)]
pub struct ReportPlan {
    pub files: Vec<PathBuf>,
    pub format: Format,
    pub html: Option<Destination>,
}

#[derive(Debug)]
pub struct MergePlan {
    pub files: Vec<PathBuf>,
    pub json: Option<Destination>,
}

pub fn report(plan: &ReportPlan) -> Result<Exit> {
    let results: Vec<_> = plan.files.iter().map(|path| read(path)).collect::<Result<_>>()?;
    let page = plan.html.as_ref().map(|html| sink(html, &plan.files)).transpose()?;
    let mut written = Vec::new();
    if plan.html != Some(Destination::Stdout) {
        written.push(print(&results, plan.format));
    }
    written.extend(page.map(|page| page.write(&html::page(&results))));
    Ok(exit(&written))
}

pub fn merge(plan: &MergePlan) -> Result<Exit> {
    let read_run = |path: &PathBuf| match read(path)? {
        Saved { name, file: ResultFile { record: Record::Run(run), .. } } => {
            Ok(Input { file: name, run: *run })
        }
        Saved { name, .. } => bail!("\"{name}\" holds an experiment; only runs can be merged"),
    };
    let inputs = plan.files.iter().map(read_run).collect::<Result<_>>()?;
    let json = plan.json.as_ref().map(|json| sink(json, &plan.files)).transpose()?;
    let run = merge::merge(inputs)?;
    let faulty = run.ending.is_faulty();
    let merged = [Saved { name: String::new(), file: Record::Run(run.into()).into() }];
    let mut written = Vec::new();
    if plan.json != Some(Destination::Stdout) {
        written.push(print(&merged, Format::Text));
    }
    let [Saved { file, .. }] = merged;
    written.extend(json.map(|json| json.write_record(file.record)));
    if faulty {
        written.push(Err(anyhow!("a part was aborted, so the merged results are incomplete")));
    }
    Ok(exit(&written))
}

fn read(path: &Path) -> Result<Saved> {
    let name = path.display().to_string();
    let read = match name.as_str() {
        "-" => ResultFile::read(io::stdin().lock()),
        _ => File::open(path).map_err(ReadError::Io).and_then(ResultFile::read),
    };
    let file = read.map_err(|error| anyhow!("\"{name}\" {error}"))?;
    Ok(Saved { name, file })
}

/// A shell pattern such as `--html *.json` must not cost the user a result.
fn sink(destination: &Destination, inputs: &[PathBuf]) -> Result<Sink> {
    let identity = |path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    if let Destination::File(path) = destination
        && let Some(target) = identity(path)
    {
        ensure!(
            inputs.iter().all(|input| identity(input) != Some(target)),
            "\"{}\" is one of the files to be read; write to another",
            path.display()
        );
    }
    Sink::check(destination)
}

fn print(results: &[Saved], format: Format) -> Result<()> {
    for Saved { name, file } in results {
        // An experiment's warnings are part of its report.
        let Record::Run(run) = &file.record else { continue };
        let source = if results.len() > 1 { format!("{name}: ") } else { String::new() };
        for warning in &run.warnings {
            console::warning(format_args!("{source}{}", warning.text));
        }
    }
    output::print(&saved::render(results, format))
}

fn exit(steps: &[Result<()>]) -> Exit {
    steps.iter().filter_map(|step| step.as_ref().err()).for_each(show_error);
    if steps.iter().all(Result::is_ok) { Exit::Done } else { Exit::Incomplete }
}
