use crate::record::Phase;
use crate::time::Nanos;

/// The moments that divide a run into phases and intervals. Every loop has the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timeline {
    pub start: Nanos,
    pub window_start: Nanos,
    /// Never, when a count of transactions ends the run.
    pub window_end: Nanos,
    pub tick: Nanos,
}

impl Timeline {
    /// Between runs: a warm-up without end.
    pub const IDLE: Self = Self {
        start: Nanos::ZERO,
        window_start: Nanos::NEVER,
        window_end: Nanos::NEVER,
        tick: Nanos::NEVER,
    };

    pub fn new(start: Nanos, warmup: Nanos, length: Nanos, tick: Nanos) -> Self {
        Self { start, window_start: start + warmup, window_end: start + warmup + length, tick }
    }

    pub fn phase_at(&self, moment: Nanos) -> Phase {
        match moment {
            _ if moment < self.window_start => Phase::Warmup,
            _ if moment < self.window_end => Phase::Measure,
            _ => Phase::Drain,
        }
    }

    /// When this phase gives way to a later one.
    pub fn end_of(&self, phase: Phase) -> Nanos {
        match phase {
            Phase::Warmup => self.window_start,
            Phase::Measure => self.window_end,
            Phase::Drain => Nanos::NEVER,
        }
    }

    /// The end of the interval of `phase` that holds `moment`. Ticks count from the phase's start.
    pub fn next_boundary(&self, phase: Phase, moment: Nanos) -> Nanos {
        let origin = match phase {
            Phase::Warmup => self.start,
            Phase::Measure => self.window_start,
            Phase::Drain => return Nanos::NEVER,
        };
        let whole_ticks = (moment - origin).0 / self.tick.0 * self.tick.0;
        (origin + Nanos(whole_ticks) + self.tick).min(self.end_of(phase))
    }

    /// Ends the warm-up early. The window keeps its length.
    pub fn open_window_at(&mut self, moment: Nanos) {
        if moment < self.window_start {
            if self.window_end != Nanos::NEVER {
                self.window_end = moment + (self.window_end - self.window_start);
            }
            self.window_start = moment;
        }
    }

    pub fn close_window_at(&mut self, moment: Nanos) {
        self.window_start = self.window_start.min(moment);
        self.window_end = self.window_end.min(moment);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMELINE: Timeline = Timeline {
        start: Nanos(5),
        window_start: Nanos(20),
        window_end: Nanos(45),
        tick: Nanos(10),
    };

    #[test]
    fn ticks_count_from_the_start_of_each_phase() {
        let after = |&moment: &Nanos| {
            let next = TIMELINE.next_boundary(TIMELINE.phase_at(moment), moment);
            (next != Nanos::NEVER).then_some(next)
        };
        let boundaries: Vec<_> = std::iter::successors(Some(Nanos(5)), after).collect();
        assert_eq!(boundaries, [5, 15, 20, 30, 40, 45].map(Nanos));
    }

    #[test]
    fn an_early_window_keeps_its_length() {
        let mut timeline = TIMELINE;
        timeline.open_window_at(Nanos(8));
        assert_eq!((timeline.window_start, timeline.window_end), (Nanos(8), Nanos(33)));
    }
}
