//! Random errors that stand for a device's rounding and underflow.

use crate::expr::Jitter;

#[derive(Clone)]
pub struct Noise {
    /// The largest errors.
    pub size: Jitter,
    rounding: fastrand::Rng,
    /// A stream of its own, so that adding underflow changes nothing else.
    underflow: fastrand::Rng,
}

impl Noise {
    pub fn new(size: Jitter, seed: u64) -> Self {
        Self { size, rounding: fastrand::Rng::with_seed(seed), underflow: fastrand::Rng::with_seed(!seed) }
    }

    pub fn draw(&mut self) -> Jitter {
        Jitter {
            relative: self.size.relative * (2.0 * self.rounding.f64() - 1.0),
            absolute: self.size.absolute * (2.0 * self.underflow.f64() - 1.0),
        }
    }

    /// Uniform between 0 and 1.
    pub fn fraction(&mut self) -> f64 {
        self.rounding.f64()
    }
}
