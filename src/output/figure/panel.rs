//! What a figure is to show, as plain data in the units of its axes.

use super::canvas::Rgb;
use super::cloud::Cloud;
use super::colorbar::Shading;
use super::colors::{PALE, line_color};
use super::dimension::{Dimension, Spacing};
use super::label::Label;
use super::map::CellMap;
use super::overlay::{Key, Overlay, Style};
use super::space::Space;
use crate::report::{Sharing, Size};

/// A legend with more lines than this would not help to tell them apart.
const MAX_LINE_KEYS: usize = 16;

#[derive(Clone)]
pub struct Line {
    pub label: Label,
    /// A point that is not finite breaks the line; a lone point is drawn as a dot.
    pub points: Vec<(f64, f64)>,
}

/// Shapes of one colour, drawn under the lines.
#[derive(Clone)]
pub struct Fill {
    pub label: Label,
    pub color: Rgb,
    pub polygons: Vec<Vec<(f64, f64)>>,
    /// The line whose colour this is a tint of.
    pub line: Option<usize>,
}

/// What lies under a panel's fills and lines.
#[derive(Clone, Default)]
pub enum Ground {
    #[default]
    Bare,
    /// Its cells fill the panel.
    Map(CellMap),
    Cloud(Cloud),
    /// Curves in three dimensions, in place of the axes.
    Space(Space),
}

#[derive(Clone, Default)]
pub struct Panel {
    pub title: Label,
    pub axes: [Dimension; 2],
    pub ground: Ground,
    /// For a map, a cloud of values, or lines with `levels`.
    pub shading: Shading,
    pub fills: Vec<Fill>,
    pub lines: Vec<Line>,
    /// The colour of all lines, if they are not to differ.
    pub ink: Option<Rgb>,
    /// Or else a value for each line, which gives its colour.
    pub levels: Vec<f64>,
    /// What searches found. If there is any, the data is pale, and has no legend.
    pub overlay: Overlay,
    /// What the study draws over the data.
    pub layers: Overlay,
    /// Small text under the figure.
    pub notes: Vec<Label>,
    /// Whether a unit is as long across as up. With `None`, it is if both are of one kind and the shape allows it.
    pub is_equal: Option<bool>,
    pub has_like_axes: bool,
    /// Its height over that of an ordinary panel, if it is no ordinary one.
    pub height: Option<f32>,
}

#[derive(Clone, Default)]
pub struct Figure {
    pub title: Label,
    /// Row by row.
    pub panels: Vec<Panel>,
    pub columns: usize,
    pub sharing: Sharing,
    pub has_letters: bool,
    pub size: Size,
}

impl From<Panel> for Figure {
    fn from(panel: Panel) -> Self {
        Self { panels: vec![panel], columns: 1, ..Self::default() }
    }
}

impl Panel {
    pub fn add_notes(&mut self, notes: impl IntoIterator<Item = Option<String>>) {
        self.notes.extend(notes.into_iter().flatten().map(Label::from));
    }

    /// Adds shapes under the line at this position, in a tint of its colour. All lines must be there already.
    pub fn add_band(&mut self, line: usize, mut polygons: Vec<Vec<(f64, f64)>>) {
        // On a logarithmic scale, a band that reaches zero goes down to the least value that is drawn.
        if self.axes[1].spacing != Spacing::Linear && !polygons.is_empty() {
            let heights = self.points().chain(polygons.iter().flatten().copied()).map(|(_, y)| y);
            let least = heights.filter(|&y| y > 0.0).fold(f64::INFINITY, f64::min);
            for (_, y) in polygons.iter_mut().flatten() {
                *y = y.max(least);
            }
        }
        let color = self.color(line).map(|part| 255 - (255 - part) / 4);
        self.fills.push(Fill { label: Label::default(), color, polygons, line: Some(line) });
    }

    /// Those of the lines and the fills.
    pub(super) fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        let lines = self.lines.iter().flat_map(|line| &line.points);
        lines.chain(self.fills.iter().flat_map(|fill| &fill.polygons).flatten()).copied()
    }

    pub(super) fn is_pale(&self) -> bool {
        !self.overlay.layers.is_empty()
    }

    /// The colour of the line at this position, unless it has a level.
    pub fn color(&self, line: usize) -> Rgb {
        if self.is_pale() { PALE } else { self.ink.unwrap_or_else(|| line_color(line, self.lines.len())) }
    }

    /// Those of the lines and the fills. Empty if there is nothing to tell apart, or too much.
    pub(super) fn data_keys(&self) -> Vec<Key> {
        let mut keys = Vec::new();
        for (position, line) in self.lines.iter().enumerate() {
            keys.push(Key { label: line.label.clone(), style: Style::Solid, color: self.color(position) });
        }
        for fill in &self.fills {
            keys.push(Key { label: fill.label.clone(), style: Style::Swatch, color: fill.color });
        }
        keys.retain(|key| !key.label.is_empty());
        let least = if self.layers.keys.is_empty() { 2 } else { 1 };
        if (least..=MAX_LINE_KEYS).contains(&keys.len()) && !self.is_pale() { keys } else { Vec::new() }
    }
}
