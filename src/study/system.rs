//! `[system]`: every part adds to one Lagrangian or to one set of generalized forces.

use super::arm::{self, Assembly, Robot};
use super::bodies::{self, Loader};
use super::document::Item;
use super::findings::Findings;
use super::names::Names;
use super::{constraints, controller};
use crate::error::Result;
use crate::expr::{Expr, ExprMap, Graph, normalize};
use crate::mechanics::{Space, System};

const KEYS: [&str; 14] = [
    "use",
    "coordinates",
    "lagrangian",
    "kinetic",
    "potential",
    "gravity",
    "particles",
    "bodies",
    "constraints",
    "forces",
    "dissipation",
    "rates",
    "urdf",
    "joints",
];
const EARTH: [f64; 3] = [0.0, 0.0, -9.81];
/// WGSL allows a function 255 parameters, and one takes the state and its slopes.
const MOST_COMPONENTS: usize = 120;

pub fn table(document: &Item) -> Result<&Item> {
    document.require("system", "[system]")?.allow(&[&KEYS[..], &arm::MODIFIERS].concat())
}

/// Names, each with the entry that declares it.
type Declared<'i> = Vec<(String, &'i Item)>;

/// The coordinates and the first-order states.
pub fn declare<'i>(document: &'i Item, robot: Option<&'i Robot>) -> Result<[Declared<'i>; 2]> {
    let (table, mut coordinates) = (table(document)?, robot.map(Robot::coordinates).unwrap_or_default());
    for item in table.list("coordinates") {
        coordinates.push((normalize(item.text()?.trim()), item));
    }
    for body in table.list("bodies") {
        coordinates.extend(bodies::quaternion_names(body)?);
    }
    let mut first_order: Declared =
        table.section("rates")?.iter().map(|item| (item.name.clone(), item)).collect();
    first_order
        .extend(document.get("controller").map(controller::held_states).transpose()?.unwrap_or_default());
    match 2 * coordinates.len() + first_order.len() {
        0 if robot.is_some() => Err(table.error("the arm has no joint that is free to move")),
        0 => Err(table.error("expected `coordinates`, as in coordinates = [\"x\"], or first-order `rates`")),
        n if n > MOST_COMPONENTS => {
            Err(table.error(format!("the state has {n} components; the most is {MOST_COMPONENTS}")))
        }
        _ => Ok([coordinates, first_order]),
    }
}

pub fn read(
    names: &mut Names,
    document: &Item,
    robot: Option<&Robot>,
    findings: &mut Findings,
) -> Result<System> {
    let (g, table) = (names.graph, table(document)?);
    let (mut system, gravity) =
        (System::empty(g, names.state.clone()), gravity(names, table, robot.is_some())?);
    let mut arm = robot
        .map(|robot| Assembly::new(robot, names, table, Space(g).padded(&gravity), findings))
        .transpose()?;
    if let Some(arm) = &arm {
        names.frames.extend(arm.frames(names));
        findings.skeleton = arm.skeleton(names);
        system.forces[..arm.forces.len()].copy_from_slice(&arm.forces);
    }
    let placed = bodies::place(names, table)?;
    if let (Some(_), Some(kinetic)) = (table.get("lagrangian"), table.get("kinetic")) {
        return Err(kinetic.error(
            "give `lagrangian` or `kinetic`, not both: a Lagrangian already holds the kinetic energy",
        ));
    }
    type Addition = fn(&mut System, &Graph, Expr);
    let parts: [(&str, Addition); 4] = [
        ("lagrangian", System::add_lagrangian),
        ("kinetic", System::add_kinetic),
        ("potential", System::add_potential),
        ("dissipation", System::add_dissipation),
    ];
    for (item, add) in parts.into_iter().filter_map(|(key, add)| Some((table.get(key)?, add))) {
        if names.state.coordinates.is_empty() {
            return Err(item.error("this needs `coordinates`"));
        }
        add(&mut system, g, names.number(item)?);
    }
    let (stated, items): (Vec<_>, Vec<_>) = constraints::read(names, table)?.into_iter().unzip();
    (names.stated_constraints, system.constraints) = (stated.len(), stated);
    let mut loader = Loader { names, gravity, system: &mut system, arm: arm.as_mut(), findings };
    table.list("particles").iter().try_for_each(|item| loader.add_particle(item))?;
    placed.into_iter().try_for_each(|body| loader.add_body(body))?;
    for (k, item) in names.by_component(table.section("forces")?)? {
        let force =
            system.forces.get_mut(k).ok_or_else(|| item.error("a generalized force acts on a coordinate"))?;
        *force = g.add(*force, names.number(item)?);
    }
    for (rate, item) in system.rates.iter_mut().zip(table.section("rates")?) {
        *rate = names.number(item)?;
    }
    if let Some(arm) = arm {
        system.add_arm(g, arm.tree);
    }

    if !items.is_empty() {
        let point = typical_start(names);
        constraints::check_independent(names, &system, &items, &point)?;
        system.regularize(g, &point);
    }
    let joints = robot.map_or(0, |robot| robot.coordinates().len());
    check_inertia(names, (&declare(document, robot)?[0], joints), &system, findings)?;
    Ok(system)
}

