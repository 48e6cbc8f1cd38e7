use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use rawbench_protocol::backend::{Fields, column_names, column_values};
use rawbench_protocol::frontend::{self, cstr, message};

use super::backend::NullBackend;
use super::*;

const LOGIN: &[u8] = b"\0\0\0\x10\0\x03\0\0user\0u\0\0";

fn query(sql: &str) -> Vec<u8> {
    let mut out = Vec::new();
    frontend::query(&mut out, |out| out.extend_from_slice(sql.as_bytes()));
    out
}

fn parse(name: &str, sql: &str) -> Vec<u8> {
    let mut out = Vec::new();
    frontend::parse(&mut out, name, sql.as_bytes());
    out
}

fn bind_execute(name: &str) -> Vec<u8> {
    let mut out = Vec::new();
    message(&mut out, b'B', |out| {
        out.push(0);
        cstr(out, name.as_bytes());
        out.extend_from_slice(&[0; 6]);
    });
    message(&mut out, b'E', |out| out.extend_from_slice(&[0; 5]));
    out
}

fn sync() -> Vec<u8> {
    b"S\0\0\0\x04".into()
}

/// Each reply as its type and, in brackets, its gist.
fn transcript(mut replies: &[u8]) -> String {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned();
    let mut words = Vec::new();
    while let Some(&[tag, len @ ..]) = replies.first_chunk::<5>() {
        let body = &replies.split_off(..1 + u32::from_be_bytes(len) as usize).unwrap()[5..];
        let gist: Vec<_> = match tag {
            b'C' | b'Z' => vec![text(body)],
            b'E' => vec![Fields(body).code().to_string()],
            b'T' => column_names(body).map(|name| text(name.unwrap())).collect(),
            b'D' => column_values(body).map(|value| text(value.unwrap().unwrap_or(b"-"))).collect(),
            _ => vec![],
        };
        words.push(format!("{}[{}]", char::from(tag), gist.join(",")).replace("[]", ""));
    }
    words.join(" ")
}

fn logged_in() -> NullBackend {
    let mut backend = NullBackend::new(7);
    assert_eq!(backend.handle_input(LOGIN, &mut Vec::new()), LOGIN.len());
    backend
}

fn answer(requests: &[Vec<u8>]) -> (String, u64) {
    let (mut backend, mut replies) = (logged_in(), Vec::new());
    backend.handle_input(&requests.concat(), &mut replies);
    (transcript(&replies), backend.take_transactions())
}

#[test]
fn tags_status_and_count_follow_the_statements() {
    for (sql, replies, transactions) in [
        ("UPDATE t SET a = 1;", "C[UPDATE 1] Z[I]", 1),
        ("insert into t select 1; delete from t", "C[INSERT 0 1] C[DELETE 1] Z[I]", 1),
        ("begin isolation level serializable", "C[BEGIN] Z[T]", 0),
        (
            "begin; end; start transaction; abort",
            "C[BEGIN] C[COMMIT] C[START TRANSACTION] C[ROLLBACK] Z[I]",
            2,
        ),
        ("begin; savepoint s; rollback to s", "C[BEGIN] C[SAVEPOINT] C[ROLLBACK] Z[T]", 0),
        ("begin; commit and chain", "C[BEGIN] C[COMMIT] Z[T]", 1),
        ("begin; commit and no chain", "C[BEGIN] C[COMMIT] Z[I]", 1),
        ("create unlogged table t ()", "C[CREATE TABLE] Z[I]", 1),
        ("; -- begin", "I Z[I]", 1),
        (r"/* ; /* ; */ ; */ do $a$;$$;$a$ ';' e'\';' ;", "C[DO] Z[I]", 1),
        ("select count(*) from pgbench_branches", "T[count] D[7] C[SELECT 1] Z[I]", 0),
        ("vacuum pgbench_tellers; truncate pgbench_history", "C[VACUUM] C[TRUNCATE TABLE] Z[I]", 0),
    ] {
        assert_eq!(answer(&[query(sql)]), (replies.into(), transactions), "{sql}");
    }
}

#[test]
fn names_the_column_as_postgresql_would() {
    for (sql, name) in [
        ("SELECT abalance FROM pgbench_accounts WHERE aid = 5", "abalance"),
        ("select 1 as a, cast(2 as int) AS Total from t as u", "total"),
        ("select 1 as \"Mixed\"", "Mixed"),
        ("with c as (select 1 as inner) select max(c.x)::int from c", "max"),
        ("select 1", "?column?"),
    ] {
        assert_eq!(answer(&[query(sql)]).0, format!("T[{name}] D[1] C[SELECT 1] Z[I]"), "{sql}");
    }
}

#[test]
fn a_segment_is_one_transaction_and_preparing_is_none() {
    let update = || bind_execute("u");
    let requests = [parse("u", "update t"), sync(), update(), update(), sync(), sync()];
    assert_eq!(answer(&requests), ("1 Z[I] 2 C[UPDATE 1] 2 C[UPDATE 1] Z[I] Z[I]".into(), 1));
}

