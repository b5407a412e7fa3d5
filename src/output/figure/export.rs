//! A settled figure as plain data, for another library to draw.

use serde_json::{Value, json};

use super::bins::Coloring;
use super::canvas::Rgb;
use super::colorbar::ColorBar;
use super::dimension::{Spacing, View};
use super::label::Label;
use super::overlay::{Key, Layer};
use super::paint::{MAX_VECTOR_DOTS, MAX_VECTOR_VERTICES};
use super::panel::Ground;
use super::settle::{Scene, Settled};
use super::svg::hex;

/// The length of an axis for which ticks are chosen.
const LENGTH: f32 = 600.0;

/// A plot's data as it is drawn: with its limits, colour scales and labels, and with dense points counted in cells.
#[derive(Default)]
pub struct PlotData {
    /// JSON, which stands for each array by its first position in `numbers` and its length.
    pub description: String,
    /// The arrays, one after another.
    pub numbers: Vec<f64>,
}

fn spans(label: &Label) -> Value {
    json!(label.spans())
}

fn packed([red, green, blue]: Rgb) -> f64 {
    u32::from_be_bytes([0, red, green, blue]).into()
}

/// Where the other library is to put a value. An axis that it has no scale for counts positions.
fn coordinate(view: &View, value: f64) -> f64 {
    let position = view.spacing.position(value);
    if position.is_finite() { coordinate_at(view, position) } else { f64::NAN }
}

fn is_log(view: &View) -> bool {
    view.spacing == Spacing::Log(1.0)
}

fn coordinate_at(view: &View, position: f64) -> f64 {
    if is_log(view) { view.spacing.value(position) } else { position }
}

fn axis(view: &View, horizontal: bool) -> Value {
    let at = |share: f64| coordinate_at(view, view.position_at(share));
    let has_own_ticks = view.has_own_ticks() || view.spacing == Spacing::Log(-1.0);
    let ticks = has_own_ticks
        .then(|| view.axis(LENGTH, horizontal))
        .filter(|axis| axis.offset.is_none())
        .map(|axis| {
            let labelled = axis.ticks.iter().filter(|tick| !tick.label.is_empty());
            labelled.map(|tick| json!([at(tick.at.into()), spans(&tick.label)])).collect::<Vec<_>>()
        });
    json!({ "label": spans(&view.label), "is_log": is_log(view), "limits": [at(0.0), at(1.0)], "ticks": ticks })
}

fn key(key: &Key) -> Value {
    json!({ "label": spans(&key.label), "style": key.style, "color": hex(key.color) })
}

impl PlotData {
    fn add(&mut self, numbers: impl IntoIterator<Item = f64>) -> Value {
        let first = self.numbers.len();
        self.numbers.extend(numbers);
        json!([first, self.numbers.len() - first])
    }

    /// As x and y in turn.
    fn add_points(&mut self, scene: &Scene, points: &[(f64, f64)]) -> Value {
        self.add(
            points
                .iter()
                .flat_map(|&(x, y)| [coordinate(&scene.views[0], x), coordinate(&scene.views[1], y)]),
        )
    }

    fn add_bar(&mut self, bar: &ColorBar) -> Value {
        json!({ "axis": axis(&bar.view, false), "colors": self.add(bar.colors.iter().copied().map(packed)), "beyond": bar.beyond })
    }

    fn add_layer(&mut self, scene: &Scene, layer: &Layer) -> Value {
        json!({ "style": layer.style, "color": hex(layer.color), "points": self.add_points(scene, &layer.points) })
    }

    fn add_scene(&mut self, scene: &Scene, letter: Label) -> Value {
        let panel = &scene.panel;
        let cells = scene.cells.as_ref().zip(scene.bar.as_ref()).map(|(cells, bar)| {
            let edges = [0, 1].map(|side| <[f64; 2]>::from(cells.edges(side)).map(|edge| coordinate_at(&scene.views[side], edge)));
            let colors = self.add(cells.image(bar).pixels.into_iter().map(packed));
            json!({ "shape": cells.cells(), "edges": edges, "colors": colors, "values": self.add(cells.values()) })
        });
        let has_own_colors = panel.is_pale() || panel.ink.is_some() || !panel.levels.is_empty();
        let mut lines = Vec::new();
        for (k, line) in panel.lines.iter().enumerate() {
            let points = match &panel.ground {
                Ground::Space(space) => self.add(space.curves[k].iter().flatten().copied()),
                _ => self.add_points(scene, &line.points),
            };
            let color = hex(scene.line_color(k));
            lines.push(json!({ "label": spans(&line.label), "color": color, "points": points }));
        }
        let mut fills = Vec::new();
        for fill in &panel.fills {
            let polygons: Vec<Value> =
                fill.polygons.iter().map(|polygon| self.add_points(scene, polygon)).collect();
            fills.push(json!({ "label": spans(&fill.label), "color": hex(fill.color), "line": fill.line, "polygons": polygons }));
        }
        let dots = json!({
            "points": self.add(scene.dots.iter().flat_map(|dot| [0, 1].map(|side| coordinate_at(&scene.views[side], dot.at[side])))),
            "shades": self.add(scene.dots.iter().map(|dot| dot.shade)),
            "are_values": scene.coloring != Coloring::Groups,
            "color": scene.dots.first().filter(|_| panel.is_pale()).map(|dot| hex(scene.dot_color(dot))),
        });
        let space = match &panel.ground {
            Ground::Space(space) => json!({
                "labels": space.labels.each_ref().map(spans),
                "azimuth": space.azimuth,
                "elevation": space.elevation,
                "is_equal": space.is_equal,
                "limits": space.extents,
            }),
            _ => Value::Null,
        };
        let layers = panel.overlay.layers.iter().chain(&panel.layers.layers);
        let layers: Vec<Value> = layers.map(|layer| self.add_layer(scene, layer)).collect();
        json!({
            "letter": spans(&letter),
            "title": spans(&panel.title),
            "axes": [axis(&scene.views[0], true), axis(&scene.views[1], false)],
            "is_equal": scene.shape.is_some(),
            "is_map": scene.is_map,
            "is_dense": scene.dots.len() > MAX_VECTOR_DOTS || panel.points().count() > MAX_VECTOR_VERTICES,
            "cells": cells,
            "bar": scene.bar.as_ref().map(|bar| self.add_bar(bar)),
            "shows_bar": scene.shown_bar().is_some(),
            "dots": dots,
            "fills": fills,
            "lines": lines,
            "has_own_colors": has_own_colors,
            "names_lines": !panel.data_keys().is_empty(),
            "space": space,
            "layers": layers,
            "keys": scene.other_keys().iter().map(key).collect::<Vec<_>>(),
            "notes": panel.notes.iter().map(spans).collect::<Vec<_>>(),
        })
    }
}

impl Settled {
    pub fn to_data(&self) -> PlotData {
        let mut data = PlotData::default();
        let scenes = self.scenes.iter().enumerate();
        let panels: Vec<Value> = scenes.map(|(k, scene)| data.add_scene(scene, self.letter(k))).collect();
        let has_common_bar = self.common_bar().is_some();
        data.description = json!({ "title": spans(&self.title), "columns": self.columns, "has_common_bar": has_common_bar, "panels": panels }).to_string();
        data
    }
}
