//! The options of `rawbench sweep`, `compare` and `prove`.

mod given;
#[cfg(test)]
mod tests;
mod variants;

use anyhow::{Result, ensure};
use clap::Args;

use self::given::Given;
use super::options::LoadOptions;
use super::values::{self, List};
use crate::experiment::{ComparePlan, Experiment, Grid, Precision, ProvePlan, SweepPlan};
use crate::job::ExperimentPlan;
use crate::plan::{Destination, Format, RunPlan, ServerPlan};
use crate::record::Alternation;

const ROUNDS_MAX: u32 = 10_000;
const POINTS_MAX: usize = 10_000;

const SWEEP_EXAMPLES: &str = "\
Examples:
  rawbench sweep -S -c 1,2,4,8,16 mydb          tps and latency at each client count
  rawbench sweep -S --pipeline auto mydb        search for the load that saturates the server
  rawbench sweep -c 32 -R 1000,2000,4000 mydb   latency against rate";

const COMPARE_EXAMPLES: &str = "\
Examples:
  rawbench compare -S -c 1,8 --variant a=--temp-server=a/bin --variant b=--temp-server=b/bin
  rawbench compare -S --temp-server --variant 'off=--set jit=off' --variant 'on=--set jit=on'
  rawbench compare -n --variant 'old=-f old.sql' --variant 'new=-f new.sql' mydb";

const PROVE_EXAMPLES: &str = "\
Examples:
  rawbench prove --cores 4 -c 64 -S mydb   do four CPUs leave the client twofold headroom?";

#[derive(Debug, Clone, Args)]
#[command(after_help = SWEEP_EXAMPLES, next_help_heading = "Experiment")]
#[command(mut_args(|arg| reword(arg, "10", SWEEP_LISTS)))]
pub struct SweepOptions {
    #[command(flatten)]
    shared: SharedOptions,
}

#[derive(Debug, Clone, Args)]
#[command(after_help = COMPARE_EXAMPLES, next_help_heading = "Experiment")]
#[command(mut_args(|arg| reword(arg, "60", COMPARE_LISTS)))]
pub struct CompareOptions {
    /// A name and the options in which it differs; the first is the baseline, and a repeated name
    /// adds a build
    #[arg(long, value_name = "NAME=OPTIONS")]
    variant: Vec<String>,
    /// slices or blocks [default: blocks for scripts that may write, and with -R]
    #[arg(long, value_parser = method, conflicts_with = "exclusive")]
    method: Option<Alternation>,
    /// Run one server at a time: for servers too big to coexist, or that share a --datadir
    #[arg(long)]
    exclusive: bool,
    /// Run CMD before each round, for example to restart external servers
    #[arg(long, value_name = "CMD")]
    before_round: Option<String>,
    /// Independent repetitions that -T is divided into [default: by -T and the method]
    #[arg(long, value_name = "N", value_parser = rounds)]
    rounds: Option<u32>,
    /// A change within this fraction counts as none
    #[arg(long, value_name = "FRACTION", value_parser = margin, default_value = "0.01")]
    margin: f64,
    #[command(flatten)]
    shared: SharedOptions,
}

#[derive(Debug, Clone, Args)]
#[command(after_help = PROVE_EXAMPLES, next_help_heading = "Experiment")]
#[command(mut_args(|arg| reword(arg, "10", &[])))]
pub struct ProveOptions {
    /// Independent repetitions that -T is divided into [default: by -T]
    #[arg(long, value_name = "N", value_parser = rounds)]
    rounds: Option<u32>,
    /// A change within this fraction counts as none
    #[arg(long, value_name = "FRACTION", value_parser = margin, default_value = "0.05")]
    margin: f64,
    #[command(flatten)]
    shared: SharedOptions,
}

#[derive(Debug, Clone, Args)]
struct SharedOptions {
    /// text, markdown or csv [default: text]
    #[arg(long, help_heading = "Output")]
    format: Option<Format>,
    #[command(flatten)]
    given: Given,
}

type Lists = &'static [(&'static str, &'static str)];

const SWEEP_LISTS: Lists = &[
    ("client", "Client counts, such as 1,2,4,8 [default: search, unless another list is given]"),
    ("pipeline", "Pipeline depths, or auto to search [default: 1]"),
    ("rate", "Rates, in transactions a second [default: a closed loop]"),
];
const COMPARE_LISTS: Lists = &[
    ("client", "Client counts, such as 1,8,64 [default: 1]"),
    ("pipeline", "Pipeline depths [default: 1]"),
    ("rate", "Rates, in transactions a second [default: a closed loop]"),
];

/// The help of the options whose meaning or default is not a run's.
fn reword(arg: clap::Arg, seconds: &str, lists: Lists) -> clap::Arg {
    match arg.get_long() {
        Some("time") => arg.help(format!("Measured time per point [default: {seconds}]")),
        Some("warmup") => {
            arg.help("Warm new connections for this long, or until faults settle [default: auto]")
        }
        long => match lists.iter().find(|&&(name, _)| Some(name) == long) {
            Some(&(_, help)) => arg.value_name("LIST").help(help),
            None => arg,
        },
    }
}

