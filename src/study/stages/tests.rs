use super::*;
use crate::document::{Literal, Origin, Override};
use crate::expr::{Expr, Graph};
use crate::problem::{Reduction, Role, Stepping, Trigger};
use crate::report::PlotKind;
use crate::study::{GivenColumns, Rows, Study};

const SPRING: &str = r#"
[system]
coordinates = ["x"]
lagrangian = "m*x'^2/2 - k*x^2/2"
[parameters]
m = 2
k = "4*m"
[initial]
x = 1
[solver]
until = 10
"#;

/// The spring with these `--set` flags.
fn spring(settings: &[&str]) -> Document {
    let overrides: Vec<Override> = settings.iter().map(|text| Override::Set(text.to_string())).collect();
    Document::open(&Origin::Text(SPRING.to_owned()), &overrides).unwrap()
}

fn declarations(settings: &[&str]) -> Declarations {
    let mut document = spring(settings);
    Declarations::read(&document.root, None, &mut document.files).unwrap()
}

fn inputs(declarations: &Declarations) -> Inputs<'_> {
    Inputs::read(declarations, &mut Default::default()).unwrap()
}

fn reading(settings: &[&str]) -> Reading {
    read(&mut spring(settings), None).unwrap()
}

#[track_caller]
fn assert_refused(settings: &[&str], words: &str) {
    let said = read(&mut spring(settings), None).err().expect("an error").to_string();
    assert!(said.contains(words), "{said}");
}

/// An expression's value at the start of a trajectory.
fn at_start(problem: &Problem, index: u64, e: Expr) -> f64 {
    let point = problem.at_start(index);
    problem.graph.values_at(&[e], |symbol| point[&symbol])[0]
}

#[test]
fn declarations_lay_out_the_state() {
    let declared = declarations(&[
        "system.coordinates=['q[1..m]']",
        "system.rates.heat=1",
        "controller={ period = 0.1, law = { q2 = 1 } }",
    ]);
    let names = &declared.symbols.state_names;
    assert_eq!(names.components, ["q1", "q2", "q1_dot", "q2_dot", "heat", "q2_demand"]);
    assert_eq!(
        ["q2'", "q2dot", "q2_dot", "q3"].map(|name| names.position(name)),
        [Some(3), Some(3), Some(3), None]
    );
    assert_eq!(declared.sizes, ["m"]);
}

#[test]
fn a_name_is_declared_once_and_can_be_typed() {
    assert_refused(&["define.m=1"], "`m` is declared twice: here, and as parameters.m on line 6");
    assert_refused(&["define.pi=3"], "define.pi: `pi` is reserved");
    assert_refused(&["define.x=1", "ensemble.table=unread.csv"], "`x` is declared twice");
    assert_refused(&["sovler.dt=1"], "unknown key `sovler`: did you mean `solver`?");
}

#[test]
fn inputs_are_fixed_or_follow_from_the_axes() {
    let declared = declarations(&["parameters.m={ from = 1, to = 3, points = 3 }", "initial.x'=k + x"]);
    let ensemble = inputs(&declared).ensemble;
    let graph: &Graph = &declared.symbols.graph;
    let names: Vec<&str> = ensemble.varied.iter().map(|input| input.name.as_str()).collect();
    assert_eq!(names, ["m", "k", "x_dot_start"]);
    assert_eq!(ensemble.inputs(graph, vec![0, 2]).columns, [[1.0, 3.0], [4.0, 12.0], [5.0, 13.0]]);
    assert_eq!(graph.value(ensemble.fixed[&declared.symbols.starts[0]]), Some(1.0));
}

#[test]
fn a_margin_passes_through_measures_that_are_conditions() {
    let declared = declarations(&[
        "measure={ bad = 'high > 0.5 or far', high = 'peak > 2*m', far = 'x < -1', peak = { max = 'x' } }",
        "define.when=bad and steps > -100",
    ]);
    let inputs = inputs(&declared);
    let dynamics = Dynamics::read(&inputs).unwrap();
    let observers = Observers::read(&dynamics).unwrap();
    let problem = &observers.problem;
    let condition = observers.condition_on_results(&declared.root.section("define").unwrap()[0]).unwrap();

    let inputs = problem.inputs(vec![0; 4]);
    let mut ends = crate::problem::Ends::blank(problem, 4);
    ends.steps = vec![0.0; 4];
    ends.state[0] = vec![0.0, 0.0, -3.0, 0.0];
    ends.measures[2] = vec![0.0, 0.0, 1.0, 0.0];
    ends.measures[3] = vec![3.5, 7.0, 1.0, f64::NAN];
    problem.postprocess(&inputs, &mut ends);
    let mut margin = problem.with_conditions_written_out(&condition);
    margin.expr = crate::problem::margin_of(&problem.graph, margin.expr);
    let margins = problem.evaluate_formula(&margin, &inputs, &ends);
    assert_eq!(problem.evaluate_formula(&condition, &inputs, &ends)[..3], [0.0, 1.0, 1.0]);
    assert_eq!(margins[..3], [-0.5, 3.0, 2.0]);
    assert!(margins[3].is_nan());
}

