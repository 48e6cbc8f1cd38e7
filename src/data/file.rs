//! `--data`: a CSV file with a header, as spreadsheets and `COPY` write them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use csv::{ByteRecord, Reader, ReaderBuilder};

use super::columns;
use super::error::{DataError, DataProblem};
use crate::script::{DataSet, DataSetFull};
use crate::text;

/// Of those that split the header equally well, the last is taken.
const DELIMITERS: [u8; 3] = [b'\t', b';', b','];
/// How much is looked at to choose the delimiter.
const HEAD_LEN: u64 = 64 * 1024;
/// A line that is added after the file. Only a quote that is never closed can swallow it.
const END_MARK: &[u8] = b"\0end";

pub fn read_file(name: &str, path: &Path) -> Result<DataSet, DataError> {
    let read = || {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        if size > DataSet::MAX_BYTES {
            return Err(DataSetFull.into());
        }
        read_rows(name, file, size as usize)
    };
    read().map_err(|problem| DataError {
        name: name.into(),
        origin: path.display().to_string(),
        problem: problem.into(),
    })
}

pub(super) fn read_rows(
    name: &str,
    source: impl Read,
    size: usize,
) -> Result<DataSet, DataProblem> {
    // A pipe has no size to check beforehand.
    let mut source = source.take(DataSet::MAX_BYTES + 1);
    let outcome = Records::new(text::reader(&mut source)?).and_then(|it| it.collect(name, size));
    if source.limit() == 0 { Err(DataSetFull.into()) } else { outcome }
}

fn reader<R: Read>(delimiter: u8, source: R) -> Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(source)
}

/// Also a spreadsheet's empty row. `""` alone is a NULL in a file of one column.
fn is_blank(record: &ByteRecord) -> bool {
    let bytes = record.as_slice();
    bytes.iter().all(u8::is_ascii_whitespace) && (record.len() > 1 || !bytes.is_empty())
}

/// The fields up to the last that is not empty.
fn used_width(record: &ByteRecord) -> usize {
    record.len() - record.iter().rev().take_while(|field| field.trim_ascii().is_empty()).count()
}

/// Whether the first line is one cell, and the next few have several that could be a header and
/// its rows.
fn starts_with_title(lines: &[ByteRecord]) -> bool {
    let is_heading = |field: &[u8]| {
        let field = field.trim_ascii();
        field.first().is_some_and(|first| !first.is_ascii_digit())
            && field.iter().all(|it| it.is_ascii_alphanumeric() || b" _-".contains(it) || *it > 127)
    };
    let titles = lines.iter().take_while(|line| used_width(line) <= 1).count();
    matches!(&lines[titles..], [header, row, ..]
        if (1..=3).contains(&titles) && header.iter().all(is_heading) && row.len() == header.len())
}

#[derive(Clone, Copy, PartialEq)]
enum LineEnd {
    Lf,
    CrLf,
    Cr,
}

/// A file's records, without the blank ones.
struct Records<'a> {
    reader: Reader<Box<dyn Read + 'a>>,
    record: ByteRecord,
    delimiter: u8,
    line_end: LineEnd,
    has_title: bool,
    /// Whether a space follows each delimiter, as in `id, name`, and is no part of the value.
    is_spaced: bool,
}

