//! One client's variables.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::bytes::printable;
use super::decimal;
use super::fault::{EvalError, Fault};
use super::literal::{LiteralType, write_quoted};
use super::names::{Names, VariableSlot};
use super::value::Value;

/// One client's values, at 16 bytes for each variable that holds no text.
#[derive(Clone, Debug)]
pub struct Variables {
    cells: Box<[Stored]>,
    /// Indexed by slot. It grows when a slot first needs a buffer.
    buffers: Vec<Buffer>,
    /// Holds intermediate text while an expression is evaluated.
    pub(super) scratch: Vec<u8>,
    /// When the transaction began, since the Unix epoch. Kept only for scripts that read it.
    pub since_epoch: Duration,
    /// For error messages only.
    names: Arc<Names>,
}

#[derive(Clone, Copy, Debug)]
enum Stored {
    Value(Value),
    /// From `-D` or `\gset`: pasted into SQL as it is, whatever it means in an expression.
    Spelling,
    /// From `\pick` or a text expression: always quoted when it is pasted into SQL.
    Text,
    NullText,
    Unset,
}

#[derive(Clone, Debug, Default)]
struct Buffer {
    bytes: Vec<u8>,
    /// For a spelling, its value in an expression, if it has one.
    meaning: Option<Value>,
}

impl Variables {
    pub(super) fn new(names: Arc<Names>) -> Variables {
        Variables {
            cells: vec![Stored::Unset; names.len()].into(),
            buffers: Vec::new(),
            scratch: Vec::new(),
            since_epoch: Duration::ZERO,
            names,
        }
    }

    /// Appends the variable as SQL. If it is unset, appends nothing and returns false.
    #[inline]
    pub(super) fn write_literal(&self, slot: VariableSlot, out: &mut Vec<u8>) -> bool {
        match self.cells[slot.index()] {
            Stored::Text => write_quoted(&self.buffers[slot.index()].bytes, out),
            Stored::NullText => out.extend_from_slice(b"NULL"),
            _ => return self.write_parameter(slot, out).is_some(),
        }
        true
    }

    /// Appends the variable as a parameter, and gives the type of its literal. For SQL NULL it
    /// appends nothing and gives `None`.
    pub fn write_parameter(&self, slot: VariableSlot, out: &mut Vec<u8>) -> Option<LiteralType> {
        if let Some((digits, len)) = self.int(slot).and_then(decimal::short_digits) {
            let end = out.len() + len;
            out.extend_from_slice(&digits);
            out.truncate(end);
            return Some(LiteralType::Int4);
        }
        self.spell_parameter(slot, |text| out.extend_from_slice(text)).map(|(_, it)| it)
    }

    /// Puts the variable as a parameter at the start of `room`, and gives its length and the type
    /// of its literal. For SQL NULL, or if it does not fit, it gives `None`.
    #[inline(always)]
    pub fn put_parameter(
        &self,
        slot: VariableSlot,
        room: &mut [u8],
    ) -> Option<(usize, LiteralType)> {
        if let Some((digits, len)) = self.int(slot).and_then(decimal::short_digits) {
            *room.first_chunk_mut()? = digits;
            return Some((len, LiteralType::Int4));
        }
        match self.text(slot) {
            Some(text) => Some((put(text, room)?, LiteralType::Unknown)),
            None => self.put_other(slot, room),
        }
    }

    #[inline(never)]
    fn put_other(&self, slot: VariableSlot, room: &mut [u8]) -> Option<(usize, LiteralType)> {
        let (len, literal_type) = self.spell_parameter(slot, |text| put(text, room))?;
        Some((len?, literal_type))
    }

    #[inline]
    fn spell_parameter<T>(
        &self,
        slot: VariableSlot,
        take: impl FnOnce(&[u8]) -> T,
    ) -> Option<(T, LiteralType)> {
        self.spell(slot, |text| match self.cells[slot.index()] {
            Stored::Value(Value::Int(int)) => (take(text), LiteralType::of_int(int)),
            Stored::Text => (take(text), LiteralType::Unknown),
            _ => (take(text), LiteralType::of_spelling(text)),
        })
    }

    pub(super) fn literal_type(&self, slot: VariableSlot) -> LiteralType {
        self.spell_parameter(slot, |_| {}).map_or(LiteralType::Unknown, |((), it)| it)
    }

    #[inline(always)]
    pub(super) fn int(&self, slot: VariableSlot) -> Option<i64> {
        match self.cells.get(slot.index()) {
            Some(&Stored::Value(Value::Int(int))) => Some(int),
            _ => None,
        }
    }

