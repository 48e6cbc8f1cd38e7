//! The checks of a server's certificate and signature, as rustls asks for them.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::verify_tls13_signature_with_raw_key;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, SignatureScheme};

use super::trust::{ALGORITHMS, Certificate, Distrust, TrustStore};

impl From<Distrust> for Error {
    fn from(distrust: Distrust) -> Self {
        CertificateError::Other(OtherError(Arc::new(distrust))).into()
    }
}

#[derive(Debug, Clone)]
pub(super) struct Verifier {
    /// `None` takes any certificate, provided that the server has its key.
    pub(super) roots: Option<Arc<TrustStore>>,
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
        let server = Certificate::parse(end_entity)?;
        if let Some(roots) = &self.roots {
            roots.verify(&server, intermediates, now)?;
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
        let schemes = ALGORITHMS.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        let valid =
            Certificate::parse(certificate)?.signed(message, signed.signature(), algorithms);
        valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = Certificate::parse(certificate)?.key_info();
        verify_tls13_signature_with_raw_key(message, &key, signed, &ALGORITHMS)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}
