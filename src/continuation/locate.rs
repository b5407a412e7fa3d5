//! Finds the bifurcations between the points of branches, by bisecting all steps together.

use nalgebra::Complex;

use super::cycle::{Displacement, Space};
use super::newton::Guess;
use super::trace::{Branch, Point, corrected_points};
use super::{Equations, Spectrum};
use crate::error::Result;

/// A bifurcation is interpolated in a piece of this length.
const LOCATED: f64 = 1e-7;
/// An eigenvalue that is further than this from neutral at both ends of that piece has jumped.
const MAX_OFFSET: f64 = 0.02;
/// A cycle that is this near a shorter one is shrinking onto it, as at a resonance. It has a multiplier so near 1 there
/// that rounding decides the side.
const COLLAPSED: f64 = 3e-3;
/// Rounding could make the signature of a neutral solution change everywhere.
const MAX_PIECES_OF_STEP: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Fold,
    Doubling,
    /// A complex pair becomes unstable: a Neimark-Sacker bifurcation, or an equilibrium's Hopf point.
    Torus,
    /// Another branch of the same period crosses: a pitchfork, or a transcritical bifurcation.
    Branch,
    /// The eigenvalues jump, as at a graze. It is none of the smooth kinds.
    Jump,
}

#[derive(Clone)]
pub struct Bifurcation {
    pub kind: Kind,
    /// The position of the branch that it happens on.
    pub branch: usize,
    pub point: Point,
}

/// A part of a step, at whose ends the signatures differ.
struct Piece {
    branch: usize,
    /// The position of the step's first point.
    step: usize,
    from: Point,
    to: Point,
}

impl Piece {
    fn has_bifurcation(&self) -> bool {
        self.from.spectrum.signature() != self.to.spectrum.signature()
    }

    /// The point at this share of the way, with the spectrum of the nearer end.
    fn interpolated(&self, space: &Space, share: f64) -> Point {
        let mut point = if share < 0.5 { self.from.clone() } else { self.to.clone() };
        point.cycle = self.from.cycle.moved(share, &self.chord(space));
        for (duration, other) in point.cycle.durations.iter_mut().zip(&self.to.cycle.durations) {
            *duration += share * (other - *duration);
        }
        point
    }

    fn chord(&self, space: &Space) -> Displacement {
        space.difference(&self.to.cycle, &self.from.cycle)
    }
}

/// Each bifurcation also becomes a point of its branch, so that the stable and the unstable parts meet there.
pub fn locate(equations: &mut dyn Equations, branches: &mut [Branch]) -> Result<Vec<Bifurcation>> {
    let space = equations.space().clone();
    let mut pieces = Vec::new();
    for (branch, Branch { points, .. }) in branches.iter().enumerate() {
        for (step, ends) in points.windows(2).enumerate() {
            if ends[0].spectrum.signature() != ends[1].spectrum.signature() {
                pieces.push(Piece { branch, step, from: ends[0].clone(), to: ends[1].clone() });
            }
        }
    }
    let max_pieces = MAX_PIECES_OF_STEP * pieces.len();
    let mut located: Vec<Piece> = Vec::new();
    while !pieces.is_empty() {
        let is_crowded = pieces.len() > max_pieces;
        located.extend(pieces.extract_if(.., |piece| is_crowded || piece.chord(&space).length() <= LOCATED));
        let chords: Vec<Displacement> = pieces.iter().map(|piece| piece.chord(&space)).collect();
        let guess = |(piece, chord): (&Piece, &Displacement)| Guess {
            cycle: piece.from.cycle.moved(0.5, chord),
            normal: Some(chord.unit()),
        };
        let guesses = pieces.iter().zip(&chords).map(guess).collect();
        let middles = corrected_points(equations, guesses, &chords.iter().collect::<Vec<_>>())?;
        for ((piece, chord), middle) in std::mem::take(&mut pieces).into_iter().zip(&chords).zip(middles) {
            // Beside a branch point the corrector may fail, or slide along the other branch.
            let is_between = |middle: &Point| {
                space.difference(&middle.cycle, &piece.from.cycle).plus(-0.5, chord).length()
                    <= 0.3 * chord.length()
            };
            let Some(middle) = middle.map(|(point, _)| point).filter(is_between) else {
                located.push(piece);
                continue;
            };
            let Piece { branch, step, from, to } = piece;
            let halves =
                [Piece { branch, step, from, to: middle.clone() }, Piece { branch, step, from: middle, to }];
            pieces.extend(halves.into_iter().filter(Piece::has_bifurcation));
        }
    }

    // Each with its branch, its step and how far along that step it lies.
    let mut added: Vec<((usize, usize), f64, Point)> = Vec::new();
    let mut found = Vec::new();
    for piece in &located {
        let place = (piece.branch, piece.step);
        let [before, after] = [0, 1].map(|k| &branches[piece.branch].points[piece.step + k]);
        // Tangents beside a branch point are ill-conditioned, so those of the whole step serve.
        let turns = before.tangent.parameter * after.tangent.parameter < 0.0;
        let chord = space.difference(&after.cycle, &before.cycle);
        let along = |point: &Point| space.difference(&point.cycle, &before.cycle).dot(&chord);
        for (kind, share) in crossings(&piece.from.spectrum, &piece.to.spectrum, turns) {
            let point = Point { tangent: chord.unit(), ..piece.interpolated(&space, share) };
            let is_collapsed = space.least_length(&point.cycle, COLLAPSED) < point.cycle.len();
            if !(is_collapsed && matches!(kind, Kind::Fold | Kind::Branch)) {
                added.push((place, along(&point), point.clone()));
                found.push(Bifurcation { kind, branch: piece.branch, point });
            }
        }
        // A stretch between two bifurcations needs points of its own, to show whether it is stable.
        for other in located.iter().filter(|other| (other.branch, other.step) == place) {
            let order = along(&other.from) - along(&piece.from);
            let facing = if order > 0.0 { &piece.to } else { &piece.from };
            added.extend((order != 0.0).then(|| (place, along(facing), facing.clone())));
        }
    }
    added.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    added.dedup_by(|a, b| (a.0, a.1) == (b.0, b.1));
    for ((branch, step), _, point) in added.into_iter().rev() {
        branches[branch].points.insert(step + 1, point);
    }
    found.sort_by_key(|bifurcation| bifurcation.branch);
    Ok(found)
}

