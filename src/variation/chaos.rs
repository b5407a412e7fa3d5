//! Indicators of chaos and of stability.
//!
//! After each step, tangent vectors are scaled by powers of two, which is exact, and the powers are
//! counted. So no sum of small logarithms is ever rounded.

use std::f64::consts::LN_2;

use super::impacts::{Lag, pass_through};
use super::{add_copy, blur, flow, projection, symbols};
use crate::expr::{Binary, Expr, ExprMap, Graph, Unary};
use crate::problem::{Finish, Problem};

#[derive(Default)]
pub struct Chaos {
    pub lyapunov: usize,
    pub sali: bool,
    pub gali: Option<usize>,
    pub megno: bool,
    pub ftle: bool,
    pub floquet: bool,
    pub after: Option<Expr>,
    /// The own components that a tangent may point along: all but what a controller holds.
    pub free: usize,
}

/// A tangent vector: where it is in the state, its symbols, and its value when the upkeep is done.
/// That ends with its [`Lag`], if it has one, which is scaled and mixed with it but is no part of its length.
struct Vector {
    first: usize,
    parts: Vec<Expr>,
    tended: Vec<Expr>,
}

struct Builder<'a> {
    problem: &'a mut Problem,
    g: &'a Graph,
    flow: ExprMap<Expr>,
    /// Whether the transient is still on.
    is_early: Expr,
    random: fastrand::Rng,
    free: usize,
}

fn log(g: &Graph, e: Expr) -> Expr {
    g.unary(Unary::Log, e)
}

/// Whether a vector with this squared length has a direction. A `set` can leave it none.
fn has_direction(g: &Graph, square: Expr) -> Expr {
    g.binary(Binary::Less, g.number(1e-36), square)
}

/// Gram and Schmidt's process on the first `own` parts, without normalising.
fn apart(g: &Graph, vectors: Vec<Vec<Expr>>, own: usize) -> Vec<Vec<Expr>> {
    vectors.into_iter().fold(Vec::new(), |mut done: Vec<Vec<Expr>>, vector| {
        done.push(done.iter().fold(vector, |rest, earlier| {
            let square = g.dot(&earlier[..own], earlier);
            let inverse = g.select(has_direction(g, square), g.power(square, -1), g.number(0.0));
            let share = g.mul(g.dot(&rest[..own], earlier), inverse);
            rest.iter().zip(earlier).map(|(&a, &b)| g.sub(a, g.mul(share, b))).collect()
        }));
        done
    })
}

fn unit(g: &Graph, vector: &[Expr], own: usize) -> Vec<Expr> {
    vector.iter().map(|&part| g.div(part, g.unary(Unary::Sqrt, g.dot(&vector[..own], vector)))).collect()
}

impl Vector {
    fn tended_square(&self, g: &Graph) -> Expr {
        g.dot(&self.tended[..self.parts.len()], &self.tended)
    }
}

