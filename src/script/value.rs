//! The values of expressions and their conversions.

use std::fmt;

use super::fault::{EvalError, Fault};
use super::number::{DoubleBuffer, format_double, leading_int, parse_double};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Value {
    Int(i64),
    Double(f64),
    Bool(Truth),
    Null,
}

/// A `bool` as wide as the other payloads, so that every [`Value`] is a tag and one whole word,
/// with no odd bytes to copy.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u64)]
pub(super) enum Truth {
    False,
    True,
}

impl From<bool> for Value {
    #[inline]
    fn from(truth: bool) -> Value {
        Value::Bool(if truth { Truth::True } else { Truth::False })
    }
}

impl Value {
    /// What text from `-D` or `\gset` means in an expression.
    pub fn parse(text: &[u8]) -> Option<Value> {
        let is = |word: &str| text.eq_ignore_ascii_case(word.as_bytes());
        let abbreviates = |word: &str| word.get(..text.len()).is_some_and(is);
        if text.is_empty() {
            None
        } else if is("null") {
            Some(Value::Null)
        } else if abbreviates("true") || abbreviates("yes") || is("on") {
            Some(true.into())
        } else if abbreviates("false") || abbreviates("no") || is("off") || is("of") {
            Some(false.into())
        } else {
            let number = str::from_utf8(text.trim_ascii_start()).ok()?;
            match leading_int(text) {
                Some((_, [])) => number.parse().ok().map(Value::Int),
                _ => parse_double(number).map(Value::Double),
            }
        }
    }

    /// Hands the SQL spelling to `take`, without allocating.
    #[inline]
    pub fn spell<T>(self, take: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Value::Int(int) => take(itoa::Buffer::new().format(int).as_bytes()),
            Value::Double(double) => take(format_double(double, &mut DoubleBuffer::default())),
            Value::Bool(Truth::True) => take(b"true"),
            Value::Bool(Truth::False) => take(b"false"),
            Value::Null => take(b"NULL"),
        }
    }

    /// How `\if` and `CASE` judge a value: anything but false, zero and NULL holds.
    #[inline]
    pub fn holds(self) -> bool {
        match self {
            Value::Int(int) => int != 0,
            Value::Double(double) => double != 0.0,
            Value::Bool(truth) => truth == Truth::True,
            Value::Null => false,
        }
    }

    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Value::Null)
    }

    #[inline]
    pub fn to_int(self) -> Result<i64, EvalError> {
        match self {
            Value::Int(int) => Ok(int),
            Value::Double(double) => round(double),
            _ => Err(self.cannot_become("int")),
        }
    }

    #[inline]
    pub fn to_double(self) -> Result<f64, EvalError> {
        match self {
            Value::Int(int) => Ok(int as f64),
            Value::Double(double) => Ok(double),
            _ => Err(self.cannot_become("double")),
        }
    }

    #[inline]
    pub fn to_bool(self) -> Result<bool, EvalError> {
        match self {
            Value::Bool(truth) => Ok(truth == Truth::True),
            _ => Err(self.cannot_become("boolean")),
        }
    }

    #[cold]
    fn cannot_become(self, to: &'static str) -> EvalError {
        Fault::Coercion { from: self.type_name(), to }.into()
    }

    fn type_name(self) -> &'static str {
        match self {
            Value::Int(_) => "int",
            Value::Double(_) => "double",
            Value::Bool(_) => "boolean",
            Value::Null => "null",
        }
    }
}

fn round(double: f64) -> Result<i64, EvalError> {
    const LIMIT: f64 = -(i64::MIN as f64);
    let rounded = double.round_ties_even();
    if (-LIMIT..LIMIT).contains(&rounded) {
        Ok(rounded as i64)
    } else {
        Err(Fault::DoubleToInt(rounded).into())
    }
}

/// The form that `debug()` prints.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.type_name())?;
        if self.is_null() {
            Ok(())
        } else {
            self.spell(|text| write!(f, " {}", text.escape_ascii()))
        }
    }
}
