//! One loop's clients. Time and bytes go in, and bytes and actions come out; sockets and waiting
//! belong to the [driver](super::driver).

mod admission;
mod agenda;
mod context;
mod outages;
mod pacer;
mod rows;
mod run;
#[cfg(test)]
mod simulation;
mod slot;
mod startup;
mod turns;

use std::sync::Arc;

use self::admission::Admission;
pub use self::agenda::{Alarms, SlotQueue};
pub use self::context::Action;
use self::context::Context;
use self::run::RunState;
pub use self::slot::Loss;
use self::slot::Slot;
use self::startup::Startup;
use super::behaviour::Behaviour;
use super::client::{Client, Disconnect};
use super::log::LogFeed;
use super::meter::{Clocks, Meter, handoff};
use super::orders::{Order, Report};
use super::program::Program;
use super::seeds::LoopStreams;
use crate::record::Activity;
use crate::script::{Automatic, Rng};
use crate::time::Nanos;

/// How long the end waits for the backends to exit, which frees their slots for the next run and
/// publishes their statistics.
const CLOSE_TIMEOUT: Nanos = Nanos::secs(2);

/// What a worker starts with.
pub struct WorkerSetup {
    pub index: usize,
    pub loops: usize,
    /// For the first client; the others' ids follow.
    pub automatic: Automatic,
    pub client_streams: Vec<Rng>,
    pub streams: LoopStreams,
    pub snapshots: handoff::SnapshotSender,
    pub log: Option<LogFeed>,
}

/// A slot is named by its index. Each time the driver wakes, it calls:
///
/// 1. [`handle_wake`](Self::handle_wake);
/// 2. the other `handle_*` methods, for whatever has happened;
/// 3. if it [has due slots](Self::has_due_slots), [`handle_alarms`](Self::handle_alarms), and
///    [`serve_next`](Self::serve_next) until that has nothing to do;
/// 4. [`advance`](Self::advance).
///
/// After each of those it sends what [`poll_transmit`](Self::poll_transmit) announces and does
/// what [`poll_action`](Self::poll_action) asks. It then waits, no longer than
/// [`poll_timeout`](Self::poll_timeout).
pub struct Worker<'p> {
    index: usize,
    phase: WorkerPhase,
    slots: Vec<Slot<'p>>,
    admission: Admission,
    cx: Context<'p>,
}

/// A tag of its own is quicker to test than one that hides in a field.
#[repr(u8)]
enum WorkerPhase {
    /// The first connections are being made, and any failure ends the run.
    Connecting(Startup),
    Idle,
    /// These slots are waiting for the answer to a query outside the load.
    Querying(Vec<usize>),
    Running(RunState),
    /// The server has yet to close this many connections.
    Closing {
        open: usize,
        deadline: Nanos,
    },
    Closed,
}

impl WorkerPhase {
    #[inline]
    fn run(&mut self) -> Option<&mut RunState> {
        if let Self::Running(run) = self { Some(run) } else { None }
    }
}

