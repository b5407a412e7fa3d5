//! What a derivation says of an iterated map: the map, its Jacobian, and a fixed point with its multipliers.

use nalgebra::{Complex, DMatrix};
use serde_json::{Map, Value, json};

use super::formulas::{mode_names, shown_system};
use super::outline::{Line, Section, Side, figure, point_taken};
use crate::expr::{Expr, Partials, latex_name};
use crate::mechanics::{System, eigenvalues};
use crate::problem::Problem;

/// A modulus this near 1 is on the unit circle. A repeated multiplier splits by about the square root of rounding.
const ON_CIRCLE: f64 = 1e-7;

pub struct FixedPoint {
    state: Vec<f64>,
    /// Row by row.
    jacobian: Vec<Vec<f64>>,
    /// In falling modulus.
    multipliers: Vec<Complex<f64>>,
}

fn modulus(z: &Complex<f64>) -> f64 {
    z.re.hypot(z.im)
}

/// Row by row.
fn jacobian(problem: &Problem, system: &System) -> Vec<Vec<Expr>> {
    let g = &*problem.graph;
    let partials = Partials::new(g, &system.rates);
    let columns: Vec<Vec<Expr>> = system.state.first_order.iter().map(|&x| partials.by(x)).collect();
    (0..columns.len()).map(|i| columns.iter().map(|column| column[i]).collect()).collect()
}

impl FixedPoint {
    /// The one nearest the first trajectory's start.
    pub fn find(problem: &Problem) -> Result<Self, &'static str> {
        let g = &*problem.graph;
        let map = shown_system(problem).with(g, &problem.ensemble.fixed);
        if !map.rates.iter().all(|&next| map.ignores(g, next, map.state.time)) {
            return Err("the map depends on t, so it has no fixed point: set the drive to 0");
        }
        // The fixed points of f are the equilibria of the flow x' = f(x) - x.
        let mut flow = map.clone();
        flow.state.is_iterated = false;
        for (rate, &x) in flow.rates.iter_mut().zip(&map.state.first_order) {
            *rate = g.sub(*rate, x);
        }
        let mut point = problem.at_start(0);
        let state = flow.linearize(g, &point).map_err(|_| "no fixed point was found near the start")?.state;
        point.extend(map.state.first_order.iter().copied().zip(state.iter().copied()));
        let entries = g.values_at(&jacobian(problem, &map).concat(), |symbol| point[&symbol]);
        let matrix = DMatrix::from_row_slice(state.len(), state.len(), &entries);
        let (found, _) = eigenvalues(&matrix).ok_or("the eigenvalues did not converge")?;
        let mut multipliers: Vec<Complex<f64>> = found.to_vec();
        multipliers.sort_by(|a, b| modulus(b).total_cmp(&modulus(a)).then(b.im.total_cmp(&a.im)));
        Ok(Self { jacobian: entries.chunks(state.len()).map(<[f64]>::to_vec).collect(), state, multipliers })
    }

    /// As JSON names it, and in words.
    fn stability(&self) -> (&'static str, &'static str) {
        match modulus(&self.multipliers[0]) - 1.0 {
            excess if excess > ON_CIRCLE => {
                ("unstable", "Unstable: a multiplier is outside the unit circle.")
            }
            excess if excess < -ON_CIRCLE => {
                ("asymptotic", "Stable: every multiplier is inside the unit circle.")
            }
            _ => (
                "neutral",
                "Neutral at first order: a multiplier is on the unit circle, and none is outside.",
            ),
        }
    }

    pub fn sections(&self, problem: &Problem) -> Vec<Section> {
        let place: Vec<String> = problem
            .state_names()
            .iter()
            .zip(&self.state)
            .map(|(name, &x)| format!("{name} = {}", figure(x)))
            .collect();
        let mut notes = Vec::from_iter(point_taken(problem).map(|point| format!("For {point}.")));
        notes.extend([place.join(", "), self.stability().1.to_owned()]);
        let mut multipliers = Vec::new();
        for (z, number) in self.multipliers.iter().zip(1..) {
            let mut line = format!("{number}: {}", figure(z.re));
            if z.im != 0.0 {
                let sign = if z.im < 0.0 { '-' } else { '+' };
                line += &format!(" {sign} {}i, of modulus {}", figure(z.im.abs()), figure(modulus(z)));
            }
            multipliers.push(Line::Note(line));
        }
        vec![
            ("Fixed point nearest the start", notes.into_iter().map(Line::Note).collect()),
            ("Multipliers", multipliers),
        ]
    }

    pub fn to_json(&self, problem: &Problem) -> Value {
        let state = problem.state_names().into_iter().zip(self.state.iter().map(|&x| json!(x)));
        json!({
            "fixed_point": state.collect::<Map<_, _>>(),
            "stability": self.stability().0,
            "multipliers": self.multipliers.iter().map(|z| json!({ "re": z.re, "im": z.im })).collect::<Vec<_>>(),
            "jacobian": self.jacobian,
        })
    }
}

pub fn sections(problem: &Problem) -> Vec<Section> {
    let g = &*problem.graph;
    let system = shown_system(problem);
    let mut map = vec![Line::Note("Each right side is taken at iteration t.".to_owned())];
    for (name, next) in system.state.names(g).iter().zip(g.as_typed(&system.rates)) {
        let left = Side::Label(format!("{name}(t + 1)"), format!("{}(t + 1)", latex_name(name)));
        map.push(Line::Equation(None, left, Side::Formula(next)));
    }
    if !problem.noise.is_empty() {
        let names: Vec<String> =
            problem.noise.sources.iter().filter_map(|source| g.name(source.symbol)).collect();
        map.push(Line::Note(format!("A new standard normal number in each iteration: {}", names.join(", "))));
    }
    let modes = mode_names(problem);
    if !modes.is_empty() {
        map.push(Line::Note(format!("Constant between events: {}", modes.join(", "))));
    }
    let typed = System { rates: g.as_typed(&system.rates), ..system };
    let matrix = Line::Matrix { name: "J", rows: jacobian(problem, &typed), is_symmetric: false };
    vec![("Map", map), ("Jacobian", vec![matrix])]
}
