//! Which certificates are trusted.

#![cfg(feature = "tls")]

use std::fs;

use super::certificates::{AUTHORITY, Certificates, EC, ENCRYPTED};
use super::{Client, SECRET};
use crate::support::Server;

/// Makes a certificate version 3, which webpki takes. Version 1 is followed by hand.
const NAMED: &str = "subjectAltName=DNS:localhost";

/// A server whose certificate is replaced between cases.
struct Showcase {
    server: Server,
    made: Certificates,
}

impl Showcase {
    fn new() -> Self {
        let made = Certificates::new();
        made.self_signed("server", "localhost", EC).self_signed("root", "root", EC);
        let server = made.server().hba("host all all 127.0.0.1/32 scram-sha-256").start();
        server.database().execute(&format!(
            "set password_encryption = 'scram-sha-256'; alter user postgres password '{SECRET}'"
        ));
        Self { server, made }
    }

    /// Serves `chain` with `server.key`, for a client that trusts `roots` and checks everything.
    fn serve(&mut self, chain: &[&str], roots: &[&str]) -> Client {
        fs::write(self.server.path("server.crt"), self.made.read(chain)).unwrap();
        fs::write(self.server.path("server.key"), self.made.read(&["server.key"])).unwrap();
        self.server.restart();
        (Client::of(&self.server).file(".postgresql/root.crt", self.made.read(roots)))
            .env("PGHOST", "localhost")
            .env("PGHOSTADDR", "127.0.0.1")
            .env("PGPASSWORD", SECRET)
            .env("PGSSLMODE", "verify-full")
            .env("PGCHANNELBINDING", "require")
    }
}

#[test]
fn accepts_the_self_signed_certificates_that_people_make() {
    let mut showcase = Showcase::new();
    for options in [
        "-newkey rsa:2048",
        "-key server.key -sha1",
        "-key server.key -sha512",
        "-key server.key -sha384 -sigopt rsa_padding_mode:pss",
        "-newkey ec -pkeyopt ec_paramgen_curve:secp384r1 -sha384",
        "-key server.key -sha512",
    ] {
        showcase.made.self_signed("server", "localhost", options);
        (showcase.serve(&["server.crt"], &["server.crt"]))
            .connects("", ENCRYPTED)
            .connects("ssl_max_protocol_version=TLSv1.2", ENCRYPTED);
    }
    showcase.made.self_signed("server", "localhost", "-newkey ed25519");
    showcase.serve(&["server.crt"], &["server.crt"]).connects("channel_binding=disable", ENCRYPTED);
}

#[test]
fn alternative_names_replace_the_common_name() {
    let mut showcase = Showcase::new();
    showcase.made.issue("server", "localhost", "root", "subjectAltName=DNS:*.db.test,IP:127.0.0.1");
    (showcase.serve(&["server.crt"], &["root.crt"]))
        .connects("host=one.db.test", ENCRYPTED)
        .connects("host=127.0.0.1", ENCRYPTED)
        .fails("host=two.one.db.test", "does not match")
        .fails("host=localhost", "does not match");
}

#[test]
fn follows_a_chain_only_through_authorities() {
    let mut showcase = Showcase::new();
    let chain = ["server.crt", "middle.crt"];
    showcase.made.issue("middle", "middle", "root", AUTHORITY).issue(
        "server",
        "localhost",
        "middle",
        "",
    );
    (showcase.serve(&chain, &["root.crt"]).file("middle.crt", showcase.made.read(&["middle.crt"])))
        .connects("", ENCRYPTED)
        .fails("sslrootcert=middle.crt", "trusted root");
    for extensions in
        ["", "basicConstraints=CA:FALSE", "basicConstraints=CA:TRUE\nkeyUsage=cRLSign"]
    {
        showcase.made.issue("middle", "middle", "root", extensions).issue(
            "server",
            "localhost",
            "middle",
            "",
        );
        showcase.serve(&chain, &["root.crt"]).fails("", "may not issue");
    }
    (showcase.made.issue("upper", "upper", "root", &format!("{AUTHORITY},pathlen:0")))
        .issue("middle", "middle", "upper", AUTHORITY)
        .issue("server", "localhost", "middle", "");
    showcase
        .serve(&["server.crt", "middle.crt", "upper.crt"], &["root.crt"])
        .fails("", "may not issue");
}

