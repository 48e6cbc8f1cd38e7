//! SCRAM-SHA-256 ([RFC 5802](https://www.rfc-editor.org/rfc/rfc5802)), with the slow key
//! derivation as a step of its own, so that it can run elsewhere and be reused.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::LoginError;
use super::saslprep::saslprep;
use crate::ProtocolError;

pub(super) const MECHANISM: &str = "SCRAM-SHA-256";
pub(super) const MECHANISM_PLUS: &str = "SCRAM-SHA-256-PLUS";

type Key = [u8; 32];

/// What the server contributes to [`Keys`]. It changes only when the password is set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Salt {
    pub bytes: Vec<u8>,
    pub iterations: u32,
}

/// Everything a login needs to know of a password.
#[derive(Clone)]
pub struct Keys {
    client: Key,
    server: Key,
}

impl Keys {
    /// Takes milliseconds by design.
    pub fn derive(password: &[u8], salt: &Salt) -> Self {
        // Like the server, use the raw bytes of a password that SASLprep rejects.
        let prepared = str::from_utf8(password).ok().and_then(saslprep);
        let keyed = hmac(prepared.as_deref().map_or(password, str::as_bytes));
        let mut round = sign(keyed.clone().chain_update(&salt.bytes), &1u32.to_be_bytes());
        let mut salted = round;
        for _ in 1..salt.iterations {
            round = sign(keyed.clone(), &round);
            salted = xor(salted, round);
        }
        let salted = hmac(&salted);
        Self { client: sign(salted.clone(), b"Client Key"), server: sign(salted, b"Server Key") }
    }
}

fn hmac(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

fn sign(hmac: Hmac<Sha256>, message: &[u8]) -> Key {
    hmac.chain_update(message).finalize().into_bytes().into()
}

fn xor(left: Key, right: Key) -> Key {
    std::array::from_fn(|index| left[index] ^ right[index])
}

/// What the client tells the server about channel binding.
pub(super) enum Binding<'a> {
    Unsupported,
    /// The client could bind, but saw no offer. A server that made one detects the tampering.
    NotOffered,
    ServerEndPoint(&'a [u8]),
}

/// The client's first message has been sent.
pub(super) struct Begun {
    nonce: String,
    binding: String,
}

impl Begun {
    /// Also returns client-first-message.
    pub(super) fn new(random: &[u8], binding: Binding<'_>) -> (Self, String) {
        let (header, data) = match binding {
            Binding::Unsupported => ("n,,", &[][..]),
            Binding::NotOffered => ("y,,", &[][..]),
            Binding::ServerEndPoint(hash) => ("p=tls-server-end-point,,", hash),
        };
        let nonce = BASE64.encode(random);
        let message = format!("{header}n=,r={nonce}");
        (Self { nonce, binding: BASE64.encode([header.as_bytes(), data].concat()) }, message)
    }

    pub(super) fn handle_server_first(self, body: &[u8]) -> Result<(Challenged, Salt), LoginError> {
        let (text, nonce, salt) = parse_server_first(body)
            .filter(|(_, nonce, _)| nonce.starts_with(&self.nonce))
            .ok_or(ProtocolError::Malformed("AuthenticationSASLContinue"))?;
        let unproven = format!("c={},r={nonce}", self.binding);
        let transcript = format!("n=,r={},{text},{unproven}", self.nonce);
        Ok((Challenged { unproven, transcript }, salt))
    }
}

fn parse_server_first(body: &[u8]) -> Option<(&str, &str, Salt)> {
    let text = str::from_utf8(body).ok()?;
    let mut attributes = text.split(',');
    let mut next = |name| attributes.next()?.strip_prefix(name);
    let nonce = next("r=")?;
    let bytes = BASE64.decode(next("s=")?).ok()?;
    let iterations = next("i=")?.parse().ok().filter(|&count| count > 0)?;
    Some((text, nonce, Salt { bytes, iterations }))
}

/// The salt is known, and the keys are awaited.
pub(super) struct Challenged {
    unproven: String,
    transcript: String,
}

impl Challenged {
    /// Also returns client-final-message.
    pub(super) fn prove(self, keys: &Keys) -> (Proven, String) {
        let transcript = self.transcript.as_bytes();
        let proof = xor(keys.client, sign(hmac(&Sha256::digest(keys.client)), transcript));
        let message = format!("{},p={}", self.unproven, BASE64.encode(proof));
        (Proven(Box::new(hmac(&keys.server).chain_update(transcript))), message)
    }
}

/// The client has proved that it knows the password. The server has yet to.
pub(super) struct Proven(Box<Hmac<Sha256>>);

impl Proven {
    pub(super) fn handle_server_final(self, body: &[u8]) -> Result<(), LoginError> {
        let signature = body.strip_prefix(b"v=").and_then(|text| BASE64.decode(text).ok());
        let verified = signature.and_then(|signature| self.0.verify_slice(&signature).ok());
        verified.ok_or(LoginError::ServerUnproven)
    }
}
