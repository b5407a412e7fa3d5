//! The manifolds of saddle orbits, and the table that those of equilibria share.

use nalgebra::{DMatrix, DVector};

use super::frame::Frame;
use super::return_map::{Grade, ReturnMap};
use super::tables::add_parameters;
use super::warnings::some_of;
use super::{Orbit, Section};
use crate::backend::Progress;
use crate::continuation::Cycle;
use crate::ensemble::{Device, Engine};
use crate::error::Result;
use crate::expr::{Evaluator, Expr};
use crate::flow::{Ending, Flow, Specification};
use crate::manifolds::{self, Grown, Saddle, Side};
use crate::mechanics::ConstraintJacobian;
use crate::output::Finding;
use crate::problem::{Problem, Trigger};
use crate::report::ManifoldChoice;
use crate::study::OpenMotion;

/// The saddles whose manifolds are grown, if the study names none.
const DEFAULT_SADDLES: usize = 8;
/// The hits of all saddles together, times the length, are at most this.
const MAX_LENGTH: f64 = 4096.0;
/// A multiplier this near the unit circle belongs to neither manifold.
const NEUTRAL: f64 = 1e-6;

/// One arm of a manifold, as the table gives it.
pub struct Arm {
    /// The number of its equilibrium or its orbit.
    pub number: usize,
    /// That solution's node, with its parameters and modes.
    pub saddle: Cycle,
    pub hit: usize,
    pub side: Side,
    pub arm: usize,
    /// Scaled points, with their angles not wrapped.
    pub pieces: Vec<Vec<DVector<f64>>>,
}

/// `noun` heads the column of the saddles' numbers. A new piece also begins where an angle passes its seam.
pub fn table(motion: &OpenMotion, frame: &Frame, noun: &str, arms: &[Arm]) -> Finding {
    let mut rows: Vec<(&Arm, usize, Vec<f64>)> = Vec::new();
    let mut piece = 0;
    for arm in arms {
        let mut node = arm.saddle.clone();
        for points in &arm.pieces {
            let mut states = Vec::new();
            for point in points {
                node.nodes.set_column(0, point);
                states.push(frame.state(&node, 0));
            }
            let is_same_turn = |from: &Vec<f64>, to: &Vec<f64>| {
                let shift = |k: usize, state: &[f64]| (frame.shown(k, state[k]) - state[k]) / frame.sizes[k];
                frame.free.iter().all(|&k| (shift(k, from) - shift(k, to)).abs() < 1e-3)
            };
            for states in states.chunk_by(is_same_turn).filter(|states| states.len() > 1) {
                piece += 1;
                rows.extend(states.iter().map(|state| (arm, piece, state.clone())));
            }
        }
    }
    let mut table = Finding::default();
    table.add_integers(noun, rows.iter().map(|(arm, ..)| arm.number));
    add_parameters(
        &mut table,
        motion,
        frame,
        &rows.iter().map(|(arm, ..)| &arm.saddle).collect::<Vec<_>>(),
        false,
    );
    if noun == "orbit" {
        table.add_integers("hit", rows.iter().map(|(arm, ..)| arm.hit + 1));
    }
    table.add_words("manifold", &Side::NAMES, rows.iter().map(|(arm, ..)| arm.side as usize));
    table.add_integers("arm", rows.iter().map(|(arm, ..)| arm.arm + 1));
    table.add_integers("piece", rows.iter().map(|&(_, piece, _)| piece));
    let problem = &motion.problem;
    for (k, name) in problem.state_names()[problem.ode.layout().own()].iter().enumerate() {
        table.add_numbers(name, rows.iter().map(|(.., state)| frame.shown(k, state[k]) + 0.0));
    }
    table
}

/// What could not be done for some manifolds, with the saddles that it concerns.
#[derive(Default)]
pub struct Omissions(Vec<(String, Vec<String>)>);

impl Omissions {
    pub fn note(&mut self, what: &str, saddle: String) {
        match self.0.iter_mut().find(|(known, _)| known == what) {
            Some((_, saddles)) if saddles.contains(&saddle) => {}
            Some((_, saddles)) => saddles.push(saddle),
            None => self.0.push((what.to_owned(), vec![saddle])),
        }
    }

    pub fn warnings(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|(what, saddles)| format!("{what} ({})", some_of(saddles)))
    }
}

