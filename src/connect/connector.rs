//! Everything needed to open connections without blocking.

use std::fmt;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::endpoint::Endpoint;
use super::scram_keys::ScramKeyCache;
use super::settings::{Environment, Password, Settings, SslMode};
use super::{CancelKey, ConnectError, Session, Target, cancel, prompt, tls};
use crate::caller::Caller;

/// A server to connect to. Files, DNS and the TLS configuration were dealt with when it was made.
#[derive(Clone)]
pub struct Connector {
    pub(super) shared: Arc<ConnectorState>,
    application_name: Arc<str>,
}

pub(super) struct ConnectorState {
    pub(super) settings: Settings,
    /// The addresses of each host.
    pub(super) hosts: Vec<Vec<Arc<Endpoint>>>,
    /// `None` if TLS will never be tried.
    pub(super) tls: Option<tls::TlsClient>,
    pub(super) scram_keys: ScramKeyCache,
    pub(super) caller: Caller,
    prompted: Mutex<bool>,
    typed_password: OnceLock<Password>,
}

impl Connector {
    /// Completes `target` from the environment and the user's files.
    pub fn resolve(target: &Target, caller: &Caller) -> Result<Self, ConnectError> {
        let settings = Settings::resolve(target, &Environment::of_process())?;
        Self::new(settings, caller)
    }

    /// For a server that rawbench started: no TLS, and of the environment only the variables that
    /// configure a session, such as PGOPTIONS.
    pub fn local(target: &Target, caller: &Caller) -> Result<Self, ConnectError> {
        let settings = Settings::resolve(target, &Environment::of_process().session_only())?;
        Self::new(settings, caller)
    }

    fn new(settings: Settings, caller: &Caller) -> Result<Self, ConnectError> {
        settings.warnings.iter().for_each(|warning| caller.warn(warning.clone()));
        let hosts = settings.hosts.iter().map(|host| Endpoint::all_of(host, caller));
        let hosts = hosts.collect::<Result<Vec<_>, _>>()?;
        let over_tcp = hosts.iter().flatten().any(|endpoint| !endpoint.is_unix());
        let may_encrypt = over_tcp && settings.tls.mode != SslMode::Disable;
        let tls = if may_encrypt { tls::TlsClient::new(&settings.tls)? } else { None };
        let application_name =
            settings.application_name.as_deref().unwrap_or(caller.program()).into();
        let shared = ConnectorState {
            settings,
            hosts,
            tls,
            scram_keys: ScramKeyCache::default(),
            caller: caller.clone(),
            prompted: Mutex::new(false),
            typed_password: OnceLock::new(),
        };
        Ok(Self { shared: Arc::new(shared), application_name })
    }

    pub fn caller(&self) -> &Caller {
        &self.shared.caller
    }

    /// The same server under another `application_name`, whatever the user set.
    pub fn with_application_name(&self, name: &str) -> Self {
        Self { shared: self.shared.clone(), application_name: name.into() }
    }

    /// Sets PGHOST, PGPORT, PGUSER and PGDATABASE, so that `command` reaches the same server.
    pub fn export(&self, command: &mut Command) {
        let Settings { user, database, hosts, .. } = &self.shared.settings;
        let host = &hosts[0];
        command.env("PGHOST", &host.name).env("PGPORT", host.port.to_string());
        command.env("PGUSER", user).env("PGDATABASE", database);
    }

    /// Opens a blocking connection. If the server wants a password and none is known, asks the
    /// user, once for this connector and all its clones.
    pub fn session(&self) -> Result<Session, ConnectError> {
        match Session::open(self) {
            Err(error) if error.needs_password() && self.ask_password()? => Session::open(self),
            result => result,
        }
    }

    /// Asks the servers to cancel what these backends run, giving up after `patience` in all.
    pub fn cancel(&self, keys: &[CancelKey], patience: Duration) {
        // Nothing more can be done for a request that cannot be sent.
        let _ = cancel::send_all(&self.shared, keys, patience);
    }

    /// Whether there now is a typed password.
    fn ask_password(&self) -> Result<bool, ConnectError> {
        let ConnectorState { prompted, typed_password, caller, .. } = &*self.shared;
        let mut prompted = prompted.lock().unwrap_or_else(PoisonError::into_inner);
        if !std::mem::replace(&mut *prompted, true)
            && let Some(password) = prompt::ask(caller)?
        {
            typed_password.get_or_init(|| password);
        }
        Ok(typed_password.get().is_some())
    }

    pub(super) fn password_for<'a>(&'a self, endpoint: &'a Endpoint) -> Option<&'a Password> {
        endpoint.password.as_ref().or(self.shared.typed_password.get())
    }

    pub(super) fn startup_parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        let Settings { user, database, session, .. } = &self.shared.settings;
        [("user", &**user), ("database", database), ("application_name", &self.application_name)]
            .into_iter()
            .chain(session.iter().map(|(name, value)| (*name, &**value)))
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let endpoints: Vec<_> = self.shared.hosts.iter().flatten().map(|it| it.label()).collect();
        f.debug_struct("Connector")
            .field("endpoints", &endpoints)
            .field("user", &self.shared.settings.user)
            .field("database", &self.shared.settings.database)
            .finish_non_exhaustive()
    }
}
