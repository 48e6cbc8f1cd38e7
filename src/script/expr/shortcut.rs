//! A faster form of the expressions that stay within the integers, as nearly all real ones do.
//!
//! Each operation becomes a closure that takes and returns plain integers. It gives up on
//! anything else: another type, an overflow, any error. The tree then evaluates the expression
//! afresh, so it alone defines the odd cases and their messages.

use std::fmt;

use super::function::Function;
use super::node::{Call, Node};
use super::operator::Operator;
use crate::script::distribution::DrawRange;
use crate::script::hash;
use crate::script::names::VariableSlot;
use crate::script::rng::Rng;
use crate::script::value::Value;
use crate::script::variables::Variables;

/// Closures call each other, so this bounds the stack that they use.
const OPERATIONS_MAX: usize = 64;

type Operation = Box<dyn Fn(&Variables, &mut Rng) -> Option<i64> + Send + Sync>;

pub(super) enum Shortcut {
    Constant(i64),
    /// A variable times a constant, as in `100000 * :scale`, which nearly every script has.
    Multiple(VariableSlot, i64),
    Operation(Operation),
}

impl fmt::Debug for Shortcut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Shortcut")
    }
}

impl Shortcut {
    pub fn of(node: &Node) -> Option<Self> {
        Builder { operations: 0 }.integer(node)
    }

    /// After `None`, the generator may have been drawn from.
    #[inline(always)]
    pub fn evaluate(&self, variables: &Variables, rng: &mut Rng) -> Option<i64> {
        match self {
            Self::Constant(int) => Some(*int),
            Self::Multiple(slot, factor) => variables.int(*slot)?.checked_mul(*factor),
            Self::Operation(operation) => operation(variables, rng),
        }
    }

    fn combine(
        self,
        right: Self,
        combine: impl Fn(i64, i64, &mut Rng) -> Option<i64> + Send + Sync + 'static,
    ) -> Self {
        // The operands of `random(1, 100000 * :scale)` get a closure that need not ask their kind.
        Self::Operation(match (self, right) {
            (Self::Constant(left), Self::Multiple(slot, factor)) => {
                Box::new(move |variables, rng| {
                    combine(left, variables.int(slot)?.checked_mul(factor)?, rng)
                })
            }
            (left, right) => Box::new(move |variables, rng| {
                combine(left.evaluate(variables, rng)?, right.evaluate(variables, rng)?, rng)
            }),
        })
    }

    fn arithmetic(self, operator: Operator, right: Self) -> Option<Self> {
        Some(match operator {
            Operator::Add => self.combine(right, |a, b, _| a.checked_add(b)),
            Operator::Subtract => self.combine(right, |a, b, _| a.checked_sub(b)),
            Operator::Multiply => match (self, right) {
                (Self::Constant(factor), Self::Multiple(slot, 1))
                | (Self::Multiple(slot, 1), Self::Constant(factor)) => Self::Multiple(slot, factor),
                (left, right) => left.combine(right, |a, b, _| a.checked_mul(b)),
            },
            Operator::Divide => self.combine(right, |a, b, _| a.checked_div(b)),
            Operator::Modulo => self.combine(right, |a, b, _| a.checked_rem(b)),
            Operator::BitAnd => self.combine(right, |a, b, _| Some(a & b)),
            Operator::BitOr => self.combine(right, |a, b, _| Some(a | b)),
            Operator::BitXor => self.combine(right, |a, b, _| Some(a ^ b)),
            _ => return None,
        })
    }

    /// 1 for true and 0 for false.
    fn comparison(self, operator: Operator, right: Self) -> Option<Self> {
        Some(match operator {
            Operator::Equal => self.combine(right, |a, b, _| Some((a == b).into())),
            Operator::NotEqual => self.combine(right, |a, b, _| Some((a != b).into())),
            Operator::Less => self.combine(right, |a, b, _| Some((a < b).into())),
            Operator::LessOrEqual => self.combine(right, |a, b, _| Some((a <= b).into())),
            _ => return None,
        })
    }
}

struct Builder {
    operations: usize,
}

impl Builder {
    fn spend(&mut self, operations: usize) -> Option<()> {
        self.operations += operations;
        (self.operations <= OPERATIONS_MAX).then_some(())
    }

    fn integer(&mut self, node: &Node) -> Option<Shortcut> {
        match node {
            Node::Constant(Value::Int(int)) => Some(Shortcut::Constant(*int)),
            Node::Constant(_) | Node::Debug(_) | Node::Text(_) | Node::Generate(..) => None,
            Node::Variable(slot) => Some(Shortcut::Multiple(*slot, 1)),
            Node::Chain(chain) => self.chain(&chain.first, &chain.links),
            Node::Call(call) => self.call(call),
            Node::Case(case) => {
                self.spend(case.branches.len())?;
                let otherwise = self.integer(&case.otherwise)?;
                case.branches.iter().try_rfold(otherwise, |otherwise, (condition, result)| {
                    let (condition, result) = (self.condition(condition)?, self.integer(result)?);
                    Some(Shortcut::Operation(Box::new(move |variables, rng| {
                        let holds = condition.evaluate(variables, rng)? != 0;
                        if holds { &result } else { &otherwise }.evaluate(variables, rng)
                    })))
                })
            }
        }
    }

