//! The size of the terms that an expression is summed from. A value far below that is rounding noise, in any units.

use crate::expr::{Binary, Evaluator, Expr, ExprMap, Jitter, Node, Unary};
use crate::problem::Problem;

/// Some expressions of the time, the state, the inputs and the measures' results, in that order.
#[derive(Clone)]
pub struct Terms {
    /// Its outputs are all the nodes.
    evaluator: Evaluator,
    /// Each node, with the positions of its operands. A symbol's is its position in a point.
    nodes: Vec<(Node, [usize; 3])>,
    roots: Vec<usize>,
    values: Vec<f64>,
    sizes: Vec<f64>,
    /// Only for the rates, if a stiff method steps them.
    damping: Option<Box<Damping>>,
}

/// How strongly each own component pulls itself back.
#[derive(Clone)]
struct Damping {
    /// For each, the derivative of its rate by itself; and then by its coordinate, if it is a velocity.
    derivatives: Terms,
    /// The first component of the system, and of each tangent vector and twin.
    firsts: Vec<usize>,
}

impl Terms {
    pub fn new(problem: &Problem, roots: &[Expr]) -> Self {
        let g = &*problem.graph;
        let roots = g.substitute_all(roots, &problem.ode.modes_from_state(g));
        let roots = g.substitute_all(&roots, &problem.ensemble.fixed);
        let mut symbols =
            [vec![problem.ode.time()], problem.ode.components(), problem.ensemble.symbols()].concat();
        symbols.extend(problem.postprocessing.measure_symbols.iter().map(|&(_, symbol)| symbol));
        let places: ExprMap<usize> = symbols.iter().copied().zip(0..).collect();
        let reachable = g.reachable(&roots);
        let exprs: Vec<Expr> = reachable.iter().map(|&(e, _)| e).collect();
        let positions: ExprMap<usize> = exprs.iter().copied().zip(0..).collect();
        let mut nodes = Vec::new();
        for (e, node) in reachable {
            let mut operands = [places.get(&e).copied().unwrap_or(0); 3];
            for (position, operand) in operands.iter_mut().zip(node.operands()) {
                *position = positions[&operand];
            }
            nodes.push((node, operands));
        }
        Self {
            evaluator: Evaluator::new(g, &symbols, &exprs),
            roots: roots.iter().map(|root| positions[root]).collect(),
            values: Vec::new(),
            sizes: vec![0.0; nodes.len()],
            nodes,
            damping: None,
        }
    }

    /// For the expressions of [`rates`].
    pub fn of_rates(problem: &Problem, rates: &[Expr]) -> Self {
        let mut terms = Self::new(problem, rates);
        if !problem.solver.method.is_stiff() {
            return terms;
        }
        let g = &*problem.graph;
        let velocities = problem.ode.layout().velocities();
        let components = problem.ode.own_components();
        let mut derivatives = Vec::new();
        for (k, &component) in components.iter().enumerate() {
            let coordinate = velocities.contains(&k).then(|| components[k - velocities.start]);
            derivatives.push(g.partial(rates[k], component));
            derivatives.push(coordinate.map_or(g.number(0.0), |coordinate| g.partial(rates[k], coordinate)));
        }
        let firsts = [0].into_iter().chain(problem.ode.copies.iter().map(|copy| copy.first)).collect();
        terms.damping = Some(Box::new(Damping { derivatives: Self::new(problem, &derivatives), firsts }));
        terms
    }

    /// For each rate, the time for which its terms act in a step of this length. That is the whole step, but a stiff
    /// method's step may outlast the time in which a component relaxes.
    pub fn acting_times(&mut self, point: &[f64], step: f64) -> Vec<f64> {
        let mut times = vec![step; self.len()];
        let Some(damping) = &mut self.damping else { return times };
        for (k, derivatives) in damping.derivatives.values(point).chunks(2).enumerate() {
            let relaxations = step * (derivatives[0].abs() + step * derivatives[1].abs());
            if relaxations.is_finite() {
                for first in &damping.firsts {
                    times[first + k] = step / relaxations.max(1.0);
                }
            }
        }
        times
    }

    /// Each expression's value.
    pub fn values(&mut self, point: &[f64]) -> Vec<f64> {
        self.evaluator.evaluate(point);
        self.latest().collect()
    }

