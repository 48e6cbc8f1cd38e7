//! A workload joined with the wire messages for its statements.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use rawbench_protocol::{Binds, Style, Template, frontend};

use crate::plan::{Layout, Load, QueryMode};
use crate::script::{self, LiteralType, Script, Statement, StatementKind, Step, VariableSlot};
use crate::script::{Dealer, Variables, Workload};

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
    /// Per script, the encoding of its statement, if it is only `\set` and `\pick` lines and one
    /// statement that nothing waits on.
    pub(super) express: Vec<Option<Encoding>>,
    /// One for each data set of `\next`.
    pub(super) dealers: Vec<Arc<Dealer>>,
}

/// The ways to execute one statement in the extended protocol.
#[derive(Debug, Clone)]
pub(super) struct Encoding {
    /// These two serve the parameter types that the statement is expected to have.
    pub unnamed: Template,
    pub named: Template,
    /// An index into [`Program::named`].
    pub name: u32,
    parameters: Box<[Parameter]>,
    /// Executes the unnamed statement, whatever was parsed as that.
    pub bind_only: Template,
    pub style: Style,
}

#[derive(Debug, Clone, Copy)]
struct Parameter {
    slot: VariableSlot,
    /// A bit for each [`LiteralType`] that does not fit what was declared.
    misfits: u8,
}

impl Encoding {
    fn new(
        statement: &Statement,
        expected: &NamedStatement,
        name: u32,
        mode: QueryMode,
        style: Style,
    ) -> Self {
        let parameter = |(&slot, &declared)| Parameter {
            slot,
            misfits: if mode == QueryMode::Typed { !bit(declared) } else { 0 },
        };
        // Only simple mode, which uses no template, allows more than 255.
        let count = u16::try_from(statement.parameters.len()).unwrap_or(u16::MAX);
        let unnamed =
            Binds::Unnamed { sql: &expected.sql, types: &Vec::from_iter(oids(&expected.types)) };
        Self {
            unnamed: Template::new(unnamed, count, style),
            named: Template::new(Binds::Named(&expected.name), count, style),
            name,
            parameters: statement.parameters.iter().zip(&expected.types).map(parameter).collect(),
            bind_only: Template::new(Binds::Named(""), count, style),
            style,
        }
    }

    /// Appends an execution by `unnamed` or `named`. If a value does not have the type that is
    /// expected, it appends nothing and returns false.
    #[inline(always)]
    pub fn encode(
        &self,
        template: &Template,
        variables: &Variables,
        sync: bool,
        out: &mut Vec<u8>,
    ) -> bool {
        let is_short = template.encode_short(
            out,
            &self.parameters,
            // As a call, it costs about 20 more instructions for each parameter.
            #[inline(always)]
            |parameter: &Parameter, room: &mut _| {
                let (len, literal_type) = variables.put_parameter(parameter.slot, room)?;
                (parameter.misfits & bit(literal_type) == 0).then_some(len)
            },
            sync,
        );
        is_short || self.encode_any(template, variables, sync, out)
    }

    #[inline(never)]
    fn encode_any(
        &self,
        template: &Template,
        variables: &Variables,
        sync: bool,
        out: &mut Vec<u8>,
    ) -> bool {
        let (start, mut misfit) = (out.len(), 0);
        let write = |parameter: &Parameter, out: &mut _| {
            let written = variables.write_parameter(parameter.slot, out);
            misfit |= parameter.misfits & bit(written.unwrap_or(LiteralType::Unknown));
            written.is_some()
        };
        template.encode(out, &self.parameters, write, sync);
        if misfit != 0 {
            out.truncate(start);
        }
        misfit == 0
    }
}

#[inline(always)]
fn bit(literal_type: LiteralType) -> u8 {
    1 << literal_type as u8
}

/// A statement with certain parameter types, which each connection prepares once.
#[derive(Debug)]
pub(super) struct NamedStatement {
    pub name: String,
    sql: Vec<u8>,
    pub types: Vec<LiteralType>,
    /// Whether it is prepared before the clock starts, in place of at first use.
    pub up_front: bool,
}

