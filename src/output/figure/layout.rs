//! Shares a figure's width and height among its panels and its text.
//!
//! Ticks and captions depend on the size of their panel, and that on the margins which they need. So the margins grow until
//! they are enough. If a stated size then leaves the panels no room, all the text is made smaller.

use super::canvas::{Area, Page, Point};
use super::colorbar::PlacedBar;
use super::dimension::Ticks;
use super::footer::Footer;
use super::frame::{Frame, Margins};
use super::label::Label;
use super::panel::Ground;
use super::pixels::MAX_SIDE;
use super::settle::{Scene, Settled};
use super::text::{self, TICK_SIZE, TITLE_SIZE};
use crate::report::Size;

/// Of a lone panel in a figure with no stated width.
pub const WIDTH: f32 = 1040.0;
pub const HEIGHT: f32 = 660.0;
const MAP_SIDE: usize = 1024;
const UNITS_PER_EM: f32 = 24.0;
const POINTS_PER_INCH: f32 = 72.0;
const PAD: f32 = 8.0;
/// A panel's height over its width, if others stand above or below it and none beside it.
const STACKED: f32 = 0.4;
/// The least side of a panel.
const MIN_SIDE: f32 = 110.0;
/// The text shrinks by this factor at a time.
const SHRINKAGE: f32 = 0.9;
const MAX_ROUNDS: usize = 40;

pub struct Layout {
    pub page: Page,
    pub plots: Vec<(Area, Frame)>,
    pub title: Vec<(Label, Point)>,
    /// With the area that it stands beside.
    pub common_bar: Option<(Area, PlacedBar)>,
    pub footer: (Footer, Point),
    /// Whether each panel has the least size.
    is_roomy: bool,
}

/// The whole width in units, if it is stated or there are several panels.
fn whole_width(size: Size, columns: usize, count: usize) -> Option<f32> {
    let usual = (count > 1).then(|| (480.0 * columns as f32 + 200.0).max(1200.0));
    size.width.map(|width| width * UNITS_PER_EM / size.font_size).or(usual)
}

/// About how many cells across and up give an ordinary panel one for each pixel.
pub fn nominal_box(size: Size, columns: usize, count: usize) -> [f32; 2] {
    let width =
        whole_width(size, columns, count).map_or(WIDTH, |whole| (whole - 260.0) / columns as f32 - 28.0);
    let in_rows = |height: f32| {
        (height * UNITS_PER_EM / size.font_size - 120.0) / count.div_ceil(columns) as f32 - 50.0
    };
    let height = size.height.map_or(width * usual_shape(columns, count), in_rows);
    let zoom = size
        .width
        .or(size.height)
        .map_or(1.0, |_| Size::DPI * size.font_size / (UNITS_PER_EM * POINTS_PER_INCH));
    [width, height].map(|side| side * zoom)
}

fn usual_shape(columns: usize, count: usize) -> f32 {
    match (columns, count) {
        (1, 1) => HEIGHT / WIDTH,
        (1, _) => STACKED,
        _ => 0.8,
    }
}

/// The length nearest to [`MAP_SIDE`] that gives every cell the same whole number of pixels.
fn map_side(cells: usize, zoom: usize) -> f32 {
    let cells = cells.clamp(1, 8 * MAP_SIDE);
    (cells * ((MAP_SIDE * zoom + cells / 2) / cells).max(1)) as f32 / zoom as f32
}

impl Scene {
    /// The pixels in a unit that give each of a map's cells at least one.
    fn zoom(&self) -> usize {
        let cells = self.cells.as_ref().filter(|_| self.is_map).map_or([1; 2], |map| map.cells());
        ((cells[0].max(cells[1]) + MAP_SIDE / 2) / MAP_SIDE).clamp(1, 4)
    }

    fn lone_size(&self) -> [f32; 2] {
        match (&self.cells, self.shape) {
            (Some(map), _) if self.is_map && self.panel.height.is_none() => {
                map.cells().map(|cells| map_side(cells, self.zoom()))
            }
            (_, Some(_)) => [WIDTH, 0.8 * WIDTH],
            _ => [WIDTH, self.height_for(WIDTH, HEIGHT / WIDTH)],
        }
    }

    fn height_for(&self, width: f32, usual: f32) -> f32 {
        let shape = match (self.shape, self.panel.height) {
            (Some(shape), _) => (shape as f32).min(2.0),
            (_, Some(height)) => usual * height,
            _ if self.is_map => 1.0,
            _ if matches!(self.panel.ground, Ground::Space(_)) => 0.85,
            _ => usual,
        };
        let names = if let Ticks::Names(names) = &self.views[1].ticks { names.len() } else { 0 };
        (width * shape).max(1.3 * TICK_SIZE * (names + 1) as f32)
    }

    /// Its size in a cell of the grid, which it fills unless its scales are equal.
    fn size_in(&self, [width, height]: [f32; 2]) -> [f32; 2] {
        let Some(shape) = self.shape.map(|shape| shape as f32) else { return [width, height] };
        [width.min(height / shape), height.min(width * shape)].map(|side| side.max(1.0))
    }
}

/// The margins of each column to the left and right, and of each row above and below.
#[derive(Clone, PartialEq)]
struct Gutters {
    columns: Vec<Margins>,
    rows: Vec<Margins>,
    bar: f32,
}

impl Gutters {
    fn width(&self) -> f32 {
        self.columns.iter().map(|margins| margins.left + margins.right).sum::<f32>() + self.bar + 2.0 * PAD
    }