#[test]
fn circles_are_named() {
    assert_refused(&["parameters.m=k"], "these values depend on each other in a circle: m, k");
    assert_refused(&["define={ a = 'b', b = 'a + 1' }"], "the definitions go in a circle: a needs b needs a");
}

#[test]
fn a_definition_means_only_what_its_stage_knows() {
    let declared = declarations(&["define.total=energy()", "measure.e=total"]);
    let item = &declared.root.section("measure").unwrap()[0];
    let inputs = inputs(&declared);
    let too_early = inputs.scope().number(item).unwrap_err().to_string();
    assert!(too_early.contains("define.total: `energy()` follows from the whole Lagrangian"), "{too_early}");
    let dynamics = Dynamics::read(&inputs).unwrap();
    assert_eq!(at_start(&dynamics.problem, 0, dynamics.scope().number(item).unwrap()), 8.0 / 2.0);
}

#[test]
fn dynamics_find_the_velocity_that_an_energy_gives() {
    let declared = declarations(&["initial.x'={ energy = 13, root = 'smaller' }"]);
    let inputs = inputs(&declared);
    let Dynamics { problem, .. } = Dynamics::read(&inputs).unwrap();
    assert_eq!(at_start(&problem, 0, problem.ode.starts()[1]), -3.0);
    assert!(matches!(problem.solver.stepping, Stepping::Adaptive { rtol: 1e-6, max_dt: None, .. }));
    assert_eq!(problem.why_infeasible(0), None);
    let unreachable = reading(&["initial.x'={ energy = 1 }"]).problem;
    assert_eq!(unreachable.why_infeasible(0).unwrap(), "no `x'` gives the energy 1.0");
}

#[test]
fn a_negative_mass_is_an_error_if_fixed_and_infeasible_if_varied() {
    let particle = "system.particles=[{ mass = 'm - 3', position = ['x'] }]";
    assert_refused(&[particle], "system.particles[1].mass: a mass cannot be negative, but this is -1");
    let problem = reading(&[particle, "parameters.m={ values = [2, 4] }"]).problem;
    assert_eq!(problem.feasible(&problem.inputs(vec![0, 1])), [false, true]);
}

#[test]
fn a_sampled_controller_starts_with_its_first_sample_and_is_the_last_event() {
    let Reading { problem, .. } = reading(&[
        "controller={ kind = 'pd+gravity', target = { x = 3 }, kp = 10, kd = 1, period = 0.5, limit = 25 }",
        "controller.model.m=1",
        "events.back.crossing=x",
        "measure={ asked = 'demand(x)', given = 'torque(x)' }",
    ]);
    let roles: Vec<Role> = problem.events.iter().map(|event| event.role).collect();
    assert_eq!(roles, [Role::User, Role::Controller]);
    assert!(
        matches!(problem.events[1].trigger, Trigger::Every(period) if at_start(&problem, 0, period) == 0.5)
    );
    // The controller believes that k = 4*m is 4, where it is 8.
    assert_eq!(at_start(&problem, 0, problem.measures[0].expr), 10.0 * (3.0 - 1.0) + 4.0);
    let limited =
        reading(&["controller={ law = { x = 30 }, limit = 25 }", "measure.given=torque(x)"]).problem;
    assert_eq!(at_start(&limited, 0, limited.measures[0].expr), 25.0);
}

