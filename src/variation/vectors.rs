//! Tangent vectors for the indicators of chaos: how they start, and how they are renormalised after each step.
//!
//! Vectors are scaled by powers of two, which is exact, and the powers are counted. So no sum of small logarithms is
//! ever rounded.

use std::f64::consts::LN_2;

use super::copies::{Component, add_component, add_copy};
use super::saltation::{InheritedDelay, add_jumps};
use crate::expr::{Binary, Expr, ExprMap, Graph, Unary};
use crate::ode::{CopyKind, MIN_SQUARE, Orthogonalisation, StateCopy, orthogonalise};
use crate::precision::Precision;
use crate::problem::Problem;

/// The part along a mode that no longer acts is doubled for as long as the vector shrinks. It stops here, where its
/// square is still a number in f32.
const MAX_MODE_PART: f64 = 1e18;

/// A vector of length 1 that one step leaves within this many rounding errors of zero has collapsed.
const COLLAPSED: f64 = 64.0;
/// A map's vector has collapsed if Gram-Schmidt leaves this many rounding errors of its own length.
const COLLAPSED_BY_MAP: f64 = 8.0;

/// Gram-Schmidt is written out while the pairs of vectors times their parts come to no more than this. Beyond it, a loop
/// takes a little longer to run and far less time to compile.
const MAX_WRITTEN_OUT: usize = 4096;

pub struct TangentVector {
    /// The position of its first component in the state.
    first: usize,
    /// The parts that make its length.
    pub symbols: Vec<Expr>,
    /// Its value after a step, before it is scaled. That ends with its parts along the user's modes and its inherited
    /// delay, if it has any, which are scaled and mixed with the vector but are no part of its length.
    pub unscaled: Vec<Expr>,
}

impl TangentVector {
    pub fn unscaled_square(&self, g: &Graph) -> Expr {
        g.dot(&self.unscaled[..self.symbols.len()], &self.unscaled)
    }
}

/// A power of two to take out of a vector.
pub struct Rescaling {
    pub exponent: Expr,
    /// `2^-exponent`
    pub factor: Expr,
}

impl Rescaling {
    /// For vectors with this squared length. The exponent is one of `levels`, which ascend, with either sign; or else 0.
    fn new(g: &Graph, square: Expr, levels: &[i32]) -> Self {
        let mut exponent = g.number(0.0);
        let mut factor = g.number(1.0);
        for level in levels.iter().flat_map(|&level| [-level, level]) {
            let bound = g.number(4f64.powi(level));
            let is_past = if level > 0 {
                g.binary(Binary::Less, bound, square)
            } else {
                g.binary(Binary::Less, square, bound)
            };
            exponent = g.select(is_past, g.number(level.into()), exponent);
            factor = g.select(is_past, g.number(2f64.powi(-level)), factor);
        }
        Self { exponent, factor }
    }
}

/// Whether a vector with this squared length has a direction. A `set` can leave it none.
pub fn has_direction(g: &Graph, square: Expr) -> Expr {
    g.binary(Binary::Less, g.number(MIN_SQUARE), square)
}

/// Gram-Schmidt without normalising. Only the first `dimension` parts of a vector enter inner products.
pub fn gram_schmidt(g: &Graph, vectors: Vec<Vec<Expr>>, dimension: usize) -> Vec<Vec<Expr>> {
    let numbers = |vector: &Vec<Expr>| vector.iter().map(|&part| g.value(part)).collect::<Option<Vec<f64>>>();
    // The graph would keep every number that is made on the way.
    if let Some(mut values) = vectors.iter().map(numbers).collect::<Option<Vec<_>>>() {
        orthogonalise(&mut values, dimension, |value| value);
        return values.iter().map(|vector| vector.iter().map(|&part| g.number(part)).collect()).collect();
    }
    let mut orthogonal: Vec<Vec<Expr>> = Vec::new();
    for mut vector in vectors {
        for earlier in &orthogonal {
            let square = g.dot(&earlier[..dimension], earlier);
            let inverse = g.select(has_direction(g, square), g.power(square, -1), g.number(0.0));
            let share = g.mul(g.dot(&vector[..dimension], earlier), inverse);
            vector = vector.iter().zip(earlier).map(|(&a, &b)| g.sub(a, g.mul(share, b))).collect();
        }
        orthogonal.push(vector);
    }
    orthogonal
}

/// The vector divided by the length of its first `dimension` parts.
pub fn normalised(g: &Graph, vector: &[Expr], dimension: usize) -> Vec<Expr> {
    let length = g.unary(Unary::Sqrt, g.dot(&vector[..dimension], vector));
    vector.iter().map(|&part| g.div(part, length)).collect()
}

/// Adds tangent vectors, and the components that count their rescalings, to a problem.
pub struct Tangents<'a> {
    pub problem: &'a mut Problem,
    pub g: &'a Graph,
    flow: ExprMap<Expr>,
    pub in_transient: Expr,
    /// How many of the own components a vector may point along: all but what a controller applies, and the user's modes.
    pub free: usize,
    random: fastrand::Rng,
}

