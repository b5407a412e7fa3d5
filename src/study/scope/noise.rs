//! Where white noise may stand: in forces and rates, as a term with any factor.

use super::Scope;
use crate::document::Item;
use crate::error::Result;
use crate::expr::{Binary, Expr, Node, Unary};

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
        let g = self.graph;
        let e = self.observed(self.typed(item)?.as_number(g), false);
        if self.state.is_iterated {
            // A map's noise is a number for each iteration, so any function of it has a meaning.
            return self.finite_load(item, e);
        }
        let noisy = g.dependents(&[e], &self.state.white_noises.iter().copied().collect());
        let is_linear = |node: Node| match node {
            Node::Symbol(_) | Node::Unary(Unary::Neg, _) | Node::Binary(Binary::Add | Binary::Sub, ..) => {
                true
            }
            Node::Binary(Binary::Mul, a, b) => !(noisy.contains(&a) && noisy.contains(&b)),
            Node::Binary(Binary::Div, _, other) | Node::Select(other, ..) => !noisy.contains(&other),
            _ => false,
        };
        if let Some(&part) = noisy.iter().filter(|&&part| !is_linear(g.node(part))).min() {
            let name = self.white_noise_in(part).unwrap_or_default();
            return Err(item.error(format!(
                "the white noise `{name}` must enter linearly, and not in a power, a function, a condition or a product of \
                 noises: {REMEDY}"
            )));
        }
        self.finite_load(item, e)
    }
}
