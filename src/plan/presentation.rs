//! How the results are titled, labelled and shown.

use std::collections::BTreeMap;

use super::Destination;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Presentation {
    pub title: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// Quoted for a shell, and without passwords.
    pub command_line: Option<String>,
    pub html: Option<Destination>,
}