    fn chain(&mut self, first: &Node, links: &[(Operator, Node)]) -> Option<Shortcut> {
        self.spend(links.len())?;
        links.iter().try_fold(self.integer(first)?, |left, (operator, right)| {
            left.arithmetic(*operator, self.integer(right)?)
        })
    }

    fn condition(&mut self, node: &Node) -> Option<Shortcut> {
        let Node::Chain(chain) = node else { return self.integer(node) };
        let ((operator, right), before) = chain.links.split_last()?;
        self.spend(1)?;
        self.chain(&chain.first, before)?.comparison(*operator, self.integer(right)?)
    }

    fn call(&mut self, call: &Call) -> Option<Shortcut> {
        self.spend(1)?;
        let (first, second) = match &call.arguments[..] {
            [only] if call.function == Function::Abs => {
                (self.integer(only)?, Shortcut::Constant(0))
            }
            [first, second] => (self.integer(first)?, self.integer(second)?),
            _ => return None,
        };
        Some(match call.function {
            Function::Abs => first.combine(second, |a, _, _| a.checked_abs()),
            Function::Fnv1a => first.combine(second, |a, b, _| Some(hash::fnv1a(a, b))),
            Function::Greatest => first.combine(second, |a, b, _| Some(a.max(b))),
            Function::Least => first.combine(second, |a, b, _| Some(a.min(b))),
            Function::Mod => first.arithmetic(Operator::Modulo, second)?,
            Function::Murmur2 => first.combine(second, |a, b, _| Some(hash::murmur2(a, b))),
            Function::Uniform => first.combine(second, |low, high, rng| {
                Some(DrawRange::between(low, high)?.uniform(rng))
            }),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::script::{Automatic, Env, Rng, Source, Step, Workload};

    fn expression(rng: &mut fastrand::Rng, depth: u32) -> String {
        const LEAVES: [&str; 9] = ["0", "-1", "7", "1000", ":a", ":a", ":min", ":max", ":double"];
        const OPERATORS: [&str; 8] = ["+", "-", "*", "/", "%", "&", "|", "#"];
        const FUNCTIONS: [&str; 6] = ["random", "least", "greatest", "mod", "hash", "hash_fnv1a"];
        const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];
        if depth == 0 {
            return rng.choice(LEAVES).unwrap().into();
        }
        let [a, b, c] = [(); 3].map(|()| {
            let depth = rng.u32(..depth);
            expression(rng, depth)
        });
        match rng.u8(..6) {
            0 => format!("abs({a})"),
            1 => format!(
                "case when {a} {} {b} then {c} else 3 end",
                rng.choice(COMPARISONS).unwrap()
            ),
            2 | 3 => format!("{}({a}, {b})", rng.choice(FUNCTIONS).unwrap()),
            _ => format!("({a} {} {b})", rng.choice(OPERATORS).unwrap()),
        }
    }

    #[test]
    fn gives_what_the_tree_gives_and_draws_the_same() {
        let values = [
            ("a", "12"),
            ("min", "-9223372036854775808"),
            ("max", "9223372036854775807"),
            ("double", "2.5"),
        ];
        let defines = values.map(|(name, value)| (name.into(), value.into()));
        let mut shortened = 0;
        for seed in 0..2000 {
            let text = format!("\\set x {}", expression(&mut fastrand::Rng::with_seed(seed), 3));
            let source = Source {
                name: "test".into(),
                text: text.clone().into(),
                weight: 1,
                builtin: false,
            };
            let workload = Workload::compile(&[source], &defines).unwrap();
            let Step::Set(assignment) = &workload.scripts[0].commands[0].step else {
                panic!("{text}")
            };
            let variables = &mut workload.variables(Automatic::default());
            let (mut quick_rng, mut tree_rng) = (Rng::seeded(seed), Rng::seeded(seed));
            if let Some(int) = assignment.value.evaluate_on_integers(variables, &mut quick_rng) {
                let env = &mut Env { variables, rng: &mut tree_rng, debug: &mut |_| {} };
                assert_eq!(
                    assignment.value.tree.evaluate(env).ok(),
                    Some(super::Value::Int(int)),
                    "{text}"
                );
                shortened += 1;
            }
            assert_eq!(quick_rng, tree_rng, "{text}");
        }
        assert!(shortened > 500, "{shortened}");
    }
}
