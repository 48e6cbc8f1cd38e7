//! A shorter way through the commonest script: some `\set` or `\pick` lines and one statement.
//!
//! It leaves the same state as the interpreter, which takes over at anything unusual. At millions
//! of transactions a second the interpreter's generality would be most of the client's cost.

use rawbench_protocol::backend::TransactionStatus;
use rawbench_protocol::{Request, Template};

use super::{BATCH_LEN_MAX, Client, Host, Label, Outcome, Role, Transaction};
use crate::engine::program::Encoding;
use crate::script::{Command, Step};
use crate::time::Nanos;

/// A script that is ready to go this way on one connection.
pub(super) struct Lane<'p> {
    assignments: &'p [Command],
    template: &'p Template,
    encoding: &'p Encoding,
}

impl<'p> Client<'p> {
    #[inline]
    pub(super) fn express_lane(&self, script: usize) -> Option<Lane<'p>> {
        let program = self.program;
        if !program.express[script] || !self.session.open {
            return None;
        }
        let (last, assignments) = program.workload.scripts[script].commands.split_last()?;
        let Step::Sql(statement) = &last.step else { return None };
        let encoding = &program.encodings[statement.id];
        let template = self.ready_template(encoding)?;
        Some(Lane { assignments, template, encoding })
    }

    /// Launches up to `most` transactions like `first`, and says how many.
    #[inline]
    pub(super) fn launch_express(
        &mut self,
        lane: &Lane<'p>,
        first: Transaction,
        most: usize,
        host: &mut impl Host,
    ) -> usize {
        let command = lane.assignments.len() as u32;
        let unwritten = self.program.load.policies.latency_from_write;
        let sent =
            Transaction { position: command + 1, segments: 1, express: true, unwritten, ..first };
        for launched in 1..=most {
            let rng = self.rng;
            let out = host.out();
            let stopped_at = self.assign_quickly(lane.assignments).or_else(|| {
                let fits = lane.encoding.encode(lane.template, &self.variables, true, out);
                (!fits).then_some(command)
            });
            if let Some(position) = stopped_at {
                self.launch(Transaction { rng, position, ..first }, host);
                return launched;
            }
            self.session
                .pipeline
                .expect(Request::Statement, Label { command, role: Role::Awaited });
            self.flight.push_back(Transaction { rng, ..sent });
            if out.len() >= BATCH_LEN_MAX {
                return launched;
            }
        }
        most
    }

    /// The position of the first assignment that needs the interpreter, if any does.
    #[inline]
    fn assign_quickly(&mut self, assignments: &[Command]) -> Option<u32> {
        let needs_interpreter = |command: &Command| match &command.step {
            Step::Set(assignment) => {
                !assignment.run_on_integers(&mut self.variables, &mut self.rng)
            }
            Step::Pick(pick) => !pick.run_on_integers(&mut self.variables, &mut self.rng),
            _ => true,
        };
        assignments.iter().position(needs_interpreter).map(|position| position as u32)
    }

    /// Ends the oldest transactions, for as long as `input` starts with the whole reply of a
    /// success. `input` must start with a message.
    #[inline]
    pub(super) fn receive_express(&mut self, input: &mut &[u8], now: Nanos, host: &mut impl Host) {
        if self.session.status != TransactionStatus::Idle {
            return;
        }
        let mut rest = *input;
        while let Some(oldest) = self.flight.front()
            && oldest.express
            && oldest.failure.is_none()
            && let Some(command_tag) = self.session.pipeline.take_success(&mut rest)
        {
            super::receive::count_rows(command_tag, host);
            host.ended(self.id, oldest, Outcome::Succeeded, now);
            self.flight.pop_front();
        }
        let ended_any = rest.len() < input.len();
        *input = rest;
        if ended_any && self.in_flight() > 0 {
            self.advance(now, host);
        }
    }
}
