//! The one-dimensional manifolds of saddle equilibria. Each arm is a trajectory, which runs backwards if it is stable.

use nalgebra::{DMatrix, DVector};

use super::field::Field;
use super::stability::{Equilibrium, Kind};
use crate::continuation::Cycle;
use crate::ensemble::Engine;
use crate::error::Result;
use crate::flow::Workers;
use crate::flow::{Ending, Flow, Leg, Specification};
use crate::manifolds::{Curve, FIRST_CHORD, Fit, Knot, Side, oriented};
use crate::orbits::{Arm, Omissions, chosen_saddles, manifold_table};
use crate::output::Finding;
use crate::report::ManifoldChoice;
use crate::study::OpenMotion;

/// The tolerance of steps, for an explicit and for a stiff method.
const RTOL: [f64; 2] = [1e-13, 1e-11];
/// An arm has come to an equilibrium when it is this near one, and has been the second distance from its own.
const ARRIVED: f64 = 1e-4;
const DEPARTED: f64 = 1e-2;
/// One that moves less than this in the time that it took to leave is at rest.
const AT_REST: f64 = 1e-12;
/// An arm ends after this many legs that fail, or that an event stops.
const MAX_FAILURES: usize = 24;
/// Or once its legs are this share of its time scale, as before a jump.
const MIN_DURATION: f64 = 1e-14;
const LEGS_PER_KNOT: usize = 4;

/// An arm that is being grown.
struct Trajectory<'e> {
    saddle: &'e Equilibrium,
    number: usize,
    side: Side,
    arm: usize,
    curve: Curve,
    /// The speed at the tip, and the time of the next leg.
    speed: f64,
    duration: f64,
    /// The time in which the arm leaves its saddle by a factor of e.
    time_scale: f64,
    legs: usize,
    failures: usize,
    has_arrived: bool,
}

fn sign(side: Side) -> f64 {
    if side == Side::Stable { -1.0 } else { 1.0 }
}

fn rates(saddle: &Equilibrium, side: Side) -> Vec<f64> {
    saddle.eigenvalues.iter().map(|value| value.re).filter(|rate| sign(side) * rate > 0.0).collect()
}

fn eigenvector(field: &mut Field, point: &Cycle, rate: f64) -> Option<DVector<f64>> {
    let local = field.at(point)?;
    let partition = field.partition(&local)?;
    let jacobian = local.reduced(&partition);
    let n = jacobian.nrows();
    let mut matrix = &jacobian - DMatrix::<f64>::identity(n, n) * rate;
    for (mut row, own) in matrix.row_iter_mut().zip(jacobian.row_iter()) {
        row /= own.amax().max(rate.abs());
    }
    let directions = matrix.try_svd(false, true, f64::EPSILON, 1000)?.v_t?;
    Some(oriented(&(partition.tangents * directions.row(n - 1).transpose())))
}

pub fn of_equilibria(
    motion: &OpenMotion,
    field: &mut Field,
    equilibria: &[Equilibrium],
    choice: &ManifoldChoice,
    workers: &Workers,
    warnings: &mut Vec<String>,
) -> Result<Finding> {
    let frame = field.frame;
    let all: Vec<usize> = (0..equilibria.len()).filter(|&k| equilibria[k].kind == Kind::Saddle).collect();
    let mut omissions = Omissions::default();
    let place = |side: Side, number: usize| format!("the {} one of equilibrium {number}", side.name());
    let mut trajectories = Vec::new();
    for k in chosen_saddles(choice, "equilibria", &all, all.len(), warnings) {
        let saddle = &equilibria[k];
        for side in Side::BOTH {
            if let [rate] = rates(saddle, side)[..]
                && let Some(direction) = eigenvector(field, &saddle.point, rate)
            {
                trajectories
                    .extend([0, 1].map(|arm| Trajectory::new(field, saddle, k + 1, rate, &direction, arm)));
            } else {
                omissions.note("manifolds of more than one dimension are not computed", place(side, k + 1));
            }
        }
    }
    if !trajectories.is_empty() {
        let specification = Specification {
            ending: Ending::Time,
            by_components: Vec::new(),
            by_parameters: Vec::new(),
            sizes: frame.sizes.clone(),
            rtol: RTOL[usize::from(motion.problem.solver.method.is_stiff())],
            intervals: None,
        };
        let mut flow = Flow::new(motion, &specification, &|problem| Engine::new(problem, &workers.host))?;
        loop {
            let mut running: Vec<&mut Trajectory> =
                trajectories.iter_mut().filter(|trajectory| trajectory.may_grow(choice.length)).collect();
            if running.is_empty() {
                break;
            }
            let legs: Vec<Leg> = running.iter().map(|trajectory| trajectory.leg(field)).collect();
            for (trajectory, arrival) in
                running.iter_mut().zip(flow.map(&legs, &|_| (workers.progress)(1.0))?)
            {
                trajectory.advance(
                    field,
                    arrival.as_ref().map(|arrival| arrival.state.as_slice()),
                    equilibria,
                );
            }
        }
    }

    let mut arms = Vec::new();
    for Trajectory { saddle, number, side, arm, curve, has_arrived, .. } in trajectories {
        if !has_arrived && curve.length() < choice.length {
            let what = "some manifolds end early, where an event stops them, their steps fail, or they wind too tightly";
            omissions.note(what, place(side, number));
        }
        let points = curve.knots.into_iter().map(|knot| knot.point).collect();
        arms.push(Arm { number, saddle: saddle.point.clone(), hit: 0, side, arm, pieces: vec![points] });
    }
    warnings.extend(omissions.warnings());
    Ok(manifold_table(motion, frame, "equilibrium", &arms))
}

