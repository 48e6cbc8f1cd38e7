//! SQL commands as templates.

mod classify;
mod copy_options;
mod lexer;
mod reference;
mod split;

use self::classify::Outline;
pub use self::classify::StatementKind;
pub(super) use self::lexer::leading_blanks;
pub(super) use self::reference::{Position, Reference};
pub(super) use self::split::Query;
use super::capture::Capture;
use super::copy_format::CopyFormat;
use super::feed::Feed;
use super::literal::LiteralType;
use super::names::{Names, Place, VariableSlot};
use super::variables::Variables;

/// How a statement's variables reach the server outside simple mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// As parameters whose types the server infers, as with pgbench's `-M`.
    Untyped,
    /// As parameters with the types of their literals.
    Typed,
    /// The same, except that what `\gset` fetched is untyped. A bit of `typed_anyway` exempts
    /// one of the first 64 fetched parameters.
    TypedUnlessFetched { typed_anyway: u64 },
    /// In the text, which is parsed anew each time.
    Pasted,
}

/// One SQL command: a statement, or several joined by `\;`.
#[derive(Debug)]
pub struct Statement {
    /// Counts SQL commands from 0 across all scripts.
    pub id: usize,
    /// The text with `$1`, `$2`, ... in place of variables, as pgbench sends it in Parse.
    pub parameterized: Vec<u8>,
    /// The variable behind each `$n`.
    pub parameters: Vec<VariableSlot>,
    /// For statements joined by `\;`: `Copy` if any is, `Data` if all are, or else `Other`.
    pub kind: StatementKind,
    pub capture: Option<Capture>,
    pub feed: Option<Box<Feed>>,
    pub passing: Passing,
    pub(super) references: Vec<Reference>,
    query: Query,
}

impl Statement {
    pub(super) fn new(id: usize, query: Query, names: &mut Names, place: Place) -> Statement {
        let references = reference::find(&query.text, names, place);
        let kinds = query.statements().map(|statement| Outline::of(statement).kind());
        let kind = kinds.reduce(|joined, next| match (joined, next) {
            (StatementKind::Copy, _) | (_, StatementKind::Copy) => StatementKind::Copy,
            (StatementKind::Data, StatementKind::Data) => StatementKind::Data,
            _ => StatementKind::Other,
        });
        let mut parameterized = Vec::new();
        let mut parameters = Vec::new();
        substitute(&query.text, &references, &mut parameterized, |slot, out| {
            parameters.push(slot);
            out.extend_from_slice(format!("${}", parameters.len()).as_bytes());
            true
        });
        let kind = kind.unwrap_or(StatementKind::Other);
        Statement {
            id,
            parameterized,
            parameters,
            kind,
            capture: None,
            feed: None,
            passing: Passing::Untyped,
            references,
            query,
        }
    }

    /// Appends the text that simple mode sends. An unset variable stays as it was typed.
    pub fn write_literal(&self, variables: &Variables, out: &mut Vec<u8>) {
        substitute(&self.query.text, &self.references, out, |slot, out| {
            variables.write_literal(slot, out)
        });
    }

    /// The same, with each variable that has a type inside a subquery.
    pub(super) fn write_opaque(&self, variables: &Variables, out: &mut Vec<u8>) {
        substitute(&self.query.text, &self.references, out, |slot, out| {
            if matches!(variables.literal_type(slot), LiteralType::Null | LiteralType::Unknown) {
                return variables.write_literal(slot, out);
            }
            out.extend_from_slice(b"(SELECT ");
            variables.write_literal(slot, out);
            out.push(b')');
            true
        });
    }

    /// Appends the text for a Parse with these parameter types.
    pub fn write_parameterized(&self, types: &[LiteralType], out: &mut Vec<u8>) {
        let mut numbered = (1_usize..).zip(types);
        substitute(&self.query.text, &self.references, out, |_, out| {
            match numbered.next() {
                Some((_, LiteralType::Null)) => out.extend_from_slice(b"NULL"),
                Some((number, _)) => {
                    out.push(b'$');
                    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
                }
                None => return false,
            }
            true
        });
    }

