//! The arena that stores each distinct expression once.
//!
//! Operands are older than their users, so sorted handles are in evaluation order and no walk
//! needs recursion. Construction folds constants, zeros, ones and signs, and applies no other
//! identity: the reference depends on that.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Batch, Binary, Staircase, Unary};

/// A handle to an expression in a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr(u32);

pub type ExprMap<T> = FxHashMap<Expr, T>;
pub type ExprSet = FxHashSet<Expr>;

/// Whole exponents up to this size become products, which also serve negative bases.
const MAX_WHOLE_POWER: f64 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The bits of an f64.
    Number(u64),
    Symbol(u32),
    Unary(Unary, Expr),
    Binary(Binary, Expr, Expr),
    /// A whole power of two or more.
    Power(Expr, i32),
    /// A condition, the value where it holds, and the value where it does not.
    Select(Expr, Expr, Expr),
    /// One of the graph's staircases, at a point.
    Lookup(u32, Expr),
    /// From the graph's [`Batch`]: the list at this position, in a row, at a step. Both are whole numbers.
    Entry(u32, Expr, Expr),
}

impl Node {
    pub fn operands(self) -> impl Iterator<Item = Expr> {
        let operands = match self {
            Node::Number(_) | Node::Symbol(_) => [None; 3],
            Node::Unary(_, a) | Node::Power(a, _) | Node::Lookup(_, a) => [Some(a), None, None],
            Node::Binary(_, a, b) | Node::Entry(_, a, b) => [Some(a), Some(b), None],
            Node::Select(c, a, b) => [Some(c), Some(a), Some(b)],
        };
        operands.into_iter().flatten()
    }
}

#[derive(Default)]
struct Arena {
    nodes: Vec<Node>,
    handles: FxHashMap<Node, Expr>,
    names: Vec<String>,
    staircases: Vec<Arc<Staircase>>,
    /// For each node, the number of the latest walk that reached it.
    reached_by: Vec<u64>,
    walks: u64,
}

/// Methods take `&self`, so that formulas can be written as nested calls.
#[derive(Default)]
pub struct Graph {
    arena: Arc<Mutex<Arena>>,
    batch: OnceLock<Arc<Batch>>,
}

