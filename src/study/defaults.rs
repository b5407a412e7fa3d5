//! The values of keys that a study leaves out. Beside these, a missing flag is false and a missing quantity is zero.
//!
//! The Rust and Python interfaces leave out a key that their caller did not give. Only Python's `grid` repeats a default,
//! `endpoint`, in its signature.

use crate::expr::Interpolation;
use crate::mechanics::Calculus;
use crate::precision::Precision;
use crate::problem::Direction;
use crate::problem::methods::Method;
use crate::sampling::Sampler;

// [system]
/// Only an arm has gravity unless the study gives it.
pub const ARM_GRAVITY: [f64; 3] = [0.0, 0.0, -9.81];
pub const FRICTION_SPEED: f64 = 0.01;

// [orbits] and [equilibria]
/// Of each arm of a manifold, in sizes of the motion.
pub const MANIFOLD_LENGTH: f64 = 8.0;

// [parameters], [initial] and [signals]
pub const ENDPOINT: bool = true;
/// Of the two velocities that give an `energy`.
pub const ROOT: &str = "larger";
pub const INTERPOLATION: Interpolation = Interpolation::Linear;

// [ensemble]
pub const SEED: u64 = 0;
pub const SAMPLER: Sampler = Sampler::Random;

// [solver]. The pilot starts from these, and never chooses looser ones.
pub const METHOD: Method = Method::DEFAULT;
pub const PRECISION: Precision = Precision::F32;
/// In f32 a chaotic map falls onto a false cycle within some thousand iterations.
pub const MAP_PRECISION: Precision = Precision::F64;
pub const START: f64 = 0.0;
pub const NOISE_METHOD: Method = Method::FOR_NOISE[0];
pub const CALCULUS: Calculus = Calculus::Stratonovich;

pub fn rtol(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => 1e-6,
        Precision::F32x2 | Precision::F64 => 1e-10,
    }
}

pub fn atol(rtol: f64) -> f64 {
    rtol / 100.0
}

// [fit]
/// The samples of the fitted study.
pub const FITTED_SAMPLES: f64 = 1000.0;

// [events]
pub const DIRECTION: Direction = Direction::Both;

// [[plot]]
/// About how many contours a plot has.
pub const LEVELS: usize = 12;
/// The azimuth and the elevation of a plot in three dimensions, in degrees.
pub const VIEW: [f64; 2] = [-60.0, 25.0];
pub const BINS: u64 = 60;
