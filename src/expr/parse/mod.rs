//! Tokens in, a syntax tree with spans out. Names get their meaning later, in `resolve`.

mod relations;

use std::ops::Range;

pub use relations::{Equation, Relation, Relations, parse_equation, parse_relations};

use super::functions::NUMPY_SINC;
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
    /// `x[i]`
    Indexed(String, Vec<Syntax>),
    Call(String, Vec<Syntax>),
    /// `sum(x[i] for i in 1..N)`, or `product`.
    Series(Binary, Box<Syntax>, Vec<Counter>),
    /// A time derivative.
    Prime(Box<Syntax>),
    /// `f'(x)`: a function, the number of primes, and the arguments.
    Slope(String, i64, Vec<Syntax>),
    Unary(Unary, Box<Syntax>),
    /// Operators applied from left to right. A flat list keeps long sums shallow.
    Chain(Box<Syntax>, Vec<(Binary, Syntax)>),
    /// `a < b <= c`, with the marks as typed.
    Comparison(Box<Syntax>, Vec<(&'static str, Syntax)>),
}

impl Syntax {
    pub fn number(value: f64) -> Self {
        Self { span: 0..0, form: Form::Number(value) }
    }

    /// The name that this is, and the number of primes after it.
    fn primed_name(&self) -> Option<(String, i64)> {
        match &self.form {
            Form::Name(name) => Some((name.clone(), 0)),
            Form::Prime(inner) => inner.primed_name().map(|(name, primes)| (name, primes + 1)),
            _ => None,
        }
    }
}

/// `i in 1..N`, with both ends included.
#[derive(Clone, Debug)]
pub struct Counter {
    /// Empty where only the range is given.
    pub name: String,
    pub first: Syntax,
    pub last: Syntax,
}

pub fn parse(text: &str) -> Result<Syntax, TextError> {
    whole(text, Parser::expression)
}

/// `i in 1..N, j in 1..i`
pub fn parse_counters(text: &str) -> Result<Vec<Counter>, TextError> {
    whole(text, Parser::counters)
}

/// `x[1..N]` or `x[i in 1..N]`: the stem and the counters.
pub fn parse_family(text: &str) -> Result<(String, Vec<Counter>), TextError> {
    whole(text, |p| {
        let stem = p.name()?;
        let opening = p.span();
        if !p.take("[") {
            return Err(p.unexpected("`[`"));
        }
        let counters = p.counters()?;
        p.close(&opening, "]").map(|()| (stem, counters))
    })
}

/// `f(a, b)`: the name and the parameters.
pub fn parse_signature(text: &str) -> Result<(String, Vec<String>), TextError> {
    whole(text, |p| {
        let name = p.name()?;
        let opening = p.span();
        let mut parameters = Vec::new();
        while p.take(if parameters.is_empty() { "(" } else { "," }) {
            parameters.push(p.name()?);
        }
        p.close(&opening, ")").map(|()| (name, parameters))
    })
}

fn whole<'a, T>(
    text: &'a str,
    rule: impl FnOnce(&mut Parser<'a>) -> Result<T, TextError>,
) -> Result<T, TextError> {
    let mut parser = Parser { text, tokens: tokens(text)?, next: 0, depth: 0 };
    let parsed = rule(&mut parser)?;
    match parser.peek() {
        Token::End => Ok(parsed),
        Token::Mark(mark @ (")" | "]" | "}")) => Err(parser.error(format!("this `{mark}` closes nothing"))),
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

fn is_degrees(token: &Token) -> bool {
    *token == Token::Mark("°") || matches!(token, Token::Name(word) if word == "deg" || word == "degrees")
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
            Token::Mark("=") if self.next == 1 => self.error(
                "unexpected `=`: write only the right side of a formula, and compare with <, <=, > or >=",
            ),
            Token::Mark("=") => self.error("unexpected `=`: numbers are compared with <, <=, > or >="),
            Token::Name(word) if word == "for" => self.error("`for` belongs in sum(...) or product(...)"),
            Token::Name(_) | Token::Number(_) | Token::Mark("(" | "[" | "{" | "√")
                if expected == "an operator" =>
            {
                let recent = &self.tokens[self.next.saturating_sub(3)..self.next];
                let is_bare =
                    |k: &usize| recent[*k + 1..].iter().all(|(token, _)| *token != Token::Mark("("));
                let function = |k: usize| {
                    Unary::FUNCTIONS
                        .map(Unary::name)
                        .into_iter()
                        .find(|name| recent[k].0 == Token::Name(name.to_string()))
                };
                if let Some(name) = (0..recent.len()).filter(is_bare).find_map(function) {
                    return self.error(format!(
                        "a function's argument comes right after it, in brackets: {name}(x), {name}(x)^2"
                    ));
                }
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
            let first_token = self.next;
            rest.push((op, operand(self)?));
            if op == Binary::Div && self.next > first_token + 1 && is_degrees(&self.tokens[self.next - 1].0) {
                let span = first.span.start..self.tokens[self.next - 1].1.end;
                return Err(TextError::new(&span, "this could be (a/b) deg or a/(b deg): add the brackets"));
            }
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
            let start = operand.span.start;
            let span = self.span();
            let by = |operand: Syntax, op, value| {
                Form::Chain(operand.into(), vec![(op, Syntax { span, form: Form::Number(value) })])
            };
            let form = match self.peek() {
                Token::Mark("'" | "''") if matches!(operand.form, Form::Number(_)) => {
                    return Err(self.error("a prime after a number is ambiguous: write x'^2 or (x^2)'"));
                }
                Token::Mark("'") => Form::Prime(operand.into()),
                Token::Mark("''") => Form::Prime(self.since(start, Form::Prime(operand.into())).into()),
                Token::Mark(".diff") => {
                    self.descend()?;
                    self.next += 1;
                    let opening = self.span();
                    if !self.take("(") {
                        return Err(self.unexpected("`(t)`"));
                    }
                    let arguments = [vec![operand], self.arguments(&opening, ")")?].concat();
                    operand = self.since(start, Form::Call("diff".to_owned(), arguments));
                    continue;
                }
                Token::Superscript(exponent) => by(operand, Binary::Pow, *exponent),
                token if is_degrees(token) => by(operand, Binary::Mul, 1f64.to_radians()),
                Token::Mark("(")
                    if matches!(operand.form, Form::Prime(_))
                        && self.text[self.span().start..].starts_with("(t)") =>
                {
                    self.next += 3;
                    continue;
                }
                Token::Mark("(") => {
                    let Some((name, primes @ 1..)) = operand.primed_name() else { break };
                    self.descend()?;
                    let opening = self.span();
                    self.next += 1;
                    let arguments = self.arguments(&opening, ")")?;
                    operand = self.since(start, Form::Slope(name, primes, arguments));
                    continue;
                }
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
            Token::Name(_) => self.named()?,
            Token::Mark(mark @ ("(" | "[" | "{")) => {
                self.next += 1;
                let inner = self.nested(Self::expression)?;
                self.close(
                    &opening,
                    if mark == "(" {
                        ")"
                    } else if mark == "[" {
                        "]"
                    } else {
                        "}"
                    },
                )?;
                // `(m)'` is the derivative of an expression, even where `m'` is refused.
                Form::Chain(inner.into(), Vec::new())
            }
            Token::Mark("√") => {
                self.next += 1;
                if *self.peek() != Token::Mark("(") {
                    return Err(self.error("put what `√` covers in brackets"));
                }
                Form::Unary(Unary::Sqrt, self.nested(Self::operand)?.into())
            }
            _ => return Err(self.unexpected("a number, a name or `(`")),
        };
        Ok(self.since(opening.start, form))
    }

    fn name(&mut self) -> Result<String, TextError> {
        let Token::Name(name) = self.peek().clone() else { return Err(self.unexpected("a name")) };
        self.next += 1;
        Ok(name)
    }

    /// A name, with its indices or arguments.
    fn named(&mut self) -> Result<Form, TextError> {
        let start = self.span().start;
        let so_far = &self.text[..self.span().end];
        let is_numpy_sinc = so_far.ends_with(NUMPY_SINC) || so_far.ends_with("numpy.sinc");
        let name = self.name()?;
        // As pages print it: sin²(x).
        if let [(Token::Superscript(2.0), span), (Token::Mark("("), opening), ..] = &self.tokens[self.next..]
        {
            let square = Syntax { span: span.clone(), form: Form::Number(2.0) };
            let opening = opening.clone();
            if Unary::FUNCTIONS.iter().any(|function| function.name() == name) {
                self.next += 2;
                let arguments = self.arguments(&opening, ")")?;
                let call = self.since(start, Form::Call(name, arguments));
                return Ok(Form::Chain(call.into(), vec![(Binary::Pow, square)]));
            }
        }
        let opening = self.span();
        if self.take("[") {
            return Ok(Form::Indexed(name, self.arguments(&opening, "]")?));
        }
        if !self.take("(") {
            return Ok(Form::Name(name));
        }
        let mut arguments = self.list(")")?;
        let series =
            [("sum", Binary::Add), ("product", Binary::Mul)].into_iter().find(|(word, _)| *word == name);
        let form = match series {
            Some((_, op)) if arguments.len() == 1 && self.take("for") => {
                Form::Series(op, arguments.remove(0).into(), self.counters()?)
            }
            _ if is_numpy_sinc => Form::Call(NUMPY_SINC.to_owned(), arguments),
            _ => Form::Call(name, arguments),
        };
        self.close(&opening, ")").map(|()| form)
    }

    fn counters(&mut self) -> Result<Vec<Counter>, TextError> {
        let mut counters = Vec::new();
        let depth = self.depth;
        while counters.is_empty() || self.take(",") || self.take("for") {
            self.descend()?;
            let is_named =
                matches!(self.tokens.get(self.next + 1), Some((Token::Name(word), _)) if word == "in");
            let name = if is_named { self.name()? } else { String::new() };
            self.next += usize::from(is_named);
            let first = self.sum()?;
            if !self.take("..") {
                return Err(TextError::new(&first.span, "expected a range, such as `i in 1..N`"));
            }
            counters.push(Counter { name, first, last: self.sum()? });
        }
        self.depth = depth;
        Ok(counters)
    }

    fn list(&mut self, closing: &'static str) -> Result<Vec<Syntax>, TextError> {
        let mut items = Vec::new();
        while *self.peek() != Token::Mark(closing) {
            items.push(self.nested(Self::expression)?);
            if !self.take(",") {
                break;
            }
        }
        Ok(items)
    }

    fn arguments(&mut self, opening: &Range<usize>, closing: &'static str) -> Result<Vec<Syntax>, TextError> {
        let arguments = self.list(closing)?;
        self.close(opening, closing).map(|()| arguments)
    }

    fn close(&mut self, opening: &Range<usize>, closing: &str) -> Result<(), TextError> {
        match self.peek() {
            Token::End => Err(TextError::new(
                opening,
                format!("this `{}` is never closed", &self.text[opening.clone()]),
            )),
            Token::Mark(mark) if *mark == closing => {
                self.next += 1;
                Ok(())
            }
            Token::Mark("," | ")" | "]" | "}") => Err(self.unexpected(&format!("`{closing}`"))),
            _ => Err(self.unexpected("an operator")),
        }
    }
}
