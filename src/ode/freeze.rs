//! The one pass that gives every switch a mode, and writes the equations in terms of the modes.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::uses::note_uses;
use super::{Ode, Switch};
use crate::expr::{
    Binary, Branching, Expr, ExprMap, ExprSet, Graph, Node, Piece, Smoothness, Staircase, Unary,
};

pub struct Freezer<'a> {
    g: &'a Graph,
    time: Expr,
    moving: ExprSet,
    /// The values of the fixed inputs.
    fixed: &'a ExprMap<Expr>,
    switches: Vec<Switch>,
    /// The positions of the switches that have each argument.
    by_argument: ExprMap<Vec<usize>>,
    /// The held symbol of each lookup.
    lookups: ExprMap<Expr>,
    /// Whether the Lagrangian itself may jump.
    pub has_corners: bool,
}

/// The argument with a standard sign, so that `x > 1` and `1 > x` share a switch, and the factor that restores it.
pub fn oriented(g: &Graph, argument: Expr) -> (Expr, f64) {
    match g.node(argument) {
        Node::Unary(Unary::Neg, inner) => {
            let (inner, factor) = oriented(g, inner);
            (inner, -factor)
        }
        Node::Binary(Binary::Sub, a, b) if b < a => (g.sub(b, a), -1.0),
        _ => (argument, 1.0),
    }
}

impl<'a> Freezer<'a> {
    pub fn new(g: &'a Graph, ode: &Ode, fixed: &'a ExprMap<Expr>) -> Self {
        Self {
            g,
            time: ode.time(),
            moving: ode.moving(g),
            fixed,
            switches: Vec::new(),
            by_argument: ExprMap::default(),
            lookups: ExprMap::default(),
            has_corners: false,
        }
    }

    /// Freezes the system's own equations, and gives a twin the same switches on its own state.
    pub fn freeze_system(&mut self, ode: &mut Ode) {
        let g = self.g;
        if g.switches(&ode.sources(), &self.moving).is_empty() {
            return;
        }
        ode.rewrite(|roots, is_differentiated| self.freeze_all(roots, is_differentiated));
        let Some(mut to_twin) = ode.to_twin() else { return };
        for own in self.switches.clone() {
            let argument = g.substitute(own.argument(), &to_twin);
            if argument != own.argument() {
                let twin = self.switch(own.branching.of(argument), own.can_jump);
                for &(_, lookup) in own.held.iter().skip(twin.held.len()) {
                    let Node::Lookup(index, _) = g.node(lookup) else { unreachable!("a mode is a symbol") };
                    let staircase = g.staircase(index);
                    hold(g, twin, &staircase.name, staircase.values.clone());
                }
                for (own, twin) in own.symbols().zip(twin.symbols()).chain([(own.exit, twin.exit)]) {
                    to_twin.insert(own, twin);
                    ode.twin_modes.insert(own, twin);
                }
            }
        }
    }

    pub fn freeze(&mut self, e: Expr) -> Expr {
        self.freeze_all(&[e], false)[0]
    }

    /// A kink in what `is_differentiated` is a jump in the right-hand side.
    fn freeze_all(&mut self, roots: &[Expr], is_differentiated: bool) -> Vec<Expr> {
        let g = self.g;
        let mut new = ExprMap::<Expr>::default();
        let mut smoothness = None;
        for (e, node) in g.reachable(roots) {
            // An even power of `abs` is smooth, and keeps its curvature at zero only without a mode.
            if let Node::Power(base, n) = node
                && let (Node::Unary(Unary::Abs, inner), 0) = (g.node(base), n % 2)
            {
                new.insert(e, g.power(new[&inner], n));
                continue;
            }
            let mut frozen = g.rebuild(node, |a| new[&a]);
            let rebuilt = g.node(frozen);
            // A potential such as `torque*atan2(y, x)` is meant to wind on, and its derivative does.
            let winds = is_differentiated && matches!(node, Node::Binary(Binary::Atan2, ..));
            if g.branching(node).is_some()
                && !winds
                && let Some(branching) = g.branching(rebuilt)
                && self.moves(branching.argument())
            {
                // The order of the first derivative that may jump. A motion can rest on a table's knot, where the
                // rounding errors of a smooth function must not count as jumps.
                let order = if self.is_table_of_state(node) {
                    smoothness.get_or_insert_with(|| Smoothness::new(g, roots)).at(g, node)
                } else {
                    u8::from(!g.is_jump(node))
                };
                self.has_corners |= is_differentiated && order == 0;
                frozen = self.branch(frozen, branching, order <= u8::from(is_differentiated));
            }
            new.insert(e, frozen);
        }
        roots.iter().map(|root| new[root]).collect()
    }

