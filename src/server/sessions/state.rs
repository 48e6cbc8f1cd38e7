//! The role and the settings that `--on-connect` gave a session, to be given to another.

use rawbench_protocol::backend::Diagnostic;

use super::OpenError;
use crate::connect::{Connector, Session, SessionError};

/// `pg_settings` leaves these out. The first resets the second.
const IDENTITY: [&str; 2] = ["session_authorization", "role"];

#[derive(Debug, Clone, Default)]
pub struct SessionState {
    /// The identity comes last, since the role may lack the right to make the other settings.
    pub(super) settings: Vec<(String, String)>,
    /// The errors of the statements that were left out.
    pub omitted: Vec<Diagnostic>,
    /// That of one among them that was to choose the role.
    pub role_error: Option<Diagnostic>,
    pub(super) is_pooled: bool,
}

impl SessionState {
    /// `commands` are what the session has run. No catalog lists custom settings, such as
    /// `app.tenant`, so the server is asked about each of their words that could name one.
    pub(super) fn read(session: &mut Session, commands: &[&str]) -> Result<Self, SessionError> {
        let is_in_name = |it: char| it.is_alphanumeric() || "_$.".contains(it);
        let commands = commands.join(" ").replace('"', "");
        let words = commands.split(|it| !is_in_name(it)).filter(|word| word.contains('.'));
        let unlisted = words.chain(IDENTITY).collect::<Vec<_>>().join(" ");
        let rows = session.query(&format!(
            "select name, pg_catalog.current_setting(name, true) from ( \
                 select name, 0 from pg_catalog.pg_settings \
                 where source = 'session' and name !~ '^transaction_' \
                 union all \
                 select * from pg_catalog.unnest(pg_catalog.string_to_array({}, ' ')) \
                     with ordinality unlisted(name, place) \
                 where name not in (select name from pg_catalog.pg_settings) \
             ) settings(name, place) order by place",
            literal(&unlisted)
        ))?;
        let settings = rows.into_iter().filter_map(|row| match <[_; 2]>::try_from(row) {
            Ok([Some(name), Some(value)]) => Some((name, value)),
            _ => None,
        });
        Ok(Self { settings: settings.collect(), ..Self::default() })
    }

    /// The same settings, for the user who logs in.
    pub fn without_role(&self) -> Self {
        let mut state = self.clone();
        state.settings.retain(|(name, _)| !IDENTITY.contains(&name.as_str()));
        state
    }

    pub fn to_sql(&self) -> String {
        let set = |(name, value): &(String, String)| {
            format!("select pg_catalog.set_config({}, {}, false);\n", literal(name), literal(value))
        };
        self.settings.iter().map(set).collect()
    }

    /// A session in this state, which tells the user when it waits for a lock.
    pub fn open(&self, connector: &Connector) -> Result<Session, OpenError> {
        let mut session = connector.session()?;
        session.report_lock_waits();
        session.execute(&self.to_sql())?;
        Ok(session)
    }

    /// The same server, for sessions that start in this state. A pooler would refuse the login,
    /// so behind one they start as usual.
    pub fn at_login(&self, connector: &Connector) -> Connector {
        let settings = self.settings.iter().filter(|(name, _)| name != IDENTITY[0]);
        settings
            .filter(|_| !self.is_pooled)
            .fold(connector.clone(), |connector, (name, value)| connector.with_setting(name, value))
    }
}

/// Whether the statement is `SET ROLE`, or one of its other spellings.
pub(super) fn sets_role(sql: &str) -> bool {
    let sql = sql.to_ascii_lowercase();
    let words = sql.split(|it: char| !it.is_alphanumeric() && it != '_');
    let words = Vec::from_iter(words.filter(|word| !["", "session"].contains(word)));
    words.windows(2).any(|pair| {
        ["set", "set_config"].contains(&pair[0])
            && (IDENTITY.contains(&pair[1]) || pair[1] == "authorization")
    })
}

/// An escape string means the same whatever `standard_conforming_strings` is.
fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}
