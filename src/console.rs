//! Messages for the user on stderr. A closed stderr loses them and nothing else.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

static PROGRAM: OnceLock<&'static str> = OnceLock::new();
static STATUS_SHOWN: AtomicBool = AtomicBool::new(false);
const ERASE_LINE: &str = "\r\x1b[K";

/// Chooses the name that prefixes messages. The first call wins.
pub fn set_program(name: &'static str) {
    PROGRAM.get_or_init(|| name);
}

pub fn program() -> &'static str {
    PROGRAM.get().copied().unwrap_or("rawbench")
}

pub fn error(text: impl Display) {
    note(format_args!("error: {text}"));
}

pub fn warning(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// For a warning that each of an experiment's many short runs would repeat.
pub fn warning_once(key: &str, text: impl Display) {
    static SHOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SHOWN.lock().unwrap_or_else(PoisonError::into_inner).insert(key.into()) {
        warning(text);
    }
}

/// A line prefixed with the program's name.
pub fn note(text: impl Display) {
    line(format_args!("{}: {text}", program()));
}

/// A line as it is.
pub fn line(text: impl Display) {
    fragment(format_args!("{text}\n"));
}

/// The start of a line that a later call finishes.
pub fn fragment(text: impl Display) {
    let erase = if STATUS_SHOWN.swap(false, Ordering::Relaxed) { ERASE_LINE } else { "" };
    // One write, so that the lines of several processes do not interleave.
    let _ = io::stderr().write_all(format!("{erase}{text}").as_bytes());
}

pub fn is_terminal() -> bool {
    io::stderr().is_terminal()
}

/// On a terminal, shows `text` until the next message replaces it. Elsewhere, does nothing.
pub fn status(text: impl Display) {
    if is_terminal() {
        fragment(text);
        STATUS_SHOWN.store(true, Ordering::Relaxed);
    }
}

pub fn clear_status() {
    fragment("");
}
