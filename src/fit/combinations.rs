//! Names what the data determine of unknowns that they do not determine singly: a product of powers, such as `c/m`, or a sum.

use nalgebra::{DMatrix, DVector};

use super::uncertainty::Uncertainty;
use crate::measurements::{Combination, Unknown};

/// A power or a coefficient is simple if it is a whole multiple of one over one of these, to within this share.
const DENOMINATORS: [u32; 4] = [1, 2, 3, 4];
const CLOSE: f64 = 2e-4;
const MAX_POWER: f64 = 6.0;
/// A formula that is right has one value, within this many errors, at all points that fit equally well.
const AGREES: f64 = 5.0;

/// One unknown with a weight on each: its power in a product, or its coefficient in a sum.
struct Form {
    terms: Vec<(usize, f64)>,
    is_product: bool,
}

fn fraction(value: f64) -> Option<(i64, u32)> {
    let is_whole = |&denominator: &u32| {
        let numerator = value * f64::from(denominator);
        (numerator - numerator.round()).abs() <= CLOSE * numerator.abs()
    };
    let denominator = DENOMINATORS.into_iter().find(is_whole)?;
    Some(((value * f64::from(denominator)).round() as i64, denominator))
}

impl Form {
    fn value(&self, at: &[f64]) -> f64 {
        if self.is_product {
            self.terms.iter().map(|&(j, power)| at[j].powf(power)).product()
        } else {
            self.terms.iter().map(|&(j, coefficient)| coefficient * at[j]).sum()
        }
    }

    fn error(&self, at: &[f64], factor: &DMatrix<f64>) -> f64 {
        let mut gradient = DVector::zeros(at.len());
        for &(j, weight) in &self.terms {
            gradient[j] = if self.is_product { weight * self.value(at) / at[j] } else { weight };
        }
        (factor.transpose() * gradient).norm()
    }

    fn formula(&self, unknowns: &[Unknown]) -> String {
        let mut text = String::new();
        let mut terms = self.terms.clone();
        terms.sort_by_key(|&(j, weight)| (weight < 0.0, j));
        for (j, weight) in terms {
            let name = &unknowns[j].name;
            text += match (self.is_product, weight > 0.0) {
                _ if text.is_empty() => "",
                (true, true) => "*",
                (true, false) => "/",
                (false, true) => " + ",
                (false, false) => " - ",
            };
            text += &match (self.is_product, fraction(weight.abs())) {
                (_, Some((1, 1))) => name.clone(),
                (true, Some((power, 1))) => format!("{name}^{power}"),
                (true, Some((numerator, denominator))) => format!("{name}^({numerator}/{denominator})"),
                _ => format!("{}*{name}", weight.abs()),
            };
        }
        text
    }
}

fn four_digits(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

/// One for each undetermined unknown that is not held. `others` are more points that fit as well as `values`.
pub fn name(
    unknowns: &[Unknown],
    values: &[f64],
    others: &[&[f64]],
    uncertainty: &Uncertainty,
) -> Vec<Combination> {
    let Uncertainty { ranges, held, errors, factor, .. } = uncertainty;
    let Some(following) = uncertainty.following() else { return Vec::new() };
    let mut combinations = Vec::new();
    for j in (0..values.len()).filter(|j| errors[*j].is_none() && !held.contains(j)) {
        let largest = following.row(j).amax();
        let partners = held.iter().zip(following.row(j).iter().copied().collect::<Vec<f64>>());
        let slopes: Vec<(usize, f64)> = partners
            .filter(|(_, slope)| slope.abs() > 1e-4 * largest)
            .map(|(&other, slope)| (other, -slope * ranges[j] / ranges[other]))
            .collect();
        let form = |is_product: bool, weights: Vec<(usize, f64)>| Form {
            terms: [vec![(j, 1.0)], weights].concat(),
            is_product,
        };
        let power = |&(other, slope): &(usize, f64)| {
            let (numerator, denominator) = fraction(slope * values[other] / values[j])?;
            let power = numerator as f64 / f64::from(denominator);
            (power != 0.0 && power.abs() <= MAX_POWER).then_some((other, power))
        };
        let product = slopes.iter().map(power).collect::<Option<Vec<_>>>().map(|powers| form(true, powers));
        let sum = form(false, slopes.iter().map(|&(other, slope)| (other, four_digits(slope))).collect());
        let holds = |form: &Form| {
            // The coefficients of a sum have been rounded.
            let rounding = |other: &[f64]| {
                let changes = form.terms.iter().map(|&(k, weight)| (weight * (other[k] - values[k])).abs());
                if form.is_product { 0.0 } else { 1e-3 * changes.sum::<f64>() }
            };
            let allowed = AGREES * form.error(values, factor);
            allowed.is_finite()
                && others
                    .iter()
                    .all(|other| (form.value(other) - form.value(values)).abs() <= allowed + rounding(other))
        };
        let (form, is_local) = match product.filter(holds) {
            Some(product) => (product, false),
            None => {
                let is_simple = slopes.iter().all(|&(_, slope)| fraction(slope).is_some());
                let is_local = !holds(&sum) || (others.is_empty() && !is_simple);
                (sum, is_local)
            }
        };
        let error = form.error(values, factor);
        combinations.push(Combination {
            formula: form.formula(unknowns),
            value: form.value(values),
            error,
            is_local,
        });
    }
    combinations
}
