//! Just enough of SQL's lexical structure to find statements and their keywords.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SqlWord<'a> {
    /// A keyword, an unquoted name or a number.
    Word(&'a [u8]),
    /// What stands between double quotes.
    QuotedName(&'a [u8]),
    /// The digits of `$1`.
    Parameter(&'a [u8]),
    String,
    Punctuation(u8),
}

impl SqlWord<'_> {
    /// Whether this is `keyword`, given in lower case.
    pub fn is(self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword.as_bytes()))
    }
}

/// Yields the tokens of one statement, and consumes its semicolon. An unclosed quote or comment
/// runs to the end of the text.
#[derive(Debug, Clone)]
pub struct Tokens<'a> {
    rest: &'a [u8],
    has_ended: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(sql: &'a [u8]) -> Self {
        Self { rest: sql, has_ended: false }
    }

    /// The text after the tokens read so far.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    fn take(&mut self, len: usize) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(len.min(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, belongs: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(self.rest.iter().position(|&byte| !belongs(byte)).unwrap_or(usize::MAX))
    }

    /// A doubled quote reads as two tokens side by side, which ends in the same place.
    fn take_quoted(&mut self, quote: u8) -> &'a [u8] {
        self.take(1);
        let text = self.take_while(|byte| byte != quote);
        self.take(1);
        text
    }

    fn skip_escape_string(&mut self) {
        self.take(2);
        while let Some(&byte) = self.take(1).first() {
            match (byte, self.rest.first()) {
                (b'\\', _) | (b'\'', Some(b'\'')) => self.take(1),
                (b'\'', _) => break,
                _ => continue,
            };
        }
    }

    fn skip_block_comment(&mut self) {
        let mut depth = 0_usize;
        loop {
            match self.rest {
                [b'/', b'*', ..] => depth += 1,
                [b'*', b'/', ..] => depth -= 1,
                [] => return,
                _ => {
                    self.take(1);
                    continue;
                }
            }
            self.take(2);
            if depth == 0 {
                return;
            }
        }
    }

    fn take_dollar(&mut self) -> SqlWord<'a> {
        let start = self.rest;
        self.take(1);
        if self.rest.first().is_some_and(u8::is_ascii_digit) {
            return SqlWord::Parameter(self.take_while(|byte| byte.is_ascii_digit()));
        }
        let name_len = self.take_while(starts_word).len();
        if !self.rest.starts_with(b"$") {
            return SqlWord::Punctuation(b'$');
        }
        self.take(1);
        let delimiter = &start[..name_len + 2];
        let end = self.rest.windows(delimiter.len()).position(|window| window == delimiter);
        self.take(end.map_or(usize::MAX, |end| end + delimiter.len()));
        SqlWord::String
    }
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80
}

impl<'a> Iterator for Tokens<'a> {
    type Item = SqlWord<'a>;

    fn next(&mut self) -> Option<SqlWord<'a>> {
        while !self.has_ended {
            match *self.rest {
                [] | [b';', ..] => {
                    self.take(1);
                    self.has_ended = true;
                }
                [byte, ..] if byte.is_ascii_whitespace() => self.rest = &self.rest[1..],
                [b'e' | b'E', b'\'', ..] => {
                    self.skip_escape_string();
                    return Some(SqlWord::String);
                }
                [byte, ..] if starts_word(byte) => {
                    return Some(SqlWord::Word(self.take_while(|b| starts_word(b) || b == b'$')));
                }
                [b'-', b'-', ..] => _ = self.take_while(|byte| byte != b'\n'),
                [b'/', b'*', ..] => self.skip_block_comment(),
                [b'\'', ..] => {
                    self.take_quoted(b'\'');
                    return Some(SqlWord::String);
                }
                [b'"', ..] => return Some(SqlWord::QuotedName(self.take_quoted(b'"'))),
                [b'$', ..] => return Some(self.take_dollar()),
                [byte, ..] => {
                    self.take(1);
                    return Some(SqlWord::Punctuation(byte));
                }
            }
        }
        None
    }
}
