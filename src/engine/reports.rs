//! The queue from the loops to the controlling thread. Sending never waits, so a stalled terminal
//! cannot hold up a loop.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::orders::Report;

/// With this many waiting, only the reports that must not get lost are taken. Those are bounded
/// by the number of clients.
const BACKLOG_MAX: usize = 16 * 1024;

#[derive(Debug, Clone)]
pub struct Sender {
    queue: mpsc::Sender<Report>,
    backlog: Arc<AtomicUsize>,
}

#[derive(Debug)]
pub struct Receiver {
    queue: mpsc::Receiver<Report>,
    backlog: Arc<AtomicUsize>,
}

pub fn channel() -> (Sender, Receiver) {
    let ((sender, receiver), backlog) = (mpsc::channel(), Arc::<AtomicUsize>::default());
    (Sender { queue: sender, backlog: backlog.clone() }, Receiver { queue: receiver, backlog })
}

impl Sender {
    /// For the rare report that must not get lost.
    pub fn send(&self, report: Report) {
        self.backlog.fetch_add(1, Ordering::Relaxed);
        // Without a receiver the engine is closing.
        let _ = self.queue.send(report);
    }

    /// For what may get lost when the terminal cannot keep up. Returns whether it was taken.
    pub fn offer(&self, report: Report) -> bool {
        let has_room = self.backlog.load(Ordering::Relaxed) < BACKLOG_MAX;
        if has_room {
            self.send(report);
        }
        has_room
    }
}

impl Receiver {
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Report, mpsc::RecvTimeoutError> {
        let report = self.queue.recv_timeout(timeout)?;
        self.backlog.fetch_sub(1, Ordering::Relaxed);
        Ok(report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_refuses_offers_and_still_takes_what_matters() {
        let (sender, receiver) = channel();
        let offer = || sender.offer(Report::Silence);
        assert_eq!((0..BACKLOG_MAX + 5).filter(|_| offer()).count(), BACKLOG_MAX);
        sender.send(Report::Silence);
        let received = std::iter::from_fn(|| receiver.recv_timeout(Duration::ZERO).ok());
        assert_eq!(received.count(), BACKLOG_MAX + 1);
        assert!(offer());
    }
}
