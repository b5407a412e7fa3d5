//! Draws a settled figure on a canvas, and gives the bytes of its file.

use super::canvas::{Anchor, Area, Canvas, Format, Image, Point, Rgb, distance};
use super::clip::{clipped, clipped_polygon};
use super::frame::Frame;
use super::layout::{HEIGHT, Layout, WIDTH};
use super::panel::Ground;
use super::pdf::Pdf;
use super::pixels::Pixels;
use super::settle::{Scene, Settled};
use super::svg::Svg;
use super::text::TITLE_SIZE;
use crate::formats::pictures::png;

/// A panel with more dots or vertices than these is an image in an SVG or a PDF.
pub(super) const MAX_VECTOR_DOTS: usize = 20_000;
pub(super) const MAX_VECTOR_VERTICES: usize = 150_000;
/// The least pixels in a unit of such an image.
const MIN_ZOOM: f32 = 1.4;
/// A point this many panels away is as far as any, and f32 still places a line to it.
const FAR: f64 = 1e3;

impl Settled {
    /// `study` is the text that the file is to carry.
    pub fn draw(&self, format: Format, study: Option<&str>) -> Vec<u8> {
        let layout = Layout::new(self);
        let page = layout.page;
        let flattening = Some(page.zoom.max(MIN_ZOOM));
        match format {
            Format::Png => {
                let image = self.to_image(&layout);
                png(image.columns, &image.pixels, Some(page.zoom / page.points * 72.0), study)
            }
            Format::Svg => {
                let mut svg = Svg::new(page, self.size.width.or(self.size.height).is_some(), study);
                self.paint(&layout, &mut svg, flattening);
                svg.finish()
            }
            Format::Pdf => {
                let mut pdf = Pdf::new(page);
                self.paint(&layout, &mut pdf, flattening);
                pdf.finish(study)
            }
        }
    }

    pub(super) fn to_image(&self, layout: &Layout) -> Image {
        let page = layout.page;
        let mut pixels = Pixels::new(Area { x: 0.0, y: 0.0, w: page.width, h: page.height }, page.zoom);
        self.paint(layout, &mut pixels, None);
        pixels.to_image()
    }

    /// With `flattening`, dense data is drawn as an image with so many pixels in a unit.
    fn paint(&self, layout: &Layout, canvas: &mut dyn Canvas, flattening: Option<f32>) {
        for (scene, (plot, frame)) in self.scenes.iter().zip(&layout.plots) {
            scene.paint(canvas, frame, *plot, flattening);
            frame.draw(canvas, scene, *plot);
        }
        if let (Some((beside, placed)), Some(bar)) = (&layout.common_bar, self.common_bar()) {
            placed.draw(canvas, bar, *beside);
        }
        for (line, place) in &layout.title {
            canvas.text(line, *place, TITLE_SIZE, Anchor::Middle);
        }
        layout.footer.0.draw(canvas, layout.footer.1);
    }
}

impl Scene {
    /// Not finite for a point that has no place.
    fn place(&self, (x, y): (f64, f64), plot: Area) -> Point {
        let [across, up] =
            [self.views[0].share(x), self.views[1].share(y)].map(|share| share.clamp(-FAR, FAR) as f32);
        plot.at(across, up)
    }

    fn paint(&self, canvas: &mut dyn Canvas, frame: &Frame, plot: Area, flattening: Option<f32>) {
        let mut pieces = Vec::new();
        if let Ground::Space(space) = &self.panel.ground {
            let projection = space.projected(plot);
            for (k, curve) in space.curves.iter().enumerate() {
                let points: Vec<Point> = curve.iter().map(|&point| projection.place(point)).collect();
                pieces.extend(pieces_of(&points, plot).into_iter().map(|piece| (self.line_color(k), piece)));
            }
        }
        for (k, line) in self.panel.lines.iter().enumerate() {
            let points: Vec<Point> = line.points.iter().map(|&point| self.place(point, plot)).collect();
            pieces.extend(pieces_of(&points, plot).into_iter().map(|piece| (self.line_color(k), piece)));
        }
        let vertices: usize = pieces.iter().map(|(_, points)| points.len()).sum();
        let lone = pieces.iter().filter(|(_, points)| points.len() == 1).count();
        match flattening
            .filter(|_| self.dots.len() + lone > MAX_VECTOR_DOTS || vertices > MAX_VECTOR_VERTICES)
        {
            Some(zoom) => {
                let mut pixels = Pixels::new(plot, zoom);
                self.paint_data(&mut pixels, frame, plot, &pieces);
                canvas.image(plot, &pixels.to_image());
            }
            None => self.paint_data(canvas, frame, plot, &pieces),
        }
        if let Ground::Space(space) = &self.panel.ground {
            space.projected(plot).draw_text(canvas);
        }
        self.panel.overlay.draw(canvas, plot, false, |point| self.place(point, plot));
        self.panel.layers.draw(canvas, plot, self.is_map, |point| self.place(point, plot));
    }

