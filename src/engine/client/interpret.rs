//! The interpreter: runs a transaction's script until it ends or has to wait.

use super::transaction::{Failure, Stage};
use super::{Abort, Client, FailureKind, Host, Message, Role, ShellJob, Transaction};
use crate::script::{Command, Env, EvalError, Shell, Statement, Step};
use crate::time::Nanos;

/// Where a script goes after a command.
#[derive(Debug, Clone, Copy)]
pub(super) enum Flow {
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
pub(super) enum CommandError {
    Eval(EvalError),
    Shell(String),
    Misplaced(&'static str),
}

impl From<EvalError> for CommandError {
    fn from(error: EvalError) -> Self {
        Self::Eval(error)
    }
}

impl<'p> Client<'p> {
    #[inline]
    pub(super) fn commands(&self, transaction: &Transaction) -> &'p [Command] {
        &self.program.workload.scripts[transaction.script as usize].commands
    }

    /// Starts a try and puts the transaction in flight.
    #[inline]
    pub(super) fn launch(&mut self, mut transaction: Transaction, host: &mut impl Host) {
        if self.program.workload.reads_clock() {
            self.variables.since_epoch = host.since_epoch(transaction.began).into();
        }
        self.run(&mut transaction, host);
        // pgbench's latency includes evaluating the script, and anyone's includes its pauses.
        transaction.unwritten = transaction.tries == 1
            && self.program.load.policies.latency_from_write
            && transaction.segments > 0;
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
            Err(cause) => self.fault(&mut transaction, paused_at, CommandError::Shell(cause), host),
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
    ) -> Result<Flow, CommandError> {
        Ok(match step {
            Step::Sql(statement) => return self.send_statement(transaction, statement, host),
            Step::Set(assignment) => {
                self.evaluate(transaction, host, |env| assignment.run(env))?;
                Flow::Next
            }
            Step::Pick(pick) => {
                self.evaluate(transaction, host, |env| pick.run(env))?;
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
                return Err(CommandError::Misplaced("not in pipeline mode"));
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
    pub(super) fn evaluate<T>(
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
        fault: CommandError,
        host: &mut impl Host,
    ) {
        transaction.failure = Some(Failure { kind: FailureKind::Aborted, command });
        transaction.stage = Stage::Sent;
        let step = &self.commands(transaction)[command as usize].step;
        let failed = match (step, &fault) {
            (Step::Sleep(_) | Step::Shell(_), _) => "execution of meta-command failed",
            (_, CommandError::Eval(error)) if error.is_invalid_name() => {
                "assignment of meta-command failed"
            }
            _ => "evaluation of meta-command failed",
        };
        let (cause, reason) = match fault {
            CommandError::Eval(error) => (Some(error.to_string()), failed),
            CommandError::Shell(cause) => (Some(cause), failed),
            CommandError::Misplaced(reason) => (None, reason),
        };
        let name = match step {
            Step::Sql(Statement { capture: Some(capture), .. }) => capture.name(),
            Step::Sql(Statement { feed: Some(_), .. }) => "feed",
            step => step.name(),
        };
        let (id, script) = (self.id, transaction.script);
        let text = format!(
            "client {id} aborted in command {command} ({name}) of script {script}; {reason}"
        );
        self.abort(Abort { cause, text, remedy: None }, host);
    }
}
