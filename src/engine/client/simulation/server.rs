//! A model of one backend: PostgreSQL's rules for segments, blocks and prepared statements, with
//! errors and notices at random.

use std::collections::HashMap;

use rawbench_protocol::backend::take_cstr;
use rawbench_protocol::frontend::message;

/// What outlasts a connection.
#[derive(Debug, Default)]
pub struct Ledger {
    pub executed: Vec<u64>,
    pub committed: Vec<u64>,
    /// Errors other than those that a failed block gives.
    pub errors: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Sql {
    Begin,
    Commit,
    Rollback,
    Insert,
    Select,
    Lock,
}

impl Sql {
    fn of(text: &[u8]) -> Self {
        match &text.to_ascii_lowercase()[..4] {
            b"begi" => Self::Begin,
            b"comm" => Self::Commit,
            b"roll" => Self::Rollback,
            b"inse" => Self::Insert,
            b"sele" => Self::Select,
            b"lock" => Self::Lock,
            _ => panic!("unknown SQL: {}", text.escape_ascii()),
        }
    }
}

#[derive(Debug, Clone, Copy)]
struct Prepared {
    sql: Sql,
    result_type_changed: bool,
}

type ErrorCode = &'static str;
const IN_FAILED_BLOCK: ErrorCode = "25P02";

pub struct ModelBackend {
    rng: fastrand::Rng,
    error_rate: f64,
    /// The errors to choose from. Without a permanent one, statements stay valid too.
    codes: &'static [ErrorCode],
    pub input: Vec<u8>,
    /// The client sees output only once it is flushed.
    unflushed: Vec<u8>,
    pub output: Vec<u8>,
    statements: HashMap<Vec<u8>, Prepared>,
    portal: Option<(Sql, Option<u64>)>,
    /// As in ReadyForQuery.
    status: u8,
    skipping: bool,
    uncommitted: Vec<u64>,
}

impl ModelBackend {
    pub fn new(rng: fastrand::Rng, error_rate: f64, permanent_errors: bool) -> Self {
        Self {
            rng,
            error_rate,
            codes: &["40001", "40P01", "23505"][..2 + usize::from(permanent_errors)],
            input: Vec::new(),
            unflushed: Vec::new(),
            output: Vec::new(),
            statements: HashMap::new(),
            portal: None,
            status: b'I',
            skipping: false,
            uncommitted: Vec::new(),
        }
    }

    /// Handles the next message, if there is one.
    pub fn step(&mut self, ledger: &mut Ledger) {
        let Some(&[tag, ref length @ ..]) = self.input.first_chunk::<5>() else { return };
        let end = 1 + u32::from_be_bytes(*length) as usize;
        let body = self.input.drain(..end).skip(5).collect::<Vec<_>>();
        if self.skipping && tag != b'S' {
            return;
        }
        if let Err(code) = self.handle(tag, &body, ledger) {
            ledger.errors += usize::from(code != IN_FAILED_BLOCK);
            self.reply(b'E', format!("SERROR\0VERROR\0C{code}\0Mno\0\0").as_bytes());
            self.output.append(&mut self.unflushed);
            self.uncommitted.clear();
            self.skipping = true;
            if self.status == b'T' {
                self.status = b'E';
            }
        }
        if matches!(tag, b'S' | b'Q') {
            self.skipping = false;
            self.reply(b'Z', &[self.status]);
            self.output.append(&mut self.unflushed);
        }
    }

    /// What another session's DDL, or a pooler, does to one prepared statement.
    pub fn spoil_statement(&mut self) {
        let mut names: Vec<_> = self.statements.keys().filter(|name| !name.is_empty()).collect();
        names.sort();
        let Some(name) = self.rng.choice(names).cloned() else { return };
        match self.statements.get_mut(&name) {
            Some(prepared) if prepared.sql == Sql::Select => prepared.result_type_changed = true,
            _ => _ = self.statements.remove(&name),
        }
    }

    fn handle(&mut self, tag: u8, mut body: &[u8], ledger: &mut Ledger) -> Result<(), ErrorCode> {
        match tag {
            b'Q' => {
                let sql = self.admit(Sql::of(body))?;
                if sql == Sql::Select {
                    self.describe(sql);
                }
                self.execute(sql, number_in(body), ledger)?;
                return self.commit_implicit(ledger);
            }
            b'P' => self.parse(take_cstr(&mut body).unwrap(), Sql::of(body))?,
            b'B' => self.bind(&body[1..])?,
            b'D' => self.describe(self.portal.unwrap().0),
            b'E' => {
                let (sql, value) = self.portal.take().unwrap();
                self.execute(sql, value, ledger)?;
            }
            b'C' => {
                self.statements.remove(&body[1..body.len() - 1]);
                self.reply(b'3', b"");
            }
            b'S' => return self.commit_implicit(ledger),
            _ => panic!("unexpected message {}", tag as char),
        }
        Ok(())
    }

