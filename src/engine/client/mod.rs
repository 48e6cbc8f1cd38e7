//! One client's state machine. It sees bytes and time, never a socket.

mod binary;
mod capture;
mod connection;
mod copy;
mod error_text;
mod errors;
mod express;
mod forms;
mod host;
mod interpreter;
mod queue;
mod remedy;
mod requests;
#[cfg(test)]
pub(in crate::engine) mod simulation;
mod statements;
mod transaction;

use rawbench_protocol::backend::{Fields, TransactionStatus, tag};
use rawbench_protocol::{Frame, Reply};

use self::connection::Connection;
pub use self::errors::Disconnect;
use self::errors::SqlError;
use self::express::Lane;
pub use self::host::{Abort, Host, Message, ShellJob};
use self::interpreter::Interpreter;
use self::queue::TransactionQueue;
use self::requests::{Label, Role};
use self::transaction::{Failure, Stage};
pub use self::transaction::{FailureKind, Outcome, Schedule, Transaction};
use super::program::Program;
use crate::script::{Rng, Variables};
use crate::time::Nanos;

/// A batch stops growing at this many bytes, which bounds the memory for huge parameters.
pub const BATCH_LEN_MAX: usize = 256 * 1024;

/// A client. It passes each event on to its three parts: the [`Interpreter`] runs scripts, the
/// [`Connection`] writes their statements and matches the replies, and the [`TransactionQueue`]
/// holds each transaction until it has ended.
///
/// The host calls [`handle_connected`](Self::handle_connected), then [`begin`](Self::begin)
/// whenever there is [`room`](Self::room), and feeds it with the other `handle_*` methods. After
/// any of them it sends what the client wrote, calls [`handle_written`](Self::handle_written)
/// and sets an alarm for [`poll_alarm`](Self::poll_alarm).
#[derive(Debug)]
pub struct Client<'p> {
    program: &'p Program,
    interpreter: Interpreter<'p>,
    connection: Connection<'p>,
    queue: TransactionQueue,
}

impl<'p> Client<'p> {
    pub fn new(program: &'p Program, id: u32, variables: Variables, rng: Rng) -> Self {
        Self {
            program,
            interpreter: Interpreter::new(program, id, variables, rng),
            connection: Connection::new(program),
            queue: TransactionQueue::new(id, program.depth),
        }
    }

    pub fn id(&self) -> u32 {
        self.queue.client()
    }

    /// Transactions begun and not yet ended.
    #[inline]
    pub fn in_flight(&self) -> usize {
        self.queue.unfinished()
    }

    /// How many more transactions may begin now.
    #[inline]
    pub fn room(&self) -> usize {
        if self.is_setting_up() { 0 } else { self.queue.room() }
    }

    /// An aborted client begins nothing more, but still awaits its transactions in flight.
    pub fn is_aborted(&self) -> bool {
        self.queue.is_aborted()
    }

    /// Whether the server has yet to answer what was sent outside any transaction.
    #[inline]
    pub fn is_setting_up(&self) -> bool {
        self.connection.requests.is_setting_up()
    }

    pub fn awaits_reply(&self) -> bool {
        self.connection.requests.oldest().is_some()
    }

    /// Whether the server has more than one segment to answer.
    pub fn has_queue(&self) -> bool {
        self.queue.unanswered_segments() > 1
    }

    /// Whether it waits for nothing but the end of a `\sleep`.
    pub fn is_only_sleeping(&self) -> bool {
        self.poll_alarm() != Nanos::NEVER && !self.awaits_reply()
    }

    /// Whether it has more to send than one buffer holds, as soon as the socket has room.
    #[inline]
    pub fn is_streaming(&self) -> bool {
        self.connection.is_sending_rows()
    }

    /// Whether the end of the stream would cut a message short.
    #[inline]
    pub fn is_mid_message(&self) -> bool {
        self.connection.is_mid_message()
    }

    /// The script and the command that the server is working on.
    pub fn awaited_command(&self) -> Option<(u32, u32)> {
        Some((self.queue.oldest()?.script, self.connection.requests.oldest()?.command))
    }

    /// When [`handle_alarm`](Self::handle_alarm) is due.
    #[inline]
    pub fn poll_alarm(&self) -> Nanos {
        self.interpreter.alarm()
    }

