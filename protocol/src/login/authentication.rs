//! Answers to the server's Authentication messages.

use std::{io, mem};

use bytes::{Buf, BytesMut};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::message::frontend::{
    password_message, sasl_initial_response, sasl_response,
};

use super::scram::{self, Begun, Binding, Challenged, Keys, Proven, Salt};
use super::{AuthMethod, ChannelBinding, LoginError, Methods};
use crate::ProtocolError;
use crate::backend::{tag, take_cstr};

const OK: u32 = 0;
const CLEARTEXT_PASSWORD: u32 = 3;
const MD5_PASSWORD: u32 = 5;
const GSS: u32 = 7;
const SSPI: u32 = 9;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

const MALFORMED: ProtocolError = ProtocolError::Malformed("Authentication");

/// Who logs in, and on what terms.
#[derive(Clone, Default)]
pub struct Credentials {
    pub user: Vec<u8>,
    pub password: Option<Vec<u8>>,
    pub methods: Methods,
    pub channel_binding: ChannelBinding,
    pub transport: Transport,
    /// Random, and never used before.
    pub nonce: [u8; 18],
}

/// What the login travels over.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Transport {
    #[default]
    Plain,
    /// With the `tls-server-end-point` hash of the server's certificate, if it has one.
    Tls(Option<Vec<u8>>),
}

pub(super) struct Authentication {
    credentials: Credentials,
    state: AuthState,
    bound: bool,
}

enum AuthState {
    Unasked,
    Begun(Begun),
    Challenged(Challenged),
    Proven(Proven),
    Answered,
    Accepted,
}

impl Authentication {
    pub(super) fn new(credentials: Credentials) -> Self {
        Self { credentials, state: AuthState::Unasked, bound: false }
    }

    pub(super) fn is_accepted(&self) -> bool {
        matches!(self.state, AuthState::Accepted)
    }

    /// Returns a salt when the answer must wait for [`handle_keys`](Self::handle_keys).
    pub(super) fn handle(
        &mut self,
        mut body: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<Option<Salt>, LoginError> {
        let request = body.try_get_u32().map_err(|_| MALFORMED)?;
        match (mem::replace(&mut self.state, AuthState::Answered), request) {
            (AuthState::Unasked, OK) => {
                self.permit(AuthMethod::None)?;
                self.state = AuthState::Accepted;
            }
            (AuthState::Answered, OK) => self.state = AuthState::Accepted,
            (AuthState::Begun(_) | AuthState::Challenged(_) | AuthState::Proven(_), OK) => {
                return Err(LoginError::ServerUnproven);
            }
            (AuthState::Unasked, CLEARTEXT_PASSWORD) => {
                let password = self.password_for(AuthMethod::Password)?;
                answer(out, |out| password_message(password, out));
            }
            (AuthState::Unasked, MD5_PASSWORD) => {
                let salt: &[u8; 4] = body.try_into().map_err(|_| MALFORMED)?;
                let user = &self.credentials.user;
                let hash = md5_hash(user, self.password_for(AuthMethod::Md5)?, *salt);
                answer(out, |out| password_message(hash.as_bytes(), out));
            }
            (AuthState::Unasked, SASL) => self.begin_scram(body, out)?,
            (AuthState::Begun(scram), SASL_CONTINUE) => {
                let (scram, salt) = scram.handle_server_first(body)?;
                self.state = AuthState::Challenged(scram);
                return Ok(Some(salt));
            }
            (AuthState::Proven(scram), SASL_FINAL) => scram.handle_server_final(body)?,
            (AuthState::Unasked, GSS) => return Err(LoginError::Unsupported("GSSAPI")),
            (AuthState::Unasked, SSPI) => return Err(LoginError::Unsupported("SSPI")),
            (AuthState::Unasked, _) => return Err(LoginError::Unsupported("an unknown kind of")),
            _ => return Err(ProtocolError::OutOfTurn(tag::AUTHENTICATION).into()),
        }
        Ok(None)
    }

    pub(super) fn handle_keys(&mut self, keys: &Keys, out: &mut Vec<u8>) {
        self.state = match mem::replace(&mut self.state, AuthState::Unasked) {
            AuthState::Challenged(scram) => {
                let (scram, proof) = scram.prove(keys);
                answer(out, |out| sasl_response(proof.as_bytes(), out));
                AuthState::Proven(scram)
            }
            other => other,
        };
    }

    fn begin_scram(&mut self, mut body: &[u8], out: &mut Vec<u8>) -> Result<(), LoginError> {
        let offered: Vec<_> = std::iter::from_fn(|| take_cstr(&mut body)).collect();
        let offers = |mechanism: &str| offered.contains(&mechanism.as_bytes());
        let Credentials { transport, channel_binding, nonce, .. } = &self.credentials;
        let binding = match (transport, offers(scram::MECHANISM_PLUS)) {
            (Transport::Plain, true) => return Err(LoginError::BindingWithoutTls),
            _ if *channel_binding == ChannelBinding::Disable => Binding::Unsupported,
            (Transport::Tls(Some(hash)), true) => Binding::ServerEndPoint(hash),
            (Transport::Tls(_), false) => Binding::NotOffered,
            _ => Binding::Unsupported,
        };
        self.bound = matches!(binding, Binding::ServerEndPoint(_));
        let mechanism = if self.bound { scram::MECHANISM_PLUS } else { scram::MECHANISM };
        if !offers(mechanism) {
            let name = if offers("OAUTHBEARER") { "OAuth" } else { "an unknown kind of SASL" };
            return Err(LoginError::Unsupported(name));
        }
        self.password_for(AuthMethod::Scram)?;
        let (scram, first) = Begun::new(nonce, binding);
        answer(out, |out| sasl_initial_response(mechanism, first.as_bytes(), out));
        self.state = AuthState::Begun(scram);
        Ok(())
    }

    fn permit(&self, method: AuthMethod) -> Result<(), LoginError> {
        if !self.credentials.methods.allows(method) {
            return Err(LoginError::Forbidden(method));
        }
        if self.credentials.channel_binding == ChannelBinding::Require && !self.bound {
            return Err(LoginError::Unbound);
        }
        Ok(())
    }

    /// The only way to the password, so that none is given away by a forbidden method.
    fn password_for(&self, method: AuthMethod) -> Result<&[u8], LoginError> {
        self.permit(method)?;
        match self.credentials.password.as_deref() {
            None => Err(LoginError::PasswordNeeded),
            Some(password) if password.contains(&0) => Err(LoginError::ZeroInPassword),
            Some(password) => Ok(password),
        }
    }
}

fn answer(out: &mut Vec<u8>, encode: impl FnOnce(&mut BytesMut) -> io::Result<()>) {
    let mut message = BytesMut::new();
    encode(&mut message).expect("an answer is far below 2 GB, and its strings have no zero byte");
    out.extend_from_slice(&message);
}