/// The positions of the solutions whose manifolds are wanted. `saddles` are the positions of all saddles, of which the
/// first `favoured` serve by default.
pub fn chosen_saddles(
    choice: &ManifoldChoice,
    section: &str,
    saddles: &[usize],
    favoured: usize,
    warnings: &mut Vec<String>,
) -> Vec<usize> {
    if choice.of.is_empty() {
        if saddles.is_empty() {
            warnings.push(format!("none of the {section} is a saddle, so there are no manifolds"));
        } else if favoured > DEFAULT_SADDLES {
            warnings.push(format!(
                "only the first {DEFAULT_SADDLES} of {favoured} saddles have their manifolds: name others in `{section}.manifolds.of`"
            ));
        }
        return saddles[..favoured.min(DEFAULT_SADDLES)].to_vec();
    }
    let (chosen, others): (Vec<usize>, Vec<usize>) =
        choice.of.iter().partition(|&&number| saddles.contains(&(number - 1)));
    if !others.is_empty() {
        let numbers = some_of(others.iter().map(usize::to_string).collect());
        warnings.push(format!("`{section}.manifolds.of` has numbers that belong to no saddle ({numbers})"));
    }
    chosen.into_iter().map(|number| number - 1).collect()
}

fn dimension(orbit: &Orbit, side: Side) -> usize {
    let sign = if side == Side::Stable { -1.0 } else { 1.0 };
    orbit.spectrum.values.iter().filter(|&&value| sign * orbit.spectrum.growth(value) > NEUTRAL).count()
}

pub fn of_orbits(
    section: &Section,
    orbits: &[Orbit],
    choice: &ManifoldChoice,
    host: &Device,
    progress: Progress,
    warnings: &mut Vec<String>,
) -> Result<Finding> {
    let is_saddle = |&k: &usize| Side::BOTH.iter().all(|&side| dimension(&orbits[k], side) > 0);
    let mut all: Vec<usize> = (0..orbits.len()).filter(is_saddle).collect();
    all.sort_by_key(|&k| orbits[k].cycle.len());
    let shortest = all.iter().take_while(|&&k| orbits[k].cycle.len() == orbits[all[0]].cycle.len()).count();

    let mut omissions = Omissions::default();
    let mut saddles = Vec::new();
    let mut positions = Vec::new();
    let mut total = 0.0;
    for k in chosen_saddles(choice, "orbits", &all, shortest, warnings) {
        let cycle = &orbits[k].cycle;
        total += cycle.len() as f64 * choice.length;
        for side in Side::BOTH {
            let place = format!("the {} one of orbit {}", side.name(), k + 1);
            if dimension(&orbits[k], side) > 1 {
                omissions.note("manifolds of more than one dimension are not computed", place);
            } else if cycle.modes.column_iter().any(|modes| modes != cycle.modes.column(0)) {
                omissions
                    .note("manifolds are not computed for an orbit whose hits differ in their modes", place);
            } else if total > MAX_LENGTH {
                omissions.note("there is no room for some manifolds: lower `orbits.manifolds.length`", place);
            } else {
                saddles.push(Saddle { cycle, side });
                positions.push(k);
            }
        }
    }

    let open = |problem: &Problem| Engine::new(problem, host);
    let mut grown = Vec::new();
    if !saddles.is_empty() {
        let mut map = ReturnMap::new(section, Grade::Fine, &open, progress)?;
        let mut invariants = Invariants::new(section);
        grown = manifolds::grow(&mut map, &mut |point| invariants.at(point), &saddles, choice.length)?;
    }
    for (position, (saddle, k)) in saddles.iter().zip(&positions).enumerate() {
        let place = format!("the {} one of orbit {}", saddle.side.name(), k + 1);
        let mut own = grown.iter().filter(|arm| arm.saddle == position).peekable();
        if own.peek().is_none() {
            omissions.note(
                "some manifolds are not computed, since the map contracts too strongly to be inverted",
                place,
            );
        } else if own.any(|arm| arm.is_cut_short) {
            let what = "some manifolds end early, where they stop hitting the event, have no preimage, or wind too tightly";
            omissions.note(what, place);
        }
    }
    warnings.extend(omissions.warnings());

    let mut arms = Vec::new();
    let mut recorder = None;
    for own in &grown {
        let Saddle { cycle, side } = saddles[own.saddle];
        let number = positions[own.saddle] + 1;
        let points = own.curve.knots.iter().map(|knot| knot.point.clone()).collect::<Vec<_>>();
        let pieces = own.curve.pieces().map(|piece| points[piece].to_vec()).collect();
        let mut arm =
            Arm { number, saddle: cycle.stretch(own.hit, 1), hit: own.hit, side, arm: own.arm, pieces };
        if section.records_before_kick() {
            let flow = match &mut recorder {
                Some(flow) => flow,
                None => recorder.insert(recording_flow(section, host)?),
            };
            arm = as_recorded(section, flow, arm, own, &grown[own.source], progress)?;
        }
        arms.push(arm);
    }
    arms.sort_by_key(|arm| (arm.number, arm.hit, arm.side as usize, arm.arm));
    Ok(table(section.motion, section.frame, "orbit", &arms))
}

impl Section<'_> {
    /// Whether a hit may be recorded before a jump at its instant, while a node is the state after all of them.
    fn records_before_kick(&self) -> bool {
        let events = &self.motion.problem.events;
        let is_clock = |trigger: &Trigger| matches!(trigger, Trigger::Every(_));
        is_clock(&events[self.event].trigger)
            && events.iter().any(|event| is_clock(&event.trigger) && event.is_impact())
    }
}

