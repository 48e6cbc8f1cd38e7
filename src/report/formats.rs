//! One result in each format, with its title, labels and command line.

use super::server_stats::ServerStatsLines;
use super::summary::RunSummary;
use super::table::{Block, Cell, Table};
use super::{Emphasis, Styled, experiment, profile, require, stages};
use crate::plan::Format;
use crate::record::{Provenance, Record, Run};

/// All that is printed about a record.
pub fn present(record: &Record, provenance: &Provenance, format: Format) -> Styled {
    match (record, format) {
        (Record::Run(run), Format::Text) => present_summary(run, provenance),
        (_, Format::Text | Format::Wide) => {
            let mut text = heading(provenance, true);
            let gap = if *provenance == Provenance::default() { "" } else { "\n" };
            text.push(Emphasis::Normal, gap);
            text.append(blocks_as_text(&blocks(record, format)));
            text
        }
        (_, Format::Markdown) => markdown(record, provenance).as_str().into(),
        (_, Format::Csv) => {
            let mut table = experiment::data(record);
            push_provenance(&mut table, provenance, &[provenance]);
            table.to_csv().as_str().into()
        }
    }
}

pub fn present_summary(run: &Run, provenance: &Provenance) -> Styled {
    // A tool that expects pgbench's lines gets no others unless the user asks.
    let has_command = !run.plan.load.policies().pgbench_output;
    let mut text = heading(provenance, has_command);
    text.append(RunSummary(run).styled());
    text
}

/// The words and tables of every format but a run's summary and CSV.
fn blocks(record: &Record, format: Format) -> Vec<Block> {
    let mut blocks = match format {
        Format::Wide => experiment::wide(record),
        _ => experiment::blocks(record),
    };
    if let Record::Run(run) = record {
        blocks.extend(run_details(run));
        blocks.extend(require::blocks(&run.requirements));
    }
    blocks
}

/// What only some runs have.
pub fn run_details(run: &Run) -> Vec<Block> {
    let profile = run.profile.iter().flat_map(profile::blocks);
    let server = run.server_stats.as_ref().map(|stats| ServerStatsLines(stats).to_string());
    let server = server.map(|text| Block::Verbatim(text.lines().map(Into::into).collect()));
    stages::table(run).map(Block::Table).into_iter().chain(server).chain(profile).collect()
}

/// Such as `commit=3f2a91c, host=db1`.
fn labels(provenance: &Provenance) -> Option<String> {
    let each: Vec<_> = provenance.labels.iter().map(|(k, v)| format!("{k}={v}")).collect();
    (!each.is_empty()).then(|| each.join(", "))
}

/// Adds the columns that any of `all` has a value for.
pub fn push_provenance(table: &mut Table, own: &Provenance, all: &[&Provenance]) {
    let cell = |value: Option<&String>| Cell::text(value.map_or("", String::as_str));
    if all.iter().any(|any| any.title.is_some()) {
        table.push_column("title", &cell(own.title.as_ref()));
    }
    for name in label_names(all) {
        table.push_column(format!("label_{name}"), &cell(own.labels.get(name)));
    }
    if all.iter().any(|any| any.command_line.is_some()) {
        table.push_column("command_line", &cell(own.command_line.as_ref()));
    }
}

pub fn label_names<'a>(all: &[&'a Provenance]) -> std::collections::BTreeSet<&'a String> {
    all.iter().flat_map(|provenance| provenance.labels.keys()).collect()
}

pub fn blocks_as_text(blocks: &[Block]) -> Styled {
    let mut text = Styled::default();
    for (index, block) in blocks.iter().enumerate() {
        text.push(Emphasis::Normal, if index > 0 { "\n" } else { "" });
        let shown = block.to_text();
        let header_len = match block {
            Block::Table(_) => shown.find('\n').unwrap_or(0),
            _ => 0,
        };
        text.push(Emphasis::Strong, &shown[..header_len]);
        text.push(Emphasis::Normal, &shown[header_len..]);
    }
    text
}

pub fn blocks_as_markdown(blocks: &[Block]) -> String {
    blocks.iter().map(Block::to_markdown).collect::<Vec<_>>().join("\n")
}

fn heading(provenance: &Provenance, has_command: bool) -> Styled {
    let lines = [
        ("title", Emphasis::Strong, provenance.title.clone()),
        ("labels", Emphasis::Normal, labels(provenance)),
        ("command line", Emphasis::Dim, provenance.command_line.clone().filter(|_| has_command)),
    ];
    let mut text = Styled::default();
    for (name, emphasis, value) in lines {
        if let Some(value) = value {
            text.push(emphasis, format_args!("{name}: {}\n", value.replace('\n', " ")));
        }
    }
    text
}

fn markdown(record: &Record, provenance: &Provenance) -> String {
    let title = provenance.title.clone().map(|title| Block::Paragraph(title).to_markdown());
    let labels = labels(provenance).map(|labels| Block::Paragraph(format!("Labels: {labels}")));
    let command = provenance.command_line.iter().flat_map(|line| {
        [Block::Paragraph("Command line:".into()), Block::Verbatim(vec![line.clone()])]
    });
    let blocks: Vec<_> =
        labels.into_iter().chain(blocks(record, Format::Markdown)).chain(command).collect();
    title.map(|title| format!("### {title}\n")).unwrap_or_default() + &blocks_as_markdown(&blocks)
}
