//! Turns a system's inequalities and relays into force laws, and gives the state the components that they need.

use super::observed::coefficient_by_mode;
use super::relays::Relays;
use super::saturation::Saturation;
use crate::expr::{Expr, Unary};
use crate::mechanics::{ForceLaw, ForceLaws, Inequality, LawKind, LineOfAction, mode};
use crate::problem::{Problem, Requirement};
use crate::sampling::spread;

/// The most force laws. Solving for their loads costs the cube of their number.
pub const MAX_LAWS: usize = 96;
/// The starts that are searched for a gap that counts as touching.
const SEARCHED_STARTS: usize = 64;
/// A start this near a contact, as a share of what the gap is made of, touches it.
const NEAR: f64 = 1e-6;

impl Problem {
    /// 1, or -1 if the run goes backwards in time.
    pub(super) fn forwards(&self) -> Expr {
        let g = &*self.graph;
        g.select(g.less(self.solver.until, self.solver.start), g.number(-1.0), g.number(1.0))
    }

    /// Adds a component that only events change, and returns its position.
    pub(super) fn add_constant_component(&mut self, symbol: Expr, start: Expr) -> usize {
        let g = &*self.graph;
        let name = format!("{}_start", g.name(symbol).unwrap_or_default());
        let start = self.ensemble.precompute(g, &name, start);
        self.ode.add_component(g, symbol, start)
    }

    /// Must come before any event, measure or copy of the state is made from the equations of motion. Returns the
    /// relays, through which those must be read. Past [`MAX_LAWS`], relays stay plain switches.
    pub fn add_force_laws(&mut self, saturations: &[Saturation]) -> Relays {
        let g = &*self.graph.clone();
        let mut laws = self.laws_of_contacts();
        let (mut relays, mut linear) = self.find_relays(saturations);
        if laws.len() + relays.all.len() > MAX_LAWS {
            relays = Relays::default();
            linear = None;
        }
        if laws.is_empty() && linear.is_none() {
            return relays;
        }
        self.ode.keep_as_typed();
        let mut applied = None;
        if let Some(linear) = linear {
            let (slipping, pushes) = relays.split(g, &linear);
            applied = Some(slipping);
            for (_, demand) in self.events.iter_mut().flat_map(|sample| &mut sample.set) {
                *demand = relays.sensed(g, self.ode.system(), *demand);
            }
            for (relay, push) in relays.all.iter().zip(pushes) {
                let kind = LawKind::Relay { push, time_direction: self.forwards() };
                let saturation = relays.saturation_at(g, relay.argument);
                let name = saturation.map_or(String::new(), Saturation::law_name);
                laws.push(self.new_law(&name, kind, relay.argument, relay.mode));
            }
        }
        let mut laws = self.along_lines(laws);
        self.name_relays(&mut laws);
        for law in &mut laws.all {
            if let LawKind::Coulomb { normal, coefficient } = law.kind {
                law.kind = LawKind::Coulomb {
                    normal,
                    coefficient: coefficient_by_mode(g, self.ode.system(), law, coefficient),
                };
            }
        }
        let starts: Vec<Expr> = laws.all.iter().map(|law| self.first_mode(law)).collect();
        for (law, start) in laws.all.iter().zip(starts) {
            self.add_constant_component(law.mode, start);
        }
        for line in &mut laws.lines {
            line.impulse = self.add_constant_component(g.symbol("impulse"), g.number(0.0));
            self.add_constant_component(line.scale, g.number(0.0));
        }
        self.add_tallies(&laws);
        self.ode.set_laws(laws, applied);
        relays
    }

    fn new_law(&self, name: &str, kind: LawKind, argument: Expr, mode: Expr) -> ForceLaw {
        ForceLaw { name: name.to_owned(), kind, argument, line: 0, mode, exit: self.graph.symbol("exit") }
    }

