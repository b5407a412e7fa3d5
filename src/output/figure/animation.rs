//! A mechanism in motion: its points at each frame go in, a looping GIF comes out.

use super::canvas::{Anchor, Area, Canvas, INK, Point, Rgb, distance};
use super::colors::PALETTE;
use super::pixels::Pixels;
use super::thinning::Ink;
use super::ticks::extent;

const SIDE: u16 = 480;
const MARGIN: f32 = 30.0;
/// In hundredths of a second.
pub(super) const FRAME_TIME: u16 = 4;
const TRAIL: Rgb = [204, 204, 204];
const BLUR: Rgb = [153, 204, 255];
const POINT_RADIUS: f32 = 6.0;

pub struct Animation {
    /// The points at each saved time, with y upwards.
    pub rows: Vec<Vec<(f64, f64)>>,
    /// Each frame's caption and row, in ascending order.
    pub frames: Vec<(String, usize)>,
    pub rods: Vec<[usize; 2]>,
}

/// Six levels of each primary serve a drawing of a few flat colours.
fn palette() -> Vec<u8> {
    let levels = (0..216u8).flat_map(|index| [index / 36, index / 6 % 6, index % 6]);
    levels.map(|level| level * 51).collect()
}

fn nearest_in_palette(color: Rgb) -> u8 {
    let [red, green, blue] = color.map(|channel| ((u16::from(channel) + 25) / 51) as u8);
    red * 36 + green * 6 + blue
}

/// The square that holds the points of all frames.
struct View {
    center_x: f64,
    center_y: f64,
    side: f64,
}

impl View {
    fn around<'a>(points: impl Iterator<Item = &'a (f64, f64)> + Clone) -> Self {
        let (left, right) = extent(points.clone().map(|&(x, _)| x)).unwrap_or((0.0, 0.0));
        let (bottom, top) = extent(points.map(|&(_, y)| y)).unwrap_or((0.0, 0.0));
        let side = (right - left).max(top - bottom).max(f64::MIN_POSITIVE);
        Self { center_x: left.midpoint(right), center_y: bottom.midpoint(top), side }
    }

    fn place(&self, (x, y): (f64, f64)) -> Point {
        let middle = f32::from(SIDE) / 2.0;
        let in_pixels = |offset: f64| (offset / self.side) as f32 * (f32::from(SIDE) - 2.0 * MARGIN);
        (middle + in_pixels(x - self.center_x), middle - in_pixels(y - self.center_y))
    }
}

impl Animation {
    pub fn gif(&self) -> Vec<u8> {
        let view = View::around(self.rows.iter().flatten());
        let mut encoder =
            gif::Encoder::new(Vec::new(), SIDE, SIDE, &palette()).expect("memory can be written");
        encoder.set_repeat(gif::Repeat::Infinite).expect("memory can be written");
        let side = f32::from(SIDE);
        let mut background = Pixels::new(Area { x: 0.0, y: 0.0, w: side, h: side }, 1.0);
        let mut trail = Ink::new(1.0);
        let mut previous = 0;
        for (caption, row) in &self.frames {
            let since_last_frame = &self.rows[previous..=*row];
            previous = *row;
            let sweep = |point: usize| since_last_frame.iter().map(|row| view.place(row[point])).collect();
            let sweeps: Vec<Vec<Point>> = (0..self.rows[*row].len()).map(sweep).collect();
            if let Some(last) = sweeps.last() {
                draw_new(&mut background, &mut trail, last, 1.5, TRAIL);
            }
            let canvas = self.draw(background.clone(), caption, &sweeps);
            let pixels: Vec<u8> = canvas.to_image().pixels.into_iter().map(nearest_in_palette).collect();
            let mut frame = gif::Frame::from_indexed_pixels(SIDE, SIDE, pixels, None);
            frame.delay = FRAME_TIME;
            encoder.write_frame(&frame).expect("memory can be written");
        }
        encoder.into_inner().expect("memory can be written")
    }

    /// `sweeps` has each point's path from the last frame to this one.
    fn draw(&self, mut canvas: Pixels, caption: &str, sweeps: &[Vec<Point>]) -> Pixels {
        for sweep in sweeps.iter().filter(|sweep| turns_back(sweep)) {
            draw_new(&mut canvas, &mut Ink::new(POINT_RADIUS / 2.0), sweep, 2.0 * POINT_RADIUS, BLUR);
        }
        let points: Vec<Point> = sweeps.iter().map(|sweep| sweep[sweep.len() - 1]).collect();
        for &[from, to] in &self.rods {
            canvas.polyline(&[points[from], points[to]], 3.0, INK);
        }
        for &point in &points {
            canvas.dot(point, POINT_RADIUS, PALETTE[0]);
        }
        canvas.text(&caption.into(), (10.0, 16.0), 18.0, Anchor::Start);
        canvas
    }
}

/// Whether a point goes so far round or back between two frames that they would show a slower motion in its place.
fn turns_back(sweep: &[Point]) -> bool {
    let length: f32 = sweep.windows(2).map(|ends| distance(ends[0], ends[1])).sum();
    length > 1.5 * distance(sweep[0], sweep[sweep.len() - 1]) + 4.0 * POINT_RADIUS
}

/// Draws the stretches of a path that are not inked yet.
fn draw_new(canvas: &mut Pixels, ink: &mut Ink, path: &[Point], width: f32, color: Rgb) {
    for stretch in ink.new_stretches(path) {
        let points: Vec<Point> = stretch.into_iter().map(|k| path[k]).collect();
        canvas.polyline(&points, width, color);
    }
}
