//! Tables, and the words around them, as plain text, Markdown or CSV.

use crate::record::Counts;
use crate::time::Nanos;

/// Mail programs fold longer lines.
const TEXT_WIDTH: usize = 72;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cell {
    /// Words, which may be the user's.
    Text(String),
    /// A number as it is to be shown; empty if unknown.
    Figure(String),
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn figure(figure: impl ToString) -> Self {
        Self::Figure(figure.to_string())
    }

    pub fn optional(figure: Option<impl ToString>) -> Self {
        Self::Figure(figure.map(|figure| figure.to_string()).unwrap_or_default())
    }

    /// A percentile of the latency of these transactions, marked where it is a lower bound.
    pub fn millis(span: Option<Nanos>, transactions: &Counts) -> Self {
        let bound = if transactions.is_censored() { ">" } else { "" };
        Self::optional(span.map(|span| format!("{bound}{:.3}", span.as_millis_f64())))
    }

    pub fn as_str(&self) -> &str {
        let (Self::Text(text) | Self::Figure(text)) = self;
        text
    }
}

/// A row's cells, each with its column's name. Every row of a table has the same columns.
pub type Row = Vec<(&'static str, Cell)>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl<Name: Into<String>> FromIterator<Vec<(Name, Cell)>> for Table {
    fn from_iter<I: IntoIterator<Item = Vec<(Name, Cell)>>>(rows: I) -> Self {
        let mut table = Self::default();
        for row in rows {
            let (header, cells) = row.into_iter().map(|(name, cell)| (name.into(), cell)).unzip();
            table.header = header;
            table.rows.push(cells);
        }
        table
    }
}

impl Table {
    /// Whether the column is aligned to the right.
    pub fn holds_figures(&self, column: usize) -> bool {
        self.rows.iter().all(|row| matches!(row[column], Cell::Figure(_)))
    }

    /// The header and then the rows, with the cells of a column padded to one width.
    fn padded(&self, show: fn(&str) -> String) -> Vec<Vec<String>> {
        let header = self.header.iter().map(|name| show(name)).collect();
        let rows = self.rows.iter().map(|row| row.iter().map(|cell| show(cell.as_str())).collect());
        let mut lines: Vec<Vec<String>> = std::iter::once(header).chain(rows).collect();
        for column in 0..self.header.len() {
            let width = lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
            let to_the_right = self.holds_figures(column);
            for cell in lines.iter_mut().map(|line| &mut line[column]) {
                let gap = " ".repeat(width - cell.chars().count());
                *cell = if to_the_right { gap + cell } else { format!("{cell}{gap}") };
            }
        }
        lines
    }

    pub fn to_text(&self) -> String {
        let lines = self.padded(printable);
        lines.iter().map(|cells| format!("{}\n", cells.join("  ").trim_end())).collect()
    }

    fn to_markdown(&self) -> String {
        let mut lines = self.padded(markdown_text);
        let rule = |(column, name): (usize, &String)| {
            let end = if self.holds_figures(column) { ":" } else { "-" };
            "-".repeat(name.chars().count().max(2) - 1) + end
        };
        lines.insert(1, lines[0].iter().enumerate().map(rule).collect());
        lines.iter().map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
    }

    pub fn to_csv(&self) -> String {
        let line = |row: &Vec<Cell>| row.iter().map(csv_field).collect::<Vec<_>>().join(",") + "\n";
        let header = self.header.iter().map(Cell::text).collect();
        std::iter::once(&header).chain(&self.rows).map(line).collect()
    }

    /// Adds a last column, with the same cell in every row.
    pub fn push_column(&mut self, name: impl Into<String>, cell: &Cell) {
        self.header.push(name.into());
        self.rows.iter_mut().for_each(|row| row.push(cell.clone()));
    }
}

/// A part of a report.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Block {
    Paragraph(String),
    /// Lines that are neither folded nor restyled, such as a command.
    Verbatim(Vec<String>),
    Table(Table),
}

impl Block {
    pub fn to_text(&self) -> String {
        match self {
            Self::Paragraph(text) => fold(&printable(text)),
            Self::Verbatim(lines) => indent(lines, "  "),
            Self::Table(table) => table.to_text(),
        }
    }

    pub fn to_markdown(&self) -> String {
        match self {
            Self::Paragraph(text) => markdown_text(text) + "\n",
            Self::Verbatim(lines) => indent(lines, "    "),
            Self::Table(table) => table.to_markdown(),
        }
    }
}

fn indent(lines: &[String], margin: &str) -> String {
    lines.iter().map(|line| format!("{margin}{}\n", printable(line).trim_end())).collect()
}

fn fold(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + word.len() <= TEXT_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n") + "\n"
}

/// For text that must stay on its line.
fn printable(text: &str) -> String {
    super::harmless(text).replace(['\n', '\t'], " ")
}

fn markdown_text(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>|~&$".contains(c).then_some('\\').into_iter().chain([c]);
    printable(text).chars().flat_map(escape).collect()
}

/// A spreadsheet takes `=1+1` or `-O2` for a formula, and `18.10` for a number. After an
/// apostrophe they are text.
fn csv_field(cell: &Cell) -> String {
    let Cell::Text(text) = cell else { return cell.as_str().into() };
    let guard = if text.starts_with(|c: char| !c.is_alphabetic()) { "'" } else { "" };
    let text = format!("{guard}{}", printable(text));
    match text.contains([',', '"', ';']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(names: &[&str]) -> Table {
        let row = |name| vec![("name", Cell::text(name)), ("change", Cell::figure(-0.5))];
        names.iter().map(row).collect()
    }

    #[test]
    fn words_go_left_and_figures_right() {
        assert_eq!(
            table(&["a", "patched"]).to_text(),
            "name     change\na          -0.5\npatched    -0.5\n"
        );
    }

    #[test]
    fn a_name_cannot_break_a_markdown_table() {
        assert_eq!(
            table(&["a|b\n"]).to_markdown(),
            "| name  | change |\n| ----- | -----: |\n| a\\|b  |   -0.5 |\n"
        );
    }

    #[test]
    fn names_stay_text_in_a_spreadsheet_and_figures_stay_numbers() {
        let csv = table(&["pg18", "=1+1", "-O2", "@x", "18.10", "a,\"b\""]).to_csv();
        let names: Vec<_> = csv.lines().filter_map(|line| line.strip_suffix(",-0.5")).collect();
        assert_eq!(names, ["pg18", "'=1+1", "'-O2", "'@x", "'18.10", "\"a,\"\"b\"\"\""]);
    }

    #[test]
    fn paragraphs_fit_an_email() {
        let text = Block::Paragraph("word ".repeat(30)).to_text();
        assert_eq!(text.lines().map(str::len).collect::<Vec<_>>(), [69, 69, 9]);
    }
}
