//! Values with overloaded operators. Constants fold, so code for an unused feature vanishes.

use std::ops;

use arrayvec::ArrayVec;

use super::{Builder, Op, Operator, Type, Value};

#[derive(Clone, Copy)]
pub struct Term<'b> {
    pub(super) builder: &'b Builder,
    pub(super) value: Value,
}

/// A term, or a Rust literal that becomes a constant of the type needed.
pub trait Operand<'b>: Copy {
    fn as_type(self, builder: &'b Builder, ty: Type) -> Term<'b>;
}

impl<'b> Operand<'b> for Term<'b> {
    fn as_type(self, _: &'b Builder, ty: Type) -> Term<'b> {
        assert_eq!(self.ty(), ty, "operands of different types");
        self
    }
}

macro_rules! literal_operands {
    ($($literal:ty),*) => {$(
        impl<'b> Operand<'b> for $literal {
            fn as_type(self, builder: &'b Builder, ty: Type) -> Term<'b> {
                builder.constant(ty, self.into())
            }
        }
    )*};
}
literal_operands!(f64, i32, u32, bool);

macro_rules! unary_methods {
    ($($method:ident: $operator:ident),*) => {$(
        pub fn $method(self) -> Self {
            self.builder.apply(Operator::$operator, &[self])
        }
    )*};
}

macro_rules! binary_methods {
    ($($method:ident: $operator:ident),*) => {$(
        pub fn $method(self, other: impl Operand<'b>) -> Self {
            self.builder.apply(Operator::$operator, &[self, self.like(other)])
        }
    )*};
}

impl<'b> Term<'b> {
    pub fn builder(self) -> &'b Builder {
        self.builder
    }

    pub fn ty(self) -> Type {
        self.builder.definition(self.value).ty
    }

    /// Its value, if that is a constant.
    pub fn known(self) -> Option<f64> {
        let Op::Constant(bits) = self.builder.definition(self.value).op else { return None };
        Some(f64::from_bits(bits))
    }

    pub fn named(self, name: &str) -> Self {
        self.builder.name(self.value, name);
        self
    }

    /// `other` as a term of this one's type.
    pub fn like(self, other: impl Operand<'b>) -> Self {
        other.as_type(self.builder, self.ty())
    }

    unary_methods!(abs: Abs, sign: Sign, sqrt: Sqrt, floor: Floor, round: Round, is_finite: IsFinite);
    unary_methods!(opaque: Opaque, power_of_two: PowerOfTwo, exponent: Exponent, to_real: ToReal, to_int: ToInt);
    binary_methods!(min: Min, max: Max, lt: Less, le: LessEqual, eq: Equal, negate_if_odd: NegateIfOdd);
    binary_methods!(xor: Xor, rotate_left: RotateLeft);

    pub fn gt(self, other: impl Operand<'b>) -> Self {
        self.like(other).lt(self)
    }

    pub fn ge(self, other: impl Operand<'b>) -> Self {
        self.like(other).le(self)
    }

    /// `then` where this condition holds, and `otherwise` elsewhere.
    pub fn select(self, then: Self, otherwise: impl Operand<'b>) -> Self {
        self.builder.apply(Operator::Select, &[self, then, then.like(otherwise)])
    }

    fn operands_of(self, wanted: Operator) -> Option<ArrayVec<Self, 3>> {
        match &self.builder.definition(self.value).op {
            Op::Apply(operator, operands) if *operator == wanted => {
                Some(operands.iter().map(|&value| Term { value, ..self }).collect())
            }
            _ => None,
        }
    }

    fn as_product(self) -> Option<[Self; 2]> {
        let negated = self.operands_of(Operator::Neg).map(|operands| operands[0]);
        let factors = negated.unwrap_or(self).operands_of(Operator::Mul)?;
        Some([if negated.is_some() { -factors[0] } else { factors[0] }, factors[1]])
    }
}

