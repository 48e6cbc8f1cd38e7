//! Rows in memory, held once for all loops.

use std::fmt;
use std::sync::OnceLock;

/// A field is its length in one byte, and then its text. These two lengths are special.
const NULL: u8 = 255;
/// The real length follows, in four bytes.
const LONG: u8 = 254;

/// The data set would outgrow [`DataSet::MAX_BYTES`].
#[derive(Debug, thiserror::Error)]
#[error("it is larger than the limit of 4 GiB; use a sample of the rows")]
pub struct DataSetFull;

/// A table of text and NULLs, which takes four bytes a row more than its CSV file.
pub struct DataSet {
    name: String,
    columns: Vec<String>,
    fields: Vec<u8>,
    /// Where in `fields` each row starts.
    rows: Vec<u32>,
    /// For each column, the bytes that occur in it.
    alphabets: OnceLock<Vec<[bool; 256]>>,
}

impl DataSet {
    pub const MAX_BYTES: u64 = u32::MAX as u64;

    /// One with no rows yet, and room for about `bytes` of them.
    pub fn new(name: &str, columns: Vec<String>, bytes: usize) -> DataSet {
        let (fields, alphabets) = (Vec::with_capacity(bytes), OnceLock::new());
        DataSet { name: name.into(), columns, fields, rows: Vec::new(), alphabets }
    }

    /// Stands in for the result of a query that has yet to run.
    pub fn pending(name: &str) -> DataSet {
        DataSet::new(name, Vec::new(), 0)
    }

    /// Adds a row, which must have a field for each column.
    #[inline]
    pub fn push<'a>(
        &mut self,
        row: impl IntoIterator<Item = Option<&'a [u8]>>,
    ) -> Result<(), DataSetFull> {
        self.rows.push(self.fields.len() as u32);
        for field in row {
            match field.map(<[u8]>::len) {
                None => self.fields.push(NULL),
                Some(len) if len < LONG.into() => self.fields.push(len as u8),
                Some(len) => {
                    self.fields.push(LONG);
                    self.fields.extend_from_slice(&(len as u32).to_le_bytes());
                }
            }
            self.fields.extend_from_slice(field.unwrap_or_default());
        }
        let size = self.fields.len() as u64 + size_of_val(&self.rows[..]) as u64;
        if size <= Self::MAX_BYTES { Ok(()) } else { Err(DataSetFull) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    #[inline]
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn is_pending(&self) -> bool {
        self.columns.is_empty()
    }

    /// The fields of a row; `None` is NULL.
    #[inline]
    pub fn row(&self, index: usize) -> impl Iterator<Item = Option<&[u8]>> {
        let mut rest = &self.fields[self.rows[index] as usize..];
        (0..self.columns.len()).map(move |_| take_field(&mut rest))
    }

    /// Whether any field of the column has such a byte. The first call reads all rows.
    pub(super) fn column_holds(&self, column: usize, bytes: &[u8]) -> bool {
        let alphabets = self.alphabets.get_or_init(|| {
            let mut alphabets = vec![[false; 256]; self.columns.len()];
            for index in 0..self.row_count() {
                for (alphabet, field) in alphabets.iter_mut().zip(self.row(index)) {
                    field.into_iter().flatten().for_each(|&byte| alphabet[byte as usize] = true);
                }
            }
            alphabets
        });
        bytes.iter().any(|&byte| alphabets[column][byte as usize])
    }
}

#[inline(always)]
fn take_field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = match *rest.split_off_first()? {
        NULL => return None,
        LONG => u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize,
        len => len.into(),
    };
    rest.split_off(..len)
}

impl PartialEq for DataSet {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (&self.name, &self.columns, &self.fields)
                == (&other.name, &other.columns, &other.fields)
    }
}

impl fmt::Debug for DataSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}, {} rows", self.name, self.columns, self.row_count())
    }
}
