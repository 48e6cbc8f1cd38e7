//! One side's connected clients, and the turns that they take.

use std::collections::BTreeMap;

use crate::analysis::TELLING_COUNTERS;
use crate::engine::{EngineError, Measurement, Switching, Watcher, Window};
use crate::experiment::executor::{ClientMode, Turn};
use crate::observe::{Observer, ServerWork};
use crate::plan::{Length, Warmup};
use crate::record::{MovedFigure, Waits};
use crate::run::Runner;
use crate::time::Nanos;

pub struct ClientSet {
    /// `None` once its observation has been taken.
    pub observer: Option<Observer>,
    pub runner: Runner,
}

impl ClientSet {
    pub fn window(&self, turn: Turn) -> Window {
        let lead_in =
            if turn.lead_in == Nanos::ZERO { Warmup::None } else { Warmup::Fixed(turn.lead_in) };
        self.runner.window(lead_in, Length::Time(turn.length))
    }

    pub fn switching_window(&self, slice: Nanos, clients: &[ClientMode]) -> Window {
        let length = Nanos(slice.0 * clients.len() as u64);
        let window = self.window(Turn { lead_in: slice, length, counts: true });
        let behaviour = |mode: &ClientMode| mode.behaviour(window.behaviour);
        let switching = Switching { slice, behaviours: clients.iter().map(behaviour).collect() };
        Window { tick: Nanos(slice.0 / 4), switching: Some(switching), ..window }
    }

    pub fn measure(
        &mut self,
        window: Window,
        is_observed: bool,
        watcher: Option<&mut dyn Watcher>,
    ) -> Result<Measurement, EngineError> {
        let observer = self.observer.as_mut().filter(|_| is_observed);
        let mut watchers: Vec<&mut dyn Watcher> = Vec::new();
        watchers.extend(observer.map(|it| it as &mut dyn Watcher));
        watchers.extend(watcher.map(|it| it as &mut dyn Watcher));
        self.runner.measure(window, &mut watchers)
    }

    /// Gives what the server did per transaction too, unless the turn ended badly.
    pub fn measure_and_count(
        &mut self,
        turn: Turn,
    ) -> Result<(Measurement, BTreeMap<String, f64>), EngineError> {
        let before = self.observer.as_ref().map(|it| it.snapshot(&mut self.runner)).transpose()?;
        self.observer.iter().for_each(|it| it.sample_closely(!turn.counts));
        let measurement = self.measure(self.window(turn), true, None)?;
        self.observer.iter().for_each(|it| it.sample_closely(false));
        let ended_well = !measurement.ending.is_faulty() && !measurement.ending.interrupted;
        let (Some(observer), Some(before), true) = (&self.observer, before, ended_well) else {
            return Ok((measurement, BTreeMap::new()));
        };
        let work = observer.snapshot(&mut self.runner)?.since(&before);
        let figures = per_transaction(&work, &measurement, self.runner.plan().load.clients.get());
        Ok((measurement, figures))
    }
}

fn per_transaction(
    work: &ServerWork,
    measurement: &Measurement,
    clients: u32,
) -> BTreeMap<String, f64> {
    // The counters also hold the lead-in and the drain, and the waits only the window.
    let all = (measurement.warmup.succeeded + measurement.transactions.succeeded) as f64;
    let backend_ns = f64::from(clients) * 1e9 / measurement.tps();
    let counter =
        |&(name, _): &(&str, f64)| Some((name.into(), work.counts.get(name)? as f64 / all));
    let wait = |(event, share): &(String, f64)| {
        (format!("{}{event}", MovedFigure::WAIT_PREFIX), share * backend_ns)
    };
    let cpu = work.backends.map(|used| (MovedFigure::BACKEND_CPU.into(), used.cpu.0 as f64 / all));
    // The kernel's account of the CPU time is exact where a sample's is not.
    let waits =
        work.waits.iter().filter(|(event, _)| cpu.is_none() || event != Waits::RUNNING).map(wait);
    let figures: Vec<_> = TELLING_COUNTERS.iter().filter_map(counter).chain(waits).collect();
    figures.into_iter().chain(cpu).filter(|(_, value)| value.is_finite()).collect()
}
