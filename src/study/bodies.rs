//! `particles` and `bodies`.

use super::arm::Assembly;
use super::document::Item;
use super::findings::Findings;
use super::inertia;
use super::names::{Names, check_name};
use super::probes::Frame;
use crate::error::Result;
use crate::expr::{Expr, normalize};
use crate::mechanics::{Attitude, Constraint, Inertia, Particle, Quaternion, Space, System, Turn};
use crate::report::Landmark;

const ATTITUDES: [&str; 3] = ["angle", "rotation", "quaternion"];
const BODY_KEYS: [&str; 12] = [
    "name",
    "mass",
    "position",
    "inertia",
    "angle",
    "rotation",
    "quaternion",
    "start_rotation",
    "start_spin",
    "force",
    "torque",
    "body_torque",
];

pub fn vector(item: &Item, component: impl Fn(&Item) -> Result<Expr>) -> Result<Vec<Expr>> {
    match item.array()? {
        items if (1..=3).contains(&items.len()) => items.iter().map(component).collect(),
        _ => Err(item.expected("1 to 3 components")),
    }
}

/// The four coordinates that a body's `quaternion` declares, if it has one.
pub fn quaternion_names(body: &Item) -> Result<Vec<(String, &Item)>> {
    let Some(item) = body.get("quaternion") else { return Ok(Vec::new()) };
    let stem = member_name(item)?;
    let joint = if stem.ends_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    Ok((0..4).map(|k| (format!("{stem}{joint}{k}"), item)).collect())
}

/// A name, followed by the counters of the family that its body is in.
fn member_name(item: &Item) -> Result<String> {
    let name = normalize(item.text()?.trim());
    check_name(&name, item)?;
    Ok(crate::expr::indexed_name(&name, item.counters.iter().map(|&(_, value)| value)))
}

/// The position of a body's quaternion among the coordinates.
fn quaternion(names: &Names, body: &Item) -> Result<Option<usize>> {
    quaternion_names(body)?.first().map(|(name, item)| names.component(name, item)).transpose()
}

pub fn turns(item: &Item, angle: impl Fn(&Item) -> Result<Expr>) -> Result<Vec<Turn>> {
    let turn = |turn: &Item| match turn.array().unwrap_or_default() {
        [axis, size] => Ok((axis.choice(&[("x", 0), ("y", 1), ("z", 2)])?, angle(size)?)),
        _ => Err(turn.expected("an axis and an angle, as in [[\"z\", \"phi\"], [\"x\", \"theta\"]]")),
    };
    item.array()?.iter().map(turn).collect()
}

/// The starts that quaternions take from their bodies, by state component. `given` are those in `[initial]`.
pub fn starts<'i>(
    names: &Names,
    table: &'i Item,
    given: &[(usize, &Item)],
) -> Result<Vec<(usize, &'i Item, Expr)>> {
    let (g, n, mut starts) = (names.graph, names.state.coordinates.len(), Vec::new());
    for body in table.list("bodies") {
        let (rotation, spin) = (body.get("start_rotation"), body.get("start_spin"));
        let Some(first) = quaternion(names, body)? else {
            rotation.or(spin).map_or(Ok(()), |item| Err(item.error("this goes with `quaternion`")))?;
            continue;
        };
        let turns = rotation.map_or(Ok(Vec::new()), |item| turns(item, |angle| names.constant(angle)))?;
        let rates = spin.map_or(Ok(Space(g).zero()), |item| names.array(item, Names::constant))?;
        let own = Quaternion(std::array::from_fn(|k| names.starts[first + k]));
        for (first, item, values) in
            [(first, rotation, Quaternion::from_turns(g, &turns)), (n + first, spin, own.rate(g, rates))]
        {
            match (given.iter().any(|(k, _)| (first..first + 4).contains(k)), item) {
                (true, Some(item)) => {
                    return Err(item.error("[initial] also sets this: give one or the other"));
                }
                (true, None) => {}
                (false, _) => {
                    starts.extend((first..).zip(values.0).map(|(k, e)| (k, item.unwrap_or(body), e)))
                }
            }
        }
    }
    Ok(starts)
}

pub struct Placed<'i> {
    item: &'i Item,
    position: Vec<Expr>,
    attitude: Attitude,
}

/// Works out where each body is, so that forces and potentials can name it.
pub fn place<'i>(names: &mut Names, table: &'i Item) -> Result<Vec<Placed<'i>>> {
    let (g, mut placed) = (names.graph, Vec::new());
    for item in table.list("bodies") {
        let given = item.allow(&BODY_KEYS)?.exactly_one(&ATTITUDES)?;
        let attitude = match (quaternion(names, item)?, given.name.as_str()) {
            (Some(first), _) => {
                let parts = std::array::from_fn(|k| names.state.coordinates[first + k]);
                Attitude::from_quaternion(g, &names.state, Quaternion(parts))
            }
            (_, "angle") => Attitude::from_turns(g, &names.state, &[(2, names.geometric(given)?)]),
            _ => Attitude::from_turns(g, &names.state, &turns(given, |angle| names.geometric(angle))?),
        };
        let name = item.get("name").map(member_name).transpose()?;
        let frame = Frame { position: None, attitude: attitude.clone() };
        if let Some(name) = name.as_ref().filter(|&name| names.frames.insert(name.clone(), frame).is_some()) {
            return Err(item.error(format!("the name `{name}` is declared twice")));
        }
        let position =
            item.get("position").map_or(Ok(Vec::new()), |item| vector(item, |c| names.geometric(c)))?;
        if let Some(frame) = name.and_then(|name| names.frames.get_mut(&name)) {
            frame.position = Some(Space(g).padded(&position));
        }
        placed.push(Placed { item, position, attitude });
    }
    Ok(placed)
}

