//! Under the name `pgbench`, the bytes sent to the server are pgbench's.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::{Arena, MODES, Ran, scripted, words};
use crate::support::{Database, Program, pg18_bindir};

/// Passes one connection on, and returns what the client sent.
fn relay(mut client: &UnixStream, mut server: &UnixStream) -> String {
    thread::scope(|scope| {
        scope.spawn(move || io::copy(&mut server, &mut client));
        let (mut sent, mut buffer) = (Vec::new(), [0; 4096]);
        while let Ok(len @ 1..) = client.read(&mut buffer) {
            sent.extend_from_slice(&buffer[..len]);
            let _ = server.write_all(&buffer[..len]);
        }
        let _ = server.shutdown(Shutdown::Both);
        sent.escape_ascii().to_string()
    })
}

/// The run, and what it sent on each connection after the setup connection.
fn record(arena: &Arena, program: Program) -> (Ran, Vec<String>) {
    let (target, dir) = (arena.db.target(), tempfile::tempdir().unwrap());
    let name = format!(".s.PGSQL.{}", target.port.as_ref().unwrap());
    let upstream = &Path::new(target.host.as_ref().unwrap()).join(&name);
    let listener = UnixListener::bind(dir.path().join(&name)).unwrap();
    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        let proxy = scope.spawn(|| {
            let clients = listener.incoming().take_while(|_| !has_ended.load(Ordering::SeqCst));
            let relays = clients.map(|client| {
                scope
                    .spawn(move || relay(&client.unwrap(), &UnixStream::connect(upstream).unwrap()))
            });
            let relays: Vec<_> = relays.collect();
            relays.into_iter().skip(1).map(|relay| relay.join().unwrap()).collect::<Vec<_>>()
        });
        let run = || arena.run(program.against(&target).env("PGHOST", dir.path()));
        let ran = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
        has_ended.store(true, Ordering::SeqCst);
        UnixStream::connect(dir.path().join(&name)).unwrap();
        let mut sent = proxy.join().unwrap();
        sent.sort();
        (ran.unwrap(), sent)
    })
}

#[test]
fn a_link_named_pgbench_sends_and_prints_what_pgbench_does() {
    let arena = Arena::on(Database::with_tables(1));
    let dir = tempfile::tempdir().unwrap();
    let link = dir.path().join("pgbench");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rawbench"), &link).unwrap();
    let cases = [
        ("-c 2", ""),
        ("-N -S -b tpcb@2", ""),
        ("-S -C -t 2", ""),
        (
            "-t 2",
            "-- note\n select 1 as a,\n 2 \\; \\gset\n;/* c */;\\set n null\nselect :a::int, :n::text",
        ),
        ("-t 2", "select 1 as a \\gset\n\\if :a = 2\nselect 2;\n\\endif\nselect :a, :a::int + 1"),
        ("--max-tries 2", "\\set x random(1, 99)\nbegin; select :x; select flaky(2); end"),
        ("", "begin; select flaky(3, '40P01'); end"),
        (
            "-t 4 --max-tries 3",
            "\\startpipeline\nbegin; select flaky(3);\n\\syncpipeline\n\\if false\nselect 2;\n\
             \\endif\nend;\n\\endpipeline",
        ),
        ("-t 4 --max-tries 3", "\\startpipeline\nbegin; select flaky(3); end;\n\\endpipeline"),
    ];
    for (options, script) in cases {
        for mode in MODES {
            let options = format!("--random-seed 1 -M {mode} {options}");
            let [(expected, sent), (actual, resent)] =
                [pg18_bindir().join("pgbench"), link.clone()].map(|path| {
                    record(&arena, scripted(Program::new(path).args(words(&options)), script))
                });
            arena.expect_same(script, &expected, &actual, Ran::everything);
            assert!(!sent.is_empty(), "{}", expected.output);
            if sent != resent {
                let text = format!("======== {options}\n{script}\n{sent:#?}\n{resent:#?}");
                arena.mismatches.borrow_mut().push(text);
            }
        }
    }
}
