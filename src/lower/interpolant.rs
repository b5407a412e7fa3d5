//! The state inside a step, in the form that `problem::methods` describes.

use crate::kernel::Term;

/// What a method makes of one step. Vectors hold the state, then the measures' integrals.
pub struct Step<'b> {
    /// The signed time of the step.
    pub size: Term<'b>,
    pub origin: Vec<Term<'b>>,
    /// The step adds `size * weight * change`.
    pub weight: f64,
    pub change: Vec<Term<'b>>,
    pub result: Vec<Term<'b>>,
    /// An explicit method's slopes at its stages.
    pub stages: Vec<Vec<Term<'b>>>,
    pub singular: Term<'b>,
    /// Whether an implicit solve failed.
    pub unsolved: Term<'b>,
}

pub struct Interpolant<'b> {
    origin: Vec<Term<'b>>,
    scale: Term<'b>,
    /// `F0`, `F1`, ... divided by `scale`, so that the end is the step's result to the bit.
    pub terms: Vec<Vec<Term<'b>>>,
}

impl<'b> Interpolant<'b> {
    /// The cubic through both ends with these slopes.
    pub fn hermite(step: &Step<'b>, first: &[Term<'b>], last: &[Term<'b>]) -> Self {
        let each = |f: &dyn Fn(usize) -> Term<'b>| (0..step.change.len()).map(f).collect::<Vec<_>>();
        let f1 = each(&|i| first[i] * step.weight.recip() - step.change[i]);
        let f2 = each(&|i| step.change[i] - f1[i] - last[i] * step.weight.recip());
        Self {
            origin: step.origin.clone(),
            scale: step.size * step.weight,
            terms: vec![step.change.clone(), f1, f2],
        }
    }

    /// The state at a fraction of the step, and its derivative by that fraction.
    pub fn at(&self, s: Term<'b>) -> (Vec<Term<'b>>, Vec<Term<'b>>) {
        let component = |(i, &origin): (usize, &Term<'b>)| {
            let (mut value, mut slope) = (s.like(0.0), s.like(0.0));
            for (j, term) in self.terms.iter().enumerate().rev() {
                let (factor, sign) = if j % 2 == 0 { (1.0 - s, -1.0) } else { (s, 1.0) };
                (value, slope) = (term[i] + factor * value, value * sign + factor * slope);
            }
            (origin + (self.scale * s) * value, self.scale * (value + s * slope))
        };
        self.origin.iter().enumerate().map(component).unzip()
    }
}

/// Component by component, the sum of `vectors` with these weights.
pub fn combined<'b>(weights: impl IntoIterator<Item = f64>, vectors: &[Vec<Term<'b>>]) -> Vec<Term<'b>> {
    let weights: Vec<f64> = weights.into_iter().collect();
    let component =
        |i: usize| vectors[0][i].builder().sum(weights.iter().zip(vectors).map(|(&w, vector)| vector[i] * w));
    (0..vectors[0].len()).map(component).collect()
}

/// `origin + scale * direction`
pub fn moved<'b>(origin: &[Term<'b>], scale: Term<'b>, direction: &[Term<'b>]) -> Vec<Term<'b>> {
    origin.iter().zip(direction).map(|(&y, &k)| y + scale * k).collect()
}
