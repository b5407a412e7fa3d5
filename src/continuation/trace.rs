//! Pseudo-arclength continuation: from each of many points, in both directions, until the branch ends.

use super::condense::Condensed;
use super::cycle::{Cycle, Displacement, Space};
use super::newton::{self, Guess, Patience, Solution};
use super::{Equations, Spectrum};
use crate::error::Result;

const FIRST_STEP: f64 = 1e-4;
const MAX_STEP: f64 = 0.02;
const GROWTH: f64 = 1.6;
/// A step this short may go round a corner of the branch, as where an orbit grazes a switch.
const CORNER_STEP: f64 = 1e-6;
const MIN_STEP: f64 = 1e-8;
/// The least cosine between the tangents at the ends of a step, and that above which the next step is longer.
const ALLOWED_TURN: f64 = 0.97;
const GENTLE_TURN: f64 = 0.995;
/// The corrector may move a point by this share of the step.
const MAX_CORRECTION: f64 = 0.3;
/// A cycle whose halves differ by less than this has become one of half its length.
const HALVED: f64 = 1e-5;
/// A multiplier this near 1 may be on either side of it.
const NEUTRAL: f64 = 2e-5;
/// In each direction.
const MAX_POINTS: usize = 4000;

#[derive(Clone)]
pub struct Point {
    pub cycle: Cycle,
    pub spectrum: Spectrum,
    /// Of length 1, and pointing to the next point of the branch.
    pub(super) tangent: Displacement,
}

/// Why a branch goes no further.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    /// It has come to an end of the parameter's range.
    Range,
    /// It is a closed curve.
    Closed,
    /// It joins the branch of half its period.
    Halved,
    /// Its nodes jump, and it goes on as another branch.
    Jumped,
    /// No step succeeds, however short.
    Lost,
    /// It has too many points.
    TooLong,
}

pub struct Branch {
    pub points: Vec<Point>,
    /// At the first point, and at the last.
    pub ends: [End; 2],
}

/// Gives solutions their spectra, and tangents that point along `forwards` where that is given.
pub fn points_of(
    equations: &dyn Equations,
    solved: &[(&Solution, Option<&Displacement>)],
) -> Vec<Option<Point>> {
    let solutions: Vec<&Solution> = solved.iter().map(|&(solution, _)| solution).collect();
    let point =
        |(&(solution, forwards), spectrum): (&(&Solution, Option<&Displacement>), Option<Spectrum>)| {
            let [tangent, _] = Condensed::new(&solution.linearisation)?.softest_directions()?;
            let along = forwards.map_or(tangent.parameter, |forwards| tangent.dot(forwards));
            Some(Point {
                cycle: solution.cycle.clone(),
                spectrum: spectrum?,
                tangent: tangent.scaled(along.signum()),
            })
        };
    solved.iter().zip(equations.spectra(&solutions)).map(point).collect()
}

/// Corrects each guess, and makes a point of it whose tangent points along `forwards`. Also gives the iterations.
pub fn corrected_points(
    equations: &mut dyn Equations,
    guesses: Vec<Guess>,
    forwards: &[&Displacement],
) -> Result<Vec<Option<(Point, usize)>>> {
    let solutions = newton::correct(equations, guesses, Patience::CORRECTOR)?;
    let pairs = solutions.iter().zip(forwards);
    let solved: Vec<_> =
        pairs.filter_map(|(solution, &forwards)| Some((solution.as_ref()?, Some(forwards)))).collect();
    let mut points = points_of(equations, &solved).into_iter();
    let point = |solution: &Option<Solution>| {
        let iterations = solution.as_ref()?.iterations;
        Some((points.next()??, iterations))
    };
    Ok(solutions.iter().map(point).collect())
}

/// Where a step's chord passes a cycle, if it does: the guess that would be corrected onto that cycle, and the cycle
/// with its nodes in the branch's order.
pub fn passing(space: &Space, from: &Cycle, to: &Cycle, target: &Cycle) -> Option<(Guess, Cycle)> {
    let chord = space.difference(to, from);
    let length = chord.length();
    if (target.parameter - from.parameter).abs() > 1.2 * length || length == 0.0 {
        return None;
    }
    let at_shift = |shift: usize| {
        let target = target.stretch(shift, target.len());
        let offset = space.difference(&target, from);
        let share = offset.dot(&chord) / (length * length);
        let miss = offset.plus(-share, &chord).length();
        let is_passed = (-0.01..=1.01).contains(&share) && miss <= 0.1 * length && target.modes == from.modes;
        is_passed.then_some((miss, share, target))
    };
    let (_, share, target) = (0..target.len()).filter_map(at_shift).min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((Guess { cycle: from.moved(share, &chord), normal: Some(chord.unit()) }, target))
}

