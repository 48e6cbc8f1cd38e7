//! A workload joined with the wire messages for its statements.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use rawbench_protocol::{Binds, Style, Template};

use crate::plan::{Layout, Load, QueryMode};
use crate::script::{Script, Statement, StatementKind, Step, Workload};

/// What every client runs. It is built once and only read afterwards.
#[derive(Debug)]
pub struct Program {
    pub workload: Arc<Workload>,
    pub load: Load,
    pub mode: QueryMode,
    pub depth: usize,
    /// Indexed by statement id.
    pub(super) encodings: Vec<Encoding>,
    pub(super) named: Vec<NamedStatement>,
    /// Per script, whether it is only `\set` lines and one statement that nothing waits on.
    pub(super) express: Vec<bool>,
}

/// The ways to execute one statement in the extended protocol.
#[derive(Debug)]
pub(super) struct Encoding {
    pub unnamed: Template,
    pub named: Template,
    /// An index into [`Program::named`].
    pub name: u32,
}

/// A statement that each connection prepares once.
#[derive(Debug)]
pub(super) struct NamedStatement {
    pub name: String,
    pub sql: Vec<u8>,
    /// Whether it is prepared before the clock starts, in place of at first use.
    pub up_front: bool,
}

impl Program {
    pub fn new(workload: Arc<Workload>, load: Load, layout: &Layout) -> Self {
        let mut encodings = Vec::new();
        let mut named = Vec::new();
        let mut indexes = HashMap::new();
        // Any other kind of statement may change what later ones mean, or whether they parse.
        let up_front = workload.statements().map(|(.., statement)| statement).all(|statement| {
            matches!(
                statement.kind,
                StatementKind::Begin | StatementKind::End | StatementKind::Data
            )
        });
        for statement in workload.statements().map(|(.., statement)| statement) {
            let sql = &statement.parameterized;
            let name = if load.policies.numbers_statements {
                format!("P_{}", statement.id)
            } else {
                name_for(sql)
            };
            let described = load.describe || statement.capture.is_some();
            let style = if described { Style::Described } else { Style::Lean };
            // Only simple mode, which uses no template, allows more than 255.
            let count = u16::try_from(statement.parameters.len()).unwrap_or(u16::MAX);
            encodings.push(Encoding {
                unnamed: Template::new(Binds::Unnamed(sql), count, style),
                named: Template::new(Binds::Named(&name), count, style),
                name: *indexes.entry(name.clone()).or_insert_with(|| {
                    named.push(NamedStatement { name, sql: sql.clone(), up_front });
                    named.len() as u32 - 1
                }),
            });
        }
        let depth = layout.depth.get() as usize;
        let watched = load.report_per_command || load.debug;
        let express =
            workload.scripts.iter().map(|script| !watched && is_express(script)).collect();
        Self { workload, load, mode: layout.query_mode, depth, encodings, named, express }
    }

    /// Whether transactions are sent without waiting for replies.
    pub fn is_deep(&self) -> bool {
        self.depth > 1
    }
}

fn is_express(script: &Script) -> bool {
    let mut steps = script.commands.iter().map(|command| &command.step);
    let ends_with_statement = matches!(
        steps.next_back(),
        Some(Step::Sql(Statement {
            capture: None,
            kind: StatementKind::Data | StatementKind::Other,
            ..
        }))
    );
    ends_with_statement && steps.all(|step| matches!(step, Step::Set(_)))
}

/// A name made from the SQL's FNV-1a hash. Behind a pooler a name can reach a backend that
/// another client prepared, and then it must stand for the same statement.
fn name_for(sql: &[u8]) -> String {
    let hash = crate::script::fnv1a_of_bytes(sql, 0);
    // Eleven characters, since the name travels with every execution.
    BASE64.encode(hash.to_be_bytes())
}
