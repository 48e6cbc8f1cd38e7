//! A few passes through the scripts without a server, to see what their statements will be sent.

use super::command::Step;
use super::expr::Env;
use super::literal::LiteralType;
use super::rng::Rng;
use super::sql::{Passing, Statement};
use super::value::Value;
use super::variables::Variables;
use super::workload::{Automatic, Workload};

const PASSES: usize = 15;

/// One statement with values that it is likely to get.
#[derive(Clone, Debug, Default)]
pub struct Example {
    /// The commonest types of its variables.
    pub types: Vec<LiteralType>,
    /// What simple mode would send.
    pub literal: Vec<u8>,
    /// The same with each number in a subquery, so that the planner cannot fold it.
    pub opaque: Vec<u8>,
}

impl Example {
    fn of(statement: &Statement, types: Vec<LiteralType>, variables: &Variables) -> Example {
        let mut example = Example { types, ..Example::default() };
        statement.write_literal(variables, &mut example.literal);
        statement.write_opaque(variables, &mut example.opaque);
        example
    }
}

/// An example of each statement, by id. Every branch is taken, an expression that fails is passed
/// over, and whatever the server or a shell would give is 1.
pub fn rehearse(workload: &Workload, scale: u32) -> Vec<Example> {
    let mut variables =
        workload.variables(Automatic { scale: scale.into(), ..Automatic::default() });
    for (slot, usage) in workload.names.iter() {
        if !usage.is_never_set() && variables.spell(slot, |_| ()).is_none() {
            variables.set(slot, Value::Int(1));
        }
    }
    let env = &mut Env { variables: &mut variables, rng: &mut Rng::seeded(0), debug: &mut |_| {} };
    let mut seen: Vec<Vec<(usize, Example)>> = vec![Vec::new(); workload.statements().count()];
    for (_, command) in (0..PASSES).flat_map(|_| workload.commands()) {
        match &command.step {
            Step::Set(assignment) => _ = assignment.run(env),
            Step::Pick(pick) => _ = pick.run(env),
            Step::Sql(statement) => {
                let types = statement.types(Passing::Typed, env.variables).collect();
                let seen = &mut seen[statement.id];
                match seen.iter_mut().find(|(_, example)| example.types == types) {
                    Some((count, _)) => *count += 1,
                    None => seen.push((1, Example::of(statement, types, env.variables))),
                }
            }
            _ => {}
        }
    }
    let commonest = |seen: Vec<(usize, Example)>| seen.into_iter().max_by_key(|&(count, _)| count);
    seen.into_iter().filter_map(commonest).map(|(_, example)| example).collect()
}
