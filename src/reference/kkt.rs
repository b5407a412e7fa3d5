//! The equations of motion and their constraints as one sparse KKT system, solved by Gaussian elimination with partial pivoting.

use std::ops::Range;

use crate::expr::{Expr, Graph};
use crate::mechanics::Pivot;
use crate::problem::Status;

/// The entries of a matrix that are not zero by structure, row by row, each with its row and its column.
#[derive(Clone, Copy)]
pub struct Sparse<'a> {
    pub places: &'a [[usize; 2]],
    pub values: &'a [f64],
}

impl<'a> Sparse<'a> {
    pub fn entries(self) -> impl Iterator<Item = (usize, usize, f64)> + Clone + 'a {
        self.places.iter().zip(self.values).map(|(&[i, j], &value)| (i, j, value))
    }
}

/// The places and the expressions of a matrix's entries, for a [`Sparse`].
pub fn sparse(g: &Graph, matrix: &[Vec<Expr>]) -> (Vec<[usize; 2]>, Vec<Expr>) {
    let entries = |i: usize| g.nonzero(&matrix[i]).into_iter().map(move |(j, entry)| ([i, j], entry));
    (0..matrix.len()).flat_map(entries).unzip()
}

/// `x` and then `λ`, such that `M x = force + Aᵀλ` and `A x + residuals = 0`.
pub fn solve(
    mass: Sparse,
    rows: Sparse,
    force: &[f64],
    residuals: &[f64],
    error_size: f64,
) -> Result<Vec<f64>, Status> {
    let n = force.len();
    let scale = scales(mass, rows, n, residuals.len());
    if scale.iter().any(|s| s.is_infinite()) {
        return Err(Status::Singular);
    }
    let mut entries: Vec<(usize, usize, f64)> = mass.entries().collect();
    for (k, j, slope) in rows.entries() {
        entries.extend([(j, n + k, -slope), (n + k, j, -slope)]);
    }
    entries.sort_by_key(|&(i, ..)| i);
    let mut matrix = Elimination::new(scale.len());
    let mut rest = &entries[..];
    for (i, value) in force.iter().chain(residuals).enumerate() {
        let (row, later) = rest.split_at(rest.iter().take_while(|entry| entry.0 == i).count());
        matrix.add_row(row.iter().map(|&(_, j, entry)| (j, entry * (scale[i] * scale[j]))), value * scale[i]);
        rest = later;
    }
    let mut x = matrix.solve(Pivot::ROUNDING_ERRORS * error_size)?;
    for (x, scale) in x.iter_mut().zip(scale) {
        *x *= scale;
    }
    Ok(x)
}

/// The factors that make the diagonal of M, and the length of each constraint's row, 1.
fn scales(mass: Sparse, rows: Sparse, n: usize, constraints: usize) -> Vec<f64> {
    let mut scale = vec![0.0; n + constraints];
    for (i, _, entry) in mass.entries() {
        scale[i] += entry.abs();
    }
    for (i, _, diagonal) in mass.entries().filter(|&(i, j, entry)| i == j && entry != 0.0) {
        scale[i] = diagonal.abs();
    }
    for size in &mut scale[..n] {
        *size = size.sqrt().recip();
    }
    for (k, j, slope) in rows.entries() {
        scale[n + k] += (slope * scale[j]).powi(2);
    }
    for square in &mut scale[n..] {
        *square = square.sqrt().recip();
    }
    scale
}

struct Row {
    /// Where its entries are in the pool.
    entries: Range<usize>,
    right: f64,
    /// Its place among the rows, after the exchanges so far.
    place: usize,
    /// Another row that begins in the same column.
    next: Option<usize>,
}

struct Elimination {
    /// Each entry's column and value. A row's are in ascending order, and a row that changes gets new ones.
    pool: Vec<(usize, f64)>,
    rows: Vec<Row>,
    /// The row at each place.
    order: Vec<usize>,
    /// For each column, one of the rows that begin there.
    beginning_in: Vec<Option<usize>>,
}

impl Elimination {
    fn new(size: usize) -> Self {
        Self {
            pool: Vec::with_capacity(4 * size),
            rows: Vec::with_capacity(size),
            order: (0..size).collect(),
            beginning_in: vec![None; size],
        }
    }

    fn add_row(&mut self, entries: impl Iterator<Item = (usize, f64)>, right: f64) {
        let first = self.pool.len();
        self.pool.extend(entries);
        let place = self.rows.len();
        self.rows.push(Row { entries: first..self.pool.len(), right, place, next: None });
        self.enlist(place);
    }

    fn enlist(&mut self, row: usize) {
        if let Some(&(column, _)) = self.pool[self.rows[row].entries.clone()].first() {
            self.rows[row].next = self.beginning_in[column].replace(row);
        }
    }

    fn leading(&self, row: usize) -> f64 {
        self.pool[self.rows[row].entries.start].1
    }

    /// Takes from a row the multiple of the pivot's row that clears its first entry.
    fn subtract(&mut self, row: usize, pivot: usize) {
        let factor = self.leading(row) / self.leading(pivot);
        let mut own = self.rows[row].entries.clone().skip(1).peekable();
        let first = self.pool.len();
        for position in self.rows[pivot].entries.clone().skip(1) {
            let (column, above) = self.pool[position];
            while let Some(earlier) = own.next_if(|&k| self.pool[k].0 < column) {
                self.pool.push(self.pool[earlier]);
            }
            let entry = own.next_if(|&k| self.pool[k].0 == column).map_or(0.0, |k| self.pool[k].1);
            self.pool.push((column, entry - factor * above));
        }
        for later in own {
            self.pool.push(self.pool[later]);
        }
        self.rows[row].entries = first..self.pool.len();
        self.rows[row].right -= factor * self.rows[pivot].right;
        self.enlist(row);
    }

    fn solve(mut self, min_pivot: f64) -> Result<Vec<f64>, Status> {
        let size = self.rows.len();
        let mut candidates = Vec::new();
        for k in 0..size {
            candidates.clear();
            candidates.extend(std::iter::successors(self.beginning_in[k], |&row| self.rows[row].next));
            let compare = |&a: &usize, &b: &usize| {
                let by_size = self.leading(a).abs().total_cmp(&self.leading(b).abs());
                by_size.then(self.rows[a].place.cmp(&self.rows[b].place))
            };
            let pivot = candidates.iter().copied().max_by(compare).ok_or(Status::Singular)?;
            if self.leading(pivot).abs() <= min_pivot {
                return Err(Status::Singular);
            }
            let place = self.rows[pivot].place;
            self.rows[self.order[k]].place = place;
            self.order.swap(k, place);
            for &row in candidates.iter().filter(|&&row| row != pivot) {
                self.subtract(row, pivot);
            }
        }
        let mut x = vec![0.0; size];
        for (k, &row) in self.order.iter().enumerate().rev() {
            let later = &self.pool[self.rows[row].entries.clone()][1..];
            let known: f64 = later.iter().map(|&(j, entry)| entry * x[j]).sum();
            x[k] = (self.rows[row].right - known) / self.leading(row);
        }
        Ok(x)
    }
}
