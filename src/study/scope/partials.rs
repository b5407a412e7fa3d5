//! Partial derivatives by the state and by parameters. A parameter that is computed from another follows it.

use super::Scope;
use crate::document::{Item, Value};
use crate::expr::{Expr, ExprMap};

/// How many parameters deep a derivative is followed. It bounds the recursion.
const MAX_DEPTH: usize = 200;

impl Scope<'_> {
    /// The entry of `[parameters]` that declares this symbol.
    fn parameter_item(&self, symbol: Expr) -> Option<&Item> {
        let name = self.graph.name(symbol)?;
        self.constants.item(&name).filter(|_| self.symbols.by_name.get(&name) == Some(&symbol))
    }

    pub(super) fn is_variable(&self, e: Expr) -> bool {
        e == self.state.time
            || self.symbols.state.components().contains(&e)
            || self.parameter_item(e).is_some()
    }

    pub(super) fn partial(&self, e: Expr, variable: Expr) -> Result<Expr, String> {
        let g = self.graph;
        let columns = self.symbols.memo.results.borrow().clone();
        if let Some((name, _)) = columns.iter().find(|&(_, &column)| g.depends_on(&[e], &[column])) {
            return Err(format!(
                "`{name}` is a result, and no formula: for its derivative, use [sensitivity]"
            ));
        }
        let mut rates = ExprMap::from_iter([(variable, g.number(1.0))]);
        if self.parameter_item(variable).is_some() {
            self.follow(&g.symbols_in(&[e]), &mut rates)?;
            for (name, signal) in self.signals.iter().filter(|(_, signal)| signal.is_read_in(g, e)) {
                self.follow(&signal.parameters, &mut rates)?;
                if signal
                    .parameters
                    .iter()
                    .any(|parameter| rates.get(parameter).is_some_and(|&rate| !g.is_zero(rate)))
                {
                    let by = g.name(variable).unwrap_or_default();
                    return Err(format!(
                        "a signal's samples are fixed numbers, so `{name}` has no derivative by `{by}`: list plain \
                         numbers, and multiply the signal by `{by}` where it is used"
                    ));
                }
            }
        }
        // A limit that holds only for the fixed values would have the wrong slope by them.
        let mut changing = self.state.moving();
        changing.insert(variable);
        let smooth = g.with_limits(e, &ExprMap::default(), &changing, &self.symbols.memo.derived.borrow());
        Ok(g.derivative(smooth, &rates))
    }

    /// Adds the rate of each of these symbols that is a computed parameter.
    fn follow(&self, symbols: &[Expr], rates: &mut ExprMap<Expr>) -> Result<(), String> {
        let open = &self.symbols.memo.followed;
        for &symbol in symbols {
            let formula = self.parameter_item(symbol).filter(|item| matches!(item.value, Value::Text(_)));
            let Some(item) = formula.filter(|_| !rates.contains_key(&symbol)) else { continue };
            if open.borrow().contains(&symbol) {
                return Err(format!("`{}` depends on itself", item.name));
            } else if open.borrow().len() == MAX_DEPTH {
                return Err(format!("the parameters here depend on each other more than {MAX_DEPTH} deep"));
            }
            open.borrow_mut().push(symbol);
            let rate = self.rate_of_formula(item, rates);
            open.borrow_mut().pop();
            rates.insert(symbol, rate?);
        }
        Ok(())
    }

    fn rate_of_formula(&self, item: &Item, rates: &mut ExprMap<Expr>) -> Result<Expr, String> {
        let g = self.graph;
        let read = item.syntax().and_then(|syntax| self.resolve(item, |resolver| resolver.any(&syntax)));
        let formula = read.map_err(|error| format!("this needs `{}`: {error}", item.name))?.as_number(g);
        self.follow(&g.symbols_in(&[formula]), rates)?;
        Ok(g.derivative(formula, rates))
    }
}