#[test]
fn an_error_skips_to_sync_and_fails_the_block() {
    let mut close = Vec::new();
    frontend::close_statement(&mut close, "s");
    let requests = [
        parse("s", "select 1"),
        close,
        query("begin"),
        bind_execute("s"),
        sync(),
        query("select 1"),
        query("commit"),
    ];
    let replies = "1 3 C[BEGIN] Z[T] E[26000] Z[E] E[25P02] Z[E] C[ROLLBACK] Z[I]";
    assert_eq!(answer(&requests), (replies.into(), 0));
}

#[test]
fn declines_encryption_and_newer_protocols() {
    let (ssl, gss) = (b"\0\0\0\x08\x04\xd2\x16\x2f", b"\0\0\0\x08\x04\xd2\x16\x30");
    let mut replies = Vec::new();
    let login = b"\0\0\0\x10\0\x03\0\x02user\0u\0\0";
    NullBackend::new(1).handle_input(&[&gss[..], ssl, login].concat(), &mut replies);
    let replies = transcript(replies.strip_prefix(b"NN").unwrap());
    assert!(replies.starts_with("v R S") && replies.ends_with("K Z[I]"), "{replies}");
}

#[test]
fn damaged_requests_get_the_same_replies_however_they_are_split() {
    let sound = [
        LOGIN.into(),
        query(r#"begin; select $1, $a$ $a$, e'\'' as "x" /* */ -- "#),
        parse("s", "copy t from stdin"),
        bind_execute("s"),
        b"d\0\0\0\x05xc\0\0\0\x04D\0\0\0\x07Ss\0".into(),
        sync(),
    ]
    .concat();
    for seed in 0..2000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut input = sound.clone();
        for _ in 0..rng.usize(..4) {
            input[rng.usize(..sound.len())] = rng.choice(*b"\0\x01\xff$'\"/*;(BDEPQS").unwrap();
        }
        let (mut whole, mut pieces) = (Vec::new(), Vec::new());
        NullBackend::new(1).handle_input(&input, &mut whole);
        let (mut backend, mut handled) = (NullBackend::new(1), 0);
        for end in (0..input.len()).step_by(rng.usize(1..9)).chain([input.len()]) {
            handled += backend.handle_input(&input[handled..end], &mut pieces);
        }
        assert_eq!(whole, pieces, "seed {seed}");
    }
}

fn connect(server: &NullServer) -> UnixStream {
    let stream = UnixStream::connect(server.endpoint()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

/// Says that nothing more is coming, and takes what is still owed.
fn finish(mut stream: &UnixStream) -> Vec<u8> {
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let mut replies = Vec::new();
    stream.read_to_end(&mut replies).unwrap();
    replies
}

#[test]
fn a_client_that_does_not_read_is_held_back_and_loses_nothing() {
    for delay in [Duration::ZERO, Duration::from_micros(200)] {
        let server = NullServer::start(&NullOptions { delay, ..NullOptions::default() }).unwrap();
        let mut flood = connect(&server);
        flood.write_all(&[LOGIN.into(), parse("s", "select 1")].concat()).unwrap();
        flood.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
        let request = [bind_execute("s"), sync()].concat();
        let batch = request.repeat(1000);
        let mut sent = 0;
        while let Ok(len) = flood.write(&batch[sent % batch.len()..]) {
            sent += len;
            assert!(sent < 64 << 20, "the server keeps reading");
        }

        let mut other = connect(&server);
        other.write_all(&[LOGIN.into(), query("update t")].concat()).unwrap();
        assert!(transcript(&finish(&other)).ends_with("C[UPDATE 1] Z[I]"));

        let whole_requests = sent / request.len();
        let replies = finish(&flood);
        let ready = replies.windows(6).filter(|window| window == b"Z\0\0\0\x05I").count();
        assert_eq!(ready, 1 + whole_requests);
        assert_eq!(server.stats().transactions, 1 + whole_requests as u64);
    }
}

#[test]
fn delays_overlap() {
    let delay = Duration::from_millis(200);
    let server = NullServer::start(&NullOptions { delay, ..NullOptions::default() }).unwrap();
    let (mut client, started) = (connect(&server), Instant::now());
    client.write_all(LOGIN).unwrap();
    let requests = 200;
    for _ in 0..requests {
        client.write_all(&query("update t")).unwrap();
        thread::sleep(Duration::from_micros(100));
    }
    let last_sent = Instant::now();
    client.write_all(&query("delete from t")).unwrap();
    assert!(transcript(&finish(&client)).ends_with("C[DELETE 1] Z[I]"));
    assert!(last_sent.elapsed() >= delay);
    assert!(started.elapsed() < delay * requests / 2);
}

#[test]
fn takes_over_an_abandoned_socket_but_not_a_live_one() {
    let dir = tempfile::tempdir_in(scratch::FALLBACK_PARENT).unwrap();
    let listen = Listen::Unix { dir: dir.path().into(), port: 1 };
    let options = NullOptions { listen, ..NullOptions::default() };
    let path = dir.path().join(".s.PGSQL.1");
    let abandoned = socket2::Socket::new(socket2::Domain::UNIX, socket2::Type::STREAM, None);
    abandoned.unwrap().bind(&socket2::SockAddr::unix(&path).unwrap()).unwrap();

    let server = NullServer::start(&options).unwrap();
    assert!(matches!(NullServer::start(&options), Err(NullError::Listen { .. })));
    connect(&server);
    drop(server);
    assert!(!path.exists());
}
