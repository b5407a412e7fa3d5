//! The keys of a `[[plot]]` that choose what is drawn over its data.

use crate::document::{Item, Value};
use crate::error::Result;
use crate::expr::Expr;
use crate::problem::{Named, Problem};
use crate::report::{EquilibriumSearch, Follow, OrbitSearch, OverlayChoice, PlotKind, Report, Subject};
use crate::sampling::Source;
use crate::study::scope::Scope;

/// The most paths that a legend tells apart.
const MAX_PATHS: usize = 16;
const MAX_NUMBER: u64 = u32::MAX as u64;

/// The searches whose findings a plot may show.
#[derive(Clone, Copy)]
pub struct Searches<'a> {
    pub orbits: Option<&'a OrbitSearch>,
    pub equilibria: Option<&'a EquilibriumSearch>,
}

impl<'a> Searches<'a> {
    fn orbits_follow(self) -> Option<&'a Follow> {
        self.orbits?.follow.as_ref()
    }

    /// The parameter that a plot of branches has across.
    pub fn follow(self) -> Option<&'a Follow> {
        self.orbits_follow().or_else(|| self.equilibria?.follow.as_ref())
    }
}

pub fn read(
    scope: Scope,
    table: &Item,
    problem: &Problem,
    kind: &PlotKind,
    searches: Searches,
) -> Result<Vec<OverlayChoice>> {
    let of_orbits = subject(scope, problem, kind, searches.orbits);
    let of_equilibria = subject_of_equilibria(scope, problem, kind, searches);
    let mut manifolds = Vec::new();
    let is_plane = axes(kind).is_some_and(|axes| axes.iter().all(|axis| reads_state(problem, axis.expr)));
    if is_plane
        && of_orbits == Ok(Subject::OrbitHits)
        && searches.orbits.is_some_and(|search| search.manifolds.is_some())
    {
        manifolds.push(Subject::OrbitManifolds);
    }
    // The manifolds of equilibria are trajectories, which do not lie on a section. So that must ask for them.
    let suits_trajectories = matches!(kind, PlotKind::Path(_)) || table.get("manifolds").is_some();
    let is_grown = searches.equilibria.is_some_and(|search| search.manifolds.is_some());
    if is_plane && of_equilibria == Ok(Subject::Equilibria) && is_grown && suits_trajectories {
        manifolds.push(Subject::EquilibriumManifolds);
    }

    let mut subjects = Vec::new();
    if table.flag("manifolds", true)? {
        if let Some(item) = table.get("manifolds").filter(|_| manifolds.is_empty()) {
            return Err(item.error(
                "no manifolds can be drawn here: that needs `manifolds` in [orbits] or [equilibria], and an `x` and a `y` \
                 of the state; those of orbits lie on a section of their event",
            ));
        }
        subjects = manifolds;
    }
    if table.flag("equilibria", true)? {
        let is_bare = matches!(kind, PlotKind::Branches { .. }) && searches.orbits_follow().is_none();
        match (of_equilibria, table.get("equilibria").or(is_bare.then_some(table))) {
            (Ok(subject), _) => subjects.push(subject),
            (Err(why), Some(item)) => {
                return Err(item.error(format!("no equilibria can be drawn here: {why}")));
            }
            (Err(_), None) => {}
        }
    }
    let whole = |subject| OverlayChoice { subject, numbers: Vec::new(), up_to: usize::MAX };
    let mut choices: Vec<OverlayChoice> = subjects.into_iter().map(whole).collect();
    choices.extend(orbits(scope, table, kind, of_orbits, searches)?);
    if choices.is_empty() && matches!(kind, PlotKind::Branches { .. }) {
        let key = if searches.orbits_follow().is_some() { "orbits" } else { "equilibria" };
        return Err(table.error(format!("with `{key} = false`, this plot would be empty")));
    }
    Ok(choices)
}

/// `None` unless the plot has one expression on each axis.
fn axes(kind: &PlotKind) -> Option<[&Named; 2]> {
    match kind {
        PlotKind::Branches { x, y } | PlotKind::Hits { x, y, .. } => Some([x, y]),
        PlotKind::Path(path) if path.y.len() == 1 => Some([&path.x, &path.y[0]]),
        _ => None,
    }
}

fn reads_state(problem: &Problem, e: Expr) -> bool {
    problem.graph.depends_on(&[e], &problem.ode.components())
}

/// What a plot can show of the equilibria, or why it can show nothing.
fn subject_of_equilibria(
    scope: Scope,
    problem: &Problem,
    kind: &PlotKind,
    searches: Searches,
) -> std::result::Result<Subject, String> {
    let search = searches.equilibria.ok_or("the study has no [equilibria]")?;
    let axes = axes(kind).ok_or("`y` must be one expression")?;
    let times = [scope.state.time, scope.graph.symbol(Report::PERIOD)];
    if let Some(axis) = axes.into_iter().find(|axis| scope.graph.depends_on(&[axis.expr], &times)) {
        return Err(format!(
            "`{}` depends on the time, and an equilibrium has no time of its own",
            axis.name
        ));
    }
    let is_along = |follow: &Follow| match kind {
        PlotKind::Branches { .. } => searches.follow().is_some_and(|across| across.name == follow.name),
        _ => !reads_state(problem, axes[0].expr) && reads_followed(problem, axes[0].expr, follow),
    };
    match kind {
        _ if search.follow.as_ref().is_some_and(is_along) => Ok(Subject::EquilibriumBranches),
        PlotKind::Branches { .. } => {
            Err("they are not followed along the same parameter as the orbits".to_owned())
        }
        _ => Ok(Subject::Equilibria),
    }
}

fn orbits(
    scope: Scope,
    table: &Item,
    kind: &PlotKind,
    subject: std::result::Result<Subject, String>,
    searches: Searches,
) -> Result<Vec<OverlayChoice>> {
    let item = table.get("orbits");
    let is_flag = item.is_none_or(|item| matches!(item.value, Value::Bool(_)));
    let is_bare = matches!(kind, PlotKind::Branches { .. }) && searches.orbits_follow().is_some();
    if is_flag && !table.flag("orbits", true)? {
        return Ok(Vec::new());
    }
    let subject = match subject {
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
    let (subject, axes) = match kind {
        PlotKind::Branches { x, y } => (Subject::OrbitBranches, [x, y]),
        PlotKind::Hits { source, .. } if source.event != search.event => {
            return Err(format!("their hits are those of `{}`", problem.events[search.event].name));
        }
        PlotKind::Hits { x, y, .. } => {
            let is_along =
                |follow: &Follow| !reads_state(problem, x.expr) && reads_followed(problem, x.expr, follow);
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
