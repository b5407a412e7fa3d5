//! Equations and inequalities, each with any `for` after it.

use super::{Counter, Form, Syntax, whole};
use crate::expr::Binary;
use crate::expr::lex::{TextError, Token};

/// How the two sides of a constraint compare.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    Equal,
    AtLeast,
    AtMost,
}

const RELATIONS: [(&str, Relation); 5] = [
    ("=", Relation::Equal),
    (">=", Relation::AtLeast),
    (">", Relation::AtLeast),
    ("<=", Relation::AtMost),
    ("<", Relation::AtMost),
];

/// A constraint as it is typed. `0 <= x <= 1` has two relations.
pub struct Relations {
    /// Each relation, with its left side less its right.
    pub differences: Vec<(Relation, Syntax)>,
    /// Those of any `for` after it.
    pub counters: Vec<Counter>,
}

pub fn parse_relations(text: &str) -> Result<Relations, TextError> {
    whole(text, |p| {
        let mut left = p.sum()?;
        let mut differences = Vec::new();
        while let Some(&(_, relation)) = RELATIONS.iter().find(|(mark, _)| p.take(mark)) {
            let right = p.sum()?;
            let start = left.span.start;
            differences.push((
                relation,
                p.since(start, Form::Chain(left.into(), vec![(Binary::Sub, right.clone())])),
            ));
            left = right;
        }
        if matches!(p.peek(), Token::Name(word) if word == "and") {
            return Err(
                p.error("give each constraint an entry of its own, or chain them as in `0 <= x <= 1`")
            );
        } else if differences.len() > 1
            && differences.iter().any(|&(relation, _)| relation == Relation::Equal)
        {
            return Err(TextError::new(&left.span, "an equation has two sides: write one entry for each"));
        } else if differences.is_empty() {
            return Err(match p.peek() {
                Token::End => TextError::new(
                    &left.span,
                    "expected an equation, such as `x^2 + y^2 = 1`, or an inequality",
                ),
                _ => p.unexpected("an operator"),
            });
        }
        Ok(Relations { differences, counters: if p.take("for") { p.counters()? } else { Vec::new() } })
    })
}

/// An equation of motion as it is typed.
pub struct Equation {
    pub sides: [Syntax; 2],
    /// Those of any `for` after it.
    pub counters: Vec<Counter>,
}

/// Without `=`, the right side is 0.
pub fn parse_equation(text: &str) -> Result<Equation, TextError> {
    whole(text, |p| {
        let left = p.sum()?;
        let right = if p.take("=") { p.sum()? } else { Syntax::number(0.0) };
        if matches!(p.peek(), Token::Mark("=" | "<" | "<=" | ">" | ">=")) {
            return Err(p.error("an equation of motion has one `=`, and any comparison goes in brackets"));
        }
        Ok(Equation {
            sides: [left, right],
            counters: if p.take("for") { p.counters()? } else { Vec::new() },
        })
    })
}
