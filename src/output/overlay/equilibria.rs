//! Equilibria: a mark at each, which is filled if it is stable.

use super::place::{Placer, Row, Scene};
use super::{BLACK, Drawing};
use crate::output::figure::{Layer, Shape, Style};
use crate::report::{OverlayChoice, Report};

pub fn add(scene: &Scene, _choice: &OverlayChoice, drawing: &mut Drawing) -> Result<(), String> {
    let tables = [Report::EQUILIBRIA, Report::EQUILIBRIUM_INPUTS].map(|name| scene.findings.get(name));
    let [Some(table), Some(inputs)] = tables else { return Ok(()) };
    let stable = table.numbers("stable");
    if stable.is_empty() {
        return Ok(());
    }
    let is_own = scene.brief.owner_of_rows(inputs);
    let mut placer = Placer::new(scene, table, inputs)?;
    for (label, value, style) in [
        ("stable equilibrium", Some(1.0), Style::Filled(Shape::Square)),
        ("unstable equilibrium", Some(0.0), Style::Open(Shape::Square)),
        ("undecided equilibrium", None, Style::Open(Shape::Diamond)),
    ] {
        let rows =
            (0..stable.len()).filter(|&row| value.map_or(stable[row].is_nan(), |value| stable[row] == value));
        let points: Vec<(f64, f64)> = rows
            .filter(|&row| is_own(row))
            .map(|row| placer.point(Row { state: row, solution: row }))
            .collect();
        if !points.is_empty() {
            drawing.overlay.add_key(label, style, BLACK);
            drawing.overlay.layers.push(Layer { style, color: BLACK, points });
        }
    }
    Ok(())
}
