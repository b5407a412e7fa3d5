//! Forward sensitivities: derivatives of the final state and of the measures by an input, the shift of the end included.

use super::copies::{add_component, add_copy, along};
use super::saltation::{InheritedDelay, Saltation, add_jumps};
use super::vectors::Tangents;
use crate::expr::{Binary, Expr, ExprMap, Graph, Unary};
use crate::ode::CopyKind;
use crate::problem::{HostFormula, Measure, Named, Problem, Reduction};

/// `inputs` has each input's name and the symbol that shifts it. `measures` has the positions of those to differentiate.
pub fn add_derivatives(problem: &mut Problem, inputs: &[(String, Expr)], measures: &[usize]) {
    let flow = problem.ode.flow(&problem.graph);
    for (input, shift) in inputs {
        add_tangent(problem, &flow, input, *shift, |derivatives| {
            derivatives.add_for_state();
            for &k in measures {
                derivatives.add_for_measure(k);
            }
        });
    }
}

/// For each tangent vector, the derivatives of `values` at a fixed time, in terms of a saved row and the inputs.
pub fn derivatives_along_paths(problem: &Problem, values: &[Expr]) -> Vec<Vec<Expr>> {
    let tangents = problem.ode.copies.iter();
    tangents.map(|tangent| problem.graph.derivatives(values, &along(&problem.ode, tangent))).collect()
}

/// Gives saved rows the derivatives of the state and of their other columns. [`add_derivatives`] must have had the same inputs.
pub fn add_path_derivatives(problem: &mut Problem, inputs: &[&str]) {
    let names = problem.state_names();
    let state = names.iter().zip(problem.ode.own_components()).map(|(name, e)| Named::new(name, e));
    let outputs: Vec<Named> = state.chain(problem.path_columns.iter().cloned()).collect();
    let values: Vec<Expr> = outputs.iter().map(|output| output.expr).collect();
    for (input, derivatives) in inputs.iter().zip(derivatives_along_paths(problem, &values)) {
        for (output, expr) in outputs.iter().zip(derivatives) {
            problem.path_columns.push(Named { name: format!("d_{}_d_{input}", output.name), expr });
        }
    }
}

/// The derivatives of the final state by each of `shifts` in turn, for the host to evaluate. They make no columns.
/// `stop` is the event at which the trajectory ends, if it does not reach `until`.
pub fn add_end_derivatives(problem: &mut Problem, shifts: &[Expr], stop: Option<usize>) -> Vec<Expr> {
    let flow = problem.ode.flow(&problem.graph);
    let components = problem.ode.own_components();
    let mut all = Vec::new();
    for (k, &shift) in shifts.iter().enumerate() {
        add_tangent(problem, &flow, &k.to_string(), shift, |derivatives| {
            let delay = derivatives.end_delays[stop.map_or(0, |event| event + 1)];
            all.extend(components.iter().map(|&component| derivatives.delayed(component, delay)));
        });
    }
    problem.keep_last_modes(&all);
    all
}

/// Adds the tangent vector of one input, and lets `read` make derivatives from it.
fn add_tangent(
    problem: &mut Problem,
    flow: &ExprMap<Expr>,
    input: &str,
    shift: Expr,
    read: impl FnOnce(&mut Derivatives),
) {
    let g = &*problem.graph.clone();
    let direction = problem.direction();
    let input_changes = problem.ensemble.slopes(g, shift);
    let starts = g.derivatives(&problem.ode.starts()[problem.ode.layout().own()], &input_changes);
    let kind = CopyKind::Tangent { input_changes: input_changes.clone() };
    let tangent = add_copy(problem, &format!("by_{input}"), &starts, kind);
    if !problem.ode.system().redundancy.groups.is_empty() {
        Tangents::new(problem, g, g.number(0.0), 0).keep_on_constraints(&tangent, &input_changes);
    }
    let along = along(&problem.ode, &tangent);
    let inherited = InheritedDelay::add(problem, &input_changes);
    let saltation = Saltation { problem, flow, inherited };
    let hit_delays: Vec<Expr> = problem.events.iter().map(|event| saltation.delay(event, &along)).collect();
    let end_delays = end_delays(problem, g.derivative(problem.solver.until, &input_changes), &hit_delays);

    read(&mut Derivatives { problem, g, flow, direction, input, along, inherited, hit_delays, end_delays });
    add_jumps(problem, flow, &tangent, inherited);
}

