//! `[system]`: every part adds to one Lagrangian or to one set of generalized forces.

mod arm;
mod bodies;
mod constraints;
mod energies;
mod equations;
mod formulation;
mod hamiltonian;
mod inequalities;
mod inertia;
mod masses;
mod redundancy;

pub use arm::Robot;
pub use bodies::quaternion_starts;
pub use constraints::constraint_name;
pub use formulation::refuse_mixtures;
pub use hamiltonian::canonical_pairs;
pub use redundancy::check_derivatives;

use crate::document::Item;
use crate::error::{Error, Result};
use crate::expr::{Expr, Graph, normalize};
use crate::mechanics::{Space, System};
use crate::problem::Requirement;
use crate::report::Landmark;
use crate::study::defaults;
use crate::study::scope::{Declared, Frames, Scope};
use arm::Assembly;
use masses::Masses;

const KEYS: &[&str] = &[
    "use",
    "coordinates",
    "modes",
    "lagrangian",
    "hamiltonian",
    "momenta",
    "equations",
    "kinetic",
    "potential",
    "gravity",
    "particles",
    "bodies",
    "constraints",
    "project_starts",
    "forces",
    "dissipation",
    "temperature",
    "rates",
    "map",
    "urdf",
    "joints",
];

/// The factors of a full mass matrix are straight-line code, whose length is the cube of its size.
const MAX_COUPLED: usize = 100;
/// With no more coordinates than this, a system may have any coupling.
const MAX_UNEXAMINED: usize = 60;

type AddTerm = fn(&mut System, &Graph, Expr);

/// The keys that hold one expression each.
const TERMS: [(&str, AddTerm); 4] = [
    ("lagrangian", System::add_lagrangian),
    ("kinetic", System::add_kinetic),
    ("potential", System::add_potential),
    ("dissipation", System::add_dissipation),
];

pub fn table(root: &Item) -> Result<&Item> {
    root.require("system", "[system]")?.allow(&[KEYS, &arm::MODIFIERS].concat())
}

/// An arm's free joints, then `coordinates`, then the bodies' quaternions. A Hamiltonian's are first-order states.
pub fn coordinates(table: &Item, robot: Option<&Robot>) -> Result<Vec<Declared>> {
    if table.get("hamiltonian").is_some() {
        return Ok(Vec::new());
    }
    let mut coordinates = robot.map(Robot::coordinates).unwrap_or_default();
    for item in table.list("coordinates") {
        coordinates.push(Declared::new(normalize(item.text()?.trim()), item));
    }
    for body in table.list("bodies") {
        coordinates.extend(bodies::quaternion_names(body)?);
    }
    Ok(coordinates)
}

/// The entries of `rates`, or those of `map`.
pub fn first_order_entries(table: &Item) -> Result<&[Item]> {
    table.section(if table.get("map").is_some() { "map" } else { "rates" })
}

/// A Hamiltonian's coordinates and momenta, and then the entries of `rates` or `map`.
pub fn first_order_states(table: &Item) -> Result<Vec<Declared>> {
    let mut states = hamiltonian::states(table)?;
    states.extend(first_order_entries(table)?.iter().map(|item| Declared::new(item.name.clone(), item)));
    Ok(states)
}

pub fn user_modes(table: &Item) -> Result<Vec<Declared>> {
    if let Some(item) = table.get("modes").filter(|item| item.is_table()) {
        return Err(item.expected("names, as in modes = [\"stance\"]; their starting values go in [initial]"));
    }
    table.list("modes").iter().map(|item| Ok(Declared::new(normalize(item.text()?.trim()), item))).collect()
}

/// What `[system]` describes.
pub struct Mechanism {
    pub system: System,
    /// How many of the system's constraints the study states. Those of quaternions come after.
    pub stated_constraints: usize,
    pub frames: Frames,
    pub skeleton: Vec<Landmark>,
    /// That no varied mass or the like is negative.
    pub requirements: Vec<Requirement>,
    pub warnings: Vec<String>,
}

pub fn read(scope: Scope, table: &Item, robot: Option<&Robot>) -> Result<Mechanism> {
    let system = if let Some(item) = table.get("hamiltonian") {
        hamiltonian::read(scope, table, item)?
    } else if let Some(item) = table.get("equations") {
        equations::read(scope, table, item)?
    } else {
        return energies::offering(scope, table, |scope, table| {
            read_with(scope, table, robot, &|_, term| term)
        });
    };
    Ok(Mechanism {
        system,
        stated_constraints: 0,
        frames: Frames::new(),
        skeleton: Vec::new(),
        requirements: Vec::new(),
        warnings: Vec::new(),
    })
}

