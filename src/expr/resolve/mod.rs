//! A syntax tree and the names in scope go in; an expression in the graph comes out.

mod derivatives;
mod special;

use std::cell::Cell;
use std::f64::consts::PI;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::functions::{BuiltIn, NUMPY_SINC};
use super::parse::{Counter, Form, Syntax};
use super::{Binary, Expr, ExprMap, ExprSet, Graph, TextError, Unary, normalize};
use crate::hint::Hint;

/// The most values of one set of counters.
const MAX_RANGE: usize = 10_000;
/// The most operands in one scope's expressions, once sums and calls are written out.
const MAX_WORK: usize = 2_000_000;
/// Bounds the recursion through functions that call each other. One expression cannot reach it.
const DEEPEST_CALLS: usize = 640;

/// A definition with arguments.
pub struct Function {
    pub parameters: Vec<String>,
    pub body: Syntax,
}

/// The counters and arguments that are in force, innermost last.
pub type Bindings = Vec<(String, Typed)>;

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
    /// What a name means if it has no other meaning, or why it cannot be used here.
    fn last_resort(&self, _name: &str) -> Result<Option<Typed>, String> {
        Ok(None)
    }
    /// Whether `name'` and `name(t)` make sense.
    fn moves(&self, name: &str) -> bool;
    fn time_derivative(&self, _: Expr) -> Result<Expr, String> {
        Err("nothing moves here".to_owned())
    }
    /// Whether `diff` can differentiate by this: a component of the state, a parameter or the time.
    fn is_variable(&self, _: Expr) -> bool {
        false
    }
    /// The partial derivative by such a variable, or by a symbol that the resolver has made.
    fn partial(&self, _: Expr, _variable: Expr) -> Result<Expr, String> {
        Err("nothing varies here".to_owned())
    }
    /// Whether the name is a signal's, which can be read at any argument.
    fn has_table(&self, _name: &str) -> bool {
        false
    }
    fn table(&self, name: &str, _argument: Expr) -> Result<Expr, String> {
        Err(format!("`{name}` is not available here"))
    }
    fn function(&self, _name: &str) -> Option<&Function> {
        None
    }
    /// The value of an expression that is known before anything is derived, as an index must be.
    fn known_value(&self, e: Expr) -> Option<f64>;
    /// For a function that the scope provides, such as `energy()`: whether its first argument is
    /// a label rather than an expression.
    fn provides(&self, _name: &str) -> Option<bool> {
        None
    }
    fn probe(&self, name: &str, _label: &str, _arguments: &[Expr]) -> Result<Expr, String> {
        Err(format!("`{name}` is not available here"))
    }
    /// The names to suggest in place of a misspelt one.
    fn names(&self) -> Vec<String>;
    /// The operands resolved so far.
    fn work(&self) -> &Cell<usize>;
}

/// The member of a family: `x[3]` is `x3`, `k[1, 2]` is `k1_2`, and `x_dot[3]` is `x3_dot`.
pub fn indexed_name(family: &str, indices: impl IntoIterator<Item = i64>) -> String {
    let stem =
        ["_start", "_dot", "_ddot"].iter().fold(family, |stem, end| stem.strip_suffix(end).unwrap_or(stem));
    let indices: Vec<String> = indices.into_iter().map(|index| index.to_string()).collect();
    [stem, &indices.join("_"), &family[stem.len()..]].concat()
}

/// The name whose velocity `name` spells as `x_dot`, `xdot` or `ẋ`, if `moves` accepts one.
pub fn velocity_spelling(name: &str, moves: impl Fn(&str) -> bool) -> Option<String> {
    let decomposed: String = name.nfd().collect();
    let undotted = normalize(&decomposed.replacen('\u{307}', "", 1));
    let candidates = [name.strip_suffix("_dot"), name.strip_suffix("dot"), Some(undotted.as_str())];
    candidates.into_iter().flatten().find(|stem| *stem != name && moves(stem)).map(str::to_owned)
}

/// The same for `x_ddot`, `xddot` or `ẍ`.
fn acceleration_spelling(name: &str, moves: impl Fn(&str) -> bool) -> Option<String> {
    let undotted = normalize(&name.nfd().collect::<String>().replacen('\u{308}', "", 1));
    let candidates = [name.strip_suffix("_ddot"), name.strip_suffix("ddot"), Some(undotted.as_str())];
    candidates.into_iter().flatten().find(|stem| *stem != name && moves(stem)).map(str::to_owned)
}