impl<'e> Trajectory<'e> {
    fn new(
        field: &Field,
        saddle: &'e Equilibrium,
        number: usize,
        rate: f64,
        direction: &DVector<f64>,
        arm: usize,
    ) -> Self {
        let point: DVector<f64> = saddle.point.nodes.column(0).into_owned();
        let tangent = direction * [1.0, -1.0][arm];
        let mut curve =
            Curve::new(&field.frame.space, Knot { point: point.clone(), tangent: tangent.clone() });
        curve.extend(Knot { point: point + &tangent * FIRST_CHORD, tangent });
        let time_scale = rate.abs().recip();
        Self {
            saddle,
            number,
            side: if rate < 0.0 { Side::Stable } else { Side::Unstable },
            arm,
            curve,
            speed: FIRST_CHORD / time_scale,
            duration: time_scale,
            time_scale,
            legs: 0,
            failures: 0,
            has_arrived: false,
        }
    }

    fn may_grow(&self, length: f64) -> bool {
        let has_room = self.curve.knots.len().max(self.legs / LEGS_PER_KNOT) < Curve::max_knots(length);
        let is_stuck = self.failures >= MAX_FAILURES || self.duration < MIN_DURATION * self.time_scale;
        has_room && !self.has_arrived && !is_stuck && self.curve.length() < length
    }

    fn node(&self, point: &DVector<f64>) -> Cycle {
        let mut node = self.saddle.point.clone();
        node.nodes.set_column(0, point);
        node
    }

    fn leg(&self, field: &Field) -> Leg {
        let tip = self.node(&self.curve.tip().point);
        Leg {
            state: field.frame.state(&tip, 0),
            parameters: field.frame.parameters(&tip),
            duration: sign(self.side) * self.duration,
            blind_time: 0.0,
        }
    }

    fn advance(&mut self, field: &mut Field, state: Option<&[f64]>, equilibria: &[Equilibrium]) {
        self.legs += 1;
        let frame = field.frame;
        let tip = &self.curve.tip().point;
        let way = state.and_then(|state| frame.offset(state, &self.node(tip), 0));
        let landing = way.and_then(|way| Some((field.at(&self.node(&(tip + &way)))?, way)));
        let Some((local, way)) = landing else {
            self.failures += 1;
            self.duration /= 2.0;
            return;
        };
        let velocity = local.values.rows(0, way.len()) * sign(self.side);
        let speed = velocity.norm();
        if speed == 0.0 || (way.norm() < AT_REST && self.duration > self.time_scale) {
            self.has_arrived = true;
            return;
        }
        let knot = Knot { point: tip + way, tangent: velocity / speed };
        let growth = match self.curve.fit(&knot, self.duration * speed.midpoint(self.speed), 0.0) {
            Fit::Refused => {
                self.duration /= 2.0;
                return;
            }
            Fit::Allowed => 1.0,
            Fit::Gentle => 1.3,
        };
        self.curve.extend(knot);
        self.speed = speed;
        self.duration = (growth * self.duration).min(self.curve.max_chord() / speed);

        let here = self.node(&self.curve.tip().point);
        let first = equilibria.partition_point(|other| order(field, other) < order(field, self.saddle));
        let mut others = equilibria[first..].iter().take_while(|other| other.point.setting == here.setting);
        self.has_arrived = self.curve.length() > DEPARTED
            && others.any(|other| frame.space.is_same(&other.point, &here, ARRIVED));
    }
}

/// Equilibria are sorted by this.
fn order(field: &Field, equilibrium: &Equilibrium) -> [usize; 2] {
    let setting = equilibrium.point.setting;
    [field.frame.settings[setting].cell, setting]
}
