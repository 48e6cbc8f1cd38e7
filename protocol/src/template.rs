use bytes::BufMut;

use crate::frontend::{self, cstr, fill_length, message};

/// The statement that a [`Template`] binds.
#[derive(Debug, Clone, Copy)]
pub enum Binds<'a> {
    /// The one prepared earlier under this name.
    Named(&'a str),
    /// This SQL, parsed afresh each time as the unnamed statement, with these types' OIDs.
    Unnamed { sql: &'a [u8], types: &'a [u32] },
}

/// What is asked of the server with each execution.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Style {
    /// Whether to send libpq's bytes: an explicit result format, and Describe between Bind and
    /// Execute.
    pub described: bool,
    /// Whether all columns are to come in binary format.
    pub binary_results: bool,
}

/// The messages that execute one statement, built once. Only the parameters are written afresh.
#[derive(Debug, Clone)]
pub struct Template {
    /// Everything before the first parameter.
    head: Vec<u8>,
    /// Where in `head` Bind's length goes.
    bind_length_at: usize,
    /// Everything after the last parameter, including a Sync.
    tail: Vec<u8>,
    /// How much of `tail` follows Bind.
    after_bind_len: usize,
    /// `None` if Bind does not come first, or a name is too long for a block.
    padded: Option<Padded>,
}

const SYNC_LEN: usize = 5;
const BLOCK_LEN: usize = 32;
/// A short execution is written within this many bytes, of which head and tail take a block each.
const WINDOW_LEN: usize = 128;

/// A template's constant bytes in blocks. Copying a fixed length takes no call and no loop.
#[derive(Debug, Clone)]
struct Padded {
    head: [u8; BLOCK_LEN],
    head_len: u8,
    tail: [u8; BLOCK_LEN],
    tail_len: u8,
    /// How much of `tail` belongs to Bind.
    bind_tail_len: u8,
}

fn to_block(bytes: &[u8]) -> Option<([u8; BLOCK_LEN], u8)> {
    let mut block = [0; BLOCK_LEN];
    block.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some((block, bytes.len() as u8))
}

