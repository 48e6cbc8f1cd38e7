//! libpq's keywords, and a set of values for them as text.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;

use super::SettingsError;

/// Every keyword of libpq 18, with its environment variable.
pub(super) const KEYWORDS: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("client_encoding", Some("PGCLIENTENCODING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssdelegation", Some("PGGSSDELEGATION")),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("gsslib", Some("PGGSSLIB")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("krbsrvname", Some("PGKRBSRVNAME")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("max_protocol_version", Some("PGMAXPROTOCOLVERSION")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("oauth_client_id", None),
    ("oauth_client_secret", None),
    ("oauth_issuer", None),
    ("oauth_scope", None),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("replication", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("scram_client_key", None),
    ("scram_server_key", None),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcompression", Some("PGSSLCOMPRESSION")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslkeylogfile", None),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslpassword", None),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

pub(super) const SECRETS: [&str; 5] =
    ["password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"];

/// Values that go to the server or name a file, and so may be in any encoding.
const ANY_BYTES: [&str; 9] = [
    "application_name",
    "dbname",
    "options",
    "passfile",
    "password",
    "sslcert",
    "sslkey",
    "sslrootcert",
    "user",
];

pub(super) fn takes(keyword: &str, value: &OsStr) -> bool {
    ANY_BYTES.contains(&keyword) || value.to_str().is_some()
}

/// The table's own spelling of `name`, if it is a keyword.
pub(super) fn keyword(name: &str) -> Option<&'static str> {
    KEYWORDS.iter().map(|&(keyword, _)| keyword).find(|&keyword| keyword == name)
}

/// An empty value means the default, but it still hides the values of weaker sources.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Options {
    values: BTreeMap<&'static str, OsString>,
    /// The service file that gave the password, if one did.
    pub(super) password_file: Option<PathBuf>,
}

impl Options {
    pub(super) fn set(&mut self, keyword: &'static str, value: impl Into<OsString>) {
        self.values.insert(keyword, value.into());
    }

    pub(super) fn set_if_absent(&mut self, keyword: &'static str, value: impl Into<OsString>) {
        self.values.entry(keyword).or_insert_with(|| value.into());
    }

    pub(super) fn contains(&self, keyword: &str) -> bool {
        debug_assert!(self::keyword(keyword).is_some(), "{keyword}");
        self.values.contains_key(keyword)
    }

    pub(super) fn raw(&self, keyword: &str) -> Option<&OsStr> {
        self.contains(keyword).then(|| &*self.values[keyword]).filter(|value| !value.is_empty())
    }

    /// For a keyword that [`takes`] only UTF-8.
    pub(super) fn get(&self, keyword: &str) -> Option<&str> {
        debug_assert!(!ANY_BYTES.contains(&keyword), "{keyword}");
        self.raw(keyword)?.to_str()
    }

    /// A service would outrank the other variables, so it stays only for its password's sake.
    pub(super) fn variables(&self) -> Vec<(&'static str, Option<OsString>)> {
        let is_passed = |keyword| keyword != "service" || self.password_file.is_some();
        let public = KEYWORDS.iter().filter(|(keyword, _)| !SECRETS.contains(keyword));
        let value = |keyword| self.raw(keyword).filter(|_| is_passed(keyword)).map(OsString::from);
        public.filter_map(|&(keyword, variable)| Some((variable?, value(keyword)))).collect()
    }

    /// The meaning of a value that must be one of `choices`.
    pub(super) fn choice<T: Copy>(
        &self,
        keyword: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, SettingsError> {
        // An empty `sslmode`, as left by an unset shell variable, must not pass for the default.
        let Some(value) = self.values.get(keyword) else { return Ok(None) };
        let value = &*value.to_string_lossy();
        let chosen = choices.iter().find(|(name, _)| *name == value);
        chosen.map(|&(_, meaning)| Some(meaning)).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            SettingsError::invalid(keyword, value, format!("one of {}", names.join(", ")))
        })
    }

    /// An integer, with those below zero raised to it.
    pub(super) fn count(&self, keyword: &'static str) -> Result<Option<u32>, SettingsError> {
        let parse = |value: &str| match value.trim().parse::<i32>() {
            Ok(number) => Ok(number.try_into().unwrap_or(0)),
            Err(_) => Err(SettingsError::invalid(keyword, value, "an integer")),
        };
        self.get(keyword).map(parse).transpose()
    }
}

/// A connection string without the secrets.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let public = self.values.iter().filter(|(keyword, _)| !SECRETS.contains(keyword));
        let pairs = public.map(|(keyword, value)| {
            let value = value.to_string_lossy();
            if value.is_empty() || value.contains(|c: char| c <= ' ' || c == '\'' || c == '\\') {
                format!("{keyword}='{}'", value.replace('\\', r"\\").replace('\'', r"\'"))
            } else {
                format!("{keyword}={value}")
            }
        });
        f.write_str(&pairs.collect::<Vec<_>>().join(" "))
    }
}
