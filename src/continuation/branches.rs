//! Follows some solutions, and then the branches that split off, until none is left that is not known.

use super::Equations;
use super::condense::Condensed;
use super::cycle::{Cycle, Displacement, Space};
use super::locate::{Bifurcation, Kind, locate};
use super::newton::{self, Guess, Patience, Solution};
use super::trace::{Branch, End, Point, arrives, passing, points_of, trace};
use crate::error::Result;

/// Beyond this many, no more are begun.
const MAX_BRANCHES: usize = 5000;
/// How far from a bifurcation the branch that splits off is sought, in this order.
const DEPARTURES: [f64; 3] = [1e-3, 1e-4, 1e-2];
/// How far the parameter is moved, to find a branch again beyond a jump.
const BEYOND_JUMP: f64 = 1e-4;
/// Bifurcations of one kind are the same if they are this close.
const SAME_BIFURCATION: f64 = 1e-5;

#[derive(Default)]
pub struct Diagram {
    pub branches: Vec<Branch>,
    /// In rising order of the parameter.
    pub bifurcations: Vec<Bifurcation>,
    /// The solutions that were not followed: since they are not isolated, and since there were too many.
    pub not_isolated: usize,
    pub left_over: usize,
    /// The bifurcations at which no branch could be made to split off.
    pub dead_ends: Vec<Bifurcation>,
}

/// `starts` are solutions, of which those outside the range are left out. No branch has more than `max_length` nodes.
pub fn follow(equations: &mut dyn Equations, mut starts: Vec<Cycle>, max_length: usize) -> Result<Diagram> {
    let space = equations.space().clone();
    let mut diagram = Diagram::default();
    starts.retain(|cycle| (-1e-9..=1.0 + 1e-9).contains(&cycle.parameter));
    for cycle in &mut starts {
        cycle.parameter = cycle.parameter.clamp(0.0, 1.0);
    }
    let solutions = newton::solve(equations, starts)?;
    let mut pending = isolated_points(equations, solutions, &mut diagram.not_isolated);
    while !pending.is_empty() {
        let room = MAX_BRANCHES.saturating_sub(diagram.branches.len());
        if room == 0 {
            diagram.left_over = pending.len();
            break;
        }
        let wave = next_wave(&mut pending, room);
        let traced = trace(equations, &wave)?;
        let mut branches = without_repeats(equations, traced, &wave)?;
        pending = uncovered(equations, pending, &branches)?;

        let mut offshoots = junctions(&space, &branches);
        let mut bifurcations = locate(equations, &mut branches)?;
        bifurcations.retain_mut(|found| {
            found.branch += diagram.branches.len();
            let is_same = |known: &Bifurcation| {
                known.kind == found.kind
                    && space.is_same(&known.point.cycle, &found.point.cycle, SAME_BIFURCATION)
            };
            let is_new = !diagram.bifurcations.iter().any(is_same);
            diagram.bifurcations.extend(is_new.then(|| found.clone()));
            is_new
        });
        let beyond_jumps = beyond_jumps(equations, &mut branches)?;
        diagram.branches.extend(branches);
        offshoots.retain(|cycle| (0.0..=1.0).contains(&cycle.parameter));
        let mut solutions = newton::solve(equations, offshoots)?;
        solutions.extend(split_off(equations, bifurcations, max_length, &mut diagram.dead_ends)?);
        solutions.extend(beyond_jumps);
        let points = points_of_some(equations, solutions);
        pending.splice(..0, uncovered(equations, points, &diagram.branches)?);
    }
    mark_far_sides(&mut diagram.branches);
    diagram.bifurcations.sort_by(|a, b| a.point.cycle.parameter.total_cmp(&b.point.cycle.parameter));
    Ok(diagram)
}

/// Each at its least period.
fn points_of_some(equations: &dyn Equations, solutions: Vec<Option<Solution>>) -> Vec<Point> {
    let is_least =
        |solution: &&Solution| equations.space().least_length(&solution.cycle, 1e-7) == solution.cycle.len();
    let solved: Vec<_> =
        solutions.iter().flatten().filter(is_least).map(|solution| (solution, None)).collect();
    points_of(equations, &solved).into_iter().flatten().collect()
}

fn isolated_points(
    equations: &dyn Equations,
    solutions: Vec<Option<Solution>>,
    others: &mut usize,
) -> Vec<Point> {
    let mut points = points_of_some(equations, solutions);
    *others += points.extract_if(.., |point| !point.spectrum.is_isolated()).count();
    points
}

