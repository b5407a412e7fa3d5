//! A trajectory's index goes in; its inputs come out, in f64.

mod axis;
mod carry;
mod design;
mod normal;
mod random;
mod scores;
mod span;
mod start_slopes;

pub use axis::{Axis, Spacing};
pub use carry::Carry;
pub use design::{Design, Sampler};
pub use random::{Distribution, Shape};
pub use scores::{Found, Points};
pub use span::{Indices, Span};
pub use start_slopes::StartSlopes;

use std::sync::Arc;

use crate::blocks;
use crate::expr::{Evaluator, Expr, ExprMap, Graph, Unary};
use random::Stream;

/// Indices must be exact in f64, and a larger run would not end in a lifetime.
pub const MAX_TRAJECTORIES: u64 = 1_000_000_000_000;

#[derive(Clone, Debug)]
pub enum Source {
    /// The position of an axis in [`Ensemble::axes`].
    Axis(usize),
    /// The position of a column in [`Ensemble::table`].
    Column(usize),
    Draw(Distribution),
    /// An expression in the symbols of the axes and the draws.
    Derived(Expr),
    /// Zero. It is added to an input that is differentiated by, so that all that follows from that does too.
    Shift,
    /// The start of a state component along a [`Carry`]. It is `first`, an expression like a derived one, where nothing is
    /// carried over. The starts' derivatives by each input in turn count as further components.
    Carried {
        component: usize,
        first: Expr,
    },
    /// The number of the point along an axis.
    Point(usize),
}

/// A parameter or starting value that differs between trajectories.
#[derive(Clone, Debug)]
pub struct Varied {
    pub name: String,
    pub symbol: Expr,
    pub source: Source,
    /// Whether results list it. Those that do come first.
    pub is_shown: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Ensemble {
    /// The last varies fastest.
    pub axes: Vec<Axis>,
    /// Columns of equal length. Their rows vary faster than the axes.
    pub table: Arc<Vec<Vec<f64>>>,
    /// The draws for each point of the grid and row of the table, which vary faster still.
    pub samples: Option<u64>,
    pub seed: u64,
    pub design: Design,
    /// What stands in place of the draws, in the replay of a trajectory that a search found.
    pub found: Option<Arc<Found>>,
    pub carry: Option<Carry>,
    /// Along a carry, for each input that is differentiated by.
    pub start_slopes: Vec<StartSlopes>,
    pub varied: Vec<Varied>,
    /// The number that each other input's symbol stands for.
    pub fixed: ExprMap<Expr>,
    /// The same for those that only a shift keeps from being fixed.
    pub unshifted: ExprMap<Expr>,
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

    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        Self {
            indices: self.indices[rows.clone()].to_vec(),
            columns: self.columns.iter().map(|column| column[rows.clone()].to_vec()).collect(),
        }
    }

    pub fn row(&self, row: usize) -> Vec<f64> {
        self.columns.iter().map(|column| column[row]).collect()
    }
}

impl Ensemble {
    pub fn trajectories(&self) -> u64 {
        self.axes.iter().map(Axis::points).chain([self.table_rows(), self.draws()]).product()
    }

    pub fn symbols(&self) -> Vec<Expr> {
        self.varied.iter().map(|input| input.symbol).collect()
    }

    /// How far apart in index two neighbours along an axis are.
    pub fn stride(&self, axis: usize) -> u64 {
        self.axes[axis + 1..].iter().map(Axis::points).chain([self.table_rows(), self.draws()]).product()
    }

    pub fn span_of_axis(&self, axis: usize) -> Span {
        Span { stride: self.stride(axis), period: self.axes[axis].points() }
    }

    pub fn span_of_samples(&self) -> Span {
        Span { stride: self.design.rows(), period: self.samples.unwrap_or(1) }
    }

    fn span_of_table(&self) -> Span {
        Span { stride: self.draws(), period: self.table_rows() }
    }

    /// The digits of an index that these expressions depend on.
    pub fn span(&self, g: &Graph, roots: &[Expr]) -> Span {
        let used = g.symbols_in(roots);
        let span = |input: &Varied| match input.source {
            Source::Axis(k) | Source::Point(k) => self.span_of_axis(k),
            Source::Carried { .. } => Span { stride: 1, period: self.trajectories() },
            Source::Column(_) => self.span_of_table(),
            Source::Draw(_) => Span { stride: 1, period: self.draws() },
            Source::Derived(e) => self.span(g, &[e]),
            Source::Shift => Span::NONE,
        };
        self.varied.iter().filter(|input| used.contains(&input.symbol)).map(span).fold(Span::NONE, Span::hull)
    }

