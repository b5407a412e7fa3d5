//! Keeps the digits of arguments that grow without bound: a drive's phase, and an angle that winds on.
//!
//! Where only an argument's place in its period matters, it is given that and not the whole.

use std::f64::consts::TAU;

use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};
use crate::problem::Problem;

/// A coordinate that is kept as `remainder + 2π turns`. Its own symbol stands for the remainder.
#[derive(Clone, Copy)]
pub struct Winding {
    /// Its position in the state.
    pub component: usize,
    pub angle: Expr,
    pub turns: Expr,
}

impl Winding {
    pub fn all(problem: &Problem) -> Vec<Self> {
        let components = problem.ode.components();
        let names = problem.state_names();
        let winding = |&k: &usize| Self {
            component: k,
            angle: components[k],
            turns: problem.graph.symbol(&format!("{}_turns", names[k])),
        };
        problem.solver.angles.iter().map(winding).collect()
    }
}

/// A symbol for `frequency * clock`, less a whole number.
#[derive(Clone, Copy)]
pub struct Phase {
    pub frequency: Expr,
    /// The time, or the time since the start.
    pub clock: Expr,
    pub symbol: Expr,
}

pub struct Periodic {
    /// The symbols whose multiples become phases. Empty where time itself has digits enough.
    pub clocks: Vec<Expr>,
    pub windings: Vec<Winding>,
    pub phases: Vec<Phase>,
}

impl Periodic {
    /// `inputs` are the symbols that are constant along a trajectory.
    pub fn rewrite(&mut self, g: &Graph, roots: &[Expr], inputs: &ExprSet) -> Vec<Expr> {
        let whole = |w: &Winding| (w.angle, g.add(w.angle, g.scale(TAU, w.turns)));
        let mut new: ExprMap<Expr> = self.windings.iter().map(whole).collect();
        for (e, node) in g.reachable(roots) {
            let rewritten = match node {
                Node::Symbol(_) => new.get(&e).copied().unwrap_or(e),
                Node::Unary(op @ (Unary::Sin | Unary::Cos | Unary::Tan), a) => {
                    g.unary(op, self.reduce(g, new[&a], g.number(TAU), inputs))
                }
                Node::Binary(Binary::Mod, a, period) => {
                    g.binary(Binary::Mod, self.reduce(g, new[&a], new[&period], inputs), new[&period])
                }
                Node::Unary(Unary::Floor, a) => {
                    let (rest, wholes) = self.without_turns(g, new[&a], g.number(1.0));
                    g.add(g.unary(Unary::Floor, rest), wholes)
                }
                Node::Binary(Binary::Fraction, a, whole) => {
                    let reduced = self.reduce(g, new[&a], g.number(1.0), inputs);
                    let rough = g.sub(new[&a], new[&whole]);
                    if reduced == new[&a] { rough } else { g.add(reduced, g.nearest(g.sub(rough, reduced))) }
                }
                _ => g.rebuild(node, |a| new[&a]),
            };
            new.insert(e, rewritten);
        }
        roots.iter().map(|root| new[root]).collect()
    }

    /// The argument less the whole periods that turns add to it, and the number of those periods.
    fn without_turns(&self, g: &Graph, argument: Expr, period: Expr) -> (Expr, Expr) {
        let mut rest = argument;
        let mut wholes = g.number(0.0);
        if self.windings.is_empty() {
            return (rest, wholes);
        }
        let used = g.outer_symbols(argument);
        for winding in self.windings.iter().filter(|winding| used.binary_search(&winding.turns).is_ok()) {
            let per_turn = g.linear_coefficient(rest, winding.turns).and_then(|c| g.value(g.div(c, period)));
            if let Some(periods) = per_turn
                && (periods - periods.round()).abs() < 1e-12
            {
                rest = at_zero(g, rest, winding.turns);
                wholes = g.add(wholes, g.scale(periods.round(), winding.turns));
            }
        }
        (rest, wholes)
    }

    /// An argument that differs from this one by whole periods, and stays small.
    fn reduce(&mut self, g: &Graph, argument: Expr, period: Expr, inputs: &ExprSet) -> Expr {
        let (mut argument, _) = self.without_turns(g, argument, period);
        for clock in self.clocks.clone() {
            if let Some(frequency) = g.linear_coefficient(argument, clock).map(|c| g.div(c, period))
                && !g.is_zero(frequency)
                && g.symbols_in(&[frequency]).iter().all(|symbol| inputs.contains(symbol))
            {
                let phase = self.phase_symbol(g, frequency, clock);
                argument = g.add(at_zero(g, argument, clock), g.mul(period, phase));
            }
        }
        argument
    }

    fn phase_symbol(&mut self, g: &Graph, frequency: Expr, clock: Expr) -> Expr {
        if let Some(phase) =
            self.phases.iter().find(|phase| phase.frequency == frequency && phase.clock == clock)
        {
            return phase.symbol;
        }
        let symbol = g.symbol("phase");
        self.phases.push(Phase { frequency, clock, symbol });
        symbol
    }
}

fn at_zero(g: &Graph, e: Expr, symbol: Expr) -> Expr {
    g.substitute(e, &ExprMap::from_iter([(symbol, g.number(0.0))]))
}
