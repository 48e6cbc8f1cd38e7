//! What can be wrong with the settings.

use std::io;
use std::path::PathBuf;

use crate::connect::os_error::os_words;

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("invalid connection string: {0}")]
    Syntax(SyntaxError),
    #[error("invalid {keyword} value {value:?}: expected {expected}")]
    Invalid { keyword: &'static str, value: String, expected: String },
    #[error("{0}")]
    Conflict(&'static str),
    #[error("rawbench does not support {feature}; remove the {keyword} setting")]
    Unsupported { keyword: &'static str, feature: &'static str },
    #[error("the value of {0} is not valid UTF-8")]
    NotUtf8(&'static str),
    #[error("could not find the name of the current user; give one with -U")]
    NoUser,
    #[error("definition of service {0:?} not found; check ~/.pg_service.conf or PGSERVICEFILE")]
    UnknownService(String),
    #[error("could not read service file {path:?}: {}", os_words(.error))]
    ServiceFile { path: PathBuf, error: io::Error },
    #[error("service file {path:?}, line {line}: {problem}")]
    ServiceLine { path: PathBuf, line: usize, problem: &'static str },
}

impl SettingsError {
    pub(super) fn invalid(keyword: &'static str, value: &str, expected: impl ToString) -> Self {
        Self::Invalid { keyword, value: value.into(), expected: expected.to_string() }
    }
}

impl From<SyntaxError> for SettingsError {
    fn from(error: SyntaxError) -> Self {
        Self::Syntax(error)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("a word has no \"=\" after it; put single quotes around a value with spaces")]
    MissingEquals,
    #[error("a quoted value has no closing quote")]
    UnterminatedQuote,
    #[error("there is no option \"{0}\"")]
    UnknownOption(String),
    #[error("one of its options is unknown (not shown, as it may be part of a password)")]
    UnknownHiddenOption,
    #[error("\"{0}\" has no value, so it would take the password for one; write {0}=''")]
    SwallowedSecret(&'static str),
    #[error("a URI must start with postgresql:// or postgres://")]
    Scheme,
    #[error("write \"@\" as %40 and \"/\" as %2F in a URI's user, password and database")]
    StrayAt,
    #[error("an IPv6 host must look like [::1] or [::1]:5432")]
    Brackets,
    #[error("a port is not a number; a password must be followed by \"@\" and the host")]
    Port,
    #[error("each URI parameter needs exactly one \"=\"; write others as %3D")]
    Parameter,
    #[error("\"%\" must start the two hexadecimal digits of UTF-8 text; write a plain one as %25")]
    PercentEncoding,
    #[error("a URI cannot contain a space; write it as %20")]
    Space,
    #[error("a value contains a zero byte")]
    ZeroByte,
}