/// Adds masses to a system, under its gravity.
pub struct Loader<'a, 'r> {
    pub names: &'a Names<'a>,
    pub gravity: Vec<Expr>,
    pub system: &'a mut System,
    pub arm: Option<&'a mut Assembly<'r>>,
    pub findings: &'a mut Findings,
}

impl Loader<'_, '_> {
    pub fn add_particle(&mut self, item: &Item) -> Result<()> {
        let (names, g) = (self.names, self.names.graph);
        let link = item.allow(&["mass", "position", "force", "link"])?.get("link");
        let position = match (item.get("position"), link) {
            (None, Some(_)) => Vec::new(),
            _ => vector(item.require("position", "position = [\"x\", \"y\"]")?, |c| names.geometric(c))?,
        };
        let mass = self.mass(item)?;
        let Some(link) = link else { return self.add_point(item, mass, position) };
        let arm = self.arm.as_mut().ok_or_else(|| link.error("this goes with `urdf` or `joints`"))?;
        let (mount, world) = arm.point(names, link, &position)?;
        if g.dependents(&[&position[..], &[mass]].concat(), &names.state.moving()).is_empty() {
            // As part of its link it costs nothing, and only its force is left to add.
            arm.tree.add_inertia(g, &mount, &Inertia::point(g, mass));
            return self.add_point(item, g.number(0.0), world.to_vec());
        }
        self.add_point(item, mass, world.to_vec())
    }

    fn mass(&mut self, item: &Item) -> Result<Expr> {
        let mass = item.require("mass", "mass = 1")?;
        self.findings.not_negative(self.names, mass, "a mass", self.names.without_velocities(mass)?)
    }

    fn add_point(&mut self, item: &Item, mass: Expr, position: Vec<Expr>) -> Result<()> {
        let names = self.names;
        let force = item.get("force").map_or(Ok(Vec::new()), |force| vector(force, |c| names.number(c)))?;
        // Padding with zeros would silently turn a vertical axis into a horizontal one.
        for (what, other) in [("gravity", &self.gravity), ("its force", &force)] {
            if !other.is_empty() && other.len() != position.len() {
                let why = format!("this has {} components, but {what} has {}", position.len(), other.len());
                return Err(item.get("position").unwrap_or(item).error(why));
            }
        }
        self.findings
            .skeleton
            .push(Landmark { position: Space(names.graph).padded(&position), parent: None });
        self.system.add_particle(names.graph, &Particle { mass, position, force }, &self.gravity);
        Ok(())
    }

    pub fn add_body(&mut self, Placed { item, position, attitude }: Placed) -> Result<()> {
        let (names, g, space) = (self.names, self.names.graph, Space(self.names.graph));
        // A body that only turns about its fixed centre needs neither.
        if !position.is_empty() {
            let mass = self.mass(item)?;
            self.add_point(item, mass, position)?;
        } else if item.get("mass").or(item.get("force")).is_some() {
            item.require("position", "position = [\"x\", \"y\"], that of the centre of mass")?;
        }
        let (given, zero, is_planar) =
            (item.require("inertia", "inertia = 1")?, g.number(0.0), item.get("angle").is_some());
        let inertia = if is_planar {
            let moment = names.without_velocities(given)?;
            space.diagonal([
                zero,
                zero,
                self.findings.not_negative(names, given, "a moment of inertia", moment)?,
            ])
        } else {
            inertia::read(names, given, Names::without_velocities, false, self.findings)?
        };
        let torque = |key: &str| match item.get(key) {
            Some(item) if is_planar => Ok([zero, zero, names.number(item)?]),
            Some(item) => names.array(item, Names::number),
            None => Ok(space.zero()),
        };
        let torque = space.add(space.undo(&attitude.rotation, torque("torque")?), torque("body_torque")?);
        self.system.add_rotation(g, &attitude, &inertia, torque);
        if let Some(first) = quaternion(names, item)? {
            let parts = &names.state.coordinates[first..first + 4];
            let mean_moment = g.scale(1.0 / 3.0, g.sum((0..3).map(|k| inertia[k][k])));
            let value = g.sub(g.dot(parts, parts), g.number(1.0));
            self.system.constraints.push(Constraint { value, is_holonomic: true, inertia: mean_moment });
        }
        Ok(())
    }
}
