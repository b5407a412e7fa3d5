//! Tokens in, a syntax tree with spans out. Names get their meaning later, in `resolve`.

use std::ops::Range;

use super::lex::{TextError, Token, tokens};
use super::{Binary, Unary};

/// Bounds the recursion here and in everything that walks the tree.
const DEEPEST_NESTING: usize = 100;

#[derive(Clone, Debug)]
pub struct Syntax {
    pub span: Range<usize>,
    pub(super) form: Form,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Number(f64),
    Name(String),
    Call(String, Vec<Syntax>),
    /// A time derivative.
    Prime(Box<Syntax>),
    Unary(Unary, Box<Syntax>),
    /// Operators applied from left to right. A flat list keeps long sums shallow.
    Chain(Box<Syntax>, Vec<(Binary, Syntax)>),
    /// `a < b <= c`, with the marks as typed.
    Comparison(Box<Syntax>, Vec<(&'static str, Syntax)>),
}

pub fn parse(text: &str) -> Result<Syntax, TextError> {
    let mut parser = Parser { text, tokens: tokens(text)?, next: 0, depth: 0 };
    let syntax = parser.expression()?;
    match parser.peek() {
        Token::End => Ok(syntax),
        Token::Mark(")") => Err(parser.error("this `)` closes nothing")),
        Token::Mark(",") => Err(parser.error("unexpected `,`: decimals are written with a point")),
        _ => Err(parser.unexpected("an operator")),
    }
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
    depth: usize,
}

type Parsed = Result<Syntax, TextError>;

impl Parser<'_> {
    fn peek(&self) -> &Token {
        &self.tokens[self.next].0
    }

    fn span(&self) -> Range<usize> {
        self.tokens[self.next].1.clone()
    }

    /// Consumes the next token if it is this mark or word.
    fn take(&mut self, wanted: &str) -> bool {
        let found = match self.peek() {
            Token::Mark(mark) => *mark == wanted,
            Token::Name(word) => word == wanted,
            _ => false,
        };
        self.next += usize::from(found);
        found
    }

    fn since(&self, start: usize, form: Form) -> Syntax {
        Syntax { span: start..self.tokens[self.next - 1].1.end, form }
    }

    fn error(&self, message: impl Into<String>) -> TextError {
        TextError::new(&self.span(), message)
    }

    fn unexpected(&self, expected: &str) -> TextError {
        let found = &self.text[self.span()];
        match self.peek() {
            Token::End if self.next == 0 => self.error("the expression is empty"),
            Token::End => self.error(format!("expected {expected}, but the expression ends here")),
            Token::Name(_) | Token::Number(_) | Token::Mark("(") if expected == "an operator" => {
                let before = &self.text[self.tokens[self.next - 1].1.clone()];
                self.error(format!(
                    "expected an operator between `{before}` and `{found}`: write `*` to multiply"
                ))
            }
            _ => self.error(format!("expected {expected}, found `{found}`")),
        }
    }

    fn descend(&mut self) -> Result<(), TextError> {
        self.depth += 1;
        if self.depth > DEEPEST_NESTING {
            let advice = "name its parts in [define]";
            return Err(self.error(format!("nested more than {DEEPEST_NESTING} deep: {advice}")));
        }
        Ok(())
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Parsed) -> Parsed {
        self.descend()?;
        let syntax = rule(self);
        self.depth -= 1;
        syntax
    }

    fn chain(&mut self, operators: &[Binary], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Some(&op) = operators.iter().find(|op| self.take(op.name())) {
            rest.push((op, operand(self)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(self.since(first.span.start, Form::Chain(first.into(), rest)))
    }

    fn expression(&mut self) -> Parsed {
        self.chain(&[Binary::Or], |p| p.chain(&[Binary::And], Self::negation))
    }

    fn negation(&mut self) -> Parsed {
        let start = self.span().start;
        if self.take("not") {
            let operand = self.nested(Self::negation)?;
            return Ok(self.since(start, Form::Unary(Unary::Not, operand.into())));
        }
        let first = self.sum()?;
        let mut rest = Vec::new();
        while let Some(mark) = ["<", "<=", ">", ">="].into_iter().find(|mark| self.take(mark)) {
            rest.push((mark, self.sum()?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(self.since(start, Form::Comparison(first.into(), rest)))
    }

    fn sum(&mut self) -> Parsed {
        self.chain(&[Binary::Add, Binary::Sub], |p| p.chain(&[Binary::Mul, Binary::Div], Self::signed))
    }

    fn signed(&mut self) -> Parsed {
        let start = self.span().start;
        if self.take("+") {
            return self.nested(Self::signed);
        }
        if self.take("-") {
            let operand = self.nested(Self::signed)?;
            return Ok(self.since(start, Form::Unary(Unary::Neg, operand.into())));
        }
        let base = self.suffixed()?;
        if !self.take("^") {
            return Ok(base);
        }
        let exponent = self.nested(Self::signed)?;
        Ok(self.since(start, Form::Chain(base.into(), vec![(Binary::Pow, exponent)])))
    }

    /// An operand with its primes, superscripts and degree signs.
    fn suffixed(&mut self) -> Parsed {
        let depth = self.depth;
        let mut operand = self.operand()?;
        loop {
            let (start, span) = (operand.span.start, self.span());
            let by = |operand: Syntax, op, value| {
                Form::Chain(operand.into(), vec![(op, Syntax { span, form: Form::Number(value) })])
            };
            let form = match self.peek() {
                Token::Mark("'") => Form::Prime(operand.into()),
                Token::Mark("''") => Form::Prime(self.since(start, Form::Prime(operand.into())).into()),
                Token::Superscript(exponent) => by(operand, Binary::Pow, *exponent),
                Token::Mark("°") => by(operand, Binary::Mul, 1f64.to_radians()),
                Token::Name(word) if word == "deg" => by(operand, Binary::Mul, 1f64.to_radians()),
                _ => break,
            };
            self.descend()?;
            self.next += 1;
            operand = self.since(start, form);
        }
        self.depth = depth;
        Ok(operand)
    }

    fn operand(&mut self) -> Parsed {
        let opening = self.span();
        let form = match self.peek().clone() {
            Token::Number(value) => {
                self.next += 1;
                Form::Number(value)
            }
            Token::Name(name) => {
                self.next += 1;
                let bracket = self.span();
                if self.take("(") { Form::Call(name, self.arguments(&bracket)?) } else { Form::Name(name) }
            }
            Token::Mark("(") => {
                self.next += 1;
                let inner = self.nested(Self::expression)?;
                self.close(&opening)?;
                // `(m)'` is the derivative of an expression, even where `m'` is refused.
                Form::Chain(inner.into(), Vec::new())
            }
            _ => return Err(self.unexpected("a number, a name or `(`")),
        };
        Ok(self.since(opening.start, form))
    }

    fn arguments(&mut self, opening: &Range<usize>) -> Result<Vec<Syntax>, TextError> {
        let mut arguments = Vec::new();
        while *self.peek() != Token::Mark(")") {
            arguments.push(self.nested(Self::expression)?);
            if !self.take(",") {
                break;
            }
        }
        self.close(opening)?;
        Ok(arguments)
    }

    fn close(&mut self, opening: &Range<usize>) -> Result<(), TextError> {
        match self.peek() {
            Token::End => Err(TextError::new(opening, "this `(` is never closed")),
            Token::Mark(")") => {
                self.next += 1;
                Ok(())
            }
            Token::Mark(",") => Err(self.unexpected("`)`")),
            _ => Err(self.unexpected("an operator")),
        }
    }
}
