//! The CPU time of a local server's parallel workers.
//!
//! A worker lives for one query, so most begin and end between two readings. The kernel adds the
//! CPU time of each to its parent, the postmaster, when it ends. That sum also holds any other
//! session that began and ended meanwhile, so it is used only if one of this run's backends was
//! seen to have a worker.

use std::collections::{BTreeMap, BTreeSet};

use super::process::Process;
use crate::time::Nanos;

#[derive(Debug)]
pub struct WorkerMonitor {
    postmaster: Process,
    backends: BTreeSet<i32>,
    /// The postmaster's other children, each with its CPU time when it was first seen.
    others: BTreeMap<i32, Nanos>,
    /// That time, summed over those that have ended since.
    ended_others: Nanos,
    /// The CPU time of all the children that had ended at the last reading.
    ended: Nanos,
    has_seen_worker: bool,
}

impl WorkerMonitor {
    pub fn new(backends: Vec<i32>) -> Option<Self> {
        Some(Self {
            postmaster: Process::find(Process::find(*backends.first()?)?.parent)?,
            backends: backends.into_iter().collect(),
            others: BTreeMap::new(),
            ended_others: Nanos::ZERO,
            ended: Nanos::ZERO,
            has_seen_worker: false,
        })
    }

    pub fn postmaster_pid(&self) -> i32 {
        self.postmaster.pid
    }

    /// A running total, of which only differences mean something.
    pub fn read(&mut self) -> Option<Nanos> {
        let children: BTreeSet<_> = self.postmaster.children()?.into_iter().collect();
        self.ended = self.postmaster.ended_children_cpu()?;
        let gone = self.others.iter().filter(|(pid, _)| !children.contains(pid));
        self.ended_others += gone.map(|(_, &cpu)| cpu).sum::<Nanos>();
        self.others.retain(|pid, _| children.contains(pid));
        let mut running = Nanos::ZERO;
        for &pid in children.difference(&self.backends) {
            if self.others.contains_key(&pid) {
                continue;
            }
            let Some(process) = Process::find(pid) else { continue };
            let Some(usage) = process.usage() else { continue };
            let leader = process.title().as_deref().and_then(leader_in);
            if leader.is_some_and(|leader| self.backends.contains(&leader)) {
                self.has_seen_worker = true;
                running += usage.cpu;
            } else {
                self.others.insert(pid, usage.cpu);
            }
        }
        Some(self.ended + running - self.ended_others)
    }

    /// Looks for a worker, if none was seen yet and children have ended that may have been some.
    pub fn look(&mut self) {
        if !self.has_seen_worker && self.postmaster.ended_children_cpu() > Some(self.ended) {
            self.read();
        }
    }

    /// `None` unless a worker was seen.
    pub fn cpu_since(&mut self, before: Nanos) -> Option<Nanos> {
        let now = self.read()?;
        self.has_seen_worker.then(|| now - before)
    }
}

/// The pid of the backend that a process with this title works for.
fn leader_in(title: &str) -> Option<i32> {
    let (_, rest) = title.split_once(": parallel worker for PID ")?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workers_title_names_its_leader() {
        assert_eq!(leader_in("postgres: 15/main: parallel worker for PID 812 \0\0"), Some(812));
        assert_eq!(leader_in("postgres: parallel worker for PID 7\0"), Some(7));
        assert_eq!(leader_in("postgres: autovacuum worker bench"), None);
    }
}
