//! The least that a select-only client can do: the system calls, and no statistics. Its CPU time
//! per transaction is the kernel's price.

use std::env;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use rawbench::time::since_epoch;
use rawbench_protocol::frontend;
use socket2::Socket;

const ROWS: u32 = 1_000_000;
/// Bind with one binary key, Execute and Sync.
const REQUEST: &[u8] =
    b"B\0\0\0\x17\0s\0\0\x01\0\x01\0\x01\0\0\0\x04key!\0\0E\0\0\0\x09\0\0\0\0\0S\0\0\0\x04";
const KEY_AT: usize = 18;

struct Connection {
    socket: Socket,
    /// The part of a message header seen so far, and the bytes of a body still to come.
    header: Vec<u8>,
    skip: usize,
    /// Replies that no new request has replaced yet.
    owed: usize,
}

impl Connection {
    fn open(buffer: &mut [u8]) -> Self {
        let variable = |name| env::var(name).unwrap();
        let (host, port) = (variable("PGHOST"), variable("PGPORT"));
        let socket = if host.starts_with('/') {
            UnixStream::connect(format!("{host}/.s.PGSQL.{port}")).unwrap().into()
        } else {
            let stream = TcpStream::connect(format!("{host}:{port}")).unwrap();
            stream.set_nodelay(true).unwrap();
            stream.into()
        };
        let (mut startup, mut prepare) = (Vec::new(), Vec::new());
        let (user, database) = (variable("PGUSER"), variable("PGDATABASE"));
        rawbench_protocol::startup::startup_message(
            &mut startup,
            [("user", &*user), ("database", &*database)],
        );
        frontend::parse(&mut prepare, "s", b"SELECT abalance FROM pgbench_accounts WHERE aid = $1");
        frontend::sync(&mut prepare);

        let mut connection = Self { socket, header: Vec::new(), skip: 0, owed: 0 };
        for request in [startup, prepare] {
            connection.socket.write_all(&request).unwrap();
            while connection.receive(buffer) == 0 {}
        }
        connection.socket.set_nonblocking(true).unwrap();
        connection
    }

    /// Reads until a read comes up short, and counts the ReadyForQuery messages.
    fn receive(&mut self, buffer: &mut [u8]) -> usize {
        let mut ready = 0;
        while let Ok(len) = self.socket.read(buffer) {
            assert!(len > 0, "the server closed the connection");
            ready += self.count_ready(&buffer[..len]);
            if len < buffer.len() {
                break;
            }
        }
        ready
    }

    fn count_ready(&mut self, bytes: &[u8]) -> usize {
        let (mut at, mut ready) = (self.skip, 0);
        while at < bytes.len() {
            let header: [u8; 5] = match bytes[at..].first_chunk() {
                Some(&header) if self.header.is_empty() => {
                    at += 5;
                    header
                }
                _ => {
                    self.header.push(bytes[at]);
                    at += 1;
                    let Ok(header) = self.header[..].try_into() else { continue };
                    self.header.clear();
                    header
                }
            };
            let [tag, length @ ..] = header;
            assert!(tag != b'E', "the server sent an error");
            ready += usize::from(tag == b'Z');
            at += u32::from_be_bytes(length) as usize - 4;
        }
        self.skip = at - bytes.len();
        ready
    }
}

/// Connects as the PG* variables say, prints pgbench's lines, and saves its window as rawbench
/// does. `wait` is `block`, `spin`, or the
/// microseconds to nap between polls. Only `block` refills a pipeline before it is half empty.
pub fn run(clients: usize, depth: usize, length: Duration, wait: &str) {
    rawbench::sys::thread::tighten_timer_slack();
    let timeout = Duration::from_millis(if wait == "spin" { 0 } else { 100 });
    let nap = wait.parse().ok().map(Duration::from_micros);
    let refill = if wait == "block" { 1 } else { depth.div_ceil(2) };
    let mut buffer = vec![0; 16 * 1024];
    let mut connections: Vec<_> = (0..clients).map(|_| Connection::open(&mut buffer)).collect();
    let (mut requests, mut rng) = (REQUEST.repeat(depth), fastrand::Rng::with_seed(1));
    let mut send = |connection: &Connection, count: usize| {
        let batch = &mut requests[..count * REQUEST.len()];
        for request in batch.chunks_exact_mut(REQUEST.len()) {
            request[KEY_AT..KEY_AT + 4].copy_from_slice(&rng.u32(1..=ROWS).to_be_bytes());
        }
        assert_eq!(connection.socket.send(batch).unwrap(), batch.len());
    };

    let (mut poll, mut events) = (Poll::new().unwrap(), Events::with_capacity(1024));
    let (started_at, started, mut done) = (since_epoch(), Instant::now(), 0);
    for (index, connection) in connections.iter().enumerate() {
        let fd = connection.socket.as_raw_fd();
        poll.registry().register(&mut SourceFd(&fd), Token(index), Interest::READABLE).unwrap();
        send(connection, depth);
    }
    while started.elapsed() < length {
        // Being stopped and continued interrupts a poll.
        if poll.poll(&mut events, Some(timeout)).is_err() {
            continue;
        }
        for event in &events {
            let connection = &mut connections[event.token().0];
            let ready = connection.receive(&mut buffer);
            (done, connection.owed) = (done + ready, connection.owed + ready);
            if connection.owed >= refill {
                send(connection, connection.owed);
                connection.owed = 0;
            }
        }
        if let Some(nap) = nap {
            std::thread::sleep(nap);
        }
    }
    let (started_at, elapsed_s) = (started_at.as_secs_f64(), started.elapsed().as_secs_f64());
    println!("number of transactions actually processed: {done}");
    println!("tps = {}", done as f64 / elapsed_s);
    let window = serde_json::json!({ "started_at": started_at, "elapsed_s": elapsed_s });
    std::fs::write("result.json", window.to_string()).unwrap();
}
