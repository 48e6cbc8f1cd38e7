//! rawbench against pgbench 18: the same scripts and options under both, and the differences that
//! docs/pgbench.md lists.

mod differences;
mod expressions;
mod files;
mod language;
mod logs;
mod open_loop;
mod options;
mod pipeline;
mod wire;

use std::cell::RefCell;

use rawbench::connect::Session;

use crate::support::{Database, Output, Program};

const MODES: [&str; 3] = ["simple", "extended", "prepared"];

/// Scripts show their values by inserting them into `t`. `flaky` fails on every `period`th call.
const SCHEMA: &str = "
    create table t (v text, client int default 0, n serial);
    create sequence calls;
    create function flaky(period int, code text default '40001') returns void as $$ begin
        if nextval('calls') % period = 0 then raise 'flaked' using errcode = code; end if;
    end $$ language plpgsql";

/// A database for the two programs to take turns on.
struct Arena {
    db: Database,
    session: RefCell<Session>,
    mismatches: RefCell<Vec<String>>,
}

/// A finished run, and what it put in `t`, by client and then in order.
struct Ran {
    output: Output,
    values: Vec<String>,
}

impl Arena {
    fn new() -> Self {
        Self::on(Database::new())
    }

    fn on(db: Database) -> Self {
        db.execute(SCHEMA);
        Self { session: db.session().into(), db, mismatches: RefCell::default() }
    }

    /// Runs the program, and leaves `t` and `flaky` as new.
    fn run(&self, program: Program) -> Ran {
        let output = program.run();
        let take = "with gone as (delete from t returning *) \
                    select coalesce(v, '<null>') from gone order by client, n";
        let mut session = self.session.borrow_mut();
        let values = session.query(take).unwrap().into_iter().flatten().flatten().collect();
        session.execute("select setval('calls', 1, false)").unwrap();
        Ran { output, values }
    }

    fn pgbench(&self, options: &str, script: impl AsRef<[u8]>) -> Ran {
        self.run(scripted(self.db.pgbench(words(options)), script))
    }

    fn rawbench(&self, options: &str, script: impl AsRef<[u8]>) -> Ran {
        self.run(scripted(self.db.rawbench(words(options)), script))
    }

    /// `--compat` must do and print what pgbench does. Without it, rawbench must do the same.
    fn compare(&self, options: &str, script: &str) -> Ran {
        let expected = self.pgbench(options, script);
        let compat = self.rawbench(&format!("--compat {options}"), script);
        self.expect_same(script, &expected, &compat, Ran::everything);
        self.expect_same(script, &expected, &self.rawbench(options, script), Ran::effects);
        expected
    }

    /// Notes a mismatch, so that one run of a table shows them all.
    fn expect_same<T: PartialEq>(&self, case: &str, a: &Ran, b: &Ran, view: impl Fn(&Ran) -> T) {
        if view(a) != view(b) {
            let [a, b] = [a, b].map(|ran| format!("{}--- values\n{:?}", ran.output, ran.values));
            self.mismatches.borrow_mut().push(format!("======== {case}\n{a}\n{b}"));
        }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        let mismatches = self.mismatches.take().join("\n");
        assert!(mismatches.is_empty() || std::thread::panicking(), "{mismatches}");
    }
}

impl Ran {
    fn effects(&self) -> (Option<i32>, Vec<String>) {
        (self.output.code, self.values.clone())
    }

    /// The effects, and the summary.
    fn outcome(&self) -> impl PartialEq + use<> {
        (self.effects(), masked(&self.output.stdout))
    }

    /// The outcome, and every message.
    fn everything(&self) -> impl PartialEq + use<> {
        (self.outcome(), masked(&self.output.stderr))
    }

    fn sorted_values(&self) -> Vec<String> {
        let mut values = self.values.clone();
        values.sort();
        values
    }
}

fn words(options: &str) -> impl Iterator<Item = &str> {
    options.split_whitespace()
}

/// An empty script leaves the choice, and the vacuum, to the options.
fn scripted(program: Program, script: impl AsRef<[u8]>) -> Program {
    if script.as_ref().is_empty() { program } else { program.arg("-n").script(script) }
}

/// The lines without the banner, and with each time and rate reduced to its layout.
fn masked(text: &str) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.starts_with("pgbench ("));
    lines.map(mask_line).collect()
}

fn mask_line(line: &str) -> String {
    let mut masked = String::new();
    for word in line.split_inclusive([' ', ',', ')']) {
        let number = word.trim_end_matches([' ', ',', ')']);
        match number.split_once('.').filter(|_| number.parse::<f64>().is_ok()) {
            Some((whole, fraction)) => {
                // A padded column keeps its right edge.
                if masked.ends_with("  ") {
                    masked += &" ".repeat(whole.len().saturating_sub(1));
                }
                masked += &format!("#.{}{}", "#".repeat(fraction.len()), &word[number.len()..]);
            }
            None => masked += word,
        }
    }
    masked
}

fn count(result: &serde_json::Value, name: &str) -> u64 {
    result["transactions"][name].as_u64().unwrap_or_else(|| panic!("no {name} in {result}"))
}
