//! The options of `rawbench sweep`, `compare` and `prove`.

mod points;
#[cfg(test)]
mod tests;
mod variants;
mod workloads;

use anyhow::{Result, bail, ensure};
use clap::Args;

use self::points::{Each, LISTS};
use self::workloads::Workload;
use super::given::Given;
use super::groups;
use super::values::{self, Rates};
use crate::experiment::{ComparePlan, Experiment, Precision, ProvePlan, SweepPlan};
use crate::job::ExperimentPlan;
use crate::plan::{Destination, Format, ROUNDS_MAX, RequirePlan, RunPlan, ServerPlan, Setting};
use crate::record::Alternation;
use crate::time::Nanos;
use crate::units;

const METHODS: [(&str, Alternation); 2] =
    [("slices", Alternation::Slices), ("blocks", Alternation::Blocks)];
const POINT_TIME: Nanos = Nanos::secs(10);
const SEARCH_STEP_TIME: Nanos = Nanos::secs(5);
const COMPARE_TIME: Nanos = Nanos::secs(60);

const SWEEP_EXAMPLES: &str = "\
Examples:
  rawbench sweep -S -c 1,2,4,8,16 mydb          tps and latency at each client count
  rawbench sweep -S --pipeline auto mydb        search for the load that saturates the server
  rawbench sweep -c 32 -R 1000,2000,4000 mydb   latency against rate
  rawbench sweep -S -R auto --require 'p99<5ms'   the highest rate within a latency limit";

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
#[command(mut_arg("pipeline", |arg| arg.value_parser(points::depths_or_auto)))]
pub struct SweepOptions {
    /// A point for each value of a script's variable
    #[arg(long, value_name = "NAME=V1,V2", value_parser = points::each)]
    each: Vec<Each>,
    /// A name and the options of one workload, which gets points of its own
    #[arg(long, value_name = "NAME=OPTIONS")]
    workload: Vec<String>,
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
    /// A point for each value of a script's variable
    #[arg(long, value_name = "NAME=V1,V2", value_parser = points::each)]
    each: Vec<Each>,
    /// A name and the options of one workload, which gets points of its own
    #[arg(long, value_name = "NAME=OPTIONS")]
    workload: Vec<String>,
    /// End a point as soon as its conclusion, or every condition of --require, is certain
    #[arg(long)]
    stop_early: bool,
    /// How the variants take turns [default: blocks with -R, and for scripts that may write on a running server]
    #[arg(long, value_parser = values::one_of(METHODS), conflicts_with = "exclusive")]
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
    /// A change within this share counts as none
    #[arg(long, value_name = "SHARE", value_parser = margin, default_value = "1%")]
    margin: f64,
    #[command(flatten)]
    shared: SharedOptions,
}

#[derive(Debug, Clone, Args)]
#[command(after_help = PROVE_EXAMPLES, next_help_heading = "Experiment")]
#[command(mut_args(|arg| reword(arg, "10", &[])))]
pub struct ProveOptions {
    /// Parts that -T is divided into, for the interval [default: 40]
    #[arg(long, value_name = "N", value_parser = rounds)]
    rounds: Option<u32>,
    /// A change within this share counts as none
    #[arg(long, value_name = "SHARE", value_parser = margin, default_value = "5%")]
    margin: f64,
    #[command(flatten)]
    shared: SharedOptions,
}

#[derive(Debug, Clone, Args)]
struct SharedOptions {
    /// How tables are printed [default: text]
    #[arg(long, value_parser = values::format(), help_heading = "Output")]
    format: Option<Format>,
    #[command(flatten)]
    given: Given,
}

type Lists = &'static [(&'static str, &'static str)];

