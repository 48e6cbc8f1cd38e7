//! What is done to the database before the load.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SetupPlan {}
