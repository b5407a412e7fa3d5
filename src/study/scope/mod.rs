//! What the names in a study's expressions mean, and the reading of items as expressions.

mod impulses;
mod noise;
mod partials;
mod probes;
mod resolve;
mod results;
mod signal;
mod state;
mod symbols;

use std::sync::LazyLock;

pub use probes::{Frame, Frames, Plant};
pub use results::ResultNames;
pub use signal::{Signal, Signals};
pub use state::{Declared, MAX_COMPONENTS, StateNames};
pub use symbols::{Symbols, check_name};

use crate::document::{Constants, Item, Provenance};
use crate::error::Result;
use crate::expr::{Expr, ExprMap, ExprSet, Graph, Typed};
use crate::mechanics::{State, System};
use crate::problem::Requirement;
use crate::sampling::Ensemble;

/// A view of what has been read so far, which each stage gives to its readers. It never changes: a stage that has
/// read more makes a wider scope, with the `with_` methods.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub graph: &'a Graph,
    pub symbols: &'a Symbols,
    pub state: &'a State,
    pub signals: &'a Signals,
    /// The controller's, by coordinate.
    pub targets: &'a [Option<Expr>],
    pub ensemble: &'a Ensemble,
    constants: &'a Constants,
    frames: &'a Frames,
    /// A system with all its energies, though perhaps not yet with its forces.
    energies: Option<&'a System>,
    /// While `equations` are read, a symbol for each coordinate's acceleration.
    accelerations: &'a [Expr],
    reads_hit_counts: bool,
    plant: Option<&'a Plant>,
    results: Option<&'a ResultNames>,
    keeps_impulses: bool,
}

impl<'a> Scope<'a> {
    /// Only the declared names. No input is known to be fixed yet.
    pub fn new(symbols: &'a Symbols, constants: &'a Constants) -> Self {
        static NO_SIGNALS: Signals = Signals::new();
        static NO_FRAMES: Frames = Frames::new();
        static NO_INPUTS: LazyLock<Ensemble> = LazyLock::new(Ensemble::default);
        Self {
            graph: &symbols.graph,
            symbols,
            state: &symbols.state,
            signals: &NO_SIGNALS,
            targets: &[],
            ensemble: &NO_INPUTS,
            constants,
            frames: &NO_FRAMES,
            energies: None,
            accelerations: &[],
            reads_hit_counts: false,
            plant: None,
            results: None,
            keeps_impulses: false,
        }
    }

    pub fn with_signals(self, signals: &'a Signals) -> Self {
        Self { signals, ..self }
    }

    /// Adds `target(x)`.
    pub fn with_targets(self, targets: &'a [Option<Expr>]) -> Self {
        Self { targets, ..self }
    }

    /// Adds the values of the fixed inputs.
    pub fn with_ensemble(self, ensemble: &'a Ensemble) -> Self {
        Self { ensemble, ..self }
    }

    /// Adds `link_x(body)` and the like.
    pub fn with_frames(self, frames: &'a Frames) -> Self {
        Self { frames, ..self }
    }

    /// Adds `energy()`, `momentum(x)` and all else that follows from the Lagrangian alone.
    pub fn with_energies(self, system: &'a System) -> Self {
        Self { energies: Some(system), ..self }
    }

    /// Adds the accelerations as unknowns.
    pub fn with_accelerations(self, accelerations: &'a [Expr]) -> Self {
        Self { accelerations, ..self }
    }

    /// Adds `bounce_count` and the like.
    pub fn with_hit_counts(self) -> Self {
        Self { reads_hit_counts: true, ..self }
    }

    /// Adds accelerations, `energy()` and all else that follows from the equations of motion.
    pub fn with_plant(self, plant: &'a Plant) -> Self {
        Self { plant: Some(plant), state: &plant.system.state, ..self }
    }

    /// Adds the result columns, under those of their names that mean nothing else.
    pub fn with_results(self, results: &'a ResultNames) -> Self {
        Self { results: Some(results), reads_hit_counts: true, ..self }
    }

