//! The spans of time in which any of a worker's slots was cut off from the server.

use crate::record::Outage;
use crate::time::Nanos;

#[derive(Debug, Default)]
pub(super) struct Outages {
    slots_cut_off: usize,
    since: Nanos,
    ended: Vec<Outage>,
}

impl Outages {
    pub fn slots_cut_off(&self) -> usize {
        self.slots_cut_off
    }

    /// When the current outage began.
    pub fn since(&self) -> Nanos {
        self.since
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
