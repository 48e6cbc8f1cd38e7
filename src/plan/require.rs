//! Conditions that the results must meet.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct RequirePlan {}
