//! The manifolds of a map's saddle cycles (Krauskopf and Osinga, 1998).
//!
//! Each arm is the image of the arm at the hit before, or the preimage of that at the hit after: its source. A cursor
//! moves along the source in steps that keep the new chords short and straight. Preimages come by Newton's method, so
//! the map need not run backwards. All arms take their evaluations in step.

use nalgebra::{DMatrix, DVector};

use super::Side;
use super::curve::{Curve, FIRST_CHORD, Fit, Knot, oriented};
use crate::continuation::{Cycle, Equations, Linearisation, Space};
use crate::error::Result;

/// Rounds of the power iteration for a saddle's direction, and the change at which it has converged.
const MAX_ROUNDS: usize = 20_000;
const ALIGNED: f64 = 1e-12;
/// Preimages are sought only if the map's error, divided by its least singular value, is below this.
const MAX_PREIMAGE_ERROR: f64 = 1e-5;
/// A preimage has been found when Newton's step is this short, and what no step removes is below the second.
const CONVERGED: f64 = 1e-7;
const MAX_MISS: f64 = 1e-5;
/// Newton's iterations beside the tip, and after a break.
const ITERATIONS: [usize; 2] = [5, 16];
const MAX_NEWTON_STEP: f64 = 0.5;
/// A step that fails though it is this short has met a discontinuity.
const MIN_STEP: f64 = 1e-10;
/// An arm that can grow by less than this share of its length has come to an attractor.
const STALLED: f64 = 1e-6;
/// An arm takes at most this many evaluations for each knot that it may have.
const EVALUATIONS_PER_KNOT: f64 = 8.0;

/// The equations of the set that the map's states lie on, with their gradients as rows of about unit size.
pub type Surface<'a> = &'a mut dyn FnMut(&Cycle) -> (DVector<f64>, DMatrix<f64>);

/// One manifold that is asked for. It must have one dimension.
pub struct Saddle<'a> {
    pub cycle: &'a Cycle,
    pub side: Side,
}

/// One of the two arms of a manifold, at one hit.
pub struct Grown {
    /// The positions among the saddles, among the cycle's nodes, and among the two arms.
    pub saddle: usize,
    pub hit: usize,
    pub arm: usize,
    pub curve: Curve,
    /// The position of the arm that this one is the image or the preimage of.
    pub source: usize,
    /// The point of the source that each knot came from.
    pub origins: Vec<DVector<f64>>,
    /// Whether it ended for lack of room, or since the rest of its source has no image or preimage that was found.
    pub is_cut_short: bool,
}

struct Arm {
    grown: Grown,
    side: Side,
    /// A cycle of one node, with all else that the equations need.
    template: Cycle,
    /// The place on the source that the tip came from, and the next step from there.
    cursor: f64,
    step: f64,
    /// How much the tip's neighbourhood was stretched.
    gain: f64,
    /// Whether the next knot begins a piece.
    is_adrift: bool,
    trial: Option<Trial>,
    evaluations: usize,
}

struct Trial {
    place: f64,
    origin: Knot,
    /// Where the map is evaluated: at the origin, or at a guess for its preimage.
    guess: DVector<f64>,
    iterations: usize,
}

/// Grows each arm up to `length`. A stable manifold has no arms if the map contracts too strongly to be inverted.
pub fn grow(
    map: &mut dyn Equations,
    surface: Surface,
    saddles: &[Saddle],
    length: f64,
) -> Result<Vec<Grown>> {
    let space = map.space().clone();
    let accuracy = map.accuracy();
    let linearisations = map.linearise(&saddles.iter().map(|saddle| saddle.cycle).collect::<Vec<_>>())?;
    let mut arms: Vec<Arm> = Vec::new();
    for (position, (saddle, linearisation)) in saddles.iter().zip(linearisations).enumerate() {
        if let Some(legs) = linearisation.and_then(|known| legs(saddle, &known, surface, accuracy)) {
            add_arms(&mut arms, &space, position, saddle, &legs);
        }
    }
    loop {
        for k in 0..arms.len() {
            if arms[k].trial.is_none() && arms[k].may_grow(length) {
                let proposal = arms[k].propose(&arms[arms[k].grown.source].grown.curve);
                if let Some((trial, is_beyond_break)) = proposal {
                    arms[k].trial = Some(trial);
                    arms[k].is_adrift |= is_beyond_break;
                }
            }
        }
        let mut running: Vec<&mut Arm> = arms.iter_mut().filter(|arm| arm.trial.is_some()).collect();
        if running.is_empty() {
            break;
        }
        let points: Vec<Cycle> = running.iter().map(|arm| arm.guess_on(surface)).collect();
        let linearisations = map.linearise(&points.iter().collect::<Vec<_>>())?;
        for ((arm, point), linearisation) in running.iter_mut().zip(&points).zip(linearisations) {
            arm.advance(&space, point, linearisation, surface, accuracy);
        }
    }
    let grown = |arm: Arm| {
        let is_cut_short = arm.is_adrift || (arm.grown.curve.length() < length && !arm.may_grow(length));
        Grown { is_cut_short, ..arm.grown }
    };
    Ok(arms.into_iter().map(grown).collect())
}

