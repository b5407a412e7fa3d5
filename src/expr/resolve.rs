//! A syntax tree and the names in scope go in; an expression in the graph comes out.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::parse::{Form, Syntax};
use super::{Binary, Expr, Graph, TextError, Unary, normalize};

/// An expression, and whether it is true-or-false rather than a number.
#[derive(Clone, Copy, Debug)]
pub struct Typed {
    pub expr: Expr,
    pub is_condition: bool,
}

impl Typed {
    pub fn number(expr: Expr) -> Self {
        Self { expr, is_condition: false }
    }

    fn condition(expr: Expr) -> Self {
        Self { expr, is_condition: true }
    }

    /// A condition counts as 1 or 0, as in `k*x*(x > 0)`.
    pub fn as_number(self, graph: &Graph) -> Expr {
        if self.is_condition {
            graph.select(self.expr, graph.number(1.0), graph.number(0.0))
        } else {
            self.expr
        }
    }
}

/// What the names in an expression mean.
pub trait Scope {
    fn lookup(&self, name: &str) -> Option<Typed>;
    /// Whether `name'` and `name(t)` make sense.
    fn moves(&self, name: &str) -> bool;
    fn time_derivative(&self, e: Expr) -> Result<Expr, String>;
    /// The value of a function that the scope provides, such as `energy()`.
    fn probe(&self, name: &str, arguments: &[Expr]) -> Option<Result<Expr, String>>;
    /// The names to suggest in place of a misspelt one.
    fn names(&self) -> Vec<String>;
}

const ALIASES: [(&str, &str); 13] = [
    ("arcsin", "asin"),
    ("arccos", "acos"),
    ("arctan", "atan"),
    ("arctan2", "atan2"),
    ("ln", "log"),
    ("Abs", "abs"),
    ("fabs", "abs"),
    ("Min", "min"),
    ("Max", "max"),
    ("minimum", "min"),
    ("maximum", "max"),
    ("clip", "clamp"),
    ("where", "if"),
];

/// Functions that are not a single operator, and how many arguments each takes.
const COMPOSITES: [(&str, usize); 4] = [("clamp", 3), ("wrap", 1), ("if", 3), ("diff", 2)];

/// The name whose velocity `name` spells as `x_dot`, `xdot` or `ẋ`, if `moves` accepts one.
pub fn velocity_spelling(name: &str, moves: impl Fn(&str) -> bool) -> Option<String> {
    let decomposed: String = name.nfd().collect();
    let undotted = normalize(&decomposed.replacen('\u{307}', "", 1));
    let candidates = [name.strip_suffix("_dot"), name.strip_suffix("dot"), Some(undotted.as_str())];
    candidates.into_iter().flatten().find(|stem| *stem != name && moves(stem)).map(str::to_owned)
}

/// The candidate that `typed` is most likely a misspelling of.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (lower, length) = (typed.to_lowercase(), typed.chars().count());
    let distance = |name: &str| strsim::osa_distance(&lower, &name.to_lowercase());
    let close = |name: &&str| name.chars().count().abs_diff(length) <= 4 && length <= 100;
    let scored = candidates.into_iter().filter(close).map(|name| (distance(name), name));
    let (distance, name) = scored.min_by_key(|&(distance, _)| distance)?;
    (distance <= length.div_ceil(3) && distance < length).then_some(name)
}

pub fn resolve(graph: &Graph, scope: &dyn Scope, syntax: &Syntax) -> Result<Typed, TextError> {
    Resolver { graph, scope }.any(syntax)
}

struct Resolver<'a> {
    graph: &'a Graph,
    scope: &'a dyn Scope,
}

