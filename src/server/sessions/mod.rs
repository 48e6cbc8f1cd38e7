//! Sessions that are set up like the clients', for the work that is done on their behalf.
//!
//! Such a session has the clients' role, search path and other settings. It differs from theirs
//! in two ways: what `--on-connect` writes is rolled back, and the timeouts and the read-only
//! mode that were given for the load do not apply.

mod on_connect;
mod pooler;
pub mod settings;
mod state;

use std::sync::OnceLock;
use std::time::Duration;

use rawbench_protocol::backend::SqlState;

use self::on_connect::Failure;
use self::pooler::Pooling;
pub use self::state::SessionState;
use crate::connect::{ConnectError, Connector, Session, SessionError};
use crate::record::Software;
use crate::script;

/// The settings that would get in the way of the work, each with the first version that has it.
/// A value of 0 turns any of them off.
const LIMITS: [(&str, u32); 6] = [
    ("statement_timeout", 0),
    ("lock_timeout", 90_300),
    ("default_transaction_read_only", 0),
    ("idle_in_transaction_session_timeout", 90_600),
    ("idle_session_timeout", 140_000),
    ("transaction_timeout", 170_000),
];

/// What `SET` answers to a misspelt name.
const UNDEFINED_OBJECT: SqlState = SqlState(*b"42704");
/// What `SET ROLE` answers if the role does not exist, or if the user may not take it.
const ROLE_REFUSED: [SqlState; 2] = [SqlState(*b"22023"), SqlState(*b"42501")];

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Session(#[from] SessionError),
    #[error("--on-connect failed: {0}")]
    OnConnect(SessionError),
    #[error("--on-connect failed: it cannot COPY from or to the client")]
    OnConnectCopies,
    #[error(
        "--on-connect cannot be used behind a pooler in transaction mode, where it would reach \
         only some transactions, and stay in effect for other clients; connect to the server \
         directly or through a pool in session mode, or use ALTER ROLE ... SET, or SET LOCAL in \
         the script"
    )]
    TransactionPooler,
}

/// How the clients of one server set up their sessions.
#[derive(Debug, Clone, Default)]
pub struct Sessions {
    /// With the variables filled in.
    on_connect: Vec<String>,
    /// Those of [`LIMITS`] that `--set` gives.
    limits: Vec<&'static str>,
    pooling: OnceLock<Pooling>,
}

/// Opens sessions like the clients' for work beside the load. They print nothing, and go on after
/// Ctrl-C.
#[derive(Debug, Clone)]
pub struct SideSessions {
    sessions: Sessions,
    connector: Connector,
}

impl SideSessions {
    pub fn new(sessions: Sessions, connector: Connector) -> Self {
        Self { sessions, connector: connector.uninterruptible() }
    }

    /// `timeout` bounds each statement.
    pub fn open(&self, application_name: &str, timeout: Duration) -> Result<Session, OpenError> {
        let connector = self.connector.with_application_name(application_name);
        let mut session = self.sessions.without_limits(&connector).session()?;
        session.set_quiet(true);
        session.set_timeout(Some(timeout));
        self.sessions.set_up(&mut session, &connector)?;
        Ok(session)
    }
}

impl Sessions {
    /// `settings` are those of `--set`, which the server or the connector already has.
    pub fn new(on_connect: Vec<String>, settings: &[(String, String)]) -> Self {
        let is_given = |limit: &&str| settings.iter().any(|it| it.0.eq_ignore_ascii_case(limit));
        let limits = LIMITS.into_iter().map(|(limit, _)| limit).filter(is_given).collect();
        Self { on_connect, limits, pooling: OnceLock::new() }
    }

    /// The session tells the user when it waits for a lock.
    pub fn open(&self, connector: &Connector) -> Result<Session, OpenError> {
        let mut session = self.without_limits(connector).session()?;
        if session.backend().software == Software::Null {
            return Ok(session);
        }
        session.report_lock_waits();
        self.set_up(&mut session, connector)?;
        Ok(session)
    }

    fn set_up(&self, session: &mut Session, connector: &Connector) -> Result<(), OpenError> {
        if !self.on_connect.is_empty() {
            self.check_pooling(session, connector)?;
            let commands: Vec<_> = self.on_connect.iter().map(String::as_str).collect();
            on_connect::apply(session, &commands)?;
        }
        Ok(())
    }

    /// What `--on-connect` makes of a session in a database that has yet to be set up. A
    /// statement that fails there may need what the set-up creates, and is left out.
    pub fn preview(&self, connector: &Connector) -> Result<SessionState, OpenError> {
        let mut statements: Vec<_> =
            self.on_connect.iter().flat_map(|sql| script::split_sql(sql)).collect();
        let (mut omitted, mut role_error) = (Vec::new(), None);
        loop {
            let mut session = self.without_limits(connector).session()?;
            if self.on_connect.is_empty() {
                return Ok(SessionState::default());
            }
            session.report_lock_waits();
            let is_pooled = self.check_pooling(&mut session, connector)? != Pooling::None;
            match on_connect::apply(&mut session, &statements) {
                Ok(()) => {
                    let state = SessionState::read(&mut session, &statements)?;
                    session.close();
                    return Ok(SessionState { omitted, role_error, is_pooled, ..state });
                }
                // No set-up mends a typing error, and going on might act in the wrong schema.
                Err(Failure::Rejected { index, error })
                    if ![SqlState::SYNTAX_ERROR, UNDEFINED_OBJECT].contains(&error.code) =>
                {
                    if state::sets_role(statements.remove(index))
                        && ROLE_REFUSED.contains(&error.code)
                    {
                        role_error = Some(error.clone());
                    }
                    omitted.push(error);
                    session.close();
                }
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    /// The same server, for sessions that are free of the limits that `--set` gave.
    pub fn without_limits(&self, connector: &Connector) -> Connector {
        let lift = |connector: Connector, limit: &&str| connector.with_setting(limit, "0");
        self.limits.iter().fold(connector.clone(), lift)
    }

    fn check_pooling(
        &self,
        session: &mut Session,
        connector: &Connector,
    ) -> Result<Pooling, OpenError> {
        let pooling = match self.pooling.get() {
            Some(&known) => known,
            None => pooler::detect(session, connector)?,
        };
        match *self.pooling.get_or_init(|| pooling) {
            Pooling::Transaction => Err(OpenError::TransactionPooler),
            pooling => Ok(pooling),
        }
    }
}