/// The Jacobian above the surface's gradients. Together they fix a change of the preimage.
fn stacked(jacobian: &DMatrix<f64>, gradients: &DMatrix<f64>) -> DMatrix<f64> {
    let n = jacobian.nrows();
    let mut matrix = jacobian.clone().resize_vertically(n + gradients.nrows(), 0.0);
    matrix.rows_mut(n, gradients.nrows()).copy_from(gradients);
    matrix
}

/// The pseudo-inverse, if no singular value is below `least`.
fn inverse(matrix: DMatrix<f64>, least: f64) -> Option<DMatrix<f64>> {
    matrix.iter().all(|entry| entry.is_finite()).then_some(())?;
    let svd = matrix.try_svd(true, true, f64::EPSILON, 1000)?;
    (svd.singular_values.min() > least).then(|| svd.pseudo_inverse(0.0).ok())?
}

/// Each hit in the order in which the manifold passes from one to the next, with the matrix that carries a direction there.
fn legs(
    saddle: &Saddle,
    known: &Linearisation,
    surface: Surface,
    accuracy: f64,
) -> Option<Vec<(usize, DMatrix<f64>)>> {
    let count = saddle.cycle.len();
    if saddle.side == Side::Unstable {
        return Some((0..count).map(|hit| ((hit + 1) % count, known.jacobians[hit].clone())).collect());
    }
    let backwards = |hit: usize| {
        let jacobian = &known.jacobians[hit];
        let matrix = stacked(jacobian, &surface(&saddle.cycle.stretch(hit, 1)).1);
        let least = accuracy * jacobian.amax().max(1.0) / MAX_PREIMAGE_ERROR;
        Some((hit, inverse(matrix, least)?.columns(0, jacobian.nrows()).into_owned()))
    };
    (0..count).rev().map(backwards).collect()
}

/// The last of `legs` leads to the first hit, whose arms begin with a chord. All others grow from those.
fn add_arms(
    arms: &mut Vec<Arm>,
    space: &Space,
    position: usize,
    saddle: &Saddle,
    legs: &[(usize, DMatrix<f64>)],
) {
    let mut direction = DVector::from_fn(space.periods.len(), |row, _| (1.0 + row as f64).sin());
    for _ in 0..MAX_ROUNDS {
        let next =
            oriented(&legs.iter().fold(direction.clone(), |along, (_, leg)| (leg * along).normalize()));
        let change = (&next - &direction).amax();
        direction = next;
        if change <= ALIGNED {
            break;
        }
    }
    let first = arms.len();
    let longest = saddle.cycle.durations.iter().copied().fold(0.0, f64::max);
    let mut carried = direction.clone();
    for (order, (hit, leg)) in legs.iter().enumerate() {
        let image = leg * &carried;
        let gain = image.norm();
        carried = image / gain;
        let is_last = order + 1 == legs.len();
        // With a negative multiplier, each arm comes round as the other.
        let is_flipped = is_last && carried.dot(&direction) < 0.0;
        for (arm, sign) in [1.0, -1.0].into_iter().enumerate() {
            let tangent = if is_last { &direction } else { &carried } * sign;
            let point: DVector<f64> = saddle.cycle.nodes.column(*hit).into_owned();
            let before = (order + legs.len() - 1) % legs.len();
            let origin: DVector<f64> = saddle.cycle.nodes.column(legs[before].0).into_owned();
            let mut curve = Curve::new(space, Knot { point: point.clone(), tangent: tangent.clone() });
            if is_last {
                curve.extend(Knot { point: point + &tangent * FIRST_CHORD, tangent });
            }
            let origins = vec![origin; curve.knots.len()];
            let source = first + 2 * before + (arm ^ usize::from(is_flipped));
            arms.push(Arm {
                grown: Grown {
                    saddle: position,
                    hit: *hit,
                    arm,
                    curve,
                    source,
                    origins,
                    is_cut_short: false,
                },
                side: saddle.side,
                template: Cycle { durations: vec![longest], ..saddle.cycle.stretch(*hit, 1) },
                cursor: if is_last { FIRST_CHORD / gain } else { 0.0 },
                step: 100.0 * FIRST_CHORD / gain,
                gain,
                is_adrift: false,
                trial: None,
                evaluations: 0,
            });
        }
    }
}

impl Arm {
    fn may_grow(&self, length: f64) -> bool {
        let curve = &self.grown.curve;
        let spent = (self.evaluations as f64 / EVALUATIONS_PER_KNOT) as usize;
        curve.length() < length && curve.knots.len().max(spent) < Curve::max_knots(length)
    }

