//! The key `manifolds` of `[orbits]` and of `[equilibria]`.

use crate::document::{Item, Value};
use crate::error::Result;
use crate::report::ManifoldChoice;
use crate::study::defaults;
use crate::study::scope::Scope;

const KEYS: [&str; 2] = ["length", "of"];
/// An arm has some hundreds of points for each unit of its length.
const MAX_LENGTH: f64 = 200.0;
const MAX_SADDLES: usize = 16;
/// The columns that a table of manifolds has beside the saddle's number, the parameters and the state.
pub const OWN_COLUMNS: [&str; 3] = ["manifold", "arm", "piece"];

pub fn read(scope: Scope, section: &Item) -> Result<Option<ManifoldChoice>> {
    let mut choice = ManifoldChoice { of: Vec::new(), length: defaults::MANIFOLD_LENGTH };
    let Some(table) = section.get("manifolds") else { return Ok(None) };
    if let Value::Bool(is_wanted) = table.value {
        return Ok(is_wanted.then_some(choice));
    } else if !table.is_table() {
        return Err(table.expected("true, false, or a table, as in { length = 20, of = [1] }"));
    }
    table.allow(&KEYS)?;
    if let Some(item) = table.get("length") {
        choice.length = scope.fixed(item)?;
        if !(choice.length > 0.0 && choice.length <= MAX_LENGTH) {
            return Err(
                item.expected(&format!("a length above 0 and up to {MAX_LENGTH}, in sizes of the motion"))
            );
        }
    }
    if let Some(item) = table.get("of") {
        for number in item.one_or_many() {
            choice.of.push(scope.count(number, 1, u32::MAX.into())? as usize);
        }
        choice.of.sort_unstable();
        choice.of.dedup();
        if !(1..=MAX_SADDLES).contains(&choice.of.len()) {
            return Err(item.expected(&format!("the numbers of 1 to {MAX_SADDLES} saddles, as in [1, 3]")));
        }
    }
    Ok(Some(choice))
}
