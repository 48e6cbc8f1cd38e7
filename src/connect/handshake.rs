//! Carries a login between the protocol's state machine and a stream.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rawbench_protocol::backend::Diagnostic;
use rawbench_protocol::login::{
    Credentials, Event, Greeting, Login, LoginError, SessionKind, Transport,
};
use rawbench_protocol::{Rows, Scanner, startup};

use super::endpoint::Endpoint;
use super::error::Cause;
use super::scram_keys::{Derivation, ScramKeyCache};
use super::settings::Password;
use super::{Connector, Stream};

const KEYS_POLL_PERIOD: Duration = Duration::from_millis(1);
/// A real login is a few kilobytes. The bound keeps a babbling peer from holding the loop.
const RECEIVED_MAX: usize = 1 << 20;

pub(super) struct Handshake {
    login: Login,
    password: Option<Password>,
    scanner: Scanner,
    out: Vec<u8>,
    awaited_keys: Option<Arc<Derivation>>,
    received: usize,
    /// Whether the peer has sent anything that PostgreSQL would.
    recognised: bool,
    pub(super) notices: Vec<Diagnostic>,
}

impl Handshake {
    pub(super) fn new(
        connector: &Connector,
        endpoint: &Endpoint,
        stream: &Stream,
        wanted: Option<SessionKind>,
    ) -> io::Result<Self> {
        let settings = &connector.shared.settings;
        let password = connector.password_for(endpoint).cloned();
        let tls = stream.tls.as_ref();
        let mut credentials = Credentials {
            user: settings.user.as_bytes().to_vec(),
            password: password.as_ref().map(|password| password.expose().to_vec()),
            methods: settings.methods,
            channel_binding: settings.channel_binding,
            transport: tls.map_or(Transport::Plain, |tls| Transport::Tls(tls.end_point_hash())),
            nonce: Default::default(),
        };
        if password.is_some() {
            getrandom::fill(&mut credentials.nonce).map_err(io::Error::other)?;
        }
        let mut out = Vec::new();
        startup::startup_message(&mut out, connector.startup_parameters());
        Ok(Self {
            login: Login::new(credentials, wanted),
            password,
            scanner: Scanner::default(),
            out,
            awaited_keys: None,
            received: 0,
            recognised: false,
            notices: Vec::new(),
        })
    }

    /// Has a value while keys are being derived, when no event will come.
    pub(super) fn wake_at(&self) -> Option<Instant> {
        self.awaited_keys.as_ref().map(|_| Instant::now() + KEYS_POLL_PERIOD)
    }

    /// Does what can be done without blocking.
    pub(super) fn advance(
        &mut self,
        stream: &mut Stream,
        scram_keys: &ScramKeyCache,
    ) -> Result<Option<Greeting>, Cause> {
        let mut buf = [0; 2048];
        loop {
            if let Some(keys) = self.awaited_keys.as_ref().and_then(|awaited| awaited.keys()) {
                self.login.handle_keys(keys, &mut self.out);
                self.awaited_keys = None;
            }
            // A server that has hung up may have said why, so read even if this fails.
            let sent = stream.flush_from(&mut self.out);
            let received = stream.read(&mut buf).map_err(|error| match error.into() {
                Cause::Closed if self.scanner.is_mid_message() => Cause::Truncated,
                cause => cause,
            })?;
            self.handle_bytes(&buf[..received.len], scram_keys)?;
            // The next owner of the stream must find it between two messages.
            if let Some(greeting) = self.login.poll_greeting()
                && received.drained
                && !self.scanner.is_mid_message()
            {
                return Ok(Some(greeting.clone()));
            }
            if received.len == 0 && received.would_block {
                return sent.map(|_| None).map_err(Cause::from);
            }
        }
    }

    fn handle_bytes(&mut self, bytes: &[u8], scram_keys: &ScramKeyCache) -> Result<(), Cause> {
        self.received += bytes.len();
        match self.handle_frames(bytes, scram_keys) {
            Err(Cause::Login(LoginError::Protocol(_))) if !self.recognised => {
                Err(Cause::NotPostgres)
            }
            Ok(()) if self.received > RECEIVED_MAX => Err(Cause::NotPostgres),
            result => result,
        }
    }

    fn handle_frames(&mut self, mut bytes: &[u8], scram_keys: &ScramKeyCache) -> Result<(), Cause> {
        while let Some(frame) = self.scanner.next(&mut bytes, Rows::Keep)? {
            match self.login.handle_frame(frame, &mut self.out)? {
                Some(Event::KeysNeeded(salt)) => {
                    let password = self.password.as_ref().ok_or(LoginError::PasswordNeeded)?;
                    self.awaited_keys = Some(scram_keys.request(password, salt)?);
                }
                Some(Event::Notice(notice)) => self.notices.push(notice),
                None => {}
            }
            self.recognised = true;
        }
        Ok(())
    }
}
