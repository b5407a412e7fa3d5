//! Rigid bodies joined in a tree, with dynamics that take a time in proportion to their number.
//!
//! The algorithms are Featherstone's (Rigid Body Dynamics Algorithms, 2008), run over the expression
//! graph, so that every zero and one of a real arm folds away. Each body's frame has its joint along z.

mod articulated;
mod newton_euler;
mod spatial;

pub use spatial::{Inertia, Pose};

use super::space::{Space, Vector, transposed};
use super::{Attitude, State};
use crate::expr::{Binary, Expr, ExprMap, Graph};
use spatial::Spatial;

/// What is left of cos(π/2) in f64.
const ROUNDING: f64 = 1e-15;

/// A frame that is fixed to a body of the tree, or else to the ground.
#[derive(Clone, Debug)]
pub struct Mount {
    pub body: Option<usize>,
    pub pose: Pose,
}

/// A joint that stands at `ratio * coordinate + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Joint {
    pub coordinate: usize,
    pub ratio: Expr,
    pub offset: Expr,
    /// How far it turns about its axis, and slides along it, for each unit of its position.
    pub turn: Expr,
    pub slide: Expr,
    /// The inertia of its motor, as the joint feels it.
    pub rotor: Expr,
}

#[derive(Clone, Debug)]
struct Body {
    parent: Option<usize>,
    /// Its frame in its parent's, when the joint is at zero.
    origin: Pose,
    joint: Joint,
    inertia: Inertia,
}

/// Parents come before their children.
#[derive(Clone, Debug)]
pub struct Tree {
    bodies: Vec<Body>,
    state: State,
    pub gravity: Vector,
}

/// A rotation that takes z to a unit vector, with only zeros and ones if that is an axis
/// (Duff and others, "Building an orthonormal basis, revisited", 2017).
fn aligned(g: &Graph, [x, y, z]: Vector) -> Pose {
    let sign = g.select(g.binary(Binary::Less, z, g.number(0.0)), g.number(-1.0), g.number(1.0));
    let a = g.div(g.number(-1.0), g.add(sign, z));
    let b = g.mul(g.mul(x, y), a);
    let first =
        [g.add(g.number(1.0), g.mul(sign, g.mul(g.power(x, 2), a))), g.mul(sign, b), g.neg(g.mul(sign, x))];
    let second = [b, g.add(sign, g.mul(g.power(y, 2), a)), g.neg(y)];
    Pose { rotation: transposed(&[first, second, [x, y, z]]), position: Space(g).zero() }
}

impl Joint {
    fn displaced(&self, g: &Graph, position: Expr) -> Pose {
        let space = Space(g);
        let zero = g.number(0.0);
        Pose {
            rotation: space.turn(2, g.mul(self.turn, position)),
            position: [zero, zero, g.mul(self.slide, position)],
        }
    }

    /// Its motion for each unit of its rate.
    fn axis(&self, g: &Graph) -> Spatial {
        let zero = g.number(0.0);
        Spatial { angular: [zero, zero, self.turn], linear: [zero, zero, self.slide] }
    }

    /// Its rate, or its acceleration, from those of the coordinates.
    fn share(&self, g: &Graph, rates: &[Expr]) -> Expr {
        g.mul(self.ratio, rates[self.coordinate])
    }
}

impl Mount {
    pub fn ground(g: &Graph) -> Self {
        Self { body: None, pose: Pose::identity(g) }
    }

    pub fn then(&self, g: &Graph, pose: &Pose) -> Self {
        let mut pose = self.pose.then(g, pose);
        pose.square(g, ROUNDING);
        Self { body: self.body, pose }
    }

    /// The frame after a joint about `axis` that is held at its offset.
    pub fn locked(&self, g: &Graph, axis: Vector, joint: &Joint) -> Self {
        let aligned = aligned(g, axis);
        self.then(g, &aligned).then(g, &joint.displaced(g, joint.offset)).then(g, &aligned.inverse(g))
    }
}

impl Tree {
    pub fn new(state: &State, gravity: Vector) -> Self {
        Self { bodies: Vec::new(), state: state.clone(), gravity }
    }

    pub fn joints(&self) -> usize {
        self.bodies.len()
    }

    /// Adds a joint about a unit `axis` of the frame `at`, and returns that frame as the joint moves it.
    pub fn add_joint(&mut self, g: &Graph, at: &Mount, axis: Vector, joint: Joint) -> Mount {
        let aligned = aligned(g, axis);
        let origin = at.then(g, &aligned).pose;
        self.bodies.push(Body { parent: at.body, origin, joint, inertia: Inertia::zero(g) });
        Mount { body: Some(self.bodies.len() - 1), pose: aligned.inverse(g) }
    }

