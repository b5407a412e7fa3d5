//! `diff` and `Subs`, in which SymPy writes derivatives.

use std::ops::Range;

use super::{Resolver, Typed};
use crate::expr::parse::{Form, Syntax};
use crate::expr::{Expr, ExprMap, ExprSet, TextError};

const MAX_ORDER: i64 = 4;

impl Resolver<'_> {
    /// `diff(e, v, v)` or `diff(e, v, 2)`, where `v` is time or the variable of an enclosing `Subs`.
    pub(super) fn derivative(
        &self,
        name: &str,
        arguments: &[Syntax],
        span: &Range<usize>,
    ) -> Result<Expr, TextError> {
        let by = &arguments[1];
        let dummy = self.dummy(by);
        if dummy.is_none() && !self.is_time(by) {
            let why = format!(
                "`{name}` differentiates by `t`, or by the variable of a `Subs`, as in Subs(diff(f(u), u), u, x)"
            );
            return Err(TextError::new(&by.span, why));
        }
        let is_same =
            |other: &Syntax| if dummy.is_some() { self.dummy(other) == dummy } else { self.is_time(other) };
        let order = match &arguments[2..] {
            rest if rest.iter().all(is_same) => rest.len() as i64 + 1,
            [order] => self.whole(order)?,
            _ => {
                return Err(TextError::new(
                    span,
                    format!("each `{name}` differentiates by one variable: nest them"),
                ));
            }
        };
        if !(1..=MAX_ORDER).contains(&order) {
            return Err(TextError::new(span, format!("the order of a derivative is from 1 to {MAX_ORDER}")));
        }
        let Some(dummy) = dummy else { return Ok(self.rate_of(&arguments[0], order, span)?.expr) };
        let mut value = self.number(&arguments[0])?;
        for _ in 0..order {
            let nodes = self.graph.reachable(&[value]).len();
            // Each derivative can be several times as large as the last, however short the text.
            self.spend(nodes, span)?;
            value = self.graph.partial(value, dummy);
        }
        Ok(value)
    }

    fn dummy(&self, syntax: &Syntax) -> Option<Expr> {
        let Form::Name(name) = &syntax.form else { return None };
        self.bound(name).map(|value| value.expr).filter(|symbol| self.dummies.contains(symbol))
    }

    /// `Subs(e, u, value)`: `e` with a value for its variable `u`, which is put in after any derivative by `u` is taken.
    pub(super) fn substitution(&self, arguments: &[Syntax]) -> Result<Expr, TextError> {
        let g = self.graph;
        let variable = &arguments[1];
        // Definitions would go on using the study's own value of such a name.
        let name = match &variable.form {
            Form::Name(name) if self.bound(name).is_some() || self.scope.lookup(name).is_none() => name,
            _ => {
                return Err(TextError::new(
                    &variable.span,
                    "expected a name that the study does not use, such as `u`",
                ));
            }
        };
        let dummy = g.symbol(name);
        let mut inner = self.clone();
        inner.bindings.push((name.clone(), Typed::number(dummy)));
        inner.dummies.push(dummy);
        let mut general = inner.number(&arguments[0])?;
        let value = self.number(&arguments[2])?;
        self.spend(g.reachable(&[general]).len(), &arguments[0].span)?;
        let values = ExprMap::from_iter([(dummy, value)]);
        // A number is folded at once, and would hide a 0/0 that has a limit.
        if g.value(value).is_some() {
            general = g.with_limits(general, &values, &ExprSet::default(), &ExprSet::default());
        }
        Ok(g.substitute(general, &values))
    }
}
