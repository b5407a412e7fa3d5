//! `[output]`: whether paths are saved, and what their rows hold beside the state.

use crate::document::Item;
use crate::error::Result;
use crate::expr::Expr;
use crate::problem::Named;
use crate::study::scope::{Scope, check_name};

#[derive(Default)]
pub struct Output {
    pub save_every: Option<Expr>,
    pub columns: Vec<Named>,
}

pub fn read(scope: Scope, root: &Item) -> Result<Output> {
    let Some(table) = root.get("output") else { return Ok(Output::default()) };
    table.allow(&["save_every", "columns"])?;
    let save_every = table.optional("save_every", |item| scope.constant(item))?;
    Ok(Output { save_every, columns: named_columns(scope, table)? })
}

/// The `columns` of `[output]` or of an event.
pub fn named_columns(scope: Scope, table: &Item) -> Result<Vec<Named>> {
    let mut columns = Vec::new();
    for item in table.section("columns")? {
        check_name(&item.name, item)?;
        columns.push(Named { name: item.name.clone(), expr: scope.number(item)? });
    }
    Ok(columns)
}
