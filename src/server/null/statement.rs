//! The replies to a statement, worked out once from its keywords.

use rawbench_protocol::backend::tag;

use super::reply;
use super::sql::{SqlWord, Tokens};

/// PostgreSQL cuts names to this length.
pub const NAME_LEN_MAX: usize = 63;

/// What executing a statement does to the session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Effect {
    #[default]
    Work,
    /// What pgbench asks before a run. It is no transaction, so that the counts of client and
    /// server are equal.
    Setup,
    Begin,
    /// COMMIT, ROLLBACK and their like; `chain` opens the next block at once.
    End {
        chain: bool,
    },
    RollbackToSavepoint,
    CopyIn,
}

#[derive(Debug, Default)]
pub struct NullStatement {
    pub effect: Effect,
    pub parameters: u16,
    /// RowDescription; empty if there are no rows.
    pub description: Vec<u8>,
    /// Everything that executing it sends.
    pub result: Vec<u8>,
}

impl NullStatement {
    /// Becomes the first statement of `sql`, and returns the rest. The buffers are reused, so
    /// the simple and extended query modes allocate nothing either.
    pub fn load<'a>(&mut self, sql: &'a [u8], scale: u32) -> &'a [u8] {
        let mut tokens = Tokens::new(sql);
        let outline = StatementShape::read(&mut tokens);
        self.parameters = outline.parameters;
        self.description.clear();
        self.result.clear();
        self.effect = self.answer(&outline, scale);
        tokens.rest()
    }

    pub fn is_empty(&self) -> bool {
        self.result.first() == Some(&tag::EMPTY_QUERY_RESPONSE)
    }

    fn answer(&mut self, outline: &StatementShape<'_>, scale: u32) -> Effect {
        let [first, second, third] = outline.first_words;
        let mut buffer = [0; NAME_LEN_MAX];
        let is = |word, keyword| SqlWord::Word(word).is(keyword);
        let end = Effect::End { chain: outline.has_chain };
        let (tag, effect): (&[&[u8]], _) = match lower_case(first, &mut buffer) {
            b"" => {
                reply::bare(&mut self.result, tag::EMPTY_QUERY_RESPONSE);
                return Effect::Work;
            }
            b"select" | b"with" | b"values" | b"table" => {
                (&[b"SELECT 1"], self.row(outline, scale))
            }
            b"show" => (&[first], self.row(outline, scale)),
            b"insert" => (&[b"INSERT 0 1"], Effect::Work),
            b"update" | b"delete" | b"merge" => (&[first, b"1"], Effect::Work),
            b"begin" => (&[first], Effect::Begin),
            b"start" => (&[b"START TRANSACTION"], Effect::Begin),
            b"commit" | b"rollback" if is(second, "prepared") => (&[first, second], Effect::Work),
            b"rollback" if is(second, "to") || is(third, "to") => {
                (&[first], Effect::RollbackToSavepoint)
            }
            b"commit" | b"end" => (&[b"COMMIT"], end),
            b"rollback" | b"abort" => (&[b"ROLLBACK"], end),
            b"prepare" if is(second, "transaction") => (&[first, second], end),
            b"copy" if outline.has_stdin => {
                reply::copy_in_response(&mut self.result);
                return Effect::CopyIn;
            }
            b"copy" | b"fetch" | b"move" => (&[first, b"0"], Effect::Work),
            b"vacuum" => (&[first], Effect::Setup),
            b"truncate" if is(second, "pgbench_history") => (&[first, b"TABLE"], Effect::Setup),
            b"truncate" | b"lock" => (&[first, b"TABLE"], Effect::Work),
            b"create" | b"alter" | b"drop" => (&[first, outline.object], Effect::Work),
            _ => (&[first], Effect::Work),
        };
        reply::command_complete(&mut self.result, tag);
        effect
    }

    fn row(&mut self, outline: &StatementShape<'_>, scale: u32) -> Effect {
        if outline.has_partstrat {
            // The position in the search path, the partitioning method and the partitions.
            reply::row_description(&mut self.description, &[b"n", b"partstrat", b"count"]);
            reply::data_row(&mut self.result, &[Some("1"), None, Some("0")]);
            return Effect::Setup;
        }
        let mut buffer = [0; NAME_LEN_MAX];
        let name = match outline.alias.or(outline.implicit_name) {
            Some(SqlWord::QuotedName(name)) => &name[..name.len().min(NAME_LEN_MAX)],
            Some(SqlWord::Word(name)) => lower_case(name, &mut buffer),
            _ => b"?column?",
        };
        reply::row_description(&mut self.description, &[name]);
        if SqlWord::Word(outline.first_words[1]).is("count") && outline.ends_with_branches {
            reply::data_row(&mut self.result, &[Some(itoa::Buffer::new().format(scale))]);
            return Effect::Setup;
        }
        // Not 0, which a script might divide by or use as an upper bound.
        reply::data_row(&mut self.result, &[Some("1")]);
        Effect::Work
    }
}

