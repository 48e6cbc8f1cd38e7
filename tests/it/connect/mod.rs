//! Connecting, compared with psql on the same input.

mod authentication;
mod certificates;
mod conventions;
mod faults;
mod session;
mod tls;
mod trust;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::support::{Output, Program, Server, psql, rawbench};

/// Every test password contains this, and no output may.
const SECRET: &str = "hunter2";

/// A user's surroundings, in which psql and rawbench are run alike.
struct Client {
    home: TempDir,
    variables: Vec<(String, String)>,
    flags: Vec<String>,
}

impl Client {
    /// Its variables lead to `server` over loopback.
    fn of(server: &Server) -> Self {
        Self { home: tempfile::tempdir().unwrap(), variables: Vec::new(), flags: Vec::new() }
            .env("PGHOST", "127.0.0.1")
            .env("PGPORT", server.port())
            .env("PGUSER", "postgres")
            .env("PGDATABASE", "postgres")
    }

    fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    fn flag(mut self, name: &str, value: &str) -> Self {
        self.flags.extend([name.into(), value.into()]);
        self
    }

    /// Puts a private file in the home directory, which is also the working directory.
    fn file(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self.mode(name, 0o600)
    }

    fn mode(self, name: &str, mode: u32) -> Self {
        fs::set_permissions(self.home.path().join(name), PermissionsExt::from_mode(mode)).unwrap();
        self
    }

    /// Both connect, and find the SQL `condition` true.
    #[track_caller]
    fn connects(&self, conninfo: &str, condition: &str) -> &Self {
        self.psql(conninfo, condition).assert_success();
        self.rawbench(conninfo, condition).run().assert_success().assert_lacks(SECRET);
        self
    }

    /// Neither connects, and rawbench gives `reason` in one line.
    #[track_caller]
    fn fails(&self, conninfo: &str, reason: &str) -> &Self {
        self.psql(conninfo, "true").assert_code(2);
        self.refuses(conninfo, reason)
    }

    /// rawbench does not connect, whatever psql would do.
    #[track_caller]
    fn refuses(&self, conninfo: &str, reason: &str) -> &Self {
        let output = self.rawbench(conninfo, "true").run();
        output.assert_code(1).assert_stderr_has(reason).assert_lacks(SECRET);
        assert_eq!(output.stderr.lines().count(), 1, "{output}");
        self
    }

    fn psql(&self, conninfo: &str, condition: &str) -> Output {
        self.prepare(psql([""; 0]), conninfo, condition).run()
    }

    fn rawbench(&self, conninfo: &str, condition: &str) -> Program {
        self.prepare(rawbench(["-n", "-t", "1", "--json", "-"]), conninfo, condition)
    }

    fn prepare(&self, program: Program, conninfo: &str, condition: &str) -> Program {
        let home: &Path = self.home.path();
        let program = program.current_dir(home).env("HOME", home).args(&self.flags);
        let program = program.script(format!("select 1 / ({condition})::int;"));
        let program = if conninfo.is_empty() { program } else { program.args(["-d", conninfo]) };
        self.variables.iter().fold(program, |program, (name, value)| program.env(name, value))
    }
}

fn setting(name: &str, value: &str) -> String {
    format!("current_setting('{name}') = '{value}'")
}

fn socket_directory(server: &Server) -> String {
    server.target().host.unwrap()
}
