//! Figures as the frames of a looping GIF.

use rustc_hash::FxHashMap;

use super::animation::FRAME_TIME;
use super::canvas::{Image, Rgb, WHITE};
use super::layout::Layout;
use super::settle::Settled;

const MAX_COLORS: usize = 256;
/// Colours that agree in all but so many bits of each primary share an entry of the palette.
const LOW_BITS: u8 = 3;

/// The commonest colours of an image.
fn palette(image: &Image) -> Vec<Rgb> {
    let mut counts: FxHashMap<Rgb, (usize, Rgb)> = FxHashMap::default();
    for &pixel in [WHITE].iter().chain(&image.pixels) {
        counts.entry(pixel.map(|part| part >> LOW_BITS)).or_insert((0, pixel)).0 += 1;
    }
    let mut colors: Vec<(usize, Rgb)> = counts.into_values().collect();
    colors.sort_unstable_by(|a, b| b.cmp(a));
    colors.into_iter().take(MAX_COLORS).map(|(_, color)| color).collect()
}

/// `frame` makes each of `count` figures, which differ only in their data and in the text of their headings.
pub fn film(count: usize, frame: impl Fn(usize) -> Settled) -> Vec<u8> {
    let image_of = |k: usize| {
        let figure = frame(k);
        figure.to_image(&Layout::new(&figure))
    };
    let last = image_of(count - 1);
    let palette = palette(&last);
    let [width, height] = [last.columns, last.rows].map(|side| side as u16);
    let mut encoder =
        gif::Encoder::new(Vec::new(), width, height, palette.as_flattened()).expect("memory can be written");
    encoder.set_repeat(gif::Repeat::Infinite).expect("memory can be written");
    let mut known: FxHashMap<Rgb, u8> = FxHashMap::default();
    for k in 0..count {
        let image = image_of(k);
        let mut entries = Vec::with_capacity(last.pixels.len());
        for (row, column) in (0..last.rows).flat_map(|row| (0..last.columns).map(move |column| (row, column)))
        {
            let is_inside = row < image.rows && column < image.columns;
            let pixel = if is_inside { image.pixels[row * image.columns + column] } else { WHITE };
            let miss = |entry: &usize| {
                (0..3).map(|k| u32::from(palette[*entry][k].abs_diff(pixel[k])).pow(2)).sum::<u32>()
            };
            entries.push(
                *known.entry(pixel).or_insert_with(|| (0..palette.len()).min_by_key(miss).unwrap_or(0) as u8),
            );
        }
        let mut frame = gif::Frame::from_indexed_pixels(width, height, entries, None);
        frame.delay = FRAME_TIME;
        encoder.write_frame(&frame).expect("memory can be written");
    }
    encoder.into_inner().expect("memory can be written")
}
