//! The functions that look into the system: its energies, forces and bodies.

use super::names::Names;
use crate::expr::{Expr, Scope};
use crate::hint::Hint;
use crate::mechanics::{Attitude, Vector};

/// Each one's name, and whether its first argument names a coordinate or a body.
pub const PROBES: [(&str, bool); 18] = [
    ("twin", false),
    ("separation", false),
    ("energy", false),
    ("lagrangian", false),
    ("kinetic", false),
    ("potential", false),
    ("momentum", true),
    ("multiplier", false),
    ("target", true),
    ("torque", true),
    ("demand", true),
    ("link_x", true),
    ("link_y", true),
    ("link_z", true),
    ("spin_x", true),
    ("spin_y", true),
    ("spin_z", true),
    ("rotation", true),
];
pub const NOT_YET: &str =
    "follows from the equations of motion, so it is for measures, events and saved columns";

/// Where a named body is.
#[derive(Clone)]
pub struct Frame {
    /// `None` while it is being read, since it may depend on the attitude.
    pub position: Option<Vector>,
    pub attitude: Attitude,
}

type Probed = Result<Expr, String>;

pub fn probe(names: &Names, name: &str, label: &str, arguments: &[Expr]) -> Probed {
    let g = names.graph;
    if name == "rotation" || name.contains('_') {
        return of_frame(names, name, label, arguments);
    }
    let coordinate = || {
        let position = names.state.coordinates.iter().position(|&q| g.name(q).as_deref() == Some(label));
        position.filter(|_| arguments.is_empty()).ok_or(format!("`{name}` takes the name of a coordinate"))
    };
    if name == "target" {
        let target = names.targets.get(coordinate()?).copied().flatten();
        return target
            .ok_or(format!("`{label}` has no `target` in [controller], or it is needed before it is known"));
    }
    let system = names.system.as_ref().ok_or(format!("`{name}()` {NOT_YET}"))?;
    match (name, arguments) {
        ("twin" | "separation", _) if names.twin.is_empty() => {
            Err(format!("`{name}` needs [chaos] with twin = {{ x = 1e-6 }}"))
        }
        ("twin", &[e]) => Ok(g.substitute(e, &names.twin)),
        ("twin", _) => Err("`twin` takes one expression".to_owned()),
        ("separation", _) => super::sensitivity::separation(names)
            .filter(|_| arguments.is_empty())
            .ok_or("`separation()` takes no arguments".to_owned()),
        _ if system.state.coordinates.is_empty() => {
            Err(format!("`{name}()` needs a system with coordinates"))
        }
        ("momentum", _) => Ok(g.partial(system.lagrangian, system.state.velocities[coordinate()?])),
        ("torque" | "demand", _) => {
            let control = names.control.get(coordinate()?).ok_or(format!("`{name}` needs a [controller]"))?;
            Ok(control[usize::from(name == "demand")])
        }
        ("multiplier", _) if names.stated_constraints == 0 => {
            Err("the system has no `constraints`".to_owned())
        }
        ("multiplier", _) => {
            let count = names.stated_constraints;
            let k = if let [k] = arguments { index(names, *k, count) } else { None };
            let multiplier = k.and_then(|k| Some(names.motion()?.multipliers[k]));
            multiplier.ok_or(format!("`multiplier` takes the number of a constraint, from 1 to {count}"))
        }
        (_, [_, ..]) => Err(format!("`{name}()` takes no arguments")),
        ("energy", _) => Ok(system.energy(g)),
        ("kinetic", _) => Ok(system.kinetic),
        ("potential", _) => Ok(system.potential),
        _ => Ok(system.lagrangian),
    }
}

/// A number from 1 to `count`, as a position.
fn index(names: &Names, e: Expr, count: usize) -> Option<usize> {
    (0..count).find(|&k| names.known_value(e) == Some(k as f64 + 1.0))
}

fn of_frame(names: &Names, name: &str, label: &str, arguments: &[Expr]) -> Probed {
    let frame = names.frames.get(label).ok_or_else(|| {
        let hint = Hint::nearest(label, names.frames.keys())
            .or_list("there are", names.frames.keys().take(40))
            .or("none is placed yet; a body needs a `name`");
        format!("there is no link or body `{label}`{hint}")
    })?;
    let axis = "xyz".find(&name[name.len() - 1..]).unwrap_or(0);
    match (name, arguments) {
        ("rotation", _) => {
            let entry =
                if let [i, j] = arguments { index(names, *i, 3).zip(index(names, *j, 3)) } else { None };
            let why = "`rotation` takes a body, and a row and a column from 1 to 3";
            entry.map(|(i, j)| frame.attitude.rotation[i][j]).ok_or(why.to_owned())
        }
        (_, [_, ..]) => Err(format!("`{name}` takes only the name of a link or body")),
        _ if name.starts_with("spin") => Ok(frame.attitude.spin[axis]),
        _ => frame
            .position
            .map(|position| position[axis])
            .ok_or(format!("`{label}` is placed by its own position")),
    }
}
