//! Whether results meet the conditions of `--require`.
