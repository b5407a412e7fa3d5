//! Where a joint is: by Denavit-Hartenberg parameters, by its screw axis, or by an origin and an axis.

use super::{Kind, Part};
use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, Unary};
use crate::mechanics::{Pose, Space, Vector};
use crate::study::scope::Scope;

/// The keys that place a joint. The first that a joint has decides how the others are read.
const KEYS: [&str; 6] = ["dh", "mdh", "screw", "axis", "xyz", "rpy"];

pub struct Geometry {
    /// From the parent link's frame to the joint.
    pub before: Pose,
    pub axis: Vector,
    /// How far the joint turns about its axis, and slides along it, for each unit of its position.
    pub turn: Expr,
    pub slide: Expr,
    /// From the joint to its own link's frame.
    pub after: Pose,
}

/// A shift, and then roll, pitch and yaw about the fixed axes, as URDF has them.
pub fn pose(scope: Scope, entry: &Item, shift_key: &str, angles_key: &str) -> Result<Pose> {
    let zero = Space(scope.graph).zero();
    let vector = |key: &str| entry.get(key).map_or(Ok(zero), |item| scope.array(item, Scope::constant));
    let [roll, pitch, yaw] = vector(angles_key)?;
    Ok(Pose::new(scope.graph, vector(shift_key)?, &[(2, yaw), (1, pitch), (0, roll)]))
}

/// A vector's direction, and its length if that is the same for all trajectories.
fn direction(scope: Scope, vector: Vector) -> (Vector, Option<f64>) {
    let g = scope.graph;
    let length = g.unary(Unary::Sqrt, g.dot(&vector, &vector));
    (vector.map(|component| g.div(component, length)), scope.folded_value(length))
}

impl Geometry {
    /// `parent_home` is the parent link's frame in the world, with every joint at zero.
    pub(super) fn read(scope: Scope, part: &Part, parent_home: &Pose) -> Result<Self> {
        let given: Vec<&Item> = KEYS.iter().filter_map(|key| part.entry.get(key)).collect();
        let form = given.first().map_or("", |item| item.name.as_str());
        for other in given.iter().skip(1) {
            if form == "dh" || form == "mdh" || (form == "screw" && other.name == "axis") {
                return Err(other.error(format!("`{form}` already says where this joint is")));
            }
        }
        match form {
            "dh" | "mdh" => Self::denavit_hartenberg(scope, part, given[0]),
            "screw" => Self::screw(scope, part, given[0], parent_home),
            _ => Self::origin_and_axis(scope, part),
        }
    }

    /// A joint that only turns or only slides, as its `type` says.
    fn simple(scope: Scope, part: &Part, before: Pose, axis: Vector, after: Pose) -> Self {
        let [zero, one] = [0.0, 1.0].map(|value| scope.graph.number(value));
        let (turn, slide) = if part.kind == Kind::Prismatic { (zero, one) } else { (one, zero) };
        Self { before, axis, turn, slide, after }
    }

    /// `dh` is the standard convention, and `mdh` Craig's modified one.
    fn denavit_hartenberg(scope: Scope, part: &Part, table: &Item) -> Result<Self> {
        let g = scope.graph;
        let zero = g.number(0.0);
        table.allow(&["theta", "d", "a", "alpha"])?;
        let parameter = |key: &str| scope.constant_or(table, key, 0.0);
        let along_z = Pose::new(g, [zero, zero, parameter("d")?], &[(2, parameter("theta")?)]);
        let along_x = Pose::new(g, [parameter("a")?, zero, zero], &[(0, parameter("alpha")?)]);
        let axis = [zero, zero, g.number(1.0)];
        Ok(if table.name == "dh" {
            Self::simple(scope, part, along_z, axis, along_x)
        } else {
            Self::simple(scope, part, along_x.then(g, &along_z), axis, Pose::identity(g))
        })
    }

    /// A screw axis `[w, v]` in the world's frame, as in the product of exponentials.
    fn screw(scope: Scope, part: &Part, item: &Item, parent_home: &Pose) -> Result<Self> {
        let g = scope.graph;
        let space = Space(g);
        let [wx, wy, wz, vx, vy, vz] = scope.array(item, Scope::constant)?;
        let angular = [wx, wy, wz];
        let linear = [vx, vy, vz];
        let turns = direction(scope, angular).1 != Some(0.0);
        let (axis, length) = direction(scope, if turns { angular } else { linear });
        if length.is_some_and(|length| (length - 1.0).abs() > 1e-3) || (turns && part.kind == Kind::Prismatic)
        {
            return Err(item
                .error("a screw axis is [w, v], where w is a unit vector, or else w is zero and v is one"));
        }
        let on_axis = Pose::shift(g, if turns { space.cross(axis, linear) } else { space.zero() });
        let (turn, slide) =
            if turns { (g.number(1.0), g.dot(&axis, &linear)) } else { (g.number(0.0), g.number(1.0)) };
        let after = on_axis.inverse(g).then(g, &pose(scope, &part.entry, "xyz", "rpy")?);
        let before = parent_home.inverse(g).then(g, &on_axis);
        Ok(Self { before, axis, turn, slide, after })
    }

    /// As in a URDF, where the axis is x unless it is given.
    fn origin_and_axis(scope: Scope, part: &Part) -> Result<Self> {
        let g = scope.graph;
        let before = pose(scope, &part.entry, "xyz", "rpy")?;
        let mut axis = [1.0, 0.0, 0.0].map(|value| g.number(value));
        if let Some(item) = part.entry.get("axis") {
            let (unit, length) = direction(scope, scope.array(item, Scope::constant)?);
            if length == Some(0.0) {
                return Err(item.error("the axis is zero: give it a direction, such as 0, 0, 1"));
            }
            axis = unit;
        }
        Ok(Self::simple(scope, part, before, axis, Pose::identity(g)))
    }
}
