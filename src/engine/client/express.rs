//! A fast path for the commonest script: some `\set` or `\pick` lines and one statement.
//!
//! It leaves the same state as the interpreter, which takes over at anything unusual. At millions
//! of transactions a second the interpreter's generality would be most of the client's cost.

use rawbench_protocol::{Template, take_success};

use super::BATCH_LEN_MAX;
use super::connection::Connection;
use super::host::Host;
use super::interpreter::Interpreter;
use super::queue::TransactionQueue;
use super::requests::Requests;
use super::transaction::Transaction;
use crate::engine::program::{Encoding, Program};
use crate::record::RowCounts;
use crate::script::{Command, Rng};
use crate::time::Nanos;

/// A script that is ready to take the fast path on one connection.
pub(super) struct Lane<'p> {
    assignments: &'p [Command],
    template: &'p Template,
    encoding: &'p Encoding,
    latency_from_write: bool,
}

impl<'p> Lane<'p> {
    #[inline(always)]
    pub fn find(program: &'p Program, script: usize, connection: &Connection<'p>) -> Option<Self> {
        let encoding = program.express[script].as_ref().filter(|_| connection.is_open())?;
        let (_, assignments) = program.workload.scripts[script].commands.split_last()?;
        let template = connection.ready_template(encoding)?;
        let latency_from_write = program.load.policies.latency_from_write;
        Some(Lane { assignments, template, encoding, latency_from_write })
    }

    /// Begins up to `most` transactions like `first`, and says how many. If the next one needs the
    /// interpreter, also returns the generator that it began with and the command that it is at.
    #[inline(always)]
    pub fn launch(
        &self,
        first: Transaction,
        most: usize,
        interpreter: &mut Interpreter<'p>,
        requests: &mut Requests,
        queue: &mut TransactionQueue,
        host: &mut impl Host,
    ) -> (usize, Option<(Rng, u32)>) {
        let command = self.assignments.len() as u32;
        let unwritten = self.latency_from_write;
        let sent =
            Transaction { position: command + 1, segments: 1, express: true, unwritten, ..first };
        let mut launched = 0;
        let unfinished = loop {
            let (rng, out) = (interpreter.rng(), host.out());
            if let Some(position) = interpreter.assign_integers(self.assignments) {
                break Some((rng, position));
            }
            if !self.encoding.encode(self.template, interpreter.variables(), true, out) {
                break Some((rng, command));
            }
            queue.push_sent(Transaction { rng, ..sent });
            launched += 1;
            if launched == most || out.len() >= BATCH_LEN_MAX {
                break None;
            }
        };
        requests.expect_express(command, launched);
        (launched, unfinished)
    }
}

/// Ends some of the oldest transactions, if `input` starts with the whole replies of their
/// successes, and says whether it did. `input` must start with a message.
#[inline(always)]
pub(super) fn receive(
    input: &mut &[u8],
    requests: &mut Requests,
    queue: &mut TransactionQueue,
    now: Nanos,
    host: &mut impl Host,
) -> bool {
    if !requests.is_between_transactions() {
        return false;
    }
    let mut rows = RowCounts::default();
    let count = queue.end_successes(
        #[inline(always)]
        |transaction| {
            if !transaction.express || transaction.failure.is_some() {
                return false;
            }
            let Some(command_tag) = take_success(input) else { return false };
            rows.count(command_tag);
            true
        },
        now,
        host,
    );
    if count > 0 {
        let total = host.rows();
        (total.statements, total.empty) =
            (total.statements + rows.statements, total.empty + rows.empty);
        requests.retire_express(count);
    }
    count > 0
}
