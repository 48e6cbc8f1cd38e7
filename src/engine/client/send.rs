//! Writes requests, and notes what reply each one awaits.

use rawbench_protocol::{Request, frontend};

use super::interpret::{CommandError, Flow};
use super::transaction::Stage;
use super::{Client, Host, Label, Preparation, Role, Transaction};
use crate::plan::QueryMode;
use crate::script::{Statement, StatementKind, Step};

impl<'p> Client<'p> {
    #[inline]
    pub(super) fn await_reply(&self) -> Flow {
        if self.program.is_deep() {
            Flow::NextUnanswered
        } else {
            Flow::Wait(Stage::AwaitingReplies)
        }
    }

    #[inline]
    pub(super) fn send_statement(
        &mut self,
        transaction: &mut Transaction,
        statement: &'p Statement,
        host: &mut impl Host,
    ) -> Result<Flow, CommandError> {
        let program = self.program;
        let encoding = &program.encodings[statement.id];
        let template = match program.mode {
            QueryMode::Simple => None,
            QueryMode::Extended => Some(&encoding.unnamed),
            QueryMode::Prepared => match self.session.statements[encoding.name as usize] {
                Preparation::Prepared => Some(&encoding.named),
                Preparation::Missing | Preparation::Stale if !transaction.in_pipeline => {
                    self.send_parse(transaction, encoding.name, Role::Prepare, host);
                    return Ok(Flow::AwaitParse);
                }
                _ => Some(&encoding.unnamed),
            },
        };
        if let Some(capture) = &statement.capture {
            if transaction.in_pipeline {
                return Err(CommandError::Misplaced(match capture.is_aset() {
                    true => "\\aset is not allowed in pipeline mode",
                    false => "\\gset is not allowed in pipeline mode",
                }));
            }
            self.capturer.get_or_insert_default().arm(transaction.position);
        }
        if program.is_deep() {
            self.track_block(transaction, statement.kind, host);
        }

        let sync = template.is_none() || !(transaction.in_pipeline || transaction.in_block);
        let variables = &self.variables;
        match template {
            Some(template) => {
                let write = |&slot: &_, out: &mut _| variables.write(slot, out);
                template.encode(host.out(), &statement.parameters, write, sync);
            }
            None => frontend::query(host.out(), |out| statement.write_literal(variables, out)),
        }
        let request = if sync { Request::Statement } else { Request::Execute };
        if transaction.in_pipeline {
            self.expect(transaction, request, Role::Queued);
            return Ok(Flow::Next);
        }
        self.expect(transaction, request, Role::Awaited);
        Ok(self.await_reply())
    }

    /// A deep pipeline sends a block as `BEGIN … Sync COMMIT Sync`. An error skips to the first
    /// Sync, and then COMMIT still runs and rolls back, so later transactions are unharmed.
    #[inline]
    fn track_block(
        &mut self,
        transaction: &mut Transaction,
        kind: StatementKind,
        host: &mut impl Host,
    ) {
        match kind {
            StatementKind::Begin => transaction.in_block = true,
            StatementKind::End if transaction.in_block => {
                transaction.in_block = false;
                self.close_segment(transaction, host);
            }
            _ => {}
        }
    }

    /// A Sync inside the pipeline would change its meaning, so its statements are prepared first.
    pub(super) fn start_pipeline(
        &mut self,
        transaction: &mut Transaction,
        host: &mut impl Host,
    ) -> Result<Flow, CommandError> {
        let program = self.program;
        if program.mode == QueryMode::Simple {
            return Err(CommandError::Misplaced(
                "cannot use pipeline mode with the simple query protocol",
            ));
        }
        if transaction.in_pipeline {
            return Err(CommandError::Misplaced("already in pipeline mode"));
        }
        if program.mode == QueryMode::Prepared {
            let ahead = &self.commands(transaction)[transaction.position as usize..];
            let steps = ahead.iter().map(|command| &command.step);
            for step in steps.take_while(|step| !matches!(step, Step::EndPipeline)) {
                let Step::Sql(statement) = step else { continue };
                let name = program.encodings[statement.id].name;
                if let Preparation::Missing | Preparation::Stale =
                    self.session.statements[name as usize]
                {
                    self.send_parse(transaction, name, Role::PrepareAhead, host);
                    return Ok(Flow::AwaitParse);
                }
            }
        }
        transaction.in_pipeline = true;
        Ok(Flow::Next)
    }

