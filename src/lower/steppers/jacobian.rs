//! The linear systems of a Rosenbrock step, `(I - τJ) x = r` with `τ = γh`, solved by their structure.
//!
//! | Rows | Solved by |
//! | --- | --- |
//! | A component with no rate, such as a mode or a held demand | `x = r` |
//! | The system's own, and a twin's | One LU each. Coordinates are eliminated, so n of them need n rows: `I - τ ∂a/∂v - τ² ∂a/∂q` |
//! | A tangent vector's | The system's own factors, since the matrix is block triangular |
//! | Other added components, and integrals | Substitution |

use std::ops::Range;

use super::lu::{Lu, filled_entries};
use crate::error::{Error, Result};
use crate::expr::{Binary, Expr, ExprMap, Graph, Node, Unary};
use crate::kernel::Term;
use crate::lower::formulas::{Formula, Point};
use crate::lower::right_hand_side::RightHandSide;
use crate::lower::simplify::Simplified;
use crate::ode::CopyKind;
use crate::problem::{Named, Problem};

/// The most entries in the factors: those of a full matrix of 64 rows.
const MAX_ENTRIES: usize = 64 * 64;
/// The check, and the pilot's search for growing modes, use one dense matrix for the whole state.
const MAX_WIDTH: usize = 256;
/// The tangent vectors' derivatives by the state are a matrix if that takes about this many operations or fewer.
const MAX_TANGENT_MATRIX_COST: usize = 4000;

/// The derivative of the tangent vectors' rates along a direction in the own components. A solve evaluates it anew, which
/// takes far less code than the matrix would.
struct TangentCoupling {
    formula: Formula,
    direction: Vec<Expr>,
}

pub struct Jacobian<'b> {
    rhs: &'b RightHandSide<'b>,
    /// The entries that are not zero by structure.
    formula: Formula,
    /// The row and the column of each. After those of `y` come time's column, and one for its rounding.
    places: Vec<[usize; 2]>,
    /// Whether an entry can be infinite where the rates are finite, as that of a square root is at zero.
    may_be_infinite: bool,
    /// The own components that have a row in the factors.
    unknowns: Vec<usize>,
    /// The first component of the system itself, and of its twin.
    systems: Vec<usize>,
    /// The first component of each tangent vector.
    tangents: Vec<usize>,
    tangent_coupling: Option<TangentCoupling>,
    /// The other rows that have a rate, each after all that it depends on.
    substituted: Vec<usize>,
    /// Roughly the operations in one solve.
    pub solve_size: usize,
}

fn is_polynomial(g: &Graph, roots: &[Expr]) -> bool {
    g.reachable(roots).into_iter().all(|(_, node)| match node {
        Node::Unary(op, _) => matches!(op, Unary::Neg | Unary::Sin | Unary::Cos),
        Node::Binary(op, ..) => matches!(op, Binary::Add | Binary::Sub | Binary::Mul),
        _ => true,
    })
}

/// `rows`, each after those of them that it has an entry for.
fn in_order_of_dependence(mut rows: Vec<usize>, places: &[[usize; 2]]) -> Vec<usize> {
    let mut ordered = Vec::new();
    while !rows.is_empty() {
        let is_blocking = |&&[row, column]: &&[usize; 2]| row != column && rows.contains(&column);
        let waiting: Vec<usize> = places.iter().filter(is_blocking).map(|&[row, _]| row).collect();
        let ready: Vec<usize> = rows.extract_if(.., |row| !waiting.contains(row)).collect();
        assert!(!ready.is_empty(), "added components do not drive each other in a circle");
        ordered.extend(ready);
    }
    ordered
}

