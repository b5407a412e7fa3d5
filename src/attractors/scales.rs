//! Narrows a cell's scales where its starts are far wider than its attractors, which would otherwise pass for one.

use super::cell::{Cell, is_running_away};
use super::probe::SHORT;
use super::records::{Members, Records, SAMPLES};
use super::space::Space;
use super::tracer::{Leg, Tracer};
use crate::error::Result;

/// A scale is at most this many times the size that its component keeps...
const MAX_SIZES: f64 = 100.0;
/// ...with this many times what the run has left of the transient.
const REMAINDERS: f64 = 1000.0;
/// Below this share of the scale, a size may be a probe's own error.
const NOISE: f64 = 1e-9;
/// The most trajectories of a cell that are followed further.
const MAX_LEGS: usize = 4;

/// How large one component is among a cell's samples.
#[derive(Clone, Copy, Default)]
struct Size {
    in_any_sample: f64,
    at_end: f64,
    /// The trajectory in which it ends largest.
    position: u32,
}

fn sizes(space: &Space, records: &Records, members: &Members, scales: &[f64]) -> Vec<Size> {
    let mut sizes = vec![Size::default(); space.width()];
    for &position in &members.finished {
        for (k, size) in sizes.iter_mut().enumerate() {
            let values = records.samples(position).map(|sample| sample[k].abs());
            size.in_any_sample = values.fold(size.in_any_sample, f64::max);
            let at_end = records.sample(position, SAMPLES - 1)[k].abs();
            // Samples that nearly keep step with a small cycle also seem to run away.
            let is_lost = || MAX_SIZES * at_end >= scales[k] && is_running_away(space, records, position);
            if at_end > size.at_end && !is_lost() {
                size.at_end = at_end;
                size.position = position;
            }
        }
    }
    sizes
}

/// The legs that show whether the small components keep their size, or are only on their way to zero.
fn legs<'c>(space: &Space, records: &Records, cell: &'c Cell, sizes: &[Size]) -> Vec<Leg<'c>> {
    let mut positions = Vec::new();
    for (k, size) in sizes.iter().enumerate() {
        let is_small = (NOISE..1.0 / MAX_SIZES).contains(&(size.at_end / cell.scales[k]));
        if is_small && space.turns[k].is_none() && !positions.contains(&size.position) {
            positions.push(size.position);
        }
    }
    let interval = cell.duration / (SHORT as f64 + 0.382);
    let interval = if space.is_map { interval.ceil() } else { interval };
    let leg = |position| cell.leg(records.sample(position, SAMPLES - 1), interval, SHORT, None);
    positions.into_iter().take(MAX_LEGS).map(leg).collect()
}

/// `kept` has the size of each component late in those legs.
fn narrow_cell(space: &Space, cell: &mut Cell, sizes: &[Size], kept: &[f64]) {
    let mut vanishing = Vec::new();
    let mut factors = Vec::new();
    for (k, scale) in cell.scales.iter_mut().enumerate() {
        let at_end = sizes[k].at_end;
        if space.turns[k].is_some() || MAX_SIZES * at_end >= *scale {
            factors.push(1.0);
        } else if kept[k] > NOISE * *scale && 2.0 * kept[k] > at_end {
            let narrowed = scale.min(MAX_SIZES * kept[k] + REMAINDERS * (at_end - kept[k]).max(0.0));
            factors.push(narrowed / *scale);
            *scale = narrowed;
        } else {
            vanishing.push(k);
        }
    }
    // A velocity at rest has no size of its own, but a kick along it must still be small beside the others.
    let factor = factors.into_iter().reduce(f64::max).unwrap_or(1.0);
    for k in vanishing {
        let scale = cell.scales[k];
        cell.scales[k] = scale.min((factor * scale).max(REMAINDERS * sizes[k].in_any_sample));
    }
}

pub fn narrow(
    space: &Space,
    records: &Records,
    all: &[&Members],
    cells: &mut [Cell],
    tracer: &mut Tracer,
) -> Result<()> {
    let sizes: Vec<Vec<Size>> =
        all.iter().zip(&*cells).map(|(members, cell)| sizes(space, records, members, &cell.scales)).collect();
    let legs: Vec<Vec<Leg>> =
        cells.iter().zip(&sizes).map(|(cell, sizes)| legs(space, records, cell, sizes)).collect();
    let counts: Vec<usize> = legs.iter().map(Vec::len).collect();
    let mut tracks = tracer.run(&legs.concat())?.into_iter();
    for ((cell, sizes), count) in cells.iter_mut().zip(&sizes).zip(counts) {
        let mut kept = vec![0.0; space.width()];
        for track in tracks.by_ref().take(count).flatten() {
            for row in track.rows.tail(SHORT / 2) {
                for (size, value) in kept.iter_mut().zip(row) {
                    *size = value.abs().max(*size);
                }
            }
        }
        narrow_cell(space, cell, sizes, &kept);
    }
    Ok(())
}
