//! Long families of coordinates, such as the masses of a chain. Their members share a unit.

use std::collections::BTreeMap;

use crate::problem::Problem;

/// In a longer family, a wave's tail leaves some members too faint to be judged by their own size.
const MAX_SHORT_FAMILY: usize = 60;

/// The positions of the coordinates of each long family. Its members' names differ only in their last numbers.
pub fn long_families(problem: &Problem) -> Vec<Vec<usize>> {
    let mut families = BTreeMap::<String, Vec<usize>>::new();
    for (k, &coordinate) in problem.ode.system().state.coordinates.iter().enumerate() {
        let name = problem.graph.name(coordinate).unwrap_or_default();
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
        families.entry(stem.to_owned()).or_default().push(k);
    }
    families.into_values().filter(|members| members.len() > MAX_SHORT_FAMILY).collect()
}
