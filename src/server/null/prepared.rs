//! A connection's prepared statements.

use std::collections::HashMap;

use super::statement::{NAME_LEN_MAX, NullStatement};

/// Bounds a connection's memory.
const STATEMENTS_MAX: usize = 1 << 16;

#[derive(Debug, Default)]
pub struct Prepared {
    slots: Vec<PreparedEntry>,
    by_name: HashMap<Vec<u8>, usize>,
    free: Vec<usize>,
    last_found: usize,
}

#[derive(Debug, Default)]
struct PreparedEntry {
    /// With its terminating zero; `None` while the slot is free.
    name: Option<Vec<u8>>,
    statement: NullStatement,
}

/// Each method takes the part of a message that starts with the statement's name.
impl Prepared {
    /// Scripts repeat one statement or go through theirs in order, so two comparisons usually
    /// spare the hashing, which would cost as much as the rest of a transaction.
    #[inline]
    pub fn find(&mut self, named: &[u8]) -> Option<usize> {
        let is_at = |index: &usize| {
            let name = self.slots.get(*index).and_then(|slot| slot.name.as_deref());
            name.is_some_and(|name| named.starts_with(name))
        };
        let guess = [self.last_found, self.last_found + 1].into_iter().find(is_at);
        self.last_found = guess.or_else(|| self.by_name.get(key(named)).copied())?;
        Some(self.last_found)
    }

    /// The statement of this name, to be loaded; `None` if there are too many.
    pub fn define(&mut self, named: &[u8]) -> Option<&mut NullStatement> {
        let index = self.find(named).or_else(|| self.insert(key(named)))?;
        Some(&mut self.slots[index].statement)
    }

    pub fn close(&mut self, named: &[u8]) {
        if let Some(index) = self.by_name.remove(key(named)) {
            self.slots[index].name = None;
            self.free.push(index);
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> &NullStatement {
        &self.slots[index].statement
    }

    fn insert(&mut self, name: &[u8]) -> Option<usize> {
        if self.by_name.len() == STATEMENTS_MAX {
            return None;
        }
        let index = self.free.pop().unwrap_or_else(|| {
            self.slots.push(PreparedEntry::default());
            self.slots.len() - 1
        });
        self.slots[index].name = Some([name, b"\0"].concat());
        self.by_name.insert(name.into(), index);
        Some(index)
    }
}

fn key(named: &[u8]) -> &[u8] {
    &named[..named.iter().take(NAME_LEN_MAX).take_while(|&&byte| byte != 0).count()]
}