    pub fn state_names(&self) -> &'a StateNames {
        &self.symbols.state_names
    }

    /// The first-order states that only events change: the user's modes, held demands, and those whose rate is 0.
    pub fn states_without_rates(&self) -> Vec<Expr> {
        let rates = self.plant.map_or(&[][..], |plant| &plant.system.rates);
        let states = self.state.first_order.iter().zip(rates);
        states
            .filter(|&(&state, &rate)| rate == self.state.resting_rate(self.graph, state))
            .map(|(&state, _)| state)
            .collect()
    }

    /// Gives each state component its start, and the time `start`.
    pub fn at_start(&self, starts: &[Expr], start: Expr) -> ExprMap<Expr> {
        let components = self.symbols.state.components().into_iter().zip(starts.iter().copied());
        components.chain([(self.state.time, start)]).collect()
    }

    /// The value of an expression, if the fixed inputs give it one.
    pub fn folded_value(&self, e: Expr) -> Option<f64> {
        self.graph.value(self.ensemble.fold(self.graph, e))
    }

    /// The same, even before the inputs have been read.
    pub fn known_value(&self, e: Expr) -> Option<f64> {
        let g = self.graph;
        if let Some(value) = g.value(e) {
            return Some(value);
        }
        let mut values = ExprMap::default();
        for symbol in g.symbols_in(&[e]) {
            if let Some(&value) = self.ensemble.fixed.get(&symbol) {
                values.insert(symbol, value);
            } else if let Some(value) = g.name(symbol).and_then(|name| self.constants.value(&name)) {
                values.insert(symbol, g.number(value));
            }
        }
        g.value(g.substitute(e, &values))
    }
}

