//! Standard output and result files: written whole, or reported as not written.

use std::borrow::Cow;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::console;
use crate::plan::{Destination, Format, Presentation};
use crate::record::{Provenance, Record, ResultFile, Run};
use crate::report::saved::Saved;
use crate::report::{self, Styled, html};

pub fn print(text: &str) -> Result<()> {
    print_styled(&text.into())
}

pub fn print_styled(text: &Styled) -> Result<()> {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    let shows_emphasis =
        io::stdout().is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb";
    Sink::Stdout.write_text(&if shows_emphasis { text.for_terminal() } else { text.to_string() })
}

/// Where the results of a run or an experiment go. Check before the work, and save after it.
#[derive(Debug)]
pub struct Outputs {
    json: Option<Sink>,
    html: Option<Sink>,
    provenance: Provenance,
}

impl Outputs {
    pub fn check(json: Option<&Destination>, presentation: &Presentation) -> Result<Self> {
        let [json, html] = [json, presentation.html.as_ref()].map(|it| it.map(Sink::check));
        let (json, html) = (json.transpose()?, html.transpose()?);
        ensure!(
            !matches!((&json, &html), (Some(Sink::Stdout), Some(Sink::Stdout))),
            "--json and --html write to the same place; give each its own file"
        );
        let provenance = without_secrets(&Provenance::from(presentation))?.into_owned();
        Ok(Self { json, html, provenance })
    }

    /// Whether standard output is free for the summary or the table.
    pub fn wants_text(&self) -> bool {
        ![&self.json, &self.html].iter().any(|sink| matches!(sink, Some(Sink::Stdout)))
    }

    /// Prints the record, unless a file takes standard output.
    pub fn print(&self, record: &Record, format: Format) -> Result<()> {
        self.print_if_wanted(&report::present(&*without_secrets(record)?, &self.provenance, format))
    }

    /// The same for a run that is not yet a record.
    pub fn print_summary(&self, run: &Run) -> Result<()> {
        self.print_if_wanted(&report::present_summary(&*without_secrets(run)?, &self.provenance))
    }

    fn print_if_wanted(&self, text: &Styled) -> Result<()> {
        if self.wants_text() { print_styled(text) } else { Ok(()) }
    }

    /// Writes the result file and then the page, and returns what went wrong with either.
    pub fn save(self, record: Record) -> Vec<Error> {
        let record = match without_secrets(&record) {
            Ok(Cow::Borrowed(_)) => record,
            Ok(Cow::Owned(hidden)) => hidden,
            Err(error) => return vec![error],
        };
        let file = ResultFile { provenance: self.provenance, ..record.into() };
        let json = self.json.map(|sink| sink.write(|out| file.write(out)));
        let results = [Saved { name: "-".into(), file }];
        let html = self.html.map(|sink| sink.write_text(&html::page(&results)));
        json.into_iter().chain(html).filter_map(Result::err).collect()
    }
}

fn without_secrets<T: Clone + Serialize + DeserializeOwned>(part: &T) -> Result<Cow<'_, T>> {
    console::secrets().hide_in(part).context("could not hide the passwords in the results")
}

/// A destination that was writable when the work began.
#[derive(Debug)]
pub enum Sink {
    Stdout,
    /// A device, a pipe or a stream that the shell has redirected, which is written in place.
    Special(PathBuf, File),
    /// Replaced only once its successor is complete, so an older result survives a full disk.
    Regular(PathBuf),
}

impl Sink {
    pub fn check(destination: &Destination) -> Result<Self> {
        match destination {
            Destination::Stdout => Ok(Self::Stdout),
            Destination::File(path) => Self::check_file(path).with_context(|| cannot_write(path)),
        }
    }

    fn check_file(path: &Path) -> io::Result<Self> {
        let is_stream = is_inherited_stream(path);
        let path = match File::options().append(true).open(path) {
            Ok(file) if is_stream || !file.metadata()?.is_file() => {
                return Ok(Self::Special(path.into(), file));
            }
            // Replace what a link points to, not the link.
            Ok(_) => path.canonicalize()?,
            Err(error) if error.kind() == io::ErrorKind::NotFound && names_a_file(path) => {
                path.into()
            }
            Err(error) => return Err(error),
        };
        sibling(&path)?;
        Ok(Self::Regular(path))
    }

    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        match self {
            Self::Stdout => crate::sys::stdout::check_open()
                .and_then(|()| buffered(io::stdout().lock(), content))
                .context("could not write to standard output"),
            Self::Special(path, file) => {
                buffered(file, content).with_context(|| cannot_write(path))
            }
            Self::Regular(path) => replace(path, content).with_context(|| cannot_write(path)),
        }
    }

    pub fn write_text(&self, text: &str) -> Result<()> {
        self.write(|out| out.write_all(text.as_bytes()))
    }
}

/// Tells one file from another, whatever paths lead to them.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}

/// Whether the path is a link to a file that this process has open, as `/dev/stdout` is.
fn is_inherited_stream(path: &Path) -> bool {
    let mut open = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let target = identity(path).filter(|_| path.is_symlink());
    target.is_some() && open.any(|descriptor| identity(&descriptor.path()) == target)
}

fn cannot_write(path: &Path) -> String {
    format!("could not write \"{}\"", path.display())
}

fn names_a_file(path: &Path) -> bool {
    path.file_name().is_some() && !path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

/// A temporary file that can be renamed to `path`, with that file's permissions.
fn sibling(path: &Path) -> io::Result<NamedTempFile> {
    let directory =
        path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let permissions =
        fs::metadata(path).map_or(Permissions::from_mode(0o666), |old| old.permissions());
    let made = tempfile::Builder::new()
        .prefix(".rawbench")
        .permissions(permissions)
        .tempfile_in(directory);
    // The temporary name would only puzzle the user.
    made.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other("its directory does not exist"),
        kind => kind.into(),
    })
}

fn buffered(
    out: impl Write,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    content(&mut out)?;
    out.flush()
}

fn replace(path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let file = sibling(path)?;
    buffered(file.as_file(), content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
