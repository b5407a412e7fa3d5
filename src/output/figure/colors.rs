//! The colours of lines, and the colour maps. All can be told apart with any common colour blindness.

use super::canvas::Rgb;
use crate::report::Colormap;

/// The Okabe-Ito colours, with the yellow last because it is faint on white.
pub const PALETTE: [Rgb; 8] = [
    [0, 114, 178],
    [213, 94, 0],
    [0, 158, 115],
    [204, 121, 167],
    [230, 159, 0],
    [86, 180, 233],
    [0, 0, 0],
    [240, 228, 66],
];
/// The colour of data under an overlay.
pub const PALE: Rgb = [196, 196, 196];
const MAX_LUMA: f64 = 185.0;

fn mixed(from: Rgb, to: Rgb, share: f64) -> Rgb {
    std::array::from_fn(|k| {
        (f64::from(from[k]) + share * (f64::from(to[k]) - f64::from(from[k]))).round() as u8
    })
}

/// The colour at a share of the way through a map.
pub fn color_at(colormap: Colormap, share: f64) -> Rgb {
    let along = |gradient: colorous::Gradient, share: f64| gradient.eval_continuous(share).as_array();
    match colormap {
        Colormap::Viridis => along(colorous::VIRIDIS, share),
        Colormap::Magma => along(colorous::MAGMA, share),
        Colormap::Inferno => along(colorous::INFERNO, share),
        Colormap::Plasma => along(colorous::PLASMA, share),
        Colormap::Cividis => along(colorous::CIVIDIS, share),
        Colormap::Diverging => along(colorous::RED_BLUE, 1.0 - share),
        // The two dark ends of the diverging map, joined.
        Colormap::Cyclic => {
            let seam = mixed(along(colorous::RED_BLUE, 0.0), along(colorous::RED_BLUE, 1.0), 0.5);
            let nearness = (1.0 - share.min(1.0 - share) / 0.12).max(0.0);
            mixed(along(colorous::RED_BLUE, 1.0 - share), seam, nearness)
        }
        // A lone point must show on white, and the densest must be the darkest.
        Colormap::Density => along(colorous::YELLOW_GREEN_BLUE, 0.42 + 0.58 * share),
        Colormap::Shade => mixed([255; 3], [55; 3], share),
        Colormap::Pale => mixed(PALE, [126; 3], share),
    }
}

/// The same hue, and no lighter than a light grey.
pub fn visible_on_white(color: Rgb) -> Rgb {
    let [red, green, blue] = color.map(f64::from);
    let luma = 0.299 * red + 0.587 * green + 0.114 * blue;
    mixed([0; 3], color, (MAX_LUMA / luma).min(1.0))
}

/// The colour of one of several lines.
pub fn line_color(line: usize, count: usize) -> Rgb {
    if count <= PALETTE.len() {
        return PALETTE[line];
    }
    // It stops short of the palest yellow.
    color_at(Colormap::Viridis, 0.92 * line as f64 / (count - 1) as f64)
}
