//! An X.509 certificate, and the questions that libpq and OpenSSL ask of one.

use std::net::IpAddr;

use rustls::pki_types::{
    CertificateDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use x509_cert::der::asn1::{AnyRef, BitString, ContextSpecific};
use x509_cert::der::oid::db::{rfc4519, rfc5280, rfc5912};
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{self, Decode, DecodeOwned, Encode, EncodeValue, Reader, SliceReader};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints,
    SubjectAltName, SubjectKeyIdentifier,
};
use x509_cert::spki::AlgorithmIdentifierRef;
use x509_cert::{TbsCertificate, Version};

use super::algorithms::ALGORITHMS;
use super::distrust::Distrust;

const NETSCAPE_CERT_TYPE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.113730.1.1");
const PROXY_CERT_INFO: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.1.14");
const ECDSA_WITH_SHA_1: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.1");

/// The extensions that may be critical for webpki.
const KNOWN_TO_THE_WEB: [ObjectIdentifier; 6] = [
    BasicConstraints::OID,
    ExtendedKeyUsage::OID,
    KeyUsage::OID,
    NameConstraints::OID,
    SubjectAltName::OID,
    rfc5280::ID_CE_CRL_DISTRIBUTION_POINTS,
];

/// Those that OpenSSL adds. libpq asks for no policy, so the ones on policies say nothing.
const KNOWN_TO_OPENSSL: [ObjectIdentifier; 5] = [
    NETSCAPE_CERT_TYPE,
    rfc5280::ID_CE_CERTIFICATE_POLICIES,
    rfc5280::ID_CE_INHIBIT_ANY_POLICY,
    rfc5280::ID_CE_POLICY_CONSTRAINTS,
    rfc5280::ID_CE_POLICY_MAPPINGS,
];

#[derive(Debug, Clone)]
pub struct Certificate {
    pub(super) encoded: CertificateDer<'static>,
    fields: TbsCertificate,
    signature: BitString,
    constraints: Option<BasicConstraints>,
    usage: Option<KeyUsage>,
    purposes: Option<ExtendedKeyUsage>,
    alternative_names: Vec<GeneralName>,
}

impl Certificate {
    pub fn parse(encoded: &[u8]) -> Result<Self, Distrust> {
        let parse = || -> der::Result<Self> {
            let parsed = x509_cert::Certificate::from_der(encoded)?;
            let fields = parsed.tbs_certificate;
            let names: Option<SubjectAltName> = extension(&fields)?;
            Ok(Self {
                encoded: encoded.to_vec().into(),
                signature: parsed.signature,
                constraints: extension(&fields)?,
                usage: extension(&fields)?,
                purposes: extension(&fields)?,
                alternative_names: names.map(|names| names.0).unwrap_or_default(),
                fields,
            })
        };
        parse().map_err(|_| Distrust::Malformed)
    }