/// How much later the neighbour ends: if it reaches `until`, and then if each event stops it.
fn end_delays(problem: &mut Problem, until_delay: Expr, hit_delays: &[Expr]) -> Vec<Expr> {
    let zero = problem.graph.number(0.0);
    let mut delays = vec![until_delay];
    for (k, &delay) in hit_delays.iter().enumerate() {
        if problem.events[k].stop.is_none() {
            delays.push(zero);
        } else if problem.events[k].set.is_empty() && problem.ode.system().constraints.is_empty() {
            delays.push(delay);
        } else {
            // An impact or a projection moves the state off the surface, so the hit itself notes the delay.
            let noted = add_component(problem, "delay", zero);
            problem.events[k].set.push((noted.position, delay));
            delays.push(noted.symbol);
        }
    }
    delays
}

/// Adds the columns of derivatives by one input.
struct Derivatives<'a> {
    problem: &'a mut Problem,
    g: &'a Graph,
    flow: &'a ExprMap<Expr>,
    direction: Expr,
    input: &'a str,
    /// How each own component and each input changes with this input.
    along: ExprMap<Expr>,
    inherited: Option<InheritedDelay>,
    /// How much later the neighbour hits each event.
    hit_delays: Vec<Expr>,
    /// How much later the neighbour ends, for each way of ending.
    end_delays: Vec<Expr>,
}

