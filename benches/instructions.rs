//! The hot path's instructions per transaction, counted by callgrind, which a noisy machine does
//! not disturb: `cargo bench --bench instructions`. It fails if a count is over its budget.

mod common;

use std::collections::HashMap;
use std::process::ExitCode;

use common::support::Program;
use common::{NullServer, RAWBENCH, Transport, number_after};

/// Arguments and budget. One client makes every wake-up alike, so that counts repeat. A budget is
/// about a tenth above the count on x86-64, which leaves room for another compiler.
const CASES: [(&str, f64); 6] = [
    ("-S", 1310.0),
    (BY_NUMBER, 420.0),
    (BY_TEXT, 490.0),
    ("-b tpcb-like", 12400.0),
    ("-b tpcb-like --pipeline 64", 5900.0),
    ("-b range-scan --pipeline 64", 810.0),
];
const BY_NUMBER: &str = "-S --pipeline 64";
const BY_TEXT: &str = "--data users=users.csv -f by_email.sql -M typed --pipeline 64";
/// The most that a lookup by a picked key of 30 bytes may cost, in lookups by a number.
const BY_TEXT_RATIO_MAX: f64 = 1.3;
const TRANSACTIONS: u32 = 6400;

fn main() -> ExitCode {
    let server = NullServer::start(Transport::Unix, &[common::cpus().1]);
    let users: String =
        (0..1000).map(|id| format!("{id},customer.{id:09}@example.com\n")).collect();
    let instructions = |arguments: &str, transactions: u32| {
        let load =
            format!("-n --no-observe --wait block --random-seed 1 -t {transactions} {arguments}");
        let valgrind = Program::new("valgrind").args(["--tool=callgrind", "--separate-threads=no"]);
        // Only the loop's thread counts: the controlling one works by the clock.
        let valgrind = valgrind.arg("--toggle-collect=*Driver::turn_until_closed").arg(RAWBENCH);
        let valgrind = valgrind
            .file("users.csv", format!("id,email\n{users}"))
            .file("by_email.sql", "\\pick users\nSELECT id FROM users WHERE email = :users_email;");
        let run = valgrind.args(load.split(' ')).against(&server.target).run();
        number_after(&run.assert_success().stderr, "Collected :").unwrap()
    };

    let (mut exit, mut counts) = (ExitCode::SUCCESS, HashMap::new());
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
        counts.insert(arguments, each);
    }
    let ratio = counts[BY_TEXT] / counts[BY_NUMBER];
    println!("| By picked text, against by number | {ratio:.2} | {BY_TEXT_RATIO_MAX} |");
    if ratio <= BY_TEXT_RATIO_MAX { exit } else { ExitCode::FAILURE }
}
