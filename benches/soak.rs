//! Whether memory stays level at full speed: `cargo bench --bench soak -- [MINUTES]`.

mod common;

use std::time::Duration;

use common::support::rawbench;
use common::{NullServer, Transport, status_kb};

const MINUTE: Duration = Duration::from_secs(60);

fn main() {
    let minutes: u32 = common::arguments().first().map_or(10, |minutes| minutes.parse().unwrap());
    let (client_cpu, server_cpu) = common::cpus();
    let server = NullServer::start(Transport::Unix, &[server_cpu]);
    let load = format!("-n -S -c 32 --pipeline 64 --cpus {client_cpu} -T {}", 60 * minutes + 2);
    let run =
        rawbench(load.split(' ')).against(&server.target).deadline(MINUTE * (minutes + 1)).spawn();

    println!("| Minute | Resident, kB |\n|--:|--:|");
    for minute in 1..=minutes {
        std::thread::sleep(MINUTE);
        println!("| {minute} | {} |", status_kb(run.pid(), "VmRSS"));
    }
    println!("\ntps = {}", run.wait().assert_success().line_after("tps = "));
}
