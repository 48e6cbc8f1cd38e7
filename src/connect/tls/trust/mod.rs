//! Whether to trust a server's certificate, by the rules of libpq over OpenSSL.
//!
//! webpki finds and checks the chain. It is made for the web, and so refuses some of what
//! PostgreSQL's manual has people make; only then is the chain followed by hand. Either way it
//! must also pass the few checks that OpenSSL makes and webpki does not.

mod algorithms;
mod certificate;
mod distrust;
mod root;

use std::cell::Cell;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{EndEntityCert, KeyUsage, VerifiedPath};

pub use self::algorithms::ALGORITHMS;
pub use self::certificate::Certificate;
pub use self::distrust::Distrust;
use self::root::{Root, Standing};

/// Bounds the work, and the depth, of a search among certificates that the server chose.
const ISSUERS_TRIED_MAX: usize = 32;

/// The contents of a root file.
#[derive(Debug)]
pub struct TrustStore(Vec<Root>);

impl TrustStore {
    /// `None` unless the text holds certificates.
    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        let pem = String::from_utf8_lossy(pem).replace(" TRUSTED CERTIFICATE-", " CERTIFICATE-");
        let entries: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
        Self::from_der(&entries.ok()?)
    }

    /// An entry that cannot be parsed vouches for nothing, and leaves the others usable.
    pub fn from_der(entries: &[CertificateDer<'_>]) -> Option<Self> {
        let roots: Vec<_> = entries.iter().filter_map(|entry| Root::parse(entry)).collect();
        (!roots.is_empty()).then_some(Self(roots))
    }

    pub fn verify(
        &self,
        server: &Certificate,
        sent: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Distrust> {
        let objection = Cell::new(None);
        let Err(error) = self.ask_webpki(server, sent, now, &objection) else { return Ok(()) };
        let sent: Vec<_> = sent.iter().filter_map(|it| Certificate::parse(it).ok()).collect();
        let links = self.0.iter().filter(|root| root.standing == Standing::Intermediate);
        let mut links = links.map(|root| &root.certificate).chain(&sent).chain([server]);
        if !server.is_authority() && !links.any(Certificate::is_foreign_to_the_web) {
            return Err(objection.take().unwrap_or_else(|| Distrust::of(&error, server.name())));
        }
        let issuers: Vec<_> = self.0.iter().map(|root| &root.certificate).chain(&sent).collect();
        self.extend(&[server], &issuers, now, &mut { ISSUERS_TRIED_MAX })
    }

    /// `objection` gets what was wrong with a chain that webpki itself would have taken.
    fn ask_webpki(
        &self,
        server: &Certificate,
        sent: &[CertificateDer<'_>],
        now: UnixTime,
        objection: &Cell<Option<Distrust>>,
    ) -> Result<(), webpki::Error> {
        // A rejected root ends a chain too, so that the message can name it.
        let (links, ends): (Vec<_>, Vec<_>) =
            self.0.iter().partition(|root| root.standing == Standing::Intermediate);
        let (anchors, ends): (Vec<_>, Vec<_>) = (ends.into_iter().map(|root| &root.certificate))
            .filter_map(|root| Some((webpki::anchor_from_trusted_cert(&root.encoded).ok()?, root)))
            .unzip();
        let links = links.iter().map(|root| &root.certificate.encoded).chain(sent);
        let links: Vec<_> = links.map(|link| CertificateDer::from(&**link)).collect();
        let check = |path: &VerifiedPath<'_>| {
            let between = path.intermediate_certificates().map(|it| Certificate::parse(&it.der()));
            let root = anchors.iter().position(|anchor| std::ptr::eq(anchor, path.anchor()));
            let checked = between.collect::<Result<Vec<_>, _>>().and_then(|between| {
                let root = ends[root.ok_or(Distrust::Malformed)?];
                let chain: Vec<_> = [server].into_iter().chain(&between).chain([root]).collect();
                // OpenSSL holds a CN to the constraints too, and webpki only alternative names.
                self.check(&chain, now, server.dns_names().next().is_some())
            });
            checked.map_err(|distrust| {
                objection.set(Some(distrust));
                webpki::Error::UnknownIssuer
            })
        };
        let (server, usage) = (EndEntityCert::try_from(&server.encoded)?, KeyUsage::server_auth());
        server
            .verify_for_usage(ALGORITHMS.all, &anchors, &links, now, usage, None, Some(&check))
            .map(drop)
    }

    /// Follows signatures from the end of `chain` to an anchor.
    fn extend(
        &self,
        chain: &[&Certificate],
        issuers: &[&Certificate],
        now: UnixTime,
        tries_left: &mut usize,
    ) -> Result<(), Distrust> {
        let last = chain[chain.len() - 1];
        if self.has(last, Standing::Anchor) || self.has(last, Standing::Rejected) {
            return self.check(chain, now, false);
        }
        let mut outcome = Err(Distrust::UnknownIssuer(last.name()));
        for &issuer in issuers {
            let is_new = !chain.iter().any(|link| link.has_identity_of(issuer));
            if last.names_as_issuer(issuer) && is_new && outcome.is_err() && *tries_left > 0 {
                *tries_left -= 1;
                if last.is_signed_by(issuer) {
                    outcome = self.extend(&[chain, &[issuer]].concat(), issuers, now, tries_left);
                }
            }
        }
        outcome
    }

    /// Everything but the signatures, for a chain from the server to a root.
    fn check(
        &self,
        chain: &[&Certificate],
        now: UnixTime,
        are_names_checked: bool,
    ) -> Result<(), Distrust> {
        let (server, root) = (chain[0], chain[chain.len() - 1]);
        if chain.len() > 1 && server.has_identity_of(root) {
            return Err(Distrust::UnknownIssuer(server.name()));
        }
        let mut below = 0;
        for (depth, link) in chain.iter().enumerate() {
            link.check(now)?;
            let distrust = if self.has(link, Standing::Rejected) {
                Distrust::Rejected
            } else if depth == 0 && !link.is_for_servers() {
                Distrust::NotForServers
            } else if depth > 0 && !link.may_issue(below, depth + 1 == chain.len()) {
                Distrust::NotAnAuthority
            } else if depth > 0 && link.has_name_constraints() && !are_names_checked {
                Distrust::Unchecked
            } else {
                // An authority that only changes its key does not lengthen the path.
                below += usize::from(depth > 0 && !link.is_self_issued());
                continue;
            };
            return Err(distrust(link.name()));
        }
        Ok(())
    }

    fn has(&self, certificate: &Certificate, standing: Standing) -> bool {
        let mut roots = self.0.iter().filter(|root| root.standing == standing);
        roots.any(|root| root.certificate.encoded == certificate.encoded)
    }
}
