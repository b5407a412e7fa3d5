//! Keeps roots and logarithms defined in the part of a step that will be cut off.
//!
//! A step goes past a switch or a stop before it is cut there. Past it, `max(0, depth)^1.5` on its old branch, or the
//! `sqrt(level)` of a tank that is empty, would be NaN, and no step could ever reach the boundary.

use std::sync::OnceLock;

use super::{Ode, Switch};
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};
use crate::mechanics::slip_sign;

struct Mirror<'a> {
    g: &'a Graph,
    /// Each condition that holds past a boundary, with the moving symbols that it uses.
    boundaries: Vec<(Expr, Vec<Expr>)>,
}

impl Mirror<'_> {
    /// Whether the state is past a boundary that has to do with this argument.
    fn is_past(&self, argument: Expr) -> Expr {
        let symbols: ExprSet = self.g.symbols_in(&[argument]).into_iter().collect();
        let related =
            self.boundaries.iter().filter(|(_, used)| used.iter().any(|symbol| symbols.contains(symbol)));
        self.g.any(related.map(|&(is_past, _)| is_past))
    }

    /// The node with its argument mirrored into its domain, past a boundary.
    fn apply(&self, e: Expr) -> Expr {
        let g = self.g;
        let nonnegative =
            |a: Expr| if g.range(a)[0] >= 0.0 { a } else { g.select(self.is_past(a), g.abs(a), a) };
        match g.node(e) {
            Node::Unary(op @ (Unary::Sqrt | Unary::Log), a) => g.unary(op, nonnegative(a)),
            Node::Binary(Binary::Pow, a, exponent) => {
                let is_root = g.is_nonzero(g.sub(exponent, g.unary(Unary::Floor, exponent)));
                g.binary(Binary::Pow, g.select(is_root, nonnegative(a), a), exponent)
            }
            Node::Unary(op @ (Unary::Asin | Unary::Acos), a) => {
                let is_outside = g.and(self.is_past(a), g.less(g.number(1.0), g.abs(a)));
                g.unary(op, g.select(is_outside, g.sub(g.scale(2.0, g.unary(Unary::Sign, a)), a), a))
            }
            Node::Unary(Unary::Acosh, a) => {
                let is_outside = g.and(self.is_past(a), g.less(a, g.number(1.0)));
                g.unary(Unary::Acosh, g.select(is_outside, g.sub(g.number(2.0), a), a))
            }
            _ => e,
        }
    }

    fn apply_all(&self, roots: &[Expr]) -> Vec<Expr> {
        let mut new = ExprMap::<Expr>::default();
        for (e, node) in self.g.reachable(roots) {
            let rebuilt = self.g.rebuild(node, |a| new[&a]);
            new.insert(e, if is_partial(node) { self.apply(rebuilt) } else { rebuilt });
        }
        roots.iter().map(|root| new[root]).collect()
    }
}

fn is_partial(node: Node) -> bool {
    use Unary::{Acos, Acosh, Asin, Log, Sqrt};
    matches!(node, Node::Unary(Sqrt | Log | Asin | Acos | Acosh, _) | Node::Binary(Binary::Pow, ..))
}

impl Ode {
    /// Makes one rate NaN while a table that is in use is read outside its range. The table's own NaN would not do,
    /// since a `max` or a comparison can swallow it.
    pub fn fail_outside_tables(&mut self, g: &Graph) {
        let zero = g.number(0.0);
        let mut fault = zero;
        // A twin gets its own rates from these.
        let is_twins = |switch: &Switch| self.twin_modes.values().any(|&mode| mode == switch.mode);
        for switch in
            self.switches.iter().filter(|switch| switch.bounded_table(g).is_some() && !is_twins(switch))
        {
            let (side, _) = *switch.held.last().expect("the switch holds the side of the table's ends");
            let is_outside = g.and(g.below(side, zero), switch.is_used);
            fault = g.add(fault, g.select(is_outside, g.unary(Unary::Sqrt, side), zero));
        }
        if fault == zero {
            return;
        }
        // A state with no rate must stay one.
        let moving_rate = self.own_first_order_rates().iter().position(|&rate| rate != zero).unwrap_or(0);
        let load = self.system.forces.first_mut().unwrap_or_else(|| &mut self.system.rates[moving_rate]);
        *load = g.add(*load, fault);
        self.equations = OnceLock::new();
        self.motion = OnceLock::new();
    }

    /// Extends the equations, and the `others` that are integrated with them, past the switches and past `stops`.
    /// Those are conditions that hold only where a trajectory has already ended.
    pub fn extend_domains(&mut self, g: &Graph, stops: impl FnOnce() -> Vec<Expr>, others: &mut [&mut Expr]) {
        let mut roots = self.sources();
        roots.extend(others.iter().map(|e| **e));
        let moving = self.moving(g);
        if !g.dependents(&roots, &moving).into_iter().any(|e| is_partial(g.node(e))) {
            return;
        }
        let mut conditions = stops();
        conditions.extend(
            self.switches
                .iter()
                .map(|switch| g.and(switch.is_used, g.is_nonzero(switch.excess(g, g.number(0.0))))),
        );
        for law in self.laws().all.iter().filter(|law| law.is_relay()) {
            conditions.push(g.less(g.mul(slip_sign(g, law.mode), law.argument), g.number(0.0)));
        }
        let used =
            |e: Expr| g.symbols_in(&[e]).into_iter().filter(|symbol| moving.contains(symbol)).collect();
        let mirror = Mirror { g, boundaries: conditions.into_iter().map(|e| (e, used(e))).collect() };
        if mirror.boundaries.is_empty() {
            return;
        }
        self.rewrite(|roots, _| mirror.apply_all(roots));
        for e in others {
            **e = mirror.apply_all(&[**e])[0];
        }
    }
}
