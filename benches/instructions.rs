//! The hot path's instructions per transaction, counted by callgrind, which a noisy machine does
//! not disturb: `cargo bench --bench instructions`. It fails if a count is over its budget.

mod common;

use std::process::ExitCode;

use common::support::Program;
use common::{NullServer, RAWBENCH, Transport, number_after};

/// Arguments and budget. One client makes every wake-up alike, so that counts repeat. A budget is
/// about a tenth above the count on x86-64.
const CASES: [(&str, f64); 5] = [
    ("-S", 2000.0),
    ("-S --pipeline 64", 650.0),
    ("-b tpcb-like", 15400.0),
    ("-b tpcb-like --pipeline 64", 5950.0),
    ("-b range-scan --pipeline 64", 1070.0),
];
const TRANSACTIONS: u32 = 6400;

fn main() -> ExitCode {
    let server = NullServer::start(Transport::Unix, &[common::cpus().1]);
    let instructions = |arguments: &str, transactions: u32| {
        let load =
            format!("-n --no-observe --wait block --random-seed 1 -t {transactions} {arguments}");
        let valgrind = Program::new("valgrind").args(["--tool=callgrind", "--separate-threads=no"]);
        // Only the loop's thread counts: the controlling one works by the clock.
        let valgrind = valgrind.arg("--toggle-collect=*Driver::turn").arg(RAWBENCH);
        let run = valgrind.args(load.split(' ')).against(&server.target).run();
        number_after(&run.assert_success().stderr, "Collected :").unwrap()
    };

    let mut exit = ExitCode::SUCCESS;
    println!("| Workload | Instructions per transaction | Budget |\n|---|--:|--:|");
    for (arguments, budget) in CASES {
        // The difference between two lengths leaves out the start and the end.
        let extra =
            instructions(arguments, 2 * TRANSACTIONS) - instructions(arguments, TRANSACTIONS);
        let each = extra / f64::from(TRANSACTIONS);
        println!("| `{arguments}` | {each:.0} | {budget} |");
        if !(1.0..=budget).contains(&each) {
            exit = ExitCode::FAILURE;
        }
    }
    exit
}
