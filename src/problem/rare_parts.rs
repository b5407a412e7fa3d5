//! Takes an expression apart into those of which it is the largest or the least, so that each can guide a search.

use rustc_hash::FxHashMap;

use super::{Column, MAX_ALTERNATIVES, Measure, Problem, Reduction};
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Node, Unary};

/// A sum has a part for each pair of its terms' parts. With more than this, no single pair matters much.
const MAX_PAIRS: usize = 16;
const MAX_DEPTH: usize = 200;
/// The weight of a part's mean beside its peak. Where all trajectories peak at one start, only the mean tells them apart.
const WEIGHT_OF_MEAN: f64 = 1e-3;

/// A measure that only the search takes, such as how near a trajectory came to something that it never met.
#[derive(Clone, Debug)]
pub struct Approach {
    pub measure: Measure,
    pub symbol: Expr,
}

/// A measure along the way as the study has it. The problem's own has modes in place of its switches.
pub struct WrittenMeasure {
    pub position: usize,
    pub accumulated: Expr,
    /// What it is taken of, if that is a condition.
    pub condition: Option<Expr>,
}

pub struct Splitter<'p> {
    problem: &'p Problem,
    written: &'p [WrittenMeasure],
    /// If not, each expression is its own only part.
    pub splits: bool,
    /// Whether something was left whole for having too many parts.
    pub has_overflowed: bool,
    /// All columns that a part may read, each with its symbol.
    pub operands: Vec<(Column, Expr)>,
    pub approaches: Vec<Approach>,
    /// What guides a search in place of each part's peak, and of each measure that has been taken apart.
    pub guides: ExprMap<Expr>,
    inputs: ExprSet,
    known_parts: FxHashMap<(Expr, bool), Vec<Expr>>,
    depth: usize,
}

impl<'p> Splitter<'p> {
    pub fn new(
        problem: &'p Problem,
        written: &'p [WrittenMeasure],
        columns: &[(Column, Expr)],
        splits: bool,
    ) -> Self {
        let mut operands = problem.plain_operands();
        operands.extend(columns);
        Self {
            problem,
            written,
            splits,
            has_overflowed: false,
            operands,
            approaches: Vec::new(),
            guides: ExprMap::default(),
            inputs: problem.ensemble.symbols().into_iter().collect(),
            known_parts: FxHashMap::default(),
            depth: 0,
        }
    }

