//! Expressions become functions of the kernel. What depends only on a trajectory's inputs is hoisted out of the time
//! loop, and computed once a dispatch.

mod data;
mod emit;
mod periodic;

use std::cell::RefCell;
use std::collections::BTreeMap;

pub use periodic::Winding;

use super::clock::{Clock, Instant};
use super::host::Ticks;
use super::modes::Modes;
use super::registry::{HostValue, Registry};
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Node, Unary, share_angles};
use crate::kernel::{Builder, FunctionId, Storage, Term, Type, Var};
use crate::precision::Precision;
use crate::problem::{LateStart, Named, Schedule};
use emit::Emitter;
use periodic::{Periodic, Phase};

/// 2³², the units of phase in one turn.
const TURN: f64 = 4_294_967_296.0;
/// Roughly the instructions in one operation of f32x2.
const F32X2_COST: usize = 24;

/// WGSL allows a function no more.
const MAX_PARAMETERS: usize = 255;

/// The values of symbols at some point of a trajectory.
#[derive(Clone)]
pub struct Point<'b> {
    pub values: ExprMap<Term<'b>>,
    /// An instant of the clock, and the signed time since.
    pub base: Instant<'b>,
    pub offset: Term<'b>,
}

impl<'b> Point<'b> {
    pub fn with(mut self, symbols: &[Expr], values: &[Term<'b>]) -> Self {
        self.values.extend(symbols.iter().copied().zip(values.iter().copied()));
        self
    }
}

#[derive(Clone)]
pub struct Formula {
    pub function: FunctionId,
    parameters: Vec<Expr>,
    /// The symbols past [`MAX_PARAMETERS`], which a call passes in variables.
    spilled: Vec<Expr>,
}

/// The phase of a drive, in turns: 32 bits of it come from integers, which wrap, and the rest from reals.
#[derive(Clone, Copy)]
struct DrivePhase<'b> {
    at_start: HostValue<'b>,
    per_tick: HostValue<'b>,
    rest_per_tick: HostValue<'b>,
    frequency: HostValue<'b>,
}

impl<'b> DrivePhase<'b> {
    fn new(registry: &Registry<'b>, phase: &Phase) -> Self {
        let frequency = Some(phase.frequency);
        let is_of_time = phase.clock == registry.problem.ode.time();
        let per_tick = |s: &Schedule, f: f64| f * s.direction * Ticks::of(s).length;
        let wrapped = |units: f64| f64::from(units as i64 as i32);
        Self {
            at_start: registry.host_value_of("phase_at_start", Type::Int, frequency, move |s, f| {
                if is_of_time { wrapped((f * s.start).rem_euclid(1.0) * TURN) } else { 0.0 }
            }),
            per_tick: registry.host_value_of("phase_per_tick", Type::Int, frequency, move |s, f| {
                wrapped((per_tick(s, f) * TURN).round())
            }),
            rest_per_tick: registry.host_value_of("phase_rest", Type::Real, frequency, move |s, f| {
                per_tick(s, f) - (per_tick(s, f) * TURN).round() / TURN
            }),
            frequency: registry.host_value_of("frequency", Type::Real, frequency, |_, f| f),
        }
    }

    fn at(self, clock: &Clock<'b>, at: &Point<'b>) -> Term<'b> {
        let coarse = (self.at_start.get() + at.base.tick * self.per_tick.get()).to_real() * (1.0 / TURN);
        let at_tick = coarse + at.base.tick.to_real() * self.rest_per_tick.get();
        at_tick + self.frequency.get() * (at.base.fraction * clock.tick_time.get() + at.offset)
    }
}

pub struct Formulas<'b> {
    b: &'b Builder,
    registry: &'b Registry<'b>,
    clock: &'b Clock<'b>,
    pub modes: &'b Modes<'b>,
    emitter: Emitter<'b>,
    late_start: Option<LateStart>,
    inputs: ExprSet,
    periodic: RefCell<Periodic>,
    /// By the phase's symbol.
    phases: RefCell<ExprMap<DrivePhase<'b>>>,
    /// The variables that hold inputs, and what is computed from inputs alone.
    hoisted: RefCell<BTreeMap<Expr, Var<'b>>>,
    spills: RefCell<ExprMap<Var<'b>>>,
}

impl<'b> Formulas<'b> {
    pub fn new(
        registry: &'b Registry<'b>,
        clock: &'b Clock<'b>,
        modes: &'b Modes<'b>,
        windings: &[Winding],
    ) -> Self {
        let b = registry.b;
        let problem = registry.problem;
        let late_start = LateStart::new(problem);
        let mut clocks = Vec::new();
        // A phase is only near its value, and a map's `mod(t, 3)` must be exact.
        if b.precision() == Precision::F32 && !problem.is_map() {
            clocks.push(problem.ode.time());
            clocks.extend(late_start.map(|late| late.since_start));
        }
        Self {
            b,
            registry,
            clock,
            modes,
            late_start,
            emitter: Emitter::new(b, &problem.graph, problem.is_map()),
            inputs: problem.ensemble.symbols().into_iter().collect(),
            periodic: RefCell::new(Periodic { clocks, windings: windings.to_vec(), phases: Vec::new() }),
            phases: RefCell::default(),
            hoisted: RefCell::default(),
            spills: RefCell::default(),
        }
    }

    /// A constant that the precision cannot hold, if any formula so far has one.
    pub fn unrepresentable_constant(&self) -> Option<f64> {
        self.emitter.unrepresentable.get()
    }

