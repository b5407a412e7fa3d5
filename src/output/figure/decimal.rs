//! Exact decimal numbers, and how they read as labels.

const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

/// significand × 10^exponent
#[derive(Clone, Copy)]
pub struct Decimal {
    significand: i128,
    exponent: i32,
}

impl Decimal {
    pub fn new(significand: i128, exponent: i32) -> Self {
        Self { significand, exponent }
    }

    /// Parsing rounds correctly over the whole range of exponents, which `powi` does not.
    pub fn value(self) -> f64 {
        format!("{}e{}", self.significand, self.exponent).parse().unwrap_or(f64::NAN)
    }

    fn sign(self) -> &'static str {
        if self.significand < 0 { "−" } else { "" }
    }

    /// Written out, as in 0.0150. Trailing zeros stay, so that the labels of an axis match.
    pub fn plain(self) -> String {
        let sign = self.sign();
        let digits = self.significand.abs();
        let places = self.exponent.unsigned_abs() as usize;
        if self.exponent >= 0 {
            let zeros = if digits == 0 { 0 } else { places };
            return format!("{sign}{digits}{}", "0".repeat(zeros));
        }
        let padded = format!("{digits:0>width$}", width = places + 1);
        let (whole, decimals) = padded.split_at(padded.len() - places);
        format!("{sign}{whole}.{decimals}")
    }

    /// With a power of ten, as in 1.5×10⁻².
    pub fn scientific(self) -> String {
        if self.significand == 0 {
            return "0".to_owned();
        }
        let sign = self.sign();
        let digits = self.significand.abs().to_string();
        let raise = |c: char| c.to_digit(10).map_or('⁻', |digit| SUPERSCRIPTS[digit as usize]);
        let power: String =
            (self.exponent + digits.len() as i32 - 1).to_string().chars().map(raise).collect();
        match (&digits[..1], digits[1..].trim_end_matches('0')) {
            ("1", "") => format!("{sign}10{power}"),
            (lead, "") => format!("{sign}{lead}×10{power}"),
            (lead, rest) => format!("{sign}{lead}.{rest}×10{power}"),
        }
    }

    /// Without trailing zeros, and plain unless it is very large or very small.
    pub fn shortest(mut self) -> String {
        if self.significand == 0 {
            return "0".to_owned();
        }
        while self.significand % 10 == 0 {
            self.significand /= 10;
            self.exponent += 1;
        }
        let magnitude = self.significand.abs().ilog10() as i32 + self.exponent;
        if (-4..6).contains(&magnitude) { self.plain() } else { self.scientific() }
    }
}

/// `value` to at most `digits` significant digits.
pub fn rounded(value: f64, digits: usize) -> String {
    let text = format!("{value:.*e}", digits - 1).replace('.', "");
    if let Some((significand, exponent)) = text.split_once('e')
        && let (Ok(significand), Ok(exponent)) = (significand.parse(), exponent.parse::<i32>())
    {
        return Decimal::new(significand, exponent + 1 - digits as i32).shortest();
    }
    text.replace("inf", "∞").replace('-', "−")
}
