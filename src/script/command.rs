//! Compiled commands, and what running each of them computes.

use std::sync::Arc;
use std::time::Duration;

use super::bytes::printable;
use super::data_set::DataSet;
use super::expr::{Env, Expr, Operand};
use super::fault::{EvalError, Fault};
use super::names::{VariableSlot, invalid_name};
use super::number::leading_int;
use super::pick::Pick;
use super::rng::Rng;
use super::sql::Statement;
use super::value::Value;
use super::variables::Variables;

/// One pass through a script is one transaction.
#[derive(Debug)]
pub struct Script {
    pub name: String,
    pub weight: u32,
    pub builtin: bool,
    /// Numbered as in pgbench: `\gset` is part of its SQL, `\else` and `\endif` are commands.
    pub commands: Vec<Command>,
}

impl Script {
    /// The data set of its `\next`, of which it has one at most.
    pub fn next_set(&self) -> Option<&Arc<DataSet>> {
        self.commands.iter().find_map(|command| match &command.step {
            Step::Next(pick) => Some(&pick.set),
            _ => None,
        })
    }
}

#[derive(Debug)]
pub struct Command {
    pub step: Step,
    /// What the per-command report prints.
    pub text: String,
    pub line: usize,
}

/// What a command does. Jump targets are indexes into [`Script::commands`].
#[derive(Debug)]
// A tag of its own is quicker to test than one that hides in a field.
#[repr(u8)]
pub enum Step {
    Sql(Statement),
    Set(Assignment),
    Pick(Pick),
    /// Assigns the row that the transaction was given as it began.
    Next(Pick),
    /// When false, go to `otherwise`: the matching `Elif`, `Else` or `EndIf`.
    If {
        condition: Expr,
        otherwise: usize,
    },
    /// Reached by a jump, it acts like `If`. Reached from the branch above, go to `end`.
    Elif {
        condition: Expr,
        otherwise: usize,
        end: usize,
    },
    /// Reached from the branch above, go to `end`, the matching `EndIf`.
    Else {
        end: usize,
    },
    EndIf,
    Sleep(Sleep),
    Shell(Shell),
    StartPipeline,
    SyncPipeline,
    EndPipeline,
}

impl Step {
    pub fn statement(&self) -> Option<&Statement> {
        if let Step::Sql(statement) = self { Some(statement) } else { None }
    }

    /// The name that messages give the command.
    pub fn name(&self) -> &'static str {
        match self {
            Step::Sql(_) => "SQL",
            Step::Set(_) => "set",
            Step::Pick(_) => "pick",
            Step::Next(_) => "next",
            Step::If { .. } => "if",
            Step::Elif { .. } => "elif",
            Step::Else { .. } => "else",
            Step::EndIf => "endif",
            Step::Sleep(_) => "sleep",
            Step::Shell(shell) if shell.wants_output() => "setshell",
            Step::Shell(_) => "shell",
            Step::StartPipeline => "startpipeline",
            Step::SyncPipeline => "syncpipeline",
            Step::EndPipeline => "endpipeline",
        }
    }
}

/// The variable that a command sets. As in pgbench, a bad name matters only if the command runs.
#[derive(Debug)]
pub(super) enum Assignee {
    VariableSlot(VariableSlot),
    Invalid(Box<[u8]>),
}

impl Assignee {
    #[inline]
    fn set(&self, command: &str, value: Value, variables: &mut Variables) -> Result<(), EvalError> {
        match self {
            Assignee::VariableSlot(slot) => variables.set(*slot, value),
            Assignee::Invalid(name) => return Err(invalid_name(name).within(command.as_bytes())),
        }
        Ok(())
    }
}

/// `\set`.
#[derive(Debug)]
pub struct Assignment {
    pub(super) target: Assignee,
    pub(super) value: Expr,
    /// Whether the variable ever holds text, here or elsewhere.
    pub(super) keeps_text: bool,
}

impl Assignment {
    #[inline]
    pub fn run(&self, env: &mut Env) -> Result<(), EvalError> {
        if self.keeps_text
            && let Assignee::VariableSlot(slot) = self.target
        {
            return self.run_keeping_text(slot, env);
        }
        let value = self.value.evaluate(env)?;
        self.target.set("set", value, env.variables)
    }

