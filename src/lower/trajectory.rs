//! The variables of one trajectory, and the equations that move it. The other files of this module
//! each add one job's methods to [`Trajectory`].

use std::f64::consts::TAU;

use super::adaptive::Control;
use super::clock::{Fed, Instant, Recurring, Stored, Ticks};
use super::events::EventVariables;
use super::formulas::{Formula, Formulas, Point};
use super::measures::MeasureVariables;
use super::memory::Table;
use super::periodic::Winding;
use crate::expr::{Binary, Expr, Unary};
use crate::kernel::{Builder, Storage, Term, Type, Var};
use crate::mechanics::{Pivot, Streamliner, System};
use crate::problem::{Problem, Reduction, Status, Trigger, Watchlist, methods::Method};

pub struct Trajectory<'b> {
    pub b: &'b Builder,
    pub problem: &'b Problem,
    pub system: System,
    pub watchlist: Watchlist,
    pub formulas: Formulas<'b>,
    pub status: Var<'b>,
    /// Whether the status is `Running`, for the time loop to test.
    pub running: Var<'b>,
    pub now: Stored<'b>,
    pub end: Stored<'b>,
    /// When the equations switch.
    pub switches: Vec<Stored<'b>>,
    /// The ticks in a fixed step.
    pub stride: Fed<'b>,
    pub state: Vec<Var<'b>>,
    /// Each winding angle's component, the symbol for its turns, and their count.
    pub turns: Vec<(usize, Expr, Var<'b>)>,
    /// The slope at `now`, for methods that pass it from step to step.
    pub slope: Vec<Var<'b>>,
    pub control: Option<Control<'b>>,
    pub events: Vec<EventVariables<'b>>,
    pub stopped_by: Option<Var<'b>>,
    /// Impacts since the last step without one, and whether one has just changed the state.
    pub impacts: Option<(Var<'b>, Var<'b>)>,
    pub measures: Vec<MeasureVariables<'b>>,
    pub path: Option<(Recurring<'b>, Table)>,
    accelerations: Formula,
    /// The cheapest form of each measure's expression.
    pub measured: Vec<Expr>,
}

/// The time derivative of the state, followed by the integrands of the measures.
pub struct Rates<'b> {
    pub values: Vec<Term<'b>>,
    pub singular: Term<'b>,
}

