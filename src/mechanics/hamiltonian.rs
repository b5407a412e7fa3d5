//! Hamilton's equations, what they conserve, and what a step in the Hamiltonian does to the momenta.

use super::{Boundary, Corner, Formulation, System};
use crate::expr::{Expr, ExprMap, ExprSet, Graph, Unary};

#[derive(Clone, Debug)]
pub struct Hamiltonian {
    pub value: Expr,
    pub coordinates: Vec<Expr>,
    pub momenta: Vec<Expr>,
    /// What the study adds to each momentum's rate. The system's `rates` include it.
    pub forces: Vec<Expr>,
}

impl System {
    /// Gives the first `2*pairs` first-order states Hamilton's equations.
    pub fn set_hamiltonian(&mut self, g: &Graph, value: Expr, pairs: usize) {
        let hamiltonian = Hamiltonian {
            value,
            coordinates: self.state.first_order[..pairs].to_vec(),
            momenta: self.state.first_order[pairs..2 * pairs].to_vec(),
            forces: vec![g.number(0.0); pairs],
        };
        self.rates[..pairs].copy_from_slice(&hamiltonian.velocities(g));
        for (rate, slope) in self.rates[pairs..].iter_mut().zip(g.gradient(value, &hamiltonian.coordinates)) {
            *rate = g.neg(slope);
        }
        self.formulation = Formulation::Hamiltonian(hamiltonian);
    }

    /// Adds a generalized force on the coordinate at this position.
    pub fn add_force(&mut self, g: &Graph, coordinate: usize, force: Expr) {
        let Formulation::Hamiltonian(hamiltonian) = &mut self.formulation else {
            self.forces[coordinate] = g.add(self.forces[coordinate], force);
            return;
        };
        hamiltonian.forces[coordinate] = g.add(hamiltonian.forces[coordinate], force);
        let rate = &mut self.rates[hamiltonian.coordinates.len() + coordinate];
        *rate = g.add(*rate, force);
    }
}

impl Hamiltonian {
    /// `dH/dp`
    pub fn velocities(&self, g: &Graph) -> Vec<Expr> {
        g.gradient(self.value, &self.momenta)
    }

    /// The Legendre transform `p q' - H`, in terms of the coordinates and the momenta.
    pub fn lagrangian(&self, g: &Graph) -> Expr {
        g.sub(g.dot(&self.momenta, &self.velocities(g)), self.value)
    }

    pub(super) fn with(&self, g: &Graph, values: &ExprMap<Expr>) -> Self {
        Self {
            value: g.substitute(self.value, values),
            forces: g.substitute_all(&self.forces, values),
            ..self.clone()
        }
    }

    /// Whether H is constant along every motion of the system that it belongs to.
    pub(super) fn is_conserved(&self, g: &Graph, system: &System) -> bool {
        let mut explicit = system.flow(g);
        for canonical in self.coordinates.iter().chain(&self.momenta) {
            explicit.remove(canonical);
        }
        let power = g.dot(&self.forces, &system.rates[..self.coordinates.len()]);
        let gain = g.add(power, g.derivative(self.value, &explicit));
        // A derivative does not see a Hamiltonian that is switched at some time.
        let others: ExprSet = explicit.keys().copied().collect();
        g.switches_of_energy(self.value, &others).is_empty() && system.vanishes(g, gain)
    }

    /// The corner conditions at a boundary `s(q, t) = 0`: the momenta change by `λ ∇s`, and H by `-λ ∂s/∂t`. `beyond`
    /// turns the near side's expressions into the far side's. The momenta are NaN unless H is quadratic in them.
    pub fn corner(&self, g: &Graph, beyond: &ExprMap<Expr>, boundary: &Boundary) -> Corner {
        let Boundary { gradient, rate, outward } = boundary;
        let zero = g.number(0.0);
        let along: ExprMap<Expr> = self.momenta.iter().copied().zip(gradient.iter().copied()).collect();
        let far = g.substitute(self.value, beyond);
        let near_slope = g.derivative(self.value, &along);
        let far_slope = g.derivative(far, &along);
        let near_bend = g.derivative(near_slope, &along);
        let far_bend = g.derivative(far_slope, &along);

        let climb = g.sub(far, self.value);
        let coasting_rate = g.add(*rate, g.sub(far_slope, near_slope));
        let discriminant = g.sub(g.power(coasting_rate, 2), g.mul(g.scale(2.0, far_bend), climb));
        let side = g.select(g.is_nonzero(*rate), g.unary(Unary::Sign, *rate), *outward);
        // This form of the root does not cancel, and serves a gradient of zero too.
        let rates = g.add(coasting_rate, g.mul(side, g.unary(Unary::Sqrt, discriminant)));
        let passing = g.select(g.is_nonzero(rates), g.div(g.scale(-2.0, climb), rates), zero);
        let arrival = g.select(g.less(zero, g.mul(*outward, *rate)), *rate, zero);
        let is_reflected = g.less(discriminant, zero);
        let mut impulse = g.select(is_reflected, g.div(g.scale(-2.0, arrival), near_bend), passing);
        if g.depends_on(&[near_bend, far_bend], &self.momenta) {
            let is_in_space = g.any(gradient.iter().map(|&part| g.is_nonzero(part)));
            impulse = g.select(is_in_space, g.number(f64::NAN), zero);
        }
        let kicked = |(&momentum, &part): (&Expr, &Expr)| g.add(momentum, g.mul(impulse, part));
        Corner { velocities: self.momenta.iter().zip(gradient).map(kicked).collect(), is_reflected }
    }
}
