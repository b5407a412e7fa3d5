//! The number formats that trajectories are stepped in.

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    F32,
    /// An unevaluated sum of two f32, for GPUs without f64.
    F32x2,
    F64,
}

impl Precision {
    pub const ALL: [Precision; 3] = [Precision::F32, Precision::F32x2, Precision::F64];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|precision| precision.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Precision::F32 => "f32",
            Precision::F32x2 => "f32x2",
            Precision::F64 => "f64",
        }
    }

    /// The significant bits that an operation can be trusted to deliver.
    pub fn bits(self) -> u32 {
        match self {
            Precision::F32 => 24,
            Precision::F32x2 => 46,
            Precision::F64 => 53,
        }
    }

    /// The relative size of one rounding error.
    pub fn rounding(self) -> f64 {
        0.5f64.powi(self.bits() as i32)
    }

    /// Two times that differ by less than this share of a run are the same time.
    pub fn tie(self) -> f64 {
        0.5f64.powi(if self == Precision::F32 { 33 } else { 42 })
    }

    /// The tightest `rtol` that steps can meet.
    pub fn min_rtol(self) -> f64 {
        match self {
            Precision::F32 => 1e-6,
            Precision::F32x2 => 1e-12,
            Precision::F64 => 1e-14,
        }
    }

    /// An expression for the tightest tolerance may round to just below it.
    pub fn reaches(self, rtol: f64) -> bool {
        rtol >= self.min_rtol() * (1.0 - 1e-9)
    }

    pub fn largest(self) -> f64 {
        if self == Precision::F64 { f64::MAX } else { f32::MAX.into() }
    }

    /// The smallest magnitude that a device may not flush to zero.
    pub fn smallest(self) -> f64 {
        if self == Precision::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }
    }

    /// Below this size a number loses digits on a device that flushes, since its last place is no longer normal.
    pub fn underflow_error(self) -> f64 {
        self.smallest() / self.rounding()
    }

    /// Whether `value` survives rounding without overflowing or vanishing.
    pub fn holds(self, value: f64) -> bool {
        value == 0.0 || (self.smallest()..=self.largest()).contains(&value.abs())
    }

    pub fn round(self, value: f64) -> f64 {
        let [high, low] = split(value).map(f64::from);
        match self {
            Precision::F32 => high,
            Precision::F32x2 => high + low,
            Precision::F64 => value,
        }
    }
}

/// The nearest f32, and the nearest f32 to what that leaves.
pub fn split(value: f64) -> [f32; 2] {
    let high = value as f32;
    [high, if high.is_finite() { (value - f64::from(high)) as f32 } else { 0.0 }]
}
