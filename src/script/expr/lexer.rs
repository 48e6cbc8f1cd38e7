//! The tokens of an expression.

use crate::script::error::Mistake;
use crate::script::line::MetaLine;
use crate::script::names::{continues_name, starts_name};
use crate::script::number::parse_double;
use crate::script::value::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ExprToken<'a> {
    Number(Value),
    /// 9223372036854775808, which only a minus sign makes an integer.
    MinMagnitude,
    Variable(&'a [u8]),
    /// What stands between the quotes of a string, where a quote is doubled.
    Text(&'a [u8]),
    /// A keyword in lower case, an operator or punctuation.
    Symbol(&'static str),
    Function(&'a [u8]),
    End,
}

const KEYWORDS: &[&str] = &[
    "and", "case", "else", "end", "false", "is", "isnull", "not", "notnull", "null", "or", "then",
    "true", "when",
];

/// Longer symbols come before their prefixes.
const SYMBOLS: &[&str] = &[
    "<>", "!=", "<=", ">=", "<<", ">>", "+", "-", "*", "/", "%", "=", "<", ">", "&", "|", "#", "~",
    "(", ")", ",",
];

/// Takes the next token from `line`, and gives the offset at which it starts.
pub(super) fn next<'a>(line: &mut MetaLine<'a>) -> Result<(usize, ExprToken<'a>), Mistake> {
    let rest = line.skip_blanks();
    let offset = line.offset();
    let name_length = |text: &[u8]| text.iter().take_while(|&&byte| continues_name(byte)).count();
    let token = match rest {
        [] | [b'\n', ..] => ExprToken::End,
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            number(line.take(number_length(rest)), offset)?
        }
        [b':', name @ ..] if name_length(name) > 0 => {
            ExprToken::Variable(&line.take(1 + name_length(name))[1..])
        }
        [b'\'', inside @ ..] => {
            let length = string_length(inside)
                .ok_or_else(|| Mistake::new(offset, "unterminated quoted string"))?;
            ExprToken::Text(&line.take(length + 2)[1..=length])
        }
        [first, ..] if starts_name(*first) => {
            let word = line.take(name_length(rest));
            let keyword = KEYWORDS.iter().find(|known| word.eq_ignore_ascii_case(known.as_bytes()));
            keyword.map_or(ExprToken::Function(word), |keyword| ExprToken::Symbol(keyword))
        }
        _ => {
            let symbol = SYMBOLS.iter().find(|symbol| rest.starts_with(symbol.as_bytes()));
            let symbol = symbol
                .ok_or_else(|| Mistake::quoting(offset, "unexpected character", &rest[..1]))?;
            line.take(symbol.len());
            ExprToken::Symbol(symbol)
        }
    };
    Ok((offset, token))
}

/// The bytes before the closing quote, which must be on the same line.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += match text[at..] {
            [] | [b'\n', ..] => return None,
            [b'\'', b'\'', ..] => 2,
            [b'\'', ..] => return Some(at),
            _ => 1,
        };
    }
}

fn number_length(text: &[u8]) -> usize {
    let skip_digits =
        |from| from + text[from..].iter().take_while(|b: &&u8| b.is_ascii_digit()).count();
    let mut end = skip_digits(0);
    if text.get(end) == Some(&b'.') {
        end = skip_digits(end + 1);
    }
    match text[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => {
            skip_digits(end + 2)
        }
        _ => end,
    }
}

fn number(text: &[u8], offset: usize) -> Result<ExprToken<'static>, Mistake> {
    let spelling = String::from_utf8_lossy(text);
    let (value, problem) = if spelling == "9223372036854775808" {
        return Ok(ExprToken::MinMagnitude);
    } else if text.iter().all(u8::is_ascii_digit) {
        (spelling.parse().ok().map(Value::Int), "bigint constant overflow")
    } else {
        (parse_double(&spelling).map(Value::Double), "double constant overflow")
    };
    value.map(ExprToken::Number).ok_or_else(|| Mistake::quoting(offset, problem, text))
}
