//! Encoders for the messages that open a connection, which have no type byte.

use bytes::{BufMut, BytesMut};
use postgres_protocol::message::frontend as encode;

use crate::frontend::{cstr, length_prefixed};

const VERSION_3_0: u32 = 3 << 16;

/// StartupMessage for protocol 3.0. Unlike postgres-protocol's, its values may be in any encoding.
pub fn startup_message<'a>(
    out: &mut Vec<u8>,
    parameters: impl IntoIterator<Item = (&'a str, impl AsRef<[u8]>)>,
) {
    length_prefixed(out, |out| {
        out.put_u32(VERSION_3_0);
        for (name, value) in parameters {
            cstr(out, name.as_bytes());
            cstr(out, value.as_ref());
        }
        out.push(0);
    });
}

pub fn ssl_request(out: &mut Vec<u8>) {
    let mut request = BytesMut::new();
    encode::ssl_request(&mut request);
    out.extend_from_slice(&request);
}

pub fn cancel_request(out: &mut Vec<u8>, pid: i32, secret: i32) {
    let mut request = BytesMut::new();
    encode::cancel_request(pid, secret, &mut request);
    out.extend_from_slice(&request);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_startup_message_is_postgres_protocols() {
        let parameters = [("user", "é"), ("options", "")];
        let (mut ours, mut theirs) = (Vec::new(), BytesMut::new());
        startup_message(&mut ours, parameters);
        encode::startup_message(parameters, &mut theirs).unwrap();
        assert_eq!(ours, theirs);
    }
}