/// What happens between two spectra that are close together, each with the share of the way at which it does.
fn crossings(from: &Spectrum, to: &Spectrum, turns: bool) -> Vec<(Kind, f64)> {
    let [before, after] = [from, to].map(Spectrum::signature);
    let mut found = Vec::new();
    if before.is_past_fold != after.is_past_fold {
        let kind = if turns { Kind::Fold } else { Kind::Branch };
        found.push(real_crossing(kind, [from, to].map(|spectrum| spectrum.fold_offsets().collect())));
    }
    if before.is_past_doubling != after.is_past_doubling {
        found.push(real_crossing(
            Kind::Doubling,
            [from, to].map(|spectrum| spectrum.doubling_offsets().collect()),
        ));
    }
    if found.is_empty() && before.unstable != after.unstable {
        found.extend(if before.unstable < after.unstable {
            pair_crossing(from, to)
        } else {
            pair_crossing(to, from).map(|(kind, share)| (kind, 1.0 - share))
        });
    }
    found
}

/// The product of the offsets is smooth, even where two multipliers meet on the unit circle.
fn real_crossing(kind: Kind, offsets: [Vec<Complex<f64>>; 2]) -> (Kind, f64) {
    if !offsets.iter().flatten().any(|offset| offset.norm_sqr().sqrt() <= MAX_OFFSET) {
        return (Kind::Jump, 0.5);
    }
    let ratio = offsets[1].iter().zip(&offsets[0]).map(|(after, before)| after / before);
    let ratio = ratio.product::<Complex<f64>>().re;
    let share = 1.0 / (1.0 - ratio);
    (kind, if (0.0..=1.0).contains(&share) { share } else { 0.5 })
}

/// Two values become unstable together: a complex pair or, in a symmetric system, two equal real ones.
fn pair_crossing(stabler: &Spectrum, other: &Spectrum) -> Option<(Kind, f64)> {
    let value = other.unstable_values().min_by(|&a, &b| other.growth(a).total_cmp(&other.growth(b)))?;
    let was =
        stabler.values.iter().min_by(|&a, &b| (a - value).norm_sqr().total_cmp(&(b - value).norm_sqr()))?;
    let [before, after] = [stabler.growth(*was), other.growth(value)];
    let kind = if after > MAX_OFFSET {
        Kind::Jump
    } else if value.im.abs() > other.margin(1e-6) {
        Kind::Torus
    } else if other.rate.is_none() && value.re < 0.0 {
        Kind::Doubling
    } else {
        Kind::Branch
    };
    // A pair counts as unstable only a little after it has become so, which may be before this piece.
    let share = before / (before - after);
    Some((kind, if kind != Kind::Jump && share.abs() <= 1e3 { share } else { 0.5 }))
}
