//! Where the states that a search found lie on a plot.

use crate::expr::{Evaluator, Expr};
use crate::output::brief::Brief;
use crate::output::figure::extent;
use crate::output::{Finding, Findings};
use crate::problem::Problem;
use crate::report::Report;

pub const BREAK: (f64, f64) = (f64::NAN, f64::NAN);
/// A step along a curve is tested for a jump if it is longer than this share of the curve's extent.
const SUSPECT_STEP: f64 = 0.01;
const BISECTIONS: usize = 12;

/// What the overlays of one plot share.
pub struct Scene<'a> {
    pub findings: &'a Findings,
    pub brief: Brief<'a>,
    /// The plot's x and y.
    pub axes: [Expr; 2],
    /// The least and the greatest value of each own component in the plot's data. Empty if there is no data.
    pub extents: &'a [(f64, f64)],
}

/// A state, by its row in a table of states and its solution's row in a table of inputs.
#[derive(Clone, Copy)]
pub struct Row {
    pub state: usize,
    pub solution: usize,
}

/// Where a symbol's values come from.
enum Values {
    ByState(Vec<f64>),
    BySolution(Vec<f64>),
    Fixed(f64),
}

/// An angle that the plot reads. Searches give it within one turn, while the data counts whole turns.
struct Angle {
    /// Its position among the symbols.
    position: usize,
    period: f64,
    /// Where the data has it.
    low: f64,
    high: f64,
}

impl Angle {
    /// The whole turns that bring a value to the data.
    fn shift(&self, value: f64) -> f64 {
        if (self.low..=self.high).contains(&value) {
            return 0.0;
        }
        self.period * ((self.low.midpoint(self.high) - value) / self.period).round()
    }
}

/// Evaluates a plot's two expressions at rows of a search's tables.
pub struct Placer {
    evaluator: Evaluator,
    values: Vec<Values>,
    angles: Vec<Angle>,
}

impl Placer {
    /// `states` has a column for each own component, and `inputs` one for each input that differs between solutions.
    /// The error is the name of a symbol that neither has.
    pub fn new(scene: &Scene, states: &Finding, inputs: &Finding) -> Result<Self, String> {
        let Problem { graph: g, ensemble, ode, .. } = scene.brief.problem;
        let own = ode.own_components();
        let names = scene.brief.problem.state_names();
        let symbols = g.symbols_in(&scene.axes);
        let mut values = Vec::new();
        let mut angles = Vec::new();
        for (position, symbol) in symbols.iter().enumerate() {
            let name = g.name(*symbol).unwrap_or_default();
            let fixed = ensemble.fixed.get(symbol).or(ensemble.unshifted.get(symbol));
            if let Some(k) = own.iter().position(|component| component == symbol) {
                let column = states.numbers(&names[k]);
                if !column.iter().any(|value| value.is_finite()) {
                    return Err(name);
                }
                values.push(Values::ByState(column));
                let circle = scene.findings.get(Report::ANGLES).map(|angles| angles.numbers(&names[k]));
                if let Some(&[low, period]) = circle.as_deref() {
                    let (low, high) = scene.extents.get(k).copied().unwrap_or((low, low + period));
                    angles.push(Angle { position, period, low, high });
                }
            } else if inputs.header().contains(&name) {
                values.push(Values::BySolution(inputs.numbers(&name)));
            } else {
                values.push(Values::Fixed(fixed.and_then(|&value| g.value(value)).ok_or(name)?));
            }
        }
        Ok(Self { evaluator: Evaluator::new(g, &symbols, &scene.axes), values, angles })
    }

    pub fn reads_state(&self) -> bool {
        self.values.iter().any(|values| matches!(values, Values::ByState(_)))
    }

    fn values_at(&self, row: Row) -> Vec<f64> {
        let value = |values: &Values| match values {
            Values::ByState(column) => column.get(row.state).copied(),
            Values::BySolution(column) => column.get(row.solution).copied(),
            Values::Fixed(value) => Some(*value),
        };
        self.values.iter().map(|values| value(values).unwrap_or(f64::NAN)).collect()
    }

