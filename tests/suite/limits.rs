//! Formulas that read 0/0 or 0 × ∞ where the function is smooth.

use crate::Suite;

pub fn enrol(_suite: &mut Suite) {}
