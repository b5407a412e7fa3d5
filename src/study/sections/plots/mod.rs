//! `[[plot]]`. Whatever would make a picture impossible is refused before any work is done.

mod kinds;
mod layers;
mod motion;
mod overlays;
mod quantities;
mod reader;
mod scales;
mod size;

use std::collections::HashSet;

pub use overlays::Searches;
use quantities::Quantities;
pub use reader::column;
use reader::{Reader, Shared};

use crate::document::{Files, Item, Value};
use crate::error::Result;
use crate::problem::Problem;
use crate::report::{Field, Landmark, PanelPlan, Plot, PlotKind, Report, Sharing, Slice};
use crate::study::scope::Scope;

/// A kind of plot: its name, its keys beside `kind` and `title`, and its reader.
type Kind = (&'static str, &'static [&'static [&'static str]], fn(&Reader) -> Result<PlotKind>);

/// The keys of every kind that is one panel with two axes.
const PLANE: &[&str] = &[
    "each", "layer", "equal", "x_label", "y_label", "x_unit", "y_unit", "x_range", "y_range", "x_ticks",
    "y_ticks",
];
const LOGS: &[&str] = &["log_x", "log_y"];
const XY: &[&str] = &["x", "y"];
const SHADE: &[&str] = &["log", "range", "color_label", "color_unit"];
const COLORMAP: &[&str] = &["colormap", "center"];
const FINDINGS: &[&str] = &["orbits", "up_to", "equilibria", "manifolds"];
const HITS: &[&str] = &["event", "color"];
const NAMES: &[&str] = &["x_label", "y_label", "x_unit", "y_unit"];

/// To add a kind of plot, add it here.
const KINDS: [Kind; 18] = [
    ("map", &[&["color"], XY, SHADE, COLORMAP, PLANE], |plot| plot.map(false)),
    ("basin", &[&["color"], XY, SHADE, PLANE], |plot| plot.map(true)),
    ("path", &[XY, &["after"], LOGS, FINDINGS, PLANE], |plot| plot.path()),
    ("path3d", &[XY, &["z", "view", "after", "each", "equal", "z_label", "z_unit"], NAMES], |plot| {
        plot.space()
    }),
    ("band", &[&["y", "log_y"], PLANE], |plot| plot.band()),
    (
        "spectrum",
        &[XY, &["after", "per", "range", "colormap", "color_label", "color_unit"], LOGS, PLANE],
        |plot| plot.spectrum(),
    ),
    ("convergence", &[&["y"], LOGS, PLANE], |plot| plot.convergence()),
    ("ensemble", &[XY, &["color"], LOGS, SHADE, COLORMAP, PLANE], |plot| plot.ensemble()),
    ("section", &[XY, HITS, LOGS, FINDINGS, SHADE, COLORMAP, PLANE], |plot| plot.section()),
    ("bifurcation", &[XY, HITS, LOGS, FINDINGS, SHADE, COLORMAP, PLANE], |plot| plot.bifurcation()),
    ("return", &[&["y", "lag"], HITS, LOGS, SHADE, COLORMAP, PLANE], |plot| plot.return_map()),
    ("branches", &[XY, LOGS, FINDINGS, PLANE], |plot| plot.branches()),
    ("scatter", &[XY, &["color"], LOGS, SHADE, COLORMAP, PLANE], |plot| plot.scatter()),
    ("histogram", &[&["x", "bins"], LOGS, PLANE], |plot| plot.histogram()),
    ("curve", &[XY, &["error"], LOGS, PLANE], |plot| plot.curve()),
    ("contour", &[XY, &["of", "levels"], LOGS, SHADE, COLORMAP, PLANE], |plot| plot.contour()),
    ("sobol", &[&["column", "x_label", "x_range"]], |plot| plot.sobol()),
    ("fit", &[&["recordings", "x_label", "x_unit"]], |plot| plot.fit()),
];
/// The keys of a whole figure, which its panels do not inherit.
const FIGURE_KEYS: [&str; 11] = [
    "name",
    "title",
    "panel",
    "columns",
    "share",
    "letters",
    "carry_study",
    "width",
    "height",
    "dpi",
    "font_size",
];
/// Each plot has a file open throughout the run, and most systems allow a process 1,024.
const MAX_PLOTS: usize = 1000;
const MAX_PANELS: usize = 36;

/// What the plots may draw of a study.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub problem: &'a Problem,
    /// The columns that have Sobol indices.
    pub sobol: &'a [Field],
    pub has_cells: bool,
    pub searches: Searches<'a>,
    pub skeleton: &'a [Landmark],
}

pub fn read(scope: Scope, root: &Item, sources: Sources, files: &mut Files) -> Result<Vec<Plot>> {
    let shared =
        Shared { scope, root, sources, quantities: &Quantities::new(sources.problem, sources.skeleton) };
    let mut plots: Vec<Plot> = Vec::new();
    let mut taken = HashSet::new();
    let mut count = 0;
    for table in root.list("plot") {
        let panels = panels(shared, table, files)?;
        count += panels.len();
        if count > MAX_PLOTS {
            return Err(table.error(format!("a study has at most {MAX_PLOTS} plots, counting each panel")));
        }
        let name = name(table, &panels, &taken)?;
        taken.insert(name.to_lowercase());
        let columns = table.optional("columns", |item| scope.count(item, 1, MAX_PANELS as u64))?;
        let columns =
            columns.map_or_else(|| usual_columns(&panels), |columns| panels.len().min(columns as usize));
        let sharing = match table.flag("share", true)? {
            true if table.get("panel").is_none() => Sharing::All,
            true => Sharing::InLine,
            false => Sharing::None,
        };
        plots.push(Plot {
            name,
            title: table.optional("title", Item::text)?.map(str::to_owned),
            size: size::read(scope, table, [columns, panels.len().div_ceil(columns)])?,
            panels,
            columns,
            sharing,
            has_letters: table.flag("letters", true)?,
            carries_study: table.flag("carry_study", true)?,
        });
    }
    if let Some(fit) = root.get("fit")
        && !plots.iter().any(|plot| matches!(plot.panels[0].kind, PlotKind::Fit { .. }))
    {
        let mut plot = Plot::new(String::new(), PlotKind::Fit { recordings: kinds::first_recordings(fit) });
        plot.name = default_name(&plot.panels, &taken);
        plots.push(plot);
    }
    Ok(plots)
}