impl Builder {
    fn apply<'b>(&'b self, operator: Operator, operands: &[Term<'b>]) -> Term<'b> {
        use Operator::*;
        let ty = match operator {
            IsFinite | Less | LessEqual | Equal => Type::Bool,
            ToReal => Type::Real,
            ToInt => Type::Int,
            _ => operands[operands.len() - 1].ty(),
        };
        let known: ArrayVec<Option<f64>, 3> = operands.iter().map(|term| term.known()).collect();
        if let Some(values) = known.iter().copied().collect::<Option<ArrayVec<f64, 3>>>() {
            return self.constant(ty, fold(operator, ty, &values));
        }
        let a = operands[0];
        let b = operands[operands.len() - 1];
        match (operator, &known[..]) {
            (Add | Or, [Some(0.0), _]) | (Mul, [Some(1.0), _]) | (Mul | And, [_, Some(0.0)]) => b,
            (Add | Sub | Or, [_, Some(0.0)]) | (Mul | Div, [_, Some(1.0)]) | (Mul | And, [Some(0.0), _]) => a,
            (And, [Some(_), _]) | (Or, [_, Some(_)]) if ty == Type::Bool => b,
            (And, [_, Some(_)]) | (Or, [Some(_), _]) if ty == Type::Bool => a,
            (Sub, [Some(0.0), _]) | (Mul, [Some(-1.0), _]) if ty == Type::Real => -b,
            (Mul, [_, Some(-1.0)]) if ty == Type::Real => -a,
            (Select, [Some(0.0), ..]) => b,
            (Select, [Some(_), ..]) => operands[1],
            (Select, _) if operands[1].value == b.value => b,
            _ => self.rewritten(operator, ty, a, b).unwrap_or_else(|| {
                self.emit(Op::Apply(operator, operands.iter().map(|term| term.value).collect()), ty)
            }),
        }
    }

    /// A product is fused into every sum of it, whoever else uses it. If fusing depended on the
    /// other users, as it does in a compiler, saving a path could change the path.
    fn rewritten<'b>(&'b self, operator: Operator, ty: Type, a: Term<'b>, b: Term<'b>) -> Option<Term<'b>> {
        let fused = |[x, y]: [Term<'b>; 2], addend| self.apply(Operator::MulAdd, &[x, y, addend]);
        match (operator, ty) {
            (Operator::Neg | Operator::Not, _) => Some(a.operands_of(operator)?[0]),
            (Operator::Add, Type::Real) => {
                b.as_product().map(|xy| fused(xy, a)).or_else(|| Some(fused(a.as_product()?, b)))
            }
            (Operator::Sub, Type::Real) => {
                let first = b.as_product().map(|[x, y]| fused([-x, y], a));
                first.or_else(|| Some(fused(a.as_product()?, -b)))
            }
            _ => None,
        }
    }
}

fn fold(operator: Operator, ty: Type, x: &[f64]) -> f64 {
    use Operator::*;
    let value = match operator {
        Mul if ty == Type::Int => (x[0] as i32).wrapping_mul(x[1] as i32).into(),
        Add => x[0] + x[1],
        Sub => x[0] - x[1],
        Mul => x[0] * x[1],
        Div => x[0] / x[1],
        MulAdd => x[0].mul_add(x[1], x[2]),
        Neg => -x[0],
        Abs => x[0].abs(),
        Sign => f64::from(x[0] > 0.0) - f64::from(x[0] < 0.0),
        Sqrt => x[0].sqrt(),
        Floor => x[0].floor(),
        Round => x[0].round_ties_even(),
        Min => x[0].min(x[1]),
        Max => x[0].max(x[1]),
        NegateIfOdd => x[0] * if x[1] % 2.0 == 0.0 { 1.0 } else { -1.0 },
        PowerOfTwo => x[0].exp2(),
        Exponent => x[0].log2().floor(),
        IsFinite => x[0].is_finite().into(),
        Less => (x[0] < x[1]).into(),
        LessEqual => (x[0] <= x[1]).into(),
        Equal => (x[0] == x[1]).into(),
        And => (x[0] as i32 & x[1] as i32).into(),
        Or => (x[0] as i32 | x[1] as i32).into(),
        Not => 1.0 - x[0],
        Xor => (x[0] as i64 ^ x[1] as i64) as f64,
        RotateLeft => (x[0] as i32).rotate_left(x[1] as u32).into(),
        Select => x[if x[0] != 0.0 { 1 } else { 2 }],
        Opaque | ToReal | ToInt => x[0],
        Fetch => unreachable!("the builder folds this"),
    };
    if ty == Type::Int { (value as i64 as i32).into() } else { value }
}

macro_rules! binary_operators {
    ($($name:ident $method:ident: $operator:ident),*) => {$(
        impl<'b, T: Operand<'b>> ops::$name<T> for Term<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.builder.apply(Operator::$operator, &[self, self.like(other)])
            }
        }

        impl<'b> ops::$name<Term<'b>> for f64 {
            type Output = Term<'b>;

            fn $method(self, other: Term<'b>) -> Term<'b> {
                other.like(self).$method(other)
            }
        }
    )*};
}
binary_operators!(Add add: Add, Sub sub: Sub, Mul mul: Mul, Div div: Div, BitAnd bitand: And, BitOr bitor: Or);

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.builder.apply(Operator::Neg, &[self])
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.builder.apply(Operator::Not, &[self])
    }
}
