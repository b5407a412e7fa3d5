//! Every expression that the reference evaluates, from the unsimplified [`Ode`](crate::ode::Ode).

use std::borrow::Cow;

use super::kkt::sparse;
use super::laws;
use super::noise::Noise;
use super::rosenbrock::jacobian_columns;
use crate::expr::{Evaluator, Expr, ExprMap, Jitter};
use crate::mechanics::ForceLaws;
use crate::ode::StateLayout;
use crate::problem::{LateStart, Pivoting, Problem, Watchlist};

/// What evaluation has passed through since the inputs were set.
#[derive(Clone, Copy, Default)]
pub struct Trace {
    /// A hash of the sides taken at each discontinuity.
    pub branches: u64,
    pub largest_value: f64,
    pub largest_angle: f64,
    #[cfg(test)]
    pub evaluations: usize,
}

/// The positions of the model's evaluators.
#[derive(Clone)]
pub(super) struct Formulas {
    /// M, f, the first-order rates and the integrands.
    pub dynamics: usize,
    /// Each force law's [`Law`](super::laws::Law).
    pub laws: usize,
    pub impact_search: SearchFormulas,
    pub motion_search: SearchFormulas,
    /// M, p, dp/dt, the first-order rates and the integrands.
    pub canonical: usize,
    measures: usize,
    starts: usize,
    jacobian: usize,
    angle_speed: usize,
    switch_angle_speed: usize,
    approach_rate: usize,
    /// The extremes' expressions with the modes that belong to the state.
    extremes_on_boundaries: usize,
    reflects: usize,
    is_on_a_boundary: usize,
    starting_modes: usize,
    /// Each switch's exit, and then the rates of the switches' gaps.
    switches: usize,
    /// A, and then the residuals at each [`Level`](super::motion::Level).
    pub constraints: usize,
    /// Whether a redundant constraint is broken, if there are any.
    pub disagreement: Option<usize>,
    renormalisation: usize,
    /// The vectors of each orthogonalisation, one after another.
    pub orthogonalisations: Vec<usize>,
    /// Each passage's reach and kicks, and then the peaks.
    pub bridges: usize,
    /// How far kicks move the rough components.
    pub shifts: usize,
    surfaces: Vec<usize>,
    /// For a map, each event's side.
    pub sides: Vec<Option<usize>>,
    guards: Vec<usize>,
    /// The new components, then the new modes, and for a flip its indicators.
    impacts: Vec<usize>,
}

/// The parts of a [`Pivoting`] that are only thresholds. The reference has a search of its own.
#[derive(Clone, Default)]
pub(super) struct SearchFormulas {
    pub first: usize,
    pub terms: usize,
}

#[derive(Clone)]
pub struct Model {
    evaluators: Vec<Evaluator>,
    pub(super) formulas: Formulas,
    /// Time, the state, their slopes, the last side of a surface, the lookahead, the time since the start, the modes, the exits,
    /// what is assigned by symbol, and the inputs.
    point: Vec<f64>,
    /// The time of the start. The methods take times since then, which keep their digits on a late clock.
    start: f64,
    modes: usize,
    switches: usize,
    /// The place of each symbol that [`Self::assign`] takes, counted from the first of them.
    assigned: ExprMap<usize>,
    pub laws: ForceLaws,
    /// The position in the state of each law's mode.
    pub law_modes: Vec<usize>,
    pub(super) is_projected: bool,
    /// For each event, the positions of the modes that it changes.
    pub changed_modes: Vec<Vec<usize>>,
    pub(super) layout: StateLayout,
    pub(super) constraints: usize,
    /// The row and the column of each entry that the formulas give of M, and of A.
    pub(super) mass_places: Vec<[usize; 2]>,
    pub(super) slope_places: Vec<[usize; 2]>,
    pub(super) noise: Option<Noise>,
    pub trace: Trace,
}

