//! Hamilton's equations without a symbolic Legendre transform.

use super::factorise::Factors;
use super::{Pivot, Streamliner};
use crate::expr::{Expr, Graph};

pub struct Canonical {
    /// A symbol for each momentum.
    pub momenta: Vec<Expr>,
    /// The momenta in terms of the ordinary state.
    pub from_velocities: Vec<Expr>,
    /// The velocities that have the given momenta, after one Newton step from the state's own.
    pub velocities: Vec<Expr>,
    /// Whether that one step is exact, as it is when L is quadratic in the velocities.
    pub is_exact: bool,
    /// `dp/dt`, in terms of the ordinary state.
    pub momentum_rates: Vec<Expr>,
    pub pivots: Vec<Pivot>,
}

impl Streamliner<'_> {
    pub fn canonical(&mut self, g: &Graph) -> Canonical {
        let state = &self.system.state;
        let (derived, tidied) = self.both_derivations();
        let mass = self.mass(&derived, &tidied);
        let from_velocities = self.cheapest(&derived.momenta, &tidied.momenta);
        let is_exact = g.symbols_in(&mass.concat()).iter().all(|s| !state.velocities.contains(s));
        let guess = |&v: &Expr| (v, if is_exact { g.number(0.0) } else { v });
        let guesses = state.velocities.iter().map(guess).collect();
        let symbol = |&q: &Expr| g.symbol(&format!("p_{}", g.name(q).unwrap_or_default()));
        let momenta: Vec<Expr> = state.coordinates.iter().map(symbol).collect();
        let guessed = g.substitute_all(&from_velocities, &guesses);
        let shortfall: Vec<Expr> = momenta.iter().zip(guessed).map(|(&p, has)| g.sub(p, has)).collect();
        let factors = Factors::new(g, &mass);
        let corrections = state.velocities.iter().zip(factors.solve(g, &shortfall));
        let mut momentum_rates = self.cheapest(&derived.momentum_rates, &tidied.momentum_rates);
        if !self.system.constraints.is_empty() {
            let multipliers = self.motion().multipliers;
            for (i, rate) in momentum_rates.iter_mut().enumerate() {
                *rate = g.add(*rate, derived.constraints.force(g, &multipliers, i));
            }
        }
        Canonical {
            velocities: corrections.map(|(v, correction)| g.add(guesses[v], correction)).collect(),
            momentum_rates,
            pivots: factors.pivots,
            momenta,
            from_velocities,
            is_exact,
        }
    }
}
