//! Stable and unstable manifolds: curves in two colours.

use super::place::{Placer, Row, Scene, with_breaks};
use super::{Drawing, counts};
use crate::output::figure::{Layer, PALETTE, Style};
use crate::report::{OverlayChoice, Report, Subject};

pub fn add(scene: &Scene, choice: &OverlayChoice, drawing: &mut Drawing) -> Result<(), String> {
    let (noun, names) = match choice.subject {
        Subject::OrbitManifolds => ("orbit", [Report::MANIFOLDS, Report::ORBIT_INPUTS]),
        _ => ("equilibrium", [Report::EQUILIBRIUM_MANIFOLDS, Report::EQUILIBRIUM_INPUTS]),
    };
    let [Some(table), Some(inputs)] = names.map(|name| scene.findings.get(name)) else { return Ok(()) };
    let sides = table.words("manifold");
    let saddles = counts(table, noun);
    let pieces = counts(table, "piece");
    let is_own = scene.brief.owner_of_rows(inputs);
    let all = 0..sides.len().min(saddles.len()).min(pieces.len());
    let rows: Vec<usize> = all.filter(|&row| is_own(saddles[row].saturating_sub(1))).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let mut placer = Placer::new(scene, table, inputs)?;
    for (side, color) in [("stable", PALETTE[0]), ("unstable", PALETTE[1])] {
        let mut points = Vec::new();
        for piece in rows.chunk_by(|&a, &b| pieces[a] == pieces[b]).filter(|piece| sides[piece[0]] == side) {
            let rows = piece.iter().map(|&state| Row { state, solution: saddles[state].saturating_sub(1) });
            points.extend(with_breaks(&placer.curve(rows)));
        }
        if !points.is_empty() {
            drawing.overlay.add_key(&format!("{side} manifold"), Style::Solid, color);
            drawing.overlay.layers.push(Layer { style: Style::Solid, color, points });
        }
    }
    Ok(())
}