#[test]
fn observers_add_measures_to_the_problem_and_not_to_the_bare_one() {
    let Reading { problem, bare, .. } =
        reading(&["measure={ size = { rms = '3*x' }, push = \"x''\" }", "chaos.twin={ x = 0.25 }"]);
    let names: Vec<&str> = problem.measures.iter().map(|measure| measure.name.as_str()).collect();
    assert_eq!(names, ["size", "push", "separation", "energy_drift"]);
    assert_eq!(problem.measures[0].reduction, Reduction::Rms);
    let values: Vec<f64> =
        problem.measures.iter().map(|measure| at_start(&problem, 0, measure.expr)).collect();
    assert_eq!(values, [9.0, -4.0, 0.25, 0.0]);
    assert_eq!((problem.ode.layout().len(), bare.ode.layout().len(), bare.measures.len()), (4, 2, 0));
}

#[test]
fn the_report_names_columns_of_the_finished_problem() {
    let histogram = |column: &str| format!("plot=[{{ kind = 'histogram', x = '{column}' }}]");
    let Reading { report, .. } = reading(&["chaos.lyapunov=1", &histogram("lyapunov_1")]);
    assert!(
        matches!(&report.plots[0].panels[0].kind, PlotKind::Histogram { x: (name, _), bins: 60 } if name == "lyapunov_1")
    );
    assert_refused(
        &[&histogram("x_dt")],
        "plot[1].x: there is no numeric column `x_dt`: did you mean `x_dot`?",
    );
}

#[test]
fn a_parameter_that_only_a_plot_uses_is_used() {
    let fixed_stiffness = "system.lagrangian=m*x'^2 - x^2";
    let warnings = reading(&[fixed_stiffness]).warnings;
    assert!(matches!(&warnings[..], [only] if only.starts_with("study:7:1: the parameter `k` is not used")));
    assert!(reading(&[fixed_stiffness, "plot={ kind = 'path', y = 'k*x' }"]).warnings.is_empty());
}

#[test]
fn a_built_study_is_the_written_one_and_its_mistakes_name_their_keys() {
    let built = |settings: &[&str]| {
        let sections: Literal = spring(settings).root.to_literal();
        Study::read(&Origin::Built(sections), &[], GivenColumns::default())
    };
    let written = Study::read(&Origin::Text(SPRING.to_owned()), &[], GivenColumns::default()).unwrap();
    assert_eq!(built(&[]).unwrap().recipe.study, written.recipe.study);
    let said = built(&["measure.e=1 + kk"]).err().unwrap().to_string();
    assert_eq!(said, "measure.e: unknown name `kk`: did you mean `k`?\n    1 + kk\n        ^^");
    let said = built(&["define.m=1"]).err().unwrap().to_string();
    assert_eq!(said, "define.m: `m` is declared twice: here, and as parameters.m");
}

#[test]
fn given_columns_replace_inputs_and_can_be_swapped() {
    let base = Study::read(&Origin::Text(SPRING.to_owned()), &[], GivenColumns::default()).unwrap();
    let table = |masses: Vec<f64>| vec![("x'".to_owned(), vec![7.0]), ("m".to_owned(), masses)];
    let first = base.changed(&[], GivenColumns { marked: Vec::new(), table: table(vec![1.0, 2.0]) }).unwrap();
    let second =
        first.with_rows(&base, Rows { columns: table(vec![5.0, 6.0, 9.0]), signals: Vec::new() }).unwrap();
    let copy = Study::unpack(&second.pack()).unwrap();
    let stored = Study::read(&Origin::Recipe(second.whole_recipe()), &[], GivenColumns::default()).unwrap();
    for study in [second, copy, stored] {
        assert_eq!(study.problem.ensemble.trajectories(), 3);
        assert_eq!(study.problem.inputs(vec![2]).row(0), [9.0, 36.0, 7.0]);
    }
}

#[test]
fn stating_a_default_or_a_plot_is_no_change() {
    let recipe = |settings: &[&str]| {
        let study = spring(settings).root.to_literal().to_json();
        crate::document::Recipe { name: String::new(), study, files: Default::default() }
    };
    let energy = "initial.x'={ energy = 5 }";
    let plain = recipe(&[energy]);
    let stated = [
        energy,
        "initial.x'.root=larger",
        "solver.method=tsit5",
        "solver.precision=f32",
        "ensemble.seed=0",
        "plot.kind=map",
    ];
    assert_eq!(plain.changes(&recipe(&stated)), [""; 0]);
    assert_eq!(
        plain.changes(&recipe(&[energy, "solver.method=rk4"])),
        ["solver.method was \"tsit5\", and is \"rk4\""]
    );
    let reordered = recipe(&[energy, "parameters={ k = '4*m', m = 2 }"]);
    assert_eq!(plain.changes(&reordered), ["parameters is in another order"]);
}
