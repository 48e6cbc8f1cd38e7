//! The interpreter: runs a transaction's script until it ends or has to wait.

use super::connection::{Connection, Written};
use super::host::{Abort, Host, Message, ShellJob};
use super::requests::Role;
use super::transaction::{Failure, FailureKind, Stage, Transaction};
use crate::engine::program::Program;
use crate::plan::QueryMode;
use crate::script::{Command, Env, EvalError, Pick, Rng, Statement, Step, Variables};
use crate::time::Nanos;

/// What a client's scripts keep from one command to the next, and across connections.
#[derive(Debug)]
pub(super) struct Interpreter<'p> {
    program: &'p Program,
    client: u32,
    variables: Variables,
    rng: Rng,
    /// The generator that new transactions go on with, while `rng` replays an older one.
    saved_rng: Option<Rng>,
    /// When the `\sleep` under way ends.
    alarm: Nanos,
    /// Numbers the shell commands, so that the result of an abandoned one is ignored.
    shell_serial: u32,
}

/// Where a script goes after a command.
#[derive(Debug, Clone, Copy)]
enum Flow {
    Next,
    /// To the next command, although this one is timed until its reply.
    NextUnanswered,
    /// To the `\endif`, at the end of the branch that was taken.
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
enum CommandError {
    Eval(EvalError),
    Shell(String),
    Misplaced(&'static str),
}

impl From<EvalError> for CommandError {
    fn from(error: EvalError) -> Self {
        Self::Eval(error)
    }
}

impl<'p> Interpreter<'p> {
    pub fn new(program: &'p Program, client: u32, variables: Variables, rng: Rng) -> Self {
        Self {
            program,
            client,
            variables,
            rng,
            saved_rng: None,
            alarm: Nanos::NEVER,
            shell_serial: 0,
        }
    }

    #[inline]
    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    pub fn variables_mut(&mut self) -> &mut Variables {
        &mut self.variables
    }

    #[inline]
    pub fn rng(&self) -> Rng {
        self.rng
    }

    /// Draws again from an earlier state, and forgets the draws made since.
    pub fn rewind(&mut self, rng: Rng) {
        self.rng = rng;
    }

    /// Draws again from an earlier state, until [`end_replay`](Self::end_replay).
    pub fn replay(&mut self, rng: Rng) {
        if self.rng != rng {
            self.saved_rng.get_or_insert(self.rng);
            self.rng = rng;
        }
    }

    #[inline]
    pub fn end_replay(&mut self) {
        if let Some(rng) = self.saved_rng.take() {
            self.rng = rng;
        }
    }

    #[inline]
    pub fn alarm(&self) -> Nanos {
        self.alarm
    }

    pub fn clear_alarm(&mut self) {
        self.alarm = Nanos::NEVER;
    }

    /// Runs `\set` and `\pick` lines by their fast path, and gives the position of the first that
    /// has none for its present values.
    #[inline(always)]
    pub fn assign_integers(&mut self, assignments: &[Command]) -> Option<u32> {
        for (position, command) in (0..).zip(assignments) {
            let is_done = match &command.step {
                Step::Set(it) => it.run_on_integers(&mut self.variables, &mut self.rng),
                Step::Pick(it) => it.run_on_integers(&mut self.variables, &mut self.rng),
                _ => false,
            };
            if !is_done {
                return Some(position);
            }
        }
        None
    }

    #[inline]
    fn commands(&self, transaction: &Transaction) -> &'p [Command] {
        &self.program.workload.scripts[transaction.script as usize].commands
    }

    /// Starts a try, and [runs](Self::run) it.
    #[inline]
    pub fn start(
        &mut self,
        transaction: &mut Transaction,
        connection: &mut Connection<'p>,
        host: &mut impl Host,
    ) -> Result<(), Box<Abort>> {
        if self.program.workload.reads_clock() {
            self.variables.since_epoch = host.since_epoch(transaction.began).into();
        }
        let outcome = self.run(transaction, connection, host);
        // Latency starts at the write, except under `--compat`, for a retry, and for a script that
        // pauses before it sends anything.
        transaction.unwritten = transaction.tries == 1
            && self.program.load.policies.latency_from_write
            && transaction.segments > 0;
        outcome
    }

