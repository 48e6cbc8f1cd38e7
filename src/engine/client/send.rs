//! The interpreter: runs a transaction's script until it ends or has to wait.

use rawbench_protocol::{Request, frontend};

use super::transaction::{Failure, Stage};
use super::{Abort, Client, FailureKind, Host, Label, Message, Preparation, Role};
use super::{ShellJob, Transaction};
use crate::plan::QueryMode;
use crate::script::{Command, Env, EvalError, Shell, Statement, StatementKind, Step};
use crate::time::Nanos;

/// Where a script goes after a command.
#[derive(Debug, Clone, Copy)]
enum Flow {
    Next,
    /// On to the next, while this one lasts until its reply.
    NextUnanswered,
    /// Past the branches that a taken one makes needless.
    Leave(usize),
    /// To the next branch, after a false condition.
    Otherwise(usize),
    /// To the next once the wait is over.
    Wait(Stage),
    /// To the same command again, once the server has prepared a statement for it.
    AwaitParse,
}

/// Why a command cannot run.
#[derive(Debug)]
enum Fault {
    Eval(EvalError),
    Shell(String),
    Misplaced(&'static str),
}

impl From<EvalError> for Fault {
    fn from(error: EvalError) -> Self {
        Self::Eval(error)
    }
}

impl<'p> Client<'p> {
    #[inline]
    fn commands(&self, transaction: &Transaction) -> &'p [Command] {
        &self.program.workload.scripts[transaction.script as usize].commands
    }

    /// Starts a try and puts the transaction in flight.
    #[inline]
    pub(super) fn launch(&mut self, mut transaction: Transaction, host: &mut impl Host) {
        self.run(&mut transaction, host);
        // pgbench's latency includes evaluating the script, and anyone's includes its pauses.
        transaction.unwritten =
            transaction.tries == 1 && !self.program.load.compat && transaction.segments > 0;
        self.flight.push_back(transaction);
    }

    /// Goes on with the newest transaction's script.
    pub(super) fn resume(&mut self, host: &mut impl Host) {
        if let Some(mut transaction) = self.flight.pop_back() {
            self.run(&mut transaction, host);
            self.flight.push_back(transaction);
        }
    }

    /// Goes on after a `\sleep` or a shell command.
    pub(super) fn resume_after_pause(
        &mut self,
        result: Result<(), String>,
        now: Nanos,
        host: &mut impl Host,
    ) {
        let Some(mut transaction) = self.flight.pop_back() else { return };
        let paused_at = transaction.position - 1;
        if self.program.load.report_per_command {
            host.command_took(transaction.script, paused_at, now - transaction.command_began);
        }
        match result {
            Ok(()) => self.run(&mut transaction, host),
            Err(cause) => self.fault(&mut transaction, paused_at, Fault::Shell(cause), host),
        }
        self.flight.push_back(transaction);
        self.advance(now, host);
    }

