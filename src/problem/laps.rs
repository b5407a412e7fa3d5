//! The places where an event's expression comes round or steps: `wrap`, `mod`, `floor` and the cut of `atan2`.

use std::f64::consts::TAU;

use super::{Problem, Trigger};
use crate::expr::{Binary, Branching, Expr, Graph, Node, Unary};

/// A lap ends within this many rounding errors of its boundary.
const AT_BOUNDARY: f64 = 64.0;

/// A part of an expression that jumps.
enum Lap {
    /// Where this is a whole number.
    Turns(Expr),
    /// Where `y` passes zero while `x` is negative.
    Cut { y: Expr, x: Expr },
}

/// Whether the node is `x - 2π floor(x/2π + 1/2)`, and if so, that floor's argument.
fn wrapped_turns(g: &Graph, node: Node) -> Option<Expr> {
    let Node::Binary(Binary::Mul, factor, floor) = node else { return None };
    let Node::Unary(Unary::Floor, turns) = g.node(floor) else { return None };
    (g.value(factor) == Some(TAU)).then_some(turns)
}

impl Problem {
    /// With `with_steps`, a plain `floor` counts too.
    fn laps(&self, e: Expr, with_steps: bool) -> Vec<Lap> {
        let g = &*self.graph;
        let changing = g.dependents(&[e], &self.ode.moving(g));
        let mut laps = Vec::new();
        for (_, node) in g.reachable(&[e]).into_iter().filter(|(part, _)| changing.contains(part)) {
            laps.extend(match node {
                Node::Binary(Binary::Atan2, y, x) => Some(Lap::Cut { y, x }),
                Node::Binary(Binary::Mod, ..) => g.branching(node).map(Branching::argument).map(Lap::Turns),
                Node::Unary(Unary::Floor, turns) if with_steps => Some(Lap::Turns(turns)),
                _ if with_steps => None,
                _ => wrapped_turns(g, node).map(Lap::Turns),
            });
        }
        laps
    }

    /// Whether `e` holds a `wrap`, a `mod` or an `atan2` of something that changes.
    pub fn can_come_round(&self, e: Expr) -> bool {
        !self.laps(e, false).is_empty()
    }

    /// How near a lap's boundary its `Turns`, or its `y`, is at that boundary.
    fn lap_tolerance(&self, lap: &Lap) -> Expr {
        let g = &*self.graph;
        let moving = [vec![self.ode.time()], self.ode.components()].concat();
        let size = match *lap {
            Lap::Turns(turns) => g.add(g.number(1.0), g.sensitivity(turns, &moving)),
            Lap::Cut { y, x } => g.add(g.abs(x), g.sensitivity(y, &moving)),
        };
        g.scale(AT_BOUNDARY * self.solver.precision.rounding(), size)
    }

    /// Quantities that change sign just before and just after each jump of a margin. A search must look at both places,
    /// since a crossing next to a jump leaves no trace further off.
    pub(super) fn around_laps(&self, margin: Expr) -> Vec<Expr> {
        let g = &*self.graph;
        let mut marks = Vec::new();
        for lap in self.laps(margin, true) {
            let tolerance = g.scale(0.25, self.lap_tolerance(&lap));
            for shift in [tolerance, g.neg(tolerance)] {
                marks.push(match lap {
                    Lap::Cut { y, .. } => g.add(y, shift),
                    Lap::Turns(turns) => {
                        let half = g.scale(0.5, g.unary(Unary::Floor, g.add(turns, shift)));
                        g.sub(g.sub(half, g.unary(Unary::Floor, half)), g.number(0.25))
                    }
                });
            }
        }
        marks
    }

    /// Guards each `crossing` against the jump of a `wrap`, a `mod` or an `atan2` that comes round.
    pub fn ignore_laps(&mut self) {
        for k in 0..self.events.len() {
            let Trigger::Crossing { value, modulo, .. } = self.events[k].trigger else { continue };
            let g = &*self.graph;
            let mut comes_round = Vec::new();
            for lap in self.laps(value, false) {
                let tolerance = self.lap_tolerance(&lap);
                comes_round.push(match lap {
                    Lap::Turns(turns) => g.less(g.abs(g.sub(turns, g.nearest(turns))), tolerance),
                    Lap::Cut { y, x } => g.and(g.less(x, g.number(0.0)), g.less(g.abs(y), tolerance)),
                });
            }
            if comes_round.is_empty() {
                continue;
            }
            // The value may pass zero smoothly just there, as `sin(wrap(x))` does.
            let gap =
                modulo.map_or(value, |modulo| g.sub(value, g.mul(modulo, g.nearest(g.div(value, modulo)))));
            let moving = [vec![self.ode.time()], self.ode.components()].concat();
            let noise =
                g.scale(AT_BOUNDARY * self.solver.precision.rounding(), g.sensitivity(value, &moving));
            let has_jumped = g.and(g.any(comes_round), g.less(noise, g.abs(gap)));
            let guard = self.events[k].guard.unwrap_or(g.number(1.0));
            self.events[k].guard = Some(g.and(guard, g.not(has_jumped)));
        }
    }
}
