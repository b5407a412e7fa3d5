//! What surrounds one panel: its ticks, captions, heading and colour bar, and the margins that those need.

use super::canvas::{Anchor, Area, Canvas, INK, Rgb};
use super::colorbar::{PlacedBar, TICK_GAP};
use super::label::Label;
use super::panel::Ground;
use super::settle::{Scene, Settled};
use super::text::{self, LABEL_SIZE, TICK_SIZE, TITLE_SIZE};
use super::ticks::{Axis, Tick};

const GRID: Rgb = [232, 232, 232];
/// The least margin, which holds half of a tick's label at the end of a vertical axis.
const LEAST: f32 = 14.0;
/// Between the labels of the ticks and the caption.
const CAPTION_GAP: f32 = 6.0;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Margins {
    pub left: f32,
    pub right: f32,
    pub top: f32,
    pub bottom: f32,
}

pub struct Frame {
    /// Across and up.
    axes: [Axis; 2],
    /// Whether the ticks have their labels.
    is_numbered: [bool; 2],
    captions: [Vec<Label>; 2],
    heading: Vec<Label>,
    heading_size: f32,
    is_centered: bool,
    bar: Option<PlacedBar>,
    pub margins: Margins,
}

impl Frame {
    /// For the panel at this position, if it has this width and height.
    pub fn new(figure: &Settled, position: usize, size: [f32; 2]) -> Self {
        let scene = &figure.scenes[position];
        let is_flat = !matches!(scene.panel.ground, Ground::Space(_));
        let axes =
            [0, 1].map(
                |side| if is_flat { scene.views[side].axis(size[side], side == 0) } else { Axis::default() },
            );
        let is_numbered = [0, 1].map(|side| is_flat && !figure.is_inner(position, side));
        let captions = [0, 1].map(|side| {
            let caption = if is_numbered[side] {
                axes[side].caption(&scene.views[side].label)
            } else {
                Label::default()
            };
            text::wrapped(&caption, LABEL_SIZE, size[side])
        });
        let letter = figure.letter(position);
        let is_centered = letter.is_empty();
        let heading_size = if figure.scenes.len() == 1 { TITLE_SIZE } else { LABEL_SIZE };
        let heading =
            text::wrapped(&Label::joined([letter, scene.panel.title.clone()], " "), heading_size, size[0]);
        let bar = scene.shown_bar().filter(|_| figure.common_bar().is_none()).map(|bar| bar.placed(size[1]));

        let mut margins = Margins { left: LEAST, right: LEAST, top: LEAST, bottom: LEAST };
        let height_of = |lines: &[Label], size: f32| lines.len() as f32 * text::line_height(size);
        if is_numbered[0] {
            margins.bottom = TICK_GAP + TICK_SIZE + CAPTION_GAP + height_of(&captions[0], LABEL_SIZE);
            for tick in &axes[0].ticks {
                let half = text::width(&tick.label, TICK_SIZE) / 2.0 + 6.0;
                margins.left = margins.left.max(half - tick.at * size[0]);
                margins.right = margins.right.max(half - (1.0 - tick.at) * size[0]);
            }
        }
        if is_numbered[1] {
            let needed = TICK_GAP + axes[1].widest() + CAPTION_GAP + height_of(&captions[1], LABEL_SIZE);
            margins.left = margins.left.max(needed);
        }
        margins.right = margins.right.max(bar.as_ref().map_or(0.0, |bar| bar.width() + CAPTION_GAP));
        margins.top = margins.top.max(height_of(&heading, heading_size) + LEAST - 2.0);
        Self { axes, is_numbered, captions, heading, heading_size, is_centered, bar, margins }
    }

    pub fn draw_grid(&self, canvas: &mut dyn Canvas, plot: Area) {
        let is_inside = |tick: &&Tick| (0.002..0.998).contains(&tick.at) && !tick.label.is_empty();
        for tick in self.axes[0].ticks.iter().filter(is_inside) {
            let (x, _) = plot.at(tick.at, 0.0);
            canvas.rect(Area { x: x - 0.5, w: 1.0, ..plot }, GRID);
        }
        for tick in self.axes[1].ticks.iter().filter(is_inside) {
            let (_, y) = plot.at(0.0, tick.at);
            canvas.rect(Area { y: y - 0.5, h: 1.0, ..plot }, GRID);
        }
    }

    pub fn draw(&self, canvas: &mut dyn Canvas, scene: &Scene, plot: Area) {
        if !matches!(scene.panel.ground, Ground::Space(_)) {
            canvas.outline(plot);
        }
        let bottom = plot.y + plot.h;
        for tick in &self.axes[0].ticks {
            let (x, _) = plot.at(tick.at, 0.0);
            canvas.rect(Area { x: x - 0.5, y: bottom, w: 1.0, h: tick.length() }, INK);
            if self.is_numbered[0] {
                canvas.text(&tick.label, (x, bottom + TICK_GAP + TICK_SIZE / 2.0), TICK_SIZE, Anchor::Middle);
            }
        }
        for tick in &self.axes[1].ticks {
            let (_, y) = plot.at(0.0, tick.at);
            canvas.rect(Area { x: plot.x - tick.length(), y: y - 0.5, w: tick.length(), h: 1.0 }, INK);
            if self.is_numbered[1] {
                canvas.text(&tick.label, (plot.x - TICK_GAP, y), TICK_SIZE, Anchor::End);
            }
        }
        let (middle_x, middle_y) = plot.at(0.5, 0.5);
        let step = text::line_height(LABEL_SIZE);
        for (k, line) in self.captions[0].iter().enumerate() {
            let y = bottom + TICK_GAP + TICK_SIZE + CAPTION_GAP + (k as f32 + 0.5) * step;
            canvas.text(line, (middle_x, y), LABEL_SIZE, Anchor::Middle);
        }
        for (k, line) in self.captions[1].iter().rev().enumerate() {
            let x = plot.x - TICK_GAP - self.axes[1].widest() - CAPTION_GAP - (k as f32 + 0.5) * step;
            canvas.text(line, (x, middle_y), LABEL_SIZE, Anchor::Upward);
        }
        let (x, anchor) = if self.is_centered { (middle_x, Anchor::Middle) } else { (plot.x, Anchor::Start) };
        for (k, line) in self.heading.iter().rev().enumerate() {
            let y = plot.y - 6.0 - (k as f32 + 0.5) * text::line_height(self.heading_size);
            canvas.text(line, (x, y), self.heading_size, anchor);
        }
        if let (Some(placed), Some(bar)) = (&self.bar, &scene.bar) {
            placed.draw(canvas, bar, plot);
        }
    }
}
