//! The state vector. A winding angle is kept as a remainder and a count of whole turns, so that it keeps its digits.

use std::f64::consts::{PI, TAU};

use super::clock::Clock;
use super::formulas::{Point, Winding};
use super::registry::Registry;
use crate::expr::Expr;
use crate::kernel::{Builder, Term, Var};
use crate::ode::StateLayout;
use crate::problem::Column;

pub struct State<'b> {
    b: &'b Builder,
    clock: &'b Clock<'b>,
    pub layout: StateLayout,
    symbols: Vec<Expr>,
    pub components: Vec<Var<'b>>,
    /// Each winding angle, with the count of its turns.
    turns: Vec<(Winding, Var<'b>)>,
}

impl<'b> State<'b> {
    pub fn new(registry: &Registry<'b>, clock: &'b Clock<'b>, windings: &[Winding]) -> Self {
        let problem = registry.problem;
        let mut components = Vec::new();
        let mut turns = Vec::new();
        for (k, name) in problem.state_names().iter().enumerate() {
            let name = format!("now_{name}");
            let start = problem.fold(problem.ode.starts()[k]);
            if let Some(&winding) = windings.iter().find(|winding| winding.component == k) {
                let remainder =
                    registry.carried_from_inputs(&name, start, |angle| angle - (angle / TAU).round() * TAU);
                let count = registry
                    .carried_from_inputs(&format!("{name}_turns"), start, |angle| (angle / TAU).round());
                let fields = [remainder.field(), count.field()];
                registry.on_snapshot(move |lane, snapshot| {
                    snapshot.state[k] = lane.value(fields[0]) + TAU * lane.value(fields[1]);
                });
                registry.output(Column::State(k), move |results| {
                    results.if_begun(results.field(fields[0]) + results.field(fields[1]) * TAU)
                });
                components.push(remainder);
                turns.push((winding, count));
            } else {
                let component = registry.carried_from_inputs(&name, start, |value| value);
                let field = component.field();
                registry.in_snapshot(component, move |snapshot, value| snapshot.state[k] = value);
                registry.output(Column::State(k), move |results| results.if_begun(results.field(field)));
                components.push(component);
            }
        }
        Self {
            b: registry.b,
            clock,
            layout: problem.ode.layout(),
            symbols: problem.ode.components(),
            components,
            turns,
        }
    }

    pub fn current(&self) -> Vec<Term<'b>> {
        Var::get_all(&self.components)
    }

    fn turn_counts(&self) -> impl Iterator<Item = Var<'b>> {
        self.turns.iter().map(|&(_, count)| count)
    }

    /// The components, and the counts of turns.
    pub fn variables(&self) -> Vec<Var<'b>> {
        self.components.iter().copied().chain(self.turn_counts()).collect()
    }

    /// A state, at a signed time from now. Anything after the state in `y` is ignored.
    pub fn point(&self, offset: Term<'b>, y: &[Term<'b>]) -> Point<'b> {
        let values = self.turns.iter().map(|&(winding, count)| (winding.turns, count.get())).collect();
        Point { values, base: self.clock.now.get(), offset }.with(&self.symbols, y)
    }

    pub fn here(&self) -> Point<'b> {
        self.point(self.b.real(0.0), &self.current())
    }

    /// Takes the result of a step, and moves whole turns out of the winding angles.
    pub fn advance_to(&self, y: &[Term<'b>]) {
        let mut y = y.to_vec();
        for &(winding, count) in &self.turns {
            let angle = y[winding.component];
            let whole = (angle * (0.5 / PI)).round();
            // 2π in two parts, of which the first is exact in f32.
            let head = f64::from(TAU as f32);
            y[winding.component] = angle - whole * head - whole * (TAU - head);
            count.set(count.get() + whole);
        }
        Var::set_all(&self.components, &y);
    }

    /// What a component's variable must hold for the component to have this value, with the turns as they are.
    pub fn without_turns(&self, component: usize, value: Term<'b>) -> Term<'b> {
        match self.turns.iter().find(|(winding, _)| winding.component == component) {
            Some((_, count)) => value - count.get() * TAU,
            None => value,
        }
    }

    /// A state as a table stores it: the components, and then the counts of turns.
    pub fn row(&self, y: &[Term<'b>]) -> Vec<Term<'b>> {
        y[..self.layout.len()].iter().copied().chain(self.turn_counts().map(Var::get)).collect()
    }

    pub fn row_format(&self) -> RowFormat {
        let angles = self.turns.iter().map(|(winding, _)| winding.component).collect();
        RowFormat { components: self.layout.len(), angles }
    }
}

/// How the host reads what [`State::row`] stored.
pub struct RowFormat {
    components: usize,
    /// The components whose turns follow the state.
    angles: Vec<usize>,
}

impl RowFormat {
    pub fn width(&self) -> usize {
        self.components + self.angles.len()
    }

    /// The time, and then the state with its turns added back.
    pub fn read<'a>(&'a self, time: f64, stored: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        let (state, turns) = stored.split_at(self.components);
        let whole =
            move |k: usize| self.angles.iter().position(|&angle| angle == k).map_or(0.0, |j| TAU * turns[j]);
        std::iter::once(time).chain(state.iter().enumerate().map(move |(k, value)| value + whole(k)))
    }
}
