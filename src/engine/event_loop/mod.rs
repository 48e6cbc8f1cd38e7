//! One thread's event loop. It owns its connections, buffers, random streams and histograms.
//!
//! Its life: connect every client ([`dialling`]); then, for each order to run, admit
//! transactions ([`admission`]) and move bytes ([`traffic`]) until the [`pass`] is over; then
//! disconnect.

mod admission;
mod context;
mod dialling;
mod open_connection;
mod outages;
mod run;
mod traffic;
mod warmup_query;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use mio::{Events, Poll, Token};

use self::admission::Arrivals;
use self::context::Context;
use self::dialling::Dialling;
use self::open_connection::OpenConnection;
use self::outages::Outages;
use self::run::RunState;
use super::client::Client;
use super::coalescer::Coalescer;
use super::handoff;
use super::log::LogFeed;
use super::meter::Meter;
use super::orders::{Order, Remote, Report};
use super::program::Program;
use super::reports;
use super::seeds::LoopStreams;
use super::shell::ShellRunner;
use crate::connect::{Connector, Dial};
use crate::record::Phase;
use crate::script::{Automatic, Rng};
use crate::sys::{self, timer::Timer};
use crate::time::{Clock, Nanos};

/// A slot's token is its index.
pub const WAKER: Token = Token(usize::MAX - 1);
const TIMER: Token = Token(usize::MAX - 2);

const READ_BUFFER_LEN: usize = 64 * 1024;
const EVENTS_MAX: usize = 1024;
/// Far beyond what can be sent, and low enough that years of arrivals fit the counters.
const RATE_MAX: f64 = 1e11;

/// Everything that a loop's thread starts with.
pub struct LoopSetup {
    pub index: usize,
    pub loops: usize,
    pub cpu: Option<usize>,
    pub program: Arc<Program>,
    pub connector: Connector,
    pub clock: Clock,
    /// For the first client; the others' ids follow.
    pub automatic: Automatic,
    pub client_streams: Vec<Rng>,
    pub streams: LoopStreams,
    pub poll: Poll,
    pub orders: Receiver<Order>,
    pub remote: Remote,
    pub reports: reports::Sender,
    pub snapshots: handoff::Sender,
    pub shell: ShellRunner,
    pub log: Option<LogFeed>,
}

/// A client and its connection.
struct Slot<'p> {
    client: Client<'p>,
    link: Link,
    /// The earliest of the slot's entries in the alarm heap.
    alarm: Nanos,
    /// Whether it is in the queue of slots to serve without an event.
    runnable: bool,
    /// Whether it has nothing more to do in this pass.
    finished: bool,
    /// Whether it has lost its connection and has yet to be answered on another.
    cut_off: bool,
}

enum Link {
    /// No connection, and none is made before this moment.
    Down {
        until: Nanos,
    },
    Dialling {
        dial: Box<Dial>,
        since: Nanos,
    },
    Up(OpenConnection),
    /// No connection, for good.
    Retired,
}

struct EventLoop<'p> {
    index: usize,
    program: &'p Program,
    cx: Context<'p>,
    slots: Vec<Slot<'p>>,
    poll: Poll,
    timer: Timer,
    orders: Receiver<Order>,
    alarms: BinaryHeap<Reverse<(Nanos, usize)>>,
    runnable: VecDeque<usize>,
    input: Box<[u8]>,
    script_choice: Rng,
    open_loop: Option<Arrivals>,
    coalescer: Option<Coalescer>,
    dialling: Dialling,
    outages: Outages,
    progress: RunState,
    /// When the last poll returned.
    woke: Nanos,
    /// When bytes last arrived or left.
    last_traffic: Nanos,
    closing: bool,
}

