//! The one way of reading the text files that users save.
//!
//! A byte order mark is dropped, and UTF-16 and UTF-32 are refused by name. Every encoding that
//! extends ASCII keeps its bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

/// Enough bytes to tell the encodings apart.
const HEAD_LEN: u64 = 8;

/// An encoding in which ASCII characters take more than one byte.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the text is {0}; save it as UTF-8")]
pub struct WideEncoding(pub &'static str);

/// The text of a file that is already in memory.
pub fn decode(bytes: &[u8]) -> Result<&[u8], WideEncoding> {
    // Without a mark, the zeros in the first ASCII characters give a wide encoding away.
    match bytes {
        [0xFF, 0xFE, 0, 0, ..]
        | [0, 0, 0xFE, 0xFF, ..]
        | [1..=127, 0, 0, 0, 1..=127, 0, 0, 0, ..]
        | [0, 0, 0, 1..=127, 0, 0, 0, 1..=127, ..] => Err(WideEncoding("UTF-32")),
        [0xFF, 0xFE, ..]
        | [0xFE, 0xFF, ..]
        | [1..=127, 0, 1..=127, 0, ..]
        | [0, 1..=127, 0, 1..=127, ..] => Err(WideEncoding("UTF-16")),
        [0xEF, 0xBB, 0xBF, text @ ..] | text => Ok(text),
    }
}

/// The text of a stream. A [`WideEncoding`] comes as an error of the kind `InvalidData`.
pub fn reader(mut source: impl Read) -> io::Result<impl BufRead> {
    let mut head = Vec::new();
    source.by_ref().take(HEAD_LEN).read_to_end(&mut head)?;
    let text = decode(&head).map_err(|wide| io::Error::new(io::ErrorKind::InvalidData, wide))?;
    Ok(Cursor::new(text.to_vec()).chain(BufReader::new(source)))
}

/// The text of a file of settings. The bound keeps an endless one from exhausting memory.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    const MAX_MIB: u64 = 64;
    let mut text = Vec::new();
    reader(File::open(path)?)?.take((MAX_MIB << 20) + 1).read_to_end(&mut text)?;
    if text.len() as u64 > MAX_MIB << 20 {
        let problem = format!("the file is larger than {MAX_MIB} MiB");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn streamed(bytes: &[u8]) -> io::Result<Vec<u8>> {
        // The first read ends inside the mark, as it may on a pipe.
        let (first, rest) = bytes.split_at(bytes.len().min(1));
        reader(first.chain(rest))?.bytes().collect()
    }

    #[test]
    fn only_a_leading_mark_is_dropped() {
        for text in [&b""[..], b"a", b"caf\xE9 au lait\r\n", b"a\xEF\xBB\xBF"] {
            assert_eq!(streamed(text).unwrap(), text);
            assert_eq!(streamed(&[b"\xEF\xBB\xBF", text].concat()).unwrap(), text);
        }
    }

    #[test]
    fn wide_encodings_are_named() {
        let error = streamed(b"\xFF\xFEa\0b\0").unwrap_err();
        assert_eq!(error.to_string(), "the text is UTF-16; save it as UTF-8");
        assert_eq!(decode(b"a\0\0\0b\0\0\0"), Err(WideEncoding("UTF-32")));
    }
}
