//! The scripts that ship with the program.

use super::error::ScriptError;

/// A script chosen with `-b`.
#[derive(Debug, PartialEq, Eq)]
pub struct Builtin {
    pub name: &'static str,
    /// What reports call it.
    pub label: &'static str,
    pub text: &'static str,
    pub in_pgbench: bool,
    /// Positive integers that the script takes from `-D`, each with its default.
    pub parameters: &'static [(&'static str, &'static str)],
}

impl Builtin {
    pub const ALL: &[Builtin] = &[
        Builtin {
            name: "tpcb-like",
            label: "<builtin: TPC-B (sort of)>",
            text: TPCB_LIKE,
            in_pgbench: true,
            parameters: &[],
        },
        Builtin {
            name: "simple-update",
            label: "<builtin: simple update>",
            text: SIMPLE_UPDATE,
            in_pgbench: true,
            parameters: &[],
        },
        Builtin {
            name: "select-only",
            label: "<builtin: select only>",
            text: SELECT_ONLY,
            in_pgbench: true,
            parameters: &[],
        },
        Builtin {
            name: "range-scan",
            label: "<builtin: range scan>",
            text: RANGE_SCAN,
            in_pgbench: false,
            parameters: &[("rows", "100")],
        },
    ];

    /// The one built-in whose name starts with `prefix`.
    pub fn find(prefix: &str) -> Result<&'static Builtin, ScriptError> {
        let found: Vec<_> = Self::ALL.iter().filter(|b| b.name.starts_with(prefix)).collect();
        match found[..] {
            [builtin] => Ok(builtin),
            [] => Err(ScriptError::UnknownBuiltin {
                name: prefix.to_owned(),
                choices: names(Self::ALL),
            }),
            _ => Err(ScriptError::AmbiguousBuiltin {
                prefix: prefix.to_owned(),
                count: found.len(),
                choices: names(found),
            }),
        }
    }
}

fn names<'a>(builtins: impl IntoIterator<Item = &'a Builtin>) -> String {
    builtins.into_iter().map(|builtin| builtin.name).collect::<Vec<_>>().join(", ")
}

const TPCB_LIKE: &str = r"\set aid random(1, 100000 * :scale)
\set bid random(1, 1 * :scale)
\set tid random(1, 10 * :scale)
\set delta random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid;
INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (:tid, :bid, :aid, :delta, CURRENT_TIMESTAMP);
END;
";

const SIMPLE_UPDATE: &str = r"\set aid random(1, 100000 * :scale)
\set bid random(1, 1 * :scale)
\set tid random(1, 10 * :scale)
\set delta random(-5000, 5000)
BEGIN;
UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (:tid, :bid, :aid, :delta, CURRENT_TIMESTAMP);
END;
";

const SELECT_ONLY: &str = r"\set aid random(1, 100000 * :scale)
SELECT abalance FROM pgbench_accounts WHERE aid = :aid;
";

const RANGE_SCAN: &str = r"\set range_rows least(:rows, 100000 * :scale)
\set first_aid random(1, 100000 * :scale - :range_rows + 1)
\set last_aid :first_aid + :range_rows - 1
SELECT aid, abalance FROM pgbench_accounts WHERE aid BETWEEN :first_aid AND :last_aid;
";
