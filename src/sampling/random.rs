//! Random inputs. A draw is a hash of the seed, the input's name and the sample's number, so it does
//! not depend on the device, the chunk, the grid or the other inputs.

use std::f64::consts::SQRT_2;

use statrs::function::erf::{erfc, erfc_inv};

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Uniform { low: f64, high: f64 },
    Normal { mean: f64, sd: f64 },
    Lognormal { median: f64, sigma: f64 },
    Triangular { low: f64, mode: f64, high: f64 },
}

/// A shape, less what lies outside the bounds.
#[derive(Clone, Copy, Debug)]
pub struct Distribution {
    shape: Shape,
    bounds: [f64; 2],
    /// 1, or -1 if probabilities count from above, which keeps their digits in a normal's upper tail.
    side: f64,
    /// The probabilities at the bounds.
    shares: [f64; 2],
}

impl Shape {
    fn share(self, x: f64, side: f64) -> f64 {
        let normal = |z: f64| 0.5 * erfc(-side * z / SQRT_2);
        match self {
            Shape::Uniform { low, high } => ((x - low) / (high - low)).clamp(0.0, 1.0),
            Shape::Normal { mean, sd } => normal((x - mean) / sd),
            Shape::Lognormal { median, sigma } => normal((x.max(0.0) / median).ln() / sigma),
            Shape::Triangular { low, .. } if x <= low => 0.0,
            Shape::Triangular { high, .. } if x >= high => 1.0,
            Shape::Triangular { low, mode, high } if x < mode => {
                (x - low).powi(2) / ((high - low) * (mode - low))
            }
            Shape::Triangular { low, mode, high } => {
                1.0 - (high - x).powi(2) / ((high - low) * (high - mode))
            }
        }
    }

    fn quantile(self, p: f64, side: f64) -> f64 {
        let z = || -side * SQRT_2 * erfc_inv(2.0 * p);
        match self {
            Shape::Uniform { low, high } => low + p * (high - low),
            Shape::Normal { mean, sd } => mean + sd * z(),
            Shape::Lognormal { median, sigma } => median * (sigma * z()).exp(),
            Shape::Triangular { low, mode, high } if p * (high - low) < mode - low => {
                low + (p * (high - low) * (mode - low)).sqrt()
            }
            Shape::Triangular { low, mode, high } => high - ((1.0 - p) * (high - low) * (high - mode)).sqrt(),
        }
    }
}

impl Distribution {
    pub const UNIT: Self = Self {
        shape: Shape::Uniform { low: 0.0, high: 1.0 },
        bounds: [0.0, 1.0],
        side: 1.0,
        shares: [0.0, 1.0],
    };

    /// `None` if the bounds leave nothing to draw.
    pub fn new(shape: Shape, bounds: [f64; 2]) -> Option<Self> {
        let (centre, is_normal) =
            (shape.quantile(0.5, 1.0), matches!(shape, Shape::Normal { .. } | Shape::Lognormal { .. }));
        if shape.quantile(0.25, 1.0) == shape.quantile(0.75, 1.0) {
            // With no spread, there is one value to draw.
            let is_within = (bounds[0]..=bounds[1]).contains(&centre);
            return is_within.then_some(Self { shape, bounds, side: 1.0, shares: [0.5; 2] });
        }
        let side = if is_normal && bounds[0] > centre { -1.0 } else { 1.0 };
        let shares = bounds.map(|bound| shape.share(bound, side));
        (side * (shares[1] - shares[0]) > 1e-300).then_some(Self { shape, bounds, side, shares })
    }

    /// The value that a share `u` of the draws lie below.
    pub fn quantile(&self, u: f64) -> f64 {
        let p = self.shares[0] + u * (self.shares[1] - self.shares[0]);
        self.shape.quantile(p.min(1.0 - f64::EPSILON / 2.0), self.side).clamp(self.bounds[0], self.bounds[1])
    }
}

/// The finalizer of SplitMix64 (Steele, Lea and Flood, 2014, with Stafford's constants).
fn mixed(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// One input's sequence of draws.
#[derive(Clone, Copy)]
pub struct Stream(u64);

impl Stream {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

    pub fn new(seed: u64, name: &str) -> Self {
        let absorb = |key: u64, byte: u8| mixed(key.wrapping_add(Self::GOLDEN) ^ u64::from(byte));
        Self(name.bytes().fold(mixed(seed.wrapping_add(Self::GOLDEN)), absorb))
    }

    pub fn bits(self, position: u64) -> u64 {
        mixed(mixed(position.wrapping_add(1).wrapping_mul(Self::GOLDEN)) ^ self.0)
    }

    /// Another that has nothing to do with this one.
    pub fn branch(self, which: u64) -> Self {
        Self(self.bits(!which))
    }

    /// Strictly between 0 and 1.
    pub fn uniform(self, sample: u64) -> f64 {
        ((self.bits(sample) >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }
}