#[derive(Clone)]
pub struct Resolver<'a> {
    graph: &'a Graph,
    scope: &'a dyn Scope,
    bindings: Bindings,
    /// The user's functions that are being written out, outermost first.
    calls: Vec<String>,
    depth: Cell<usize>,
    /// The symbols that enclosing calls of `Subs` have made.
    dummies: Vec<Expr>,
    /// False while a function is written out for the second time.
    seeks_limits: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(graph: &'a Graph, scope: &'a dyn Scope, bindings: Bindings) -> Self {
        Self {
            graph,
            scope,
            bindings,
            calls: Vec::new(),
            depth: Cell::new(0),
            dummies: Vec::new(),
            seeks_limits: true,
        }
    }

    /// A resolver for each combination of the counters' values, with those values.
    pub fn counting(&self, counters: &[Counter]) -> Result<Vec<(Self, Vec<i64>)>, TextError> {
        let mut all = vec![(self.clone(), Vec::new())];
        for counter in counters {
            let mut longer = Vec::new();
            for (outer, values) in all {
                let first = outer.whole(&counter.first)?;
                let last = outer.whole(&counter.last)?;
                if longer.len() as i64 + last - first >= MAX_RANGE as i64 {
                    let span = counters[0].first.span.start..counter.last.span.end;
                    return Err(TextError::new(&span, format!("this counts more than {MAX_RANGE} values")));
                }
                longer.extend((first..=last).map(|value| {
                    let mut inner = outer.clone();
                    inner
                        .bindings
                        .push((counter.name.clone(), Typed::number(self.graph.number(value as f64))));
                    (inner, [&values[..], &[value]].concat())
                }));
            }
            all = longer;
        }
        Ok(all)
    }

    fn whole(&self, syntax: &Syntax) -> Result<i64, TextError> {
        match self.scope.known_value(self.number(syntax)?) {
            Some(value) if value.fract() == 0.0 && value.abs() < 1e15 => Ok(value as i64),
            Some(value) => {
                Err(TextError::new(&syntax.span, format!("expected a whole number, but this is {value}")))
            }
            None => Err(TextError::new(
                &syntax.span,
                "an index or a range cannot use a varied input or the state",
            )),
        }
    }

    fn bound(&self, name: &str) -> Option<Typed> {
        self.bindings.iter().rfind(|(known, _)| known == name).map(|&(_, value)| value)
    }

    fn moves(&self, name: &str) -> bool {
        self.bound(name).is_some() || self.scope.moves(name)
    }

    fn number(&self, syntax: &Syntax) -> Result<Expr, TextError> {
        Ok(self.any(syntax)?.as_number(self.graph))
    }

    fn condition(&self, syntax: &Syntax) -> Result<Expr, TextError> {
        match self.any(syntax)? {
            Typed { expr, is_condition: true } => Ok(expr),
            _ => Err(TextError::new(&syntax.span, "expected a condition, such as `x > 0`")),
        }
    }

    /// Counts terms against the limit of the whole scope.
    fn spend(&self, terms: usize, span: &Range<usize>) -> Result<(), TextError> {
        let work = self.scope.work();
        work.set(work.get() + terms);
        if work.get() > MAX_WORK {
            let why = format!("written out, the expressions have more than {MAX_WORK} terms");
            return Err(TextError::new(span, why));
        }
        Ok(())
    }

    pub fn any(&self, syntax: &Syntax) -> Result<Typed, TextError> {
        self.spend(1, &syntax.span)?;
        let depth = self.depth.get();
        if depth >= DEEPEST_CALLS && !self.calls.is_empty() {
            let why =
                format!("with its functions written out, this is nested more than {DEEPEST_CALLS} deep");
            return Err(TextError::new(&syntax.span, why));
        }
        self.depth.set(depth + 1);
        let value = self.form(syntax);
        self.depth.set(depth);
        value
    }

    fn form(&self, syntax: &Syntax) -> Result<Typed, TextError> {
        let g = self.graph;
        let span = &syntax.span;
        Ok(match &syntax.form {
            Form::Number(value) => Typed::number(g.number(*value)),
            Form::Name(name) => self.name(name, span)?,
            Form::Indexed(..) => self.name(&self.label(syntax)?, span)?,
            Form::Series(op, term, counters) => {
                let mut total = g.number(f64::from(*op == Binary::Mul));
                for (inner, _) in self.counting(counters)? {
                    total = g.binary(*op, total, inner.number(term)?);
                }
                Typed::number(total)
            }
            Form::Call(name, arguments) => self.call(name, arguments, span)?,
            Form::Prime(inner) => self.rate_of(inner, 1, span)?,
            Form::Slope(name, order, arguments) => Typed::number(self.slope(name, *order, arguments, span)?),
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
                let mut left = self.number(first)?;
                let mut all = g.number(1.0);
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

    /// A name, plain or indexed, without its meaning.
    pub fn label(&self, syntax: &Syntax) -> Result<String, TextError> {
        match &syntax.form {
            Form::Name(name) => Ok(name.clone()),
            Form::Indexed(stem, indices) if !indices.is_empty() => {
                Ok(indexed_name(stem, indices.iter().map(|i| self.whole(i)).collect::<Result<Vec<_>, _>>()?))
            }
            _ => Err(TextError::new(&syntax.span, "expected a name, such as `x` or `x[1]`")),
        }
    }

    fn name(&self, name: &str, span: &Range<usize>) -> Result<Typed, TextError> {
        if let Some(known) = self.bound(name).or_else(|| self.scope.lookup(name)) {
            return Ok(known);
        }
        let named = |stem| Syntax { span: span.clone(), form: Form::Name(stem) };
        if let Some(stem) = velocity_spelling(name, |stem| self.moves(stem)) {
            return self.rate_of(&named(stem), 1, span);
        }
        if let Some(stem) = acceleration_spelling(name, |stem| self.moves(stem)) {
            return self.rate_of(&named(stem), 2, span);
        }
        match name {
            "pi" | "π" => return Ok(Typed::number(self.graph.number(PI))),
            "deg" => return Ok(Typed::number(self.graph.number(1f64.to_radians()))),
            _ => {}
        }
        if let Some(known) = self.scope.last_resort(name).map_err(|why| TextError::new(span, why))? {
            return Ok(known);
        }
        let is_function = BuiltIn::named(name).is_some()
            || self.scope.function(name).is_some()
            || self.scope.provides(name).is_some();
        let hint = if is_function {
            Hint::default().or(format!("it is a function, so write {name}(...)"))
        } else if let Some(stem) = name.strip_prefix('d').filter(|stem| self.scope.moves(stem)) {
            Hint::default().or(format!("for the velocity of `{stem}` write `{stem}'`"))
        } else {
            Hint::nearest(name, self.scope.names().iter().map(String::as_str).chain(["pi"]))
                .or("give it a value in [parameters] or [define]")
        };
        Err(TextError::new(span, format!("unknown name `{name}`{hint}")))
    }

    fn rate_of(&self, inner: &Syntax, order: i64, span: &Range<usize>) -> Result<Typed, TextError> {
        let rate = (0..order).try_fold(self.number(inner)?, |value, _| self.scope.time_derivative(value));
        let rate = rate.map_err(|why| TextError::new(span, why))?;
        match self.label(inner) {
            Ok(name) if self.graph.is_zero(rate) && !self.moves(&name) => {
                Err(TextError::new(span, format!("`{name}` is not a coordinate, so it has no velocity")))
            }
            _ => Ok(Typed::number(rate)),
        }
    }

    fn is_time(&self, syntax: &Syntax) -> bool {
        let is_shadowed =
            self.bound("t").is_some_and(|t| self.scope.lookup("t").is_none_or(|time| time.expr != t.expr));
        matches!(&syntax.form, Form::Name(name) if name == "t") && !is_shadowed
    }

    fn call(&self, name: &str, arguments: &[Syntax], span: &Range<usize>) -> Result<Typed, TextError> {
        let require = |(count, takes_more): (usize, bool)| {
            let plural = if count == 1 { "" } else { "s" };
            let given = arguments.len();
            let why =
                || TextError::new(span, format!("`{name}` takes {count} argument{plural}, not {given}"));
            (given == count || (given > count && takes_more)).then_some(()).ok_or_else(why)
        };
        // The study's own names come before the built-in ones.
        let own = if name == NUMPY_SINC { "sinc" } else { name };
        if let Some(function) = self.scope.function(own) {
            require((function.parameters.len(), false))?;
            return self.write_out(own, function, arguments, span);
        }
        let moves = |name: &str| self.moves(name);
        let of_time = matches!(arguments, [only] if self.is_time(only));
        if of_time && (moves(own) || velocity_spelling(own, moves).is_some()) {
            return self.name(own, span);
        }
        if self.names_table(name, arguments) {
            require((1, false))?;
            let value = self.scope.table(name, self.number(&arguments[0])?);
            return value.map(Typed::number).map_err(|why| TextError::new(span, why));
        }
        let Some(function) = BuiltIn::named(name) else { return self.probe(name, arguments, span) };
        require(function.arguments())?;
        let g = self.graph;
        Ok(Typed::number(match function {
            BuiltIn::Unary(op) => g.unary(op, self.number(&arguments[0])?),
            BuiltIn::Binary(op) => {
                let values = self.numbers(arguments)?;
                values[1..].iter().fold(values[0], |total, &value| g.binary(op, total, value))
            }
            BuiltIn::Composite(_, formula) => formula(g, &self.numbers(arguments)?),
            BuiltIn::Bessel => self.bessel(arguments)?,
            BuiltIn::If => self.choice(arguments)?,
            BuiltIn::Diff => self.derivative(name, arguments, span)?,
            BuiltIn::Subs => self.substitution(arguments)?,
        }))
    }

    fn numbers(&self, arguments: &[Syntax]) -> Result<Vec<Expr>, TextError> {
        arguments.iter().map(|argument| self.number(argument)).collect()
    }

    /// At the end of a chain, the branch that is not taken may name a neighbour that does not exist.
    fn choice(&self, arguments: &[Syntax]) -> Result<Expr, TextError> {
        let condition = self.condition(&arguments[0])?;
        let known = || self.scope.known_value(condition).filter(|_| !self.bindings.is_empty());
        match (self.number(&arguments[1]), self.number(&arguments[2])) {
            (Ok(then), Ok(otherwise)) => Ok(self.graph.select(condition, then, otherwise)),
            (then, _) if known() == Some(1.0) => then,
            (_, otherwise) if known() == Some(0.0) => otherwise,
            (then, otherwise) => then.and(otherwise),
        }
    }

    fn write_out(
        &self,
        name: &str,
        function: &Function,
        arguments: &[Syntax],
        span: &Range<usize>,
    ) -> Result<Typed, TextError> {
        let calls = [&self.calls[..], &[name.to_owned()]].concat();
        if let Some(first) = self.calls.iter().position(|open| open == name) {
            let circle = calls[first..].join(" needs ");
            return Err(TextError::new(span, format!("the definitions go in a circle: {circle}")));
        }
        let values = arguments.iter().map(|argument| self.any(argument)).collect::<Result<Vec<_>, _>>()?;
        let bindings = function.parameters.iter().cloned().zip(values).collect();
        let inner =
            Self { bindings, calls, depth: self.depth.clone(), dummies: self.dummies.clone(), ..*self };
        let value = inner
            .any(&function.body)
            .map_err(|error| TextError { inside: error.inside.or(Some(name.to_owned())), ..error })?;
        Ok(Typed { expr: inner.limit_at_numbers(function, value.expr).unwrap_or(value.expr), ..value })
    }

    /// In a call such as `sinc(0)`, numbers are folded before a 0/0 can be seen. So the function is written out again with
    /// symbols for them. `None` if the value that was `folded` stands.
    fn limit_at_numbers(mut self, function: &Function, folded: Expr) -> Option<Expr> {
        let g = self.graph;
        let has_number = self.bindings.iter().any(|(_, argument)| g.value(argument.expr).is_some());
        if !self.seeks_limits || !has_number || (g.value(folded).is_none() && g.is_finite(folded)) {
            return None;
        }
        let mut numbers = ExprMap::default();
        for (name, argument) in &mut self.bindings {
            if g.value(argument.expr).is_some() {
                let symbol = g.symbol(name);
                numbers.insert(symbol, std::mem::replace(&mut argument.expr, symbol));
            }
        }
        self.seeks_limits = false;
        let work = self.scope.work().get();
        let general = self.any(&function.body);
        self.scope.work().set(work);
        let general = general.ok()?.expr;
        let limit = g.with_limits(general, &numbers, &ExprSet::default(), &ExprSet::default());
        (limit != general).then(|| g.substitute(limit, &numbers))
    }

    fn probe(&self, name: &str, arguments: &[Syntax], span: &Range<usize>) -> Result<Typed, TextError> {
        let has_label = self.scope.provides(name).ok_or_else(|| self.unknown_function(name, span))?;
        let (label, rest) = match arguments.split_first().filter(|_| has_label) {
            Some((first, rest)) => (self.label(first)?, rest),
            None => (String::new(), arguments),
        };
        let value = self.scope.probe(name, &label, &self.numbers(rest)?);
        value.map(Typed::number).map_err(|why| TextError::new(span, why))
    }

    fn unknown_function(&self, name: &str, span: &Range<usize>) -> TextError {
        let names = self.scope.names();
        let built_in = || BuiltIn::all().map(|(name, _)| name);
        let is_callable =
            |name: &&str| self.scope.function(name).is_some() || self.scope.provides(name).is_some();
        let message = if names.iter().any(|known| known == name) || name == "pi" {
            format!("`{name}` is not a function: write `{name}*(...)` to multiply")
        } else if name == "sum" || name == "product" {
            format!("write it as {name}(x[i] for i in 1..N)")
        } else {
            let callable = built_in().chain(names.iter().map(String::as_str).filter(is_callable));
            let hint = Hint::nearest(name, callable).or_list("the functions are", built_in());
            format!("unknown function `{name}`{hint}")
        };
        TextError::new(span, message)
    }
}
