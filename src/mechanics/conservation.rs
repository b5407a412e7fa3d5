//! What a system conserves.

use std::cell::LazyCell;
use std::ops::Deref;

use super::constraints::ConstraintJacobian;
use super::{Formulation, System};
use crate::expr::{Expr, ExprMap, ExprSet, Graph, Node, Partials, Simplifier, Unary, rounding_bounds};

const TRIALS: usize = 24;

impl System {
    /// Whether the energy function is constant along every motion.
    pub fn conserves_energy(&self, g: &Graph) -> bool {
        match &self.formulation {
            Formulation::Lagrangian => {}
            Formulation::Hamiltonian(hamiltonian) => return hamiltonian.is_conserved(g, self),
            Formulation::Equations(_) => return false,
        }
        let state = &self.state;
        let mut explicit = self.flow(g);
        explicit.retain(|symbol, _| !state.coordinates.contains(symbol));
        let power = g.sum(self.forces.iter().zip(&state.velocities).map(|(&f, &v)| g.mul(f, v)));
        let gain = g.sub(power, g.derivative(self.lagrangian, &explicit));
        // A derivative does not see a Lagrangian that is switched at some time.
        let switched = is_piecewise(g, self.lagrangian, &explicit.keys().copied().collect());
        // A constraint that moves does work.
        let drives =
            g.substitute_all(&ConstraintJacobian::stated(g, self).velocity_residuals, &self.at_rest(g));
        let rests = drives.into_iter().all(|drive| self.vanishes(g, drive));
        !state.coordinates.is_empty()
            && self.inequalities.is_empty()
            && !switched
            && rests
            && self.vanishes(g, gain)
    }

    /// The coordinates that neither the Lagrangian nor a constraint depends on.
    pub fn cyclic(&self, g: &Graph) -> Vec<usize> {
        let holders = self.holders(g);
        (0..self.generalized_coordinates().len()).filter(|&i| self.is_cyclic(g, &holders, i)).collect()
    }

    /// The expressions that a cyclic coordinate is absent from, each ready to be differentiated once it is needed.
    fn holders<'g>(&self, g: &'g Graph) -> Vec<LazyCell<Partials<'g>, impl FnOnce() -> Partials<'g>>> {
        // An arm's potential is far smaller than its kinetic energy, and usually settles the matter.
        self.constraints
            .iter()
            .map(|c| c.value)
            .chain(self.inequalities.iter().map(|inequality| inequality.gap))
            .chain(self.arm.as_ref().map(|_| self.potential))
            .chain([self.hamiltonian().map_or(self.lagrangian, |hamiltonian| hamiltonian.value)])
            .map(|e| LazyCell::new(move || Partials::new(g, &[e])))
            .collect()
    }

    fn is_cyclic<'g>(
        &self,
        g: &Graph,
        holders: &[impl Deref<Target = Partials<'g>>],
        coordinate: usize,
    ) -> bool {
        if matches!(self.formulation, Formulation::Equations(_)) {
            return false;
        }
        let symbol = self.generalized_coordinates()[coordinate];
        holders.iter().all(|holder| {
            let switches = holder.dependents(symbol).into_iter().filter(|&node| g.is_switch_of_energy(node));
            switches.count() == 0 && self.vanishes(g, holder.by(symbol)[0])
        })
    }

    /// Whether `e` is the same whatever the symbol's value. A derivative alone would miss a jump.
    pub fn ignores(&self, g: &Graph, e: Expr, symbol: Expr) -> bool {
        !is_piecewise(g, e, &ExprSet::from_iter([symbol])) && self.vanishes(g, g.partial(e, symbol))
    }

    /// The cyclic coordinates on which no force acts, not even a constraint's.
    pub fn conserved_momenta(&self, g: &Graph) -> Vec<usize> {
        let mut rows = ConstraintJacobian::stated(g, self).rows;
        for friction in self.inequalities.iter().filter_map(|inequality| inequality.friction) {
            rows.push(g.gradient(friction.slip, &self.state.velocities));
        }
        let forces = self.hamiltonian().map_or(&self.forces, |hamiltonian| &hamiltonian.forces);
        let is_left_alone = |&i: &usize| rows.iter().chain([forces]).all(|row| self.vanishes(g, row[i]));
        let holders = self.holders(g);
        (0..forces.len()).filter(is_left_alone).filter(|&i| self.is_cyclic(g, &holders, i)).collect()
    }

    /// Whether the motion derives from the Lagrangian or the Hamiltonian alone, or with forces that depend only on time.
    pub fn is_hamiltonian(&self, g: &Graph) -> bool {
        let components = self.state.components().into_iter().collect();
        let (forces, canonical) = match self.hamiltonian() {
            Some(hamiltonian) => (&hamiltonian.forces, 2 * hamiltonian.momenta.len()),
            None => (&self.forces, 0),
        };
        self.rates.len() == canonical && g.dependents(forces, &components).is_empty()
    }

    /// Whether `e` is zero everywhere: at random points, or else by the identities.
    pub fn vanishes(&self, g: &Graph, e: Expr) -> bool {
        if g.is_zero(e) {
            return true;
        }
        let symbols = g.symbols_in(&[e]);
        let mut random = fastrand::Rng::with_seed(0);
        let trial = |k: usize| {
            // Roots and logarithms need positive values, and a corner at zero shows only with both signs.
            let size = [0.3, 3.0, 300.0][k % 3];
            let least = [0.0, -0.5][k % 2];
            let point: ExprMap<f64> = symbols.iter().map(|&s| (s, size * (least + random.f64()))).collect();
            rounding_bounds(g, &[e], |symbol| point[&symbol])[0]
        };
        // A zero bound means underflow, as far out on a pulse, which shows nothing.
        let telling = (0..TRIALS).map(trial).filter(|(_, bound)| bound.is_finite() && *bound > 0.0);
        let mut is_seen = false;
        if !telling.inspect(|_| is_seen = true).all(|(value, bound)| value.abs() <= 1e-7 * bound) {
            return false;
        }
        // Random points may all miss the one piece, pulse or smoothed step where it is not zero.
        let can_hide = |(_, node): &(Expr, Node)| {
            matches!(node, Node::Unary(Unary::Exp | Unary::Tanh | Unary::Cosh | Unary::Erf | Unary::Erfc, _))
        };
        let is_shown = is_seen
            && !g.reachable(&[e]).iter().any(can_hide)
            && !is_piecewise(g, e, &symbols.iter().copied().collect());
        is_shown
            || g.is_zero(
                Simplifier::new(g, &self.state.moving()).opening(&self.state.velocities).economical(e),
            )
    }
}

fn is_piecewise(g: &Graph, e: Expr, symbols: &ExprSet) -> bool {
    !g.switches_of_energy(e, symbols).is_empty()
}
