use std::net::TcpListener;
use std::sync::LazyLock;

use rawbench::caller::Caller;
use rawbench::connect::{Connector, Target};

use super::{Client, SECRET, setting, socket_directory};
use crate::support::{Server, free_port, pgbench, rawbench};

static PRIMARY: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::builder().tcp().set("cluster_name", "primary").start();
    let setup = server.database();
    for name in ["string", "flag", "service", "variable"] {
        setup.execute(&format!("create user {name}"));
    }
    setup.execute("create database variable template template0");
    server
});

static STANDBY: LazyLock<Server> = LazyLock::new(|| {
    Server::builder().tcp().set("cluster_name", "standby").file("standby.signal", "").start()
});

fn client() -> Client {
    Client::of(&PRIMARY)
}

fn ports(ports: &[u16]) -> String {
    let hosts = vec!["127.0.0.1"; ports.len()].join(",");
    let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
    format!("host={hosts} port={}", ports.join(","))
}

#[test]
fn a_string_beats_flags_which_beat_the_service_which_beats_variables() {
    let client = client().env("PGUSER", "variable").file(".pg_service.conf", "[s]\nuser=service\n");
    client.connects("postgres", "user = 'variable'").connects("service=s", "user = 'service'");
    (client.env("PGSERVICE", "s").flag("-U", "flag"))
        .connects("postgres", "user = 'flag'")
        .connects("user=string", "user = 'string'");
}

#[test]
fn looks_for_a_service_in_the_personal_file_and_then_the_system_one() {
    (client().env("PGSERVICEFILE", "mine").env("PGSYSCONFDIR", "etc"))
        .file("mine", "# note\n[a]\n  user=flag\nuser=string\n[bad]\nuser = flag\n")
        .file("etc/pg_service.conf", "[a]\nuser=variable\n[b]\nuser=service\n")
        .connects("service=a", "user = 'flag'")
        .connects("service=b", "user = 'service'")
        .fails("service=bad", "line 6")
        .fails("service=c", "definition of service \"c\" not found");
}

#[test]
fn a_home_that_cannot_be_entered_does_not_hide_the_systems_services() {
    // Unlike permissions, a file in place of the directory stops root too.
    (client().env("HOME", "plain-file").env("PGSYSCONFDIR", "etc").file("plain-file", ""))
        .file("etc/pg_service.conf", "[b]\nuser=service\n")
        .connects("service=b", "user = 'service'");
}

#[test]
fn picks_the_database_as_pgbench_does() {
    let target = Target { user: Some("variable".into()), ..PRIMARY.target() };
    for (database, expected) in [(None, "variable"), (Some("dbname=postgres"), "postgres")] {
        let args = ["-n", "-t", "1", "-U", "flag"];
        for program in [pgbench(args), rawbench(args)] {
            let program = program.against(&target).env_remove("PGDATABASE");
            let program = database.into_iter().fold(program, |it, name| it.env("PGDATABASE", name));
            let script = format!("select 1 / (current_database() = '{expected}')::int");
            program.script(script).run().assert_success();
        }
    }
}

#[test]
fn understands_uris() {
    let (port, socket) = (PRIMARY.port(), socket_directory(&PRIMARY));
    let on_socket = "inet_client_addr() is null";
    client()
        .connects(
            &format!("postgresql://flag@localhost:{port}/variable"),
            "current_catalog = 'variable'",
        )
        .connects(&format!("postgres://{}", socket.replace('/', "%2F")), on_socket)
        .connects(&format!("postgres:///postgres?host={socket}"), on_socket)
        .connects(&format!("postgres://[::1]:{},127.0.0.1:{port}", free_port()), "true")
        .connects("postgres://?application_name=a+b%20c", &setting("application_name", "a+b c"))
        .fails("postgres://?ssl=true", if cfg!(feature = "tls") { "support SSL" } else { "TLS" })
        .fails(&format!("postgres://flag:{SECRET}%zz@127.0.0.1"), "invalid connection string");
}

#[test]
fn passes_session_settings_on() {
    (client()
        .env("PGTZ", "Asia/Tokyo")
        .env("PGAPPNAME", "mine")
        .env("PGOPTIONS", "-c work_mem=7MB"))
    .connects("", &setting("timezone", "Asia/Tokyo"))
    .connects("", &setting("application_name", "mine"))
    .connects("", &setting("work_mem", "7MB"))
    .connects(r"options='-c search_path=a,\\ b'", &setting("search_path", "a, b"))
    .connects("client_encoding=latin1", &setting("client_encoding", "LATIN1"))
    .connects(
        "host=unused.invalid hostaddr=127.0.0.1 keepalives_idle=9 tcp_user_timeout=9000",
        "true",
    )
    .fails("options='-c nonsense=1'", "unrecognized configuration parameter")
    .fails("dbname=absent", "database \"absent\" does not exist");
}

#[test]
fn passes_over_hosts_that_are_absent_or_silent_but_not_one_that_refuses() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (silent, primary) = (silent.local_addr().unwrap().port(), PRIMARY.port());
    client()
        .connects(&ports(&[free_port(), primary]), "true")
        .connects(&format!("{} connect_timeout=2", ports(&[silent, primary])), "true")
        .fails(&format!("{} user=flag", ports(&[STANDBY.port(), primary])), "does not exist")
        .fails(&ports(&[free_port(), free_port()]), "is the server running")
        .fails("host=127.0.0.1,127.0.0.1,127.0.0.1 port=1,2", "one for each host");
}

#[test]
fn target_session_attrs_chooses_among_hosts() {
    let (primary, standby) = (PRIMARY.port(), STANDBY.port());
    let conninfo = |order: &[u16], kind| format!("{} target_session_attrs={kind}", ports(order));
    let (is_primary, is_standby) = ("not pg_is_in_recovery()", "pg_is_in_recovery()");
    client()
        .connects(&conninfo(&[standby, primary], "any"), is_standby)
        .connects(&conninfo(&[standby, primary], "read-write"), is_primary)
        .connects(&conninfo(&[standby, primary], "primary"), is_primary)
        .connects(&conninfo(&[primary, standby], "read-only"), is_standby)
        .connects(&conninfo(&[primary, standby], "prefer-standby"), is_standby)
        .connects(&conninfo(&[primary], "prefer-standby"), is_primary)
        .fails(&conninfo(&[primary], "standby"), "server is not in hot standby mode");
}

#[test]
fn load_balancing_reaches_every_host() {
    let hosts = ports(&[PRIMARY.port(), STANDBY.port()]);
    let dbname = Some(format!("{hosts} user=postgres load_balance_hosts=random"));
    let connector = Connector::local(&Target { dbname, ..Target::default() }, &Caller::default());
    let connector = connector.unwrap();
    let endpoint = || connector.session().unwrap().backend().endpoint.clone();
    let first = endpoint();
    assert!((0..64).any(|_| endpoint() != first));
}

#[test]
fn refuses_security_settings_that_it_cannot_honour() {
    for setting in ["gssencmode=require", "sslcrl=list.pem", "min_protocol_version=3.2"] {
        client().refuses(setting, "rawbench does not support");
    }
    client().fails("sslmode=''", "invalid sslmode").fails("sslmod=require", "no option \"sslmod\"");
}
