//! Data sets: rows that scripts draw from.