    fn laws_of_contacts(&mut self) -> Vec<ForceLaw> {
        let g = &*self.graph.clone();
        let inequalities = self.ode.system().inequalities.clone();
        let cost = |inequality: &Inequality| 1 + usize::from(inequality.friction.is_some());
        let mut spare = MAX_LAWS.saturating_sub(inequalities.iter().map(cost).sum());
        let mut laws = Vec::new();
        for (k, inequality) in inequalities.iter().enumerate() {
            let Inequality { name, gap, restitution, friction, .. } = inequality;
            let faces = self.faces(*gap, 1 + spare / cost(inequality));
            spare -= (faces.len() - 1) * cost(inequality);
            for face in faces {
                let kind = LawKind::Normal { inequality: k, restitution: *restitution };
                laws.push(self.new_law(name, kind, face, g.symbol("contact_mode")));
                if let Some(friction) = friction {
                    let kind = LawKind::Coulomb { normal: laws.len() - 1, coefficient: friction.coefficient };
                    laws.push(self.new_law(name, kind, friction.slip, g.symbol("friction_mode")));
                }
            }
        }
        laws
    }

    /// The law's speed, but for the direction of time.
    fn speed_of(&self, law: &ForceLaw) -> Expr {
        let g = &*self.graph;
        let argument = self.fold(law.argument);
        if law.is_normal() {
            g.derivative(argument, &self.ode.system().state.kinematics(g))
        } else {
            argument
        }
    }

    /// The one driven component that a law watches, with a fixed factor, if it also pushes only that.
    fn lone_component(&self, law: &ForceLaw) -> Option<usize> {
        let g = &*self.graph;
        let driven = &self.ode.own_components()[self.ode.layout().coordinates().end..];
        let speed = self.speed_of(law);
        let moving = self.ode.moving(g);
        let mut used = g.symbols_in(&[speed]);
        used.retain(|symbol| moving.contains(symbol));
        let watched: Vec<usize> = (0..driven.len()).filter(|&i| used.contains(&driven[i])).collect();
        let &[i] = &watched[..] else { return None };
        let is_steady = g.value(g.partial(speed, driven[i])).is_some_and(|factor| factor != 0.0);
        let pushes_others = match &law.kind {
            LawKind::Relay { push, .. } => (0..push.len()).any(|k| k != i && !g.is_zero(self.fold(push[k]))),
            LawKind::Normal { .. } | LawKind::Coulomb { .. } => false,
        };
        (is_steady && !pushes_others).then_some(i)
    }

    /// Sorts the laws into lines of action.
    fn along_lines(&self, laws: Vec<ForceLaw>) -> ForceLaws {
        let g = &*self.graph;
        let components: Vec<Option<usize>> = laws.iter().map(|law| self.lone_component(law)).collect();
        let first_of_line = |j: usize| {
            (0..j).find(|&k| components[j].is_some() && components[k] == components[j]).unwrap_or(j)
        };
        let mut order: Vec<usize> = (0..laws.len()).collect();
        order.sort_by_key(|&j| first_of_line(j));
        let mut sorted = ForceLaws {
            driven: self.ode.layout().own().len() - self.ode.layout().coordinates().len(),
            step: Some(g.symbol("latest_step")),
            redundancy: (256.0 * self.solver.precision.rounding()).max(1e-11),
            ..ForceLaws::default()
        };
        let kinematics = self.ode.system().state.kinematics(g);
        for group in order.chunk_by(|&a, &b| first_of_line(a) == first_of_line(b)) {
            let first = sorted.all.len();
            for &j in group {
                let mut law = ForceLaw { line: sorted.lines.len(), ..laws[j].clone() };
                if let LawKind::Coulomb { normal, .. } = &mut law.kind {
                    *normal = order.iter().position(|k| k == normal).expect("every law is in the order");
                }
                sorted.can_drift |= components[j].is_none()
                    || g.depends_on(&[law.argument], &[self.ode.time()])
                    || !g.is_zero(g.derivative(self.speed_of(&law), &kinematics));
                sorted.all.push(law);
            }
            let component = components[group[0]];
            let laws = first..sorted.all.len();
            sorted.lines.push(LineOfAction {
                laws,
                component,
                impulse: 0,
                scale: g.symbol("acceleration_scale"),
            });
        }
        sorted
    }