impl Template {
    pub fn new(binds: Binds<'_>, parameter_count: u16, style: Style) -> Self {
        let mut head = Vec::new();
        let name = match binds {
            Binds::Named(name) => name,
            Binds::Unnamed { sql, types } => {
                let sql = |out: &mut Vec<u8>| out.extend_from_slice(sql);
                frontend::parse_typed(&mut head, "", sql, types.iter().copied());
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

        // One format code stands for all columns, and none means text.
        let mut tail = match style.described || style.binary_results {
            true => vec![0, 1, 0, style.binary_results.into()],
            false => vec![0, 0],
        };
        let bind_tail_len = tail.len();
        if style.described {
            message(&mut tail, b'D', |tail| cstr(tail, b"P"));
        }
        message(&mut tail, b'E', |tail| {
            cstr(tail, b"");
            tail.put_u32(0); // No limit on rows.
        });
        frontend::sync(&mut tail);
        let after_bind_len = tail.len() - bind_tail_len;
        let blocks = to_block(&head).zip(to_block(&tail)).filter(|_| bind_length_at == 1);
        let padded = blocks.map(|((head, head_len), (tail, tail_len))| Padded {
            head,
            head_len,
            tail,
            tail_len,
            bind_tail_len: bind_tail_len as u8,
        });
        Self { head, bind_length_at, tail, after_bind_len, padded }
    }

    /// Appends one execution, and a Sync if asked. `write` appends the text of each of
    /// `parameters`, or returns false for SQL NULL.
    pub fn encode<P>(
        &self,
        out: &mut Vec<u8>,
        parameters: &[P],
        mut write: impl FnMut(&P, &mut Vec<u8>) -> bool,
        sync: bool,
    ) {
        let bind_length_at = out.len() + self.bind_length_at;
        out.extend_from_slice(&self.head);
        for parameter in parameters {
            let length_at = out.len();
            out.extend_from_slice(&(-1i32).to_be_bytes());
            if write(parameter, out) {
                fill_length(out, length_at, 4);
            }
        }
        out.extend_from_slice(&self.tail);
        fill_length(out, bind_length_at, self.after_bind_len);
        if !sync {
            out.truncate(out.len() - SYNC_LEN);
        }
    }

    /// Does what [`encode`](Self::encode) does, in half the instructions, if the execution is
    /// short. `write` puts a parameter's text at the start of the room that it is given, and says
    /// how long that is. If it gives `None`, or there is no room, nothing is appended.
    #[inline(always)]
    pub fn encode_short<P>(
        &self,
        out: &mut Vec<u8>,
        parameters: &[P],
        write: impl FnMut(&P, &mut [u8]) -> Option<usize>,
        sync: bool,
    ) -> bool {
        let Some(padded) = &self.padded else { return false };
        let start = out.len();
        out.extend_from_slice(&[0; WINDOW_LEN]);
        if let Some(window) = out.last_chunk_mut()
            && let Some(len) = padded.fill(window, parameters, write)
        {
            out.truncate(start + len - if sync { 0 } else { SYNC_LEN });
            return true;
        }
        out.truncate(start);
        false
    }
}

impl Padded {
    /// Gives the length of the execution, with its Sync.
    #[inline(always)]
    fn fill<P>(
        &self,
        window: &mut [u8; WINDOW_LEN],
        parameters: &[P],
        mut write: impl FnMut(&P, &mut [u8]) -> Option<usize>,
    ) -> Option<usize> {
        window[..BLOCK_LEN].copy_from_slice(&self.head);
        let mut at = usize::from(self.head_len);
        for parameter in parameters {
            let (length, room) = window.get_mut(at..)?.split_first_chunk_mut::<4>()?;
            let len = write(parameter, room)?;
            *length = (len as u32).to_be_bytes();
            at += 4 + len;
        }
        *window.get_mut(at..)?.first_chunk_mut()? = self.tail;
        let bind_len = at + usize::from(self.bind_tail_len) - 1;
        window[1..5].copy_from_slice(&(bind_len as u32).to_be_bytes());
        Some(at + usize::from(self.tail_len))
    }
}

#[cfg(test)]
mod tests {
    use bytes::BytesMut;
    use postgres_protocol::IsNull;
    use postgres_protocol::message::frontend as oracle;

    use super::*;

    fn text(rng: &mut fastrand::Rng, most: usize) -> String {
        (0..rng.usize(..=most)).map(|_| rng.char('\u{1}'..'\u{200}')).collect()
    }

    #[test]
    fn a_template_gives_the_bytes_that_postgres_protocol_gives() {
        let mut short = 0;
        for seed in 0..2000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (is_named, is_described, sync) = (rng.bool(), rng.bool(), rng.bool());
            let (name, sql) = (text(rng, if is_named { 25 } else { 0 }), text(rng, 40));
            let types: Vec<_> = (0..rng.usize(..4)).map(|_| rng.u32(..)).collect();
            let longest = [3, 25, 300][rng.usize(..3)];
            let values: Vec<_> = (0..rng.usize(..5))
                .map(|_| (rng.u8(..4) > 0).then(|| text(rng, longest)))
                .collect();

            let mut expected = BytesMut::from("before");
            if !is_named {
                oracle::parse("", &sql, types.iter().copied(), &mut expected).unwrap();
            }
            let serialize = |value: &Option<String>, out: &mut BytesMut| {
                out.extend(value.iter().flat_map(|value| value.bytes()));
                Ok(if value.is_some() { IsNull::No } else { IsNull::Yes })
            };
            let binary_results = rng.bool();
            let formats = if binary_results { Some(1) } else { is_described.then_some(0) };
            assert!(
                oracle::bind("", &name, [], &values, serialize, formats, &mut expected).is_ok()
            );
            if is_described {
                oracle::describe(b'P', "", &mut expected).unwrap();
            }
            oracle::execute("", 0, &mut expected).unwrap();
            if sync {
                oracle::sync(&mut expected);
            }

            let unnamed = Binds::Unnamed { sql: sql.as_bytes(), types: &types };
            let binds = if is_named { Binds::Named(&name) } else { unnamed };
            let style = Style { described: is_described, binary_results };
            let write = |value: &Option<String>, out: &mut Vec<u8>| {
                value.as_ref().map(|value| out.extend(value.bytes())).is_some()
            };
            let mut out = b"before".to_vec();
            let template = Template::new(binds, values.len() as u16, style);
            template.encode(&mut out, &values, write, sync);
            assert_eq!(out, expected, "seed {seed}");

            let write = |value: &Option<String>, room: &mut [u8]| {
                let text = value.as_ref()?.as_bytes();
                room.get_mut(..text.len())?.copy_from_slice(text);
                Some(text.len())
            };
            let mut out = b"before".to_vec();
            let is_short = template.encode_short(&mut out, &values, write, sync);
            assert_eq!(out, if is_short { &expected[..] } else { b"before" }, "seed {seed}");
            short += usize::from(is_short);
        }
        assert!(short > 100, "{short}");
    }

    #[test]
    fn a_query_and_its_copy_data_match_too() {
        let (mut out, mut expected) = (Vec::new(), BytesMut::new());
        frontend::query(&mut out, |out| out.extend(b"COPY t FROM STDIN"));
        frontend::copy_data(&mut out, |out| out.extend(b"1\n"));
        frontend::copy_done(&mut out);
        oracle::query("COPY t FROM STDIN", &mut expected).unwrap();
        oracle::CopyData::new(&b"1\n"[..]).unwrap().write(&mut expected);
        oracle::copy_done(&mut expected);
        assert_eq!(out, expected);
    }
}