/// Up to three stand in a row, and more in about a square.
fn usual_columns(panels: &[PanelPlan]) -> usize {
    if panels.len() <= 3 { panels.len() } else { (panels.len() as f64).sqrt().ceil() as usize }
}

fn kind_of(table: &Item) -> Result<Kind> {
    table.require("kind", "kind = \"map\"")?.choice(&KINDS.map(|kind| (kind.0, kind)))
}

/// A plot's own panel, or those that it lists. A listed one has the plot's keys, where it suits them and has none of its own.
fn panel_tables(plot: &Item) -> Result<Vec<Item>> {
    let is_inherited = |item: &&Item| !FIGURE_KEYS.contains(&item.name.as_str());
    let mut inherited: Vec<&Item> = plot.entries()?.iter().filter(is_inherited).collect();
    let Some(list) = plot.get("panel") else {
        let (_, keys, _) = kind_of(plot)?;
        plot.allow(&[&["kind"], &keys.concat()[..], &FIGURE_KEYS].concat())?;
        return Ok(vec![plot.with_value(Value::Table(inherited.into_iter().cloned().collect()))]);
    };
    let mut known = [&["kind"], &FIGURE_KEYS[..]].concat();
    let mut tables = Vec::new();
    inherited.retain(|item| item.name != "kind");
    for panel in reader::at_least_one(list)? {
        let mut entries = panel.entries()?.to_vec();
        entries.extend(plot.get("kind").filter(|_| panel.get("kind").is_none()).cloned());
        let (_, keys, _) = kind_of(&panel.with_value(Value::Table(entries.clone())))?;
        let keys = keys.concat();
        panel.allow(&[&["kind", "title"], &keys[..]].concat())?;
        let suits = |item: &&&Item| keys.contains(&item.name.as_str()) && panel.get(&item.name).is_none();
        entries.extend(inherited.iter().filter(suits).map(|&item| item.clone()));
        tables.push(panel.with_value(Value::Table(entries)));
        known.extend(keys);
    }
    known.sort_unstable();
    known.dedup();
    plot.allow(&known)?;
    Ok(tables)
}

fn panels(shared: Shared, plot: &Item, files: &mut Files) -> Result<Vec<PanelPlan>> {
    let mut panels = Vec::new();
    for table in &panel_tables(plot)? {
        let whole = Reader { shared, table, slice: None };
        let mut slices = vec![None];
        if let Some(item) = table.get("each") {
            let axis = whole.swept_axis(item)?;
            let points = shared.sources.problem.ensemble.axes[axis].points();
            if points > MAX_PANELS as u64 {
                return Err(item.error(format!(
                    "this input has {points} values, and a figure has at most {MAX_PANELS} panels"
                )));
            }
            slices = (0..points).map(|point| Some(Slice { axis, point })).collect();
        }
        let (name, _, read) = kind_of(table)?;
        if ["fit", "ensemble"].contains(&name) && (plot.get("panel").is_some() || slices.len() > 1) {
            return Err(table.error(format!(
                "a plot of the kind `{name}` has panels of its own, so it must be a figure by itself"
            )));
        }
        for slice in slices {
            let reader = Reader { slice, ..whole };
            let mut panel = PanelPlan { slice, ..PanelPlan::new(read(&reader)?) };
            panel.title = table.optional("title", Item::text)?.map(str::to_owned);
            panel.overlays = overlays::read(
                shared.scope,
                table,
                shared.sources.problem,
                &panel.kind,
                shared.sources.searches,
            )?;
            reader.set_scales(&mut panel)?;
            panel.layers = reader.layers(&panel.kind, files)?;
            panels.push(panel);
        }
        if panels.len() > MAX_PANELS {
            return Err(table.error(format!("a figure has at most {MAX_PANELS} panels")));
        }
    }
    Ok(panels)
}

/// The name that tells a plot's file from the others'. `earlier` has their names in lower case.
fn name(table: &Item, panels: &[PanelPlan], earlier: &HashSet<String>) -> Result<String> {
    let Some(item) = table.get("name") else { return Ok(default_name(panels, earlier)) };
    let name = item.text()?;
    if earlier.contains(&name.to_lowercase()) {
        return Err(item.error(format!("two plots are named `{name}`, and would share a file")));
    }
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
        return Err(item.expected("letters, digits, _ and -, to go in a file name"));
    }
    Ok(name.to_owned())
}

fn default_name(panels: &[PanelPlan], earlier: &HashSet<String>) -> String {
    let own = match &panels[0].kind {
        PlotKind::Map(map) => Some(map.color.name.clone()),
        PlotKind::Impossible(name) => Some(name.clone()),
        PlotKind::Fit { .. } => Some(Report::FIT.to_owned()),
        _ => None,
    };
    let mut names = own.into_iter().chain((earlier.len() + 1..).map(|number| format!("plot{number}")));
    names.find(|name| !earlier.contains(&name.to_lowercase())).expect("the numbers have no end")
}
