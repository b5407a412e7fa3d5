//! The solver settings that are chosen for a study that leaves them out.

use crate::Suite;

pub fn enrol(_suite: &mut Suite) {}