impl Builder<'_> {
    /// The part of a vector that keeps to the constraints.
    fn confined(&self, vector: &[Expr]) -> Vec<Expr> {
        let (g, system, own) = (self.g, &self.problem.system, self.problem.own_components());
        let mut vector = vector.to_vec();
        let Some(projection) = projection(self.problem) else { return vector };
        for (first, changes) in [(0, &projection.shifts), (system.forces.len(), &projection.impulses)] {
            let changes = g.derivatives(changes, &own.iter().copied().zip(vector.iter().copied()).collect());
            vector[first..].iter_mut().zip(changes).for_each(|(part, change)| *part = g.add(*part, change));
        }
        vector
    }

    /// A direction as a sample leaves it: confined, and with what a controller holds in answer to it.
    fn sampled(&self, vector: &[Expr]) -> Vec<Expr> {
        let mut vector = self.confined(vector);
        let along = self.problem.own_components().into_iter().zip(vector.iter().copied()).collect();
        for &(k, demand) in
            self.problem.events.iter().filter(|event| event.is_built_in).flat_map(|event| &event.set)
        {
            if (self.free..vector.len()).contains(&k) {
                vector[k] = self.g.derivative(demand, &along);
            }
        }
        vector
    }

    fn at_start(&self, roots: &[Expr]) -> Vec<Expr> {
        let (problem, time) = (&*self.problem, self.problem.system.state.time);
        let start = problem
            .own_components()
            .into_iter()
            .zip(problem.starts.iter().copied())
            .chain([(time, problem.solver.start)]);
        self.g.substitute_all(roots, &start.collect())
    }

    fn vector(&mut self, start: &[Expr]) -> Vector {
        let suffix = format!("tangent{}", self.problem.companions.copies.len() + 1);
        let companion = add_copy(self.problem, &suffix, start, Some(ExprMap::default()));
        let lag = Lag::add(self.problem);
        pass_through(self.problem, &self.flow, &companion, lag);
        let parts = symbols(self.problem, &companion);
        let tended = self.confined(&parts).into_iter().chain(lag.map(|lag| lag.delay)).collect();
        Vector { first: companion.first, tended, parts }
    }

    /// Orthonormal starts that are the same in every run, and special in no system.
    fn generic_starts(&mut self, count: usize) -> Vec<Vec<Expr>> {
        let mut drawn = Vec::new();
        for _ in 0..count {
            let parts = (0..self.problem.companions.own)
                .map(|k| if k < self.free { self.random.f64() - 0.5 } else { 0.0 });
            let parts: Vec<Expr> = parts.map(|value| self.g.number(value)).collect();
            drawn.push(self.at_start(&self.sampled(&parts)));
        }
        let own = self.problem.companions.own;
        apart(self.g, drawn, own).iter().map(|vector| unit(self.g, vector, own)).collect()
    }

    /// The power of two to take out of vectors with this squared length, and its inverse's value.
    fn excess(&self, square: Expr) -> [Expr; 2] {
        let g = self.g;
        [-4, 4, -16, 16].into_iter().fold([g.number(0.0), g.number(1.0)], |[power, factor], level: i32| {
            let bound = g.number(4f64.powi(level));
            let is_past = if level > 0 {
                g.binary(Binary::Less, bound, square)
            } else {
                g.binary(Binary::Less, square, bound)
            };
            [
                g.select(is_past, g.number(level.into()), power),
                g.select(is_past, g.number(2f64.powi(-level)), factor),
            ]
        })
    }

    fn tend(&mut self, vector: &Vector, values: impl IntoIterator<Item = Expr>) {
        self.problem.companions.upkeep.extend((vector.first..).zip(values));
    }

    /// A new component that is `later` of itself after each step, or `early` during the transient.
    fn ledger(
        &mut self,
        name: &str,
        start: Expr,
        early: Expr,
        later: impl Fn(Expr) -> Expr,
    ) -> (usize, Expr) {
        let (k, symbol) = self.problem.add_component(name, start);
        let value = self.g.select(self.is_early, early, later(symbol));
        self.problem.companions.upkeep.extend((value != symbol).then_some((k, value)));
        (k, symbol)
    }

    /// Scales a vector after each step, and returns the logarithm of its growth since the transient.
    fn measured(&mut self, vector: &Vector, has_transient: bool) -> Expr {
        let (g, zero, square) = (self.g, self.g.number(0.0), vector.tended_square(self.g));
        let [power, factor] = self.excess(square);
        self.tend(vector, vector.tended.iter().map(|&part| g.mul(factor, part)));
        let (_, doublings) = self.ledger("doublings", zero, zero, |count| g.add(count, power));
        let first = match has_transient {
            true => {
                self.ledger("first_square", g.number(1.0), g.mul(g.power(factor, 2), square), |kept| kept).1
            }
            false => g.number(1.0),
        };
        g.add(
            g.scale(LN_2, doublings),
            g.scale(0.5, log(g, g.div(g.dot(&vector.parts, &vector.parts), first))),
        )
    }
}

