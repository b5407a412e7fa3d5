//! Probes: the functions that look into the system, such as `energy()` and `link_x(hand)`.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::Scope;
use crate::expr::{Expr, ExprMap, Graph, Unary};
use crate::hint::Hint;
use crate::mechanics::{Actuator, Attitude, LawKind, Motion, System, Vector};
use crate::problem::{Problem, Relays, at_least};

pub const NOT_YET: &str =
    "follows from the equations of motion, so it is for measures, events and saved columns";

/// Where a named body or link is.
#[derive(Clone)]
pub struct Frame {
    /// `None` while it is being read, since it may depend on the attitude.
    pub position: Option<Vector>,
    pub attitude: Attitude,
}

pub type Frames = BTreeMap<String, Frame>;

/// The finished system, as expressions see it.
pub struct Plant {
    pub system: System,
    /// How many of the system's constraints the study states. Those that are built in come after.
    stated_constraints: usize,
    /// By coordinate, if there is a controller.
    actuators: Vec<Actuator>,
    /// The twin's symbol for each component, if there is a twin.
    twin: ExprMap<Expr>,
    relays: Relays,
    contact_hits: Vec<(String, Expr)>,
    /// Solved only if an expression needs it.
    motion: OnceCell<Motion>,
}

impl Plant {
    pub fn new(system: System, stated_constraints: usize, actuators: Vec<Actuator>) -> Self {
        Self {
            system,
            stated_constraints,
            actuators,
            twin: ExprMap::default(),
            relays: Relays::default(),
            contact_hits: Vec::new(),
            motion: OnceCell::new(),
        }
    }

    /// `system` is this plant's, extended with the twin's components.
    pub fn with_twin(&self, system: System, twin: ExprMap<Expr>) -> Self {
        Self { twin, ..Self::new(system, self.stated_constraints, self.actuators.clone()) }
    }

    /// `problem` has this plant's system, with its force laws.
    pub fn with_laws(&self, problem: &Problem, relays: Relays) -> Self {
        let system = problem.ode.system();
        let mut actuators = self.actuators.clone();
        for actuator in &mut actuators {
            actuator.demand = relays.observed_demand(&problem.graph, actuator.demand, &system.state.moving());
        }
        let plant = Self::new(system.clone(), self.stated_constraints, actuators);
        Self { relays, contact_hits: problem.contact_hits(), ..plant }
    }

    pub(super) fn observed(&self, g: &Graph, e: Expr, is_condition: bool) -> Expr {
        self.relays.observed(g, &self.system, e, is_condition, || self.motion(g))
    }

    /// The count that a column such as `contact_1_hits` ends with.
    pub(super) fn contact_hits(&self, name: &str) -> Option<Expr> {
        self.contact_hits.iter().find(|(known, _)| known == name).map(|&(_, count)| count)
    }

    /// The multiplier of the constraint at this position in the study's list.
    fn multiplier(&self, g: &Graph, number: usize) -> Expr {
        let inequalities = &self.system.inequalities;
        let motion = self.motion(g);
        let Some(k) = inequalities.iter().position(|inequality| inequality.number == Some(number)) else {
            let earlier = inequalities
                .iter()
                .filter_map(|inequality| inequality.number)
                .filter(|&other| other < number);
            return self.system.multipliers(g, &motion.multipliers)[number - earlier.count()];
        };
        let is_own = |kind: &LawKind| matches!(kind, LawKind::Normal { inequality, .. } if *inequality == k);
        let own = self.system.laws.all.iter().zip(&motion.laws.loads).filter(|(law, _)| is_own(&law.kind));
        g.scale(inequalities[k].sign, g.sum(own.map(|(_, &load)| at_least(g, 0.0, load))))
    }

    pub(super) fn motion(&self, g: &Graph) -> &Motion {
        self.motion.get_or_init(|| self.system.motion(g))
    }

    /// The distance in (q, q') between a trajectory and its twin, if it has one.
    pub fn separation(&self, g: &Graph) -> Option<Expr> {
        let mut sum = None;
        for component in self.system.state.components() {
            if let Some(&twin) = self.twin.get(&component) {
                let square = g.power(g.sub(twin, component), 2);
                sum = Some(sum.map_or(square, |sum| g.add(sum, square)));
            }
        }
        sum.map(|sum| g.unary(Unary::Sqrt, sum))
    }
}

