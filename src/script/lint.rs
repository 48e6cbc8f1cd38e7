//! What can be said about a workload before it runs: likely mistakes, and the modes it rules out.

use std::collections::HashSet;
use std::fmt;

use thiserror::Error;

use super::command::{Script, Step};
use super::error::printable;
use super::names::{Slot, VariableUse};
use super::sql::{Position, Reference, Statement};
use super::workload::{MAX_PARAMETERS, Workload};

/// A finding about one line of a script, displayed as `file:line: finding`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lint {
    script: String,
    line: usize,
    finding: LintKind,
}

impl Lint {
    fn new(script: &Script, line: usize, finding: LintKind) -> Lint {
        Lint { script: script.name.clone(), line, finding }
    }
}

impl fmt::Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {}", self.script, self.line, self.finding)
    }
}

#[derive(Clone, Debug, Error, PartialEq, Eq)]
enum LintKind {
    #[error("nothing sets the variable :{0}; give it a value with \\set or -D {0}=VALUE")]
    Unset(String),
    #[error("statements joined by \\; cannot be prepared")]
    Compound,
    #[error("a statement with more than {MAX_PARAMETERS} variables cannot be prepared")]
    TooManyParameters,
    #[error(":{0} is inside quotes, where it cannot be a parameter")]
    Quoted(String),
    #[error(":{0} is inside a comment, where it cannot be a parameter")]
    Commented(String),
    #[error(":{0} is part of a name or of the syntax, where it cannot be a parameter")]
    Syntax(String),
    #[error(":{0} is in a kind of statement that takes no parameters")]
    Utility(String),
    #[error(":{0} has no value, so as a parameter it would be NULL")]
    NullParameter(String),
    #[error("-D gives :{0} as text, which is SQL when pasted in but a string as a parameter")]
    Pasted(String),
    #[error("\\{0} needs the result of its query")]
    NeedsResult(&'static str),
    #[error("\\{0} pauses the script")]
    Pauses(&'static str),
    #[error("a query joined by \\; holds transaction control")]
    CompoundControl,
}

impl Workload {
    /// The first read of each variable that nothing sets.
    pub fn unset_variables(&self) -> Vec<Lint> {
        let reads = self.never_set().filter_map(|(_, usage)| Some((usage.needed_at?, &usage.name)));
        let mut reads: Vec<_> = reads.collect();
        reads.sort_by_key(|&(place, _)| place);
        let lints = reads.into_iter().map(|(place, name)| {
            Lint::new(&self.scripts[place.script], place.line, LintKind::Unset(printable(name)))
        });
        lints.collect()
    }

    /// The first reason why the workload would fail, or mean something else, if it were prepared.
    pub fn needs_simple_mode(&self) -> Option<Lint> {
        let unset: HashSet<Slot> = self.never_set().map(|(slot, _)| slot).collect();
        self.statements().find_map(|(script, command, statement)| {
            if statement.parameters.len() > MAX_PARAMETERS {
                return Some(Lint::new(script, command.line, LintKind::TooManyParameters));
            }
            if script.weight == 0 {
                return None;
            }
            if statement.is_compound() {
                return Some(Lint::new(script, command.line, LintKind::Compound));
            }
            let is_utility = !statement.accepts_parameters();
            statement.references.iter().find_map(|&Reference { slot, line, position, .. }| {
                let finding = match position {
                    Position::Quoted => LintKind::Quoted,
                    Position::Comment => LintKind::Commented,
                    _ if unset.contains(&slot) => LintKind::NullParameter,
                    Position::Syntax => LintKind::Syntax,
                    Position::Value if is_utility => LintKind::Utility,
                    Position::Value if self.is_defined_as_sql(slot) => LintKind::Pasted,
                    Position::Value => return None,
                };
                Some(Lint::new(script, line, finding(printable(self.names.name(slot)))))
            })
        })
    }

    /// Only numbers and booleans read the same in a statement's text and as a parameter.
    fn is_defined_as_sql(&self, slot: Slot) -> bool {
        self.definition(self.names.name(slot)).is_some_and(|text| {
            let is_number = text.trim().parse::<f64>().is_ok_and(f64::is_finite);
            !is_number && !["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word))
        })
    }

    /// The first reason why a connection can have only one transaction in flight.
    pub fn needs_depth_one(&self) -> Option<Lint> {
        self.commands().filter(|(script, _)| script.weight > 0).find_map(|(script, command)| {
            let finding = match &command.step {
                Step::Sql(Statement { capture: Some(capture), .. }) => {
                    LintKind::NeedsResult(capture.name())
                }
                Step::Sql(sql) if sql.is_compound() && sql.controls_transaction() => {
                    LintKind::CompoundControl
                }
                step @ (Step::Sleep(_) | Step::Shell(_)) => LintKind::Pauses(step.name()),
                _ => return None,
            };
            Some(Lint::new(script, command.line, finding))
        })
    }

    /// The variables that no assignment sets and no `\gset` or `\aset` could.
    fn never_set(&self) -> impl Iterator<Item = (Slot, &VariableUse)> {
        // A capture whose columns are unknown may set any name with its prefix.
        let mut prefixes = HashSet::new();
        let mut captured = HashSet::new();
        for (.., statement) in self.statements() {
            let Some(capture) = &statement.capture else { continue };
            let Some(columns) = statement.column_candidates() else {
                prefixes.insert(&capture.prefix);
                continue;
            };
            for column in columns {
                let spellings = [column, &column.to_ascii_lowercase()];
                captured.extend(spellings.map(|column| capture.slot(column, self).ok().flatten()));
            }
        }
        self.names.iter().filter(move |&(slot, usage)| {
            !usage.assigned
                && !captured.contains(&Some(slot))
                && !prefixes.iter().any(|prefix| usage.name.starts_with(prefix))
        })
    }
}
