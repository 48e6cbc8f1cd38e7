//! The queue from the loops to the controlling thread. Sending never waits, so a stalled terminal
//! cannot hold up a loop.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::orders::Report;

/// With this many waiting, only the reports that must not get lost are taken. Those are bounded
/// by the number of clients.
const BACKLOG_MAX: usize = 16 * 1024;

#[derive(Debug, Default)]
struct Backlog {
    waiting: AtomicUsize,
    dropped: AtomicUsize,
}

#[derive(Debug, Clone)]
pub struct ReportSender {
    queue: mpsc::Sender<Report>,
    backlog: Arc<Backlog>,
}

#[derive(Debug)]
pub struct ReportReceiver {
    queue: mpsc::Receiver<Report>,
    backlog: Arc<Backlog>,
}

pub fn channel() -> (ReportSender, ReportReceiver) {
    let ((sender, receiver), backlog) = (mpsc::channel(), Arc::<Backlog>::default());
    (
        ReportSender { queue: sender, backlog: backlog.clone() },
        ReportReceiver { queue: receiver, backlog },
    )
}

impl ReportSender {
    pub fn send(&self, report: Report) {
        let may_get_lost = matches!(
            report,
            Report::Say(_) | Report::Warning(_) | Report::Reconnecting(_) | Report::Silence
        );
        if may_get_lost && self.backlog.waiting.load(Ordering::Relaxed) >= BACKLOG_MAX {
            self.backlog.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        self.backlog.waiting.fetch_add(1, Ordering::Relaxed);
        // Without a receiver the engine is closing.
        let _ = self.queue.send(report);
    }
}

impl ReportReceiver {
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Report, mpsc::RecvTimeoutError> {
        let report = self.queue.recv_timeout(timeout)?;
        self.backlog.waiting.fetch_sub(1, Ordering::Relaxed);
        Ok(report)
    }

    /// How many were lost since the last call.
    pub fn take_dropped(&self) -> usize {
        self.backlog.dropped.swap(0, Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_drops_messages_and_still_takes_what_matters() {
        let (sender, receiver) = channel();
        (0..BACKLOG_MAX + 5).for_each(|_| sender.send(Report::Silence));
        sender.send(Report::Pinned(0));
        let received = std::iter::from_fn(|| receiver.recv_timeout(Duration::ZERO).ok());
        assert_eq!((received.count(), receiver.take_dropped()), (BACKLOG_MAX + 1, 5));
    }
}
