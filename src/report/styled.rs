//! Text with emphasis, which only a terminal shows.

use std::fmt::{self, Display, Formatter};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Emphasis {
    Dim,
    Normal,
    Strong,
    Good,
    Mixed,
    Bad,
}

/// It displays as plain text. The only control sequences that it ever gives are its own.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Styled(Vec<(Emphasis, String)>);

/// Names, server messages and result files may come from anywhere, and must not steer a terminal.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), " ")
}

impl Styled {
    pub fn push(&mut self, emphasis: Emphasis, text: impl Display) {
        self.0.push((emphasis, harmless(&text.to_string())));
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    pub fn for_terminal(&self) -> String {
        let show = |(emphasis, text): &(Emphasis, String)| {
            let code = match emphasis {
                _ if text.is_empty() => return String::new(),
                Emphasis::Normal => return text.clone(),
                Emphasis::Dim => "2",
                Emphasis::Strong => "1",
                Emphasis::Good => "1;32",
                Emphasis::Mixed => "1;33",
                Emphasis::Bad => "1;31",
            };
            // The last line ends without emphasis, whatever is written after it.
            let (lines, end) = text.split_at(text.trim_end_matches('\n').len());
            format!("\x1b[{code}m{lines}\x1b[0m{end}")
        };
        self.0.iter().map(show).collect()
    }
}

impl From<&str> for Styled {
    fn from(text: &str) -> Self {
        Self(vec![(Emphasis::Normal, harmless(text))])
    }
}

impl Display for Styled {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(_, text)| f.write_str(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_only_control_sequences_are_the_emphasis() {
        let mut text = Styled::from("a\x1b]0;title\x07\n");
        text.push(Emphasis::Strong, "b\u{9b}2J\r\n");
        assert_eq!(text.to_string(), "a ]0;title \nb 2J \n");
        assert_eq!(text.for_terminal(), "a ]0;title \n\x1b[1mb 2J \x1b[0m\n");
    }
}
