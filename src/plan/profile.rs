//! Profiling the backends.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProfilePlan {}
