//! The interface between a client and the loop that runs it.

use rawbench_protocol::backend::Fields;

use super::transaction::{Outcome, Transaction};
use crate::record::{RowCounts, Warning};
use crate::time::Nanos;

/// A line for the user's terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    /// Printed as it is.
    Line(String),
    /// Printed behind the program's name.
    Note(String),
    /// An SQL error under `--continue-on-error`, and the first with its code.
    FirstError { sqlstate: String, text: String, remedy: Option<&'static str> },
}

/// Why a client stopped for good.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Abort {
    /// A line that pgbench prints before the one that names the client.
    pub cause: Option<String>,
    pub text: String,
    pub remedy: Option<&'static str>,
}

impl Abort {
    pub fn new(text: String) -> Self {
        Self { cause: None, text, remedy: None }
    }
}

/// A command line for `sh`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ShellJob {
    pub client: u32,
    /// Tells this job's result from that of an abandoned one.
    pub serial: u32,
    pub command_line: Vec<u8>,
    pub wants_output: bool,
}

/// All that a [`Client`](super::Client) knows of the world: an event loop, or a test's stand-in.
pub trait Host {
    fn now(&self) -> Nanos;
    /// The time since the Unix epoch at the moment `at`.
    fn since_epoch(&self, at: Nanos) -> Nanos;
    /// Where requests go. The host sends them before it turns to another client.
    fn out(&mut self) -> &mut Vec<u8>;
    /// The time after which no transaction is retried.
    fn retries_end(&self) -> Nanos;
    /// Starts the job without waiting for it.
    fn run_shell(&mut self, job: ShellJob);
    fn say(&mut self, message: Message);
    /// Of the warnings with one code, the first is shown and recorded.
    fn warn(&mut self, warning: Warning);
    /// Called at most once for each client.
    fn aborted(&mut self, abort: Abort);

    fn begun(&mut self, transactions: usize);
    /// Called exactly once for each transaction begun.
    fn ended(&mut self, client: u32, transaction: &Transaction, outcome: Outcome, now: Nanos);
    /// Stands for [`ended`](Self::ended) for each of these, which succeeded in their first try.
    fn succeeded(&mut self, client: u32, transactions: &[Transaction], now: Nanos);
    /// The transaction's failure leads to another try.
    fn retrying(&mut self, transaction: &Transaction);
    fn command_took(&mut self, script: u32, command: u32, span: Nanos);
    /// Counts the error, and says whether it is the first with its code.
    fn sql_error(&mut self, error: Fields<'_>) -> bool;
    fn rows(&mut self) -> &mut RowCounts;
    /// A COPY from or to the client has completed.
    fn copied(&mut self, rows: u64, bytes: u64);
}
