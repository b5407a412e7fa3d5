//! Reads an arm's numbers, and joins its links into a tree.

use super::geometry::{Geometry, pose};
use super::{Kind, Part, Robot};
use crate::error::Result;
use crate::expr::{Expr, Unary};
use crate::mechanics::{Inertia, Joint, Mount, Pose, Space, Tree, Vector};
use crate::report::Landmark;
use crate::study::document::Item;
use crate::study::findings::Findings;
use crate::study::inertia;
use crate::study::names::Names;
use crate::study::probes::Frame;

const DEFAULT_FRICTION_SPEED: f64 = 0.01;

pub struct Assembly<'r> {
    robot: &'r Robot,
    pub tree: Tree,
    /// The root's, and then each part's link's.
    mounts: Vec<Mount>,
    /// The centre of mass of each link that carries no other, and which that is.
    centres: Vec<(Mount, Option<usize>)>,
    /// The damping and friction on each of the arm's coordinates.
    pub forces: Vec<Expr>,
}

fn slot(link: Option<usize>) -> usize {
    link.map_or(0, |k| k + 1)
}

struct Reader<'a> {
    robot: &'a Robot,
    names: &'a Names<'a>,
    table: &'a Item,
    findings: &'a mut Findings,
}

impl Reader<'_> {
    /// A quantity that cannot be negative, and is zero if it is missing.
    fn size(&mut self, item: Option<&Item>, what: &str) -> Result<Expr> {
        let Some(item) = item else { return Ok(self.names.graph.number(0.0)) };
        self.findings.not_negative(self.names, item, what, self.names.constant(item)?)
    }

    /// The coordinate that a joint follows, if any, and the ratio and the offset with which it does.
    fn drive(&self, part: &Part) -> Result<(Option<usize>, Expr, Expr)> {
        let (g, names) = (self.names.graph, self.names);
        let (mut part, mut ratio, mut offset) = (part, g.number(1.0), g.number(0.0));
        while let Some((leader, mimic)) = part.leader.zip(part.entry.get("mimic")) {
            let factor = |key: &str, default: f64| {
                mimic.get(key).map_or(Ok(g.number(default)), |item| names.constant(item))
            };
            (offset, ratio) = (
                g.add(offset, g.mul(ratio, factor("offset", 0.0)?)),
                g.mul(ratio, factor("multiplier", 1.0)?),
            );
            part = &self.robot.parts[leader];
        }
        let held = part.lock.as_ref().map_or(Ok(g.number(0.0)), |item| names.constant(item))?;
        Ok((
            self.robot.free().position(|free| free.name == part.name),
            ratio,
            g.add(offset, g.mul(ratio, held)),
        ))
    }

    fn rotor(&mut self, k: usize) -> Result<Expr> {
        let mut given = self.table.get("rotors");
        if let Some(entries) = given.and_then(|rotors| rotors.entries().ok()) {
            given = None;
            for item in entries {
                if self.robot.joint(&item.name, item)? == k {
                    given = Some(item);
                }
            }
        } else if self.robot.parts[k].leader.is_some() {
            // One value for all means one for each motor, and a joint that mimics has none.
            given = None;
        }
        self.size(given.or(self.robot.parts[k].entry.get("rotor")), "a rotor's inertia")
    }

    /// The force on a joint that moves at this rate.
    fn resistance(&mut self, entry: &Item, rate: Expr) -> Result<Expr> {
        let g = self.names.graph;
        let speed = match self.table.get("friction_speed") {
            Some(item) if self.names.fixed(item).is_ok_and(|speed| speed <= 0.0) => {
                return Err(item.expected("a positive speed"));
            }
            Some(item) => self.names.constant(item)?,
            None => g.number(DEFAULT_FRICTION_SPEED),
        };
        let dry =
            g.mul(self.size(entry.get("friction"), "friction")?, g.unary(Unary::Tanh, g.div(rate, speed)));
        Ok(g.neg(g.add(g.mul(self.size(entry.get("damping"), "damping")?, rate), dry)))
    }

    /// A link's inertia about its centre of mass, and that centre's frame.
    fn inertia(&mut self, entry: &Item, scale: Expr) -> Result<(Inertia, Pose)> {
        let (names, g) = (self.names, self.names.graph);
        let mass = self.size(entry.get("mass"), "a mass")?;
        let inertia = match entry.get("inertia") {
            Some(item) => Inertia::centred(
                g,
                mass,
                inertia::read(names, item, Names::constant, self.robot.is_from_file, self.findings)?,
            ),
            None => Inertia::point(g, mass),
        };
        Ok((inertia.map(|e| g.mul(scale, e)), pose(names, entry, ["center", "inertia_rpy"])?))
    }
}

