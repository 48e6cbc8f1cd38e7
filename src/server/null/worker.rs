//! One thread of the null server: an event loop over its own connections.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token};

use super::connection::{Buffers, NullConnection};
use super::socket::{Listener, NullStream};
use super::{NullOptions, NullStats};
use crate::sys::thread;
use crate::sys::timer::Timer;
use crate::sys::waker::Waker;

const INBOX: Token = Token(usize::MAX - 1);
const LISTENER: Token = Token(usize::MAX - 2);
const TIMER: Token = Token(usize::MAX - 3);

const ACCEPT_RETRY_PERIOD: Duration = Duration::from_millis(20);

pub enum WorkerRequest {
    Serve(Box<dyn NullStream>),
    /// Only a thread itself can read its CPU clock on every platform.
    Report(Sender<NullStats>),
    Stop,
}

/// Reaches a worker from another thread.
#[derive(Debug, Clone)]
pub struct Mailbox {
    sender: Sender<WorkerRequest>,
    waker: Arc<Waker>,
}

impl Mailbox {
    /// A request to a worker that has ended is dropped.
    pub fn post(&self, request: WorkerRequest) {
        if self.sender.send(request).is_ok() {
            self.waker.wake();
        }
    }
}

/// Deals new clients to the workers in turn.
struct Acceptor {
    listener: Listener,
    workers: Vec<Mailbox>,
    accepted: usize,
    retry_at: Option<Instant>,
}

impl Acceptor {
    fn accept_all(&mut self) {
        self.retry_at = loop {
            match self.listener.accept() {
                Ok(Some(stream)) => {
                    self.workers[self.accepted % self.workers.len()]
                        .post(WorkerRequest::Serve(stream));
                    self.accepted += 1;
                }
                Ok(None) => break None,
                // The clients that are waiting will raise no further event.
                Err(_) => break Some(Instant::now() + ACCEPT_RETRY_PERIOD),
            }
        };
    }
}

#[derive(Default)]
struct ConnectionEntry {
    connection: Option<NullConnection>,
    /// Tells this connection's delayed replies from those of the slot's earlier ones.
    generation: u64,
    is_unfinished: bool,
}

struct Delayed {
    due: Instant,
    slot: usize,
    generation: u64,
    len: usize,
}

pub struct NullWorker {
    poll: Poll,
    timer: Timer,
    inbox: Receiver<WorkerRequest>,
    waker: Arc<Waker>,
    acceptor: Option<Acceptor>,
    slots: Vec<ConnectionEntry>,
    free_slots: Vec<usize>,
    /// Slots with more to read. They wait a turn, so that one client cannot starve the others.
    unfinished: VecDeque<usize>,
    /// The delay is fixed, so the order of arrival is the order of release.
    delayed: VecDeque<Delayed>,
    buffers: Buffers,
    delay: Duration,
    scale: u32,
    transactions: u64,
}

impl NullWorker {
    pub fn new(options: &NullOptions) -> io::Result<(Self, Mailbox)> {
        let poll = Poll::new()?;
        let (sender, inbox) = mpsc::channel();
        let waker = Arc::new(Waker::new(poll.registry(), INBOX)?);
        let worker = Self {
            timer: Timer::new(poll.registry(), TIMER)?,
            poll,
            inbox,
            waker: waker.clone(),
            acceptor: None,
            slots: Vec::new(),
            free_slots: Vec::new(),
            unfinished: VecDeque::new(),
            delayed: VecDeque::new(),
            buffers: Buffers::default(),
            delay: options.delay,
            scale: options.scale,
            transactions: 0,
        };
        Ok((worker, Mailbox { sender, waker }))
    }

    /// Makes this the worker that accepts clients for all `workers`.
    pub fn accept_for(&mut self, mut listener: Listener, workers: Vec<Mailbox>) -> io::Result<()> {
        self.poll.registry().register(listener.source(), LISTENER, Interest::READABLE)?;
        self.acceptor = Some(Acceptor { listener, workers, accepted: 0, retry_at: None });
        Ok(())
    }