const SWEEP_LISTS: Lists = &[
    ("client", "Client counts, such as 1,2,4,8 [default: search, unless another list is given]"),
    ("pipeline", "Pipeline depths, or auto to search [default: 1]"),
    ("rate", "Rates, or auto to find the highest that meets --require [default: a closed loop]"),
    ("idle", "Numbers of idle connections"),
];
const COMPARE_LISTS: Lists = &[
    ("client", "Client counts, such as 1,8,64 [default: 1]"),
    ("pipeline", "Pipeline depths [default: 1]"),
    ("rate", "Rates, in transactions a second [default: a closed loop]"),
    ("idle", "Numbers of idle connections"),
];

/// The help of the options whose meaning or default is not a run's.
fn reword(arg: clap::Arg, seconds: &str, lists: Lists) -> clap::Arg {
    match arg.get_long() {
        Some("time") => arg.help(format!("Time per point [default: {seconds}]")),
        Some("warmup") => {
            arg.help("Warm new connections for this long, or until faults settle [default: auto]")
        }
        long => match lists.iter().find(|&&(name, _)| Some(name) == long) {
            Some(&(_, help)) => arg.value_name("LIST").help(help),
            None => arg,
        },
    }
}

fn rounds(text: &str) -> Result<u32, String> {
    values::integer(text, 2..=ROUNDS_MAX)
}

fn margin(text: &str) -> Result<f64, &'static str> {
    let share = units::share(text, Some(1.0)).ok().filter(|&share| (0.0..1.0).contains(&share));
    share.ok_or("must be a share below 100%, such as 3%; a bare 0.01 is 1%")
}

impl SharedOptions {
    fn given(&self, experiment: &str) -> Result<&Given> {
        self.given.refuse_what_is_for_one_run(experiment)?;
        groups::refuse_repeats(&self.given.options)?;
        Ok(&self.given)
    }

    fn plan(&self, run: &RunPlan, experiment: Experiment) -> Result<ExperimentPlan> {
        let json = run.output.json.clone();
        let presentation = run.presentation.clone();
        ensure!(
            self.format.is_none()
                || ![&json, &presentation.html].contains(&&Some(Destination::Stdout)),
            "--format and `--json -` or `--html -` both want standard output; give those a file"
        );
        Ok(ExperimentPlan {
            experiment,
            format: self.format.unwrap_or_default(),
            json,
            presentation,
        })
    }
}

impl SweepOptions {
    pub fn plan(&self) -> Result<ExperimentPlan> {
        let shared = self.shared.given("sweep")?;
        ensure!(
            !shared.options.bench.profile.profile,
            "--profile takes one run, or the variants of compare"
        );
        let sweeps =
            workloads::plan(shared, &self.workload, |workload| self.plan_workload(workload))?;
        let run = sweeps[0].run.clone();
        run.require.check_for_run()?;
        RequirePlan::check_parts(sweeps.iter().map(|sweep| &sweep.run))?;
        self.shared.plan(&run, Experiment::Sweep(sweeps))
    }

    fn plan_workload(&self, workload: Workload) -> Result<SweepPlan> {
        let (mut load, spelling) =
            (workload.all.options.bench.load.clone(), &workload.all.spelling);
        let search_rate = load.rate.take_if(|rates| *rates == Rates::Auto).is_some();
        let grid = points::grid(&workload, &load, &self.each)?;
        ensure!(
            !search_rate || spelling.has("require") && grid.points().len() == 1,
            "-R auto needs a condition such as --require 'p99<5ms', and no other list"
        );
        let time = if search_rate { SEARCH_STEP_TIME } else { POINT_TIME };
        let mut run = points::plan_without_lists(&workload.all, time)?;
        run.load.seed = run.load.seed.wrapping_add(workload.seed_offset);
        points::check_lists_followed(&run, &grid)?;
        let follows = |setting, flag| points::check_followed(&run, &setting, flag);
        let search_depth = load.pipeline.as_ref().is_some_and(|list| list.0.is_empty());
        let mut search_clients = load.client.is_none() && grid.points().len() == 1;
        if search_depth {
            follows(Setting::Pipeline(run.load.pipeline), "--pipeline")?;
        }
        if search_rate {
            follows(Setting::Rate(None), "-R")?;
        }
        if search_clients && let Err(refusal) = follows(Setting::Clients(run.load.clients), "-c") {
            ensure!(search_rate || search_depth || workload.named.is_some(), refusal);
            search_clients = false;
        }
        ensure!(
            grid.largest().rate.is_none() || !search_clients && !search_depth,
            "a search looks for the highest tps, which -R would fix; leave -R out, or give -c \
             and a list of rates"
        );
        let warmup = if spelling.has("warmup") { "" } else { " --warmup auto" };
        let mut shown = spelling.without(LISTS).without(&["json", "html"]);
        // Only a throwaway server needs its set-up again.
        if !matches!(&run.server, ServerPlan::Temp(temp) if temp.datadir.is_none()) {
            shown = shown.without(&["setup"]);
        }
        let options = format!("{shown}{warmup}").trim_start().into();
        let workload = workload.named;
        Ok(SweepPlan { workload, run, grid, search_clients, search_depth, search_rate, options })
    }
}