impl Model {
    pub fn new(problem: &Problem, watchlist: &Watchlist) -> Self {
        let g = &*problem.graph;
        let ode = problem.ode.with(g, &problem.ensemble.fixed);
        let equations = ode.equations(g);
        let fold = |exprs: Vec<Expr>| g.substitute_all(&exprs, &problem.ensemble.fixed);
        let no_side = g.symbol("unused");
        let moving =
            [vec![ode.time()], ode.components(), vec![watchlist.time_slope], watchlist.slopes.clone()]
                .concat();
        let active_set = problem.active_set().map(|(_, active_set)| active_set);
        let mut assigned: Vec<Expr> = watchlist.curvatures.iter().map(|&(_, symbol)| symbol).collect();
        assigned.extend(active_set.into_iter().flat_map(|active_set| active_set.symbols()));
        assigned.extend(watchlist.bridges.as_ref().map(|bridges| bridges.exponential));
        assigned.extend(ode.orthogonalisations.iter().flat_map(|set| &set.results));
        let late_start = LateStart::new(problem);
        let since_start = late_start.map_or_else(|| g.symbol("unused"), |late| late.since_start);
        let others = [
            vec![watchlist.lookahead, since_start],
            ode.modes(),
            ode.exits(),
            assigned.clone(),
            problem.ensemble.symbols(),
        ]
        .concat();
        let mut evaluators = Vec::new();
        let mut add = |outputs: &[Expr], last_side: Expr| {
            let symbols = [&moving[..], &[last_side], &others].concat();
            let outputs = late_start.map_or(outputs.to_vec(), |late| late.rewrite(g, outputs));
            evaluators.push(Evaluator::new(g, &symbols, &outputs));
            evaluators.len() - 1
        };

        let integrals = problem.measures.iter().filter(|measure| measure.reduction.is_integral());
        let mut other_rates =
            laws::without_loads(g, ode.laws(), ode.layout().first_order().start, ode.first_order_rates());
        other_rates.extend(fold(integrals.map(|measure| measure.expr).collect()));
        let (mass_places, mass) = sparse(g, &equations.mass);
        let (slope_places, slopes) = sparse(g, &equations.constraints.rows);
        let mut measures = fold(problem.measures.iter().map(|measure| measure.expr).collect());
        measures.extend(watchlist.extremes.iter().map(|(_, watched)| watched.rate));
        let jacobian = &equations.constraints;
        let residuals =
            [&jacobian.position_residuals[..], &jacobian.velocity_residuals, &jacobian.curvatures].concat();
        let on_boundaries: Vec<Expr> =
            watchlist.extremes_on_boundaries.iter().map(|(_, watched)| watched.value).collect();
        let mut switches = watchlist.exits.clone();
        switches.extend(watchlist.switch_gaps.iter().map(|gap| gap.rate));
        let mut of_bridges = Vec::new();
        let mut shifts = Vec::new();
        if let Some(bridges) = &watchlist.bridges {
            for passage in &bridges.passages {
                of_bridges.push(passage.reach);
                of_bridges.extend(&passage.kicks);
            }
            of_bridges.extend(bridges.peaks.iter().map(|&(_, peak)| peak));
            shifts.extend(bridges.shifts.iter().map(|&(_, shift)| shift));
        }
        let mut search = |pivoting: &Pivoting| SearchFormulas {
            first: add(&pivoting.first, no_side),
            terms: add(&pivoting.terms, no_side),
        };
        let mut formulas = Formulas {
            impact_search: active_set
                .and_then(|set| set.impact.as_ref())
                .map(&mut search)
                .unwrap_or_default(),
            motion_search: active_set.map(|set| search(&set.motion)).unwrap_or_default(),
            laws: add(&laws::expressions(&equations.laws), no_side),
            dynamics: add(&[&mass[..], &equations.force, &other_rates].concat(), no_side),
            canonical: add(
                &[&mass[..], &equations.momenta, &equations.momentum_rates, &other_rates].concat(),
                no_side,
            ),
            measures: add(&measures, no_side),
            starts: add(&fold(ode.starts().to_vec()), no_side),
            jacobian: add(&jacobian_columns(problem, &ode), no_side),
            angle_speed: add(&[watchlist.fastest_angle], no_side),
            switch_angle_speed: add(&[watchlist.fastest_switch_angle], no_side),
            approach_rate: add(&[watchlist.approach_rate], no_side),
            extremes_on_boundaries: add(&on_boundaries, no_side),
            reflects: add(&fold(vec![problem.flip().map_or(g.number(0.0), |flip| flip.reflects)]), no_side),
            is_on_a_boundary: add(&[watchlist.is_on_a_boundary], no_side),
            starting_modes: add(&problem.starting_modes(), no_side),
            switches: add(&switches, no_side),
            constraints: add(&[slopes, residuals].concat(), no_side),
            disagreement: Some(ode.system().disagreement(g))
                .filter(|&e| !g.is_zero(e))
                .map(|e| add(&[e], no_side)),
            renormalisation: add(&fold(ode.renormalisation.iter().map(|&(_, e)| e).collect()), no_side),
            orthogonalisations: ode
                .orthogonalisations
                .iter()
                .map(|set| add(&fold(set.vectors.concat()), no_side))
                .collect(),
            bridges: add(&of_bridges, no_side),
            shifts: add(&shifts, no_side),
            surfaces: Vec::new(),
            sides: Vec::new(),
            guards: Vec::new(),
            impacts: Vec::new(),
        };
        for surface in &watchlist.surfaces {
            let mut outputs = vec![
                surface.margin.value,
                surface.margin.rate,
                surface.side,
                surface.side_in_step,
                surface.level,
            ];
            outputs.extend([surface.state_noise, surface.time_noise, surface.rate_noise]);
            outputs.extend(surface.turning.iter().map(|watched| watched.rate));
            formulas.surfaces.push(add(&outputs, surface.last_side));
        }
        let mut changed_modes = Vec::new();
        for event in &problem.events {
            if problem.is_map() {
                formulas.sides.push(problem.side_of_iterate(event).map(|side| add(&[side], no_side)));
            }
            formulas.guards.push(add(&fold(vec![event.guard.unwrap_or(g.number(1.0))]), no_side));
            let (positions, modes): (Vec<usize>, Vec<Expr>) = problem.mode_changes(event).into_iter().unzip();
            let mut outputs: Vec<Expr> = event.set.iter().map(|&(_, e)| e).chain(modes).collect();
            outputs.extend(event.flip().into_iter().flat_map(|flip| flip.indicators(g)));
            formulas.impacts.push(add(&fold(outputs), no_side));
            changed_modes.push(positions);
        }
        Self {
            evaluators,
            formulas,
            point: Vec::new(),
            start: 0.0,
            modes: ode.modes().len(),
            switches: ode.exits().len(),
            assigned: assigned.into_iter().zip(0..).collect(),
            laws: ode.laws().clone(),
            law_modes: problem.law_modes(),
            is_projected: problem.is_projected(),
            changed_modes,
            layout: ode.layout(),
            constraints: jacobian.rows.len(),
            mass_places,
            slope_places,
            noise: None,
            trace: Trace::default(),
        }
    }

