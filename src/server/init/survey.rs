//! What a set-up file expects of a new cluster.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Read};

/// Longer lines are data, and are looked at in pieces.
const LINE_MAX: u64 = 1 << 16;
const PG_DUMP_HEADER: &str = "-- PostgreSQL database dump";
const PGBENCH_TABLES: [&str; 4] =
    ["pgbench_accounts", "pgbench_branches", "pgbench_history", "pgbench_tellers"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Survey {
    pub names_pgbench_tables: bool,
    pub creates_pgbench_tables: bool,
    /// The owners and grantees in a pg_dump, as SQL identifiers. It does not create them.
    pub roles: BTreeSet<String>,
    creates_roles: bool,
}

impl Survey {
    /// Adds one file's text.
    pub fn read(&mut self, mut text: impl BufRead) -> io::Result<()> {
        let (mut bytes, mut is_dump, mut is_in_copy) = (Vec::new(), false, false);
        while text.by_ref().take(LINE_MAX).read_until(b'\n', &mut bytes)? > 0 {
            if is_in_copy {
                is_in_copy = bytes.trim_ascii_end() != b"\\.";
            } else {
                let line = String::from_utf8_lossy(bytes.trim_ascii());
                is_dump |= line == PG_DUMP_HEADER;
                is_in_copy = line.starts_with("COPY ") && line.ends_with(" FROM stdin;");
                self.roles.extend(role_in(&line).filter(|_| is_dump).map(String::from));
                self.read_words(&line.to_ascii_lowercase());
            }
            bytes.clear();
        }
        // Whoever creates some roles has seen to them all, and would find ours in the way.
        self.roles.retain(|_| !self.creates_roles);
        Ok(())
    }

    fn read_words(&mut self, line: &str) {
        let sql = line.split("--").next().unwrap_or_default();
        let words = sql.split(|it: char| !it.is_alphanumeric() && it != '_');
        let noise = ["", "unlogged", "if", "not", "exists", "public"];
        let mut before = ["", ""];
        for word in words.filter(|word| !noise.contains(word)) {
            if PGBENCH_TABLES.contains(&word) {
                self.names_pgbench_tables = true;
                self.creates_pgbench_tables |= before == ["create", "table"];
            }
            self.creates_roles |=
                before == ["create", "role"] || before == ["create", "user"] && word != "mapping";
            before = [before[1], word];
        }
    }
}

/// pg_dump writes each of these statements on one line.
fn role_in(line: &str) -> Option<&str> {
    let statement = line.strip_suffix(';')?.trim_end_matches(" WITH GRANT OPTION");
    let (_, role) = match statement.split(' ').next()? {
        "ALTER" if statement.contains(" OWNER TO ") => statement.rsplit_once(" OWNER TO "),
        "ALTER" if !statement.starts_with("ALTER DEFAULT PRIVILEGES ") => None,
        "ALTER" | "GRANT" | "REVOKE" => {
            statement.rsplit_once(" TO ").or(statement.rsplit_once(" FROM "))
        }
        _ => None,
    }?;
    let is_plain = role.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let quoted = role.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    (is_plain || quoted.is_some_and(|name| !name.replace("\"\"", "").contains('"'))).then_some(role)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(text: &str) -> Survey {
        let mut survey = Survey::default();
        survey.read(text.as_bytes()).unwrap();
        survey
    }

    #[test]
    fn finds_the_roles_of_a_dump_but_not_in_its_data() {
        let dump = "-- PostgreSQL database dump\r\nALTER TABLE t OWNER TO \"Shop Owner\";\n\
                    COPY t (a) FROM stdin;\nGRANT x TO data;\n\\.\n\
                    GRANT SELECT ON TABLE t TO reader WITH GRANT OPTION;\nGRANT ALL ON t TO PUBLIC;";
        assert_eq!(Vec::from_iter(survey(dump).roles), ["\"Shop Owner\"", "reader"]);
        assert!(survey(&format!("create role reader;\n{dump}")).roles.is_empty());
    }

    #[test]
    fn tells_using_pgbenchs_tables_from_creating_them() {
        for (sql, names, creates) in [
            ("-- unlike pgbench_accounts", false, false),
            ("create table mine as table pgbench_accounts", true, false),
            ("CREATE UNLOGGED TABLE public.pgbench_accounts (", true, true),
        ] {
            let found = survey(sql);
            assert_eq!(
                (found.names_pgbench_tables, found.creates_pgbench_tables),
                (names, creates)
            );
        }
    }
}