type Probed<T = Expr> = Result<T, String>;
type Read = fn(&Call) -> Probed;

#[derive(Clone, Copy, PartialEq)]
enum FirstArgument {
    Expression,
    /// The name of a coordinate or of a body.
    Label,
}
use FirstArgument::{Expression, Label};

/// To add a probe, add it here.
const PROBES: [(&str, FirstArgument, Read); 18] = [
    ("twin", Expression, twin),
    ("separation", Expression, separation),
    ("energy", Expression, |call| Ok(call.whole_system()?.energy(call.scope.graph))),
    ("lagrangian", Expression, lagrangian),
    ("kinetic", Expression, |call| Ok(call.split_system()?.kinetic)),
    ("potential", Expression, |call| Ok(call.split_system()?.potential)),
    ("momentum", Label, momentum),
    ("multiplier", Expression, multiplier),
    ("target", Label, target),
    ("torque", Label, |call| Ok(call.actuator()?.torque)),
    ("demand", Label, |call| Ok(call.actuator()?.demand)),
    ("link_x", Label, |call| Ok(call.position()?[0])),
    ("link_y", Label, |call| Ok(call.position()?[1])),
    ("link_z", Label, |call| Ok(call.position()?[2])),
    ("spin_x", Label, |call| Ok(call.whole_frame()?.attitude.spin[0])),
    ("spin_y", Label, |call| Ok(call.whole_frame()?.attitude.spin[1])),
    ("spin_z", Label, |call| Ok(call.whole_frame()?.attitude.spin[2])),
    ("rotation", Label, rotation),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    PROBES.into_iter().map(|(name, ..)| name)
}

/// `None` if there is no such probe.
pub(super) fn takes_label(name: &str) -> Option<bool> {
    PROBES.iter().find(|(known, ..)| *known == name).map(|&(_, first, _)| first == Label)
}

/// Whether this is a probe that a call with arguments means, even beside a signal of its name.
pub(super) fn takes_arguments(name: &str) -> bool {
    takes_label(name) == Some(true) || ["twin", "multiplier"].contains(&name)
}

pub(super) fn call(scope: Scope, name: &str, label: &str, arguments: &[Expr]) -> Probed {
    match PROBES.iter().find(|(known, ..)| *known == name) {
        Some((.., read)) => read(&Call { scope, name, label, arguments }),
        None => Err(format!("`{name}` is not available here")),
    }
}

struct Call<'a> {
    scope: Scope<'a>,
    name: &'a str,
    label: &'a str,
    /// Those after the label.
    arguments: &'a [Expr],
}

fn twin(call: &Call) -> Probed {
    let plant = call.twinned_plant()?;
    match *call.arguments {
        [e] if call.scope.hit_count_in(e).is_some() => {
            Err("a twin has no hits of its own to count".to_owned())
        }
        [e] => Ok(call.scope.graph.substitute(e, &plant.twin)),
        _ => Err("`twin` takes one expression".to_owned()),
    }
}

fn separation(call: &Call) -> Probed {
    match call.twinned_plant()?.separation(call.scope.graph) {
        Some(distance) if call.arguments.is_empty() => Ok(distance),
        _ => Err("`separation()` takes no arguments".to_owned()),
    }
}

fn momentum(call: &Call) -> Probed {
    Ok(call.energies()?.momentum(call.scope.graph, call.coordinate()?))
}

fn lagrangian(call: &Call) -> Probed {
    let system = call.whole_system()?;
    Ok(system.hamiltonian().map_or(system.lagrangian, |hamiltonian| hamiltonian.lagrangian(call.scope.graph)))
}

fn multiplier(call: &Call) -> Probed {
    if call.scope.plant.is_none() {
        let remedy =
            "for friction in proportion to a normal force, give a one-sided constraint `friction` and `slip`";
        return Err(format!("`multiplier()` {NOT_YET}; {remedy}"));
    }
    let plant = call.mechanical_plant()?;
    let count = plant.stated_constraints
        + plant.system.inequalities.iter().filter_map(|inequality| inequality.number).count();
    if count == 0 {
        return Err("the system has no `constraints`".to_owned());
    }
    if let &[number] = call.arguments
        && let Some(k) = call.index(number, count)
    {
        return Ok(plant.multiplier(call.scope.graph, k));
    }
    Err(format!("`multiplier` takes the number of a constraint, from 1 to {count}"))
}