impl<'a> Tangents<'a> {
    pub fn new(problem: &'a mut Problem, g: &'a Graph, in_transient: Expr, free: usize) -> Self {
        Self {
            flow: problem.ode.flow(g),
            problem,
            g,
            in_transient,
            free,
            random: fastrand::Rng::with_seed(1),
        }
    }

    /// The parts in a vector.
    pub fn parts(&self) -> usize {
        self.problem.ode.layout().own().len()
    }

    /// The parts that make a vector's length. A mode that was set long ago keeps its part while the others shrink, and
    /// would pass for an exponent of zero.
    pub fn dimension(&self) -> usize {
        self.parts() - self.problem.ode.system().state.user_modes.len()
    }

    /// The part of a vector that keeps to the constraints.
    fn projected(&self, vector: &[Expr]) -> Vec<Expr> {
        self.projected_with(vector, &ExprMap::default())
    }

    /// The same, for a vector along which the inputs change too.
    fn projected_with(&self, vector: &[Expr], input_changes: &ExprMap<Expr>) -> Vec<Expr> {
        let g = self.g;
        let ode = &self.problem.ode;
        let mut vector = vector.to_vec();
        let Some(projection) = ode.projection(g) else { return vector };
        let layout = ode.layout();
        for (parts, changes) in [
            (layout.coordinates(), &projection.shifts),
            (layout.velocities().start..layout.own().end, &projection.impulses),
        ] {
            let mut along = input_changes.clone();
            along.extend(ode.own_components().into_iter().zip(vector.iter().copied()));
            for (part, change) in vector[parts].iter_mut().zip(g.derivatives(changes, &along)) {
                *part = g.add(*part, change);
            }
        }
        vector
    }

    /// Projects a derivative's vector after each step. Off redundant constraints its error would grow whenever other rows
    /// are kept, and so exponentially.
    pub fn keep_on_constraints(&mut self, tangent: &StateCopy, input_changes: &ExprMap<Expr>) {
        let values = self.projected_with(&self.problem.ode.components_of(tangent), input_changes);
        self.problem.ode.renormalisation.extend((tangent.first..).zip(values));
    }

    /// A direction as it is just after a controller's sample: projected, and with the change that it makes in the controller's states.
    pub fn sampled(&self, vector: &[Expr]) -> Vec<Expr> {
        let mut vector = self.projected(vector);
        let along = self.problem.ode.own_components().into_iter().zip(vector.iter().copied()).collect();
        for event in self.problem.events.iter().filter(|event| event.role.holds_samples()) {
            for &(k, demand) in &event.set {
                if k < vector.len() {
                    vector[k] = self.g.derivative(demand, &along);
                }
            }
        }
        vector
    }

    pub fn at_start(&self, roots: &[Expr]) -> Vec<Expr> {
        self.problem.started(roots)
    }

    pub fn add_vector(&mut self, start: &[Expr]) -> TangentVector {
        let suffix = format!("tangent{}", self.problem.ode.copies.len() + 1);
        let kind = CopyKind::Tangent { input_changes: ExprMap::default() };
        let copy = add_copy(self.problem, &suffix, start, kind);
        let inherited = InheritedDelay::add(self.problem, &ExprMap::default());
        add_jumps(self.problem, &self.flow, &copy, inherited);
        let mut symbols = self.problem.ode.components_of(&copy);
        let mut unscaled = self.projected(&symbols);
        symbols.truncate(self.dimension());
        unscaled.extend(inherited.map(|delay| delay.value));
        TangentVector { first: copy.first, symbols, unscaled }
    }

    /// Adds vectors with orthonormal starts that are the same in every run, and special in no system.
    pub fn add_generic_vectors(&mut self, count: usize) -> Vec<TangentVector> {
        let g = self.g;
        let dimension = self.dimension();
        let mut drawn = Vec::new();
        for _ in 0..count {
            let mut parts = vec![g.number(0.0); self.parts()];
            for part in &mut parts[..self.free] {
                *part = g.number(self.random.f64() - 0.5);
            }
            drawn.push(self.at_start(&self.sampled(&parts)));
        }
        let orthogonal = gram_schmidt(g, drawn, dimension);
        let starts: Vec<Vec<Expr>> = orthogonal.iter().map(|start| normalised(g, start, dimension)).collect();
        starts.iter().map(|start| self.add_vector(start)).collect()
    }

    /// The vectors after a step and Gram-Schmidt. Only the renormalisation may use these expressions.
    pub fn orthogonalised(&mut self, vectors: &[TangentVector]) -> Vec<Vec<Expr>> {
        let g = self.g;
        let dimension = self.dimension();
        let vectors: Vec<Vec<Expr>> = vectors.iter().map(|vector| vector.unscaled.clone()).collect();
        let pairs = vectors.len() * vectors.len().saturating_sub(1) / 2;
        if pairs * dimension <= MAX_WRITTEN_OUT {
            return gram_schmidt(g, vectors, dimension);
        }
        let symbols = |vector: &Vec<Expr>| vector.iter().map(|_| g.symbol("orthogonal")).collect();
        let results: Vec<Vec<Expr>> = vectors.iter().map(symbols).collect();
        self.problem.ode.orthogonalisations.push(Orthogonalisation {
            vectors,
            dimension,
            results: results.concat(),
        });
        results
    }