/// Whether each guess of [`passing`] comes to its cycle, rather than to one on a branch nearby.
pub fn arrives(equations: &mut dyn Equations, passes: Vec<(Guess, Cycle)>) -> Result<Vec<bool>> {
    let (guesses, targets): (Vec<Guess>, Vec<Cycle>) = passes.into_iter().unzip();
    let solutions = newton::correct(equations, guesses, Patience::CORRECTOR)?;
    let is_there = |(solution, target): (Option<Solution>, &Cycle)| {
        solution.is_some_and(|solution| {
            equations.space().is_same(&solution.cycle, target, 1e-6 + 10.0 * solution.error)
        })
    };
    Ok(solutions.into_iter().zip(&targets).map(is_there).collect())
}

/// Half of a branch, from its starting point on.
struct Arm {
    points: Vec<Point>,
    step: f64,
    end: Option<End>,
}

impl Arm {
    fn new(mut start: Point, direction: f64) -> Self {
        start.tangent = start.tangent.scaled(direction);
        let mut arm = Self { points: vec![start], step: FIRST_STEP, end: None };
        arm.end_if_leaving();
        arm
    }

    fn last(&self) -> &Point {
        &self.points[self.points.len() - 1]
    }

    /// How far along the tangent the range ends, and the parameter there.
    fn way_out(&self) -> (f64, f64) {
        let Point { cycle, tangent, .. } = self.last();
        let bound = if tangent.parameter > 0.0 { 1.0 } else { 0.0 };
        ((bound - cycle.parameter).abs() / tangent.parameter.abs(), bound)
    }

    fn end_if_leaving(&mut self) {
        if (self.way_out().1 - self.last().cycle.parameter).abs() <= 1e-12 {
            self.end = Some(End::Range);
        }
    }

    fn predict(&mut self) -> Guess {
        let (distance, bound) = self.way_out();
        let is_landing = distance <= 1.05 * self.step;
        if is_landing {
            self.step = distance;
        }
        let Point { cycle, tangent, .. } = self.last();
        let cycle = cycle.moved(self.step, tangent);
        if is_landing {
            Guess { cycle: Cycle { parameter: bound, ..cycle }, normal: None }
        } else {
            Guess { cycle, normal: Some(tangent.clone()) }
        }
    }

    /// Says whether the step is taken.
    fn advance(&mut self, space: &Space, corrected: Option<(Point, usize)>) -> bool {
        let Some((point, iterations)) = corrected else { return self.shorten(End::Lost) };
        let last = self.last();
        let turn = point.tangent.dot(&last.tangent);
        let correction = space.difference(&point.cycle, &last.cycle).plus(-self.step, &last.tangent).length();
        let is_smooth = turn >= ALLOWED_TURN && correction <= MAX_CORRECTION * self.step;
        let is_corner = self.step <= CORNER_STEP && correction <= 100.0 * CORNER_STEP;
        if has_halved(space, &last.cycle, &point.cycle) {
            return self.shorten(End::Halved);
        } else if !(is_smooth || is_corner) || !(0.0..=1.0).contains(&point.cycle.parameter) {
            return self.shorten(End::Lost);
        }
        if iterations <= 5 && turn >= GENTLE_TURN {
            // A branch may grow far larger than the motion that gave the scales.
            let distance = space.difference(&point.cycle, &self.points[0].cycle).length();
            let longest = MAX_STEP * distance.max(1.0).min(point.tangent.parameter.abs().recip());
            self.step = (GROWTH * self.step).min(longest);
        }
        self.points.push(point);
        if self.points.len() >= MAX_POINTS {
            self.end = Some(End::TooLong);
        }
        self.end_if_leaving();
        true
    }

