//! The rows of pgbench's tables, as COPY data or as a query.

use std::ops::Range;

#[derive(Debug, Clone, Copy)]
pub struct PgbenchTable {
    pub name: &'static str,
    pub key: &'static str,
    per_branch: u64,
    /// An empty `char(n)` is padded to its width, and a NULL takes no room.
    is_filled: bool,
}

pub const BRANCHES: PgbenchTable =
    PgbenchTable { name: "pgbench_branches", key: "bid", per_branch: 1, is_filled: false };
pub const TELLERS: PgbenchTable =
    PgbenchTable { name: "pgbench_tellers", key: "tid", per_branch: 10, is_filled: false };
pub const ACCOUNTS: PgbenchTable =
    PgbenchTable { name: "pgbench_accounts", key: "aid", per_branch: 100_000, is_filled: true };

impl PgbenchTable {
    pub fn rows(self, scale: u32) -> u64 {
        self.per_branch * u64::from(scale)
    }

    /// Appends the rows with these ids in COPY's text format.
    pub fn write_copy(self, ids: Range<u64>, out: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        let rest: &[u8] = if self.is_filled { b"\t0\t\n" } else { b"\t0\t\\N\n" };
        for id in ids {
            out.extend_from_slice(digits.format(id).as_bytes());
            if self.refers_to_branch() {
                out.push(b'\t');
                out.extend_from_slice(digits.format((id - 1) / self.per_branch + 1).as_bytes());
            }
            out.extend_from_slice(rest);
        }
    }

    /// The statement with which the server makes the same rows.
    pub fn insert(self, ids: Range<u64>) -> String {
        let branch = match self.refers_to_branch() {
            true => format!("(id - 1) / {} + 1, ", self.per_branch),
            false => String::new(),
        };
        let filler = if self.is_filled { ", ''" } else { "" };
        let (name, first, last) = (self.name, ids.start, ids.end - 1);
        format!(
            "insert into {name} select id, {branch}0{filler} from generate_series({first}, {last}) as id"
        )
    }

    fn refers_to_branch(self) -> bool {
        self.key != BRANCHES.key
    }
}

/// The ids of range partition `index` (from 0) of `count`. The last ones may lie beyond `rows`.
pub fn slice(rows: u64, count: u32, index: u32) -> Range<u64> {
    let width = rows.div_ceil(count.into());
    let start = u64::from(index) * width + 1;
    start..start + width
}
