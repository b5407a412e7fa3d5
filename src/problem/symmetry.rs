//! The shifts of a component, or of the time, that a motion does not notice.

use std::f64::consts::TAU;

use super::{Problem, Trigger, turns};
use crate::expr::{Binary, Expr, ExprMap, Node, is_whole_periods};

/// A shift that is no period of anything.
const ANY_SHIFT: f64 = 0.713_702_9;
/// The random states at which a shift is tried.
const TRIALS: usize = 12;

/// When two values of a component are the same state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    Line,
    /// Values a whole period apart are the same. Results give the one from `low` on.
    Circle {
        low: f64,
        period: f64,
    },
    /// Nothing reads it, as with a cyclic coordinate, so all values are the same.
    Ignorable,
    /// It changes only by jumps between discrete values, or not at all.
    Discrete,
}

/// An expression that decides the motion.
struct Root {
    expr: Expr,
    /// The component whose next value it is, if it is one.
    assigns: Option<usize>,
    /// It decides the same if it changes by a multiple of this.
    modulo: Option<Expr>,
}

impl Root {
    fn plain(expr: Expr) -> Self {
        Self { expr, assigns: None, modulo: None }
    }
}

/// Tries shifts on a problem whose switches have no modes yet.
pub struct Symmetries<'p> {
    problem: &'p Problem,
    roots: Vec<Root>,
    points: Vec<ExprMap<f64>>,
}

impl<'p> Symmetries<'p> {
    /// A shift must leave `kept` as it is too. `inputs` are some values of all the inputs.
    pub fn new(problem: &'p Problem, kept: &[Expr], inputs: &[ExprMap<f64>]) -> Self {
        let g = &*problem.graph;
        let ode = &problem.ode;
        let system = ode.system();
        let mut roots: Vec<Root> = kept.iter().copied().map(Root::plain).collect();
        if problem.is_map() {
            let next_values = ode.first_order_rates()[ode.layout().own()].iter().enumerate();
            roots.extend(next_values.map(|(k, &expr)| Root { expr, assigns: Some(k), modulo: None }));
        }
        roots.extend(ode.flow(g).into_values().map(Root::plain));
        roots.extend(system.constraints.iter().map(|constraint| Root::plain(constraint.value)));
        roots.extend(system.laws.all.iter().map(|law| Root::plain(law.argument)));
        // A step in the potential makes no force but at its edge.
        let energy = system.hamiltonian().map_or(system.lagrangian, |hamiltonian| hamiltonian.value);
        let switches = g.switches(&[energy], &ode.moving(g));
        roots.extend(switches.into_iter().filter(|&(_, node)| g.is_jump(node)).map(|(e, _)| Root::plain(e)));
        for event in &problem.events {
            match event.trigger {
                Trigger::When(condition) => roots.push(Root::plain(condition)),
                Trigger::Crossing { value, modulo, .. } => {
                    roots.push(Root { expr: value, assigns: None, modulo })
                }
                Trigger::Every(_) | Trigger::Switch(_) | Trigger::Jump(_) => {}
            }
            roots.extend(event.guard.map(Root::plain));
            roots.extend(event.set.iter().map(|&(k, expr)| Root { expr, assigns: Some(k), modulo: None }));
        }

        let mut random = fastrand::Rng::with_seed(0);
        let mut points = Vec::new();
        for (trial, inputs) in inputs.iter().cycle().take(TRIALS).enumerate() {
            let mut point = inputs.clone();
            let size = [3.0, 0.3, 1.0][trial % 3];
            for component in ode.components() {
                point.insert(component, size * (2.0 * random.f64() - 1.0));
            }
            let [start, until] =
                [problem.solver.start, problem.solver.until].map(|e| value_at(problem, e, &point));
            // Early times are tried most, since that is where a passing force acts.
            let time = start + (until - start) * random.f64().powi(trial as i32 % 4 + 1);
            point.insert(ode.time(), if problem.is_map() { time.floor() } else { time });
            points.push(point);
        }
        Self { problem, roots, points }
    }

