//! Equilibria as equations for continuation, and the branches that it finds.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::field::Field;
use super::root;
use super::stability::{Equilibrium, eigenvalues_at};
use crate::backend::Progress;
use crate::continuation::{self, Cycle, Diagram, Equations, Kind, Linearisation, Solution, Space, Spectrum};
use crate::error::Result;
use crate::sampling::spread;

/// The error in a scaled equation.
const ACCURACY: f64 = 2e-14;
/// Continuation takes a change of eigenvalues for a jump by a share of a spectrum's rate. A generous rate leaves that
/// to [`Field::is_on_switch`], which a stiff system cannot mislead.
const RATE_FACTOR: f64 = 1e3;
/// The cells of a sweep mostly lie on the same few branches.
const MAX_STARTS: usize = 2048;
/// Each value of the conserved quantities has branches of its own.
pub const MAX_LEVELS: usize = 16;
/// A point of a branch is kept if a move of this length would satisfy all equations.
const CONFIRMED: f64 = 1e-6;

pub struct Followed {
    pub diagram: Diagram,
    /// Whether some equilibria were passed over, for their values of the conserved quantities.
    pub has_more_levels: bool,
    /// Whether there were equilibria, but none to begin a branch at.
    pub has_no_start: bool,
    /// The numbers of the branches that have lost points, since those are no equilibria of the whole system.
    pub trimmed: Vec<usize>,
}

struct Rest<'a> {
    field: Field<'a>,
    progress: Progress<'a>,
}

fn linearisation(field: &mut Field, point: &Cycle) -> Option<Linearisation> {
    let n = point.nodes.nrows();
    let local = field.at(point).filter(|_| field.is_permitted(point))?;
    let partition = field.partition(&local)?;
    let scales = field.scales(point, &local).sup(&local.slopes.column(n).abs());
    let (slopes, values) = root::scaled_system(&local, &partition.equations, &scales);
    slopes.iter().chain(&values).all(|entry| entry.is_finite()).then(|| Linearisation {
        residuals: DMatrix::from_column_slice(n, 1, values.as_slice()),
        jacobians: vec![DMatrix::<f64>::identity(n, n) + slopes.columns(0, n)],
        by_parameter: slopes.columns(n, 1).into_owned(),
        durations: vec![0.0],
        dimension: partition.tangents.ncols(),
    })
}

fn spectrum(field: &mut Field, point: &Cycle) -> Option<Spectrum> {
    let n = point.nodes.nrows();
    let local = field.at(point)?;
    let rate = RATE_FACTOR * field.scales(point, &local).rows(0, n).amax();
    Some(Spectrum { values: eigenvalues_at(field, point, &DVector::zeros(n))?, rate: Some(rate) })
}

impl Rest<'_> {
    fn of_each<T: Send>(&self, points: &[&Cycle], work: fn(&mut Field, &Cycle) -> T) -> Vec<T> {
        let field = &self.field;
        let min_len = (256 / field.frame.free.len().pow(2).max(1)).max(1);
        points
            .par_iter()
            .with_min_len(min_len)
            .map_init(|| field.clone(), |field, point| work(field, point))
            .collect()
    }
}

impl Equations for Rest<'_> {
    fn space(&self) -> &Space {
        &self.field.frame.space
    }

    fn accuracy(&self) -> f64 {
        ACCURACY
    }

    fn linearise(&mut self, cycles: &[&Cycle]) -> Result<Vec<Option<Linearisation>>> {
        (self.progress)(0.0)?;
        Ok(self.of_each(cycles, linearisation))
    }

    fn spectra(&self, solutions: &[&Solution]) -> Vec<Option<Spectrum>> {
        self.of_each(&solutions.iter().map(|solution| &solution.cycle).collect::<Vec<_>>(), spectrum)
    }
}

pub fn follow(field: &mut Field, equilibria: &[Equilibrium], progress: Progress) -> Result<Followed> {
    let mut levels: Vec<&[f64]> = Vec::new();
    let mut has_more_levels = false;
    let mut starts = Vec::new();
    for Equilibrium { point, .. } in equilibria.iter().filter(|found| found.is_isolated()) {
        let own = &field.frame.settings[point.setting].levels[..];
        if !levels.contains(&own) && levels.len() < MAX_LEVELS {
            levels.push(own);
        }
        if levels.contains(&own) { starts.push(point) } else { has_more_levels = true }
    }
    let chosen = spread(starts.len() as u64, MAX_STARTS).into_iter().map(|k| starts[k as usize].clone());
    let mut diagram =
        continuation::follow(&mut Rest { field: field.clone(), progress }, chosen.collect(), 1)?;

    for found in &mut diagram.bifurcations {
        // It has the spectrum of a point beside it.
        if let Some(own) = spectrum(field, &found.point.cycle) {
            found.point.spectrum = own;
        }
        if field.is_on_switch(&found.point.cycle) && found.kind != Kind::Fold {
            found.kind = Kind::Jump;
        }
    }
    diagram.dead_ends.retain(|found| !field.is_on_switch(&found.point.cycle));
    let mut trimmed = Vec::new();
    for (number, branch) in (1..).zip(&mut diagram.branches) {
        let count = branch.points.len();
        let mut is_first = true;
        branch.points.retain(|point| std::mem::take(&mut is_first) || is_confirmed(field, &point.cycle));
        if branch.points.len() < count {
            trimmed.push(number);
        }
    }
    let has_no_start = diagram.branches.is_empty() && !equilibria.is_empty();
    Ok(Followed { diagram, has_more_levels, has_no_start, trimmed })
}

/// Whether the equations that the square system leaves out hold too.
fn is_confirmed(field: &mut Field, point: &Cycle) -> bool {
    let Some(local) = field.at(point) else { return false };
    let scales = field.scales(point, &local).sup(&local.slopes.column(point.nodes.nrows()).abs());
    let reach = CONFIRMED * point.nodes.amax().max(1.0);
    local.values.iter().zip(&scales).all(|(value, scale)| value.abs() <= reach * scale)
        || root::holds(field, point, CONFIRMED)
}
