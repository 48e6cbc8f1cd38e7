//! What a run reports when the server, the network or the disk misbehaves.

mod errors;
mod lost_connections;
mod outputs;
mod peer;
mod pooler;
mod silence;
mod sizes;
mod terminal;

use rawbench::record::Run;

use crate::support::{Database, Program, eventually, rawbench};

/// No vacuum, and a result file.
fn load(flags: &str) -> Program {
    rawbench(flags.split(' ')).arg("-n").json()
}

/// Like [`load`], started by a shell line in which `"$@"` is the command.
fn load_in_shell(line: &str, flags: &str) -> Program {
    let shell = Program::new("sh").args(["-c", line, "sh", env!("CARGO_BIN_EXE_rawbench")]);
    shell.args(flags.split(' ')).arg("-n").json()
}

/// Succeeded, failed and unanswered.
fn outcomes(run: &Run) -> (u64, u64, u64) {
    (run.transactions.succeeded, run.transactions.failed, run.transactions.unanswered)
}

fn warns(run: &Run, code: &str) -> bool {
    run.warnings.iter().any(|warning| warning.code.to_string() == code)
}

/// A database in which each transaction adds a row to `t`, or first sleeps for good if it begins
/// while the gate is shut. That holds clients at a known point, however slow the machine.
struct Gate {
    db: Database,
}

impl Gate {
    const SCRIPT: &str = "insert into t select from gate, pg_sleep(secs)";
    const SLEEPERS: &str =
        "pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";

    fn shut(db: Database) -> Self {
        db.execute("create table t (); create table gate as select 600 as secs");
        Self { db }
    }

    fn load(&self, flags: &str) -> Program {
        load(flags).against(&self.db.target()).script(Self::SCRIPT)
    }

    fn open(&self) {
        self.db.execute("update gate set secs = 0");
    }

    #[track_caller]
    fn await_sleepers(&self, count: u64) {
        eventually("the sleepers", || (self.db.count(Self::SLEEPERS) == count).then_some(()));
    }

    fn terminate_sleepers(&self) {
        self.db.execute(&format!("select pg_terminate_backend(pid) from {}", Self::SLEEPERS));
    }

    #[track_caller]
    fn await_rows_beyond(&self, count: u64) {
        eventually("more rows", || (self.db.count("t") > count).then_some(()));
    }
}
