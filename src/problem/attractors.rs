//! What a study asks of its attractors, and which inputs tell one cell of its ensemble from another.

use super::{Event, Problem, Role, Trigger};
use crate::expr::{Expr, ExprSet};
use crate::sampling::Source;

#[derive(Clone, Debug)]
pub struct AttractorSearch {
    /// The period of the drive.
    pub every: Option<Expr>,
    /// The position of the hidden event that records each trajectory's samples.
    pub event: usize,
    /// The position of the measure that holds each trajectory's attractor.
    pub measure: usize,
    /// The positions of the inputs that all trajectories of a cell share.
    pub swept: Vec<usize>,
}

impl AttractorSearch {
    /// The column of the result table.
    pub const COLUMN: &str = "attractor";
    /// The columns that the table of attractors has for itself.
    pub const OWN_COLUMNS: [&str; 6] =
        [Self::COLUMN, "kind", "period", "fraction", "fraction_error", "drive_periods"];
    /// How many states of each trajectory are kept from the judged time.
    pub const SAMPLES: usize = 8;
}

impl Event {
    /// A hidden event that records the state once in each period, and does nothing else.
    pub fn sampler(name: &str, period: Expr, record: usize) -> Self {
        Self {
            name: name.to_owned(),
            trigger: Trigger::Every(period),
            guard: None,
            after: None,
            stop: None,
            record,
            columns: Vec::new(),
            set: Vec::new(),
            role: Role::Sampler,
        }
    }

    /// Whether its recorded hits are a table of the results.
    pub fn has_table(&self) -> bool {
        self.record > 0 && self.role.is_reported()
    }

    /// What decides when it is hit and what a hit does, apart from its times and its `modulo`.
    pub fn formulas(&self) -> Vec<Expr> {
        let mut formulas: Vec<Expr> = self.set.iter().map(|&(_, value)| value).chain(self.guard).collect();
        if let Trigger::When(watched) | Trigger::Crossing { value: watched, .. } = self.trigger {
            formulas.push(watched);
        }
        formulas
    }
}

impl Problem {
    /// The rate of each own component as it was typed, or a map's next value, with the fixed inputs folded in.
    pub fn typed_rates(&self) -> Vec<Expr> {
        let ode = self.ode.as_typed();
        let rates: Vec<Expr> = if self.is_map() {
            ode.first_order_rates()[ode.layout().own()].to_vec()
        } else {
            let flow = ode.flow(&self.graph);
            ode.own_components().iter().map(|component| flow[component]).collect()
        };
        self.graph.substitute_all(&rates, &self.ensemble.fixed)
    }

    /// What acts only through its jumps: the steps in the potential, and what the impulses are the rates of. Folded.
    pub fn stepping_formulas(&self) -> Vec<Expr> {
        let g = &*self.graph;
        let switches = g.switches(&[self.ode.system().lagrangian], &self.ode.moving(g));
        let mut formulas: Vec<Expr> =
            switches.into_iter().filter(|&(_, node)| g.is_jump(node)).map(|(e, _)| e).collect();
        formulas.extend(self.ode.impulses.iter().map(|impulse| impulse.jumping));
        g.substitute_all(&formulas, &self.ensemble.fixed)
    }

    /// The responses to impulses, the constraints and the contacts. Folded.
    fn reaction_formulas(&self) -> Vec<Expr> {
        let system = self.ode.system();
        let mut formulas: Vec<Expr> = system.constraints.iter().map(|constraint| constraint.value).collect();
        for impulse in &self.ode.impulses {
            formulas.extend(impulse.responses.iter().flatten());
        }
        for mut inequality in system.inequalities.iter().cloned() {
            formulas.extend(inequality.expressions_mut().map(|e| *e));
        }
        self.graph.substitute_all(&formulas, &self.ensemble.fixed)
    }

    /// What changes the motion without being in a rate or an event: impulses, steps in the potential, constraints and
    /// contacts. Folded.
    pub fn jump_formulas(&self) -> Vec<Expr> {
        [self.stepping_formulas(), self.reaction_formulas()].concat()
    }

    /// The laws of motion that act through their values.
    pub fn plain_laws(&self) -> Vec<Expr> {
        let impacts = self.events.iter().filter(|event| event.is_impact());
        let of_events: Vec<Expr> = impacts.flat_map(Event::formulas).collect();
        let of_events = self.graph.substitute_all(&of_events, &self.ensemble.fixed);
        [self.typed_rates(), self.reaction_formulas(), of_events].concat()
    }

    /// All formulas that the motion follows from: the rates, the impulses, the constraints and the events that change the state.
    pub fn laws_of_motion(&self) -> Vec<Expr> {
        [self.plain_laws(), self.stepping_formulas()].concat()
    }

    /// Whether an event changes the state at times that the state has no part in, and is no `every`.
    pub fn is_timed_impact(&self, event: &Event) -> bool {
        let (Trigger::When(watched) | Trigger::Crossing { value: watched, .. }) = event.trigger else {
            return false;
        };
        let reads = |symbols: &[Expr]| self.graph.depends_on(&[watched], symbols);
        event.is_impact() && reads(&[self.ode.time()]) && !reads(&self.ode.own_components())
    }

    /// Whether a flow's state may jump at given times, other than by an `every`. Rounding decides on which side of such
    /// a jump a sample at the same time falls.
    pub fn has_timed_jumps(&self) -> bool {
        let g = &*self.graph;
        let state = &self.ode.system().state;
        // Any direction serves that is no constant.
        let along = state.velocities.iter().copied().zip(state.coordinates.iter().copied()).collect();
        let momentum = g.derivative(self.fold(self.ode.system().lagrangian), &along);
        let mut jumping = vec![momentum];
        jumping.extend(self.ode.impulses.iter().map(|impulse| self.fold(impulse.jumping)));
        let switches = g.switches(&jumping, &[state.time].into_iter().collect());
        !self.is_map()
            && (switches.into_iter().any(|(_, node)| g.is_jump(node))
                || self.events.iter().any(|event| self.is_timed_impact(event)))
    }

    /// The period of each event that acts at regular times.
    pub fn kick_periods(&self) -> Vec<Expr> {
        let period = |event: &Event| match event.trigger {
            Trigger::Every(period) if event.is_impact() => Some(period),
            _ => None,
        };
        self.events.iter().filter_map(period).collect()
    }

    /// The symbols in `roots`, with those that any derived input or carried start among them is made from.
    pub fn inputs_behind(&self, roots: &[Expr]) -> ExprSet {
        let mut used = ExprSet::default();
        let mut pending = roots.to_vec();
        while !pending.is_empty() {
            let mut found: ExprSet = self.graph.symbols_in(&pending).into_iter().collect();
            found.retain(|&symbol| used.insert(symbol));
            pending.clear();
            for input in self.ensemble.varied.iter().filter(|input| found.contains(&input.symbol)) {
                if let Source::Derived(formula) | Source::Carried { first: formula, .. } = input.source {
                    pending.push(formula);
                }
            }
        }
        used
    }
}
