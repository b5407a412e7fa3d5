//! `[[plot]]`. Whatever would make a picture impossible is refused before any work is done.

use super::document::{Item, Value};
use super::names::Names;
use crate::error::Result;
use crate::expr::nearest;
use crate::problem::{Colormap, MapPlot, Named, PathPlot, Plot, PlotKind, Problem};

pub fn read(names: &Names, problem: &Problem, document: &Item) -> Result<Vec<Plot>> {
    let mut plots: Vec<Plot> = Vec::new();
    for item in document.list("plot") {
        item.entries()?;
        let is_map = item.require("kind", "kind = \"map\"")?.choice(&[("map", true), ("path", false)])?;
        let kind = if is_map {
            PlotKind::Map(map(names, problem, item)?)
        } else {
            PlotKind::Path(path(names, item)?)
        };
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
        });
    }
    Ok(plots)
}

fn map(names: &Names, problem: &Problem, table: &Item) -> Result<MapPlot> {
    table.allow(&["kind", "name", "title", "color", "x", "y", "log", "range", "colormap"])?;
    let item = table.require("color", "color = \"t\"")?;
    let (wanted, mut columns) = (crate::expr::normalize(item.text()?), problem.columns());
    columns.retain(|(_, column)| column.is_numeric());
    let Some((color_name, color)) = columns.iter().find(|(name, _)| *name == wanted).cloned() else {
        let known = columns.iter().map(|(name, _)| name.as_str());
        let advice = nearest(&wanted, known.clone()).map_or_else(
            || format!("there are {}", known.collect::<Vec<_>>().join(", ")),
            |near| format!("did you mean `{near}`?"),
        );
        return Err(item.error(format!("there is no numeric column `{wanted}`: {advice}")));
    };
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
        log,
        range: range.transpose()?,
        colormap: table.get("colormap").map_or(Ok(Viridis), |item| item.choice(&colormaps))?,
    })
}

fn path(names: &Names, table: &Item) -> Result<PathPlot> {
    table.allow(&["kind", "name", "title", "x", "y"])?;
    let named = |item: &Item| match &item.value {
        Value::Text(text) => Ok(Named {
            name: text.split_whitespace().collect::<Vec<_>>().join(" "),
            expr: names.number(item)?,
        }),
        _ => Err(item.expected("an expression in quotes")),
    };
    let y = table.require("y", "y = \"x'\"")?;
    if y.one_or_many().is_empty() {
        return Err(y.expected("at least one expression"));
    }
    Ok(PathPlot {
        x: table.get("x").map_or(Ok(Named { name: "t".to_owned(), expr: names.state.time }), named)?,
        y: y.one_or_many().iter().map(named).collect::<Result<_>>()?,
    })
}
