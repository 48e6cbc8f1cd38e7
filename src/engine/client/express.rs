//! A shorter way through the commonest script: some `\set` lines and one statement.
//!
//! It leaves the same state as the interpreter, which takes over at anything unusual. At millions
//! of transactions a second the interpreter's generality would be most of the client's cost.

use rawbench_protocol::backend::TransactionStatus;
use rawbench_protocol::{Request, Template};

use super::{BATCH_LEN_MAX, Client, Host, Label, Outcome, Preparation, Role, Transaction};
use crate::plan::QueryMode;
use crate::script::{Command, Slot, Step};
use crate::time::Nanos;

/// A script that is ready to go this way on one connection.
pub(super) struct Lane<'p> {
    assignments: &'p [Command],
    template: &'p Template,
    parameters: &'p [Slot],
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
        let template = match (program.mode, self.session.statements[encoding.name as usize]) {
            (QueryMode::Prepared, Preparation::Prepared) => &encoding.named,
            (QueryMode::Extended, _) => &encoding.unnamed,
            _ => return None,
        };
        Some(Lane { assignments, template, parameters: &statement.parameters })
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
            if let Some(position) = self.assign_quickly(lane.assignments) {
                self.launch(Transaction { rng, position, ..first }, host);
                return launched;
            }
            let (out, variables) = (host.out(), &self.variables);
            lane.template.encode(
                out,
                lane.parameters,
                |&slot, out| variables.write(slot, out),
                true,
            );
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
