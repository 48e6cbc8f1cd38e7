//! Makes clap read a command line as pgbench's getopt does.

use std::sync::LazyLock;

use clap::error::ContextKind;
use clap::{Arg, Command};

/// Scripts may abbreviate these. rawbench's own options take no abbreviations, so adding one
/// never breaks a command line.
const PGBENCH_OPTIONS: &str = "aggregate-interval builtin client connect dbname debug define \
    exit-on-abort failures-detailed file fillfactor foreign-keys host index-tablespace init-steps \
    initialize jobs latency-limit log log-prefix max-tries no-vacuum partition-method partitions \
    port progress progress-timestamp protocol quiet random-seed rate report-per-command \
    sampling-rate scale select-only show-script skip-some-updates tablespace time transactions \
    unlogged-tables username vacuum-all verbose-errors";
static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| PGBENCH_OPTIONS.split(' ').collect());

/// The last value of an option wins, a value may start with a hyphen, and `-h` is the host.
pub fn like_getopt(command: Command) -> Command {
    let adapt = |arg: Arg| {
        let needs_value = arg.get_action().takes_values()
            && arg.get_num_args().is_none_or(|n| n.min_values() > 0);
        let hyphens = needs_value && !arg.is_positional();
        let long = NAMES.iter().copied().find(|&long| Some(long) == arg.get_long());
        arg.allow_hyphen_values(hyphens).aliases(long.into_iter().flat_map(abbreviations))
    };
    command
        .args_override_self(true)
        .disable_help_flag(true)
        .mut_args(adapt)
        .mut_subcommands(like_getopt)
}

fn abbreviations(long: &'static str) -> impl Iterator<Item = &'static str> {
    let in_common =
        |other: &&str| other.bytes().zip(long.bytes()).take_while(|(a, b)| a == b).count();
    let ambiguous = NAMES.iter().filter(|&&other| other != long).map(in_common).max();
    (ambiguous.unwrap_or(0) + 1..long.len()).map(|len| &long[..len])
}

/// clap's complaint as one line, without its usage text.
pub fn one_line(error: &clap::Error) -> String {
    // clap takes any word after the database for a subcommand.
    if let Some(word) = error.get(ContextKind::InvalidSubcommand) {
        return format!(
            "too many command-line arguments (first is \"{word}\"); a subcommand goes before \
             all options; see --help"
        );
    }
    let text = error.to_string();
    let complaint = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
    let similar =
        error.get(ContextKind::SuggestedArg).and_then(|it| unabbreviated(&it.to_string()));
    let tip = similar.map(|flag| format!("; tip: a similar argument exists: '{flag}'"));
    format!("{complaint}{}; see --help", tip.unwrap_or_default())
}

/// clap also suggests the hidden abbreviations, and the shortest resemble almost anything.
fn unabbreviated(flag: &str) -> Option<String> {
    const TELLING_LEN: usize = 4;
    let name = flag.trim_start_matches('-');
    match NAMES.iter().copied().find(|long| abbreviations(long).any(|short| short == name)) {
        Some(long) => (name.len() >= TELLING_LEN).then(|| format!("--{long}")),
        None => Some(flag.into()),
    }
}