#[test]
fn distrusts_expired_misused_and_forged_certificates() {
    let mut showcase = Showcase::new();
    for (extensions, days, reason) in [
        ("", 0, "has expired"),
        ("extendedKeyUsage=clientAuth", 2, "not meant for servers"),
        ("nsCertType=client", 2, "not meant for servers"),
        ("keyUsage=cRLSign", 2, "not meant for servers"),
        ("proxyCertInfo=language:id-ppl-anyLanguage", 2, "proxy certificate"),
        ("1.2.3.4=critical,ASN1:NULL", 2, "critical extension"),
    ] {
        showcase.made.issue_for_days("server", "localhost", "root", extensions, days);
        let client = showcase.serve(&["server.crt"], &["root.crt"]);
        if days == 0 {
            // It is valid for the second in which it was made.
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        client.fails("", reason);
    }
    showcase.made.self_signed("namesake", "root", EC).issue("server", "localhost", "namesake", "");
    showcase.serve(&["server.crt", "namesake.crt"], &["root.crt"]).fails("", "trusted root");
}

#[test]
fn checks_ecdsa_with_sha_512_on_every_curve() {
    let mut showcase = Showcase::new();
    for (curve, hash) in [
        ("prime256v1", "sha512"),
        ("secp384r1", "sha512"),
        ("secp521r1", "sha512"),
        ("secp521r1", "sha256"),
    ] {
        let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:{curve}");
        let request =
            format!("{key} -{hash} -addext basicConstraints=CA:FALSE -CA root.crt -CAkey root.key");
        (showcase.made.self_signed("root", "root", &key).self_signed(
            "server",
            "localhost",
            &request,
        ))
        .self_signed("namesake", "root", &key);
        (showcase
            .serve(&["server.crt"], &["root.crt"])
            .file("namesake", showcase.made.read(&["namesake.crt"])))
        .connects("", ENCRYPTED)
        .fails("sslrootcert=namesake", "trusted root");
    }
}

#[test]
fn reads_a_root_file_as_openssl_writes_and_editors_save_it() {
    let mut showcase = Showcase::new();
    for extensions in ["", NAMED] {
        (showcase.made.issue("server", "localhost", "root", extensions))
            .openssl("x509 -in root.crt -trustout -setalias ours -out aliased")
            .openssl("x509 -in root.crt -addtrust serverAuth -out trusted")
            .openssl("x509 -in root.crt -addtrust clientAuth -out elsewhere")
            .openssl("x509 -in root.crt -addreject serverAuth -out rejected");
        let client = showcase.serve(&["server.crt"], &["root.crt"]);
        let read = |names: &[&str]| showcase.made.read(names);
        (client.file("marked", [&b"\xEF\xBB\xBF"[..], &read(&["root.crt"])].concat()))
            .file("aliased", read(&["aliased"]))
            .file("trusted", read(&["trusted"]))
            .file("elsewhere", read(&["elsewhere"]))
            .file("both", read(&["rejected", "root.crt"]))
            .connects("sslrootcert=marked", ENCRYPTED)
            .connects("sslrootcert=aliased", ENCRYPTED)
            .connects("sslrootcert=trusted", ENCRYPTED)
            .fails("sslrootcert=elsewhere", "not to be trusted")
            .fails("sslrootcert=both", "not to be trusted");
    }
}

#[test]
fn accepts_critical_policies_and_a_change_of_key_under_a_path_length() {
    let mut showcase = Showcase::new();
    let identifiers = "subjectKeyIdentifier=hash\nauthorityKeyIdentifier=keyid";
    let policies = "certificatePolicies=critical,1.2.3\ninhibitAnyPolicy=critical,0\n\
                    policyConstraints=critical,requireExplicitPolicy:0";
    let chain = ["server.crt", "renewed.crt", "middle.crt"];
    for first in [format!("{AUTHORITY}\n{policies}"), format!("{AUTHORITY},pathlen:0")] {
        (showcase.made.issue("middle", "middle", "root", &format!("{first}\n{identifiers}")))
            .issue("renewed", "middle", "middle", &format!("{AUTHORITY}\n{identifiers}"))
            .issue("server", "localhost", "renewed", &format!("{NAMED}\n{identifiers}"));
        showcase.serve(&chain, &["root.crt"]).connects("", ENCRYPTED);
    }
}

#[test]
fn holds_a_server_to_its_issuers_name_constraints() {
    let mut showcase = Showcase::new();
    let constraints = format!("{AUTHORITY}\nnameConstraints=critical,permitted;DNS:db.test");
    showcase.made.issue("middle", "middle", "root", &constraints);
    let mut serve = |name: &str, extensions: &str| {
        showcase.made.issue("server", name, "middle", extensions);
        showcase.serve(&["server.crt", "middle.crt"], &["root.crt"]).env("PGHOST", name)
    };
    serve("one.db.test", "subjectAltName=DNS:one.db.test").connects("", ENCRYPTED);
    serve("other.test", "subjectAltName=DNS:other.test").fails("", "NameConstraintViolation");
    serve("other.test", "basicConstraints=CA:FALSE").fails("", "name constraints");
}

#[test]
fn a_self_signed_certificate_must_be_the_very_one_in_the_root_file() {
    let mut showcase = Showcase::new();
    showcase.made.openssl("x509 -in server.crt -out original.crt");
    for options in
        ["-key server.key", "-key server.key -config /dev/null -addext basicConstraints=CA:FALSE"]
    {
        showcase.made.self_signed("server", "localhost", options);
        showcase.serve(&["server.crt"], &["original.crt"]).fails("", "trusted root");
        showcase.serve(&["server.crt"], &["server.crt"]).connects("", ENCRYPTED);
    }
}
