//! From an address to a stream on which a first message can be sent: connect, then TLS.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::{Interest, Registry, Token};
use rawbench_protocol::startup;

use super::connector::ConnectorState;
use super::endpoint::{Endpoint, OpenError};
use super::error::Cause;
use super::peer::Peer;
use super::settings::SslMode;
use super::socket::Socket;
use super::stream::Stream;

const QUEUE_PAUSE_MIN: Duration = Duration::from_millis(1);
const QUEUE_PAUSE_MAX: Duration = Duration::from_millis(50);

pub(super) struct Link {
    pub(super) endpoint: Arc<Endpoint>,
    /// Whether to ask for TLS. Cleared if the server declines and that is allowed.
    pub(super) encrypt: bool,
    pub(super) peer: Option<Peer>,
    stream: Option<Stream>,
    phase: LinkState,
    /// When to try a full listen queue again, and the pause that led there.
    queue_retry: Option<(Instant, Duration)>,
}

enum LinkState {
    Connecting,
    /// With what is still to be sent of SSLRequest.
    AskingForTls(Vec<u8>),
    Handshaking,
    Established,
}

impl Link {
    pub(super) fn new(endpoint: Arc<Endpoint>, encrypt: bool) -> Self {
        let phase = LinkState::Connecting;
        Self { endpoint, encrypt, peer: None, stream: None, phase, queue_retry: None }
    }

    /// Has a value while the listen queue is full, when no event will come.
    pub(super) fn retry_at(&self) -> Option<Instant> {
        self.queue_retry.map(|(at, _)| at)
    }

    /// Does what can be done without blocking. Returns the stream once it is established.
    pub(super) fn advance(
        &mut self,
        shared: &ConnectorState,
        registry: &Registry,
        token: Token,
    ) -> Result<Option<&mut Stream>, Cause> {
        if self.stream.is_none() {
            self.open(shared, registry, token)?;
        }
        while self.step(shared)? {}
        Ok(self.stream.as_mut().filter(|_| matches!(self.phase, LinkState::Established)))
    }

    pub(super) fn take_stream(&mut self) -> Option<Stream> {
        self.stream.take()
    }

    pub(super) fn close(&mut self, registry: &Registry) {
        // mio's poll(2) backend does not notice that a descriptor was closed.
        if let Some(mut stream) = self.stream.take() {
            let _ = registry.deregister(&mut stream);
        }
    }

    fn open(
        &mut self,
        shared: &ConnectorState,
        registry: &Registry,
        token: Token,
    ) -> Result<(), Cause> {
        if self.retry_at().is_some_and(|at| Instant::now() < at) {
            return Ok(());
        }
        let last_pause = self.queue_retry.take().map(|(_, pause)| pause);
        let opened = self.endpoint.open(&shared.settings.tcp).map_err(|error| match error {
            OpenError::Unresolved(reason) => Cause::Unresolved(reason),
            OpenError::Unreachable(error) => Cause::Unreachable(error),
        });
        let Some(socket) = opened? else {
            let pause = last_pause.map_or(QUEUE_PAUSE_MIN, |last| QUEUE_PAUSE_MAX.min(last * 2));
            self.queue_retry = Some((Instant::now() + pause, pause));
            return Ok(());
        };
        if let Socket::Unix(socket) = &socket {
            self.peer = Peer::of(socket);
            if let Some(required) = &shared.settings.required_peer
                && self.peer.is_none_or(|peer| Some(peer.uid) != required.uid)
            {
                return Err(Cause::WrongPeer(required.name.clone()));
            }
        }
        let mut stream = Stream { socket, tls: None };
        registry.register(&mut stream, token, Interest::READABLE | Interest::WRITABLE)?;
        self.stream = Some(stream);
        Ok(())
    }

    /// Whether the next phase was reached.
    fn step(&mut self, shared: &ConnectorState) -> Result<bool, Cause> {
        let Some(stream) = &mut self.stream else { return Ok(false) };
        let settings = &shared.settings.tls;
        self.phase = match &mut self.phase {
            LinkState::Connecting
                if !stream.socket.is_connected().map_err(Cause::Unreachable)? =>
            {
                return Ok(false);
            }
            LinkState::Connecting if !self.encrypt => LinkState::Established,
            LinkState::Connecting if settings.direct => LinkState::Handshaking,
            LinkState::Connecting => {
                let mut request = Vec::new();
                startup::ssl_request(&mut request);
                LinkState::AskingForTls(request)
            }
            LinkState::AskingForTls(request) => {
                stream.flush_from(request)?;
                // One byte only: whatever follows an `S` must pass through TLS.
                let mut answer = [0];
                if stream.read(&mut answer)?.len == 0 {
                    return Ok(false);
                }
                match &answer {
                    b"S" => LinkState::Handshaking,
                    b"N" if settings.mode >= SslMode::Require => return Err(Cause::TlsDeclined),
                    b"N" => {
                        self.encrypt = false;
                        LinkState::Established
                    }
                    b"E" => return Err(Cause::ErrorBeforeTls),
                    _ => return Err(Cause::NotPostgres),
                }
            }
            LinkState::Handshaking => {
                let channel = match (&mut stream.tls, &shared.tls) {
                    (Some(channel), _) => channel,
                    (vacant, Some(client)) => vacant.insert(client.start(&self.endpoint.host)?),
                    (None, None) => return Err(Cause::TlsDeclined),
                };
                if !channel.handshake(&mut stream.socket)? {
                    return Ok(false);
                }
                LinkState::Established
            }
            LinkState::Established => {
                let sent = stream.tls.as_ref().is_some_and(|tls| tls.sent_certificate());
                let satisfied = sent || !settings.certificate_required;
                return if satisfied { Ok(false) } else { Err(Cause::NoCertificateSent) };
            }
        };
        Ok(true)
    }
}