    /// Prepares what can be prepared before the clock starts. With nothing to prepare, a bare
    /// Sync still shows whether a pooler has a server for this client.
    pub(super) fn set_up(&mut self, host: &mut impl Host) {
        let prepared = self.program.mode == QueryMode::Prepared;
        let named = (0..).zip(&self.program.named);
        for (name, _) in named.filter(|(_, statement)| prepared && statement.up_front) {
            self.write_parse(name, host);
            self.send_setup_sync(Some(name), host);
        }
        if !self.is_setting_up() {
            self.send_setup_sync(None, host);
        }
    }

    /// Runs a query outside the workload, and ignores what it returns.
    pub fn send_uncounted(&mut self, sql: &str, host: &mut impl Host) {
        frontend::query(host.out(), |out| out.extend_from_slice(sql.as_bytes()));
        let label = Label { command: 0, role: Role::Setup(None) };
        self.session.pipeline.expect(Request::Statement, label);
        self.session.setup_segments += 1;
    }

    fn send_setup_sync(&mut self, name: Option<u32>, host: &mut impl Host) {
        frontend::sync(host.out());
        self.session.pipeline.expect(Request::Sync, Label { command: 0, role: Role::Setup(name) });
        self.session.setup_segments += 1;
    }

    /// Parse gets a segment of its own: it takes a snapshot, and an error would skip it unseen.
    #[cold]
    fn send_parse(
        &mut self,
        transaction: &mut Transaction,
        name: u32,
        role: fn(u32) -> Role,
        host: &mut impl Host,
    ) {
        self.close_segment(transaction, host);
        self.write_parse(name, host);
        self.send_sync(transaction, role(name), host);
    }

    fn write_parse(&mut self, name: u32, host: &mut impl Host) {
        let statement = &self.program.named[name as usize];
        let preparation = &mut self.session.statements[name as usize];
        if std::mem::replace(preparation, Preparation::Prepared) == Preparation::Stale {
            frontend::close_statement(host.out(), &statement.name);
        }
        frontend::parse(host.out(), &statement.name, &statement.sql);
    }

    pub(super) fn close_segment(&mut self, transaction: &mut Transaction, host: &mut impl Host) {
        if self.session.pipeline.is_segment_open() {
            self.send_sync(transaction, Role::Queued, host);
        }
    }

    pub(super) fn send_sync(
        &mut self,
        transaction: &mut Transaction,
        role: Role,
        host: &mut impl Host,
    ) {
        frontend::sync(host.out());
        self.expect(transaction, Request::Sync, role);
    }

    /// pgbench sends one more Sync to find the end of a failed pipeline.
    pub(super) fn send_spare_sync(&mut self, host: &mut impl Host) {
        if let Some(mut transaction) = self.flight.pop_front() {
            self.send_sync(&mut transaction, Role::Queued, host);
            self.flight.push_front(transaction);
        }
    }

    pub(super) fn send_rollback(&mut self, transaction: &mut Transaction, host: &mut impl Host) {
        frontend::query(host.out(), |out| out.extend_from_slice(b"ROLLBACK"));
        self.expect(transaction, Request::Statement, Role::Queued);
        transaction.rolled_back = true;
        transaction.stage = Stage::AwaitingReplies;
    }

    #[inline]
    fn expect(&mut self, transaction: &mut Transaction, request: Request, role: Role) {
        self.session.pipeline.expect(request, Label { command: transaction.position, role });
        transaction.segments += u32::from(request != Request::Execute);
    }
}
