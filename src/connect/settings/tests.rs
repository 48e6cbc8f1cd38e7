use super::conninfo;
use super::error::SyntaxError;
use super::password::PasswordFile;
use super::*;

const SECRET: &str = "hunter2";

fn environment(variables: &[(&str, &str)]) -> Environment {
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Environment { variables, home: None, os_user: Some("me".into()) }
}

fn target(dbname: &str) -> Target {
    Target { dbname: Some(dbname.into()), ..Target::default() }
}

#[test]
fn parses_pairs_and_uris() {
    for (text, expected) in [
        (" host = a\tport='1'user=b\\ c", r"host=a port=1 user='b c'"),
        (r"user='it\'s' host=a host=", r"host='' user='it\'s'"),
        ("requiressl=1", "sslmode=require"),
        ("postgres://", ""),
        ("postgresql://u:p@[::1]:5,h/d%20b?user=a@b&", "dbname='d b' host=::1,h port=5, user=a@b"),
        ("postgres://:7?ssl=true", "port=7 sslmode=require"),
    ] {
        assert_eq!(without_passwords(text), expected, "{text}");
    }
}

#[test]
fn no_mistake_near_a_password_shows_it() {
    for (text, expected) in [
        ("password=my hunter2", SyntaxError::MissingEquals),
        ("password=my hunter2=x", SyntaxError::UnknownHiddenOption),
        ("password='hunter2", SyntaxError::UnterminatedQuote),
        ("host= password=hunter2", SyntaxError::SwallowedSecret("host")),
        ("postgress://u:hunter2@h/d?a=b", SyntaxError::Scheme),
        ("postgres://u:hunter2/x@h", SyntaxError::StrayAt),
        ("postgres://u:x@hunter2@h", SyntaxError::StrayAt),
        ("postgres://u:hunter2", SyntaxError::Port),
        ("postgres://u:hunter2%@h", SyntaxError::PercentEncoding),
        ("postgres://u:hunter2%00@h", SyntaxError::ZeroByte),
        ("postgres://u:hunter2@[::1", SyntaxError::Brackets),
        ("postgres://h?password=x&hunter2", SyntaxError::Parameter),
    ] {
        assert_eq!(conninfo::parse(text), Err(expected), "{text}");
        let error = Settings::resolve(&target(text), &environment(&[])).unwrap_err();
        assert!(!format!("{error} {error:?} {:?}", target(text)).contains(SECRET), "{text}");
    }
}

#[test]
fn a_connection_string_in_pgdatabase_is_not_also_a_name() {
    let environment = environment(&[("PGDATABASE", "user=u password=hunter2")]);
    let settings = Settings::resolve(&Target::default(), &environment).unwrap();
    assert_eq!(settings.database, "u");
    assert_eq!(settings.hosts[0].password, Password::new(SECRET));
    assert!(!format!("{settings:?}").contains(SECRET));
}

#[test]
fn defaults_are_both_socket_directories_and_a_bounded_wait() {
    let flags = Target { user: Some("other".into()), ..Target::default() };
    let settings = Settings::resolve(&flags, &environment(&[])).unwrap();
    assert_eq!((settings.user.to_str(), settings.database.to_str()), (Some("other"), Some("me")));
    assert_eq!(settings.hosts[0].socket_directories().unwrap(), ["/var/run/postgresql", "/tmp"]);
    assert_eq!(settings.connect_timeout, Some(Duration::from_secs(15)));
    let patient = Settings::resolve(&target("connect_timeout=0"), &environment(&[])).unwrap();
    assert_eq!(patient.connect_timeout, None);
}

#[test]
fn a_local_server_gets_only_session_settings_from_the_environment() {
    let variables =
        [("PGSSLMODE", "require"), ("PGSERVICE", "x"), ("PGUSER", "x"), ("PGTZ", "UTC")];
    let environment = environment(&variables).session_only();
    let settings = Settings::resolve(&Target::default(), &environment).unwrap();
    assert_eq!((settings.tls.mode, settings.user), (SslMode::Disable, "me".into()));
    assert_eq!(settings.session, [("timezone", "UTC".into())]);
}

#[test]
fn the_first_matching_line_of_the_password_file_wins() {
    let file =
        PasswordFile(b"h:1:d\r\n\\*:*:*:*:star\n\\:\\:1:*:*:u:a\\:b:rest\r\n*:*:*:*:any".into());
    assert_eq!(file.find(&["::1"], 1, b"d", b"u"), Password::new("a:b"));
    assert_eq!(file.find(&["h"], 1, b"d", b"u"), Password::new("any"));
}

/// What is shown of a mutated string must parse back to itself, and an error must show no secret.
#[test]
fn mutated_strings_neither_panic_nor_leak() {
    const SAMPLES: [&str; 3] = [
        r"host=a,/b port = 1,2 user='x \' y' password=hunter2 sslmode=require",
        "postgresql://u:hunter2@[::1]:5,h:6/d%C3%A9?sslmode=allow&connect_timeout=3",
        "postgres:///d?host=%2Frun&password=hunter2",
    ];
    let alphabet: Vec<char> = " \t='\\:/@?&,[]%0aF\0é".chars().collect();
    let seed = fastrand::u64(..);
    let mut rng = fastrand::Rng::with_seed(seed);
    for _ in 0..10_000 {
        let mut chars: Vec<char> = SAMPLES[rng.usize(..SAMPLES.len())].chars().collect();
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..chars.len());
            let end = chars.len().min(start + rng.usize(..3));
            chars.splice(start..end, rng.bool().then(|| alphabet[rng.usize(..alphabet.len())]));
        }
        let text: String = chars.into_iter().collect();
        let context = format!("seed {seed}: {text:?}");
        match conninfo::parse(&text).map(|options| format!("{options:?}")) {
            Ok(shown) => {
                let again = conninfo::parse(&shown).map(|options| format!("{options:?}"));
                assert_eq!(again, Ok(shown), "{context}");
                let _ = Settings::resolve(&target(&text), &environment(&[]));
            }
            Err(error) => assert!(!error.to_string().contains(SECRET), "{context}: {error}"),
        }
    }
}
