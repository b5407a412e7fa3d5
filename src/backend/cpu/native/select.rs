//! Instruction selection: a straight run of the tape goes in, and operations that the processor has come out.
//!
//! Every result is the interpreter's, but for the sign and payload of a NaN. On x86 there are two more
//! exceptions: which zero is the lesser, and the integer of a real that is out of range.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::extension::Extension;
use super::operation::{Binary, Direction, Operation, Unary};
use crate::backend::cpu::tape::{Action, Instruction, Signs, Tape};
use crate::kernel::elementary::{Arithmetic, half_turn_sin_cos};
use crate::kernel::{Operator, Type};
use crate::precision::Precision;

struct Selector {
    extension: Extension,
    is_f64: bool,
    operations: RefCell<Vec<Operation>>,
    constants: RefCell<FxHashMap<u64, usize>>,
}

#[derive(Clone, Copy)]
struct Value<'s>(&'s Selector, usize);

impl Selector {
    fn push(&self, operation: Operation) -> Value<'_> {
        let mut operations = self.operations.borrow_mut();
        operations.push(operation);
        Value(self, operations.len() - 1)
    }

    fn is_neon(&self) -> bool {
        self.extension == Extension::Neon
    }

    fn either<T>(&self, [narrow, wide]: [T; 2]) -> T {
        if self.is_f64 { wide } else { narrow }
    }

    fn bits(&self, bits: u64) -> Value<'_> {
        let known = *self
            .constants
            .borrow_mut()
            .entry(bits)
            .or_insert_with(|| self.push(Operation::Constant(bits)).1);
        Value(self, known)
    }

    fn real(&self, value: f64) -> Value<'_> {
        self.bits(self.either([(value as f32).to_bits().into(), value.to_bits()]))
    }

    fn all_ones(&self) -> Value<'_> {
        self.bits(self.either([u32::MAX.into(), u64::MAX]))
    }

    fn fraction_bits(&self) -> u32 {
        self.either([23, 52])
    }

    /// Adding this leaves a small whole number in the low bits.
    fn shifter(&self) -> Value<'_> {
        self.real(1.5 * 2f64.powi(self.fraction_bits() as i32))
    }
}