pub fn add_chaos(problem: &mut Problem, chaos: &Chaos) {
    let graph = problem.graph.clone();
    let (g, solver, time, own) =
        (&*graph, problem.solver.clone(), problem.system.state.time, problem.companions.own);
    let (zero, abs, direction) =
        (g.number(0.0), |e| g.unary(Unary::Abs, e), g.unary(Unary::Sign, g.sub(solver.until, solver.start)));
    let blur = blur(problem);
    let is_early = chaos
        .after
        .map_or(zero, |after| g.binary(Binary::LessEqual, g.mul(direction, g.sub(time, after)), blur));
    let mut b = Builder {
        flow: flow(problem),
        problem,
        g,
        is_early,
        random: fastrand::Rng::with_seed(1),
        free: chaos.free,
    };
    let begun =
        chaos.after.map_or(solver.start, |_| b.ledger("counted_from", solver.start, time, |kept| kept).1);
    let span = abs(g.sub(time, begun));
    // Ending inside the transient leaves nothing to report.
    let column = |b: &mut Builder, name: String, value: Expr| {
        b.problem.add_finished(
            name,
            Finish::ByEnding(vec![g.select(is_early, g.number(f64::NAN), value)]),
            chaos.after,
        );
    };

    let starts = b.generic_starts(chaos.lyapunov.max(chaos.megno.into()));
    let mut vectors: Vec<Vector> = starts.iter().map(|start| b.vector(start)).collect();
    let separated = apart(g, vectors.iter().map(|vector| vector.tended.clone()).collect(), own);
    vectors.iter_mut().zip(separated).for_each(|(vector, tended)| vector.tended = tended);
    let growths: Vec<Expr> = vectors.iter().map(|vector| b.measured(vector, chaos.after.is_some())).collect();
    let mut exponents: Vec<Expr> =
        growths[..chaos.lyapunov].iter().map(|&growth| g.div(growth, span)).collect();
    for k in 0..exponents.len() {
        for j in k + 1..exponents.len() {
            (exponents[k], exponents[j]) = (
                g.binary(Binary::Max, exponents[k], exponents[j]),
                g.binary(Binary::Min, exponents[k], exponents[j]),
            );
        }
        column(&mut b, format!("lyapunov_{}", k + 1), exponents[k]);
    }
    if chaos.megno {
        // By parts, MEGNO is twice the growth less its mean so far (Cincotta and Simó, 2000).
        let [(first, area), (second, total)] =
            ["growth_integral", "megno_integral"].map(|name| b.ledger(name, zero, zero, |kept| kept));
        let survives = has_direction(g, g.dot(&vectors[0].parts, &vectors[0].parts));
        let growth = g.select(survives, growths[0], zero);
        let mean = g.select(g.binary(Binary::Less, blur, span), g.div(area, span), g.scale(0.5, growth));
        b.problem.set_rate(first, g.mul(direction, growth));
        b.problem.set_rate(second, g.mul(direction, g.scale(2.0, g.sub(growth, mean))));
        column(&mut b, "megno".to_owned(), g.select(survives, g.div(total, span), g.number(f64::NAN)));
    }

    let starts = b.generic_starts(chaos.gali.unwrap_or(0).max(2 * usize::from(chaos.sali)));
    let aligned: Vec<Vector> = starts.iter().map(|start| b.vector(start)).collect();
    let renewed = apart(g, aligned.iter().map(|vector| vector.tended.clone()).collect(), own);
    for (vector, renewed) in aligned.iter().zip(renewed) {
        let [_, factor] = b.excess(vector.tended_square(g));
        let is_renewed = g.binary(Binary::And, is_early, has_direction(g, g.dot(&renewed[..own], &renewed)));
        b.tend(
            vector,
            vector
                .tended
                .iter()
                .zip(unit(g, &renewed, own))
                .map(|(&part, fresh)| g.select(is_renewed, fresh, g.mul(factor, part))),
        );
    }
    let units: Vec<Vec<Expr>> = aligned.iter().map(|vector| unit(g, &vector.parts, own)).collect();
    let length = |vector: &Vec<Expr>| g.unary(Unary::Sqrt, g.dot(vector, vector));
    if chaos.sali {
        let [plus, minus] = [Binary::Add, Binary::Sub]
            .map(|op| length(&(0..own).map(|k| g.binary(op, units[0][k], units[1][k])).collect()));
        column(&mut b, "sali".to_owned(), g.binary(Binary::Min, plus, minus));
    }
    if let Some(count) = chaos.gali {
        // A vector that has vanished is 0/0, and the volume is then 0.
        let sides = apart(g, units[..count].to_vec(), own);
        column(
            &mut b,
            "gali".to_owned(),
            sides
                .iter()
                .fold(g.number(1.0), |volume, side| g.mul(volume, g.binary(Binary::Max, length(side), zero))),
        );
    }

    if chaos.ftle || chaos.floquet {
        let axes: Vec<Vec<Expr>> = (0..chaos.free)
            .map(|j| b.sampled(&(0..own).map(|k| g.number(f64::from(k == j))).collect::<Vec<_>>()))
            .collect();
        let starts: Vec<Vec<Expr>> = axes.iter().map(|axis| b.at_start(axis)).collect();
        let columns: Vec<Vector> = starts.iter().map(|start| b.vector(start)).collect();
        let [power, factor] = b.excess(g.sum(columns.iter().map(|column| column.tended_square(g))));
        for (column, axis) in columns.iter().zip(&axes) {
            b.tend(
                column,
                column
                    .tended
                    .iter()
                    .zip(axis.iter().chain([&zero]))
                    .map(|(&part, &fresh)| g.select(is_early, fresh, g.mul(factor, part))),
            );
        }
        let scale = g.select(
            is_early,
            g.number(f64::NAN),
            g.scale(LN_2, b.ledger("doublings", zero, zero, |count| g.add(count, power)).1),
        );
        let matrix: Vec<Expr> =
            columns.iter().flat_map(|column| column.parts[..chaos.free].to_vec()).collect();
        if chaos.ftle {
            b.problem.add_finished(
                "ftle".to_owned(),
                Finish::LargestStretch(matrix.clone(), [scale, span]),
                chaos.after,
            );
        }
        if chaos.floquet {
            b.problem.add_finished(
                "floquet_radius".to_owned(),
                Finish::SpectralRadius(matrix, scale),
                chaos.after,
            );
        }
    }
}
