//! Data sets for the scripts.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct DataPlan {}
