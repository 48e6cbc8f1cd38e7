//! Every integration test, in one binary: it links once, and its tests share one cluster.
//!
//! `scripts/test` installs what they need; `support` says how they find it.

mod bad_input;
mod boxes;
mod compat;
mod connect;
mod counts;
mod experiments;
mod faults;
mod fixtures;
mod init;
mod manual;
mod null_server;
mod results;
mod support;
mod temp_server;
mod verdict;
