//! Loads that take very short turns, so that whatever the machine does meanwhile falls on all of
//! them alike. The loops pass the turn among themselves, and the controlling threads take no part.
//!
//! A turn has three stages, and every loop of the engine finishes one before any begins the next:
//!
//! 1. The lead-in lets queues form and the CPUs' caches refill.
//! 2. The counted part is measured.
//! 3. The drain waits for the last replies, so that the next engine has the machine to itself.
//!
//! Each of the first two ends once its time is up *and* the transactions that were in flight at
//! that moment have ended, while the load goes on. A server that stalls therefore lengthens its own
//! turn by the whole stall, and its rival does not run meanwhile.

mod relay;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;

pub(super) use self::relay::{Relay, Seat, Stage, Step, Team};
use super::behaviour::{Behaviour, ClientMode};
use super::controller::Controller;
use super::{Engine, EngineError, Measurement};
use crate::time::Nanos;

/// Who takes turns, in which order, and for how long.
#[derive(Debug, Clone)]
pub struct Rota {
    pub lanes: Vec<Lane>,
    /// Indexes into `lanes`. It is made of cycles in which every lane occurs once.
    pub order: Vec<usize>,
    pub lead_in: Nanos,
    /// The shortest counted part of a turn.
    pub turn: Nanos,
    /// The turns end with the pair of cycles that comes nearest to this, even if `order` has more.
    pub length: Nanos,
}

impl Rota {
    /// Calls `start` with each engine's number and item, and gives the results by engine.
    ///
    /// The order of starting sways where the kernel puts unpinned threads, and it keeps them
    /// there. So they start in the random order of their first turns, which favours no engine.
    fn start_each<T, U>(&self, items: Vec<T>, mut start: impl FnMut((usize, T)) -> U) -> Vec<U> {
        let first_turn = |engine| self.order.iter().position(|&it| self.lanes[it].engine == engine);
        let mut items = Vec::from_iter(items.into_iter().enumerate());
        items.sort_by_key(|&(engine, _)| first_turn(engine));
        let started = BTreeMap::from_iter(items.into_iter().map(|it| (it.0, start(it))));
        started.into_values().collect()
    }
}

/// One engine's load, with its client behaving in one way. Each lane is measured by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lane {
    pub engine: usize,
    pub client: ClientMode,
}

/// What one lane did in the counted part of one turn.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TurnFigures {
    pub time: Nanos,
    pub succeeded: u64,
    /// Whatever their outcome.
    pub ended: u64,
    /// The sum over the successes.
    pub latency: Nanos,
    /// Under a rate, how far the load got through its schedule.
    pub scheduled: Nanos,
}

/// What one lane did in all its turns.
#[derive(Debug, Clone, Default)]
pub struct LaneResult {
    /// The counted parts, laid end to end. An engine's first lane also has all else that the
    /// engine did, as its warm-up.
    pub total: Measurement,
    pub turns: Vec<TurnFigures>,
}

/// Work of a server that must not go on during the turns of others.
pub trait BackgroundWork: Send + Sync {
    fn freeze(&self);
    fn thaw(&self);
}

/// An engine that takes turns.
pub struct Entrant<'a> {
    pub engine: &'a mut Engine,
    pub behaviour: Behaviour,
    pub background: Option<Arc<dyn BackgroundWork>>,
}

/// Gives a result for each lane. A fault or a signal on any engine ends the turns of all.
pub fn take_turns(entrants: Vec<Entrant>, rota: &Rota) -> Result<Vec<LaneResult>, EngineError> {
    let teams = entrants.iter().map(|entrant| Team {
        loops: entrant.engine.threads.len(),
        wakers: entrant.engine.threads.wakers(),
        background: entrant.background.clone(),
    });
    let relay = Arc::new(Relay::new(rota.clone(), teams.collect()));
    let outcomes: Result<Vec<_>, _> = thread::scope(|scope| {
        let control = |(engine, entrant): (usize, Entrant<'_>)| {
            let seat = Seat { relay: relay.clone(), engine };
            let outcome = Controller::take_turns(entrant.engine, entrant.behaviour, seat);
            relay.stop();
            outcome
        };
        let start = |entrant| {
            let thread = thread::Builder::new().name("controller".into());
            thread.spawn_scoped(scope, move || control(entrant)).inspect_err(|_| relay.stop())
        };
        let threads = rota.start_each(entrants, start);
        threads.into_iter().map(|it| it?.join().unwrap_or(Err(EngineError::LoopDied))).collect()
    });
    relay.thaw_all();
    let mut by_engine: Vec<_> = outcomes?.into_iter().map(Vec::into_iter).collect();
    Ok(rota.lanes.iter().filter_map(|lane| by_engine[lane.engine].next()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn engines_start_in_the_order_of_their_first_turns() {
        let lanes = [0, 0, 1, 2].map(|engine| Lane { engine, client: ClientMode::Normal }).into();
        let (order, time) = (vec![3, 1, 2, 0, 0, 2, 1, 3], Nanos::millis(1));
        let rota = Rota { lanes, order, lead_in: time, turn: time, length: time };
        let mut started = Vec::new();
        let results = rota.start_each(vec!['a', 'b', 'c'], |(engine, name)| {
            started.push(engine);
            name
        });
        assert_eq!((started, results), (vec![2, 0, 1], vec!['a', 'b', 'c']));
    }
}
