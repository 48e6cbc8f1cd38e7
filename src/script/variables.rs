//! One client's variables.

use std::sync::Arc;

use super::decimal;
use super::error::{EvalError, Fault, printable};
use super::names::{Names, Slot};
use super::value::Value;

/// One client's values, at 16 bytes for each variable that holds no text.
#[derive(Clone, Debug)]
pub struct Variables {
    cells: Box<[Stored]>,
    /// By slot, and only as long as the last slot that ever held text.
    texts: Vec<Text>,
    /// For error messages only.
    names: Arc<Names>,
}

#[derive(Clone, Copy, Debug)]
enum Stored {
    Value(Value),
    Text,
    Unset,
}

/// Text keeps its spelling in SQL, whatever it means in an expression.
#[derive(Clone, Debug, Default)]
struct Text {
    spelling: Vec<u8>,
    meaning: Option<Value>,
}

impl Variables {
    pub(super) fn new(names: Arc<Names>) -> Variables {
        Variables { cells: vec![Stored::Unset; names.len()].into(), texts: Vec::new(), names }
    }

    /// Appends the variable's SQL spelling. If it is unset, appends nothing and returns false.
    #[inline(always)]
    pub fn write(&self, slot: Slot, out: &mut Vec<u8>) -> bool {
        match self.int(slot) {
            Some(int) => decimal::write(int, out),
            None => return self.write_any(slot, out),
        }
        true
    }

    #[inline(never)]
    fn write_any(&self, slot: Slot, out: &mut Vec<u8>) -> bool {
        self.spell(slot, |text| out.extend_from_slice(text)).is_some()
    }

    #[inline(always)]
    pub(super) fn int(&self, slot: Slot) -> Option<i64> {
        match self.cells.get(slot.index()) {
            Some(&Stored::Value(Value::Int(int))) => Some(int),
            _ => None,
        }
    }

    /// Stores text from `-D` or a result, reusing the slot's buffer.
    pub fn set_text(&mut self, slot: Slot, text: &[u8]) {
        let meaning = Value::parse(text);
        if let Some(int @ Value::Int(_)) = meaning
            && int.spell(|spelling| spelling == text)
        {
            return self.set(slot, int);
        }
        if self.texts.len() <= slot.index() {
            self.texts.resize_with(slot.index() + 1, Text::default);
        }
        let stored = &mut self.texts[slot.index()];
        text.clone_into(&mut stored.spelling);
        stored.meaning = meaning;
        self.cells[slot.index()] = Stored::Text;
    }

    #[inline]
    pub(super) fn set(&mut self, slot: Slot, value: Value) {
        self.cells[slot.index()] = Stored::Value(value);
    }

    #[inline(always)]
    pub(super) fn get(&self, slot: Slot) -> Result<Value, EvalError> {
        match self.cells[slot.index()] {
            Stored::Value(value) => Ok(value),
            Stored::Text => self.texts[slot.index()].meaning.ok_or_else(|| self.malformed(slot)),
            Stored::Unset => Err(self.undefined(slot)),
        }
    }

    /// Hands the SQL spelling to `take`, unless the variable is unset.
    #[inline]
    pub(super) fn spell<T>(&self, slot: Slot, take: impl FnOnce(&[u8]) -> T) -> Option<T> {
        match self.cells[slot.index()] {
            Stored::Value(value) => Some(value.spell(take)),
            Stored::Text => Some(take(&self.texts[slot.index()].spelling)),
            Stored::Unset => None,
        }
    }

    pub(super) fn name(&self, slot: Slot) -> String {
        printable(self.names.name(slot))
    }

    #[cold]
    pub(super) fn undefined(&self, slot: Slot) -> EvalError {
        Fault::Undefined(self.name(slot)).into()
    }

    #[cold]
    fn malformed(&self, slot: Slot) -> EvalError {
        let text = printable(&self.texts[slot.index()].spelling);
        Fault::Malformed { name: self.name(slot), text }.into()
    }
}