    pub fn run(mut self) {
        let mut events = Events::with_capacity(1024);
        loop {
            let timeout = self.timeout();
            match self.poll.poll(&mut events, timeout) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => panic!("polling a valid descriptor failed: {error}"),
            }
            for event in &events {
                match event.token() {
                    INBOX if !self.read_inbox() => return,
                    INBOX | TIMER => {}
                    LISTENER => self.acceptor.iter_mut().for_each(Acceptor::accept_all),
                    Token(slot) => self.serve(slot, |connection| connection.notice(event)),
                }
            }
            self.continue_unfinished();
            self.release_due();
            if let Some(acceptor) = &mut self.acceptor
                && acceptor.retry_at.is_some_and(|at| at <= Instant::now())
            {
                acceptor.accept_all();
            }
        }
    }

    fn timeout(&mut self) -> Option<Duration> {
        if !self.unfinished.is_empty() {
            return Some(Duration::ZERO);
        }
        let release = self.delayed.front().map(|delayed| delayed.due);
        let retry = self.acceptor.as_ref().and_then(|acceptor| acceptor.retry_at);
        self.timer.timeout_until(release.into_iter().chain(retry).min())
    }

    /// Whether to carry on.
    fn read_inbox(&mut self) -> bool {
        self.waker.acknowledge();
        while let Ok(request) = self.inbox.try_recv() {
            match request {
                WorkerRequest::Serve(stream) => self.adopt(stream),
                WorkerRequest::Report(to) => {
                    let cpu = thread::cpu_time().into();
                    let _ = to.send(NullStats { transactions: self.transactions, cpu });
                }
                WorkerRequest::Stop => return false,
            }
        }
        true
    }

    fn adopt(&mut self, stream: Box<dyn NullStream>) {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(ConnectionEntry::default());
            self.slots.len() - 1
        });
        match NullConnection::register(stream, self.scale, self.poll.registry(), Token(slot)) {
            Ok(connection) => self.slots[slot].connection = Some(connection),
            Err(_) => self.free_slots.push(slot),
        }
    }

    fn continue_unfinished(&mut self) {
        for _ in 0..self.unfinished.len() {
            if let Some(slot) = self.unfinished.pop_front() {
                self.slots[slot].is_unfinished = false;
                self.serve(slot, |_| {});
            }
        }
    }

    fn release_due(&mut self) {
        if self.delayed.is_empty() {
            return;
        }
        let now = Instant::now();
        while let Some(&Delayed { due, slot, generation, len }) = self.delayed.front()
            && due <= now
        {
            self.delayed.pop_front();
            if self.slots[slot].generation == generation {
                self.serve(slot, |connection| connection.release(len));
            }
        }
    }

    /// Tells a connection what has happened, then gives it one read and one write.
    fn serve(&mut self, index: usize, tell: impl FnOnce(&mut NullConnection)) {
        let slot = &mut self.slots[index];
        let Some(connection) = &mut slot.connection else { return };
        tell(connection);
        let mut exchange = || {
            connection.flush()?;
            if connection.wants_to_read() {
                self.transactions += connection.read(&mut self.buffers)?;
                if self.delay.is_zero() {
                    connection.send(&self.buffers)?;
                } else if let len @ 1.. = connection.hold(&self.buffers) {
                    let (due, generation) = (Instant::now() + self.delay, slot.generation);
                    self.delayed.push_back(Delayed { due, slot: index, generation, len });
                }
            }
            connection.update_interest(self.poll.registry(), Token(index))
        };
        if exchange().is_err() || connection.is_finished() {
            self.close(index);
        } else if connection.wants_to_read() && !slot.is_unfinished {
            slot.is_unfinished = true;
            self.unfinished.push_back(index);
        }
    }

    fn close(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        if let Some(connection) = slot.connection.take() {
            connection.deregister(self.poll.registry());
            slot.generation += 1;
            self.free_slots.push(index);
        }
    }
}
