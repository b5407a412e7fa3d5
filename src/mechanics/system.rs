//! A mechanical system as the user stated it. Parameters are still symbols.

use super::{Constraint, ForceLaws, Formulation, Inequality, Redundancy, Tree};
use crate::expr::{Expr, ExprMap, ExprSet, Graph, Partials};

/// The symbols that change along a trajectory.
#[derive(Clone, Debug)]
pub struct State {
    pub time: Expr,
    pub coordinates: Vec<Expr>,
    pub velocities: Vec<Expr>,
    /// States with a first-order equation of their own, such as a motor's current.
    pub first_order: Vec<Expr>,
    /// The last of the study's first-order states: its own modes, which have no rate and which only events set.
    pub user_modes: Vec<Expr>,
    /// The white noises that forces and rates may hold. They join `first_order` only once a problem has been put together.
    pub white_noises: Vec<Expr>,
    /// Whether time counts the iterations of a map. Each of the system's `rates` is then the state's next value.
    pub is_iterated: bool,
}

impl State {
    pub fn new(g: &Graph, coordinates: &[&str], first_order: &[&str]) -> Self {
        Self {
            time: g.symbol("t"),
            coordinates: coordinates.iter().map(|name| g.symbol(name)).collect(),
            velocities: coordinates.iter().map(|name| g.symbol(&format!("{name}'"))).collect(),
            first_order: first_order.iter().map(|name| g.symbol(name)).collect(),
            user_modes: Vec::new(),
            white_noises: Vec::new(),
            is_iterated: false,
        }
    }

    /// The state vector: coordinates, then velocities, then first-order states.
    pub fn components(&self) -> Vec<Expr> {
        [&self.coordinates[..], &self.velocities, &self.first_order].concat()
    }

    /// The first-order states before the user's modes.
    pub fn stepped_first_order(&self) -> &[Expr] {
        let first_mode = self.first_order.iter().position(|state| self.user_modes.contains(state));
        &self.first_order[..first_mode.unwrap_or(self.first_order.len())]
    }

    /// The components' names in results: `x`, `x_dot`.
    pub fn names(&self, g: &Graph) -> Vec<String> {
        self.components().into_iter().map(|component| Self::name_in_results(g, component)).collect()
    }

    pub fn name_in_results(g: &Graph, component: Expr) -> String {
        g.name(component).unwrap_or_default().replace('\'', "_dot")
    }

    /// Time, the components and the white noises.
    pub fn moving(&self) -> ExprSet {
        self.components().into_iter().chain([self.time]).chain(self.white_noises.iter().copied()).collect()
    }

    /// The rate of a first-order state that stands still.
    pub fn resting_rate(&self, g: &Graph, symbol: Expr) -> Expr {
        if self.is_iterated { symbol } else { g.number(0.0) }
    }

    /// The rates that are known without any equation of motion.
    pub fn kinematics(&self, g: &Graph) -> ExprMap<Expr> {
        let pairs = self.coordinates.iter().copied().zip(self.velocities.iter().copied());
        let resting = self.user_modes.iter().map(|&mode| (mode, g.number(0.0)));
        pairs.chain(resting).chain([(self.time, g.number(1.0))]).collect()
    }
}

#[derive(Clone, Debug)]
pub struct System {
    pub state: State,
    pub formulation: Formulation,
    /// With `potential`, splits `lagrangian` for display and for the probes of the same names.
    pub kinetic: Expr,
    pub potential: Expr,
    pub lagrangian: Expr,
    /// The generalized force on each coordinate that the Lagrangian does not account for.
    pub forces: Vec<Expr>,
    /// Which of the `constraints` follow from others.
    pub redundancy: Redundancy,
    /// The time derivative of each first-order state or, in a map, its next value.
    pub rates: Vec<Expr>,
    pub constraints: Vec<Constraint>,
    /// They act only once they have been made into `laws`.
    pub inequalities: Vec<Inequality>,
    pub laws: ForceLaws,
    pub arm: Option<Arm>,
}

/// The part of a system whose equations come by recursion, and the energies of all the rest.
#[derive(Clone, Debug)]
pub struct Arm {
    pub tree: Tree,
    pub other_lagrangian: Expr,
    pub other_potential: Expr,
}

/// Up to this many joints, an arm's equations are short enough to be simplified like any others.
const MAX_JOINTS_SIMPLIFIED: usize = 3;

impl System {
    pub fn empty(g: &Graph, state: State) -> Self {
        let zero = g.number(0.0);
        let forces = vec![zero; state.coordinates.len()];
        let rates = state.first_order.iter().map(|&symbol| state.resting_rate(g, symbol)).collect();
        Self {
            state,
            formulation: Formulation::Lagrangian,
            kinetic: zero,
            potential: zero,
            lagrangian: zero,
            forces,
            redundancy: Redundancy::default(),
            rates,
            constraints: Vec::new(),
            inequalities: Vec::new(),
            laws: ForceLaws::default(),
            arm: None,
        }
    }

    pub fn add_kinetic(&mut self, g: &Graph, energy: Expr) {
        self.kinetic = g.add(self.kinetic, energy);
        self.lagrangian = g.add(self.lagrangian, energy);
    }