fn method(text: &str) -> Result<Alternation, &'static str> {
    match text {
        "slices" => Ok(Alternation::Slices),
        "blocks" => Ok(Alternation::Blocks),
        _ => Err("must be slices or blocks"),
    }
}

fn rounds(text: &str) -> Result<u32, String> {
    values::integer(text, 2..=ROUNDS_MAX)
}

fn margin(text: &str) -> Result<f64, &'static str> {
    let fraction = text.parse().ok().filter(|&fraction| 0.0 < fraction && fraction < 1.0);
    fraction.ok_or("must be a fraction above 0 and below 1; 0.01 is 1%")
}

impl SharedOptions {
    fn given(&self, experiment: &str) -> Result<Given> {
        self.given.refuse_what_is_senseless(experiment)?;
        Ok(self.given.clone().or("warmup", "auto"))
    }

    fn plan(&self, run: &RunPlan, experiment: Experiment) -> Result<ExperimentPlan> {
        let json = run.output.json.clone();
        ensure!(
            self.format.is_none() || json != Some(Destination::Stdout),
            "--format and `--json -` both want standard output; give --json a file"
        );
        Ok(ExperimentPlan { experiment, format: self.format.unwrap_or_default(), json })
    }
}

fn grid(load: &LoadOptions) -> Result<Grid> {
    fn ascending<T: Copy + Into<f64>>(mut values: Vec<T>, flag: &str) -> Result<Vec<T>> {
        values.sort_by(|&a, &b| a.into().total_cmp(&b.into()));
        let repeats = values.windows(2).any(|pair| pair[0].into() == pair[1].into());
        ensure!(!repeats, "{flag} lists a value twice");
        Ok(values)
    }
    let counts = |list: &Option<List<std::num::NonZeroU32>>| {
        list.as_ref().map_or(vec![1], |list| list.0.iter().map(|count| count.get()).collect())
    };
    let grid = Grid {
        clients: ascending(counts(&load.client), "-c")?,
        pipelines: ascending(counts(&load.pipeline), "--pipeline")?,
        rates: ascending(load.rate.clone().map(|list| list.0).unwrap_or_default(), "-R")?,
    };
    let points = grid.clients.len() * grid.pipelines.len() * grid.rates.len().max(1);
    ensure!(points <= POINTS_MAX, "the lists make {points} points; the most is {POINTS_MAX}");
    Ok(grid)
}

impl SweepOptions {
    pub fn plan(&self) -> Result<ExperimentPlan> {
        let mut given = self.shared.given("sweep")?;
        let search_depth = given.has_value("pipeline", "auto");
        if search_depth {
            given = given.without(&["pipeline"]);
        }
        let (grid, run) = (grid(&given.options()?.bench.load)?, given.plan()?);
        let search_clients = !given.has(&["client"]) && grid.points().len() == 1;
        ensure!(
            grid.rates.is_empty() || !search_clients && !search_depth,
            "a search looks for the highest tps, which -R would fix; leave -R out, or give -c \
             and a list of rates"
        );
        let options = given.without(&["client", "pipeline", "rate", "json"]).shown();
        let sweep = SweepPlan { run: run.clone(), grid, search_clients, search_depth, options };
        self.shared.plan(&run, Experiment::Sweep(sweep))
    }
}

impl CompareOptions {
    pub fn plan(&self) -> Result<ExperimentPlan> {
        let given = self.shared.given("compare")?.or("time", "60");
        let grid = grid(&given.options()?.bench.load)?;
        let sides = variants::plan(&given, &grid, &self.variant)?;
        let has_external = sides.iter().any(|it| matches!(it.run.server, ServerPlan::External(_)));
        ensure!(
            !self.exclusive || self.before_round.is_some() || !has_external,
            "--exclusive cannot stop an external server; add --before-round with a command that \
             starts the one for $RAWBENCH_VARIANT, or use --method blocks"
        );
        let run = sides[0].run.clone();
        let compare = ComparePlan {
            sides,
            grid,
            alternation: self.method.or(self.exclusive.then_some(Alternation::Exclusive)),
            precision: Precision { rounds: self.rounds, margin: self.margin },
            before_round: self.before_round.clone(),
        };
        self.shared.plan(&run, Experiment::Compare(compare))
    }
}

impl ProveOptions {
    pub fn plan(&self) -> Result<ExperimentPlan> {
        let run = self.shared.given("prove")?.options()?.plan()?;
        let precision = Precision { rounds: self.rounds, margin: self.margin };
        self.shared.plan(&run, Experiment::Prove(ProvePlan { run: run.clone(), precision }))
    }
}