    /// Begins at least one transaction and at most `most`, and says how many. Without a
    /// connection it waits for one.
    #[inline(always)]
    pub fn begin(
        &mut self,
        script: usize,
        most: usize,
        schedule: Schedule,
        now: Nanos,
        host: &mut impl Host,
    ) -> usize {
        debug_assert!((1..=self.room()).contains(&most));
        self.interpreter.end_replay();
        let first = |rng| Transaction::new(script, schedule, now, rng);
        let (rng, mut begun) = (self.interpreter.rng(), 0);
        let (rng, position) = match Lane::find(self.program, script, &self.connection) {
            Some(lane) => {
                let Self { interpreter, connection, queue, .. } = self;
                let requests = &mut connection.requests;
                let unfinished;
                (begun, unfinished) =
                    lane.launch(first(rng), most, interpreter, requests, queue, host);
                host.begun(begun);
                let Some(unfinished) = unfinished else { return begun };
                unfinished
            }
            None => (rng, 0),
        };
        self.begin_interpreted(Transaction { position, ..first(rng) }, host);
        begun + 1
    }

    #[inline(never)]
    fn begin_interpreted(&mut self, transaction: Transaction, host: &mut impl Host) {
        match self.connection.is_open() {
            true => self.launch(transaction, host),
            false => self.queue.push_waiting(transaction),
        }
        host.begun(1);
        if self.queue.oldest().is_some_and(|oldest| oldest.segments == 0) {
            // The script sent nothing, so no reply will end it.
            self.advance(host.now(), host);
        }
    }

    /// Begins one transaction of a workload with `\next`. `row` is `None` for a script without it.
    pub fn begin_with_row(
        &mut self,
        script: usize,
        row: Option<u32>,
        schedule: Schedule,
        now: Nanos,
        host: &mut impl Host,
    ) {
        self.interpreter.end_replay();
        let mut transaction = Transaction::new(script, schedule, now, self.interpreter.rng());
        if let Some(row) = row {
            transaction.row = row;
        }
        self.queue.push_waiting(transaction);
        host.begun(1);
        self.advance(now, host);
    }

    /// Ends a transaction that is already too late to be worth sending.
    pub fn skip(&self, script: usize, schedule: Schedule, now: Nanos, host: &mut impl Host) {
        let transaction = Transaction::new(script, schedule, now, self.interpreter.rng());
        host.begun(1);
        host.ended(self.id(), &transaction, Outcome::Skipped, now);
    }

    /// Runs a query outside the workload, and ignores what it returns.
    pub fn send_uncounted(&mut self, sql: &str, host: &mut impl Host) {
        self.connection.requests.send_setup_query(sql, Role::Setup(None), host.out());
    }

    /// Stops the client for good. Only the first reason is reported.
    pub fn abort(&mut self, abort: Abort, host: &mut impl Host) {
        self.queue.abort(abort, host);
    }

    pub fn handle_connected(&mut self, now: Nanos, host: &mut impl Host) {
        self.connection.open(self.id(), host.out());
        self.queue.exclude_connection_time(&self.program.load, now);
        self.advance(now, host);
    }

    /// The connection is gone, and every transaction ends with what is known of it.
    pub fn handle_closed(&mut self, now: Nanos, host: &mut impl Host) {
        self.connection.close();
        self.interpreter.clear_alarm();
        self.queue.end_all(now, host);
    }

    /// What the client wrote is being sent: latency runs from here.
    #[inline]
    pub fn handle_written(&mut self, now: Nanos) {
        self.queue.mark_written(&self.program.load, now);
    }

    /// The socket has room, and the client [is streaming](Self::is_streaming).
    pub fn handle_writable(&mut self, _now: Nanos, host: &mut impl Host) {
        self.connection.send_rows(host.out());
    }

    pub fn handle_alarm(&mut self, now: Nanos, host: &mut impl Host) {
        if now >= self.interpreter.alarm() {
            self.interpreter.clear_alarm();
            self.resume_after_pause(Ok(()), now, host);
        }
    }

    /// `result` is the start of the command's output, or why it failed.
    pub fn handle_shell_result(
        &mut self,
        serial: u32,
        result: Result<Vec<u8>, String>,
        now: Nanos,
        host: &mut impl Host,
    ) {
        if let Some(newest) = self.queue.newest_mut()
            && let Some(stored) = self.interpreter.store_shell_result(newest, serial, result)
        {
            self.resume_after_pause(stored, now, host);
        }
    }

    /// Takes the bytes of a read that returned at `now`. After an error, the host closes the
    /// connection.
    #[inline(always)]
    pub fn handle_input(
        &mut self,
        mut input: &[u8],
        now: Nanos,
        host: &mut impl Host,
    ) -> Result<(), Disconnect> {
        while !self.is_mid_message() && self.receive_express(&mut input, now, host) {
            if input.is_empty() {
                return Ok(());
            }
        }
        self.receive_frames(input, now, host)
    }

