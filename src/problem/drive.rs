//! The least period of the equations in one cell. A sweep may switch the drive off, and `every` may be a multiple of it.

use super::Problem;
use crate::expr::{Evaluator, Expr};

/// The equations are compared at this many phases of the drive.
const PHASES: usize = 23;
const MAX_DIVISOR: usize = 8;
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

#[derive(Clone)]
pub struct DriveTest {
    /// Takes the time, the state and the inputs.
    laws: Evaluator,
    reads_time: bool,
    is_map: bool,
    /// Whether a pulse could hide between the phases.
    has_switches: bool,
    /// Takes the inputs.
    kick_periods: Evaluator,
}

impl DriveTest {
    pub fn new(problem: &Problem) -> Self {
        let g = &*problem.graph;
        let time = problem.ode.time();
        let inputs = problem.ensemble.symbols();
        let mut laws = problem.laws_of_motion();
        let changing = g.dependents(&laws, &[time].into_iter().collect());
        laws.retain(|law| changing.contains(law));
        let periods: Vec<Expr> = problem.kick_periods().into_iter().map(|e| problem.fold(e)).collect();
        let symbols = [vec![time], problem.ode.own_components(), inputs.clone()].concat();
        Self {
            laws: Evaluator::new(g, &symbols, &laws),
            reads_time: !laws.is_empty(),
            is_map: problem.is_map(),
            has_switches: !g.switches(&laws, &[time].into_iter().collect()).is_empty(),
            kick_periods: Evaluator::new(g, &inputs, &periods),
        }
    }

    /// `state` is one that is special in no way, and `time` lies after the transient.
    pub fn drive(&mut self, every: Option<f64>, time: f64, state: &[f64], inputs: &[f64]) -> Drive {
        let is_map = self.is_map;
        let undriven = if is_map { Drive::Period(1.0) } else { Drive::None };
        let Some(every) = every else { return undriven };
        self.kick_periods.evaluate(inputs);
        let kicks: Vec<f64> = self.kick_periods.outputs().collect();
        let mut arguments = [&[time], state, inputs].concat();
        let mut values_after = |delay: f64| -> Vec<Vec<f64>> {
            let at_phase = |phase: usize| {
                let offset = every * (phase as f64 + 0.382) / PHASES as f64;
                arguments[0] = time + delay + if is_map { offset.floor() } else { offset };
                self.laws.evaluate(&arguments);
                self.laws.outputs().collect()
            };
            (0..PHASES).map(at_phase).collect()
        };
        let first = values_after(0.0);
        let mut allowed = Vec::new();
        let mut is_constant = true;
        for k in 0..first[0].len() {
            let high = first.iter().map(|values| values[k]).fold(f64::NEG_INFINITY, f64::max);
            let low = first.iter().map(|values| values[k]).fold(f64::INFINITY, f64::min);
            is_constant &= high == low;
            allowed.push(TOLERANCE * (high - low) + ROUNDING * high.abs().max(low.abs()));
        }
        let may_hide = self.has_switches && !inputs.contains(&0.0);
        if kicks.is_empty() && (!self.reads_time || (is_constant && !may_hide)) {
            return undriven;
        }
        let mut repeats_after = |period: f64| {
            // A formula that is no number at this state says nothing.
            let differ =
                |(a, b): (&Vec<f64>, Vec<f64>)| (0..a.len()).any(|k| (a[k] - b[k]).abs() > allowed[k]);
            kicks.iter().all(|kick| is_whole(period / kick))
                && !first.iter().zip(values_after(period)).any(differ)
        };
        if !repeats_after(every) {
            return Drive::Aperiodic;
        }
        let max_divisor = if self.has_switches { 1 } else { MAX_DIVISOR };
        let mut shorter = (2..=max_divisor).rev().map(|divisor| every / divisor as f64);
        Drive::Period(
            shorter.find(|&period| (!is_map || is_whole(period)) && repeats_after(period)).unwrap_or(every),
        )
    }
}
