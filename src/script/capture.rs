//! What becomes of a statement's result.

/// `\gset` or `\aset`, attached to the SQL before it.
#[derive(Debug)]
pub struct Capture {
    pub(super) prefix: Box<[u8]>,
    pub(super) is_aset: bool,
}

impl Capture {
    pub fn is_aset(&self) -> bool {
        self.is_aset
    }

    pub fn name(&self) -> &'static str {
        if self.is_aset { "aset" } else { "gset" }
    }

    pub fn variable_name(&self, column: &[u8]) -> Vec<u8> {
        [&self.prefix, column].concat()
    }
}
