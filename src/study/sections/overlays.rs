//! The keys of a `[[plot]]` that choose what is drawn over its data.

use crate::document::{Item, Value};
use crate::error::Result;
use crate::expr::Expr;
use crate::problem::Problem;
use crate::report::{Follow, OrbitSearch, OverlayChoice, PlotKind, Subject};
use crate::sampling::Source;
use crate::study::scope::Scope;

/// The most paths that a legend tells apart.
const MAX_PATHS: usize = 16;
const MAX_NUMBER: u64 = u32::MAX as u64;

pub fn read(
    scope: Scope,
    table: &Item,
    problem: &Problem,
    kind: &PlotKind,
    search: Option<&OrbitSearch>,
) -> Result<Vec<OverlayChoice>> {
    let item = table.get("orbits");
    let is_flag = item.is_none_or(|item| matches!(item.value, Value::Bool(_)));
    let is_bare = matches!(kind, PlotKind::Branches { .. });
    if is_flag && !table.flag("orbits", true)? {
        if is_bare {
            return Err(table.error("with `orbits = false`, this plot would be empty"));
        }
        return Ok(Vec::new());
    }
    let subject = match subject(scope, problem, kind, search) {
        Ok(subject) => subject,
        Err(why) => {
            return match item.or(table.get("up_to")).or(is_bare.then_some(table)) {
                Some(asking) => Err(asking.error(format!("no orbits can be drawn here: {why}"))),
                None => Ok(Vec::new()),
            };
        }
    };
    let mut numbers = Vec::new();
    if let Some(item) = item.filter(|_| !is_flag) {
        for number in item.one_or_many() {
            numbers.push(scope.count(number, 1, MAX_NUMBER)? as usize);
        }
        if numbers.is_empty() {
            return Err(item.expected("true, false, or some numbers, as in [1, 3]"));
        }
        if subject == Subject::OrbitPaths && numbers.len() > MAX_PATHS {
            return Err(item.error(format!("a plot shows the paths of at most {MAX_PATHS} orbits")));
        }
    }
    numbers.sort_unstable();
    let up_to = table.optional("up_to", |item| scope.count(item, 1, MAX_NUMBER))?.unwrap_or(MAX_NUMBER);
    Ok(vec![OverlayChoice { subject, numbers, up_to: up_to as usize }])
}

/// What a plot can show of the orbits, or why it can show nothing.
fn subject(
    scope: Scope,
    problem: &Problem,
    kind: &PlotKind,
    search: Option<&OrbitSearch>,
) -> std::result::Result<Subject, String> {
    let search = search.ok_or("the study has no [orbits]")?;
    let g = scope.graph;
    let reads_state = |e: Expr| g.depends_on(&[e], &problem.ode.components());
    let (subject, axes) = match kind {
        PlotKind::Branches { x, y } => (Subject::OrbitBranches, [x, y]),
        PlotKind::Hits { event, .. } if *event != search.event => {
            return Err(format!("their hits are those of `{}`", problem.events[search.event].name));
        }
        PlotKind::Hits { x, y, .. } => {
            let is_along = |follow: &Follow| !reads_state(x.expr) && reads_followed(problem, x.expr, follow);
            let is_diagram = search.follow.as_ref().is_some_and(is_along);
            (if is_diagram { Subject::OrbitBranches } else { Subject::OrbitHits }, [x, y])
        }
        PlotKind::Path(path) if path.y.len() == 1 => {
            (if problem.is_map() { Subject::OrbitHits } else { Subject::OrbitPaths }, [&path.x, &path.y[0]])
        }
        _ => return Err("`y` must be one expression".to_owned()),
    };
    match axes.into_iter().find(|axis| g.depends_on(&[axis.expr], &[scope.state.time])) {
        Some(axis) => {
            Err(format!("`{}` depends on the time, and an orbit has no time of its own", axis.name))
        }
        None => Ok(subject),
    }
}

/// Whether an expression reads the followed parameter, or an input that is computed from it.
fn reads_followed(problem: &Problem, e: Expr, follow: &Follow) -> bool {
    let g = &*problem.graph;
    let mut roots = vec![e];
    for input in &problem.ensemble.varied {
        if let Source::Derived(formula) = input.source
            && g.depends_on(&[e], &[input.symbol])
        {
            roots.push(formula);
        }
    }
    g.symbols_in(&roots).into_iter().any(|symbol| g.name(symbol).as_ref() == Some(&follow.name))
}
