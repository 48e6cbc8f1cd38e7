//! `rawbench null-server`: serves until a signal, then says what that cost.

use std::time::Instant;

use anyhow::Result;

use super::{Exit, exit, output};
use crate::caller::Caller;
use crate::interrupt::CHECK_PERIOD;
use crate::server::null::{NullOptions, NullServer};
use crate::sys::files;

pub fn serve(options: &NullOptions, caller: &Caller) -> Result<Exit> {
    files::raise_limit(0)?;
    let server = NullServer::start(options)?;
    let started = Instant::now();
    output::print(&format!("listening on {}\n", server.endpoint()))?;
    while caller.check_interrupt().is_ok() {
        std::thread::sleep(CHECK_PERIOD);
    }
    let stats = server.stats();
    let (cpu, wall) = (stats.cpu.as_secs_f64(), started.elapsed().as_secs_f64());
    let text = format!("transactions: {}\nCPU: {cpu:.3} s in {wall:.3} s\n", stats.transactions);
    Ok(exit(&[output::print(&text)]))
}
