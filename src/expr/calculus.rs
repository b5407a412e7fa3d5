//! Derivatives, by forward accumulation over the graph.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::cusps::{Cusps, resting_factors};
use super::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Partials, Unary};

impl Graph {
    /// How `roots` change when each symbol in `rates` changes at its rate and the others rest.
    pub fn derivatives(&self, roots: &[Expr], rates: &ExprMap<Expr>) -> Vec<Expr> {
        let zero = self.number(0.0);
        let mut known = rates.clone();
        let nodes = self.reachable(roots);
        let cusps = Cusps::find(self, roots, &nodes);
        for (e, node) in nodes {
            if node.operands().any(|a| known.contains_key(&a)) {
                let rate_of = |a| known.get(&a).copied().unwrap_or(zero);
                let rate = cusps.at_rest(self.chain_rule(e, node, &cusps, rate_of), e, rate_of);
                if rate != zero {
                    known.insert(e, rate);
                }
            }
        }
        roots.iter().map(|root| known.get(root).copied().unwrap_or(zero)).collect()
    }

    pub fn derivative(&self, root: Expr, rates: &ExprMap<Expr>) -> Expr {
        self.derivatives(&[root], rates)[0]
    }

    pub fn partials(&self, roots: &[Expr], symbol: Expr) -> Vec<Expr> {
        self.derivatives(roots, &ExprMap::from_iter([(symbol, self.number(1.0))]))
    }

    pub fn partial(&self, root: Expr, symbol: Expr) -> Expr {
        self.partials(&[root], symbol)[0]
    }

    /// The `c` for which `e` is `c*symbol` plus something free of the symbol, if there is one.
    pub fn linear_coefficient(&self, e: Expr, symbol: Expr) -> Option<Expr> {
        let changing = self.dependents(&[e], &ExprSet::from_iter([symbol]));
        let linear = |&part: &Expr| match self.node(part) {
            Node::Symbol(_) | Node::Unary(Unary::Neg, _) => true,
            Node::Binary(Binary::Add | Binary::Sub, ..) => true,
            Node::Binary(Binary::Mul, a, b) => !(changing.contains(&a) && changing.contains(&b)),
            Node::Binary(Binary::Div, _, b) => !changing.contains(&b),
            _ => false,
        };
        changing.iter().all(linear).then(|| self.partial(e, symbol))
    }

    /// The oldest part of `e` that is not linear in `symbols`, if there is one. A choice may be between linear parts.
    pub fn nonlinear_part(&self, e: Expr, symbols: &[Expr]) -> Option<Expr> {
        let changing = self.dependents(&[e], &symbols.iter().copied().collect());
        let is_linear = |part: Expr| match self.node(part) {
            Node::Symbol(_) | Node::Unary(Unary::Neg, _) | Node::Binary(Binary::Add | Binary::Sub, ..) => {
                true
            }
            Node::Binary(Binary::Mul, a, b) => !(changing.contains(&a) && changing.contains(&b)),
            Node::Binary(Binary::Div, _, other) | Node::Select(other, ..) => !changing.contains(&other),
            _ => false,
        };
        changing.iter().copied().filter(|&part| !is_linear(part)).min()
    }

    /// The symbols of `e` that stand in no function and no power, in ascending order. No other has a linear coefficient.
    pub fn outer_symbols(&self, e: Expr) -> Vec<Expr> {
        use Binary::{Add, Div, Mul, Sub};
        let is_arithmetic =
            |node: Node| matches!(node, Node::Unary(Unary::Neg, _) | Node::Binary(Add | Sub | Mul | Div, ..));
        let functions = self.reachable(&[e]).into_iter().filter(|&(_, node)| !is_arithmetic(node));
        let inner = self.symbols_in(&functions.flat_map(|(_, node)| node.operands()).collect::<Vec<_>>());
        let mut symbols = self.symbols_in(&[e]);
        symbols.retain(|symbol| inner.binary_search(symbol).is_err());
        symbols
    }

    /// The sum of `|x de/dx|` over `symbols`: how far relative changes in them move `e`.
    pub fn sensitivity(&self, e: Expr, symbols: &[Expr]) -> Expr {
        let used = self.symbols_in(&[e]).into_iter().filter(|symbol| symbols.contains(symbol));
        let partials = Partials::new(self, &[e]);
        self.sum(used.map(|x| self.unary(Unary::Abs, self.mul(x, partials.by(x)[0]))))
    }