    pub(super) fn running_shell(&self) -> Option<&'p Shell> {
        let transaction = self.flight.back().filter(|newest| newest.stage == Stage::InShell)?;
        match &self.commands(transaction)[transaction.position as usize - 1].step {
            Step::Shell(shell) => Some(shell),
            _ => None,
        }
    }

    #[inline]
    fn run(&mut self, transaction: &mut Transaction, host: &mut impl Host) {
        let load = &self.program.load;
        let watched = load.report_per_command || load.debug;
        let commands = self.commands(transaction);
        let mut seeking_branch = false;
        while let Some(command) = commands.get(transaction.position as usize) {
            let position = transaction.position;
            if watched {
                self.watch_command(transaction, command, host);
            }
            let flow = match self.step(transaction, &command.step, seeking_branch, host) {
                Ok(flow) => flow,
                Err(fault) => return self.fault(transaction, position, fault, host),
            };
            seeking_branch = matches!(flow, Flow::Otherwise(_));
            transaction.position = match flow {
                Flow::Next | Flow::NextUnanswered | Flow::Wait(_) => position + 1,
                Flow::Leave(target) | Flow::Otherwise(target) => target as u32,
                Flow::AwaitParse => position,
            };
            match flow {
                Flow::Wait(stage) => return transaction.stage = stage,
                Flow::AwaitParse => return transaction.stage = Stage::AwaitingReplies,
                Flow::NextUnanswered => {}
                _ if load.report_per_command => {
                    let span = host.now() - transaction.command_began;
                    host.command_took(transaction.script, position, span);
                }
                _ => {}
            }
        }
        transaction.stage = Stage::Sent;
        if transaction.in_pipeline || transaction.in_block {
            self.end_unfinished(transaction, host);
        }
    }

    #[cold]
    fn watch_command(
        &self,
        transaction: &mut Transaction,
        command: &Command,
        host: &mut impl Host,
    ) {
        if self.program.load.debug {
            if transaction.position == 0 {
                let name = &self.program.workload.scripts[transaction.script as usize].name;
                host.say(Message::Note(format!("client {} executing script \"{name}\"", self.id)));
            }
            let text = match &command.step {
                Step::Sql(statement) => {
                    let mut sql = Vec::new();
                    statement.write_literal(&self.variables, &mut sql);
                    format!("sending {}", String::from_utf8_lossy(&sql))
                }
                _ => format!("executing {}", command.text),
            };
            host.say(Message::Note(format!("client {} {text}", self.id)));
        }
        transaction.command_began = host.now();
    }

    #[inline]
    fn step(
        &mut self,
        transaction: &mut Transaction,
        step: &'p Step,
        seeking_branch: bool,
        host: &mut impl Host,
    ) -> Result<Flow, Fault> {
        Ok(match step {
            Step::Sql(statement) => return self.send_statement(transaction, statement, host),
            Step::Set(assignment) => {
                self.evaluate(transaction, host, |env| assignment.run(env))?;
                Flow::Next
            }
            Step::Elif { end, .. } | Step::Else { end } if !seeking_branch => Flow::Leave(*end),
            Step::If { condition, otherwise } | Step::Elif { condition, otherwise, .. } => {
                let taken = self.evaluate(transaction, host, |env| condition.test(env))?;
                if taken { Flow::Next } else { Flow::Otherwise(*otherwise) }
            }
            Step::Else { .. } | Step::EndIf => Flow::Next,
            Step::Sleep(sleep) => {
                // Always short of NEVER, which would mean no alarm.
                let until = host.now() + sleep.duration(&self.variables)?.into();
                self.alarm = until.min(Nanos::NEVER - Nanos(1));
                Flow::Wait(Stage::Sleeping)
            }
            Step::Shell(shell) => {
                self.shell_serial = self.shell_serial.wrapping_add(1);
                host.run_shell(ShellJob {
                    client: self.id,
                    serial: self.shell_serial,
                    command_line: shell.command_line(&self.variables)?,
                    wants_output: shell.wants_output(),
                });
                Flow::Wait(Stage::InShell)
            }
            Step::StartPipeline => return self.start_pipeline(transaction, host),
            Step::SyncPipeline | Step::EndPipeline if !transaction.in_pipeline => {
                return Err(Fault::Misplaced("not in pipeline mode"));
            }
            // Behind a Sync, the rest of a block whose BEGIN had failed would commit by itself.
            Step::SyncPipeline | Step::EndPipeline if transaction.in_block => {
                transaction.in_pipeline = matches!(step, Step::SyncPipeline);
                Flow::Next
            }
            Step::SyncPipeline => {
                self.send_sync(transaction, Role::Queued, host);
                Flow::Next
            }
            Step::EndPipeline => {
                transaction.in_pipeline = false;
                self.send_sync(transaction, Role::Awaited, host);
                self.await_reply()
            }
        })
    }

    #[inline]
    fn evaluate<T>(
        &mut self,
        transaction: &Transaction,
        host: &mut impl Host,
        evaluate: impl FnOnce(&mut Env<'_>) -> T,
    ) -> T {
        let mut debug = |value: &str| {
            let (script, command) = (transaction.script, transaction.position + 1);
            host.say(Message::Line(format!("debug(script={script},command={command}): {value}")));
        };
        evaluate(&mut Env { variables: &mut self.variables, rng: &mut self.rng, debug: &mut debug })
    }

    #[inline]
    fn await_reply(&self) -> Flow {
        if self.program.is_deep() {
            Flow::NextUnanswered
        } else {
            Flow::Wait(Stage::AwaitingReplies)
        }
    }

    #[inline]
    fn send_statement(
        &mut self,
        transaction: &mut Transaction,
        statement: &'p Statement,
        host: &mut impl Host,
    ) -> Result<Flow, Fault> {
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
                return Err(Fault::Misplaced(match capture.is_aset() {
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
    fn start_pipeline(
        &mut self,
        transaction: &mut Transaction,
        host: &mut impl Host,
    ) -> Result<Flow, Fault> {
        let program = self.program;
        if program.mode == QueryMode::Simple {
            return Err(Fault::Misplaced(
                "cannot use pipeline mode with the simple query protocol",
            ));
        }
        if transaction.in_pipeline {
            return Err(Fault::Misplaced("already in pipeline mode"));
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
    pub(super) fn greet(&mut self, host: &mut impl Host) {
        let prepared = self.program.mode == QueryMode::Prepared;
        let named = (0..).zip(&self.program.named);
        for (name, _) in named.filter(|(_, statement)| prepared && statement.up_front) {
            self.write_parse(name, host);
            self.send_greeting(Some(name), host);
        }
        if !self.is_greeting() {
            self.send_greeting(None, host);
        }
    }

    fn send_greeting(&mut self, name: Option<u32>, host: &mut impl Host) {
        frontend::sync(host.out());
        self.session
            .pipeline
            .expect(Request::Sync, Label { command: 0, role: Role::Greeting(name) });
        self.session.greetings += 1;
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

    fn close_segment(&mut self, transaction: &mut Transaction, host: &mut impl Host) {
        if self.session.pipeline.is_segment_open() {
            self.send_sync(transaction, Role::Queued, host);
        }
    }

    fn send_sync(&mut self, transaction: &mut Transaction, role: Role, host: &mut impl Host) {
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

    /// The script has run out inside a pipeline or a block.
    #[cold]
    fn end_unfinished(&mut self, transaction: &mut Transaction, host: &mut impl Host) {
        if transaction.in_pipeline {
            transaction.failure =
                Some(Failure { kind: FailureKind::Aborted, command: transaction.position });
            let text =
                format!("client {} aborted: end of script reached with pipeline open", self.id);
            return self.abort(Abort::new(text), host);
        }
        // Nothing may follow it into the block until the server has said whether that is open.
        transaction.in_block = false;
        transaction.stage = Stage::AwaitingReplies;
        self.close_segment(transaction, host);
    }

    #[cold]
    fn fault(
        &mut self,
        transaction: &mut Transaction,
        command: u32,
        fault: Fault,
        host: &mut impl Host,
    ) {
        transaction.failure = Some(Failure { kind: FailureKind::Aborted, command });
        transaction.stage = Stage::Sent;
        let step = &self.commands(transaction)[command as usize].step;
        let failed = match (step, &fault) {
            (Step::Sleep(_) | Step::Shell(_), _) => "execution of meta-command failed",
            (_, Fault::Eval(error)) if error.is_invalid_name() => {
                "assignment of meta-command failed"
            }
            _ => "evaluation of meta-command failed",
        };
        let (cause, reason) = match fault {
            Fault::Eval(error) => (Some(error.to_string()), failed),
            Fault::Shell(cause) => (Some(cause), failed),
            Fault::Misplaced(reason) => (None, reason),
        };
        let name = match step {
            Step::Sql(Statement { capture: Some(capture), .. }) => capture.name(),
            step => step.name(),
        };
        let (id, script) = (self.id, transaction.script);
        let text = format!(
            "client {id} aborted in command {command} ({name}) of script {script}; {reason}"
        );
        self.abort(Abort { cause, text, remedy: None }, host);
    }
}
