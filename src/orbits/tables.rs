//! The tables of orbits, of their hits, of branches and of bifurcations.

use super::frame::Frame;
use super::{Orbit, Section};
use crate::continuation::{Cycle, Diagram, Kind, Spectrum};
use crate::output::Finding;
use crate::sampling::Source;
use crate::study::OpenMotion;

pub const KINDS: [(&str, Kind); 4] =
    [("fold", Kind::Fold), ("doubling", Kind::Doubling), ("torus", Kind::Torus), ("branch", Kind::Branch)];
/// Periods that differ by less than this share count as equal, so that rounding does not decide the order of mirror images.
const TIE: f64 = 1e-11;

/// Begins each orbit with a hit that does not depend on its seed, and sorts them by cell, hits and period.
pub fn put_in_order(frame: &Frame, orbits: &mut [Orbit]) {
    let height = |orbit: &Orbit, node: usize| -> f64 {
        let scaled = |&k: &usize| frame.shown(k, orbit.hits[(k, node)]) / frame.sizes[k];
        frame.free.iter().map(scaled).fold(0.0, |sum, value| 3.1 * sum + value)
    };
    for orbit in orbits.iter_mut() {
        let count = orbit.cycle.len();
        let first = (0..count).min_by(|&a, &b| height(orbit, a).total_cmp(&height(orbit, b))).unwrap_or(0);
        orbit.cycle = orbit.cycle.stretch(first, count);
        orbit.hits =
            orbit.hits.select_columns(&(first..first + count).map(|k| k % count).collect::<Vec<_>>());
    }
    let group = |orbit: &Orbit| (frame.settings[orbit.cycle.setting].cell, orbit.cycle.len());
    orbits.sort_by(|a, b| group(a).cmp(&group(b)).then(a.cycle.period().total_cmp(&b.cycle.period())));
    let is_tied =
        |a: &Orbit, b: &Orbit| group(a) == group(b) && b.cycle.period() <= a.cycle.period() * (1.0 + TIE);
    for tied in orbits.chunk_by_mut(is_tied) {
        tied.sort_by(|a, b| height(a, 0).total_cmp(&height(b, 0)));
    }
}

/// A column for each input that varies, and that the motion depends on. With `is_followed`, the followed parameter has the
/// value that each cycle has come to.
pub fn add_parameters(
    table: &mut Finding,
    motion: &OpenMotion,
    frame: &Frame,
    cycles: &[&Cycle],
    is_followed: bool,
) {
    for (position, &k) in motion.parameters.iter().enumerate() {
        let input = &motion.problem.ensemble.varied[k];
        if is_followed && motion.followed.is_some_and(|followed| followed.position == position) {
            table.add_numbers(&motion.followed_name, cycles.iter().map(|cycle| frame.followed_value(cycle)));
        } else if !matches!(input.source, Source::Shift) {
            let values = cycles.iter().map(|cycle| frame.settings[cycle.setting].parameters[position]);
            table.add_numbers(&input.name, values);
        }
    }
}

/// The state at these hits.
pub fn add_state(table: &mut Finding, section: &Section, hits: &[(&Orbit, usize)]) {
    let problem = &section.motion.problem;
    for (k, name) in problem.state_names()[problem.ode.layout().own()].iter().enumerate() {
        table.add_numbers(
            name,
            hits.iter().map(|&(orbit, node)| section.frame.shown(k, orbit.hits[(k, node)])),
        );
    }
}

fn add_stability(table: &mut Finding, spectra: &[&Spectrum]) {
    table.add_integers("stable", spectra.iter().map(|spectrum| spectrum.is_stable().into()));
    for k in 0..spectra.iter().map(|spectrum| spectrum.values.len()).max().unwrap_or(0) {
        let values = || spectra.iter().map(|spectrum| spectrum.values.get(k));
        // Adding zero takes the sign off a zero.
        table.add_numbers(
            &format!("multiplier_{}_re", k + 1),
            values().map(|z| z.map_or(f64::NAN, |z| z.re + 0.0)),
        );
        table.add_numbers(
            &format!("multiplier_{}_im", k + 1),
            values().map(|z| z.map_or(f64::NAN, |z| z.im + 0.0)),
        );
    }
}

fn add_orbits(table: &mut Finding, section: &Section, orbits: &[&Orbit], is_followed: bool) {
    add_parameters(
        table,
        section.motion,
        section.frame,
        &orbits.iter().map(|orbit| &orbit.cycle).collect::<Vec<_>>(),
        is_followed,
    );
    table.add_integers("hits", orbits.iter().map(|orbit| orbit.cycle.len()));
    table.add_numbers("period", orbits.iter().map(|orbit| orbit.cycle.period()));
    add_state(table, section, &orbits.iter().map(|&orbit| (orbit, 0)).collect::<Vec<_>>());
    add_stability(table, &orbits.iter().map(|orbit| &orbit.spectrum).collect::<Vec<_>>());
}

pub fn orbits(section: &Section, orbits: &[Orbit]) -> Finding {
    let mut table = Finding::default();
    table.add_integers("orbit", 1..=orbits.len());
    add_orbits(&mut table, section, &orbits.iter().collect::<Vec<_>>(), false);
    table
}

pub fn orbit_hits(section: &Section, orbits: &[Orbit]) -> Finding {
    let hits: Vec<(&Orbit, usize)> =
        orbits.iter().flat_map(|orbit| (0..orbit.cycle.len()).map(move |k| (orbit, k))).collect();
    let mut table = Finding::default();
    table
        .add_integers("orbit", (1..).zip(orbits).flat_map(|(number, orbit)| vec![number; orbit.cycle.len()]));
    add_parameters(
        &mut table,
        section.motion,
        section.frame,
        &hits.iter().map(|(orbit, _)| &orbit.cycle).collect::<Vec<_>>(),
        false,
    );
    table.add_integers("hit", hits.iter().map(|&(_, node)| node + 1));
    table.add_numbers(
        "t",
        hits.iter().map(|&(orbit, node)| orbit.cycle.durations[..node].iter().fold(0.0, |a, b| a + b)),
    );
    add_state(&mut table, section, &hits);
    table
}

pub fn branches(section: &Section, branches: &[Vec<Orbit>]) -> Finding {
    let mut table = Finding::default();
    table.add_integers("branch", (1..).zip(branches).flat_map(|(number, points)| vec![number; points.len()]));
    add_orbits(&mut table, section, &branches.iter().flatten().collect::<Vec<_>>(), true);
    table
}

pub fn bifurcations(section: &Section, diagram: &Diagram) -> Finding {
    let code = |kind: Kind| KINDS.iter().position(|&(_, listed)| listed == kind);
    let smooth: Vec<_> = diagram.bifurcations.iter().filter(|found| code(found.kind).is_some()).collect();
    let cycles: Vec<&Cycle> = smooth.iter().map(|found| &found.point.cycle).collect();
    let mut table = Finding::default();
    table.add_words("kind", &KINDS.map(|(word, _)| word), smooth.iter().filter_map(|found| code(found.kind)));
    add_parameters(&mut table, section.motion, section.frame, &cycles, true);
    table.add_integers("hits", cycles.iter().map(|cycle| cycle.len()));
    table.add_numbers("period", cycles.iter().map(|cycle| cycle.period()));
    table.add_integers("branch", smooth.iter().map(|found| found.branch + 1));
    table
}
