//! What the cases run against. Each starts when a case first needs it.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::process::Command;

use rawbench::connect::Target;

use crate::common::support::{Database, Server, pg18_bindir};
use crate::common::{NullServer, Transport, cpus};
use crate::contest::Arena;

/// The commit of the last release.
const RELEASE: &str = "27aaa1d";

pub struct Bench {
    rounds: usize,
    seconds: usize,
    release: Option<PathBuf>,
    null: LazyCell<NullServer>,
    pub postgres: LazyCell<(Database, Server)>,
}

impl Bench {
    pub fn new(rounds: usize, seconds: usize, release: Option<PathBuf>) -> Self {
        let null: fn() -> _ = || NullServer::start(Transport::Unix, &[cpus().1]);
        let postgres: fn() -> _ = || start_postgres(&[cpus().1]);
        Self {
            rounds,
            seconds,
            release,
            null: LazyCell::new(null),
            postgres: LazyCell::new(postgres),
        }
    }

    pub fn against(&self, target: Target) -> Arena {
        Arena { target, rounds: self.rounds, seconds: self.seconds }
    }

    pub fn null(&self) -> Arena {
        self.against(self.null.target.clone())
    }

    pub fn postgres(&self) -> Arena {
        self.against(self.postgres.0.target())
    }

    /// The last release's binary, which is built from the repository's history unless it was given.
    pub fn release(&self) -> PathBuf {
        self.release.clone().unwrap_or_else(|| {
            let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(RELEASE);
            let script = "mkdir -p \"$1\" && git archive \"$0\" | tar -xC \"$1\" && cd \"$1\" && \
                          cargo build --release --locked --target-dir target";
            assert!(
                Command::new("sh")
                    .args(["-c", script, RELEASE])
                    .arg(&dir)
                    .status()
                    .unwrap()
                    .success()
            );
            dir.join("target/release/rawbench")
        })
    }
}

pub fn start_postgres(cpus: &[usize]) -> (Database, Server) {
    let builder = Server::builder().bindir(pg18_bindir()).cpus(cpus).set("shared_buffers", "1GB");
    let hba = "local all all trust\nhost all all 127.0.0.1/32 trust";
    let server =
        builder.set("max_wal_size", "8GB").set("max_connections", "400").tls().hba(hba).start();
    let database = server.database().init(NullServer::SCALE.parse().unwrap());
    database.execute("vacuum analyze");
    database.execute("checkpoint");
    database.rawbench(["--prewarm", "-S", "-t", "1"]).run().assert_success();
    (database, server)
}