    /// Stores a shell command's output. `None` unless the transaction is waiting for that command.
    pub fn store_shell_result(
        &mut self,
        transaction: &Transaction,
        serial: u32,
        result: Result<Vec<u8>, String>,
    ) -> Option<Result<(), String>> {
        if serial != self.shell_serial || transaction.stage != Stage::InShell {
            return None;
        }
        let command = &self.commands(transaction)[transaction.position as usize - 1];
        let Step::Shell(shell) = &command.step else { return None };
        Some(result.and_then(|output| {
            shell.store(&output, &mut self.variables).map_err(|error| error.to_string())
        }))
    }

    /// Ends a `\sleep` or a shell command. Unless that has failed, the script can be run on.
    pub fn end_pause(
        &self,
        transaction: &mut Transaction,
        result: Result<(), String>,
        now: Nanos,
        host: &mut impl Host,
    ) -> Result<(), Box<Abort>> {
        let paused_at = transaction.position - 1;
        if self.program.load.report_per_command {
            host.command_took(transaction.script, paused_at, now - transaction.command_began);
        }
        result.map_err(|cause| self.fail(transaction, paused_at, CommandError::Shell(cause)))
    }

    /// Runs the script until it ends or has to wait. After an error the transaction has failed,
    /// and the client must abort.
    #[inline]
    pub fn run(
        &mut self,
        transaction: &mut Transaction,
        connection: &mut Connection<'p>,
        host: &mut impl Host,
    ) -> Result<(), Box<Abort>> {
        let load = &self.program.load;
        let is_traced = load.report_per_command || load.debug;
        let commands = self.commands(transaction);
        let mut seeking_branch = false;
        while let Some(command) = commands.get(transaction.position as usize) {
            let position = transaction.position;
            if is_traced {
                self.trace_command(transaction, command, host);
            }
            let flow = match self.step(transaction, &command.step, seeking_branch, connection, host)
            {
                Ok(flow) => flow,
                Err(error) => return Err(self.fail(transaction, position, error)),
            };
            seeking_branch = matches!(flow, Flow::Otherwise(_));
            transaction.position = match flow {
                Flow::Next | Flow::NextUnanswered | Flow::Wait(_) => position + 1,
                Flow::Leave(target) | Flow::Otherwise(target) => target as u32,
                Flow::AwaitParse => position,
            };
            match flow {
                Flow::Wait(stage) => {
                    transaction.stage = stage;
                    return Ok(());
                }
                Flow::AwaitParse => {
                    transaction.stage = Stage::AwaitingReplies;
                    return Ok(());
                }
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
            return self.end_unfinished(transaction, connection, host);
        }
        Ok(())
    }

    /// Prints the command for `--debug`, and starts its clock for `--report-per-command`.
    #[cold]
    fn trace_command(
        &self,
        transaction: &mut Transaction,
        command: &Command,
        host: &mut impl Host,
    ) {
        if self.program.load.debug {
            if transaction.position == 0 {
                let name = &self.program.workload.scripts[transaction.script as usize].name;
                host.say(Message::Note(format!(
                    "client {} executing script \"{name}\"",
                    self.client
                )));
            }
            let text = match &command.step {
                Step::Sql(statement) => {
                    let mut sql = Vec::new();
                    statement.write_literal(&self.variables, &mut sql);
                    format!("sending {}", String::from_utf8_lossy(&sql))
                }
                _ => format!("executing {}", command.text),
            };
            host.say(Message::Note(format!("client {} {text}", self.client)));
        }
        transaction.command_began = host.now();
    }

    #[inline]
    fn step(
        &mut self,
        transaction: &mut Transaction,
        step: &'p Step,
        seeking_branch: bool,
        connection: &mut Connection<'p>,
        host: &mut impl Host,
    ) -> Result<Flow, CommandError> {
        Ok(match step {
            Step::Sql(statement) if statement.capture.is_some() || statement.feed.is_some() => {
                return self.send_with_attachment(transaction, statement, connection, host);
            }
            Step::Sql(statement) => {
                match connection.send_statement(transaction, statement, &self.variables, host) {
                    Written::Parse => Flow::AwaitParse,
                    Written::Execution if transaction.in_pipeline => Flow::Next,
                    Written::Execution => self.await_reply(),
                }
            }
            Step::Set(assignment) => {
                self.evaluate(transaction, host, |env| assignment.run(env))?;
                Flow::Next
            }
            Step::Pick(pick) => {
                self.evaluate(transaction, host, |env| pick.run(env))?;
                Flow::Next
            }
            Step::Next(pick) => {
                self.assign_row(pick, transaction.row);
                Flow::Next
            }
            Step::Elif { end, .. } | Step::Else { end } if !seeking_branch => Flow::Leave(*end),
            Step::If { condition, otherwise } | Step::Elif { condition, otherwise, .. } => {
                let taken = self.evaluate(transaction, host, |env| condition.test(env))?;
                if taken { Flow::Next } else { Flow::Otherwise(*otherwise) }
            }
            Step::Else { .. } | Step::EndIf => Flow::Next,
            Step::Sleep(sleep) => {
                // A very long sleep must end before NEVER, which means that there is no alarm.
                let until = host.now() + sleep.duration(&self.variables)?.into();
                self.alarm = until.min(Nanos::NEVER - Nanos(1));
                Flow::Wait(Stage::Sleeping)
            }
            Step::Shell(shell) => {
                self.shell_serial = self.shell_serial.wrapping_add(1);
                host.run_shell(ShellJob {
                    client: self.client,
                    serial: self.shell_serial,
                    command_line: shell.command_line(&self.variables)?,
                    wants_output: shell.wants_output(),
                });
                Flow::Wait(Stage::InShell)
            }
            Step::StartPipeline => return self.start_pipeline(transaction, connection, host),
            Step::SyncPipeline | Step::EndPipeline if !transaction.in_pipeline => {
                return Err(CommandError::Misplaced("not in pipeline mode"));
            }
            // Behind a Sync, the rest of a block whose BEGIN had failed would commit by itself.
            Step::SyncPipeline | Step::EndPipeline if transaction.in_block => {
                transaction.in_pipeline = matches!(step, Step::SyncPipeline);
                Flow::Next
            }
            Step::SyncPipeline => {
                connection.requests.send_sync(transaction, Role::Queued, host.out());
                Flow::Next
            }
            Step::EndPipeline => {
                transaction.in_pipeline = false;
                connection.requests.send_sync(transaction, Role::Awaited, host.out());
                self.await_reply()
            }
        })
    }

    #[inline(never)]
    fn assign_row(&mut self, pick: &Pick, row: u32) {
        pick.assign(row as usize, &mut self.variables);
    }

    /// A deep pipeline goes on without the reply.
    #[inline]
    fn await_reply(&self) -> Flow {
        if self.program.is_deep() {
            Flow::NextUnanswered
        } else {
            Flow::Wait(Stage::AwaitingReplies)
        }
    }

    /// Sends a statement with `\gset`, `\aset` or `\feed`.
    #[inline(never)]
    fn send_with_attachment(
        &mut self,
        transaction: &mut Transaction,
        statement: &'p Statement,
        connection: &mut Connection<'p>,
        host: &mut impl Host,
    ) -> Result<Flow, CommandError> {
        if transaction.in_pipeline {
            return Err(CommandError::Misplaced(match &statement.capture {
                Some(capture) if capture.is_aset() => "\\aset is not allowed in pipeline mode",
                Some(_) => "\\gset is not allowed in pipeline mode",
                None => "\\feed is not allowed in pipeline mode",
            }));
        }
        if let Some(feed) = &statement.feed {
            let cursor = self.evaluate(transaction, host, |env| feed.start(env))?;
            connection.start_copy(
                transaction,
                statement,
                (feed, cursor),
                &self.variables,
                host.out(),
            );
        } else {
            match connection.send_statement(transaction, statement, &self.variables, host) {
                Written::Parse => return Ok(Flow::AwaitParse),
                Written::Execution => connection.start_capture(statement, transaction.position),
            }
        }
        Ok(Flow::Wait(Stage::AwaitingReplies))
    }

    /// A Sync inside the pipeline would change its meaning, so its statements are prepared first.
    fn start_pipeline(
        &self,
        transaction: &mut Transaction,
        connection: &mut Connection<'p>,
        host: &mut impl Host,
    ) -> Result<Flow, CommandError> {
        if self.program.mode == QueryMode::Simple {
            return Err(CommandError::Misplaced(
                "cannot use pipeline mode with the simple query protocol",
            ));
        }
        if transaction.in_pipeline {
            return Err(CommandError::Misplaced("already in pipeline mode"));
        }
        if self.program.mode.prepares() {
            let ahead = &self.commands(transaction)[transaction.position as usize..];
            let steps = ahead.iter().map(|command| &command.step);
            let inside = steps.take_while(|step| !matches!(step, Step::EndPipeline));
            let statements = inside.filter_map(Step::statement).filter(|it| it.is_preparable());
            if connection.prepare_ahead(transaction, statements, host.out()) {
                return Ok(Flow::AwaitParse);
            }
        }
        transaction.in_pipeline = true;
        Ok(Flow::Next)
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

    /// The script has ended inside a pipeline or a block.
    #[cold]
    fn end_unfinished(
        &self,
        transaction: &mut Transaction,
        connection: &mut Connection<'p>,
        host: &mut impl Host,
    ) -> Result<(), Box<Abort>> {
        if transaction.in_pipeline {
            transaction.failure =
                Some(Failure { kind: FailureKind::Aborted, command: transaction.position });
            let text =
                format!("client {} aborted: end of script reached with pipeline open", self.client);
            return Err(Abort::new(text).into());
        }
        // No other transaction may be sent until the server has said whether the block is open.
        transaction.in_block = false;
        transaction.stage = Stage::AwaitingReplies;
        connection.requests.close_segment(transaction, host.out());
        Ok(())
    }

    /// Fails the transaction at this command, and gives pgbench's message for that.
    #[cold]
    fn fail(&self, transaction: &mut Transaction, command: u32, error: CommandError) -> Box<Abort> {
        transaction.failure = Some(Failure { kind: FailureKind::Aborted, command });
        transaction.stage = Stage::Sent;
        let step = &self.commands(transaction)[command as usize].step;
        let failed = match (step, &error) {
            (Step::Sleep(_) | Step::Shell(_), _) => "execution of meta-command failed",
            (_, CommandError::Eval(error)) if error.is_invalid_name() => {
                "assignment of meta-command failed"
            }
            _ => "evaluation of meta-command failed",
        };
        let (cause, reason) = match error {
            CommandError::Eval(error) => (Some(error.to_string()), failed),
            CommandError::Shell(cause) => (Some(cause), failed),
            CommandError::Misplaced(reason) => (None, reason),
        };
        let name = match step {
            Step::Sql(Statement { capture: Some(capture), .. }) => capture.name(),
            Step::Sql(Statement { feed: Some(_), .. }) => "feed",
            step => step.name(),
        };
        let (id, script) = (self.client, transaction.script);
        let text = format!(
            "client {id} aborted in command {command} ({name}) of script {script}; {reason}"
        );
        Abort { cause, text, remedy: None }.into()
    }
}
