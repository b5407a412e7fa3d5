//! The matrices A and B: exact derivatives of the state's rates, at any state.

use crate::error::{Error, Result};
use crate::expr::{Branching, Evaluator, Expr, ExprMap, Graph, Notation, Partials, Printer};
use crate::mechanics::{Pivot, State, System};
use crate::ode::{Freezer, Ode, Switch};
use crate::study::{OperatingPoint, Study};

/// A gap below this share of its terms is closed, as it is for a start.
const TOUCHING: f64 = 1e-6;
/// The two sides of a switch agree if they differ by less than this share of a row's largest number.
const AGREEMENT: f64 = 1e-12;

/// The equations near a point: `y' ≈ rates + A (y - state) + B (u - u₀)`, for the state y and the inputs u.
/// For a map, the next iterate stands in place of y'.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StateSpace {
    /// The components of y, as results name them: coordinates, velocities, and then first-order states.
    pub states: Vec<String>,
    /// The components of u.
    pub inputs: Vec<String>,
    /// The value of y at the point.
    pub state: Vec<f64>,
    /// The value of y' there, which is zero at an equilibrium.
    pub rates: Vec<f64>,
    /// A row for each rate, with a column for each state.
    pub a: Vec<Vec<f64>>,
    /// A row for each rate, with a column for each input.
    pub b: Vec<Vec<f64>>,
}

fn refusal(why: impl std::fmt::Display) -> Error {
    Error::Input(format!("cannot linearize {why}"))
}

/// `inputs` and `at` are as [`Study::operating_point`] takes them.
pub fn state_space(study: &Study, inputs: &[String], at: &[(String, f64)]) -> Result<StateSpace> {
    let operating = study.operating_point(inputs, at)?;
    refuse_unsupported(&operating)?;
    let OperatingPoint { problem, system, inputs, point } = &operating;
    let g = &*problem.graph;
    let state = &system.state;
    // The study's own modes are constant between events, like parameters.
    let stepped = state.stepped_first_order().len();
    let size = 2 * state.coordinates.len() + stepped;
    let components = &state.components()[..size];

    let motion = system.motion(g);
    for Pivot { value, diagonal } in motion.pivots {
        let [value, diagonal] = [value, diagonal].map(|e| value_at(g, e, point));
        if value.abs() <= Pivot::ROUNDING_ERRORS * f64::EPSILON * diagonal.abs() {
            return Err(refusal("here: the mass matrix is singular"));
        }
    }
    let rates = [&state.velocities[..], &motion.accelerations, &system.rates[..stepped]].concat();
    let mut variables = components.to_vec();
    variables.extend(inputs.iter().map(|input| input.shift));
    variables.extend(inputs.iter().filter_map(|input| input.bend));
    let rows = Slopes::new(g, &rates, &variables, point).where_smooth()?;

    let states = state.names(g)[..size].to_vec();
    if let Some(k) = rows.iter().position(|row| !row.iter().all(|x| x.is_finite())) {
        return Err(refusal(format!("here: the rate of `{}` has no finite value or slope", states[k])));
    }
    let first_bend = 1 + size + inputs.len();
    for (k, input) in inputs.iter().filter(|input| input.bend.is_some()).enumerate() {
        if rows.iter().any(|row| row[first_bend + k] != 0.0) {
            return Err(refusal(format!(
                "by `{}`: the equations hold its rate too. Make it a first-order state, with its rate as the input",
                input.name
            )));
        }
    }
    Ok(StateSpace {
        states,
        inputs: inputs.iter().map(|input| input.name.clone()).collect(),
        state: components.iter().map(|component| point[component]).collect(),
        rates: rows.iter().map(|row| row[0]).collect(),
        a: rows.iter().map(|row| row[1..=size].to_vec()).collect(),
        b: rows.iter().map(|row| row[1 + size..first_bend].to_vec()).collect(),
    })
}

fn value_at(g: &Graph, e: Expr, point: &ExprMap<f64>) -> f64 {
    g.values_at(&[e], |symbol| point[&symbol])[0]
}

fn refuse_unsupported(OperatingPoint { problem, system, point, .. }: &OperatingPoint) -> Result<()> {
    let g = &*problem.graph;
    if !system.constraints.is_empty() {
        return Err(refusal(
            "a system with `constraints` or a quaternion into A and B, since its coordinates are not independent: \
             write it in as many coordinates as it has degrees of freedom",
        ));
    }
    if problem.events.iter().any(|event| event.role.holds_samples()) {
        return Err(refusal("a sampled controller: remove `controller.period`"));
    }
    for inequality in &system.inequalities {
        let terms = value_at(g, g.size_of_terms(inequality.gap, false), point);
        if value_at(g, inequality.gap, point) <= TOUCHING * terms {
            let name =
                inequality.number.map_or("a joint's limit".to_owned(), |k| format!("constraint {}", k + 1));
            return Err(refusal(format!("here: the state is on or beyond {name}")));
        }
    }
    let time = point[&system.state.time];
    for recording in &problem.recordings {
        let [first, last] = recording.span;
        if !(first..=last).contains(&time) {
            return Err(refusal(format!(
                "at t = {time}: the signal `{}` runs from {first} to {last}",
                recording.name
            )));
        }
    }
    Ok(())
}

