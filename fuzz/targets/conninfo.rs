//! Any connection string or URI is parsed or refused, and its printable form means the same
//! without the secrets.

#![no_main]
#![allow(dead_code)]

#[path = "../../src/connect/settings/conninfo.rs"]
mod conninfo;
#[path = "../../src/connect/settings/options.rs"]
mod options;

/// Stands in for the error of `options`' accessors, which parsing never calls.
struct SettingsError;

impl SettingsError {
    fn invalid(_keyword: &str, _value: &str, _expected: impl ToString) -> Self {
        Self
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let parsed = match conninfo::parse(text) {
        Ok(parsed) => parsed,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let shown = format!("{parsed:?}");
    // A value that looks like a secret's setting is refused, quoted or not.
    let again = match conninfo::parse(&shown) {
        Err(conninfo::SyntaxError::SwallowedSecret(_)) => return,
        again => again.unwrap_or_else(|error| panic!("{shown}: {error}")),
    };
    for (keyword, _) in options::KEYWORDS {
        let expected = parsed.get(keyword).filter(|_| !options::SECRETS.contains(keyword));
        assert_eq!(again.get(keyword), expected, "{keyword} in {shown}");
    }
});
