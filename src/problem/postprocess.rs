//! Columns that the host works out, in f64, from where a trajectory ended: exponents and derivatives.

use std::collections::BTreeMap;

use nalgebra::linalg::balancing::balance_parlett_reinsch;
use nalgebra::{Complex, DMatrix};

use super::{ColumnFormula, Ends, Measure, Problem, Reduction, Status, Stepping};
use crate::expr::{Evaluator, Expr};
use crate::mechanics::{MAX_SPLIT, eigenvalues, monodromy_eigenvalues};
use crate::sampling::Inputs;

/// The expressions are in the time, the state, the inputs and the symbols of measures. Matrices are square, and go
/// column by column.
#[derive(Clone, Debug)]
pub enum HostFormula {
    /// One expression for reaching the end, and then one for being stopped by each event.
    ByEnding(Vec<Expr>),
    /// `(ln(largest singular value) + log_scale) / duration`
    Ftle { matrix: Vec<Expr>, log_scale: Expr, duration: Expr },
    /// `spectral radius * exp(log_scale)`
    SpectralRadius { matrix: Vec<Expr>, log_scale: Expr },
}

#[derive(Clone, Debug, Default)]
pub struct Postprocessing {
    /// Each formula, after the position of the measure that it fills in.
    pub formulas: Vec<(usize, HostFormula)>,
    /// The positions of the measures that formulas read, each with the symbol for its result.
    pub measure_symbols: Vec<(usize, Expr)>,
    /// The positions of the measures that are the final state's derivatives, input by input.
    pub state_derivatives: Vec<usize>,
    /// The same as `formulas` for the measures that are made from other columns. Each comes after those that it uses.
    pub column_formulas: Vec<(usize, ColumnFormula)>,
    /// Where each such measure is in that list.
    pub(super) formula_positions: BTreeMap<usize, usize>,
}

impl Postprocessing {
    /// Whether the host has no column to fill in.
    pub fn is_empty(&self) -> bool {
        self.formulas.is_empty() && self.column_formulas.is_empty()
    }
}

impl Problem {
    pub fn add_host_column(&mut self, name: String, formula: HostFormula, after: Option<Expr>) {
        self.keep_last_modes(&formula.expressions());
        self.postprocessing.formulas.push((self.measures.len(), formula));
        self.measures.push(Measure { after, ..Measure::new(name, Reduction::End, self.graph.number(0.0)) });
    }

    /// Lets the host evaluate `roots` at the end. At a stop on a switch's boundary, the state alone does not tell which
    /// branch the trajectory was on.
    pub fn keep_last_modes(&mut self, roots: &[Expr]) {
        let used = self.graph.symbols_in(roots);
        for mode in self.ode.modes().into_iter().filter(|mode| used.contains(mode)) {
            if self.postprocessing.measure_symbols.iter().all(|&(_, symbol)| symbol != mode) {
                self.postprocessing.measure_symbols.push((self.measures.len(), mode));
                self.measures.push(Measure {
                    is_shown: false,
                    ..Measure::new("last_mode".to_owned(), Reduction::End, mode)
                });
            }
        }
    }

    /// A symbol by which a host formula can read a measure's result.
    pub fn add_measure_symbol(&mut self, measure: usize) -> Expr {
        let symbol = self.graph.symbol("result");
        self.postprocessing.measure_symbols.push((measure, symbol));
        symbol
    }

    /// What the host's formulas can read: the time, the state, the inputs and the symbols of measures.
    pub fn end_symbols(&self) -> Vec<Expr> {
        let mut symbols = [vec![self.ode.time()], self.ode.components(), self.ensemble.symbols()].concat();
        symbols.extend(self.postprocessing.measure_symbols.iter().map(|&(_, symbol)| symbol));
        symbols
    }

    /// The values of [`Self::end_symbols`].
    pub fn end_columns<'a>(&self, inputs: &'a Inputs, ends: &'a Ends) -> Vec<&'a [f64]> {
        let measures = self.postprocessing.measure_symbols.iter().map(|&(k, _)| &ends.measures[k]);
        let columns = [&ends.time].into_iter().chain(&ends.state).chain(&inputs.columns).chain(measures);
        columns.map(Vec::as_slice).collect()
    }

