use base64::Engine;

use super::*;

#[test]
fn reads_both_forms_of_time() {
    let read = |encoded: &[u8]| time(&mut Reader(encoded));
    assert_eq!(read(b"\x17\x0d700101000000Z"), Some(0));
    assert_eq!(read(b"\x17\x0d240229123456Z"), Some(1_709_210_096));
    assert_eq!(read(b"\x18\x0f21000301000000Z"), Some(4_107_542_400));
    assert_eq!(read(b"\x17\x0b2402291234Z"), None);
}

#[test]
fn a_wildcard_stands_for_one_label() {
    assert!(name_matches(b"*.Example.test", "db.example.TEST"));
    for host in ["example.test", ".example.test", "a.db.example.test", "db.example.test.org"] {
        assert!(!name_matches(b"*.example.test", host), "{host}");
    }
    assert!(!name_matches(b"db\0.example.test", "db"));
}

/// A self-signed CA with the CN "db" and the alternative names db.test and ::1.
const SAMPLE: &str = "\
    MIIBezCCAS2gAwIBAgIUFdXIqGysKkszw1rJBE0+K4Ts6VAwBQYDK2VwMA0xCzAJBgNVBAMMAmRiMCAXDTI2MTIy\
    NTA2NTI1NVoYDzIxMjYxMjAxMDY1MjU1WjANMQswCQYDVQQDDAJkYjAqMAUGAytlcAMhAEC8vFhcN02pW1vGackP\
    dHwsvq8EMqO5G15pMlqhfxaro4GcMIGZMB0GA1UdDgQWBBTeRBmPhNNXj848UfSSs/dQouH3DjAfBgNVHSMEGDAW\
    gBTeRBmPhNNXj848UfSSs/dQouH3DjAPBgNVHRMBAf8EBTADAQH/MCQGA1UdEQQdMBuCB2RiLnRlc3SHEAAAAAAA\
    AAAAAAAAAAAAAAEwCwYDVR0PBAQDAgIEMBMGA1UdJQQMMAoGCCsGAQUFBwMBMAUGAytlcANBAETysY+hPK/ak33p\
    vR48hJlH+3HT4XxCl7lPZ6fnPLozTYUjSHo1ZRt9zhvgKqsZOD1D5QfjPVn37Z5ygsTZ0wc=";

#[test]
fn reads_a_certificate_and_survives_its_corruption() {
    let encoded = base64::engine::general_purpose::STANDARD.decode(SAMPLE).unwrap();
    let sample = Certificate::parse(&encoded).unwrap();
    assert!(sample.is_self_issued() && sample.is_authority(false) && !sample.is_for_servers());
    assert!(
        sample.is_for_host("db.test") && sample.is_for_host("0::1") && !sample.is_for_host("db")
    );
    for at in 0..encoded.len() {
        assert!(Certificate::parse(&encoded[..at]).is_none());
        for byte in [0, 1, 0x30, 0x7f, 0x80, 0x83, 0xff] {
            let mut corrupt = encoded.clone();
            corrupt[at] = byte;
            if let Some(certificate) = Certificate::parse(&corrupt) {
                assert!(!certificate.is_for_host("elsewhere"));
                certificate.end_point_hash();
            }
        }
    }
}
