//! Result files, printed again.

use super::table::{Block, Cell, Table};
use super::{experiment, pgbench};
use crate::plan::Format;
use crate::record::{Record, ResultFile};

/// A result, and the name of its file.
#[derive(Debug)]
pub struct Saved {
    pub name: String,
    pub file: ResultFile,
}

impl Saved {
    /// What the command that wrote the file put on standard output.
    pub fn text(&self) -> String {
        let ResultFile { rawbench: release, record, .. } = &self.file;
        let banner = match record {
            Record::Run(run) => pgbench::banner_of(
                release,
                run.plan.load.policies().pgbench_output,
                &run.server.version,
            ),
            _ => String::new(),
        };
        super::harmless(&(banner + &experiment::render(record, Format::Text)))
    }

    fn render(&self, format: Format) -> String {
        match format {
            Format::Text => self.text(),
            _ => experiment::render(&self.file.record, format),
        }
    }
}

/// A lone result is as it was printed. Several are told apart by the names of their files.
pub fn render(results: &[Saved], format: Format) -> String {
    let titled = |title: fn(&str) -> String| {
        results.iter().map(|saved| title(&saved.name) + &saved.render(format)).collect()
    };
    let sections: Vec<String> = match (results, format) {
        ([only], _) => vec![only.render(format)],
        (_, Format::Text) => titled(|name| format!("==> {name} <==\n")),
        (_, Format::Markdown) => {
            titled(|name| format!("## {}\n", Block::Paragraph(name.into()).to_markdown()))
        }
        (_, Format::Csv) => joint_tables(results).iter().map(Table::to_csv).collect(),
    };
    sections.join("\n")
}

/// One table for each set of columns, with the file's name in front.
fn joint_tables(results: &[Saved]) -> Vec<Table> {
    let mut tables: Vec<Table> = Vec::new();
    for Saved { name, file } in results {
        let mut table = experiment::data(&file.record);
        table.header.insert(0, "file");
        table.rows.iter_mut().for_each(|row| row.insert(0, Cell::text(name)));
        match tables.iter_mut().find(|known| known.header == table.header) {
            Some(known) => known.rows.append(&mut table.rows),
            None if table.rows.is_empty() => {}
            None => tables.push(table),
        }
    }
    tables
}
