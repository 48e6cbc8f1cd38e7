//! Replies: what each means for the oldest transaction.

use rawbench_protocol::backend::{Diagnostic, Fields, SqlState, TransactionStatus, tag};
use rawbench_protocol::{Frame, ProtocolError, Reply, Rows};

use super::capture::CaptureError;
use super::transaction::Failure;
use super::{Abort, Client, FailureKind, Host, Label, Message, Preparation, Role, remedy};
use crate::script::Step;
use crate::time::Nanos;

/// Why the connection cannot be used any longer.
#[derive(Debug, thiserror::Error)]
pub enum Disconnect {
    #[error(transparent)]
    Fatal(Box<Diagnostic>),
    #[error(transparent)]
    Protocol(#[from] ProtocolError),
    /// The client has aborted and said why.
    #[error("the script started a COPY")]
    Copy,
}

/// A command tag that ends in a number gives the rows that the statement found or changed.
#[inline]
pub(super) fn count_rows(command_tag: &[u8], host: &mut impl Host) {
    if let [.., before, last @ b'0'..=b'9'] = *command_tag {
        host.rows_reported([before, last] == *b" 0");
    }
}

impl Client<'_> {
    /// Takes the bytes of a read that returned at `now`. After an error, the host closes the
    /// connection.
    #[inline]
    pub fn handle_input(
        &mut self,
        mut input: &[u8],
        now: Nanos,
        host: &mut impl Host,
    ) -> Result<(), Disconnect> {
        if !self.is_mid_message() {
            self.receive_express(&mut input, now, host);
        }
        if input.is_empty() { Ok(()) } else { self.receive_frames(input, now, host) }
    }

    #[inline(never)]
    fn receive_frames(
        &mut self,
        mut input: &[u8],
        now: Nanos,
        host: &mut impl Host,
    ) -> Result<(), Disconnect> {
        // Frames borrow from the scanner while the rest of the client changes.
        let mut scanner = std::mem::take(&mut self.session.scanner);
        loop {
            let rows = if self.is_capturing() { Rows::Keep } else { Rows::Skip };
            let Some(frame) = scanner.next(&mut input, rows)? else { break };
            self.handle_frame(frame, now, host)?;
            if frame.tag == tag::READY_FOR_QUERY {
                self.receive_express(&mut input, now, host);
            }
        }
        self.session.scanner = scanner;
        Ok(())
    }

    /// Whether the end of the stream would cut a message short.
    pub fn is_mid_message(&self) -> bool {
        self.session.scanner.is_mid_message()
    }

    #[inline]
    fn is_capturing(&self) -> bool {
        self.capturer.as_ref().is_some_and(|capturer| capturer.command().is_some())
    }

    #[inline]
    fn handle_frame(
        &mut self,
        frame: Frame<'_>,
        now: Nanos,
        host: &mut impl Host,
    ) -> Result<(), Disconnect> {
        let reply = self.session.pipeline.handle(frame)?;
        if self.is_capturing() {
            self.capture(reply, host)?;
        }
        match reply {
            Reply::Nothing | Reply::Columns(_) | Reply::Row(_) => {}
            Reply::Complete { command_tag, retired } => {
                count_rows(command_tag, host);
                if self.session.status == TransactionStatus::FailedBlock {
                    self.fail_with_block();
                }
                if let Some(label) = retired {
                    self.time_command(label, now, host);
                }
            }
            Reply::Ready { label, status } => {
                self.session.status = status;
                if let Role::Setup(_) = label.role {
                    self.session.setup_segments -= 1;
                } else if let Some(transaction) = self.flight.front_mut() {
                    transaction.segments -= 1;
                    self.time_command(label, now, host);
                }
                self.advance(now, host);
            }
            Reply::Failed { label, results, error } => {
                self.handle_error(label, results, error, host)
            }
            Reply::Notice(notice) => host.say(Message::Line(notice.to_diagnostic().to_string())),
            Reply::Fatal(error) => return Err(Disconnect::Fatal(error.to_diagnostic().into())),
            Reply::Copy => return Err(self.refuse_copy(host)),
        }
        Ok(())
    }

    #[inline]
    fn time_command(&mut self, label: Label, now: Nanos, host: &mut impl Host) {
        if self.program.load.report_per_command
            && label.role == Role::Awaited
            && let Some(transaction) = self.flight.front_mut()
            && transaction.failure.is_none()
        {
            host.command_took(transaction.script, label.command, now - transaction.command_began);
            transaction.command_began = now;
        }
    }

    /// In a failed block only a rollback completes, even when it was sent as COMMIT. So the
    /// transaction has failed, though the error may have been another's.
    #[cold]
    fn fail_with_block(&mut self) {
        if let Some(transaction) = self.flight.front_mut() {
            let kind = FailureKind::Other;
            transaction.failure.get_or_insert(Failure { kind, command: transaction.position });
        }
    }