impl<'b> Jacobian<'b> {
    pub fn new(problem: &Problem, rhs: &'b RightHandSide<'b>, equations: &Simplified) -> Result<Self> {
        let g = &*problem.graph;
        let ode = &problem.ode;
        if ode.width() > MAX_WIDTH {
            return Err(Error::Input(format!(
                "the system is too large for {}: it has {} state components, with any tangent vectors, and the most is \
                 {MAX_WIDTH}; name another `solver.method`",
                problem.solver.method.name(),
                ode.width()
            )));
        }
        let layout = ode.layout();
        let own = layout.own().len();
        let symbols = ode.components();
        let mut rates =
            [&symbols[layout.velocities()], &equations.accelerations, &equations.first_order_rates].concat();
        rates.extend(rhs.measures.integrands().iter().map(|integrand| integrand.expr));
        let moving = |rows: Range<usize>| -> Vec<usize> { rows.filter(|&k| !g.is_zero(rates[k])).collect() };
        let rates_of = |rows: &[usize]| -> Vec<Expr> { rows.iter().map(|&k| rates[k]).collect() };

        let mut systems = vec![0];
        let mut tangents = Vec::new();
        for copy in &ode.copies {
            match copy.kind {
                CopyKind::Twin => systems.push(copy.first),
                CopyKind::Tangent { .. } => tangents.push(copy.first),
            }
        }
        let tangent_rows: Vec<usize> = tangents.iter().flat_map(|&first| first..first + own).collect();
        let mut others = moving(own..rates.len());
        others.retain(|row| ode.copies.iter().all(|copy| !(copy.first..copy.first + own).contains(row)));
        let tangent_cost = own * g.cost(&rates_of(&tangent_rows), &ode.moving(g));
        let has_tangent_matrix = tangent_cost <= MAX_TANGENT_MATRIX_COST;

        let mut places = Vec::new();
        let mut entries = Vec::new();
        let mut differentiate = |rows: &[usize], columns: &[usize]| {
            let roots = rates_of(rows);
            let used = g.symbols_in(&roots);
            for &column in columns {
                let symbol = symbols.get(column).copied().unwrap_or(ode.time());
                if !used.contains(&symbol) {
                    continue;
                }
                for (&row, entry) in rows.iter().zip(g.partials(&roots, symbol)) {
                    if !g.is_zero(entry) {
                        places.push([row, column]);
                        entries.push(entry);
                    }
                }
            }
        };
        let coordinates = layout.coordinates().len();
        for &first in &systems {
            differentiate(&moving(first + coordinates..first + own), &moving(first..first + own));
        }
        if has_tangent_matrix {
            differentiate(&tangent_rows, &moving(layout.own()));
        }
        differentiate(&others, &moving(0..layout.len()));
        // Past the columns of the rates comes time's, and then that of time's rounding.
        differentiate(&moving(0..rates.len()), &[rates.len()]);
        if problem.solver.is_adaptive() {
            for (row, entry) in problem.time_rounding(&rates).into_iter().enumerate() {
                if !g.is_zero(entry) {
                    places.push([row, rates.len() + 1]);
                    entries.push(entry);
                }
            }
        }

        let tangent_coupling = (!has_tangent_matrix).then(|| {
            let direction: Vec<Expr> = layout.own().map(|_| g.symbol("along")).collect();
            let along: ExprMap<Expr> =
                moving(layout.own()).iter().map(|&k| (symbols[k], direction[k])).collect();
            let outputs = Named::all("change", &g.derivatives(&rates_of(&tangent_rows), &along));
            let purpose = "How the tangent vectors' rates change along a direction of the state.";
            TangentCoupling { formula: rhs.formulas.define("tangent_coupling", purpose, &outputs), direction }
        });
        let purpose = "The derivatives of the rates by the state and by time, as far as they are not zero.";
        let mut jacobian = Self {
            rhs,
            formula: rhs.formulas.define("jacobian", purpose, &Named::all("entry", &entries)),
            may_be_infinite: !is_polynomial(g, &entries),
            unknowns: moving(coordinates..own),
            substituted: in_order_of_dependence(others, &places),
            places,
            systems,
            tangents,
            tangent_coupling,
            solve_size: 0,
        };
        let filled = filled_entries(jacobian.pattern());
        if filled > MAX_ENTRIES {
            return Err(Error::Input(format!(
                "the system is too large for {}: its {} coordinates and first-order states are coupled in {filled} \
                 places, and the most is {MAX_ENTRIES}, as for 64 that all depend on each other; \
                 list neighbours next to each other, or name another `solver.method`",
                problem.solver.method.name(),
                jacobian.unknowns.len()
            )));
        }
        let coupling = jacobian.tangent_coupling.as_ref().map_or(0, |it| rhs.b.size(it.formula.function));
        jacobian.solve_size = 2 * filled * (1 + ode.copies.len()) + jacobian.places.len() + coupling;
        Ok(jacobian)
    }

