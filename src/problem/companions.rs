//! What rides along with the state without being listed in results: tangent vectors, a twin, and
//! the bookkeeping that turns them into columns.

use super::{Ends, Measure, Problem, Reduction, Status};
use crate::expr::{Evaluator, Expr, ExprMap};
use crate::sampling::Inputs;

/// A second copy of the system's components, from `first` on in the state.
#[derive(Clone, Debug)]
pub struct Companion {
    pub first: usize,
    /// For a tangent vector, how each input changes along it. `None` is a twin, which obeys the system itself.
    pub drive: Option<ExprMap<Expr>>,
}

/// How the host works out a measure, in f64, from where a trajectory ended.
#[derive(Clone, Debug)]
pub enum Finish {
    /// In the time, the state, the inputs and the measures' symbols: one for reaching the end, and
    /// then one for being stopped by each event.
    ByEnding(Vec<Expr>),
    /// `log` of a square matrix's largest singular value, plus the first, over the second.
    LargestStretch(Vec<Expr>, [Expr; 2]),
    /// A square matrix's spectral radius, times `exp` of this.
    SpectralRadius(Vec<Expr>, Expr),
}

#[derive(Clone, Debug, Default)]
pub struct Companions {
    /// How many components of the state are the system's own.
    pub own: usize,
    pub copies: Vec<Companion>,
    /// After each step, these components take these values, all evaluated before any is assigned.
    pub upkeep: Vec<(usize, Expr)>,
    /// By the position of the measure.
    pub finishes: Vec<(usize, Finish)>,
    /// The symbol by which a finish knows a measure's result.
    pub results: Vec<(usize, Expr)>,
}

impl Problem {
    pub fn own_components(&self) -> Vec<Expr> {
        self.system.state.components()[..self.companions.own].to_vec()
    }

    /// Adds a component to the state, and returns its position and its symbol. It stands still until given a rate.
    pub fn add_component(&mut self, name: &str, start: Expr) -> (usize, Expr) {
        let symbol = self.graph.symbol(name);
        self.system.state.first_order.push(symbol);
        self.system.rates.push(self.graph.number(0.0));
        self.starts.push(self.ensemble.precompute(&self.graph, &format!("{name}_start"), start));
        (self.starts.len() - 1, symbol)
    }

    pub fn set_rate(&mut self, component: usize, rate: Expr) {
        self.system.rates[component - 2 * self.system.state.coordinates.len()] = rate;
    }

    /// How each own component and each input changes along a tangent vector.
    pub fn along(&self, companion: &Companion) -> ExprMap<Expr> {
        let pairs =
            self.own_components().into_iter().zip(self.system.state.components().split_off(companion.first));
        pairs.chain(companion.drive.clone().unwrap_or_default()).collect()
    }

    /// The first-order rates, with the companions' made from these accelerations and own rates.
    pub fn with_companion_rates(&self, accelerations: &[Expr], rates: &[Expr]) -> Vec<Expr> {
        let (g, n, mut rates) = (&*self.graph, accelerations.len(), rates.to_vec());
        let own = [&self.system.state.velocities[..], accelerations, &rates[..self.companions.own - 2 * n]]
            .concat();
        for copy in &self.companions.copies {
            let made = if copy.drive.is_some() {
                g.derivatives(&own, &self.along(copy))
            } else {
                g.substitute_all(&own, &self.along(copy))
            };
            rates[copy.first - 2 * n..][..own.len()].copy_from_slice(&made);
        }
        rates
    }

    /// Adds a column that the host works out.
    pub fn add_finished(&mut self, name: String, finish: Finish, after: Option<Expr>) {
        self.companions.finishes.push((self.measures.len(), finish));
        self.measures.push(Measure { after, ..Measure::new(name, Reduction::End, self.graph.number(0.0)) });
    }

    /// Fills in those columns.
    pub fn finish(&self, inputs: &Inputs, ends: &mut Ends) {
        let (state, results) = (&self.system.state, &self.companions.results);
        let symbols = [
            vec![state.time],
            state.components(),
            self.ensemble.symbols(),
            results.iter().map(|&(_, s)| s).collect(),
        ]
        .concat();
        for (k, finish) in &self.companions.finishes {
            let roots = match finish {
                Finish::ByEnding(values) => values.clone(),
                Finish::LargestStretch(matrix, more) => [&matrix[..], more].concat(),
                Finish::SpectralRadius(matrix, scale) => [&matrix[..], &[*scale]].concat(),
            };
            let mut evaluator = Evaluator::new(
                &self.graph,
                &symbols,
                &self.graph.substitute_all(&roots, &self.ensemble.fixed),
            );
            let value = |row: usize| {
                let columns = [&ends.time]
                    .into_iter()
                    .chain(&ends.state)
                    .chain(&inputs.columns)
                    .chain(results.iter().map(|&(k, _)| &ends.measures[k]));
                evaluator.evaluate(&columns.map(|column| column[row]).collect::<Vec<_>>());
                let value = finish.value(&evaluator.outputs().collect::<Vec<_>>(), ends.stopped_by[row]);
                value
                    .filter(|value| value.is_finite() && ends.status[row] != Status::Infeasible)
                    .unwrap_or(f64::NAN)
            };
            ends.measures[*k] = (0..inputs.len()).map(value).collect();
        }
    }
}

impl Finish {
    fn value(&self, outputs: &[f64], stopped_by: Option<u32>) -> Option<f64> {
        let square = |entries: usize| {
            let is_finite = outputs.iter().all(|entry| entry.is_finite());
            is_finite.then(|| {
                nalgebra::DMatrix::from_column_slice(entries.isqrt(), entries.isqrt(), &outputs[..entries])
            })
        };
        match self {
            Finish::ByEnding(_) => {
                Some(outputs[stopped_by.map_or(0, |event| event as usize + 1).min(outputs.len() - 1)])
            }
            Finish::LargestStretch(matrix, _) => {
                let largest =
                    square(matrix.len())?.try_svd(false, false, f64::EPSILON, 10_000)?.singular_values.max();
                Some((largest.ln() + outputs[matrix.len()]) / outputs[matrix.len() + 1])
            }
            Finish::SpectralRadius(matrix, _) => {
                let sizes = crate::mechanics::eigenvalues(&square(matrix.len())?)?
                    .0
                    .into_iter()
                    .map(|z| z.norm_sqr().sqrt());
                Some(sizes.fold(0.0, f64::max) * outputs[matrix.len()].exp())
            }
        }
    }
}
