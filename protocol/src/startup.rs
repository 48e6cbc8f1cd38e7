//! Encoders for the messages that open a connection, which have no type byte.

use bytes::{BufMut, BytesMut};

use crate::frontend::{cstr, length_prefixed};

const VERSION_3_0: u32 = 3 << 16;
const CANCEL_REQUEST_CODE: u32 = 1234 << 16 | 5678;

/// StartupMessage for protocol 3.0.
pub fn startup_message<'a>(
    out: &mut Vec<u8>,
    parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
) {
    length_prefixed(out, |out| {
        out.put_u32(VERSION_3_0);
        for (name, value) in parameters {
            cstr(out, name.as_bytes());
            cstr(out, value.as_bytes());
        }
        out.push(0);
    });
}

pub fn ssl_request(out: &mut Vec<u8>) {
    let mut request = BytesMut::new();
    postgres_protocol::message::frontend::ssl_request(&mut request);
    out.extend_from_slice(&request);
}

pub fn cancel_request(out: &mut Vec<u8>, pid: i32, secret: &[u8]) {
    length_prefixed(out, |out| {
        out.put_u32(CANCEL_REQUEST_CODE);
        out.put_i32(pid);
        out.put_slice(secret);
    });
}
