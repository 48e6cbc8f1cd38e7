//! The requests that a connection has sent, each labelled with what it was sent for.

use rawbench_protocol::backend::TransactionStatus;
use rawbench_protocol::{Frame, Pipeline, ProtocolError, Reply, Request, frontend};

use super::transaction::{Stage, Transaction};

/// Comes back with the reply to a request.
#[derive(Debug, Clone, Copy)]
pub(super) struct Label {
    pub command: u32,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A command that lasts until this request is answered.
    Awaited,
    /// Any other request of a transaction.
    Queued,
    /// Prepares this named statement for the command about to run.
    Prepare(u32),
    /// Prepares this named statement for a `\startpipeline`, which may never reach it.
    PrepareAhead(u32),
    /// Sent outside any transaction: prepares this named statement, or only waits for an answer.
    Setup(Option<u32>),
    /// Sent after the login: the `--on-connect` SQL with this index.
    OnConnect(u32),
}

/// The unanswered requests. A *segment* is the requests up to and including a Sync or a Query.
#[derive(Debug)]
pub(super) struct Requests {
    pipeline: Pipeline<Label>,
    /// The newest requests, if they are the fast path's. Most are answered without ever being
    /// listed in `pipeline`.
    unlisted: Unlisted,
    /// As of the last ReadyForQuery.
    status: TransactionStatus,
    /// Unanswered segments that belong to no transaction.
    setup_segments: u32,
}

/// Statements that all belong to the same command.
#[derive(Debug, Default)]
struct Unlisted {
    command: u32,
    count: usize,
}

impl Unlisted {
    fn label(&self) -> Label {
        Label { command: self.command, role: Role::Awaited }
    }
}

impl Requests {
    pub fn new() -> Self {
        Self {
            pipeline: Pipeline::default(),
            unlisted: Unlisted::default(),
            status: TransactionStatus::Idle,
            setup_segments: 0,
        }
    }

    /// The request that the server is working on.
    #[inline]
    pub fn oldest(&self) -> Option<Label> {
        self.pipeline.oldest().or((self.unlisted.count > 0).then(|| self.unlisted.label()))
    }

    /// The pipeline, with every request listed.
    #[inline(always)]
    fn listed(&mut self) -> &mut Pipeline<Label> {
        if self.unlisted.count > 0 {
            self.list_all();
        }
        &mut self.pipeline
    }

    #[inline(never)]
    fn list_all(&mut self) {
        for _ in 0..std::mem::take(&mut self.unlisted.count) {
            self.pipeline.expect(Request::Statement, self.unlisted.label());
        }
    }

    #[inline]
    pub fn is_setting_up(&self) -> bool {
        self.setup_segments > 0
    }

    #[inline]
    pub fn status(&self) -> TransactionStatus {
        self.status
    }

    #[inline]
    pub fn is_outside_block(&self) -> bool {
        self.status == TransactionStatus::Idle
    }

    #[inline]
    pub fn set_status(&mut self, status: TransactionStatus) {
        self.status = status;
    }

    pub fn end_setup_segment(&mut self) {
        self.setup_segments -= 1;
    }

    #[inline(always)]
    pub fn handle<'a>(&mut self, frame: Frame<'a>) -> Result<Reply<'a, Label>, ProtocolError> {
        self.listed().handle(frame)
    }

    /// Whether the next reply starts a statement's results, outside a block.
    #[inline(always)]
    pub fn is_between_transactions(&self) -> bool {
        self.is_outside_block() && self.pipeline.is_between_results()
    }

    /// See [`Pipeline::retire_statements`].
    #[inline(always)]
    pub fn retire_express(&mut self, count: usize) {
        let listed =
            if self.pipeline.is_empty() { 0 } else { self.pipeline.retire_statements(count) };
        self.unlisted.count -= count - listed;
    }

    /// Notes a request that has been written for the transaction's current command.
    #[inline]
    pub fn expect(&mut self, transaction: &mut Transaction, request: Request, role: Role) {
        self.listed().expect(request, Label { command: transaction.position, role });
        transaction.segments += u32::from(request != Request::Execute);
    }

    /// Notes statements whose transactions already count their segments.
    #[inline(always)]
    pub fn expect_express(&mut self, command: u32, count: usize) {
        if command != self.unlisted.command {
            self.list_all();
            self.unlisted.command = command;
        }
        self.unlisted.count += count;
    }

    #[inline]
    pub fn send_sync(&mut self, transaction: &mut Transaction, role: Role, out: &mut Vec<u8>) {
        frontend::sync(out);
        self.expect(transaction, Request::Sync, role);
    }

    /// Sends a Sync if any execution has been written since the last one.
    #[inline]
    pub fn close_segment(&mut self, transaction: &mut Transaction, out: &mut Vec<u8>) {
        if self.pipeline.is_segment_open() {
            self.send_sync(transaction, Role::Queued, out);
        }
    }

    pub fn send_rollback(&mut self, transaction: &mut Transaction, out: &mut Vec<u8>) {
        frontend::query(out, |out| out.extend_from_slice(b"ROLLBACK"));
        self.expect(transaction, Request::Statement, Role::Queued);
        transaction.rolled_back = true;
        transaction.stage = Stage::AwaitingReplies;
    }

    pub fn send_setup_query(&mut self, sql: &str, role: Role, out: &mut Vec<u8>) {
        frontend::query(out, |out| out.extend_from_slice(sql.as_bytes()));
        self.listed().expect(Request::Statement, Label { command: 0, role });
        self.setup_segments += 1;
    }

    /// `name` is the statement whose Parse has just been written, if any.
    pub fn send_setup_sync(&mut self, name: Option<u32>, out: &mut Vec<u8>) {
        frontend::sync(out);
        self.listed().expect(Request::Sync, Label { command: 0, role: Role::Setup(name) });
        self.setup_segments += 1;
    }
}
