//! The time derivative of a jump is an impulse. A symbol stands for it, so that the equations show what it does.

use std::f64::consts::TAU;

use super::Scope;
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Node, Smoothness, Unary};

/// An expression that may jump, and whose time derivative a study takes.
#[derive(Clone, Copy)]
pub struct Jumping {
    pub value: Expr,
    /// The symbol for the impulses in that derivative.
    pub symbol: Expr,
}

impl Scope<'_> {
    /// In this scope, expressions keep the symbols for impulses. In any other, they have zeros there.
    pub fn with_impulses(self) -> Self {
        Self { keeps_impulses: true, ..self }
    }

    /// Those that the expressions read so far have differentiated.
    pub fn jumping(&self) -> Vec<Jumping> {
        self.symbols.memo.jumping.borrow().clone()
    }

    /// A zero for each symbol of an impulse.
    pub fn no_impulses(&self) -> ExprMap<Expr> {
        self.jumping().iter().map(|jumping| (jumping.symbol, self.graph.number(0.0))).collect()
    }

    /// A resolved expression as this scope gives it to readers.
    pub fn between_impulses(&self, e: Expr) -> Expr {
        if self.keeps_impulses || self.symbols.memo.jumping.borrow().is_empty() {
            return e;
        }
        self.graph.substitute(e, &self.no_impulses())
    }

    /// What the time derivative of `e` has beside its smooth part: a symbol if `e` may jump as `moving` change, and otherwise 0.
    pub(super) fn impulses_of(&self, e: Expr, moving: &ExprSet) -> Expr {
        let g = self.graph;
        let known = self.jumping();
        if let Some(jumping) = known.iter().find(|jumping| jumping.value == e) {
            return jumping.symbol;
        }
        let has_impulses =
            g.depends_on(&[e], &known.iter().map(|jumping| jumping.symbol).collect::<Vec<_>>());
        if !has_impulses && !self.may_jump(e, moving) {
            return g.number(0.0);
        }
        let symbol = g.symbol("impulse");
        self.symbols.memo.jumping.borrow_mut().push(Jumping { value: e, symbol });
        symbol
    }

    /// The lookups in `e` that read a signal at another argument than the time, and at whose knots `e` does not jump.
    fn continuous_lookups(&self, e: Expr) -> Vec<Expr> {
        let g = self.graph;
        let values: Vec<Expr> = self.signals.values().map(|signal| signal.value).collect();
        let of_time: ExprSet = g.reachable(&values).into_iter().map(|(part, _)| part).collect();
        let mut lookups = g.reachable(&[e]);
        lookups.retain(|(part, node)| matches!(node, Node::Lookup(..)) && !of_time.contains(part));
        if lookups.is_empty() {
            return Vec::new();
        }
        let smoothness = Smoothness::new(g, &[e]);
        lookups.into_iter().filter(|&(_, node)| smoothness.at(g, node) > 0).map(|(part, _)| part).collect()
    }

    /// An angle that comes round has not jumped, and neither has an interpolated signal at its samples.
    fn may_jump(&self, e: Expr, moving: &ExprSet) -> bool {
        let g = self.graph;
        let time = self.state.time;
        let mut continuous = ExprSet::default();
        for signal in self
            .signals
            .values()
            .filter(|signal| !matches!(g.node(signal.value), Node::Lookup(..) | Node::Entry(..)))
        {
            continuous.insert(signal.value);
            continuous.extend(signal.is_smooth().then(|| g.partial(signal.value, time)));
        }
        continuous.extend(self.continuous_lookups(e));
        let is_turn = |e: Expr| self.known_value(e) == Some(TAU);
        let components = self.state.components();
        let comes_round = |node: Node| match node {
            Node::Binary(Binary::Atan2, ..) => true,
            Node::Binary(Binary::Mod, a, period) => is_turn(period) && g.depends_on(&[a], &components),
            Node::Binary(Binary::Mul, factor, a) => {
                is_turn(factor) && matches!(g.node(a), Node::Unary(Unary::Floor, _))
            }
            _ => false,
        };
        let is_closed = |part: Expr, node: Node| continuous.contains(&part) || comes_round(node);
        let changing = g.dependents(&[e], moving);
        // The argument of a table may still jump.
        let is_opaque = |part: Expr, node: Node| is_closed(part, node) && !matches!(node, Node::Lookup(..));
        let parts = g.reachable_through(&[e], |part, node| if is_opaque(part, node) { 0 } else { 3 });
        parts
            .into_iter()
            .any(|(part, node)| g.is_jump(node) && !is_closed(part, node) && changing.contains(&part))
    }
}
