//! `[chaos]` and `[sensitivity]`.

use super::document::{Item, Value};
use super::names::Names;
use crate::error::Result;
use crate::expr::{Expr, Unary, normalize};
use crate::hint::Hint;
use crate::problem::{Problem, Trigger};
use crate::variation::{self, Chaos};

const CHAOS_KEYS: [&str; 8] = ["lyapunov", "sali", "gali", "megno", "ftle", "floquet", "after", "twin"];
/// WGSL allows a function 255 parameters.
const MOST_COMPONENTS: usize = 240;

fn listed<'d>(document: &'d Item, key: &str) -> Result<&'d [Item]> {
    document.get("sensitivity").map_or(Ok(&[]), |table| Ok(table.allow(&["derivatives", "sobol"])?.list(key)))
}

/// The inputs to differentiate by: each one's name, symbol and entry.
pub fn inputs<'d>(names: &Names, document: &'d Item) -> Result<Vec<(String, Expr, &'d Item)>> {
    let parameters = document.section("parameters")?.iter().map(|item| names.symbol(&item.name));
    let named = |symbol: Expr| Some((names.graph.name(symbol)?, symbol));
    let known: Vec<(String, Expr)> =
        parameters.chain(names.starts.iter().copied()).filter_map(named).collect();
    let mut found: Vec<(String, Expr, &Item)> = Vec::new();
    for item in listed(document, "derivatives")? {
        let wanted = normalize(item.text()?.trim());
        let Some(&(_, symbol)) = known.iter().find(|(name, _)| *name == wanted) else {
            let (start, all) = (format!("{wanted}_start"), || known.iter().map(|(name, _)| name.as_str()));
            let hint = if all().any(|name| name == start) {
                Hint::suggest(&start)
            } else {
                Hint::nearest(&wanted, all())
            };
            return Err(item.error(format!("`{wanted}` is neither a parameter nor a start{hint}")));
        };
        if found.iter().any(|(name, ..)| *name == wanted) {
            return Err(item.error("this is listed twice"));
        }
        found.push((wanted, symbol, item));
    }
    Ok(found)
}

/// The columns to find Sobol indices of.
pub fn sobol_entries(document: &Item) -> Result<&[Item]> {
    listed(document, "sobol")
}

/// Adds a twin that starts a little way off, and lets expressions use it.
pub fn add_twin(names: &mut Names, problem: &mut Problem, document: &Item) -> Result<()> {
    let Some(table) = document.get("chaos").map(|table| table.allow(&CHAOS_KEYS)).transpose()? else {
        return Ok(());
    };
    let Some(item) = table.get("twin") else { return Ok(()) };
    let has_impacts = document.section("events")?.iter().any(|event| event.get("set").is_some());
    if has_impacts || !problem.events.is_empty() || !problem.ode.system().constraints.is_empty() {
        return Err(item.error(
            "a twin cannot have impacts, samples or constraints of its own: use `lyapunov`, which can",
        ));
    }
    let (g, mut starts) = (names.graph, problem.ode.starts().to_vec());
    for (k, offset) in names.by_component(item.entries()?)? {
        starts[k] = g.add(starts[k], names.constant(offset)?);
    }
    names.twin = variation::add_twin(problem, &starts);
    (names.state, names.system, names.ensemble) =
        (problem.ode.system().state.clone(), Some(problem.ode.system().clone()), problem.ensemble.clone());
    Ok(())
}

/// The distance in (q, q') between a trajectory and its twin.
pub fn separation(names: &Names) -> Option<Expr> {
    let gaps = names
        .state
        .components()
        .into_iter()
        .filter_map(|part| Some(names.graph.sub(*names.twin.get(&part)?, part)));
    gaps.map(|gap| names.graph.power(gap, 2))
        .reduce(|a, b| names.graph.add(a, b))
        .map(|sum| names.graph.unary(Unary::Sqrt, sum))
}

