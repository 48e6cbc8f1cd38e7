//! Why a handshake failed.

use std::path::PathBuf;

use rustls::CertificateError;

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