impl NamedStatement {
    /// Its name is an FNV-1a hash of the SQL and the types. Behind a pooler a name can reach a
    /// backend that another client prepared, and then it must stand for the same statement.
    pub fn new(statement: &Statement, types: Vec<LiteralType>) -> Self {
        let mut sql = Vec::new();
        statement.write_parameterized(&types, &mut sql);
        let hashed: Vec<_> =
            sql.iter().copied().chain(oids(&types).flat_map(u32::to_be_bytes)).collect();
        // Eleven characters, since the name travels with every execution.
        let name = BASE64.encode(script::fnv1a_of_bytes(&hashed, 0).to_be_bytes());
        Self { name, sql, types, up_front: false }
    }

    pub fn write_parse(&self, out: &mut Vec<u8>) {
        let sql = |out: &mut Vec<u8>| out.extend_from_slice(&self.sql);
        frontend::parse_typed(out, &self.name, sql, oids(&self.types));
    }
}

/// What Parse declares: nothing if every type is the server's to infer, as from libpq.
pub(super) fn oids(types: &[LiteralType]) -> impl ExactSizeIterator<Item = u32> {
    let is_any_known = types.iter().any(|&it| it != LiteralType::Unknown);
    if is_any_known { types } else { &[] }.iter().map(|it| it.oid())
}

impl Program {
    pub fn new(workload: Arc<Workload>, load: Load, layout: &Layout) -> Self {
        let statements = || workload.statements().map(|(.., statement)| statement);
        let mode = layout.query_mode;
        let likely_types =
            (mode == QueryMode::Typed).then(|| script::likely_types(&workload, layout.scale));
        // Any other kind of statement may change what later ones mean, or whether they parse.
        let up_front = statements().all(|statement| statement.kind != StatementKind::Other);
        let (mut encodings, mut named, mut indexes) = (Vec::new(), Vec::new(), HashMap::new());
        for statement in statements() {
            let types = match &likely_types {
                Some(all) => all[statement.id].clone(),
                None => vec![LiteralType::Unknown; statement.parameters.len()],
            };
            let mut expected = NamedStatement::new(statement, types);
            expected.up_front = up_front && statement.is_preparable();
            if load.policies.numbers_statements {
                expected.name = format!("P_{}", statement.id);
            }
            let name = *indexes.entry(expected.name.clone()).or_insert(named.len());
            let described = load.describe || statement.capture.is_some();
            let style = Style { described, binary_results: load.binary_results };
            encodings.push(Encoding::new(statement, &expected, name as u32, mode, style));
            if name == named.len() {
                named.push(expected);
            }
        }
        let depth = layout.depth.get() as usize;
        let watched = load.report_per_command || load.debug;
        let express = workload.scripts.iter().map(|it| express_statement(it).filter(|_| !watched));
        let express = express.map(|id| Some(encodings[id?].clone())).collect();
        let sets = BTreeMap::from_iter(workload.next_sets().map(|set| (set.name(), set)));
        let dealers = sets.into_values().map(|set| load.row_share.dealer(set)).collect();
        Self { workload, load, mode, depth, encodings, named, express, dealers }
    }

    /// The SQL command at this position of a script, if it is one.
    pub(super) fn statement(&self, script: u32, command: u32) -> Option<&Statement> {
        self.workload.scripts[script as usize].commands.get(command as usize)?.step.statement()
    }

    /// Whether transactions are sent without waiting for replies.
    pub fn is_deep(&self) -> bool {
        self.depth > 1
    }
}

fn express_statement(script: &Script) -> Option<usize> {
    let (last, assignments) = script.commands.split_last()?;
    let Step::Sql(statement) = &last.step else { return None };
    let is_express = statement.capture.is_none()
        && matches!(statement.kind, StatementKind::Data | StatementKind::Other)
        && assignments.iter().all(|it| matches!(it.step, Step::Set(_) | Step::Pick(_)));
    is_express.then_some(statement.id)
}
