//! The connection service file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::options::{self, Options};
use super::{Environment, SettingsError};
use crate::text;

/// Where Debian's, the RPMs' and a source build's libpq look when PGSYSCONFDIR is unset.
const SYSTEM_DIRECTORIES: [&str; 3] =
    ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/usr/local/pgsql/etc"];

/// Adds the values of service `name` that `options` lacks.
pub(super) fn apply(
    name: &str,
    environment: &Environment,
    options: &mut Options,
) -> Result<(), SettingsError> {
    let named = environment.raw("PGSERVICEFILE").map(PathBuf::from);
    let personal = named.clone().or_else(|| environment.in_home(".pg_service.conf"));
    let directories =
        environment.get("PGSYSCONFDIR")?.map_or(SYSTEM_DIRECTORIES.into(), |it| vec![it]);
    let system = directories.into_iter().map(|it| Path::new(it).join("pg_service.conf"));
    for path in personal.into_iter().chain(system) {
        // As in libpq, a file that cannot even be seen, as under a closed HOME, is not there.
        if named.as_ref() != Some(&path) && !path.exists() {
            continue;
        }
        let text = match text::read(&path) {
            Ok(text) => text,
            Err(error) => return Err(SettingsError::ServiceFile { path, error }),
        };
        let had_password = options.contains("password");
        match apply_section(&text, name, options) {
            Ok(false) => {}
            Ok(true) => {
                let gave_password = !had_password && options.contains("password");
                options.password_file = gave_password.then_some(path);
                options.set("service", name);
                return Ok(());
            }
            Err((line, problem)) => return Err(SettingsError::ServiceLine { path, line, problem }),
        }
    }
    Err(SettingsError::UnknownService(name.into()))
}

/// Whether the section exists. An error has the line's number, never its text.
fn apply_section(
    text: &[u8],
    name: &str,
    options: &mut Options,
) -> Result<bool, (usize, &'static str)> {
    let header = format!("[{name}]");
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).zip(1..);
    if !lines.any(|(line, _)| line.starts_with(header.as_bytes())) {
        return Ok(false);
    }
    for (line, number) in lines.take_while(|(line, _)| !line.starts_with(b"[")) {
        if line.is_empty() || line.starts_with(b"#") {
            continue;
        }
        if line.starts_with(b"ldap") {
            return Err((number, "LDAP lookups are not supported"));
        }
        match keyword_and_value(line) {
            Some(("service", _)) => return Err((number, "a service cannot name another")),
            Some((keyword, value)) if options::takes(keyword, value) => {
                options.set_if_absent(keyword, value);
            }
            Some(_) => return Err((number, "the value is not valid UTF-8")),
            None => {
                return Err((number, "expected a known keyword=value, without spaces at \"=\""));
            }
        }
    }
    Ok(true)
}

fn keyword_and_value(line: &[u8]) -> Option<(&'static str, &OsStr)> {
    let mut parts = line.splitn(2, |&byte| byte == b'=');
    let keyword = options::keyword(str::from_utf8(parts.next()?).ok()?)?;
    Some((keyword, OsStr::from_bytes(parts.next().filter(|value| !value.contains(&0))?)))
}
