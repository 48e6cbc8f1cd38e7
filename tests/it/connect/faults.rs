//! Scripted peers that go wrong during the login.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;

use mio::{Events, Poll, Token};
use rawbench::connect::{ConnectError, Connector, Dial, DialStatus, Target};
use rawbench_protocol::backend::SqlState;
use socket2::{Domain, SockAddr, Socket, Type};

use super::session;

const WELCOME: &[u8] = b"R\0\0\0\x08\0\0\0\0K\0\0\0\x0c\0\0\0\x07keysZ\0\0\0\x05I";

fn connector(conninfo: String) -> Connector {
    let dbname = Some(format!("user=u {conninfo}"));
    session::connector(&Target { dbname, ..Target::default() })
}

fn read_opening(peer: &mut impl Read) {
    let mut length = [0; 4];
    peer.read_exact(&mut length).unwrap();
    peer.read_exact(&mut vec![0; u32::from_be_bytes(length) as usize - 4]).unwrap();
}

/// The error from a peer that answers the first message with `reply` and has no more to say.
fn error_from(settings: &str, reply: &[u8]) -> ConnectError {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let reply = reply.to_vec();
    thread::spawn(move || {
        let (mut peer, _) = listener.accept().unwrap();
        read_opening(&mut peer);
        peer.write_all(&reply).unwrap();
        let _ = peer.shutdown(Shutdown::Write);
        let _ = peer.read_to_end(&mut Vec::new());
    });
    let error =
        connector(format!("host=127.0.0.1 port={port} {settings}")).session().err().unwrap();
    let line = error.to_string();
    assert!(
        line.contains(&format!("\"127.0.0.1\", port {port}")) && !line.contains('\n'),
        "{line}"
    );
    error
}

#[test]
fn each_fault_gets_one_line_that_names_it() {
    let cases: [(&[u8], &str); 10] = [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "not PostgreSQL"),
        (b"SSH-2.0-OpenSSH_9.2\r\n", "not PostgreSQL"),
        (b"R\x7f\xff\xff\xff", "not PostgreSQL"),
        (b"Z\0\0\0\x05I", "not PostgreSQL"),
        (b"", "closed the connection during login"),
        (b"R\0\0\0\x08\0\0\0\0", "closed the connection during login"),
        (b"R\0\0\0\x08\0\0", "in the middle of a message"),
        (b"R\0\0\0\x08\0\0\0\0S\x7f\xff\xff\xff", "impossible length"),
        (b"R\0\0\0\x08\0\0\0\x07", "GSSAPI authentication, which is not supported"),
        (b"E\0\0\0\x17SFATAL\0Mno\0Hlater\0\0", "FATAL:  no HINT:  later"),
    ];
    for (reply, expected) in cases {
        let line = error_from("", reply).to_string();
        assert!(line.contains(expected), "{}: {line}", reply.escape_ascii());
    }
}

#[test]
fn an_error_keeps_the_servers_code() {
    let error = error_from("", b"E\0\0\0\x12C53300\0Mfull\0\0");
    assert_eq!(error.code(), Some(SqlState::TOO_MANY_CONNECTIONS));
}

#[cfg(feature = "tls")]
#[test]
fn believes_nothing_that_precedes_the_handshake() {
    let cases: [(&[u8], &str); 5] = [
        (b"E\0\0\0\x0dMforged\0\0", "error response during the SSL exchange"),
        (&[b"S", WELCOME].concat(), "SSL error"),
        (b"S", "closed the connection during the SSL handshake"),
        (b"N", "does not support SSL"),
        (b"HTTP/1.1 400", "not PostgreSQL"),
    ];
    for (reply, expected) in cases {
        let line = error_from("sslmode=require", reply).to_string();
        assert!(line.contains(expected) && !line.contains("forged"), "{line}");
    }
}

#[test]
fn a_silent_peer_runs_into_the_timeout() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let error = connector(format!("host=127.0.0.1 port={port} connect_timeout=1")).session().err();
    assert!(error.unwrap().to_string().contains("timeout expired after 1 s"));
}

/// Elsewhere, a full queue looks like no server at all.
#[cfg(target_os = "linux")]
#[test]
fn waits_for_room_in_a_full_listen_queue() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join(".s.PGSQL.5432");
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None).unwrap();
    socket.bind(&SockAddr::unix(&path).unwrap()).unwrap();
    socket.listen(0).unwrap();
    let listener = UnixListener::from(socket);
    let _occupant = UnixStream::connect(&path).unwrap();

    let host = format!("host={}", dir.path().display());
    let error = connector(format!("{host} connect_timeout=1")).session().err().unwrap();
    assert!(error.to_string().contains("listen queue stayed full"), "{error}");

    let mut poll = Poll::new().unwrap();
    let mut dial = Dial::new(&connector(format!("{host} connect_timeout=0")));
    let first = dial.advance(poll.registry(), Token(0)).unwrap();
    assert!(matches!(first, DialStatus::Pending { wake_at: Some(_) }));
    let server = thread::spawn(move || {
        let mut peer = listener.incoming().nth(1).unwrap().unwrap();
        read_opening(&mut peer);
        WELCOME.iter().for_each(|&byte| peer.write_all(&[byte]).unwrap());
        peer
    });
    // Woken only as the dial asks, so that a lost wake-up shows.
    let connection = loop {
        match dial.advance(poll.registry(), Token(0)).unwrap() {
            DialStatus::Ready(connection) => break connection,
            DialStatus::Pending { wake_at } => {
                let timeout = wake_at.map(|at| at - std::time::Instant::now());
                poll.poll(&mut Events::with_capacity(1), timeout).unwrap();
            }
        }
    };
    assert_eq!(connection.backend.pid, 7);
    assert_eq!(connection.backend.peer_pid, Some(std::process::id() as i32));
    server.join().unwrap();
}
