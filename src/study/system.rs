//! `[system]`: every part adds to one Lagrangian or to one set of generalized forces.

use super::bodies::{self, Loader};
use super::constraints;
use super::document::Item;
use super::findings::Findings;
use super::names::Names;
use crate::error::Result;
use crate::expr::{Expr, ExprMap, Graph, normalize};
use crate::mechanics::{Equations, System};

pub const KEYS: [&str; 12] = [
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
];
/// WGSL allows a function 255 parameters, and one takes the state and its slopes.
const MOST_COMPONENTS: usize = 120;

pub fn coordinates(table: &Item) -> Result<Vec<(String, &Item)>> {
    let listed = table.list("coordinates").iter().map(|item| Ok((normalize(item.text()?.trim()), item)));
    let mut coordinates = listed.collect::<Result<Vec<_>>>()?;
    for body in table.list("bodies") {
        coordinates.extend(bodies::quaternion_names(body)?);
    }
    match 2 * coordinates.len() + table.section("rates")?.len() {
        0 => Err(table.error("expected `coordinates`, as in coordinates = [\"x\"], or first-order `rates`")),
        n if n > MOST_COMPONENTS => {
            Err(table.error(format!("the state has {n} components; the most is {MOST_COMPONENTS}")))
        }
        _ => Ok(coordinates),
    }
}

pub fn read(names: &mut Names, table: &Item, findings: &mut Findings) -> Result<System> {
    let (g, placed) = (names.graph, bodies::place(names, table)?);
    let mut system = System::empty(g, names.state.clone());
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
    let mut loader = Loader { names, gravity: gravity(names, table)?, system: &mut system, findings };
    table.list("particles").iter().try_for_each(|item| loader.add_particle(item))?;
    placed.into_iter().try_for_each(|body| loader.add_body(body))?;
    for (k, item) in names.by_component(table.section("forces")?)? {
        let force =
            system.forces.get_mut(k).ok_or_else(|| item.error("a generalized force acts on a coordinate"))?;
        *force = g.add(*force, names.number(item)?);
    }
    system.rates = table.section("rates")?.iter().map(|item| names.number(item)).collect::<Result<_>>()?;

    if !items.is_empty() {
        let point = typical_start(names);
        constraints::check_independent(names, &system, &items, &point)?;
        system.regularize(g, &point);
    }
    check_inertia(names, table, &system, findings)?;
    Ok(system)
}

fn gravity(names: &Names, table: &Item) -> Result<Vec<Expr>> {
    let Some(item) = table.get("gravity") else { return Ok(Vec::new()) };
    if table.list("particles").is_empty() && table.list("bodies").is_empty() {
        return Err(item.error(
            "gravity acts on `particles` and `bodies`, and there are none; put its energy in `potential`",
        ));
    }
    let components = names.state.components().into_iter().collect();
    bodies::vector(item, |c| names.free_of(c, &components))
}

fn typical_start(names: &Names) -> ExprMap<f64> {
    let mut point = names.ensemble.typical(names.graph);
    let starts: Vec<f64> =
        names.starts.iter().map(|s| if point[s].is_finite() { point[s] } else { 0.0 }).collect();
    point.extend(names.state.components().into_iter().zip(starts).chain([(names.state.time, 0.0)]));
    point
}

fn check_inertia(names: &Names, table: &Item, system: &System, findings: &mut Findings) -> Result<()> {
    let (g, folded) = (names.graph, system.with(names.graph, &names.ensemble.fixed));
    let mass = Equations::derive(g, &folded).mass;
    for (k, (name, item)) in coordinates(table)?.iter().enumerate() {
        if folded.vanishes(g, mass[k][k]) {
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
