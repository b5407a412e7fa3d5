//! Branches: solid where they are stable and dashed where they are not, with their bifurcations marked by kind.

use super::place::{CurvePoint, Placer, Row, Scene, with_breaks};
use super::{BLACK, Drawing, Groups, counts};
use crate::output::figure::{Layer, Rgb, Shape, Style};
use crate::report::{OverlayChoice, Report};

/// Each kind of bifurcation, with its mark.
const MARKS: [(&str, Shape); 5] = [
    ("fold", Shape::Square),
    ("doubling", Shape::Circle),
    ("torus", Shape::Triangle),
    ("hopf", Shape::InvertedTriangle),
    ("branch", Shape::Diamond),
];

/// What is known of a point of a branch, beside its place.
#[derive(Clone, Copy)]
struct Station<'a> {
    is_stable: bool,
    /// The kind of bifurcation that happens there. Empty if none does.
    bifurcation: &'a str,
}

pub fn add(scene: &Scene, choice: &OverlayChoice, drawing: &mut Drawing) -> Result<(), String> {
    let tables =
        [Report::BRANCHES, Report::BRANCH_HITS, Report::BRANCH_INPUTS].map(|name| scene.findings.get(name));
    let [Some(table), Some(states), Some(inputs)] = tables else { return Ok(()) };
    let numbers = counts(table, "branch");
    let hits = counts(table, "hits");
    let station = |(stable, bifurcation)| Station { is_stable: stable == 1, bifurcation };
    let stations: Vec<Station> =
        counts(table, "stable").into_iter().zip(inputs.words(Report::BIFURCATION)).map(station).collect();
    if let Some(number) = choice.numbers.iter().find(|number| !numbers.contains(number)) {
        drawing.notes.push(format!("there is no branch {number}"));
    }
    let is_own = scene.brief.owner_of_rows(inputs);
    let rows: Vec<usize> =
        (0..stations.len()).filter(|&row| choice.includes(numbers[row], hits[row]) && is_own(row)).collect();
    if rows.is_empty() {
        return Ok(());
    }

    let mut placer = Placer::new(scene, states, inputs)?;
    let solutions = counts(states, "orbit");
    let first_state = |solution: usize| solutions.partition_point(|&number| number <= solution);
    let groups = Groups::new(rows.iter().map(|&row| hits[row]));
    for group in 0..groups.len() {
        drawing.overlay.add_key(&groups.label(group), Style::Solid, Groups::color(group));
    }
    let mut strands = Vec::new();
    for branch in rows.chunk_by(|&a, &b| numbers[a] == numbers[b]) {
        let stations = &stations[branch[0]..][..branch.len()];
        let color = Groups::color(groups.of(hits[branch[0]]));
        let strand_count = if placer.reads_state() { hits[branch[0]] } else { 1 };
        for hit in 0..strand_count {
            let rows = branch.iter().map(|&solution| Row { state: first_state(solution) + hit, solution });
            strands.push(Strand { curve: placer.curve(rows), stations, color });
        }
    }
    add_strands(&strands, drawing);
    Ok(())
}

pub fn add_equilibria(scene: &Scene, _choice: &OverlayChoice, drawing: &mut Drawing) -> Result<(), String> {
    let tables = [Report::EQUILIBRIUM_BRANCHES, Report::EQUILIBRIUM_BRANCH_INPUTS]
        .map(|name| scene.findings.get(name));
    let [Some(table), Some(inputs)] = tables else { return Ok(()) };
    let numbers = counts(table, "branch");
    let station = |(stable, bifurcation)| Station { is_stable: stable == 1, bifurcation };
    let stations: Vec<Station> =
        counts(table, "stable").into_iter().zip(inputs.words(Report::BIFURCATION)).map(station).collect();
    if stations.is_empty() {
        return Ok(());
    }
    let mut placer = Placer::new(scene, table, inputs)?;
    let is_own = scene.brief.owner_of_rows(inputs);
    let rows: Vec<usize> = (0..stations.len()).filter(|&row| is_own(row)).collect();
    let strand = |branch: &[usize]| Strand {
        curve: placer.curve(branch.iter().map(|&row| Row { state: row, solution: row })),
        stations: &stations[branch[0]..][..branch.len()],
        // Orbits have the other colours.
        color: BLACK,
    };
    let strands: Vec<Strand> = rows.chunk_by(|&a, &b| numbers[a] == numbers[b]).map(strand).collect();
    add_strands(&strands, drawing);
    Ok(())
}

/// One hit along a branch.
struct Strand<'a> {
    curve: Vec<CurvePoint>,
    stations: &'a [Station<'a>],
    color: Rgb,
}

fn add_strands(strands: &[Strand], drawing: &mut Drawing) {
    let overlay = &mut drawing.overlay;
    overlay.add_key("stable", Style::Solid, BLACK);
    overlay.add_key("unstable", Style::Dashed, BLACK);
    for style in [Style::Dashed, Style::Solid] {
        for strand in strands {
            let points = part(strand, style == Style::Solid);
            overlay.layers.push(Layer { style, color: strand.color, points });
        }
    }
    for (kind, shape) in MARKS {
        let all = strands.iter().flat_map(|strand| strand.curve.iter().zip(strand.stations));
        let points: Vec<(f64, f64)> =
            all.filter(|(_, station)| station.bifurcation == kind).map(|(point, _)| point.at).collect();
        if !points.is_empty() {
            overlay.add_key(kind, Style::Filled(shape), BLACK);
            overlay.layers.push(Layer { style: Style::Filled(shape), color: BLACK, points });
        }
    }
}

/// The stable stretches of a strand, or the unstable ones.
fn part(strand: &Strand, is_stable: bool) -> Vec<(f64, f64)> {
    let steps: Vec<bool> =
        strand.stations.windows(2).map(|ends| is_stable_between(ends[0], ends[1])).collect();
    let mut points = Vec::new();
    let mut first = 0;
    for stretch in steps.chunk_by(|a, b| a == b) {
        if stretch[0] == is_stable {
            points.extend(with_breaks(&strand.curve[first..=first + stretch.len()]));
        }
        first += stretch.len();
    }
    points
}

/// At a bifurcation, rounding decides the stability. So the other end of the step does.
fn is_stable_between(from: Station, to: Station) -> bool {
    match [from, to].map(|station| station.bifurcation.is_empty()) {
        [true, false] => from.is_stable,
        [false, true] => to.is_stable,
        _ => from.is_stable && to.is_stable,
    }
}
