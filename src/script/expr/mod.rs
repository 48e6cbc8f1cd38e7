//! Expressions: a tree built once, then walked without allocating.

mod function;
mod lexer;
mod operator;
mod parser;
mod shortcut;

use self::function::Function;
use self::operator::Operator;
pub(super) use self::parser::parse;
use self::shortcut::Shortcut;
use super::error::EvalError;
use super::names::Slot;
use super::rng::Rng;
use super::value::Value;
use super::variables::Variables;

/// What an expression can see and change: one client's state.
pub struct Env<'a> {
    pub variables: &'a mut Variables,
    pub rng: &'a mut Rng,
    /// Receives what `debug()` shows, such as `int 3`.
    pub debug: &'a mut dyn FnMut(&str),
}

#[derive(Debug)]
pub struct Expr {
    tree: Node,
    shortcut: Option<Shortcut>,
}

impl Expr {
    fn new(tree: Node) -> Self {
        Self { shortcut: Shortcut::of(&tree), tree }
    }

    /// Evaluates the condition of `\if` or `\elif`.
    #[inline]
    pub fn test(&self, env: &mut Env) -> Result<bool, EvalError> {
        Ok(self.evaluate(env)?.holds())
    }

    #[inline]
    pub(super) fn evaluate(&self, env: &mut Env) -> Result<Value, EvalError> {
        match self.evaluate_on_integers(env.variables, env.rng) {
            Some(int) => Ok(Value::Int(int)),
            None => self.tree.evaluate(env),
        }
    }

    /// `None`, with nothing drawn, unless the evaluation succeeds and meets only integers.
    #[inline(always)]
    pub(super) fn evaluate_on_integers(&self, variables: &Variables, rng: &mut Rng) -> Option<i64> {
        let before = *rng;
        let int = self.shortcut.as_ref()?.evaluate(variables, rng);
        if int.is_none() {
            *rng = before;
        }
        int
    }
}

#[derive(Debug)]
enum Node {
    Constant(Value),
    Variable(Slot),
    Chain(Box<Chain>),

    Call(Box<Call>),
    Case(Box<Case>),
}

impl Node {
    /// Always inlined, so that a leaf costs its parent no call.
    #[inline(always)]
    fn evaluate(&self, env: &mut Env) -> Result<Value, EvalError> {
        match self {
            Node::Constant(value) => Ok(*value),
            Node::Variable(slot) => env.variables.get(*slot),
            Node::Chain(chain) => chain.evaluate(env),

            Node::Call(call) => call.function.call(&call.arguments, env),
            Node::Case(case) => case.evaluate(env),
        }
    }
}

/// Operators applied from left to right to a running result. A list rather than nested pairs,
/// so that the length of `a + b + c + ...` costs no stack.
#[derive(Debug)]
struct Chain {
    first: Node,
    links: Vec<(Operator, Node)>,
}

impl Chain {
    fn evaluate(&self, env: &mut Env) -> Result<Value, EvalError> {
        let mut result = self.first.evaluate(env)?;
        for (operator, operand) in &self.links {
            if !operator.is_settled_by(result)? {
                result = operator.apply(result, operand.evaluate(env)?)?;
            }
        }
        Ok(result)
    }
}

#[derive(Debug)]
struct Call {
    function: Function,
    arguments: Vec<Node>,
}

#[derive(Debug)]
struct Case {
    /// Conditions with their results.
    branches: Vec<(Node, Node)>,
    otherwise: Node,
}

impl Case {
    fn evaluate(&self, env: &mut Env) -> Result<Value, EvalError> {
        for (condition, result) in &self.branches {
            if condition.evaluate(env)?.holds() {
                return result.evaluate(env);
            }
        }
        self.otherwise.evaluate(env)
    }
}