    /// Where the factors have an own component: a coordinate is in its velocity's place.
    fn position_of(&self, component: usize) -> Option<usize> {
        let coordinates = self.rhs.state.layout.coordinates().len();
        let unknown = if component < coordinates { component + coordinates } else { component };
        self.unknowns.binary_search(&unknown).ok()
    }

    /// Where the matrix of the system's own unknowns has entries.
    fn pattern(&self) -> Vec<Vec<bool>> {
        let n = self.unknowns.len();
        let mut pattern: Vec<Vec<bool>> = (0..n).map(|i| (0..n).map(|j| i == j).collect()).collect();
        for &[row, column] in &self.places {
            if let (Ok(i), Some(j)) = (self.unknowns.binary_search(&row), self.position_of(column)) {
                pattern[i][j] = true;
            }
        }
        pattern
    }

    /// Evaluates the Jacobian at the origin of the next step, and factorises `I - τJ`.
    pub fn factorise(&self, tau: Term<'b>) -> Factors<'_, 'b> {
        let b = self.rhs.b;
        let len = self.rhs.names.len();
        let origin = self.rhs.state.here();
        let mut rows = vec![Vec::new(); len];
        let mut time_terms = vec![b.real(0.0); len];
        let mut time_rounding = time_terms.clone();
        for (&[row, column], entry) in self.places.iter().zip(self.rhs.formulas.call(&self.formula, &origin))
        {
            let scaled = tau * if self.may_be_infinite { finite_or_zero(entry) } else { entry };
            if column == len {
                time_terms[row] = scaled;
            } else if column > len {
                time_rounding[row] = scaled;
            } else {
                rows[row].push((column, scaled));
            }
        }
        let n = self.unknowns.len();
        let coordinates = self.rhs.state.layout.coordinates();
        let mut blocks = Vec::new();
        for &first in &self.systems {
            let mut matrix = vec![vec![b.real(0.0); n]; n];
            for (i, &unknown) in self.unknowns.iter().enumerate() {
                matrix[i][i] = b.real(1.0);
                for &(column, entry) in &rows[first + unknown] {
                    let Some(j) = self.position_of(column - first) else { continue };
                    let term = if coordinates.contains(&(column - first)) { tau * entry } else { entry };
                    matrix[i][j] = matrix[i][j] - term;
                }
            }
            blocks.push(Lu::new(matrix));
        }
        Factors { jacobian: self, origin, tau, rows, time_terms, time_rounding, blocks }
    }
}

/// An infinite slope is left out. That step then has a lower order, which its error estimate shows.
fn finite_or_zero(entry: Term) -> Term {
    entry.is_finite().select(entry, 0.0)
}