    fn evaluate(&mut self, values: &[f64]) -> (f64, f64) {
        if values.iter().any(|value| value.is_nan()) {
            return BREAK;
        }
        self.evaluator.evaluate(values);
        (self.evaluator.output(0), self.evaluator.output(1))
    }

    pub fn point(&mut self, row: Row) -> (f64, f64) {
        let mut values = self.values_at(row);
        for angle in &self.angles {
            values[angle.position] += angle.shift(values[angle.position]);
        }
        self.evaluate(&values)
    }

    /// The points of a continuous curve. A row of empty cells breaks it.
    pub fn curve(&mut self, rows: impl IntoIterator<Item = Row>) -> Vec<CurvePoint> {
        let mut states: Vec<Vec<f64>> = rows.into_iter().map(|row| self.values_at(row)).collect();
        for angle in &self.angles {
            unwrap(&mut states, angle);
        }
        let points: Vec<(f64, f64)> = states.iter().map(|values| self.evaluate(values)).collect();
        let widths = [extent(points.iter().map(|point| point.0)), extent(points.iter().map(|point| point.1))]
            .map(|range| range.map_or(0.0, |(low, high)| high - low).max(f64::MIN_POSITIVE));
        let mut curve = Vec::with_capacity(points.len());
        for (k, &at) in points.iter().enumerate() {
            let is_suspect = k > 0 && step(points[k - 1], at, widths) > SUSPECT_STEP;
            let follows_jump = is_suspect && self.jumps(&states[k - 1], &states[k], widths);
            curve.push(CurvePoint { at, follows_jump });
        }
        curve
    }

    /// Whether the expressions jump between two states, as `wrap` does at its seam: halving does not shorten such a step.
    fn jumps(&mut self, from: &[f64], to: &[f64], widths: [f64; 2]) -> bool {
        let mut states = [from.to_vec(), to.to_vec()];
        let mut points = [self.evaluate(from), self.evaluate(to)];
        let whole = step(points[0], points[1], widths);
        for _ in 0..BISECTIONS {
            let middle: Vec<f64> = states[0].iter().zip(&states[1]).map(|(a, &b)| a.midpoint(b)).collect();
            let point = self.evaluate(&middle);
            let replaced = usize::from(step(points[0], point, widths) > step(point, points[1], widths));
            states[replaced] = middle;
            points[replaced] = point;
        }
        step(points[0], points[1], widths) > whole / 4.0
    }
}

#[derive(Clone, Copy)]
pub struct CurvePoint {
    pub at: (f64, f64),
    /// Whether no line may join it to the point before.
    pub follows_jump: bool,
}

/// The points as a layer has them, with a break before the first and at each jump.
pub fn with_breaks(curve: &[CurvePoint]) -> Vec<(f64, f64)> {
    let mut points = vec![BREAK];
    for point in curve {
        if point.follows_jump {
            points.push(BREAK);
        }
        points.push(point.at);
    }
    points
}

fn step(from: (f64, f64), to: (f64, f64), widths: [f64; 2]) -> f64 {
    ((to.0 - from.0) / widths[0]).hypot((to.1 - from.1) / widths[1])
}

/// Makes an angle continuous along a curve, and then moves the whole curve to the data.
fn unwrap(states: &mut [Vec<f64>], angle: &Angle) {
    let mut values: Vec<&mut f64> =
        states.iter_mut().map(|state| &mut state[angle.position]).filter(|value| value.is_finite()).collect();
    for k in 1..values.len() {
        let turns = ((*values[k - 1] - *values[k]) / angle.period).round();
        *values[k] += angle.period * turns;
    }
    let Some((low, high)) = extent(values.iter().map(|value| **value)) else { return };
    let shift = angle.shift(low.midpoint(high));
    for value in values {
        *value += shift;
    }
}