    fn is_table_of_state(&self, node: Node) -> bool {
        let Node::Lookup(_, argument) = node else { return false };
        self.g
            .symbols_in(&[argument])
            .iter()
            .any(|symbol| *symbol != self.time && self.moving.contains(symbol))
    }

    fn moves(&self, e: Expr) -> bool {
        let folded = self.g.substitute(e, self.fixed);
        self.g.symbols_in(&[folded]).iter().any(|symbol| self.moving.contains(symbol))
    }

    /// The switch `e` on the branch that its mode names.
    fn branch(&mut self, e: Expr, branching: Branching, can_jump: bool) -> Expr {
        let g = self.g;
        let zero = g.number(0.0);
        let node = g.node(e);
        let mut is_positive = zero;
        let mode = match branching {
            Branching::Sign(argument) => {
                let (argument, factor) = oriented(g, argument);
                let switch = self.switch(Branching::Sign(argument), can_jump);
                switch.has_midpoint |= matches!(node, Node::Unary(Unary::Sign, _));
                // On the boundary, every `min` and `max` of one switch must take the same side.
                is_positive = if factor > 0.0 {
                    g.binary(Binary::LessEqual, zero, switch.mode)
                } else {
                    g.less(switch.mode, zero)
                };
                g.scale(factor, switch.mode)
            }
            Branching::Floor(_) => self.switch(branching, can_jump).mode,
            Branching::Step(staircase, _) => return self.held(e, staircase, branching, can_jump),
        };
        match node {
            Node::Unary(Unary::Abs | Unary::Sqrt, _) => g.mul(mode, branching.argument()),
            Node::Binary(op @ (Binary::Less | Binary::LessEqual), ..) => g.binary(op, zero, mode),
            Node::Binary(Binary::Max, a, b) => g.select(is_positive, b, a),
            Node::Binary(Binary::Min, a, b) => g.select(is_positive, a, b),
            Node::Binary(Binary::Mod, _, period) => {
                g.mul(period, g.binary(Binary::Fraction, branching.argument(), mode))
            }
            Node::Binary(Binary::Atan2, y, x) => {
                let is_below = |e: Expr| g.select(g.less(e, zero), g.number(1.0), zero);
                let turns = g.select(g.less(x, zero), g.sub(is_below(y), is_below(mode)), zero);
                g.add(e, g.scale(TAU, turns))
            }
            _ => mode,
        }
    }

    /// The switch with this branching, which is added if it is new.
    fn switch(&mut self, branching: Branching, can_jump: bool) -> &mut Switch {
        let g = self.g;
        let is_same = |known: Branching| match (known, branching) {
            (Branching::Step(a, _), Branching::Step(b, _)) => g.staircase(a).knots == g.staircase(b).knots,
            _ => known == branching,
        };
        let namesakes = self.by_argument.entry(branching.argument()).or_default();
        let position =
            namesakes.iter().copied().find(|&k| is_same(self.switches[k].branching)).unwrap_or_else(|| {
                namesakes.push(self.switches.len());
                self.switches.push(new_switch(g, branching));
                self.switches.len() - 1
            });
        self.switches[position].can_jump |= can_jump;
        &mut self.switches[position]
    }