impl<'b> Trajectory<'b> {
    pub fn new(b: &'b Builder, problem: &'b Problem) -> Self {
        let (g, mut system, names) = (&*problem.graph, problem.folded_system(), problem.state_names());
        if let Some(arm) = &mut system.arm {
            arm.tree = arm.tree.clone().squared(g, b.precision().rounding() / 2.0);
        }
        let components = system.state.components();
        let carried = |name: &str, ty| b.variable(name, ty, Storage::Carried);
        let winding =
            |&k: &usize| Winding { angle: components[k], turns: g.symbol(&format!("{}_turns", names[k])) };
        let windings: Vec<Winding> = problem.solver.angles.iter().map(winding).collect();
        let formulas = Formulas::new(b, problem, windings.clone());
        let feeds = &formulas.feeds;
        let started = |k: usize, name: &str, part: super::clock::Arithmetic| {
            feeds.computed(name, Storage::Carried, problem.fold(problem.ode.starts()[k]), part)
        };
        let component = |k: usize| match problem.solver.angles.contains(&k) {
            true => started(k, &format!("now_{}", names[k]), |angle| angle - (angle / TAU).round() * TAU),
            false => started(k, &format!("now_{}", names[k]), |value| value),
        };
        let turns = |(&k, w): (&usize, &Winding)| {
            (k, w.turns, started(k, &format!("now_{}_turns", names[k]), |a| (a / TAU).round()))
        };

        let typical = problem.ensemble.typical(g);
        let mut streamliner = Streamliner::new(g, &system, &typical);
        let motion = streamliner.motion();
        let typed: Vec<Expr> = problem.measures.iter().map(|measure| problem.fold(measure.expr)).collect();
        let measured = streamliner.cheapest(&typed, &typed);
        let n = system.state.coordinates.len();
        // Made from the cheap form, tangents reuse its factors.
        let rates = g.substitute_all(
            &crate::variation::rates_with_copies(g, &problem.ode, &motion.accelerations, &system.rates),
            &problem.ensemble.fixed,
        );
        let rate_names = names[..n]
            .iter()
            .map(|q| format!("{q}_ddot"))
            .chain(names[2 * n..].iter().map(|z| format!("{z}_dot")));
        let mut outputs: Vec<_> = rate_names.zip([&motion.accelerations[..], &rates].concat()).collect();
        outputs.extend(integrands(problem, &measured));
        outputs.push(("regularity".to_owned(), regularity(problem, b, &motion.pivots)));
        let title = (
            "accelerations",
            "The equations of motion. The mass matrix is singular unless `regularity` is positive.",
        );

        let has_impacts = problem.has_impacts();
        let leaves_grid = problem.solver.is_adaptive()
            || has_impacts
            || problem.measures.iter().any(|measure| measure.after.is_some())
            || problem.events.iter().any(|event| {
                event.after.is_some() || event.stop.is_some() || matches!(event.trigger, Trigger::Every(_))
            });
        let now = match leaves_grid {
            true => Stored::carried(b, "now"),
            false => Stored {
                tick: Fed::Variable(carried("now_tick", Type::Int)),
                fraction: Fed::Constant(b.real(0.0)),
            },
        };
        let passes_slope =
            matches!(problem.solver.method, Method::Explicit(tableau) if tableau.first_same_as_last);
        let slopes =
            names.iter().cloned().chain(integrands(problem, &measured).into_iter().map(|(name, _)| name));
        let row = 2 + names.len() + windings.len();
        let path = problem.save_every.map(|_| {
            (Recurring::new(feeds, "save", |s| s.saves), Table::reserve(b, problem.saved_rows(), row - 2))
        });
        Self {
            status: carried("status", Type::Int),
            running: b.variable("running", Type::Bool, Storage::Shared),
            now,
            end: feeds.instant("end", |s| s.duration),
            switches: (0..problem.switches().times.len())
                .map(|k| feeds.instant("switch", move |s| s.switches[k]))
                .collect(),
            stride: feeds.number("stride", Type::Int, |s| Ticks::of(s).stride),
            state: (0..names.len()).map(component).collect(),
            turns: problem.solver.angles.iter().zip(&windings).map(turns).collect(),
            slope: slopes
                .filter(|_| passes_slope)
                .map(|name| carried(&format!("rate_of_{name}"), Type::Real))
                .collect(),
            control: Control::new(b, feeds, &problem.solver),
            events: (0..problem.events.len())
                .map(|k| EventVariables::new(b, problem, feeds, k, row))
                .collect(),
            stopped_by: problem
                .events
                .iter()
                .any(|event| event.stop.is_some())
                .then(|| carried("stopped_by", Type::Int)),
            impacts: has_impacts
                .then(|| (carried("impacts", Type::Int), b.variable("jumped", Type::Bool, Storage::Shared))),
            measures: (0..problem.measures.len())
                .map(|k| MeasureVariables::new(b, problem, feeds, k))
                .collect(),
            path,
            accelerations: formulas.define(title, &outputs),
            watchlist: Watchlist::new(problem),
            b,
            problem,
            system,
            formulas,
            measured,
        }
    }

