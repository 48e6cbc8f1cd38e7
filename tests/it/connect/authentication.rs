use std::sync::LazyLock;

use super::{Client, SECRET, socket_directory};
use crate::support::Server;

/// Has a role for each method, named after it.
static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let hba = "host all postgres 127.0.0.1/32 trust\n\
               host all plain 127.0.0.1/32 password\n\
               host all md5,latin 127.0.0.1/32 md5\n\
               host all all 127.0.0.1/32 scram-sha-256\n\
               local all all scram-sha-256";
    let server = Server::builder().tcp().hba(hba).start();
    server.database().execute(&format!(
        "set password_encryption = 'scram-sha-256';
         create user plain password '{SECRET}';
         create user scram password '{SECRET}';
         create user odd password '{SECRET} :@/\\''';
         create user normalised password '{SECRET}\u{2168}';
         create user prohibited password '{SECRET}\u{2168}\u{7}';
         create user unassigned password '{SECRET}\u{2150}';
         create user directed password '\u{5d0}\u{fb1d}';
         set password_encryption = 'md5';
         create user md5 password '{SECRET}'"
    ));
    server
});

fn client() -> Client {
    Client::of(&SERVER)
}

#[test]
fn logs_in_by_each_method() {
    for user in ["plain", "md5", "scram"] {
        client()
            .connects(&format!("user={user} password={SECRET}"), &format!("user = '{user}'"))
            .fails(&format!("user={user} password=not{SECRET}"), "password authentication failed");
    }
}

#[test]
fn takes_any_characters_in_a_password() {
    client()
        .connects(&format!(r"user=odd password='{SECRET} :@/\\\''"), "true")
        .connects(&format!("postgres://odd:{SECRET}%20:%40%2F%5C'@"), "true")
        .connects(&format!("user=normalised password={SECRET}IX"), "true")
        .connects(&format!("user=normalised password={SECRET}\u{2168}"), "true")
        .connects(&format!("user=unassigned password={SECRET}\u{2150}"), "true")
        .connects("user=directed password=\u{5d0}\u{fb1d}", "true")
        .connects(&format!("user=prohibited password={SECRET}\u{2168}\u{7}"), "true");
}

#[test]
fn require_auth_limits_the_methods() {
    (client().env("PGPASSWORD", SECRET))
        .connects("user=scram require_auth=md5,scram-sha-256", "true")
        .connects("user=md5 require_auth=!password,!none", "true")
        .connects("require_auth=none", "true")
        .fails("user=plain require_auth=scram-sha-256", "\"password\", which require_auth forbids")
        .fails("require_auth=scram-sha-256", "\"none\", which require_auth forbids")
        .fails("require_auth=md5,!none", "invalid require_auth value")
        .fails("user=scram channel_binding=require", "does not offer channel binding");
}

#[test]
fn finds_the_password_in_the_password_file() {
    let (port, socket) = (SERVER.port(), socket_directory(&SERVER));
    let lines = format!(
        "# comment\n127.0.0.1:1:*:*:wrong\n127.0.0.1:{port}:postgres:scram:{SECRET}\n\
         *:*:*:odd:{SECRET} \\:@/\\\\'\nlocalhost:*:*:*:wrong\n{socket}:*:*:*:{SECRET}\n*:*:*:*:wrong"
    );
    let client = client().file(".pgpass", &lines).file("other", format!("*:*:*:*:{SECRET}"));
    client
        .connects("user=scram", "true")
        .connects("user=odd", "true")
        .connects(&format!("user=scram host={socket}"), "true")
        .connects("user=md5 passfile=other", "true")
        .fails("user=md5", "/.pgpass\"")
        .fails("user=scram password=wrong", "password authentication failed");
    let exposed = client.mode(".pgpass", 0o644);
    exposed.rawbench("", "true").run().assert_stderr_has("has group or world access");
}

#[test]
fn files_of_settings_keep_their_bytes_and_lose_a_byte_order_mark() {
    let secret = [SECRET.as_bytes(), b"\xE9"].concat();
    // The server hashes the bytes that it gets, and md5 lets them be given in SQL.
    let hex: String = secret.iter().map(|byte| format!("{byte:02x}")).collect();
    SERVER.database().execute(&format!(
        "do $$ begin execute format('create user latin password %L', \
         'md5' || md5('\\x{hex}'::bytea || 'latin')); end $$"
    ));
    let service =
        [b"[s]\r\nuser=latin\r\npassword=", &secret[..], b"\r\n[wrong]\nuser=latin\npassword=x"]
            .concat();
    (client().file(".pg_service.conf", &service))
        .connects("service=s", "true")
        .fails("service=wrong", ".pg_service.conf\"");
    let marked = |text: &[u8]| [b"\xEF\xBB\xBF", text].concat();
    let client = (client().file(".pg_service.conf", marked(&service)))
        .file(".pgpass", marked(&[b"*:*:*:*:", &secret[..]].concat()));
    for conninfo in ["service=s", "user=latin"] {
        client.rawbench(conninfo, "true").run().assert_success();
    }
}

/// setsid(1) takes the developer's terminal away, so that the prompt reads stdin.
#[cfg(target_os = "linux")]
#[test]
fn prompts_once_for_all_clients_and_only_if_the_server_asks() {
    let run = |user: &str, typed: &str| {
        let program = crate::support::Program::new("setsid").args([
            "-w",
            env!("CARGO_BIN_EXE_rawbench"),
            "-n",
            "-t",
            "1",
            "-c",
            "8",
            "-j",
            "2",
        ]);
        client().prepare(program, &format!("user={user}"), "true").stdin(typed).run()
    };
    for (user, prompts) in [("scram", 1), ("postgres", 0)] {
        let output = run(user, &format!("{SECRET}\n"));
        output.assert_success().assert_lacks(SECRET);
        assert_eq!(output.stderr.matches("Password: ").count(), prompts);
    }
    run("scram", "").assert_code(1).assert_stderr_has("no password supplied");
}

#[cfg(target_os = "linux")]
#[test]
fn requirepeer_checks_who_runs_the_server() {
    use std::os::unix::fs::MetadataExt;
    let uid = SERVER.path("").metadata().unwrap().uid();
    let owner = nix::unistd::User::from_uid(uid.into()).unwrap().unwrap().name;
    (client().env("PGHOST", socket_directory(&SERVER)))
        .connects(&format!("requirepeer={owner}"), "true")
        .fails("requirepeer=root", "does not run as \"root\"");
}
