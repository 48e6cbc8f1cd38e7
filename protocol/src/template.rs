use bytes::BufMut;

use crate::frontend::{self, cstr, fill_length, message};

/// The statement that a [`Template`] binds.
#[derive(Debug, Clone, Copy)]
pub enum Binds<'a> {
    /// The one prepared earlier under this name.
    Named(&'a str),
    /// This SQL, parsed afresh each time as the unnamed statement.
    Unnamed(&'a [u8]),
}

/// How much is asked of the server with each execution.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Bind and Execute only.
    Lean,
    /// libpq's bytes: an explicit result format, and Describe between the two.
    Described,
}

/// The messages that execute one statement, built once. Only the parameters are written afresh.
#[derive(Debug, Clone)]
pub struct Template {
    /// Everything before the first parameter.
    head: Constant,
    /// Where in `head` Bind's length goes.
    bind_length_at: usize,
    /// Everything after the last parameter, including a Sync.
    tail: Constant,
    /// How much of `tail` follows Bind.
    after_bind_len: usize,
}

const SYNC_LEN: usize = 5;
const BLOCK_LEN: usize = 32;

/// Bytes that are appended very often.
#[derive(Debug, Clone)]
struct Constant {
    bytes: Vec<u8>,
    /// The same, padded, if they fit: copying a fixed length takes two instructions and no call.
    block: Option<[u8; BLOCK_LEN]>,
}

impl Constant {
    fn new(bytes: Vec<u8>) -> Self {
        let padded = || std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
        Self { block: (bytes.len() <= BLOCK_LEN).then(padded), bytes }
    }

    #[inline(always)]
    fn append(&self, out: &mut Vec<u8>) {
        let Some(block) = &self.block else { return out.extend_from_slice(&self.bytes) };
        let end = out.len() + self.bytes.len();
        out.extend_from_slice(block);
        out.truncate(end);
    }
}

impl Template {
    pub fn new(binds: Binds<'_>, parameter_count: u16, style: Style) -> Self {
        let mut head = Vec::new();
        let name = match binds {
            Binds::Named(name) => name,
            Binds::Unnamed(sql) => {
                frontend::parse(&mut head, "", sql);
                ""
            }
        };
        let bind_length_at = head.len() + 1;
        message(&mut head, b'B', |head| {
            cstr(head, b"");
            cstr(head, name.as_bytes());
            head.put_u16(0); // No format codes: every parameter is text.
            head.put_u16(parameter_count);
        });

        let mut tail = match style {
            Style::Lean => vec![0, 0],
            Style::Described => vec![0, 1, 0, 0],
        };
        let bind_tail_len = tail.len();
        if style == Style::Described {
            message(&mut tail, b'D', |tail| cstr(tail, b"P"));
        }
        message(&mut tail, b'E', |tail| {
            cstr(tail, b"");
            tail.put_u32(0); // No limit on rows.
        });
        frontend::sync(&mut tail);
        let after_bind_len = tail.len() - bind_tail_len;
        Self {
            head: Constant::new(head),
            bind_length_at,
            tail: Constant::new(tail),
            after_bind_len,
        }
    }

    /// Appends one execution, and a Sync if asked. `write` appends the text of each of
    /// `parameters`, or returns false for SQL NULL.
    #[inline(always)]
    pub fn encode<P>(
        &self,
        out: &mut Vec<u8>,
        parameters: &[P],
        mut write: impl FnMut(&P, &mut Vec<u8>) -> bool,
        sync: bool,
    ) {
        let bind_length_at = out.len() + self.bind_length_at;
        self.head.append(out);
        for parameter in parameters {
            let length_at = out.len();
            out.extend_from_slice(&(-1i32).to_be_bytes());
            if write(parameter, out) {
                fill_length(out, length_at, 4);
            }
        }
        self.tail.append(out);
        fill_length(out, bind_length_at, self.after_bind_len);
        if !sync {
            out.truncate(out.len() - SYNC_LEN);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(template: &Template, values: &[Option<&str>], sync: bool) -> Vec<u8> {
        let mut out = b"before".to_vec();
        let write = |value: &Option<&str>, out: &mut Vec<u8>| {
            value.map(|value| out.extend_from_slice(value.as_bytes())).is_some()
        };
        template.encode(&mut out, values, write, sync);
        out.split_off(6)
    }

    #[test]
    fn a_lean_execution_is_bind_execute_sync() {
        let template = Template::new(Binds::Named("s"), 2, Style::Lean);
        let bind = &b"B\0\0\0\x17\0s\0\0\0\0\x02\0\0\0\x0242\xff\xff\xff\xff\0\0"[..];
        let expected = [bind, b"E\0\0\0\x09\0\0\0\0\0", b"S\0\0\0\x04"].concat();
        assert_eq!(encoded(&template, &[Some("42"), None], true), expected);
    }

    #[test]
    fn an_unnamed_execution_parses_first_and_may_leave_out_sync() {
        let template = Template::new(Binds::Unnamed(b"END"), 0, Style::Described);
        let expected = [
            &b"P\0\0\0\x0b\0END\0\0\0"[..],
            b"B\0\0\0\x0e\0\0\0\0\0\0\0\x01\0\0",
            b"D\0\0\0\x06P\0",
            b"E\0\0\0\x09\0\0\0\0\0",
        ];
        assert_eq!(encoded(&template, &[], false), expected.concat());
    }
}
