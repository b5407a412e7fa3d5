//! A study's own curves, contours and points, in the units of a panel's axes.

use super::contours::Field;
use super::figure::{Layer, Overlay, Shape, Style, View};
use crate::expr::{Evaluator, Graph};
use crate::report::{LayerPlan, LayerShape, LayerStyle, PlaneFormula};

/// The points of a curve.
const POINTS: u32 = 2000;
pub const BREAK: (f64, f64) = (f64::NAN, f64::NAN);

fn style(plan: &LayerPlan) -> Style {
    match plan.style {
        LayerStyle::Solid => Style::Solid,
        LayerStyle::Dashed => Style::Dashed,
        LayerStyle::Dots => Style::Filled(Shape::Circle),
        LayerStyle::Circles => Style::Open(Shape::Circle),
    }
}

/// The layers that a panel's limits should hold, and the keys of all.
pub fn add_points(plans: &[LayerPlan], overlay: &mut Overlay) {
    for plan in plans {
        if let Some(label) = &plan.label {
            overlay.add_key(label.as_str(), style(plan), plan.color);
        }
        let LayerShape::Points { values: [across, up], errors } = &plan.shape else { continue };
        let points: Vec<(f64, f64)> = across.iter().copied().zip(up.iter().copied()).collect();
        let level =
            points.iter().zip(&errors[0]).map(|(&(x, y), error)| [(x - error, y), (x + error, y), BREAK]);
        let upright =
            points.iter().zip(&errors[1]).map(|(&(x, y), error)| [(x, y - error), (x, y + error), BREAK]);
        overlay.layers.push(Layer {
            style: Style::Solid,
            color: plan.color,
            points: level.chain(upright).flatten().collect(),
        });
        overlay.layers.push(Layer { style: style(plan), color: plan.color, points });
    }
}

/// The layers that run from edge to edge.
pub fn add_curves(g: &Graph, plans: &[LayerPlan], views: &[View; 2], overlay: &mut Overlay) {
    for plan in plans {
        let points = match &plan.shape {
            LayerShape::Curve { side, formula } => curve(g, *formula, *side, views),
            LayerShape::Contour { formula, levels } => {
                let mut field = Field::new(g, *formula, |side, share| views[side].value_at(share));
                levels.iter().flat_map(|&level| field.contour(level)).collect()
            }
            LayerShape::Points { .. } => continue,
        };
        overlay.layers.push(Layer { style: style(plan), color: plan.color, points });
    }
}

/// The formula gives the value along `side`.
fn curve(g: &Graph, formula: PlaneFormula, side: usize, views: &[View; 2]) -> Vec<(f64, f64)> {
    let mut evaluator = Evaluator::new(g, &formula.variables, &[formula.expr]);
    let mut at = |share: f64| {
        let mut point = [views[1 - side].value_at(share); 2];
        evaluator.evaluate(&point);
        point[side] = evaluator.output(0);
        point
    };
    let step = 1.0 / f64::from(POINTS);
    let mut points = vec![at(0.0).into()];
    for k in 1..=POINTS {
        let [before, middle, after] = [-1.0, -0.5, 0.0].map(|offset| at((f64::from(k) + offset) * step));
        // Across a pole or a jump, nearly all of the change lies in one half of the step.
        let [from, halfway, to] = [before, middle, after].map(|point| views[side].share(point[side]));
        if (to - from).abs() > 0.02 && !(0.02..0.98).contains(&((halfway - from) / (to - from))) {
            points.push(BREAK);
        }
        points.push(after.into());
    }
    points
}
