//! The words of a backslash command.

use super::bytes::is_space;
use super::error::Mistake;

/// A cursor over a backslash command, which runs to the first newline without a backslash
/// before it.
pub(super) struct MetaLine<'a> {
    script: &'a [u8],
    offset: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a [u8],
    pub offset: usize,
}

impl<'a> MetaLine<'a> {
    pub fn new(script: &'a [u8], offset: usize) -> MetaLine<'a> {
        MetaLine { script, offset }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Moves past blanks and continuations, and returns the rest of the script.
    pub fn skip_blanks(&mut self) -> &'a [u8] {
        loop {
            let rest = &self.script[self.offset..];
            self.offset += match rest {
                [byte, ..] if *byte != b'\n' && is_space(*byte) => 1,
                _ if continuation(rest) > 0 => continuation(rest),
                _ => return rest,
            };
        }
    }

    pub fn is_at_end(&mut self) -> bool {
        matches!(self.skip_blanks(), [] | [b'\n', ..])
    }

    pub fn take(&mut self, length: usize) -> &'a [u8] {
        self.offset += length;
        &self.script[self.offset - length..self.offset]
    }

    pub fn word(&mut self) -> Option<Word<'a>> {
        let rest = self.skip_blanks();
        let ends_word = |&at: &usize| is_space(rest[at]) || continuation(&rest[at..]) > 0;
        let length = (0..rest.len()).find(ends_word).unwrap_or(rest.len());
        let offset = self.offset;
        (length > 0).then(|| Word { text: self.take(length), offset })
    }

    pub fn required_word(&mut self, message: &str) -> Result<Word<'a>, Mistake> {
        self.word().ok_or_else(|| Mistake::new(self.offset, message))
    }

    pub fn finish(&mut self, message: &str) -> Result<(), Mistake> {
        self.word().map_or(Ok(()), |extra| Err(Mistake::new(extra.offset, message)))
    }
}

/// The length of the line continuation that starts `text`, or zero.
fn continuation(text: &[u8]) -> usize {
    match text {
        [b'\\', b'\n', ..] => 2,
        [b'\\', b'\r', b'\n', ..] => 3,
        _ => 0,
    }
}