    /// For each parameter, whether `passing` gives it the type of its literal.
    pub fn typed_parameters(&self, passing: Passing) -> impl Iterator<Item = bool> {
        let mut fetched_bits = (0..u64::BITS).map(|shift| 1 << shift);
        self.references.iter().map(move |reference| match passing {
            Passing::Typed => true,
            Passing::TypedUnlessFetched { typed_anyway } => {
                !reference.is_fetched
                    || fetched_bits.next().is_some_and(|bit| typed_anyway & bit != 0)
            }
            Passing::Untyped | Passing::Pasted => false,
        })
    }

    /// The types that its parameters need for the present values.
    pub fn types(
        &self,
        passing: Passing,
        variables: &Variables,
    ) -> impl Iterator<Item = LiteralType> {
        self.parameters.iter().zip(self.typed_parameters(passing)).map(|(&slot, is_typed)| {
            if is_typed { variables.literal_type(slot) } else { LiteralType::Unknown }
        })
    }

    /// What `passing` makes of the types of its literals.
    pub fn declared_types(&self, passing: Passing, literals: &[LiteralType]) -> Vec<LiteralType> {
        let declared = |(is_typed, &it)| if is_typed { it } else { LiteralType::Unknown };
        self.typed_parameters(passing).zip(literals).map(declared).collect()
    }

    pub fn fetched_parameters(&self) -> usize {
        self.references.iter().filter(|reference| reference.is_fetched).count()
    }

    pub(super) fn note_fetched(&mut self, names: &Names) {
        for reference in &mut self.references {
            reference.is_fetched = names.usage(reference.slot).fetched;
        }
    }

    pub(super) fn copy_format(&self) -> Result<CopyFormat, &'static str> {
        if self.is_compound() {
            return Err(r"\feed must follow a COPY that no \; joins to another statement");
        }
        copy_options::format_of(&self.query.text)
    }

    /// False if it goes with its variables pasted in, whatever the mode.
    pub fn is_preparable(&self) -> bool {
        self.passing != Passing::Pasted && self.feed.is_none()
    }

    pub fn has_constant_call(&self) -> bool {
        self.outlines().any(|outline| outline.has_constant_call())
    }

    pub(super) fn drops_prepared_statements(&self) -> bool {
        self.outlines().any(|outline| outline.drops_prepared_statements())
    }

    pub(super) fn quotes_for_sql(&self) -> bool {
        self.outlines().any(|outline| outline.quotes_for_sql())
    }

    /// Whether `\;` joins several statements.
    pub fn is_compound(&self) -> bool {
        self.query.is_compound()
    }

    pub fn controls_transaction(&self) -> bool {
        self.outlines().any(|outline| outline.controls_transaction())
    }

    pub(super) fn accepts_parameters(&self) -> bool {
        self.outlines().all(|outline| outline.accepts_parameters())
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.outlines().all(|outline| outline.is_read_only())
    }

    /// Words among which are the names of all result columns, if the text tells that much.
    pub(super) fn column_candidates(&self) -> Option<Vec<&[u8]>> {
        let mut candidates = Vec::new();
        for outline in self.outlines() {
            candidates.extend(outline.column_candidates()?);
        }
        Some(candidates)
    }

    fn outlines(&self) -> impl Iterator<Item = Outline<'_>> {
        self.query.statements().map(Outline::of)
    }
}

/// The statements of `sql`, which ends at the first backslash outside quotes.
pub fn split_sql(mut sql: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    while let (_, length @ 1..) = Query::split_off(sql.as_bytes()) {
        let (statement, rest) = sql.split_at(length);
        statements.push(statement);
        sql = rest;
    }
    statements
}

/// Appends `text`, with each reference replaced by what `write` appends, unless it declines.
#[inline]
fn substitute(
    text: &[u8],
    references: &[Reference],
    out: &mut Vec<u8>,
    mut write: impl FnMut(VariableSlot, &mut Vec<u8>) -> bool,
) {
    let mut copied = 0;
    for Reference { span, slot, .. } in references {
        out.extend_from_slice(&text[copied..span.start]);
        copied = if write(*slot, out) { span.end } else { span.start };
    }
    out.extend_from_slice(&text[copied..]);
}
