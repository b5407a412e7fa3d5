//! `[system]`: every part adds to one Lagrangian or to one set of generalized forces.

use super::document::Item;
use super::names::Names;
use crate::error::Result;
use crate::expr::{Expr, Graph, Simplifier, normalize};
use crate::mechanics::{Particle, System};

pub const KEYS: [&str; 9] = [
    "coordinates",
    "lagrangian",
    "kinetic",
    "potential",
    "gravity",
    "particles",
    "forces",
    "dissipation",
    "rates",
];
/// WGSL allows a function 255 parameters, and one takes the state and its slopes.
const MOST_COMPONENTS: usize = 120;

pub fn coordinates(table: &Item) -> Result<Vec<(String, &Item)>> {
    let items = table.get("coordinates").map_or(&[][..], Item::one_or_many);
    match 2 * items.len() + table.section("rates")?.len() {
        0 => Err(table.error("expected `coordinates`, as in coordinates = [\"x\"], or first-order `rates`")),
        n if n > MOST_COMPONENTS => {
            Err(table.error(format!("the state has {n} components; the most is {MOST_COMPONENTS}")))
        }
        _ => items.iter().map(|item| Ok((normalize(item.text()?.trim()), item))).collect(),
    }
}

fn vector(item: &Item, component: impl Fn(&Item) -> Result<Expr>) -> Result<Vec<Expr>> {
    match item.array()? {
        items if (1..=3).contains(&items.len()) => items.iter().map(component).collect(),
        _ => Err(item.expected("1 to 3 components")),
    }
}

/// The system, and its particles' masses where those are constant.
pub fn read(names: &Names, table: &Item) -> Result<(System, Vec<Expr>)> {
    let g = names.graph;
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
    let masses = add_particles(names, table, &mut system)?;
    for (k, item) in names.by_component(table.section("forces")?)? {
        let force =
            system.forces.get_mut(k).ok_or_else(|| item.error("a generalized force acts on a coordinate"))?;
        *force = g.add(*force, names.number(item)?);
    }
    system.rates = table.section("rates")?.iter().map(|item| names.number(item)).collect::<Result<_>>()?;

    let folded = system.with(g, &names.ensemble.fixed);
    let mut simplifier = Simplifier::new(g, &system.state.moving());
    for (((name, item), &velocity), momentum) in
        coordinates(table)?.iter().zip(&system.state.velocities).zip(folded.momenta(g))
    {
        if g.is_zero(simplifier.economical(g.partial(momentum, velocity))) {
            return Err(item.error(format!("`{name}` has no inertia, and so no acceleration: the kinetic energy needs a term in {name}'^2")));
        }
    }
    Ok((system, masses))
}

fn add_particles(names: &Names, table: &Item, system: &mut System) -> Result<Vec<Expr>> {
    let g = names.graph;
    let velocities = names.state.velocities.iter().copied().collect();
    let particles = table.get("particles").map_or(&[][..], Item::one_or_many);
    let components = names.state.components().into_iter().collect();
    let gravity =
        table.get("gravity").map(|item| vector(item, |c| names.free_of(c, &components))).transpose()?;
    if let Some(item) = table.get("gravity").filter(|_| particles.is_empty()) {
        return Err(
            item.error("gravity acts on `particles`, and there are none; put its energy in `potential`")
        );
    }
    let mut masses = Vec::new();
    for item in particles {
        item.allow(&["mass", "position", "force"])?;
        let (mass_item, position_item) =
            (item.require("mass", "mass = 1")?, item.require("position", "position = [\"x\", \"y\"]")?);
        let mass = names.free_of(mass_item, &velocities)?;
        if let Some(negative) = g.value(names.ensemble.fold(g, mass)).filter(|&mass| mass < 0.0) {
            return Err(mass_item.error(format!("a mass cannot be negative, but this is {negative}")));
        }
        let position = vector(position_item, |c| names.free_of(c, &velocities))?;
        let force = item.get("force").map_or(Ok(Vec::new()), |force| vector(force, |c| names.number(c)))?;
        // Padding with zeros would silently turn a vertical axis into a horizontal one.
        for (what, other) in
            [("gravity", gravity.as_ref()), ("its force", Some(&force).filter(|force| !force.is_empty()))]
        {
            if let Some(other) = other.filter(|other| other.len() != position.len()) {
                return Err(position_item.error(format!(
                    "this has {} components, but {what} has {}",
                    position.len(),
                    other.len()
                )));
            }
        }
        system.add_particle(g, &Particle { mass, position, force }, gravity.as_deref().unwrap_or_default());
        masses.extend(Some(mass).filter(|&mass| g.dependents(&[mass], &names.state.moving()).is_empty()));
    }
    Ok(masses)
}