/// Reading an item as an expression, from the least restricted kind to the most.
impl Scope<'_> {
    fn typed(&self, item: &Item) -> Result<Typed> {
        let syntax = item.syntax()?;
        let typed = self.resolve(item, |resolver| resolver.any(&syntax))?;
        Ok(Typed { expr: self.with_limits(self.between_impulses(typed.expr)), ..typed })
    }

    /// `e` as it is along the motion, where friction sticks and contacts are closed.
    fn observed(&self, e: Expr, is_condition: bool) -> Expr {
        self.plant.map_or(e, |plant| plant.observed(self.graph, e, is_condition))
    }

    /// `e` in a form that has no 0/0 where its function is smooth.
    pub fn with_limits(&self, e: Expr) -> Expr {
        self.graph.with_limits(
            e,
            &self.ensemble.fixed,
            &self.state.moving(),
            &self.symbols.memo.derived.borrow(),
        )
    }

    /// The name of a hit count that `e` holds, if any.
    fn hit_count_in(&self, e: Expr) -> Option<String> {
        let mut counts = self.symbols.hit_counts().into_values();
        self.graph.name(counts.find(|&count| self.graph.depends_on(&[e], &[count]))?)
    }

    /// Refuses an expression that the fixed inputs make infinite or NaN, that reads a hit count where none is known, or
    /// that holds white noise.
    pub fn finite(&self, item: &Item, e: Expr) -> Result<Expr> {
        self.refuse_white_noise(item, e)?;
        self.finite_load(item, e)
    }

    /// The same, but that it may hold white noise.
    fn finite_load(&self, item: &Item, e: Expr) -> Result<Expr> {
        if !self.reads_hit_counts
            && let Some(name) = self.hit_count_in(e)
        {
            return Err(item.error(format!(
                "`{name}` is for events, measures and saved columns: here, use one of `modes` that the event sets"
            )));
        }
        self.refuse_results(item, e)?;
        if !self.graph.is_finite(self.ensemble.fold(self.graph, e)) {
            let why =
                "part of this is not a finite number: look for a division by zero or a root of a negative";
            return Err(item.error(why));
        }
        Ok(e)
    }

    pub fn number(&self, item: &Item) -> Result<Expr> {
        self.finite(item, self.observed(self.typed(item)?.as_number(self.graph), false))
    }

    pub fn condition(&self, item: &Item) -> Result<Expr> {
        match self.typed(item)? {
            Typed { expr, is_condition: true } => self.finite(item, self.observed(expr, true)),
            _ => Err(item.expected("a condition, such as \"x > 0\"")),
        }
    }

    /// An expression that must not depend on any of `forbidden`.
    pub fn free_of(&self, item: &Item, forbidden: &ExprSet) -> Result<Expr> {
        let e = self.number(item)?;
        if let Some(symbol) =
            self.graph.symbols_in(&[e]).into_iter().find(|symbol| forbidden.contains(symbol))
        {
            let name = self.graph.name(symbol).unwrap_or_default();
            return Err(item.error(format!("this cannot depend on `{name}`")));
        }
        if let Some(name) = self.hit_count_in(e) {
            return Err(item.error(format!("this cannot depend on `{name}`")));
        }
        Ok(e)
    }

    pub fn without_velocities(&self, item: &Item) -> Result<Expr> {
        self.free_of(item, &self.state.velocities.iter().copied().collect())
    }

    /// An expression of the coordinates, time and the user's modes, as a position must be.
    pub fn geometric(&self, item: &Item) -> Result<Expr> {
        let g = self.graph;
        let time = self.state.time;
        let forbidden =
            self.state.velocities.iter().chain(self.state.stepped_first_order()).copied().collect();
        let position = self.free_of(item, &forbidden)?;
        // The kinetic energy differentiates a position, and then finds the impulses in its velocity.
        let impulses =
            self.impulses_of(g.substitute(position, &self.no_impulses()), &ExprSet::from_iter([time]));
        Ok(self.between_impulses(g.add(position, g.mul(time, impulses))))
    }

    /// An expression of the time, the inputs and the user's modes.
    pub fn prescribed(&self, item: &Item) -> Result<Expr> {
        let mut forbidden = self.state.components();
        forbidden.retain(|component| !self.state.user_modes.contains(component));
        self.free_of(item, &forbidden.into_iter().collect())
    }

    /// An expression that is constant along each trajectory.
    pub fn constant(&self, item: &Item) -> Result<Expr> {
        self.free_of(item, &self.state.moving())
    }

    /// A table's entry as a constant, or the default if the entry is missing.
    pub fn constant_or(&self, table: &Item, key: &str, default: f64) -> Result<Expr> {
        let default = self.graph.number(default);
        table.get(key).map_or(Ok(default), |item| self.constant(item))
    }

    /// A number that is the same for all trajectories.
    pub fn fixed(&self, item: &Item) -> Result<f64> {
        let folded = self.ensemble.fold(self.graph, self.constant(item)?);
        let why = "this must be the same for all trajectories, so it cannot use a varied input";
        self.graph
            .value(self.graph.substitute(folded, &self.ensemble.unshifted))
            .ok_or_else(|| item.error(why))
    }

    /// An array of such numbers.
    pub fn fixed_array(&self, item: &Item) -> Result<Vec<f64>> {
        item.numbers(|number| self.fixed(number))
    }

    /// A whole number that is the same for all trajectories.
    pub fn count(&self, item: &Item, min: u64, max: u64) -> Result<u64> {
        let value = self.fixed(item)?;
        if value.fract() != 0.0 || !(min as f64..=max as f64).contains(&value) {
            return Err(item.expected(&format!("a whole number from {min} to {max}")));
        }
        Ok(value as u64)
    }

    /// An array of exactly `N` expressions, each read by `read`.
    pub fn array<const N: usize>(
        &self,
        item: &Item,
        read: impl Fn(&Self, &Item) -> Result<Expr>,
    ) -> Result<[Expr; N]> {
        let parts = item.array()?.iter().map(|part| read(self, part)).collect::<Result<Vec<_>>>()?;
        parts.try_into().map_err(|_| item.expected(&format!("{N} components")))
    }

    /// A negative mass or the like is a mistake if it is fixed. If it varies, the requirement that is returned makes
    /// such a trajectory infeasible.
    pub fn non_negative(&self, item: &Item, what: &str, e: Expr) -> Result<Option<Requirement>> {
        match self.folded_value(e) {
            Some(value) if value < 0.0 => {
                Err(item.error(format!("{what} cannot be negative, but this is {value}")))
            }
            None if self.graph.dependents(&[e], &self.state.moving()).is_empty() => {
                let complaint = format!("{what} cannot be negative, but {} is", item.key);
                Ok(Some(Requirement { margin: e, complaint, quantity: e }))
            }
            _ => Ok(None),
        }
    }

    /// A mistake in a definition is a mistake even if nothing uses it. An inherited one may need its own study.
    pub fn check_definitions(&self) -> Result<()> {
        for item in self.symbols.definitions.values() {
            if item.provenance != Provenance::Inherited {
                let syntax = item.syntax()?;
                self.resolve(item, |resolver| resolver.any(&syntax))?;
            }
        }
        Ok(())
    }
}
