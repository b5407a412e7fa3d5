//! Builds conversions with Rust's operators. Constants are folded, and nothing is reassociated.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::{Conversion, Node, Operation};

#[derive(Default)]
pub struct ConversionBuilder {
    nodes: RefCell<Vec<Node>>,
    positions: RefCell<FxHashMap<Node, usize>>,
}

/// An f64 of each trajectory.
#[derive(Clone, Copy)]
pub struct Double<'b> {
    b: &'b ConversionBuilder,
    node: usize,
}

impl ConversionBuilder {
    pub fn node(&self, node: Node) -> Double<'_> {
        let position = *self.positions.borrow_mut().entry(node).or_insert_with(|| {
            self.nodes.borrow_mut().push(node);
            self.nodes.borrow().len() - 1
        });
        Double { b: self, node: position }
    }

    pub fn constant(&self, value: f64) -> Double<'_> {
        self.node(Node::Constant(value.to_bits()))
    }

    pub fn apply<'b>(&'b self, operation: Operation, operands: &[Double<'b>]) -> Double<'b> {
        let operands = [0, 1, 2].map(|k| *operands.get(k).unwrap_or(&operands[0]));
        let [a, b, c] = operands;
        match (operation, operands.map(Double::value)) {
            (_, [Some(a), Some(b), Some(c)]) => self.constant(operation.apply(a, b, c)),
            (Operation::Select, [Some(0.0), ..]) => c,
            (Operation::Select, [Some(_), ..]) => b,
            (Operation::Multiply | Operation::And, [Some(1.0), ..]) => b,
            (Operation::Multiply | Operation::Divide | Operation::And, [_, Some(1.0), _]) => a,
            _ => self.node(Node::Apply(operation, [a.node, b.node, c.node])),
        }
    }

    pub fn finish(&self, outputs: &[Double]) -> Conversion {
        let all = self.nodes.borrow();
        let mut is_needed = vec![false; all.len()];
        for output in outputs {
            is_needed[output.node] = true;
        }
        for position in (0..all.len()).rev() {
            if let (true, Node::Apply(_, operands)) = (is_needed[position], all[position]) {
                for operand in operands {
                    is_needed[operand] = true;
                }
            }
        }
        let mut renumbered = vec![0; all.len()];
        let mut nodes = Vec::new();
        for position in (0..all.len()).filter(|&position| is_needed[position]) {
            renumbered[position] = nodes.len();
            nodes.push(match all[position] {
                Node::Apply(operation, operands) => Node::Apply(operation, operands.map(|k| renumbered[k])),
                leaf => leaf,
            });
        }
        Conversion { nodes, outputs: outputs.iter().map(|output| renumbered[output.node]).collect() }
    }
}

/// A `Double`, or a number that becomes a constant.
pub trait Operand<'b> {
    fn within(self, b: &'b ConversionBuilder) -> Double<'b>;
}

impl<'b> Operand<'b> for Double<'b> {
    fn within(self, _: &'b ConversionBuilder) -> Self {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn within(self, b: &'b ConversionBuilder) -> Double<'b> {
        b.constant(self)
    }
}

impl<'b> Double<'b> {
    /// `None` unless it is a constant.
    pub fn value(self) -> Option<f64> {
        let Node::Constant(bits) = self.b.nodes.borrow()[self.node] else { return None };
        Some(f64::from_bits(bits))
    }

    fn unary(self, operation: Operation) -> Self {
        self.b.apply(operation, &[self])
    }

    fn binary(self, operation: Operation, other: impl Operand<'b>) -> Self {
        self.b.apply(operation, &[self, other.within(self.b)])
    }

    pub fn abs(self) -> Self {
        self.unary(Operation::Abs)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Operation::Sqrt)
    }

    pub fn floor(self) -> Self {
        self.unary(Operation::Floor)
    }

    pub fn ceil(self) -> Self {
        -(-self).floor()
    }

    pub fn round(self) -> Self {
        self.unary(Operation::Round)
    }

    pub fn is_finite(self) -> Self {
        self.unary(Operation::IsFinite)
    }

    pub fn lt(self, other: impl Operand<'b>) -> Self {
        self.binary(Operation::Less, other)
    }

    pub fn le(self, other: impl Operand<'b>) -> Self {
        self.binary(Operation::LessEqual, other)
    }

    pub fn gt(self, other: impl Operand<'b>) -> Self {
        other.within(self.b).lt(self)
    }

    pub fn ge(self, other: impl Operand<'b>) -> Self {
        other.within(self.b).le(self)
    }

    pub fn equals(self, other: impl Operand<'b>) -> Self {
        self.binary(Operation::Equal, other)
    }

    pub fn and(self, other: Self) -> Self {
        self.binary(Operation::And, other)
    }

    pub fn or(self, other: Self) -> Self {
        self.binary(Operation::Or, other)
    }

    pub fn select(self, then: impl Operand<'b>, otherwise: impl Operand<'b>) -> Self {
        self.b.apply(Operation::Select, &[self, then.within(self.b), otherwise.within(self.b)])
    }

    /// The limit if this is NaN.
    pub fn at_most(self, limit: Self) -> Self {
        self.lt(limit).select(self, limit)
    }

    /// The limit if this is NaN.
    pub fn at_least(self, limit: Self) -> Self {
        self.gt(limit).select(self, limit)
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $operation:ident) => {
        impl<'b, Other: Operand<'b>> std::ops::$trait<Other> for Double<'b> {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                self.binary(Operation::$operation, other)
            }
        }
    };
}

operator!(Add, add, Add);
operator!(Sub, sub, Subtract);
operator!(Mul, mul, Multiply);
operator!(Div, div, Divide);

impl std::ops::Neg for Double<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Operation::Negate)
    }
}