    fn height(&self) -> f32 {
        self.rows.iter().map(|margins| margins.top + margins.bottom).sum::<f32>() + 2.0 * PAD
    }

    fn grown_for(&self, layout: &Layout) -> Self {
        let mut grown = self.clone();
        let count = self.columns.len();
        for (position, (_, frame)) in layout.plots.iter().enumerate() {
            let column = &mut grown.columns[position % count];
            column.left = column.left.max(frame.margins.left.ceil());
            column.right = column.right.max(frame.margins.right.ceil());
            let row = &mut grown.rows[position / count];
            row.top = row.top.max(frame.margins.top.ceil());
            row.bottom = row.bottom.max(frame.margins.bottom.ceil());
        }
        grown.bar = grown.bar.max(layout.common_bar.as_ref().map_or(0.0, |(_, bar)| bar.width().ceil()));
        grown
    }
}

impl Layout {
    pub fn new(figure: &Settled) -> Self {
        let mut scale = 1.0;
        let mut layout = Self::at_scale(figure, scale);
        for _ in 0..MAX_ROUNDS {
            if layout.is_roomy {
                break;
            }
            scale *= SHRINKAGE;
            layout = Self::at_scale(figure, scale);
        }
        layout
    }

    /// With the text this many times its stated size.
    fn at_scale(figure: &Settled, scale: f32) -> Self {
        let rows = figure.scenes.len().div_ceil(figure.columns);
        let mut gutters = Gutters {
            columns: vec![Margins::default(); figure.columns],
            rows: vec![Margins::default(); rows],
            bar: 0.0,
        };
        loop {
            let layout = Self::within(figure, scale, &gutters);
            let grown = gutters.grown_for(&layout);
            if grown == gutters || !layout.is_roomy {
                return layout;
            }
            gutters = grown;
        }
    }

    fn within(figure: &Settled, scale: f32, gutters: &Gutters) -> Self {
        let Settled { scenes, columns, size, .. } = figure;
        let points = scale * size.font_size / UNITS_PER_EM;
        let stated_width = whole_width(*size, *columns, scenes.len()).map(|width| width / scale);
        let lone = scenes[0].lone_size();
        let cell_width = stated_width
            .map_or(scenes[0].size_in(lone)[0], |width| (width - gutters.width()) / *columns as f32);
        let width = stated_width.unwrap_or((cell_width + gutters.width()).ceil());

        let indent = (PAD + gutters.columns[0].left).min(width / 10.0).round();
        let footer = Footer::new(figure, width - indent - PAD);
        let title = text::wrapped(&figure.title, TITLE_SIZE, width - 2.0 * PAD);
        let title_height = title.len() as f32 * text::line_height(TITLE_SIZE);
        let around = gutters.height() + title_height + footer.height;
        let usual = usual_shape(*columns, scenes.len());
        let of_row = |row: &[Scene]| match stated_width {
            Some(_) => {
                row.iter().map(|scene| scene.height_for(cell_width, usual)).fold(MIN_SIDE, f32::max).round()
            }
            None => scenes[0].size_in(lone)[1],
        };
        let mut heights: Vec<f32> = scenes.chunks(*columns).map(of_row).collect();
        let natural: f32 = heights.iter().sum();
        let height = size.height.map_or((natural + around).ceil(), |height| height / points);
        for row in heights.iter_mut().filter(|_| size.height.is_some()) {
            *row *= (height - around) / natural;
        }
        let is_roomy = (cell_width >= MIN_SIDE || stated_width.is_none())
            && (heights.iter().all(|&row| row >= MIN_SIDE) || size.height.is_none());

        let mut plots = Vec::new();
        let mut y = PAD + title_height;
        for (row, (margins, &cell_height)) in gutters.rows.iter().zip(&heights).enumerate() {
            y += margins.top;
            let mut x = PAD;
            for (position, margins) in (row * columns..scenes.len()).zip(&gutters.columns) {
                x += margins.left;
                let [w, h] = scenes[position].size_in([cell_width.max(1.0), cell_height.max(1.0)]);
                let area = Area {
                    x: (x + (cell_width - w) / 2.0).round(),
                    y: (y + (cell_height - h) / 2.0).round(),
                    w,
                    h,
                };
                plots.push((area, Frame::new(figure, position, [w, h])));
                x += cell_width + margins.right;
            }
            y += cell_height + margins.bottom;
        }
        let top = plots[0].0.y;
        let last = plots[plots.len() - 1].0;
        let beside = Area { x: 0.0, y: top, w: width - PAD - gutters.bar, h: last.y + last.h - top };
        let line_place = |k: usize| (width / 2.0, PAD + (k as f32 + 0.5) * text::line_height(TITLE_SIZE));

        let usual_zoom = if stated_width.is_none() { scenes[0].zoom() as f32 } else { 1.0 };
        let dpi = size.dpi.or(size.width.or(size.height).map(|_| Size::DPI));
        let zoom = dpi.map_or(usual_zoom, |dpi| dpi * points / POINTS_PER_INCH);
        let most = (MAX_SIDE as f32 / width.max(height)).min((Size::MAX_PIXELS / (width * height)).sqrt());
        Self {
            page: Page { width, height, points, zoom: zoom.min(most) },
            common_bar: figure.common_bar().map(|bar| (beside, bar.placed(beside.h))),
            title: title.into_iter().enumerate().map(|(k, line)| (line, line_place(k))).collect(),
            footer: (footer, (indent, y)),
            plots,
            is_roomy,
        }
    }
}
