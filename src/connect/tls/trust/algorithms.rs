//! The signatures that can be checked: ring's, and the ECDSA that it lacks.

use std::sync::LazyLock;

use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rustls::SignatureScheme;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::alg_id::{self, AlgorithmIdentifier};
use rustls::pki_types::{InvalidSignature, SignatureVerificationAlgorithm};
use sha2::{Digest, Sha256, Sha384, Sha512};

pub static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
    let ring = rustls::crypto::ring::default_provider().signature_verification_algorithms;
    let scheme = (SignatureScheme::ECDSA_NISTP521_SHA512, &ADDED[..3]);
    WebPkiSupportedAlgorithms {
        all: [ring.all, &ADDED].concat().leak(),
        mapping: [ring.mapping, &[scheme]].concat().leak(),
    }
});

/// In a handshake, TLS 1.3 takes the first for its scheme, and TLS 1.2 any with the same hash.
static ADDED: [&dyn SignatureVerificationAlgorithm; 5] = [
    &Ecdsa(EllipticCurve::P521, HashFunction::Sha512),
    &Ecdsa(EllipticCurve::P384, HashFunction::Sha512),
    &Ecdsa(EllipticCurve::P256, HashFunction::Sha512),
    &Ecdsa(EllipticCurve::P521, HashFunction::Sha384),
    &Ecdsa(EllipticCurve::P521, HashFunction::Sha256),
];

#[derive(Debug)]
struct Ecdsa(EllipticCurve, HashFunction);

#[derive(Debug)]
enum EllipticCurve {
    P256,
    P384,
    P521,
}

#[derive(Debug)]
enum HashFunction {
    Sha256,
    Sha384,
    Sha512,
}

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let hash = match self.1 {
            // The same number, in the 33 bytes that p521 wants at least.
            HashFunction::Sha256 => [&[0], &Sha256::digest(message)[..]].concat(),
            HashFunction::Sha384 => Sha384::digest(message).to_vec(),
            HashFunction::Sha512 => Sha512::digest(message).to_vec(),
        };
        macro_rules! verify_on {
            ($curve:ident) => {
                $curve::ecdsa::VerifyingKey::from_sec1_bytes(key).and_then(|key| {
                    key.verify_prehash(&hash, &$curve::ecdsa::Signature::from_der(signature)?)
                })
            };
        }
        let outcome = match self.0 {
            EllipticCurve::P256 => verify_on!(p256),
            EllipticCurve::P384 => verify_on!(p384),
            EllipticCurve::P521 => verify_on!(p521),
        };
        outcome.map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self.0 {
            EllipticCurve::P256 => alg_id::ECDSA_P256,
            EllipticCurve::P384 => alg_id::ECDSA_P384,
            EllipticCurve::P521 => alg_id::ECDSA_P521,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self.1 {
            HashFunction::Sha256 => alg_id::ECDSA_SHA256,
            HashFunction::Sha384 => alg_id::ECDSA_SHA384,
            HashFunction::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}
