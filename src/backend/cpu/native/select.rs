//! A straight run of the tape goes in; operations that are each one AVX2 instruction come out.
//! Every result is the interpreter's, but for the sign of a zero.

use std::cell::RefCell;

use iced_x86::Code::{self, *};
use rustc_hash::FxHashMap;

use crate::backend::cpu::tape::{Action, Instruction, Signs, Tape};
use crate::kernel::elementary::{Arithmetic, half_turn_sin_cos};
use crate::kernel::{Operator, Type};
use crate::precision::Precision;

/// A value is the position of the operation that makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// What a register of the tape holds when the run begins.
    Given(usize),
    /// These bits in every lane.
    Constant(u64),
    /// With an immediate operand, if it takes one.
    Unary(Code, usize, Option<u32>),
    /// A shift, whose operand cannot be in memory.
    Shift(Code, usize, u32),
    Binary {
        code: Code,
        operands: [usize; 2],
        commutes: bool,
        immediate: Option<u32>,
    },
    MulAdd(Signs, [usize; 3]),
    /// A mask, the value where it is set, and the value where it is not.
    Blend([usize; 3]),
    /// From the kernel's data, at positions that are within it.
    Gather(usize),
    /// A value, and the register of the tape that it goes to.
    Store(usize, usize),
    /// Sets the zero flag if no lane of a mask is set. It comes last.
    Test(usize),
}

impl Operation {
    pub fn operands(mut self) -> Vec<usize> {
        self.operands_mut().to_vec()
    }

    pub fn operands_mut(&mut self) -> &mut [usize] {
        match self {
            Self::Given(_) | Self::Constant(_) => &mut [],
            Self::Unary(_, a, _)
            | Self::Shift(_, a, _)
            | Self::Gather(a)
            | Self::Store(a, _)
            | Self::Test(a) => std::slice::from_mut(a),
            Self::Binary { operands, .. } => operands,
            Self::MulAdd(_, operands) | Self::Blend(operands) => operands,
        }
    }
}

/// The predicates of `vcmpps`, and the modes of `vroundps`.
const EQUAL: u32 = 0;
const LESS: u32 = 0x11;
const LESS_EQUAL: u32 = 0x12;
const UNORDERED: u32 = 3;
const NEAREST: u32 = 8;
const DOWN: u32 = 9;

struct Selector {
    is_f64: bool,
    operations: RefCell<Vec<Operation>>,
    constants: RefCell<FxHashMap<u64, usize>>,
}

#[derive(Clone, Copy)]
struct Value<'s>(&'s Selector, usize);

/// An instruction in its f32 and f64 forms.
type Forms = [Code; 2];

const ADD: Forms = [VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256];
const SUB: Forms = [VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256];
const MUL: Forms = [VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256];
const AND: Forms = [VEX_Vandps_ymm_ymm_ymmm256; 2];
const OR: Forms = [VEX_Vorps_ymm_ymm_ymmm256; 2];
const XOR: Forms = [VEX_Vxorps_ymm_ymm_ymmm256; 2];
const LEFT: Forms = [VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllq_ymm_ymm_imm8];
const RIGHT: Forms = [VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlq_ymm_ymm_imm8];

impl Selector {
    fn push(&self, operation: Operation) -> Value<'_> {
        let mut operations = self.operations.borrow_mut();
        operations.push(operation);
        Value(self, operations.len() - 1)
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

impl<'s> Value<'s> {
    fn binary(self, forms: Forms, other: Self, commutes: bool, immediate: Option<u32>) -> Self {
        self.0.push(Operation::Binary {
            code: self.0.either(forms),
            operands: [self.1, other.1],
            commutes,
            immediate,
        })
    }

    fn with(self, forms: Forms, other: Self) -> Self {
        self.binary(forms, other, true, None)
    }

    fn by(self, forms: Forms, other: Self) -> Self {
        self.binary(forms, other, false, None)
    }

    fn compare(self, predicate: u32, other: Self) -> Self {
        self.binary(
            [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8],
            other,
            false,
            Some(predicate),
        )
    }

    fn unary(self, forms: Forms, immediate: Option<u32>) -> Self {
        self.0.push(Operation::Unary(self.0.either(forms), self.1, immediate))
    }

    fn shifted(self, forms: Forms, count: u32) -> Self {
        self.0.push(Operation::Shift(self.0.either(forms), self.1, count))
    }

    fn rounded(self, mode: u32) -> Self {
        self.unary([VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8], Some(mode))
    }

    fn select(self, then: Self, otherwise: Self) -> Self {
        self.0.push(Operation::Blend([self.1, then.1, otherwise.1]))
    }

