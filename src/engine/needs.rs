//! Whether the process may have the files and the memory that a load needs.

use super::EngineError;
use super::client::Transaction;
use super::meter::Recorder;
use super::meter::handoff::SNAPSHOTS;
use crate::plan::{Layout, Load};
use crate::record::Resolution;
use crate::script::Workload;
use crate::sys::{files, memory};

/// A loop's poll, waker, timer, statistics and log; and what the process opens besides.
const FILES_PER_LOOP: u64 = 5;
const OTHER_FILES: u64 = 32;
/// A loop's buffers and the part of its stack in use; a client's connection and variables.
const BYTES_PER_LOOP: u64 = 256 << 10;
const BYTES_PER_CLIENT: u64 = 2 << 10;
/// A total's histogram has counts four times as wide as a loop's, and is copied to be saved.
const LOOPS_PER_TOTAL: u64 = 8;

/// Also raises the limit on open files.
pub fn check_needs(workload: &Workload, load: &Load, layout: &Layout) -> Result<(), EngineError> {
    let (loops, clients) = (layout.loops.len() as u64, u64::from(load.clients.get()));
    files::raise_limit(clients + u64::from(load.idle) + FILES_PER_LOOP * loops + OTHER_FILES)?;

    let commands = workload.commands().filter(|_| load.report_per_command).count();
    let fine = SNAPSHOTS
        + workload.scripts.len()
        + load.stages.len()
        + if load.rate.is_some() { 4 } else { 0 };
    let recorders =
        fine * Recorder::bytes(Resolution::Fine) + commands * Recorder::bytes(Resolution::Coarse);
    let in_flight = u64::from(layout.depth.get()) * size_of::<Transaction>() as u64;
    let needed = (loops + LOOPS_PER_TOTAL) * recorders as u64
        + loops * BYTES_PER_LOOP
        + clients.saturating_mul(BYTES_PER_CLIENT + in_flight);
    match memory::usable_bytes() {
        Some(limit) if needed > limit => {
            Err(EngineError::Memory { needed_mb: needed >> 20, limit_mb: limit >> 20 })
        }
        _ => Ok(()),
    }
}
