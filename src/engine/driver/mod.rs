//! A loop's thread: the only poll loop. It moves bytes between the sockets and a [`Worker`], and
//! does what that asks.

mod clocks;
mod head_start;
mod napper;
mod open_connection;
mod sockets;
mod waiter;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use mio::event::Event;
use mio::{Events, Poll, Token};

use self::clocks::ThreadClocks;
use self::open_connection::Reading;
use self::sockets::Sockets;
use self::waiter::{TIMER, Waiter};
use super::behaviour::{Behaviour, Waiting};
use super::meter::BreakdownMeter;
use super::orders::{Order, Remote, Report};
use super::program::Program;
use super::reports::ReportSender;
use super::shell::ShellRunner;
use super::worker::{Action, Loss, SlotQueue, Worker, WorkerSetup};
use crate::connect::Connector;
use crate::sys;
use crate::time::{Clock, Nanos};

/// A slot's token is its index.
pub const WAKER: Token = Token(usize::MAX - 1);

const READ_BUFFER_LEN: usize = 64 * 1024;
const EVENTS_MAX: usize = 1024;
/// Further reads from one socket in one turn, so that a huge result does not starve the others.
const READS_PER_TURN: usize = 7;
/// How long a lone socket is read without a poll, which would bring orders. It is well within the
/// notice that those are given with.
const DIRECT_READING_MAX: Nanos = Nanos::micros(500);

/// Everything that a loop's thread starts with.
pub struct LoopSetup {
    pub cpu: Option<usize>,
    pub program: Arc<Program>,
    pub connector: Connector,
    pub clock: Clock,
    pub poll: Poll,
    pub channels: Channels,
    pub worker: WorkerSetup,
}

/// A loop's channels to and from the other threads.
pub struct Channels {
    pub orders: Receiver<Order>,
    /// The other end of `orders`.
    pub remote: Remote,
    pub reports: ReportSender,
    pub shell: ShellRunner,
}

struct Driver<'p> {
    worker: Worker<'p>,
    sockets: Sockets,
    waiter: Waiter,
    channels: Channels,
    clock: Clock,
    /// Sockets that had more to read than their turn allowed.
    unread: SlotQueue,
    input: Box<[u8]>,
    has_lone_client: bool,
    behaviour: Behaviour,
    /// While the loop takes turns, each of which may vary this.
    normal_behaviour: Option<Behaviour>,
    /// When the last wait ended.
    woke: Nanos,
    /// When a loop that reads its lone socket must poll again.
    next_poll: Nanos,
}

/// The body of a loop's thread.
pub fn run(setup: LoopSetup) {
    let reports = setup.channels.reports.clone();
    // Pin first, so that the loop's memory is allocated near its CPU.
    if setup.cpu.is_some_and(|id| core_affinity::set_for_current(core_affinity::CoreId { id })) {
        reports.send(Report::Pinned(setup.worker.index));
    }
    reports.send(Report::Meter(setup.worker.index, BreakdownMeter::new(&setup.program).into()));
    sys::thread::tighten_timer_slack();
    if let Err(error) = drive(setup) {
        reports.send(Report::Broken(error));
    }
}

fn drive(setup: LoopSetup) -> io::Result<()> {
    let LoopSetup { program, connector, clock, poll, channels, worker, .. } = setup;
    let (slots, clocks) = (worker.client_streams.len(), ThreadClocks::new(clock));
    let mut driver = Driver {
        worker: Worker::new(&program, &clocks, worker),
        waiter: Waiter::new(&poll, clock, program.depth)?,
        sockets: Sockets::new(poll, connector, clock, slots),
        channels,
        clock,
        unread: SlotQueue::new(slots),
        input: vec![0; READ_BUFFER_LEN].into(),
        has_lone_client: slots == 1,
        behaviour: Behaviour::default(),
        normal_behaviour: None,
        woke: Nanos::ZERO,
        next_poll: Nanos::ZERO,
    };
    driver.turn_until_closed(&mut Events::with_capacity(EVENTS_MAX))
}

