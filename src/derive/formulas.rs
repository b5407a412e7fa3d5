//! Every formula that a derivation shows, each in its most readable form. Parameters stay symbols.

use crate::expr::{Expr, ExprSet, Graph, Simplifier};
use crate::mechanics::{ConstraintJacobian, System, coriolis_matrix};
use crate::problem::Problem;

/// Multiplied out, a formula may have this many parts even if it had fewer before.
const ALWAYS_READABLE: usize = 250;

pub struct Formulas {
    pub kinetic: Expr,
    pub potential: Expr,
    pub lagrangian: Expr,
    /// Of degree 2, 1 and 0 in the velocities, if T has no others.
    pub kinetic_parts: Option<[Expr; 3]>,
    pub momenta: Vec<Expr>,
    /// The two sides of each coordinate's equation.
    pub equations: Vec<[Expr; 2]>,
    /// Each acceleration's symbol and value, where no equation holds another's.
    pub solved: Vec<[Expr; 2]>,
    pub mass: Vec<Vec<Expr>>,
    pub coriolis: Vec<Vec<Expr>>,
    pub gravity: Vec<Expr>,
    /// What `M q'' + C q' + G` leaves out of the left side.
    pub remainder: Vec<Expr>,
    pub forces: Vec<Expr>,
    /// Each constraint's multiplier and value.
    pub constraints: Vec<[Expr; 2]>,
    pub degrees_of_freedom: usize,
    /// These three hold for the values that the study gives its fixed parameters.
    pub cyclic: Vec<usize>,
    pub conserved_momenta: Vec<usize>,
    pub conserves_energy: bool,
}

pub struct Tidier<'g> {
    graph: &'g Graph,
    /// `None` leaves formulas as they are.
    simplifier: Option<Simplifier<'g>>,
}

impl<'g> Tidier<'g> {
    pub fn new(graph: &'g Graph, moving: &ExprSet) -> Self {
        Self { graph, simplifier: Some(Simplifier::new(graph, moving)) }
    }

    pub fn one(&mut self, e: Expr) -> Expr {
        if self.graph.is_zero(e) {
            return e;
        }
        let e = self.graph.as_typed(&[e])[0];
        let Some(simplifier) = &mut self.simplifier else { return e };
        let readable = simplifier.readable(e);
        let size = |e| self.graph.reachable(&[e]).len();
        if size(readable) <= size(e).max(ALWAYS_READABLE) { readable } else { e }
    }

    pub fn all(&mut self, parts: &[Expr]) -> Vec<Expr> {
        parts.iter().map(|&e| self.one(e)).collect()
    }
}

/// The system with only the states that the study declares and steps. Between events its modes are like parameters.
pub fn shown_system(problem: &Problem) -> System {
    let mut system = problem.ode.system().clone();
    let layout = problem.ode.layout();
    let count = layout.first_order_position(layout.own().end) - system.state.user_modes.len();
    system.state.first_order.truncate(count);
    system.state.user_modes.clear();
    system.rates.truncate(count);
    system
}

/// The names of the study's own modes.
pub fn mode_names(problem: &Problem) -> Vec<String> {
    problem.ode.system().state.user_modes.iter().filter_map(|&mode| problem.graph.name(mode)).collect()
}

/// Symbols for the multipliers, under a name that the study does not use.
fn multipliers(g: &Graph, system: &System) -> Vec<Expr> {
    let values = system.constraints.iter().map(|constraint| constraint.value);
    let roots: Vec<Expr> = values.chain(system.forces.iter().copied()).chain([system.lagrangian]).collect();
    let names: Vec<String> = g.symbols_in(&roots).into_iter().filter_map(|symbol| g.name(symbol)).collect();
    let is_free = |stem: &&str| names.iter().all(|name| !name.starts_with(stem));
    let stem = ["lambda", "mu", "nu"].into_iter().find(is_free).unwrap_or("multiplier");
    (1..=system.constraints.len()).map(|k| g.symbol(&format!("{stem}{k}"))).collect()
}