    pub(super) fn chain_rule(&self, e: Expr, node: Node, cusps: &Cusps, rate: impl Fn(Expr) -> Expr) -> Expr {
        match node {
            Node::Number(_) | Node::Symbol(_) => rate(e),
            // A root's slope is infinite at zero, but an argument that rests there leaves it at rest.
            Node::Unary(Unary::Sqrt, a) if cusps.can_vanish(e) && !resting_factors(self, a).is_empty() => {
                let slope = self.unary_rule(e, Unary::Sqrt, a, rate(a));
                let rests = self.binary(Binary::And, self.within(a, 0.0), self.within(rate(a), 0.0));
                self.select(rests, self.number(0.0), slope)
            }
            Node::Unary(op, a) => self.unary_rule(e, op, a, rate(a)),
            Node::Binary(Binary::Pow, a, b) => self.power_rule(e, a, b, cusps, &rate),
            // The inner length may be zero while the outer one is not.
            Node::Binary(Binary::Hypot, a, b) if self.is_root(a) || self.is_root(b) => {
                self.div(self.half_square_rate(e, &rate), e)
            }
            Node::Binary(op, a, b) => self.binary_rule(e, op, [a, b], [rate(a), rate(b)], cusps),
            // A power of a length is smooth at zero, where the length's own derivative is 0/0.
            Node::Power(a, n) => match self.node(a) {
                Node::Unary(Unary::Sqrt, square) => {
                    self.mul(self.scale(0.5 * f64::from(n), self.power(a, n - 2)), rate(square))
                }
                Node::Binary(Binary::Hypot, ..) => {
                    self.mul(self.scale(n.into(), self.power(a, n - 2)), self.half_square_rate(a, &rate))
                }
                _ => self.mul(self.scale(n.into(), self.power(a, n - 1)), rate(a)),
            },
            Node::Lookup(..) | Node::Entry(..) => self.number(0.0),
            Node::Select(condition, a, b) => self.select(condition, rate(a), rate(b)),
        }
    }

    fn is_root(&self, e: Expr) -> bool {
        matches!(self.node(e), Node::Unary(Unary::Sqrt, _) | Node::Binary(Binary::Hypot, ..))
    }

    /// `e e'`, which for a square root or a `hypot` of any number of parts needs no division.
    fn half_square_rate(&self, e: Expr, rate: &dyn Fn(Expr) -> Expr) -> Expr {
        let mut rest = e;
        let mut total = self.number(0.0);
        while let Node::Binary(Binary::Hypot, earlier, last) = self.node(rest) {
            (rest, total) = (earlier, self.add(self.half_square_rate(last, rate), total));
        }
        match self.node(rest) {
            Node::Unary(Unary::Sqrt, square) => self.add(self.scale(0.5, rate(square)), total),
            _ => self.add(self.mul(rest, rate(rest)), total),
        }
    }

    /// The rate of `e = a^n`. Where `a` is zero, the textbook's rule reads 0 × ∞ in several ways.
    fn power_rule(&self, e: Expr, a: Expr, n: Expr, cusps: &Cusps, rate: &dyn Fn(Expr) -> Expr) -> Expr {
        let g = self;
        let zero = g.number(0.0);
        let one = g.number(1.0);
        let lowered = g.binary(Binary::Pow, a, g.sub(n, one));
        let mut by_exponent = g.mul(g.mul(e, g.unary(Unary::Log, a)), rate(n));
        let mut by_base = g.mul(g.mul(n, lowered), rate(a));
        if g.value(a).is_none() && cusps.can_vanish(e) {
            let both = |a, b| g.binary(Binary::And, a, b);
            let is_zero = g.within(a, 0.0);
            by_exponent = g.select(both(is_zero, g.below(zero, n)), zero, by_exponent);
            // As for a square root. A sum of squares only seems to rest at zero, where its square root is a cone.
            let least = g.number(if g.squared_parts(a).is_some() { 0.5 } else { 0.0 });
            let rests = both(both(g.below(least, n), g.below(n, one)), g.within(rate(a), 0.0));
            by_base = g.select(both(is_zero, g.binary(Binary::Or, g.within(n, 0.0), rests)), zero, by_base);
            if let Some(length) = cusps.length_in(a) {
                // Of a length's powers above the first, only the square has a second derivative other than zero.
                let scale = g.substitute(a, &ExprMap::from_iter([(length, one)]));
                let of_square = g.mul(g.scale(2.0, g.power(scale, 2)), g.half_square_rate(length, rate));
                let limit = g.select(g.within(g.sub(n, g.number(2.0)), 0.0), of_square, zero);
                by_base = g.select(both(is_zero, g.below(one, n)), limit, by_base);
            }
        }
        g.add(by_base, by_exponent)
    }