impl Driver<'_> {
    /// `benches/instructions.rs` counts what this function executes.
    #[inline(never)]
    fn turn_until_closed(&mut self, events: &mut Events) -> io::Result<()> {
        while !self.worker.is_closed() {
            self.turn(events)?;
        }
        Ok(())
    }

    /// Waits for something to happen, and deals with it. The work follows the slots that are
    /// ready, never all of them.
    #[inline(always)]
    fn turn(&mut self, events: &mut Events) -> io::Result<()> {
        self.wait(events)?;
        for event in events.iter() {
            match event.token() {
                WAKER => self.take_orders(),
                TIMER => {}
                Token(slot) => self.handle_socket_event(slot, event),
            }
            self.follow_worker();
        }
        let (woke, has_unread) = (self.woke, !self.unread.is_empty());
        if has_unread || self.sockets.deadline() <= woke || self.worker.has_due_slots(woke) {
            self.serve_unannounced();
        }
        self.worker.advance(self.woke);
        self.follow_worker();
        Ok(())
    }

    /// Serves the slots that need it without an event on their socket.
    #[inline(never)]
    fn serve_unannounced(&mut self) {
        for _ in 0..self.unread.len() {
            if let Some(slot) = self.unread.pop() {
                self.receive_flush_and_serve(slot);
            }
            self.follow_worker();
        }
        while let Some(slot) = self.sockets.pop_due_dial(self.woke) {
            self.advance_dial(slot);
            self.follow_worker();
        }
        self.worker.handle_alarms(self.woke);
        while self.worker.serve_next() {
            self.follow_worker();
        }
    }

    #[inline]
    fn wait(&mut self, events: &mut Events) -> io::Result<()> {
        if let Some(normal) = self.normal_behaviour {
            self.behaviour = self.worker.behaviour(normal);
        }
        let mut deadline = match self.unread.is_empty() {
            true => self.worker.poll_timeout().min(self.sockets.deadline()),
            false => Nanos::ZERO,
        };
        let is_spinning_alone = self.behaviour.waiting == Waiting::Spin && self.has_lone_client;
        if is_spinning_alone && self.serve_without_polling(deadline) {
            if self.woke < self.next_poll {
                self.worker.activity().wakeups += 1;
                events.clear();
                return Ok(());
            }
            (deadline, self.next_poll) = (Nanos::ZERO, self.woke + DIRECT_READING_MAX);
        }
        let (poll, waiting) = (self.sockets.poll(), self.behaviour.waiting);
        let woke = self.waiter.wait(poll, events, waiting, deadline, &mut self.worker)?;
        self.handle_wake(woke);
        Ok(())
    }

    #[inline]
    fn handle_wake(&mut self, now: Nanos) {
        self.woke = now;
        self.worker.handle_wake(now);
    }

    /// A spinning loop with one client reads its socket over and over. That takes the poll out of
    /// the round trip, and leaves its event standing, so that the server need not raise another.
    /// On a Unix socket that gave up to 13% more tps. Returns whether anything came.
    #[inline(never)]
    fn serve_without_polling(&mut self, deadline: Nanos) -> bool {
        const SLOT: usize = 0;
        let before = self.worker.in_flight();
        if before == 0 {
            return false;
        }
        let now = self.clock.now();
        let Some((connection, _)) = self.sockets.open(SLOT) else { return false };
        if connection.is_congested() || deadline <= now {
            return false;
        }
        let (until, mut reading) = (deadline.min(now + DIRECT_READING_MAX), Reading::default());
        let spun = self.waiter.spin(now, until, self.worker.activity(), || {
            reading = connection.read(&mut self.input)?;
            Ok(reading.len > 0)
        });
        if reading.has_more {
            self.unread.push(SLOT);
        }
        let received = match spun {
            Ok(_) if reading.len == 0 => return false,
            Ok(now) => {
                self.handle_wake(now);
                let handled = self.worker.handle_input(SLOT, &self.input[..reading.len], now);
                handled.map(|()| now).map_err(Loss::Replies)
            }
            Err(error) => Err(Loss::Socket(error)),
        };
        match received {
            Ok(now) => self.serve(SLOT, before, Some(now)),
            Err(loss) => self.lose(SLOT, loss),
        }
        self.follow_worker();
        true
    }

    #[cold]
    fn take_orders(&mut self) {
        self.channels.remote.waker.acknowledge();
        while let Ok(order) = self.channels.orders.try_recv() {
            if let Order::Run(run) = &order {
                self.behaviour = run.behaviour;
                self.normal_behaviour = run.turns.is_some().then_some(run.behaviour);
                self.waiter.start_run();
            }
            self.worker.handle_order(order, self.clock.now());
            self.follow_worker();
        }
    }

    #[inline(always)]
    fn handle_socket_event(&mut self, slot: usize, event: &Event) {
        let Some((connection, _)) = self.sockets.open(slot) else { return self.advance_dial(slot) };
        connection.handle_event(event);
        if connection.is_congested() {
            return self.receive_flush_and_serve(slot);
        }
        let (before, reading) = (self.worker.in_flight(), connection.read(&mut self.input));
        let received = match self.deliver(slot, reading) {
            Ok((arrival, true)) => self.receive(slot).map(|later| later.or(arrival)),
            Ok((arrival, false)) => Ok(arrival),
            Err(loss) => Err(loss),
        };
        match received {
            Ok(arrival) => self.serve(slot, before, arrival),
            Err(loss) => self.lose(slot, loss),
        }
        self.send_announced();
    }

    #[inline(never)]
    fn receive_flush_and_serve(&mut self, slot: usize) {
        let before = self.worker.in_flight();
        match self.receive(slot).and_then(|arrival| self.flush(slot).map(|()| arrival)) {
            Ok(arrival) => self.serve(slot, before, arrival),
            Err(loss) => self.lose(slot, loss),
        }
    }

    #[cold]
    fn lose(&mut self, slot: usize, loss: Loss) {
        self.worker.handle_lost(slot, loss, self.clock.now());
    }

    /// `before` is what the worker had in flight before the bytes that came at `arrival`.
    #[inline(always)]
    fn serve(&mut self, slot: usize, before: u64, arrival: Option<Nanos>) {
        let ended = before - self.worker.in_flight();
        if let Waiting::Batch { .. } = self.behaviour.waiting {
            self.waiter.handle_ended(ended, self.worker.is_idle(slot));
        }
        if self.behaviour.handicap.per_transaction > Nanos::ZERO {
            self.burn_cpu(self.behaviour.handicap.per_transaction.scaled(ended as f64));
        }
        self.worker.serve(slot, arrival.unwrap_or_else(|| self.clock.now()));
    }

    /// Gives the worker what has arrived, and says when that was.
    #[inline(never)]
    fn receive(&mut self, slot: usize) -> Result<Option<Nanos>, Loss> {
        let mut arrival = None;
        for _ in 0..READS_PER_TURN {
            let Some((connection, _)) = self.sockets.open(slot) else { return Ok(arrival) };
            let reading = connection.read(&mut self.input);
            let (later, has_more) = self.deliver(slot, reading)?;
            arrival = later.or(arrival);
            if !has_more {
                return Ok(arrival);
            }
        }
        self.unread.push(slot);
        Ok(arrival)
    }

    /// Gives the worker the bytes of one read. Says when they came, if any did, and whether there
    /// may be more.
    #[inline(always)]
    fn deliver(
        &mut self,
        slot: usize,
        reading: io::Result<Reading>,
    ) -> Result<(Option<Nanos>, bool), Loss> {
        let Reading { len, has_more } = reading.map_err(Loss::Socket)?;
        if len == 0 {
            return Ok((None, has_more));
        }
        let now = self.clock.now();
        self.worker.handle_input(slot, &self.input[..len], now).map_err(Loss::Replies)?;
        Ok((Some(now), has_more))
    }

    /// Sends what the socket had left waiting.
    fn flush(&mut self, slot: usize) -> Result<(), Loss> {
        if let Some((connection, registry)) = self.sockets.open(slot)
            && connection.is_congested()
        {
            self.worker.activity().writes += 1;
            match connection.write(&[], registry) {
                Ok(()) if connection.is_congested() => {}
                Ok(()) => self.worker.handle_flushed(slot),
                Err(error) => return Err(self.explain_write_error(slot, error)),
            }
        }
        Ok(())
    }

    #[inline]
    fn follow_worker(&mut self) {
        if self.worker.has_output() {
            self.carry_out_output();
        }
    }

    #[inline(never)]
    fn carry_out_output(&mut self) {
        loop {
            self.send_announced();
            match self.worker.poll_action() {
                Some(action) => self.perform(action),
                None => return,
            }
        }
    }

    #[inline(always)]
    fn send_announced(&mut self) {
        let Some(slot) = self.worker.poll_transmit() else { return };
        if self.behaviour.handicap.per_write > Nanos::ZERO {
            self.burn_cpu(self.behaviour.handicap.per_write);
        }
        let now = self.clock.now();
        let activity = self.worker.activity();
        activity.writes += 1;
        activity.turnaround_ns.add_span(self.woke, now);
        self.waiter.handle_write();
        let (connection, registry) = self.sockets.open(slot).expect("only an open slot transmits");
        let written = self.worker.transmit(
            slot,
            now,
            #[inline(always)]
            |bytes| connection.write(bytes, registry).map(|()| connection.is_congested()),
        );
        if let Err(error) = written {
            let loss = self.explain_write_error(slot, error);
            self.lose(slot, loss);
        }
    }

    #[cold]
    fn explain_write_error(&mut self, slot: usize, error: io::Error) -> Loss {
        if let Some((connection, _)) = self.sockets.open(slot) {
            connection.assume_hung_up();
        }
        self.receive(slot).err().unwrap_or(Loss::Socket(error))
    }

    #[cold]
    fn perform(&mut self, action: Action) {
        let Channels { reports, shell, remote, .. } = &self.channels;
        match action {
            Action::Dial(slot) => {
                self.sockets.start_dial(slot);
                self.advance_dial(slot);
            }
            Action::Close(slot) => self.sockets.close(slot),
            Action::Terminate(slot) => {
                if let Some((connection, _)) = self.sockets.open(slot) {
                    connection.terminate();
                }
            }
            Action::Abandon { slot, has_queue } => {
                if let Some(abandoned) = self.sockets.abandon(slot, has_queue) {
                    reports.send(Report::Abandoned(abandoned.into()));
                }
            }
            Action::RunShell(job) => shell.submit(job, remote.clone()),
            Action::Report(report) => reports.send(report),
        }
    }

    #[cold]
    fn advance_dial(&mut self, slot: usize) {
        if let Some(outcome) = self.sockets.advance_dial(slot) {
            self.worker.handle_dialled(slot, outcome, self.clock.now());
        }
    }

    #[cold]
    fn burn_cpu(&self, span: Nanos) {
        let until = self.clock.now() + span;
        while self.clock.now() < until {}
    }
}
