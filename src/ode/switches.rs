//! Modes. Each switch of the equations has one, which names its branch and stays fixed within a step.
//!
//! So a step sees only smooth equations. Where a switch's argument leaves the range of its mode, the step is cut and
//! the mode flips.

use super::Ode;
use crate::expr::{Binary, Branching, Expr, ExprMap, Graph, Node, Piece, Unary};

/// Every precision holds a mode up to this size.
const MAX_WHOLE_PART: f64 = 1e30;

#[derive(Clone, Debug)]
pub struct Switch {
    pub branching: Branching,
    /// The symbol for the argument's sign, its whole part, or the number of its step.
    pub mode: Expr,
    /// The symbol for the way that the argument is leaving the mode's range: 1 or -1 during a flip, and otherwise 0.
    pub exit: Expr,
    /// Symbols for what follows from a step's number, each with its value. They save a search in every stage.
    /// The first two are the step's lower and upper knots.
    pub held: Vec<(Expr, Expr)>,
    /// False if the switch is only a kink of the right-hand side, which then has no jump.
    pub can_jump: bool,
    /// Whether a `sign` has it, whose value of 0 on the boundary belongs to neither side.
    pub has_midpoint: bool,
    /// A condition on the modes: false while the switch lies in a branch that is not taken, and so is not followed.
    pub is_used: Expr,
}

impl Switch {
    pub fn argument(&self) -> Expr {
        self.branching.argument()
    }

    /// The mode and what is held beside it.
    pub fn symbols(&self) -> impl Iterator<Item = Expr> {
        std::iter::once(self.mode).chain(self.held.iter().map(|&(symbol, _)| symbol))
    }

    /// The mode that belongs to a value of the argument. It is 0 for NaN or infinity, as in a branch that is not taken.
    fn mode_at(&self, g: &Graph, argument: Expr) -> Expr {
        let mode = match self.branching {
            Branching::Sign(_) => g.unary(Unary::Sign, argument),
            Branching::Floor(_) => g.select(
                g.less(g.abs(argument), g.number(MAX_WHOLE_PART)),
                g.unary(Unary::Floor, argument),
                g.number(0.0),
            ),
            Branching::Step(numbers, _) => return g.rebuild(Node::Lookup(numbers, argument), |a| a),
        };
        g.select(g.is_nonzero(argument), mode, g.number(0.0))
    }

    /// How far the argument, moved on by `shift`, is above the mode's range. It is negative below, and zero inside.
    pub fn excess(&self, g: &Graph, shift: Expr) -> Expr {
        let zero = g.number(0.0);
        let above = |e: Expr| g.binary(Binary::Max, e, zero);
        let below = |e: Expr| g.binary(Binary::Min, e, zero);
        match self.branching {
            Branching::Sign(argument) => {
                let value = g.add(argument, shift);
                g.select(g.less(zero, g.mul(self.mode, value)), zero, value)
            }
            Branching::Floor(argument) => {
                let fraction = g.add(g.binary(Binary::Fraction, argument, self.mode), shift);
                g.add(below(fraction), above(g.sub(fraction, g.number(1.0))))
            }
            Branching::Step(numbers, argument) => {
                let last = g.staircase(numbers).knots.len() as f64 - 1.0;
                let past = |knot: usize| g.add(g.sub(argument, self.held[knot].0), shift);
                // The first and the last step go on for ever.
                let early = g.select(g.less(g.number(0.5), self.mode), below(past(0)), zero);
                g.add(early, g.select(g.less(self.mode, g.number(last - 0.5)), above(past(1)), zero))
            }
        }
    }

    /// How far the argument is from the nearest boundary, with its sign.
    pub fn gap(&self, g: &Graph) -> Expr {
        match self.branching {
            Branching::Floor(argument) => g.sub(argument, g.nearest(argument)),
            Branching::Sign(argument) => argument,
            Branching::Step(_, argument) => {
                let [past_lower, past_upper] = [0, 1].map(|knot| g.sub(argument, self.held[knot].0));
                g.select(g.below(past_lower, g.neg(past_upper)), past_lower, past_upper)
            }
        }
    }

    /// The name of the table, if this switch is at that table's ends.
    pub fn bounded_table(&self, g: &Graph) -> Option<String> {
        let Branching::Step(numbers, _) = self.branching else { return None };
        g.name(self.held.last()?.0).filter(|_| g.staircase(numbers).piece == Piece::Range)
    }

    /// The mode after a flip. The argument may be a rounding error short of the boundary.
    pub fn flipped(&self, g: &Graph) -> Expr {
        let zero = g.number(0.0);
        if let Branching::Sign(_) = self.branching {
            return g.select(g.is_nonzero(self.exit), self.exit, self.mode);
        }
        let next = g.add(self.mode, self.exit);
        let reached = self.mode_at(g, self.argument());
        g.select(g.less(zero, g.mul(self.exit, g.sub(reached, next))), reached, next)
    }

    /// Adds a new mode, and all that follows from it, to a substitution.
    fn assign(&self, g: &Graph, mode: Expr, changes: &mut ExprMap<Expr>) {
        let substitution = ExprMap::from_iter([(self.mode, mode)]);
        changes.insert(self.mode, mode);
        for &(symbol, value) in &self.held {
            changes.insert(symbol, g.substitute(value, &substitution));
        }
    }
}

impl Ode {
    /// The symbols of the discrete state: every mode, and what is held beside it.
    pub fn modes(&self) -> Vec<Expr> {
        self.switches.iter().flat_map(Switch::symbols).collect()
    }

    /// The symbol for the exit of each switch, and then of each force law.
    pub fn exits(&self) -> Vec<Expr> {
        self.switches
            .iter()
            .map(|switch| switch.exit)
            .chain(self.laws().all.iter().map(|law| law.exit))
            .collect()
    }

    /// Each mode as it follows from the time and the state alone, with no flip under way.
    pub fn modes_from_state(&self, g: &Graph) -> ExprMap<Expr> {
        let mut modes = ExprMap::default();
        for switch in &self.switches {
            let argument = g.substitute(switch.argument(), &modes);
            switch.assign(g, switch.mode_at(g, argument), &mut modes);
        }
        modes.extend(self.exits().into_iter().chain(self.laws().step).map(|exit| (exit, g.number(0.0))));
        modes
    }

    /// Adds the modes' new values to a substitution that makes the state jump. A switch takes its mode afresh where
    /// its argument has jumped or has not been followed, and elsewhere gets the `proposed` one.
    /// `projected` applies what follows the jump.
    pub fn add_mode_changes(
        &self,
        g: &Graph,
        changes: &mut ExprMap<Expr>,
        proposed: impl Fn(&Switch) -> Expr,
        projected: impl Fn(Expr) -> Expr,
    ) {
        for switch in &self.switches {
            let before = switch.argument();
            let after = g.substitute(projected(before), changes);
            let mut mode = proposed(switch);
            if after != before {
                mode = g.select(g.is_nonzero(g.sub(after, before)), switch.mode_at(g, after), mode);
            }
            if g.value(switch.is_used).is_none() {
                mode = g.select(switch.is_used, mode, switch.mode_at(g, after));
            }
            if mode != switch.mode {
                switch.assign(g, mode, changes);
            }
        }
    }
}
