//! The conversation from StartupMessage to the first ReadyForQuery.

mod authentication;
mod policy;
mod saslprep;
mod scram;

use bytes::Buf;

use self::authentication::Authentication;
pub use self::authentication::{Credentials, Transport};
pub use self::policy::{AuthMethod, ChannelBinding, InvalidMethods, Methods, SessionKind};
pub use self::scram::{Keys, Salt};
use crate::backend::{Diagnostic, Fields, column_values, tag, take_cstr};
use crate::{Frame, ProtocolError, frontend};

/// Why a login cannot go on.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LoginError {
    /// The server said no before it had accepted the credentials.
    #[error("{0}")]
    Rejected(Box<Diagnostic>),
    /// The server accepted the credentials, but could not start the session.
    #[error("{0}")]
    NotStarted(Box<Diagnostic>),
    #[error(transparent)]
    Protocol(#[from] ProtocolError),
    #[error("no password supplied; set PGPASSWORD or add a line to ~/.pgpass")]
    PasswordNeeded,
    #[error("the password contains a zero byte; check the file that it came from")]
    ZeroInPassword,
    #[error(
        "the server asks for {0} authentication, which is not supported; \
         allow scram-sha-256 in pg_hba.conf"
    )]
    Unsupported(&'static str),
    #[error("the server chose the authentication method \"{}\", which require_auth forbids", .0.name())]
    Forbidden(AuthMethod),
    #[error(
        "channel_binding=require, but the server does not offer channel binding; \
         it takes TLS and scram-sha-256"
    )]
    Unbound,
    #[error("the server offers channel binding without TLS, so something in between removed TLS")]
    BindingWithoutTls,
    #[error("the server failed to prove that it knows the password, so it may be an impostor")]
    ServerUnproven,
    #[error("{}, which target_session_attrs rules out", .0.complaint())]
    WrongKind(SessionKind),
}

/// What a frame means for the caller.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// Get the [`Keys`] for this salt and pass them to [`Login::handle_keys`].
    KeysNeeded(Salt),
    Notice(Diagnostic),
}

/// What the server has told about the new session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Greeting {
    pub pid: i32,
    pub cancel_secret: i32,
    pub server_version: String,
}

impl Greeting {
    /// As `server_version_num`; 0 if the version is not understood.
    pub fn server_version_num(&self) -> u32 {
        let version = &self.server_version;
        let numeric = version.split(|c: char| c != '.' && !c.is_ascii_digit()).next();
        let mut parts = numeric.unwrap_or("").split('.').map(|part| part.parse().unwrap_or(0u16));
        let [major, second, third] = [(); 3].map(|()| u32::from(parts.next().unwrap_or(0)));
        major * 10_000 + if major >= 10 { second } else { second * 100 + third }
    }
}

/// The client's side of a login.
///
/// Send [`startup_message`](crate::startup::startup_message), then pass every frame, scanned with
/// [`Rows::Keep`](crate::Rows::Keep), to [`handle_frame`](Self::handle_frame) and send what it
/// appends to `out`, until [`poll_greeting`](Self::poll_greeting) has a value.
pub struct Login {
    authentication: Authentication,
    wanted: Option<SessionKind>,
    phase: LoginState,
    greeting: Greeting,
    standby: Option<bool>,
    read_only: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LoginState {
    Starting,
    /// Asking what kind of session this is.
    Asking(Option<bool>),
    Ready,
}

impl Login {
    pub fn new(credentials: Credentials, wanted: Option<SessionKind>) -> Self {
        Self {
            authentication: Authentication::new(credentials),
            wanted,
            phase: LoginState::Starting,
            greeting: Greeting::default(),
            standby: None,
            read_only: None,
        }
    }

    pub fn handle_frame(
        &mut self,
        Frame { tag, mut body }: Frame<'_>,
        out: &mut Vec<u8>,
    ) -> Result<Option<Event>, LoginError> {
        let accepted = self.authentication.is_accepted();
        match (tag, self.phase) {
            (tag::ERROR_RESPONSE, _) => {
                let error = if accepted { LoginError::NotStarted } else { LoginError::Rejected };
                return Err(error(Box::new(Fields(body).to_diagnostic())));
            }
            (tag::NOTICE_RESPONSE, _) => {
                return Ok(Some(Event::Notice(Fields(body).to_diagnostic())));
            }
            (tag::AUTHENTICATION, _) => {
                return Ok(self.authentication.handle(body, out)?.map(Event::KeysNeeded));
            }
            _ if !accepted => return Err(ProtocolError::OutOfTurn(tag).into()),
            (tag::PARAMETER_STATUS, _) => self.handle_parameter(body)?,
            (tag::BACKEND_KEY_DATA, LoginState::Starting) => {
                let mut next =
                    || body.try_get_i32().map_err(|_| ProtocolError::Malformed("BackendKeyData"));
                (self.greeting.pid, self.greeting.cancel_secret) = (next()?, next()?);
            }
            (tag::DATA_ROW, LoginState::Asking(_)) => {
                let value = column_values(body).next().transpose()?.flatten();
                self.phase = LoginState::Asking(value.map(|value| matches!(value, b"on" | b"t")));
            }
            (tag::READY_FOR_QUERY, LoginState::Starting | LoginState::Asking(_)) => {
                self.check_kind(out)?
            }
            (tag::ROW_DESCRIPTION | tag::COMMAND_COMPLETE, LoginState::Asking(_))
            | (tag::NOTIFICATION_RESPONSE, _) => {}
            _ => return Err(ProtocolError::OutOfTurn(tag).into()),
        }
        Ok(None)
    }

    /// Answers [`Event::KeysNeeded`].
    pub fn handle_keys(&mut self, keys: &Keys, out: &mut Vec<u8>) {
        self.authentication.handle_keys(keys, out);
    }

    /// Has a value once the session is ready for queries.
    pub fn poll_greeting(&self) -> Option<&Greeting> {
        (self.phase == LoginState::Ready).then_some(&self.greeting)
    }

    fn handle_parameter(&mut self, mut body: &[u8]) -> Result<(), ProtocolError> {
        let mut next = || take_cstr(&mut body).ok_or(ProtocolError::Malformed("ParameterStatus"));
        match (next()?, next()?) {
            (b"server_version", value) => {
                self.greeting.server_version = String::from_utf8_lossy(value).into_owned();
            }
            (b"in_hot_standby", value) => self.standby = Some(value == b"on"),
            (b"default_transaction_read_only", value) => self.read_only = Some(value == b"on"),
            _ => {}
        }
        Ok(())
    }

    fn check_kind(&mut self, out: &mut Vec<u8>) -> Result<(), LoginError> {
        if let Some(wanted) = self.wanted {
            let answer = match (self.phase, wanted.answer(self.standby, self.read_only)) {
                (LoginState::Asking(answer), _) => {
                    answer.ok_or(ProtocolError::Malformed("DataRow"))?
                }
                (_, Some(answer)) => answer,
                (_, None) => {
                    frontend::query(out, |out| out.extend(wanted.question().as_bytes()));
                    self.phase = LoginState::Asking(None);
                    return Ok(());
                }
            };
            if answer != wanted.wanted_answer() {
                return Err(LoginError::WrongKind(wanted));
            }
        }
        self.phase = LoginState::Ready;
        Ok(())
    }
}

#[cfg(test)]
mod tests;
