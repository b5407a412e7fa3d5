//! `[[plot.layer]]`: curves, contours and points over a panel's data.

use std::sync::Arc;

use super::kinds::MAX_LEVELS;
use super::reader::{Reader, at_least_one};
use crate::document::{Files, Item, MAX_TEXT_BYTES, Provenance, Source, Value};
use crate::error::Result;
use crate::expr::{Expr, ExprMap, Token, tokens};
use crate::problem::unwrapped;
use crate::report::{LayerPlan, LayerShape, LayerStyle, PlaneFormula, PlotKind};
use crate::study::sections::sheet::{Sheet, cannot_use, folded, other_format, stem};

const LOOKS: [&str; 3] = ["label", "style", "color"];
const COORDINATES: [&str; 2] = ["x", "y"];
const ERRORS: [&str; 2] = ["x_error", "y_error"];
const STYLES: [(&str, LayerStyle); 4] = [
    ("solid", LayerStyle::Solid),
    ("dashed", LayerStyle::Dashed),
    ("dots", LayerStyle::Dots),
    ("circles", LayerStyle::Circles),
];
/// Okabe and Ito's, in the order in which layers take them; and two more.
const COLORS: [(&str, [u8; 3]); 10] = [
    ("black", [0, 0, 0]),
    ("red", [213, 94, 0]),
    ("green", [0, 158, 115]),
    ("purple", [204, 121, 167]),
    ("orange", [230, 159, 0]),
    ("sky", [86, 180, 233]),
    ("blue", [0, 114, 178]),
    ("yellow", [240, 228, 66]),
    ("grey", [128, 128, 128]),
    ("white", [255, 255, 255]),
];
const MAX_LAYERS: usize = 64;

fn color(item: &Item) -> Result<[u8; 3]> {
    let Some(digits) = item.text()?.strip_prefix('#') else { return item.choice(&COLORS) };
    let is_hex = digits.len() == 6 && digits.chars().all(|c| c.is_ascii_hexdigit());
    let [_, red, green, blue] = u32::from_str_radix(digits, 16)
        .ok()
        .filter(|_| is_hex)
        .ok_or_else(|| item.expected("six hexadecimal digits"))?
        .to_be_bytes();
    Ok([red, green, blue])
}

