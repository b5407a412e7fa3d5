//! What reading a study turns up beside the problem itself.

use super::document::Item;
use super::names::Names;
use crate::error::Result;
use crate::expr::Expr;
use crate::problem::Requirement;
use crate::report::Landmark;

#[derive(Default)]
pub struct Findings {
    pub requirements: Vec<Requirement>,
    pub skeleton: Vec<Landmark>,
    pub warnings: Vec<String>,
}

impl Findings {
    /// A negative mass or inertia is a mistake if it is fixed, and an infeasible trajectory if it varies.
    pub fn not_negative(&mut self, names: &Names, item: &Item, what: &str, e: Expr) -> Result<Expr> {
        let g = names.graph;
        match g.value(names.ensemble.fold(g, e)) {
            Some(value) if value < 0.0 => {
                return Err(item.error(format!("{what} cannot be negative, but this is {value}")));
            }
            None if g.dependents(&[e], &names.state.moving()).is_empty() => {
                let complaint = format!("{what} cannot be negative, but {} is", item.key);
                self.requirements.push(Requirement { margin: e, complaint, quantity: e });
            }
            _ => {}
        }
        Ok(e)
    }
}
