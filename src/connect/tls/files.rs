//! Root certificates, and the client's certificate and key.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::error::TlsError;
use super::trust::{Certificate, TrustStore};
use crate::connect::os_error::os_words;
use crate::connect::settings::tls::Roots;
use crate::connect::settings::{SslMode, TlsSettings};
use crate::text;

/// Debian and Alpine, Red Hat, SUSE, macOS and FreeBSD, NetBSD.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    "/etc/openssl/certs/ca-certificates.crt",
];

/// `None` if the server is not to be verified. A root file that exists is used in every mode.
pub(super) fn roots(settings: &TlsSettings) -> Result<Option<TrustStore>, TlsError> {
    let path = match &settings.roots {
        Some(Roots::File(path) | Roots::System(Some(path))) => Some(path.as_path()),
        Some(Roots::System(None)) => SYSTEM_BUNDLES.iter().map(Path::new).find(|it| it.exists()),
        None => None,
    };
    match path.filter(|path| !is_absent(path)) {
        Some(path) => certificates("root certificate", path, TrustStore::from_pem).map(Some),
        None if settings.mode < SslMode::VerifyCa => Ok(None),
        None => Err(TlsError::NoRoots(path.unwrap_or(Path::new("root.crt")).into())),
    }
}

/// `None` if there is no certificate file.
pub(super) fn identity(
    settings: &TlsSettings,
    provider: &CryptoProvider,
) -> Result<Option<Arc<CertifiedKey>>, TlsError> {
    let Some(path) = settings.certificate.as_ref().filter(|path| !is_absent(path)) else {
        return Ok(None);
    };
    let chain = certificates("certificate", path, |pem| {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok()?;
        (!chain.is_empty()).then_some(chain)
    })?;
    let key_path = settings.key.clone().unwrap_or_else(|| PathBuf::from("postgresql.key"));
    let unusable = |problem: &str| unusable("private key", &key_path, problem);
    let key = (provider.key_provider.load_private_key(private_key(&key_path)?))
        .map_err(|_| unusable("it is not RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519"))?;
    let certified = Certificate::parse(&chain[0]).ok().map(|it| it.key_info());
    if key.public_key().is_some_and(|public| Some(public) != certified) {
        return Err(unusable("it does not match the certificate"));
    }
    Ok(Some(Arc::new(CertifiedKey::new(chain, key))))
}

/// A file that merely cannot be looked at is not absent: skipping it would skip a check.
fn is_absent(path: &Path) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    fs::metadata(path).is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

fn certificates<T>(
    kind: &'static str,
    path: &Path,
    parse: impl FnOnce(&[u8]) -> Option<T>,
) -> Result<T, TlsError> {
    let pem = text::read(path).map_err(|error| unusable(kind, path, &os_words(&error)))?;
    parse(&pem).ok_or_else(|| unusable(kind, path, "it does not hold certificates in PEM form"))
}

fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, TlsError> {
    let unusable = |problem: &str| unusable("private key", path, problem);
    let metadata = fs::metadata(path).map_err(|error| unusable(&os_words(&error)))?;
    if !metadata.is_file() {
        return Err(unusable("it is not a regular file"));
    }
    if metadata.mode() & if metadata.uid() == 0 { 0o037 } else { 0o077 } != 0 {
        return Err(unusable(
            "it has group or world access; use mode 0600, or 0640 if root owns it",
        ));
    }
    let bytes = text::read(path).map_err(|error| unusable(&os_words(&error)))?;
    let pem = String::from_utf8_lossy(&bytes);
    if pem.contains("BEGIN ENCRYPTED") || pem.contains("4,ENCRYPTED") {
        return Err(TlsError::EncryptedKey);
    }
    let key = PrivateKeyDer::from_pem_slice(&bytes).ok().or_else(|| bytes.try_into().ok());
    key.ok_or_else(|| unusable("it does not hold a key in PEM or DER form"))
}

fn unusable(kind: &'static str, path: &Path, problem: &str) -> TlsError {
    TlsError::File { kind, path: path.into(), problem: problem.into() }
}