/// The points that are traced together. The cells of a sweep would all give the same branches, so one cell goes first.
fn next_wave(pending: &mut Vec<Point>, room: usize) -> Vec<Point> {
    let mut first_values = rustc_hash::FxHashMap::default();
    let mut taken = 0;
    let is_taken = |point: &mut Point| {
        let Cycle { family, parameter, .. } = point.cycle;
        let is_first = *first_values.entry((family, point.cycle.len())).or_insert(parameter) == parameter;
        taken += usize::from(is_first);
        is_first && taken <= room
    };
    pending.extract_if(.., is_taken).collect()
}

/// The position of each branch that each cycle lies on.
fn covering(
    equations: &mut dyn Equations,
    cycles: &[&Cycle],
    branches: &[Branch],
) -> Result<Vec<Vec<usize>>> {
    let mut pairs = Vec::new();
    let mut passes = Vec::new();
    for (k, &cycle) in cycles.iter().enumerate() {
        for (position, Branch { points, .. }) in branches.iter().enumerate() {
            if points[0].cycle.family != cycle.family || points[0].cycle.len() != cycle.len() {
                continue;
            }
            for ends in points.windows(2) {
                if let Some(pass) = passing(equations.space(), &ends[0].cycle, &ends[1].cycle, cycle) {
                    pairs.push((k, position));
                    passes.push(pass);
                }
            }
        }
    }
    let mut found = vec![Vec::new(); cycles.len()];
    for ((k, position), is_there) in pairs.into_iter().zip(arrives(equations, passes)?) {
        found[k].extend(is_there.then_some(position));
    }
    Ok(found)
}

fn uncovered(equations: &mut dyn Equations, points: Vec<Point>, branches: &[Branch]) -> Result<Vec<Point>> {
    let covers = covering(equations, &points.iter().map(|point| &point.cycle).collect::<Vec<_>>(), branches)?;
    Ok(points
        .into_iter()
        .zip(covers)
        .filter(|(_, covers)| covers.is_empty())
        .map(|(point, _)| point)
        .collect())
}

/// Leaves out each branch whose start lies on an earlier one that is kept.
fn without_repeats(
    equations: &mut dyn Equations,
    branches: Vec<Branch>,
    starts: &[Point],
) -> Result<Vec<Branch>> {
    let covers =
        covering(equations, &starts.iter().map(|point| &point.cycle).collect::<Vec<_>>(), &branches)?;
    let mut is_kept: Vec<bool> = Vec::new();
    for (k, covers) in covers.iter().enumerate() {
        is_kept.push(!covers.iter().any(|&other| other < k && is_kept[other]));
    }
    Ok(branches.into_iter().zip(is_kept).filter(|&(_, is_kept)| is_kept).map(|(branch, _)| branch).collect())
}

/// Guesses for the branches that these have split off from. A branch ends on one of half its period, and at a pitchfork
/// it turns with no eigenvalue crossing.
fn junctions(space: &Space, branches: &[Branch]) -> Vec<Cycle> {
    let mut guesses = Vec::new();
    for Branch { points, ends } in branches {
        for (end, point) in ends.iter().zip([&points[0], &points[points.len() - 1]]) {
            if *end == End::Halved {
                guesses.push(point.cycle.stretch(0, point.cycle.len() / 2));
            }
        }
        for step in points.windows(2) {
            let [from, to] = [&step[0], &step[1]];
            let slopes = [from, to].map(|point| point.tangent.parameter);
            if slopes[0] * slopes[1] < 0.0 && from.spectrum.signature() == to.spectrum.signature() {
                let chord = space.difference(&to.cycle, &from.cycle);
                let mut guess = from.cycle.moved(slopes[0] / (slopes[0] - slopes[1]), &chord);
                // Beyond the turn only the other branch is left.
                guess.parameter +=
                    slopes[0].signum() * (2.0 * chord.length() * (slopes[0] - slopes[1]).abs() + 1e-4);
                guesses.push(guess);
            }
        }
    }
    guesses
}