    /// A relay on one component is named after it, and the others are numbered. That of a saturation has its name already.
    fn name_relays(&self, laws: &mut ForceLaws) {
        let names = self.state_names();
        let n = self.ode.layout().coordinates().len();
        let moving = self.ode.moving(&self.graph);
        let components: Vec<Expr> =
            self.ode.components().into_iter().filter(|component| moving.contains(component)).collect();
        let mut numbered = 0;
        for law in laws.all.iter_mut().filter(|law| law.is_relay() && law.name.is_empty()) {
            let watched = self
                .graph
                .symbols_in(&[law.argument])
                .into_iter()
                .filter(|symbol| components.contains(symbol))
                .count();
            law.name = match laws.lines[law.line].component.filter(|_| watched == 1) {
                Some(i) => names[if i < n { i } else { n + i }].clone(),
                None => {
                    numbered += 1;
                    format!("friction_{numbered}")
                }
            };
        }
    }

    /// How far a start may be from a contact and still touch it.
    fn reach(&self, gap: Expr) -> Expr {
        let g = &*self.graph;
        let coordinates = &self.ode.system().state.coordinates;
        let by_state = g.sensitivity(gap, coordinates);
        let by_terms = g.scale(0.5, g.size_of_terms(gap, false));
        g.scale(NEAR, g.select(g.less(by_terms, by_state), by_state, by_terms))
    }

    /// That no start is on the wrong side of an inequality. `describe` names it.
    pub fn require_feasible_contacts(&mut self, describe: impl Fn(&Inequality) -> String) {
        for inequality in self.ode.system().inequalities.clone() {
            let [gap, reach] = self.started(&[inequality.gap, self.reach(inequality.gap)])[..] else {
                unreachable!("one for each root")
            };
            let complaint = format!("the start is on the wrong side of {}, by", describe(&inequality));
            let quantity = self.graph.neg(gap);
            self.requirements.push(Requirement { margin: self.graph.add(gap, reach), complaint, quantity });
        }
    }

    /// The widest gap that is closed because it counts as touching, among some starts, though the gap is linear and so
    /// could have been typed as zero.
    pub fn widest_closed_gap(&self, gap: Expr) -> Option<f64> {
        let g = &*self.graph;
        let coordinates = &self.ode.system().state.coordinates;
        if coordinates.iter().any(|&q| g.depends_on(&[g.partial(gap, q)], coordinates)) {
            return None;
        }
        let inputs = self.inputs(spread(self.ensemble.trajectories(), SEARCHED_STARTS));
        let values = self.ensemble.evaluate_all(g, &self.started(&[gap, self.reach(gap)]), &inputs);
        let closed =
            values[0].iter().zip(&values[1]).filter(|&(gap, reach)| 1e-6 * reach < *gap && gap <= reach);
        closed.map(|(&gap, _)| gap).reduce(f64::max)
    }

    /// Takes the force laws' starting modes from the starts as they now are.
    pub fn restart_law_modes(&mut self) {
        let g = &*self.graph.clone();
        let components = self.ode.components();
        for law in self.ode.laws().all.clone() {
            let start = self.first_mode(&law);
            let start = self.ensemble.precompute(g, "mode_start", start);
            let position = components.iter().position(|&component| component == law.mode);
            self.ode.set_start(position.expect("a law's mode is a component"), start);
        }
    }

    fn first_mode(&self, law: &ForceLaw) -> Expr {
        let g = &*self.graph;
        let first = if law.is_normal() {
            g.select(
                g.less(self.reach(law.argument), law.argument),
                g.number(mode::FREE),
                g.number(mode::TOUCHING),
            )
        } else {
            g.unary(Unary::Sign, law.argument)
        };
        self.started(&[first])[0]
    }
}
