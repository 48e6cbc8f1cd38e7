//! Parses an expression by precedence climbing.

use super::function::{Arity, Function};
use super::lexer::{self, ExprToken};
use super::node::Node;
use super::operator::Operator;
use super::tree::{Callee, Tree};
use crate::script::error::Mistake;
use crate::script::generator::Generator;
use crate::script::line::MetaLine;
use crate::script::names::continues_name;
use crate::script::scope::Scope;
use crate::script::value::Value;

/// Parsing, evaluating and dropping all recurse this deep at most, which fits a 2 MB stack even
/// without optimisation.
const MAX_NESTING: usize = 200;

/// How tightly operators bind, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    Bits,
    Sum,
    Product,
    Sign,
}

fn infix(symbol: &str) -> Option<(Level, Operator)> {
    Some(match symbol {
        "or" => (Level::Or, Operator::Or),
        "and" => (Level::And, Operator::And),
        "is" | "isnull" => (Level::Is, Operator::Is),
        "notnull" => (Level::Is, Operator::IsNot),
        "=" => (Level::Comparison, Operator::Equal),
        "<>" | "!=" => (Level::Comparison, Operator::NotEqual),
        "<" | ">" => (Level::Comparison, Operator::Less),
        "<=" | ">=" => (Level::Comparison, Operator::LessOrEqual),
        "&" => (Level::Bits, Operator::BitAnd),
        "|" => (Level::Bits, Operator::BitOr),
        "#" => (Level::Bits, Operator::BitXor),
        "<<" => (Level::Bits, Operator::ShiftLeft),
        ">>" => (Level::Bits, Operator::ShiftRight),
        "+" => (Level::Sum, Operator::Add),
        "-" => (Level::Sum, Operator::Subtract),
        "*" => (Level::Product, Operator::Multiply),
        "/" => (Level::Product, Operator::Divide),
        "%" => (Level::Product, Operator::Modulo),
        _ => return None,
    })
}

/// Parses the rest of `line`.
pub(super) fn parse(line: &mut MetaLine, scope: &mut Scope) -> Result<Node, Mistake> {
    let (offset, token) = lexer::next(line)?;
    let mut parser = ExprParser { line, scope, offset, token, depth: 0 };
    let tree = parser.expression(Level::Lowest)?;
    if parser.token == ExprToken::End { Ok(tree.node) } else { Err(parser.syntax_error()) }
}

struct ExprParser<'p, 'a, 's> {
    line: &'p mut MetaLine<'a>,
    scope: &'p mut Scope<'s>,
    /// The next token, and where it starts.
    token: ExprToken<'a>,
    offset: usize,
    depth: usize,
}

