//! Periodic orbits: a mark at each hit, or a curve along each path.

use super::place::{Placer, Row, Scene, with_breaks};
use super::{BLACK, Drawing, Groups, counts};
use crate::output::Finding;
use crate::output::figure::{Layer, PALETTE, Shape, Style};
use crate::report::{OverlayChoice, Report};

/// The paths that are drawn by default. Each has a colour of its own.
const DEFAULT_PATHS: usize = 7;

/// A row of the table of orbits.
struct Orbit {
    number: usize,
    hits: usize,
    period: f64,
    is_stable: bool,
}

/// The orbits that a plot asks for, by rising number.
fn chosen(
    table: &Finding,
    is_own: impl Fn(usize) -> bool,
    choice: &OverlayChoice,
    drawing: &mut Drawing,
) -> Vec<Orbit> {
    let rows = counts(table, "hits").into_iter().zip(table.numbers("period")).zip(counts(table, "stable"));
    let mut orbits = Vec::new();
    for (number, ((hits, period), stable)) in (1..).zip(rows) {
        orbits.push(Orbit { number, hits, period, is_stable: stable == 1 });
    }
    if let Some(number) = choice.numbers.iter().find(|&&number| number > orbits.len()) {
        drawing.notes.push(format!("there is no orbit {number}"));
    }
    orbits.retain(|orbit| choice.includes(orbit.number, orbit.hits) && is_own(orbit.number - 1));
    orbits
}

/// The rows of one orbit, from a table's column of orbits.
fn rows_of(numbers: &[usize], orbit: &Orbit) -> impl Iterator<Item = Row> + use<> {
    let first = numbers.partition_point(|&number| number < orbit.number);
    let end = numbers.partition_point(|&number| number <= orbit.number);
    let solution = orbit.number - 1;
    (first..end).map(move |state| Row { state, solution })
}

pub fn add_hits(scene: &Scene, choice: &OverlayChoice, drawing: &mut Drawing) -> Result<(), String> {
    let tables =
        [Report::ORBITS, Report::ORBIT_HITS, Report::ORBIT_INPUTS].map(|name| scene.findings.get(name));
    let [Some(table), Some(states), Some(inputs)] = tables else { return Ok(()) };
    let orbits = chosen(table, scene.brief.owner_of_rows(inputs), choice, drawing);
    if orbits.is_empty() {
        return Ok(());
    }
    let mut placer = Placer::new(scene, states, inputs)?;
    let numbers = counts(states, "orbit");
    let groups = Groups::new(orbits.iter().map(|orbit| orbit.hits));
    let style = |shape, is_stable| if is_stable { Style::Filled(shape) } else { Style::Open(shape) };
    // The short and the stable orbits are few, so they go on top.
    for is_stable in [false, true] {
        for group in (0..groups.len()).rev() {
            let members =
                orbits.iter().filter(|orbit| groups.of(orbit.hits) == group && orbit.is_stable == is_stable);
            let points =
                members.flat_map(|orbit| rows_of(&numbers, orbit)).map(|row| placer.point(row)).collect();
            let style = style(Groups::shape(group), is_stable);
            drawing.overlay.layers.push(Layer { style, color: Groups::color(group), points });
        }
    }
    for group in 0..groups.len() {
        let is_stable = orbits.iter().all(|orbit| groups.of(orbit.hits) != group || orbit.is_stable);
        let style = style(Groups::shape(group), is_stable);
        drawing.overlay.add_key(&groups.label(group), style, Groups::color(group));
    }
    drawing.overlay.add_key("stable", Style::Filled(Shape::Circle), BLACK);
    drawing.overlay.add_key("unstable", Style::Open(Shape::Circle), BLACK);
    Ok(())
}

pub fn add_paths(scene: &Scene, choice: &OverlayChoice, drawing: &mut Drawing) -> Result<(), String> {
    let tables =
        [Report::ORBITS, Report::ORBIT_PATHS, Report::ORBIT_INPUTS].map(|name| scene.findings.get(name));
    let [Some(table), Some(states), Some(inputs)] = tables else { return Ok(()) };
    let mut orbits = chosen(table, scene.brief.owner_of_rows(inputs), choice, drawing);
    let wanted = orbits.len();
    let numbers = counts(states, "orbit");
    orbits.retain(|orbit| numbers.binary_search(&orbit.number).is_ok());
    if choice.numbers.is_empty() {
        orbits.sort_by(|a, b| a.period.total_cmp(&b.period));
        orbits.truncate(DEFAULT_PATHS);
        orbits.sort_by_key(|orbit| orbit.number);
    }
    if orbits.len() < wanted {
        let why = if choice.numbers.is_empty() { "" } else { ": only the shortest have their paths kept" };
        drawing.notes.push(format!("{} of {wanted} orbits{why}", orbits.len()));
    }
    if orbits.is_empty() {
        return Ok(());
    }
    let mut placer = Placer::new(scene, states, inputs)?;
    let mut layers = Vec::new();
    for (k, orbit) in orbits.iter().enumerate() {
        let color = match orbits.len() {
            ..=DEFAULT_PATHS => PALETTE[k],
            count => colorous::VIRIDIS.eval_continuous(0.92 * k as f64 / (count - 1) as f64).as_array(),
        };
        let points = with_breaks(&placer.curve(rows_of(&numbers, orbit)));
        layers.push(Layer { style: Style::Solid, color, points });
        let period: f64 = format!("{:.4e}", orbit.period).parse().unwrap_or(orbit.period);
        let stability = if orbit.is_stable { ", stable" } else { "" };
        let label = format!("orbit {}, period {period:?}{stability}", orbit.number);
        drawing.overlay.add_key(&label, Style::Solid, color);
    }
    // The shortest goes on top.
    drawing.overlay.layers.extend(layers.into_iter().rev());
    Ok(())
}
