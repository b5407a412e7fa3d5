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

impl Animation {
    pub fn gif(&self) -> Vec<u8> {
        let all = || self.frames.iter().flat_map(|(_, points)| points);
        let [xs, ys] =
            [extent(all().map(|p| p.0)), extent(all().map(|p| p.1))].map(|range| range.unwrap_or((0.0, 0.0)));
        let (side, size) = (f32::from(SIDE), (xs.1 - xs.0).max(ys.1 - ys.0).max(f64::MIN_POSITIVE));
        let offset = |value: f64, (low, high): (f64, f64)| {
            ((value - low.midpoint(high)) / size) as f32 * (side - 2.0 * MARGIN)
        };
        let place = |&(x, y): &(f64, f64)| (side / 2.0 + offset(x, xs), side / 2.0 - offset(y, ys));
        // Six levels of each primary serve a drawing of a few flat colours.
        let palette: Vec<u8> =
            (0..216u8).flat_map(|k| [k / 36, k / 6 % 6, k % 6].map(|level| level * 51)).collect();
        let level = |part: u8| ((u16::from(part) + 25) / 51) as u8;
        let mut encoder = gif::Encoder::new(Vec::new(), SIDE, SIDE, &palette).expect("memory can be written");
        encoder.set_repeat(gif::Repeat::Infinite).expect("memory can be written");
        let mut trail: Vec<Point> = Vec::new();
        for (caption, points) in &self.frames {
            let (mut canvas, points) =
                (Canvas::new(side, side, 1.0, Format::Png), points.iter().map(place).collect::<Vec<Point>>());
            trail.extend(points.last());
            canvas.polyline(&trail, 1.5, TRAIL);
            self.rods.iter().for_each(|rod| canvas.polyline(&rod.map(|k| points[k]), 3.0, INK));
            points.iter().for_each(|&point| canvas.dot(point, 6.0, PALETTE[0]));
            canvas.text(caption, (10.0, 16.0), 18.0, Anchor::Start, side);
            let indices: Vec<u8> =
                canvas.pixels().map(|[r, g, b]| level(r) * 36 + level(g) * 6 + level(b)).collect();
            let frame = gif::Frame {
                delay: FRAME_TIME,
                ..gif::Frame::from_indexed_pixels(SIDE, SIDE, indices, None)
            };
            encoder.write_frame(&frame).expect("memory can be written");
        }
        encoder.into_inner().expect("memory can be written")
    }
}
