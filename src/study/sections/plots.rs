//! `[[plot]]`. Whatever would make a picture impossible is refused before any work is done.

use std::collections::HashSet;

use super::overlays::{self, Searches};
use crate::document::{Item, Value};
use crate::error::Result;
use crate::expr::normalize;
use crate::hint::Hint;
use crate::problem::{AttractorSearch, Column, Named, Problem, Role, Statistic};
use crate::report::{CellField, Colormap, Field, MapPlot, PathPlot, Plot, PlotKind, Report};
use crate::sampling::Axis;
use crate::study::defaults;
use crate::study::scope::Scope;

/// A kind of plot: its name, its keys beside [`COMMON_KEYS`], and its reader.
type Kind = (&'static str, &'static [&'static str], fn(&Reader) -> Result<PlotKind>);

/// To add a kind of plot, add it here.
const KINDS: [Kind; 12] = [
    ("map", &["color", "x", "y", "log", "range", "colormap"], |plot| plot.map(false)),
    ("basin", &["color", "x", "y", "log", "range"], |plot| plot.map(true)),
    ("path", &["x", "y", "log_x", "log_y", "orbits", "up_to", "equilibria", "manifolds"], |plot| plot.path()),
    ("band", &["y", "log_y"], |plot| plot.band()),
    (
        "section",
        &["event", "x", "y", "log_x", "log_y", "orbits", "up_to", "equilibria", "manifolds"],
        |plot| plot.section(),
    ),
    (
        "bifurcation",
        &["event", "x", "y", "log_x", "log_y", "orbits", "up_to", "equilibria", "manifolds"],
        |plot| plot.bifurcation(),
    ),
    ("branches", &["x", "y", "log_x", "log_y", "orbits", "up_to", "equilibria", "manifolds"], |plot| {
        plot.branches()
    }),
    ("scatter", &["x", "y", "log_x", "log_y"], |plot| plot.scatter()),
    ("histogram", &["x", "bins", "log_x"], |plot| plot.histogram()),
    ("curve", &["x", "y", "error", "log_x", "log_y"], |plot| plot.curve()),
    ("sobol", &["column"], |plot| plot.sobol()),
    ("fit", &["recordings"], |plot| plot.fit()),
];
const COMMON_KEYS: [&str; 3] = ["kind", "name", "title"];
const COLORMAPS: [(&str, Colormap); 5] = [
    ("viridis", Colormap::Viridis),
    ("magma", Colormap::Magma),
    ("inferno", Colormap::Inferno),
    ("plasma", Colormap::Plasma),
    ("cividis", Colormap::Cividis),
];
/// Each has a file open throughout the run, and most systems allow a process 1,024.
const MAX_PLOTS: usize = 1000;
const MAX_BINS: u64 = 1000;
const MAX_HUES: usize = 8;
/// The recordings that a picture of a fit has side by side.
const MAX_RECORDINGS: usize = 6;
const MAX_LINES: u64 = 16;

/// `sobol` are the columns that have Sobol indices.
pub fn read(
    scope: Scope,
    root: &Item,
    problem: &Problem,
    sobol: &[Field],
    has_cells: bool,
    searches: Searches,
) -> Result<Vec<Plot>> {
    let mut plots: Vec<Plot> = Vec::new();
    let mut taken = HashSet::new();
    if let Some(table) = root.list("plot").get(MAX_PLOTS) {
        return Err(table.error(format!("a study has at most {MAX_PLOTS} plots")));
    }
    for table in root.list("plot") {
        table.entries()?;
        let (_, keys, read) =
            table.require("kind", "kind = \"map\"")?.choice(&KINDS.map(|kind| (kind.0, kind)))?;
        table.allow(&[&COMMON_KEYS, keys].concat())?;
        let kind = read(&Reader { scope, problem, sobol, has_cells, searches, root, table })?;
        let name = name(table, &kind, &taken)?;
        taken.insert(name.to_lowercase());
        plots.push(Plot {
            name,
            title: table.optional("title", Item::text)?.map(str::to_owned),
            overlays: overlays::read(scope, table, problem, &kind, searches)?,
            kind,
            log: [table.flag("log_x", false)?, table.flag("log_y", false)?],
        });
    }
    if let Some(fit) = root.get("fit")
        && !plots.iter().any(|plot| matches!(plot.kind, PlotKind::Fit { .. }))
    {
        let kind = PlotKind::Fit { recordings: first_recordings(fit) };
        let name = default_name(&kind, &taken);
        plots.push(Plot { name, title: None, kind, log: [false; 2], overlays: Vec::new() });
    }
    Ok(plots)
}

fn first_recordings(fit: &Item) -> Vec<usize> {
    (0..fit.list("data").len().min(MAX_RECORDINGS)).collect()
}

/// The name that tells a plot's file from the others'. `earlier` has their names in lower case.
fn name(table: &Item, kind: &PlotKind, earlier: &HashSet<String>) -> Result<String> {
    let is_taken = |name: &str| earlier.contains(&name.to_lowercase());
    if let Some(item) = table.get("name") {
        let name = item.text()?;
        if is_taken(name) {
            return Err(item.error(format!("two plots are named `{name}`, and would share a file")));
        }
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return Err(item.expected("letters, digits, _ and -, to go in a file name"));
        }
        return Ok(name.to_owned());
    }
    Ok(default_name(kind, earlier))
}

fn default_name(kind: &PlotKind, earlier: &HashSet<String>) -> String {
    let is_taken = |name: &str| earlier.contains(&name.to_lowercase());
    match kind {
        PlotKind::Map(map) if !is_taken(&map.color_name) => return map.color_name.clone(),
        PlotKind::Fit { .. } if !is_taken(Report::FIT) => return Report::FIT.to_owned(),
        _ => {}
    }
    let mut number = earlier.len() + 1;
    while is_taken(&format!("plot{number}")) {
        number += 1;
    }
    format!("plot{number}")
}

/// The numeric column of the results that `item` names.
pub fn column(problem: &Problem, item: &Item) -> Result<Field> {
    let wanted = normalize(item.text()?).replace('\'', "_dot");
    let mut columns = problem.columns();
    columns.retain(|(_, column)| column.is_numeric());
    if let Some(found) = columns.iter().find(|(name, _)| *name == wanted) {
        return Ok(found.clone());
    }
    let known = columns.iter().map(|(name, _)| name);
    let hint = Hint::nearest(&wanted, known.clone()).or_list("there are", known);
    Err(item.error(format!("there is no numeric column `{wanted}`{hint}")))
}

/// A start's axis may be named without its `_start` or, with `carry`, its `_first`.
fn is_named(axis: &Axis, name: &str) -> bool {
    axis.name == name || axis.name == format!("{name}_start") || axis.name == format!("{name}_first")
}

fn at_least_one(item: &Item) -> Result<&[Item]> {
    match item.one_or_many() {
        [] => Err(item.expected("at least one")),
        items => Ok(items),
    }
}

/// Reads one plot.
struct Reader<'a> {
    scope: Scope<'a>,
    problem: &'a Problem,
    sobol: &'a [Field],
    has_cells: bool,
    searches: Searches<'a>,
    root: &'a Item,
    table: &'a Item,
}

