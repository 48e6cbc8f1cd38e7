//! The list of hosts, each with its port and password.

use std::ffi::OsStr;
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::options::Options;
use super::password::PasswordFile;
use super::{Environment, Password, SettingsError};
use crate::record::Warning;

const DEFAULT_PORT: u16 = 5432;
/// libpq is built with one of these: the first by Linux distributions, the second by everyone else.
const DEFAULT_SOCKET_DIRECTORIES: [&str; 2] = ["/var/run/postgresql", "/tmp"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostSpec {
    /// A name, an address, a socket directory, or empty.
    pub name: String,
    /// `hostaddr`, which takes the place of looking `name` up.
    pub address: Option<IpAddr>,
    pub port: u16,
    pub password: Option<Password>,
    /// Where the password was read, if from a file.
    pub password_file: Option<PathBuf>,
}

impl HostSpec {
    /// Where to look for a Unix socket; `None` for TCP.
    pub fn socket_directories(&self) -> Option<Vec<&str>> {
        match &*self.name {
            _ if self.address.is_some() => None,
            "" => Some(DEFAULT_SOCKET_DIRECTORIES.into()),
            name => name.starts_with(['/', '@']).then(|| vec![name]),
        }
    }

    fn password_in(&self, file: &PasswordFile, database: &OsStr, user: &OsStr) -> Option<Password> {
        let address = self.address.map(|address| address.to_string());
        let names = match (&*self.name, &address) {
            ("", Some(address)) => vec![&**address],
            ("", None) => vec!["localhost"],
            (name, _) if DEFAULT_SOCKET_DIRECTORIES.contains(&name) => vec![name, "localhost"],
            (name, _) => vec![name],
        };
        file.find(&names, self.port, database.as_bytes(), user.as_bytes())
    }
}

pub(super) fn resolve(
    options: &Options,
    environment: &Environment,
    database: &OsStr,
    user: &OsStr,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<HostSpec>, SettingsError> {
    let list = |keyword| options.get(keyword).map_or(vec![], |list| list.split(',').collect());
    let (names, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let hosts = if addresses.is_empty() { names.len().max(1) } else { addresses.len() };
    if !names.is_empty() && names.len() != hosts {
        return Err(SettingsError::Conflict("host and hostaddr must list equally many hosts"));
    }
    if ports.len() > 1 && ports.len() != hosts {
        return Err(SettingsError::Conflict("give one port, or one for each host"));
    }
    let password = options.raw("password").and_then(|password| Password::new(password.as_bytes()));
    let path = options.raw("passfile").map(PathBuf::from).or(environment.in_home(".pgpass"));
    let path = path.filter(|_| password.is_none());
    let file = path.as_ref().map(|path| PasswordFile::read(path, warnings)).unwrap_or_default();
    let host = |index: usize| {
        let mut host = HostSpec {
            name: names.get(index).copied().unwrap_or("").to_owned(),
            address: parse_address(addresses.get(index).unwrap_or(&""))?,
            port: parse_port(ports.get(index).or(ports.first()).unwrap_or(&""))?,
            password: password.clone(),
            password_file: password.as_ref().and(options.password_file.clone()),
        };
        if let Some(found) = host.password_in(&file, database, user) {
            (host.password, host.password_file) = (Some(found), path.clone());
        }
        Ok(host)
    };
    (0..hosts).map(host).collect()
}

fn parse_address(text: &str) -> Result<Option<IpAddr>, SettingsError> {
    let address = (!text.is_empty()).then(|| text.parse()).transpose();
    address.map_err(|_| SettingsError::invalid("hostaddr", text, "a numeric IPv4 or IPv6 address"))
}

fn parse_port(text: &str) -> Result<u16, SettingsError> {
    let port = if text.is_empty() { Some(DEFAULT_PORT) } else { text.trim().parse().ok() };
    port.filter(|&port| port != 0)
        .ok_or_else(|| SettingsError::invalid("port", text, "a number from 1 to 65535"))
}