    #[inline(never)]
    fn run_keeping_text(&self, slot: VariableSlot, env: &mut Env) -> Result<(), EvalError> {
        match self.value.operand(env)? {
            Operand::Text(span) => env.variables.set_text_from_scratch(slot, span),
            Operand::Value(Value::Null) => env.variables.set_text(slot, None),
            Operand::Value(value) => env.variables.set(slot, value),
        }
        Ok(())
    }

    /// Does what [`run`](Self::run) does if that takes only integer arithmetic and succeeds.
    /// Otherwise it changes nothing and returns false.
    #[inline(always)]
    pub fn run_on_integers(&self, variables: &mut Variables, rng: &mut Rng) -> bool {
        let Assignee::VariableSlot(slot) = self.target else { return false };
        let int = self.value.evaluate_on_integers(variables, rng);
        int.map(|int| variables.set(slot, Value::Int(int))).is_some()
    }
}

/// An argument that is either written out or read from a variable.
#[derive(Debug)]
pub(super) enum Argument<T> {
    Literal(T),
    Variable(VariableSlot),
}

/// `\sleep`.
#[derive(Debug)]
pub struct Sleep {
    pub(super) amount: Argument<i64>,
    pub(super) unit: Duration,
}

impl Sleep {
    /// Zero for a negative amount, and small enough to add to any clock reading.
    pub fn duration(&self, variables: &Variables) -> Result<Duration, EvalError> {
        let amount = match self.amount {
            Argument::Literal(amount) => amount,
            Argument::Variable(slot) => {
                let amount = variables.spell(slot, |text| match leading_int(text) {
                    Some((amount, _)) => Ok(amount),
                    None => {
                        let (name, text) = (variables.name(slot), printable(text));
                        Err(Fault::SleepTime { name, text }.into())
                    }
                });
                let amount = amount.unwrap_or_else(|| Err(variables.undefined(slot)));
                amount.map_err(|error| error.within(b"sleep"))?
            }
        };
        Ok(self.unit * amount.clamp(0, i32::MAX.into()) as u32)
    }
}

/// `\shell` and `\setshell`.
#[derive(Debug)]
pub struct Shell {
    pub(super) words: Vec<Argument<Box<[u8]>>>,
    pub(super) target: Option<Assignee>,
}

impl Shell {
    /// The line to give to `sh -c`.
    pub fn command_line(&self, variables: &Variables) -> Result<Vec<u8>, EvalError> {
        let mut line = Vec::new();
        for word in &self.words {
            match word {
                Argument::Literal(text) => line.extend_from_slice(text),
                Argument::Variable(slot) => {
                    if !variables.write_word(*slot, &mut line) {
                        let name = format!(":{}", variables.name(*slot));
                        return Err(self.blame(Fault::Undefined(name), variables));
                    }
                }
            }
            line.push(b' ');
        }
        line.pop();
        Ok(line)
    }

    /// Whether this is `\setshell`, whose output goes to [`store`](Self::store).
    pub fn wants_output(&self) -> bool {
        self.target.is_some()
    }

    /// Sets the variable from the first line of output, cut to 32 bits as pgbench does.
    pub fn store(&self, stdout: &[u8], variables: &mut Variables) -> Result<(), EvalError> {
        let Some(target) = &self.target else { return Ok(()) };
        let line = stdout.split_inclusive(|&byte| byte == b'\n').next();
        let line = line.ok_or_else(|| self.blame(Fault::NoShellOutput, variables))?.trim_ascii();
        let int = match leading_int(line) {
            Some((int, [])) => int as i32,
            _ if line.is_empty() => 0,
            _ => return Err(self.blame(Fault::ShellOutput(printable(line)), variables)),
        };
        target.set("setshell", Value::Int(int.into()), variables)
    }

    /// Puts the command's first word before the cause.
    fn blame(&self, fault: Fault, variables: &Variables) -> EvalError {
        let error = EvalError::from(fault);
        match &self.words[0] {
            Argument::Literal(program) => error.within(program),
            Argument::Variable(slot) => {
                error.within(format!(":{}", variables.name(*slot)).as_bytes())
            }
        }
    }
}
