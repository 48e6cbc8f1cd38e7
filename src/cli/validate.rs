//! The options of a run, checked against each other and turned into a plan.

use std::num::{NonZeroU32, NonZeroUsize};

use anyhow::{Result, anyhow, bail, ensure};

use super::options::{CommonOptions, LoadOptions, OutputOptions, RunOptions, ServerOptions};
use super::values::{self, List, Rates};
use crate::connect::Target;
use crate::plan::{
    BuildPlan, Destination, Length, Load, LogLines, LogPlan, Loops, Output, ProgressPlan,
};
use crate::plan::{
    Policies, QueryMode, RunPlan, ServerPlan, Stages, TempServer, Vacuum, Wait, Warmup,
};
use crate::time::Nanos;

const DEFAULT_TIME: Nanos = Nanos::secs(10);
const COMPAT_TRANSACTIONS: NonZeroU32 = NonZeroU32::new(10).unwrap();

impl RunOptions {
    /// Also reads the script files.
    pub fn plan(&self) -> Result<RunPlan> {
        let (common, bench) = (&self.common, &self.bench);
        let length = bench.load.length(common.compat)?;
        let seed = self.given_seed()?;
        let load = self.load(seed.unwrap_or_else(values::seed_from_time))?;
        ensure!(
            load.max_tries.is_some()
                || load.latency_limit.is_some()
                || matches!(length, Length::Time(_)),
            "an unlimited number of transaction tries can only be used with --latency-limit or a duration (-T)"
        );
        let mut setup = bench.setup.plan()?;
        let build = bench.build.plan(matches!(bench.server.temp_server, Some(Some(_))))?;
        if bench.server.temp_server.is_none() && build.is_none() {
            setup.session_settings = bench.server.set.clone();
        }
        let other_load = [
            ("-l", bench.output.log),
            ("-C", load.connect_per_transaction),
            ("stages in -R", !load.stages.is_empty()),
        ];
        if let Some((what, _)) =
            other_load.iter().find(|(_, given)| *given && bench.profile.profile)
        {
            bail!(
                "--profile goes on with a steady load on the same connections, so it cannot be used with {what}"
            );
        }
        Ok(RunPlan {
            server: bench.server.plan(common.target()?, build)?,
            defines: bench.workload.define.clone(),
            scale: common.scale.map(NonZeroU32::get),
            query_mode: bench.workload.protocol.or(common.compat.then_some(QueryMode::Simple)),
            loops: bench.load.loops(common.compat)?,
            load,
            warmup: bench.load.warmup.unwrap_or(Warmup::None),
            length,
            start_at: None,
            vacuum: match (common.no_vacuum, bench.workload.vacuum_all) {
                (true, _) => Vacuum::Nothing,
                (false, false) => Vacuum::SmallTables,
                (false, true) => Vacuum::AllTables,
            },
            prewarm: bench.workload.prewarm,
            observe: bench.observe.plan(
                bench.load.cores.is_some() || bench.load.cpus.is_some(),
                bench.workload.connect,
                common.compat,
            )?,
            output: Output {
                announce_seed: seed.is_some(),
                ..bench
                    .output
                    .plan(bench.load.time.or(bench.load.stages().map(|it| it.length())))?
            },
            data: bench.data.plan()?,
            setup,
            require: bench.require.plan(&bench.observe.watches())?,
            presentation: bench.presentation.plan(),
            profile: bench.profile.plan()?,
            scripts: bench.scripts.load()?,
            groups: Vec::new(),
        })
    }

    fn given_seed(&self) -> Result<Option<u64>> {
        const VARIABLE: &str = "PGBENCH_RANDOM_SEED";
        match (self.bench.workload.random_seed, std::env::var(VARIABLE)) {
            (None, Ok(text)) => {
                values::seed(&text).map(Some).map_err(|rule| anyhow!("{VARIABLE} {rule}"))
            }
            (seed, _) => Ok(seed),
        }
    }

    fn load(&self, seed: u64) -> Result<Load> {
        let (common, bench) = (&self.common, &self.bench);
        let (load, errors) = (&bench.load, &bench.errors);
        let wait = load.wait.and_then(|choice| choice.0).or(common.compat.then_some(Wait::Block));
        Ok(Load {
            wait,
            clients: single(&load.client, "-c")?.unwrap_or(NonZeroU32::MIN),
            pipeline: single(&load.pipeline, "--pipeline")?.unwrap_or(NonZeroU32::MIN),
            describe: bench.workload.describe || common.compat,
            binary_results: bench.workload.binary_results,
            policies: Policies::of(common.compat),
            connect_per_transaction: bench.workload.connect,
            rate: match &load.rate {
                None => None,
                Some(Rates::Constant(rates)) => single(&Some(rates.clone()), "-R")?,
                Some(Rates::Stages(stages)) => Some(stages.mean_tps()),
                Some(Rates::Auto) => {
                    bail!("-R auto searches for a rate, which `rawbench sweep` does")
                }
            },
            stages: load.stages().cloned().unwrap_or_default(),
            idle: single(&load.idle, "--idle")?.unwrap_or(0),
            on_connect: bench.setup.on_connect.clone(),
            latency_limit: load.latency_limit,
            max_tries: NonZeroU32::new(errors.max_tries.unwrap_or(1)),
            continue_on_error: errors.continue_on_error,
            reconnect: errors.reconnect,
            exit_on_abort: errors.exit_on_abort,
            drain_timeout: errors.drain_timeout,
            seed,
            shared_seed: None,
            rank: 0,
            first_client_id: None,
            first_idle_number: None,
            row_share: Default::default(),
            report_per_command: bench.output.report_per_command,
            failures_detailed: errors.failures_detailed,
            verbose_errors: errors.verbose_errors,
            debug: common.debug,
        })
    }
}

