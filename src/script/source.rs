//! Scripts before compilation: where they come from and how they were saved.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};

use super::builtin::Builtin;
use super::bytes::newlines;
use super::error::ScriptError;
use super::limits::MAX_SCRIPT_MIB;
use crate::text::{self, WideEncoding};

const MAX_SCRIPT_BYTES: usize = MAX_SCRIPT_MIB << 20;

/// The text of one script and its share of the transactions.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// The path, or a built-in's label.
    pub name: String,
    pub text: Vec<u8>,
    pub weight: u32,
    pub builtin: bool,
}

impl Source {
    /// Reads `PATH[@WEIGHT]`; the path `-` is standard input.
    pub fn file(spec: &str) -> Result<Source, ScriptError> {
        let (path, weight) = split_weight(spec)?;
        let name = path.to_owned();
        let read = if path == "-" {
            read_bounded(io::stdin().lock())
        } else {
            match File::open(path) {
                Ok(file) => read_bounded(file),
                Err(cause) => return Err(ScriptError::Open { name, cause }),
            }
        };
        match read {
            Ok(text) => Ok(Source { name, text, weight, builtin: false }),
            Err(cause) => Err(ScriptError::Read { name, cause }),
        }
    }

    /// Finds `NAME[@WEIGHT]`, where any unique prefix serves as the name.
    pub fn builtin(spec: &str) -> Result<Source, ScriptError> {
        let (prefix, weight) = split_weight(spec)?;
        let builtin = Builtin::find(prefix)?;
        Ok(Source { name: builtin.label.into(), text: builtin.text.into(), weight, builtin: true })
    }

    /// The built-in that this is, if any.
    pub(super) fn origin(&self) -> Option<&'static Builtin> {
        Builtin::ALL.iter().find(|builtin| self.builtin && builtin.label == self.name)
    }

    /// The text without a byte order mark. Any encoding that extends ASCII passes unchanged.
    pub(super) fn decode(&self) -> Result<Cow<'_, [u8]>, ScriptError> {
        let name = self.name.clone();
        let text = match text::decode(&self.text) {
            Ok(text) => text,
            Err(WideEncoding(encoding)) => {
                return Err(ScriptError::WideEncoding { name, encoding });
            }
        };
        if let Some(offset) = self.text.iter().position(|&byte| byte == 0) {
            return Err(ScriptError::NulByte { name, line: 1 + newlines(&self.text[..offset]) });
        }
        if self.text.len() > MAX_SCRIPT_BYTES {
            return Err(ScriptError::TooLarge { name });
        }
        if text.contains(&b'\n') {
            return Ok(text.into());
        }
        // With no line feed at all, carriage returns are the line ends.
        Ok(text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect())
    }
}

/// Stops one byte past the limit, so that an endless input is refused too.
fn read_bounded(input: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    input.take(MAX_SCRIPT_BYTES as u64 + 1).read_to_end(&mut text)?;
    Ok(text)
}

fn split_weight(spec: &str) -> Result<(&str, u32), ScriptError> {
    let Some((name, weight)) = spec.rsplit_once('@') else { return Ok((spec, 1)) };
    match weight.trim_start().parse::<i64>() {
        Ok(number) if (0..=i64::from(i32::MAX)).contains(&number) => Ok((name, number as u32)),
        Ok(number) => Err(ScriptError::WeightOutOfRange(number)),
        Err(_) => Err(ScriptError::InvalidWeight(weight.to_owned())),
    }
}