impl ExprParser<'_, '_, '_> {
    /// An operand and the operators after it that bind tighter than `floor`.
    fn expression(&mut self, floor: Level) -> Result<Tree, Mistake> {
        self.depth += 1;
        self.check_nesting(self.depth)?;
        let mut tree = self.operand()?;
        while let Some((symbol, level, operator)) = self.infix_above(floor) {
            self.advance()?;
            tree = match level {
                Level::Is => self.test(tree, symbol, operator)?,
                _ => self.operation(tree, symbol, level, operator)?,
            };
            self.check_nesting(tree.height)?;
        }
        self.depth -= 1;
        Ok(tree)
    }

    fn infix_above(&self, floor: Level) -> Option<(&'static str, Level, Operator)> {
        let ExprToken::Symbol(symbol) = self.token else { return None };
        let (level, operator) = infix(symbol)?;
        (level > floor).then_some((symbol, level, operator))
    }

    fn operation(
        &mut self,
        left: Tree,
        symbol: &str,
        level: Level,
        operator: Operator,
    ) -> Result<Tree, Mistake> {
        let right = self.expression(level)?;
        if level == Level::Comparison && self.infix_above(Level::Is).is_some() {
            return Err(self.syntax_error());
        }
        // pgbench evaluates the right side of these first, which orders their random draws.
        let swapped = matches!(symbol, ">" | ">=");
        Ok(if swapped { right.link(operator, left) } else { left.link(operator, right) })
    }

    /// What follows `IS`, `ISNULL` or `NOTNULL`.
    fn test(&mut self, left: Tree, symbol: &str, operator: Operator) -> Result<Tree, Mistake> {
        if symbol != "is" {
            return Ok(left.link(operator, Value::Null.into()));
        }
        let operator = if self.accept("not")? { Operator::IsNot } else { Operator::Is };
        Ok(left.link(operator, self.keyword_constant()?))
    }

    fn operand(&mut self) -> Result<Tree, Mistake> {
        match self.token {
            ExprToken::Number(value) => self.advance().map(|()| value.into()),
            ExprToken::Variable(name) => self.advance().map(|()| self.variable(name)),
            ExprToken::Text(inside) => self.advance().map(|()| Tree::text(inside)),
            ExprToken::Function(name) if name.eq_ignore_ascii_case(b"rows") => self.row_count(),
            ExprToken::Function(name) => self.call(name),
            ExprToken::Symbol("(") => self.parenthesized(),
            ExprToken::Symbol("case") => self.case(),
            ExprToken::Symbol(symbol @ ("+" | "-" | "~" | "not")) => self.prefixed(symbol),
            _ => self.keyword_constant(),
        }
    }

    fn keyword_constant(&mut self) -> Result<Tree, Mistake> {
        let value = match self.token {
            ExprToken::Symbol("null") => Value::Null,
            ExprToken::Symbol("true") => true.into(),
            ExprToken::Symbol("false") => false.into(),
            _ => return Err(self.syntax_error()),
        };
        self.advance().map(|()| value.into())
    }

    fn variable(&mut self, name: &[u8]) -> Tree {
        Tree { node: Node::Variable(self.scope.variable(name)), height: 0 }
    }

    fn parenthesized(&mut self) -> Result<Tree, Mistake> {
        self.advance()?;
        let tree = self.expression(Level::Lowest)?;
        self.expect(")").map(|()| tree)
    }

    fn prefixed(&mut self, symbol: &str) -> Result<Tree, Mistake> {
        self.advance()?;
        let (level, apply): (Level, fn(Tree) -> Tree) = match symbol {
            "-" if self.token == ExprToken::MinMagnitude => {
                return self.advance().map(|()| Value::Int(i64::MIN).into());
            }
            "-" => (Level::Sign, |x| Tree::from(Value::Int(0)).link(Operator::Subtract, x)),
            "~" => (Level::Bits, |x| Tree::from(Value::Int(!0)).link(Operator::BitXor, x)),
            "not" => (Level::Not, |x| Tree::call(Callee::Function(Function::Not), vec![x])),
            _ => (Level::Sign, |x| x),
        };
        self.expression(level).map(apply)
    }

    fn call(&mut self, name: &[u8]) -> Result<Tree, Mistake> {
        let offset = self.offset;
        let mistake = |message| Mistake::quoting(offset, message, name);
        let (callee, arity) =
            self.callee(name).ok_or_else(|| mistake("unexpected function name"))?;
        let mut arguments = self.arguments()?;
        match (arity, arguments.len()) {
            (Arity::AtLeastOne, 0) => return Err(mistake("at least one argument expected")),
            (Arity::AtLeastOne, _) => {}
            (Arity::Exactly(wanted), given) if given == wanted => {}
            (Arity::Seeded(wanted), given) if given == wanted + 1 => {}
            (Arity::Seeded(wanted), given) if given == wanted => {
                arguments.push(self.variable(b"default_seed"));
            }
            _ => return Err(mistake("unexpected number of arguments")),
        }
        Ok(Tree::call(callee, arguments))
    }

    fn callee(&mut self, name: &[u8]) -> Option<(Callee, Arity)> {
        if name.eq_ignore_ascii_case(b"debug") {
            return Some((Callee::Debug, Arity::Exactly(1)));
        }
        if let Some((generator, count)) = Generator::find(name) {
            self.scope.names.clock_is_read |= generator == Generator::UuidV7;
            return Some((Callee::Generator(generator), Arity::Exactly(count)));
        }
        let (function, arity) = Function::find(name)?;
        let is_mild = function == Function::Zipfian && self.scope.extensions.mild_zipfian;
        Some((Callee::Function(if is_mild { Function::MildZipfian } else { function }), arity))
    }

    /// `rows(NAME)`, which is a constant.
    fn row_count(&mut self) -> Result<Tree, Mistake> {
        self.advance()?;
        let name = self.line.skip_blanks();
        let (offset, length) =
            (self.line.offset(), name.iter().take_while(|&&byte| continues_name(byte)).count());
        if self.token != ExprToken::Symbol("(") || length == 0 {
            return Err(Mistake::new(self.offset, "rows() takes the name of a data set"));
        }
        let set = self.scope.data_set(self.line.take(length), offset)?;
        self.advance()?;
        self.expect(")").map(|()| Value::Int(set.row_count() as i64).into())
    }

    fn arguments(&mut self) -> Result<Vec<Tree>, Mistake> {
        self.advance()?;
        self.expect("(")?;
        let mut arguments = Vec::new();
        while !self.accept(")")? {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.expression(Level::Lowest)?);
        }
        Ok(arguments)
    }

    fn case(&mut self) -> Result<Tree, Mistake> {
        self.advance()?;
        let mut branches = Vec::new();
        while branches.is_empty() || self.token == ExprToken::Symbol("when") {
            branches.push((self.clause("when")?, self.clause("then")?));
        }
        let has_else = self.token == ExprToken::Symbol("else");
        let otherwise = if has_else { self.clause("else")? } else { Value::Null.into() };
        self.expect("end").map(|()| Tree::case(branches, otherwise))
    }

    fn clause(&mut self, keyword: &'static str) -> Result<Tree, Mistake> {
        self.expect(keyword)?;
        self.expression(Level::Lowest)
    }

    fn advance(&mut self) -> Result<(), Mistake> {
        (self.offset, self.token) = lexer::next(self.line)?;
        Ok(())
    }

    fn accept(&mut self, symbol: &'static str) -> Result<bool, Mistake> {
        if self.token == ExprToken::Symbol(symbol) {
            self.advance().map(|()| true)
        } else {
            Ok(false)
        }
    }

    fn expect(&mut self, symbol: &'static str) -> Result<(), Mistake> {
        if self.accept(symbol)? { Ok(()) } else { Err(self.syntax_error()) }
    }

    fn check_nesting(&self, levels: usize) -> Result<(), Mistake> {
        if levels <= MAX_NESTING {
            return Ok(());
        }
        Err(Mistake::new(self.offset, format!("expression nested over {MAX_NESTING} levels deep")))
    }

    fn syntax_error(&self) -> Mistake {
        Mistake::new(self.offset, "syntax error")
    }
}
