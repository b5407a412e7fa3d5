//! Pictures of motions that are faster than their pixels.

use crate::Suite;

pub fn enrol(_suite: &mut Suite) {}
