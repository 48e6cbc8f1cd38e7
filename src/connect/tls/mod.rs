//! TLS by rustls, configured as libpq configures OpenSSL.

mod channel;
mod error;
mod files;
mod offer;
mod trust;
mod verify;

use std::net::Ipv4Addr;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ClientConnection};

use self::channel::ALPN;
pub use self::channel::Channel;
pub use self::error::TlsError;
use self::offer::Offer;
use self::verify::Verifier;
use super::settings::tls::TlsVersion;
use super::settings::{SettingsError, SslMode, TlsSettings};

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
        let offer = Arc::new(Offer::new(setup.identity.clone()));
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
        let verifier = Verifier { roots: files::roots(settings)?.map(Arc::from), host: None };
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
