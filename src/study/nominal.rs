//! The controller's own model, which must never learn the plant by accident.

use super::document::Item;
use super::names::Names;
use crate::error::Result;
use crate::expr::{Expr, ExprMap};
use crate::sampling::Source;

/// `forces` with each parameter as the controller believes it to be.
pub fn nominal(names: &Names, document: &Item, table: &Item, forces: &[Expr]) -> Result<Vec<Expr>> {
    let (g, parameters) = (names.graph, document.section("parameters")?);
    if let Some(model) = table.get("model") {
        model.allow(&parameters.iter().map(|item| item.name.as_str()).collect::<Vec<_>>())?;
    }
    let mut beliefs = ExprMap::default();
    for item in table.section("model")? {
        beliefs.insert(names.symbol(&item.name), names.constant(item)?);
    }
    // A parameter that follows from others follows from what the controller believes of them.
    let mut definitions = ExprMap::default();
    for item in parameters
        .iter()
        .filter(|item| item.entries().is_err() && !beliefs.contains_key(&names.symbol(&item.name)))
    {
        definitions.extend(
            Some((names.symbol(&item.name), names.number(item)?)).filter(|&(_, e)| g.value(e).is_none()),
        );
    }
    let mut forces = forces.to_vec();
    while g.symbols_in(&forces).iter().any(|symbol| definitions.contains_key(symbol)) {
        forces = g.substitute_all(&forces, &definitions);
    }
    let used = g.symbols_in(&forces);
    for input in names
        .ensemble
        .shown()
        .iter()
        .filter(|input| used.contains(&input.symbol) && !names.starts.contains(&input.symbol))
    {
        match input.source {
            _ if beliefs.contains_key(&input.symbol) => {}
            Source::Draw(distribution) => beliefs.extend([(input.symbol, g.number(distribution.median()))]),
            _ => {
                let name = &input.name;
                return Err(table.get("model").or(table.get("kind")).unwrap_or(table).error(format!(
                    "`{name}` varies and enters the controller's model, so `model` must say what the controller takes it to be: \
                     model = {{ {name} = 0 }} for a fixed guess, or model = {{ {name} = \"{name}\" }} to tell it"
                )));
            }
        }
    }
    Ok(g.substitute_all(&forces, &beliefs))
}
