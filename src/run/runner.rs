//! A connected engine, and all that its records need to say about it.

use super::idle::IdleConnections;
use super::{Database, Leeway, Resolved, Server, SetupError};
use crate::caller::{Caller, Event};
use crate::engine::log::LogFeed;
use crate::engine::{Behaviour, Engine, EngineError, Measurement, Spec, Waiting, Watcher, Window};
use crate::plan::{Layout, Length, Load, Warmup};
use crate::record::{
    self, Activity, ClientFigures, LoopFigures, ResolvedPlan, Run, ScriptText, ServerFacts,
};
use crate::record::{Verdict, Warning, WarningCode};

/// Dropping it disconnects the clients.
#[derive(Debug)]
pub struct Runner {
    pub engine: Engine,
    idle: Option<IdleConnections>,
    caller: Caller,
    load: Load,
    waiting: Waiting,
    plan: ResolvedPlan,
    server: ServerFacts,
    warnings: Vec<Warning>,
}

impl Runner {
    /// `logs` is empty, or has a feed for each loop.
    pub fn connect(
        resolved: &Resolved,
        server: &Server,
        database: &Database,
        logs: Vec<LogFeed>,
    ) -> Result<Self, SetupError> {
        let plan = &resolved.plan;
        let layout = Layout { scale: database.scale, ..resolved.layout.clone() };
        let spec = Spec {
            workload: resolved.workload.clone(),
            load: plan.load.clone(),
            layout: layout.clone(),
            connector: server.connector.clone(),
            logs,
        };
        let idle = IdleConnections::open(&spec)?;
        let engine = Engine::start(spec)?;
        let mut warnings = [&resolved.warnings[..], &server.warnings].concat();
        for warning in start_warnings(&engine, &layout) {
            server.connector.caller().emit(Event::RecurringWarning(warning.clone()));
            warnings.push(warning);
        }
        let scripts = plan.scripts.iter().map(|source| ScriptText {
            name: source.name.clone(),
            weight: source.weight,
            text: String::from_utf8_lossy(&source.text).into_owned(),
        });
        let plan = ResolvedPlan {
            scripts: scripts.collect(),
            defines: record::definitions_without_secrets(&plan.defines),
            load: (&plan.load).into(),
            layout,
            warmup: plan.warmup,
            length: plan.length,
            progress_s: plan.output.progress.map(|progress| progress.period_s.get()),
        };
        let (load, waiting) = (resolved.plan.load.clone(), Waiting::Block);
        Ok(Self {
            engine,
            idle,
            caller: server.connector.caller().clone(),
            load,
            waiting,
            plan,
            server: database.facts.clone(),
            warnings,
        })
    }

    pub fn plan(&self) -> &ResolvedPlan {
        &self.plan
    }

    pub fn server(&self) -> &ServerFacts {
        &self.server
    }

    /// `has_own_cores` says that nothing of the server can run on the loops' cores.
    pub fn leeway(&self, has_own_cores: bool) -> Leeway {
        Leeway::of(&self.load, &self.plan.layout, has_own_cores)
    }

    pub fn choose_waiting(&mut self, leeway: Leeway) {
        self.waiting = leeway.choose(&self.load);
    }

    /// A window in which the loops wait as chosen.
    pub fn window(&self, warmup: Warmup, length: Length) -> Window {
        let behaviour = Behaviour { waiting: self.waiting, ..Behaviour::default() };
        Window { behaviour, ..Window::new(warmup, length) }
    }

    pub fn measure(
        &mut self,
        window: Window,
        watchers: &mut [&mut dyn Watcher],
    ) -> Result<Measurement, EngineError> {
        let mut measurement = self.engine.run(&window, watchers)?;
        if let Some(warning) = self.idle.as_mut().and_then(IdleConnections::take_warning) {
            self.caller.emit(Event::RecurringWarning(warning.clone()));
            measurement.warnings.push(warning);
        }
        Ok(measurement)
    }

    pub fn record(&self, measurement: Measurement) -> Run {
        let (counts, policies) = (measurement.transactions, self.plan.load.policies());
        let elapsed = if policies.tps_includes_drain {
            measurement.until_drained
        } else {
            measurement.window
        };
        let tps = measurement.edges.unwrap_or_default().tps(counts.in_tps(policies), elapsed);
        Run {
            transactions: counts,
            warmup: measurement.warmup,
            started_at: measurement.window_opened_since_epoch.as_secs_f64(),
            elapsed_s: elapsed.as_secs_f64(),
            tps,
            edges: measurement.edges,
            client: self.client_figures(&measurement, tps),
            latency_ns: measurement.latency,
            verdict: Verdict::default(),
            warnings: [self.warnings.clone(), measurement.warnings].concat(),
            ending: measurement.ending,
            server: self.server.clone(),
            observation: Default::default(),
            server_stats: None,
            profile: None,
            requirements: Vec::new(),
            plan: self.plan.clone(),
            initial_connection_s: self.engine.connecting_time().as_secs_f64(),
            breakdown: measurement.breakdown,
            rows: measurement.rows,
            outages: measurement.outages,
            series: measurement.series,
            parts: Vec::new(),
        }
    }

    fn client_figures(&self, measurement: &Measurement, tps: f64) -> ClientFigures {
        let open_loop = measurement.breakdown.open_loop.as_ref();
        let on_the_wire = open_loop.map_or(&measurement.latency, |parts| &parts.service_ns);
        // Little's law.
        let in_flight = tps * on_the_wire.moments().mean().unwrap_or(0.0) / 1e9;
        let depth = f64::from(self.plan.layout.depth.get());
        let loops = self.engine.loops().zip(&measurement.loops).map(|(facts, &activity)| {
            LoopFigures { cpu: facts.cpu, busy: activity.busy(), clients: facts.clients, activity }
        });
        ClientFigures {
            cpu_ns_per_transaction: measurement.ns_per_transaction(|activity| activity.cpu_ns),
            work_ns_per_transaction: measurement.ns_per_transaction(Activity::work_ns),
            wait: Some(self.waiting.kind()),
            mean_depth: (in_flight / f64::from(self.plan.load.clients.get())).min(depth),
            loops: loops.collect(),
        }
    }
}

fn start_warnings(engine: &Engine, layout: &Layout) -> impl Iterator<Item = Warning> {
    let unpinned =
        engine.loops().zip(&layout.loops).filter(|(facts, asked)| facts.cpu != **asked).count();
    let unanswered = engine.unanswered_clients();
    let warnings = [
        (
            unpinned,
            WarningCode::NotPinned,
            "loops could not be pinned, and run wherever the system puts them",
        ),
        (
            unanswered,
            WarningCode::ClientsWaiting,
            "clients logged in but got no answer, and join when they do; a pooler in session mode \
             may have too few servers, or a lock may hold them up",
        ),
    ];
    let applying = warnings.into_iter().filter(|&(count, ..)| count > 0);
    applying.map(|(count, code, text)| Warning::new(code, format!("{count} {text}")))
}
