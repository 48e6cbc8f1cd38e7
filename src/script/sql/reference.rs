//! Finds `:name` in SQL, and judges whether a parameter could stand in its place.

use std::ops::Range;

use super::lexer::{Class, SqlToken, run, tokens};
use crate::script::bytes::newlines;
use crate::script::names::{Names, Place, VariableSlot, continues_name, starts_name};

/// One `:name` in an SQL command.
#[derive(Debug)]
pub(in crate::script) struct Reference {
    /// Includes the colon.
    pub(super) span: Range<usize>,
    pub slot: VariableSlot,
    pub line: usize,
    pub position: Position,
    /// Whether its value comes from `\gset` or `\aset`.
    pub is_fetched: bool,
}

/// Where a reference stands. A parameter can replace it only as a `Value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::script) enum Position {
    Value,
    Quoted,
    Comment,
    /// A name or part of one, as in `accounts_:n` or `FROM :table`.
    Name,
    /// Where only a literal will do, as in `ORDER BY :n` or `INTERVAL :span`.
    Syntax,
}

/// The references in `text`, a command that starts at `place`.
pub(super) fn find(text: &[u8], names: &mut Names, mut place: Place) -> Vec<Reference> {
    let mut tokens = tokens(text).peekable();
    let mut context = Preceding::default();
    let mut counted = 0;
    let resolve = |span: Range<usize>| {
        while let Some(token) = tokens.next_if(|token| token.end() <= span.start) {
            context.note(token);
        }
        place.line += newlines(&text[counted..span.start]);
        counted = span.start;
        let position = match tokens.peek().map(|token| token.class) {
            Some(Class::Quoted) => Position::Quoted,
            Some(Class::Blank | Class::BlockComment) => Position::Comment,
            _ if context.wants_name() || is_glued(text, &span) => Position::Name,
            _ if context.wants_literal() => Position::Syntax,
            // Alone it is the number of a column, and a parameter would be a constant.
            _ if context.starts_key && !starts_with_operator(&text[span.end..]) => Position::Syntax,
            _ => Position::Value,
        };
        let name = &text[span.start + 1..span.end];
        let slot = match position {
            Position::Quoted | Position::Comment => names.mention(name),
            Position::Value | Position::Name | Position::Syntax => names.need(name, place),
        };
        Reference { span, slot, line: place.line, position, is_fetched: false }
    };
    spans(text).map(resolve).collect()
}

/// pgbench's scan, which is blind to quotes and comments, and skips runs of colons.
fn spans(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = run(text, at, |byte| byte != b':');
            at = run(text, start, |byte| byte == b':');
            if starts_name(*text.get(at)?) && at == start + 1 {
                at = run(text, at, continues_name);
                return Some(start..at);
            }
        }
    })
}

/// Whether the pasted value would run into a neighbouring name or number.
fn is_glued(text: &[u8], span: &Range<usize>) -> bool {
    text[..span.start].last().is_some_and(|&byte| continues_name(byte) || byte == b'.')
        || text.get(span.end) == Some(&b'.')
}

fn starts_with_operator(text: &[u8]) -> bool {
    let first = tokens(text).find(SqlToken::is_code);
    first.is_some_and(|token| b"+-*/<>=~!@#%^&|?:".contains(&token.text[0]))
}

/// The code before a reference.
#[derive(Default)]
struct Preceding<'a> {
    previous: Option<SqlToken<'a>>,
    parentheses: usize,
    /// For each list of keys that is open, such as `ORDER BY`'s: the parentheses round it.
    key_lists: Vec<usize>,
    /// Whether nothing but parentheses has come since a key began.
    starts_key: bool,
    /// Between `ON CONFLICT` and `DO`, which must match an index word for word.
    in_conflict_target: bool,
}

impl<'a> Preceding<'a> {
    fn note(&mut self, token: SqlToken<'a>) {
        if !token.is_code() {
            return;
        }
        let follows = |words| self.previous.is_some_and(|word| word.is_any(words));
        let starts_key = std::mem::take(&mut self.starts_key);
        if token.is("(") {
            self.parentheses += 1;
            if starts_key || follows(&["rollup", "cube", "sets"]) {
                self.key_lists.push(self.parentheses);
                self.starts_key = true;
            }
        } else if token.is(")") {
            self.key_lists.pop_if(|depth| *depth == self.parentheses);
            self.parentheses = self.parentheses.saturating_sub(1);
        } else if token.is("by") {
            self.key_lists.pop_if(|depth| *depth == self.parentheses);
            self.key_lists.push(self.parentheses);
            self.starts_key = true;
        } else if token.is(",") {
            self.starts_key = self.key_lists.last() == Some(&self.parentheses);
        } else if token.is("on") {
            self.starts_key = follows(&["distinct"]);
        } else if token.is_any(&["distinct", "all"]) {
            self.starts_key = starts_key;
        } else if token.is_any(&["select", "values", "set", "returning"]) {
            self.key_lists.pop_if(|depth| *depth == self.parentheses);
        } else if token.is_any(&["conflict", "do"]) {
            self.in_conflict_target = token.is("conflict") && follows(&["on"]);
        }
        // The FROM of `IS DISTINCT FROM` and of `substring(a FROM b)` is followed by a value.
        let is_operator = token.is("from") && (self.parentheses > 0 || follows(&["distinct"]));
        self.previous = Some(token).filter(|_| !is_operator);
    }

    fn wants_name(&self) -> bool {
        self.previous.is_some_and(|word| word.is_any(&["from", "into", "join", "table", "update"]))
    }

    fn wants_literal(&self) -> bool {
        self.in_conflict_target || self.previous.is_some_and(|word| word.is("interval"))
    }
}
