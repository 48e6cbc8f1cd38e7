//! Parses one backslash command.

use std::time::Duration;

use super::command::{Argument, Assignee, Assignment, Capture, Shell, Sleep, Step};
use super::error::Mistake;
use super::expr;
use super::names::{Names, Place, is_valid_name};
use super::number::leading_int;

/// C's `isspace`, which unlike Rust's includes the vertical tab.
pub(super) fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0B
}

/// A cursor over a backslash command, which runs to the first newline without a backslash
/// before it.
pub(super) struct MetaLine<'a> {
    script: &'a [u8],
    offset: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a [u8],
    pub offset: usize,
}

impl<'a> MetaLine<'a> {
    pub fn new(script: &'a [u8], offset: usize) -> MetaLine<'a> {
        MetaLine { script, offset }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Moves past blanks and continuations, and returns the rest of the script.
    pub fn skip_blanks(&mut self) -> &'a [u8] {
        loop {
            let rest = &self.script[self.offset..];
            self.offset += match rest {
                [byte, ..] if *byte != b'\n' && is_space(*byte) => 1,
                _ if continuation(rest) > 0 => continuation(rest),
                _ => return rest,
            };
        }
    }

    pub fn take(&mut self, length: usize) -> &'a [u8] {
        self.offset += length;
        &self.script[self.offset - length..self.offset]
    }

    pub fn word(&mut self) -> Option<Word<'a>> {
        let rest = self.skip_blanks();
        let ends_word = |&at: &usize| is_space(rest[at]) || continuation(&rest[at..]) > 0;
        let length = (0..rest.len()).find(ends_word).unwrap_or(rest.len());
        let offset = self.offset;
        (length > 0).then(|| Word { text: self.take(length), offset })
    }

    fn required_word(&mut self, message: &str) -> Result<Word<'a>, Mistake> {
        self.word().ok_or_else(|| Mistake::new(self.offset, message))
    }

    fn finish(&mut self, message: &str) -> Result<(), Mistake> {
        self.word().map_or(Ok(()), |extra| Err(Mistake::new(extra.offset, message)))
    }
}

/// The length of the line continuation that starts `text`, or zero.
fn continuation(text: &[u8]) -> usize {
    match text {
        [b'\\', b'\n', ..] => 2,
        [b'\\', b'\r', b'\n', ..] => 3,
        _ => 0,
    }
}

pub(super) enum Meta {
    /// Its jump targets are still to be filled in.
    Step(Step),
    Capture(Capture),
}

/// Parses the arguments of the command `name`, leaving `line` at its end.
pub(super) fn parse(
    name: Word,
    line: &mut MetaLine,
    names: &mut Names,
    place: Place,
) -> Result<Meta, Mistake> {
    let mut bare = |step| line.finish("unexpected argument").map(|()| step);
    let step = match &name.text.to_ascii_lowercase()[..] {
        b"else" => bare(Step::Else { end: 0 })?,
        b"endif" => bare(Step::EndIf)?,
        b"startpipeline" => bare(Step::StartPipeline)?,
        b"syncpipeline" => bare(Step::SyncPipeline)?,
        b"endpipeline" => bare(Step::EndPipeline)?,
        b"set" => {
            let target = target(line, names)?;
            Step::Set(Assignment { target, value: expr::parse(line, names, place)? })
        }
        b"if" => Step::If { condition: expr::parse(line, names, place)?, otherwise: 0 },
        b"elif" => Step::Elif { condition: expr::parse(line, names, place)?, otherwise: 0, end: 0 },
        b"sleep" => Step::Sleep(sleep(line, names, place)?),
        b"shell" => Step::Shell(shell(None, line, names, place)?),
        b"setshell" => Step::Shell(shell(Some(target(line, names)?), line, names, place)?),
        lower @ (b"gset" | b"aset") => {
            let prefix = line.word().map(|word| word.text.into()).unwrap_or_default();
            line.finish("too many arguments")?;
            return Ok(Meta::Capture(Capture { prefix, is_aset: lower == b"aset" }));
        }
        _ => return Err(Mistake::new(name.offset, "invalid command")),
    };
    Ok(Meta::Step(step))
}

fn target(line: &mut MetaLine, names: &mut Names) -> Result<Assignee, Mistake> {
    let name = line.required_word("missing argument")?.text;
    Ok(if is_valid_name(name) {
        Assignee::Slot(names.assign(name))
    } else {
        Assignee::Invalid(name.into())
    })
}

fn sleep(line: &mut MetaLine, names: &mut Names, place: Place) -> Result<Sleep, Mistake> {
    let Word { text, offset } = line.required_word("missing argument")?;
    let mut unit = line.word();
    line.finish("too many arguments")?;
    let amount = match (text, leading_int(text)) {
        ([b':', name @ ..], _) => Argument::Variable(names.need(name, place)),
        (_, Some((amount, []))) => Argument::Literal(amount),
        (_, Some((amount, suffix))) if unit.is_none() => {
            unit = Some(Word { text: suffix, offset: offset + text.len() - suffix.len() });
            Argument::Literal(amount)
        }
        _ => return Err(Mistake::quoting(offset, "invalid sleep time, must be an integer", text)),
    };
    Ok(Sleep { amount, unit: unit.map_or(Ok(Duration::from_secs(1)), time_unit)? })
}

fn time_unit(Word { text, offset }: Word) -> Result<Duration, Mistake> {
    match &text.to_ascii_lowercase()[..] {
        b"us" => Ok(Duration::from_micros(1)),
        b"ms" => Ok(Duration::from_millis(1)),
        b"s" => Ok(Duration::from_secs(1)),
        _ => Err(Mistake::quoting(offset, "unrecognized time unit, must be us, ms or s", text)),
    }
}

fn shell(
    target: Option<Assignee>,
    line: &mut MetaLine,
    names: &mut Names,
    place: Place,
) -> Result<Shell, Mistake> {
    let first =
        line.required_word(if target.is_some() { "missing argument" } else { "missing command" })?;
    let words = std::iter::successors(Some(first), |_| line.word()).map(|word| match word.text {
        [b':', b':', ..] => Argument::Literal(word.text[1..].into()),
        [b':', name @ ..] => Argument::Variable(names.need(name, place)),
        text => Argument::Literal(text.into()),
    });
    Ok(Shell { words: words.collect(), target })
}