    /// The position in the point of time's slope. The state's slopes follow.
    fn slopes_position(&self) -> usize {
        1 + self.layout.len()
    }

    fn side_position(&self) -> usize {
        2 * self.slopes_position()
    }

    fn modes_position(&self) -> usize {
        self.side_position() + 3
    }

    pub fn set_lookahead(&mut self, lookahead: f64) {
        let position = self.side_position() + 1;
        self.point[position] = lookahead;
    }

    pub fn set_modes(&mut self, modes: &[f64]) {
        let first = self.modes_position();
        self.point[first..][..self.modes].copy_from_slice(modes);
    }

    /// With none given, all are zero.
    pub fn set_exits(&mut self, exits: &[f64]) {
        let first = self.modes_position() + self.modes;
        for (k, exit) in self.point[first..][..self.switches].iter_mut().enumerate() {
            *exit = exits.get(k).copied().unwrap_or(0.0);
        }
    }

    /// Sets symbols of the active set or of the bridges, orthogonal vectors, or the curvatures of the laws' impulses.
    pub fn assign(&mut self, symbols: &[Expr], values: &[f64]) {
        let first = self.modes_position() + self.modes + self.switches;
        for (symbol, &value) in symbols.iter().zip(values) {
            self.point[first + self.assigned[symbol]] = value;
        }
    }