    pub fn current(&self) -> Vec<Term<'b>> {
        self.state.iter().map(|component| component.get()).collect()
    }

    /// A state, at a signed time from `now`. Anything after the state in `y` is ignored.
    pub fn point(&self, offset: Term<'b>, y: &[Term<'b>]) -> Point<'b> {
        let values = self.turns.iter().map(|&(_, symbol, turns)| (symbol, turns.get())).collect();
        Point { values, base: self.now.get(), offset }.with(&self.system.state.components(), y)
    }

    pub fn here(&self) -> Point<'b> {
        self.point(self.b.real(0.0), &self.current())
    }

    /// Defines a function for some expressions and calls it once.
    pub fn evaluate(
        &self,
        title: (&str, &'static str),
        outputs: &[(String, Expr)],
        at: &Point<'b>,
    ) -> Vec<Term<'b>> {
        self.formulas.call(&self.formulas.define(title, outputs), at)
    }

    pub fn rates(&self, offset: Term<'b>, y: &[Term<'b>]) -> Rates<'b> {
        let n = self.system.state.coordinates.len();
        let mut results = self.formulas.call(&self.accelerations, &self.point(offset, y));
        let singular = results.pop().expect("the regularity").le(0.0);
        Rates { values: self.gated([&y[n..2 * n], &results].concat()), singular }
    }

    /// Whether inlining the equations at `calls` places would make a shader slow to compile.
    pub fn is_too_large_to_inline(&self, calls: usize) -> bool {
        calls * self.shader_size(&self.accelerations) > 12_000
    }

    /// Roughly the instructions that a shader has for one call.
    pub fn shader_size(&self, formula: &Formula) -> usize {
        let weight = if self.b.precision() == crate::precision::Precision::F32x2 { 24 } else { 1 };
        weight * self.b.size(formula.function)
    }

    /// The operations in one evaluation of the rates.
    pub fn size_of_equations(&self) -> usize {
        self.b.size(self.accelerations.function)
    }

    /// Instants closer than this many ticks are the same.
    pub fn tie(&self) -> f64 {
        self.b.precision().tie() * f64::from(crate::problem::MAX_STEPS)
    }

    pub fn has_reached(&self, instant: Instant<'b>) -> Term<'b> {
        match (instant.tick.known(), instant.fraction.known()) {
            (Some(0.0), Some(0.0)) => self.b.truth(true),
            _ => instant.since(self.now.get()).le(self.tie()),
        }
    }

    pub fn end_with(&self, status: Term<'b>) {
        self.status.set(status);
        self.running.set(false);
    }

    pub fn code(&self, status: Status) -> Term<'b> {
        self.b.int(status.code())
    }

    pub fn all_finite(&self, values: &[Term<'b>]) -> Term<'b> {
        // A NaN or an infinity anywhere spoils the sum.
        self.b.sum(values.iter().copied()).is_finite()
    }

    /// `all_finite`, scaled so that finite values cannot overflow the sum. A fixed step then fails
    /// at the same place whether it is tested by itself or in a block.
    pub fn each_is_finite(&self, values: &[Term<'b>]) -> Term<'b> {
        let scale = (values.len().next_power_of_two() as f64).recip();
        self.b.sum(values.iter().map(|&value| value * scale)).is_finite()
    }
}

pub fn integrands(problem: &Problem, measured: &[Expr]) -> Vec<(String, Expr)> {
    let measures = problem.measures.iter().zip(measured).filter(|(m, _)| Reduction::is_integral(m.reduction));
    measures.map(|(measure, &e)| (measure.name.clone(), e)).collect()
}

/// Positive where every pivot stands clear of the rounding of its diagonal entry.
pub fn regularity(problem: &Problem, b: &Builder, pivots: &[Pivot]) -> Expr {
    let g = &*problem.graph;
    let margin = |pivot: &Pivot| {
        let floor = if pivot.value == pivot.diagonal {
            0.0
        } else {
            Pivot::ROUNDING_ERRORS * b.precision().rounding()
        };
        g.sub(g.unary(Unary::Abs, pivot.value), g.scale(floor, g.unary(Unary::Abs, pivot.diagonal)))
    };
    // A pivot that can never come near that needs no test.
    let is_doubtful = |pivot: &&Pivot| {
        let ([least, _], [_, greatest]) = (g.range(pivot.value), g.range(pivot.diagonal));
        least <= 0.0 || (pivot.value != pivot.diagonal && least <= 1e-4 * greatest)
    };
    let doubtful = pivots.iter().filter(is_doubtful).map(margin);
    doubtful.reduce(|a, b| g.binary(Binary::Min, a, b)).unwrap_or(g.number(1.0))
}