    /// Whether the motion from a shifted state is the shifted motion. With `may_forget`, a new value of the component need
    /// not carry the shift.
    fn is_symmetry(&self, symbol: Expr, shift: impl Fn(&ExprMap<f64>) -> f64, may_forget: bool) -> bool {
        let components = self.problem.ode.components();
        let moving = self.problem.ode.system().state.moving();
        let exprs: Vec<Expr> = self.roots.iter().map(|root| root.expr).collect();
        self.points.iter().all(|point| {
            let shift = shift(point);
            let changes =
                self.problem.graph.changes_by_shift(&exprs, symbol, shift, &moving, |e| value_of(point, e));
            self.roots.iter().zip(changes).all(|(root, change)| match (root.assigns, root.modulo) {
                (Some(k), _) if components[k] == symbol => {
                    is_whole_periods(change, shift) && (may_forget || (change / shift).round() == 1.0)
                }
                (_, Some(modulo)) => is_whole_periods(change, value_at(self.problem, modulo, point)),
                _ => change == 0.0,
            })
        })
    }

    /// Whether the equations and the events are the same after this time.
    pub fn repeats_after(&self, period: Expr) -> bool {
        self.is_symmetry(self.problem.ode.time(), |point| value_at(self.problem, period, point), false)
    }

    pub fn reads_time(&self) -> bool {
        let g = &*self.problem.graph;
        let solver = &self.problem.solver;
        let shift = if self.problem.is_map() {
            g.number(1.0)
        } else {
            g.scale(ANY_SHIFT, g.sub(solver.until, solver.start))
        };
        !self.repeats_after(shift)
    }

    /// Whether the value of an expression of the inputs is always a whole number.
    pub fn is_whole(&self, e: Expr) -> bool {
        self.points.iter().all(|point| is_whole_periods(value_at(self.problem, e, point), 1.0))
    }

    /// The expressions that decide the motion.
    pub fn roots(&self) -> Vec<Expr> {
        self.roots.iter().flat_map(|root| [Some(root.expr), root.modulo]).flatten().collect()
    }

    /// For each of the system's own components.
    pub fn topologies(&self) -> Vec<Topology> {
        let ode = &self.problem.ode;
        let moving = ode.moving(&self.problem.graph);
        let turns = turns(self.problem);
        let mut topologies = Vec::new();
        for (k, symbol) in ode.own_components().into_iter().enumerate() {
            let is_assigned = self.roots.iter().any(|root| root.assigns == Some(k));
            let is_held = !moving.contains(&symbol) && !is_assigned;
            topologies.push(if is_held || ode.system().state.user_modes.contains(&symbol) {
                Topology::Discrete
            } else if self.is_symmetry(symbol, |_| ANY_SHIFT, false) {
                Topology::Ignorable
            } else if self.is_symmetry(symbol, |_| ANY_SHIFT, true) {
                Topology::Line
            } else {
                let circles = self.circles(k, turns[k]);
                let circle = circles.iter().find(|&&(_, period)| self.is_symmetry(symbol, |_| period, true));
                circle.map_or(Topology::Line, |&(low, period)| Topology::Circle { low, period })
            });
        }
        topologies
    }

    /// The lowest value and the period of each circle that a component may go round: that of a `mod` in its next value,
    /// the `turn` that its sines have, or that of an event's `modulo`.
    fn circles(&self, component: usize, turn: Option<f64>) -> Vec<(f64, f64)> {
        let g = &*self.problem.graph;
        let length = |e: Expr| g.value(self.problem.fold(e)).map(f64::abs).filter(|&length| length > 0.0);
        let mut circles = Vec::new();
        for root in self.roots.iter().filter(|root| root.assigns == Some(component)) {
            if let Node::Binary(Binary::Mod, _, modulus) = g.node(root.expr) {
                circles.extend(length(modulus).map(|period| (0.0, period)));
            }
        }
        circles.extend(turn.into_iter().chain([TAU]).map(|turn| (-turn / 2.0, turn)));
        circles.extend(self.roots.iter().filter_map(|root| length(root.modulo?)).map(|period| (0.0, period)));
        circles.dedup();
        circles
    }
}

/// A symbol of the force laws' own has no value at a point.
fn value_of(point: &ExprMap<f64>, symbol: Expr) -> f64 {
    point.get(&symbol).copied().unwrap_or(0.0)
}

fn value_at(problem: &Problem, e: Expr, point: &ExprMap<f64>) -> f64 {
    problem.graph.values_at(&[e], |symbol| value_of(point, symbol))[0]
}