    /// `orthogonal` is a vector after Gram-Schmidt. Sticking, lasting contact and a map's singular Jacobian leave some
    /// vectors only their rounding errors, whose growth would pass for an exponent. Such a vector is zero, or during
    /// the transient starts afresh.
    pub fn unless_collapsed(&mut self, vector: &TangentVector, orthogonal: Vec<Expr>) -> Vec<Expr> {
        let g = self.g;
        let precision = self.problem.solver.precision;
        let least = if self.problem.is_map() {
            let noise = (COLLAPSED_BY_MAP * precision.rounding()).powi(2);
            g.add(g.scale(noise, vector.unscaled_square(g)), g.number(precision.smallest()))
        } else if self.problem.ode.laws().is_empty() {
            return orthogonal;
        } else {
            let noise = (COLLAPSED * precision.rounding()).powi(2);
            g.scale(noise, g.binary(Binary::Max, vector.unscaled_square(g), g.number(1.0)))
        };
        let has_collapsed = g.less(g.dot(&orthogonal[..vector.symbols.len()], &orthogonal), least);
        let mut parts = Vec::new();
        for (k, part) in orthogonal.into_iter().enumerate() {
            let fresh = g.number(if k < self.free { self.random.f64() - 0.5 } else { 0.0 });
            parts.push(g.select(has_collapsed, g.select(self.in_transient, fresh, g.number(0.0)), part));
        }
        parts
    }

    /// Gives a vector these values after each step.
    pub fn renormalise(&mut self, vector: &TangentVector, values: impl IntoIterator<Item = Expr>) {
        let g = self.g;
        let mut values: Vec<Expr> = values.into_iter().collect();
        for value in &mut values[self.dimension()..self.parts()] {
            *value = g.binary(
                Binary::Min,
                g.binary(Binary::Max, *value, g.number(-MAX_MODE_PART)),
                g.number(MAX_MODE_PART),
            );
        }
        self.problem.ode.renormalisation.extend((vector.first..).zip(values));
    }

    /// For vectors with this squared length. One that lies wholly along the user's modes for a while keeps its scale.
    pub fn rescaling(&self, square: Expr) -> Rescaling {
        let g = self.g;
        // Step control keeps a flow's vectors from changing much in one step, but nothing does a map's.
        let levels: &[i32] = match self.problem.solver.precision {
            _ if !self.problem.is_map() => &[4, 16],
            Precision::F64 => &[4, 16, 32, 64, 128],
            Precision::F32 | Precision::F32x2 => &[4, 16, 32],
        };
        if self.dimension() == self.parts() {
            return Rescaling::new(g, square, levels);
        }
        Rescaling::new(g, g.select(g.is_nonzero(square), square, g.number(1.0)), levels)
    }

    /// A new component that is set to `in_transient` after each step of the transient, and is then left alone.
    pub fn add_held(&mut self, name: &str, start: Expr, in_transient: Expr) -> Component {
        let component = add_component(self.problem, name, start);
        self.update(component, in_transient, component.symbol);
        component
    }

    /// A new component that sums the exponents of the rescalings since the transient. Returns its symbol.
    pub fn add_doublings(&mut self, rescaling: &Rescaling) -> Expr {
        let zero = self.g.number(0.0);
        let doublings = add_component(self.problem, "doublings", zero);
        self.update(doublings, zero, self.g.add(doublings.symbol, rescaling.exponent));
        doublings.symbol
    }

    fn update(&mut self, component: Component, in_transient: Expr, afterwards: Expr) {
        let value = self.g.select(self.in_transient, in_transient, afterwards);
        if value != component.symbol {
            self.problem.ode.renormalisation.push((component.position, value));
        }
    }

    /// Rescales a vector after each step, and returns the logarithm of its growth since the transient.
    pub fn log_growth(&mut self, vector: &TangentVector, has_transient: bool) -> Expr {
        let g = self.g;
        let one = g.number(1.0);
        let square = vector.unscaled_square(g);
        let rescaling = self.rescaling(square);
        self.renormalise(vector, vector.unscaled.iter().map(|&part| g.mul(rescaling.factor, part)));
        let doublings = self.add_doublings(&rescaling);
        let first_square = if has_transient {
            self.add_held("first_square", one, g.mul(g.power(rescaling.factor, 2), square)).symbol
        } else {
            one
        };
        let whole = g.scale(LN_2, doublings);
        let ratio = g.div(g.dot(&vector.symbols, &vector.symbols), first_square);
        g.add(whole, g.scale(0.5, g.unary(Unary::Log, ratio)))
    }
}
