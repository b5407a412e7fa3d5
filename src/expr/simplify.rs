//! Multiplies an expression out, lets the trigonometric identities act, and factors it again.
//!
//! Only sums that hold a sine or a cosine are multiplied out. `(x - 1000)^2` stays as typed,
//! because its expansion would lose digits and gain nothing.

use std::rc::Rc;

use super::factor::{economical, plain_sum, readable};
use super::identities::Angles;
use super::polynomial::{Monomial, Polynomial};
use super::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// The most terms in one product, and in all of one simplifier's work. Past either, what remains
/// is left as it is, which is always correct.
const MAX_PRODUCT: usize = 20_000;
const TOTAL_TERMS: usize = 1_000_000;
/// Keeps repeated squaring from overflowing an exponent.
const MAX_EXPONENT: i32 = 1 << 12;
const MAX_POWER_OF_SUM: i32 = 4;

pub struct Simplifier<'g> {
    graph: &'g Graph,
    angles: Angles<'g>,
    /// The symbols that change along a trajectory.
    moving: ExprSet,
    /// Symbols whose sums are multiplied out like sums of sines.
    opened: ExprSet,
    expanded: ExprMap<Rc<Polynomial>>,
    terms_left: usize,
}

impl<'g> Simplifier<'g> {
    pub fn new(graph: &'g Graph, moving: &ExprSet) -> Self {
        Self {
            graph,
            angles: Angles::new(graph),
            moving: moving.clone(),
            opened: ExprSet::default(),
            expanded: ExprMap::default(),
            terms_left: TOTAL_TERMS,
        }
    }

    /// Also multiplies out sums of these symbols, so that their products can cancel.
    pub fn opening(mut self, symbols: &[Expr]) -> Self {
        self.opened.extend(symbols);
        self
    }

    /// An equal expression with few operations.
    pub fn economical(&mut self, e: Expr) -> Expr {
        self.rearranged(e, |g, polynomial, moves| economical(g, polynomial, moves))
    }

    /// An equal expression in the form that a textbook would print.
    pub fn readable(&mut self, e: Expr) -> Expr {
        self.rearranged(e, |g, polynomial, moves| readable(g, polynomial, moves))
    }

    fn rearranged(
        &mut self,
        e: Expr,
        arrange: impl Fn(&Graph, &Polynomial, &dyn Fn(Expr) -> bool) -> Expr,
    ) -> Expr {
        let expanded = self.expand(e);
        let polynomial = self.angles.contract(&expanded);
        let moving = self.graph.dependents(&polynomial.atoms().collect::<Vec<_>>(), &self.moving);
        arrange(self.graph, &polynomial, &|atom| moving.contains(&atom))
    }

    pub(super) fn expand(&mut self, root: Expr) -> Rc<Polynomial> {
        let mut pending = vec![root];
        while let Some(&e) = pending.last() {
            let node = self.graph.node(e);
            if let Some(operand) = node.operands().find(|a| !self.expanded.contains_key(a)) {
                pending.push(operand);
                continue;
            }
            pending.pop();
            if !self.expanded.contains_key(&e) {
                let polynomial = self.expand_node(e, node).unwrap_or_else(|| Polynomial::atom(e));
                self.terms_left = self.terms_left.saturating_sub(polynomial.len());
                self.expanded.insert(e, Rc::new(polynomial));
            }
        }
        self.expanded[&root].clone()
    }

