//! How well the data determine a recording's start, and the distribution that the fitted study draws from.

use nalgebra::{DMatrix, DVector};

use super::uncertainty::Uncertainty;
use crate::measurements::{Draws, Unknown};

/// A start is undetermined if its error passes this many sizes.
const MAX_ERROR: f64 = 10.0;
/// A start is as good as fixed if it moves by less than this share of a size.
const FIXED: f64 = 1e-3;
/// An unknown stands alone if it can cross its range while no start or other unknown follows by more than this many errors.
const ALONE: f64 = 3.0;

/// The start of one recording.
pub struct Start {
    /// The position of its first segment.
    pub segment: usize,
    /// Of the variables.
    pub values: Vec<f64>,
    /// Their derivatives by the node and then by the unknowns, since a constraint moves the node.
    pub slopes: DMatrix<f64>,
}

impl Start {
    /// How the best start changes with each column of changes in the unknowns.
    fn response(&self, uncertainty: &Uncertainty, changes: &DMatrix<f64>) -> DMatrix<f64> {
        let n = self.values.len();
        self.slopes.columns(0, n) * uncertainty.node_response(self.segment, changes)
            + self.slopes.columns(n, changes.nrows()) * changes
    }

    /// The factor of its covariance when the unknowns are known.
    fn own_factor(&self, uncertainty: &Uncertainty) -> DMatrix<f64> {
        self.slopes.columns(0, self.values.len()) * uncertainty.node_factor(self.segment)
    }

    /// The error of each variable within the directions that the data determine.
    fn determined_errors(&self, uncertainty: &Uncertainty) -> Vec<f64> {
        let own = self.own_factor(uncertainty);
        let response = self.response(uncertainty, &uncertainty.factor);
        (0..self.values.len()).map(|i| own.row(i).norm().hypot(response.row(i).norm())).collect()
    }

    /// `None` for a variable that the data do not determine.
    pub fn errors(&self, uncertainty: &Uncertainty) -> Vec<Option<f64>> {
        let slides = self
            .response(uncertainty, &(DMatrix::from_diagonal(&uncertainty.ranges) * &uncertainty.null_space));
        let error = |(i, (error, &size)): (usize, (f64, &f64))| {
            let slide = slides.row(i).norm();
            (error <= MAX_ERROR * size && slide <= error.max(FIXED * size)).then(|| error.hypot(slide))
        };
        self.determined_errors(uncertainty)
            .into_iter()
            .zip(&uncertainty.sizes)
            .enumerate()
            .map(error)
            .collect()
    }

    /// The held unknowns of which the data say nothing, alone or in any combination.
    fn unknown_alone(&self, uncertainty: &Uncertainty) -> Vec<usize> {
        let Some(following) = uncertainty.following() else { return Vec::new() };
        let changes = DMatrix::from_diagonal(&uncertainty.ranges) * following;
        let slides = self.response(uncertainty, &changes);
        let errors = self.determined_errors(uncertainty);
        let is_alone = |&(column, &held): &(usize, &usize)| {
            let stays = |j: usize| {
                j == held
                    || changes[(j, column)].abs()
                        <= ALONE * uncertainty.factor.row(j).norm() + FIXED * FIXED * uncertainty.ranges[j]
            };
            let start_stays =
                |i: usize| slides[(i, column)].abs() <= ALONE * errors[i] + FIXED * uncertainty.sizes[i];
            (0..changes.nrows()).all(stays) && (0..errors.len()).all(start_stays)
        };
        uncertainty.held.iter().enumerate().filter(is_alone).map(|(_, &held)| held).collect()
    }

    /// The distribution of the unknowns, which have these values, and of some of the variables.
    pub fn draws(
        &self,
        uncertainty: &Uncertainty,
        unknowns: &[Unknown],
        values: &[f64],
        variables: &[usize],
    ) -> Draws {
        let m = unknowns.len();
        let of_unknowns = uncertainty.factor_with_held();
        let response = self.response(uncertainty, &of_unknowns);
        let own = self.own_factor(uncertainty);
        let mut positions = Vec::new();
        let mut rows: Vec<DVector<f64>> = Vec::new();
        for j in (0..m).filter(|j| !uncertainty.held.contains(j)) {
            positions.push(j);
            rows.push(of_unknowns.row(j).transpose().resize_vertically(response.ncols() + own.ncols(), 0.0));
        }
        for (position, &i) in (m..).zip(variables) {
            let row = DVector::from_vec(response.row(i).iter().chain(&own.row(i)).copied().collect());
            if row.norm().is_normal() && row.norm() <= MAX_ERROR * uncertainty.sizes[i] {
                positions.push(position);
                rows.push(row);
            }
        }
        let directions: Vec<DVector<f64>> = rows.iter().map(DVector::normalize).collect();
        let correlations_of = |one: &DVector<f64>| directions.iter().map(|other| one.dot(other)).collect();
        let within_range = |j: usize| {
            let [low, high] = unknowns[j].bounds;
            let range = uncertainty.ranges[j];
            (j, [low.max(values[j] - range), high.min(values[j] + range)])
        };
        Draws {
            positions,
            errors: rows.iter().map(DVector::norm).collect(),
            correlations: directions.iter().map(correlations_of).collect(),
            uniform: self.unknown_alone(uncertainty).into_iter().map(within_range).collect(),
        }
    }
}
