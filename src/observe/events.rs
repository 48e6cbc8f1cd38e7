//! Checkpoints and autovacuums, pieced together from samples. Times are in seconds on one clock.

use crate::record::{ServerEvent, ServerEventKind};

/// A day of steady autovacuums. Later ones are left out.
const EVENTS_MAX: usize = 10_000;
/// The control file has a checkpoint's start in whole seconds.
const START_RESOLUTION_S: f64 = 1.0;

#[derive(Debug, Clone, Default)]
pub struct EventLog {
    /// Those that the latest sample showed.
    open: Vec<Sighting>,
    ended: Vec<Sighting>,
}

#[derive(Debug, Clone)]
struct Sighting {
    event: ServerEvent,
    /// The checkpointer also wakes for a moment to take requests, and a worker to look around.
    is_certain: bool,
}

impl EventLog {
    pub fn handle_sample(&mut self, now: f64, mut seen: Vec<(ServerEventKind, Option<String>)>) {
        seen.sort();
        seen.dedup();
        let mut before = std::mem::take(&mut self.open);
        for (kind, detail) in seen {
            let is_same = |it: &Sighting| (it.event.kind, &it.event.detail) == (kind, &detail);
            let earlier = before.iter().position(is_same).map(|index| before.swap_remove(index));
            let is_certain = earlier.is_some() || detail.is_some();
            let start_s = earlier.map_or(now, |it| it.event.start_s);
            let event = ServerEvent { kind, start_s, end_s: now, detail };
            self.open.push(Sighting { event, is_certain });
        }
        before.into_iter().for_each(|sighting| self.keep(sighting));
    }

    /// The control file shows that a checkpoint which began at `began` ended after `since`.
    pub fn handle_checkpoint(&mut self, began: f64, since: f64, now: f64) {
        let is_it = |it: &&mut Sighting| {
            it.event.kind == ServerEventKind::Checkpoint && it.event.end_s >= began.max(since - 0.2)
        };
        match self.ended.iter_mut().chain(&mut self.open).filter(is_it).last() {
            Some(Sighting { event, is_certain }) => {
                // It may have begun before the sampling did.
                event.start_s = event.start_s.min(began + START_RESOLUTION_S);
                *is_certain = true;
            }
            None => {
                let start_s = since.clamp(began, began + START_RESOLUTION_S).min(now);
                let kind = ServerEventKind::Checkpoint;
                let event = ServerEvent { kind, start_s, end_s: now, detail: None };
                self.keep(Sighting { event, is_certain: true });
            }
        }
    }

    fn keep(&mut self, sighting: Sighting) {
        if self.ended.len() >= EVENTS_MAX {
            self.ended.retain(|it| it.is_certain);
        }
        if self.ended.len() < EVENTS_MAX {
            self.ended.push(sighting);
        }
    }

    /// Those that overlap the window, timed from its opening.
    pub fn within(&self, opened: f64, closed: f64) -> Vec<ServerEvent> {
        let certain = self.ended.iter().chain(&self.open).filter(|it| it.is_certain);
        let mut events: Vec<_> = certain
            .map(|it| &it.event)
            .filter(|event| event.end_s > opened && event.start_s < closed)
            .map(|event| ServerEvent {
                start_s: event.start_s - opened,
                end_s: event.end_s.min(closed) - opened,
                ..event.clone()
            })
            .collect();
        events.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
        events
    }
}

#[cfg(test)]
mod tests {
    use super::ServerEventKind::{Autovacuum, Checkpoint};
    use super::*;

    fn spans(log: &EventLog) -> Vec<(ServerEventKind, f64, f64)> {
        log.within(10.0, 20.0).iter().map(|it| (it.kind, it.start_s, it.end_s)).collect()
    }

    #[test]
    fn samples_in_a_row_are_one_event_and_a_lone_glimpse_is_none() {
        let mut log = EventLog::default();
        let vacuum = (Autovacuum, Some("VACUUM public.t".to_owned()));
        log.handle_sample(11.0, vec![(Checkpoint, None), vacuum]);
        log.handle_sample(12.0, vec![]);
        (13..=15).for_each(|now| log.handle_sample(now.into(), vec![(Checkpoint, None)]));
        log.handle_checkpoint(12.5, 15.0, 16.0);
        assert_eq!(spans(&log), [(Autovacuum, 1.0, 1.0), (Checkpoint, 3.0, 5.0)]);
    }

    #[test]
    fn a_checkpoint_that_no_sample_saw_is_placed_by_the_control_file() {
        let mut log = EventLog::default();
        log.handle_checkpoint(5.0, 8.0, 9.0);
        log.handle_checkpoint(11.5, 12.0, 13.0);
        log.handle_checkpoint(15.0, 20.0, 21.0);
        assert_eq!(spans(&log), [(Checkpoint, 2.0, 3.0), (Checkpoint, 6.0, 10.0)]);
    }
}