    /// `None` leaves the node as an atom.
    fn expand_node(&mut self, e: Expr, node: Node) -> Option<Polynomial> {
        if let Some(value) = self.graph.value(e) {
            return Some(Polynomial::constant(value));
        }
        if self.terms_left == 0 {
            return None;
        }
        let operands: Vec<_> = node.operands().map(|a| self.expanded[&a].clone()).collect();
        let polynomial = match node {
            Node::Unary(Unary::Neg, _) => operands[0].scaled(-1.0),
            Node::Unary(op @ (Unary::Sin | Unary::Cos), _) => self.angles.wave(op, &operands[0]),
            Node::Binary(Binary::Add, ..) => (*operands[0]).clone().plus(1.0, &operands[1]),
            Node::Binary(Binary::Sub, ..) => (*operands[0]).clone().plus(-1.0, &operands[1]),
            Node::Binary(Binary::Mul, ..) => self.product(&operands[0], &operands[1])?,
            Node::Binary(Binary::Div, _, divisor) => {
                let inverse = power_of_term(&self.as_term(divisor), -1)?;
                self.product(&operands[0], &inverse)?
            }
            Node::Power(_, n) => match self.bracketed(&operands[0]) {
                base if base.len() <= 1 => power_of_term(&base, n)?,
                _ if n > MAX_POWER_OF_SUM => return None,
                base => (1..n).try_fold(base.clone(), |power, _| self.multiply(&power, &base))?,
            },
            _ => {
                let graph = self.graph;
                let atom = graph.rebuild(node, |operand| self.argument(operand));
                graph.value(atom).map_or(Polynomial::atom(atom), Polynomial::constant)
            }
        };
        let tame = |(monomial, c): (&Monomial, f64)| {
            c.is_finite() && monomial.factors().all(|(_, n)| n.abs() <= MAX_EXPONENT)
        };
        let is_tame = polynomial.terms().all(tame);
        is_tame.then_some(polynomial)
    }

    fn product(&mut self, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
        match (a.as_constant(), b.as_constant()) {
            (Some(factor), _) => Some(b.scaled(factor)),
            (_, Some(factor)) => Some(a.scaled(factor)),
            _ => self.multiply(&self.bracketed(a), &self.bracketed(b)),
        }
    }

    fn multiply(&mut self, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
        let terms = a.len() * b.len();
        (terms <= MAX_PRODUCT.min(self.terms_left)).then(|| {
            self.terms_left -= terms;
            a.times(b)
        })
    }

    /// The same polynomial, with the terms that are not to be multiplied out made into one atom.
    fn bracketed(&self, polynomial: &Polynomial) -> Polynomial {
        let opens = |atom| self.opened.contains(&atom) || self.angles.parts(atom).is_some();
        let (open, closed): (Vec<_>, Vec<_>) = polynomial
            .terms()
            .map(|(monomial, c)| (monomial.clone(), c))
            .partition(|(monomial, _)| monomial.factors().any(|(atom, _)| opens(atom)));
        if closed.len() < 2 {
            return polynomial.clone();
        }
        Polynomial::from_iter(open).plus(1.0, &self.as_atom(&Polynomial::from_iter(closed)))
    }

    fn as_atom(&self, sum: &Polynomial) -> Polynomial {
        let (sign, sum) = sum.with_leading_plus();
        // A number that all terms share goes outside, where it can cancel.
        let first = sum.terms().next().map_or(1.0, |(_, coefficient)| coefficient.abs());
        let shared = if sum.terms().all(|(_, c)| c.abs() == first) { first } else { 1.0 };
        let unit = sum.terms().map(|(monomial, c)| (monomial.clone(), c / shared));
        Polynomial::atom(plain_sum(self.graph, &unit.collect())).scaled(sign * shared)
    }

    /// An operand after the identities, unless they turn it into something that may cancel:
    /// a squared distance between two points on a circle must not become `2 - 2 cos(a - b)`.
    fn contracted(&mut self, operand: Expr) -> Option<Polynomial> {
        let expanded = self.expanded[&operand].clone();
        let contracted = self.angles.contract(&expanded);
        let no_waves = contracted.atoms().all(|atom| self.angles.parts(atom).is_none());
        (contracted.len() <= 1 || (no_waves && contracted.len() < expanded.len())).then_some(contracted)
    }

    fn argument(&mut self, operand: Expr) -> Expr {
        self.contracted(operand).map_or(operand, |sum| plain_sum(self.graph, &sum))
    }

    fn as_term(&mut self, operand: Expr) -> Polynomial {
        match self.contracted(operand) {
            Some(term) if term.len() <= 1 => term,
            Some(sum) => self.as_atom(&sum),
            None => Polynomial::atom(operand),
        }
    }
}

fn power_of_term(term: &Polynomial, power: i32) -> Option<Polynomial> {
    let (monomial, coefficient) = term.terms().next()?;
    let raised = Monomial::default().times_power(monomial, power);
    Some(Polynomial::from_iter([(raised, coefficient.powi(power))]))
}
