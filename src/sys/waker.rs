//! Ending another thread's [`mio::Poll::poll`].

use std::io::{self, ErrorKind, Read, Write};

use mio::net::UnixStream;
use mio::{Interest, Registry, Token};

/// Call [`Waker::acknowledge`] on each event with its token, before looking for the news.
#[derive(Debug)]
pub struct Waker(Kind);

#[derive(Debug)]
enum Kind {
    Native(mio::Waker),
    /// mio's poll(2) backend drops a wake-up if any socket is re-armed before the next poll.
    Sockets {
        sender: UnixStream,
        receiver: UnixStream,
    },
}

impl Waker {
    pub fn new(registry: &Registry, token: Token) -> io::Result<Self> {
        if super::HAS_EVENT_QUEUE {
            return Ok(Self(Kind::Native(mio::Waker::new(registry, token)?)));
        }
        let (sender, mut receiver) = UnixStream::pair()?;
        registry.register(&mut receiver, token, Interest::READABLE)?;
        Ok(Self(Kind::Sockets { sender, receiver }))
    }

    /// This fails only if wake-ups are already waiting, or nobody is left to wake.
    pub fn wake(&self) {
        let _ = match &self.0 {
            Kind::Native(waker) => waker.wake(),
            Kind::Sockets { sender, .. } => (&*sender).write_all(&[0]),
        };
    }

    pub fn acknowledge(&self) {
        let Kind::Sockets { receiver, .. } = &self.0 else { return };
        let goes_on = |read: io::Result<usize>| {
            read.map_or_else(|error| error.kind() == ErrorKind::Interrupted, |len| len > 0)
        };
        while goes_on((&*receiver).read(&mut [0; 64])) {}
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use mio::{Events, Poll};

    use super::*;

    #[test]
    fn a_wake_up_outlasts_a_registration() {
        let (mut poll, mut events) = (Poll::new().unwrap(), Events::with_capacity(4));
        let waker = Waker::new(poll.registry(), Token(0)).unwrap();
        let (mut socket, _peer) = UnixStream::pair().unwrap();
        poll.registry().register(&mut socket, Token(1), Interest::READABLE).unwrap();
        for _ in 0..2 {
            waker.wake();
            poll.registry().reregister(&mut socket, Token(1), Interest::READABLE).unwrap();
            poll.poll(&mut events, Some(Duration::from_secs(10))).unwrap();
            assert_eq!(events.iter().map(|event| event.token()).collect::<Vec<_>>(), [Token(0)]);
            waker.acknowledge();
        }
    }
}
