//! Scripts and values are bytes in any encoding that extends ASCII.

/// How many characters of a script or a value a message shows.
pub(super) const SHOWN_CHARS: usize = 100;

/// Text from a script or a server, made safe and short enough for a message.
pub(super) fn printable(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    let mut chars = text.chars().map(|c| if c.is_control() && c != '\t' { '?' } else { c });
    let shown: String = chars.by_ref().take(SHOWN_CHARS).collect();
    if chars.next().is_some() { shown + "..." } else { shown }
}

pub(super) fn newlines(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}

/// C's `isspace`, which unlike Rust's includes the vertical tab.
pub(super) fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0B
}
