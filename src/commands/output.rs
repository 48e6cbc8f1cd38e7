//! Standard output and result files: written whole, or reported as not written.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::plan::Destination;
use crate::record::{Record, ResultFile};

pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = crate::sys::stdout::check_open()
        .and_then(|()| stdout.write_all(text.as_bytes()))
        .and_then(|()| stdout.flush());
    written.context("could not write to standard output")
}

/// A destination that was writable when the work began.
#[derive(Debug)]
pub enum Sink {
    Stdout,
    /// A device or a pipe, which is written in place.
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
        let path = match File::options().append(true).open(path) {
            Ok(file) if !file.metadata()?.is_file() || path.starts_with("/dev") => {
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

    pub fn write(&self, text: &str) -> Result<()> {
        match self {
            Self::Stdout => print(text),
            Self::Special(path, file) => {
                (&*file).write_all(text.as_bytes()).with_context(|| cannot_write(path))
            }
            Self::Regular(path) => replace(path, text).with_context(|| cannot_write(path)),
        }
    }

    pub fn write_record(&self, record: Record) -> Result<()> {
        self.write(&(serde_json::to_string_pretty(&ResultFile::from(record))? + "\n"))
    }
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

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let mut file = sibling(path)?;
    file.as_file_mut().write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