impl<'a> Records<'a> {
    fn new(mut text: impl Read + 'a) -> Result<Self, DataProblem> {
        let mut head = Vec::new();
        text.by_ref().take(HEAD_LEN).read_to_end(&mut head)?;
        if let Some(at) = head.iter().position(|&byte| byte == 0) {
            let line = head[..=at].split(|&byte| byte == b'\n').count() as u64;
            return Err(DataProblem::NulByte { line });
        }
        let readings = DELIMITERS.map(|delimiter| {
            let records = reader(delimiter, &head[..]).into_byte_records().flatten();
            (delimiter, Vec::from_iter(records.filter(|it| !is_blank(it)).take(5)))
        });
        let has_title = readings.iter().any(|(_, lines)| starts_with_title(lines));
        let best = readings.iter().max_by_key(|(_, lines)| lines.first().map(ByteRecord::len));
        let (delimiter, lines) = best.ok_or(DataProblem::NoHeader)?;
        // Another delimiter in the first column's values makes no title of a proper header.
        let has_title = has_title && lines.first().is_some_and(|first| used_width(first) <= 1);
        let is_spaced = lines.iter().all(|line| {
            line.iter().skip(1).all(|field| field.first().is_none_or(|&first| first == b' '))
        }) && lines.first().is_some_and(|header| used_width(header) > 1);
        let (line_end, ending): (_, &[u8]) = match head.iter().position(|&byte| byte == b'\n') {
            None if head.contains(&b'\r') => (LineEnd::Cr, b"\r"),
            Some(at) if head[..at].ends_with(b"\r") => (LineEnd::CrLf, b"\r\n"),
            _ => (LineEnd::Lf, b"\n"),
        };
        let whole = std::io::Cursor::new(head).chain(text).chain(ending).chain(END_MARK);
        let reader = reader(*delimiter, Box::new(whole) as Box<dyn Read>);
        Ok(Self {
            reader,
            record: ByteRecord::new(),
            delimiter: *delimiter,
            line_end,
            has_title,
            is_spaced,
        })
    }

    fn collect(mut self, name: &str, size: usize) -> Result<DataSet, DataProblem> {
        if !self.advance()? {
            return Err(DataProblem::NoHeader);
        }
        if self.has_title {
            return Err(DataProblem::Title { line: self.line() });
        }
        // A delimiter at the end of every line adds no column.
        let (full_width, width) = (self.record.len(), used_width(&self.record));
        let mut set = DataSet::new(name, columns::names(self.record.iter().take(width))?, size);
        while self.advance()? {
            if self.is_spaced {
                self.drop_spaces()?;
            }
            let found = self.record.len();
            if found != width && (found != full_width || used_width(&self.record) > width) {
                let (line, delimiter) = (self.line(), self.delimiter.into());
                return Err(DataProblem::Ragged { line, found, expected: width, delimiter });
            }
            set.push(self.record.iter().take(width).map(|it| (!it.is_empty()).then_some(it)))?;
        }
        if set.row_count() == 0 { Err(DataProblem::NoRows) } else { Ok(set) }
    }

    fn drop_spaces(&mut self) -> Result<(), DataProblem> {
        // The reader has taken such a quote for an ordinary character.
        if self.record.iter().any(|field| field.starts_with(b" \"")) {
            return Err(DataProblem::SpaceBeforeQuote { line: self.line() });
        }
        self.record.trim();
        Ok(())
    }

    /// Moves to the next record, if there is one.
    #[inline]
    fn advance(&mut self) -> Result<bool, DataProblem> {
        while self.reader.read_byte_record(&mut self.record)? {
            let bytes = self.record.as_slice();
            // Written without an early exit, so that it is vectorised.
            if !bytes.iter().fold(true, |plain, byte| plain & matches!(byte, 1..=127)) {
                if bytes == END_MARK {
                    break;
                }
                self.check_text()?;
            }
            if !is_blank(&self.record) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn check_text(&self) -> Result<(), DataProblem> {
        let bytes = self.record.as_slice();
        if bytes.ends_with(END_MARK) {
            // No line end was read after this record.
            Err(DataProblem::OpenQuote {
                line: self.line() + u64::from(self.line_end == LineEnd::Lf),
            })
        } else if bytes.contains(&0) {
            Err(DataProblem::NulByte { line: self.line() })
        } else if self.record.iter().any(|field| str::from_utf8(field).is_err()) {
            Err(DataProblem::Encoding { line: self.line() })
        } else {
            Ok(())
        }
    }

    /// Where the record starts. Its own position lies before any blank lines, so this counts back
    /// from the reader's, which is past an LF but not past that of a CRLF.
    #[cold]
    fn line(&self) -> u64 {
        let position = self.reader.position();
        let inside = self.record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        match self.line_end {
            LineEnd::Lf => position.line().saturating_sub(inside + 1),
            LineEnd::CrLf => position.line().saturating_sub(inside),
            LineEnd::Cr => position.record(),
        }
    }
}
