//! The first-order system `y' = f(t, y)`, as it was derived and with no identity applied.
//!
//! `variation` extends it, `lower` simplifies it, and the reference reads it as it is.

mod domains;
mod freeze;
mod layout;
mod orthogonal;
mod switches;
mod uses;

use std::sync::{Arc, OnceLock};

pub use freeze::{Freezer, oriented};
pub use layout::StateLayout;
pub use orthogonal::{MIN_SQUARE, Orthogonalisation, orthogonalise};
pub use switches::Switch;

use crate::expr::{Expr, ExprMap, ExprSet, Graph};
use crate::mechanics::{Equations, ForceLaws, Motion, Projection, System};

/// A second set of the system's own components, further on in the state.
#[derive(Clone, Debug)]
pub struct StateCopy {
    /// The position of its first component.
    pub first: usize,
    pub kind: CopyKind,
}

#[derive(Clone, Debug)]
pub enum CopyKind {
    /// A neighbouring trajectory, which obeys the system's own equations, in modes of its own.
    Twin,
    /// A tangent vector, which obeys the variational equations.
    Tangent {
        /// How each input changes along the vector.
        input_changes: ExprMap<Expr>,
    },
}

/// The equations hold the time derivative of an expression that may jump.
#[derive(Clone, Debug)]
pub struct Impulse {
    pub jumping: Expr,
    /// How far each own component moves for a unit jump. `None` if a jump has no finite effect of that kind, as where the
    /// derivative is squared or differentiated again.
    pub responses: Option<Vec<Expr>>,
}

#[derive(Clone)]
pub struct Ode {
    /// Added components are first-order states of it. They never enter the equations of motion.
    system: System,
    layout: StateLayout,
    starts: Vec<Expr>,
    pub copies: Vec<StateCopy>,
    /// After each step these components take these values, all evaluated before any is assigned.
    pub renormalisation: Vec<(usize, Expr)>,
    /// Those values may hold the results of these.
    pub orthogonalisations: Vec<Orthogonalisation>,
    /// Each switch's argument may use the modes of those before it.
    pub switches: Vec<Switch>,
    pub impulses: Vec<Impulse>,
    /// The twin's symbol for each of the system's modes and exits that depends on the state.
    twin_modes: ExprMap<Expr>,
    /// The same before its force laws were added, if it has any.
    typed: Option<Arc<Ode>>,
    // Derived on first use: that is slow for a large system, and many studies need only the folded equations.
    equations: OnceLock<Equations>,
    motion: OnceLock<Motion>,
}

impl Ode {
    /// `starts` has each component's starting value: an input, or a number.
    pub fn new(system: System, starts: Vec<Expr>) -> Self {
        let len = system.state.components().len();
        assert_eq!(starts.len(), len, "each component has a start");
        Self {
            layout: StateLayout { coordinates: system.state.coordinates.len(), own: len, len },
            system,
            starts,
            copies: Vec::new(),
            renormalisation: Vec::new(),
            orthogonalisations: Vec::new(),
            switches: Vec::new(),
            impulses: Vec::new(),
            twin_modes: ExprMap::default(),
            typed: None,
            equations: OnceLock::new(),
            motion: OnceLock::new(),
        }
    }

    pub fn system(&self) -> &System {
        &self.system
    }

    pub fn layout(&self) -> StateLayout {
        self.layout
    }

    /// The same, but that a Hamiltonian's coordinates count as coordinates, and its momenta as their velocities.
    pub fn paired_layout(&self) -> StateLayout {
        StateLayout { coordinates: self.system.generalized_coordinates().len(), ..self.layout }
    }

    pub fn starts(&self) -> &[Expr] {
        &self.starts
    }

    pub fn laws(&self) -> &ForceLaws {
        &self.system.laws
    }

    /// Notes the equations as they stand, before force laws change them.
    pub fn keep_as_typed(&mut self) {
        self.typed = Some(Arc::new(self.clone()));
    }

    /// The equations with each `sign` still in them, and with no contact acting.
    pub fn as_typed(&self) -> &Ode {
        self.typed.as_deref().unwrap_or(self)
    }

    /// `applied` has new generalized forces, and then new own rates, if the laws take over part of them.
    pub fn set_laws(&mut self, laws: ForceLaws, applied: Option<Vec<Expr>>) {
        let System { forces, rates, .. } = &mut self.system;
        for (old, new) in forces.iter_mut().chain(rates).zip(applied.into_iter().flatten()) {
            *old = new;
        }
        self.system.laws = laws;
        self.equations = OnceLock::new();
        self.motion = OnceLock::new();
    }

    /// Whether an impulse can change the state.
    pub fn is_kicked(&self) -> bool {
        self.impulses.iter().any(|impulse| impulse.responses.is_some())
    }

    pub fn set_start(&mut self, component: usize, start: Expr) {
        self.starts[component] = start;
    }

    /// The symbol for time.
    pub fn time(&self) -> Expr {
        self.system.state.time
    }

    /// The system's own components and those of its copies, which is nearly all that a step must work on.
    pub fn width(&self) -> usize {
        (1 + self.copies.len()) * self.layout.own
    }

    /// The symbol of each component.
    pub fn components(&self) -> Vec<Expr> {
        self.system.state.components()
    }

    pub fn own_components(&self) -> Vec<Expr> {
        self.components()[self.layout.own()].to_vec()
    }

    /// The symbols of a copy's components.
    pub fn components_of(&self, copy: &StateCopy) -> Vec<Expr> {
        self.components()[copy.first..][self.layout.own()].to_vec()
    }

