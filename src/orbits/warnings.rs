//! What a search for orbits could not do, and what to change.

use super::frame::Frame;
use super::return_map::ReturnMap;
use super::search::Found;
use super::seeds::Seeds;
use super::{Orbit, Section};
use crate::continuation::{Cycle, Diagram, End, Kind, Point};
use crate::study::OpenMotion;

/// The most places that one warning names.
const MAX_NAMED: usize = 4;
/// A lost orbit that moves less than this in its period has shrunk onto an equilibrium.
const SHRUNK: f64 = 3e-3;

fn event<'a>(section: &'a Section) -> &'a str {
    &section.motion.problem.events[section.event].name
}

pub fn of_seeds(section: &Section, seeds: &Seeds) -> Vec<String> {
    let name = event(section);
    let mut warnings = Vec::new();
    if seeds.hits == 0 {
        let remedy = if section.has_surface() {
            "put its surface where the motion passes, look at its `direction`, `if` and `after`, or run for longer"
        } else {
            "look at its `after`, or run for longer"
        };
        warnings.push(format!("`{name}` was never hit, so there is no seed for an orbit: {remedy}"));
    } else if !seeds.has_returns() {
        warnings.push(format!(
            "no trajectory hit `{name}` twice, so there is no seed for an orbit: run for longer, and let no event stop them sooner"
        ));
    }
    let [used, all] = seeds.trajectories;
    if used < all {
        warnings.push(format!("the seeds of orbits are from {used} of the {all} trajectories, which is all that there is room for"));
    }
    warnings
}

pub fn of_search(section: &Section, found: &Found, up_to: usize) -> Option<String> {
    let name = event(section);
    if found.is_full {
        let count = found.orbits.len();
        Some(format!(
            "the search stopped at {count} orbits, which is all that there is room for: lower `orbits.up_to`"
        ))
    } else if found.without_multipliers > 0 {
        let count = found.without_multipliers;
        Some(format!("{count} orbits are left out, since their multipliers overflow: lower `orbits.up_to`"))
    } else if found.orbits.is_empty() {
        let tried = found.tried;
        Some(format!(
            "no periodic orbit of up to {up_to} hits of `{name}` was found, from {tried} guesses: raise `orbits.up_to`, \
             spread the starts wider, or run for longer"
        ))
    } else {
        None
    }
}

pub fn of_orbits(section: &Section, orbits: &[Orbit], unconfirmed: usize) -> Vec<String> {
    let mut warnings = Vec::new();
    if unconfirmed > 0 {
        let name = event(section);
        let remedy = if section.motion.problem.has_impacts() {
            format!(
                "If another event has a `set` at the instant of `{name}`, name that one, or move `{name}` to another surface"
            )
        } else {
            format!("They may graze the surface of `{name}`: move it")
        };
        warnings.push(format!(
            "{unconfirmed} orbits are left out, since the reference did not confirm them. {remedy}"
        ));
    }
    let neutral = orbits.iter().filter(|orbit| !orbit.spectrum.is_isolated()).count();
    if neutral > 0 {
        warnings.push(format!(
            "{neutral} orbits have a multiplier of 1, so they are at a bifurcation or belong to continuous families; \
             of a family, the table has the members that the seeds led to"
        ));
    }
    warnings
}

pub fn some_of(places: Vec<String>) -> String {
    let more = places.len().saturating_sub(MAX_NAMED);
    let rest = if more > 0 { format!(", and {more} more") } else { String::new() };
    places[..places.len() - more].join(", ") + &rest
}

