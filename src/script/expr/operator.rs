//! What the binary operators compute.

use crate::script::fault::{EvalError, Fault};
use crate::script::value::Value;

/// There is no `>` or `>=`: like pgbench, the parser swaps their operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Is,
    IsNot,
    And,
    Or,
}

impl Operator {
    pub fn tests_equality(self) -> bool {
        matches!(self, Operator::Equal | Operator::NotEqual | Operator::Is | Operator::IsNot)
    }

    /// Whether `left` is already the result, so that the right operand must not be evaluated.
    #[inline]
    pub fn is_settled_by(self, left: Value) -> Result<bool, EvalError> {
        match self {
            Operator::And => Ok(left.is_null() || !left.to_bool()?),
            Operator::Or => Ok(left.is_null() || left.to_bool()?),
            _ => Ok(false),
        }
    }

    #[inline]
    pub fn apply(self, left: Value, right: Value) -> Result<Value, EvalError> {
        match (left, right) {
            (Value::Int(left), Value::Int(right)) => self.on_ints(left, right),
            _ => self.on_any(left, right),
        }
    }

    #[inline(always)]
    fn on_ints(self, left: i64, right: i64) -> Result<Value, EvalError> {
        let checked = |result: Option<i64>, name| match result {
            Some(int) => Ok(Value::Int(int)),
            None => Err(Fault::Overflow(name).into()),
        };
        match self {
            Operator::Add => checked(left.checked_add(right), "add"),
            Operator::Subtract => checked(left.checked_sub(right), "sub"),
            Operator::Multiply => checked(left.checked_mul(right), "mul"),
            Operator::Divide | Operator::Modulo if right == 0 => Err(Fault::DivisionByZero.into()),
            Operator::Divide => checked(left.checked_div(right), "div"),
            Operator::Modulo => Ok(Value::Int(left.wrapping_rem(right))),
            Operator::Equal | Operator::Is => Ok((left == right).into()),
            Operator::NotEqual | Operator::IsNot => Ok((left != right).into()),
            Operator::Less => Ok((left < right).into()),
            Operator::LessOrEqual => Ok((left <= right).into()),
            Operator::BitAnd => Ok(Value::Int(left & right)),
            Operator::BitOr => Ok(Value::Int(left | right)),
            Operator::BitXor => Ok(Value::Int(left ^ right)),
            Operator::ShiftLeft => Ok(Value::Int(left.wrapping_shl(right as u32))),
            Operator::ShiftRight => Ok(Value::Int(left.wrapping_shr(right as u32))),
            Operator::And | Operator::Or => Value::Int(right).to_bool().map(Value::from),
        }
    }

    #[inline(never)]
    fn on_any(self, left: Value, right: Value) -> Result<Value, EvalError> {
        let has_double = matches!((left, right), (Value::Double(_), _) | (_, Value::Double(_)));
        let doubles = || Ok::<_, EvalError>((left.to_double()?, right.to_double()?));
        match self {
            Operator::Is => Ok((left == right).into()),
            Operator::IsNot => Ok((left != right).into()),
            _ if left.is_null() || right.is_null() => Ok(Value::Null),
            Operator::And | Operator::Or => right.to_bool().map(Value::from),
            Operator::Add if has_double => doubles().map(|(a, b)| Value::Double(a + b)),
            Operator::Subtract if has_double => doubles().map(|(a, b)| Value::Double(a - b)),
            Operator::Multiply if has_double => doubles().map(|(a, b)| Value::Double(a * b)),
            Operator::Divide if has_double => doubles().map(|(a, b)| Value::Double(a / b)),
            Operator::Equal if has_double => doubles().map(|(a, b)| (a == b).into()),
            Operator::NotEqual if has_double => doubles().map(|(a, b)| (a != b).into()),
            Operator::Less if has_double => doubles().map(|(a, b)| (a < b).into()),
            Operator::LessOrEqual if has_double => doubles().map(|(a, b)| (a <= b).into()),
            _ => self.on_ints(left.to_int()?, right.to_int()?),
        }
    }
}
