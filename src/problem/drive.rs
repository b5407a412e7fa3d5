//! The least period of the equations in one cell. A sweep may switch the drive off, and `every` may be a multiple of it.

use std::sync::Arc;

use super::{Problem, Trigger};
use crate::expr::{Binary, Branching, Evaluator, Expr, ExprMap, ExprSet, Graph, Node};

/// The equations are compared at this many phases of the drive.
const PHASES: usize = 23;
/// The largest prime that a period is divided by is below this.
const MAX_PRIME: usize = 1000;
/// Formulas repeat if they do so within this share of their change over a period.
const TOLERANCE: f64 = 1e-6;
/// And within this share of their size.
const ROUNDING: f64 = 1e-12;

pub fn is_whole(ratio: f64) -> bool {
    (ratio - ratio.round()).abs() <= 1e-9 * ratio.abs()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Drive {
    /// The equations are those of a flow, and do not depend on time.
    None,
    Period(f64),
    /// `every` is no period of the equations.
    Aperiodic,
}

/// Where the equations are looked at.
#[derive(Clone, Copy)]
pub struct Viewpoint<'a> {
    /// After the transient.
    pub time: f64,
    /// Special in no way.
    pub state: &'a [f64],
    pub inputs: &'a [f64],
}

/// The primes by which a period of the equations can be divided.
pub struct Divisors {
    pub primes: Vec<usize>,
    /// Whether a pulse could hide between the phases, so that the motion must confirm them.
    pub are_doubtful: bool,
}

/// Formulas of the time, the state and the inputs.
struct Formulas {
    evaluator: Evaluator,
    /// From this position on, only their changes count.
    first_stepping: usize,
    is_map: bool,
}

/// The values of some formulas over a period.
struct Waveform {
    period: f64,
    values: Vec<Vec<f64>>,
    /// For each formula.
    allowed: Vec<f64>,
    is_constant: bool,
}

impl Formulas {
    fn at_phase(&mut self, at: Viewpoint, period: f64, phase: usize, delay: f64) -> Vec<f64> {
        let offset = period * (phase as f64 + 0.382) / PHASES as f64;
        let time = at.time + delay + if self.is_map { offset.floor() } else { offset };
        self.evaluator.evaluate(&[&[time], at.state, at.inputs].concat());
        self.evaluator.outputs().collect()
    }

    fn waveform(&mut self, at: Viewpoint, period: f64) -> Waveform {
        let values: Vec<Vec<f64>> = (0..PHASES).map(|phase| self.at_phase(at, period, phase, 0.0)).collect();
        let mut allowed = Vec::new();
        let mut is_constant = true;
        for k in 0..values[0].len() {
            let high = values.iter().map(|values| values[k]).fold(f64::NEG_INFINITY, f64::max);
            let low = values.iter().map(|values| values[k]).fold(f64::INFINITY, f64::min);
            is_constant &= high == low;
            allowed.push(TOLERANCE * (high - low) + ROUNDING * high.abs().max(low.abs()));
        }
        Waveform { period, values, allowed, is_constant }
    }

    fn repeat_after(&mut self, at: Viewpoint, waveform: &Waveform, delay: f64) -> bool {
        let mut rises = vec![0.0; waveform.allowed.len()];
        for (phase, before) in waveform.values.iter().enumerate() {
            for (k, after) in self.at_phase(at, waveform.period, phase, delay).into_iter().enumerate() {
                if phase == 0 && k >= self.first_stepping {
                    rises[k] = after - before[k];
                }
                // A formula that is no number at this state says nothing.
                if (after - before[k] - rises[k]).abs() > waveform.allowed[k] {
                    return false;
                }
            }
        }
        true
    }
}

pub struct DriveTest {
    graph: Arc<Graph>,
    time: Expr,
    inputs: Vec<Expr>,
    /// The laws of motion that read the time.
    timed: Vec<Expr>,
    laws: Formulas,
    /// What shows the period of each switch in them, if the motion from one state might not meet them all.
    switches: Formulas,
    has_switches: bool,
    /// Takes the inputs.
    kick_periods: Evaluator,
    primes: Vec<usize>,
}

/// What repeats when a switch does, and changes even while the switch stays on one branch.
fn signature(g: &Graph, switch: Node) -> Option<Expr> {
    Some(match g.branching(switch)? {
        Branching::Sign(argument) => g.abs(argument),
        Branching::Floor(argument) => g.binary(Binary::Mod, argument, g.number(1.0)),
        Branching::Step(_, argument) => argument,
    })
}

