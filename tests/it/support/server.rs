//! Real PostgreSQL clusters.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rawbench::caller::Caller;
use rawbench::connect::Target;
use rawbench::server::cluster::{Cluster, ClusterPlan};

use super::{Database, Program, test_bindir};

const CHEAP_SETTINGS: [(&str, &str); 4] = [
    ("fsync", "off"),
    ("full_page_writes", "off"),
    ("shared_buffers", "32MB"),
    ("autovacuum", "off"),
];

/// A loopback port that nothing listened on a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

/// A running cluster. Its superuser is `postgres`, and every login is trusted unless
/// `ServerBuilder::hba` says otherwise.
pub struct Server {
    cluster: Cluster,
}

impl Server {
    /// The cluster behind `Database::new`. It has no TCP port. Its watchdog removes
    /// it when the test binary exits.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Result<Server, String>> =
            LazyLock::new(|| Server::builder().set("max_connections", "400").try_start());
        SHARED.as_ref().unwrap_or_else(|error| panic!("{error}"))
    }

    /// A cluster for one test.
    pub fn builder() -> ServerBuilder {
        let plan = ClusterPlan { bindir: test_bindir(), ..ClusterPlan::default() };
        let builder = ServerBuilder { plan, hba: None, files: Vec::new(), tcp: false, tls: false };
        CHEAP_SETTINGS.into_iter().fold(builder, |builder, (name, value)| builder.set(name, value))
    }

    /// The database `postgres`, over the Unix socket.
    pub fn target(&self) -> Target {
        self.cluster.target()
    }

    pub fn port(&self) -> u16 {
        self.target().port.unwrap().parse().unwrap()
    }

    /// A new, empty database.
    pub fn database(&self) -> Database {
        Database::create(self.target())
    }

    /// A file in the data directory, such as `server.crt`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.cluster.datadir().join(name)
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Crashes the server: its clients lose their connections.
    pub fn kill(&mut self) {
        self.cluster.abort().unwrap();
    }

    /// A fast shutdown: its clients get a FATAL error.
    pub fn stop(&mut self) {
        self.cluster.stop().unwrap();
    }

    /// Starts it again at the same address.
    pub fn start(&mut self) {
        self.cluster.start().unwrap();
    }

    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }
}

#[must_use = "nothing happens before `start`"]
pub struct ServerBuilder {
    plan: ClusterPlan,
    hba: Option<String>,
    files: Vec<(String, Vec<u8>)>,
    tcp: bool,
    tls: bool,
}

impl ServerBuilder {
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.plan.settings.push((name.into(), value.into()));
        self
    }

    /// Other binaries than those under test.
    pub fn bindir(mut self, bindir: impl Into<PathBuf>) -> Self {
        self.plan.bindir = Some(bindir.into());
        self
    }

    pub fn cpus(mut self, cpus: &[usize]) -> Self {
        self.plan.cpus = Some(cpus.into());
        self
    }

    /// Also listens on 127.0.0.1, at `Server::port`.
    pub fn tcp(self) -> Self {
        Self { tcp: true, ..self }
    }

    /// The lines of pg_hba.conf, after one that trusts `postgres` on the Unix socket.
    pub fn hba(self, lines: &str) -> Self {
        Self { hba: Some(lines.into()), ..self }
    }

    /// Puts a file in the data directory, where relative paths in settings start.
    pub fn file(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.into(), bytes.into()));
        self
    }

    /// Offers TLS on loopback with `server.crt` and `server.key`: those given to `file`, or else
    /// a self-signed certificate for `localhost`.
    pub fn tls(self) -> Self {
        Self { tls: true, ..self.set("ssl", "on").tcp() }
    }

    #[track_caller]
    pub fn start(self) -> Server {
        self.try_start().unwrap_or_else(|error| panic!("{error}"))
    }

    fn try_start(mut self) -> Result<Server, String> {
        if self.tls && !self.files.iter().any(|(name, _)| name == "server.crt") {
            self.files.extend(self_signed_certificate());
        }
        let trust_all = "local all all trust\nhost all all 127.0.0.1/32 trust";
        let hba =
            format!("local all postgres trust\n{}\n", self.hba.as_deref().unwrap_or(trust_all));
        // Another test may take the port between our choosing it and the server binding it.
        let mut ports_left = 5;
        loop {
            match self.start_once(&hba) {
                Err(error) if ports_left > 0 && error.contains("could not bind") => ports_left -= 1,
                outcome => return outcome,
            }
        }
    }

    fn start_once(&self, hba: &str) -> Result<Server, String> {
        let mut plan = self.plan.clone();
        if self.tcp {
            let address =
                [("listen_addresses", "127.0.0.1".into()), ("port", free_port().to_string())];
            plan.settings.splice(..0, address.map(|(name, value)| (name.into(), value)));
        }
        let mut cluster = Cluster::create(&plan, &Caller::default()).map_err(|error| {
            format!("{error}\nscripts/test installs a server; RAWBENCH_TEST_BINDIR names another")
        })?;
        fs::write(cluster.hba_file(), hba).unwrap();
        for (name, bytes) in &self.files {
            install(cluster.datadir(), name, bytes);
        }
        cluster.start().map_err(|error| error.to_string())?;
        Ok(Server { cluster })
    }
}

/// The server accepts a key only if it is the owner's alone.
fn install(datadir: &Path, name: &str, bytes: &[u8]) {
    let (path, owner) = (datadir.join(name), datadir.metadata().unwrap());
    fs::write(&path, bytes).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    chown(&path, Some(owner.uid()), Some(owner.gid())).unwrap();
}

fn self_signed_certificate() -> [(String, Vec<u8>); 2] {
    let dir = tempfile::tempdir().unwrap();
    let request = "req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 \
                   -subj /CN=localhost -addext subjectAltName=DNS:localhost \
                   -out server.crt -keyout server.key";
    Program::new("openssl")
        .args(request.split_whitespace())
        .current_dir(&dir)
        .run()
        .assert_success();
    ["server.crt", "server.key"].map(|name| (name.into(), fs::read(dir.path().join(name)).unwrap()))
}
