//! Turns the nodes of expressions into the kernel's operations.

use std::cell::Cell;

use super::data::{Entries, Staircases, hash};
use crate::expr::{Binary, Expr, ExprMap, Graph, Node, Unary};
use crate::kernel::{Builder, Term, elementary, special};

pub struct Emitter<'b> {
    b: &'b Builder,
    g: &'b Graph,
    /// Whether to divide by a constant whose reciprocal is rounded. A map's `floor(x/49)` needs that.
    divides_exactly: bool,
    staircases: Staircases,
    pub entries: Entries<'b>,
    /// A constant that the precision cannot hold, if one has turned up.
    pub unrepresentable: Cell<Option<f64>>,
}

/// What one function has so far.
#[derive(Default)]
struct Emitted<'b> {
    terms: ExprMap<Term<'b>>,
    /// The sine and the cosine of each angle, which come as a pair.
    pairs: ExprMap<[Term<'b>; 2]>,
}

impl<'b> Emitter<'b> {
    pub fn new(b: &'b Builder, g: &'b Graph, divides_exactly: bool) -> Self {
        Self {
            b,
            g,
            divides_exactly,
            staircases: Staircases::default(),
            entries: Entries::default(),
            unrepresentable: Cell::new(None),
        }
    }

    /// Emits `roots`, going no deeper than where `given` has a value.
    pub fn emit(&self, roots: &[Expr], given: impl Fn(Expr, Node) -> Option<Term<'b>>) -> Vec<Term<'b>> {
        let mut emitted = Emitted::default();
        // Depth first, so that values are made near their use and few are live at once.
        let mut pending: Vec<Expr> = roots.iter().rev().copied().collect();
        while let Some(&e) = pending.last() {
            let node = self.g.node(e);
            let term = if let Some(term) = emitted.terms.get(&e).copied().or_else(|| given(e, node)) {
                term
            } else if let Some(operand) = node.operands().find(|a| !emitted.terms.contains_key(a)) {
                pending.push(operand);
                continue;
            } else {
                self.operation(node, &mut emitted)
            };
            emitted.terms.insert(e, term);
            pending.pop();
        }
        roots.iter().map(|root| emitted.terms[root]).collect()
    }

    fn operation(&self, node: Node, emitted: &mut Emitted<'b>) -> Term<'b> {
        let terms = &emitted.terms;
        match node {
            Node::Number(bits) => self.number(f64::from_bits(bits)),
            Node::Symbol(_) => unreachable!("every symbol is given"),
            Node::Lookup(index, a) => self.staircases.at(&self.g.staircase(index), terms[&a]),
            Node::Entry(offset, row, step) => {
                let batch = self.g.batch().expect("a graph with entries has a batch");
                self.entries.at(batch, offset, terms[&row], terms[&step])
            }
            Node::Power(a, n) => elementary::whole_power(terms[&a], n as u32),
            Node::Select(condition, a, b) => terms[&condition].select(terms[&a], terms[&b]),
            Node::Unary(Unary::Sin, a) => self.sin_cos(a, emitted)[0],
            Node::Unary(Unary::Cos, a) => self.sin_cos(a, emitted)[1],
            Node::Unary(Unary::Tan, a) => {
                let [sin, cos] = self.sin_cos(a, emitted);
                sin / cos
            }
            Node::Unary(op, a) => unary(op, terms[&a]),
            Node::Binary(Binary::Div, a, b) if self.divides_exactly && !is_power_of_two(terms[&b]) => {
                terms[&a] / terms[&b]
            }
            Node::Binary(op, a, b) => binary(op, terms[&a], terms[&b]),
        }
    }

    fn number(&self, value: f64) -> Term<'b> {
        if value.is_finite() && !self.b.precision().holds(value) {
            self.unrepresentable.set(Some(value));
        }
        self.b.real(value)
    }

    fn sin_cos(&self, angle: Expr, emitted: &mut Emitted<'b>) -> [Term<'b>; 2] {
        *emitted.pairs.entry(angle).or_insert_with(|| {
            let [sin, cos] = elementary::sin_cos(emitted.terms[&angle]);
            match self.g.name(angle) {
                Some(name) => [sin.named(&format!("sin_{name}")), cos.named(&format!("cos_{name}"))],
                None => [sin, cos],
            }
        })
    }
}

fn is_power_of_two(term: Term) -> bool {
    term.known().is_some_and(|value| value.abs() == value.abs().log2().round().exp2())
}

fn unary(op: Unary, x: Term) -> Term {
    match op {
        Unary::Neg => -x,
        Unary::Not => !x,
        Unary::Asin => elementary::asin(x),
        Unary::Acos => elementary::acos(x),
        Unary::Atan => elementary::atan2(x, x.like(1.0)),
        Unary::Sinh => elementary::sinh(x),
        Unary::Cosh => elementary::cosh(x),
        Unary::Tanh => elementary::tanh(x),
        Unary::Asinh => elementary::asinh(x),
        Unary::Acosh => elementary::acosh(x),
        Unary::Atanh => elementary::atanh(x),
        Unary::Exp => elementary::exp(x),
        Unary::Log => elementary::log(x),
        Unary::Sqrt => x.sqrt(),
        Unary::Abs => x.abs(),
        Unary::Sign => x.sign(),
        Unary::Floor => x.floor(),
        Unary::Erf => special::erf(x),
        Unary::Erfc => special::erfc(x),
        Unary::Bessel(order) => special::bessel(order, x),
        Unary::Sech => elementary::sech(x),
        Unary::Csch => elementary::csch(x),
        Unary::Tail(tail) => elementary::tail(tail, x),
        Unary::Vanishing => x.eq(0.0).select(x.like(0.0), f64::NAN),
        Unary::Sin | Unary::Cos | Unary::Tan => unreachable!("these share a pair"),
    }
}

fn binary<'b>(op: Binary, a: Term<'b>, b: Term<'b>) -> Term<'b> {
    match op {
        Binary::Add => a + b,
        Binary::Sub | Binary::Fraction => a - b,
        Binary::Mul => a * b,
        Binary::Div => match b.known() {
            Some(divisor) => a * divisor.recip(),
            None => a / b,
        },
        // The powers in gravitation and in contact forces need only a square root.
        Binary::Pow => match b.known().filter(|n| n.abs() < 16.0 && n.abs().fract() == 0.5) {
            Some(n) => {
                let size = elementary::whole_power(a, n.abs() as u32) * a.sqrt();
                if n < 0.0 { 1.0 / size } else { size }
            }
            None => elementary::pow(a, b),
        },
        Binary::Atan2 => elementary::atan2(a, b),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::Mod => elementary::modulo(a, b),
        Binary::Hypot => elementary::hypot(a, b),
        Binary::Less | Binary::Below => a.lt(b),
        Binary::Within => a.abs().le(b),
        Binary::LessEqual => a.le(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Hash => hash(a, b),
    }
}