    fn fused(self, signs: Signs, factor: Self, addend: Self) -> Self {
        self.0.push(Operation::MulAdd(signs, [self.1, factor.1, addend.1]))
    }

    fn abs(self) -> Self {
        self.with(AND, self.0.bits(self.0.either([i32::MAX as u64, i64::MAX as u64])))
    }

    /// An integer is the low half of a wide lane, and the truth of comparing it must fill the whole.
    fn compare_integers(self, code: Code, other: Self) -> Self {
        let low = self.by([code; 2], other);
        if self.0.is_f64 { low.unary([VEX_Vpshufd_ymm_ymmm256_imm8; 2], Some(0b1010_0000)) } else { low }
    }

    /// The instruction gives its second operand if either is NaN, and the interpreter the one that is not.
    fn extreme(self, forms: Forms, other: Self) -> Self {
        let is_constant = |value: Self| matches!(self.0.operations.borrow()[value.1], Operation::Constant(_));
        match (is_constant(self), is_constant(other)) {
            (_, true) => self.by(forms, other),
            (true, _) => other.by(forms, self),
            _ => other.compare(UNORDERED, other).select(self, self.by(forms, other)),
        }
    }

    fn apply(self, (operator, ty): (Operator, Type), [b, c]: [Self; 2], data: usize) -> Self {
        let (a, s, two_52) = (self, self.0, 2f64.powi(52));
        let bias = s.either([127, 1023]);
        match (operator, ty) {
            (Operator::Add, Type::Int) => a.with([VEX_Vpaddd_ymm_ymm_ymmm256; 2], b),
            (Operator::Sub, Type::Int) => a.by([VEX_Vpsubd_ymm_ymm_ymmm256; 2], b),
            (Operator::Mul, Type::Int) => a.with([VEX_Vpmulld_ymm_ymm_ymmm256; 2], b),
            (Operator::Less, Type::Int) => b.compare_integers(VEX_Vpcmpgtd_ymm_ymm_ymmm256, a),
            (Operator::LessEqual, Type::Int) => {
                a.compare_integers(VEX_Vpcmpgtd_ymm_ymm_ymmm256, b).with(XOR, s.all_ones())
            }
            (Operator::Equal, Type::Int) => a.compare_integers(VEX_Vpcmpeqd_ymm_ymm_ymmm256, b),
            (Operator::Add, _) => a.with(ADD, b),
            (Operator::Sub, _) => a.by(SUB, b),
            (Operator::Mul, _) => a.with(MUL, b),
            (Operator::Div, _) => a.by([VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256], b),
            (Operator::Neg, _) => a.with(XOR, s.real(-0.0)),
            (Operator::Abs, _) => a.abs(),
            (Operator::Sign, _) => {
                let (zero, one) = (s.real(0.0), s.real(1.0));
                zero.compare(LESS, a).with(AND, one).by(SUB, a.compare(LESS, zero).with(AND, one))
            }
            (Operator::Sqrt, _) => a.unary([VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256], None),
            (Operator::Floor, _) => a.rounded(DOWN),
            (Operator::Round, _) => a.rounded(NEAREST),
            (Operator::Min, _) => a.extreme([VEX_Vminps_ymm_ymm_ymmm256, VEX_Vminpd_ymm_ymm_ymmm256], b),
            (Operator::Max, _) => a.extreme([VEX_Vmaxps_ymm_ymm_ymmm256, VEX_Vmaxpd_ymm_ymm_ymmm256], b),
            (Operator::NegateIfOdd, _) => a.negated_if_odd(b),
            (Operator::PowerOfTwo, _) => {
                let biased = a
                    .with(ADD, s.shifter())
                    .with([VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256], s.bits(bias));
                biased.shifted(LEFT, s.fraction_bits())
            }
            // A small whole number in the low bits of 2^n is that much more than 2^n.
            (Operator::Exponent, _) => {
                let unit = 2f64.powi(s.fraction_bits() as i32);
                a.shifted(RIGHT, s.fraction_bits()).with(OR, s.real(unit)).by(SUB, s.real(unit + bias as f64))
            }
            (Operator::ToReal, _) if s.is_f64 => {
                a.with(XOR, s.real(two_52 + 2f64.powi(31))).by(SUB, s.real(two_52 + 2f64.powi(31)))
            }
            (Operator::ToReal, _) => a.unary([VEX_Vcvtdq2ps_ymm_ymmm256; 2], None),
            (Operator::ToInt, _) if s.is_f64 => a.with(ADD, s.shifter()).with(AND, s.bits(u32::MAX.into())),
            (Operator::ToInt, _) => a.unary([VEX_Vcvttps2dq_ymm_ymmm256; 2], None),
            (Operator::IsFinite, _) => a.abs().compare(LESS, s.real(f64::INFINITY)),
            (Operator::Less, _) => a.compare(LESS, b),
            (Operator::LessEqual, _) => a.compare(LESS_EQUAL, b),
            (Operator::Equal, _) => a.compare(EQUAL, b),
            (Operator::And, _) => a.with(AND, b),
            (Operator::Or, _) => a.with(OR, b),
            (Operator::Not, _) => a.with(XOR, s.all_ones()),
            (Operator::Select, _) => a.select(b, c),
            // The least of each half also clears the high half of a wide lane.
            (Operator::Fetch, _) => {
                s.push(Operation::Gather(a.with([VEX_Vpminud_ymm_ymm_ymmm256; 2], s.bits(data as u64 - 1)).1))
            }
            (Operator::MulAdd | Operator::Opaque, _) => unreachable!("flattening replaces these"),
        }
    }
}

impl Arithmetic for Value<'_> {
    fn constant(self, value: f64) -> Self {
        self.0.real(value)
    }

