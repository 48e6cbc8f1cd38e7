//! Refuses a job that would write over one of its own inputs or outputs, as a slip such as
//! `-f a.sql --json a.sql`, `--html *.json` or `--json x --histogram-log x` would.

use std::ffi::OsString;
use std::fs;
use std::iter::successors;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::output::identity;
use crate::connect::Environment;
use crate::experiment::Experiment;
use crate::job::Job;
use crate::plan::{Destination, RunPlan, ServerPlan};

/// A file that a job writes, and the option that names it.
type Output = (&'static str, PathBuf);

pub fn refuse(job: &Job) -> Result<()> {
    match job {
        Job::Run(plan) => check_runs(&[plan], false),
        Job::Experiment(plan) => match &plan.experiment {
            Experiment::Sweep(sweeps) => {
                check_runs(&Vec::from_iter(sweeps.iter().map(|sweep| &sweep.run)), false)
            }
            Experiment::Prove(prove) => check_runs(&[&prove.run], false),
            Experiment::Compare(comparisons) => {
                let sides = comparisons.iter().flat_map(|compare| &compare.sides);
                check_runs(&Vec::from_iter(sides.map(|side| &side.run)), true)
            }
        },
        Job::Report(plan) => check_results(named("--html", plan.html.as_ref()), &plan.files),
        Job::Merge(plan) => check_results(named("--json", plan.json.as_ref()), &plan.files),
        _ => Ok(()),
    }
}

fn check_runs(plans: &[&RunPlan], has_variants: bool) -> Result<()> {
    let outputs = Vec::from_iter(plans.iter().flat_map(|plan| outputs(plan, has_variants)));
    check_distinct(&outputs)?;
    check(outputs, &Vec::from_iter(plans.iter().flat_map(|plan| inputs(plan))))
}

fn check_results(output: Option<Output>, files: &[PathBuf]) -> Result<()> {
    check(output, &Vec::from_iter(files.iter().map(|path| file_or_stdin(path))))
}

/// What is the same for all the paths that lead to one plain file.
#[derive(PartialEq)]
enum Place {
    Existing((u64, u64)),
    New { directory: (u64, u64), name: OsString },
}

impl Place {
    /// `None` for a device or a pipe, which several outputs may share.
    fn of(path: &Path) -> Option<Self> {
        if path.exists() {
            return identity(path).filter(|_| path.is_file()).map(Self::Existing);
        }
        let path = follow_links(path);
        Some(Self::New { directory: identity(path.parent()?)?, name: path.file_name()?.into() })
    }
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    const LINKS_MAX: usize = 40;
    let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    successors(Some(Path::new(".").join(path)), target).take(LINKS_MAX).last().unwrap_or_default()
}

fn check_distinct(outputs: &[Output]) -> Result<()> {
    let mut taken = Vec::new();
    for (flag, path) in outputs {
        let Some(place) = Place::of(path) else { continue };
        // The plans of an experiment repeat its outputs, so an option may meet itself.
        if let Some((other, _)) = taken.iter().find(|(other, it)| other != flag && *it == place) {
            bail!(
                "{other} and {flag} write to the same place (\"{}\"); give each its own file",
                path.display()
            );
        }
        taken.push((*flag, place));
    }
    Ok(())
}

/// An input that is a directory, such as a dump or a cluster, stands for the files in it.
fn check(outputs: impl IntoIterator<Item = Output>, inputs: &[PathBuf]) -> Result<()> {
    for (flag, output) in outputs {
        // Only a plain file has contents to lose. A terminal is rightly both read and written.
        let Some(real) = output.canonicalize().ok().filter(|path| path.is_file()) else { continue };
        let places: Vec<_> = real.ancestors().filter_map(identity).collect();
        let is_hit = |input: &&PathBuf| identity(input).is_some_and(|it| places.contains(&it));
        if let Some(input) = inputs.iter().find(is_hit) {
            bail!(
                "{flag} would overwrite \"{}\", which is one of the files to be read (\"{}\"); \
                 write to another",
                output.display(),
                input.display()
            );
        }
    }
    Ok(())
}

fn inputs(plan: &RunPlan) -> Vec<PathBuf> {
    let scripts = plan.scripts.iter().filter(|script| !script.builtin);
    let mut inputs: Vec<_> = scripts.map(|script| file_or_stdin(script.name.as_ref())).collect();
    inputs.extend(plan.data.files.iter().chain(&plan.setup.files).cloned());
    match &plan.server {
        ServerPlan::External(target) => inputs.extend(target.files(&Environment::of_process())),
        ServerPlan::Temp(server) => {
            inputs.extend(server.datadir.clone());
            let patches = server.build.iter().flat_map(|build| &build.patches);
            inputs.extend(patches.map(|patch| file_or_stdin(patch)));
        }
        ServerPlan::Null => {}
    }
    inputs.extend(plan.groups.iter().flat_map(|group| self::inputs(&group.run)));
    inputs
}

fn outputs(plan: &RunPlan, has_variants: bool) -> Vec<Output> {
    let mut outputs = Vec::new();
    outputs.extend(named("--json", plan.output.json.as_ref()));
    outputs.extend(named("--html", plan.presentation.html.as_ref()));
    outputs.extend(plan.output.histogram_log.clone().map(|path| ("--histogram-log", path)));
    let named = Vec::from_iter(outputs.iter().map(|(_, path)| follow_links(path)));
    for log in plan.loads().filter_map(|load| load.output.log.as_ref()) {
        // One file for each loop, with its number added from the second on.
        let prefix = format!("{}.{}", log.prefix, std::process::id());
        let is_loop = |rest: &str| {
            rest.is_empty() || rest.strip_prefix('.').is_some_and(|it| it.parse::<u32>().is_ok())
        };
        outputs.extend(matching(prefix.as_ref(), is_loop, &named).map(|path| ("-l", path)));
    }
    if let Some(sampling) = &plan.profile.sampling {
        // A comparison puts each variant's name between the prefix and the extension.
        let is_profile = |rest: &str| {
            rest == ".folded" || has_variants && rest.starts_with('.') && rest.ends_with(".folded")
        };
        let files = matching(&sampling.prefix, is_profile, &named);
        outputs.extend(files.map(|path| ("--profile", path)));
    }
    outputs
}

fn named(flag: &'static str, destination: Option<&Destination>) -> Option<Output> {
    match destination? {
        Destination::File(path) => Some((flag, path.clone())),
        Destination::Stdout => Some((flag, "/dev/stdout".into())),
    }
}

/// The files whose names are `prefix` and a rest that `accepts`, among those that exist and those
/// that have the name of a `planned` one.
fn matching(
    prefix: &Path,
    accepts: impl Fn(&str) -> bool,
    planned: &[PathBuf],
) -> impl Iterator<Item = PathBuf> {
    let prefix = Path::new(".").join(prefix).to_string_lossy().into_owned();
    let directory = prefix[..prefix.rfind('/').map_or(0, |at| at + 1)].to_owned();
    let existing =
        fs::read_dir(&directory).into_iter().flatten().flatten().map(|it| it.file_name());
    let names = existing.chain(planned.iter().filter_map(|path| Some(path.file_name()?.into())));
    let paths = names.map(move |name| Path::new(&directory).join(name));
    paths.filter(move |path| path.to_string_lossy().strip_prefix(&prefix).is_some_and(&accepts))
}

fn file_or_stdin(path: &Path) -> PathBuf {
    if path.as_os_str() == "-" { "/dev/stdin".into() } else { path.into() }
}
