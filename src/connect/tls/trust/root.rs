//! An entry of the root file: a certificate, and what OpenSSL's `TRUSTED CERTIFICATE` adds to one.

use x509_cert::der::asn1::{AnyRef, ContextSpecific};
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::der::{Decode, Reader, SliceReader, TagNumber};

use super::certificate::Certificate;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// A chain may end here.
    Anchor,
    /// It may only lead to another entry.
    Intermediate,
    Rejected,
}

#[derive(Debug)]
pub(super) struct Root {
    pub(super) certificate: Certificate,
    pub(super) standing: Standing,
}

impl Root {
    pub(super) fn parse(encoded: &[u8]) -> Option<Self> {
        let mut reader = SliceReader::new(encoded).ok()?;
        let certificate = Certificate::parse(reader.tlv_bytes().ok()?).ok()?;
        let settings = match reader.is_finished() {
            true => &[],
            false => AnyRef::decode(&mut reader).ok()?.value(),
        };
        let mut settings = SliceReader::new(settings).ok()?;
        let trusted = Option::<Vec<ObjectIdentifier>>::decode(&mut settings).ok()?;
        let rejected =
            ContextSpecific::<Vec<_>>::decode_implicit(&mut settings, TagNumber::N0).ok()?;
        let covers_servers = |purposes: &[ObjectIdentifier]| {
            purposes.contains(&ID_KP_SERVER_AUTH) || purposes.contains(&ANY_EXTENDED_KEY_USAGE)
        };
        let standing = match trusted {
            _ if rejected.is_some_and(|rejected| covers_servers(&rejected.value)) => {
                Standing::Rejected
            }
            Some(trusted) if covers_servers(&trusted) => Standing::Anchor,
            Some(_) => Standing::Rejected,
            None if certificate.is_self_signed() => Standing::Anchor,
            None => Standing::Intermediate,
        };
        Some(Self { certificate, standing })
    }
}
