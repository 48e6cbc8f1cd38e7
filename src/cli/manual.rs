//! `rawbench completions` and `rawbench man`, made from the definition that parses the options.

use anyhow::{Context, Result};
use clap::{Args, Command};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  rawbench completions bash > ~/.local/share/bash-completion/completions/rawbench
  rawbench completions fish > ~/.config/fish/completions/rawbench.fish";

const MAN_EXAMPLES: &str = "\
Examples:
  rawbench man > ~/.local/share/man/man1/rawbench.1
  rawbench man sweep > ~/.local/share/man/man1/rawbench-sweep.1";

#[derive(Debug, Clone, Args)]
#[command(after_help = COMPLETIONS_EXAMPLES)]
pub struct CompletionsOptions {
    /// The shell to complete for
    shell: Shell,
}

#[derive(Debug, Clone, Args)]
#[command(after_help = MAN_EXAMPLES)]
pub struct ManOptions {
    /// The subcommand whose page to print [default: rawbench itself]
    command: Option<String>,
}

impl CompletionsOptions {
    pub fn script(&self, mut definition: Command) -> Result<String> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut definition, "rawbench", &mut script);
        Ok(String::from_utf8(script)?)
    }
}

impl ManOptions {
    pub fn page(&self, mut definition: Command) -> Result<String> {
        definition.build();
        let command = match &self.command {
            None => &definition,
            Some(name) => definition
                .find_subcommand(name)
                .with_context(|| format!("there is no subcommand \"{name}\"; see --help"))?,
        };
        let mut page = Vec::new();
        Man::new(command.clone().after_help(None::<&str>))
            .source(concat!("rawbench ", env!("CARGO_PKG_VERSION")))
            .render(&mut page)?;
        let closing = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        Ok(String::from_utf8(page)? + &sections(&closing))
    }
}

/// The paragraphs that close the help, with their columns kept, and each `Heading:` as a section.
fn sections(text: &str) -> String {
    let mut roff = Roff::new();
    for paragraph in text.split_terminator("\n\n") {
        let (heading, body) = paragraph.split_once(":\n").unwrap_or(("Notes", paragraph));
        roff.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
        for line in body.lines() {
            roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
        }
        roff.control("fi", []);
    }
    roff.render()
}
