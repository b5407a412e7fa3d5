//! What a search for equilibria could not do, and what to change.

use super::branches::{Followed, MAX_LEVELS};
use super::search::{CONTINUUM_POINTS, Guesses, Swamped};
use super::stability::{Equilibrium, Kind};
use crate::continuation::Cycle;
use crate::orbits::{Frame, remarks_on_branches, some_of};
use crate::problem::{Problem, Role};
use crate::sampling::Source;
use crate::study::OpenMotion;

/// `stated` is the study's own problem.
pub fn of_search(stated: &Problem, guesses: &Guesses, equilibria: &[Equilibrium]) -> Vec<String> {
    let mut warnings = Vec::new();
    if equilibria.is_empty() {
        warnings.push(
            "no equilibrium was found: if there is one, spread the starts wider, or put one near it"
                .to_owned(),
        );
    }
    if guesses.is_partial {
        let count = guesses.settings();
        warnings.push(format!(
            "equilibria were sought for {count} values of the parameters and the conserved quantities, which is all that \
             there is room for: sweep fewer"
        ));
    }
    let count_of = |kind: Kind| equilibria.iter().filter(|found| found.kind == kind).count();
    if count_of(Kind::Continuum) > 0 {
        warnings.push(format!(
            "some equilibria form a continuum, of which the table has up to {CONTINUUM_POINTS} points in each cell, with \
             the kind `continuum`; those are not followed"
        ));
    }
    if count_of(Kind::Switch) > 0 {
        warnings.push(
            "some equilibria lie where the equations or their slopes jump, so they have the kind `switch` and no \
             eigenvalues: smooth the switch to get them"
                .to_owned(),
        );
    }
    if !stated.ode.laws().is_empty() {
        warnings.push(
            "equilibria at which friction sticks, a relay slides or a contact is closed are not sought: for those, smooth \
             the `sign`, or make the contact a constraint with `=`"
                .to_owned(),
        );
    }
    if let Some(event) = stated.events.iter().find(|event| event.role == Role::User && !event.set.is_empty())
    {
        let name = &event.name;
        warnings.push(format!(
            "the equilibria are those of the equations alone: `events.{name}.set` may keep the motion from some, or hold \
             it elsewhere"
        ));
    }
    warnings
}

/// A point's parameters and state, as in "(D = 0.1, x = 1.0)".
fn place(motion: &OpenMotion, frame: &Frame, point: &Cycle) -> String {
    let problem = &motion.problem;
    let entry = |name: &str, value: f64| {
        let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
        format!("{name} = {rounded:?}")
    };
    let mut entries = Vec::new();
    for (&k, &value) in motion.parameters.iter().zip(&frame.settings[point.setting].parameters) {
        let input = &problem.ensemble.varied[k];
        if !matches!(input.source, Source::Shift) {
            entries.push(entry(&input.name, value));
        }
    }
    let state = frame.state(point, 0);
    for (k, name) in problem.state_names()[problem.ode.layout().own()].iter().enumerate() {
        entries.push(entry(name, frame.shown(k, state[k])));
    }
    format!("({})", entries.join(", "))
}

pub fn of_swamped(motion: &OpenMotion, frame: &Frame, swamped: &[Swamped]) -> Option<String> {
    let count: usize = swamped.iter().map(|setting| setting.count).sum();
    let nearest = swamped.iter().filter_map(|setting| setting.nearest.as_ref());
    let places = some_of(nearest.map(|point| place(motion, frame, point)).collect());
    (count > 0).then(|| {
        format!(
            "{count} candidates for an equilibrium were dropped, since one huge term swamps several equations there, and \
             rounding hides whether they hold. The nearest to the origin in each cell: {places}. If one may be true, \
             change the variables so that only one equation has that term"
        )
    })
}

pub fn of_branches(motion: &OpenMotion, frame: &Frame, followed: &Followed) -> Vec<String> {
    let name = &motion.followed_name;
    let lost = "are lost, as at a switch, a contact or the edge of the equations' domain: sweep beyond";
    let remarks = remarks_on_branches(motion, frame, &followed.diagram, &|_, _| lost.to_owned());
    let mut warnings: Vec<String> =
        remarks.iter().map(|remark| format!("some branches of equilibria {remark}")).collect();
    if followed.has_no_start {
        warnings.push(format!(
            "no equilibrium is followed, since none in the range is isolated and smooth: start from another value of `{name}`"
        ));
    }
    if followed.has_more_levels {
        warnings.push(format!(
            "equilibria are followed for the first {MAX_LEVELS} values of the conserved quantities only: let the starts \
             share their momenta and totals"
        ));
    }
    if followed.diagram.left_over > 0 {
        let count = followed.diagram.left_over;
        warnings.push(format!(
            "{count} equilibria are not followed, since there are too many branches: sweep fewer cells"
        ));
    }
    if !followed.trimmed.is_empty() {
        let numbers = some_of(followed.trimmed.iter().map(usize::to_string).collect());
        warnings.push(format!(
            "some branches of equilibria ({numbers}) leave the constraints, as at a singular pose: such points are left \
             out, and bifurcations among them are doubtful"
        ));
    }
    warnings
}
