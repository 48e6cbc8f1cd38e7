use crate::engine::meter::{Clocks, ThreadTimes};
use crate::sys::thread::{self, RunQueueClock};
use crate::time::{Clock, Nanos};

/// The real clocks of the thread that made it.
pub(super) struct ThreadClocks {
    wall: Clock,
    run_queue: RunQueueClock,
}

impl ThreadClocks {
    pub fn new(wall: Clock) -> Self {
        Self { wall, run_queue: RunQueueClock::of_this_thread() }
    }
}

impl Clocks for ThreadClocks {
    fn now(&self) -> Nanos {
        self.wall.now()
    }

    fn since_epoch(&self, moment: Nanos) -> Nanos {
        self.wall.since_epoch(moment)
    }

    fn thread_times(&self) -> ThreadTimes {
        ThreadTimes { cpu: thread::cpu_time(), run_queue: self.run_queue.read() }
    }
}
