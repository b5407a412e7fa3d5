//! Derivatives: `diff`, `f'(x)`, and SymPy's `Subs`.

use std::ops::Range;

use super::{Resolver, Typed};
use crate::expr::parse::{Form, Syntax};
use crate::expr::{Expr, ExprMap, ExprSet, TextError};

const MAX_ORDER: i64 = 4;

fn check_order(order: i64, span: &Range<usize>) -> Result<(), TextError> {
    if (1..=MAX_ORDER).contains(&order) {
        Ok(())
    } else {
        Err(TextError::new(span, format!("the order of a derivative is from 1 to {MAX_ORDER}")))
    }
}

fn one_variable(name: &str, span: &Range<usize>) -> TextError {
    TextError::new(
        span,
        format!(
            "with `t` or the variable of a `Subs`, each `{name}` differentiates by one variable: nest them"
        ),
    )
}

impl Resolver<'_> {
    /// `diff(e, v)`, `diff(e, v, 2)` or `diff(e, v, w)`. By `t` it is the derivative along the motion.
    pub(super) fn derivative(
        &self,
        name: &str,
        arguments: &[Syntax],
        span: &Range<usize>,
    ) -> Result<Expr, TextError> {
        let by = &arguments[1];
        let dummy = self.dummy(by);
        if dummy.is_none() && !self.is_time(by) {
            return self.partial_derivative(
                name,
                &arguments[0],
                &self.variables(name, &arguments[1..], span)?,
            );
        }
        let is_same =
            |other: &Syntax| if dummy.is_some() { self.dummy(other) == dummy } else { self.is_time(other) };
        let order = match &arguments[2..] {
            rest if rest.iter().all(is_same) => rest.len() as i64 + 1,
            [order] if self.scope.known_value(self.number(order)?).is_some() => self.whole(order)?,
            _ => return Err(one_variable(name, span)),
        };
        check_order(order, span)?;
        match dummy {
            Some(dummy) => self.by_dummy(self.number(&arguments[0])?, dummy, order, span),
            None => Ok(self.rate_of(&arguments[0], order, span)?.expr),
        }
    }

    fn by_dummy(
        &self,
        mut value: Expr,
        dummy: Expr,
        order: i64,
        span: &Range<usize>,
    ) -> Result<Expr, TextError> {
        for _ in 0..order {
            // Each derivative can be several times as large as the last, however short the text.
            self.spend(self.graph.reachable(&[value]).len(), span)?;
            value = self.graph.partial(value, dummy);
        }
        Ok(value)
    }

    /// The variable of each differentiation. A number after a variable says how often.
    fn variables<'s>(
        &self,
        name: &str,
        listed: &'s [Syntax],
        span: &Range<usize>,
    ) -> Result<Vec<&'s Syntax>, TextError> {
        let mut variables = vec![&listed[0]];
        for (before, next) in listed.iter().zip(&listed[1..]) {
            if self.is_time(next) {
                return Err(one_variable(name, span));
            }
            let is_count = |syntax: &Syntax| match &syntax.form {
                Form::Number(_) => true,
                Form::Name(name) => {
                    self.calls.is_empty()
                        && self.bound(name).is_some_and(|counter| self.graph.value(counter.expr).is_some())
                }
                _ => false,
            };
            if is_count(next) && !is_count(before) {
                let order = self.whole(next)?;
                check_order(order, span)?;
                variables.extend((1..order).map(|_| before));
            } else {
                variables.push(next);
            }
        }
        check_order(variables.len() as i64, span)?;
        Ok(variables)
    }

    /// By components of the state, parameters, or arguments of the function that is being written out.
    fn partial_derivative(&self, name: &str, of: &Syntax, variables: &[&Syntax]) -> Result<Expr, TextError> {
        let Some((by, earlier)) = variables.split_last() else { return self.number(of) };
        let g = self.graph;
        let variable = self.number(by)?;
        let is_variable = self.scope.is_variable(variable);
        if let Some(dummy) = self.dummy(by) {
            return self.by_dummy(self.partial_derivative(name, of, earlier)?, dummy, 1, &of.span);
        }
        if let Form::Name(argument) = &by.form
            && self.bound(argument).is_some()
        {
            let (inner, dummy) = self.with_dummy(argument);
            let general = inner.partial_derivative(name, of, earlier)?;
            if !is_variable {
                return self.at(self.by_dummy(general, dummy, 1, &of.span)?, dummy, variable, &of.span);
            }
            if g.depends_on(&[general], &[dummy]) && g.depends_on(&[general], &[variable]) {
                let given = g.name(variable).unwrap_or_default();
                let why = format!(
                    "`{argument}` is `{given}` here, and `{given}` is also in this by itself: to hold that one, write \
                     Subs(diff(..., v), v, {argument}) with a new name `v`"
                );
                return Err(TextError::new(&of.span, why));
            }
        } else if !is_variable {
            let why = format!(
                "`{name}` differentiates by a component of the state, a parameter, `t`, a function's argument, or the \
                 variable of a `Subs`"
            );
            return Err(TextError::new(&by.span, why));
        }
        let value = self.partial_derivative(name, of, earlier)?;
        self.spend(g.reachable(&[value]).len(), &of.span)?;
        self.scope.partial(value, variable).map_err(|why| TextError::new(&of.span, why))
    }

    /// `f'(x)`, for a function of one argument.
    pub(super) fn slope(
        &self,
        name: &str,
        order: i64,
        arguments: &[Syntax],
        span: &Range<usize>,
    ) -> Result<Expr, TextError> {
        let [argument] = arguments else {
            return Err(TextError::new(span, "a prime is for a function of one argument: use `diff`"));
        };
        if self.moves(name) && !self.scope.has_table(name) && self.scope.function(name).is_none() {
            return Err(TextError::new(span, format!("`{name}` is not a function: write `*` to multiply")));
        }
        check_order(order, span)?;
        // No study can declare this name.
        let (inner, dummy) = self.with_dummy("'");
        let placeholder = Syntax { span: argument.span.clone(), form: Form::Name("'".to_owned()) };
        let general = inner.call(name, &[placeholder], span)?.as_number(self.graph);
        self.at(self.by_dummy(general, dummy, order, span)?, dummy, self.number(argument)?, span)
    }

    /// A resolver in which the name is a new symbol, and that symbol.
    fn with_dummy(&self, name: &str) -> (Self, Expr) {
        let dummy = self.graph.symbol(name);
        let mut inner = self.clone();
        inner.bindings.push((name.to_owned(), Typed::number(dummy)));
        inner.dummies.push(dummy);
        (inner, dummy)
    }

    fn dummy(&self, syntax: &Syntax) -> Option<Expr> {
        let Form::Name(name) = &syntax.form else { return None };
        self.bound(name).map(|value| value.expr).filter(|symbol| self.dummies.contains(symbol))
    }

    /// `Subs(e, u, value)`: `e` with a value for its variable `u`, which is put in after any derivative by `u` is taken.
    pub(super) fn substitution(&self, arguments: &[Syntax]) -> Result<Expr, TextError> {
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
        let (inner, dummy) = self.with_dummy(name);
        let general = inner.number(&arguments[0])?;
        self.at(general, dummy, self.number(&arguments[2])?, &arguments[0].span)
    }

    /// `general` with a value for its dummy.
    fn at(
        &self,
        mut general: Expr,
        dummy: Expr,
        value: Expr,
        span: &Range<usize>,
    ) -> Result<Expr, TextError> {
        let g = self.graph;
        self.spend(g.reachable(&[general]).len(), span)?;
        let values = ExprMap::from_iter([(dummy, value)]);
        // A number is folded at once, and would hide a 0/0 that has a limit.
        if g.value(value).is_some() {
            general = g.with_limits(general, &values, &ExprSet::default(), &ExprSet::default());
        }
        Ok(g.substitute(general, &values))
    }
}