/// `I - τJ` at one state, ready to solve with.
pub struct Factors<'j, 'b> {
    jacobian: &'j Jacobian<'b>,
    origin: Point<'b>,
    tau: Term<'b>,
    /// The entries of `τJ` in each row, with their columns. A tangent vector's rows lack those of its own block.
    rows: Vec<Vec<(usize, Term<'b>)>>,
    /// `τ ∂f/∂t`
    pub time_terms: Vec<Term<'b>>,
    /// `τ` times [`Problem::time_rounding`].
    time_rounding: Vec<Term<'b>>,
    /// For the system and for its twin.
    blocks: Vec<Lu<'b>>,
}

impl<'b> Factors<'_, 'b> {
    pub fn solve(&self, mut x: Vec<Term<'b>>) -> Vec<Term<'b>> {
        let jacobian = self.jacobian;
        let rhs = jacobian.rhs;
        let own = rhs.state.layout.own().len();
        for (block, &first) in jacobian.systems.iter().enumerate() {
            self.solve_block(block, &mut x[first..first + own]);
        }
        let tangent_rows = jacobian.tangents.iter().flat_map(|&first| first..first + own);
        if let Some(coupling) = &jacobian.tangent_coupling {
            let at = self.origin.clone().with(&coupling.direction, &x);
            for (row, change) in tangent_rows.zip(rhs.formulas.call(&coupling.formula, &at)) {
                x[row] = x[row] + self.tau * finite_or_zero(change);
            }
        } else {
            for row in tangent_rows {
                x[row] = self.substitute(row, &x);
            }
        }
        for &first in &jacobian.tangents {
            self.solve_block(0, &mut x[first..first + own]);
        }
        for &row in &jacobian.substituted {
            x[row] = self.substitute(row, &x);
        }
        rhs.measures.gate(&mut x[rhs.state.layout.len()..]);
        x
    }

    /// For each row, the size of the terms whose rounding reaches its stages, at the state `y`.
    pub fn rounded_terms(&self, y: &[Term<'b>]) -> Vec<Term<'b>> {
        let jacobian = self.jacobian;
        let layout = jacobian.rhs.state.layout;
        let mut rows = self.rows.clone();
        for &first in &jacobian.tangents {
            for k in layout.own() {
                rows[first + k].extend(self.rows[k].iter().map(|&(column, entry)| (first + column, entry)));
            }
        }
        let mut coordinate_of = vec![None; rows.len()];
        for first in jacobian.systems.iter().chain(&jacobian.tangents) {
            for (coordinate, velocity) in layout.coordinates().zip(layout.velocities()) {
                coordinate_of[first + velocity] = Some(first + coordinate);
            }
        }
        let mut sizes: Vec<Term> = self.time_rounding.iter().map(|term| term.abs()).collect();
        for (row, entries) in rows.iter().enumerate() {
            let mut damping = self.tau.like(1.0);
            for &(column, entry) in entries {
                sizes[row] = sizes[row] + entry.abs() * y[column].abs();
                if column == row {
                    damping = damping + entry.abs();
                } else if Some(column) == coordinate_of[row] {
                    damping = damping + entry.abs() * self.tau.abs();
                }
            }
            sizes[row] = sizes[row] / damping;
            if let Some(coordinate) = coordinate_of[row] {
                sizes[coordinate] = self.tau.abs() * sizes[row];
            }
        }
        sizes
    }

    /// Solves one row, given the solution in all its other columns.
    fn substitute(&self, row: usize, x: &[Term<'b>]) -> Term<'b> {
        let mut sum = x[row];
        let mut diagonal = sum.like(1.0);
        for &(column, entry) in &self.rows[row] {
            if column == row {
                diagonal = 1.0 - entry;
            } else {
                sum = sum + entry * x[column];
            }
        }
        sum * (1.0 / diagonal)
    }

    /// Solves for one set of the own components, with the matrix of the system or of its twin.
    fn solve_block(&self, block: usize, x: &mut [Term<'b>]) {
        let jacobian = self.jacobian;
        let first = jacobian.systems[block];
        let coordinates = jacobian.rhs.state.layout.coordinates();
        let mut reduced = Vec::new();
        for &unknown in &jacobian.unknowns {
            let mut sum = x[unknown];
            for &(column, entry) in &self.rows[first + unknown] {
                if coordinates.contains(&(column - first)) {
                    sum = sum + entry * x[column - first];
                }
            }
            reduced.push(sum);
        }
        for (&unknown, value) in jacobian.unknowns.iter().zip(self.blocks[block].solve(reduced)) {
            x[unknown] = value;
        }
        for k in coordinates.clone() {
            x[k] = x[k] + self.tau * x[k + coordinates.len()];
        }
    }
}