impl Reader<'_> {
    pub fn layers(&self, kind: &PlotKind, files: &mut Files) -> Result<Vec<LayerPlan>> {
        let tables = self.table.list("layer");
        if let Some(table) = tables.get(MAX_LAYERS) {
            return Err(table.error(format!("a plot has at most {MAX_LAYERS} layers")));
        }
        let mut layers = Vec::new();
        for table in tables.iter().filter(|_| !matches!(kind, PlotKind::Impossible(_))) {
            let shape = self.shape(table, kind, files)?;
            let is_of_points = matches!(shape, LayerShape::Points { .. });
            let styles = if is_of_points { &STYLES[..] } else { &STYLES[..2] };
            let label = table.optional("label", Item::text)?.map(str::to_owned);
            // Layers with no label of their own are parts of one thing.
            let labelled = layers.iter().filter(|layer: &&LayerPlan| layer.label.is_some()).count();
            let (_, usual) = COLORS[if label.is_some() { labelled % 8 } else { 0 }];
            layers.push(LayerPlan {
                shape,
                label,
                style: table.choice_or(
                    "style",
                    styles,
                    if is_of_points { LayerStyle::Dots } else { LayerStyle::Solid },
                )?,
                color: table.optional("color", color)?.unwrap_or(usual),
            });
        }
        Ok(layers)
    }

    fn shape(&self, table: &Item, kind: &PlotKind, files: &mut Files) -> Result<LayerShape> {
        table.entries()?;
        let mut plane = self.plane(kind);
        let renamed;
        let mut table = table;
        if let PlotKind::Spectrum(spectrum) = kind {
            plane[usize::from(spectrum.along.is_some())] = Some(self.scope().state.time);
            renamed = self.with_frequency_as_time(table)?;
            table = &renamed;
        }
        // Over the grid, a component of the state stands for its start.
        let is_of_starts = matches!(kind, PlotKind::Map(_) | PlotKind::Contour { .. });
        if let Some(item) = table.get("contour") {
            table.allow(&[&["contour", "levels"][..], &LOOKS].concat())?;
            if matches!(kind, PlotKind::Return { .. }) {
                return Err(
                    item.error("both axes of a return map show one expression: give the curve as `y`")
                );
            }
            let levels = table.optional("levels", |item| self.levels(item))?.unwrap_or(vec![0.0]);
            let formula = self.on_plane(item, plane, is_of_starts)?;
            if !self.problem().graph.depends_on(&[formula.expr], &formula.variables) {
                return Err(
                    item.error("this depends on neither axis of the plot, so it has no contour there")
                );
            }
            return Ok(LayerShape::Contour { formula, levels });
        }
        let given = COORDINATES.map(|key| table.get(key));
        match given {
            [Some(_), Some(_)] if table.get("file").is_some() => {
                table.allow(&[&["file"][..], &COORDINATES, &ERRORS, &LOOKS].concat())?;
                from_file(self.shared.root, table, files)
            }
            [Some(x), Some(_)] => {
                table.allow(&[&COORDINATES[..], &ERRORS, &LOOKS].concat())?;
                self.listed_points(table, at_least_one(x)?.len())
            }
            [Some(item), None] | [None, Some(item)] if table.get("file").is_none() => {
                table.allow(&[&COORDINATES[..], &LOOKS].concat())?;
                let side = usize::from(given[1].is_some());
                plane[side] = None;
                let is_of_starts = is_of_starts || (side == 1 && matches!(kind, PlotKind::Curve { .. }));
                Ok(LayerShape::Curve { side, formula: self.on_plane(item, plane, is_of_starts)? })
            }
            _ => Err(table.error("a layer needs `contour`; or `y` or `x` alone, for a curve; or both, for points or the columns of a `file`")),
        }
    }

    /// Over a spectrum, a formula calls its axis `frequency`, unless the study has that name. No expression knows the word, so
    /// the time, which a spectrum does not have, stands in for it.
    fn with_frequency_as_time(&self, table: &Item) -> Result<Item> {
        let mut entries = table.entries()?.to_vec();
        let is_formula = |item: &&mut Item| {
            ["x", "y", "contour"].contains(&item.name.as_str()) && table.get("file").is_none()
        };
        for item in entries.iter_mut().filter(is_formula) {
            let Ok(mut text) = item.text().map(str::to_owned) else { continue };
            let is_readable = self.scope().number(item).is_ok();
            for (token, span) in tokens(&text).unwrap_or_default() {
                match token {
                    Token::Name(name) if name == "t" => {
                        return Err(item.error("a spectrum has no time: its axis is `frequency`"));
                    }
                    // The same length keeps the places of later messages.
                    Token::Name(name) if name == "frequency" && !is_readable => {
                        text.replace_range(span.clone(), &format!("{:1$}", "t", span.len()))
                    }
                    _ => {}
                }
            }
            *item = item.with_value(Value::Text(text));
        }
        Ok(table.with_value(Value::Table(entries)))
    }

    fn listed_points(&self, table: &Item, count: usize) -> Result<LayerShape> {
        let numbers = |key: &str| -> Result<Vec<f64>> {
            let Some(list) = table.get(key) else { return Ok(Vec::new()) };
            let values =
                list.one_or_many().iter().map(|item| self.number(item)).collect::<Result<Vec<f64>>>()?;
            match values[..] {
                _ if ERRORS.contains(&key) && values.iter().any(|&value| value < 0.0) => {
                    Err(list.expected("no negative number"))
                }
                [only] => Ok(vec![only; count]),
                _ if values.len() == count => Ok(values),
                _ => Err(list.error(format!("this has {} numbers, and `x` has {count}", values.len()))),
            }
        };
        Ok(LayerShape::Points {
            values: [numbers("x")?, numbers("y")?],
            errors: [numbers(ERRORS[0])?, numbers(ERRORS[1])?],
        })
    }

    /// One that is the same throughout the panel.
    fn number(&self, item: &Item) -> Result<f64> {
        let value = self.problem().graph.value(self.within_panel(self.scope().constant(item)?));
        value.ok_or_else(|| item.error("this must be one number for the whole panel, so it can use no varied input but that of `each`"))
    }

    pub fn levels(&self, list: &Item) -> Result<Vec<f64>> {
        if at_least_one(list)?.len() > MAX_LEVELS {
            return Err(list.error(format!("a contour has at most {MAX_LEVELS} levels")));
        }
        list.one_or_many().iter().map(|item| self.number(item)).collect()
    }

    /// An expression as a function of what a panel has across and up. With `is_of_starts`, any other component of the state is
    /// at its start.
    pub fn on_plane(
        &self,
        item: &Item,
        plane: [Option<Expr>; 2],
        is_of_starts: bool,
    ) -> Result<PlaneFormula> {
        let problem = self.problem();
        let g = &*problem.graph;
        let variables = ["across", "up"].map(|name| g.symbol(name));
        let mut on_axes = ExprMap::default();
        for (shown, variable) in plane.into_iter().zip(variables) {
            on_axes.extend(shown.into_iter().flat_map(|e| [(e, variable), (unwrapped(g, e).0, variable)]));
        }
        let mut expr = g.substitute(self.scope().number(item)?, &on_axes);
        if is_of_starts {
            expr = g.substitute(problem.started(&[expr])[0], &on_axes);
        }
        expr = self.within_panel(g.substitute(
            g.substitute(
                expr,
                &problem.ensemble.derived().map(|(k, e)| (problem.ensemble.varied[k].symbol, e)).collect(),
            ),
            &on_axes,
        ));
        if let Some(stray) = g.symbols_in(&[expr]).into_iter().find(|symbol| !variables.contains(symbol)) {
            let name = g.name(stray).unwrap_or_default();
            let is_swept = self.swept_axes().into_iter().any(|axis| self.input_of(axis).expr == stray);
            let advice = if is_swept { "; `each` would give it one value in each panel" } else { "" };
            return Err(item.error(format!(
                "this depends on `{name}`, which is neither the same throughout the plot nor on an axis that this may use{advice}"
            )));
        }
        Ok(PlaneFormula { expr, variables })
    }
}

