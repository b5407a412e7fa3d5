//! Indicators of chaos and of stability: Lyapunov exponents, MEGNO, SALI, GALI, FTLE and the Floquet radius.

use std::f64::consts::LN_2;

use super::vectors::{TangentVector, Tangents, gram_schmidt, has_direction, normalised};
use crate::expr::{Binary, Expr, ExprMap, Unary};
use crate::problem::{HostFormula, Problem};

#[derive(Default)]
pub struct Chaos {
    pub lyapunov: usize,
    pub sali: bool,
    pub gali: Option<usize>,
    pub megno: bool,
    pub ftle: bool,
    pub floquet: bool,
    /// The end of the transient.
    pub after: Option<Expr>,
    /// How many of the own components a tangent vector may point along: all but what a controller applies, and the user's modes.
    pub free: usize,
    /// The value that each state of a sampled controller's memory has before the first sample changes it.
    pub before_first_sample: ExprMap<Expr>,
}

pub fn add_chaos(problem: &mut Problem, chaos: &Chaos) {
    let g = &*problem.graph.clone();
    let time = problem.ode.time();
    let start = problem.solver.start;
    let direction = problem.direction();
    let tolerance = problem.time_tolerance(time);
    let in_transient = match chaos.after {
        Some(after) => g.binary(Binary::LessEqual, g.mul(direction, g.sub(time, after)), tolerance),
        None => g.number(0.0),
    };
    let mut tangents = Tangents::new(problem, g, in_transient, chaos.free);
    let counted_from = match chaos.after {
        Some(_) => tangents.add_held("counted_from", start, time).symbol,
        None => start,
    };
    let duration = g.unary(Unary::Abs, g.sub(time, counted_from));
    let mut indicators = Indicators { tangents, chaos, duration };
    indicators.add_exponents();
    indicators.add_alignment_indices();
    if chaos.ftle || chaos.floquet {
        indicators.add_flow_jacobian();
    }
}

struct Indicators<'a> {
    tangents: Tangents<'a>,
    chaos: &'a Chaos,
    /// The time since the transient.
    duration: Expr,
}

