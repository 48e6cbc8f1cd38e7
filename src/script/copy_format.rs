//! Fields as COPY reads them, in its text and CSV formats.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct CopyFormat {
    pub delimiter: u8,
    pub null: Vec<u8>,
    /// The marker that stands for a column's default.
    pub default: Option<Vec<u8>>,
    pub header: bool,
    /// `None` in the text format.
    pub csv: Option<CsvQuoting>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CsvQuoting {
    pub quote: u8,
    pub escape: u8,
}

impl CopyFormat {
    /// The bytes that cannot stand bare in a field. Even in CSV, `\.` alone may end the data.
    pub fn special_bytes(&self) -> [u8; 5] {
        [b'\n', b'\r', b'\\', self.delimiter, self.csv.map_or(b'\\', |csv| csv.quote)]
    }

    /// `may_be_special` is false if the field is known to hold none of the special bytes.
    #[inline(always)]
    pub fn write_field(&self, field: Option<&[u8]>, may_be_special: bool, out: &mut Vec<u8>) {
        let Some(text) = field else { return out.extend_from_slice(&self.null) };
        let is_marker = text == self.null || self.default.as_deref() == Some(text);
        if is_marker || may_be_special && self.holds_special(text) {
            self.write_escaped(text, is_marker, out);
        } else {
            out.extend_from_slice(text);
        }
    }

    /// Written without an early exit, so that it is vectorised.
    #[inline(never)]
    fn holds_special(&self, text: &[u8]) -> bool {
        let [a, b, c, d, e] = self.special_bytes();
        let is_special = |byte| (byte == a) | (byte == b) | (byte == c) | (byte == d) | (byte == e);
        text.iter().fold(false, |any, &byte| any | is_special(byte))
    }

    #[inline(never)]
    fn write_escaped(&self, mut text: &[u8], is_marker: bool, out: &mut Vec<u8>) {
        if let Some(CsvQuoting { quote, escape }) = self.csv {
            out.push(quote);
            write_replacing(text, out, |byte| {
                (byte == quote || byte == escape).then_some([escape, byte])
            });
            return out.push(quote);
        }
        // Markers are recognised before escapes are, so one in octal makes this ordinary text.
        if is_marker && let Some(first) = text.split_off_first() {
            out.push(b'\\');
            out.extend([6, 3, 0].map(|shift| b'0' + (first >> shift & 7)));
        }
        write_replacing(text, out, |byte| match byte {
            b'\n' => Some(*br"\n"),
            b'\r' => Some(*br"\r"),
            _ => (byte == b'\\' || byte == self.delimiter).then_some([b'\\', byte]),
        });
    }
}

#[inline]
fn write_replacing(mut text: &[u8], out: &mut Vec<u8>, replace: impl Fn(u8) -> Option<[u8; 2]>) {
    let replacement = |(at, &byte)| Some((at, replace(byte)?));
    while let Some((at, pair)) = text.iter().enumerate().find_map(replacement) {
        out.extend_from_slice(&text[..at]);
        out.extend_from_slice(&pair);
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}