    fn unary_rule(&self, e: Expr, op: Unary, a: Expr, da: Expr) -> Expr {
        let g = self;
        let one = g.number(1.0);
        let circle = || g.unary(Unary::Sqrt, g.mul(g.sub(one, a), g.add(one, a)));
        match op {
            Unary::Neg => g.neg(da),
            Unary::Sin => g.mul(g.unary(Unary::Cos, a), da),
            Unary::Cos => g.neg(g.mul(g.unary(Unary::Sin, a), da)),
            Unary::Tan => g.mul(g.add(one, g.power(e, 2)), da),
            Unary::Asin => g.div(da, circle()),
            Unary::Acos => g.neg(g.div(da, circle())),
            Unary::Atan => g.div(da, g.add(one, g.power(a, 2))),
            Unary::Sinh => g.mul(g.unary(Unary::Cosh, a), da),
            Unary::Cosh => g.mul(g.unary(Unary::Sinh, a), da),
            Unary::Tanh => g.mul(g.sub(one, g.power(e, 2)), da),
            Unary::Asinh => g.div(da, g.binary(Binary::Hypot, one, a)),
            Unary::Acosh => {
                g.div(da, g.mul(g.unary(Unary::Sqrt, g.sub(a, one)), g.unary(Unary::Sqrt, g.add(a, one))))
            }
            Unary::Atanh => g.div(da, g.mul(g.sub(one, a), g.add(one, a))),
            // Gompertz's curve has vanished long before its exponent overflows.
            Unary::Exp
                if g.factors(a)
                    .iter()
                    .any(|&factor| matches!(g.node(factor), Node::Unary(Unary::Exp, _))) =>
            {
                let rate = g.mul(e, da);
                g.select(g.within(e, 0.0), g.number(0.0), rate)
            }
            Unary::Exp => g.mul(e, da),
            Unary::Log => g.div(da, a),
            Unary::Sqrt => g.div(g.scale(0.5, da), e),
            Unary::Erf | Unary::Erfc => {
                let rise = g.mul(g.scale(FRAC_2_SQRT_PI, g.unary(Unary::Exp, g.neg(g.power(a, 2)))), da);
                if op == Unary::Erf { rise } else { g.neg(rise) }
            }
            Unary::Bessel(0) => g.neg(g.mul(g.unary(Unary::Bessel(1), a), da)),
            Unary::Bessel(order) => {
                let difference =
                    g.sub(g.unary(Unary::Bessel(order - 1), a), g.unary(Unary::Bessel(order + 1), a));
                g.mul(g.scale(0.5, difference), da)
            }
            Unary::Sech => g.neg(g.mul(g.mul(e, g.unary(Unary::Tanh, a)), da)),
            Unary::Csch => g.neg(g.mul(g.div(e, g.unary(Unary::Tanh, a)), da)),
            Unary::Tail(tail) => g.mul(g.unary(Unary::Tail(tail.differentiated()), a), da),
            Unary::Vanishing => g.unary(op, da),
            Unary::Abs => g.mul(g.unary(Unary::Sign, a), da),
            Unary::Sign | Unary::Floor | Unary::Not => g.number(0.0),
        }
    }

    fn binary_rule(
        &self,
        e: Expr,
        op: Binary,
        [a, b]: [Expr; 2],
        [da, db]: [Expr; 2],
        cusps: &Cusps,
    ) -> Expr {
        let g = self;
        match op {
            Binary::Add | Binary::Sub => g.binary(op, da, db),
            Binary::Fraction => da,
            Binary::Mul => g.add(cusps.guarded(g.mul(da, b), b, a), cusps.guarded(g.mul(a, db), a, b)),
            Binary::Div => g.div(g.sub(da, cusps.guarded(g.mul(e, db), a, b)), b),
            Binary::Pow => unreachable!("a power has a rule of its own"),
            Binary::Atan2 => g.div(g.sub(g.mul(b, da), g.mul(a, db)), g.add(g.power(a, 2), g.power(b, 2))),
            Binary::Min => g.select(g.binary(Binary::Less, b, a), db, da),
            Binary::Max => g.select(g.binary(Binary::Less, a, b), db, da),
            Binary::Mod => g.sub(da, g.mul(g.unary(Unary::Floor, g.div(a, b)), db)),
            Binary::Hypot => g.div(g.add(g.mul(a, da), g.mul(b, db)), e),
            Binary::Less | Binary::LessEqual | Binary::And | Binary::Or | Binary::Hash => g.number(0.0),
            Binary::Within | Binary::Below => g.number(0.0),
        }
    }
}
