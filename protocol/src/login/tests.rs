use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::*;

// An exchange between psql 18 and PostgreSQL 15, for the password "pw".
const NONCE: &str = "E2jtECJbS7FqTqJK1GMw7j4A";
const OFFER: &[u8] = b"\0\0\0\x0aSCRAM-SHA-256\0\0";
const CLIENT_FIRST: &[u8] = b"p\0\0\x006SCRAM-SHA-256\0\0\0\0 n,,n=,r=E2jtECJbS7FqTqJK1GMw7j4A";
const SERVER_FIRST: &[u8] = b"\0\0\0\x0br=E2jtECJbS7FqTqJK1GMw7j4Ai/Aos97ofpyR5/U7C+cODp7c,\
    s=iskA96HTLAmNLdc9xIBcbQ==,i=4096";
const CLIENT_FINAL: &[u8] = b"p\0\0\0lc=biws,r=E2jtECJbS7FqTqJK1GMw7j4Ai/Aos97ofpyR5/U7C+cODp7c,\
    p=V1W7dZ9fHKDZnb4E421pue0aXfgRk8TjYS/ZPOJ6zXU=";
const SERVER_FINAL: &[u8] = b"\0\0\0\x0cv=eIZcBZ6iSnn6cUyRtFcqNaQP2u9gOjxCZD5OjkP9I+k=";

const OFFER_WITH_BINDING: &[u8] = b"\0\0\0\x0aSCRAM-SHA-256-PLUS\0SCRAM-SHA-256\0\0";
const ASK_CLEARTEXT: &[u8] = b"\0\0\0\x03";
const OK: &[u8] = b"\0\0\0\0";

fn credentials() -> Credentials {
    let nonce = BASE64.decode(NONCE).unwrap().try_into().unwrap();
    Credentials { password: Some(b"pw".into()), nonce, ..Credentials::default() }
}

/// What the client sends in answer.
fn feed(login: &mut Login, tag: u8, body: &[u8]) -> Result<Vec<u8>, LoginError> {
    let mut out = Vec::new();
    if let Some(Event::KeysNeeded(salt)) = login.handle_frame(Frame { tag, body }, &mut out)? {
        login.handle_keys(&Keys::derive(b"pw", &salt), &mut out);
    }
    Ok(out)
}

/// The answer to the last request.
fn answer(credentials: Credentials, requests: &[&[u8]]) -> Result<Vec<u8>, LoginError> {
    let mut login = Login::new(credentials, None);
    requests.iter().try_fold(Vec::new(), |_, body| feed(&mut login, tag::AUTHENTICATION, body))
}

#[test]
fn scram_repeats_a_recorded_exchange() {
    let mut login = Login::new(credentials(), None);
    let exchange =
        [(OFFER, CLIENT_FIRST), (SERVER_FIRST, CLIENT_FINAL), (SERVER_FINAL, b""), (OK, b"")];
    for (request, expected) in exchange {
        assert_eq!(feed(&mut login, tag::AUTHENTICATION, request).unwrap(), expected);
    }
    assert_eq!(login.poll_greeting(), None);
    feed(&mut login, tag::READY_FOR_QUERY, b"I").unwrap();
    assert!(login.poll_greeting().is_some());
}

#[test]
fn a_server_must_prove_that_it_knows_the_password() {
    let mut forged = SERVER_FINAL.to_vec();
    forged[10] = b'A';
    for requests in [&[OFFER, OK][..], &[OFFER, SERVER_FIRST, OK], &[OFFER, SERVER_FIRST, &forged]]
    {
        assert_eq!(answer(credentials(), requests), Err(LoginError::ServerUnproven));
    }
    let stale = Credentials { nonce: [0; 18], ..credentials() };
    assert!(matches!(answer(stale, &[OFFER, SERVER_FIRST]), Err(LoginError::Protocol(_))));
    assert!(matches!(answer(credentials(), &[OFFER, ASK_CLEARTEXT]), Err(LoginError::Protocol(_))));
}

#[test]
fn channel_binding_follows_the_transport_and_the_offer() {
    let tls = Credentials { transport: Transport::Tls(Some(vec![1])), ..credentials() };
    let declined = Credentials { channel_binding: ChannelBinding::Disable, ..tls.clone() };
    for (credentials, offer, header) in [
        (&tls, OFFER_WITH_BINDING, "p=tls-server-end-point,,n="),
        (&tls, OFFER, "y,,n="),
        (&declined, OFFER_WITH_BINDING, "n,,n="),
    ] {
        let first = answer(credentials.clone(), &[offer]).unwrap();
        assert!(String::from_utf8_lossy(&first).contains(header), "{header}");
    }
    assert_eq!(answer(credentials(), &[OFFER_WITH_BINDING]), Err(LoginError::BindingWithoutTls));
    let demanding = Credentials { channel_binding: ChannelBinding::Require, ..tls };
    for request in [OFFER, ASK_CLEARTEXT, OK] {
        assert_eq!(answer(demanding.clone(), &[request]), Err(LoginError::Unbound));
    }
}

#[test]
fn asks_an_old_server_what_kind_of_session_it_is() {
    for (value, suitable) in [(&b"\0\x01\0\0\0\x03off"[..], true), (b"\0\x01\0\0\0\x02on", false)] {
        let mut login = Login::new(credentials(), Some(SessionKind::ReadWrite));
        feed(&mut login, tag::AUTHENTICATION, OK).unwrap();
        let question = feed(&mut login, tag::READY_FOR_QUERY, b"I").unwrap();
        assert!(question.ends_with(b"SHOW transaction_read_only\0"));
        feed(&mut login, tag::DATA_ROW, value).unwrap();
        assert_eq!(feed(&mut login, tag::READY_FOR_QUERY, b"I").is_ok(), suitable);
        assert_eq!(login.poll_greeting().is_some(), suitable);
    }
}

#[test]
fn numbers_versions_as_the_server_does() {
    for (text, number) in
        [("18.6 (Debian 18.6-1)", 180_006), ("19devel", 190_000), ("9.6.24", 90_624), ("", 0)]
    {
        let greeting = Greeting { server_version: text.into(), ..Greeting::default() };
        assert_eq!(greeting.server_version_num(), number);
    }
}