    pub fn table_rows(&self) -> u64 {
        self.table.first().map_or(1, |column| column.len() as u64)
    }

    /// The trajectories for each point of the grid and row of the table.
    pub fn draws(&self) -> u64 {
        self.samples.unwrap_or(1) * self.design.rows()
    }

    pub fn sample(&self, index: u64) -> u64 {
        self.found.as_ref().map_or(index % self.draws() / self.design.rows(), |found| found.sample)
    }

    pub fn samples_of<T: Copy + Default>(&self, indices: &[u64], convert: impl Fn(u64) -> T) -> Vec<T> {
        match &self.found {
            Some(found) => vec![convert(found.sample); indices.len()],
            None => self.span_of_samples().map(indices, convert),
        }
    }

    pub fn has_dependent_rows(&self) -> bool {
        self.design.rows() > 2
    }

    /// The other rows of a sample share inputs with these, and only serve Sobol indices.
    pub fn is_independent(&self, index: u64) -> bool {
        !self.has_dependent_rows() || index % self.design.rows() < 2
    }

    /// Whether the independent trajectories are all draws from one distribution.
    pub fn is_one_population(&self) -> bool {
        self.samples.is_some() && self.draws() == self.trajectories()
    }

    /// `e` with the fixed inputs folded in.
    pub fn fold(&self, g: &Graph, e: Expr) -> Expr {
        g.substitute(e, &self.fixed)
    }

    /// Along a [`Carry`], the starts are those of `[initial]` unless the true ones are known. `Engine::rows` finds them.
    pub fn inputs(&self, g: &Graph, indices: Vec<u64>) -> Inputs {
        let mut columns: Vec<Vec<f64>> = self.varied.iter().map(|_| vec![0.0; indices.len()]).collect();
        blocks::fill(columns.iter_mut().map(Vec::as_mut_slice), |rows, block| {
            self.fill_independent(&indices[rows.clone()], block);
            self.fill_carried(g, &indices[rows.clone()], block);
            self.fill_derived(g, block, rows.len());
        });
        Inputs { indices, columns }
    }

    fn fill_independent(&self, indices: &[u64], columns: &mut [&mut [f64]]) {
        let mut samples = Vec::new();
        let mut rows = Vec::new();
        if self.varied.iter().any(|input| matches!(input.source, Source::Draw(_))) {
            samples = self.samples_of(indices, |sample| sample);
            rows = Span { stride: 1, period: self.design.rows() }.map(indices, |row| row);
        }
        let shares = self.design.shares(self.seed, self.samples.unwrap_or(1), &samples, &rows);
        let found = self.found.as_ref().map_or(&[][..], |found| &found.draws);
        for (input, column) in self.varied.iter().zip(&mut *columns) {
            if let Source::Draw(_) = input.source
                && let Some(&(_, value)) = found.iter().find(|(name, _)| *name == input.name)
            {
                column.fill(value);
                continue;
            }
            match input.source {
                Source::Axis(k) => self.axes[k].write(self.span_of_axis(k), indices, column),
                Source::Column(k) => {
                    self.span_of_table().write(indices, column, |row| self.table[k][row as usize])
                }
                Source::Draw(distribution) => match self.design.names.binary_search(&input.name) {
                    Ok(k) => distribution.quantiles(&shares[k], column),
                    // A sensor's seed.
                    Err(_) => {
                        let stream = Stream::new(self.seed, &input.name);
                        let streams = [stream, stream.branch(0)];
                        for ((value, &sample), &row) in column.iter_mut().zip(&samples).zip(&rows) {
                            *value = streams[usize::from(row == 1)].uniform(sample);
                        }
                    }
                },
                Source::Point(k) => self.span_of_axis(k).write(indices, column, |point| point as f64),
                Source::Derived(_) | Source::Shift | Source::Carried { .. } => {}
            }
        }
    }

