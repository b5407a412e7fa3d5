//! Gives a problem its force laws, and refuses what cannot go with them.

use crate::document::Item;
use crate::error::Result;
use crate::expr::{Expr, Notation, Printer};
use crate::mechanics::Inequality;
use crate::problem::{Problem, Relays, Requirement, Saturation};

/// `None` if the problem has no force law. A twin would need an active set of its own, so beside one, friction does not stick.
pub fn add(root: &Item, problem: &mut Problem, saturations: &[Saturation]) -> Result<Option<Relays>> {
    if problem.is_map() {
        return Ok(None);
    }
    let has_contacts = !problem.ode.system().inequalities.is_empty();
    if let Some(twin) = root.get("chaos").and_then(|chaos| chaos.get("twin")) {
        if has_contacts {
            return Err(twin
                .error("a twin cannot have contacts or joint limits of its own: use `lyapunov`, which can"));
        }
        if !saturations.is_empty() {
            return Err(twin.error("a twin cannot slide along a controller's `limit`, as `ki` needs it to: use `lyapunov`, which can"));
        }
        return Ok(None);
    }
    if has_contacts {
        require_forwards(root, problem)?;
        let g = &*problem.graph.clone();
        problem.require_feasible_contacts(|inequality: &Inequality| {
            let name = match inequality.number {
                Some(number) => format!("constraint {}", number + 1),
                None => "a joint's limit".to_owned(),
            };
            let printer = Printer::new(g, &[inequality.gap], Notation::Text);
            if printer.intermediates.is_empty() {
                format!("{name}, {} >= 0", printer.text(inequality.gap))
            } else {
                name
            }
        });
    }
    let relays = problem.add_force_laws(saturations);
    Ok((!problem.ode.laws().is_empty()).then_some(relays))
}

/// What is likely not meant, in the contacts that `constraints` states.
pub fn warnings(problem: &Problem) -> Vec<String> {
    let g = &*problem.graph;
    let coordinates = &problem.ode.system().state.coordinates;
    let mut warnings = Vec::new();
    for inequality in &problem.ode.system().inequalities {
        let Some(number) = inequality.number.map(|position| position + 1) else { continue };
        if let Some(gap) = problem.widest_closed_gap(inequality.gap) {
            warnings.push(format!(
                "a start that is {gap:.2e} from constraint {number} counts as touching it, since that is under 1e-6 of its terms: \
                 to keep the gap, measure the coordinates from the contact"
            ));
        }
        let slopes: Vec<Expr> = coordinates.iter().map(|&q| g.partial(inequality.gap, q)).collect();
        let bends: Vec<Expr> = coordinates.iter().flat_map(|&q| g.partials(&slopes, q)).collect();
        if inequality.friction.is_some()
            && g.depends_on(&slopes, coordinates)
            && !g.depends_on(&bends, coordinates)
        {
            warnings.push(format!(
                "friction is in proportion to the multiplier of constraint {number}, which is no distance, so that is not the normal force: \
                 write a distance, as in `hypot(x, y) <= r`"
            ));
        }
    }
    warnings
}

/// A warning for each demand that could need to slide along its limit, and has got no force law for that.
pub fn unable_to_slide(problem: &Problem, saturations: &[Saturation]) -> Vec<String> {
    let driven = &problem.ode.own_components()[problem.ode.layout().coordinates().end..];
    let mut warnings = Vec::new();
    for saturation in saturations {
        let has_law = problem.ode.laws().all.iter().any(|law| law.name == saturation.law_name());
        if !has_law && problem.graph.depends_on(&[problem.fold(saturation.actuator.demand)], driven) {
            warnings.push(format!(
                "the demand on `{}` cannot slide along its `limit`, and a trajectory that needs it to ends as `stalled`: \
                 smooth any `sign` in the demand with `tanh`, or give the controller a `period`",
                saturation.coordinate
            ));
        }
    }
    warnings
}

/// An impact that loses energy cannot be undone.
fn require_forwards(root: &Item, problem: &mut Problem) -> Result<()> {
    let g = &*problem.graph;
    let duration = g.sub(problem.solver.until, problem.solver.start);
    let why = "contacts and joint limits cannot run backwards in time";
    if g.value(problem.fold(duration)).is_some_and(|duration| duration < 0.0) {
        return Err(root.get("solver").and_then(|solver| solver.get("until")).unwrap_or(root).error(why));
    }
    let complaint = format!("{why}, but `until` less `start` is");
    problem.requirements.push(Requirement { margin: duration, complaint, quantity: duration });
    Ok(())
}