    fn shorten(&mut self, obstacle: End) -> bool {
        self.step /= 2.0;
        if self.step < if obstacle == End::Halved { FIRST_STEP } else { MIN_STEP } {
            self.end = Some(obstacle);
        }
        false
    }
}

/// Whether the difference between a cycle's halves has vanished in a step. Beyond that the branch would retrace itself.
fn has_halved(space: &Space, before: &Cycle, after: &Cycle) -> bool {
    let count = before.len();
    if !count.is_multiple_of(2) || before.modes != before.stretch(count / 2, count).modes {
        return false;
    }
    let [was, is] = [before, after].map(|cycle| space.difference(cycle, &cycle.stretch(count / 2, count)));
    is.length() < HALVED || was.dot(&is) < 0.0
}

/// The branch through each point.
pub fn trace(equations: &mut dyn Equations, starts: &[Point]) -> Result<Vec<Branch>> {
    let space = equations.space().clone();
    let mut arms: Vec<Arm> = starts
        .iter()
        .flat_map(|start| [-1.0, 1.0].map(|direction| Arm::new(start.clone(), direction)))
        .collect();
    loop {
        let running: Vec<usize> = (0..arms.len()).filter(|&k| arms[k].end.is_none()).collect();
        if running.is_empty() {
            break;
        }
        let guesses = running.iter().map(|&k| arms[k].predict()).collect();
        let forwards: Vec<&Displacement> = running.iter().map(|&k| &arms[k].last().tangent).collect();
        let corrected = corrected_points(equations, guesses, &forwards)?;
        let mut returning = Vec::new();
        let mut passes = Vec::new();
        for (k, corrected) in running.into_iter().zip(corrected) {
            if arms[k].advance(&space, corrected)
                && let [start, _, _, .., from, to] = &arms[k].points[..]
                && let Some(pass) = passing(&space, &from.cycle, &to.cycle, &start.cycle)
            {
                returning.push((k, pass.1.clone()));
                passes.push(pass);
            }
        }
        for ((k, start), is_closed) in returning.into_iter().zip(arrives(equations, passes)?) {
            if is_closed && arms[k].end != Some(End::Closed) {
                close(&mut arms, k, start);
            }
        }
    }
    let mut arms = arms.into_iter();
    let branches = std::iter::from_fn(|| Some(joined(arms.next()?, arms.next()?)));
    Ok(branches
        .map(|Branch { points, ends }| Branch { points: without_neutral(&space, points), ends })
        .collect())
}

/// One arm has come back to its start, so it is the whole branch.
fn close(arms: &mut [Arm], k: usize, start: Cycle) {
    let spectrum = arms[k].points[0].spectrum.clone();
    let tangent = arms[k].points.pop().expect("it has taken steps").tangent;
    arms[k].points.push(Point { cycle: start, spectrum, tangent });
    arms[k].end = Some(End::Closed);
    let other = &mut arms[k ^ 1];
    other.points.truncate(1);
    other.end = Some(End::Closed);
}

fn joined(backward: Arm, forward: Arm) -> Branch {
    let ends = [&backward, &forward].map(|arm| arm.end.expect("all arms have ended"));
    let reversed = |point: Point| Point { tangent: point.tangent.scaled(-1.0), ..point };
    let points = backward.points.into_iter().skip(1).rev().map(reversed).chain(forward.points).collect();
    Branch { points, ends }
}

/// Leaves out each short run of points that have a multiplier next to 1. Beside a pitchfork, the integration's error
/// moves such points enough to make folds that are not there. A true crossing still shows in the points around the run.
fn without_neutral(space: &Space, points: Vec<Point>) -> Vec<Point> {
    let is_neutral =
        |point: &Point| point.spectrum.fold_offsets().any(|offset| offset.norm_sqr().sqrt() < NEUTRAL);
    let last = points.len() - 1;
    let mut kept: Vec<Point> = Vec::new();
    let mut run = Vec::new();
    for (k, point) in points.into_iter().enumerate() {
        if k > 0 && k < last && is_neutral(&point) {
            run.push(point);
            continue;
        }
        if kept.last().is_some_and(|before| space.difference(&point.cycle, &before.cycle).length() > MAX_STEP)
        {
            kept.append(&mut run);
        }
        run.clear();
        kept.push(point);
    }
    kept
}