fn target(call: &Call) -> Probed {
    match call.scope.targets.get(call.coordinate()?) {
        Some(&Some(target)) => Ok(target),
        _ => Err(format!(
            "`{}` has no `target` in [controller], or it is needed before it is known",
            call.label
        )),
    }
}

fn rotation(call: &Call) -> Probed {
    let frame = call.frame()?;
    if let &[row, column] = call.arguments
        && let (Some(row), Some(column)) = (call.index(row, 3), call.index(column, 3))
    {
        return Ok(frame.attitude.rotation[row][column]);
    }
    Err("`rotation` takes a body, and a row and a column from 1 to 3".to_owned())
}

impl Call<'_> {
    fn plant(&self) -> Probed<&Plant> {
        self.scope.plant.ok_or_else(|| format!("`{}()` {NOT_YET}", self.name))
    }

    fn twinned_plant(&self) -> Probed<&Plant> {
        let plant = self.plant()?;
        if plant.twin.is_empty() {
            return Err(format!("`{}` needs [chaos] with twin = {{ x = 1e-6 }}", self.name));
        }
        Ok(plant)
    }

    fn mechanical_plant(&self) -> Probed<&Plant> {
        let plant = self.plant()?;
        if plant.system.generalized_coordinates().is_empty() {
            return Err(format!("`{}()` needs a system with coordinates", self.name));
        }
        Ok(plant)
    }

    /// A system whose Lagrangian is complete.
    fn energies(&self) -> Probed<&System> {
        let Some(system) = self.scope.plant.map(|plant| &plant.system).or(self.scope.energies) else {
            self.scope.symbols.memo.lacks_energies.set(true);
            return Err(format!(
                "`{}()` follows from the whole Lagrangian, so it is for forces, rates, control laws, measures, events \
                 and saved columns",
                self.name
            ));
        };
        if system.typed_equations().is_some() {
            return Err(format!(
                "`equations` have no Lagrangian, and so no `{}()`: write out its formula",
                self.name
            ));
        }
        if system.generalized_coordinates().is_empty() {
            return Err(format!("`{}()` needs a system with coordinates", self.name));
        }
        Ok(system)
    }

    /// For a probe that takes no arguments.
    fn whole_system(&self) -> Probed<&System> {
        let system = self.energies()?;
        if !self.arguments.is_empty() {
            return Err(format!("`{}()` takes no arguments", self.name));
        }
        Ok(system)
    }

    /// For the kinetic or the potential energy.
    fn split_system(&self) -> Probed<&System> {
        let system = self.whole_system()?;
        if system.hamiltonian().is_some() {
            return Err(format!("a Hamiltonian has no `{}()`: name that part of it in [define]", self.name));
        }
        Ok(system)
    }

    /// The position of the coordinate that is the only argument.
    fn coordinate(&self) -> Probed<usize> {
        match self.scope.state_names().generalized_coordinates().iter().position(|q| q.name == self.label) {
            Some(k) if self.arguments.is_empty() => Ok(k),
            _ => Err(format!("`{}` takes the name of a coordinate", self.name)),
        }
    }

    fn actuator(&self) -> Probed<&Actuator> {
        let actuators = &self.mechanical_plant()?.actuators;
        actuators.get(self.coordinate()?).ok_or_else(|| format!("`{}` needs a [controller]", self.name))
    }

    /// A number from 1 to `count`, as a position from 0.
    fn index(&self, number: Expr, count: usize) -> Option<usize> {
        let value = self.scope.known_value(number)?;
        (0..count).find(|&k| value == k as f64 + 1.0)
    }

    fn frame(&self) -> Probed<&Frame> {
        let frames = self.scope.frames;
        frames.get(self.label).ok_or_else(|| {
            let hint = Hint::nearest(self.label, frames.keys())
                .or_list("there are", frames.keys().take(40))
                .or("none is placed yet; a body needs a `name`");
            format!("there is no link or body `{}`{hint}", self.label)
        })
    }

    /// For a probe whose only argument is the frame.
    fn whole_frame(&self) -> Probed<&Frame> {
        let frame = self.frame()?;
        if !self.arguments.is_empty() {
            return Err(format!("`{}` takes only the name of a link or body", self.name));
        }
        Ok(frame)
    }

    fn position(&self) -> Probed<Vector> {
        self.whole_frame()?.position.ok_or_else(|| format!("`{}` is placed by its own position", self.label))
    }
}