/// The rates and their derivatives, with a mode for each switch, so that both sides of a boundary can be read on it.
struct Slopes<'a> {
    g: &'a Graph,
    variables: &'a [Expr],
    point: &'a ExprMap<f64>,
    switches: Vec<Switch>,
    symbols: Vec<Expr>,
    /// Gives the rates, and then their derivatives by each variable in turn.
    evaluator: Evaluator,
    rates: usize,
}

impl<'a> Slopes<'a> {
    fn new(g: &'a Graph, rates: &[Expr], variables: &'a [Expr], point: &'a ExprMap<f64>) -> Self {
        // In this system only the variables move, so switches of time alone get no mode.
        let state = State { first_order: variables.to_vec(), ..State::new(g, &[], &[]) };
        let ones = vec![g.number(1.0); variables.len()];
        let mut ode = Ode::new(System { rates: ones.clone(), ..System::empty(g, state) }, ones);
        let fixed = ExprMap::default();
        let mut freezer = Freezer::new(g, &ode, &fixed);
        let mut frozen: Vec<Expr> = rates.iter().map(|&rate| freezer.freeze(rate)).collect();
        freezer.finish(&mut ode, &mut frozen.iter_mut().collect::<Vec<_>>());

        let mut roots = frozen.clone();
        let partials = Partials::new(g, &frozen);
        for &variable in variables {
            roots.extend(partials.by(variable));
        }
        let symbols = g.symbols_in(&roots);
        let evaluator = Evaluator::new(g, &symbols, &roots);
        Self { g, variables, point, switches: ode.switches, symbols, evaluator, rates: rates.len() }
    }

    /// For each rate, its value and its derivatives. `side` gives each switch that is on a boundary 1 for the branch
    /// above, or -1. Those switches are returned too.
    fn on_sides(&mut self, side: impl Fn(usize) -> f64) -> (Vec<Vec<f64>>, Vec<usize>) {
        let g = self.g;
        let mut point = self.point.clone();
        let mut on_boundary = Vec::new();
        for (k, switch) in self.switches.iter().enumerate() {
            let argument = value_at(g, switch.argument(), &point);
            let (mode, is_on_boundary) = match switch.branching {
                Branching::Sign(_) => (argument.signum(), argument == 0.0),
                Branching::Floor(_) => (argument.floor(), argument.fract() == 0.0),
                Branching::Step(numbers, _) => {
                    let staircase = g.staircase(numbers);
                    (staircase.at(argument), staircase.knots[1..].contains(&argument))
                }
            };
            let mode = match switch.branching {
                _ if !is_on_boundary => mode,
                Branching::Sign(_) => side(k),
                Branching::Floor(_) | Branching::Step(..) => mode + side(k).min(0.0),
            };
            if is_on_boundary {
                on_boundary.push(k);
            }
            point.insert(switch.mode, mode);
            for &(symbol, value) in &switch.held {
                point.insert(symbol, value_at(g, value, &point));
            }
        }
        self.evaluator.evaluate(&self.symbols.iter().map(|symbol| point[symbol]).collect::<Vec<_>>());
        let row = |i: usize| {
            (0..=self.variables.len()).map(|j| self.evaluator.output(j * self.rates + i) + 0.0).collect()
        };
        ((0..self.rates).map(row).collect(), on_boundary)
    }

    /// The same rows, unless they depend on the side of a switch. So `v*abs(v)` passes at rest, and `sign(v)` does not.
    fn where_smooth(mut self) -> Result<Vec<Vec<f64>>> {
        let (rows, on_boundary) = self.on_sides(|_| 1.0);
        for others in [1.0, -1.0] {
            for &flipped in &on_boundary {
                let (beyond, _) = self.on_sides(|k| if k == flipped { -others } else { others });
                if !rows.iter().zip(&beyond).all(|(row, other)| agree(row, other)) {
                    return Err(self.refusal_at(flipped));
                }
            }
        }
        Ok(rows)
    }

    fn refusal_at(&self, switch: usize) -> Error {
        let argument = self.switches[switch].argument();
        let printer = Printer::new(self.g, &[argument], Notation::Text);
        let is_plain = printer.intermediates.is_empty()
            && self.g.symbols_in(&[argument]).iter().all(|symbol| self.point.contains_key(symbol));
        let place = if is_plain { format!(" in `{}`", printer.text(argument)) } else { String::new() };
        refusal(format!(
            "here: the equations have a jump or a kink{place}, as dry friction has at rest. \
             Choose a point beside it, or smooth it, as tanh(v/0.01) does sign(v)"
        ))
    }
}

/// Numbers that are not finite pass here, and are refused by name later.
fn agree(row: &[f64], other: &[f64]) -> bool {
    let largest = row.iter().fold(0.0, |largest, x| x.abs().max(largest));
    !row.iter().all(|x| x.is_finite())
        || row.iter().zip(other).all(|(a, b)| (a - b).abs() <= AGREEMENT * largest)
}