    fn fill_derived(&self, g: &Graph, columns: &mut [&mut [f64]], count: usize) {
        let (positions, roots): (Vec<usize>, Vec<Expr>) = self.derived().unzip();
        let derived = self.evaluate_over(g, &roots, columns, count);
        for (k, column) in positions.into_iter().zip(derived) {
            columns[k].copy_from_slice(&column);
        }
    }

    pub fn derived(&self) -> impl Iterator<Item = (usize, Expr)> {
        let derived = |(k, input): (usize, &Varied)| match input.source {
            Source::Derived(e) => Some((k, e)),
            _ => None,
        };
        self.varied.iter().enumerate().filter_map(derived)
    }

    /// `roots` with formulas in place of the derived inputs, and numbers in place of the fixed ones.
    pub fn in_independents(&self, g: &Graph, roots: &[Expr]) -> Vec<Expr> {
        let formulas = self.derived().map(|(k, e)| (self.varied[k].symbol, e)).collect();
        g.substitute_all(&g.substitute_all(roots, &formulas), &self.fixed)
    }

    /// An expression of the inputs as a number, or else as a new input that the host computes in f64.
    pub fn precompute(&mut self, g: &Graph, name: &str, e: Expr) -> Expr {
        let e = self.fold(g, e);
        if g.value(e).is_some() || self.symbols().contains(&e) {
            return e;
        }
        let source = Source::Derived(
            g.substitute(e, &self.derived().map(|(k, e)| (self.varied[k].symbol, e)).collect()),
        );
        let symbol = g.symbol(name);
        self.varied.push(Varied { name: name.to_owned(), symbol, source, is_shown: false });
        symbol
    }

    /// A new input that results do not list: a number between 0 and 1, drawn for each sample whatever the sampler, and
    /// for each point of a [`Carry`].
    pub fn draw_key(&mut self, g: &Graph, name: &str) -> Expr {
        let symbol = g.symbol(name);
        self.varied.push(Varied {
            name: name.to_owned(),
            symbol,
            source: Source::Draw(Distribution::UNIT),
            is_shown: false,
        });
        self.renewed_along_chain(g, name, symbol)
    }

    /// The same as a whole number below 2²³.
    pub fn draw_seed(&mut self, g: &Graph, name: &str) -> Expr {
        let symbol = self.draw_key(g, name);
        self.precompute(
            g,
            &format!("{name}_seed"),
            g.unary(Unary::Floor, g.scale(f64::from(1 << 23), symbol)),
        )
    }

    /// How each input changes with one that is an axis, a draw or a shift.
    pub fn slopes(&mut self, g: &Graph, by: Expr) -> ExprMap<Expr> {
        let formulas: Vec<Expr> = self.derived().map(|(_, e)| e).collect();
        // What follows from a carried slope is a derivative itself, and needs none.
        let derivatives = g.dependents(&formulas, &self.carried_slopes());
        let (positions, roots): (Vec<usize>, Vec<Expr>) =
            self.derived().filter(|(_, e)| !derivatives.contains(e)).unzip();
        let mut slopes = ExprMap::from_iter([(by, g.number(1.0))]);
        slopes.extend(self.start_changes(by));
        let of_derived = g.derivatives(&roots, &slopes);
        for (k, slope) in positions.into_iter().zip(of_derived).filter(|&(_, slope)| !g.is_zero(slope)) {
            let Varied { symbol, name, .. } = self.varied[k].clone();
            slopes.insert(symbol, self.precompute(g, &format!("{name}_slope"), slope));
        }
        slopes
    }

    pub fn shown(&self) -> &[Varied] {
        &self.varied[..self.varied.partition_point(|input| input.is_shown)]
    }

    /// An expression of the inputs, for each trajectory.
    pub fn evaluate(&self, g: &Graph, e: Expr, inputs: &Inputs) -> Vec<f64> {
        let e = self.fold(g, e);
        match (g.value(e), self.varied.iter().position(|input| input.symbol == e)) {
            (Some(value), _) => vec![value; inputs.len()],
            (_, Some(k)) => inputs.columns[k].clone(),
            _ => self.evaluate_all(g, &[e], inputs).remove(0),
        }
    }

    pub fn evaluate_all(&self, g: &Graph, roots: &[Expr], inputs: &Inputs) -> Vec<Vec<f64>> {
        self.evaluate_over(g, roots, &inputs.columns, inputs.len())
    }

