//! The spans of time in which any of a worker's slots was cut off from the server.

use crate::engine::orders::CutOff;
use crate::record::Outage;
use crate::time::Nanos;

#[derive(Debug, Default)]
pub(super) struct Outages {
    slots_cut_off: usize,
    since: Nanos,
    /// Why a connection was last lost or refused.
    latest_cause: String,
    ended: Vec<Outage>,
}

impl Outages {
    /// The current outage, if there is one.
    pub fn current(&self) -> Option<CutOff> {
        let clients = self.slots_cut_off;
        (clients > 0).then(|| CutOff { clients, latest_cause: self.latest_cause.clone() })
    }

    /// When the current outage began.
    pub fn since(&self) -> Nanos {
        self.since
    }

    pub fn note_cause(&mut self, cause: &str) {
        cause.clone_into(&mut self.latest_cause);
    }

    pub fn handle_cut_off(&mut self, now: Nanos) {
        if self.slots_cut_off == 0 {
            self.since = now;
        }
        self.slots_cut_off += 1;
    }

    pub fn handle_restored(&mut self, now: Nanos) {
        self.slots_cut_off -= 1;
        if self.slots_cut_off == 0 {
            self.end(now);
        }
    }

    /// Those of the run that began at `origin`. One that goes on is split at `now`.
    pub fn take(&mut self, origin: Nanos, now: Nanos) -> Vec<Outage> {
        if self.slots_cut_off > 0 {
            self.end(now);
        }
        let relative = |outage: Outage| Outage {
            start_ns: outage.start_ns - origin,
            length_ns: outage.end_ns() - outage.start_ns.max(origin),
        };
        self.ended.drain(..).map(relative).collect()
    }

    fn end(&mut self, now: Nanos) {
        let start_ns = std::mem::replace(&mut self.since, now);
        self.ended.push(Outage { start_ns, length_ns: now - start_ns });
    }
}
