//! Any connection string or URI is parsed or refused, and its printable form means the same
//! without the secrets.

#![no_main]
#![allow(dead_code)]

#[path = "../../src/connect/settings/conninfo.rs"]
mod conninfo;
#[path = "../../src/connect/settings/options.rs"]
mod options;

#[path = "../../src/connect/settings/error.rs"]
mod error;
#[path = "../../src/connect/os_error.rs"]
pub mod os_error;

/// Where `error` looks for it.
mod connect {
    pub use super::os_error;
}

use error::SettingsError;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parsed = match conninfo::parse(text) {
        Ok(parsed) => parsed,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let shown = format!("{parsed:?}");
    // A value that looks like a secret's setting is refused, quoted or not.
    let again = match conninfo::parse(&shown) {
        Err(error::SyntaxError::SwallowedSecret(_)) => return,
        again => again.unwrap_or_else(|error| panic!("{shown}: {error}")),
    };
    for (keyword, _) in options::KEYWORDS {
        let expected = parsed.raw(keyword).filter(|_| !options::SECRETS.contains(keyword));
        assert_eq!(again.raw(keyword), expected, "{keyword} in {shown}");
    }
});