/// The body of a loop's thread.
pub fn run(setup: LoopSetup) {
    // Pin first, so that the loop's memory is allocated near its CPU.
    let pinned =
        setup.cpu.is_some_and(|id| core_affinity::set_for_current(core_affinity::CoreId { id }));
    sys::thread::tighten_timer_slack();
    let (program, reports) = (setup.program.clone(), setup.reports.clone());
    if let Err(error) =
        EventLoop::new(&program, setup).and_then(|event_loop| event_loop.live(pinned))
    {
        reports.send(Report::Broken(error));
    }
}

impl<'p> EventLoop<'p> {
    fn new(program: &'p Program, setup: LoopSetup) -> io::Result<Self> {
        let (load, automatic) = (&program.load, setup.automatic);
        let first_client = automatic.client_id as u32;
        let slot = |(id, rng): (u32, Rng)| {
            let variables =
                program.workload.variables(Automatic { client_id: id.into(), ..automatic });
            Slot {
                client: Client::new(program, id, variables, rng),
                link: Link::Down { until: Nanos::ZERO },
                alarm: Nanos::NEVER,
                runnable: false,
                finished: true,
                cut_off: false,
            }
        };
        let slots: Vec<_> = (first_client..).zip(setup.client_streams).map(slot).collect();
        let open_loop = |rate: f64| {
            // pgbench gives each thread the same rate, which overloads one with fewer clients.
            let share = match load.policies.splits_rate_by_loop {
                true => 1.0 / setup.loops as f64,
                false => slots.len() as f64 / f64::from(load.clients.get()),
            };
            Arrivals::new(rate.min(RATE_MAX) * share, setup.streams.arrivals, slots.len())
        };
        Ok(Self {
            index: setup.index,
            program,
            cx: Context {
                load,
                clock: setup.clock,
                meter: Meter::new(program, setup.snapshots),
                out: Vec::with_capacity(READ_BUFFER_LEN),
                first_client,
                numbered: false,
                ended: vec![0; slots.len()],
                last_latency: Nanos::ZERO,
                log: setup.log,
                log_sampling: setup.streams.log_sampling,
                shell: setup.shell,
                remote: setup.remote,
                reports: setup.reports,
                messages_dropped: 0,
            },
            timer: Timer::new(setup.poll.registry(), TIMER)?,
            poll: setup.poll,
            orders: setup.orders,
            alarms: BinaryHeap::with_capacity(2 * slots.len()),
            runnable: VecDeque::with_capacity(slots.len()),
            input: vec![0; READ_BUFFER_LEN].into(),
            script_choice: setup.streams.script_choice,
            open_loop: load.rate.map(open_loop),
            coalescer: (program.is_deep() && load.coalesce && load.rate.is_none())
                .then(|| Coalescer::new(program.depth)),
            dialling: Dialling::new(setup.connector, setup.loops),
            outages: Outages::default(),
            progress: RunState::default(),
            woke: Nanos::ZERO,
            last_traffic: Nanos::ZERO,
            closing: false,
            slots,
        })
    }

    fn live(mut self, pinned: bool) -> io::Result<()> {
        let mut events = Events::with_capacity(EVENTS_MAX);
        let connected = self.connect_all(pinned, &mut events)?;
        self.cx.reports.send(Report::Connected(self.index, connected.into()));
        while !self.closing {
            match self.orders.recv() {
                Ok(Order::Run(pass)) => {
                    let finished = self.run_load(pass, &mut events)?;
                    self.cx.reports.send(Report::Finished(self.index, finished.into()));
                }
                Ok(Order::WarmupQuery(sql)) => {
                    let outcome = self.run_warmup_query(&sql, &mut events);
                    self.cx.reports.send(Report::WarmupQueryDone(outcome));
                }
                Ok(Order::Close) | Err(_) => self.closing = true,
                // Meant for a pass that this loop had already finished.
                Ok(_) => {}
            }
        }
        self.disconnect_all(&mut events)
    }