pub fn single<T: Copy>(list: &Option<List<T>>, flag: &str) -> Result<Option<T>> {
    match list.as_ref().map(|list| &list.0[..]) {
        None => Ok(None),
        Some(&[value]) => Ok(Some(value)),
        Some(_) => bail!("{flag} takes one value here; `rawbench sweep` takes a list"),
    }
}

impl CommonOptions {
    pub fn target(&self) -> Result<Target> {
        ensure!(
            self.dbname.is_none() || self.positional_dbname.is_none(),
            "too many command-line arguments: the database is given both with -d and without"
        );
        Ok(Target {
            host: self.host.clone(),
            port: self.port.clone(),
            user: self.username.clone(),
            dbname: self.dbname.clone().or_else(|| self.positional_dbname.clone()),
        })
    }
}

impl LoadOptions {
    fn stages(&self) -> Option<&Stages> {
        if let Some(Rates::Stages(stages)) = &self.rate { Some(stages) } else { None }
    }

    fn length(&self, compat: bool) -> Result<Length> {
        if let Some(stages) = self.stages() {
            ensure!(
                self.time.is_none() && self.transactions.is_none(),
                "the stages of -R are the run's length; leave out -T and -t"
            );
            return Ok(Length::Time(stages.length()));
        }
        Ok(match (self.time, self.transactions) {
            (Some(_), Some(_)) => {
                bail!("specify either a number of transactions (-t) or a duration (-T), not both")
            }
            (Some(time), None) => Length::Time(time),
            (None, Some(count)) => Length::Transactions(count),
            (None, None) if compat => Length::Transactions(COMPAT_TRANSACTIONS),
            (None, None) => Length::Time(DEFAULT_TIME),
        })
    }

    fn loops(&self, compat: bool) -> Result<Loops> {
        let count = |count: NonZeroU32| NonZeroUsize::try_from(count);
        Ok(match (self.cores, &self.cpus, self.jobs) {
            (Some(cores), None, None) => Loops::Cores(count(cores)?),
            (None, Some(cpus), None) => Loops::Cpus(cpus.0.clone()),
            (None, None, Some(jobs)) => Loops::Unpinned(count(jobs)?),
            (None, None, None) if compat => Loops::Unpinned(NonZeroUsize::MIN),
            (None, None, None) => Loops::Automatic,
            _ => {
                bail!("--cores, --cpus and -j each set the number of loops; give only one of them")
            }
        })
    }
}

impl ServerOptions {
    fn plan(&self, target: Target, build: Option<BuildPlan>) -> Result<ServerPlan> {
        let option =
            if build.is_some() { "a build (--source, --rev, --patch)" } else { "--temp-server" };
        if self.temp_server.is_none() && build.is_none() {
            ensure!(
                self.set.is_empty() || !self.null_server,
                "the null server has no settings; leave out --set"
            );
            ensure!(
                self.datadir.is_none(),
                "--datadir names a cluster for rawbench to start; add --temp-server"
            );
            if !self.null_server {
                return Ok(ServerPlan::External(target));
            }
            ensure!(
                target == Target::default(),
                "--null-server is the server; leave out -h, -p, -U and the database"
            );
            return Ok(ServerPlan::Null);
        }
        ensure!(
            !self.null_server,
            "{option} and --null-server each start a server; give only one of them"
        );
        ensure!(
            target.host.is_none() && target.port.is_none(),
            "{option} is the server; leave out -h and -p"
        );
        ensure!(
            self.datadir.is_some() || target == Target::default(),
            "a throwaway server has its own user and database; leave them out (its binaries are given as --temp-server=BINDIR)"
        );
        Ok(ServerPlan::Temp(TempServer {
            bindir: self.temp_server.clone().flatten(),
            build: build.map(Box::new),
            built: None,
            datadir: self.datadir.clone(),
            settings: self.set.clone(),
            login: target,
        }))
    }
}

impl OutputOptions {
    fn plan(&self, duration: Option<Nanos>) -> Result<Output> {
        ensure!(
            self.progress.is_some() || !self.progress_timestamp,
            "--progress-timestamp is allowed only under --progress"
        );
        Ok(Output {
            json: self.json.as_deref().map(Destination::from),
            histogram_log: self.histogram_log.clone(),
            progress: self
                .progress
                .map(|period_s| ProgressPlan { period_s, timestamps: self.progress_timestamp }),
            log: self.log_plan(duration)?,
            announce_seed: false,
        })
    }

    fn log_plan(&self, duration: Option<Nanos>) -> Result<Option<LogPlan>> {
        let lines = match (self.sampling_rate, self.aggregate_interval) {
            (Some(_), Some(_)) => bail!(
                "log sampling (--sampling-rate) and aggregation (--aggregate-interval) cannot be used at the same time"
            ),
            (Some(rate), None) => LogLines::Sampled(rate),
            (None, Some(interval)) => {
                let duration = duration.map_or(interval.get().into(), Nanos::as_secs_f64);
                ensure!(
                    duration % f64::from(interval.get()) == 0.0,
                    "duration ({duration}) must be a multiple of aggregation interval ({interval})"
                );
                LogLines::Aggregated(interval)
            }
            (None, None) => LogLines::EveryTransaction,
        };
        ensure!(
            self.log || lines == LogLines::EveryTransaction && self.log_prefix.is_none(),
            "--log-prefix, --sampling-rate and --aggregate-interval are allowed only when logging transactions (-l)"
        );
        let prefix = self.log_prefix.clone().unwrap_or_else(|| "pgbench_log".into());
        Ok(self.log.then_some(LogPlan { prefix, lines }))
    }
}
