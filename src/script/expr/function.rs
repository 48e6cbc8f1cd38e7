//! The functions: their names, their arguments and what they compute.

use std::f64::consts::PI;

use super::operator::Operator;
use super::{Env, Node};
use crate::script::distribution::DrawRange;
use crate::script::error::EvalError;
use crate::script::hash;
use crate::script::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Abs,
    Debug,
    Double,
    Exp,
    Exponential,
    Fnv1a,
    Gaussian,
    Greatest,
    Int,
    Least,
    Ln,
    Mod,
    Murmur2,
    Not,
    Permute,
    Pi,
    Pow,
    Sqrt,
    Uniform,
    Zipfian,
}

#[derive(Clone, Copy)]
pub(super) enum Arity {
    Exactly(usize),
    /// This many, then a seed that defaults to `:default_seed`.
    Seeded(usize),
    AtLeastOne,
}

const FUNCTIONS: &[(&str, Function, Arity)] = &[
    ("abs", Function::Abs, Arity::Exactly(1)),
    ("debug", Function::Debug, Arity::Exactly(1)),
    ("double", Function::Double, Arity::Exactly(1)),
    ("exp", Function::Exp, Arity::Exactly(1)),
    ("greatest", Function::Greatest, Arity::AtLeastOne),
    ("hash", Function::Murmur2, Arity::Seeded(1)),
    ("hash_fnv1a", Function::Fnv1a, Arity::Seeded(1)),
    ("hash_murmur2", Function::Murmur2, Arity::Seeded(1)),
    ("int", Function::Int, Arity::Exactly(1)),
    ("least", Function::Least, Arity::AtLeastOne),
    ("ln", Function::Ln, Arity::Exactly(1)),
    ("mod", Function::Mod, Arity::Exactly(2)),
    ("permute", Function::Permute, Arity::Seeded(2)),
    ("pi", Function::Pi, Arity::Exactly(0)),
    ("pow", Function::Pow, Arity::Exactly(2)),
    ("power", Function::Pow, Arity::Exactly(2)),
    ("random", Function::Uniform, Arity::Exactly(2)),
    ("random_exponential", Function::Exponential, Arity::Exactly(3)),
    ("random_gaussian", Function::Gaussian, Arity::Exactly(3)),
    ("random_zipfian", Function::Zipfian, Arity::Exactly(3)),
    ("sqrt", Function::Sqrt, Arity::Exactly(1)),
];

impl Function {
    pub fn find(name: &[u8]) -> Option<(Function, Arity)> {
        let found =
            FUNCTIONS.iter().find(|(known, ..)| name.eq_ignore_ascii_case(known.as_bytes()));
        found.map(|&(_, function, arity)| (function, arity))
    }

    /// Whether a call with constant arguments can be replaced by its result.
    pub fn is_pure(self) -> bool {
        use Function::{Debug, Exponential, Gaussian, Uniform, Zipfian};
        !matches!(self, Debug | Exponential | Gaussian | Uniform | Zipfian)
    }

    pub fn call(self, arguments: &[Node], env: &mut Env) -> Result<Value, EvalError> {
        if matches!(self, Function::Least | Function::Greatest) {
            return self.extreme(arguments, env);
        }
        let mut values = [Value::Int(0); 3];
        let mut has_null = false;
        for (value, argument) in values.iter_mut().zip(arguments) {
            *value = argument.evaluate(env)?;
            has_null |= value.is_null();
        }
        if has_null && self != Function::Debug { Ok(Value::Null) } else { self.apply(values, env) }
    }

    #[inline]
    fn apply(self, [a, b, c]: [Value; 3], env: &mut Env) -> Result<Value, EvalError> {
        use Value::{Double, Int};
        let bounds = || DrawRange::new(a.to_int()?, b.to_int()?);
        Ok(match self {
            Function::Abs => match a {
                Int(int) => Int(int.wrapping_abs()),
                _ => Double(a.to_double().map(|x| if x < 0.0 { -x } else { x })?),
            },
            Function::Debug => {
                (env.debug)(&a.to_string());
                a
            }
            Function::Double => Double(a.to_double()?),
            Function::Exp => Double(a.to_double()?.exp()),
            Function::Exponential => Int(bounds()?.exponential(env.rng, c.to_double()?)?),
            Function::Fnv1a => Int(hash::fnv1a(a.to_int()?, b.to_int()?)),
            Function::Gaussian => Int(bounds()?.gaussian(env.rng, c.to_double()?)?),
            Function::Int => Int(a.to_int()?),
            Function::Ln => Double(a.to_double()?.ln()),
            Function::Mod => Operator::Modulo.apply(a, b)?,
            Function::Murmur2 => Int(hash::murmur2(a.to_int()?, b.to_int()?)),
            Function::Not => (!a.to_bool()?).into(),
            Function::Permute => Int(hash::permute(a.to_int()?, b.to_int()?, c.to_int()?)?),
            Function::Pi => Double(PI),
            Function::Pow => Double(a.to_double()?.powf(b.to_double()?)),
            Function::Sqrt => Double(a.to_double()?.sqrt()),
            Function::Uniform => Int(bounds()?.uniform(env.rng)),
            Function::Zipfian => Int(bounds()?.zipfian(env.rng, c.to_double()?)?),
            Function::Least | Function::Greatest => self.pick(a, b)?,
        })
    }

    /// `least` and `greatest`. Every argument is evaluated before a wrong type is reported,
    /// because a NULL among them outranks that error.
    fn extreme(self, arguments: &[Node], env: &mut Env) -> Result<Value, EvalError> {
        let mut best = None;
        let mut has_null = false;
        for argument in arguments {
            let value = argument.evaluate(env)?;
            has_null |= value.is_null();
            if !has_null {
                best = Some(best.unwrap_or(Ok(value)).and_then(|best| self.pick(best, value)));
            }
        }
        best.filter(|_| !has_null).unwrap_or(Ok(Value::Null))
    }

    /// The lesser or the greater of two values; `next`, when a NaN leaves them unordered.
    #[inline]
    fn pick(self, best: Value, next: Value) -> Result<Value, EvalError> {
        let least = self == Function::Least;
        if let (Value::Double(_), _) | (_, Value::Double(_)) = (best, next) {
            let (best, next) = (best.to_double()?, next.to_double()?);
            let keep = if least { best < next } else { best > next };
            return Ok(Value::Double(if keep { best } else { next }));
        }
        let (best, next) = (best.to_int()?, next.to_int()?);
        Ok(Value::Int(if least { best.min(next) } else { best.max(next) }))
    }
}