    pub fn add_potential(&mut self, g: &Graph, energy: Expr) {
        self.potential = g.add(self.potential, energy);
        self.lagrangian = g.sub(self.lagrangian, energy);
    }

    /// Its share of the potential is minus its value at rest.
    pub fn add_lagrangian(&mut self, g: &Graph, lagrangian: Expr) {
        let at_rest = g.substitute(lagrangian, &self.at_rest(g));
        self.kinetic = g.add(self.kinetic, g.sub(lagrangian, at_rest));
        self.potential = g.sub(self.potential, at_rest);
        self.lagrangian = g.add(self.lagrangian, lagrangian);
    }

    /// Must come after every other energy.
    pub fn add_arm(&mut self, g: &Graph, tree: Tree) {
        let other_lagrangian = self.lagrangian;
        let other_potential = self.potential;
        self.add_kinetic(g, tree.kinetic(g));
        self.add_potential(g, tree.potential(g));
        self.arm = Some(Arm { tree, other_lagrangian, other_potential });
    }

    pub fn has_large_arm(&self) -> bool {
        self.arm.as_ref().is_some_and(|arm| arm.tree.joints() > MAX_JOINTS_SIMPLIFIED)
    }

    /// The same system less its arm's inertia and weight.
    pub fn without_arm(&self) -> Self {
        let Some(arm) = &self.arm else { return self.clone() };
        Self { lagrangian: arm.other_lagrangian, potential: arm.other_potential, arm: None, ..self.clone() }
    }

    /// Adds the forces `-dD/dq'` of Rayleigh's function.
    pub fn add_dissipation(&mut self, g: &Graph, dissipation: Expr) {
        let dissipation = Partials::new(g, &[dissipation]);
        for (force, &velocity) in self.forces.iter_mut().zip(&self.state.velocities) {
            *force = g.sub(*force, dissipation.by(velocity)[0]);
        }
    }

    /// The rates of everything but the velocities.
    pub fn flow(&self, g: &Graph) -> ExprMap<Expr> {
        let mut rates = self.state.kinematics(g);
        rates.extend(self.state.first_order.iter().copied().zip(self.rates.iter().copied()));
        rates
    }

    pub fn momenta(&self, g: &Graph) -> Vec<Expr> {
        g.gradient(self.lagrangian, &self.state.velocities)
    }

    /// The momentum of the generalized coordinate at this position.
    pub fn momentum(&self, g: &Graph, coordinate: usize) -> Expr {
        match self.hamiltonian() {
            Some(hamiltonian) => hamiltonian.momenta[coordinate],
            None => g.partial(self.lagrangian, self.state.velocities[coordinate]),
        }
    }

    /// The Hamiltonian, or the energy function `sum of q' dL/dq' - L`.
    pub fn energy(&self, g: &Graph) -> Expr {
        if let Some(hamiltonian) = self.hamiltonian() {
            return hamiltonian.value;
        }
        let scaling = self.state.velocities.iter().map(|&v| (v, v)).collect();
        g.sub(g.derivative(self.lagrangian, &scaling), self.lagrangian)
    }

    /// The same system with values in place of some parameters.
    pub fn with(&self, g: &Graph, values: &ExprMap<Expr>) -> Self {
        let constraint = |c: &Constraint| Constraint {
            value: g.substitute(c.value, values),
            inertia: g.substitute(c.inertia, values),
            ..*c
        };
        let mut inequalities = self.inequalities.clone();
        let mut laws = self.laws.clone();
        for e in inequalities.iter_mut().flat_map(Inequality::expressions_mut).chain(laws.arguments_mut()) {
            *e = g.substitute(*e, values);
        }
        for e in laws.factors_mut() {
            *e = g.substitute(*e, values);
        }
        Self {
            inequalities,
            laws,
            state: self.state.clone(),
            formulation: match &self.formulation {
                Formulation::Hamiltonian(hamiltonian) => {
                    Formulation::Hamiltonian(hamiltonian.with(g, values))
                }
                other => other.clone(),
            },
            kinetic: g.substitute(self.kinetic, values),
            potential: g.substitute(self.potential, values),
            lagrangian: g.substitute(self.lagrangian, values),
            forces: g.substitute_all(&self.forces, values),
            redundancy: self.redundancy.clone(),
            rates: g.substitute_all(&self.rates, values),
            constraints: self.constraints.iter().map(constraint).collect(),
            arm: self.arm.as_ref().map(|arm| Arm {
                tree: arm.tree.with(g, values),
                other_lagrangian: g.substitute(arm.other_lagrangian, values),
                other_potential: g.substitute(arm.other_potential, values),
            }),
        }
    }

    /// The expressions that are differentiated to give the equations of motion.
    pub fn differentiated_mut(&mut self) -> Vec<&mut Expr> {
        let mut all = vec![&mut self.lagrangian];
        all.extend(self.arm.as_mut().map(|arm| &mut arm.other_lagrangian));
        all.extend(self.constraints.iter_mut().map(|constraint| &mut constraint.value));
        all.extend(self.laws.arguments_mut());
        if let Formulation::Hamiltonian(hamiltonian) = &mut self.formulation {
            all.push(&mut hamiltonian.value);
        }
        all
    }
}
