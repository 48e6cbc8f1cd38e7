//! The connection service file.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::options::{self, Options};
use super::{Environment, SettingsError};

/// Where Debian's, the RPMs' and a source build's libpq look when PGSYSCONFDIR is unset.
const SYSTEM_DIRECTORIES: [&str; 3] =
    ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/usr/local/pgsql/etc"];

/// Adds the values of service `name` that `options` lacks.
pub(super) fn apply(
    name: &str,
    environment: &Environment,
    options: &mut Options,
) -> Result<(), SettingsError> {
    let named = environment.get("PGSERVICEFILE")?.map(PathBuf::from);
    let personal = named.clone().or_else(|| environment.in_home(".pg_service.conf"));
    let directories =
        environment.get("PGSYSCONFDIR")?.map_or(SYSTEM_DIRECTORIES.into(), |it| vec![it]);
    let system = directories.into_iter().map(|it| Path::new(it).join("pg_service.conf"));
    for path in personal.into_iter().chain(system) {
        let text = match fs::read(&path) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error)
                if error.kind() == io::ErrorKind::NotFound && named != Some(path.clone()) =>
            {
                continue;
            }
            Err(error) => return Err(SettingsError::ServiceFile { path, error }),
        };
        if apply_section(&text, name, options)
            .map_err(|(line, problem)| SettingsError::ServiceLine { path, line, problem })?
        {
            return Ok(());
        }
    }
    Err(SettingsError::UnknownService(name.into()))
}

/// Whether the section exists. An error has the line's number, never its text.
fn apply_section(
    text: &str,
    name: &str,
    options: &mut Options,
) -> Result<bool, (usize, &'static str)> {
    let header = format!("[{name}]");
    let mut lines = text.lines().map(str::trim_ascii).zip(1..);
    if !lines.any(|(line, _)| line.starts_with(&header)) {
        return Ok(false);
    }
    for (line, number) in lines.take_while(|(line, _)| !line.starts_with('[')) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if line.starts_with("ldap") {
            return Err((number, "LDAP lookups are not supported"));
        }
        let pair = line.split_once('=').filter(|_| !line.contains('\0'));
        match pair.and_then(|(name, value)| Some((options::keyword(name)?, value))) {
            Some(("service", _)) => return Err((number, "a service cannot name another")),
            Some((keyword, value)) => options.set_if_absent(keyword, value),
            None => {
                return Err((number, "expected a known keyword=value, without spaces at \"=\""));
            }
        }
    }
    Ok(true)
}