fn gravity(names: &Names, table: &Item, has_arm: bool) -> Result<Vec<Expr>> {
    let Some(item) = table.get("gravity") else {
        return Ok(EARTH.iter().filter(|_| has_arm).map(|&part| names.graph.number(part)).collect());
    };
    if !has_arm && table.list("particles").is_empty() && table.list("bodies").is_empty() {
        return Err(item.error(
            "gravity acts on `particles` and `bodies`, and there are none; put its energy in `potential`",
        ));
    }
    let components = names.state.components().into_iter().collect();
    match bodies::vector(item, |c| names.free_of(c, &components))? {
        short if has_arm && short.len() < 3 => Err(item.expected("3 components, since an arm is in space")),
        gravity => Ok(gravity),
    }
}

fn typical_start(names: &Names) -> ExprMap<f64> {
    let mut point = names.ensemble.typical(names.graph);
    let starts: Vec<f64> =
        names.starts.iter().map(|s| if point[s].is_finite() { point[s] } else { 0.0 }).collect();
    point.extend(names.state.components().into_iter().zip(starts).chain([(names.state.time, 0.0)]));
    point
}

/// The first `joints` coordinates are an arm's.
fn check_inertia(
    names: &Names,
    (coordinates, joints): (&Declared, usize),
    system: &System,
    findings: &mut Findings,
) -> Result<()> {
    let (g, folded) = (names.graph, system.with(names.graph, &names.ensemble.fixed));
    let mass = folded.equations(g).mass;
    let idle: Vec<_> =
        (0..joints).filter(|&k| folded.vanishes(g, mass[k][k])).map(|k| &coordinates[k]).collect();
    if let Some((name, item)) = idle.first() {
        let locks = idle.iter().map(|(name, _)| format!("{name} = 0")).collect::<Vec<_>>().join(", ");
        let remedy =
            format!("give its link a mass and an inertia, or hold it with lock = {{ {locks} }} in [system]");
        return Err(item.error(format!("`{name}` moves no mass, so it has no acceleration: {remedy}")));
    }
    for (k, (name, item)) in coordinates.iter().enumerate().skip(joints) {
        if folded.vanishes(g, mass[k][k]) && mass[k].iter().all(|&entry| folded.vanishes(g, entry)) {
            let why = format!(
                "`{name}` has no inertia, and so no acceleration: the kinetic energy needs a term in {name}'^2"
            );
            return Err(item.error(why));
        }
        // A Lagrangian may have either sign, so this may be meant.
        if g.range(mass[k][k])[1] < 0.0 {
            findings.warnings.push(item.describe(&format!("`{name}` has a negative mass or inertia")));
        }
    }
    Ok(())
}