    /// The symbols in `roots` that change along a trajectory.
    fn changing_symbols(&self, roots: &[Expr]) -> Vec<Expr> {
        let mut symbols = self.registry.problem.graph.symbols_in(roots);
        symbols.retain(|symbol| !self.inputs.contains(symbol));
        symbols
    }

    /// The outputs must have their fixed inputs folded in. `purpose` becomes a comment in the shader.
    pub fn define(&self, name: &str, purpose: &'static str, outputs: &[Named]) -> Formula {
        let g = &*self.registry.problem.graph;
        let mut roots: Vec<Expr> = outputs.iter().map(|output| output.expr).collect();
        if let Some(late_start) = self.late_start {
            roots = late_start.rewrite(g, &roots);
        }
        let roots = self.periodic.borrow_mut().rewrite(g, &roots, &self.inputs);
        let roots = share_angles(g, &roots, &self.changing_symbols(&roots).into_iter().collect());
        let mut parameters = self.changing_symbols(&roots);
        let changing = g.dependents(&roots, &parameters.iter().copied().collect());
        parameters.retain(|&symbol| self.modes.variable(symbol).is_none());
        let spilled = parameters.split_off(parameters.len().min(MAX_PARAMETERS));
        let parameter_names: Vec<String> = parameters.iter().filter_map(|&symbol| g.name(symbol)).collect();
        let function = self.b.function(name, purpose, &parameter_names, |arguments| {
            let mut given: ExprMap<Term> =
                parameters.iter().copied().zip(arguments.iter().copied()).collect();
            given.extend(spilled.iter().map(|&symbol| (symbol, self.spill(symbol).get())));
            let values = self.emitter.emit(&roots, |e, node| {
                if changing.contains(&e) {
                    given.get(&e).copied().or_else(|| self.modes.variable(e).map(Var::get))
                } else {
                    is_worth_hoisting(node).then(|| self.hoisted(e).get())
                }
            });
            outputs
                .iter()
                .zip(values)
                .map(|(output, value)| (output.name.clone(), value.named(&output.name)))
                .collect()
        });
        Formula { function, parameters, spilled }
    }

    fn spill(&self, symbol: Expr) -> Var<'b> {
        *self
            .spills
            .borrow_mut()
            .entry(symbol)
            .or_insert_with(|| self.b.variable("argument", Type::Real, Storage::Shared))
    }

    pub fn call(&self, formula: &Formula, at: &Point<'b>) -> Vec<Term<'b>> {
        let argument = |&symbol: &Expr| match at.values.get(&symbol) {
            Some(&value) => value,
            None if symbol == self.registry.problem.ode.time() => self.clock.time_at(at.base) + at.offset,
            None if self.late_start.is_some_and(|late| late.since_start == symbol) => {
                self.clock.time_since_start(at.base) + at.offset
            }
            None => self.drive_phase(symbol).at(self.clock, at),
        };
        for symbol in &formula.spilled {
            self.spill(*symbol).set(argument(symbol));
        }
        self.b.call(formula.function, &formula.parameters.iter().map(argument).collect::<Vec<_>>())
    }

    /// Defines a function and calls it once.
    pub fn evaluate(
        &self,
        name: &str,
        purpose: &'static str,
        outputs: &[Named],
        at: &Point<'b>,
    ) -> Vec<Term<'b>> {
        self.call(&self.define(name, purpose, outputs), at)
    }

    /// Roughly the instructions that a shader has for one call.
    pub fn shader_size(&self, formula: &Formula) -> usize {
        let cost = if self.b.precision() == Precision::F32x2 { F32X2_COST } else { 1 };
        cost * self.b.size(formula.function)
    }

    fn drive_phase(&self, symbol: Expr) -> DrivePhase<'b> {
        *self.phases.borrow_mut().entry(symbol).or_insert_with(|| {
            let periodic = self.periodic.borrow();
            let phase = periodic.phases.iter().find(|phase| phase.symbol == symbol).expect("a phase");
            DrivePhase::new(self.registry, phase)
        })
    }

    fn hoisted(&self, e: Expr) -> Var<'b> {
        *self.hoisted.borrow_mut().entry(e).or_insert_with(|| {
            match self.registry.problem.ensemble.varied.iter().find(|input| input.symbol == e) {
                Some(input) => self.registry.input(&input.name, e),
                None => self.b.variable("hoisted", Type::Real, Storage::Shared),
            }
        })
    }

    /// The procedure that computes what has been hoisted. It must be defined after every formula, and run before any.
    pub fn hoisting(&self) -> FunctionId {
        self.b.procedure("hoist", "What depends only on the trajectory's inputs.", || {
            let computed: Vec<Expr> =
                self.hoisted.borrow().keys().copied().filter(|e| !self.inputs.contains(e)).collect();
            let values =
                self.emitter.emit(&computed, |e, _| self.inputs.contains(&e).then(|| self.hoisted(e).get()));
            for (&e, value) in computed.iter().zip(values) {
                self.hoisted(e).set(value);
            }
        })
    }

    /// See [`Entries::share`](data::Entries::share). Nothing may be added to the kernel's data after it.
    pub fn share_batch(&self) -> Option<(usize, FunctionId)> {
        self.emitter.entries.share(self.b, self.registry.problem.graph.batch()?)
    }
}

/// A number needs no variable, and a hoisted variable is real, so it cannot hold a condition.
fn is_worth_hoisting(node: Node) -> bool {
    use Binary::{And, Below, Less, LessEqual, Or, Within};
    !matches!(
        node,
        Node::Number(_)
            | Node::Unary(Unary::Not, _)
            | Node::Binary(Less | LessEqual | Within | Below | And | Or, ..)
    )
}