/// The same with other energies: `change` gets the key and the expression of `potential`, `lagrangian` and their like.
pub fn read_with(
    scope: Scope,
    table: &Item,
    robot: Option<&Robot>,
    change: &dyn Fn(&str, Expr) -> Expr,
) -> Result<Mechanism> {
    let g = scope.graph;
    let mut system = System::empty(g, scope.state.clone());
    let gravity = gravity(scope, table, robot.is_some())?;

    // Links and bodies are placed first, so that all other expressions can name them.
    let mut arm = None;
    let mut frames = Frames::new();
    let mut skeleton = Vec::new();
    if let Some(robot) = robot {
        let assembly = Assembly::read(scope, table, robot, Space(g).padded(&gravity))?;
        frames = assembly.frames(g);
        skeleton = assembly.skeleton(g);
        system.forces[..assembly.forces.len()].copy_from_slice(&assembly.forces);
        arm = Some(assembly);
    }
    let (bodies, frames) = bodies::place(scope, table, frames)?;
    let scope = scope.with_frames(&frames);

    add_terms(scope, table, &mut system, change)?;
    let stated = constraints::read(scope, table)?;
    let (constraints, constraint_items): (Vec<_>, Vec<_>) = stated.equations.into_iter().unzip();
    system.inequalities = stated.inequalities;
    system.constraints = constraints;
    let masses = Masses::add(scope, table, bodies, &gravity, &mut system, arm.as_mut())?;
    skeleton.extend(masses.landmarks);
    add_forces_and_rates(scope, table, &mut system)?;

    let mut requirements = stated.requirements;
    let mut warnings = Vec::new();
    if let Some(arm) = arm {
        system.add_arm(g, arm.tree);
        system.inequalities.extend(arm.limits);
        constraints::check_contact_count(table.get("joint_limits").unwrap_or(table), &system.inequalities)?;
        requirements.extend(arm.requirements);
        warnings = arm.warnings;
    }
    requirements.extend(masses.requirements);
    warnings.extend(masses.warnings);

    check_coupling(g, table, &system)?;
    if !constraint_items.is_empty() {
        redundancy::examine(scope, &mut system, &constraint_items, !frames.is_empty())?;
    }
    warnings.extend(check_inertia(scope, &system, robot.map_or(0, Robot::free_joints))?);
    Ok(Mechanism {
        system,
        stated_constraints: constraint_items.len(),
        frames,
        skeleton,
        requirements,
        warnings,
    })
}

/// Its components, or none if there is no gravity.
fn gravity(scope: Scope, table: &Item, has_arm: bool) -> Result<Vec<Expr>> {
    let Some(item) = table.get("gravity") else {
        return Ok(if has_arm {
            defaults::ARM_GRAVITY.map(|part| scope.graph.number(part)).into()
        } else {
            Vec::new()
        });
    };
    if !has_arm && table.list("particles").is_empty() && table.list("bodies").is_empty() {
        let why =
            "gravity acts on `particles` and `bodies`, and there are none; put its energy in `potential`";
        return Err(item.error(why));
    }
    let gravity = bodies::vector(item, |component| scope.prescribed(component))?;
    if has_arm && gravity.len() < 3 {
        return Err(item.expected("3 components, since an arm is in space"));
    }
    Ok(gravity)
}

fn add_terms(
    scope: Scope,
    table: &Item,
    system: &mut System,
    change: &dyn Fn(&str, Expr) -> Expr,
) -> Result<()> {
    if let (Some(_), Some(kinetic)) = (table.get("lagrangian"), table.get("kinetic")) {
        let why = "give `lagrangian` or `kinetic`, not both: a Lagrangian already holds the kinetic energy";
        return Err(kinetic.error(why));
    }
    for (key, add) in TERMS {
        let Some(item) = table.get(key) else { continue };
        if scope.state.coordinates.is_empty() {
            return Err(item.error("this needs `coordinates`"));
        }
        add(system, scope.graph, change(key, scope.number(item)?));
    }
    Ok(())
}

fn add_forces_and_rates(scope: Scope, table: &Item, system: &mut System) -> Result<()> {
    for (k, item) in scope.state_names().by_component(table.section("forces")?)? {
        if k >= system.generalized_coordinates().len() {
            return Err(item.error("a generalized force acts on a coordinate"));
        }
        system.add_force(scope.graph, k, scope.load(item)?);
    }
    let canonical = 2 * scope.state_names().canonical_pairs;
    for (rate, item) in system.rates[canonical..].iter_mut().zip(first_order_entries(table)?) {
        *rate = scope.load(item)?;
    }
    Ok(())
}

fn check_coupling(g: &Graph, table: &Item, system: &System) -> Result<()> {
    if system.state.coordinates.len() > MAX_UNEXAMINED && system.is_more_coupled_than(g, MAX_COUPLED) {
        return Err(too_coupled(table, "the kinetic energy and the constraints"));
    }
    Ok(())
}

fn too_coupled(item: &Item, cause: &str) -> Error {
    item.error(format!(
        "{cause} couple too many coordinates: solving for the accelerations may take as much work as for \
         {MAX_COUPLED} that are all coupled; list neighbours next to each other, or use Cartesian coordinates"
    ))
}

/// Refuses a coordinate that has no inertia, and warns of one whose inertia is negative. The first `joints`
/// coordinates are an arm's.
fn check_inertia(scope: Scope, system: &System, joints: usize) -> Result<Vec<String>> {
    let g = scope.graph;
    let coordinates = &scope.state_names().coordinates;
    let folded = system.with(g, &scope.ensemble.fixed);
    let mass = folded.equations(g).mass;
    let massless: Vec<&Declared> =
        (0..joints).filter(|&k| folded.vanishes(g, mass[k][k])).map(|k| &coordinates[k]).collect();
    if let Some(Declared { name, item }) = massless.first() {
        let locks = massless.iter().map(|joint| format!("{} = 0", joint.name)).collect::<Vec<_>>().join(", ");
        let remedy =
            format!("give its link a mass and an inertia, or hold it with lock = {{ {locks} }} in [system]");
        return Err(item.error(format!("`{name}` moves no mass, so it has no acceleration: {remedy}")));
    }
    let mut warnings = Vec::new();
    for (k, Declared { name, item }) in coordinates.iter().enumerate().skip(joints) {
        if folded.vanishes(g, mass[k][k]) && mass[k].iter().all(|&entry| folded.vanishes(g, entry)) {
            return Err(item.error(format!(
                "`{name}` has no inertia, and so no acceleration: the kinetic energy needs a term in {name}'^2"
            )));
        }
        // A Lagrangian may have either sign, so this may be meant.
        if g.range(mass[k][k])[1] < 0.0 {
            warnings.push(item.describe(&format!("`{name}` has a negative mass or inertia")));
        }
    }
    Ok(warnings)
}
