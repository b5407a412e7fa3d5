//! The quantities that a motion conserves, and how a return map is held to their levels.

use nalgebra::{DMatrix, DVector};

use super::frame::Frame;
use crate::expr::{Evaluator, ExprMap};
use crate::study::OpenMotion;

/// A gradient this small beside the quantity's own size, or this near the span of the others, holds nothing.
const NEGLIGIBLE: f64 = 1e-7;

#[derive(Clone)]
pub struct Conserved {
    /// From the state and the parameters: the values, their derivatives by each component, and by the followed parameter.
    evaluator: Evaluator,
    count: usize,
}

/// One leg of a return map, in scaled units.
pub struct LegMap {
    pub residual: DVector<f64>,
    pub jacobian: DMatrix<f64>,
    pub by_parameter: DVector<f64>,
}

impl Conserved {
    pub fn new(motion: &OpenMotion) -> Self {
        let problem = &motion.problem;
        let g = &*problem.graph;
        let at_start = ExprMap::from_iter([(problem.ode.time(), problem.solver.start)]);
        let values = motion.in_parameters(&g.substitute_all(&motion.conserved, &at_start));
        let parameters = motion.parameter_symbols();
        let mut variables = problem.ode.own_components();
        let symbols = [&variables[..], &parameters].concat();
        variables.extend(motion.followed.map(|followed| parameters[followed.position]));
        let mut outputs = values.clone();
        outputs.extend(variables.iter().flat_map(|&variable| g.partials(&values, variable)));
        Self { evaluator: Evaluator::new(g, &symbols, &outputs), count: values.len() }
    }

    pub fn values(&mut self, state: &[f64], parameters: &[f64]) -> Vec<f64> {
        self.evaluator.evaluate(&[state, parameters].concat());
        self.evaluator.outputs().take(self.count).collect()
    }

    /// The scaled gradients of the values that were found last, as rows.
    fn gradients(&self, frame: &Frame) -> DMatrix<f64> {
        DMatrix::from_fn(self.count, frame.free.len(), |quantity, row| {
            let k = frame.free[row];
            self.evaluator.output((k + 1) * self.count + quantity) * frame.sizes[k]
        })
    }

    /// Changes a leg that has come to `state`, as if its start had first been moved onto the levels. Each quantity's
    /// multiplier of 1 then becomes 0, and the orbit is isolated. Returns how many of the quantities are independent here.
    pub fn hold(
        &mut self,
        frame: &Frame,
        state: &[f64],
        parameters: &[f64],
        levels: &[f64],
        leg: &mut LegMap,
    ) -> Option<usize> {
        if self.count == 0 {
            return Some(0);
        }
        // At an equilibrium the gradient vanishes, so its size is also taken a little way off.
        let beside: Vec<f64> =
            state.iter().zip(&frame.sizes).map(|(value, size)| value + 0.01 * size).collect();
        self.values(&beside, parameters);
        let gradients_beside = self.gradients(frame);
        let mut excess =
            DVector::from_vec(self.values(state, parameters)) - DVector::from_column_slice(levels);
        let gradients = self.gradients(frame);
        let mut drift = &gradients * &leg.by_parameter;
        let mut by_start = &gradients * &leg.jacobian;
        for quantity in 0..self.count {
            if frame.followed.is_some() {
                let position = (frame.sizes.len() + 1) * self.count + quantity;
                drift[quantity] += self.evaluator.output(position) * frame.followed_width();
            }
            let size = gradients
                .row(quantity)
                .norm()
                .max(gradients_beside.row(quantity).norm())
                .max(f64::MIN_POSITIVE);
            excess[quantity] /= size;
            drift[quantity] /= size;
            by_start.row_mut(quantity).unscale_mut(size);
        }
        by_start.iter().chain(&excess).chain(&drift).all(|value| value.is_finite()).then_some(())?;
        let svd = by_start.clone().try_svd(true, true, f64::EPSILON, 1000)?;
        let rank = svd.rank(NEGLIGIBLE);
        let inverse = svd.pseudo_inverse(NEGLIGIBLE).ok()?;
        if (&by_start * &inverse * &excess - &excess).amax() > NEGLIGIBLE {
            // No move of the start reaches the levels, so this orbit has others.
            return None;
        }
        let correction = &leg.jacobian * inverse;
        leg.residual -= &correction * excess;
        leg.by_parameter -= &correction * drift;
        leg.jacobian -= correction * by_start;
        Some(rank)
    }
}