/// Whether an override has set the item with this key, or a table around it. `within` is searched for it.
fn is_overridden(within: &Item, key: &str, is_inside_one: bool) -> bool {
    let is_set = is_inside_one || within.provenance == Provenance::Override;
    let parts = if let Value::Table(parts) | Value::Array(parts) = &within.value { &parts[..] } else { &[] };
    (is_set && within.key == key) || parts.iter().any(|part| is_overridden(part, key, is_set))
}

fn from_file(root: &Item, table: &Item, files: &mut Files) -> Result<LayerShape> {
    let file = table.require("file", "file = \"data.csv\"")?;
    // A stored study can read only its own files, but whoever redraws it may name another.
    let was_closed = files.is_closed;
    files.is_closed =
        was_closed && !root.get("plot").is_some_and(|plots| is_overridden(plots, &file.key, false));
    let read = files.named(file, MAX_TEXT_BYTES);
    files.is_closed = was_closed;
    let (path, bytes) = read?;
    if let Some(kind) = other_format(&bytes) {
        return Err(cannot_use(file, &path, format!("it is {kind}; save it as CSV")));
    }
    let source = Arc::new(Source::decode(&path, &bytes, &mut files.warnings)?);
    let items = [COORDINATES, ERRORS].map(|keys| keys.map(|key| table.get(key)));
    let names: Vec<String> =
        items.as_flattened().iter().flatten().filter_map(|item| item.text().ok()).map(folded).collect();
    let mut sheet = Sheet::new(&source, |name| names.contains(&folded(name)) || names.contains(&stem(name)));
    let mut warnings = sheet.warnings();
    let mut positions = Vec::new();
    for item in items.as_flattened().iter().flatten() {
        positions.push(sheet.position(item)?);
        warnings.extend(sheet.other_meaning(item, positions[positions.len() - 1]));
    }
    // Several panels may share a file.
    warnings.retain(|warning| !files.warnings.contains(warning));
    files.warnings.extend(warnings);
    sheet.csv.columns_with_gaps.clone_from(&positions);
    let mut columns = sheet.columns(&positions, None)?.into_iter();
    let [values, errors] =
        items.map(|pair| pair.map(|item| item.and_then(|_| columns.next()).unwrap_or_default()));
    if !values[0].iter().zip(&values[1]).any(|(x, y)| x.is_finite() && y.is_finite()) {
        return Err(cannot_use(file, &path, "it has no row with both of these columns".to_owned()));
    }
    Ok(LayerShape::Points { values, errors })
}
