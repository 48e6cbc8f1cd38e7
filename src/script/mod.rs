//! pgbench's script language, compiled once.
//!
//! [`Workload::compile`] turns [`Source`]s into commands in which variables are slots and SQL is
//! a template. A workload is immutable and shared by all loops; what changes lives in each
//! client's [`Variables`] and [`Rng`]. Running a command is the engine's job: nothing here knows
//! the protocol, a clock or a process.

mod builtin;
mod command;
mod decimal;
mod distribution;
mod error;
mod expr;
mod hash;
mod lint;
mod meta;
mod names;
mod number;
mod parser;
mod rng;
mod source;
mod sql;
#[cfg(test)]
mod tests;
mod value;
mod variables;
mod workload;

pub use builtin::Builtin;
pub use command::{Assignment, Capture, Command, Script, Shell, Sleep, Step};
pub use error::{EvalError, ScriptError};
pub use expr::{Env, Expr};
pub use hash::fnv1a_of_bytes;
pub use lint::Lint;
pub use names::Slot;
pub use rng::Rng;
pub use source::Source;
pub use sql::{Statement, StatementKind};
pub use variables::Variables;
pub use workload::{Automatic, Workload};