    /// The symbol that holds the lookup `e`.
    fn held(&mut self, e: Expr, staircase: u32, branching: Branching, can_jump: bool) -> Expr {
        if let Some(&symbol) = self.lookups.get(&e) {
            self.switch(branching, can_jump);
            return symbol;
        }
        let g = self.g;
        let staircase = g.staircase(staircase);
        let symbol = hold(g, self.switch(branching, can_jump), &staircase.name, staircase.values.clone());
        self.lookups.insert(e, symbol);
        symbol
    }

    /// Gives the equations those switches that still matter once the fixed inputs are folded in. `others` are the
    /// expressions that were frozen beside the system.
    pub fn finish(mut self, ode: &mut Ode, others: &mut [&mut Expr]) {
        if self.switches.is_empty() {
            return;
        }
        let g = self.g;
        let mut roots = ode.sources();
        if let Some(to_twin) = ode.to_twin() {
            roots.extend(g.substitute_all(&roots, &to_twin));
        }
        roots.extend(others.iter().map(|e| **e));
        let folded_symbols = |roots: &[Expr]| g.symbols_in(&g.substitute_all(roots, self.fixed));
        let mut used: ExprSet = folded_symbols(&roots).into_iter().collect();
        let mut under_jumps = ExprSet::default();
        let mut idle = ExprMap::default();
        for mut switch in self.switches.drain(..).rev() {
            if !switch.symbols().any(|symbol| used.contains(&symbol)) {
                idle.extend(switch.symbols().map(|symbol| (symbol, g.number(0.0))));
                continue;
            }
            // A flip can make an outer switch flip with it.
            switch.can_jump |= under_jumps.contains(&switch.mode);
            let inner = folded_symbols(&[switch.argument()]);
            if switch.can_jump {
                under_jumps.extend(&inner);
            }
            used.extend(inner);
            ode.switches.push(switch);
        }
        ode.switches.reverse();
        for switch in &mut ode.switches {
            switch.branching = switch.branching.of(g.substitute(switch.argument(), &idle));
        }
        ode.rewrite(|roots, _| g.substitute_all(roots, &idle));
        for e in others {
            **e = g.substitute(**e, &idle);
        }
        note_uses(g, &mut ode.switches, &g.substitute_all(&roots, &idle), &self.moving);
    }
}

/// A staircase's switch looks up the number of the step, in place of its value.
fn new_switch(g: &Graph, branching: Branching) -> Switch {
    let mut switch = Switch {
        branching,
        mode: g.symbol("mode"),
        exit: g.symbol("exit"),
        held: Vec::new(),
        can_jump: false,
        has_midpoint: false,
        is_used: g.number(1.0),
    };
    if let Branching::Step(staircase, argument) = branching {
        let knots = g.staircase(staircase).knots.clone();
        let values = (0..knots.len()).map(|k| k as f64).collect();
        let piece = if g.staircase(staircase).piece == Piece::Range { Piece::Range } else { Piece::Other };
        let numbers =
            g.lookup(Staircase { name: "sample".to_owned(), piece, knots: knots.clone(), values }, argument);
        switch.branching =
            g.branching(g.node(numbers)).expect("the argument moves, so the lookup is not folded");
        hold(g, &mut switch, "lower_knot", knots.to_vec());
        hold(g, &mut switch, "upper_knot", [&knots[1..], &knots[knots.len() - 1..]].concat());
    }
    switch
}

/// A new symbol that holds the one of these values that the switch's mode numbers.
fn hold(g: &Graph, switch: &mut Switch, name: &str, values: Vec<f64>) -> Expr {
    // With the same knots, all the lookups of a flip share one search.
    let knots: Arc<[f64]> = match switch.held.first().map(|&(_, lookup)| g.node(lookup)) {
        Some(Node::Lookup(staircase, _)) => g.staircase(staircase).knots.clone(),
        _ => (0..values.len()).map(|k| k as f64 - 0.5).collect(),
    };
    let symbol = g.symbol(name);
    switch.held.push((
        symbol,
        g.lookup(Staircase { name: name.to_owned(), piece: Piece::Other, knots, values }, switch.mode),
    ));
    symbol
}
