//! Column names, as they appear in variables.

use std::collections::HashSet;

use super::error::DataProblem;

/// Each in lower case, with `_` between its words: `Order No.` becomes `order_no`.
pub(super) fn names<'a>(
    headings: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Vec<String>, DataProblem> {
    let name = |(number, heading): (usize, &[u8])| {
        let heading = String::from_utf8_lossy(heading).to_lowercase();
        let words = heading.split(|c: char| !c.is_alphanumeric() && c != '_');
        let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        if name.is_empty() { format!("column{number}") } else { name }
    };
    let names: Vec<String> = (1..).zip(headings).map(name).collect();
    let mut seen = HashSet::new();
    match names.iter().find(|&name| !seen.insert(name)) {
        Some(name) => Err(DataProblem::SameName(name.clone())),
        None if names.is_empty() => Err(DataProblem::NoColumns),
        None => Ok(names),
    }
}