impl Derivatives<'_> {
    /// `value` gives the derivative for a delay of the end.
    fn add_column(&mut self, output: &str, value: impl Fn(&Self, Expr) -> Expr) {
        let ensemble = &self.problem.ensemble;
        let ending = |&delay: &Expr| ensemble.if_start_has_slopes(self.g, self.input, value(self, delay));
        let endings = self.end_delays.iter().map(ending).collect();
        self.problem.add_host_column(
            format!("d_{output}_d_{}", self.input),
            HostFormula::ByEnding(endings),
            None,
        );
    }

    /// The derivative of `e` at an instant that is itself delayed.
    fn delayed(&self, e: Expr, delay: Expr) -> Expr {
        let g = self.g;
        let mut shift = g.mul(g.derivative(e, self.flow), delay);
        if self.problem.noise.is_rough(g, e) {
            // What white noise moves has no slope in time.
            shift = g.select(g.is_nonzero(delay), g.number(f64::NAN), g.number(0.0));
        }
        g.add(g.derivative(e, &self.along), shift)
    }

    fn saltation(&self) -> Saltation<'_> {
        Saltation { problem: self.problem, flow: self.flow, inherited: self.inherited }
    }

    fn add_for_state(&mut self) {
        if self.end_delays.iter().any(|&delay| !self.g.is_zero(delay)) {
            self.add_column("t", |_, delay| delay);
        }
        for (name, component) in self.problem.state_names().iter().zip(self.problem.ode.own_components()) {
            self.add_column(name, |this, delay| this.delayed(component, delay));
            self.problem.postprocessing.state_derivatives.push(self.problem.measures.len() - 1);
        }
    }

    fn add_for_measure(&mut self, k: usize) {
        let measure = self.problem.measures[k].clone();
        match measure.reduction {
            Reduction::End => self.add_column(&measure.name, |this, delay| this.delayed(measure.expr, delay)),
            Reduction::Max | Reduction::Min => self.add_for_extreme(k, &measure),
            Reduction::Mean | Reduction::Rms | Reduction::Integral => self.add_for_integral(k, &measure),
            Reduction::AtExtreme(_) => unreachable!("a study's own measures are never of this kind"),
        }
    }

    /// Adds a hidden measure that serves the derivative of another, and returns the symbol for its result.
    fn add_hidden_measure(&mut self, of: &Measure, reduction: Reduction, expr: Expr) -> Expr {
        let name = format!("{}_by_{}", of.name, self.input);
        self.problem.measures.push(Measure {
            after: of.after,
            is_shown: false,
            ..Measure::new(name, reduction, expr)
        });
        self.problem.add_measure_symbol(self.problem.measures.len() - 1)
    }

    /// Inside the run an extreme's own rate is zero, but at an impact or a stop the extreme moves with the hit.
    fn add_for_extreme(&mut self, k: usize, measure: &Measure) {
        let g = self.g;
        let zero = g.number(0.0);
        let result = self.problem.add_measure_symbol(k);
        let mut current_delay = zero;
        for (event, &before) in self.problem.events.iter().zip(&self.hit_delays) {
            if event.cuts_steps() {
                for delay in [self.saltation().delay_after(event, &self.along), before] {
                    let is_hit = g.binary(Binary::Less, zero, g.unary(Unary::Abs, delay));
                    current_delay = g.select(is_hit, delay, current_delay);
                }
            }
        }
        let at_extreme = self.delayed(measure.expr, current_delay);
        let at_extreme = self.add_hidden_measure(measure, Reduction::AtExtreme(k), at_extreme);

        let sign = if measure.reduction == Reduction::Min { -1.0 } else { 1.0 };
        let noise = g.scale(16.0 * self.problem.solver.precision.rounding(), g.unary(Unary::Abs, result));
        let is_at_end = g.binary(Binary::LessEqual, g.sub(g.scale(sign, result), measure.expr), noise);
        let has_result = g.binary(Binary::LessEqual, zero, noise);
        self.add_column(&measure.name, |this, delay| {
            let derivative =
                g.scale(sign, g.select(is_at_end, this.delayed(measure.expr, delay), at_extreme));
            g.select(has_result, derivative, g.number(f64::NAN))
        });
    }

    /// Leibniz's rule: the integral of the integrand's derivative, and a term for each end that moves.
    fn add_for_integral(&mut self, k: usize, measure: &Measure) {
        let g = self.g;
        let result = self.problem.add_measure_symbol(k);
        let smooth =
            self.add_hidden_measure(measure, Reduction::Integral, g.derivative(measure.expr, &self.along));
        let mut begins = self.problem.solver.start;
        if let Some(mut after) = measure.after {
            if self.problem.is_map() {
                // The first iterate that counts, as the schedule has it.
                after = g.neg(g.unary(Unary::Floor, g.sub(g.number(1e-9), after)));
            }
            let is_later = g.binary(Binary::Less, g.number(0.0), g.mul(self.direction, g.sub(after, begins)));
            begins = g.select(is_later, after, begins);
        }
        let window = g.sub(self.problem.ode.time(), begins);
        let total = g.add(smooth, self.add_impact_terms(measure.expr, g.mul(self.direction, window)));
        self.add_column(&measure.name, |_, delay| {
            let integral = g.add(total, g.mul(measure.expr, delay));
            let of_mean = |mean: Expr| g.div(g.sub(integral, g.mul(mean, delay)), window);
            match measure.reduction {
                Reduction::Mean => of_mean(result),
                Reduction::Rms => g.div(of_mean(g.power(result, 2)), g.scale(2.0, result)),
                Reduction::Integral => integral,
                Reduction::End | Reduction::Max | Reduction::Min | Reduction::AtExtreme(_) => {
                    unreachable!("not an integral")
                }
            }
        });
    }

    /// What an integral gains because impacts come later and its integrand jumps at them. An impact counts once
    /// `progress` is positive.
    fn add_impact_terms(&mut self, integrand: Expr, progress: Expr) -> Expr {
        let g = self.g;
        let zero = g.number(0.0);
        let mut gains = Vec::new();
        for (k, &delay) in self.hit_delays.iter().enumerate() {
            let after = self.problem.after_event(&self.problem.events[k], &[integrand])[0];
            let gain = g.mul(g.sub(integrand, after), delay);
            if gain != zero {
                gains.push((k, gain));
            }
        }
        if gains.is_empty() {
            return zero;
        }
        let total = add_component(self.problem, "gained_at_impacts", zero);
        for (k, gain) in gains {
            let counted = g.select(g.binary(Binary::Less, zero, progress), gain, zero);
            self.problem.events[k].set.push((total.position, g.add(total.symbol, counted)));
        }
        total.symbol
    }
}
