//! `bodies`: their quaternions' coordinates and starts, and where each body is.

use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, indexed_name, normalize};
use crate::mechanics::{Attitude, Quaternion, Space, Turn};
use crate::study::scope::{Declared, Frame, Frames, Scope, check_name};
use crate::study::sections::inputs::ImpliedStart;

const ATTITUDES: [&str; 3] = ["angle", "rotation", "quaternion"];
const KEYS: [&str; 12] = [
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
const AXES: [(&str, usize); 3] = [("x", 0), ("y", 1), ("z", 2)];

/// A vector on a line, in a plane or in space.
pub fn vector(item: &Item, component: impl Fn(&Item) -> Result<Expr>) -> Result<Vec<Expr>> {
    let items = item.array()?;
    if !(1..=3).contains(&items.len()) {
        return Err(item.expected("1 to 3 components"));
    }
    items.iter().map(component).collect()
}

fn turns(item: &Item, angle: impl Fn(&Item) -> Result<Expr>) -> Result<Vec<Turn>> {
    let mut turns = Vec::new();
    for turn in item.array()? {
        let [axis, size] = turn.array().unwrap_or_default() else {
            return Err(turn.expected("an axis and an angle, as in [[\"z\", \"phi\"], [\"x\", \"theta\"]]"));
        };
        turns.push((axis.choice(&AXES)?, angle(size)?));
    }
    Ok(turns)
}

/// A name, followed by the counters of the family that its body is in.
fn member_name(item: &Item) -> Result<String> {
    let name = normalize(item.text()?.trim());
    check_name(&name, item)?;
    Ok(indexed_name(&name, item.counters.iter().map(|&(_, value)| value)))
}

/// The four coordinates that a body's `quaternion` declares, if it has one.
pub fn quaternion_names(body: &Item) -> Result<Vec<Declared>> {
    let Some(item) = body.get("quaternion") else { return Ok(Vec::new()) };
    let stem = member_name(item)?;
    let separator = if stem.ends_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    Ok((0..4).map(|k| Declared::new(format!("{stem}{separator}{k}"), item)).collect())
}

/// The position among the coordinates of the first part of a body's quaternion.
fn quaternion_position(scope: Scope, body: &Item) -> Result<Option<usize>> {
    match quaternion_names(body)?.first() {
        Some(Declared { name, item }) => scope.state_names().component(name, item).map(Some),
        None => Ok(None),
    }
}

/// The starts that quaternions take from `start_rotation` and `start_spin`. `initial` are the entries of `[initial]`.
pub fn quaternion_starts<'d>(
    scope: Scope,
    table: &'d Item,
    initial: &[(usize, &Item)],
) -> Result<Vec<ImpliedStart<'d>>> {
    let g = scope.graph;
    let mut starts = Vec::new();
    for body in table.list("bodies") {
        let rotation = body.get("start_rotation");
        let spin = body.get("start_spin");
        let Some(first) = quaternion_position(scope, body)? else {
            if let Some(item) = rotation.or(spin) {
                return Err(item.error("this goes with `quaternion`"));
            }
            continue;
        };
        let turns = rotation.map_or(Ok(Vec::new()), |item| turns(item, |angle| scope.constant(angle)))?;
        let angular_velocity = spin.map_or(Ok(Space(g).zero()), |item| scope.array(item, Scope::constant))?;
        let attitude = Quaternion::from_turns(g, &turns);
        let rate =
            Quaternion(std::array::from_fn(|k| scope.symbols.starts[first + k])).rate(g, angular_velocity);
        let first_velocity = scope.state.coordinates.len() + first;
        for (first, item, Quaternion(parts)) in [(first, rotation, attitude), (first_velocity, spin, rate)] {
            let is_in_initial = initial.iter().any(|(k, _)| (first..first + 4).contains(k));
            if !is_in_initial {
                for (component, value) in (first..).zip(parts) {
                    starts.push(ImpliedStart { component, item: item.unwrap_or(body), value });
                }
            } else if let Some(item) = item {
                return Err(item.error("[initial] also sets this: give one or the other"));
            }
        }
    }
    Ok(starts)
}

/// A body whose place is known, but not yet its mass.
pub struct Body<'i> {
    pub item: &'i Item,
    /// Empty if it only turns about its fixed centre.
    pub position: Vec<Expr>,
    pub attitude: Attitude,
    /// Where its quaternion begins among the coordinates, if it has one.
    pub quaternion: Option<usize>,
}

/// Works out where each body is. Returns the bodies, and `frames` with those that have names.
pub fn place<'i>(scope: Scope, table: &'i Item, mut frames: Frames) -> Result<(Vec<Body<'i>>, Frames)> {
    let mut bodies = Vec::new();
    for item in table.list("bodies") {
        let given = item.allow(&KEYS)?.exactly_one(&ATTITUDES)?;
        let quaternion = quaternion_position(scope, item)?;
        let attitude = attitude(scope.with_frames(&frames), given, quaternion)?;
        let name = item.optional("name", member_name)?;
        // A body's position may use its own attitude.
        if let Some(name) = &name
            && frames.insert(name.clone(), Frame { position: None, attitude: attitude.clone() }).is_some()
        {
            return Err(item.error(format!("the name `{name}` is declared twice")));
        }
        let position = match item.get("position") {
            Some(item) => vector(item, |component| scope.with_frames(&frames).geometric(component))?,
            None => Vec::new(),
        };
        if let Some(frame) = name.and_then(|name| frames.get_mut(&name)) {
            frame.position = Some(Space(scope.graph).padded(&position));
        }
        bodies.push(Body { item, position, attitude, quaternion });
    }
    Ok((bodies, frames))
}

fn attitude(scope: Scope, given: &Item, quaternion: Option<usize>) -> Result<Attitude> {
    let Scope { graph: g, state, .. } = scope;
    if let Some(first) = quaternion {
        let parts = std::array::from_fn(|k| state.coordinates[first + k]);
        return Ok(Attitude::from_quaternion(g, state, Quaternion(parts)));
    }
    let turns = if given.name == "angle" {
        vec![(2, scope.geometric(given)?)]
    } else {
        turns(given, |angle| scope.geometric(angle))?
    };
    Ok(Attitude::from_turns(g, state, &turns))
}