    /// The substitution that turns an expression of the system into the twin's, if there is a twin.
    pub fn to_twin(&self) -> Option<ExprMap<Expr>> {
        let twin = self.copies.iter().find(|copy| matches!(copy.kind, CopyKind::Twin))?;
        let mut substitution = self.twin_modes.clone();
        substitution.extend(self.own_components().into_iter().zip(self.components_of(twin)));
        Some(substitution)
    }

    /// The expressions that the system's own equations are derived from, but for an arm's.
    pub fn sources(&self) -> Vec<Expr> {
        let system = &self.system;
        let mut sources = vec![system.arm.as_ref().map_or(system.lagrangian, |arm| arm.other_lagrangian)];
        sources.extend(system.constraints.iter().map(|constraint| constraint.value));
        sources.extend(system.hamiltonian().map(|hamiltonian| hamiltonian.value));
        sources.extend(&system.forces);
        sources.extend(self.own_first_order_rates());
        sources.extend(system.laws.all.iter().map(|law| law.argument));
        sources.extend(system.laws.clone().factors_mut().into_iter().map(|e| *e));
        for impulse in &self.impulses {
            sources.push(impulse.jumping);
            sources.extend(impulse.responses.iter().flatten());
        }
        sources
    }

    /// The symbols that change within a step. A state with no rate, such as a held demand, is not among them.
    pub fn moving(&self, g: &Graph) -> ExprSet {
        let state = &self.system.state;
        let mut moving = state.moving();
        for (symbol, &rate) in state.first_order.iter().zip(&self.system.rates) {
            if rate == state.resting_rate(g, *symbol) {
                moving.remove(symbol);
            }
        }
        moving
    }

    /// Rewrites the system's own equations, and forgets what was derived from them. `rewrite` gets the expressions
    /// that are differentiated, with `true`, and then the forces and the rates.
    fn rewrite(&mut self, mut rewrite: impl FnMut(&[Expr], bool) -> Vec<Expr>) {
        let mut apply = |places: Vec<&mut Expr>, is_differentiated: bool| {
            let old: Vec<Expr> = places.iter().map(|place| **place).collect();
            for (place, new) in places.into_iter().zip(rewrite(&old, is_differentiated)) {
                *place = new;
            }
        };
        let own_rates = self.own_first_order_rates().len();
        apply(self.system.differentiated_mut(), true);
        apply(self.system.forces.iter_mut().chain(&mut self.system.rates[..own_rates]).collect(), false);
        apply(self.system.laws.factors_mut(), false);
        for Impulse { jumping, responses } in &mut self.impulses {
            apply(responses.iter_mut().flatten().chain([jumping]).collect(), false);
        }
        self.equations = OnceLock::new();
        self.motion = OnceLock::new();
    }

    /// `M q'' = f + Aᵀλ`, not yet solved.
    pub fn equations(&self, g: &Graph) -> &Equations {
        self.equations.get_or_init(|| self.system.equations(g))
    }

    /// The accelerations and the multipliers.
    pub fn motion(&self, g: &Graph) -> &Motion {
        self.motion.get_or_init(|| self.equations(g).solve(g))
    }

    /// How a state is put back on the constraints and the active laws, if a step can move it off them.
    pub fn projection(&self, g: &Graph) -> Option<Projection> {
        (!self.system.constraints.is_empty() || self.system.laws.can_drift)
            .then(|| self.equations(g).projection(g))
    }

    /// The rate of each first-order state, added ones included. An own one leaves out what active laws add to it.
    pub fn first_order_rates(&self) -> &[Expr] {
        &self.system.rates
    }

    fn own_first_order_rates(&self) -> &[Expr] {
        &self.system.rates[..self.layout.first_order_position(self.layout.own)]
    }

    /// The vector field: the time derivative of time and of each own component, by symbol. A map has none, since
    /// nothing happens between its iterates.
    pub fn flow(&self, g: &Graph) -> ExprMap<Expr> {
        if self.system.state.is_iterated {
            return ExprMap::default();
        }
        let velocities = &self.system.state.velocities;
        let motion = self.motion(g);
        let rates =
            [&velocities[..], &motion.accelerations, &motion.first_order_rates(&self.system.rates)].concat();
        self.own_components().into_iter().zip(rates).chain([(self.time(), g.number(1.0))]).collect()
    }

    /// Adds a component that stands still until it is given a rate, and returns its position.
    pub fn add_component(&mut self, g: &Graph, symbol: Expr, start: Expr) -> usize {
        self.system.state.first_order.push(symbol);
        self.system.rates.push(self.system.state.resting_rate(g, symbol));
        self.starts.push(start);
        self.layout.len += 1;
        self.layout.len - 1
    }

    /// The component must be an added one.
    pub fn set_rate(&mut self, component: usize, rate: Expr) {
        assert!(component >= self.layout.own, "the system's own rates follow from its equations");
        self.system.rates[self.layout.first_order_position(component)] = rate;
    }

    /// The same equations with values in place of some parameters. The starts, the renormalisation, the
    /// switches and the impulses stay as they are.
    pub fn with(&self, g: &Graph, values: &ExprMap<Expr>) -> Self {
        Self {
            system: self.system.with(g, values),
            layout: self.layout,
            starts: self.starts.clone(),
            copies: self.copies.clone(),
            renormalisation: self.renormalisation.clone(),
            orthogonalisations: self.orthogonalisations.clone(),
            switches: self.switches.clone(),
            impulses: self.impulses.clone(),
            twin_modes: self.twin_modes.clone(),
            typed: self.typed.clone(),
            equations: OnceLock::new(),
            motion: OnceLock::new(),
        }
    }
}