    fn times(self, other: Self) -> Self {
        self.with(MUL, other)
    }

    fn times_plus(self, factor: Self, addend: Self) -> Self {
        self.fused([false; 2], factor, addend)
    }

    fn nearest_whole(self) -> Self {
        self.rounded(NEAREST)
    }

    fn hidden(self) -> Self {
        self
    }

    fn negated_if_odd(self, whole: Self) -> Self {
        self.with(XOR, whole.with(ADD, self.0.shifter()).shifted(LEFT, self.0.either([31, 63])))
    }
}

/// `run` holds no block and no record, but may end with the head of a block, whose mask is then tested.
pub fn select(tape: &Tape, run: &[Instruction], precision: Precision) -> Vec<Operation> {
    let s = &Selector {
        is_f64: precision == Precision::F64,
        operations: RefCell::default(),
        constants: RefCell::default(),
    };
    let constants: FxHashMap<usize, (Type, f64)> =
        tape.constants.iter().map(|&(register, ty, value)| (register, (ty, value))).collect();
    let given = |register: usize| match constants.get(&register) {
        Some(&(Type::Real, value)) => s.real(value),
        Some(&(Type::Int, value)) => s.bits((value as i32 as u32).into()),
        Some(&(Type::Bool, value)) if value != 0.0 => s.all_ones(),
        Some(_) => s.bits(0),
        None => s.push(Operation::Given(register)),
    };
    let (mut held, mut stores) = (FxHashMap::<usize, Value>::default(), FxHashMap::default());
    for at in run {
        let [a, b, c, d] = at
            .operands
            .map(|register| *held.entry(register as usize).or_insert_with(|| given(register as usize)));
        let results = match at.action {
            Action::MulAdd(signs) => vec![a.fused(signs, b, c)],
            Action::TwoProducts(signs) => vec![a.fused(signs, b, c.times(d))],
            Action::SinCos => half_turn_sin_cos(a, precision).to_vec(),
            // What is still in memory must be read before its register is written again.
            Action::Copy if matches!(s.operations.borrow()[a.1], Operation::Given(_)) => {
                vec![a.unary([VEX_Vmovaps_ymm_ymmm256; 2], None)]
            }
            Action::Copy => vec![a],
            Action::Apply(operator, ty) => vec![a.apply((operator, ty), [b, c], tape.data.len())],
            Action::If | Action::Loop(_) => vec![a.with(AND, b)],
            _ => unreachable!("these end a run, or are gone after allocation"),
        };
        for (k, &result) in results.iter().enumerate() {
            let register = at.results[k] as usize;
            held.insert(register, result);
            let store = at.outlives_run[k].then(|| s.push(Operation::Store(result.1, register)).1);
            // Only a register's last value in the run need reach memory.
            if let Some(Some(earlier)) = stores.insert(register, store) {
                s.operations.borrow_mut()[earlier] = Operation::Given(register);
            }
        }
        if let Action::If | Action::Loop(_) = at.action {
            s.push(Operation::Test(results[0].1));
        }
    }
    without_repeats(s.operations.take())
}

/// A sine and its cosine share the steps that find their sign.
fn without_repeats(mut operations: Vec<Operation>) -> Vec<Operation> {
    let (mut first, mut seen) = ((0..operations.len()).collect::<Vec<_>>(), FxHashMap::default());
    for (k, operation) in operations.iter_mut().enumerate() {
        operation.operands_mut().iter_mut().for_each(|operand| *operand = first[*operand]);
        if let Operation::Binary { .. } | Operation::Shift(..) = operation {
            first[k] = *seen.entry(*operation).or_insert(k);
        }
    }
    operations
}
