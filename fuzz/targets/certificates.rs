//! Any certificates are trusted or refused, and none is trusted without a signature that leads to
//! the root file. The input is DER values in a row: a root, the server's, and those that it sends.

#![no_main]

#[allow(dead_code, unused_imports)]
#[path = "../../src/connect/tls/trust/mod.rs"]
mod trust;

use std::time::Duration;

use rustls::pki_types::{CertificateDer, UnixTime};
use trust::{Certificate, TrustStore};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::{Decode, Reader, SliceReader};

/// In 2096, while the chains that scripts/fuzz makes are valid.
const NOW: Duration = Duration::from_secs(4_000_000_000);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // As a root file, and as one entry with OpenSSL's settings after its certificate.
    let _ = (TrustStore::from_pem(bytes), TrustStore::from_der(&[bytes.into()]));

    let Ok(mut reader) = SliceReader::new(bytes) else { return };
    let values: Vec<_> =
        std::iter::from_fn(|| reader.tlv_bytes().ok()).map(CertificateDer::from).collect();
    let [root, encoded, sent @ ..] = &values[..] else { return };
    let Ok(server) = Certificate::parse(encoded) else { return };
    let _ = (server.name(), server.end_point_hash(), server.is_for_host("::1"));
    assert!(
        !server.is_for_host("a.b.db.test")
            || bytes.to_ascii_lowercase().windows(9).any(|it| it == b"b.db.test")
    );

    let Some(store) = TrustStore::from_der(std::slice::from_ref(root)) else { return };
    match store.verify(&server, sent, UnixTime::since_unix_epoch(NOW)) {
        Ok(()) => assert!(encoded == root || values[1..].iter().any(|link| signed(root, link))),
        Err(distrust) => assert!(!distrust.to_string().is_empty()),
    }
});

fn signed(issuer: &[u8], certificate: &[u8]) -> bool {
    let Ok(parsed) = x509_cert::Certificate::from_der(certificate) else { return false };
    let contents = AnyRef::from_der(certificate).unwrap().value();
    let message = SliceReader::new(contents).unwrap().tlv_bytes().unwrap();
    let issuer = Certificate::parse(issuer).unwrap();
    issuer.signed(message, parsed.signature.raw_bytes(), trust::ALGORITHMS.all)
}
