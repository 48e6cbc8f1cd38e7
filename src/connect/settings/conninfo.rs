//! Connection strings: `keyword=value` pairs, and URIs.
//!
//! A mistake in quoting can put part of a password anywhere, so errors here quote the string only
//! when it cannot hold one.

use std::iter::Peekable;
use std::str::Chars;

use super::error::SyntaxError;
use super::options::{self, Options, SECRETS};

/// Whether a database name is to be taken as a connection string.
pub(super) fn is_connection_string(text: &str) -> bool {
    text.contains('=') || text.contains("://")
}

pub(super) fn parse(text: &str) -> Result<Options, SyntaxError> {
    let may_hold_secret = text.contains(['@', '%']) || SECRETS.iter().any(|it| text.contains(it));
    let mut parser = ConninfoParser { options: Options::default(), may_hold_secret };
    match text.split_once("://") {
        Some(("postgresql" | "postgres", rest)) => parser.uri(rest)?,
        Some((scheme, _)) if !scheme.contains('=') => return Err(SyntaxError::Scheme),
        _ => parser.pairs(text)?,
    }
    Ok(parser.options)
}

struct ConninfoParser {
    options: Options,
    may_hold_secret: bool,
}

impl ConninfoParser {
    fn store(&mut self, name: &str, value: &str) -> Result<(), SyntaxError> {
        if name == "requiressl" {
            return self
                .store("sslmode", if value.starts_with('1') { "require" } else { "prefer" });
        }
        let keyword = options::keyword(name).ok_or_else(|| self.unknown(name))?;
        if value.contains('\0') {
            return Err(SyntaxError::ZeroByte);
        }
        let is_secret_pair = value.split_once('=').is_some_and(|(name, _)| SECRETS.contains(&name));
        if is_secret_pair && !SECRETS.contains(&keyword) {
            return Err(SyntaxError::SwallowedSecret(keyword));
        }
        self.options.set(keyword, value);
        Ok(())
    }

    fn unknown(&self, name: &str) -> SyntaxError {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        if is_word && !self.may_hold_secret {
            SyntaxError::UnknownOption(name.into())
        } else {
            SyntaxError::UnknownHiddenOption
        }
    }

    fn pairs(&mut self, text: &str) -> Result<(), SyntaxError> {
        let chars = &mut text.chars().peekable();
        while skip_spaces(chars).is_some() {
            let name = std::iter::from_fn(|| chars.next_if(|&c| c != '=' && !is_space(c)));
            let name: String = name.collect();
            skip_spaces(chars);
            chars.next_if_eq(&'=').ok_or(SyntaxError::MissingEquals)?;
            skip_spaces(chars);
            self.store(&name, &take_value(chars)?)?;
        }
        Ok(())
    }

    /// `[user[:password]@][host][:port][,…][/dbname][?name=value[&…]]`
    fn uri(&mut self, mut rest: &str) -> Result<(), SyntaxError> {
        if let Some((identity, after)) = rest.split_once('@').filter(|(it, _)| !it.contains('/')) {
            let (user, password) = identity.split_once(':').unwrap_or((identity, ""));
            self.store_part("user", user)?;
            self.store_part("password", password)?;
            rest = after;
        }
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        if location.contains('@') {
            return Err(SyntaxError::StrayAt);
        }
        let (authorities, dbname) = location.split_once('/').unwrap_or((location, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) =
            authorities.split(',').map(split_authority).collect::<Result<_, _>>()?;
        self.store_part("host", &hosts.join(","))?;
        self.store_part("port", &ports.join(","))?;
        self.store_part("dbname", dbname)?;
        for parameter in query.split_terminator('&') {
            let pair = parameter.split_once('=').filter(|(_, value)| !value.contains('='));
            let (name, value) = pair.ok_or(SyntaxError::Parameter)?;
            match (&*percent_decode(name)?, &*percent_decode(value)?) {
                ("ssl", "true") => self.store("sslmode", "require")?,
                (name, value) => self.store(name, value)?,
            }
        }
        Ok(())
    }

    /// A part of a URI that is left out sets nothing.
    fn store_part(&mut self, name: &str, part: &str) -> Result<(), SyntaxError> {
        if part.is_empty() { Ok(()) } else { self.store(name, &percent_decode(part)?) }
    }
}

/// C's `isspace`.
fn is_space(c: char) -> bool {
    c.is_ascii_whitespace() || c == '\x0b'
}

/// Returns what follows the spaces.
fn skip_spaces(chars: &mut Peekable<Chars<'_>>) -> Option<char> {
    while chars.next_if(|&c| is_space(c)).is_some() {}
    chars.peek().copied()
}

fn take_value(chars: &mut Peekable<Chars<'_>>) -> Result<String, SyntaxError> {
    let quoted = chars.next_if_eq(&'\'').is_some();
    let mut value = String::new();
    loop {
        match chars.next() {
            Some('\\') => value.extend(chars.next()),
            Some('\'') if quoted => return Ok(value),
            None if quoted => return Err(SyntaxError::UnterminatedQuote),
            Some(c) if quoted || !is_space(c) => value.push(c),
            _ => return Ok(value),
        }
    }
}

fn split_authority(authority: &str) -> Result<(&str, &str), SyntaxError> {
    let (host, port) = match authority.strip_prefix('[').map(|rest| rest.split_once(']')) {
        None => authority.split_once(':').unwrap_or((authority, "")),
        Some(None | Some(("", _))) => return Err(SyntaxError::Brackets),
        Some(Some((host, ""))) => (host, ""),
        Some(Some((host, rest))) => (host, rest.strip_prefix(':').ok_or(SyntaxError::Brackets)?),
    };
    let numeric = percent_decode(port)?.bytes().all(|byte| byte.is_ascii_digit());
    if numeric { Ok((host, port)) } else { Err(SyntaxError::Port) }
}

fn percent_decode(text: &str) -> Result<String, SyntaxError> {
    let mut bytes = text.trim_matches(' ').bytes();
    let mut decoded = Vec::new();
    while let Some(byte) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        decoded.push(match byte {
            b' ' => return Err(SyntaxError::Space),
            b'%' => {
                let (high, low) = digit().zip(digit()).ok_or(SyntaxError::PercentEncoding)?;
                (high * 16 + low) as u8
            }
            byte => byte,
        });
    }
    String::from_utf8(decoded).map_err(|_| SyntaxError::PercentEncoding)
}
