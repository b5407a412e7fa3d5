//! Which trajectories can start at all, and why the others cannot.

use super::Problem;
use crate::expr::Expr;
use crate::sampling::Inputs;

/// What a trajectory's inputs must satisfy.
#[derive(Clone, Debug)]
pub struct Requirement {
    /// Zero or more where they do.
    pub margin: Expr,
    /// What is wrong where they do not, in words that `quantity`'s value completes.
    pub complaint: String,
    pub quantity: Expr,
}

impl Problem {
    /// The positions of the inputs that must be finite.
    pub fn required_inputs(&self) -> impl Iterator<Item = usize> {
        let varied = &self.ensemble.varied;
        let slopes = self.ensemble.carried_slopes();
        (0..varied.len()).filter(move |&k| !slopes.contains(&varied[k].symbol))
    }

    pub fn feasible(&self, inputs: &Inputs) -> Vec<bool> {
        let mut feasible = vec![true; inputs.len()];
        for k in self.required_inputs() {
            for (is_feasible, value) in feasible.iter_mut().zip(&inputs.columns[k]) {
                *is_feasible &= value.is_finite();
            }
        }
        for column in self.ensemble.evaluate_all(&self.graph, &self.doubtful_margins(), inputs) {
            for (is_feasible, &margin) in feasible.iter_mut().zip(&column) {
                *is_feasible &= margin >= 0.0;
            }
        }
        feasible
    }

    /// The requirements' margins, folded, less those that no trajectory can miss.
    pub fn doubtful_margins(&self) -> Vec<Expr> {
        let mut margins: Vec<Expr> =
            self.requirements.iter().map(|requirement| self.fold(requirement.margin)).collect();
        margins.retain(|&margin| !self.graph.value(margin).is_some_and(|margin| margin >= 0.0));
        margins
    }

    pub fn why_infeasible(&self, index: u64) -> Option<String> {
        if let Some(carry) = &self.ensemble.carry
            && self.ensemble.span_of_axis(carry.axis).map(&[index], |point| point)[0] > 0
        {
            let why = "the state that `carry` takes over violates a constraint or a contact at the time `start`, or an input is out of range";
            return Some(why.to_owned());
        }
        let point = self.ensemble.point(&self.graph, index);
        let complaint = |requirement: &Requirement| {
            let values = self.graph.values_at(&[requirement.margin, requirement.quantity], |s| point[&s]);
            let shown: f64 = format!("{:.3e}", values[1]).parse().unwrap_or(values[1]);
            let is_met = values[0] >= 0.0;
            (!is_met).then(|| (shown.is_finite(), format!("{} {shown:?}", requirement.complaint)))
        };
        let not_finite = self.ensemble.varied.iter().find(|input| !point[&input.symbol].is_finite());
        match (self.requirements.iter().find_map(complaint), not_finite) {
            (Some((true, why)), _) | (Some((_, why)), None) => Some(why),
            (_, input) => Some(format!("`{}` is not a finite number", input?.name)),
        }
    }
}
