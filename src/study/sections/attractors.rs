//! `[attractors]`: the column `attractor`, and the hidden event that samples each trajectory for it.

use super::noise;
use crate::document::Item;
use crate::error::Result;
use crate::expr::{Binary, Expr, Unary};
use crate::problem::{
    AttractorSearch, Direction, Drive, DriveTest, Event, HostFormula, Problem, Stepping, Trigger, Viewpoint,
};
use crate::sampling::Source;
use crate::study::scope::Scope;

/// No name of a study begins with `_`.
const SAMPLER: &str = "_attractors";
/// Where the state jumps at given times, the samples come this share of a period late, so that none falls on a jump.
const LATE_PHASE: f64 = 0.0382;

/// `bare` is the problem without its measures, tangent vectors and twin.
pub fn add(
    scope: Scope,
    root: &Item,
    problem: &mut Problem,
    bare: &Problem,
) -> Result<Option<AttractorSearch>> {
    let Some(table) = root.get("attractors") else { return Ok(None) };
    table.allow(&["after", "every"])?;
    let after_item = table.require("after", "after = 100")?;
    let after = scope.constant(after_item)?;
    let every = table.optional("every", |item| scope.constant(item))?;
    refuse_other_features(root, table, bare)?;

    let g = scope.graph;
    let laws = bare.laws_of_motion();
    let is_driven = g.depends_on(&laws, &[bare.ode.time()]) || !bare.kick_periods().is_empty();
    if every.is_none() && root.get("controller").is_some_and(|table| table.get("period").is_some()) {
        return Err(table.error(
            "a sampled controller is a drive, so [attractors] needs `every`: its period, or a multiple that any other drive shares",
        ));
    }
    if is_driven && every.is_none() {
        return Err(table.error(
            "the motion depends on time, so [attractors] needs the period of the drive, as in every = \"2*pi/w\"",
        ));
    }
    let solver = &problem.solver;
    let duration = g.abs(g.sub(solver.until, solver.start));
    let window = g.binary(Binary::Min, g.mul(problem.direction(), g.sub(solver.until, after)), duration);
    if holds_anywhere(problem, g.binary(Binary::LessEqual, window, g.number(0.0))) {
        return Err(
            after_item.error("this leaves none of the run to judge: lower it, or raise `solver.until`")
        );
    }
    if let (Some(every), Some(item)) = (every, table.get("every")) {
        if holds_anywhere(problem, g.not(g.less(g.number(0.0), every))) {
            return Err(item.expected("a positive period"));
        }
        if problem.is_map() && holds_anywhere(problem, g.less(g.unary(Unary::Floor, every), every)) {
            return Err(item.expected("a whole number of iterations"));
        }
        if !is_period(bare, every) {
            return Err(item.error(
                "the equations do not repeat after this time: give the drive's exact period, as in \"2*pi/w\", and make \
                 the phase of any second drive a state",
            ));
        }
        if holds_anywhere(problem, g.less(window, g.scale(1.999, every))) {
            return Err(item.error("there must be at least two such periods from `after` to `solver.until`"));
        }
    }

    let swept = swept_inputs(table, bare, [laws, every.into_iter().collect()].concat())?;
    let interval = sampling_interval(problem, duration, window, every);
    let event = problem.events.len();
    let mut sampler = Event::sampler(SAMPLER, interval, AttractorSearch::SAMPLES + 1);
    if let Some(every) = every.filter(|_| bare.has_timed_jumps()) {
        let value = g.sub(bare.ode.time(), g.add(problem.solver.start, g.scale(LATE_PHASE, every)));
        sampler.trigger = Trigger::Crossing { value, modulo: Some(interval), direction: Direction::Both };
    }
    problem.events.push(Event { after: Some(after), ..sampler });
    // The column stays empty until the whole ensemble is known.
    let empty = HostFormula::ByEnding(vec![g.number(f64::NAN)]);
    problem.add_host_column(AttractorSearch::COLUMN.to_owned(), empty, None);
    Ok(Some(AttractorSearch { every, event, measure: problem.measures.len() - 1, swept }))
}

/// As far as the start of a typical trajectory shows. The search asks again in each cell.
fn is_period(bare: &Problem, every: Expr) -> bool {
    let g = &*bare.graph;
    let point = bare.ensemble.typical(g);
    let values = |roots: &[Expr]| g.values_at(roots, |symbol| point[&symbol]);
    let times = values(&[every, bare.solver.until]);
    let state = values(&bare.ode.starts()[bare.ode.layout().own()]);
    let at = Viewpoint { time: times[1], state: &state, inputs: &values(&bare.ensemble.symbols()) };
    DriveTest::new(bare).drive(Some(times[0]), at) != Drive::Aperiodic
}