impl DriveTest {
    pub fn new(problem: &Problem) -> Self {
        let g = &*problem.graph;
        let time = problem.ode.time();
        let clock: ExprSet = [time].into_iter().collect();
        let inputs = problem.ensemble.symbols();
        let components = problem.ode.own_components();
        let all = problem.laws_of_motion();
        let changing = g.dependents(&all, &clock);
        let [plain, stepping] = [problem.plain_laws(), problem.stepping_formulas()]
            .map(|laws| Vec::from_iter(laws.into_iter().filter(|law| changing.contains(law))));
        let timed = [&plain[..], &stepping].concat();

        let switches = g.switches(&timed, &clock);
        let is_met_by_chance = problem.ode.laws().has_contacts()
            || problem
                .events
                .iter()
                .any(|event| event.is_impact() && !matches!(event.trigger, Trigger::Every(_)))
            || !g.switches(&all, &components.iter().copied().collect()).is_empty();
        let mut signatures = Vec::new();
        if is_met_by_chance {
            signatures.extend(switches.iter().filter_map(|&(_, node)| signature(g, node)));
        }
        let periods: Vec<Expr> = problem.kick_periods().into_iter().map(|e| problem.fold(e)).collect();
        let symbols = [vec![time], components, inputs.clone()].concat();
        let formulas = |roots: &[Expr], first_stepping| Formulas {
            evaluator: Evaluator::new(g, &symbols, roots),
            first_stepping,
            is_map: problem.is_map(),
        };
        Self {
            graph: problem.graph.clone(),
            time,
            laws: formulas(&timed, plain.len()),
            switches: formulas(&signatures, signatures.len()),
            has_switches: !switches.is_empty(),
            kick_periods: Evaluator::new(g, &inputs, &periods),
            primes: (2..MAX_PRIME).filter(|&n| (2..=n.isqrt()).all(|factor| n % factor != 0)).collect(),
            inputs,
            timed,
        }
    }

    fn kicks(&mut self, inputs: &[f64]) -> Vec<f64> {
        self.kick_periods.evaluate(inputs);
        self.kick_periods.outputs().collect()
    }

    /// Whether the laws still read the time with these inputs in them. A pulse of no width does not.
    fn reads_time(&self, inputs: &[f64]) -> bool {
        let g = &*self.graph;
        let used = g.symbols_in(&self.timed);
        let given = self.inputs.iter().zip(inputs).filter(|(symbol, _)| used.contains(symbol));
        let laws = g
            .substitute_all(&self.timed, &given.map(|(&symbol, &value)| (symbol, g.number(value))).collect());
        let mut decided = ExprMap::default();
        for (e, node) in g.switches(&laws, &[self.time].into_iter().collect()) {
            let Node::Binary(op @ (Binary::Less | Binary::LessEqual), a, b) = node else { continue };
            let [low, high] = g.range_within(g.sub(b, a), &ExprMap::default());
            // A flow spends no time at the end of a range, but a map may.
            let is_decided = !self.laws.is_map || op.apply(0.0, low) == op.apply(0.0, high);
            if is_decided && (low >= 0.0 || high <= 0.0) && low < high {
                decided.insert(e, g.number(f64::from(low >= 0.0)));
            }
        }
        g.depends_on(&g.substitute_all(&laws, &decided), &[self.time])
    }

    /// The period is `every`, which need not be the least.
    pub fn drive(&mut self, every: Option<f64>, at: Viewpoint) -> Drive {
        let undriven = if self.laws.is_map { Drive::Period(1.0) } else { Drive::None };
        let Some(every) = every else { return undriven };
        let kicks = self.kicks(at.inputs);
        let waveform = self.laws.waveform(at, every);
        if kicks.is_empty() && waveform.is_constant && !self.reads_time(at.inputs) {
            undriven
        } else if kicks.iter().all(|kick| is_whole(every / kick))
            && self.laws.repeat_after(at, &waveform, every)
        {
            Drive::Period(every)
        } else {
            Drive::Aperiodic
        }
    }

    pub fn divisors(&mut self, period: f64, at: Viewpoint) -> Divisors {
        let kicks = self.kicks(at.inputs);
        let of_laws = self.laws.waveform(at, period);
        let of_switches = self.switches.waveform(at, period);
        let mut primes = self.primes.clone();
        primes.retain(|&prime| {
            let part = period / prime as f64;
            (!self.laws.is_map || is_whole(part))
                && kicks.iter().all(|kick| is_whole(part / kick))
                && self.laws.repeat_after(at, &of_laws, part)
                && self.switches.repeat_after(at, &of_switches, part)
        });
        Divisors {
            primes,
            are_doubtful: self.has_switches || (of_laws.is_constant && !self.timed.is_empty()),
        }
    }
}