/// Why a branch could not be followed beyond its `last` point.
fn obstacle(section: &Section, map: &ReturnMap, points: &[Point], last: &Cycle) -> String {
    let name = event(section);
    let shortest = points.iter().map(|point| point.cycle.period()).fold(f64::INFINITY, f64::min);
    if map.travel(last).is_some_and(|travel| travel < SHRUNK) {
        "shrink onto an equilibrium, as at a Hopf point, and end there".to_owned()
    } else if last.period() > 3.0 * shortest && section.has_surface() {
        "are lost as their periods grow, as near a homoclinic orbit".to_owned()
    } else if section.has_surface() {
        format!(
            "are lost, as where an orbit stops crossing the surface of `{name}` or grazes another, or in a canard explosion: move that surface, or search again beyond"
        )
    } else {
        "are lost, as where an orbit grazes an impact or a switch: search again beyond".to_owned()
    }
}

/// What has happened to some branches, each with the places. `obstacle` says why a branch was lost at its last point.
pub fn remarks_on_branches(
    motion: &OpenMotion,
    frame: &Frame,
    diagram: &Diagram,
    obstacle: &dyn Fn(&[Point], &Cycle) -> String,
) -> Vec<String> {
    let name = &motion.followed_name;
    let place = |branch: usize, cycle: &Cycle| {
        let value: f64 = format!("{:.5e}", frame.followed_value(cycle)).parse().unwrap_or(f64::NAN);
        format!("branch {} at {name} = {value:?}", branch + 1)
    };
    let mut remarks: Vec<(String, Vec<String>)> = Vec::new();
    let mut note = |what: String, place: String| match remarks.iter_mut().find(|(known, _)| *known == what) {
        Some((_, places)) => places.push(place),
        None => remarks.push((what, vec![place])),
    };
    for (k, branch) in diagram.branches.iter().enumerate() {
        let points = &branch.points;
        for (end, Point { cycle, .. }) in branch.ends.iter().zip([&points[0], &points[points.len() - 1]]) {
            match end {
                End::Lost => note(obstacle(points, cycle), place(k, cycle)),
                End::Jumped => {
                    let what = "are cut where an impact passes the instant of a hit, and a bifurcation just there is not \
                                listed: move `solver.start` to another phase";
                    note(what.to_owned(), place(k, cycle));
                }
                End::TooLong => {
                    note("are given up, since they wind on or grow without bound".to_owned(), place(k, cycle))
                }
                End::Range | End::Closed | End::Halved => {}
            }
        }
    }
    for found in diagram.bifurcations.iter().filter(|found| found.kind == Kind::Jump) {
        let what = "change their stability by a jump, as at a graze or a switch, which is not listed as a bifurcation";
        note(what.to_owned(), place(found.branch, &found.point.cycle));
    }
    for found in &diagram.dead_ends {
        let what = "have a bifurcation whose new branch was not found: search again just beyond it";
        note(what.to_owned(), place(found.branch, &found.point.cycle));
    }
    remarks.into_iter().map(|(what, places)| format!("{what} ({})", some_of(places))).collect()
}

pub fn of_diagram(section: &Section, diagram: &Diagram, map: &ReturnMap) -> Vec<String> {
    let name = &section.motion.followed_name;
    let why_lost = |points: &[Point], last: &Cycle| obstacle(section, map, points, last);
    let remarks = remarks_on_branches(section.motion, section.frame, diagram, &why_lost);
    let mut warnings: Vec<String> = remarks.iter().map(|remark| format!("some branches {remark}")).collect();
    if diagram.not_isolated > 0 {
        let count = diagram.not_isolated;
        warnings.push(format!(
            "{count} orbits with a multiplier of 1 are not followed: start from another value of `{name}`"
        ));
    }
    if diagram.left_over > 0 {
        let count = diagram.left_over;
        warnings.push(format!(
            "{count} orbits are not followed, since there are too many branches: lower `orbits.up_to`"
        ));
    }
    warnings
}

pub fn of_doubtful_branches(numbers: &[usize]) -> Option<String> {
    let numbers = some_of(numbers.iter().map(usize::to_string).collect());
    (!numbers.is_empty()).then(|| {
        format!(
            "a second integration did not confirm all points of some branches ({numbers}), as where an orbit gains a hit: \
             such points are left out, and bifurcations among them are doubtful"
        )
    })
}