    /// `inertia` is in the mount's frame.
    pub fn add_inertia(&mut self, g: &Graph, mount: &Mount, inertia: &Inertia) {
        if let Some(k) = mount.body {
            self.bodies[k].inertia = self.bodies[k].inertia.plus(g, &mount.pose.inertia_out(g, inertia));
        }
    }

    /// The same tree with values in place of some parameters.
    pub fn with(&self, g: &Graph, values: &ExprMap<Expr>) -> Self {
        let new = |e: Expr| g.substitute(e, values);
        let body = |body: &Body| {
            let [ratio, offset, turn, slide, rotor] =
                [body.joint.ratio, body.joint.offset, body.joint.turn, body.joint.slide, body.joint.rotor]
                    .map(new);
            let joint = Joint { ratio, offset, turn, slide, rotor, ..body.joint };
            Body { parent: body.parent, origin: body.origin.map(new), joint, inertia: body.inertia.map(new) }
        };
        Self {
            bodies: self.bodies.iter().map(body).collect(),
            state: self.state.clone(),
            gravity: self.gravity.map(new),
        }
        .squared(g, ROUNDING)
    }

    /// Makes right angles of those that miss by no more than `negligible`, as 1.570796325 does in f32.
    pub fn squared(mut self, g: &Graph, negligible: f64) -> Self {
        for body in &mut self.bodies {
            body.origin.square(g, negligible);
        }
        self
    }

    /// The two steps from a body's parent to the body: fixed, and then moving.
    fn steps(&self, g: &Graph, Body { origin, joint, .. }: &Body) -> [Pose; 2] {
        [origin.clone(), joint.displaced(g, g.add(joint.share(g, &self.state.coordinates), joint.offset))]
    }

    /// Each body's velocity in its own frame, when the coordinates change at these rates.
    fn velocities(&self, g: &Graph, rates: &[Expr]) -> Vec<Spatial> {
        let mut velocities: Vec<Spatial> = Vec::new();
        for body in &self.bodies {
            let carried = body.parent.map_or(Spatial::zero(g), |parent| velocities[parent]);
            let carried = self.steps(g, body).iter().fold(carried, |v, step| step.motion_in(g, v));
            velocities.push(carried.plus(g, body.joint.axis(g).times(g, body.joint.share(g, rates))));
        }
        velocities
    }

    /// Each body's frame in the world.
    fn poses(&self, g: &Graph) -> Vec<Pose> {
        let mut poses: Vec<Pose> = Vec::new();
        for body in &self.bodies {
            let start = body.parent.map_or(Pose::identity(g), |parent| poses[parent].clone());
            poses.push(self.steps(g, body).iter().fold(start, |pose, step| pose.then(g, step)));
        }
        poses
    }

    /// Where each mount is in the world, and how it is turned.
    pub fn locate(&self, g: &Graph, mounts: &[Mount]) -> Vec<(Vector, Attitude)> {
        let poses = self.poses(g);
        let velocities = self.velocities(g, &self.state.velocities);
        let locate = |mount: &Mount| {
            let pose = mount.body.map_or(mount.pose.clone(), |k| poses[k].then(g, &mount.pose));
            let spin = mount
                .body
                .map_or(Space(g).zero(), |k| Space(g).undo(&mount.pose.rotation, velocities[k].angular));
            (pose.position, Attitude { rotation: pose.rotation, spin })
        };
        mounts.iter().map(locate).collect()
    }

    pub fn kinetic(&self, g: &Graph) -> Expr {
        let twice = |(body, &v): (&Body, &Spatial)| {
            let rotor = g.mul(body.joint.rotor, g.power(body.joint.share(g, &self.state.velocities), 2));
            g.add(v.dot(g, body.inertia.momentum(g, v)), rotor)
        };
        g.scale(0.5, g.sum(self.bodies.iter().zip(&self.velocities(g, &self.state.velocities)).map(twice)))
    }

    pub fn potential(&self, g: &Graph) -> Expr {
        let space = Space(g);
        let lift = |(body, pose): (&Body, &Pose)| {
            let moment = space.add(
                space.scale(body.inertia.mass, pose.position),
                space.apply(&pose.rotation, body.inertia.moment),
            );
            g.dot(&self.gravity, &moment)
        };
        g.neg(g.sum(self.bodies.iter().zip(&self.poses(g)).map(lift)))
    }
}
