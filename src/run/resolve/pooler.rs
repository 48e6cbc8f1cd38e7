//! Finds out whether a connection's prepared statements stay with it.

use std::ops::ControlFlow;
use std::time::Duration;

use rawbench_protocol::backend::SqlState;
use rawbench_protocol::{Binds, Style, Template, frontend};

use crate::connect::{Connector, Session, SessionError};

/// A pooler in session mode may have no server for a second client.
const NEIGHBOUR_PATIENCE: Duration = Duration::from_secs(1);
const ROUNDS: usize = 3;

/// Whether a statement prepared on one connection goes missing there, or turns up on another.
pub(super) fn loses_statements(
    session: &mut Session,
    connector: &Connector,
) -> Result<bool, SessionError> {
    // A pooler invents the process id that it gives at the login.
    let pid = session.backend().pid;
    if session.query("SELECT pg_catalog.pg_backend_pid()")? == [[Some(pid.to_string())]] {
        return Ok(false);
    }
    let name = format!("rawbench_{}_{pid}", std::process::id());
    let [mut prepare, mut run, mut close] = [const { Vec::new() }; 3];
    frontend::parse(&mut prepare, &name, b"SELECT");
    Template::new(Binds::Named(&name), 0, Style::Lean).encode(
        &mut run,
        &[(); 0],
        |_, _| false,
        false,
    );
    frontend::close_statement(&mut close, &name);

    send(session, &[&prepare])?;
    let mut neighbour = connector.session().ok();
    neighbour.iter_mut().for_each(|it| it.set_timeout(Some(NEIGHBOUR_PATIENCE)));
    // Poolers hand out the server used last, or each in turn. Twice covers a pool of two.
    let mut goes_astray = || {
        let clashes = |it: &mut Session| {
            fails_with(send(it, &[&prepare, &close]), SqlState::DUPLICATE_PREPARED_STATEMENT)
        };
        neighbour.as_mut().is_some_and(|it| clashes(it) || clashes(it))
            || fails_with(send(session, &[&run]), SqlState::INVALID_SQL_STATEMENT_NAME)
    };
    let is_lost = (0..ROUNDS).any(|_| goes_astray());
    // If this reaches another server, the name that is left behind is in nobody's way.
    let _ = send(session, &[&close]);
    Ok(is_lost)
}

fn send(session: &mut Session, messages: &[&[u8]]) -> Result<(), SessionError> {
    let mut requests = messages.concat();
    frontend::sync(&mut requests);
    session.exchange(&requests, &mut |_| ControlFlow::Continue(()))
}

fn fails_with(outcome: Result<(), SessionError>, code: SqlState) -> bool {
    outcome.is_err_and(|error| error.code() == Some(code))
}
