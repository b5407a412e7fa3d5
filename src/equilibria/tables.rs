//! The tables of equilibria, of their branches and of their bifurcations.

use nalgebra::Complex;

use super::stability::{Equilibrium, Kind, modulus, unstable_directions};
use crate::continuation::{self, Bifurcation, Cycle, Diagram, Point};
use crate::orbits::{self, Frame, add_parameters};
use crate::output::Finding;
use crate::report::Report;
use crate::study::OpenMotion;

const KINDS: [(&str, Kind); 7] = [
    ("node", Kind::Node),
    ("focus", Kind::Focus),
    ("saddle", Kind::Saddle),
    ("centre", Kind::Centre),
    ("degenerate", Kind::Degenerate),
    ("continuum", Kind::Continuum),
    ("switch", Kind::Switch),
];
const BIFURCATIONS: [(&str, continuation::Kind); 3] = [
    ("fold", continuation::Kind::Fold),
    ("hopf", continuation::Kind::Torus),
    ("branch", continuation::Kind::Branch),
];

fn add_state(table: &mut Finding, motion: &OpenMotion, frame: &Frame, points: &[&Cycle]) {
    let problem = &motion.problem;
    let states: Vec<Vec<f64>> = points.iter().map(|point| frame.state(point, 0)).collect();
    for (k, name) in problem.state_names()[problem.ode.layout().own()].iter().enumerate() {
        // Adding zero takes the sign off a zero.
        table.add_numbers(name, states.iter().map(|state| frame.shown(k, state[k]) + 0.0));
    }
}

fn add_eigenvalues(table: &mut Finding, spectra: &[&[Complex<f64>]]) {
    table.add_integers("unstable_directions", spectra.iter().map(|values| unstable_directions(values)));
    for k in 0..spectra.iter().map(|values| values.len()).max().unwrap_or(0) {
        let values = || spectra.iter().map(|values| values.get(k));
        table
            .add_numbers(&format!("eigenvalue_{}_re", k + 1), values().map(|z| z.map_or(f64::NAN, |z| z.re)));
        table
            .add_numbers(&format!("eigenvalue_{}_im", k + 1), values().map(|z| z.map_or(f64::NAN, |z| z.im)));
    }
}

pub fn equilibria(motion: &OpenMotion, frame: &Frame, all: &[Equilibrium]) -> Finding {
    let points: Vec<&Cycle> = all.iter().map(|found| &found.point).collect();
    let mut table = Finding::default();
    table.add_integers("equilibrium", 1..=all.len());
    add_parameters(&mut table, motion, frame, &points, false);
    add_state(&mut table, motion, frame, &points);
    table.add_numbers("stable", all.iter().map(|found| found.is_stable().map_or(f64::NAN, f64::from)));
    let code = |found: &Equilibrium| KINDS.iter().position(|&(_, kind)| kind == found.kind);
    table.add_words("kind", &KINDS.map(|(word, _)| word), all.iter().filter_map(code));
    add_eigenvalues(&mut table, &all.iter().map(|found| &found.eigenvalues[..]).collect::<Vec<_>>());
    table
}

pub fn branches(motion: &OpenMotion, frame: &Frame, diagram: &Diagram) -> Finding {
    let all: Vec<&Point> = diagram.branches.iter().flat_map(|branch| &branch.points).collect();
    let points: Vec<&Cycle> = all.iter().map(|point| &point.cycle).collect();
    let numbers = (1..).zip(&diagram.branches).flat_map(|(number, branch)| vec![number; branch.points.len()]);
    let mut table = Finding::default();
    table.add_integers("branch", numbers);
    add_parameters(&mut table, motion, frame, &points, true);
    add_state(&mut table, motion, frame, &points);
    table.add_integers("stable", all.iter().map(|point| point.spectrum.is_stable().into()));
    add_eigenvalues(&mut table, &all.iter().map(|point| &point.spectrum.values[..]).collect::<Vec<_>>());
    table
}

fn code(found: &Bifurcation) -> Option<usize> {
    BIFURCATIONS.iter().position(|&(_, kind)| kind == found.kind)
}