    /// The text, if that is what the variable holds.
    #[inline]
    pub(super) fn text(&self, slot: VariableSlot) -> Option<&[u8]> {
        matches!(self.cells[slot.index()], Stored::Text)
            .then(|| &self.buffers[slot.index()].bytes[..])
    }

    /// Stores what `-D` or a result gives.
    pub fn set_spelling(&mut self, slot: VariableSlot, spelling: &[u8]) {
        let meaning = Value::parse(spelling);
        if let Some(int @ Value::Int(_)) = meaning
            && int.spell(|usual| usual == spelling)
        {
            return self.set(slot, int);
        }
        self.fill(slot, spelling).meaning = meaning;
        self.cells[slot.index()] = Stored::Spelling;
    }

    #[inline(always)]
    pub(super) fn set_text(&mut self, slot: VariableSlot, text: Option<&[u8]>) {
        let filled = text.map(|text| self.fill(slot, text)).is_some();
        self.cells[slot.index()] = if filled { Stored::Text } else { Stored::NullText };
    }

    pub(super) fn set_text_from_scratch(&mut self, slot: VariableSlot, span: Range<usize>) {
        let scratch = std::mem::take(&mut self.scratch);
        self.set_text(slot, Some(&scratch[span]));
        self.scratch = scratch;
    }

    /// If the variable holds text, appends it to `scratch` and returns its range there.
    pub(super) fn copy_to_scratch(&mut self, slot: VariableSlot) -> Option<Range<usize>> {
        self.text(slot)?;
        let start = self.scratch.len();
        self.scratch.extend_from_slice(&self.buffers[slot.index()].bytes);
        Some(start..self.scratch.len())
    }

    #[inline(always)]
    fn fill(&mut self, slot: VariableSlot, bytes: &[u8]) -> &mut Buffer {
        if self.buffers.len() <= slot.index() {
            self.buffers.resize_with(slot.index() + 1, Buffer::default);
        }
        let buffer = &mut self.buffers[slot.index()];
        buffer.bytes.clear();
        buffer.bytes.extend_from_slice(bytes);
        buffer
    }

    #[inline]
    pub(super) fn set(&mut self, slot: VariableSlot, value: Value) {
        self.cells[slot.index()] = Stored::Value(value);
    }

    /// What the variable means in an expression.
    #[inline(always)]
    pub(super) fn get(&self, slot: VariableSlot) -> Result<Value, EvalError> {
        let buffer = || &self.buffers[slot.index()];
        match self.cells[slot.index()] {
            Stored::Value(value) => Ok(value),
            Stored::Spelling => buffer().meaning.ok_or_else(|| self.malformed(slot)),
            Stored::Text => Value::parse(&buffer().bytes).ok_or_else(|| self.malformed(slot)),
            Stored::NullText => Ok(Value::Null),
            Stored::Unset => Err(self.undefined(slot)),
        }
    }

    /// Hands the variable's characters to `take`, unquoted, if it has any.
    #[inline]
    pub(super) fn spell<T>(&self, slot: VariableSlot, take: impl FnOnce(&[u8]) -> T) -> Option<T> {
        match self.cells[slot.index()] {
            Stored::Value(value) => Some(value.spell(take)),
            Stored::Spelling | Stored::Text => Some(take(&self.buffers[slot.index()].bytes)),
            Stored::NullText | Stored::Unset => None,
        }
    }

    /// Appends the variable to a shell's command line, in which text is one quoted word. If it is
    /// unset, appends nothing and returns false.
    pub(super) fn write_word(&self, slot: VariableSlot, out: &mut Vec<u8>) -> bool {
        if !matches!(self.cells[slot.index()], Stored::Text | Stored::NullText) {
            return self.write_parameter(slot, out).is_some();
        }
        let quoted = shlex::bytes::try_quote(self.text(slot).unwrap_or_default());
        quoted.map(|word| out.extend_from_slice(&word)).is_ok()
    }

    pub(super) fn name(&self, slot: VariableSlot) -> String {
        printable(self.names.name(slot))
    }

    #[cold]
    pub(super) fn undefined(&self, slot: VariableSlot) -> EvalError {
        Fault::Undefined(self.name(slot)).into()
    }

    #[cold]
    fn malformed(&self, slot: VariableSlot) -> EvalError {
        let text = printable(&self.buffers[slot.index()].bytes);
        Fault::Malformed { name: self.name(slot), text }.into()
    }
}

/// Copies `text` to the start of `room` if it fits, and gives its length.
#[inline(always)]
fn put(text: &[u8], room: &mut [u8]) -> Option<usize> {
    room.get_mut(..text.len())?.copy_from_slice(text);
    Some(text.len())
}