    pub fn assigned_value(&self, symbol: Expr) -> f64 {
        self.point[self.modes_position() + self.modes + self.switches + self.assigned[&symbol]]
    }

    pub fn set_inputs(&mut self, inputs: &[f64], start: f64) {
        self.start = start;
        self.point = vec![0.0; self.modes_position() + self.modes + self.switches + self.assigned.len()];
        self.point.extend(inputs);
        self.trace = Trace::default();
    }

    pub fn set_slopes(&mut self, time_slope: f64, slopes: &[f64]) {
        let first = self.slopes_position();
        let len = self.layout.len();
        self.point[first] = time_slope;
        self.point[first + 1..][..len].copy_from_slice(&slopes[..len]);
    }

    pub fn add_noise(&mut self, size: Jitter, seed: u64) {
        let mut noise = Noise::new(size, seed);
        for evaluator in &mut self.evaluators {
            evaluator.jitter(|| noise.draw());
        }
        self.noise = Some(noise);
    }

    /// With noise, gives each operation of the equations a new error. A Rosenbrock method's stages magnify errors that
    /// differ from one evaluation to the next, and cancel those that do not.
    pub fn redraw_noise(&mut self) {
        if let Some(noise) = &mut self.noise {
            self.evaluators[self.formulas.dynamics].jitter(|| noise.draw());
        }
    }

    pub fn has_noise_by_stage(&self) -> bool {
        self.noise.as_ref().is_some_and(|noise| noise.is_by_stage)
    }

    /// The relative size of an error: of rounding, or of the noise that stands for a device's.
    pub(super) fn error_size(&self) -> f64 {
        self.noise.as_ref().map_or(0.0, |noise| noise.size.relative).max(f64::EPSILON / 2.0)
    }

    pub fn perturbed(&mut self, values: &[f64]) -> Vec<f64> {
        let Some(noise) = &mut self.noise else { return values.to_vec() };
        values.iter().map(|&value| noise.draw().apply(value)).collect()
    }

