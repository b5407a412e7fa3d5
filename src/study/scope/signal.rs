//! A signal as expressions see it: a recorded function of time, or a table that is read at any argument.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::expr::{Expr, ExprMap, Graph, Interpolation, Node, Piece, Staircase, Unary};

/// A table reaches this share of its largest argument past its ends, so that they lie inside it in every precision.
const MARGIN: f64 = 1e-6;

pub type Signals = BTreeMap<String, Signal>;

pub struct Signal {
    /// As a function of time.
    pub value: Expr,
    pub interpolation: Interpolation,
    /// The parameters that its samples were computed from.
    pub parameters: Vec<Expr>,
    /// What the knots count from.
    epoch: f64,
    /// The first and the last knot.
    span: [f64; 2],
    /// As a function of time: 1 within the span, and NaN outside. It is made on first use.
    mask: OnceLock<Expr>,
}

impl Signal {
    pub fn new(
        value: Expr,
        interpolation: Interpolation,
        parameters: Vec<Expr>,
        epoch: f64,
        span: [f64; 2],
    ) -> Self {
        Self { value, interpolation, parameters, epoch, span, mask: OnceLock::new() }
    }

    /// Whether it has an acceleration.
    pub fn is_smooth(&self) -> bool {
        !matches!(self.interpolation, Interpolation::Held | Interpolation::Linear)
    }

    /// Whether `e` reads it, at any argument.
    pub(super) fn is_read_in(&self, g: &Graph, e: Expr) -> bool {
        share_a_staircase(g, self.value, e)
    }

    /// Whether `e` reads it at another argument than the time.
    pub fn is_table_in(&self, g: &Graph, e: Expr) -> bool {
        self.mask.get().is_some_and(|&mask| share_a_staircase(g, mask, e))
    }

    /// The table at an argument. Outside the table, that and all its derivatives are NaN.
    pub(super) fn at(&self, g: &Graph, name: &str, time: Expr, argument: Expr) -> Result<Expr, String> {
        let one = g.number(1.0);
        let position = g.sub(time, g.number(self.epoch));
        let mask = *self.mask.get_or_init(|| self.new_mask(g, name, position));
        let mut masked = g.mul(self.value, mask);
        if self.interpolation == Interpolation::Held {
            // A constant's slope would be zero outside too.
            masked = g.add(masked, g.mul(position, g.sub(mask, one)));
        }
        let value = g.substitute(masked, &ExprMap::from_iter([(time, argument)]));
        if let Some(place) = g.value(argument).filter(|_| !g.is_finite(value)) {
            let [first, last] = self.span.map(|knot| self.epoch + knot);
            return Err(format!("{place} is outside the table `{name}`, which runs from {first} to {last}"));
        }
        Ok(value)
    }

    /// The NaN is a root, so that no kernel's data holds one. As a choice of form, the mask is never printed.
    fn new_mask(&self, g: &Graph, name: &str, position: Expr) -> Expr {
        let [first, last] = self.span;
        let margin = MARGIN * first.abs().max(last.abs());
        let knots = [first - (last - first), first - margin, last + margin].into();
        let staircase =
            Staircase { name: name.to_owned(), piece: Piece::Range, knots, values: vec![-1.0, 1.0, -1.0] };
        let side = g.lookup(staircase, position);
        g.select(g.below(side, g.number(0.0)), g.unary(Unary::Sqrt, side), g.number(1.0))
    }
}

fn share_a_staircase(g: &Graph, a: Expr, b: Expr) -> bool {
    let staircases = |root: Expr| {
        g.reachable(&[root]).into_iter().filter_map(|(_, node)| match node {
            Node::Lookup(index, _) => Some(index),
            _ => None,
        })
    };
    let of_a: Vec<u32> = staircases(a).collect();
    staircases(b).any(|index| of_a.contains(&index))
}