impl Reader<'_> {
    fn fit(&self) -> Result<PlotKind> {
        let fit = self.root.get("fit").ok_or_else(|| self.table.error("the study has no [fit] to draw"))?;
        let Some(list) = self.table.get("recordings") else {
            return Ok(PlotKind::Fit { recordings: first_recordings(fit) });
        };
        if at_least_one(list)?.len() > MAX_RECORDINGS {
            return Err(list.error(format!("a picture shows at most {MAX_RECORDINGS} recordings")));
        }
        let mut recordings = Vec::new();
        for item in list.one_or_many() {
            recordings.push(self.scope.count(item, 1, fit.list("data").len() as u64)? as usize - 1);
        }
        Ok(PlotKind::Fit { recordings })
    }

    fn map(&self, is_basin: bool) -> Result<PlotKind> {
        let table = self.table;
        let CellField { name: color_name, column: color, statistic } = match table.get("color") {
            None if is_basin => {
                CellField { name: "t".to_owned(), column: Column::Time, statistic: Statistic::Mean }
            }
            _ => self.cell_field(table.require("color", "color = \"t\"")?)?,
        };
        if is_basin && statistic != Statistic::Mean {
            return Err(
                table.error(format!("a basin is darkened by a column; for `{color_name}`, use a map"))
            );
        }
        let stops = self.problem.events.iter().filter(|event| event.stop.is_some()).count();
        if is_basin && !(1..=MAX_HUES).contains(&stops) {
            let why = format!(
                "a basin has a hue for each event with `stop`, so it needs from 1 to {MAX_HUES} of them"
            );
            return Err(table.error(why));
        }
        let axes = match self.swept_axes()[..] {
            [first, second] => Ok(self.oriented([first, second])?),
            ref axes => Err(table
                .describe(&format!("a map needs exactly two grid axes, but the study has {}", axes.len()))),
        };
        let log = table.flag("log", false)?;
        let range = table.optional("range", |item| match self.scope.fixed_array(item)?[..] {
            [low, high] if low < high && (low > 0.0 || !log) => Ok((low, high)),
            _ => Err(item.expected("[low, high], both positive if `log` is set")),
        })?;
        let colormap = table.choice_or("colormap", &COLORMAPS, defaults::COLORMAP)?;
        let is_of_attractors = color_name == AttractorSearch::COLUMN
            && !is_basin
            && self.problem.events.iter().any(|event| event.role == Role::Sampler);
        let mut bar_keys = ["log", "range", "colormap"].into_iter().filter_map(|key| table.get(key));
        if is_of_attractors && let Some(item) = bar_keys.next() {
            return Err(
                item.error("a map of attractors has a colour for each, and no colour bar: remove this")
            );
        }
        Ok(PlotKind::Map(MapPlot {
            axes,
            color,
            statistic,
            color_name,
            is_basin,
            is_of_attractors,
            log,
            range,
            colormap,
        }))
    }

    /// A column, or else a column's name with `_mean`, `_sd` or `_error`.
    fn cell_field(&self, item: &Item) -> Result<CellField> {
        let unknown = match column(self.problem, item) {
            Ok((name, column)) => return Ok(CellField { name, column, statistic: Statistic::Mean }),
            Err(error) => error,
        };
        let name = normalize(item.text()?).replace('\'', "_dot");
        let columns = self.problem.columns();
        for statistic in Statistic::ALL {
            let stem = name.strip_suffix(statistic.suffix());
            let is_meant = |(known, column): &&Field| Some(known.as_str()) == stem && column.is_numeric();
            let Some(&(_, column)) = columns.iter().find(is_meant) else { continue };
            if statistic != Statistic::Mean && !self.has_samples() {
                return Err(
                    item.error(format!("`{name}` is over a cell's samples, so it needs `ensemble.samples`"))
                );
            }
            return Ok(CellField { name, column, statistic });
        }
        Err(unknown)
    }

    fn has_samples(&self) -> bool {
        self.problem.ensemble.draws() > 1
    }

    /// A map's two axes, in the order that `x` and `y` give them.
    fn oriented(&self, mut pair: [usize; 2]) -> Result<[usize; 2]> {
        let axes = &self.problem.ensemble.axes;
        for (side, key) in ["x", "y"].into_iter().enumerate() {
            let Some(item) = self.table.get(key) else { continue };
            let name = item.text()?;
            let Some(position) = pair.iter().position(|&k| is_named(&axes[k], name)) else {
                return Err(item.expected(&format!("`{}` or `{}`", axes[pair[0]].name, axes[pair[1]].name)));
            };
            if position < side && self.table.get("x").is_some() {
                return Err(item.error("this axis is already `x`"));
            }
            pair.swap(side, position);
        }
        Ok(pair)
    }

    fn path(&self) -> Result<PlotKind> {
        let time = Named { name: "t".to_owned(), expr: self.scope.state.time };
        let x = self.table.optional("x", |item| self.expression(item))?.unwrap_or(time);
        let items = at_least_one(self.table.require("y", "y = \"x'\"")?)?;
        let y = items.iter().map(|item| self.expression(item)).collect::<Result<_>>()?;
        Ok(PlotKind::Path(PathPlot { x, y }))
    }

    fn band(&self) -> Result<PlotKind> {
        let solver = &self.problem.solver;
        if self.scope.folded_value(solver.start).is_none() || self.scope.folded_value(solver.until).is_none()
        {
            return Err(self
                .table
                .error("a band needs all trajectories to have the same `start` and `until`"));
        }
        Ok(PlotKind::Band(self.expression(self.required("y")?)?))
    }

    fn section(&self) -> Result<PlotKind> {
        self.hits(self.expression(self.required("x")?)?)
    }

    /// A section whose `x` is by default a swept input.
    fn bifurcation(&self) -> Result<PlotKind> {
        if self.table.get("x").is_some() {
            return self.section();
        }
        if self.swept_axes().is_empty() && self.searches.follow().is_some() {
            return Err(self
                .table
                .error("this plot needs a swept input; with none, use kind = \"branches\""));
        }
        let ensemble = &self.problem.ensemble;
        let name = &ensemble.axes[self.main_axis()?].name;
        let input = ensemble.varied.iter().find(|input| input.name == *name).expect("an axis is an input");
        self.hits(Named { name: name.clone(), expr: input.symbol })
    }

    fn branches(&self) -> Result<PlotKind> {
        let Some(follow) = self.searches.follow() else {
            return Err(self
                .table
                .error("this plot draws branches, so [orbits] needs `follow`, or [equilibria] does"));
        };
        let parameters = self.root.section("parameters")?;
        let declared = parameters.iter().find(|item| item.name == follow.name).expect("it is a parameter");
        let followed = Named { name: follow.name.clone(), expr: self.scope.symbols.parameter(declared) };
        let axis = |item: &Item| match &item.value {
            Value::Text(text) if text.trim() == "period" => {
                Ok(Named { name: "period".to_owned(), expr: self.scope.graph.symbol(Report::PERIOD) })
            }
            _ => self.expression(item),
        };
        let x = self.table.optional("x", axis)?.unwrap_or(followed);
        Ok(PlotKind::Branches { x, y: axis(self.required("y")?)? })
    }

    fn hits(&self, x: Named) -> Result<PlotKind> {
        Ok(PlotKind::Hits { event: self.recorded_event()?, x, y: self.expression(self.required("y")?)? })
    }

    fn scatter(&self) -> Result<PlotKind> {
        let x = column(self.problem, self.required("x")?)?;
        let y = column(self.problem, self.required("y")?)?;
        Ok(PlotKind::Scatter { x, y })
    }

    fn histogram(&self) -> Result<PlotKind> {
        let bins = self
            .table
            .optional("bins", |item| self.scope.count(item, 1, MAX_BINS))?
            .unwrap_or(defaults::BINS);
        Ok(PlotKind::Histogram { x: column(self.problem, self.required("x")?)?, bins: bins as usize })
    }

    fn curve(&self) -> Result<PlotKind> {
        let axis = self.main_axis()?;
        let items = at_least_one(self.required("y")?)?;
        let y = items.iter().map(|item| self.cell_field(item)).collect::<Result<_>>()?;
        let has_bands = self.table.flag("error", self.has_cells && self.has_samples())?;
        if has_bands && !self.has_samples() {
            return Err(self
                .table
                .error("`error` is that of a mean over samples, so it needs `ensemble.samples`"));
        }
        let mut others = self.swept_axes();
        others.retain(|&k| k != axis);
        let lines = match others[..] {
            [] => None,
            [other] if self.problem.ensemble.axes[other].points() <= MAX_LINES => Some(other),
            _ => {
                let why = format!(
                    "a curve can have one other axis, of at most {MAX_LINES} points; for more, use a map"
                );
                return Err(self.table.error(why));
            }
        };
        Ok(PlotKind::Curve { axis, lines, y, has_bands })
    }

    fn sobol(&self) -> Result<PlotKind> {
        let found = match self.table.optional("column", |item| column(self.problem, item))? {
            Some(wanted) => self.sobol.iter().find(|field| **field == wanted),
            None => self.sobol.first(),
        };
        let field = found
            .ok_or_else(|| self.table.error("list this plot's column under `sobol` in [sensitivity]"))?;
        Ok(PlotKind::Sobol(field.clone()))
    }

    fn required(&self, key: &str) -> Result<&Item> {
        self.table.require(key, &format!("{key} = \"...\""))
    }

    /// An expression, labelled with its own text.
    fn expression(&self, item: &Item) -> Result<Named> {
        let Value::Text(text) = &item.value else { return Err(item.expected("an expression in quotes")) };
        Ok(Named {
            name: text.split_whitespace().collect::<Vec<_>>().join(" "),
            expr: self.scope.number(item)?,
        })
    }

    /// The positions of the axes that have more than one point.
    fn swept_axes(&self) -> Vec<usize> {
        let axes = &self.problem.ensemble.axes;
        (0..axes.len()).filter(|&k| axes[k].points() > 1).collect()
    }

    /// The axis that `x` names, or else the longest.
    fn main_axis(&self) -> Result<usize> {
        let axes = &self.problem.ensemble.axes;
        let swept = self.swept_axes();
        let Some(&longest) = swept.iter().max_by_key(|&&k| axes[k].points()) else {
            return Err(self.table.error("this plot needs a swept input, and there is none"));
        };
        let Some(item) = self.table.get("x") else { return Ok(longest) };
        let name = item.text()?;
        let found = swept.into_iter().find(|&k| is_named(&axes[k], name));
        found.ok_or_else(|| item.expected(&format!("a swept input, such as `{}`", axes[longest].name)))
    }

    /// The event that `event` names, or else the only one that is recorded.
    fn recorded_event(&self) -> Result<usize> {
        let events = self.problem.events.iter().enumerate().filter(|(_, event)| event.has_table());
        let choices: Vec<(&str, usize)> = events.map(|(k, event)| (event.name.as_str(), k)).collect();
        match choices[..] {
            [] => Err(self
                .table
                .error("this plot draws recorded hits, so an event needs `record`, as in record = 500")),
            [(_, only)] if self.table.get("event").is_none() => Ok(only),
            [(first, _), ..] => {
                self.table.require("event", &format!("event = \"{first}\""))?.choice(&choices)
            }
        }
    }
}
