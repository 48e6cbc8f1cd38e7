use std::process::ExitCode;

use rawbench::{cli, commands};

fn main() -> ExitCode {
    commands::execute(cli::parse(std::env::args_os().collect()))
}
