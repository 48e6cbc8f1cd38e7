//! The server as one extra connection sees it. The connection lives on a thread of its own, so a
//! server that does not answer holds up nothing else.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::questions::{Questions, ViewError};
use crate::connect::Connector;
use crate::record::{ServerBuild, Waits};
use crate::script::Rng;

/// How long the load's start waits for the connection's first answers.
const START_PATIENCE: Duration = Duration::from_secs(1);
/// How long the run's end waits for the connection to say goodbye.
const END_PATIENCE: Duration = Duration::from_millis(50);
/// The mean time between samples. A sample costs the server more with each backend.
const PERIOD: Duration = Duration::from_millis(50);
const PERIOD_PER_BACKEND: Duration = Duration::from_micros(750);

#[derive(Debug, Default)]
pub struct Findings {
    pub build: Option<ServerBuild>,
    pub waits: Option<Waits>,
    /// Its pid, if the server has been proven to run on this machine.
    pub postmaster: Option<i32>,
    pub obstacle: Option<ViewError>,
}

#[derive(Debug, Default)]
struct SamplerState {
    window_open: AtomicBool,
    findings: Mutex<Findings>,
}

impl SamplerState {
    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Dropping it ends the thread, as soon as the server lets it.
#[derive(Debug)]
pub struct View {
    shared: Arc<SamplerState>,
    /// Closed to stop the thread.
    stop: Sender<()>,
    /// Gets a message when the thread is ready to sample, and closes when it has ended.
    progress: Receiver<()>,
}

impl View {
    /// Watches the backends with these pids.
    pub fn open(connector: Connector, pids: Vec<i32>) -> Self {
        let shared = Arc::<SamplerState>::default();
        let ((stop, stopped), (ready, progress)) = (mpsc::channel(), mpsc::channel());
        let theirs = shared.clone();
        let spawned = thread::Builder::new().name("observer".into()).spawn(move || {
            if let Err(obstacle) = watch(&connector, &pids, &theirs, &ready, &stopped) {
                theirs.findings().obstacle = Some(obstacle);
            }
        });
        if let Err(error) = spawned {
            shared.findings().obstacle = Some(ViewError::Thread(error));
        }
        let _ = progress.recv_timeout(START_PATIENCE);
        Self { shared, stop, progress }
    }

    pub fn postmaster(&self) -> Option<i32> {
        self.shared.findings().postmaster
    }

    pub fn set_window_open(&self, open: bool) {
        self.shared.window_open.store(open, Ordering::Relaxed);
    }

    pub fn finish(self) -> Findings {
        drop(self.stop);
        while self.progress.recv_timeout(END_PATIENCE).is_ok() {}
        let mut findings = std::mem::take(&mut *self.shared.findings());
        if findings.build.is_none() {
            findings.obstacle.get_or_insert(ViewError::Silent);
        }
        findings
    }
}

fn watch(
    connector: &Connector,
    pids: &[i32],
    shared: &SamplerState,
    ready: &Sender<()>,
    stopped: &Receiver<()>,
) -> Result<(), ViewError> {
    let mut questions = Questions::connect(connector)?;
    let build = questions.build()?;
    shared.findings().build = Some(build);
    let postmaster = questions.local_postmaster()?;
    shared.findings().postmaster = postmaster;
    let empty = questions.prepare_sampling(pids)?;
    let _ = ready.send(());

    let period = PERIOD + PERIOD_PER_BACKEND * pids.len() as u32;
    let mut rng = Rng::seeded(std::process::id().into());
    // Jitter keeps the samples from falling into step with the load.
    let mut pause = || period.mul_f64(0.5 + rng.unit());
    let is_open = || shared.window_open.load(Ordering::Relaxed);
    while stopped.recv_timeout(pause()) == Err(RecvTimeoutError::Timeout) {
        if !is_open() {
            continue;
        }
        let events = questions.sample()?;
        if is_open() {
            let mut findings = shared.findings();
            let waits = findings.waits.get_or_insert_with(|| empty.clone());
            waits.samples += 1;
            events.iter().for_each(|(name, count)| waits.add(name, *count));
        }
    }
    questions.end_sampling();
    Ok(())
}
