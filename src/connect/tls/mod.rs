//! TLS by rustls, configured as libpq configures OpenSSL.

mod certificate;
mod channel;
mod der;
mod files;
mod verify;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::client::{ResolvesClientCert, Resumption};
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use rustls::version::{TLS12, TLS13};
use rustls::{CertificateError, ClientConfig, ClientConnection, SignatureScheme};

pub use self::channel::Channel;
use self::verify::Verifier;
use super::settings::tls::TlsVersion;
use super::settings::{SettingsError, SslMode, TlsSettings};

const ALPN: &[u8] = b"postgresql";

#[derive(Debug, Clone, thiserror::Error)]
pub enum TlsError {
    #[error(
        "root certificate file {0:?} does not exist; name one with sslrootcert, \
         or use sslrootcert=system, or sslmode=require"
    )]
    NoRoots(PathBuf),
    #[error("could not use {kind} file {path:?}: {problem}")]
    File { kind: &'static str, path: PathBuf, problem: String },
    #[error("the private key is encrypted")]
    EncryptedKey,
    #[error("sslmode=verify-full needs a host name as well as hostaddr")]
    NoHost,
    #[error("the server closed the connection during the SSL handshake; see its log")]
    Closed,
    #[error("the server did not accept sslnegotiation=direct, which needs PostgreSQL 17 or later")]
    DirectRefused,
    #[error("SSL error: {0}")]
    Failed(String),
}

impl From<rustls::Error> for TlsError {
    fn from(error: rustls::Error) -> Self {
        Self::Failed(match error {
            rustls::Error::InvalidCertificate(CertificateError::Other(ours)) => ours.to_string(),
            rustls::Error::AlertReceived(alert) => {
                format!("the server sent the alert {alert:?}; see its log")
            }
            error => error.to_string(),
        })
    }
}

/// Starts handshakes.
///
/// As in libpq, a problem with a file fails the handshake and nothing sooner: the server may not
/// offer TLS, and `sslmode=prefer` goes on without.
pub struct TlsClient(Result<Setup, TlsError>);

struct Setup {
    config: ClientConfig,
    verifier: Verifier,
    identity: Option<Arc<CertifiedKey>>,
    verify_host: bool,
    direct: bool,
}

impl TlsClient {
    /// Reads the files. Always `Some` in a build with TLS.
    pub fn new(settings: &TlsSettings) -> Result<Option<Self>, SettingsError> {
        let has_revocations = settings.revocations.as_ref().is_some_and(|path| path.exists());
        match Setup::new(settings) {
            // Where libpq would succeed, falling back to plaintext would hide what we lack.
            Err(TlsError::EncryptedKey) => Err(SettingsError::Conflict(
                "rawbench does not support encrypted private keys; \
                 decrypt a copy with `openssl pkey` and name it in sslkey",
            )),
            Ok(setup) if has_revocations && setup.verifier.roots.is_some() => {
                Err(SettingsError::Conflict(
                    "rawbench does not support certificate revocation lists, \
                     and will not ignore ~/.postgresql/root.crl; move it away",
                ))
            }
            setup => Ok(Some(Self(setup))),
        }
    }

    pub fn start(&self, host: &str) -> Result<Box<Channel>, TlsError> {
        let setup = self.0.as_ref().map_err(Clone::clone)?;
        if setup.verify_host && host.is_empty() {
            return Err(TlsError::NoHost);
        }
        let verifier =
            Verifier { host: setup.verify_host.then(|| host.into()), ..setup.verifier.clone() };
        let offer = Arc::new(Offer { identity: setup.identity.clone(), taken: false.into() });
        let mut config = setup.config.clone();
        config.dangerous().set_certificate_verifier(Arc::new(verifier));
        config.client_auth_cert_resolver = offer.clone();
        // This name serves only for SNI, which is not sent for an address.
        let name = ServerName::try_from(host.to_owned()).unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        let connection = ClientConnection::new(Arc::new(config), name)?;
        Ok(Box::new(Channel { connection, offer, direct: setup.direct }))
    }
}

impl Setup {
    fn new(settings: &TlsSettings) -> Result<Self, TlsError> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let provider = rustls::crypto::ring::default_provider();
        let verifier = Verifier {
            algorithms: provider.signature_verification_algorithms,
            roots: files::roots(settings)?.map(Arc::from),
            host: None,
        };
        let identity = files::identity(settings, &provider)?;
        let versions: Vec<_> = [(TlsVersion::V1_2, &TLS12), (TlsVersion::V1_3, &TLS13)]
            .into_iter()
            .filter_map(|(name, version)| settings.versions.contains(&name).then_some(version))
            .collect();
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&versions)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier.clone()))
            .with_no_client_auth();
        config.alpn_protocols = vec![ALPN.into()];
        config.enable_sni = settings.sni;
        // libpq never resumes, and connection times should compare.
        config.resumption = Resumption::disabled();
        let verify_host = settings.mode == SslMode::VerifyFull;
        Ok(Self { config, verifier, identity, verify_host, direct: settings.direct })
    }
}

/// The client's certificate for one handshake, and whether the server asked for it.
#[derive(Debug)]
struct Offer {
    identity: Option<Arc<CertifiedKey>>,
    taken: AtomicBool,
}

impl Offer {
    fn was_taken(&self) -> bool {
        self.taken.load(Ordering::Relaxed)
    }
}

impl ResolvesClientCert for Offer {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.taken.store(self.has_certs(), Ordering::Relaxed);
        self.identity.clone()
    }

    fn has_certs(&self) -> bool {
        self.identity.is_some()
    }
}
