//! Shows what the loops report, without flooding the terminal.

use std::collections::HashSet;

use super::client::{Abort, Message};
use crate::console;
use crate::plan::Load;
use crate::record::Warning;

/// When a server dies, every client aborts with the same words.
const ABORTS_SHOWN: u32 = 3;
const ERROR_CODES_SHOWN: usize = 10;

#[derive(Debug, Default)]
pub struct Announcer {
    /// pgbench shows every abort, and no remedies.
    compat: bool,
    aborts: u32,
    remedies: HashSet<&'static str>,
    sqlstates: HashSet<String>,
    warnings: Vec<Warning>,
}

impl Announcer {
    pub fn new(load: &Load) -> Self {
        Self { compat: load.compat, ..Self::default() }
    }

    pub fn say(&mut self, message: Message) {
        match message {
            Message::Line(text) => console::line(text),
            Message::Note(text) => console::note(text),
            Message::FirstError { sqlstate, text } => {
                if self.sqlstates.len() < ERROR_CODES_SHOWN
                    && self.sqlstates.insert(sqlstate.clone())
                {
                    console::warning_once(
                        &sqlstate,
                        format_args!("carrying on after SQLSTATE {sqlstate}: {text}"),
                    );
                }
            }
        }
    }

    pub fn aborted(&mut self, abort: Abort) {
        self.aborts += 1;
        if self.aborts <= ABORTS_SHOWN || self.compat {
            abort.cause.iter().chain([&abort.text]).for_each(console::error);
        }
        if self.aborts <= ABORTS_SHOWN {
            let cause = abort.cause.map(|cause| format!(": {cause}")).unwrap_or_default();
            self.warnings.push(Warning::new("client_aborted", abort.text + &cause));
        }
        if let Some(remedy) =
            abort.remedy.filter(|remedy| !self.compat && self.remedies.insert(remedy))
        {
            console::note(format_args!("hint: {remedy}"));
        }
    }

    /// Shows and keeps the first warning with each code.
    pub fn warn_once(&mut self, warning: Warning) {
        if self.warnings.iter().all(|known| known.code != warning.code) {
            console::warning_once(&warning.code, &warning.text);
            self.warnings.push(warning);
        }
    }

    /// The number of clients that aborted, and the warnings for the record.
    pub fn finish(self) -> (u32, Vec<Warning>) {
        if self.aborts > ABORTS_SHOWN && !self.compat {
            console::error(format_args!("{} more clients aborted", self.aborts - ABORTS_SHOWN));
        }
        (self.aborts, self.warnings)
    }
}
