//! A URDF becomes the same entries as `joints` has, each with its place in the URDF.

use std::collections::{BTreeMap, BTreeSet};

use super::xml::{self, Element};
use crate::error::Result;
use crate::expr::nearest;
use crate::study::document::{Item, Value};
use crate::study::source::Source;

const XACRO: &str = "is unexpanded xacro: run `xacro FILE > robot.urdf`, and name that file";
/// What changes nothing about the motion, or is read.
const HARMLESS: [&str; 12] = [
    "link", "joint", "material", "visual", "inertial", "origin", "parent", "child", "axis", "dynamics",
    "mimic", "limit",
];

/// The root link's name, and an entry for each joint in file order.
pub fn read(source: Source, warnings: &mut Vec<String>) -> Result<(String, Vec<Item>)> {
    let robot = xml::parse(source)?;
    if let Some(element) = robot.find(&|element| element.name.starts_with("xacro:")) {
        return Err(element.place.error(&format!("<{}> {XACRO}", element.name)));
    } else if robot.name != "robot" {
        return Err(robot
            .place
            .error(&format!("a URDF's top element is <robot>, not <{}>: convert it to URDF", robot.name)));
    }
    check_spelling(&robot)?;
    let mut links = BTreeMap::new();
    for link in robot.all("link") {
        let name = text(link, "name")?;
        if let Some((first, _)) = links.insert(name, (link, inertial(link)?)) {
            let why = format!(
                "<link> `{name}` is declared twice, here and on line {}: rename one",
                first.place.line()
            );
            return Err(link.place.error(&why));
        }
    }
    // Drake and Gazebo let a joint hang from `world` without declaring it.
    let ends = robot.all("joint").flat_map(|joint| joint.all("parent"));
    for world in ends.filter(|parent| parent.attribute("link") == Some("world")) {
        links.entry("world").or_insert((world, Vec::new()));
    }
    let (mut entries, mut parents) = (Vec::new(), BTreeMap::new());
    for joint in robot.all("joint") {
        let name = text(joint, "name")?;
        let end = |tag: &str| {
            let end = joint
                .child(tag)?
                .ok_or_else(|| joint.place.error(&format!("<joint> `{name}` needs <{tag} link=\"...\"/>")))?;
            let link = text(end, "link")?;
            links.contains_key(link).then_some((end, link)).ok_or_else(|| {
                let advice = nearest(link, links.keys().copied())
                    .map_or("add that <link>".to_owned(), |near| format!("did you mean `{near}`?"));
                end.place.error(&format!(
                    "<joint> `{name}` has the {tag} `{link}`, but that link is missing: {advice}"
                ))
            })
        };
        let (parent, child) = (end("parent")?, end("child")?);
        if let Some(other) = parents.insert(child.1, name) {
            let why = format!(
                "<joint> `{name}` closes a loop, since `{}` is already the child of `{other}`",
                child.1
            );
            return Err(joint
                .place
                .error(&format!("{why}: remove one of them, and close the loop with `constraints`")));
        }
        let mut fields = motion(joint)?;
        let key = format!("<joint> `{name}`");
        let named = [("name", (joint, name)), ("parent", parent), ("link", child)];
        fields.extend(
            named.map(|(field, (element, name))| item(&key, field, element, Value::Text(name.to_owned()))),
        );
        fields.extend(links[child.1].1.iter().cloned());
        entries.push(item(&key, name, joint, Value::Table(fields)));
    }
    let mut roots: Vec<_> = links.iter().filter(|(name, _)| !parents.contains_key(*name)).collect();
    roots.sort_by_key(|(_, (link, _))| link.place.span.start);
    warnings.extend(left_out(&robot));
    match roots[..] {
        [(first, _), (second, (link, _)), ..] => Err(link.place.error(&format!(
            "<link> `{second}` is a second root beside `{first}`: attach it with a <joint>, or remove it"
        ))),
        _ if entries.is_empty() => {
            Err(robot.place.error("<robot> has no <joint>, so nothing in it can move"))
        }
        // With no root there is a loop, which putting the joints in order will name.
        _ => Ok((roots.first().map_or(String::new(), |(name, _)| name.to_string()), entries)),
    }
}