/// A solution beyond each end at which a branch is lost only because its nodes jump. Such ends are marked.
fn beyond_jumps(equations: &mut dyn Equations, branches: &mut [Branch]) -> Result<Vec<Option<Solution>>> {
    let mut found = Vec::new();
    for Branch { points, ends } in branches {
        for (end, last) in ends.iter_mut().zip([&points[0], &points[points.len() - 1]]) {
            if *end != End::Lost {
                continue;
            }
            let mut guesses = Vec::new();
            for guess in equations.across_jumps(&last.cycle)? {
                let values = [-BEYOND_JUMP, BEYOND_JUMP].map(|step| (guess.parameter + step).clamp(0.0, 1.0));
                guesses.extend(values.map(|parameter| Cycle { parameter, ..guess.clone() }));
            }
            let solutions = newton::solve(equations, guesses.clone())?;
            let distance = |to: &Cycle, from: &Cycle| equations.space().difference(to, from).length();
            let is_beyond = |(solution, guess): &(Solution, Cycle)| {
                distance(&solution.cycle, guess) < 0.3 * distance(&solution.cycle, &last.cycle)
            };
            let mut solved =
                solutions.into_iter().zip(guesses).filter_map(|(solution, guess)| Some((solution?, guess)));
            if let Some((solution, _)) = solved.find(is_beyond) {
                *end = End::Jumped;
                found.push(Some(solution));
            }
        }
    }
    Ok(found)
}

/// A branch that is lost just where another has jumped is the far side of that jump.
fn mark_far_sides(branches: &mut [Branch]) {
    let end_of = |branch: &Branch, side: usize| {
        let cycle = &branch.points[side * (branch.points.len() - 1)].cycle;
        ((cycle.family, cycle.len()), cycle.parameter)
    };
    let sides = branches.iter().flat_map(|branch| [(branch, 0), (branch, 1)]);
    let jumps: Vec<_> = sides
        .filter(|&(branch, side)| branch.ends[side] == End::Jumped)
        .map(|(branch, side)| end_of(branch, side))
        .collect();
    for branch in branches {
        for side in [0, 1] {
            let (kind, parameter) = end_of(branch, side);
            let is_far_side =
                jumps.iter().any(|&(other, at)| other == kind && (at - parameter).abs() < SAME_BIFURCATION);
            if branch.ends[side] == End::Lost && is_far_side {
                branch.ends[side] = End::Jumped;
            }
        }
    }
}

/// A solution on the other branch at each doubling and each branch point.
fn split_off(
    equations: &mut dyn Equations,
    bifurcations: Vec<Bifurcation>,
    max_length: usize,
    dead_ends: &mut Vec<Bifurcation>,
) -> Result<Vec<Option<Solution>>> {
    let mut parents: Vec<(Bifurcation, Cycle, Displacement)> = Vec::new();
    for bifurcation in bifurcations {
        let Point { cycle, tangent, .. } = bifurcation.point.clone();
        match bifurcation.kind {
            Kind::Branch => parents.push((bifurcation, cycle, tangent)),
            Kind::Doubling if 2 * cycle.len() <= max_length => {
                parents.push((bifurcation, cycle.stretch(0, 2 * cycle.len()), tangent.doubled()));
            }
            Kind::Doubling | Kind::Fold | Kind::Torus | Kind::Jump => {}
        }
    }
    let linearisations =
        equations.linearise(&parents.iter().map(|(_, cycle, _)| cycle).collect::<Vec<_>>())?;
    let mut open = Vec::new();
    for ((bifurcation, cycle, tangent), linearisation) in parents.into_iter().zip(linearisations) {
        match linearisation.and_then(|linearisation| Condensed::new(&linearisation)?.softest_directions()) {
            Some(plane) => open.push((bifurcation, cycle, across(&plane, &tangent))),
            None => dead_ends.push(bifurcation),
        }
    }
    let mut found = Vec::new();
    for distance in DEPARTURES.into_iter().flat_map(|distance| [distance, -distance]) {
        let guess = |(_, cycle, direction): &(Bifurcation, Cycle, Displacement)| Guess {
            cycle: cycle.moved(distance, direction),
            normal: Some(direction.clone()),
        };
        let solutions = newton::correct(equations, open.iter().map(guess).collect(), Patience::SEARCH)?;
        for (parent, solution) in std::mem::take(&mut open).into_iter().zip(solutions) {
            let is_near = |solution: &Solution| {
                let way = equations.space().difference(&solution.cycle, &parent.1);
                way.length() <= 30.0 * distance.abs() && (0.0..=1.0).contains(&solution.cycle.parameter)
            };
            match solution.filter(is_near) {
                Some(solution) => found.push(Some(solution)),
                None => open.push(parent),
            }
        }
    }
    dead_ends.extend(open.into_iter().map(|(bifurcation, ..)| bifurcation));
    Ok(found)
}

/// The direction in a plane that is perpendicular to a tangent.
fn across([first, second]: &[Displacement; 2], tangent: &Displacement) -> Displacement {
    first.scaled(second.dot(tangent)).plus(-first.dot(tangent), second).unit()
}
