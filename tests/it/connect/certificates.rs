//! Keys and certificates, made with openssl as people make them.

#![cfg(feature = "tls")]

use std::fs;

use tempfile::TempDir;

use crate::support::{Program, Server, ServerBuilder};

pub const ENCRYPTED: &str = "(select ssl from pg_stat_ssl where pid = pg_backend_pid())";
pub const EC: &str = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
pub const AUTHORITY: &str = "basicConstraints=critical,CA:TRUE";

/// A directory of `NAME.crt` and `NAME.key`.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn openssl(&self, args: &str) -> &Self {
        let program = Program::new("openssl").args(args.split_whitespace());
        program.current_dir(&self.0).run().assert_success();
        self
    }

    /// By openssl's defaults a CA, with its name only in the CN.
    pub fn self_signed(&self, name: &str, common_name: &str, options: &str) -> &Self {
        self.openssl(&format!(
            "req -x509 -nodes -days 2 -subj /CN={common_name} {options} \
             -out {name}.crt -keyout {name}.key"
        ))
    }

    /// Without `extensions`, OpenSSL before 3.2 makes it version 1.
    pub fn issue(&self, name: &str, common_name: &str, issuer: &str, extensions: &str) -> &Self {
        self.issue_for_days(name, common_name, issuer, extensions, 2)
    }

    pub fn issue_for_days(
        &self,
        name: &str,
        common_name: &str,
        issuer: &str,
        extensions: &str,
        days: i32,
    ) -> &Self {
        fs::write(self.0.path().join("extensions"), extensions).unwrap();
        let extend = if extensions.is_empty() { "" } else { "-extfile extensions" };
        self.openssl(&format!(
            "req -new -nodes {EC} -subj /CN={common_name} -out csr -keyout {name}.key"
        ))
        .openssl(&format!(
            "x509 -req -in csr -days {days} -CA {issuer}.crt -CAkey {issuer}.key \
                 -CAcreateserial {extend} -out {name}.crt"
        ))
    }

    /// One that presents `server.crt`.
    pub fn server(&self) -> ServerBuilder {
        let builder = Server::builder().tls().file("server.crt", self.read(&["server.crt"]));
        builder.file("server.key", self.read(&["server.key"]))
    }

    /// The files, joined.
    pub fn read(&self, names: &[&str]) -> Vec<u8> {
        names.iter().flat_map(|name| fs::read(self.0.path().join(name)).unwrap()).collect()
    }
}