    fn paint_data(&self, canvas: &mut dyn Canvas, frame: &Frame, plot: Area, pieces: &[(Rgb, Vec<Point>)]) {
        if let Ground::Space(space) = &self.panel.ground {
            space.projected(plot).draw_walls(canvas);
        }
        if let (Some(cells), Some(bar)) = (&self.cells, &self.bar) {
            let [across, up] = [0, 1].map(|side| {
                let (first, last) = cells.edges(side);
                let shares = [first, last].map(|edge| self.views[side].share_at(edge).clamp(0.0, 1.0) as f32);
                if self.is_map || shares[0] >= shares[1] { [0.0, 1.0] } else { shares }
            });
            let (x, y) = plot.at(across[0], up[1]);
            let area = Area { x, y, w: (across[1] - across[0]) * plot.w, h: (up[1] - up[0]) * plot.h };
            canvas.image(area, &cells.image(bar));
        } else {
            frame.draw_grid(canvas, plot);
        }
        let room = (plot.w * plot.h / (WIDTH * HEIGHT)).sqrt();
        let radius = (120.0 * room / (self.dots.len() as f32).sqrt()).clamp(0.8, 4.0);
        for dot in &self.dots {
            let [across, up] = [0, 1].map(|side| self.views[side].share_at(dot.at[side]) as f32);
            if plot.contains(plot.at(across, up)) {
                canvas.dot(plot.at(across, up), radius, self.dot_color(dot));
            }
        }
        for fill in &self.panel.fills {
            for polygon in &fill.polygons {
                let corners =
                    polygon.iter().map(|&point| self.place(point, plot)).filter(|&point| is_finite(point));
                let corners = clipped_polygon(corners.collect(), plot);
                if !corners.is_empty() {
                    canvas.polygon(&corners, fill.color);
                }
            }
        }
        // Once the ink would cover the plot, hairlines show more and draw much faster.
        let segments = pieces.iter().flat_map(|(_, points)| points.windows(2));
        let length: f32 = segments.map(|ends| distance(ends[0], ends[1])).sum();
        let width = if 2.0 * length > plot.w * plot.h / 2.0 { 1.0 } else { 2.0 };
        let radius = if pieces.len() > 500 { 1.5 } else { 4.0 };
        for (color, points) in pieces {
            match points[..] {
                [point] => canvas.dot(point, radius, *color),
                _ => canvas.polyline(points, width, *color),
            }
        }
    }
}

fn is_finite((x, y): Point) -> bool {
    x.is_finite() && y.is_finite()
}

/// The unbroken pieces of a line within a plot. One of a single point is a dot.
fn pieces_of(points: &[Point], plot: Area) -> Vec<Vec<Point>> {
    let mut pieces = Vec::new();
    for unbroken in points.split(|&point| !is_finite(point)).filter(|piece| !piece.is_empty()) {
        let mut kept = thin(unbroken);
        // A short piece of a longer line must not swell to a dot.
        if kept.len() == 1 && (2..points.len()).contains(&unbroken.len()) {
            kept.push(unbroken[unbroken.len() - 1]);
        }
        if kept.iter().all(|&point| plot.contains(point)) {
            pieces.push(kept);
        } else {
            pieces.extend(clipped(&kept, plot));
        }
    }
    pieces
}