impl CompareOptions {
    pub fn plan(&self) -> Result<ExperimentPlan> {
        let shared = self.shared.given("compare")?;
        let mut all =
            workloads::plan(shared, &self.workload, |workload| self.plan_workload(workload))?;
        let all_points = all.iter().map(|compare| compare.all_points).sum();
        for compare in all.iter_mut() {
            compare.all_points = all_points;
        }
        let run = all[0].sides[0].run.clone();
        run.require.check_for_compare()?;
        RequirePlan::check_parts(all.iter().flat_map(|it| &it.sides).map(|side| &side.run))?;
        self.shared.plan(&run, Experiment::Compare(all))
    }

    fn plan_workload(&self, workload: Workload) -> Result<ComparePlan> {
        let grid = points::grid(&workload, &workload.all.options.bench.load, &self.each)?;
        let (variants, mut sides) = variants::plan(&workload, &grid, &self.variant)?;
        for side in &mut sides {
            points::check_lists_followed(&side.run, &grid)?;
            side.run.load.seed = side.run.load.seed.wrapping_add(workload.seed_offset);
        }
        let has_external = sides.iter().any(|it| matches!(it.run.server, ServerPlan::External(_)));
        let sets_up_in_turn = sides.iter().any(|it| it.run.setup.files != sides[0].run.setup.files);
        ensure!(
            !self.exclusive || self.before_round.is_some() || !has_external || sets_up_in_turn,
            "--exclusive cannot stop an external server; add --before-round with a command that \
             starts the one for $RAWBENCH_VARIANT, or use --method blocks"
        );
        let unshown = ["time", "json", "html", "title", "label", "require"];
        Ok(ComparePlan {
            workload: workload.named,
            all_points: grid.points().len(),
            variants,
            sides,
            grid,
            alternation: self.method.or(self.exclusive.then_some(Alternation::Exclusive)),
            precision: Precision { rounds: self.rounds, margin: self.margin },
            before_round: self.before_round.clone(),
            stop_early: self.stop_early,
            options: self.shared.given.spelling.without(LISTS).without(&unshown).to_string(),
        })
    }
}

impl ProveOptions {
    pub fn plan(&self) -> Result<ExperimentPlan> {
        let Given { mut options, spelling } = self.shared.given("prove")?.clone();
        if let Some(option) =
            spelling.find(&["require", "profile", "watch", "group", "from", "until"])
        {
            bail!("{option} cannot be used with prove");
        }
        options.bench.load.warmup = options.bench.load.warmup.or(values::warmup("auto").ok());
        let run = options.plan()?;
        ensure!(run.load.stages.is_empty(), "stages in -R are for one run");
        let precision = Precision { rounds: self.rounds, margin: self.margin };
        self.shared.plan(&run, Experiment::Prove(ProvePlan { run: run.clone(), precision }.into()))
    }
}
