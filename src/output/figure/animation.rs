//! A mechanism in motion: its points at each frame go in, a looping GIF comes out.

use super::canvas::{Anchor, Canvas, Format, INK, Point, Rgb};
use super::lines::PALETTE;
use super::ticks::extent;

const SIDE: u16 = 480;
const MARGIN: f32 = 30.0;
/// In hundredths of a second.
const FRAME_TIME: u16 = 4;
const TRAIL: Rgb = [204, 204, 204];

pub struct Animation {
    /// Each frame's caption and points, with y upwards.
    pub frames: Vec<(String, Vec<(f64, f64)>)>,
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
        let view = View::around(self.frames.iter().flat_map(|(_, points)| points));
        let mut encoder =
            gif::Encoder::new(Vec::new(), SIDE, SIDE, &palette()).expect("memory can be written");
        encoder.set_repeat(gif::Repeat::Infinite).expect("memory can be written");
        let mut trail: Vec<Point> = Vec::new();
        for (caption, points) in &self.frames {
            let points: Vec<Point> = points.iter().map(|&point| view.place(point)).collect();
            trail.extend(points.last());
            let pixels: Vec<u8> =
                self.draw(caption, &points, &trail).pixels().map(nearest_in_palette).collect();
            let mut frame = gif::Frame::from_indexed_pixels(SIDE, SIDE, pixels, None);
            frame.delay = FRAME_TIME;
            encoder.write_frame(&frame).expect("memory can be written");
        }
        encoder.into_inner().expect("memory can be written")
    }

    fn draw(&self, caption: &str, points: &[Point], trail: &[Point]) -> Canvas {
        let side = f32::from(SIDE);
        let mut canvas = Canvas::new(side, side, 1.0, Format::Png);
        canvas.polyline(trail, 1.5, TRAIL);
        for &[from, to] in &self.rods {
            canvas.polyline(&[points[from], points[to]], 3.0, INK);
        }
        for &point in points {
            canvas.dot(point, 6.0, PALETTE[0]);
        }
        canvas.text(caption, (10.0, 16.0), 18.0, Anchor::Start, side);
        canvas
    }
}
