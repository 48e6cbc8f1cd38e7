//! Finds where an SQL command ends, by psql's rules.

use super::lexer::{Class, SqlToken, tokens};

/// The text of one SQL command, as it is sent before variables are substituted.
#[derive(Debug, Default)]
pub(in crate::script) struct Query {
    pub text: Vec<u8>,
    /// The offset after each semicolon that was written `\;`.
    joins: Vec<usize>,
}

impl Query {
    /// The command that starts `script`, and how many bytes of the script it takes.
    pub fn split_off(script: &[u8]) -> (Query, usize) {
        let mut query = Query::default();
        let mut nesting = Nesting::default();
        for token in tokens(script) {
            match token.text {
                br"\" => return (query, token.offset),
                br"\:" => query.text.push(b':'),
                br"\;" => {
                    query.text.push(b';');
                    if nesting.is_outermost() {
                        query.joins.push(query.text.len());
                        nesting = Nesting::default();
                    }
                }
                text => query.text.extend_from_slice(text),
            }
            if token.is(";") && nesting.is_outermost() {
                return (query, token.end());
            }
            nesting.note(token);
        }
        (query, script.len())
    }

    pub(super) fn is_compound(&self) -> bool {
        !self.joins.is_empty()
    }

    /// The statements that `\;` joined, or else the only one.
    pub(super) fn statements(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].into_iter().chain(self.joins.iter().copied());
        let ends = self.joins.iter().copied().chain([self.text.len()]);
        starts.zip(ends).map(|(start, end)| &self.text[start..end])
    }
}

/// The constructs inside which a semicolon does not end the command.
#[derive(Default)]
struct Nesting {
    parentheses: usize,
    /// `BEGIN` and `CASE` blocks open in the body of a function or procedure.
    blocks: usize,
    heading: Heading,
}

/// Progress through `CREATE [OR REPLACE] {FUNCTION | PROCEDURE}`.
#[derive(Clone, Copy, Default, PartialEq)]
enum Heading {
    #[default]
    Start,
    Create,
    Routine,
    Other,
}

impl Nesting {
    fn is_outermost(&self) -> bool {
        self.parentheses == 0 && self.blocks == 0
    }

    fn note(&mut self, token: SqlToken) {
        match token.text {
            b"(" => self.parentheses += 1,
            b")" => self.parentheses = self.parentheses.saturating_sub(1),
            _ if token.class == Class::Word => self.note_word(token),
            _ => {}
        }
    }

    fn note_word(&mut self, word: SqlToken) {
        self.heading = match self.heading {
            Heading::Start if word.is("create") => Heading::Create,
            Heading::Create if word.is_any(&["or", "replace"]) => Heading::Create,
            Heading::Create if word.is_any(&["function", "procedure"]) => Heading::Routine,
            Heading::Routine => Heading::Routine,
            _ => Heading::Other,
        };
        if self.heading == Heading::Routine && self.parentheses == 0 {
            if word.is("begin") || (word.is("case") && self.blocks > 0) {
                self.blocks += 1;
            } else if word.is("end") {
                self.blocks = self.blocks.saturating_sub(1);
            }
        }
    }
}