    /// About how large a relative error rounding and the tolerance leave in tangent vectors, after this many steps.
    fn accuracy(&self, steps: f64) -> f64 {
        let rounding = self.solver.precision.rounding() * steps.sqrt();
        match self.solver.stepping {
            Stepping::Fixed { .. } => 10.0 * rounding,
            Stepping::Adaptive { rtol, .. } => 10.0 * rounding.max(rtol),
        }
    }

    /// Fills in the host's columns.
    pub fn postprocess(&self, inputs: &Inputs, ends: &mut Ends) {
        let symbols = self.end_symbols();
        for (measure, formula) in &self.postprocessing.formulas {
            let roots = self.graph.substitute_all(&formula.expressions(), &self.ensemble.fixed);
            let mut evaluator = Evaluator::new(&self.graph, &symbols, &roots);
            let columns = self.end_columns(inputs, ends);

            let mut results = Vec::with_capacity(inputs.len());
            for row in 0..inputs.len() {
                evaluator.evaluate(&columns.iter().map(|column| column[row]).collect::<Vec<_>>());
                let values: Vec<f64> = evaluator.outputs().collect();
                results.push(
                    match formula.result(&values, ends.stopped_by[row], self.accuracy(ends.steps[row])) {
                        Some(result) if result.is_finite() && ends.status[row] != Status::Infeasible => {
                            result
                        }
                        _ => f64::NAN,
                    },
                );
            }
            ends.measures[*measure] = results;
        }
        for (measure, formula) in &self.postprocessing.column_formulas {
            ends.measures[*measure] = self.evaluate_formula(formula, inputs, ends);
        }
    }
}

/// `None` unless every entry is finite.
fn square_matrix(entries: &[f64]) -> Option<DMatrix<f64>> {
    let size = entries.len().isqrt();
    entries.iter().all(|entry| entry.is_finite()).then(|| DMatrix::from_column_slice(size, size, entries))
}

/// The spectral radius of a multiple of a matrix. One that only the matrix's error has put above 1 is 1, so that a neutral
/// motion does not read as unstable.
fn floquet_radius(mut matrix: DMatrix<f64>, scale: f64, accuracy: f64) -> Option<f64> {
    let largest = |values: &[Complex<f64>]| values.iter().map(|z| z.norm_sqr().sqrt()).fold(0.0, f64::max);
    let radius = largest(&eigenvalues(&matrix)?.0) * scale;
    if !(1.0..=1.0 + MAX_SPLIT).contains(&radius) {
        return Some(radius);
    }
    balance_parlett_reinsch(&mut matrix);
    matrix *= scale;
    let excess = largest(&monodromy_eigenvalues(&matrix, accuracy)?) - 1.0;
    Some(if excess <= accuracy * matrix.amax().max(1.0) { 1.0 } else { radius })
}

impl HostFormula {
    fn expressions(&self) -> Vec<Expr> {
        match self {
            HostFormula::ByEnding(endings) => endings.clone(),
            HostFormula::Ftle { matrix, log_scale, duration } => {
                [matrix, &[*log_scale, *duration][..]].concat()
            }
            HostFormula::SpectralRadius { matrix, log_scale } => [matrix, &[*log_scale][..]].concat(),
        }
    }

    /// `values` are those of [`Self::expressions`].
    fn result(&self, values: &[f64], stopped_by: Option<u32>, accuracy: f64) -> Option<f64> {
        match self {
            HostFormula::ByEnding(_) => {
                let ending = stopped_by.map_or(0, |event| event as usize + 1);
                Some(values[ending.min(values.len() - 1)])
            }
            HostFormula::Ftle { .. } => {
                let [entries @ .., log_scale, duration] = values else { return None };
                let decomposition = square_matrix(entries)?.try_svd(false, false, f64::EPSILON, 10_000)?;
                let stretch = decomposition.singular_values.max();
                duration.is_finite().then(|| (stretch.ln() + log_scale) / duration)
            }
            HostFormula::SpectralRadius { .. } => {
                let [entries @ .., log_scale] = values else { return None };
                log_scale.is_finite().then_some(())?;
                floquet_radius(square_matrix(entries)?, log_scale.exp(), accuracy)
            }
        }
    }
}
