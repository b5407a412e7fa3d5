//! Quotients and logarithms of exponentials, such as a logistic, a softplus or `1/cosh(u)^2`, far out. There the
//! exponential overflows although the function does not. So `exp(u)` is written as `P/Q`, where one of the two is 1 and the
//! other is `exp(-|u|)`, and the fractions are cleared: `1/(1 + exp(u))` becomes `Q/(Q + P)`.

use std::collections::BTreeMap;
use std::f64::consts::LN_2;

use super::Workspace;
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// An argument that never exceeds this needs no care.
const HARMLESS: f64 = 20.0;
/// Clearing a sum's fractions costs the square of their number.
const MAX_DENOMINATORS: usize = 4;
const MAX_FAMILY: usize = 256;

/// `mantissa` over a product of powers of denominators `Q`, none of which can overflow.
#[derive(Clone)]
struct Scaled {
    mantissa: Expr,
    powers: BTreeMap<Expr, i32>,
}

impl Scaled {
    fn plain(mantissa: Expr) -> Self {
        Self { mantissa, powers: BTreeMap::new() }
    }

    fn power(&self, denominator: Expr) -> i32 {
        self.powers.get(&denominator).copied().unwrap_or(0)
    }

    fn grows(&self) -> bool {
        self.powers.values().any(|&n| n > 0)
    }

    /// With the powers of both, joined by `join`.
    fn joined(mantissa: Expr, a: &Self, b: &Self, join: impl Fn(i32, i32) -> i32) -> Self {
        let denominators = a.powers.keys().chain(b.powers.keys());
        let powers = denominators.map(|&q| (q, join(a.power(q), b.power(q)))).filter(|&(_, n)| n != 0);
        Self { mantissa, powers: powers.collect() }
    }

    /// The mantissa that gives the same value over the denominators of `other`.
    fn over(&self, g: &Graph, other: &Self) -> Expr {
        let change = Self::joined(self.mantissa, other, self, |wanted, own| wanted - own);
        let times = |product, (&q, &n): (&Expr, &i32)| {
            if n > 0 { g.mul(product, g.power(q, n)) } else { g.div(product, g.power(q, -n)) }
        };
        change.powers.iter().fold(self.mantissa, times)
    }

    fn value(&self, g: &Graph) -> Expr {
        self.over(g, &Self::plain(self.mantissa))
    }
}

struct Rewriter<'s> {
    space: &'s Workspace,
    /// The nodes that a divisor or a logarithm grows with.
    opened: ExprSet,
    /// `-log(Q)` for the denominators that have one.
    logarithms: ExprMap<Expr>,
    /// For each term of a sum of exponentials alone, the exponents of all its terms.
    families: ExprMap<Vec<Expr>>,
    scaled: ExprMap<Scaled>,
    new: ExprMap<Expr>,
}

pub fn rewrite(space: &Workspace, root: Expr) -> Expr {
    let g = &space.graph;
    let nodes = g.reachable(&[root]);
    let mut opened = ExprSet::default();
    for &(e, node) in nodes.iter().rev() {
        let is_open = opened.contains(&e);
        match node {
            Node::Binary(Binary::Div, a, b) if is_open => opened.extend([a, b]),
            Node::Binary(Binary::Pow, base, n) if is_open || is_negative(space, n) => opened.extend([base]),
            Node::Binary(Binary::Div, _, a) | Node::Unary(Unary::Log, a) => opened.extend([a]),
            Node::Binary(Binary::Add | Binary::Sub | Binary::Mul, ..)
            | Node::Unary(Unary::Neg | Unary::Sqrt, _)
            | Node::Power(..)
                if is_open =>
            {
                opened.extend(node.operands());
            }
            _ => {}
        }
    }
    let mut rewriter = Rewriter {
        space,
        opened,
        logarithms: ExprMap::default(),
        families: ExprMap::default(),
        scaled: ExprMap::default(),
        new: ExprMap::default(),
    };
    for &(_, node) in &nodes {
        if let Node::Binary(Binary::Div, _, a) | Node::Unary(Unary::Log, a) = node {
            for sum in g.factors(a) {
                rewriter.add_family(sum);
            }
        }
    }
    let present = nodes.iter().map(|&(e, _)| e).collect();
    for (e, node) in nodes {
        rewriter.add(e, node, &present);
    }
    rewriter.new[&root]
}

fn is_negative(space: &Workspace, exponent: Expr) -> bool {
    let is_negated = matches!(space.graph.node(exponent), Node::Unary(Unary::Neg, _));
    space.known(exponent).map_or(is_negated, |n| n < 0.0)
}