fn lower_case<'a>(word: &[u8], buffer: &'a mut [u8; NAME_LEN_MAX]) -> &'a [u8] {
    let len = word.len().min(NAME_LEN_MAX);
    buffer[..len].copy_from_slice(&word[..len]);
    buffer[..len].make_ascii_lowercase();
    &buffer[..len]
}

/// What one pass over a statement finds.
#[derive(Debug, Default)]
struct StatementShape<'a> {
    /// Empty where the statement is shorter.
    first_words: [&'a [u8]; 3],
    /// The `TABLE` of `CREATE UNLOGGED TABLE`.
    object: &'a [u8],
    /// The last `AS name` of the outer select list.
    alias: Option<SqlWord<'a>>,
    /// The last column or function that the outer select list names.
    implicit_name: Option<SqlWord<'a>>,
    parameters: u16,
    has_chain: bool,
    has_stdin: bool,
    has_partstrat: bool,
    ends_with_branches: bool,
}

impl<'a> StatementShape<'a> {
    fn read(tokens: &mut Tokens<'a>) -> Self {
        let mut outline = Self::default();
        let (mut depth, mut words, mut in_select_list) = (0_i32, 0, false);
        let mut previous = SqlWord::String;
        for token in tokens {
            match token {
                SqlWord::Punctuation(b'(') => depth += 1,
                SqlWord::Punctuation(b')') => depth -= 1,
                SqlWord::Parameter(digits) => {
                    let number = str::from_utf8(digits).ok().and_then(|text| text.parse().ok());
                    outline.parameters = outline.parameters.max(number.unwrap_or(0));
                }
                SqlWord::Word(word) => {
                    outline.note_word(words, word, previous);
                    words += 1;
                }
                _ => {}
            }
            if depth == 0 && (token.is("select") || token.is("show")) {
                in_select_list = true;
            } else if depth == 0 && (token.is("from") || token.is("where")) {
                in_select_list = false;
            } else if depth == 0 && in_select_list {
                outline.note_selected(token, previous);
            }
            previous = token;
        }
        outline.ends_with_branches = previous.is("pgbench_branches");
        outline
    }

    fn note_word(&mut self, index: usize, word: &'a [u8], previous: SqlWord<'_>) {
        const MODIFIERS: [&str; 6] = ["or", "replace", "temp", "temporary", "unique", "unlogged"];
        let token = SqlWord::Word(word);
        let word = &word[..word.len().min(NAME_LEN_MAX)];
        if let Some(slot) = self.first_words.get_mut(index) {
            *slot = word;
        }
        if index > 0 && self.object.is_empty() && !MODIFIERS.iter().any(|name| token.is(name)) {
            self.object = word;
        }
        self.has_chain |= token.is("chain") && previous.is("and");
        self.has_stdin |= token.is("stdin");
        self.has_partstrat |= token.is("partstrat");
    }

    fn note_selected(&mut self, token: SqlWord<'a>, previous: SqlWord<'_>) {
        match token {
            SqlWord::Word([b'0'..=b'9', ..]) => {}
            SqlWord::Word(_) | SqlWord::QuotedName(_) if previous.is("as") => {
                self.alias = Some(token)
            }
            // A cast keeps the name of what it converts.
            _ if previous == SqlWord::Punctuation(b':') && self.implicit_name.is_some() => {}
            SqlWord::Word(_) | SqlWord::QuotedName(_) => self.implicit_name = Some(token),
            _ => {}
        }
    }
}
