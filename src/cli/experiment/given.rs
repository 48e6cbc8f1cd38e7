//! A run's options as they were given, so that they can be layered, filtered and shown again.

use std::ffi::OsString;

use anyhow::{Result, anyhow, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::cli::getopt;
use crate::cli::options::RunOptions;
use crate::connect::without_passwords;
use crate::plan::RunPlan;

/// What an experiment takes of a run's options, by their long names. Any other is refused.
const PER_VARIANT: &str = "builtin client connect continue-on-error cores cpus datadir dbname \
    define describe drain-timeout file host jobs latency-limit max-tries no-coalesce no-vacuum \
    null-server pin-backends pipeline port prewarm protocol rate reconnect scale select-only set \
    skip-some-updates temp-server username vacuum-all verbose-errors";
const FOR_ALL_VARIANTS: &str = "json no-observe random-seed time warmup";

pub const SCRIPTS: &[&str] = &["select-only", "skip-some-updates", "builtin", "file"];
/// One of a group in a variant replaces all of the group in the shared options.
const GROUPS: [&[&str]; 3] = [SCRIPTS, &["cores", "cpus", "jobs"], &["dbname"]];

#[derive(Debug, Clone, Default)]
pub struct Given(Vec<Setting>);

#[derive(Debug, Clone)]
struct Setting {
    name: String,
    /// What stands before the value: a word, the start of the value's word, or nothing.
    flag: Option<String>,
    value: Option<OsString>,
}

fn name_of(arg: &Arg) -> &str {
    arg.get_long().unwrap_or("dbname")
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

fn run_command() -> Command {
    getopt::like_getopt(RunOptions::augment_args(Command::new("rawbench").no_binary_name(true)))
}

fn read(command: Command, words: impl IntoIterator<Item = OsString>) -> Result<ArgMatches> {
    command.try_get_matches_from(words).map_err(|error| anyhow!(getopt::one_line(&error)))
}

impl Args for Given {
    fn augment_args(command: Command) -> Command {
        let run = run_command();
        let hide_if_refused = |arg: Arg| {
            let is_of_a_run = run.get_arguments().any(|known| known.get_id() == arg.get_id());
            let name = name_of(&arg);
            let is_taken = is_among(PER_VARIANT, name) || is_among(FOR_ALL_VARIANTS, name);
            if is_of_a_run && !is_taken { arg.hide(true) } else { arg }
        };
        let command = RunOptions::augment_args(command).mut_args(|arg| match arg.get_long() {
            // It may be `auto`; otherwise it is read as a run's.
            Some("pipeline") => arg.value_parser(value_parser!(String)),
            _ => hide_if_refused(arg),
        });
        command.next_help_heading(None)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut placed = Vec::new();
        for arg in run_command().get_arguments() {
            let id = arg.get_id().as_str();
            if matches.value_source(id) != Some(ValueSource::CommandLine) {
                continue;
            }
            let takes_value = arg.get_action().takes_values()
                && arg.get_num_args().is_none_or(|count| count.takes_values());
            let mut values = matches.get_raw(id).into_iter().flatten().filter(|_| takes_value);
            let mut places: Vec<_> = matches.indices_of(id).into_iter().flatten().collect();
            // An optional value that is left out has no place.
            places.resize(places.len().max(1), 0);
            let setting = |place| (place, Setting::new(arg, values.next().map(Into::into)));
            placed.extend(places.into_iter().map(setting));
        }
        placed.sort_by_key(|&(place, _)| place);
        Ok(Self(placed.into_iter().map(|(_, setting)| setting).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = self.overlaid(&Self::from_arg_matches(matches)?);
        Ok(())
    }
}

impl Given {
    /// `text` is split into words as a shell would, without any expansion.
    pub fn of_variant(text: &str) -> Result<Self> {
        let Some(words) = shlex::split(text) else { bail!("a quote is not closed") };
        let matches = read(run_command(), words.into_iter().map(Into::into))?;
        let given = Self::from_arg_matches(&matches)?;
        given.refuse_what_is_senseless("compare")?;
        match given.0.iter().find(|setting| is_among(FOR_ALL_VARIANTS, &setting.name)) {
            Some(setting) => bail!("{setting} holds for all variants; give it outside --variant"),
            None => Ok(given),
        }
    }

    pub fn refuse_what_is_senseless(&self, experiment: &str) -> Result<()> {
        let is_taken = |name: &str| is_among(PER_VARIANT, name) || is_among(FOR_ALL_VARIANTS, name);
        match self.0.iter().find(|setting| !is_taken(&setting.name)) {
            Some(setting) if setting.name == "transactions" => {
                bail!("-t cannot be used with {experiment}, which measures for a time; give -T")
            }
            Some(setting) => bail!("{setting} cannot be used with {experiment}; it is for one run"),
            None => Ok(()),
        }
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.0.iter().any(|setting| names.contains(&setting.name.as_str()))
    }

    pub fn has_value(&self, name: &str, value: &str) -> bool {
        self.0.iter().any(|it| it.name == name && it.value.as_deref() == Some(value.as_ref()))
    }

    pub fn without(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|it| !names.contains(&it.name.as_str())).cloned().collect())
    }

    /// Adds the option unless it was given.
    pub fn or(mut self, name: &str, value: &str) -> Self {
        let command = run_command();
        let arg = command.get_arguments().find(|arg| name_of(arg) == name && !self.has(&[name]));
        self.0.extend(arg.map(|arg| Setting::new(arg, Some(value.into()))));
        self
    }

    /// Of two values the later wins; `--set` and `-D` add up.
    pub fn overlaid(&self, later: &Self) -> Self {
        let replaced = GROUPS.into_iter().filter(|group| later.has(group));
        let mut all = replaced.fold(self.clone(), |kept, group| kept.without(group));
        all.0.extend(later.0.iter().cloned());
        all
    }

    pub fn options(&self) -> Result<RunOptions> {
        let words = self.0.iter().flat_map(|setting| setting.words(setting.value.clone()));
        Ok(RunOptions::from_arg_matches(&read(run_command(), words)?)?)
    }

    /// Without the options that take lists, which are the experiment's business.
    pub fn plan(&self) -> Result<RunPlan> {
        self.without(&["client", "pipeline", "rate"]).options()?.plan()
    }

    /// Quoted for a shell, and without passwords.
    pub fn shown(&self) -> String {
        let words = self.0.iter().flat_map(|setting| setting.words(setting.public_value()));
        words.map(|word| quoted(&word.to_string_lossy())).collect::<Vec<_>>().join(" ")
    }
}

impl Setting {
    fn new(arg: &Arg, value: Option<OsString>) -> Self {
        let joint = if arg.is_require_equals_set() && value.is_some() { "=" } else { "" };
        let long = arg.get_long().map(|long| format!("--{long}{joint}"));
        let flag = arg.get_short().map(|short| format!("-{short}")).or(long);
        Self { name: name_of(arg).into(), flag, value }
    }

    fn words(&self, value: Option<OsString>) -> Vec<OsString> {
        match (self.flag.as_ref().map(OsString::from), value) {
            (Some(mut flag), Some(value)) if flag.as_encoded_bytes().ends_with(b"=") => {
                flag.push(value);
                vec![flag]
            }
            (flag, value) => flag.into_iter().chain(value).collect(),
        }
    }

    fn public_value(&self) -> Option<OsString> {
        let text = self.value.as_ref()?.to_string_lossy();
        let lowered = text.to_lowercase();
        let public = match (self.name.as_str(), text.split_once('=')) {
            ("dbname" | "host", _) => without_passwords(&text),
            ("set", Some((name, _))) if SECRETS.iter().any(|mark| lowered.contains(mark)) => {
                format!("{name}=(hidden)")
            }
            _ => text.into_owned(),
        };
        Some(public.into())
    }
}

/// What marks a server setting that may hold a password.
const SECRETS: [&str; 4] = ["password=", "passphrase", "conninfo", "://"];

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.flag.as_deref().filter(|flag| !flag.starts_with("--")) {
            Some(short) => write!(f, "{short} (--{})", self.name),
            None => write!(f, "--{}", self.name),
        }
    }
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+,./:@%".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