    /// Says whether it took anything.
    #[inline(always)]
    fn receive_express(&mut self, input: &mut &[u8], now: Nanos, host: &mut impl Host) -> bool {
        let requests = &mut self.connection.requests;
        let took_any = express::receive(input, requests, &mut self.queue, now, host);
        if took_any && self.in_flight() > 0 {
            self.advance(now, host);
        }
        took_any
    }

    #[inline(never)]
    fn receive_frames(
        &mut self,
        mut input: &[u8],
        now: Nanos,
        host: &mut impl Host,
    ) -> Result<(), Disconnect> {
        // Frames borrow from the scanner while the rest of the connection changes.
        let mut scanner = self.connection.take_scanner();
        while let Some(frame) = scanner.next(&mut input, self.connection.wanted_rows())? {
            self.handle_frame(frame, now, host)?;
            if frame.tag == tag::READY_FOR_QUERY {
                self.receive_express(&mut input, now, host);
            }
        }
        self.connection.return_scanner(scanner);
        Ok(())
    }

    #[inline]
    fn handle_frame(
        &mut self,
        frame: Frame<'_>,
        now: Nanos,
        host: &mut impl Host,
    ) -> Result<(), Disconnect> {
        let reply = self.connection.requests.handle(frame)?;
        if self.connection.inspects_replies() {
            self.inspect(reply, host)?;
        }
        match reply {
            Reply::Nothing | Reply::Columns(_) | Reply::Row(_) => {}
            Reply::Complete { command_tag, retired } => {
                if !self.is_setting_up() {
                    host.rows().count(command_tag);
                }
                if self.connection.requests.status() == TransactionStatus::FailedBlock {
                    self.queue.fail_oldest_with_block();
                }
                if let Some(label) = retired {
                    self.time_command(label, now, host);
                }
            }
            Reply::Ready { label, status } => {
                self.connection.requests.set_status(status);
                if let Role::Setup(_) | Role::OnConnect(_) = label.role {
                    self.end_setup_segment(label.role, now)?;
                } else if let Some(transaction) = self.queue.oldest_mut() {
                    transaction.segments -= 1;
                    self.time_command(label, now, host);
                }
                self.advance(now, host);
            }
            Reply::Failed { label, results, error } => {
                self.handle_error(label, results, error, host)?
            }
            Reply::Notice(notice) => host.say(Message::Line(notice.to_diagnostic().to_string())),
            Reply::Fatal(error) => return Err(Disconnect::Fatal(error.to_diagnostic().into())),
            Reply::CopyIn | Reply::CopyOut | Reply::CopyBoth | Reply::CopyData(_) => {
                if !self.connection.inspects_replies() {
                    self.inspect(reply, host)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn time_command(&mut self, label: Label, now: Nanos, host: &mut impl Host) {
        if self.program.load.report_per_command
            && label.role == Role::Awaited
            && let Some(transaction) = self.queue.oldest_mut()
            && transaction.failure.is_none()
        {
            host.command_took(transaction.script, label.command, now - transaction.command_began);
            transaction.command_began = now;
        }
    }

    #[cold]
    fn end_setup_segment(&mut self, role: Role, now: Nanos) -> Result<(), Disconnect> {
        if let Role::OnConnect(_) = role {
            self.queue.exclude_connection_time(&self.program.load, now);
        }
        self.connection.end_setup_segment(role)
    }

    /// Shows the reply to the `\gset`, `\aset` or COPY that it belongs to.
    #[inline(never)]
    fn inspect(&mut self, reply: Reply<'_, Label>, host: &mut impl Host) -> Result<(), Disconnect> {
        if let Some(failure) = self.connection.capture(reply, self.interpreter.variables_mut())? {
            let script = self.queue.oldest().map_or(0, |oldest| oldest.script);
            self.queue.abort_oldest(failure.command, failure.to_abort(self.id(), script), host);
        }
        let copied = self.connection.copy(reply, host);
        if let Err(Disconnect::Copy) = copied {
            let (script, command) = self.awaited_command().unwrap_or_default();
            let abort = errors::unsupported_copy(&self.program.load, self.id(), script, command);
            self.queue.abort_oldest(command, abort, host);
        }
        copied
    }

    #[cold]
    fn handle_error(
        &mut self,
        label: Label,
        results: u32,
        fields: Fields<'_>,
        host: &mut impl Host,
    ) -> Result<(), Disconnect> {
        let (program, client, oldest) = (self.program, self.id(), self.queue.oldest_mut());
        let statement = oldest.as_ref().and_then(|it| program.statement(it.script, label.command));
        let error = SqlError { program, label, results, fields, statement };
        let has_failed = oldest.as_ref().is_some_and(|it| it.failure.is_some());
        let fails_the_try = self.connection.handle_error(&error, has_failed, host)?;
        // Only a try's first error counts, since the later ones follow from it.
        let Some(transaction) = oldest.filter(|_| fails_the_try && !has_failed) else {
            return Ok(());
        };
        let failure = error.to_failure(transaction);
        transaction.failure = Some(failure);
        if error.is_reported_at_endpipeline() && failure.kind.is_retryable() {
            // pgbench sends one more Sync to find the end of a failed pipeline.
            self.connection.requests.send_sync(transaction, Role::Queued, host.out());
        }
        let variables = self.interpreter.variables();
        if let Some(abort) = error.report(client, transaction.script, failure, variables, host) {
            self.queue.abort(abort, host);
        }
        Ok(())
    }

    /// Starts a try and puts the transaction in flight.
    #[inline]
    fn launch(&mut self, mut transaction: Transaction, host: &mut impl Host) {
        if let Err(abort) = self.interpreter.start(&mut transaction, &mut self.connection, host) {
            self.queue.abort(*abort, host);
        }
        self.queue.push_sent(transaction);
    }

    /// Goes on with the newest transaction's script, now that its replies have arrived.
    #[inline]
    fn resume(&mut self, host: &mut impl Host) {
        if let Some(newest) = self.queue.newest_mut()
            && let Err(abort) = self.interpreter.run(newest, &mut self.connection, host)
        {
            self.queue.abort(*abort, host);
        }
    }

    /// Goes on after a `\sleep` or a shell command.
    fn resume_after_pause(&mut self, result: Result<(), String>, now: Nanos, host: &mut impl Host) {
        let Some(newest) = self.queue.newest_mut() else { return };
        match self.interpreter.end_pause(newest, result, now, host) {
            Ok(()) => self.resume(host),
            Err(abort) => self.queue.abort(*abort, host),
        }
        self.advance(now, host);
    }

    /// Ends, resumes and launches transactions until all that remain have to wait.
    #[inline(never)]
    fn advance(&mut self, now: Nanos, host: &mut impl Host) {
        loop {
            self.advance_answered(now, host);
            if !self.queue.has_waiting() || !self.launch_waiting(now, host) {
                return;
            }
        }
    }

    /// Ends or resumes the oldest transaction, for as long as all its requests are answered.
    #[inline]
    fn advance_answered(&mut self, now: Nanos, host: &mut impl Host) {
        while let Some(oldest) = self.queue.oldest().filter(|oldest| oldest.segments == 0) {
            match (oldest.stage, oldest.failure) {
                (Stage::Sleeping | Stage::InShell, _) => return,
                (Stage::AwaitingReplies, None) => self.resume(host),
                (Stage::Sent, None) if self.connection.requests.is_outside_block() => {
                    self.queue.end_oldest_in_success(now, host);
                }
                (_, None) => {
                    let abort = errors::open_block(self.id());
                    self.queue.abort_oldest(oldest.position, abort, host);
                }
                (_, Some(failure)) => self.end_failed_try(failure, now, host),
            }
        }
    }

    /// Rolls back the oldest transaction if its block is still open, and else retries or ends it.
    #[cold]
    fn end_failed_try(&mut self, failure: Failure, now: Nanos, host: &mut impl Host) {
        if !self.connection.requests.is_outside_block() && !self.is_aborted() {
            if let Some(transaction) = self.queue.only_sent_mut().filter(|it| !it.rolled_back) {
                return self.connection.requests.send_rollback(transaction, host.out());
            }
            self.queue.abort(errors::no_rollback(self.id()), host);
        }
        if let Some(rng) = self.queue.retry_or_fail_oldest(failure, self.program, now, host) {
            self.interpreter.rewind(rng);
        }
    }

    /// Launches the first waiting transaction if it may go, and says whether it did.
    #[cold]
    fn launch_waiting(&mut self, now: Nanos, host: &mut impl Host) -> bool {
        if self.is_aborted() {
            self.queue.end_waiting(now, host);
        }
        if !self.connection.is_open() || self.is_setting_up() {
            return false;
        }
        let Some(transaction) = self.queue.pop_waiting() else { return false };
        self.interpreter.replay(transaction.rng);
        self.launch(transaction, host);
        true
    }
}