fn recording_flow(section: &Section, host: &Device) -> Result<Flow> {
    let specification = Specification {
        ending: Ending::Hit { event: section.event, count: 1 },
        by_components: Vec::new(),
        by_parameters: Vec::new(),
        sizes: section.frame.sizes.clone(),
        rtol: 1e-11,
        intervals: None,
    };
    Flow::new(section.motion, &specification, &|problem| Engine::new(problem, host))
}

/// The arm as the event records it, from a leg that leads to each of its points. The legs from a stable arm lead to its
/// source, so that is the arm which they give.
fn as_recorded(
    section: &Section,
    flow: &mut Flow,
    arm: Arm,
    own: &Grown,
    source: &Grown,
    progress: Progress,
) -> Result<Arm> {
    let frame = section.frame;
    let is_stable = arm.side == Side::Stable;
    let start = |k: usize| {
        let mut node = arm.saddle.clone();
        node.nodes.set_column(0, if is_stable { &own.curve.knots[k].point } else { &own.origins[k] });
        node
    };
    let mut pieces: Vec<Vec<DVector<f64>>> = Vec::new();
    for piece in own.curve.pieces() {
        let starts: Vec<Cycle> = piece.map(start).collect();
        let arrivals = flow.map(&section.legs(&starts.iter().collect::<Vec<_>>(), 1, 0.0), progress)?;
        for stretch in arrivals.split(Option::is_none) {
            let mut previous = arm.saddle.clone();
            let mut points = Vec::new();
            for arrival in stretch.iter().flatten() {
                let Some(way) = frame.offset(&arrival.recorded, &previous, 0) else { break };
                points.push(previous.nodes.column(0) + way);
                previous.nodes.set_column(0, &points[points.len() - 1]);
            }
            pieces.push(points);
        }
    }
    let named = if is_stable { source } else { own };
    Ok(Arm { hit: named.hit, arm: named.arm, pieces, ..arm })
}

/// What is zero at every hit: the event's crossing, the constraints, and each conserved quantity less its level.
struct Invariants<'a> {
    frame: &'a Frame,
    /// From the state and the parameters: the values, their derivatives by each free component, and the crossing's modulo.
    evaluator: Evaluator,
    count: usize,
}

impl<'a> Invariants<'a> {
    fn new(section: &Section<'a>) -> Self {
        let Section { motion, frame, event } = *section;
        let Problem { graph: g, ode, events, .. } = &motion.problem;
        let constraints = ConstraintJacobian::stated(g, ode.system());
        let mut values =
            [&motion.conserved[..], &constraints.position_residuals, &constraints.velocity_residuals]
                .concat();
        let mut period = g.number(0.0);
        if let (true, Trigger::Crossing { value, modulo, .. }) =
            (section.has_surface(), &events[event].trigger)
        {
            values.push(*value);
            period = modulo.unwrap_or(period);
        }
        let values = motion.at_start(&values);
        let own = ode.own_components();
        let slopes = frame.free.iter().flat_map(|&k| g.partials(&values, own[k]));
        let outputs: Vec<Expr> =
            values.iter().copied().chain(slopes).chain(motion.at_start(&[period])).collect();
        let evaluator = Evaluator::new(g, &[own, motion.parameter_symbols()].concat(), &outputs);
        Self { frame, evaluator, count: values.len() }
    }

    fn gradients(&mut self, point: &Cycle) -> DMatrix<f64> {
        let frame = self.frame;
        self.evaluator.evaluate(&[frame.state(point, 0), frame.parameters(point)].concat());
        DMatrix::from_fn(self.count, frame.free.len(), |row, column| {
            self.evaluator.output((column + 1) * self.count + row) * frame.sizes[frame.free[column]]
        })
    }

    fn at(&mut self, point: &Cycle) -> (DVector<f64>, DMatrix<f64>) {
        // At an equilibrium the energy's gradient vanishes, so its size is also taken a little way off.
        let beside = self.gradients(&Cycle { nodes: point.nodes.add_scalar(0.01), ..point.clone() });
        let mut gradients = self.gradients(point);
        let mut values = DVector::from_fn(self.count, |row, _| self.evaluator.output(row));
        for (value, level) in values.iter_mut().zip(&self.frame.settings[point.setting].levels) {
            *value -= level;
        }
        let period = self.evaluator.output((self.frame.free.len() + 1) * self.count);
        if period != 0.0 {
            values[self.count - 1] -= period * (values[self.count - 1] / period).round();
        }
        for row in 0..self.count {
            let size = gradients.row(row).norm().max(beside.row(row).norm()).max(f64::MIN_POSITIVE);
            values[row] /= size;
            gradients.row_mut(row).unscale_mut(size);
        }
        (values, gradients)
    }
}
