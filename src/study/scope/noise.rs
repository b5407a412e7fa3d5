//! Where white noise may stand: in forces and rates, as a term with any factor.

use super::Scope;
use crate::document::Item;
use crate::error::Result;
use crate::expr::Expr;

const REMEDY: &str = "a noise with a correlation time, as in { time = 0.01 }, may stand anywhere";

impl Scope<'_> {
    fn white_noise_in(&self, e: Expr) -> Option<String> {
        let noises = &self.state.white_noises;
        if noises.is_empty() {
            return None;
        }
        self.graph.name(self.graph.symbols_in(&[e]).into_iter().find(|symbol| noises.contains(symbol))?)
    }

    pub(super) fn refuse_white_noise(&self, item: &Item, e: Expr) -> Result<()> {
        match self.white_noise_in(e) {
            Some(name) if self.state.is_iterated => Err(item.error(format!(
                "the noise `{name}` is for `system.map` alone: to read it here, keep it in a component of the map"
            ))),
            Some(name) => Err(item.error(format!(
                "this depends on the white noise `{name}`, which has no value at an instant, and so is for forces and rates \
                 alone: {REMEDY}"
            ))),
            None => Ok(()),
        }
    }

    /// A force, a torque or a rate.
    pub fn load(&self, item: &Item) -> Result<Expr> {
        self.checked_load(item, self.observed(self.typed(item)?.as_number(self.graph), false))
    }

    /// The same for an expression that has been made from the item.
    pub fn checked_load(&self, item: &Item, e: Expr) -> Result<Expr> {
        if self.state.is_iterated {
            // A map's noise is a number for each iteration, so any function of it has a meaning.
            return self.finite_load(item, e);
        }
        if let Some(part) = self.graph.nonlinear_part(e, &self.state.white_noises) {
            let name = self.white_noise_in(part).unwrap_or_default();
            return Err(item.error(format!(
                "the white noise `{name}` must enter linearly, and not in a power, a function, a condition or a product of \
                 noises: {REMEDY}"
            )));
        }
        self.finite_load(item, e)
    }
}
