//! What the process's surroundings contribute, as a value that tests can make up.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use nix::unistd::{Uid, User};

use super::SettingsError;

const LOCALE_VARIABLES: [&str; 3] = ["LC_ALL", "LC_CTYPE", "LANG"];
const SESSION_VARIABLES: [&str; 5] =
    ["PGOPTIONS", "PGCLIENTENCODING", "PGDATESTYLE", "PGTZ", "PGGEQO"];

#[derive(Default)]
pub struct Environment {
    pub(super) variables: HashMap<OsString, OsString>,
    pub(super) home: Option<PathBuf>,
    pub(super) os_user: Option<String>,
}

impl Environment {
    pub fn of_process() -> Self {
        let account = User::from_uid(Uid::effective()).ok().flatten();
        let (os_user, account_home) = account.map(|user| (user.name, user.dir)).unzip();
        let home = std::env::var_os("HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        Self { variables: std::env::vars_os().collect(), home: home.or(account_home), os_user }
    }

    /// Keeps what configures a session, and nothing that finds or secures a server.
    pub fn session_only(mut self) -> Self {
        let kept = || SESSION_VARIABLES.iter().chain(&LOCALE_VARIABLES);
        self.variables.retain(|name, _| kept().any(|kept| name == kept));
        self.variables.insert("PGSSLMODE".into(), "disable".into());
        Self { home: None, ..self }
    }

    /// An empty variable counts as unset.
    pub(super) fn raw(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(|value| &**value).filter(|it| !it.is_empty())
    }

    pub(super) fn get(&self, name: &'static str) -> Result<Option<&str>, SettingsError> {
        self.raw(name).map(|value| value.to_str().ok_or(SettingsError::NotUtf8(name))).transpose()
    }

    pub(super) fn in_home(&self, path: &str) -> Option<PathBuf> {
        self.home.as_ref().map(|home| home.join(path))
    }

    /// The locale's character set. The server knows the usual spellings.
    pub(super) fn locale_encoding(&self) -> &str {
        let locale = LOCALE_VARIABLES.into_iter().find_map(|name| self.get(name).ok().flatten());
        locale.and_then(|locale| locale.split(['.', '@']).nth(1)).unwrap_or("SQL_ASCII")
    }
}
