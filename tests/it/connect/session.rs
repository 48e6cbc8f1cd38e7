use std::time::Duration;

use rawbench::caller::Caller;
use rawbench::connect::{Connector, Session, SessionError, Target};
use rawbench_protocol::backend::SqlState;

use crate::support::{Database, eventually};

pub fn connector(target: &Target) -> Connector {
    Connector::local(target, &Caller::default()).unwrap()
}

pub fn moves_bulk_data(mut session: Session) {
    session.execute("create temp table t (line text)").unwrap();
    let mut chunks = 0;
    let fill = |chunk: &mut Vec<u8>| {
        chunk.extend(format!("{}\n", "x".repeat(999)).repeat(1000).bytes());
        chunks += 1;
        chunks < 8
    };
    session.copy_in("copy t from stdin", fill).unwrap();
    let rows = session.query("select string_agg(line, '') from t").unwrap();
    assert!(rows == [[Some("x".repeat(8 * 999_000))]]);
}

pub fn cancels_at_the_timeout(mut session: Session, database: &Database) {
    let running =
        format!("pg_stat_activity where pid = {} and state = 'active'", session.backend().pid);
    session.set_timeout(Some(Duration::from_secs(1)));
    assert!(matches!(session.execute("select pg_sleep(600)"), Err(SessionError::TimedOut(_))));
    assert!(matches!(session.execute("select 1"), Err(SessionError::Dead)));
    eventually("the cancellation", || (database.count(&running) == 0).then_some(()));
}

#[test]
fn a_session_moves_bulk_data_and_cancels() {
    let database = Database::new();
    moves_bulk_data(database.session());
    cancels_at_the_timeout(database.session(), &database);
}

#[test]
fn a_session_outlives_errors_but_not_fatal_ones() {
    let database = Database::new();
    let mut session = database.session();
    assert_eq!(session.execute("selec").unwrap_err().code(), Some(SqlState::SYNTAX_ERROR));
    session.execute("create table t (n int)").unwrap();
    let endless_nonsense = |chunk: &mut Vec<u8>| {
        chunk.extend(b"x\n".repeat(100_000));
        true
    };
    let error = session.copy_in("copy t from stdin", endless_nonsense).unwrap_err();
    assert_eq!(error.code(), Some(SqlState(*b"22P02")));
    assert!(session.execute("copy t from stdin").is_err());
    let rows = session.query("select 1; select 'a', null; reset all").unwrap();
    assert_eq!(rows, [[Some("a".to_owned()), None]]);
    let error = session.execute("select pg_terminate_backend(pg_backend_pid())").unwrap_err();
    assert_eq!(error.code(), Some(SqlState(*b"57P01")));
    assert!(matches!(session.execute("select 1"), Err(SessionError::Dead)));
}
