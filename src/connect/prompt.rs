//! Asking the user for a password, as libpq's programs do.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};

use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

use super::settings::Password;
use super::{ConnectError, blocking};
use crate::caller::{Caller, Event};

const PROMPT: &str = "Password: ";
const LINE_MAX: u64 = 64 * 1024;

/// Reads the controlling terminal, or stdin if there is none. `None` if the answer is empty.
pub(super) fn ask(caller: &Caller) -> Result<Option<Password>, ConnectError> {
    caller.emit(Event::StatusEnded);
    let Ok(mut terminal) = File::options().read(true).write(true).open("/dev/tty") else {
        caller.emit(Event::Prompt(PROMPT));
        let answer = blocking::call(caller, || read_line(io::stdin().lock()));
        caller.emit(Event::PromptAnswered);
        return answer;
    };
    let _unechoed = Unechoed::new(terminal.try_clone()?)?;
    terminal.write_all(PROMPT.as_bytes())?;
    blocking::call(caller, || read_line(BufReader::new(terminal)))
}

fn read_line(input: impl BufRead) -> Option<Password> {
    let line = input.take(LINE_MAX).split(b'\n').next()?.ok()?;
    Password::new(line.strip_suffix(b"\r").unwrap_or(&line))
}

/// Hides typing for as long as it lives.
struct Unechoed {
    terminal: File,
    original: Termios,
}

impl Unechoed {
    fn new(terminal: File) -> io::Result<Self> {
        let original = tcgetattr(&terminal)?;
        let mut silent = original.clone();
        silent.local_flags.remove(LocalFlags::ECHO);
        tcsetattr(&terminal, SetArg::TCSAFLUSH, &silent)?;
        Ok(Self { terminal, original })
    }
}

impl Drop for Unechoed {
    fn drop(&mut self) {
        let _ = tcsetattr(&self.terminal, SetArg::TCSAFLUSH, &self.original);
        let _ = self.terminal.write_all(b"\n");
    }
}
