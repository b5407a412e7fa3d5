//! `model`: the controller's nominal model, which must never learn the true parameters by accident.

use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, ExprMap};
use crate::sampling::Source;
use crate::study::scope::Scope;

/// `forces` with each parameter as the controller believes it to be.
pub fn forces(scope: Scope, root: &Item, table: &Item, forces: &[Expr]) -> Result<Vec<Expr>> {
    let g = scope.graph;
    let parameters = root.section("parameters")?;
    let mut beliefs = ExprMap::default();
    if let Some(model) = table.get("model") {
        model.allow(&parameters.iter().map(|item| item.name.as_str()).collect::<Vec<_>>())?;
        for item in model.entries()? {
            beliefs.insert(scope.symbols.parameter(item), scope.constant(item)?);
        }
    }

    // A parameter that follows from others follows from what the controller believes of them.
    let mut formulas = ExprMap::default();
    for item in parameters {
        let symbol = scope.symbols.parameter(item);
        if !item.is_table() && !beliefs.contains_key(&symbol) {
            let formula = scope.number(item)?;
            if g.value(formula).is_none() {
                formulas.insert(symbol, formula);
            }
        }
    }
    let mut forces = forces.to_vec();
    while g.symbols_in(&forces).iter().any(|symbol| formulas.contains_key(symbol)) {
        forces = g.substitute_all(&forces, &formulas);
    }

    let used = g.symbols_in(&forces);
    for input in scope.ensemble.shown() {
        let symbol = input.symbol;
        if !used.contains(&symbol) || scope.symbols.starts.contains(&symbol) || beliefs.contains_key(&symbol)
        {
            continue;
        }
        let Source::Draw(distribution) = input.source else {
            let name = &input.name;
            return Err(table.get("model").or(table.get("kind")).unwrap_or(table).error(format!(
                "`{name}` varies and enters the controller's model, so `model` must say what the controller takes it \
                 to be: model = {{ {name} = 0 }} for a fixed guess, or model = {{ {name} = \"{name}\" }} to tell it"
            )));
        };
        beliefs.insert(symbol, g.number(distribution.median()));
    }
    Ok(g.substitute_all(&forces, &beliefs))
}
