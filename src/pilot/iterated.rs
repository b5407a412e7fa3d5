//! Components that only an event changes, by a map of their own value. No tolerance bears on their errors.

use crate::expr::{Binary, Unary};
use crate::problem::{Problem, Role};

/// Moves the start of each such component by this share of itself. Otherwise a tight run would repeat the roundings of
/// a run in f64, and find no error. A counter or a flag stays: its map is linear, or its start a whole number.
pub fn nudge_iterated(problem: &mut Problem, share: f64) {
    let g = &*problem.graph.clone();
    let components = problem.ode.own_components();
    let moving = problem.ode.moving(g);
    let events = problem.events.iter().filter(|event| matches!(event.role, Role::User));
    let is_iterated = |&&(k, value): &&(usize, _)| {
        components
            .get(k)
            .is_some_and(|&own| !moving.contains(&own) && g.linear_coefficient(value, own).is_none())
    };
    for &(k, _) in events.flat_map(|event| &event.set).filter(is_iterated) {
        let start = problem.ode.starts()[k];
        let is_fractional = g.binary(Binary::Less, g.unary(Unary::Floor, start), start);
        problem.ode.set_start(k, g.select(is_fractional, g.scale(1.0 + share, start), start));
    }
}
