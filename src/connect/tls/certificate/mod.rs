//! The parts of an X.509 certificate ([RFC 5280](https://www.rfc-editor.org/rfc/rfc5280)) that
//! libpq and OpenSSL look at.
//!
//! rustls's own parser is made for the web and refuses what PostgreSQL's manual has people make:
//! version 1, a server certificate that is also a CA, and a name only in the CN.

use std::net::IpAddr;

use rustls::pki_types::SignatureVerificationAlgorithm;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::der::{self, OID, Reader, SEQUENCE};

const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const SERVER_AUTH: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 1];

/// Extensions, by the last arc of 2.5.29.
const KEY_USAGE: u8 = 15;
const SUBJECT_ALT_NAME: u8 = 17;
const BASIC_CONSTRAINTS: u8 = 19;
const NAME_CONSTRAINTS: u8 = 30;
const CERTIFICATE_POLICIES: u8 = 32;
const EXTENDED_KEY_USAGE: u8 = 37;

/// Bits of the key usage extension.
const SIGN_ENCIPHER_OR_AGREE: u8 = 0b1010_1000;
const SIGN_CERTIFICATES: u8 = 0b0000_0100;

#[derive(Default)]
pub(super) struct Certificate<'a> {
    pub(super) encoded: &'a [u8],
    pub(super) issuer: &'a [u8],
    pub(super) subject: &'a [u8],
    /// Seconds since 1970.
    pub(super) not_before: i64,
    pub(super) not_after: i64,
    /// The encoded SubjectPublicKeyInfo.
    pub(super) key_info: &'a [u8],
    /// How many CAs may stand between this one and the server.
    pub(super) path_len_max: Option<usize>,
    /// Whether an extension restricts the certificate in a way that is not checked here.
    pub(super) has_unchecked_restriction: bool,
    signed: &'a [u8],
    signature_algorithm: &'a [u8],
    signature: &'a [u8],
    key_algorithm: &'a [u8],
    key: &'a [u8],
    version_1: bool,
    ca: Option<bool>,
    key_usage: Option<u8>,
    for_other_purposes: bool,
    dns_names: Vec<&'a [u8]>,
    addresses: Vec<IpAddr>,
}

impl<'a> Certificate<'a> {
    pub(super) fn parse(encoded: &'a [u8]) -> Option<Self> {
        let mut outer = Reader(encoded).enter(SEQUENCE)?;
        let (signed, mut fields) = outer.enter_whole()?;
        let signature_algorithm = outer.take(SEQUENCE)?;
        let version_1 = fields.take(der::explicit(0)).is_none();
        fields.take(der::INTEGER)?;
        fields.take(SEQUENCE).filter(|&inner| inner == signature_algorithm)?;
        let issuer = fields.take(SEQUENCE)?;
        let mut validity = fields.enter(SEQUENCE)?;
        let subject = fields.take(SEQUENCE)?;
        let (key_info, mut key) = fields.enter_whole()?;
        let mut certificate = Self {
            encoded,
            issuer,
            subject,
            not_before: time(&mut validity)?,
            not_after: time(&mut validity)?,
            key_info,
            signed,
            signature_algorithm,
            signature: outer.bits()?,
            key_algorithm: key.take(SEQUENCE)?,
            key: key.bits()?,
            version_1,
            ..Self::default()
        };
        while !fields.is_empty() {
            let (tag, contents) = fields.any()?;
            if tag == der::explicit(3) {
                certificate.read_extensions(Reader(contents).enter(SEQUENCE)?)?;
            }
        }
        Some(certificate)
    }

    fn read_extensions(&mut self, mut extensions: Reader<'a>) -> Option<()> {
        while !extensions.is_empty() {
            let mut extension = extensions.enter(SEQUENCE)?;
            let (id, critical) = (extension.take(OID)?, extension.flag());
            let mut value = extension.enter(der::OCTET_STRING)?;
            match id.strip_prefix(&[0x55, 29]) {
                Some([KEY_USAGE]) => self.key_usage = Some(*value.take(der::BIT_STRING)?.get(1)?),
                Some([SUBJECT_ALT_NAME]) => self.read_names(value.enter(SEQUENCE)?)?,
                Some([BASIC_CONSTRAINTS]) => {
                    let mut constraints = value.enter(SEQUENCE)?;
                    self.ca = Some(constraints.flag());
                    if let Some(&[len]) = constraints.take(der::INTEGER) {
                        self.path_len_max = Some(len.into());
                    }
                }
                Some([EXTENDED_KEY_USAGE]) => {
                    let mut purposes = value.enter(SEQUENCE)?;
                    let mut purposes = std::iter::from_fn(|| purposes.take(OID));
                    self.for_other_purposes = !purposes.any(|purpose| purpose == SERVER_AUTH);
                }
                Some([NAME_CONSTRAINTS]) => self.has_unchecked_restriction = true,
                // libpq asks for no policy, so any will do.
                Some([CERTIFICATE_POLICIES]) => {}
                _ => self.has_unchecked_restriction |= critical,
            }
        }
        Some(())
    }

    fn read_names(&mut self, mut names: Reader<'a>) -> Option<()> {
        const DNS_NAME: u8 = der::implicit(2);
        const IP_ADDRESS: u8 = der::implicit(7);
        while !names.is_empty() {
            match names.any()? {
                (DNS_NAME, name) => self.dns_names.push(name),
                (IP_ADDRESS, bytes) => {
                    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                    self.addresses.push(v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?);
                }
                _ => {}
            }
        }
        Some(())
    }

    pub(super) fn is_self_issued(&self) -> bool {
        self.issuer == self.subject
    }

