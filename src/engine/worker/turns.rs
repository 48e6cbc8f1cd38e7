//! One loop's part in [short turns](crate::engine::turns).

use super::context::Context;
use super::slot::Slot;
use crate::engine::behaviour::ClientMode;
use crate::engine::meter::LaneMeter;
use crate::engine::program::Program;
use crate::engine::turns::{Seat, Stage, Step};
use crate::time::Nanos;

const TIMED_TURN_MIN: Nanos = Nanos::millis(100);

pub(super) struct TurnTaker {
    seat: Seat,
    started: Nanos,
    /// The last one that this loop has seen.
    step: Option<Step>,
    state: State,
    client: ClientMode,
    /// When the stage is given up, because some transaction does not end.
    timeout_at: Nanos,
    /// Slots, each with the number of transactions that it must have ended for the stage to end.
    awaited: Vec<(usize, u64)>,
    /// One for each of the engine's lanes.
    meters: Vec<LaneMeter>,
    /// The index of the meter that is counting.
    counting: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// It is another engine's turn.
    Resting,
    /// The stage's time is up at this moment.
    Until(Nanos),
    /// The time is up, and the transactions that were then in flight have yet to end.
    Awaiting,
    /// This loop is done with the stage, and others are not.
    Arrived,
}

/// What the run is to do next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signal {
    Load,
    Pause,
    Finish,
    /// Finish without waiting for the transactions in flight, since the server is silent.
    GiveUp,
}

impl TurnTaker {
    pub fn new(seat: Seat, program: &Program, slots: usize, now: Nanos) -> Self {
        let rota = seat.relay.rota();
        let turns = rota.order.len() / rota.lanes.len();
        let meters = seat.lanes().map(|_| LaneMeter::new(program, turns)).collect();
        Self {
            seat,
            started: now,
            step: None,
            state: State::Resting,
            client: ClientMode::Normal,
            timeout_at: Nanos::NEVER,
            awaited: Vec::with_capacity(slots),
            meters,
            counting: None,
        }
    }

    pub fn is_resting(&self) -> bool {
        self.state == State::Resting
    }

    pub fn client(&self) -> ClientMode {
        self.client
    }

    /// A timer's interrupt would disturb a short turn, in which a reply wakes the loop soon enough.
    pub fn deadline(&self, in_flight: u64) -> Nanos {
        match self.state {
            State::Until(end)
                if in_flight == 0 || self.seat.relay.rota().turn >= TIMED_TURN_MIN =>
            {
                end
            }
            _ => self.timeout_at,
        }
    }

    /// `scheduled` is the moment up to which an open loop has begun its transactions.
    pub fn advance(
        &mut self,
        slots: &[Slot],
        scheduled: Nanos,
        now: Nanos,
        cx: &mut Context,
    ) -> Signal {
        loop {
            let step = self.seat.relay.step();
            if step == Step::OVER {
                return Signal::Finish;
            }
            if self.step.replace(step) != Some(step) {
                self.enter(step, scheduled, now, cx);
            }
            if !self.has_done_its_part(slots, now) {
                let is_draining = step.stage() == Stage::Drain && self.seat.relay.has_drains();
                return match () {
                    () if now >= self.timeout_at => self.time_out(now, cx),
                    () if self.is_resting() || is_draining => Signal::Pause,
                    () => Signal::Load,
                };
            }
            (self.state, self.timeout_at) = (State::Arrived, Nanos::NEVER);
            self.seat.relay.arrive(step, now - self.started);
        }
    }

    /// Stops counting and ends the turns of all. Gives the meters.
    pub fn leave(mut self, scheduled: Nanos, now: Nanos, cx: &mut Context) -> Vec<LaneMeter> {
        self.stop_counting(scheduled, now, cx);
        self.seat.relay.stop();
        self.meters
    }

    fn enter(&mut self, step: Step, scheduled: Nanos, now: Nanos, cx: &mut Context) {
        self.stop_counting(scheduled, now, cx);
        let relay = &self.seat.relay;
        let Some((index, lane)) = relay.lane_at(step).filter(|it| it.1.engine == self.seat.engine)
        else {
            return (self.state, self.timeout_at) = (State::Resting, Nanos::NEVER);
        };
        let length = match step.stage() {
            Stage::LeadIn => relay.rota().lead_in,
            Stage::Counted => relay.rota().turn,
            Stage::Drain => Nanos::ZERO,
        };
        let needs_nothing = step.stage() == Stage::Drain && !relay.has_drains();
        self.state = if needs_nothing { State::Awaiting } else { State::Until(now + length) };
        (self.client, self.timeout_at) = (lane.client, now + length + cx.drain_timeout());
        if step.stage() == Stage::Counted {
            self.counting = self.seat.lanes().position(|own| own == index);
            if let Some(meter) = self.counting {
                cx.meter.begin_turn(&mut self.meters[meter], scheduled, now);
            }
        }
    }

    fn stop_counting(&mut self, scheduled: Nanos, now: Nanos, cx: &mut Context) {
        if let Some(meter) = self.counting.take() {
            cx.meter.end_turn(&mut self.meters[meter], scheduled, now);
        }
    }

    fn has_done_its_part(&mut self, slots: &[Slot], now: Nanos) -> bool {
        if matches!(self.state, State::Until(end) if now >= end) {
            let busy = slots.iter().filter(|slot| slot.client().in_flight() > 0);
            self.awaited.extend(busy.map(|slot| {
                (slot.index(), slot.tally().ended_ever() + slot.client().in_flight() as u64)
            }));
            self.state = State::Awaiting;
        }
        let has_ended = |&mut (slot, count): &mut (usize, u64)| {
            slots[slot].tally().ended_ever() >= count || slots[slot].client().in_flight() == 0
        };
        while self.awaited.pop_if(has_ended).is_some() {}
        self.state == State::Awaiting && self.awaited.is_empty()
    }

    /// A client that others starve is served once the load stops, so it gets a drain.
    fn time_out(&self, now: Nanos, cx: &Context) -> Signal {
        let is_silent = now - cx.last_traffic >= cx.drain_timeout().scaled(0.5);
        if is_silent { Signal::GiveUp } else { Signal::Finish }
    }
}