impl Rewriter<'_> {
    /// Notes the sum if each of its terms is a multiple of an exponential, as in a softmax.
    fn add_family(&mut self, sum: Expr) {
        let g = &self.space.graph;
        let mut members = Vec::new();
        let mut exponents = Vec::new();
        let mut pending = vec![sum];
        while let Some(term) = pending.pop() {
            if let Node::Binary(Binary::Add | Binary::Sub, a, b) = g.node(term)
                && pending.len() < MAX_FAMILY
            {
                pending.extend([a, b]);
                continue;
            }
            let exponent = |factor| {
                if let Node::Unary(Unary::Exp, u) = g.node(factor) { Some((factor, u)) } else { None }
            };
            let Some((member, u)) = g.factors(term).into_iter().find_map(exponent) else { return };
            if self.families.contains_key(&member) || members.len() == MAX_FAMILY {
                return;
            }
            members.push(member);
            exponents.push(u);
        }
        if members.len() > 1 {
            self.families.extend(members.into_iter().map(|member| (member, exponents.clone())));
        }
    }

    /// `exp(u)` as `exp(u - m)/exp(-m)`, where `m` is its family's largest exponent, unless that is harmless.
    fn member_of_family(&mut self, e: Expr, node: Node) -> Option<Scaled> {
        let g = &self.space.graph;
        let Node::Unary(Unary::Exp, u) = node else { return None };
        let exponents = self.families.get(&e)?.iter().copied();
        let largest = exponents.reduce(|a, b| g.select(g.below(a, b), b, a))?;
        let is_far = g.below(g.number(HARMLESS * HARMLESS), g.power(largest, 2));
        let shift = g.select(is_far, largest, g.number(0.0));
        let denominator = g.unary(Unary::Exp, g.neg(shift));
        self.logarithms.insert(denominator, shift);
        let mantissa = g.unary(Unary::Exp, g.sub(self.new[&u], shift));
        Some(Scaled { mantissa, powers: BTreeMap::from([(denominator, 1)]) })
    }

    fn scaled(&self, e: Expr) -> Scaled {
        self.scaled.get(&e).cloned().unwrap_or_else(|| Scaled::plain(self.new[&e]))
    }

    fn add(&mut self, e: Expr, node: Node, present: &ExprSet) {
        let g = &self.space.graph;
        let mut value = g.rebuild(node, |a| self.new[&a]);
        let mut scaled = None;
        if let Some(member) = self.member_of_family(e, node) {
            scaled = Some(member);
        } else if let Some(exponential) = self.exponential(e, g.node(value)) {
            // A division is cheaper than a second exponential.
            value = exponential.value(g);
            scaled = Some(exponential);
        } else if let Node::Unary(op @ (Unary::Sinh | Unary::Cosh), u) = node {
            scaled = self.hyperbolic(op, u, present);
        } else if node.operands().any(|a| self.scaled.contains_key(&a)) {
            scaled = self.arithmetic(node).filter(|scaled| scaled.powers.len() <= MAX_DENOMINATORS);
            if let Some(scaled) = scaled.as_ref().filter(|_| self.would_overflow(node)) {
                value = scaled.value(g);
            } else if let Node::Unary(Unary::Log, a) = node {
                let argument = self.scaled(a);
                if let Some(growth) = self.growth(&argument) {
                    value = g.add(g.unary(Unary::Log, argument.mantissa), growth);
                }
            }
        }
        self.scaled.extend(scaled.filter(|scaled| !scaled.powers.is_empty()).map(|scaled| (e, scaled)));
        self.new.insert(e, value);
    }

    /// The least and the greatest that `e` can be.
    fn range(&self, e: Expr) -> [f64; 2] {
        self.space.graph.range(self.space.graph.substitute(e, &self.space.fixed))
    }

    /// `exp(u)`, `10^u` or `(k/c)^n` as `P/Q`.
    fn exponential(&mut self, e: Expr, node: Node) -> Option<Scaled> {
        let g = &self.space.graph;
        if !self.opened.contains(&e) {
            return None;
        }
        let zero = g.number(0.0);
        let one = g.number(1.0);
        let (is_large, small, logarithm) = match node {
            Node::Unary(Unary::Exp, u) if self.range(u)[1] > HARMLESS => {
                let is_large = g.below(zero, u);
                (is_large, g.unary(Unary::Exp, g.select(is_large, g.neg(u), u)), Some(u))
            }
            Node::Binary(Binary::Pow, base, u) if self.space.known(base).is_some_and(|base| base > 0.0) => {
                let logarithm = g.mul(u, g.unary(Unary::Log, base));
                if self.range(logarithm)[1] <= HARMLESS {
                    return None;
                }
                let is_large = g.below(zero, logarithm);
                (is_large, g.binary(Binary::Pow, base, g.select(is_large, g.neg(u), u)), Some(logarithm))
            }
            Node::Binary(Binary::Pow, base, n) => {
                let Node::Binary(Binary::Div, above, below) = g.node(base) else { return None };
                // In `(c/k)^n` it is the amount `c` that can vanish, and the constant `k` that cannot.
                let can_vanish = self.space.moves(below) || !self.space.moves(above);
                if !can_vanish || self.space.known(below).is_some_and(|below| below != 0.0) {
                    return None;
                }
                let is_large = g.binary(Binary::Within, below, above);
                (is_large, g.binary(Binary::Pow, g.select(is_large, g.div(below, above), base), n), None)
            }
            _ => return None,
        };
        let denominator = g.select(is_large, small, one);
        self.logarithms.extend(logarithm.map(|logarithm| (denominator, g.select(is_large, logarithm, zero))));
        Some(Scaled { mantissa: g.select(is_large, one, small), powers: BTreeMap::from([(denominator, 1)]) })
    }

    /// `cosh(u)` is `1/sech(u)`. Beside it `sinh(u)` is `tanh(u)/sech(u)`, and alone it is `1/csch(u)`.
    fn hyperbolic(&mut self, op: Unary, typed: Expr, present: &ExprSet) -> Option<Scaled> {
        let g = &self.space.graph;
        let [sinh, cosh] = [Unary::Sinh, Unary::Cosh].map(|op| g.unary(op, typed));
        let u = self.new[&typed];
        let is_open = self.opened.contains(&sinh) || self.opened.contains(&cosh);
        if !is_open || self.range(u).iter().all(|end| end.abs() <= HARMLESS) {
            return None;
        }
        let one = g.number(1.0);
        if !present.contains(&cosh) {
            return Some(Scaled { mantissa: one, powers: BTreeMap::from([(g.unary(Unary::Csch, u), 1)]) });
        }
        let sech = g.unary(Unary::Sech, u);
        let mut logarithm = g.unary(Unary::Log, g.unary(Unary::Cosh, u));
        for side in [u, g.neg(u)] {
            logarithm = g.select(g.below(g.number(HARMLESS), side), g.sub(side, g.number(LN_2)), logarithm);
        }
        self.logarithms.insert(sech, logarithm);
        let mantissa = if op == Unary::Sinh { g.unary(Unary::Tanh, u) } else { one };
        Some(Scaled { mantissa, powers: BTreeMap::from([(sech, 1)]) })
    }

    fn arithmetic(&self, node: Node) -> Option<Scaled> {
        let g = &self.space.graph;
        let operands: Vec<Scaled> = node.operands().map(|a| self.scaled(a)).collect();
        let a = &operands[0];
        let b = &operands[operands.len() - 1];
        Some(match node {
            Node::Unary(Unary::Neg, _) => Scaled { mantissa: g.neg(a.mantissa), ..a.clone() },
            Node::Power(_, n) => Scaled::joined(g.power(a.mantissa, n), a, a, |own, _| own.saturating_mul(n)),
            Node::Binary(Binary::Mul, ..) => {
                Scaled::joined(g.mul(a.mantissa, b.mantissa), a, b, |m, n| m + n)
            }
            Node::Binary(Binary::Div, ..) => {
                Scaled::joined(g.div(a.mantissa, b.mantissa), a, b, |m, n| m - n)
            }
            Node::Unary(Unary::Sqrt, _) => self.raised(a, g.number(0.5))?,
            Node::Binary(Binary::Pow, _, n) => self.raised(a, self.new[&n])?,
            Node::Binary(op @ (Binary::Add | Binary::Sub), ..) if a.grows() || b.grows() => {
                let common = Scaled::joined(a.mantissa, a, b, i32::max);
                Scaled { mantissa: g.binary(op, a.over(g, &common), b.over(g, &common)), ..common }
            }
            _ => return None,
        })
        .filter(|scaled| scaled.powers.values().all(|n| n.abs() < 1 << 10))
    }

    /// `base^n`, for an `n` that is not whole.
    fn raised(&self, base: &Scaled, n: Expr) -> Option<Scaled> {
        let g = &self.space.graph;
        let sign = if is_negative(self.space, n) { -1 } else { 1 };
        let growth = g.mul(g.scale(sign.into(), n), self.growth(base).filter(|_| base.grows())?);
        let powers = BTreeMap::from([(g.unary(Unary::Exp, g.neg(growth)), sign)]);
        Some(Scaled { mantissa: g.binary(Binary::Pow, base.mantissa, n), powers })
    }

    /// Whether the node as typed divides by something that grows, or multiplies that by something that decays.
    fn would_overflow(&self, node: Node) -> bool {
        match node {
            Node::Binary(Binary::Div, _, b) => self.scaled(b).grows(),
            Node::Binary(Binary::Pow, _, n) => is_negative(self.space, n),
            Node::Binary(Binary::Mul, a, b) => {
                let b = self.scaled(b);
                self.scaled(a).powers.iter().any(|(&q, &n)| n * b.power(q) < 0)
            }
            _ => false,
        }
    }

    /// The logarithm of a value over its mantissa.
    fn growth(&self, argument: &Scaled) -> Option<Expr> {
        let g = &self.space.graph;
        let mut total = g.number(0.0);
        for (denominator, &n) in &argument.powers {
            total = g.add(total, g.scale(n.into(), *self.logarithms.get(denominator)?));
        }
        Some(total)
    }
}