impl<'r> Assembly<'r> {
    pub fn new(
        robot: &'r Robot,
        names: &Names,
        table: &Item,
        gravity: Vector,
        findings: &mut Findings,
    ) -> Result<Self> {
        let (g, links) = (names.graph, robot.parts.len() + 1);
        let mut reader = Reader { robot, names, table, findings };
        let mut scales = vec![g.number(1.0); links];
        for item in table.section("links")? {
            let scale = item.allow(&["mass_scale"])?.require("mass_scale", "mass_scale = 1.1")?;
            scales[slot(robot.link(&item.name, item)?)] = reader.size(Some(scale), "a mass")?;
        }
        let (mut tree, mut forces) =
            (Tree::new(&names.state, gravity), vec![g.number(0.0); robot.free().count()]);
        let (mut mounts, mut homes) = (vec![Mount::ground(g); links], vec![Pose::identity(g); links]);
        let mut centres = Vec::new();
        for &k in &robot.order {
            let (part, parent) = (&robot.parts[k], slot(robot.parts[k].parent));
            let Geometry { before, axis, turn, slide, after } = Geometry::read(names, part, &homes[parent])?;
            let (coordinate, ratio, offset) = reader.drive(part)?;
            let joint = Joint {
                coordinate: coordinate.unwrap_or(0),
                ratio,
                offset,
                turn,
                slide,
                rotor: reader.rotor(k)?,
            };
            let at = mounts[parent].then(g, &before);
            let moved = match coordinate {
                _ if part.kind == Kind::Fixed => at,
                None => at.locked(g, axis, &joint),
                Some(q) => {
                    let resistance =
                        reader.resistance(&part.entry, g.mul(ratio, names.state.velocities[q]))?;
                    forces[q] = g.add(forces[q], g.mul(ratio, resistance));
                    tree.add_joint(g, &at, axis, joint)
                }
            };
            (mounts[k + 1], homes[k + 1]) =
                (moved.then(g, &after), homes[parent].then(g, &before).then(g, &after));
            if moved.body.is_some() {
                let (inertia, centre) = reader.inertia(&part.entry, scales[k + 1])?;
                tree.add_inertia(g, &mounts[k + 1].then(g, &centre), &inertia);
                let is_last = robot.parts.iter().all(|other| other.parent != Some(k));
                centres.extend(is_last.then(|| (mounts[k + 1].then(g, &centre), Some(k + 1))));
            }
        }
        Ok(Self { robot, tree, mounts, centres, forces })
    }

    pub fn frames(&self, names: &Names) -> impl Iterator<Item = (String, Frame)> + use<> {
        let links: Vec<String> = std::iter::once(&self.robot.root)
            .chain(self.robot.parts.iter().map(|part| &part.link))
            .cloned()
            .collect();
        let frames = self.tree.locate(names.graph, &self.mounts).into_iter();
        links.into_iter().zip(frames.map(|(position, attitude)| Frame { position: Some(position), attitude }))
    }

    /// Each link's origin, joined to its parent's, and then the last links' centres of mass.
    pub fn skeleton(&self, names: &Names) -> Vec<Landmark> {
        let parents =
            std::iter::once(None).chain(self.robot.parts.iter().map(|part| Some(slot(part.parent))));
        let (centres, owners): (Vec<Mount>, Vec<Option<usize>>) = self.centres.iter().cloned().unzip();
        let places = self.tree.locate(names.graph, &[&self.mounts[..], &centres].concat());
        places
            .into_iter()
            .zip(parents.chain(owners))
            .map(|((position, _), parent)| Landmark { position, parent })
            .collect()
    }

    /// A point of the link that `item` names: its frame, and where it is in the world.
    pub fn point(&self, names: &Names, item: &Item, position: &[Expr]) -> Result<(Mount, Vector)> {
        let g = names.graph;
        let mount = self.mounts[slot(self.robot.link(item.text()?, item)?)]
            .then(g, &Pose::shift(g, Space(g).padded(position)));
        let world = self.tree.locate(g, std::slice::from_ref(&mount))[0].0;
        Ok((mount, world))
    }
}
