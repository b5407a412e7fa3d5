//! `[[plot]]`. Whatever would make a picture impossible is refused before any work is done.

use super::document::{Item, Value};
use super::names::Names;
use crate::error::Result;
use crate::hint::Hint;
use crate::problem::{Column, Named, Problem};
use crate::report::{Colormap, Field, MapPlot, PathPlot, Plot, PlotKind};

pub fn read(names: &Names, problem: &Problem, sobol: &[Field], document: &Item) -> Result<Vec<Plot>> {
    let mut plots: Vec<Plot> = Vec::new();
    for item in document.list("plot") {
        item.entries()?;
        let kind = kind(names, problem, sobol, item)?;
        let taken = |name: &str| plots.iter().any(|plot| plot.name.to_lowercase() == name.to_lowercase());
        let name = match (item.get("name"), &kind) {
            (Some(given), _) => match given.text()? {
                name if taken(name) => {
                    return Err(given.error(format!("two plots are named `{name}`, and would share a file")));
                }
                name if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) => {
                    name.to_owned()
                }
                _ => return Err(given.expected("letters, digits, _ and -, to go in a file name")),
            },
            (None, PlotKind::Map(map)) if !taken(&map.color_name) => map.color_name.clone(),
            (None, _) => {
                (plots.len() + 1..).map(|k| format!("plot{k}")).find(|name| !taken(name)).unwrap_or_default()
            }
        };
        plots.push(Plot {
            name,
            title: item.get("title").map(|title| title.text().map(str::to_owned)).transpose()?,
            kind,
            log: [item.flag("log_x", false)?, item.flag("log_y", false)?],
        });
    }
    Ok(plots)
}

/// The numeric column that `item` names.
pub fn column(problem: &Problem, item: &Item) -> Result<Field> {
    let (wanted, mut columns) =
        (crate::expr::normalize(item.text()?).replace('\'', "_dot"), problem.columns());
    columns.retain(|(_, column)| column.is_numeric());
    columns.iter().find(|(name, _)| *name == wanted).cloned().ok_or_else(|| {
        let known = columns.iter().map(|(name, _)| name.as_str());
        let hint = Hint::nearest(&wanted, known.clone()).or_list("there are", known);
        item.error(format!("there is no numeric column `{wanted}`{hint}"))
    })
}

fn kind(names: &Names, problem: &Problem, sobol: &[Field], table: &Item) -> Result<PlotKind> {
    let kinds: [(&str, &[&str]); 10] = [
        ("map", &["color", "x", "y", "log", "range", "colormap"]),
        ("basin", &["color", "x", "y", "log", "range"]),
        ("path", &["x", "y", "log_x", "log_y"]),
        ("band", &["y", "log_y"]),
        ("section", &["event", "x", "y", "log_x", "log_y"]),
        ("bifurcation", &["event", "x", "y", "log_x", "log_y"]),
        ("scatter", &["x", "y", "log_x", "log_y"]),
        ("histogram", &["x", "bins", "log_x"]),
        ("curve", &["x", "y", "log_x", "log_y"]),
        ("sobol", &["column"]),
    ];
    let (kind, keys) =
        table.require("kind", "kind = \"map\"")?.choice(&kinds.map(|entry| (entry.0, entry)))?;
    table.allow(&[&["kind", "name", "title"], keys].concat())?;
    let given = |key: &str| table.require(key, &format!("{key} = \"...\""));
    Ok(match kind {
        "map" | "basin" => PlotKind::Map(map(names, problem, table, kind == "basin")?),
        "path" => PlotKind::Path(path(names, table)?),
        "band" => {
            if [problem.solver.start, problem.solver.until]
                .iter()
                .any(|&time| names.graph.value(problem.fold(time)).is_none())
            {
                return Err(table.error("a band needs all trajectories to have the same `start` and `until`"));
            }
            PlotKind::Band(named(names, given("y")?)?)
        }
        "section" | "bifurcation" => {
            let x = match table.get("x") {
                None if kind == "bifurcation" => {
                    let name = &problem.ensemble.axes[swept(problem, table)?.0].name;
                    let input = problem.ensemble.varied.iter().find(|input| input.name == *name);
                    Named { name: name.clone(), expr: input.expect("an axis is an input").symbol }
                }
                _ => named(names, given("x")?)?,
            };
            PlotKind::Hits { event: recorded(problem, table)?, x, y: named(names, given("y")?)? }
        }
        "scatter" => PlotKind::Scatter { x: column(problem, given("x")?)?, y: column(problem, given("y")?)? },
        "histogram" => {
            let bins = table.get("bins").map_or(Ok(60), |item| names.count(item, 1, 1000))? as usize;
            PlotKind::Histogram { x: column(problem, given("x")?)?, bins }
        }
        "curve" => {
            let (axis, others) = swept(problem, table)?;
            let y = some(given("y")?)?.iter().map(|item| column(problem, item)).collect::<Result<_>>()?;
            match others[..] {
                [] => PlotKind::Curve { axis, lines: None, y },
                [other] if problem.ensemble.axes[other].points() <= 16 => {
                    PlotKind::Curve { axis, lines: Some(other), y }
                }
                _ => {
                    return Err(table.error(
                        "a curve can have one other axis, of at most 16 points; for more, use a map",
                    ));
                }
            }
        }
        _ => {
            let wanted = table.get("column").map(|item| column(problem, item)).transpose()?;
            let found = sobol.iter().find(|&field| wanted.as_ref().is_none_or(|wanted| wanted == field));
            PlotKind::Sobol(
                found
                    .cloned()
                    .ok_or_else(|| table.error("list this plot's column under `sobol` in [sensitivity]"))?,
            )
        }
    })
}

