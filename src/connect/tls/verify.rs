//! Whether to trust a server's certificate, by the rules of libpq over OpenSSL.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, SignatureScheme};

use super::certificate::Certificate;

/// Bounds the work, and the depth, of a search among certificates that the server chose.
const ISSUERS_TRIED_MAX: usize = 32;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("the server's certificate is malformed")]
    Malformed,
    #[error(
        "the certificate for {0:?} does not lead to a trusted root by signatures that rawbench \
         supports; check sslrootcert"
    )]
    UnknownIssuer(String),
    #[error("the certificate for {0:?} has expired")]
    Expired(String),
    #[error("the certificate for {0:?} is not valid yet")]
    NotYetValid(String),
    #[error("the certificate for {0:?} is not meant for servers")]
    NotForServers(String),
    #[error("the certificate for {0:?} may not issue the one that it signed")]
    NotAnAuthority(String),
    #[error(
        "the certificate for {0:?} has name constraints or a critical extension, \
         which rawbench cannot check"
    )]
    Unchecked(String),
    #[error(
        "server certificate for {name:?} does not match host name {host:?}; \
         connect by a name that it bears, or use sslmode=verify-ca"
    )]
    WrongHost { name: String, host: String },
}

impl From<Distrust> for Error {
    fn from(distrust: Distrust) -> Self {
        CertificateError::Other(OtherError(Arc::new(distrust))).into()
    }
}

#[derive(Debug, Clone)]
pub(super) struct Verifier {
    pub(super) algorithms: WebPkiSupportedAlgorithms,
    /// `None` takes any certificate, provided that the server has its key.
    pub(super) roots: Option<Arc<[CertificateDer<'static>]>>,
    /// The name that the certificate must bear, if any.
    pub(super) host: Option<String>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let server = parse(end_entity)?;
        if let Some(roots) = &self.roots {
            let search = Search {
                algorithms: self.algorithms,
                roots: roots.iter().filter_map(|it| Certificate::parse(it)).collect(),
                sent: intermediates.iter().filter_map(|it| Certificate::parse(it)).collect(),
                now: now.as_secs().try_into().unwrap_or(i64::MAX),
            };
            search.reach_root(&server, 0, &mut { ISSUERS_TRIED_MAX })?;
            if !server.is_for_servers() {
                return Err(Distrust::NotForServers(server.name()).into());
            }
        }
        if let Some(host) = self.host.as_ref().filter(|host| !server.is_for_host(host)) {
            return Err(Distrust::WrongHost { name: server.name(), host: host.clone() }.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        let valid = parse(certificate)?.signed(message, signed.signature(), algorithms);
        valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(certificate)?.key_info.into();
        verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(encoded: &[u8]) -> Result<Certificate<'_>, Distrust> {
    Certificate::parse(encoded).ok_or(Distrust::Malformed)
}

/// The search for a chain of signatures that ends at a self-issued certificate among the roots.
struct Search<'a> {
    algorithms: WebPkiSupportedAlgorithms,
    roots: Vec<Certificate<'a>>,
    sent: Vec<Certificate<'a>>,
    now: i64,
}

impl Search<'_> {
    /// `depth` is the number of certificates below this one.
    fn reach_root(
        &self,
        certificate: &Certificate<'_>,
        depth: usize,
        tries_left: &mut usize,
    ) -> Result<(), Distrust> {
        let is_root = certificate.is_self_issued()
            && self.roots.iter().any(|root| root.encoded == certificate.encoded);
        self.check(certificate, depth, is_root).map_err(|distrust| distrust(certificate.name()))?;
        if is_root {
            return Ok(());
        }
        let mut outcome = Err(Distrust::UnknownIssuer(certificate.name()));
        for issuer in self.roots.iter().chain(&self.sent) {
            let named =
                issuer.subject == certificate.issuer && issuer.encoded != certificate.encoded;
            if named && outcome.is_err() && *tries_left > 0 {
                *tries_left -= 1;
                if certificate.is_signed_by(issuer, self.algorithms.all) {
                    outcome = self.reach_root(issuer, depth + 1, tries_left);
                }
            }
        }
        outcome
    }

    fn check(
        &self,
        certificate: &Certificate<'_>,
        depth: usize,
        is_root: bool,
    ) -> Result<(), fn(String) -> Distrust> {
        let may_issue = certificate.is_authority(is_root)
            && certificate.path_len_max.is_none_or(|between| depth <= between + 1);
        if self.now < certificate.not_before {
            Err(Distrust::NotYetValid)
        } else if self.now > certificate.not_after {
            Err(Distrust::Expired)
        } else if certificate.has_unchecked_restriction {
            Err(Distrust::Unchecked)
        } else if depth > 0 && !may_issue {
            Err(Distrust::NotAnAuthority)
        } else {
            Ok(())
        }
    }
}
