//! What a finished program left. A failed assertion prints all of it.

use std::fmt;

pub struct Output {
    pub command: String,
    /// `None` if a signal ended the program.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// The file that `Program::json` asked for.
    pub(super) result_file: Option<String>,
}

impl Output {
    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        self.assert_code(0)
    }

    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Self {
        self.expect(self.code == Some(code), format_args!("exit code {code}"))
    }

    /// Prose is wrapped, and where it breaks depends on the figures before it.
    pub fn says(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stdout.replace('\n', " ").contains(text)
    }

    #[track_caller]
    pub fn assert_stdout_has(&self, text: &str) -> &Self {
        self.expect(self.says(text), format_args!("{text:?} on stdout"))
    }

    #[track_caller]
    pub fn assert_stderr_has(&self, text: &str) -> &Self {
        self.expect(self.stderr.contains(text), format_args!("{text:?} on stderr"))
    }

    /// Checks both streams.
    #[track_caller]
    pub fn assert_lacks(&self, text: &str) -> &Self {
        let is_absent = !self.stdout.contains(text) && !self.stderr.contains(text);
        self.expect(is_absent, format_args!("no {text:?}"))
    }

    /// The rest of the first line on stdout that starts with `prefix`.
    #[track_caller]
    pub fn line_after(&self, prefix: &str) -> &str {
        let rest = self.stdout.lines().find_map(|line| line.strip_prefix(prefix));
        self.expect(rest.is_some(), format_args!("a line that starts with {prefix:?}"));
        rest.unwrap_or_default()
    }

    /// The result file if `Program::json` asked for one, and otherwise stdout (`--json -`).
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(self.result_file.as_ref().unwrap_or(&self.stdout)) {
            Ok(value) => value,
            Err(error) => panic!("expected a JSON result: {error}\n{self}"),
        }
    }

    #[track_caller]
    fn expect(&self, holds: bool, what: fmt::Arguments<'_>) -> &Self {
        assert!(holds, "expected {what}\n{self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr, .. } = self;
        write!(f, "$ {command}\nexit code: {code:?}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