impl Indicators<'_> {
    /// A trajectory that ends inside the transient has an empty cell.
    fn add_column(&mut self, name: &str, value: Expr) {
        let g = self.tangents.g;
        let value = g.select(self.tangents.in_transient, g.number(f64::NAN), value);
        self.add_formula(name, HostFormula::ByEnding(vec![value]));
    }

    fn add_formula(&mut self, name: &str, formula: HostFormula) {
        self.tangents.problem.add_host_column(name.to_owned(), formula, self.chaos.after);
    }

    /// The Lyapunov spectrum by Benettin's method, and MEGNO from its first vector.
    fn add_exponents(&mut self) {
        let g = self.tangents.g;
        let chaos = self.chaos;
        let mut vectors = self.tangents.add_generic_vectors(chaos.lyapunov.max(chaos.megno.into()));
        let orthogonal = self.tangents.orthogonalised(&vectors);
        let mut growths = Vec::new();
        for (vector, value) in vectors.iter_mut().zip(orthogonal) {
            vector.unscaled = self.tangents.unless_collapsed(vector, value);
            growths.push(self.tangents.log_growth(vector, chaos.after.is_some()));
        }
        let mut exponents: Vec<Expr> =
            growths[..chaos.lyapunov].iter().map(|&growth| g.div(growth, self.duration)).collect();
        // A selection sort, largest first.
        for k in 0..exponents.len() {
            for j in k + 1..exponents.len() {
                let larger = g.binary(Binary::Max, exponents[k], exponents[j]);
                exponents[j] = g.binary(Binary::Min, exponents[k], exponents[j]);
                exponents[k] = larger;
            }
            self.add_column(&format!("lyapunov_{}", k + 1), exponents[k]);
        }
        if chaos.megno {
            self.add_megno(&vectors[0], growths[0]);
        }
    }

    /// By parts, MEGNO is twice the logarithmic growth less its mean so far (Cincotta and Simó, 2000).
    fn add_megno(&mut self, vector: &TangentVector, log_growth: Expr) {
        let g = self.tangents.g;
        let zero = g.number(0.0);
        let growth_integral = self.tangents.add_held("growth_integral", zero, zero);
        let megno_integral = self.tangents.add_held("megno_integral", zero, zero);
        let survives = has_direction(g, g.dot(&vector.symbols, &vector.symbols));
        let growth = g.select(survives, log_growth, zero);

        let problem = &mut *self.tangents.problem;
        let has_begun = g.binary(Binary::Less, problem.time_tolerance(problem.solver.until), self.duration);
        let mean = g.select(has_begun, g.div(growth_integral.symbol, self.duration), g.scale(0.5, growth));
        let direction = problem.direction();
        let mut growth_rate = g.mul(direction, growth);
        let mut megno_rate = g.mul(direction, g.scale(2.0, g.sub(growth, mean)));
        let mut total = megno_integral.symbol;
        if problem.is_map() {
            // The integrals are sums, and MEGNO's includes the last iterate.
            growth_rate = g.add(growth_integral.symbol, growth_rate);
            megno_rate = g.add(megno_integral.symbol, megno_rate);
            total = megno_rate;
        }
        problem.ode.set_rate(growth_integral.position, growth_rate);
        problem.ode.set_rate(megno_integral.position, megno_rate);
        let megno = g.div(total, self.duration);
        self.add_column("megno", g.select(survives, megno, g.number(f64::NAN)));
    }

    /// SALI and GALI. Their vectors are kept orthonormal during the transient, and are then left to align.
    fn add_alignment_indices(&mut self) {
        let g = self.tangents.g;
        let chaos = self.chaos;
        let dimension = self.tangents.dimension();
        let vectors =
            self.tangents.add_generic_vectors(chaos.gali.unwrap_or(0).max(2 * usize::from(chaos.sali)));
        for (vector, mut orthogonal) in vectors.iter().zip(self.tangents.orthogonalised(&vectors)) {
            if self.tangents.problem.is_map() {
                orthogonal = self.tangents.unless_collapsed(vector, orthogonal);
            }
            let factor = self.tangents.rescaling(vector.unscaled_square(g)).factor;
            let survives = has_direction(g, g.dot(&orthogonal[..dimension], &orthogonal));
            let is_renewed = g.binary(Binary::And, self.tangents.in_transient, survives);
            let parts = vector.unscaled.iter().zip(normalised(g, &orthogonal, dimension));
            let values = parts.map(|(&part, renewed)| g.select(is_renewed, renewed, g.mul(factor, part)));
            self.tangents.renormalise(vector, values);
        }
        let units: Vec<Vec<Expr>> =
            vectors.iter().map(|vector| normalised(g, &vector.symbols, dimension)).collect();
        let length = |vector: &[Expr]| g.unary(Unary::Sqrt, g.dot(vector, vector));
        if chaos.sali {
            let combined = |op: Binary| -> Vec<Expr> {
                units[0].iter().zip(&units[1]).map(|(&a, &b)| g.binary(op, a, b)).collect()
            };
            let sum = length(&combined(Binary::Add));
            let difference = length(&combined(Binary::Sub));
            self.add_column("sali", g.binary(Binary::Min, sum, difference));
        }
        if let Some(count) = chaos.gali {
            let mut volume = g.number(1.0);
            for side in gram_schmidt(g, units[..count].to_vec(), dimension) {
                // A vector that has vanished is 0/0, and the volume is then 0.
                volume = g.mul(volume, g.binary(Binary::Max, length(&side), g.number(0.0)));
            }
            self.add_column("gali", volume);
        }
    }

    /// The Jacobian of the flow since the transient, with one scale for all its columns, for FTLE and Floquet.
    fn add_flow_jacobian(&mut self) {
        let g = self.tangents.g;
        let tangents = &mut self.tangents;
        let mut axes = Vec::new();
        for j in 0..tangents.free {
            let axis: Vec<Expr> = (0..tangents.parts()).map(|k| g.number(f64::from(k == j))).collect();
            axes.push(tangents.sampled(&axis));
        }
        let first =
            |axis: &Vec<Expr>| tangents.at_start(&g.substitute_all(axis, &self.chaos.before_first_sample));
        let starts: Vec<Vec<Expr>> = axes.iter().map(first).collect();
        let columns: Vec<TangentVector> = starts.iter().map(|start| tangents.add_vector(start)).collect();
        let rescaling = tangents.rescaling(g.sum(columns.iter().map(|column| column.unscaled_square(g))));
        let in_transient = tangents.in_transient;
        for (column, mut axis) in columns.iter().zip(axes) {
            // The inherited delay, if there is one, starts over too.
            axis.push(g.number(0.0));
            let parts = column.unscaled.iter().zip(axis);
            let values =
                parts.map(|(&part, reset)| g.select(in_transient, reset, g.mul(rescaling.factor, part)));
            tangents.renormalise(column, values);
        }
        let doublings = tangents.add_doublings(&rescaling);
        let log_scale = g.select(in_transient, g.number(f64::NAN), g.scale(LN_2, doublings));
        let matrix: Vec<Expr> =
            columns.iter().flat_map(|column| column.symbols[..tangents.free].to_vec()).collect();
        if self.chaos.ftle {
            self.add_formula(
                "ftle",
                HostFormula::Ftle { matrix: matrix.clone(), log_scale, duration: self.duration },
            );
        }
        if self.chaos.floquet {
            self.add_formula("floquet_radius", HostFormula::SpectralRadius { matrix, log_scale });
        }
    }
}
