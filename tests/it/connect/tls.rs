#![cfg(feature = "tls")]

use std::sync::LazyLock;

use super::certificates::{Certificates, EC, ENCRYPTED};
use super::{Client, SECRET, session, socket_directory};
use crate::support::{Server, pg18_bindir};

const PLAIN: &str = "not (select ssl from pg_stat_ssl where pid = pg_backend_pid())";

/// The files outlive their directory, which a static would never remove.
struct Fixture {
    server: Server,
    files: Vec<(&'static str, Vec<u8>)>,
}

static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    let made = Certificates::new();
    made.self_signed("root", "root", EC)
        .self_signed("stranger", "holder", EC)
        .issue("server", "localhost", "root", "")
        .issue("holder", "holder", "root", "")
        .openssl(&format!("pkey -in holder.key -aes128 -passout pass:{SECRET} -out locked.key"))
        .openssl("pkey -in holder.key -outform der -out der.key");
    let hba = "hostssl all holder 127.0.0.1/32 cert\n\
               hostssl all encrypted 127.0.0.1/32 trust\n\
               hostnossl all plain 127.0.0.1/32 trust\n\
               host all scram 127.0.0.1/32 scram-sha-256\n\
               host all postgres 127.0.0.1/32 trust";
    let server = (made.server().hba(hba))
        .file("root.crt", made.read(&["root.crt"]))
        .set("ssl_ca_file", "root.crt")
        .start();
    server.database().execute(&format!(
        "create user holder; create user encrypted; create user plain;
         create user scram password '{SECRET}'"
    ));
    let names = [
        "root.crt",
        "stranger.crt",
        "stranger.key",
        "holder.crt",
        "holder.key",
        "locked.key",
        "der.key",
    ];
    Fixture { server, files: names.map(|name| (name, made.read(&[name]))).into() }
});

fn client() -> Client {
    let client = Client::of(&FIXTURE.server);
    FIXTURE.files.iter().fold(client, |client, (name, bytes)| client.file(name, bytes))
}

fn file(name: &str) -> &'static [u8] {
    &FIXTURE.files.iter().find(|(known, _)| *known == name).unwrap().1
}

#[test]
fn each_sslmode_encrypts_when_libpq_does() {
    client()
        .connects("", ENCRYPTED)
        .connects("sslmode=disable", PLAIN)
        .connects("sslmode=allow", PLAIN)
        .connects("sslmode=allow user=encrypted", ENCRYPTED)
        .connects("sslmode=prefer user=plain", PLAIN)
        .connects("sslmode=require", ENCRYPTED)
        .connects(&format!("sslmode=verify-full host={}", socket_directory(&FIXTURE.server)), PLAIN)
        .fails("sslmode=require user=plain", "pg_hba.conf")
        .fails("sslmode=disable user=encrypted", "pg_hba.conf");
}

#[test]
fn the_result_says_whether_tls_was_used() {
    for (conninfo, expected) in [("sslmode=prefer", true), ("sslmode=prefer user=plain", false)] {
        let run = client().rawbench(conninfo, "true").run();
        assert_eq!(run.json()["server"]["tls"], expected);
        assert_eq!(run.stderr.matches("without TLS, although").count(), usize::from(!expected));
    }
}

#[test]
fn verifies_the_chain_and_the_name_as_the_mode_asks() {
    client()
        .connects("sslmode=verify-ca sslrootcert=root.crt", ENCRYPTED)
        .connects("sslmode=verify-full sslrootcert=root.crt host=localhost", ENCRYPTED)
        .connects("sslmode=prefer sslrootcert=stranger.crt", PLAIN)
        .fails("sslmode=verify-full sslrootcert=root.crt", "does not match host name \"127.0.0.1\"")
        .fails("sslmode=verify-full sslrootcert=root.crt host='' hostaddr=127.0.0.1", "host name")
        .fails("sslmode=verify-ca sslrootcert=stranger.crt", "trusted root")
        .fails("sslmode=require sslrootcert=holder.key", "could not use root certificate file")
        .fails("sslmode=verify-ca", "root.crt\" does not exist");
    (client().file(".postgresql/root.crt", file("stranger.crt")))
        .fails("sslmode=require", "trusted root");
}

#[test]
fn system_roots_demand_full_verification() {
    client()
        .fails("sslrootcert=system host=localhost", "trusted root")
        .fails("sslrootcert=system sslmode=require", "needs sslmode=verify-full");
    client()
        .env("SSL_CERT_FILE", "root.crt")
        .connects("sslrootcert=system host=localhost", ENCRYPTED);
}

#[test]
fn presents_a_client_certificate() {
    let holder = || client().env("PGUSER", "holder").env("PGSSLMODE", "require");
    holder()
        .connects("sslcert=holder.crt sslkey=holder.key sslcertmode=require", ENCRYPTED)
        .connects("sslcert=holder.crt sslkey=der.key", ENCRYPTED)
        .fails("", "requires a valid client certificate")
        .fails("sslcert=holder.crt sslkey=stranger.key", "does not match the certificate")
        .fails("sslcert=stranger.crt sslkey=stranger.key", "see its log")
        .fails("user=postgres sslcertmode=require", "sslcertmode=require");
    let at_home = (holder().file(".postgresql/postgresql.crt", file("holder.crt")))
        .file(".postgresql/postgresql.key", file("holder.key"));
    at_home.connects("", ENCRYPTED).fails("sslcertmode=disable", "valid client certificate");
    at_home.mode(".postgresql/postgresql.key", 0o644).fails("", "group or world access");
}

#[test]
fn refuses_files_that_it_cannot_honour() {
    client().refuses(
        &format!("sslcert=holder.crt sslkey=locked.key sslpassword={SECRET}"),
        "encrypted",
    );
    client().file(".postgresql/root.crl", "").refuses("sslrootcert=root.crt", "revocation lists");
}

#[test]
fn negotiates_by_version() {
    let version = "(select version from pg_stat_ssl where pid = pg_backend_pid())";
    (client().env("PGSSLMODE", "require").env("PGPASSWORD", SECRET))
        .connects("", &format!("{version} = 'TLSv1.3'"))
        .connects("ssl_max_protocol_version=TLSv1.2", &format!("{version} = 'TLSv1.2'"))
        .connects("user=scram channel_binding=disable", ENCRYPTED)
        .fails("channel_binding=require", "channel binding");
}

#[test]
fn negotiates_directly() {
    let hba = "hostssl all all 127.0.0.1/32 scram-sha-256";
    let server = Server::builder().bindir(pg18_bindir()).tls().hba(hba).start();
    server.database().execute(&format!("alter user postgres password '{SECRET}'"));
    (Client::of(&server).env("PGSSLNEGOTIATION", "direct").env("PGPASSWORD", SECRET))
        .connects("sslmode=require channel_binding=require", ENCRYPTED)
        .fails("sslmode=prefer", "needs sslmode=require");
}

#[test]
fn a_session_moves_bulk_data_and_cancels_over_tls() {
    let database = FIXTURE.server.database();
    let mut target = database.tcp_target();
    target.dbname = Some(format!("dbname={} sslmode=require", database.name()));
    let connect = || session::connector(&target).session().unwrap();
    assert!(connect().backend().tls);
    session::moves_bulk_data(connect());
    session::cancels_at_the_timeout(connect(), &database);
}
