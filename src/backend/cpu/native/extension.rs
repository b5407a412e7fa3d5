//! The vector instruction sets that a tape can be compiled to, and what the compiler must know of each.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extension {
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    Neon,
}

impl Extension {
    /// Those that this processor has, the widest first.
    pub fn available() -> Vec<Self> {
        let mut found = Vec::new();
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            if is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq") {
                found.push(Self::Avx512);
            }
            found.push(Self::Avx2);
        }
        if cfg!(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")) {
            found.push(Self::Neon);
        }
        found
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => "AVX-512",
            Self::Neon => "NEON",
        }
    }

    /// The bytes in a vector.
    pub fn bytes(self) -> usize {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => 32,
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => 64,
            Self::Neon => 16,
        }
    }

    pub fn registers(self) -> usize {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => 16,
            _ => 32,
        }
    }

    /// Whether an instruction's last operand may be in memory.
    pub fn has_memory_operands(self) -> bool {
        self != Self::Neon
    }

    /// Whether a multiply-add may overwrite a factor, and negate its addend. NEON's only accumulates.
    pub fn has_all_multiply_adds(self) -> bool {
        self != Self::Neon
    }
}