fn chaos(names: &Names, problem: &Problem, document: &Item, table: &Item) -> Result<Chaos> {
    let (system, g) = (problem.ode.system(), names.graph);
    let free = 2 * system.forces.len() + super::system::table(document)?.section("rates")?.len();
    let dimension =
        (free - system.constraints.iter().map(|c| 1 + usize::from(c.is_holonomic)).sum::<usize>()) as u64;
    let too_few =
        |item: &Item| item.error(format!("the motion has too few dimensions for this: {dimension}"));
    let count = |key: &str, least: u64| match table.get(key) {
        None | Some(Item { value: Value::Truth(false), .. }) => Ok(None),
        Some(item) if dimension < least => Err(too_few(item)),
        Some(Item { value: Value::Truth(true), .. }) => Ok(Some(least as usize)),
        Some(item) if item.text().is_ok_and(|text| text == "all") => Ok(Some(dimension as usize)),
        Some(item) => names.count(item, least, dimension).map(|count| Some(count as usize)),
    };
    let [sali, megno, ftle, floquet] = ["sali", "megno", "ftle", "floquet"].map(|key| table.flag(key, false));
    let after = table.get("after").map(|item| names.constant(item)).transpose()?;
    let chaos = Chaos {
        lyapunov: count("lyapunov", 1)?.unwrap_or(0),
        gali: count("gali", 2)?,
        sali: sali?,
        megno: megno?,
        ftle: ftle?,
        floquet: floquet?,
        after,
        free,
    };
    let is_past = after.and_then(|after| {
        let [start, until] = [problem.solver.start, problem.solver.until];
        g.value(problem.fold(g.mul(g.sub(after, until), g.sub(until, start))))
    });
    match table.get("after").filter(|_| is_past.is_some_and(|product| product >= 0.0)) {
        Some(item) => Err(item.error("this leaves none of the run to measure")),
        None if dimension < 1 + u64::from(chaos.sali) => Err(too_few(table)),
        None => Ok(chaos),
    }
}

/// Adds the tangent equations and their columns. The first `measures` are the study's own.
pub fn add_tangents(
    names: &Names,
    problem: &mut Problem,
    (document, shifts): (&Item, &[(String, Expr)]),
    measures: usize,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let (g, twins) = (names.graph, problem.ode.copies.len());
    let chaos = document
        .get("chaos")
        .map(|table| chaos(names, problem, document, table))
        .transpose()?
        .unwrap_or_default();
    let aligned = chaos.gali.unwrap_or(0).max(2 * usize::from(chaos.sali));
    let vectors = shifts.len()
        + chaos.lyapunov.max(chaos.megno.into())
        + aligned
        + chaos.free * usize::from(chaos.ftle || chaos.floquet);
    let Some(table) = document
        .get("chaos")
        .filter(|_| vectors > shifts.len())
        .or(document.get("sensitivity"))
        .filter(|_| vectors > 0)
    else {
        return Ok(());
    };
    let size = (1 + twins + vectors) * problem.ode.layout().own().len() + 2 * chaos.lyapunov;
    let limit = |size: usize| match size > MOST_COMPONENTS {
        true => Err(table.error(format!(
            "with its tangent vectors the state has {size} components; the most is {MOST_COMPONENTS}"
        ))),
        false => Ok(()),
    };
    limit(size)?;
    let periods =
        problem.events.iter().filter(|event| event.stop.is_some() || !event.set.is_empty()).flat_map(
            |event| {
                event.after.into_iter().chain(if let Trigger::Every(period) = event.trigger {
                    Some(period)
                } else {
                    None
                })
            },
        );
    let times: Vec<Expr> = periods
        .chain(problem.measures.iter().filter_map(|measure| measure.after))
        .chain([problem.solver.start])
        .chain(problem.all_switches().times)
        .collect();
    for ((_, shift), item) in shifts.iter().zip(listed(document, "derivatives")?) {
        let changes = g.derivatives(&times, &problem.ensemble.clone().slopes(g, *shift));
        if twins > 0 {
            return Err(item.error("there are no derivatives beside a twin"));
        } else if changes.iter().any(|&change| !g.is_zero(change)) {
            return Err(item.error("there are no derivatives by an input that moves `start`, `after`, a period or a switch in time"));
        }
    }
    let blind_spots = variation::blind_spots(problem, if shifts.is_empty() { 0 } else { measures });
    warnings.extend(blind_spots.iter().map(|why| table.describe(why)));
    variation::add_derivatives(problem, shifts, measures);
    variation::add_chaos(problem, &chaos);
    // With what the vectors note at impacts, which only now is known.
    limit(problem.ode.layout().len())?;
    variation::complete(problem);
    Ok(())
}