    pub fn key_info(&self) -> SubjectPublicKeyInfoDer<'static> {
        self.fields.subject_public_key_info.to_der().unwrap_or_default().into()
    }

    /// Whether this certificate's key made `signature` by one of `algorithms`.
    pub fn signed<'a>(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: impl IntoIterator<Item = &'a &'static dyn SignatureVerificationAlgorithm>,
    ) -> bool {
        webpki::RawPublicKeyEntity::try_from(&self.key_info()).is_ok_and(|key| {
            algorithms.into_iter().any(|&it| key.verify_signature(it, message, signature).is_ok())
        })
    }

    pub(super) fn names_as_issuer(&self, issuer: &Self) -> bool {
        self.fields.issuer == issuer.fields.subject
    }

    pub(super) fn is_signed_by(&self, issuer: &Self) -> bool {
        let check = || -> der::Result<bool> {
            // The bytes as they were signed, which encoding the fields again need not give.
            let message =
                SliceReader::new(AnyRef::from_der(&self.encoded)?.value())?.tlv_bytes()?;
            let mut id = Vec::new();
            self.fields.signature.encode_value(&mut id)?;
            let named = ALGORITHMS.all.iter().filter(|it| *it.signature_alg_id() == *id);
            Ok(issuer.signed(message, self.signature.raw_bytes(), named))
        };
        check().unwrap_or(false)
    }

    pub(super) fn is_self_issued(&self) -> bool {
        self.names_as_issuer(self)
    }

    /// As in OpenSSL, by the names of subject and key. The signature of a root proves nothing.
    pub(super) fn is_self_signed(&self) -> bool {
        let own = extension::<SubjectKeyIdentifier>(&self.fields).ok().flatten();
        let issuers = extension::<AuthorityKeyIdentifier>(&self.fields).ok().flatten();
        let keys = own.zip(issuers.and_then(|issuers| issuers.key_identifier));
        self.is_self_issued() && keys.is_none_or(|(own, issuers)| own.0 == issuers)
    }

    /// Whether both bind the same name to the same key.
    pub(super) fn has_identity_of(&self, other: &Self) -> bool {
        self.fields.subject == other.fields.subject
            && self.fields.subject_public_key_info == other.fields.subject_public_key_info
    }

    pub(super) fn has_name_constraints(&self) -> bool {
        self.raw_extension(NameConstraints::OID).is_some()
    }

    pub(super) fn is_authority(&self) -> bool {
        self.constraints.as_ref().is_some_and(|constraints| constraints.ca)
    }

    /// Whether webpki may refuse it where OpenSSL would not: it is version 1, self-signed or an
    /// authority's change of key, or has a critical extension that only OpenSSL knows.
    pub(super) fn is_foreign_to_the_web(&self) -> bool {
        self.fields.version == Version::V1
            || self.is_self_issued()
            || self.unusual_critical_extensions().next().is_some()
    }

    fn unusual_critical_extensions(&self) -> impl Iterator<Item = ObjectIdentifier> {
        let critical = self.fields.extensions.iter().flatten().filter(|it| it.critical);
        critical.map(|it| it.extn_id).filter(|id| !KNOWN_TO_THE_WEB.contains(id))
    }

    /// What must hold wherever it stands in a chain.
    pub(super) fn check(&self, now: UnixTime) -> Result<(), Distrust> {
        let validity = self.fields.validity;
        let distrust = if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            Distrust::NotYetValid
        } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            Distrust::Expired
        } else if self.raw_extension(PROXY_CERT_INFO).is_some() {
            Distrust::Proxy
        } else if self.unusual_critical_extensions().any(|id| !KNOWN_TO_OPENSSL.contains(&id)) {
            Distrust::Unchecked
        } else {
            return Ok(());
        };
        Err(distrust(self.name()))
    }

    /// `below` authorities stand between it and the server. OpenSSL is lenient with old roots.
    pub(super) fn may_issue(&self, below: usize, is_root: bool) -> bool {
        let is_authority = match &self.constraints {
            Some(it) => it.ca && it.path_len_constraint.is_none_or(|most| below <= most.into()),
            None => is_root && (self.fields.version == Version::V1 || self.usage.is_some()),
        };
        is_authority
            && self.usage.is_none_or(|usage| usage.key_cert_sign())
            && self.allows_servers()
    }

    pub(super) fn is_for_servers(&self) -> bool {
        const SSL_SERVER: usize = 1;
        let fits =
            |it: KeyUsage| it.digital_signature() || it.key_encipherment() || it.key_agreement();
        let type_fits = |value| {
            BitString::from_der(value).is_ok_and(|types| types.bits().nth(SSL_SERVER) == Some(true))
        };
        self.allows_servers()
            && self.usage.is_none_or(fits)
            && self.raw_extension(NETSCAPE_CERT_TYPE).is_none_or(type_fits)
    }

    fn allows_servers(&self) -> bool {
        self.purposes
            .as_ref()
            .is_none_or(|purposes| purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH))
    }

    fn raw_extension(&self, id: ObjectIdentifier) -> Option<&[u8]> {
        let found = self.fields.extensions.iter().flatten().find(|it| it.extn_id == id);
        found.map(|extension| extension.extn_value.as_bytes())
    }

    /// libpq's rule: the CN counts only if there is no alternative name of the host's kind.
    pub fn is_for_host(&self, host: &str) -> bool {
        let address = host.parse().ok().map(|address| match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        });
        let no_alternative = match address {
            Some(_) => self.addresses().next().is_none(),
            None => self.dns_names().next().is_none(),
        };
        let common_name = self.common_name().filter(|_| no_alternative);
        self.addresses().any(|known| Some(known) == address.as_deref())
            || self.dns_names().chain(common_name).any(|name| name_matches(name, host))
    }

    /// The name to show in a message.
    pub fn name(&self) -> String {
        let name = self.dns_names().next().or(self.common_name()).unwrap_or_default();
        String::from_utf8_lossy(name).into_owned()
    }

    pub(super) fn dns_names(&self) -> impl Iterator<Item = &[u8]> {
        self.alternative_names.iter().filter_map(|name| match name {
            GeneralName::DnsName(name) => Some(name.as_bytes()),
            _ => None,
        })
    }

    fn addresses(&self) -> impl Iterator<Item = &[u8]> {
        self.alternative_names.iter().filter_map(|name| match name {
            GeneralName::IpAddress(address) => Some(address.as_bytes()),
            _ => None,
        })
    }

    fn common_name(&self) -> Option<&[u8]> {
        let mut attributes = self.fields.subject.0.iter().flat_map(|part| part.0.iter());
        attributes.find(|attribute| attribute.oid == rfc4519::CN).map(|name| name.value.value())
    }

    /// The `tls-server-end-point` channel binding of RFC 5929: the certificate under the hash
    /// function of its signature, with SHA-256 in place of MD5 and SHA-1.
    pub fn end_point_hash(&self) -> Option<Vec<u8>> {
        use rfc5912::*;
        let mut id = self.fields.signature.oid;
        if id == ID_RSASSA_PSS {
            let mut parameters =
                SliceReader::new(self.fields.signature.parameters.as_ref()?.value()).ok()?;
            let hash = ContextSpecific::<AlgorithmIdentifierRef>::decode_explicit(
                &mut parameters,
                der::TagNumber::N0,
            );
            id = hash.ok()?.map_or(ID_SHA_1, |hash| hash.value.oid);
        }
        let encoded = &self.encoded;
        Some(match id {
            ID_SHA_224 | SHA_224_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_224 => {
                Sha224::digest(encoded).to_vec()
            }
            ID_SHA_384 | SHA_384_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_384 => {
                Sha384::digest(encoded).to_vec()
            }
            ID_SHA_512 | SHA_512_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_512 => {
                Sha512::digest(encoded).to_vec()
            }
            ID_SHA_256
            | SHA_256_WITH_RSA_ENCRYPTION
            | ECDSA_WITH_SHA_256
            | ID_SHA_1
            | SHA_1_WITH_RSA_ENCRYPTION
            | ECDSA_WITH_SHA_1
            | MD_5_WITH_RSA_ENCRYPTION => Sha256::digest(encoded).to_vec(),
            _ => return None,
        })
    }
}

/// An error if it is malformed, or there twice.
fn extension<T: DecodeOwned + AssociatedOid>(fields: &TbsCertificate) -> der::Result<Option<T>> {
    Ok(fields.get::<T>()?.map(|(_, value)| value))
}

/// A leading `*` stands for exactly one label.
fn name_matches(pattern: &[u8], host: &str) -> bool {
    let wildcard = pattern.strip_prefix(b"*.").zip(host.split_once('.'));
    pattern.eq_ignore_ascii_case(host.as_bytes())
        || wildcard.is_some_and(|(domain, (label, rest))| {
            !label.is_empty() && !rest.is_empty() && domain.eq_ignore_ascii_case(rest.as_bytes())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_one_label() {
        assert!(name_matches(b"*.Example.test", "db.example.TEST"));
        for host in ["example.test", ".example.test", "a.db.example.test", "db.example.test.org"] {
            assert!(!name_matches(b"*.example.test", host), "{host}");
        }
        assert!(!name_matches(b"db\0.example.test", "db"));
    }
}
