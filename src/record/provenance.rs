//! Where a result came from, in the user's own words, and what must stay out of them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::Presentation;

const HIDDEN: &str = "(hidden)";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Provenance {
    /// As given with `--title`.
    pub title: Option<String>,
    /// As given with `--label`.
    pub labels: BTreeMap<String, String>,
    /// The command that made the result, quoted for a shell. Whatever looks like a password
    /// reads `(hidden)`.
    pub command_line: Option<String>,
}

impl From<&Presentation> for Provenance {
    fn from(Presentation { title, labels, command_line, .. }: &Presentation) -> Self {
        Self { title: title.clone(), labels: labels.clone(), command_line: command_line.clone() }
    }
}

impl Provenance {
    /// What both say.
    pub fn shared_with(mut self, other: &Self) -> Self {
        self.title.take_if(|title| Some(&*title) != other.title.as_ref());
        self.command_line.take_if(|line| Some(&*line) != other.command_line.as_ref());
        self.labels.retain(|name, value| other.labels.get(name) == Some(value));
        self
    }
}

/// A word of a command line, such as `NAME=VALUE`, a connection string or a hook, in a form that
/// is safe to show and to store. Where a password ends depends on who reads the word, so all that
/// follows a name like `password` is hidden.
pub fn without_secrets(word: &str) -> String {
    let assignments = word.match_indices(['=', '\'']);
    let secret = assignments.map(|(at, _)| at + 1).find(|&at| {
        let (before, value) = (word[..at - 1].trim_end(), word[at..].trim_start());
        let name = before.rsplit(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).next();
        name.is_some_and(is_secret_name) || is_password_hash(value)
    });
    let (shown, hidden) = word.split_at(secret.unwrap_or(word.len()));
    let shown = match password_in_uri(word) {
        Some(password) if password.start < shown.len() => {
            format!(
                "{}{HIDDEN}{}",
                &word[..password.start],
                shown.get(password.end..).unwrap_or("")
            )
        }
        _ => shown.into(),
    };
    if hidden.is_empty() { shown } else { shown + HIDDEN }
}

/// Variables or settings, as name and value, each [`without_secrets`].
pub fn definitions_without_secrets(definitions: &[(String, String)]) -> Vec<(String, String)> {
    let shown = |(name, value): &(String, String)| {
        let word = without_secrets(&format!("{name}={value}"));
        (name.clone(), word.split_once('=').map_or(HIDDEN, |(_, value)| value).into())
    };
    definitions.iter().map(shown).collect()
}

fn is_secret_name(name: &str) -> bool {
    const ANYWHERE: &str = "password passwd passphrase secret credential apikey api_key \
        private_key access_key scram_client_key scram_server_key";
    const WHOLE_WORDS: [&str; 5] = ["pw", "pwd", "pass", "pgpass", "token"];
    // As in `-nDpw=…`, where the name follows a group of short options.
    let glued = name.strip_prefix('-').and_then(|flags| flags.split_once('D'));
    let name = glued.map_or(name, |(_, name)| name).to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    name != "password_encryption"
        && (ANYWHERE.split(' ').any(|mark| name.contains(mark))
            || words.any(|word| WHOLE_WORDS.contains(&word)))
}

/// As `pg_authid` stores them.
fn is_password_hash(value: &str) -> bool {
    let md5 = value.strip_prefix("md5").and_then(|rest| rest.get(..32));
    value.starts_with("SCRAM-SHA-256$")
        || md5.is_some_and(|digits| digits.chars().all(|c| c.is_ascii_hexdigit()))
}

/// Up to the last `@`, since people do not always escape the ones in a password.
fn password_in_uri(word: &str) -> Option<std::ops::Range<usize>> {
    let (authority, end) = (word.find("://")? + "://".len(), word.rfind('@')?);
    Some(authority + word.get(authority..end)?.find(':')? + 1..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_hidden_however_they_are_given() {
        let cases = [
            ("password=s3 cret", "password=(hidden)"),
            ("--define=DB_PASS=s3", "--define=DB_PASS=(hidden)"),
            ("-Dpwd2=s3", "-Dpwd2=(hidden)"),
            ("host=h password = 's3 x' user=u", "host=h password =(hidden)"),
            ("link=postgres://u:s3@x@h/db", "link=postgres://u:(hidden)@h/db"),
            ("postgres://u:s3@h?sslpassword=s4", "postgres://u:(hidden)@h?sslpassword=(hidden)"),
            ("postgres://h:5432?password=s3@x", "postgres://h:(hidden)(hidden)"),
            ("new=-D api_token=s3 -c 2", "new=-D api_token=(hidden)"),
            ("PGPASSWORD=s3 psql", "PGPASSWORD=(hidden)"),
            ("alter role r password 's3'", "alter role r password '(hidden)"),
            ("v=SCRAM-SHA-256$4096:s3", "v=(hidden)"),
            ("v=md50123456789abcdef0123456789abcdef", "v=(hidden)"),
        ];
        for (word, shown) in cases {
            assert_eq!(without_secrets(word), shown);
        }
    }

    #[test]
    fn other_words_stay_as_they_are() {
        let words = "key=5 passes=3 tokens=é bypass=on password_encryption=md5 passfile=/p \
                     postgres://u@h:5432/db = ' @://";
        words.split(' ').for_each(|word| assert_eq!(without_secrets(word), word));
    }

    #[test]
    fn a_definition_keeps_its_name() {
        let pairs = |pairs: [(&str, &str); 2]| pairs.map(|(a, b)| (a.to_owned(), b.to_owned()));
        assert_eq!(
            definitions_without_secrets(&pairs([("pw", "s3"), ("sum", "a=b")])),
            pairs([("pw", HIDDEN), ("sum", "a=b")])
        );
    }
}
