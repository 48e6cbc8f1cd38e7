//! Values as SQL literals: the type that the server gives a spelling, and how text is quoted.

/// The type of a literal, which is also the type that a parameter needs to stand in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LiteralType {
    Int4,
    Int8,
    Numeric,
    Bool,
    /// The keyword. No parameter is as free of a type, so it is written into the SQL.
    Null,
    /// A string, whose type the server infers from where it stands.
    Unknown,
}

impl LiteralType {
    /// For Parse, where 0 leaves the type to the server.
    pub fn oid(self) -> u32 {
        match self {
            LiteralType::Int4 => 23,
            LiteralType::Int8 => 20,
            LiteralType::Numeric => 1700,
            LiteralType::Bool => 16,
            // The parameter is unused but still sent, as the text NULL.
            LiteralType::Null => 25,
            LiteralType::Unknown => 0,
        }
    }

    #[inline(always)]
    pub(super) fn of_int(int: i64) -> LiteralType {
        if i32::try_from(int).is_ok() { LiteralType::Int4 } else { LiteralType::Int8 }
    }

    /// `Unknown` for anything that SQL would not read as a number, a boolean or NULL.
    pub(super) fn of_spelling(spelling: &[u8]) -> LiteralType {
        let Ok(text) = str::from_utf8(spelling.trim_ascii()) else { return LiteralType::Unknown };
        let is = |word| text.eq_ignore_ascii_case(word);
        if let Ok(int) = text.parse() {
            LiteralType::of_int(int)
        } else if text.parse().is_ok_and(f64::is_finite) {
            LiteralType::Numeric
        } else if is("true") || is("false") {
            LiteralType::Bool
        } else if is("null") {
            LiteralType::Null
        } else {
            LiteralType::Unknown
        }
    }
}

/// Appends a string literal that means `text` whatever `standard_conforming_strings` is.
pub(super) fn write_quoted(text: &[u8], out: &mut Vec<u8>) {
    let is_doubled = |byte: &u8| matches!(byte, b'\'' | b'\\');
    out.extend_from_slice(if text.contains(&b'\\') { b" E'" } else { b"'" });
    for piece in text.split_inclusive(is_doubled) {
        out.extend_from_slice(piece);
        out.extend(piece.last().filter(|last| is_doubled(last)));
    }
    out.push(b'\'');
}

/// Whether `text` seems meant to be pasted into SQL, as what `quote_literal` returns is.
pub fn looks_quoted(text: &[u8]) -> bool {
    match text {
        [b'\'', rest @ ..] | [b'E' | b'(', b'\'', rest @ ..] => rest.contains(&b'\''),
        [b'"', .., b'"'] => true,
        _ => text.starts_with(b"ARRAY["),
    }
}
