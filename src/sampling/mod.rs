//! A trajectory's index goes in; its inputs come out, in f64.

mod axis;

pub use axis::{Axis, Spacing};

use crate::expr::{Evaluator, Expr, ExprMap, Graph};

/// Indices must be exact in f64, and a larger run would not end in a lifetime.
pub const MOST_TRAJECTORIES: u64 = 1_000_000_000_000;

#[derive(Clone, Debug)]
pub enum Source {
    /// The position of an axis in [`Ensemble::axes`].
    Axis(usize),
    /// An expression in the symbols of the axes.
    Derived(Expr),
}

/// A parameter or starting value that differs between trajectories.
#[derive(Clone, Debug)]
pub struct Varied {
    pub name: String,
    pub symbol: Expr,
    pub source: Source,
}

#[derive(Clone, Debug, Default)]
pub struct Ensemble {
    /// The last varies fastest.
    pub axes: Vec<Axis>,
    pub varied: Vec<Varied>,
    /// The number that each other input's symbol stands for.
    pub fixed: ExprMap<Expr>,
}

/// The varied inputs of some trajectories: one column for each of [`Ensemble::varied`].
#[derive(Clone, Debug)]
pub struct Inputs {
    pub indices: Vec<u64>,
    pub columns: Vec<Vec<f64>>,
}

impl Inputs {
    pub fn len(&self) -> usize {
        self.indices.len()
    }

    pub fn row(&self, row: usize) -> Vec<f64> {
        self.columns.iter().map(|column| column[row]).collect()
    }
}

impl Ensemble {
    pub fn trajectories(&self) -> u64 {
        self.axes.iter().map(Axis::points).product()
    }

    pub fn symbols(&self) -> Vec<Expr> {
        self.varied.iter().map(|input| input.symbol).collect()
    }

    /// How far apart in index two neighbours along an axis are.
    pub fn stride(&self, axis: usize) -> u64 {
        self.axes[axis + 1..].iter().map(Axis::points).product()
    }

    /// `e` with the fixed inputs folded in.
    pub fn fold(&self, g: &Graph, e: Expr) -> Expr {
        g.substitute(e, &self.fixed)
    }

    pub fn inputs(&self, g: &Graph, indices: Vec<u64>) -> Inputs {
        let along = |input: &Varied| {
            let Source::Axis(k) = input.source else { return vec![0.0; indices.len()] };
            let (axis, stride, points) = (&self.axes[k], self.stride(k), self.axes[k].points());
            indices.iter().map(|index| axis.value(index / stride % points)).collect()
        };
        let mut inputs = Inputs { columns: self.varied.iter().map(along).collect(), indices };
        for (k, input) in self.varied.iter().enumerate() {
            if let Source::Derived(e) = input.source {
                inputs.columns[k] = self.evaluate(g, e, &inputs);
            }
        }
        inputs
    }

    /// An expression of the inputs, for each trajectory.
    pub fn evaluate(&self, g: &Graph, e: Expr, inputs: &Inputs) -> Vec<f64> {
        let (e, symbols) = (self.fold(g, e), self.symbols());
        if let Some(value) = g.value(e) {
            return vec![value; inputs.len()];
        }
        if let Some(k) = symbols.iter().position(|&symbol| symbol == e) {
            return inputs.columns[k].clone();
        }
        let mut evaluator = Evaluator::new(g, &symbols, &[e]);
        let mut row = vec![0.0; symbols.len()];
        let value = |i: usize| {
            row.iter_mut().zip(&inputs.columns).for_each(|(cell, column)| *cell = column[i]);
            evaluator.evaluate(&row);
            evaluator.output(0)
        };
        (0..inputs.len()).map(value).collect()
    }

    /// Each varied input's value at some trajectory away from the ends and the centre of the grid.
    pub fn typical(&self, g: &Graph) -> ExprMap<f64> {
        let offset = |k: usize| self.axes[k].points() * 5 / 8 * self.stride(k);
        let inputs = self.inputs(g, vec![(0..self.axes.len()).map(offset).sum()]);
        self.symbols().into_iter().zip(inputs.row(0)).collect()
    }

    /// One trajectory for each combination of the axes that `roots` depend on.
    pub fn representatives(&self, g: &Graph, roots: &[Expr]) -> impl Iterator<Item = u64> + use<> {
        let mut used = g.symbols_in(roots);
        for input in &self.varied {
            if let (Source::Derived(e), true) = (&input.source, used.contains(&input.symbol)) {
                used.extend(g.symbols_in(&[*e]));
            }
        }
        let axis = |input: &Varied| match input.source {
            Source::Axis(k) if used.contains(&input.symbol) => Some((self.axes[k].points(), self.stride(k))),
            _ => None,
        };
        let axes: Vec<(u64, u64)> = self.varied.iter().filter_map(axis).collect();
        (0..axes.iter().map(|(points, _)| points).product()).map(move |number: u64| {
            let place = |(rest, index), &(points, stride)| (rest / points, index + rest % points * stride);
            axes.iter().fold((number, 0), place).1
        })
    }

    /// Up to `count` indices in ascending order, spread over the whole grid.
    pub fn spread(&self, count: usize) -> Vec<u64> {
        let (total, count) = (self.trajectories(), count as u64);
        if total <= count {
            return (0..total).collect();
        }
        // One from each equal share. The golden ratio keeps them out of a single grid column.
        let pick = |k: u64| {
            let (first, end) = (k * total / count, (k + 1) * total / count);
            first + (((k + 1) as f64 * 0.618_033_988_749_895).fract() * (end - first) as f64) as u64
        };
        (0..count).map(pick).collect()
    }
}