/// Where a missing attribute has a default, a misspelt one would silently change the robot.
fn check_spelling(robot: &Element) -> Result<()> {
    let inertials =
        || robot.all("link").flat_map(|link| link.all("inertial")).flat_map(|inertial| &inertial.children);
    if let Some(stray) = inertials().find(|part| !["origin", "mass", "inertia"].contains(&part.name.as_str()))
    {
        return Err(stray
            .place
            .error(&format!("<inertial> holds <origin>, <mass> and <inertia>, not <{}>", stray.name)));
    }
    let moves = |joint: &&Element| joint.attribute("type") != Some("fixed");
    let origins = robot.all("joint").flat_map(|joint| joint.all("origin"));
    for element in
        robot.all("joint").filter(moves).flat_map(|joint| &joint.children).chain(origins).chain(inertials())
    {
        let known: &[&str] = match element.name.as_str() {
            "origin" => &["xyz", "rpy"],
            "axis" => text(element, "xyz").map(|_| &["xyz"])?,
            "inertia" => &["ixx", "ixy", "ixz", "iyy", "iyz", "izz"],
            "mimic" => &["joint", "multiplier", "offset"],
            _ => continue,
        };
        if let Some((name, _)) = element.attributes.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            return Err(element.place.error(&format!(
                "<{}> has no attribute `{name}`: expected {}",
                element.name,
                known.join(", ")
            )));
        }
    }
    Ok(())
}

fn item(key: &str, name: &str, element: &Element, value: Value) -> Item {
    Item::new(key.to_owned(), name, element.place.clone(), value)
}

fn text<'e>(element: &'e Element, attribute: &str) -> Result<&'e str> {
    let name = &element.name;
    match element.attribute(attribute).map(str::trim).filter(|value| !value.is_empty()) {
        Some(value) if value.contains("${") || value.contains("$(") => {
            Err(element.place.error(&format!("<{name}> {attribute}=\"{value}\" {XACRO}")))
        }
        Some(value) => Ok(value),
        None => Err(element.place.error(&format!("<{name}> needs {attribute}=\"...\""))),
    }
}

/// An attribute's numbers, as a field of an entry.
fn numbers(owner: &str, element: &Element, (attribute, field): (&str, &str), count: usize) -> Result<Item> {
    let (key, written) = (format!("{owner}, <{}> {attribute}", element.name), text(element, attribute)?);
    let values: Option<Vec<f64>> =
        written.split_whitespace().map(|word| word.parse().ok().filter(|x: &f64| x.is_finite())).collect();
    let values = values.filter(|values| values.len() == count).ok_or_else(|| {
        let wanted = if count == 1 {
            "a number such as 0.5"
        } else {
            "three numbers with spaces between, such as \"0 0 0.5\""
        };
        element.place.error(&format!("{key}: expected {wanted}, found \"{written}\""))
    })?;
    let mut parts: Vec<Item> =
        values.into_iter().map(|value| item(&key, field, element, Value::Number(value))).collect();
    Ok(if count == 1 { parts.remove(0) } else { item(&key, field, element, Value::Array(parts)) })
}

/// Those of these attributes that a child, if there is one, has.
fn optional(
    owner: &str,
    child: Option<&Element>,
    attributes: &[(&str, &str)],
    count: usize,
) -> Result<Vec<Item>> {
    let Some(child) = child else { return Ok(Vec::new()) };
    attributes
        .iter()
        .filter(|(name, _)| child.attribute(name).is_some())
        .map(|&names| numbers(owner, child, names, count))
        .collect()
}

