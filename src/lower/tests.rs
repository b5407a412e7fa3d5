//! Kernels for the oscillator `x'' = -x` from `x = 1`, run on the CPU and compared with `x = cos t`.

use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::Arc;

use super::*;
use crate::backend::Program;
use crate::backend::cpu::CpuProgram;
use crate::expr::{Expr, Graph};
use crate::mechanics::{self, System};
use crate::ode::Ode;
use crate::problem::methods::Method;
use crate::problem::{
    Direction, Event, Measure, Reduction, Role, Saving, Scheduler, Snapshot, Solver, Status, Stepping,
    Trigger,
};
use crate::reference::Reference;

const UNTIL: f64 = 5.0;

/// With no `dt`, the steps are adaptive.
fn oscillator(method: &str, dt: Option<f64>) -> Problem {
    let g = Graph::default();
    let mut system = System::empty(&g, mechanics::State::new(&g, &["x"], &[]));
    system.add_kinetic(&g, g.scale(0.5, g.power(system.state.velocities[0], 2)));
    system.add_potential(&g, g.scale(0.5, g.power(system.state.coordinates[0], 2)));
    let solver = Solver {
        method: Method::ALL.into_iter().find(|known| known.name() == method).unwrap(),
        stepping: match dt {
            Some(dt) => Stepping::Fixed { dt: g.number(dt) },
            None => Stepping::Adaptive { rtol: 1e-11, atol: 1e-13, max_dt: None },
        },
        start: g.number(0.0),
        until: g.number(UNTIL),
        precision: Precision::F64,
        max_steps: None,
        angles: Vec::new(),
        scales: Vec::new(),
        unstable_rate: None,
        halvings: 0,
    };
    let ode = Ode::new(system, vec![g.number(1.0), g.number(0.0)]);
    Problem::new(Arc::new(g), Default::default(), ode, solver)
}

fn position(problem: &Problem) -> Expr {
    problem.ode.components()[0]
}

fn add_zero_crossing(problem: &mut Problem) -> &mut Event {
    problem.events.push(Event {
        name: "zero".to_owned(),
        trigger: Trigger::Crossing { value: position(problem), modulo: None, direction: Direction::Both },
        guard: None,
        after: None,
        stop: None,
        record: 0,
        columns: Vec::new(),
        set: Vec::new(),
        role: Role::User,
    });
    problem.events.last_mut().unwrap()
}

/// A wall at `x = 0` that turns the motion into `|cos t|`, with a record, measures and a saved path.
fn eventful(method: &str, dt: Option<f64>) -> Problem {
    let mut problem = oscillator(method, dt);
    let g = problem.graph.clone();
    let [x, v] = problem.ode.components()[..] else { panic!("two components") };
    let wall = add_zero_crossing(&mut problem);
    wall.set = vec![(1, g.neg(v))];
    wall.record = 4;
    problem.measures.push(Measure::new("area".to_owned(), Reduction::Integral, x));
    problem
        .measures
        .push(Measure { after: Some(g.number(4.0)), ..Measure::new("top".to_owned(), Reduction::Max, x) });
    problem.saving = Some(Saving::Every(g.number(1.0)));
    problem
}

struct Run<'p> {
    problem: &'p Problem,
    lowered: Lowered,
    program: CpuProgram,
    inputs: Inputs,
}

impl<'p> Run<'p> {
    fn new(problem: &'p Problem) -> Self {
        let lowered = lower(problem, Precision::F64).unwrap();
        let inputs = problem.inputs(vec![0]);
        let mut program = CpuProgram::new(&lowered.kernel);
        program.load(lowered.fill(problem, &inputs)).unwrap();
        Self { problem, lowered, program, inputs }
    }

    fn advance(&mut self, steps: u64) -> Snapshot {
        self.program.advance(steps, &|_| Ok(())).unwrap();
        let schedule = Scheduler::new(self.problem).uniform().unwrap();
        self.lowered.memory.snapshot(self.problem, &self.program.peek().unwrap(), 0, &schedule)
    }

    fn finish(mut self) -> Ends {
        self.advance(u64::MAX);
        let batch = self.program.unload(0..1).unwrap();
        self.lowered.ends(self.problem, &self.inputs, &batch.fields, &batch.tables)
    }
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance:e} of {expected}");
}

#[test]
fn every_method_converges_at_its_published_order() {
    let orders = [
        ("rk4", 4.0),
        ("tsit5", 5.0),
        ("dop853", 8.0),
        ("midpoint", 2.0),
        ("gauss4", 4.0),
        ("gauss6", 6.0),
        // It gains an order on linear equations. `tests/suite/methods.rs` measures it on others.
        ("rodas5p", 6.0),
        ("srk4", 4.0),
        ("heun", 2.0),
    ];
    assert_eq!(
        orders.map(|(name, _)| name),
        Method::ALL.map(Method::name),
        "a new method needs its order here"
    );
    for (method, order) in orders {
        let error = |steps: f64| {
            let ends = Run::new(&oscillator(method, Some(UNTIL / steps))).finish();
            (ends.state[0][0] - UNTIL.cos()).hypot(ends.state[1][0] + UNTIL.sin())
        };
        // Few enough for the error to stand clear of rounding, and enough for its leading term to rule.
        let steps = if order > 5.0 { 10.0 } else { 160.0 };
        assert_near((error(steps) / error(2.0 * steps)).log2(), order, 0.5);
    }
}

