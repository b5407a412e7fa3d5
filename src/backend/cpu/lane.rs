//! One lane of a register. Integers and truths are kept in the bits of a real, so that every
//! value has the same width. Each method is simple enough for the compiler to vectorise.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::kernel::Type;
use crate::kernel::elementary::Arithmetic;
use crate::precision::Precision;

pub trait Lane:
    Copy
    + Default
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const PRECISION: Precision;

    fn from_real(value: f64) -> Self;
    fn real(self) -> f64;
    fn from_int(value: i32) -> Self;
    fn int(self) -> i32;
    fn from_word(bits: u64) -> Self;
    fn from_truth(value: bool) -> Self;
    fn is_true(self) -> bool;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn not(self) -> Self;

    fn fused(self, factor: Self, addend: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn round(self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn is_finite(self) -> bool;
    fn negate_if_odd(self, whole: Self) -> Self;
    fn power_of_two(self) -> Self;
    fn exponent(self) -> Self;
    fn int_to_real(self) -> Self;
    fn real_to_int(self) -> Self;

    fn encode(ty: Type, value: f64) -> Self {
        match ty {
            Type::Real => Self::from_real(value),
            Type::Int => Self::from_int(value as i32),
            Type::Bool => Self::from_truth(value != 0.0),
        }
    }
}

macro_rules! inlined {
    ($(fn $name:ident($($parameters:tt)*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($($parameters)*) -> $result $body
    )*};
}

macro_rules! lane {
    ($real:ty, $word:ty, $precision:expr) => {
        const _: () = {
            const FRACTION_BITS: u32 = <$real>::MANTISSA_DIGITS - 1;
            const BIAS: $word = <$real>::MAX_EXP as $word - 1;
            /// Adding this leaves a small whole number in the low bits.
            const SHIFTER: $real = ((3 as $word) << (FRACTION_BITS - 1)) as $real;

            impl Lane for $real {
                const PRECISION: Precision = $precision;

                fn from_word(bits: u64) -> Self {
                    Self::from_bits(bits as $word)
                }

                inlined! {
                    fn from_real(value: f64) -> Self { value as Self }
                    fn real(self) -> f64 { self.into() }
                    fn from_int(value: i32) -> Self { Self::from_bits((value as u32).into()) }
                    fn int(self) -> i32 { self.to_bits() as i32 }
                    fn from_truth(value: bool) -> Self { Self::from_bits(if value { !0 } else { 0 }) }
                    fn is_true(self) -> bool { self.to_bits() != 0 }
                    fn and(self, other: Self) -> Self { Self::from_bits(self.to_bits() & other.to_bits()) }
                    fn or(self, other: Self) -> Self { Self::from_bits(self.to_bits() | other.to_bits()) }
                    fn not(self) -> Self { Self::from_bits(!self.to_bits()) }

                    fn fused(self, factor: Self, addend: Self) -> Self { self.mul_add(factor, addend) }
                    fn abs(self) -> Self { self.abs() }
                    fn sqrt(self) -> Self { self.sqrt() }
                    fn floor(self) -> Self { self.floor() }
                    fn round(self) -> Self { self.round_ties_even() }
                    fn min(self, other: Self) -> Self { self.min(other) }
                    fn max(self, other: Self) -> Self { self.max(other) }
                    fn is_finite(self) -> bool { self.is_finite() }
                    fn negate_if_odd(self, whole: Self) -> Self {
                        Self::from_bits(self.to_bits() ^ (whole + SHIFTER).to_bits() << (<$word>::BITS - 1))
                    }
                    fn power_of_two(self) -> Self {
                        Self::from_bits((self + SHIFTER).to_bits().wrapping_add(BIAS) << FRACTION_BITS)
                    }
                    fn exponent(self) -> Self { ((self.to_bits() >> FRACTION_BITS) as i32 - BIAS as i32) as Self }
                    fn int_to_real(self) -> Self { self.int() as Self }
                    fn real_to_int(self) -> Self { Self::from_int(self as i32) }
                }
            }
        };
    };
}
lane!(f32, u32, Precision::F32);
lane!(f64, u64, Precision::F64);

/// Without the instruction, a fused multiply-add would be a slow library call.
#[inline(always)]
pub fn mul_add<L: Lane, const FUSED: bool>(a: L, b: L, c: L) -> L {
    if FUSED { a.fused(b, c) } else { a * b + c }
}

/// A lane as the elementary functions want it.
#[derive(Clone, Copy)]
pub struct Native<L, const FUSED: bool>(pub L);

impl<L: Lane, const FUSED: bool> Arithmetic for Native<L, FUSED> {
    inlined! {
        fn constant(self, value: f64) -> Self { Self(L::from_real(value)) }
        fn times(self, other: Self) -> Self { Self(self.0 * other.0) }
        fn times_plus(self, factor: Self, addend: Self) -> Self { Self(mul_add::<L, FUSED>(self.0, factor.0, addend.0)) }
        fn nearest_whole(self) -> Self { Self(self.0.round()) }
        fn hidden(self) -> Self { self }
        fn negated_if_odd(self, whole: Self) -> Self { Self(self.0.negate_if_odd(whole.0)) }
    }
}
