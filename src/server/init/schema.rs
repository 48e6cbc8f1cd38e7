//! The statements that define pgbench's tables.

use super::rows::{self, ACCOUNTS, BRANCHES, TELLERS};
use super::{InitPlan, PartitionMethod};

/// From here pgbench makes account ids bigint, a little before they outgrow an int.
const BIGINT_SCALE: u32 = 20_000;

const ALL_TABLES: &str = "pgbench_accounts, pgbench_branches, pgbench_history, pgbench_tellers";

pub fn drop_tables() -> String {
    format!("drop table if exists {ALL_TABLES}")
}

pub fn truncate_tables() -> String {
    format!("truncate table {ALL_TABLES}")
}

pub fn create_tables(plan: &InitPlan) -> [String; 4] {
    let aid = if plan.scale >= BIGINT_SCALE { "bigint" } else { "int" };
    let fillfactor = fillfactor(plan);
    // With partitions, pgbench leaves the other tables logged.
    let (persistence, accounts_storage) = match plan.partitions {
        0 => (persistence(plan), fillfactor.clone()),
        _ => ("", format!(" partition by {} (aid)", plan.partition_method)),
    };
    let tablespace = tablespace(" tablespace", plan.tablespace.as_deref());
    let history =
        format!("tid int, bid int, aid {aid}, delta int, mtime timestamp, filler char(22)");
    let accounts = format!("aid {aid} not null, bid int, abalance int, filler char(84)");
    [
        ("history", history.as_str(), ""),
        ("tellers", "tid int not null, bid int, tbalance int, filler char(84)", &fillfactor),
        ("accounts", &accounts, &accounts_storage),
        ("branches", "bid int not null, bbalance int, filler char(88)", &fillfactor),
    ]
    .map(|(name, columns, storage)| {
        format!("create{persistence} table pgbench_{name} ({columns}){storage}{tablespace}")
    })
}

pub fn create_partitions(plan: &InitPlan) -> impl Iterator<Item = String> {
    let count = plan.partitions;
    (1..=count).map(move |number| {
        let bounds = match plan.partition_method {
            PartitionMethod::Hash => format!("with (modulus {count}, remainder {})", number - 1),
            PartitionMethod::Range => {
                let ids = rows::slice(ACCOUNTS.rows(plan.scale), count, number - 1);
                let from = if number == 1 { "minvalue".into() } else { ids.start.to_string() };
                let to = if number == count { "maxvalue".into() } else { ids.end.to_string() };
                format!("from ({from}) to ({to})")
            }
        };
        format!(
            "create{} table pgbench_accounts_{number} partition of pgbench_accounts for values \
             {bounds}{}",
            persistence(plan),
            fillfactor(plan)
        )
    })
}

pub fn vacuum() -> [String; 4] {
    ["branches", "tellers", "accounts", "history"]
        .map(|name| format!("vacuum analyze pgbench_{name}"))
}

pub fn primary_keys(plan: &InitPlan) -> [String; 3] {
    let tablespace = tablespace(" using index tablespace", plan.index_tablespace.as_deref());
    [BRANCHES, TELLERS, ACCOUNTS].map(|table| {
        format!("alter table {} add primary key ({}){tablespace}", table.name, table.key)
    })
}

pub fn foreign_keys() -> [String; 5] {
    [
        (TELLERS.name, BRANCHES),
        (ACCOUNTS.name, BRANCHES),
        ("pgbench_history", BRANCHES),
        ("pgbench_history", TELLERS),
        ("pgbench_history", ACCOUNTS),
    ]
    .map(|(from, rows::PgbenchTable { name: to, key, .. })| {
        format!("alter table {from} add constraint {from}_{key}_fkey foreign key ({key}) references {to}")
    })
}

fn persistence(plan: &InitPlan) -> &'static str {
    if plan.unlogged { " unlogged" } else { "" }
}

fn fillfactor(plan: &InitPlan) -> String {
    format!(" with (fillfactor={})", plan.fillfactor)
}

fn tablespace(keywords: &str, name: Option<&str>) -> String {
    name.map(|name| format!("{keywords} \"{}\"", name.replace('"', "\"\""))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn account_ids_widen_at_scale_20000() {
        let bigints =
            |scale| create_tables(&InitPlan::new(scale)).concat().matches("aid bigint").count();
        assert_eq!((bigints(19_999), bigints(20_000)), (0, 2));
    }
}
