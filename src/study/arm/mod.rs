//! `urdf` and `joints`: an arm's joints, and which of them are coordinates. Its numbers are read
//! later, by `assembly`, since they may use any parameter.

mod assembly;
mod geometry;
mod urdf;

pub use assembly::Assembly;

use std::collections::BTreeMap;

use super::document::Item;
use super::files::Files;
use crate::error::Result;
use crate::expr::{as_name, indexed_name};
use crate::hint::Hint;

/// The keys of `[system]` that mean something only for an arm.
pub const MODIFIERS: [&str; 4] = ["lock", "links", "rotors", "friction_speed"];
const JOINT_KEYS: [&str; 19] = [
    "name",
    "link",
    "parent",
    "type",
    "dh",
    "mdh",
    "screw",
    "xyz",
    "rpy",
    "axis",
    "mass",
    "center",
    "inertia",
    "inertia_rpy",
    "rotor",
    "damping",
    "friction",
    "effort",
    "mimic",
];
const MOST_JOINTS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Revolute,
    Prismatic,
    Fixed,
}

/// A joint, and the link that it carries.
struct Part {
    entry: Item,
    name: String,
    link: String,
    parent: Option<usize>,
    kind: Kind,
    lock: Option<Item>,
    /// The joint that it mimics.
    leader: Option<usize>,
}

pub struct Robot {
    root: String,
    parts: Vec<Part>,
    /// Of the parts, with parents before their children.
    order: Vec<usize>,
    is_from_file: bool,
}

/// The position among `names` of the one that `written` means, or an error at `item`.
fn find<'n>(
    names: impl Iterator<Item = &'n String> + Clone,
    what: &str,
    written: &str,
    item: &Item,
) -> Result<usize> {
    let wanted = as_name(written);
    names.clone().position(|name| *name == wanted).ok_or_else(|| {
        let hint = Hint::nearest(&wanted, names.clone()).or_list("there are", names.take(40));
        item.error(format!("the arm has no {what} `{written}`{hint}"))
    })
}

impl Robot {
    pub fn read(table: &Item, files: &mut Files) -> Result<Option<Self>> {
        let (root, entries) = match (table.get("urdf"), table.get("joints")) {
            (Some(_), Some(joints)) => return Err(joints.error("give `urdf` or `joints`, not both")),
            (Some(path), None) => urdf::read(files.text(path)?, &mut files.warnings)?,
            (None, Some(joints)) => ("base".to_owned(), joints.one_or_many().to_vec()),
            (None, None) => {
                let stray = MODIFIERS.iter().find_map(|key| table.get(key));
                return stray.map_or(Ok(None), |item| Err(item.error("this goes with `urdf` or `joints`")));
            }
        };
        if let Some(excess) = entries.get(MOST_JOINTS) {
            return Err(excess.error(format!("an arm may have at most {MOST_JOINTS} joints")));
        }
        let parts = entries.into_iter().map(Part::new).collect::<Result<_>>()?;
        let mut robot = Self {
            root: as_name(&root),
            parts,
            order: Vec::new(),
            is_from_file: table.get("urdf").is_some(),
        };
        robot.connect()?;
        for item in table.section("lock")? {
            let joint = robot.joint(&item.name, item)?;
            if robot.parts[joint].kind == Kind::Fixed {
                return Err(item.error("this joint is fixed already"));
            }
            (robot.parts[joint].lock, robot.parts[joint].leader) = (Some(item.clone()), None);
        }
        Ok(Some(robot))
    }

    fn joint(&self, written: &str, item: &Item) -> Result<usize> {
        find(self.parts.iter().map(|part| &part.name), "joint", written, item)
    }

    /// `None` is the root.
    fn link(&self, written: &str, item: &Item) -> Result<Option<usize>> {
        let links = std::iter::once(&self.root).chain(self.parts.iter().map(|part| &part.link));
        Ok(find(links, "link", written, item)?.checked_sub(1))
    }

