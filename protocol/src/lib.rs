//! The PostgreSQL wire protocol without sockets, clocks or threads: bytes go in, bytes and
//! events come out.
//!
//! This crate is internal to rawbench. Its items may change in any release.
//!
//! Names follow <https://www.postgresql.org/docs/current/protocol-message-formats.html>.

#![forbid(unsafe_code)]

pub mod backend;
mod error;
pub mod frontend;
pub mod login;
mod pipeline;
mod scanner;
pub mod startup;
mod template;

pub use error::ProtocolError;
pub use pipeline::{Pipeline, Reply, Request, take_success};
pub use scanner::{Frame, Rows, Scanner};
pub use template::{Binds, Style, Template};