    /// Waits for something to happen, until `deadline` at most, and deals with it. The work
    /// follows the slots that are ready, never all of them.
    fn turn(&mut self, deadline: Nanos, events: &mut Events) -> io::Result<()> {
        self.wait(deadline, events)?;
        for event in events.iter() {
            match event.token() {
                WAKER => self.take_orders(),
                TIMER => {}
                Token(index) => self.handle_socket(index, event),
            }
        }
        for _ in 0..self.runnable.len() {
            let Some(index) = self.runnable.pop_front() else { break };
            self.slots[index].runnable = false;
            self.receive_and_serve(index);
        }
        self.ring_alarms();
        Ok(())
    }

    fn wait(&mut self, deadline: Nanos, events: &mut Events) -> io::Result<()> {
        let next_alarm = self.alarms.peek().map_or(Nanos::NEVER, |&Reverse((moment, _))| moment);
        let deadline = deadline.min(next_alarm);
        let mut now = self.cx.clock.now();
        let timeout = if deadline <= now || !self.runnable.is_empty() {
            Some(Duration::ZERO)
        } else {
            now = self.nap(now, deadline);
            self.timer.timeout_until(self.cx.clock.instant(deadline))
        };
        match self.poll.poll(events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => events.clear(),
            result => result?,
        }
        self.woke = self.cx.clock.now();
        let activity = self.cx.meter.activity();
        activity.wakeups += 1;
        // A poll that cannot sleep is work.
        if timeout != Some(Duration::ZERO) {
            activity.poll_ns += self.woke - now;
        }
        self.cx.meter.advance(self.woke);
        Ok(())
    }

    /// Sleeps if the coalescer wants to, and returns the time afterwards.
    fn nap(&mut self, now: Nanos, deadline: Nanos) -> Nanos {
        let Some(coalescer) = &mut self.coalescer else { return now };
        let allowed = self.progress.admitting && self.cx.meter.phase() != Phase::Drain;
        let Some(nap) =
            coalescer.poll_nap(now - self.woke).filter(|&nap| allowed && now + nap < deadline)
        else {
            return now;
        };
        std::thread::sleep(nap.into());
        let after = self.cx.clock.now();
        coalescer.handle_nap(nap, after - now);
        let activity = self.cx.meter.activity();
        activity.naps += 1;
        activity.nap_ns += after - now;
        after
    }

    fn take_orders(&mut self) {
        self.cx.remote.waker.acknowledge();
        while let Ok(order) = self.orders.try_recv() {
            match order {
                Order::OpenWindow(at) => self.open_window_at(at),
                Order::CloseWindow { at, patience } => self.close_window_at(at, patience),
                Order::ShellEnded { client, serial, result } => {
                    let (index, now) = (self.cx.slot_of(client), self.cx.clock.now());
                    self.slots[index].client.handle_shell_result(serial, result, now, &mut self.cx);
                    self.serve(index, now);
                }
                Order::Close => self.closing = true,
                Order::Run(_) | Order::WarmupQuery(_) => {
                    unreachable!("work is ordered only when the last is over")
                }
            }
        }
    }

    /// Has the slot served in the next turn, which then does not sleep.
    fn make_runnable(&mut self, index: usize) {
        if !std::mem::replace(&mut self.slots[index].runnable, true) {
            self.runnable.push_back(index);
        }
    }

    /// Only an earlier alarm is added. When that rings, the slot asks again for a later one.
    #[inline]
    fn set_alarm(&mut self, index: usize, moment: Nanos) {
        if moment < self.slots[index].alarm {
            self.slots[index].alarm = moment;
            self.alarms.push(Reverse((moment, index)));
        }
    }

    fn ring_alarms(&mut self) {
        while let Some(&Reverse((moment, index))) = self.alarms.peek()
            && moment <= self.woke
        {
            self.alarms.pop();
            let slot = &mut self.slots[index];
            if slot.alarm == moment {
                slot.alarm = Nanos::NEVER;
                let now = self.cx.clock.now();
                slot.client.handle_alarm(now, &mut self.cx);
                self.advance_dial(index);
                self.serve(index, now);
            }
        }
    }
}
