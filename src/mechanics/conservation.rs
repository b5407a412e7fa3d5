//! What a system conserves.

use super::System;
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Simplifier, Unary, rounding_bounds};

const TRIALS: usize = 24;

impl System {
    /// Whether the energy function is constant along every motion.
    pub fn conserves_energy(&self, g: &Graph) -> bool {
        let state = &self.state;
        let mut explicit = self.flow(g);
        explicit.retain(|symbol, _| !state.coordinates.contains(symbol));
        let power = g.sum(self.forces.iter().zip(&state.velocities).map(|(&f, &v)| g.mul(f, v)));
        let gain = g.sub(power, g.derivative(self.lagrangian, &explicit));
        // A derivative does not see a Lagrangian that is switched at some time.
        let switched = is_piecewise(g, self.lagrangian, &explicit.keys().copied().collect());
        !state.coordinates.is_empty() && !switched && self.vanishes(g, gain)
    }

    /// Whether the motion derives from the Lagrangian alone, or with forces that depend only on time.
    pub fn is_hamiltonian(&self, g: &Graph) -> bool {
        let components = self.state.components().into_iter().collect();
        self.rates.is_empty() && g.dependents(&self.forces, &components).is_empty()
    }

    /// Whether `e` is zero everywhere: by the identities, or else at random points.
    pub fn vanishes(&self, g: &Graph, e: Expr) -> bool {
        let moving = self.state.moving();
        if g.is_zero(Simplifier::new(g, &moving).opening(&self.state.velocities).economical(e)) {
            return true;
        }
        let symbols = g.symbols_in(&[e]);
        // Random points may all miss the one piece where it is not zero.
        if is_piecewise(g, e, &symbols.iter().copied().collect()) {
            return false;
        }
        let mut random = fastrand::Rng::with_seed(0);
        let trial = |k: usize| {
            let size = [0.3, 3.0, 30.0][k % 3];
            let point: ExprMap<f64> = symbols.iter().map(|&s| (s, size * random.f64())).collect();
            rounding_bounds(g, &[e], |symbol| point[&symbol])[0]
        };
        // A zero bound means underflow, as far out on a pulse, which shows nothing.
        let telling = (0..TRIALS).map(trial).filter(|(_, bound)| bound.is_finite() && *bound > 0.0);
        let cancelled: Vec<bool> = telling.map(|(value, bound)| value.abs() <= 1e-7 * bound).collect();
        !cancelled.is_empty() && !cancelled.contains(&false)
    }
}

fn is_piecewise(g: &Graph, e: Expr, symbols: &ExprSet) -> bool {
    let changing = g.dependents(&[e], symbols);
    changing.iter().any(|&part| match g.node(part) {
        Node::Select(condition, ..) => changing.contains(&condition),
        Node::Unary(op, _) => matches!(op, Unary::Sign | Unary::Floor | Unary::Abs),
        Node::Binary(op, ..) => matches!(op, Binary::Mod | Binary::Min | Binary::Max),
        _ => false,
    })
}