#[test]
fn a_plain_fixed_step_carries_only_its_status_clock_and_state() {
    let kernel = lower(&oscillator("rk4", Some(0.1)), Precision::F32).unwrap().kernel;
    let names: Vec<_> =
        kernel.layout.fields.iter().map(|field| &kernel.variables[field.variable.0].name).collect();
    assert_eq!(names, ["progress", "status", "now_tick", "now_x", "now_x_dot"]);
    assert_eq!(kernel.layout.table, 0);
}

#[test]
fn a_stop_ends_the_trajectory_at_the_hit() {
    let mut problem = oscillator("tsit5", None);
    add_zero_crossing(&mut problem).stop = Some(2);
    let ends = Run::new(&problem).finish();
    assert_eq!((ends.status[0], ends.stopped_by[0]), (Status::Stopped, Some(0)));
    assert_near(ends.events[0].first[0], FRAC_PI_2, 1e-9);
    assert_near(ends.time[0], 3.0 * FRAC_PI_2, 1e-9);
    assert_near(ends.state[1][0], 1.0, 1e-9);
}

#[test]
fn every_family_serves_impacts_measures_and_paths() {
    for (method, dt) in
        [("tsit5", None), ("dop853", None), ("rk4", Some(0.002)), ("gauss6", Some(0.02)), ("rodas5p", None)]
    {
        let ends = Run::new(&eventful(method, dt)).finish();
        assert_eq!(ends.status[0], Status::Finished, "{method}");
        assert_eq!(ends.events[0].count[0], 2.0, "{method}");
        let records: Vec<&[f64]> = ends.events[0].records.of(0).chunks(3).collect();
        assert_eq!(records.len(), 2, "{method}");
        for (record, time) in records.iter().zip([FRAC_PI_2, FRAC_PI_2 + PI]) {
            assert_near(record[0], time, 1e-9);
            assert_near(record[2], -1.0, 1e-9);
        }
        assert_near(ends.measures[0][0], 4.0 + UNTIL.sin(), 1e-9);
        assert_near(ends.measures[1][0], 4f64.cos().abs(), 1e-9);
        let path: Vec<&[f64]> = ends.paths.of(0).chunks(3).collect();
        assert_eq!(
            path.iter().map(|row| row[0]).collect::<Vec<_>>(),
            [0.0, 1.0, 2.0, 3.0, 4.0, 5.0],
            "{method}"
        );
        for row in path {
            assert_near(row[1], row[0].cos().abs(), 1e-9);
        }
    }
}

#[test]
fn results_do_not_depend_on_where_dispatches_end() {
    for problem in [eventful("tsit5", None), eventful("gauss4", Some(0.3)), oscillator("rk4", Some(0.03))] {
        let mut paused = Run::new(&problem);
        let mut pauses = 0;
        while !paused.advance(3).status.has_ended() {
            pauses += 1;
        }
        assert!(pauses >= 5);
        let inputs = problem.inputs(vec![0]);
        let bits = |run: Run| problem.fingerprint(&inputs, &run.finish(), 0);
        assert_eq!(bits(paused), bits(Run::new(&problem)));
    }
}

#[test]
fn a_snapshot_holds_all_that_decides_the_next_step() {
    let mut problem = eventful("tsit5", None);
    // A steep wall makes the controller reject steps.
    let g = problem.graph.clone();
    let mut system = problem.ode.system().clone();
    system.add_potential(&g, g.power(g.scale(1.0 / 0.9, position(&problem)), 40));
    problem.ode = Ode::new(system, vec![g.number(0.5), g.number(1.0)]);
    problem.solver.stepping = Stepping::Adaptive { rtol: 1e-6, atol: 1e-8, max_dt: None };
    let schedule = Scheduler::new(&problem).uniform().unwrap();
    let mut reference = Reference::new(&problem, Precision::F64);
    let mut run = Run::new(&problem);
    let mut before = run.advance(1);
    while !before.status.has_ended() {
        let after = run.advance(1);
        reference.take_up(&[], &schedule, Some(&before));
        reference.attempt(f64::INFINITY, None);
        let expected = &reference.now;
        let counts =
            |s: &Snapshot| (s.status, s.steps, s.rejected, s.was_rejected, s.saved, s.events[0].count);
        assert_eq!(counts(&after), counts(expected));
        // A small error estimate is a difference of large terms, so the next step's size has few digits.
        assert_near(after.proposal, expected.proposal, 1e-3 * expected.proposal);
        assert_near(after.elapsed, expected.elapsed, 1e-11);
        let values = |s: &Snapshot| [&s.state[..], &s.measures[..1]].concat();
        for (found, expected) in values(&after).into_iter().zip(values(expected)) {
            assert_near(found, expected, 1e-10);
        }
        before = after;
    }
    assert!(before.rejected > 0 && before.events[0].count > 0);
}

#[test]
fn a_constant_outside_the_precision_is_refused() {
    let mut problem = oscillator("rk4", Some(0.1));
    let huge = problem.graph.scale(1e60, position(&problem));
    problem.measures.push(Measure::new("huge".to_owned(), Reduction::End, huge));
    assert!(lower(&problem, Precision::F64).is_ok());
    let error = lower(&problem, Precision::F32).err().unwrap().to_string();
    assert!(error.contains("1e60") && error.contains("f32"), "{error}");
}