impl Value<'_> {
    fn unary(self, operation: Unary) -> Self {
        self.0.push(Operation::Unary(operation, self.1))
    }

    fn binary(self, operation: Binary, other: Self) -> Self {
        self.0.push(Operation::Binary(operation, [self.1, other.1]))
    }

    fn shifted(self, direction: Direction, count: u32) -> Self {
        self.0.push(Operation::Shift(direction, self.1, count))
    }

    fn rotated(self, count: u32) -> Self {
        let mut left = self.shifted(Direction::Left, count);
        if self.0.is_f64 {
            left = left.binary(Binary::And, self.0.bits(u32::MAX.into()));
        }
        left.binary(Binary::Or, self.shifted(Direction::Right, 32 - count))
    }

    fn select(self, then: Self, otherwise: Self) -> Self {
        self.0.push(Operation::Blend([self.1, then.1, otherwise.1]))
    }

    fn constant_bits(self) -> Option<u64> {
        match self.0.operations.borrow()[self.1] {
            Operation::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    fn fused(self, [negates_product, negates_addend]: Signs, factor: Self, addend: Self) -> Self {
        // Negating the result instead would give a zero the wrong sign.
        if negates_addend && !self.0.extension.has_all_multiply_adds() {
            return self.fused([negates_product, false], factor, addend.neg());
        }
        self.0.push(Operation::MulAdd([negates_product, negates_addend], [self.1, factor.1, addend.1]))
    }

    fn neg(self) -> Self {
        let sign = self.0.either([1 << 31, 1 << 63]);
        match self.constant_bits() {
            Some(bits) => self.0.bits(bits ^ sign),
            None if self.0.is_neon() => self.unary(Unary::Neg),
            None => self.binary(Binary::Xor, self.0.bits(sign)),
        }
    }

    fn abs(self) -> Self {
        if self.0.is_neon() {
            return self.unary(Unary::Abs);
        }
        self.binary(Binary::And, self.0.bits(self.0.either([i32::MAX as u64, i64::MAX as u64])))
    }

    fn not(self) -> Self {
        if self.0.is_neon() { self.unary(Unary::Not) } else { self.binary(Binary::Xor, self.0.all_ones()) }
    }

    /// An integer is the low half of a wide lane, and the truth of comparing it must fill the whole.
    fn compare_integers(self, comparison: Binary, other: Self) -> Self {
        let low = self.binary(comparison, other);
        if self.0.is_f64 { low.unary(Unary::SpreadLowHalf) } else { low }
    }

    /// `Min` or `Max`. If an operand is NaN, the result must be the other, and x86 gives the second.
    fn extreme(self, operation: Binary, other: Self) -> Self {
        if self.0.is_neon() || other.constant_bits().is_some() {
            self.binary(operation, other)
        } else if self.constant_bits().is_some() {
            other.binary(operation, self)
        } else {
            other.binary(Binary::Unordered, other).select(self, self.binary(operation, other))
        }
    }

    /// `data` is the length of the kernel's data.
    fn apply(self, operator: Operator, ty: Type, [b, c]: [Self; 2], data: usize) -> Self {
        use Binary::*;
        let a = self;
        let s = self.0;
        let bias = s.either([127, 1023]);
        match (operator, ty) {
            (Operator::Add, Type::Int) => a.binary(AddInt, b),
            (Operator::Sub, Type::Int) => a.binary(SubInt, b),
            (Operator::Mul, Type::Int) => a.binary(MulInt, b),
            (Operator::Less, Type::Int) => b.compare_integers(GreaterInt, a),
            (Operator::LessEqual, Type::Int) => a.compare_integers(GreaterInt, b).not(),
            (Operator::Equal, Type::Int) => a.compare_integers(EqualInt, b),
            (Operator::Add, _) => a.binary(Add, b),
            (Operator::Sub, _) => a.binary(Sub, b),
            (Operator::Mul, _) => a.binary(Mul, b),
            (Operator::Div, _) => a.binary(Div, b),
            (Operator::Neg, _) => a.neg(),
            (Operator::Abs, _) => a.abs(),
            (Operator::Sign, _) => {
                let zero = s.real(0.0);
                let one = s.real(1.0);
                zero.binary(Less, a).binary(And, one).binary(Sub, a.binary(Less, zero).binary(And, one))
            }
            (Operator::Sqrt, _) => a.unary(Unary::Sqrt),
            (Operator::Floor, _) => a.unary(Unary::Floor),
            (Operator::Round, _) => a.unary(Unary::Round),
            (Operator::Min, _) => a.extreme(Min, b),
            (Operator::Max, _) => a.extreme(Max, b),
            (Operator::NegateIfOdd, _) => a.negated_if_odd(b),
            (Operator::PowerOfTwo, _) => {
                let biased = a.binary(Add, s.shifter()).binary(AddLane, s.bits(bias));
                biased.shifted(Direction::Left, s.fraction_bits())
            }
            // A small whole number in the low bits of 2^n is that much more than 2^n.
            (Operator::Exponent, _) => {
                let unit = 2f64.powi(s.fraction_bits() as i32);
                let biased = a.shifted(Direction::Right, s.fraction_bits());
                biased.binary(Or, s.real(unit)).binary(Sub, s.real(unit + bias as f64))
            }
            (Operator::ToReal, _) if s.is_f64 => {
                let offset = s.real(2f64.powi(52) + 2f64.powi(31));
                a.binary(Xor, offset).binary(Sub, offset)
            }
            (Operator::ToReal, _) => a.unary(Unary::ToReal),
            (Operator::ToInt, _) if s.is_f64 && !s.is_neon() => {
                a.binary(Add, s.shifter()).binary(And, s.bits(u32::MAX.into()))
            }
            (Operator::ToInt, _) => a.unary(Unary::ToInt),
            (Operator::IsFinite, _) => a.abs().binary(Less, s.real(f64::INFINITY)),
            (Operator::Less, _) => a.binary(Less, b),
            (Operator::LessEqual, _) => a.binary(LessEqual, b),
            (Operator::Equal, _) => a.binary(Equal, b),
            (Operator::And, _) => a.binary(And, b),
            (Operator::Or, _) => a.binary(Or, b),
            (Operator::Xor, _) => a.binary(Xor, b),
            (Operator::RotateLeft, _) => {
                a.rotated(b.constant_bits().expect("the count is a constant") as u32)
            }
            (Operator::Not, _) => a.not(),
            (Operator::Select, _) => a.select(b, c),
            // A position out of range finds the zero that follows the data. The least of each half also
            // clears the high half of a wide lane.
            (Operator::Fetch, _) => s.push(Operation::Gather(a.binary(MinUnsigned, s.bits(data as u64)).1)),
            (Operator::MulAdd | Operator::Opaque, _) => unreachable!("flattening replaces these"),
        }
    }
}

impl Arithmetic for Value<'_> {
    fn constant(self, value: f64) -> Self {
        self.0.real(value)
    }

    fn times(self, other: Self) -> Self {
        self.binary(Binary::Mul, other)
    }

    fn times_plus(self, factor: Self, addend: Self) -> Self {
        self.fused([false; 2], factor, addend)
    }

    fn nearest_whole(self) -> Self {
        self.unary(Unary::Round)
    }

    fn hidden(self) -> Self {
        self
    }

    fn negated_if_odd(self, whole: Self) -> Self {
        let low_bits = whole.binary(Binary::Add, self.0.shifter());
        self.binary(Binary::Xor, low_bits.shifted(Direction::Left, self.0.either([31, 63])))
    }
}