impl<'p> Worker<'p> {
    pub fn new(program: &'p Program, clocks: &'p dyn Clocks, setup: WorkerSetup) -> Self {
        let slot = |(index, rng): (usize, Rng)| {
            let client_id = setup.automatic.client_id + index as i64;
            let variables = program.workload.variables(Automatic { client_id, ..setup.automatic });
            Slot::new(index, Client::new(program, client_id as u32, variables, rng))
        };
        let slots: Vec<_> = setup.client_streams.into_iter().enumerate().map(slot).collect();
        let (load, streams) = (&program.load, setup.streams);
        let meter = Meter::new(program, clocks, setup.snapshots);
        Self {
            index: setup.index,
            phase: WorkerPhase::Connecting(Startup::new(load, slots.len(), setup.loops)),
            admission: Admission::new(program, streams, slots.len(), setup.loops),
            cx: Context::new(program, clocks, meter, slots.len(), setup.log, streams.log_sampling),
            slots,
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.phase, WorkerPhase::Closed)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.phase, WorkerPhase::Running(_))
    }

    /// A nap would only delay a schedule or a drain.
    pub fn may_nap(&self) -> bool {
        matches!(&self.phase, WorkerPhase::Running(run) if run.may_begin())
            && !self.admission.is_open_loop()
    }

    /// How the loop is to behave now, which changes only while it takes turns.
    pub fn behaviour(&self, normal: Behaviour) -> Behaviour {
        if let WorkerPhase::Running(run) = &self.phase { run.behaviour(normal) } else { normal }
    }

    /// Transactions begun and not yet ended.
    #[inline]
    pub fn in_flight(&self) -> u64 {
        self.cx.meter.in_flight()
    }

    /// Whether the slot has no transaction in flight.
    #[inline]
    pub fn is_idle(&self, slot: usize) -> bool {
        self.slots[slot].client().in_flight() == 0
    }

    /// For the driver's own figures.
    #[inline]
    pub fn activity(&mut self) -> &mut Activity {
        self.cx.meter.activity()
    }

    #[inline]
    pub fn poll_timeout(&self) -> Nanos {
        let WorkerPhase::Running(run) = &self.phase else { return self.timeout_between_runs() };
        run.deadline(&self.admission, &self.cx).min(self.cx.agenda.deadline())
    }

    #[cold]
    fn timeout_between_runs(&self) -> Nanos {
        let deadline = match &self.phase {
            WorkerPhase::Connecting(startup) => startup.deadline(self.cx.last_traffic),
            WorkerPhase::Closing { deadline, .. } => return *deadline,
            _ => Nanos::NEVER,
        };
        deadline.min(self.cx.agenda.deadline())
    }

    /// Whether [`Self::poll_transmit`] or [`Self::poll_action`] has anything.
    #[inline]
    pub fn has_output(&self) -> bool {
        self.cx.transmitting.is_some() || !self.cx.actions.is_empty()
    }

    /// The slot that has bytes to send.
    #[inline]
    pub fn poll_transmit(&mut self) -> Option<usize> {
        self.cx.transmitting.take()
    }

    /// Gives those bytes to `write`, which says whether the socket left some of them waiting.
    /// Latency runs from `now`.
    #[inline(always)]
    pub fn transmit<E>(
        &mut self,
        slot: usize,
        now: Nanos,
        write: impl FnOnce(&[u8]) -> Result<bool, E>,
    ) -> Result<(), E> {
        self.slots[slot].transmit(now, write, &mut self.cx)
    }

    #[inline]
    pub fn poll_action(&mut self) -> Option<Action> {
        self.cx.actions.pop_front()
    }

    #[inline]
    pub fn handle_wake(&mut self, now: Nanos) {
        self.cx.meter.advance(now);
    }

    pub fn handle_order(&mut self, order: Order, now: Nanos) {
        match (order, &mut self.phase) {
            (_, WorkerPhase::Closing { .. } | WorkerPhase::Closed) => {}
            (Order::Close, _) => self.disconnect_all(now),
            (Order::Run(order), WorkerPhase::Idle) => {
                self.admission.start(order.pacing.clone(), &order.timeline);
                let run = RunState::start(*order, &mut self.slots, &mut self.cx, now);
                self.phase = WorkerPhase::Running(run);
            }
            (Order::SideQuery(sql), WorkerPhase::Idle) => self.query_all(&sql),
            (Order::Run(_) | Order::SideQuery(_), _) => {
                unreachable!("work is ordered only when the last is over")
            }
            (Order::OpenWindow(at), WorkerPhase::Running(_))
                if at < self.cx.meter.timeline().window_start =>
            {
                self.cx.open_window_at(at);
                self.admission.open_window_at(at);
            }
            (Order::CloseWindow { at, drain_timeout }, WorkerPhase::Running(run)) => {
                run.leave_turns(&self.admission, now, &mut self.cx);
                run.close_window_at(at, drain_timeout, &mut self.cx);
            }
            // Meant for a run that this worker had already finished.
            (Order::OpenWindow(_) | Order::CloseWindow { .. }, _) => {}
            (Order::ShellEnded { client, serial, result }, _) => {
                let slot = (client - self.slots[0].client().id()) as usize;
                self.slots[slot].handle_shell_result(serial, result, now, &mut self.cx);
                self.serve(slot, now);
            }
        }
    }

    /// `outcome` is the backend's pid, or why there is none.
    pub fn handle_dialled(&mut self, slot: usize, outcome: Result<i32, String>, now: Nanos) {
        let (dialled, cx) = (&mut self.slots[slot], &mut self.cx);
        if let WorkerPhase::Connecting(startup) = &mut self.phase {
            startup.handle_dialled(outcome.as_ref().err());
        }
        match (outcome, self.phase.run()) {
            (Ok(pid), _) => dialled.handle_connected(pid, now, cx),
            (Err(cause), run) => dialled.handle_dial_failure(cause, run.as_deref(), now, cx),
        }
        // Serving it at once could dial again and again without a pause to read.
        dialled.flush(self.phase.run().as_deref(), now, cx);
        cx.agenda.wake(slot);
    }

    /// Takes the bytes of a read that returned at `now`. The last read is followed by
    /// [`serve`](Self::serve), and an error by [`handle_lost`](Self::handle_lost).
    #[inline(always)]
    pub fn handle_input(
        &mut self,
        slot: usize,
        input: &[u8],
        now: Nanos,
    ) -> Result<(), Disconnect> {
        self.cx.meter.activity().reads += 1;
        self.slots[slot].handle_input(input, now, &mut self.cx)
    }

    /// The socket has taken the bytes that it had left waiting.
    pub fn handle_flushed(&mut self, slot: usize) {
        self.slots[slot].handle_flushed();
    }

    #[cold]
    pub fn handle_lost(&mut self, slot: usize, loss: Loss, now: Nanos) {
        let lost = &mut self.slots[slot];
        let cause = lost.describe(&loss);
        match &mut self.phase {
            WorkerPhase::Connecting(startup) => startup.refuse(&cause),
            WorkerPhase::Closing { open, .. } => *open -= 1,
            WorkerPhase::Querying(_) => {
                self.cx.report(Report::SideQueryDone(Err(cause)));
                self.phase = WorkerPhase::Idle;
            }
            _ => lost.handle_lost(&loss, now, &mut self.cx),
        }
        lost.retire_if_up(now, &mut self.cx);
        self.cx.agenda.wake(slot);
    }

    /// Whether [`handle_alarms`](Self::handle_alarms) and [`serve_next`](Self::serve_next) may have
    /// anything to do.
    #[inline]
    pub fn has_due_slots(&self, now: Nanos) -> bool {
        self.admission.is_open_loop() || self.cx.agenda.deadline() <= now
    }

    pub fn handle_alarms(&mut self, now: Nanos) {
        self.cx.agenda.begin_turn(now);
        self.admission.begin_turn();
    }

    /// Serves one slot that no socket has announced, or says that there is none.
    #[inline]
    pub fn serve_next(&mut self) -> bool {
        let (slot, now) = if let Some(slot) = self.cx.agenda.pop() {
            let now = self.cx.now();
            self.slots[slot].handle_alarm(now, &mut self.cx);
            (slot, now)
        } else if self.admission.is_open_loop()
            && let Some(run) = self.phase.run()
            && let now = self.cx.now()
            && let Some(slot) = self.admission.dispatch(&mut self.slots, run, now, &mut self.cx)
        {
            (slot, now)
        } else {
            return false;
        };
        self.serve(slot, now);
        true
    }

    /// Follows up on anything that has happened to a slot.
    #[inline(always)]
    pub fn serve(&mut self, slot: usize, now: Nanos) {
        let (slot, cx) = (&mut self.slots[slot], &mut self.cx);
        let Some(run) = self.phase.run() else { return slot.serve_between_runs(now, cx) };
        if slot.client().in_flight() == 0 {
            slot.handle_idle(run, now, cx);
        }
        self.admission.admit(slot, run, now, cx);
        slot.flush(Some(run), now, cx);
    }

    /// Moves on to the next phase, if this one is over. `now` is when the driver woke.
    #[inline]
    pub fn advance(&mut self, now: Nanos) {
        if !matches!(&self.phase, WorkerPhase::Running(run) if run.goes_on(now, &self.cx)) {
            self.advance_phase(now);
        }
    }

    #[inline(never)]
    fn advance_phase(&mut self, now: Nanos) {
        let (slots, cx) = (&mut self.slots, &mut self.cx);
        let report = match &mut self.phase {
            WorkerPhase::Running(run) => run
                .advance(slots, &mut self.admission, now, cx)
                .map(|finished| Report::Finished(self.index, finished)),
            WorkerPhase::Connecting(startup) => startup
                .advance(slots, now, cx)
                .map(|connected| Report::Connected(self.index, connected.into())),
            WorkerPhase::Querying(awaited) => {
                while awaited.pop_if(|slot| !slots[*slot].client().is_setting_up()).is_some() {}
                awaited.is_empty().then_some(Report::SideQueryDone(Ok(())))
            }
            &mut WorkerPhase::Closing { open, deadline } if open == 0 || now >= deadline => {
                return self.phase = WorkerPhase::Closed;
            }
            WorkerPhase::Idle | WorkerPhase::Closing { .. } | WorkerPhase::Closed => None,
        };
        if let Some(report) = report {
            cx.report(report);
            self.phase = WorkerPhase::Idle;
        }
    }

    fn query_all(&mut self, sql: &Arc<str>) {
        let asked = (0..self.slots.len()).filter(|&slot| self.slots[slot].queue_query(sql));
        let awaited: Vec<_> = asked.collect();
        for &slot in &awaited {
            self.cx.agenda.wake(slot);
        }
        self.phase = WorkerPhase::Querying(awaited);
    }

    fn disconnect_all(&mut self, now: Nanos) {
        let cx = &mut self.cx;
        let open = self.slots.iter_mut().map(|slot| usize::from(slot.say_goodbye(now, cx))).sum();
        self.phase = WorkerPhase::Closing { open, deadline: now + CLOSE_TIMEOUT };
    }
}