    /// The next trial, and whether it lies beyond a break of the source. `None` until the source has grown.
    fn propose(&self, source: &Curve) -> Option<(Trial, bool)> {
        let curve = &self.grown.curve;
        let (end, next) = source.end_of_piece(self.cursor);
        let is_used_up = (end - self.cursor) * self.gain <= STALLED * curve.length();
        let step = self.step.min(source.max_chord());
        let step = if self.is_adrift { step } else { step.min(curve.max_chord() / self.gain) };
        let place = if is_used_up { next? } else { end.min(self.cursor + step) };
        let origin = source.at(place);
        let Knot { point, tangent } = curve.tip();
        let guess = match self.side {
            Side::Unstable => origin.point.clone(),
            Side::Stable if is_used_up || self.is_adrift => point.clone(),
            Side::Stable => point + tangent * ((place - self.cursor) * self.gain),
        };
        Some((Trial { place, origin, guess, iterations: 0 }, is_used_up))
    }

    /// The trial's guess, moved onto the surface so that its leg does not begin with a hit.
    fn guess_on(&self, surface: Surface) -> Cycle {
        let mut point = self.template.clone();
        point.nodes.set_column(0, &self.trial.as_ref().expect("it is running").guess);
        for _ in 0..2 {
            let (values, gradients) = surface(&point);
            if !values.is_empty()
                && gradients.iter().all(|entry| entry.is_finite())
                && let Some(svd) = gradients.try_svd(true, true, f64::EPSILON, 1000)
                && let Ok(change) = svd.solve(&values, 1e-3)
            {
                let moved = point.nodes.column(0) - change;
                point.nodes.set_column(0, &moved);
            }
        }
        point
    }

    fn advance(
        &mut self,
        space: &Space,
        at: &Cycle,
        known: Option<Linearisation>,
        surface: Surface,
        accuracy: f64,
    ) {
        let mut trial = self.trial.take().expect("it is running");
        self.evaluations += 1;
        let Some(known) = known else { return self.refuse(&trial) };
        let jacobian = &known.jacobians[0];
        let point: DVector<f64> = at.nodes.column(0).into_owned();
        let image = &point + known.residuals.column(0);
        if self.side == Side::Unstable {
            return self.offer(&trial, image, jacobian * &trial.origin.tangent, &known, accuracy);
        }

        let n = point.len();
        let (off_surface, gradients) = surface(at);
        let miss = (0..n).map(|row| space.shortest(row, image[row] - trial.origin.point[row]));
        let miss = DVector::from_iterator(n + off_surface.len(), miss.chain(off_surface.iter().copied()));
        let matrix = stacked(jacobian, &gradients);
        let Some(inverse) = inverse(matrix.clone(), accuracy) else { return self.refuse(&trial) };
        let change = &inverse * &miss;
        let reach = point.amax().max(1.0);
        trial.iterations += 1;
        if change.amax() <= CONVERGED * reach + accuracy * inverse.amax() {
            if (matrix * &change - miss).amax() > MAX_MISS {
                return self.refuse(&trial);
            }
            self.offer(
                &trial,
                point - change,
                inverse.columns(0, n) * &trial.origin.tangent,
                &known,
                accuracy,
            );
        } else if trial.iterations < ITERATIONS[usize::from(self.is_adrift)] {
            trial.guess = point - &change * (MAX_NEWTON_STEP * reach / change.amax()).min(1.0);
            self.trial = Some(trial);
        } else {
            self.refuse(&trial);
        }
    }

    /// Adds a point to the curve, if it fits. `slope` is its derivative along the source.
    fn offer(
        &mut self,
        trial: &Trial,
        point: DVector<f64>,
        slope: DVector<f64>,
        leg: &Linearisation,
        accuracy: f64,
    ) {
        let gain = slope.norm();
        if !gain.is_normal() {
            return self.refuse(trial);
        }
        let knot = Knot { point, tangent: slope / gain };
        let step = trial.place - self.cursor;
        let curve = &mut self.grown.curve;
        if self.is_adrift {
            curve.begin_piece(knot);
            self.is_adrift = false;
        } else {
            match curve.fit(&knot, step * gain.midpoint(self.gain), 10.0 * accuracy * gain) {
                Fit::Refused => return self.refuse(trial),
                Fit::Allowed => {}
                Fit::Gentle => self.step = self.step.max(2.0 * step),
            }
            curve.extend(knot);
        }
        self.grown.origins.push(trial.origin.point.clone());
        self.cursor = trial.place;
        self.gain = gain;
        self.template.durations[0] = self.template.durations[0].max(leg.durations[0]);
    }

    /// Tries a shorter step. If none succeeds, longer and longer ones seek where the next piece begins.
    fn refuse(&mut self, trial: &Trial) {
        if self.is_adrift {
            self.cursor = trial.place;
            self.step = (4.0 * self.step).min(1.0);
            return;
        }
        self.step = (trial.place - self.cursor) / 3.0;
        if self.step * self.gain.clamp(1.0, 1e3) < MIN_STEP {
            self.is_adrift = true;
            self.step = 100.0 * MIN_STEP;
        }
    }
}
