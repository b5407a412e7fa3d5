//! `hamiltonian` and `momenta`.

use super::add_forces_and_rates;
use crate::document::Item;
use crate::error::Result;
use crate::expr::normalize;
use crate::mechanics::System;
use crate::study::scope::{Declared, Scope};

/// How many coordinates have a momentum in the state.
pub fn canonical_pairs(table: &Item) -> usize {
    table.list("momenta").len()
}

/// The coordinates and then the momenta, if the system has a Hamiltonian.
pub(super) fn states(table: &Item) -> Result<Vec<Declared>> {
    if table.get("hamiltonian").is_none() {
        return Ok(Vec::new());
    }
    let momenta = table.require("momenta", "momenta = [\"p\"]")?;
    let coordinates = table.list("coordinates");
    if momenta.one_or_many().len() != coordinates.len() {
        return Err(momenta.error(format!(
            "each coordinate has one momentum, but `coordinates` names {} and this names {}",
            coordinates.len(),
            momenta.one_or_many().len()
        )));
    }
    let declared = |item: &Item| Ok(Declared::new(normalize(item.text()?.trim()), item));
    coordinates.iter().chain(momenta.one_or_many()).map(declared).collect()
}

/// `item` is the table's `hamiltonian`.
pub(super) fn read(scope: Scope, table: &Item, item: &Item) -> Result<System> {
    let g = scope.graph;
    let mut unloaded = System::empty(g, scope.state.clone());
    unloaded.set_hamiltonian(g, scope.number(item)?, scope.state_names().canonical_pairs);
    let mut system = unloaded.clone();
    add_forces_and_rates(scope.with_energies(&unloaded), table, &mut system)?;
    Ok(system)
}