    /// With noise, weights with a small share of it. They stand for the rounding inside a sum whose terms cancel.
    pub fn rounded<'w>(&mut self, weights: &'w [f64]) -> Cow<'w, [f64]> {
        if self.noise.is_none() {
            return weights.into();
        }
        weights.iter().map(|weight| weight * (1.0 + self.fraction_error() / 16.0)).collect()
    }

    /// With noise, an error in a fraction of a step; else zero.
    pub fn fraction_error(&mut self) -> f64 {
        self.perturbed(&[1.0])[0] - 1.0
    }

    /// With noise, an error in an elapsed time. Here a kernel's clock is finer than the reference's f64.
    pub fn time_error(&mut self, elapsed: f64) -> f64 {
        self.fraction_error() / self.error_size() * 8.0 * f64::EPSILON * elapsed
    }

    /// With noise, further places in a step to look at. Where several turning points share a piece, two right searches
    /// may find different ones, and the allowance must cover that.
    pub fn random_fractions(&mut self) -> Vec<f64> {
        match &mut self.noise {
            Some(noise) if noise.size.relative > 0.0 => (0..4).map(|_| noise.fraction()).collect(),
            _ => Vec::new(),
        }
    }

    /// The slopes are those last set.
    pub(super) fn evaluate(&mut self, formula: usize, time: f64, y: &[f64]) -> Vec<f64> {
        let len = self.layout.len();
        let since_start = self.modes_position() - 1;
        self.point[0] = self.start + time;
        self.point[since_start] = time;
        self.point[1..=len].copy_from_slice(&y[..len]);
        let evaluator = &mut self.evaluators[formula];
        // A search looks at the end of a step several times.
        let is_new = evaluator.update(&self.point);
        #[cfg(test)]
        {
            self.trace.evaluations += 1;
        }
        if self.noise.is_some() {
            if is_new {
                self.trace.largest_value = self.trace.largest_value.max(evaluator.largest_intermediate());
                self.trace.largest_angle = self.trace.largest_angle.max(evaluator.largest_angle());
            }
            // Searches evaluate surfaces and switches on both sides by design, and the approach rate has no jump.
            if self.formulas.surfaces.binary_search(&formula).is_err()
                && ![self.formulas.switches, self.formulas.approach_rate].contains(&formula)
            {
                self.trace.branches = self.trace.branches.wrapping_mul(31).wrapping_add(evaluator.branches());
            }
        }
        evaluator.outputs().collect()
    }

    pub fn starts(&mut self) -> Vec<f64> {
        self.evaluate(self.formulas.starts, 0.0, &vec![0.0; self.layout.len()])
    }

    /// Each measure's expression, and then the rate of each extreme's.
    pub fn measures(&mut self, time: f64, y: &[f64]) -> Vec<f64> {
        self.evaluate(self.formulas.measures, time, y)
    }

    /// As [`jacobian_columns`] lists it.
    pub fn jacobian(&mut self, time: f64, y: &[f64]) -> Vec<f64> {
        self.evaluate(self.formulas.jacobian, time, y)
    }

    pub fn angle_speed(&mut self, time: f64, y: &[f64]) -> f64 {
        self.evaluate(self.formulas.angle_speed, time, y)[0]
    }

    pub fn switch_angle_speed(&mut self, time: f64, y: &[f64]) -> f64 {
        self.evaluate(self.formulas.switch_angle_speed, time, y)[0]
    }

    pub fn approach_rate(&mut self, time: f64, y: &[f64]) -> f64 {
        self.evaluate(self.formulas.approach_rate, time, y)[0]
    }

    pub fn extremes_on_boundaries(&mut self, time: f64, y: &[f64]) -> Vec<f64> {
        self.evaluate(self.formulas.extremes_on_boundaries, time, y)
    }

    /// Whether the flip of the exits last set reflects the motion.
    pub fn reflects(&mut self, time: f64, y: &[f64]) -> bool {
        self.evaluate(self.formulas.reflects, time, y)[0] != 0.0
    }

    pub fn is_on_a_boundary(&mut self, time: f64, y: &[f64]) -> bool {
        self.evaluate(self.formulas.is_on_a_boundary, time, y)[0] != 0.0
    }

    pub fn starting_modes(&mut self, time: f64, y: &[f64]) -> Vec<f64> {
        self.evaluate(self.formulas.starting_modes, time, y)
    }

    /// Each switch's exit, and the rates of the gaps.
    pub fn switches(&mut self, time: f64, y: &[f64]) -> (Vec<f64>, Vec<f64>) {
        if self.switches == 0 {
            return (Vec::new(), Vec::new());
        }
        let mut exits = self.evaluate(self.formulas.switches, time, y);
        let rates = exits.split_off(self.switches);
        (exits, rates)
    }

    /// The margin and its rate, the side, the side as a search sees it, the level, the three kinds of noise, and the turning quantities' rates.
    pub fn surface(&mut self, surface: usize, last_side: f64, time: f64, y: &[f64]) -> Vec<f64> {
        let position = self.side_position();
        self.point[position] = last_side;
        self.evaluate(self.formulas.surfaces[surface], time, y)
    }

    pub fn guard(&mut self, event: usize, time: f64, y: &[f64]) -> bool {
        self.evaluate(self.formulas.guards[event], time, y)[0] != 0.0
    }

    pub fn impact(&mut self, event: usize, time: f64, y: &[f64]) -> Vec<f64> {
        self.evaluate(self.formulas.impacts[event], time, y)
    }

    pub fn renormalised(&mut self, time: f64, y: &[f64]) -> Vec<f64> {
        self.evaluate(self.formulas.renormalisation, time, y)
    }
}
