//! Where a joint is: by Denavit-Hartenberg parameters, by its screw axis, or by an origin and an axis.

use super::{Kind, Part};
use crate::error::Result;
use crate::expr::{Expr, Unary};
use crate::mechanics::{Pose, Space, Vector};
use crate::study::document::Item;
use crate::study::names::Names;

/// From the parent link's frame, `before` leads to the joint, and `after` on to the link's own.
pub struct Geometry {
    pub before: Pose,
    pub axis: Vector,
    pub turn: Expr,
    pub slide: Expr,
    pub after: Pose,
}

/// A shift, and then roll, pitch and yaw about the fixed axes, as URDF has them.
pub fn pose(names: &Names, entry: &Item, [shift, turns]: [&str; 2]) -> Result<Pose> {
    let vector = |key: &str| {
        entry.get(key).map_or(Ok(Space(names.graph).zero()), |item| names.array(item, Names::constant))
    };
    let [roll, pitch, yaw] = vector(turns)?;
    Ok(Pose::new(names.graph, vector(shift)?, &[(2, yaw), (1, pitch), (0, roll)]))
}

/// A vector's direction, and its length if that is the same for all trajectories.
fn direction(names: &Names, vector: Vector) -> (Vector, Option<f64>) {
    let (g, length) = (names.graph, names.graph.unary(Unary::Sqrt, names.graph.dot(&vector, &vector)));
    (vector.map(|component| g.div(component, length)), g.value(names.ensemble.fold(g, length)))
}

impl Geometry {
    /// `parent_home` is the parent link's frame in the world, with every joint at zero.
    pub(super) fn read(names: &Names, Part { entry, kind, .. }: &Part, parent_home: &Pose) -> Result<Self> {
        let (g, space) = (names.graph, Space(names.graph));
        let (zero, one, slides) = (g.number(0.0), g.number(1.0), *kind == Kind::Prismatic);
        let (turn, slide) = if slides { (zero, one) } else { (one, zero) };
        let mut geometry = Self {
            before: Pose::identity(g),
            axis: [zero, zero, one],
            turn,
            slide,
            after: Pose::identity(g),
        };
        let given: Vec<&Item> =
            ["dh", "mdh", "screw", "axis", "xyz", "rpy"].iter().filter_map(|key| entry.get(key)).collect();
        let form = given.first().map_or("", |item| item.name.as_str());
        let is_rival = |item: &&&Item| form.ends_with("dh") || (form == "screw" && item.name == "axis");
        if let Some(rival) = given.iter().skip(1).find(is_rival) {
            return Err(rival.error(format!("`{form}` already says where this joint is")));
        }
        match form {
            "dh" | "mdh" => {
                let table = given[0].allow(&["theta", "d", "a", "alpha"])?;
                let part = |key: &str| table.get(key).map_or(Ok(zero), |item| names.constant(item));
                let along_z = Pose::new(g, [zero, zero, part("d")?], &[(2, part("theta")?)]);
                let along_x = Pose::new(g, [part("a")?, zero, zero], &[(0, part("alpha")?)]);
                (geometry.before, geometry.after) = if form == "dh" {
                    (along_z, along_x)
                } else {
                    (along_x.then(g, &along_z), geometry.after)
                };
            }
            "screw" => {
                let parts: [Expr; 6] = names.array(given[0], Names::constant)?;
                let (spin, velocity) = (space.padded(&parts[..3]), space.padded(&parts[3..]));
                let turns = direction(names, spin).1 != Some(0.0);
                let (axis, length) = direction(names, if turns { spin } else { velocity });
                if length.is_some_and(|length| (length - 1.0).abs() > 1e-3) || (slides && turns) {
                    return Err(given[0].error(
                        "a screw axis is [w, v], where w is a unit vector, or else w is zero and v is one",
                    ));
                }
                let point = if turns { space.cross(axis, velocity) } else { space.zero() };
                let at_axis = Pose::shift(g, point);
                let (turn, slide) = if turns { (one, g.dot(&axis, &velocity)) } else { (zero, one) };
                let after = at_axis.inverse(g).then(g, &pose(names, entry, ["xyz", "rpy"])?);
                geometry =
                    Self { before: parent_home.inverse(g).then(g, &at_axis), axis, turn, slide, after };
            }
            _ => {
                (geometry.before, geometry.axis) = (pose(names, entry, ["xyz", "rpy"])?, [one, zero, zero]);
                if let Some(item) = entry.get("axis") {
                    geometry.axis = match direction(names, names.array(item, Names::constant)?) {
                        (_, Some(0.0)) => {
                            return Err(item.error("the axis is zero: give it a direction, such as 0, 0, 1"));
                        }
                        (axis, _) => axis,
                    };
                }
            }
        }
        Ok(geometry)
    }
}