fn is_at(point: &Point, found: &Bifurcation) -> bool {
    point.cycle.parameter == found.point.cycle.parameter && point.cycle.nodes == found.point.cycle.nodes
}

/// Frequencies that differ by less than this share at a Hopf point have met there.
const MEETING: f64 = 3e-3;

/// The angular frequency of the pair that crosses at a Hopf point. Other pairs may be neutral too, so it is known by
/// growing at the next point of the branch.
fn frequency(diagram: &Diagram, found: &Bifurcation) -> Option<f64> {
    let around = diagram.branches[found.branch].points.windows(3).find(|around| is_at(&around[1], found))?;
    let beyond = [&around[0], &around[2]].map(|point| &point.spectrum.values[..]);
    let unstable = beyond.into_iter().max_by_key(|values| unstable_directions(values))?;
    let distance = |value: &Complex<f64>| {
        let growing = unstable.iter().filter(|other| other.re > 0.0);
        let nearest = growing.map(|other| modulus(&(other - value))).fold(f64::MAX, f64::min);
        (1e-3 * nearest + value.re.abs()) / value.im
    };
    let pairs = found.point.spectrum.values.iter().filter(|value| value.im > 0.0);
    let crossing = pairs.min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
    // In an undamped system two frequencies meet there. They part as a square root, but their mean is smooth.
    let values = found.point.spectrum.values.iter();
    let meeting: Vec<f64> = values
        .filter(|value| modulus(&(*value - crossing)) < MEETING * crossing.im)
        .map(|value| value.im)
        .collect();
    (found.kind == continuation::Kind::Torus).then(|| meeting.iter().sum::<f64>() / meeting.len() as f64)
}

pub fn bifurcations(motion: &OpenMotion, frame: &Frame, diagram: &Diagram) -> Finding {
    let smooth: Vec<&Bifurcation> =
        diagram.bifurcations.iter().filter(|found| code(found).is_some()).collect();
    let points: Vec<&Cycle> = smooth.iter().map(|found| &found.point.cycle).collect();
    let mut table = Finding::default();
    table.add_words(
        "kind",
        &BIFURCATIONS.map(|(word, _)| word),
        smooth.iter().filter_map(|found| code(found)),
    );
    add_parameters(&mut table, motion, frame, &points, true);
    add_state(&mut table, motion, frame, &points);
    table.add_numbers("frequency", smooth.iter().map(|found| frequency(diagram, found).unwrap_or(f64::NAN)));
    table.add_integers("branch", smooth.iter().map(|found| found.branch + 1));
    table
}

/// For pictures: the inputs at some points, and the kind of bifurcation at each.
fn inputs(motion: &OpenMotion, frame: &Frame, points: &[&Cycle], codes: Vec<usize>) -> Finding {
    let mut table =
        orbits::inputs(motion, &points.iter().map(|point| frame.parameters(point)).collect::<Vec<_>>());
    let words: Vec<&str> = BIFURCATIONS.iter().map(|&(word, _)| word).chain([""]).collect();
    table.add_words(Report::BIFURCATION, &words, codes);
    table
}

pub fn equilibrium_inputs(motion: &OpenMotion, frame: &Frame, all: &[Equilibrium]) -> Finding {
    let points: Vec<&Cycle> = all.iter().map(|found| &found.point).collect();
    inputs(motion, frame, &points, vec![BIFURCATIONS.len(); all.len()])
}

pub fn branch_inputs(motion: &OpenMotion, frame: &Frame, diagram: &Diagram) -> Finding {
    let mut codes: Vec<Vec<usize>> =
        diagram.branches.iter().map(|branch| vec![BIFURCATIONS.len(); branch.points.len()]).collect();
    for found in &diagram.bifurcations {
        let position = diagram.branches[found.branch].points.iter().position(|point| is_at(point, found));
        if let (Some(position), Some(code)) = (position, code(found)) {
            codes[found.branch][position] = code;
        }
    }
    let points = diagram.branches.iter().flat_map(|branch| &branch.points);
    inputs(motion, frame, &points.map(|point| &point.cycle).collect::<Vec<_>>(), codes.concat())
}