    /// Each expression's value in the latest evaluation.
    pub fn latest(&self) -> impl Iterator<Item = f64> {
        self.roots.iter().map(|&root| self.evaluator.output(root))
    }

    pub fn len(&self) -> usize {
        self.roots.len()
    }

    /// Each expression's largest term, or 0 if that is not finite. `noise_levels` has, for each component of the state
    /// that is itself only noise, the size of its terms.
    pub fn sizes(&mut self, point: &[f64], noise_levels: &[f64]) -> Vec<f64> {
        self.evaluator.evaluate(point);
        self.values.clear();
        self.values.extend(self.evaluator.outputs());
        for (i, &(node, [a, b, c])) in self.nodes.iter().enumerate() {
            let value = |position: usize| self.values[position].abs();
            let size = |position: usize| self.sizes[position];
            let inherited = match node {
                Node::Symbol(_) => noise_levels.get(a.wrapping_sub(1)).copied().unwrap_or(0.0),
                Node::Unary(Unary::Neg | Unary::Abs, _) => size(a),
                Node::Unary(Unary::Sqrt, _) if value(i) > 0.0 => size(a) / value(i),
                Node::Unary(
                    Unary::Sin
                    | Unary::Cos
                    | Unary::Tan
                    | Unary::Tanh
                    | Unary::Atan
                    | Unary::Asinh
                    | Unary::Erf
                    | Unary::Bessel(_)
                    | Unary::Log,
                    _,
                ) => size(a).min(1.0),
                Node::Binary(Binary::Add | Binary::Sub | Binary::Hypot, ..) => size(a).max(size(b)),
                Node::Binary(Binary::Min | Binary::Max, ..) => {
                    size(if self.values[i] == self.values[a] { a } else { b })
                }
                Node::Binary(Binary::Mul, ..) => (size(a) * value(b)).max(value(a) * size(b)),
                Node::Binary(Binary::Div, ..) => size(a) / value(b),
                Node::Power(_, n) => size(a) * value(a).powi(n - 1),
                Node::Select(..) => size(if value(a) != 0.0 { b } else { c }),
                _ => 0.0,
            };
            self.sizes[i] = inherited.max(value(i));
        }
        self.roots
            .iter()
            .map(|&root| self.sizes[root])
            .map(|size| if size.is_finite() { size } else { 0.0 })
            .collect()
    }

    /// The largest magnitude that the latest evaluation passed through.
    pub fn largest_intermediate(&self) -> f64 {
        self.evaluator.largest_intermediate()
    }

    /// From now on, every result loses this much of its magnitude, as it can where small numbers are flushed to zero.
    pub fn flush(&mut self, smallest: f64) {
        self.evaluator.jitter(|| Jitter { relative: 0.0, absolute: -smallest });
    }
}

/// The rate of each component, and then each integrand. Each switch takes its branch from the state.
pub fn rates(problem: &Problem) -> Vec<Expr> {
    let g = &*problem.graph;
    let ode = problem.ode.with(g, &problem.ensemble.fixed);
    let motion = ode.motion(g);
    let mut rates = [
        &ode.system().state.velocities[..],
        &motion.accelerations,
        &motion.first_order_rates(ode.first_order_rates()),
    ]
    .concat();
    if problem.is_map() {
        // The change in one iteration.
        for (next, component) in rates.iter_mut().zip(ode.components()) {
            *next = g.sub(*next, component);
        }
    }
    let integrals = problem.measures.iter().filter(|measure| measure.reduction.is_integral());
    rates.extend(integrals.map(|measure| problem.fold(measure.expr)));
    let rates = g.substitute_all(&rates, &problem.ode.modes_from_state(g));
    g.substitute_all(&rates, &problem.ensemble.fixed)
}

/// What [`Terms`] evaluates at. `measures` has each measure's result, or is empty.
pub fn point(problem: &Problem, time: f64, state: &[f64], inputs: &[f64], measures: &[f64]) -> Vec<f64> {
    let mut point = [&[time], state, inputs].concat();
    for &(k, _) in &problem.postprocessing.measure_symbols {
        point.push(measures.get(k).copied().unwrap_or(0.0));
    }
    point
}