/// `run` holds no block and no record, but may end with the head of a block, whose mask is then tested.
pub fn select(
    tape: &Tape,
    run: &[Instruction],
    precision: Precision,
    extension: Extension,
) -> Vec<Operation> {
    let s = &Selector {
        extension,
        is_f64: precision == Precision::F64,
        operations: RefCell::default(),
        constants: RefCell::default(),
    };
    let constant = |register: usize| {
        let position = tape.constants.binary_search_by_key(&register, |&(register, ..)| register).ok()?;
        Some(tape.constants[position])
    };
    let given = |register: usize| match constant(register) {
        Some((_, Type::Real, value)) => s.real(value),
        Some((_, Type::Int, value)) => s.bits((value as i32 as u32).into()),
        Some((_, Type::Bool, value)) if value != 0.0 => s.all_ones(),
        Some(_) => s.bits(0),
        None => s.push(Operation::Given(register)),
    };
    let mut held = FxHashMap::<usize, Value>::default();
    let mut stores = FxHashMap::default();
    for at in run {
        let [a, b, c, d] = at
            .operands
            .map(|register| *held.entry(register as usize).or_insert_with(|| given(register as usize)));
        let mut second = None;
        let first = match at.action {
            Action::MulAdd(signs) => a.fused(signs, b, c),
            Action::TwoProducts(signs) => a.fused(signs, b, c.times(d)),
            Action::SinCos => {
                let [sin, cos] = half_turn_sin_cos(a, precision);
                second = Some(cos);
                sin
            }
            // What is still in memory must be read before its register is written again.
            Action::Copy if matches!(s.operations.borrow()[a.1], Operation::Given(_)) => a.unary(Unary::Copy),
            Action::Copy => a,
            Action::Apply(operator, ty) => a.apply(operator, ty, [b, c], tape.data.len()),
            Action::If | Action::Loop(_) => a.binary(Binary::And, b),
            _ => unreachable!("these end a run, or are gone after allocation"),
        };
        for (k, result) in [first].into_iter().chain(second).enumerate() {
            let register = at.results[k] as usize;
            held.insert(register, result);
            let store = at.outlives_run[k].then(|| s.push(Operation::Store(result.1, register)).1);
            // Only a register's last value in the run need reach memory.
            if let Some(Some(earlier)) = stores.insert(register, store) {
                s.operations.borrow_mut()[earlier] = Operation::Given(register);
            }
        }
        if let Action::If | Action::Loop(_) = at.action {
            s.push(Operation::Test(first.1));
        }
    }
    without_repeats(s.operations.take())
}

/// A sine and its cosine share the steps that find their sign.
fn without_repeats(mut operations: Vec<Operation>) -> Vec<Operation> {
    let mut first = (0..operations.len()).collect::<Vec<_>>();
    let mut seen = FxHashMap::default();
    for (k, operation) in operations.iter_mut().enumerate() {
        for operand in operation.operands_mut().iter_mut() {
            *operand = first[*operand];
        }
        if let Operation::Binary(..) | Operation::Shift(..) = operation {
            first[k] = *seen.entry(*operation).or_insert(k);
        }
    }
    operations
}