    #[cold]
    fn handle_error(
        &mut self,
        label: Label,
        results: u32,
        error: Fields<'_>,
        host: &mut impl Host,
    ) {
        let statements = &mut self.session.statements;
        let is_conflict = error.code().is_conflict();
        let has_failed = self.flight.front().is_some_and(|oldest| oldest.failure.is_some());
        match label.role {
            Role::Setup(None) => return,
            // First use tries again: by then the script may have made what it refers to.
            Role::Setup(Some(name)) => return statements[name as usize] = Preparation::Missing,
            // A failed block or a conflict fails the try, and says nothing about the statement.
            Role::PrepareAhead(name) if has_failed || is_conflict => {
                statements[name as usize] = Preparation::Missing
            }
            Role::PrepareAhead(name) => {
                statements[name as usize] = Preparation::Refused;
                return host.say(Message::Note(format!("error: {}", error.to_diagnostic())));
            }
            Role::Prepare(name) => statements[name as usize] = Preparation::Missing,
            Role::Awaited | Role::Queued => self.note_stale_statement(label, error.code()),
        }

        let load = &self.program.load;
        // Errors after a try's first are its consequences.
        let Some(transaction) = self.flight.front_mut().filter(|oldest| oldest.failure.is_none())
        else {
            return;
        };
        let kind = match error.code() {
            SqlState::SERIALIZATION_FAILURE => FailureKind::Serialization,
            SqlState::DEADLOCK_DETECTED => FailureKind::Deadlock,
            _ if load.continue_on_error => FailureKind::Other,
            _ => FailureKind::Aborted,
        };
        // pgbench sees an error inside a pipeline at its `\endpipeline`.
        let at_end = load.policies.blames_endpipeline
            && label.role == Role::Queued
            && !self.program.is_deep();
        let command = if at_end { transaction.position - 1 } else { label.command };
        let (id, script) = (self.id, transaction.script);
        transaction.failure = Some(Failure { kind, command });
        host.sql_error(error);
        if at_end && kind.is_retryable() {
            self.send_spare_sync(host);
        }
        if kind == FailureKind::Aborted {
            let remedy = remedy::for_error(&error.to_diagnostic(), self.program.mode);
            let error = self.error_text(label, error);
            let text = format!(
                "client {id} script {script} aborted in command {command} query {results}: {error}"
            );
            self.abort(Abort { cause: None, text, remedy }, host);
        } else if load.verbose_errors {
            let error = self.error_text(label, error);
            host.say(Message::Note(format!(
                "client {id} got an error in command {command} (SQL) of script {script}; {error}"
            )));
        }
    }

    /// A statement whose result type has changed, or that the server has forgotten, fails until
    /// it is prepared again.
    fn note_stale_statement(&mut self, label: Label, code: SqlState) {
        if matches!(code, SqlState::FEATURE_NOT_SUPPORTED | SqlState::INVALID_SQL_STATEMENT_NAME)
            && let Some(transaction) = self.flight.front()
            && let script = &self.program.workload.scripts[transaction.script as usize]
            && let Some(command) = script.commands.get(label.command as usize)
            && let Step::Sql(statement) = &command.step
        {
            let name = self.program.encodings[statement.id].name;
            let preparation = &mut self.session.statements[name as usize];
            if *preparation == Preparation::Prepared {
                *preparation = Preparation::Stale;
            }
        }
    }

    #[cold]
    fn refuse_copy(&mut self, host: &mut impl Host) -> Disconnect {
        let (script, command) = self.awaited_command().unwrap_or_default();
        let text = format!(
            "client {} aborted in command {command} (SQL) of script {script}; COPY is not supported",
            self.id
        );
        let remedy = Some(
            "a script cannot COPY from STDIN or to STDOUT; use INSERT, SELECT or a file on the server",
        );
        self.abort_oldest(command, Abort { cause: None, text, remedy }, host);
        Disconnect::Copy
    }

    pub(super) fn abort_oldest(&mut self, command: u32, abort: Abort, host: &mut impl Host) {
        if let Some(transaction) = self.flight.front_mut() {
            transaction.failure = Some(Failure { kind: FailureKind::Aborted, command });
        }
        self.abort(abort, host);
    }

    /// Hands the reply to the `\gset` or `\aset` that awaits it.
    fn capture(
        &mut self,
        reply: Reply<'_, Label>,
        host: &mut impl Host,
    ) -> Result<(), ProtocolError> {
        let (Some(capturer), Some(transaction)) = (&mut self.capturer, self.flight.front()) else {
            return Ok(());
        };
        let (workload, script) = (&self.program.workload, transaction.script);
        let command = capturer.command().unwrap_or_default();
        let step = &workload.scripts[script as usize].commands[command as usize].step;
        let Step::Sql(statement) = step else { return Ok(()) };
        match capturer.handle(reply, statement, workload, &mut self.variables) {
            Ok(()) => {}
            Err(CaptureError::Protocol(error)) => return Err(error),
            Err(error) => {
                let (id, query) = (self.id, capturer.query());
                capturer.disarm();
                let text =
                    format!("client {id} script {script} command {command} query {query}: {error}");
                let cause = std::error::Error::source(&error).map(ToString::to_string);
                self.abort_oldest(command, Abort { cause, text, remedy: None }, host);
            }
        }
        Ok(())
    }
}
