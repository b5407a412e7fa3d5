//! Derivatives, by forward accumulation over the graph.

use super::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

impl Graph {
    /// How `roots` change when each symbol in `rates` changes at its rate and the others rest.
    pub fn derivatives(&self, roots: &[Expr], rates: &ExprMap<Expr>) -> Vec<Expr> {
        let zero = self.number(0.0);
        let mut known = rates.clone();
        for (e, node) in self.reachable(roots) {
            if node.operands().any(|a| known.contains_key(&a)) {
                let rate = self.chain_rule(e, node, |a| known.get(&a).copied().unwrap_or(zero));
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

    /// The sum of `|x de/dx|` over `symbols`: how far relative changes in them move `e`.
    pub fn sensitivity(&self, e: Expr, symbols: &[Expr]) -> Expr {
        let used = self.symbols_in(&[e]).into_iter().filter(|symbol| symbols.contains(symbol));
        self.sum(used.map(|x| self.unary(Unary::Abs, self.mul(x, self.partial(e, x)))))
    }

    fn chain_rule(&self, e: Expr, node: Node, rate: impl Fn(Expr) -> Expr) -> Expr {
        match node {
            Node::Number(_) | Node::Symbol(_) => rate(e),
            Node::Unary(op, a) => self.unary_rule(e, op, a, rate(a)),
            Node::Binary(op, a, b) => self.binary_rule(e, op, [a, b], [rate(a), rate(b)]),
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
            Node::Lookup(..) => self.number(0.0),
            Node::Select(condition, a, b) => self.select(condition, rate(a), rate(b)),
        }
    }

    /// `e e'`, for a `hypot` of any number of parts.
    fn half_square_rate(&self, e: Expr, rate: impl Fn(Expr) -> Expr) -> Expr {
        let mut rest = e;
        let mut total = self.number(0.0);
        while let Node::Binary(Binary::Hypot, earlier, last) = self.node(rest) {
            (rest, total) = (earlier, self.add(self.mul(last, rate(last)), total));
        }
        self.add(self.mul(rest, rate(rest)), total)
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
            Unary::Exp => g.mul(e, da),
            Unary::Log => g.div(da, a),
            Unary::Sqrt => g.div(g.scale(0.5, da), e),
            Unary::Abs => g.mul(g.unary(Unary::Sign, a), da),
            Unary::Sign | Unary::Floor | Unary::Not => g.number(0.0),
        }
    }

    fn binary_rule(&self, e: Expr, op: Binary, [a, b]: [Expr; 2], [da, db]: [Expr; 2]) -> Expr {
        let g = self;
        match op {
            Binary::Add | Binary::Sub => g.binary(op, da, db),
            Binary::Fraction => da,
            Binary::Mul => g.add(g.mul(da, b), g.mul(a, db)),
            Binary::Div => g.div(g.sub(da, g.mul(e, db)), b),
            Binary::Pow => {
                let lowered = g.binary(Binary::Pow, a, g.sub(b, g.number(1.0)));
                let by_exponent = g.mul(g.mul(e, g.unary(Unary::Log, a)), db);
                g.add(g.mul(g.mul(b, lowered), da), by_exponent)
            }
            Binary::Atan2 => g.div(g.sub(g.mul(b, da), g.mul(a, db)), g.add(g.power(a, 2), g.power(b, 2))),
            Binary::Min => g.select(g.binary(Binary::Less, b, a), db, da),
            Binary::Max => g.select(g.binary(Binary::Less, a, b), db, da),
            Binary::Mod => g.sub(da, g.mul(g.unary(Unary::Floor, g.div(a, b)), db)),
            Binary::Hypot => g.div(g.add(g.mul(a, da), g.mul(b, db)), e),
            Binary::Less | Binary::LessEqual | Binary::And | Binary::Or | Binary::Hash => g.number(0.0),
        }
    }
}