    fn connect(&mut self) -> Result<()> {
        let (mut joints, mut links) = (BTreeMap::new(), BTreeMap::new());
        for part in &self.parts {
            let twice = joints.insert(&part.name, &part.entry).map(|first| ("joint", &part.name, first));
            if let Some((what, name, first)) =
                twice.or(links.insert(&part.link, &part.entry).map(|first| ("link", &part.link, first)))
            {
                return Err(part.entry.error(format!(
                    "the {what} `{name}` is declared twice, here and on line {}: rename one",
                    first.place.line()
                )));
            } else if part.link == self.root {
                return Err(part
                    .entry
                    .error(format!("`{}` is the name of the root link: rename this", self.root)));
            }
        }
        for k in 0..self.parts.len() {
            let entry = &self.parts[k].entry;
            let parent =
                entry.get("parent").map_or(Ok(k.checked_sub(1)), |item| self.link(item.text()?, item))?;
            let leader = entry.get("mimic").map(|mimic| {
                let item = mimic
                    .allow(&["joint", "multiplier", "offset"])?
                    .require("joint", "joint = \"finger\"")?;
                match self.joint(item.text()?, item)? {
                    fixed if self.parts[fixed].kind == Kind::Fixed => {
                        Err(item.error("that joint is fixed: make this one fixed too"))
                    }
                    leader => Ok(leader),
                }
            });
            (self.parts[k].leader, self.parts[k].parent) = (leader.transpose()?, parent);
        }
        let depths = self.chain_lengths(
            |part| part.parent,
            "is in a loop of joints: remove one, and close the loop with `constraints`",
        )?;
        self.chain_lengths(|part| part.leader, "mimics joints in a circle: let one of them lead")?;
        self.order = (0..self.parts.len()).collect();
        self.order.sort_by_key(|&k| depths[k]);
        Ok(())
    }

    /// For each part, how many times `next` can be followed from it.
    fn chain_lengths(&self, next: impl Fn(&Part) -> Option<usize>, if_endless: &str) -> Result<Vec<usize>> {
        let length = |k: usize| {
            let chain: Vec<usize> = std::iter::successors(Some(k), |&k| next(&self.parts[k]))
                .take(self.parts.len() + 1)
                .collect();
            chain
                .get(self.parts.len())
                .map_or(Ok(chain.len()), |&k| Err(self.parts[k].entry.error(format!("this {if_endless}"))))
        };
        (0..self.parts.len()).map(length).collect()
    }

    fn free(&self) -> impl Iterator<Item = &Part> {
        self.parts
            .iter()
            .filter(|part| part.kind != Kind::Fixed && part.lock.is_none() && part.leader.is_none())
    }

    /// They are the system's first coordinates.
    pub fn coordinates(&self) -> Vec<(String, &Item)> {
        self.free().map(|part| (part.name.clone(), &part.entry)).collect()
    }

    pub fn effort(&self, coordinate: usize) -> Option<&Item> {
        self.free().nth(coordinate)?.entry.get("effort")
    }
}

impl Part {
    fn new(entry: Item) -> Result<Self> {
        // The members of a family are numbered.
        let name = |item: &Item| {
            if item.text()?.contains(crate::formats::text::REPLACEMENT) {
                return Err(item.error("this name cannot be read"));
            }
            Ok(indexed_name(&as_name(item.text()?.trim()), item.counters.iter().map(|&(_, value)| value)))
        };
        let joint: Result<String> = name(entry.allow(&JOINT_KEYS)?.require("name", "name = \"elbow\"")?);
        let (joint, link) = (joint?, entry.get("link").map(name).transpose()?);
        let kinds = [
            ("revolute", Kind::Revolute),
            ("continuous", Kind::Revolute),
            ("prismatic", Kind::Prismatic),
            ("fixed", Kind::Fixed),
        ];
        let kind = entry.get("type").map_or(Ok(Kind::Revolute), |item| item.choice(&kinds))?;
        Ok(Self {
            link: link.unwrap_or(joint.clone()),
            name: joint,
            kind,
            entry,
            parent: None,
            lock: None,
            leader: None,
        })
    }
}