fn motion(joint: &Element) -> Result<Vec<Item>> {
    let (key, kind) = (format!("<joint> `{}`", text(joint, "name")?), text(joint, "type")?);
    if kind == "floating" || kind == "planar" {
        let remedy = "make it fixed, or a chain of prismatic and continuous joints";
        return Err(joint.place.error(&format!("{key} is {kind}, which is not supported: {remedy}")));
    }
    let mut fields = vec![item(&key, "type", joint, Value::Text(kind.to_owned()))];
    fields.extend(optional(&key, joint.child("origin")?, &[("xyz", "xyz"), ("rpy", "rpy")], 3)?);
    if kind == "fixed" {
        return Ok(fields);
    }
    fields.extend(optional(&key, joint.child("axis")?, &[("xyz", "axis")], 3)?);
    fields.extend(optional(
        &key,
        joint.child("dynamics")?,
        &[("damping", "damping"), ("friction", "friction")],
        1,
    )?);
    let limit = joint.child("limit")?.filter(|limit| {
        limit.attribute("effort").is_some_and(|effort| effort.trim().parse() != Ok(f64::INFINITY))
    });
    fields.extend(optional(&key, limit, &[("effort", "effort")], 1)?);
    if let Some(mimic) = joint.child("mimic")? {
        let mut parts =
            optional(&key, Some(mimic), &[("multiplier", "multiplier"), ("offset", "offset")], 1)?;
        parts.push(item(
            &format!("{key}, <mimic>"),
            "joint",
            mimic,
            Value::Text(text(mimic, "joint")?.to_owned()),
        ));
        fields.push(item(&key, "mimic", mimic, Value::Table(parts)));
    }
    Ok(fields)
}

fn inertial(link: &Element) -> Result<Vec<Item>> {
    let key = format!("<link> `{}`", text(link, "name")?);
    let Some(inertial) = link.child("inertial")? else { return Ok(Vec::new()) };
    let mass = inertial
        .child("mass")?
        .ok_or_else(|| inertial.place.error(&format!("{key}: <inertial> needs <mass value=\"...\"/>")))?;
    let mass = numbers(&key, mass, ("value", "mass"), 1)?;
    if matches!(mass.value, Value::Number(value) if value < 0.0) {
        return Err(mass.error("a mass cannot be negative: correct it, or remove the <inertial>"));
    }
    let mut fields =
        optional(&key, inertial.child("origin")?, &[("xyz", "center"), ("rpy", "inertia_rpy")], 3)?;
    fields.push(mass);
    if let Some(tensor) = inertial.child("inertia")? {
        let wrapped = |value| item(&format!("{key}, <inertia>"), "inertia", tensor, value);
        let entry = |name: &str| match tensor.attribute(name) {
            None if name[1..2] != name[2..] => Ok(wrapped(Value::Number(0.0))),
            _ => numbers(&key, tensor, (name, "inertia"), 1),
        };
        let row = |names: [&str; 3]| {
            Ok(wrapped(Value::Array(names.into_iter().map(entry).collect::<Result<_>>()?)))
        };
        let rows = [["ixx", "ixy", "ixz"], ["ixy", "iyy", "iyz"], ["ixz", "iyz", "izz"]].into_iter().map(row);
        fields.push(wrapped(Value::Array(rows.collect::<Result<_>>()?)));
    }
    Ok(fields)
}

/// One message for all that the file holds and the simulation does not.
fn left_out(robot: &Element) -> Option<String> {
    let parts = robot.all("link").chain(robot.all("joint")).flat_map(|part| &part.children);
    let mut kinds = BTreeSet::new();
    for element in robot.children.iter().chain(parts) {
        let has = |attributes: &[&str]| attributes.iter().any(|name| element.attribute(name).is_some());
        match element.name.as_str() {
            "limit" if has(&["lower", "upper", "velocity"]) => drop(kinds.insert("joint limits".to_owned())),
            "dynamics" => {
                let others =
                    element.attributes.iter().filter(|(name, _)| name != "damping" && name != "friction");
                kinds.extend(others.map(|(name, _)| format!("<dynamics {name}>")));
            }
            name if !HARMLESS.contains(&name) => drop(kinds.insert(format!("<{name}>"))),
            _ => {}
        }
    }
    let kinds = kinds.into_iter().rev().collect::<Vec<_>>().join(", ");
    (!kinds.is_empty())
        .then(|| format!("{} holds things that are not simulated: {kinds}", robot.place.source.name))
}