    pub fn written(&self, measure: usize) -> Option<&'p WrittenMeasure> {
        self.written.iter().find(|written| written.position == measure)
    }

    /// The symbol of a hidden measure.
    pub fn approach(&mut self, reduction: Reduction, expr: Expr, after: Option<Expr>) -> Expr {
        let is_same = |Approach { measure, .. }: &&Approach| {
            measure.reduction == reduction && measure.expr == expr && measure.after == after
        };
        if let Some(known) = self.approaches.iter().find(is_same) {
            return known.symbol;
        }
        let name = format!("approach {}", self.approaches.len());
        let symbol = self.problem.graph.symbol(&name);
        let measure = Measure { after, is_shown: false, ..Measure::new(name, reduction, expr) };
        self.approaches.push(Approach { measure, symbol });
        symbol
    }

    /// The symbol of a part's largest value along the way.
    pub fn peak(&mut self, part: Expr, after: Option<Expr>) -> Expr {
        let g = &*self.problem.graph;
        let peak = self.approach(Reduction::Max, part, after);
        let mean = self.approach(Reduction::Mean, part, after);
        self.guides.insert(peak, g.add(peak, g.scale(WEIGHT_OF_MEAN, g.sub(mean, peak))));
        peak
    }

    /// Expressions of which `e` is always the largest, or else always the least.
    pub fn parts(&mut self, e: Expr, is_largest: bool) -> Vec<Expr> {
        if !self.splits || self.depth == MAX_DEPTH {
            return vec![e];
        }
        if let Some(parts) = self.known_parts.get(&(e, is_largest)) {
            return parts.clone();
        }
        self.depth += 1;
        let mut parts = self.split(e, is_largest).unwrap_or_else(|| vec![e]);
        self.depth -= 1;
        let mut seen = ExprSet::default();
        parts.retain(|&part| seen.insert(part));
        if parts.len() > MAX_ALTERNATIVES {
            self.has_overflowed = true;
            parts = vec![e];
        }
        self.known_parts.insert((e, is_largest), parts.clone());
        parts
    }

    fn split(&mut self, e: Expr, is_largest: bool) -> Option<Vec<Expr>> {
        let g = &*self.problem.graph;
        let extreme = if is_largest { Binary::Max } else { Binary::Min };
        match g.node(e) {
            Node::Unary(Unary::Neg, a) => Some(self.negated_parts(a, is_largest)),
            Node::Unary(Unary::Abs, a) if is_largest => {
                Some([self.parts(a, true), self.negated_parts(a, true)].concat())
            }
            Node::Binary(op, a, b) if op == extreme => {
                Some([self.parts(a, is_largest), self.parts(b, is_largest)].concat())
            }
            Node::Binary(op @ (Binary::Add | Binary::Sub | Binary::Max | Binary::Min), a, b) => {
                let first = self.parts(a, is_largest);
                let second = self.parts(b, is_largest != (op == Binary::Sub));
                if first.len().min(second.len()) > 1 && first.len() * second.len() > MAX_PAIRS {
                    return None;
                }
                Some(first.iter().flat_map(|&a| second.iter().map(move |&b| g.binary(op, a, b))).collect())
            }
            Node::Binary(Binary::Mul, a, b) => self
                .scaled_parts(Binary::Mul, a, b, is_largest)
                .or_else(|| self.scaled_parts(Binary::Mul, b, a, is_largest)),
            Node::Binary(Binary::Div, a, b) => self.scaled_parts(Binary::Div, a, b, is_largest),
            node if node.operands().next().is_some() => None,
            _ => match self.operands.iter().find(|&&(_, symbol)| symbol == e)? {
                &(Column::Measure(k), _) => self.parts_of_measure(k, e, is_largest),
                _ => None,
            },
        }
    }

    /// The parts of `-e`.
    fn negated_parts(&mut self, e: Expr, is_largest: bool) -> Vec<Expr> {
        self.parts(e, !is_largest).into_iter().map(|part| self.problem.graph.neg(part)).collect()
    }

    /// The parts of a product or a quotient, if the inputs fix the factor. Its sign may differ between trajectories.
    fn scaled_parts(&mut self, op: Binary, e: Expr, factor: Expr, is_largest: bool) -> Option<Vec<Expr>> {
        let g = &*self.problem.graph;
        let parts = if let Some(value) = g.value(factor) {
            self.parts(e, is_largest == (value > 0.0))
        } else {
            let if_positive = self.parts(e, is_largest);
            let if_negative = self.parts(e, !is_largest);
            let count = if_positive.len().max(if_negative.len());
            if count == 1 || !self.is_of_inputs(factor) {
                return None;
            }
            let is_positive = g.less(g.number(0.0), factor);
            let part = |k: usize| {
                g.select(is_positive, if_positive[k % if_positive.len()], if_negative[k % if_negative.len()])
            };
            (0..count).map(part).collect()
        };
        (parts != [e]).then(|| parts.into_iter().map(|part| g.binary(op, part, factor)).collect())
    }

    fn is_of_inputs(&self, e: Expr) -> bool {
        self.problem.graph.symbols_in(&[e]).iter().all(|symbol| self.inputs.contains(symbol))
    }

    fn parts_of_measure(&mut self, k: usize, symbol: Expr, is_largest: bool) -> Option<Vec<Expr>> {
        let problem = self.problem;
        let g = &*problem.graph;
        if let Some(definition) = problem.definition(k) {
            for column in &definition.columns {
                if !self.operands.contains(column) {
                    self.operands.push(*column);
                }
            }
            let expr = problem.fold(definition.expr);
            let mut reads_results = !definition.columns.is_empty();
            for used in g.symbols_in(&[expr]) {
                let &(column, _) = self.operands.iter().find(|&&(_, symbol)| symbol == used)?;
                reads_results |= matches!(column, Column::State(k) if problem.hit_counts.contains(&k));
            }
            let parts = self.parts(expr, is_largest);
            // An event's columns have guides of their own, which a name must not hide.
            return (parts.len() > 1 || reads_results).then_some(parts);
        }
        let Measure { reduction, after, .. } = problem.measures[k];
        if reduction != if is_largest { Reduction::Max } else { Reduction::Min } {
            return None;
        }
        let mut parts = self.parts(problem.fold(self.written(k)?.accumulated), true);
        parts.retain(|&part| g.value(part).is_none());
        if parts.len() < 2 {
            return None;
        }
        let mut peaks = Vec::new();
        for part in parts {
            peaks.push(if self.is_of_inputs(part) { part } else { self.peak(part, after) });
        }
        // A `min` accumulates the negative.
        let signed = |e: Expr| if is_largest { e } else { g.neg(e) };
        let highest = peaks.iter().copied().reduce(|a, b| g.binary(Binary::Max, a, b))?;
        let guide = signed(g.substitute(highest, &self.guides));
        self.guides.insert(symbol, guide);
        // The column itself decides, since a hidden measure does not stop at jumps. The peaks only share it out.
        Some(peaks.into_iter().map(|peak| g.add(symbol, signed(g.sub(peak, highest)))).collect())
    }
}