impl Graph {
    fn arena(&self) -> MutexGuard<'_, Arena> {
        self.arena.lock().expect("no operation on the arena panics")
    }

    fn intern(&self, node: Node) -> Expr {
        let Arena { nodes, handles, .. } = &mut *self.arena();
        *handles.entry(node).or_insert_with(|| {
            nodes.push(node);
            Expr(nodes.len() as u32 - 1)
        })
    }

    pub fn node(&self, e: Expr) -> Node {
        self.arena().nodes[e.0 as usize]
    }

    /// A new symbol, distinct from any other of the same name.
    pub fn symbol(&self, name: &str) -> Expr {
        let index = {
            let names = &mut self.arena().names;
            names.push(name.to_owned());
            names.len() as u32 - 1
        };
        self.intern(Node::Symbol(index))
    }

    pub fn name(&self, e: Expr) -> Option<String> {
        let Node::Symbol(index) = self.node(e) else { return None };
        Some(self.arena().names[index as usize].clone())
    }

    pub fn lookup(&self, staircase: Staircase, at: Expr) -> Expr {
        let index = {
            let staircases = &mut self.arena().staircases;
            staircases.push(Arc::new(staircase));
            staircases.len() as u32 - 1
        };
        self.rebuild(Node::Lookup(index, at), |a| a)
    }

    pub fn staircase(&self, index: u32) -> Arc<Staircase> {
        self.arena().staircases[index as usize].clone()
    }

    pub fn batch(&self) -> Option<&Arc<Batch>> {
        self.batch.get()
    }

    /// A graph gets its batch once, before any entry is evaluated.
    pub fn set_batch(&self, batch: Arc<Batch>) {
        assert!(self.batch.set(batch).is_ok(), "a graph has one batch");
    }

    /// The same expressions, with other numbers in their entries.
    pub fn with_batch(&self, batch: Arc<Batch>) -> Self {
        Self { arena: self.arena.clone(), batch: batch.into() }
    }

    /// It is never folded, since the batch may be replaced.
    pub fn entry(&self, offset: u32, row: Expr, step: Expr) -> Expr {
        self.intern(Node::Entry(offset, row, step))
    }

    pub fn number(&self, value: f64) -> Expr {
        self.intern(Node::Number((value + 0.0).to_bits()))
    }

    pub fn value(&self, e: Expr) -> Option<f64> {
        let Node::Number(bits) = self.node(e) else { return None };
        Some(f64::from_bits(bits))
    }

    pub fn is_zero(&self, e: Expr) -> bool {
        self.value(e) == Some(0.0)
    }

    fn negated(&self, e: Expr) -> Option<Expr> {
        let Node::Unary(Unary::Neg, inner) = self.node(e) else { return None };
        Some(inner)
    }

    pub fn unary(&self, op: Unary, a: Expr) -> Expr {
        match (self.value(a), op, self.negated(a)) {
            (Some(x), ..) => self.number(op.apply(x)),
            (_, Unary::Neg, Some(inner)) => inner,
            _ => self.intern(Node::Unary(op, a)),
        }
    }

    pub fn binary(&self, op: Binary, a: Expr, b: Expr) -> Expr {
        use Binary::*;
        match (op, self.value(a), self.value(b)) {
            (_, Some(x), Some(y)) => self.number(op.apply(x, y)),
            (Add, Some(0.0), _) | (Mul | And, Some(1.0), _) | (Or, Some(0.0), _) => b,
            (Add | Sub | Or, _, Some(0.0)) | (Mul | Div | And, _, Some(1.0)) => a,
            (Mul | Div | And, Some(0.0), _) | (Or, Some(1.0), _) => a,
            (Mul | And, _, Some(0.0)) | (Or, _, Some(1.0)) => b,
            (Sub, Some(0.0), _) | (Mul, Some(-1.0), _) => self.neg(b),
            (Mul | Div, _, Some(-1.0)) => self.neg(a),
            (Pow, _, Some(0.5)) => self.unary(Unary::Sqrt, a),
            (Pow, _, Some(n)) if n.fract() == 0.0 && n.abs() <= MAX_WHOLE_POWER => self.power(a, n as i32),
            (Mul, _, Some(_)) => self.mul(b, a),
            (Mul, ..) if a == b => self.power(a, 2),
            (Sub, ..) if a == b => self.number(0.0),
            _ => match (op, self.negated(a), self.negated(b)) {
                (Add, _, Some(b)) => self.sub(a, b),
                (Add, Some(a), _) => self.sub(b, a),
                (Sub, _, Some(b)) => self.add(a, b),
                (Mul | Div, Some(a), _) => self.neg(self.binary(op, a, b)),
                (Mul | Div, _, Some(b)) => self.neg(self.binary(op, a, b)),
                _ => self.intern(Node::Binary(op, a, b)),
            },
        }
    }

    pub fn power(&self, base: Expr, exponent: i32) -> Expr {
        match (self.value(base), exponent) {
            (Some(x), _) => self.number(x.powi(exponent)),
            (_, 0) => self.number(1.0),
            (_, 1) => base,
            (_, ..0) => self.div(self.number(1.0), self.power(base, -exponent)),
            _ => self.intern(Node::Power(base, exponent)),
        }
    }

    pub fn select(&self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        match self.value(condition) {
            Some(0.0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => self.intern(Node::Select(condition, then, otherwise)),
        }
    }

    pub fn neg(&self, a: Expr) -> Expr {
        self.unary(Unary::Neg, a)
    }

    pub fn add(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Binary::Add, a, b)
    }

    pub fn sub(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Binary::Sub, a, b)
    }

    pub fn mul(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Binary::Mul, a, b)
    }

    pub fn div(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Binary::Div, a, b)
    }

    pub fn scale(&self, factor: f64, a: Expr) -> Expr {
        self.mul(self.number(factor), a)
    }

    pub fn sum(&self, terms: impl IntoIterator<Item = Expr>) -> Expr {
        terms.into_iter().fold(self.number(0.0), |total, term| self.add(total, term))
    }

    /// Components that only one side has count as zero.
    pub fn dot(&self, a: &[Expr], b: &[Expr]) -> Expr {
        self.sum(a.iter().zip(b).map(|(&a, &b)| self.mul(a, b)))
    }

    /// The position and the value of each entry that is not zero by structure.
    pub fn nonzero(&self, entries: &[Expr]) -> Vec<(usize, Expr)> {
        let zero = self.number(0.0);
        entries.iter().copied().enumerate().filter(|&(_, entry)| entry != zero).collect()
    }

    /// Everything that `roots` need, operands first.
    pub fn reachable(&self, roots: &[Expr]) -> Vec<(Expr, Node)> {
        self.reachable_where(roots, |_| true)
    }

    /// The same without the expressions that fail the test, and what only those need. The test cannot use the graph.
    fn reachable_where(&self, roots: &[Expr], mut test: impl FnMut(Expr) -> bool) -> Vec<(Expr, Node)> {
        let Arena { nodes, reached_by, walks, .. } = &mut *self.arena();
        reached_by.resize(nodes.len(), 0);
        *walks += 1;
        let mut found = Vec::new();
        let mut pending = roots.to_vec();
        while let Some(e) = pending.pop() {
            let index = e.0 as usize;
            if reached_by[index] != *walks && test(e) {
                reached_by[index] = *walks;
                found.push(e);
                pending.extend(nodes[index].operands());
            }
        }
        found.sort_unstable();
        found.into_iter().map(|e| (e, nodes[e.0 as usize])).collect()
    }

    /// Whether `e` has more than this many distinct parts. It takes no longer to tell than to count that many.
    pub fn is_larger_than(&self, e: Expr, parts: usize) -> bool {
        let mut count = 0;
        self.reachable_where(&[e], |_| {
            count += 1;
            count <= parts
        });
        count > parts
    }

    pub fn symbols_in(&self, roots: &[Expr]) -> Vec<Expr> {
        let symbol = |(e, node)| matches!(node, Node::Symbol(_)).then_some(e);
        self.reachable(roots).into_iter().filter_map(symbol).collect()
    }

    pub fn depends_on(&self, roots: &[Expr], symbols: &[Expr]) -> bool {
        self.symbols_in(roots).iter().any(|symbol| symbols.contains(symbol))
    }

    /// The parts of `roots` that depend on any of `symbols`.
    pub fn dependents(&self, roots: &[Expr], symbols: &ExprSet) -> ExprSet {
        let mut found = ExprSet::default();
        if symbols.is_empty() {
            return found;
        }
        for (e, node) in self.reachable(roots) {
            if symbols.contains(&e) || node.operands().any(|a| found.contains(&a)) {
                found.insert(e);
            }
        }
        found
    }

    /// The same operation on other operands.
    pub fn rebuild(&self, node: Node, mut operand: impl FnMut(Expr) -> Expr) -> Expr {
        match node {
            Node::Number(_) | Node::Symbol(_) => self.intern(node),
            Node::Unary(op, a) => self.unary(op, operand(a)),
            Node::Binary(op, a, b) => self.binary(op, operand(a), operand(b)),
            Node::Power(a, n) => self.power(operand(a), n),
            Node::Select(c, a, b) => self.select(operand(c), operand(a), operand(b)),
            Node::Entry(offset, row, step) => self.entry(offset, operand(row), operand(step)),
            Node::Lookup(index, a) => {
                let at = operand(a);
                self.value(at).map_or_else(
                    || self.intern(Node::Lookup(index, at)),
                    |x| self.number(self.staircase(index).at(x)),
                )
            }
        }
    }

    /// Replaces all keys of `replacements` at once, and folds what that allows.
    pub fn substitute_all(&self, roots: &[Expr], replacements: &ExprMap<Expr>) -> Vec<Expr> {
        let mut changed = ExprMap::default();
        self.substitute_in(self.reachable(roots), replacements, &mut changed);
        roots.iter().map(|root| *changed.get(root).unwrap_or(root)).collect()
    }

    /// The same, with all of one root's new nodes made before the next root's.
    pub fn substitute_in_turn(&self, roots: &[Expr], replacements: &ExprMap<Expr>) -> Vec<Expr> {
        let mut changed = ExprMap::default();
        let mut seen = ExprSet::default();
        for &root in roots {
            self.substitute_in(self.reachable_where(&[root], |e| seen.insert(e)), replacements, &mut changed);
        }
        roots.iter().map(|root| *changed.get(root).unwrap_or(root)).collect()
    }

    /// Adds to `changed` each of `nodes` that the replacements alter, with what it becomes.
    fn substitute_in(
        &self,
        nodes: Vec<(Expr, Node)>,
        replacements: &ExprMap<Expr>,
        changed: &mut ExprMap<Expr>,
    ) {
        for (e, node) in nodes {
            if let Some(&replacement) = replacements.get(&e) {
                changed.insert(e, replacement);
            } else if node.operands().any(|a| changed.contains_key(&a)) {
                let rebuilt = self.rebuild(node, |a| *changed.get(&a).unwrap_or(&a));
                changed.insert(e, rebuilt);
            }
        }
    }

    pub fn substitute(&self, root: Expr, replacements: &ExprMap<Expr>) -> Expr {
        self.substitute_all(&[root], replacements)[0]
    }

    /// Roughly the operations that `roots` take each time `moving` symbols change.
    pub fn cost(&self, roots: &[Expr], moving: &ExprSet) -> usize {
        let changing = self.dependents(roots, moving);
        let mut angles = ExprSet::default();
        let nodes = self.reachable(roots).into_iter().filter(|(e, _)| changing.contains(e));
        nodes
            .map(|(_, node)| match node {
                Node::Number(_) | Node::Symbol(_) | Node::Unary(Unary::Neg, _) => 0,
                // A sine and its cosine come as a pair.
                Node::Unary(Unary::Sin | Unary::Cos, angle) => 16 * usize::from(angles.insert(angle)),
                Node::Unary(Unary::Abs | Unary::Sign | Unary::Floor | Unary::Not, _) => 1,
                Node::Unary(Unary::Sqrt, _)
                | Node::Binary(Binary::Div | Binary::Mod, ..)
                | Node::Entry(..) => 4,
                Node::Unary(..) | Node::Lookup(..) => 24,
                Node::Binary(Binary::Pow | Binary::Atan2 | Binary::Hypot | Binary::Hash, ..) => 24,
                Node::Power(_, n) => (n.ilog2() + n.count_ones() - 1) as usize,
                Node::Binary(..) | Node::Select(..) => 1,
            })
            .sum()
    }
}
