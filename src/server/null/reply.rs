//! Encoders for the server's messages.

use bytes::BufMut;
use rawbench_protocol::backend::{SqlState, TransactionStatus, tag};
use rawbench_protocol::frontend::{cstr, message};

/// Every value is text, whose binary form is the same, so a requested format can be ignored.
const TEXT_OID: u32 = 25;

/// A message without a body.
#[inline]
pub fn bare(out: &mut Vec<u8>, tag: u8) {
    out.extend_from_slice(&[tag, 0, 0, 0, 4]);
}

#[inline]
pub fn ready_for_query(out: &mut Vec<u8>, status: TransactionStatus) {
    let status = match status {
        TransactionStatus::Idle => b'I',
        TransactionStatus::InBlock => b'T',
        TransactionStatus::FailedBlock => b'E',
    };
    out.extend_from_slice(&[tag::READY_FOR_QUERY, 0, 0, 0, 5, status]);
}

/// The tag is `words` in upper case.
pub fn command_complete(out: &mut Vec<u8>, words: &[&[u8]]) {
    message(out, tag::COMMAND_COMPLETE, |out| {
        for (index, word) in words.iter().enumerate() {
            if index > 0 {
                out.push(b' ');
            }
            out.extend(word.iter().map(u8::to_ascii_uppercase));
        }
        out.push(0);
    });
}

pub fn row_description(out: &mut Vec<u8>, names: &[&[u8]]) {
    message(out, tag::ROW_DESCRIPTION, |out| {
        out.put_u16(names.len() as u16);
        for name in names {
            cstr(out, name);
            out.put_bytes(0, 6); // No table or attribute.
            out.put_u32(TEXT_OID);
            out.put_bytes(0xff, 6); // No fixed size or modifier.
            out.put_u16(0);
        }
    });
}

pub fn data_row(out: &mut Vec<u8>, values: &[Option<&str>]) {
    message(out, tag::DATA_ROW, |out| {
        out.put_u16(values.len() as u16);
        for value in values {
            out.put_i32(value.map_or(-1, |value| value.len() as i32));
            out.put_slice(value.unwrap_or_default().as_bytes());
        }
    });
}

pub fn parameter_description(out: &mut Vec<u8>, count: u16) {
    message(out, tag::PARAMETER_DESCRIPTION, |out| {
        out.put_u16(count);
        (0..count).for_each(|_| out.put_u32(TEXT_OID));
    });
}

pub fn copy_in_response(out: &mut Vec<u8>) {
    message(out, tag::COPY_IN_RESPONSE, |out| out.put_bytes(0, 3));
}

pub fn error(out: &mut Vec<u8>, severity: &str, code: SqlState, text: &str) {
    let severity = severity.as_bytes();
    message(out, tag::ERROR_RESPONSE, |out| {
        for (field, value) in
            [(b'S', severity), (b'V', severity), (b'C', &code.0), (b'M', text.as_bytes())]
        {
            out.push(field);
            cstr(out, value);
        }
        out.push(0);
    });
}