/// Of consecutive points within half a unit's width, keeps the first, the extremes and the last, which draw the same picture.
fn thin(points: &[Point]) -> Vec<Point> {
    let mut kept = Vec::new();
    for run in points.chunk_by(|a, b| (2.0 * a.0) as i32 == (2.0 * b.0) as i32) {
        let by_height = |&a: &usize, &b: &usize| run[a].1.total_cmp(&run[b].1);
        let low = (0..run.len()).min_by(by_height).unwrap_or(0);
        let high = (0..run.len()).max_by(by_height).unwrap_or(0);
        kept.extend([0, low.min(high), low.max(high), run.len() - 1].map(|i| run[i]));
    }
    kept.dedup_by(|a, b| distance(*a, *b) < 0.1);
    kept
}

#[cfg(test)]
mod tests {
    use super::super::colors::PALETTE;
    use super::super::{Cell, CellMap, Figure, Line, Panel, Raster};
    use super::*;

    fn image(panel: Panel) -> Image {
        let figure = Figure::from(panel).settle();
        figure.to_image(&Layout::new(&figure))
    }

    /// How many pixels the line colours fully.
    fn ink(points: &[(f64, f64)]) -> usize {
        let lines = vec![Line { label: Default::default(), points: points.to_vec() }];
        image(Panel { lines, ..Panel::default() }).pixels.iter().filter(|&&pixel| pixel == PALETTE[0]).count()
    }

    fn map(cells: &[Cell], columns: usize, log: bool, range: Option<(f64, f64)>) -> Panel {
        let mut raster = Raster::new(log, range, false);
        for row in cells.chunks(columns) {
            raster.push_line(row);
        }
        let map = CellMap::new(raster, [columns, cells.len() / columns], [(0.0, 1.0); 2]);
        let mut panel = Panel { ground: Ground::Map(map), ..Panel::default() };
        panel.shading.log = log;
        panel.shading.range = range;
        panel
    }

    #[test]
    fn a_gap_breaks_the_line_into_dots() {
        assert!(ink(&[(0.0, 0.0), (1.0, 1.0)]) > 500);
        assert!((50..110).contains(&ink(&[(0.0, 0.0), (0.5, f64::NAN), (1.0, 1.0)])));
    }

    #[test]
    fn extreme_data_draws() {
        assert_eq!(ink(&[]), 0);
        assert!(ink(&[(f64::MIN, 0.0), (f64::MAX, 5e-324)]) > 500);
        assert!((25..55).contains(&ink(&[(1.0, 1.0); 3])));
    }

    #[test]
    fn a_dense_curve_fills_its_band() {
        let zigzag: Vec<_> = (0..20_000).map(|i| (f64::from(i), f64::from(i % 2))).collect();
        assert!(ink(&zigzag) > 400_000);
    }

    #[test]
    fn thinning_keeps_spikes() {
        let points = [1.0, 2.0, 9.0, 3.0, -4.0, 0.0, 5.0].map(|y| (7.0, y));
        assert_eq!(thin(&points), [1.0, 9.0, -4.0, 5.0].map(|y| (7.0, y)));
    }

    #[test]
    fn row_zero_is_at_the_bottom() {
        let image =
            image(map(&[Cell::Failed, Cell::Value(0.0), Cell::Empty, Cell::Value(1.0)], 2, false, None));
        let at = |x: usize, y: usize| image.pixels[y * image.columns + x];
        assert_eq!([at(300, 800), at(300, 300)], [[0, 255, 255], [211; 3]]);
        assert_eq!([at(900, 800), at(900, 300)], [[68, 1, 84], [253, 231, 37]]);
    }

    #[test]
    fn no_cell_is_dropped() {
        let cells: Vec<Cell> =
            (0..2047).map(|i| if i % 2 == 0 { Cell::Failed } else { Cell::Empty }).collect();
        let image = image(map(&cells, 2047, false, None));
        let row = &image.pixels[500 * image.columns..][..image.columns];
        assert_eq!(row.iter().filter(|&&pixel| pixel == [0, 255, 255]).count(), 1024);
    }

    #[test]
    fn odd_input_still_draws() {
        let odd = [f64::NAN, f64::INFINITY, f64::MIN, f64::MAX, 5e-324, 0.0].map(Cell::Value);
        for (columns, log, range) in [(2, false, None), (3, true, None), (6, false, Some((1.0, 1.0)))] {
            let panel = Panel { title: "\u{0}漢\n".repeat(999).into(), ..map(&odd, columns, log, range) };
            assert!(image(panel).columns > 1024);
        }
    }
}
