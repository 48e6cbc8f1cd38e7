//! Data sets for the scripts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use clap::Args;

use crate::data::{self, DataError};
use crate::plan::{DataPlan, DataQuery};
use crate::script::{DataSet, is_valid_name};

#[derive(Debug, Clone, Default, PartialEq, Args)]
#[command(next_help_heading = "Workload")]
pub struct DataOptions {
    /// Rows for \pick and \feed, from a CSV file with a header
    #[arg(long, value_name = "NAME=FILE", value_parser = data_file)]
    pub data: Vec<DataFile>,
    /// Rows for \pick and \feed, from a query that runs before the load
    #[arg(long, value_name = "NAME=SQL", value_parser = data_query)]
    pub data_query: Vec<DataQuery>,
}

/// Its clones share the rows, so that the variants of a comparison hold them once.
#[derive(Debug, Clone)]
pub struct DataFile {
    name: String,
    path: PathBuf,
    rows: Arc<OnceLock<Arc<DataSet>>>,
}

impl PartialEq for DataFile {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.path) == (&other.name, &other.path)
    }
}

impl DataFile {
    fn load(&self) -> Result<Arc<DataSet>, DataError> {
        if let Some(rows) = self.rows.get() {
            return Ok(rows.clone());
        }
        let rows = data::read_file(&self.name, &self.path)?;
        Ok(self.rows.get_or_init(|| rows.into()).clone())
    }
}

impl DataOptions {
    /// Also reads the files. Of several with one name, the last counts.
    pub fn plan(&self) -> Result<DataPlan> {
        let files: BTreeMap<_, _> = self.data.iter().map(|it| (&it.name, it)).collect();
        let queries: BTreeMap<_, _> = self.data_query.iter().map(|it| (&it.name, it)).collect();
        if let Some(name) = files.keys().find(|name| queries.contains_key(*name)) {
            bail!("both --data and --data-query give the data set \"{name}\"; rename one");
        }
        Ok(DataPlan {
            sets: files.into_values().map(DataFile::load).collect::<Result<_, _>>()?,
            queries: queries.into_values().cloned().collect(),
        })
    }
}

fn data_file(text: &str) -> Result<DataFile, &'static str> {
    let rule = "must be NAME=FILE, as in users=users.csv, with letters, digits and _ in the name";
    let (name, path) = named(text).ok_or(rule)?;
    Ok(DataFile { name: name.into(), path: path.into(), rows: Arc::default() })
}

fn data_query(text: &str) -> Result<DataQuery, &'static str> {
    let rule =
        "must be NAME=SQL, as in 'users=TABLE users', with letters, digits and _ in the name";
    let (name, sql) = named(text).ok_or(rule)?;
    Ok(DataQuery { name: name.into(), sql: sql.into() })
}

fn named(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.split_once('=')?;
    let (name, value) = (name.trim(), value.trim_start());
    (is_valid_name(name.as_bytes()) && !value.is_empty()).then_some((name, value))
}