    fn evaluate_over(
        &self,
        g: &Graph,
        roots: &[Expr],
        inputs: &[impl AsRef<[f64]>],
        count: usize,
    ) -> Vec<Vec<f64>> {
        if roots.is_empty() {
            return Vec::new();
        }
        let mut evaluator = Evaluator::new(g, &self.symbols(), &g.substitute_all(roots, &self.fixed));
        let mut row = vec![0.0; self.varied.len()];
        let mut columns = vec![Vec::new(); roots.len()];
        for i in 0..count {
            for (cell, column) in row.iter_mut().zip(inputs) {
                *cell = column.as_ref()[i];
            }
            evaluator.evaluate(&row);
            for (column, value) in columns.iter_mut().zip(evaluator.outputs()) {
                column.push(value);
            }
        }
        columns
    }

    /// The value of every input, fixed or varied, for one trajectory.
    pub fn point(&self, g: &Graph, index: u64) -> ExprMap<f64> {
        let fixed = self.fixed.iter().filter_map(|(&symbol, &value)| Some((symbol, g.value(value)?)));
        self.symbols().into_iter().zip(self.inputs(g, vec![index]).row(0)).chain(fixed).collect()
    }

    /// Each input's value at some trajectory away from the ends and the centre of the grid.
    pub fn typical(&self, g: &Graph) -> ExprMap<f64> {
        let offset = |k: usize| self.axes[k].points() * 5 / 8 * self.stride(k);
        self.point(
            g,
            (0..self.axes.len()).map(offset).sum::<u64>() + self.table_rows() * 5 / 8 * self.draws(),
        )
    }

    /// One trajectory for each combination of the axes and samples that `roots` depend on.
    pub fn representatives(&self, g: &Graph, roots: &[Expr]) -> impl Iterator<Item = u64> + use<> {
        let mut used = g.symbols_in(roots);
        for input in &self.varied {
            if let (Source::Derived(e) | Source::Carried { first: e, .. }, true) =
                (&input.source, used.contains(&input.symbol))
            {
                used.extend(g.symbols_in(&[*e]));
            }
        }
        let axis = |input: &Varied| match input.source {
            Source::Axis(k) if used.contains(&input.symbol) => Some((self.axes[k].points(), self.stride(k))),
            _ => None,
        };
        let is_drawn =
            |input: &Varied| matches!(input.source, Source::Draw(_)) && used.contains(&input.symbol);
        let samples = self.samples.filter(|_| self.varied.iter().any(is_drawn)).map(|_| (self.draws(), 1));
        let is_tabled =
            |input: &Varied| matches!(input.source, Source::Column(_)) && used.contains(&input.symbol);
        let rows = self.varied.iter().any(is_tabled).then(|| (self.table_rows(), self.draws()));
        let axes: Vec<(u64, u64)> = self.varied.iter().filter_map(axis).chain(rows).chain(samples).collect();
        (0..axes.iter().map(|(points, _)| points).product()).map(move |number: u64| {
            let place = |(rest, index), &(points, stride)| (rest / points, index + rest % points * stride);
            axes.iter().fold((number, 0), place).1
        })
    }

    /// The index itself, or else that of the independent trajectory which it is made from.
    pub fn independent_near(&self, index: u64) -> u64 {
        if self.is_independent(index) { index } else { index - index % self.design.rows() }
    }

    /// Up to `count` indices of independent trajectories in ascending order, spread over the whole grid.
    pub fn independent_spread(&self, count: usize) -> Vec<u64> {
        let independent = |index: u64| self.independent_near(index);
        let mut indices: Vec<u64> = spread(self.trajectories(), count).into_iter().map(independent).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

/// Up to `count` numbers below `total`, in ascending order.
pub fn spread(total: u64, count: usize) -> Vec<u64> {
    let count = count as u64;
    if total <= count {
        return (0..total).collect();
    }
    // One from each equal share. The golden ratio keeps them out of a single grid column.
    let pick = |k: u64| {
        let first = k * total / count;
        let end = (k + 1) * total / count;
        first + (((k + 1) as f64 * 0.618_033_988_749_895).fract() * (end - first) as f64) as u64
    };
    (0..count).map(pick).collect()
}
