//! What kind of SQL a set-up file holds.

use std::io::{self, BufRead, Read};

/// Longer lines are data, and are looked at in pieces.
const LINE_MAX: u64 = 1 << 16;
pub(super) const END_OF_COPY: &[u8] = b"\\.";
const PG_DUMP_HEADER: &[u8] = b"-- PostgreSQL database dump";
const PG_DUMPALL_HEADER: &[u8] = b"-- PostgreSQL database cluster dump";
const PGBENCH_TABLES: [&str; 4] =
    ["pgbench_accounts", "pgbench_branches", "pgbench_history", "pgbench_tellers"];

/// A line with its ending, or a piece of a long one.
#[derive(Debug, Clone, Copy)]
pub(super) enum Line<'a> {
    Sql(&'a [u8]),
    /// A row for a COPY, as pg_dump writes it.
    Data(&'a [u8]),
}

pub(super) fn for_each_line(
    mut text: impl BufRead,
    mut each: impl FnMut(Line<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let (mut bytes, mut is_in_copy) = (Vec::new(), false);
    while text.by_ref().take(LINE_MAX).read_until(b'\n', &mut bytes)? > 0 {
        let line = bytes.trim_ascii_end();
        if is_in_copy && line != END_OF_COPY {
            each(Line::Data(&bytes))?;
        } else {
            is_in_copy = line.starts_with(b"COPY ") && line.ends_with(b" FROM stdin;");
            each(Line::Sql(&bytes))?;
        }
        bytes.clear();
    }
    Ok(())
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Survey {
    pub names_pgbench_tables: bool,
    pub creates_pgbench_tables: bool,
    /// Whether it creates or grants a role, or runs SQL that is not to be seen here.
    pub may_provide_roles: bool,
    /// The lines in which pg_dumpall creates a role, or either program a database.
    pub creations: Vec<Vec<u8>>,
    /// Whether the last line ends a COPY but has no line ending, which the server refuses.
    pub ends_in_bare_marker: bool,
    /// Whether the last word so far is `create` or `alter`.
    ends_in_create_or_alter: bool,
    is_from_pg_dump: bool,
    is_from_pg_dumpall: bool,
}

impl Survey {
    pub fn of(text: impl BufRead) -> io::Result<Self> {
        let mut survey = Self::default();
        for_each_line(text, |line| {
            if let Line::Sql(sql) = line {
                survey.ends_in_bare_marker = sql == END_OF_COPY;
                survey.read(sql.trim_ascii_end());
            }
            Ok(())
        })?;
        Ok(survey)
    }

    pub fn is_dump(&self) -> bool {
        self.is_from_pg_dump || self.is_from_pg_dumpall
    }

    /// Such a dump names roles, but does not create them.
    pub fn is_dump_of_one_database(&self) -> bool {
        self.is_from_pg_dump && !self.is_from_pg_dumpall
    }

    fn read(&mut self, line: &[u8]) {
        self.is_from_pg_dump |= line == PG_DUMP_HEADER;
        self.is_from_pg_dumpall |= line == PG_DUMPALL_HEADER;
        if self.is_from_pg_dumpall && line.starts_with(b"CREATE ROLE ")
            || self.is_dump() && line.starts_with(b"CREATE DATABASE ")
        {
            self.creations.push(line.into());
        }
        let line = String::from_utf8_lossy(line).to_ascii_lowercase();
        let sql = line.split("--").next().unwrap_or_default();
        let words = sql.split(|it: char| !it.is_alphanumeric() && !"_.\"".contains(it));
        // Of a qualified name, only the last part counts.
        let words = words.filter_map(|word| Some(word.rsplit('.').next()?.trim_matches('"')));
        let noise = ["", "unlogged", "if", "not", "exists"];
        let grants_role = |statement: &str| {
            let has = |wanted| statement.split_whitespace().any(|word| word == wanted);
            has("grant") && !has("on")
        };
        self.may_provide_roles |= sql.split([';', '\'', '$']).any(grants_role)
            || ["\\i", "\\!", "\\gexec"].iter().any(|command| sql.contains(command));
        let mut before = ["", ""];
        for word in words.filter(|word| !noise.contains(word)) {
            self.may_provide_roles |=
                self.ends_in_create_or_alter && ["role", "user", "group"].contains(&word);
            self.ends_in_create_or_alter = word == "create" || word == "alter";
            if PGBENCH_TABLES.contains(&word) {
                self.names_pgbench_tables = true;
                self.creates_pgbench_tables |= before == ["create", "table"];
            }
            before = [before[1], word];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_whether_a_file_may_provide_roles() {
        let may = |sql: &str| Survey::of(sql.as_bytes()).unwrap().may_provide_roles;
        let doing = ["CREATE\r\n USER a;", "do $$ begin create role a; end $$", "grant a to b"];
        assert!(doing.into_iter().chain(["\\ir roles.sql"]).all(may));
        assert!(may("grant a to b; grant all on t to a;") && may("alter role a rename to b"));
        assert!(!may("-- create role a\ncreate table t (\nrole text);\ngrant all on t to a;"));
    }

    #[test]
    fn tells_using_pgbenchs_tables_from_creating_them() {
        for (sql, names, creates) in [
            ("-- unlike pgbench_accounts", false, false),
            ("COPY t (a) FROM stdin;\r\npgbench_accounts\r\n\\.\r\n", false, false),
            ("create table mine as table pgbench_accounts", true, false),
            ("CREATE UNLOGGED TABLE public.pgbench_accounts (", true, true),
            ("CREATE TABLE \"bench\".\"pgbench_accounts\" (", true, true),
        ] {
            let found = Survey::of(sql.as_bytes()).unwrap();
            assert_eq!(
                (found.names_pgbench_tables, found.creates_pgbench_tables),
                (names, creates),
                "{sql}"
            );
        }
    }
}