/// The axis that `x` names, or else the longest; and the others.
fn swept(problem: &Problem, table: &Item) -> Result<(usize, Vec<usize>)> {
    let axes = &problem.ensemble.axes;
    let spanned = || (0..axes.len()).filter(|&k| axes[k].points() > 1);
    let longest = spanned()
        .max_by_key(|&k| axes[k].points())
        .ok_or_else(|| table.error("this plot needs a swept input, and there is none"))?;
    let chosen = match table.get("x") {
        Some(item) => {
            let name = item.text()?;
            let found = spanned().find(|&k| axes[k].name == name || axes[k].name == format!("{name}_start"));
            found.ok_or_else(|| item.expected(&format!("a swept input, such as `{}`", axes[longest].name)))?
        }
        None => longest,
    };
    Ok((chosen, spanned().filter(|&k| k != chosen).collect()))
}

/// The event that `event` names, or else the only one that is recorded.
fn recorded(problem: &Problem, table: &Item) -> Result<usize> {
    let events = problem.events.iter().enumerate().filter(|(_, event)| event.record > 0);
    let choices: Vec<(&str, usize)> = events.map(|(k, event)| (event.name.as_str(), k)).collect();
    match choices[..] {
        [] => {
            Err(table.error("this plot draws recorded hits, so an event needs `record`, as in record = 500"))
        }
        [(_, only)] if table.get("event").is_none() => Ok(only),
        _ => table.require("event", &format!("event = \"{}\"", choices[0].0))?.choice(&choices),
    }
}

fn map(names: &Names, problem: &Problem, table: &Item, is_basin: bool) -> Result<MapPlot> {
    let (color_name, color) = match table.get("color") {
        None if is_basin => ("t".to_owned(), Column::Time),
        _ => column(problem, table.require("color", "color = \"t\"")?)?,
    };
    if is_basin && !(1..=8).contains(&problem.events.iter().filter(|event| event.stop.is_some()).count()) {
        return Err(
            table.error("a basin has a hue for each event with `stop`, so it needs from 1 to 8 of them")
        );
    }
    let axes = &problem.ensemble.axes;
    let mut spanned: Vec<usize> = (0..axes.len()).filter(|&k| axes[k].points() > 1).collect();
    for (side, key) in ["x", "y"].into_iter().enumerate() {
        let Some(item) = table.get(key).filter(|_| spanned.len() == 2) else { continue };
        let name = item.text()?;
        let position =
            spanned.iter().position(|&k| axes[k].name == name || axes[k].name == format!("{name}_start"));
        let position = position.ok_or_else(|| {
            item.expected(&format!("`{}` or `{}`", axes[spanned[0]].name, axes[spanned[1]].name))
        })?;
        if position < side && table.get("x").is_some() {
            return Err(item.error("this axis is already `x`"));
        }
        spanned.swap(side, position);
    }
    let log = table.flag("log", false)?;
    let range = table.get("range").map(|item| {
        match item.array()?.iter().map(|end| names.fixed(end)).collect::<Result<Vec<_>>>()?[..] {
            [low, high] if low < high && (low > 0.0 || !log) => Ok((low, high)),
            _ => Err(item.expected("[low, high], both positive if `log` is set")),
        }
    });
    use Colormap::*;
    let colormaps = [
        ("viridis", Viridis),
        ("magma", Magma),
        ("inferno", Inferno),
        ("plasma", Plasma),
        ("cividis", Cividis),
    ];
    Ok(MapPlot {
        axes: spanned.clone().try_into().map_err(|_| {
            table.describe(&format!("a map needs exactly two grid axes, but the study has {}", spanned.len()))
        }),
        color,
        color_name,
        is_basin,
        log,
        range: range.transpose()?,
        colormap: table.get("colormap").map_or(Ok(Viridis), |item| item.choice(&colormaps))?,
    })
}

fn named(names: &Names, item: &Item) -> Result<Named> {
    let Value::Text(text) = &item.value else { return Err(item.expected("an expression in quotes")) };
    Ok(Named { name: text.split_whitespace().collect::<Vec<_>>().join(" "), expr: names.number(item)? })
}

fn some(item: &Item) -> Result<&[Item]> {
    Some(item.one_or_many()).filter(|items| !items.is_empty()).ok_or_else(|| item.expected("at least one"))
}

fn path(names: &Names, table: &Item) -> Result<PathPlot> {
    let time = Named { name: "t".to_owned(), expr: names.state.time };
    Ok(PathPlot {
        x: table.get("x").map_or(Ok(time), |item| named(names, item))?,
        y: some(table.require("y", "y = \"x'\"")?)?
            .iter()
            .map(|item| named(names, item))
            .collect::<Result<_>>()?,
    })
}
