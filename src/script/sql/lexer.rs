//! Just enough of PostgreSQL's lexical rules to tell code from quotes and comments.

use crate::script::bytes::is_space;
use crate::script::names::{continues_name, starts_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// White space or a `--` comment.
    Blank,
    BlockComment,
    /// A keyword or an unquoted identifier.
    Word,
    /// A string or a quoted identifier. An unclosed one runs to the end of the text.
    Quoted,
    /// `\;` or `\:`.
    Escape,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct SqlToken<'a> {
    pub class: Class,
    pub text: &'a [u8],
    pub offset: usize,
}

impl SqlToken<'_> {
    /// Whether this is the given keyword or punctuation.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text.as_bytes())
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn is_code(&self) -> bool {
        !matches!(self.class, Class::Blank | Class::BlockComment)
    }

    pub fn end(&self) -> usize {
        self.offset + self.text.len()
    }
}

/// The tokens of `text`, which together cover every byte of it.
pub(super) fn tokens(text: &[u8]) -> impl Iterator<Item = SqlToken<'_>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let (class, length) = first_token(&text[offset..])?;
        let token = SqlToken { class, text: &text[offset..offset + length], offset };
        offset += length;
        Some(token)
    })
}

/// The length of the white space and `--` comments that start `text`.
pub(in crate::script) fn leading_blanks(text: &[u8]) -> usize {
    let mut length = 0;
    while let Some(blank) = blank(&text[length..]) {
        length += blank;
    }
    length
}

fn first_token(text: &[u8]) -> Option<(Class, usize)> {
    if let Some(length) = blank(text) {
        return Some((Class::Blank, length));
    }
    Some(match text {
        [] => return None,
        [b'/', b'*', ..] => (Class::BlockComment, block_comment(text)),
        // A doubled quote reads as two tokens in a row, which is as good as one.
        [quote @ (b'\'' | b'"'), ..] => {
            (Class::Quoted, text.len().min(1 + run(text, 1, |byte| byte != *quote)))
        }
        [b'e' | b'E', b'\'', ..] => (Class::Quoted, escape_string(text)),
        [b'$', ..] => dollar_quoted(text).map_or((Class::Other, 1), |end| (Class::Quoted, end)),
        [b'\\', b';' | b':', ..] => (Class::Escape, 2),
        [b':', b':', ..] => (Class::Other, 2),
        [b':' | b'0'..=b'9', ..] => (Class::Other, run(text, 1, continues_name)),
        [first, ..] if starts_name(*first) => {
            (Class::Word, run(text, 1, |byte| continues_name(byte) || byte == b'$'))
        }
        _ => (Class::Other, 1),
    })
}

/// Where the run of accepted bytes that starts at `from` ends.
pub(super) fn run(text: &[u8], from: usize, accept: impl Fn(u8) -> bool) -> usize {
    from + text[from..].iter().take_while(|&&byte| accept(byte)).count()
}

fn is_newline(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn blank(text: &[u8]) -> Option<usize> {
    match text {
        [b'-', b'-', ..] => Some(run(text, 2, |byte| !is_newline(byte))),
        [first, ..] if is_space(*first) => Some(run(text, 1, is_space)),
        _ => None,
    }
}

fn block_comment(text: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match text[at..] {
            [] => break,
            [b'/', b'*', ..] => (at, depth) = (at + 2, depth + 1),
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    at
}

/// `E'...'`, whose backslash escapes carry over to a literal that continues it on a later line.
fn escape_string(text: &[u8]) -> usize {
    let mut at = 2;
    loop {
        match &text[at..] {
            [] => return at,
            [b'\\', _, ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', rest @ ..] => {
                let (gap, after) = rest.split_at(leading_blanks(rest));
                if !(gap.iter().copied().any(is_newline) && after.starts_with(b"'")) {
                    return at + 1;
                }
                at += gap.len() + 2;
            }
            _ => at += 1,
        }
    }
}

fn dollar_quoted(text: &[u8]) -> Option<usize> {
    let tag_end = if starts_name(*text.get(1)?) { run(text, 1, continues_name) } else { 1 };
    let delimiter = text.get(..=tag_end).filter(|delimiter| delimiter.ends_with(b"$"))?;
    // A tag holds no `$`, so comparing byte by byte stays linear however long it is.
    let closes = |window: &[u8]| window.iter().zip(delimiter).all(|(a, b)| a == b);
    let body = text[delimiter.len()..].windows(delimiter.len()).position(closes);
    Some(body.map_or(text.len(), |body| body + 2 * delimiter.len()))
}
