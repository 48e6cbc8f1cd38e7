//! The options of `rawbench null-server`.

use std::net::ToSocketAddrs;
use std::num::{NonZeroU32, NonZeroUsize};

use anyhow::{Context, Result};
use clap::Args;

use super::values;
use crate::server::null::{Listen, NullOptions};
use crate::time::Nanos;

const EXAMPLES: &str = "\
Examples:
  rawbench null-server -p 6000             serve on loopback, then in another shell:
  rawbench -h 127.0.0.1 -p 6000 -c 32 -S   find the client's ceiling";

#[derive(Debug, Clone, Args)]
#[command(after_help = EXAMPLES)]
pub struct NullServerOptions {
    /// Address to listen on, or a directory for a Unix socket
    #[arg(short = 'h', long, default_value = "127.0.0.1")]
    host: String,
    /// Port; 0 takes any free one
    #[arg(short, long, default_value_t = 5432)]
    port: u16,
    /// Threads [default: one per CPU]
    #[arg(short, long, value_name = "N", value_parser = values::positive)]
    jobs: Option<NonZeroU32>,
    /// Hold each reply back for this long, as a network would
    #[arg(long, value_name = "MS", value_parser = values::milliseconds, default_value = "0")]
    delay: Nanos,
    /// The scale that it claims its tables have
    #[arg(short, long, value_name = "N", value_parser = values::positive, default_value = "1")]
    scale: NonZeroU32,
}

impl NullServerOptions {
    pub fn plan(&self) -> Result<NullOptions> {
        let listen = if self.host.contains('/') {
            Listen::Unix { dir: self.host.clone().into(), port: self.port }
        } else {
            let address = (self.host.as_str(), self.port)
                .to_socket_addrs()
                .ok()
                .and_then(|mut all| all.next());
            Listen::Tcp(address.with_context(|| {
                format!("\"{}\" is neither an address nor a directory", self.host)
            })?)
        };
        let threads = match self.jobs {
            Some(jobs) => jobs.try_into()?,
            None => std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
        };
        Ok(NullOptions {
            listen,
            threads,
            delay: self.delay.into(),
            scale: self.scale.get(),
            cpus: None,
        })
    }
}