/// Whether a condition on the inputs holds for any trajectory.
fn holds_anywhere(problem: &Problem, condition: Expr) -> bool {
    let mut indices = problem.ensemble.representatives(&problem.graph, &[condition]).peekable();
    while indices.peek().is_some() {
        let inputs = problem.inputs(indices.by_ref().take(4096).collect());
        if problem.evaluate(condition, &inputs).iter().any(|&holds| holds != 0.0) {
            return true;
        }
    }
    false
}

/// The time between samples. It is a whole number of the drive's periods, or else of fixed steps, or else a whole
/// share of the run.
fn sampling_interval(problem: &Problem, duration: Expr, window: Expr, every: Option<Expr>) -> Expr {
    let g = &*problem.graph;
    let ceiling = |count: Expr| g.neg(g.unary(Unary::Floor, g.scale(1e-9 - 1.0, count)));
    let wanted = g.scale(1.0 / AttractorSearch::SAMPLES as f64, window);
    match (every, &problem.solver.stepping) {
        (Some(unit), _) | (None, &Stepping::Fixed { dt: unit }) => g.mul(unit, ceiling(g.div(wanted, unit))),
        (None, Stepping::Adaptive { .. }) => g.div(duration, ceiling(g.div(duration, wanted))),
    }
}

fn refuse_other_features(root: &Item, table: &Item, bare: &Problem) -> Result<()> {
    let has_noisy_sensors = root.get("controller").is_some_and(|table| table.get("noise").is_some());
    let contact_hits: Vec<Expr> = bare.contact_hits().into_iter().map(|(_, count)| count).collect();
    let why = if noise::cause(root).is_some() || has_noisy_sensors {
        "with noise, no trajectory settles: remove the noise"
    } else if root.get("rare").is_some() {
        "[rare] judges trajectories one by one, and attractors are numbered over the whole ensemble: run one at a time"
    } else if !bare.kick_periods().is_empty() && bare.has_timed_jumps() {
        "the state jumps at given times beside an `every` or a sampled controller: write those jumps as events with `every` too"
    } else if bare.graph.batch().is_some() {
        "a signal with a sequence for each row is not supported: write the drive as a formula"
    } else if !bare.hit_counts.is_empty() || bare.graph.depends_on(&bare.laws_of_motion(), &contact_hits) {
        "a count of hits never settles, so no expression may read one: keep a mode in `system.modes`"
    } else {
        return Ok(());
    };
    Err(table.error(format!("[attractors] cannot be used here, because {why}")))
}

/// The inputs that make cells: those that the motion depends on, and any other axis that no start is made from.
fn swept_inputs(table: &Item, bare: &Problem, mut laws: Vec<Expr>) -> Result<Vec<usize>> {
    for event in bare.events.iter().filter(|event| event.is_impact()) {
        if let Trigger::Every(period) | Trigger::Crossing { modulo: Some(period), .. } = event.trigger {
            laws.push(period);
        }
    }
    laws.push(bare.solver.start);
    // The height of a step in the potential is in no rate.
    laws.extend(bare.ode.sources());
    let in_laws = bare.inputs_behind(&laws);
    let in_starts = bare.inputs_behind(&bare.ode.starts()[bare.ode.layout().own()]);
    let varied = &bare.ensemble.varied;
    let mut shared = Vec::new();
    for input in varied {
        let is_in_laws = in_laws.contains(&input.symbol);
        match input.source {
            Source::Draw(_) if is_in_laws => {
                return Err(table.error(format!(
                    "`{}` is drawn at random, so each trajectory would have attractors of its own: sweep it instead",
                    input.name
                )));
            }
            Source::Carried { .. } if is_in_laws => {
                return Err(table.error(format!(
                    "the motion depends on `{}`, which `carry` changes, so [attractors] cannot tell its cells apart",
                    input.name
                )));
            }
            Source::Axis(_) if !in_starts.contains(&input.symbol) => shared.push(input.symbol),
            Source::Axis(_) | Source::Column(_) if is_in_laws => shared.push(input.symbol),
            _ => {}
        }
    }
    let mut swept = Vec::new();
    for (k, input) in varied.iter().enumerate() {
        let is_swept = match input.source {
            Source::Derived(formula) => {
                let parts = bare.graph.symbols_in(&[formula]);
                input.is_shown && parts.iter().all(|part| shared.contains(part))
            }
            _ => shared.contains(&input.symbol),
        };
        if !is_swept {
            continue;
        }
        if AttractorSearch::OWN_COLUMNS.contains(&input.name.as_str()) {
            let why = format!("the table of attractors has a column `{}`: rename that parameter", input.name);
            return Err(table.error(why));
        }
        swept.push(k);
    }
    Ok(swept)
}
