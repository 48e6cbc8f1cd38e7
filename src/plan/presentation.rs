//! How the results are titled, labelled and shown.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Presentation {}