impl Formulas {
    pub fn new(problem: &Problem) -> Self {
        let g = &*problem.graph;
        let system = &shown_system(problem);
        let folded = system.with(g, &problem.ensemble.fixed);
        let state = &system.state;
        let zero = g.number(0.0);
        let n = state.coordinates.len();
        let multipliers = multipliers(g, system);
        let acceleration = |&q: &Expr| g.symbol(&(g.name(q).unwrap_or_default() + "''"));
        let accelerations: Vec<Expr> = state.coordinates.iter().map(acceleration).collect();
        let moving = state.moving().into_iter().chain([&accelerations[..], &multipliers].concat()).collect();
        let is_small = !system.has_large_arm();
        let tidier = |opened: &[Expr]| Tidier {
            graph: g,
            simplifier: is_small.then(|| Simplifier::new(g, &moving).opening(opened)),
        };
        let mut closed = tidier(&[]);
        let mut opened = tidier(&state.velocities);

        let [kinetic, potential, lagrangian] =
            [system.kinetic, system.potential, system.lagrangian].map(|e| closed.one(e));
        // The inertia that a constraint lends changes no motion, and is no part of the textbook's equations.
        let mut bare = System { kinetic, potential, lagrangian, forces: vec![zero; n], ..system.clone() };
        bare.arm.take_if(|_| is_small);
        for constraint in &mut bare.constraints {
            constraint.inertia = zero;
        }
        let derived = bare.equations(g);
        let jacobian = ConstraintJacobian::stated(g, &bare);
        let mass: Vec<Vec<Expr>> = derived.mass.iter().map(|row| opened.all(row)).collect();
        let coriolis: Vec<Vec<Expr>> =
            coriolis_matrix(g, system, &mass).iter().map(|row| opened.all(row)).collect();
        let gravity = opened.all(&bare.gravity(g));
        let forces = closed.all(&system.forces);
        let is_only_arm = system.arm.as_ref().is_some_and(|arm| g.is_zero(arm.other_lagrangian));
        let mut remainder = |i: usize| {
            let rest = g.neg(g.sum([derived.force[i], g.dot(&coriolis[i], &state.velocities), gravity[i]]));
            if is_only_arm || system.vanishes(g, rest) { zero } else { opened.one(rest) }
        };
        let remainder = (0..n).map(&mut remainder).collect();
        let mut equation = |i: usize| {
            let left = opened.one(g.sub(g.dot(&mass[i], &accelerations), derived.force[i]));
            [left, g.add(forces[i], closed.one(jacobian.force(g, &multipliers, i)))]
        };
        let equations = (0..n).map(&mut equation).collect();
        let is_coupled = !multipliers.is_empty() || (0..n).any(|i| (0..i).any(|j| !g.is_zero(mass[i][j])));
        let mut solved = |i: usize| {
            let total = opened.one(g.add(derived.force[i], forces[i]));
            [accelerations[i], opened.one(g.div(total, mass[i][i]))]
        };
        Self {
            solved: (0..if is_coupled { 0 } else { n }).map(&mut solved).collect(),
            kinetic_parts: bare
                .kinetic_parts(g, &derived)
                .map(|parts| parts.map(|e| if system.vanishes(g, e) { zero } else { opened.one(e) })),
            momenta: opened.all(&derived.momenta),
            constraints: multipliers
                .into_iter()
                .zip(&system.constraints)
                .map(|(m, c)| [m, c.value])
                .collect(),
            degrees_of_freedom: n.saturating_sub(system.constraint_ranks(g).on_velocities),
            cyclic: folded.cyclic(g),
            conserved_momenta: if problem.ode.is_kicked() { Vec::new() } else { folded.conserved_momenta(g) },
            conserves_energy: !problem.ode.is_kicked() && folded.conserves_energy(g),
            kinetic,
            potential,
            lagrangian,
            equations,
            mass,
            coriolis,
            gravity,
            remainder,
            forces,
        }
    }
}
