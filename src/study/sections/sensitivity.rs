//! `[sensitivity]`: the inputs to differentiate by, and the columns to find Sobol indices of.

use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, normalize};
use crate::hint::Hint;
use crate::study::scope::Scope;

const KEYS: [&str; 2] = ["derivatives", "sobol"];

/// A parameter or a start, with its entry in `derivatives`.
pub struct DifferentiatedInput<'d> {
    pub name: String,
    pub symbol: Expr,
    pub item: &'d Item,
}

fn entries<'d>(root: &'d Item, key: &str) -> Result<&'d [Item]> {
    match root.get("sensitivity") {
        Some(table) => Ok(table.allow(&KEYS)?.list(key)),
        None => Ok(&[]),
    }
}

pub fn derivative_entries(root: &Item) -> Result<&[Item]> {
    entries(root, "derivatives")
}

pub fn sobol_entries(root: &Item) -> Result<&[Item]> {
    entries(root, "sobol")
}

pub fn differentiated_inputs<'d>(scope: Scope, root: &'d Item) -> Result<Vec<DifferentiatedInput<'d>>> {
    let mut symbols: Vec<Expr> =
        root.section("parameters")?.iter().map(|item| scope.symbols.parameter(item)).collect();
    symbols.extend(&scope.symbols.starts);
    let names: Vec<String> =
        symbols.iter().map(|&symbol| scope.graph.name(symbol).unwrap_or_default()).collect();
    let mut inputs: Vec<DifferentiatedInput> = Vec::new();
    for item in derivative_entries(root)? {
        let name = normalize(item.text()?.trim());
        let Some(position) = names.iter().position(|known| *known == name) else {
            let start = format!("{name}_start");
            let hint =
                if names.contains(&start) { Hint::suggest(&start) } else { Hint::nearest(&name, &names) };
            return Err(item.error(format!("`{name}` is neither a parameter nor a start{hint}")));
        };
        if inputs.iter().any(|input| input.name == name) {
            return Err(item.error("this is listed twice"));
        }
        inputs.push(DifferentiatedInput { name, symbol: symbols[position], item });
    }
    Ok(inputs)
}
