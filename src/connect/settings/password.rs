//! Passwords, and the password file.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs, mem};

use crate::connect::os_error::os_words;
use crate::record::{Warning, WarningCode};
use crate::text;

/// Bytes that no message shows.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(Arc<[u8]>);

impl Password {
    /// An empty password is no password.
    pub fn new(bytes: impl AsRef<[u8]>) -> Option<Self> {
        Some(bytes.as_ref()).filter(|bytes| !bytes.is_empty()).map(|bytes| Self(bytes.into()))
    }

    pub fn expose(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}

/// Lines of `host:port:database:user:password`.
#[derive(Default)]
pub(super) struct PasswordFile(pub(super) Vec<u8>);

impl PasswordFile {
    /// As in libpq, a file that cannot be used counts as empty.
    pub(super) fn read(path: &Path, warnings: &mut Vec<Warning>) -> Self {
        let Ok(metadata) = fs::metadata(path) else { return Self::default() };
        let problem = if !metadata.is_file() {
            "is not a plain file".into()
        } else if metadata.permissions().mode() & 0o077 != 0 {
            "has group or world access; permissions should be u=rw (0600) or less".into()
        } else {
            match text::read(path) {
                Ok(text) => return Self(text),
                Err(error) => format!("cannot be read: {}", os_words(&error)),
            }
        };
        let text = format!("password file \"{}\" {problem}", path.display());
        warnings.push(Warning::new(WarningCode::PasswordFileIgnored, text));
        Self::default()
    }

    /// The first line that matches. `hosts` are the names of one host.
    pub(super) fn find(
        &self,
        hosts: &[&str],
        port: u16,
        database: &[u8],
        user: &[u8],
    ) -> Option<Password> {
        let port = port.to_string();
        let hosts: Vec<_> = hosts.iter().map(|host| host.as_bytes()).collect();
        let wanted = [&hosts[..], &[port.as_bytes()], &[database], &[user]];
        let lines = self.0.split(|&byte| byte == b'\n').filter(|line| !line.starts_with(b"#"));
        let fields = lines.map(|line| fields(line.strip_suffix(b"\r").unwrap_or(line)));
        let mut complete = fields.filter(|fields| fields.len() > wanted.len());
        let found =
            complete.find(|fields| fields.iter().zip(wanted).all(|(it, to)| it.matches(to)))?;
        Password::new(&found[wanted.len()].text)
    }
}

#[derive(Default)]
struct Field {
    text: Vec<u8>,
    escaped: bool,
}

impl Field {
    fn matches(&self, names: &[&[u8]]) -> bool {
        (self.text == b"*" && !self.escaped) || names.contains(&&self.text[..])
    }
}

fn fields(line: &[u8]) -> Vec<Field> {
    let (mut fields, mut field) = (Vec::new(), Field::default());
    let mut bytes = line.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b':' => fields.push(mem::take(&mut field)),
            b'\\' => {
                field.escaped = true;
                field.text.push(bytes.next().unwrap_or(b'\\'));
            }
            byte => field.text.push(byte),
        }
    }
    fields.push(field);
    fields
}
