//! The functions: their names, their arguments and what they compute.

use std::f64::consts::PI;

use super::operator::Operator;
use crate::script::distribution::DrawRange;
use crate::script::fault::EvalError;
use crate::script::hash;
use crate::script::rng::Rng;
use crate::script::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Function {
    Abs,
    Double,
    Exp,
    Exponential,
    Fnv1a,
    Gaussian,
    Greatest,
    Int,
    Least,
    Ln,
    /// `random_zipfian` where it also takes a parameter below 1.001.
    MildZipfian,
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
        use Function::{Exponential, Gaussian, MildZipfian, Uniform, Zipfian};
        !matches!(self, Exponential | Gaussian | MildZipfian | Uniform | Zipfian)
    }

    #[inline]
    pub fn apply(self, [a, b, c]: [Value; 3], rng: &mut Rng) -> Result<Value, EvalError> {
        use Value::{Double, Int};
        let bounds = || DrawRange::new(a.to_int()?, b.to_int()?);
        Ok(match self {
            Function::Abs => match a {
                Int(int) => Int(int.wrapping_abs()),
                _ => Double(a.to_double().map(|x| if x < 0.0 { -x } else { x })?),
            },
            Function::Double => Double(a.to_double()?),
            Function::Exp => Double(a.to_double()?.exp()),
            Function::Exponential => Int(bounds()?.exponential(rng, c.to_double()?)?),
            Function::Fnv1a => Int(hash::fnv1a(a.to_int()?, b.to_int()?)),
            Function::Gaussian => Int(bounds()?.gaussian(rng, c.to_double()?)?),
            Function::Int => Int(a.to_int()?),
            Function::Ln => Double(a.to_double()?.ln()),
            Function::MildZipfian => Int(bounds()?.mild_zipfian(rng, c.to_double()?)?),
            Function::Mod => Operator::Modulo.apply(a, b)?,
            Function::Murmur2 => Int(hash::murmur2(a.to_int()?, b.to_int()?)),
            Function::Not => (!a.to_bool()?).into(),
            Function::Permute => Int(hash::permute(a.to_int()?, b.to_int()?, c.to_int()?)?),
            Function::Pi => Double(PI),
            Function::Pow => Double(a.to_double()?.powf(b.to_double()?)),
            Function::Sqrt => Double(a.to_double()?.sqrt()),
            Function::Uniform => Int(bounds()?.uniform(rng)),
            Function::Zipfian => Int(bounds()?.zipfian(rng, c.to_double()?)?),
            Function::Least | Function::Greatest => self.pick(a, b)?,
        })
    }

    /// The lesser or the greater of two values; `next`, when a NaN leaves them unordered.
    #[inline]
    pub fn pick(self, best: Value, next: Value) -> Result<Value, EvalError> {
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
