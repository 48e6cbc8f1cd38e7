//! The language as the engine sees it: script text in, values and messages out.

mod commands;
mod expressions;
mod files;
mod limits;
mod lints;
mod statements;
mod values;

use super::{
    Automatic, Env, EvalError, Rng, ScriptError, Source, Statement, Step, Variables, Workload,
};

fn source(text: impl AsRef<[u8]>) -> Source {
    Source { name: "t.sql".into(), text: text.as_ref().into(), weight: 1, builtin: false }
}

fn defines(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn try_compile(text: impl AsRef<[u8]>) -> Result<Workload, ScriptError> {
    Workload::compile(&[source(text)], &[])
}

fn compile(text: impl AsRef<[u8]>) -> Workload {
    try_compile(text).unwrap()
}

fn compile_with(text: &str, pairs: &[(&str, &str)]) -> Workload {
    Workload::compile(&[source(text)], &defines(pairs)).unwrap()
}

/// The first line of the message that refuses `text`.
fn refusal(text: impl AsRef<[u8]>) -> String {
    try_compile(text).unwrap_err().to_string().lines().next().unwrap().to_owned()
}

fn first_statement(workload: &Workload) -> &Statement {
    workload.statements().next().unwrap().2
}

/// The only client of a run with `--random-seed 42`, which writes down what it would do.
struct TestClient {
    variables: Variables,
    rng: Rng,
}

impl TestClient {
    fn new(workload: &Workload) -> TestClient {
        let mut base = Rng::seeded(42);
        let rng = Rng::seeded(base.next_u64());
        let default_seed = base.next_u64() as i64;
        let automatic = Automatic { scale: 1, client_id: 0, random_seed: 42, default_seed };
        TestClient { variables: workload.variables(automatic), rng }
    }

    /// Goes through every command of the first script, dead branches included.
    fn run(&mut self, workload: &Workload) -> Result<Vec<String>, EvalError> {
        let mut log = Vec::new();
        for command in &workload.scripts[0].commands {
            let debug = &mut |text: &str| log.push(text.to_owned());
            let env = &mut Env { variables: &mut self.variables, rng: &mut self.rng, debug };
            let mut text = Vec::new();
            match &command.step {
                Step::Set(assignment) => assignment.run(env)?,
                Step::Pick(pick) => pick.run(env)?,
                Step::If { condition, .. } | Step::Elif { condition, .. } => {
                    text = condition.test(env)?.to_string().into();
                }
                Step::Sql(statement) => statement.write_literal(env.variables, &mut text),
                Step::Sleep(sleep) => text = format!("{:?}", sleep.duration(env.variables)?).into(),
                Step::Shell(shell) => text = shell.command_line(env.variables)?,
                _ => {}
            }
            if !text.is_empty() {
                log.push(String::from_utf8_lossy(&text).into_owned());
            }
        }
        Ok(log)
    }
}

/// What one pass does, joined by `|`, or else the message that aborts it.
fn outcome(workload: &Workload) -> String {
    TestClient::new(workload)
        .run(workload)
        .map_or_else(|error| error.to_string(), |log| log.join("|"))
}

fn evaluate(expression: &str) -> String {
    outcome(&compile(format!("\\set x debug({expression})")))
}