    fn admit(&self, sql: Sql) -> Result<Sql, ErrorCode> {
        let ends_block = matches!(sql, Sql::Commit | Sql::Rollback);
        if self.status == b'E' && !ends_block { Err(IN_FAILED_BLOCK) } else { Ok(sql) }
    }

    fn parse(&mut self, name: &[u8], sql: Sql) -> Result<(), ErrorCode> {
        if let Sql::Insert | Sql::Select = self.admit(sql)? {
            self.maybe_fail()?;
        }
        let old = self.statements.insert(name.into(), Prepared { sql, result_type_changed: false });
        assert!(old.is_none() || name.is_empty(), "a statement was prepared twice");
        self.reply(b'1', b"");
        Ok(())
    }

    fn bind(&mut self, mut body: &[u8]) -> Result<(), ErrorCode> {
        let prepared = *self.statements.get(take_cstr(&mut body).unwrap()).ok_or("26000")?;
        self.admit(prepared.sql)?;
        if prepared.result_type_changed {
            return Err("0A000");
        }
        // Two counts and a length come before the only parameter.
        self.portal = Some((prepared.sql, body.get(8..).and_then(number_in)));
        self.reply(b'2', b"");
        Ok(())
    }

    fn describe(&mut self, sql: Sql) {
        match sql {
            Sql::Select => self.reply(b'T', &[&b"\0\x01got\0"[..], &[0; 18]].concat()),
            _ => self.reply(b'n', b""),
        }
    }

    fn execute(
        &mut self,
        sql: Sql,
        value: Option<u64>,
        ledger: &mut Ledger,
    ) -> Result<(), ErrorCode> {
        let command_tag = match sql {
            Sql::Begin => {
                self.status = b'T';
                "BEGIN\0"
            }
            Sql::Commit if self.status != b'E' => {
                self.status = b'I';
                self.commit_implicit(ledger)?;
                "COMMIT\0"
            }
            Sql::Commit | Sql::Rollback => {
                self.status = b'I';
                self.uncommitted.clear();
                "ROLLBACK\0"
            }
            Sql::Insert => {
                ledger.executed.push(value.unwrap());
                self.uncommitted.push(value.unwrap());
                self.maybe_fail()?;
                "INSERT 0 1\0"
            }
            Sql::Select => {
                self.reply(b'D', b"\0\x01\0\0\0\x017");
                self.maybe_fail()?;
                "SELECT 1\0"
            }
            Sql::Lock => self.maybe_fail().map(|()| "LOCK TABLE\0")?,
        };
        self.reply(b'C', command_tag.as_bytes());
        Ok(())
    }

    /// Outside a block, commits what was written. That can fail, after its CommandComplete.
    fn commit_implicit(&mut self, ledger: &mut Ledger) -> Result<(), ErrorCode> {
        if self.status == b'I' && !self.uncommitted.is_empty() {
            self.maybe_fail()?;
            ledger.committed.append(&mut self.uncommitted);
        }
        Ok(())
    }

    fn maybe_fail(&mut self) -> Result<(), ErrorCode> {
        let code = self.codes[self.rng.usize(..self.codes.len())];
        if self.rng.f64() < self.error_rate { Err(code) } else { Ok(()) }
    }

    fn reply(&mut self, tag: u8, body: &[u8]) {
        if self.rng.u8(..20) == 0 {
            self.interject();
        }
        message(&mut self.unflushed, tag, |out| out.extend_from_slice(body));
    }

    /// Sends one of the messages that may come at any time.
    pub fn interject(&mut self) {
        let choices: [(u8, &[u8]); 3] = [
            (b'N', b"SNOTICE\0Mhello\0\0"),
            (b'S', b"TimeZone\0UTC\0"),
            (b'A', b"\0\0\0\x01c\0\0"),
        ];
        let (tag, body) = choices[self.rng.usize(..choices.len())];
        message(&mut self.unflushed, tag, |out| out.extend_from_slice(body));
        self.output.append(&mut self.unflushed);
    }

    pub fn send_fatal(&mut self) {
        self.reply(b'E', b"SFATAL\0VFATAL\0C57P01\0Mterminating\0\0");
        self.output.append(&mut self.unflushed);
    }
}

/// The first run of digits.
pub fn number_in(text: &[u8]) -> Option<u64> {
    let digits = text.split(|byte| !byte.is_ascii_digit()).find(|run| !run.is_empty())?;
    str::from_utf8(digits).ok()?.parse().ok()
}
