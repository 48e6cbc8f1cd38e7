//! The `ssl*` settings.

use std::path::PathBuf;

use super::options::Options;
use super::{Environment, SettingsError};

/// From the weakest demand to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, SslMode); 6] = [
    ("disable", SslMode::Disable),
    ("allow", SslMode::Allow),
    ("prefer", SslMode::Prefer),
    ("require", SslMode::Require),
    ("verify-ca", SslMode::VerifyCa),
    ("verify-full", SslMode::VerifyFull),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsVersion {
    V1_0,
    V1_1,
    V1_2,
    V1_3,
}

const VERSIONS: [(&str, TlsVersion); 4] = [
    ("TLSv1", TlsVersion::V1_0),
    ("TLSv1.1", TlsVersion::V1_1),
    ("TLSv1.2", TlsVersion::V1_2),
    ("TLSv1.3", TlsVersion::V1_3),
];

/// Where the trusted certificates are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Roots {
    /// It need not exist unless the mode verifies.
    File(PathBuf),
    /// The operating system's bundle, or the one that SSL_CERT_FILE names.
    System(Option<PathBuf>),
}

/// Paths are `None` when they default to a home directory and there is none.
#[derive(Debug, Clone)]
#[cfg_attr(not(feature = "tls"), expect(dead_code))]
pub struct TlsSettings {
    pub mode: SslMode,
    /// Start with the handshake, not with SSLRequest.
    pub direct: bool,
    pub sni: bool,
    pub versions: std::ops::RangeInclusive<TlsVersion>,
    pub roots: Option<Roots>,
    /// The default revocation list, which libpq would apply if it exists.
    pub revocations: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub certificate_required: bool,
}

impl TlsSettings {
    pub(super) fn resolve(
        options: &Options,
        environment: &Environment,
    ) -> Result<Self, SettingsError> {
        let in_home = |name| environment.in_home(&format!(".postgresql/{name}"));
        let path = |keyword, name| options.raw(keyword).map(PathBuf::from).or(in_home(name));
        let (roots, default_mode) = match options.raw("sslrootcert") {
            Some(name) if name == "system" => {
                let bundle = environment.get("SSL_CERT_FILE")?.map(PathBuf::from);
                (Some(Roots::System(bundle)), SslMode::VerifyFull)
            }
            _ => (path("sslrootcert", "root.crt").map(Roots::File), SslMode::Prefer),
        };
        let certificate_modes =
            [("disable", (false, false)), ("allow", (true, false)), ("require", (true, true))];
        let (certificate_allowed, certificate_required) =
            options.choice("sslcertmode", &certificate_modes)?.unwrap_or((true, false));
        let negotiations = [("postgres", false), ("direct", true)];
        let oldest = version(options, "ssl_min_protocol_version")?.unwrap_or(TlsVersion::V1_2);
        let newest = version(options, "ssl_max_protocol_version")?.unwrap_or(TlsVersion::V1_3);
        let settings = Self {
            mode: options.choice("sslmode", &MODES)?.unwrap_or(default_mode),
            direct: options.choice("sslnegotiation", &negotiations)?.unwrap_or(false),
            sni: options.get("sslsni").is_none_or(|value| value.starts_with('1')),
            versions: oldest.max(TlsVersion::V1_2)..=newest,
            roots,
            revocations: in_home("root.crl"),
            certificate: path("sslcert", "postgresql.crt").filter(|_| certificate_allowed),
            key: path("sslkey", "postgresql.key"),
            certificate_required,
        };
        settings.conflict().map_or(Ok(settings), |text| Err(SettingsError::Conflict(text)))
    }

    fn conflict(&self) -> Option<&'static str> {
        if matches!(self.roots, Some(Roots::System(_))) && self.mode != SslMode::VerifyFull {
            Some("sslrootcert=system needs sslmode=verify-full")
        } else if self.direct && self.mode < SslMode::Require {
            Some("sslnegotiation=direct needs sslmode=require, verify-ca or verify-full")
        } else if self.versions.is_empty() {
            Some("ssl_max_protocol_version must be at least TLSv1.2 and ssl_min_protocol_version")
        } else {
            None
        }
    }
}

fn version(options: &Options, keyword: &'static str) -> Result<Option<TlsVersion>, SettingsError> {
    let Some(value) = options.get(keyword) else { return Ok(None) };
    let known = VERSIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
    let invalid = || SettingsError::invalid(keyword, value, "TLSv1.2 or TLSv1.3");
    known.map(|&(_, version)| Some(version)).ok_or_else(invalid)
}