impl Resolver<'_> {
    fn number(&self, syntax: &Syntax) -> Result<Expr, TextError> {
        Ok(self.any(syntax)?.as_number(self.graph))
    }

    fn condition(&self, syntax: &Syntax) -> Result<Expr, TextError> {
        match self.any(syntax)? {
            Typed { expr, is_condition: true } => Ok(expr),
            _ => Err(TextError::new(&syntax.span, "expected a condition, such as `x > 0`")),
        }
    }

    fn any(&self, syntax: &Syntax) -> Result<Typed, TextError> {
        let (g, span) = (self.graph, &syntax.span);
        Ok(match &syntax.form {
            Form::Number(value) => Typed::number(g.number(*value)),
            Form::Name(name) => self.name(name, span)?,
            Form::Call(name, arguments) => self.call(name, arguments, span)?,
            Form::Prime(inner) => self.rate_of(inner, span)?,
            Form::Unary(Unary::Not, a) => Typed::condition(g.unary(Unary::Not, self.condition(a)?)),
            Form::Unary(op, a) => Typed::number(g.unary(*op, self.number(a)?)),
            Form::Chain(first, rest) => {
                let Some((op, _)) = rest.first() else { return self.any(first) };
                let is_condition = matches!(op, Binary::And | Binary::Or);
                let operand = if is_condition { Self::condition } else { Self::number };
                let mut expr = operand(self, first)?;
                for (op, next) in rest {
                    expr = g.binary(*op, expr, operand(self, next)?);
                }
                Typed { expr, is_condition }
            }
            Form::Comparison(first, rest) => {
                let (mut left, mut all) = (self.number(first)?, g.number(1.0));
                for (mark, next) in rest {
                    let right = self.number(next)?;
                    let op = if mark.ends_with('=') { Binary::LessEqual } else { Binary::Less };
                    let (low, high) = if mark.starts_with('<') { (left, right) } else { (right, left) };
                    all = g.binary(Binary::And, all, g.binary(op, low, high));
                    left = right;
                }
                Typed::condition(all)
            }
        })
    }

    fn name(&self, name: &str, span: &Range<usize>) -> Result<Typed, TextError> {
        if let Some(known) = self.scope.lookup(name) {
            return Ok(known);
        }
        if let Some(stem) = velocity_spelling(name, |stem| self.scope.moves(stem)) {
            return self.rate_of(&Syntax { span: span.clone(), form: Form::Name(stem) }, span);
        }
        match name {
            "pi" | "π" => return Ok(Typed::number(self.graph.number(PI))),
            "deg" => return Ok(Typed::number(self.graph.number(1f64.to_radians()))),
            _ => {}
        }
        let names = self.scope.names();
        let advice = if function_names().any(|function| function == name) {
            format!("it is a function, so write {name}(...)")
        } else if let Some(stem) = name.strip_prefix('d').filter(|stem| self.scope.moves(stem)) {
            format!("for the velocity of `{stem}` write `{stem}'`")
        } else if let Some(near) = nearest(name, names.iter().map(String::as_str).chain(["pi"])) {
            format!("did you mean `{near}`?")
        } else {
            "give it a value in [parameters] or [define]".to_owned()
        };
        Err(TextError::new(span, format!("unknown name `{name}`: {advice}")))
    }

    fn rate_of(&self, inner: &Syntax, span: &Range<usize>) -> Result<Typed, TextError> {
        let value = self.number(inner)?;
        let rate = self.scope.time_derivative(value).map_err(|why| TextError::new(span, why))?;
        match &inner.form {
            Form::Name(name) if self.graph.is_zero(rate) && !self.scope.moves(name) => {
                Err(TextError::new(span, format!("`{name}` is not a coordinate, so it has no velocity")))
            }
            _ => Ok(Typed::number(rate)),
        }
    }

    fn call(&self, typed: &str, arguments: &[Syntax], span: &Range<usize>) -> Result<Typed, TextError> {
        let g = self.graph;
        let is_time = |syntax: &Syntax| matches!(&syntax.form, Form::Name(name) if name == "t");
        let moves = |name: &str| self.scope.moves(name);
        let of_time = matches!(arguments, [only] if is_time(only));
        if of_time && (moves(typed) || velocity_spelling(typed, moves).is_some()) {
            return self.name(typed, span);
        }
        let name = ALIASES.iter().find(|(alias, _)| *alias == typed).map_or(typed, |(_, name)| name);
        let unary = Unary::FUNCTIONS.into_iter().find(|op| op.name() == name);
        let binary = Binary::FUNCTIONS.into_iter().find(|op| op.name() == name);
        let composite = COMPOSITES.iter().find(|(known, _)| *known == name).map(|&(_, count)| count);
        let Some(count) = unary.map(|_| 1).or(binary.map(|_| 2)).or(composite) else {
            return self.probe(typed, arguments, span);
        };
        let any_count = matches!(binary, Some(Binary::Min | Binary::Max | Binary::Hypot));
        if arguments.len() < count || (arguments.len() > count && !any_count) {
            let (plural, given) = (if count == 1 { "" } else { "s" }, arguments.len());
            let message = format!("`{typed}` takes {count} argument{plural}, not {given}");
            return Err(TextError::new(span, message));
        }
        let at = |i: usize| self.number(&arguments[i]);
        let expr = match (unary, binary, name) {
            (Some(op), ..) => g.unary(op, at(0)?),
            (_, Some(op), _) => (1..arguments.len())
                .try_fold(at(0)?, |total, i| Ok::<_, TextError>(g.binary(op, total, at(i)?)))?,
            (.., "clamp") => g.binary(Binary::Min, g.binary(Binary::Max, at(0)?, at(1)?), at(2)?),
            (.., "wrap") => {
                // Subtracting whole turns leaves an angle that is already in range untouched.
                let (angle, turn) = (at(0)?, g.number(TAU));
                let turns = g.unary(Unary::Floor, g.add(g.div(angle, turn), g.number(0.5)));
                g.sub(angle, g.mul(turn, turns))
            }
            (.., "if") => g.select(self.condition(&arguments[0])?, at(1)?, at(2)?),
            _ if is_time(&arguments[1]) => return self.rate_of(&arguments[0], span),
            _ => return Err(TextError::new(&arguments[1].span, "`diff` differentiates by `t` only")),
        };
        Ok(Typed::number(expr))
    }

    fn probe(&self, name: &str, arguments: &[Syntax], span: &Range<usize>) -> Result<Typed, TextError> {
        let arguments: Vec<Expr> = arguments.iter().map(|a| self.number(a)).collect::<Result<_, _>>()?;
        let value = self.scope.probe(name, &arguments).ok_or_else(|| self.unknown_function(name, span))?;
        value.map(Typed::number).map_err(|why| TextError::new(span, why))
    }

    fn unknown_function(&self, name: &str, span: &Range<usize>) -> TextError {
        let message = if self.scope.names().iter().any(|known| known == name) || name == "pi" {
            format!("`{name}` is not a function: write `{name}*(...)` to multiply")
        } else if let Some(near) = nearest(name, function_names()) {
            format!("unknown function `{name}`: did you mean `{near}`?")
        } else {
            let known = function_names().collect::<Vec<_>>().join(", ");
            format!("unknown function `{name}`: the functions are {known}")
        };
        TextError::new(span, message)
    }
}

fn function_names<'a>() -> impl Iterator<Item = &'a str> {
    let operators = Unary::FUNCTIONS.map(Unary::name).into_iter().chain(Binary::FUNCTIONS.map(Binary::name));
    operators.chain(COMPOSITES.map(|(name, _)| name)).map(|name| -> &'a str { name })
}