    /// Whether it may issue others. Like OpenSSL, this is lenient with old roots.
    pub(super) fn is_authority(&self, trusted_root: bool) -> bool {
        let implied = trusted_root && (self.version_1 || self.key_usage.is_some());
        self.ca.unwrap_or(implied) && self.allows(SIGN_CERTIFICATES)
    }

    pub(super) fn is_for_servers(&self) -> bool {
        self.allows(SIGN_ENCIPHER_OR_AGREE)
    }

    fn allows(&self, usages: u8) -> bool {
        !self.for_other_purposes && self.key_usage.is_none_or(|allowed| allowed & usages != 0)
    }

    /// Whether this certificate's key made `signature` by one of `algorithms`.
    pub(super) fn signed<'b>(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: impl IntoIterator<Item = &'b &'static dyn SignatureVerificationAlgorithm>,
    ) -> bool {
        algorithms.into_iter().any(|algorithm| {
            *algorithm.public_key_alg_id() == *self.key_algorithm
                && algorithm.verify_signature(self.key, message, signature).is_ok()
        })
    }

    pub(super) fn is_signed_by(
        &self,
        issuer: &Certificate<'_>,
        known: &[&'static dyn SignatureVerificationAlgorithm],
    ) -> bool {
        let named = known.iter().filter(|it| *it.signature_alg_id() == *self.signature_algorithm);
        issuer.signed(self.signed, self.signature, named)
    }

    /// libpq's rule: the CN counts only if there is no alternative name of the host's kind.
    pub(super) fn is_for_host(&self, host: &str) -> bool {
        let address = host.parse::<IpAddr>().ok();
        let no_alternative =
            if address.is_some() { self.addresses.is_empty() } else { self.dns_names.is_empty() };
        let common_name = self.common_name().filter(|_| no_alternative);
        address.is_some_and(|address| self.addresses.contains(&address))
            || self.dns_names.iter().chain(&common_name).any(|name| name_matches(name, host))
    }

    /// The name to show in a message.
    pub(super) fn name(&self) -> String {
        let name = self.dns_names.first().copied().or(self.common_name()).unwrap_or_default();
        String::from_utf8_lossy(name).into_owned()
    }

    fn common_name(&self) -> Option<&'a [u8]> {
        let mut parts = Reader(self.subject);
        loop {
            let mut attributes = parts.enter(der::SET)?;
            while let Some(mut attribute) = attributes.enter(SEQUENCE) {
                if attribute.take(OID)? == COMMON_NAME {
                    return attribute.any().map(|(_, name)| name);
                }
            }
        }
    }

    /// The `tls-server-end-point` channel binding of RFC 5929: the certificate under the hash
    /// function of its signature, with SHA-256 in place of MD5 and SHA-1.
    pub(super) fn end_point_hash(&self) -> Option<Vec<u8>> {
        const RSA: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1];
        const ECDSA: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4];
        const SHA_2: &[u8] = &[0x60, 0x86, 0x48, 1, 0x65, 3, 4, 2];
        const RSA_PSS: u8 = 10;
        let mut algorithm = Reader(self.signature_algorithm);
        let mut id = algorithm.take(OID)?;
        if id.strip_prefix(RSA) == Some(&[RSA_PSS]) {
            id = algorithm.enter(SEQUENCE)?.enter(der::explicit(0))?.enter(SEQUENCE)?.take(OID)?;
        }
        let (&last, family) = id.split_last()?;
        let ecdsa_sha_2 = family.strip_prefix(ECDSA) == Some(&[3]);
        Some(match (family, ecdsa_sha_2, last) {
            (RSA, _, 14) | (SHA_2, _, 4) | (_, true, 1) => Sha224::digest(self.encoded).to_vec(),
            (RSA, _, 4 | 5 | 11) | (SHA_2 | ECDSA, _, 1) | (_, true, 2) => {
                Sha256::digest(self.encoded).to_vec()
            }
            (RSA, _, 12) | (SHA_2, _, 2) | (_, true, 3) => Sha384::digest(self.encoded).to_vec(),
            (RSA, _, 13) | (SHA_2, _, 3) | (_, true, 4) => Sha512::digest(self.encoded).to_vec(),
            _ => return None,
        })
    }
}

/// A leading `*` stands for exactly one label.
fn name_matches(pattern: &[u8], host: &str) -> bool {
    let wildcard = pattern.strip_prefix(b"*.").zip(host.split_once('.'));
    pattern.eq_ignore_ascii_case(host.as_bytes())
        || wildcard.is_some_and(|(domain, (label, rest))| {
            !label.is_empty() && !rest.is_empty() && domain.eq_ignore_ascii_case(rest.as_bytes())
        })
}

/// `YYMMDDHHMMSSZ` or `YYYYMMDDHHMMSSZ`, as seconds since 1970.
fn time(reader: &mut Reader<'_>) -> Option<i64> {
    let (tag, text) = reader.any()?;
    let mut pairs = text.strip_suffix(b"Z")?.chunks(2).map(|pair| match *pair {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => {
            Some(i64::from((tens - b'0') * 10 + (ones - b'0')))
        }
        _ => None,
    });
    let mut next = || pairs.next().flatten();
    let year = match (tag, next()?) {
        (der::UTC_TIME, year @ 50..) => 1900 + year,
        (der::UTC_TIME, year) => 2000 + year,
        (der::GENERALIZED_TIME, century) => century * 100 + next()?,
        _ => return None,
    };
    let (month, day) = (next()?, next()?);
    // Years that start in March have their leap day last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    const DAYS_BEFORE_1970: i64 = 719_469;
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    Some((((days - DAYS_BEFORE_1970) * 24 + next()?) * 60 + next()?) * 60 + next()?)
}

#[cfg(test)]
mod tests;
