//! Points: as dots while they can be told apart, and beyond that as a density with a colour bar.

use super::canvas::{Area, Canvas, WHITE};
use super::colorbar::ColorBar;
use super::lines::{PALE, PALETTE};

const MAX_DOTS: usize = 100_000;

pub enum Cloud {
    /// Each as shares of the plot's width and height, with its group.
    Dots(Vec<(f32, f32, u32)>),
    /// The points in each pixel, row by row from the bottom.
    Density { counts: Vec<u32>, columns: usize, bar: ColorBar },
}

fn dot_radius(count: usize) -> f32 {
    (120.0 / (count as f32).sqrt()).clamp(0.8, 4.0)
}

impl Cloud {
    pub fn new(points: impl Iterator<Item = (f32, f32, u32)> + Clone, width: f32, height: f32) -> Self {
        if points.clone().nth(MAX_DOTS).is_none() {
            return Self::Dots(points.collect());
        }
        let columns = width as usize;
        let rows = height as usize;
        let mut counts = vec![0u32; columns * rows];
        for (x, y, _) in points {
            let row = ((y * height) as usize).min(rows - 1);
            let column = ((x * width) as usize).min(columns - 1);
            counts[row * columns + column] += 1;
        }
        let occupied = counts.iter().filter(|&&count| count > 0).map(|&count| f64::from(count));
        let bar = ColorBar::new(occupied, colorous::VIRIDIS, true, None, height);
        Self::Density { counts, columns, bar }
    }

    /// The room that it needs beside the plot.
    pub fn width(&self) -> f32 {
        if let Self::Density { bar, .. } = self { bar.width() } else { 0.0 }
    }

    /// In grey and with no colour bar, as the ground of an overlay.
    pub fn draw_pale(&self, canvas: &mut Canvas, plot: Area) {
        match self {
            Self::Dots(dots) => {
                for &(x, y, _) in dots {
                    canvas.dot(plot.at(x, y), dot_radius(dots.len()), PALE);
                }
            }
            Self::Density { counts, columns, .. } => {
                let most = (counts.iter().copied().max().unwrap_or(0).max(2) as f32).ln();
                canvas.image(plot, *columns, counts.len() / columns, |column, row| {
                    match counts[row * columns + column] {
                        0 => WHITE,
                        count => PALE.map(|part| part - (70.0 * (count as f32).ln() / most) as u8),
                    }
                });
            }
        }
    }

    pub fn draw(&self, canvas: &mut Canvas, plot: Area) {
        match self {
            Self::Dots(dots) => {
                let radius = dot_radius(dots.len());
                for &(x, y, group) in dots {
                    // The last of the palette is too faint for a dot.
                    canvas.dot(plot.at(x, y), radius, PALETTE[group as usize % 7]);
                }
            }
            Self::Density { counts, columns, bar } => {
                canvas.image(plot, *columns, counts.len() / columns, |column, row| {
                    match counts[row * columns + column] {
                        0 => WHITE,
                        count => bar.color(count.into()),
                    }
                });
                bar.draw(canvas, plot, "points in a pixel");
            }
        }
    }
}
