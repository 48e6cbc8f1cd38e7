//! What the controlling thread and a loop say to each other. None of it is per transaction.

use std::sync::{Arc, mpsc};
use std::{fmt, io};

use super::behaviour::Behaviour;
use super::client::{Abort, Message};
use super::meter::{BreakdownMeter, ClientTally, LaneMeter};
use super::timeline::Timeline;
use super::turns::Seat;
use crate::connect::{CancelKey, Stream};
use crate::record::{Outage, Warning};
use crate::sys::waker::Waker;
use crate::time::Nanos;

/// One run of the load, as a loop sees it.
#[derive(Debug)]
pub struct RunOrder {
    pub timeline: Timeline,
    /// Transactions per client after the warm-up.
    pub quota: Option<u64>,
    /// Whether a client disconnects as soon as it is done.
    pub releases_early: bool,
    pub pacing: super::Pacing,
    pub behaviour: Behaviour,
    /// For short turns. They end the run, whose timeline then has no end.
    pub turns: Option<Seat>,
    pub breakdown: BreakdownMeter,
}

#[derive(Debug)]
pub enum Order {
    Run(Box<RunOrder>),
    /// Run this query once on every connection.
    SideQuery(Arc<str>),
    /// End the warm-up at this moment.
    OpenWindow(Nanos),
    /// Begin nothing from `at` on, and wait this long for what is in flight.
    CloseWindow {
        at: Nanos,
        drain_timeout: Nanos,
    },
    ShellEnded {
        client: u32,
        serial: u32,
        result: Result<Vec<u8>, String>,
    },
    /// Disconnect and end the thread.
    Close,
}

/// Sends orders to one loop, and wakes it.
#[derive(Debug, Clone)]
pub struct Remote {
    pub orders: mpsc::Sender<Order>,
    pub waker: Arc<Waker>,
}

impl Remote {
    /// A loop that has ended needs no orders, and the controller notices that by itself.
    pub fn send(&self, order: Order) {
        if self.orders.send(order).is_ok() {
            self.waker.wake();
        }
    }
}

#[derive(Debug)]
pub enum Report {
    Say(Message),
    Warning(Warning),
    Aborted(Box<Abort>),
    /// A connection was lost, for this reason, and is being made again.
    Reconnecting(String),
    /// The client with this id has logged in again.
    Reconnected {
        client: u32,
        backend_pid: i32,
    },
    /// A run without a time limit has had no reply for a long time.
    Silence,
    /// The loop with this index runs on the CPU that it was given.
    Pinned(usize),
    /// The loop with this index has made the meter for its runs, so that it lies near its CPU.
    Meter(usize, Box<BreakdownMeter>),
    /// A backend may still be at work that was given up.
    Abandoned(Box<Abandoned>),
    /// The loop with this index has made its connections, or given up.
    Connected(usize, Box<Connected>),
    Finished(usize, Box<Finished>),
    SideQueryDone(Result<(), String>),
    Broken(io::Error),
}

#[derive(Debug)]
pub struct Connected {
    /// One for each connection made.
    pub backend_pids: Vec<i32>,
    /// Why no more were made.
    pub refusal: Option<String>,
    /// Clients that logged in but have had no answer since.
    pub unanswered: usize,
}

#[derive(Debug)]
pub struct Finished {
    pub at: Nanos,
    pub breakdown: BreakdownMeter,
    /// Empty unless the loop took turns.
    pub lanes: Vec<LaneMeter>,
    pub clients: Vec<ClientTally>,
    pub outages: Vec<Outage>,
    /// Whether work was still in flight when the loop stopped waiting.
    pub timed_out: bool,
    /// Clients that had logged in and still had no answer when the window closed.
    pub unserved: usize,
    pub cut_off: Option<CutOff>,
    /// Clients that were given up in a `\sleep`.
    pub asleep: usize,
    /// Arrivals of the warm-up that were given up when the window opened.
    pub warmup_unsent: u64,
    /// For each of the program's dealers, the rows that the loop has claimed and not used.
    pub rows_held: Vec<u64>,
}

/// Clients that had lost their connection and still had no other when the run ended.
#[derive(Debug, Default)]
pub struct CutOff {
    pub clients: usize,
    /// Why a connection was last lost or refused.
    pub latest_cause: String,
}

/// A connection whose statement is to be cancelled.
pub struct Abandoned {
    pub key: CancelKey,
    /// A pooler honours a key only while its client is connected. But a connection with more
    /// requests queued is closed first, or the backend would just go on to the next.
    pub _held_open: Option<Stream>,
}

impl fmt::Debug for Abandoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.fmt(f)
    }
}
