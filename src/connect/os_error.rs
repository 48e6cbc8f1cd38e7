//! The operating system's errors, as messages show them.

use std::io;

/// The system's description of an error, without its number.
pub(super) fn os_words(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}
