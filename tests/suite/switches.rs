//! Pulses, walls, kinks and held signals: steps land on them, and tangents get their jumps.

use crate::Suite;

pub fn enrol(_suite: &mut Suite) {}
