//! A figure's size on paper, its resolution, and the size of its text.

use std::ops::RangeInclusive;

use crate::document::Item;
use crate::error::Result;
use crate::report::Size;
use crate::study::scope::Scope;

const POINTS_PER_INCH: f32 = 72.0;
const POINTS_PER_MM: f32 = POINTS_PER_INCH / 25.4;
const UNITS: [(&str, f32); 4] =
    [("mm", POINTS_PER_MM), ("cm", 10.0 * POINTS_PER_MM), ("in", POINTS_PER_INCH), ("pt", 1.0)];
const MAX_MM: f32 = 1200.0;
const DPI: RangeInclusive<f32> = 50.0..=2400.0;
const FONT_SIZES: RangeInclusive<f32> = 4.0..=48.0;
/// Each panel needs this many times the font's size, across and up.
const LEAST_EMS: [f32; 2] = [10.0, 7.0];
const MAX_SIDE: f32 = 16_384.0;

/// In points.
fn length(item: &Item) -> Result<f32> {
    let wanted = || item.expected("a length with its unit, mm, cm, in or pt, such as \"86 mm\"");
    let text = item.text().map_err(|_| wanted())?.trim();
    let in_points =
        |(unit, points): (&str, f32)| Some(text.strip_suffix(unit)?.trim().parse::<f32>().ok()? * points);
    let length = UNITS.into_iter().find_map(in_points).filter(|&length| length > 0.0).ok_or_else(wanted)?;
    if length > MAX_MM * POINTS_PER_MM {
        return Err(item.error(format!("a figure is at most {MAX_MM} mm long")));
    }
    Ok(length)
}

/// `panels` are the figure's columns and rows.
pub fn read(scope: Scope, table: &Item, panels: [usize; 2]) -> Result<Size> {
    let within = |key: &str, allowed: RangeInclusive<f32>| {
        table.optional(key, |item| match scope.fixed(item)? as f32 {
            value if allowed.contains(&value) => Ok(value),
            _ => Err(item.expected(&format!("a number from {} to {}", allowed.start(), allowed.end()))),
        })
    };
    let size = Size {
        width: table.optional("width", length)?,
        height: table.optional("height", length)?,
        dpi: within("dpi", DPI)?,
        font_size: within("font_size", FONT_SIZES)?.unwrap_or(Size::default().font_size),
    };
    let dpi = size.dpi.unwrap_or(Size::DPI);
    let pixels = |length: f32| length / POINTS_PER_INCH * dpi;
    for (side, (key, length)) in [("width", size.width), ("height", size.height)].into_iter().enumerate() {
        let (Some(item), Some(length)) = (table.get(key), length) else { continue };
        let least = LEAST_EMS[side] * size.font_size * panels[side] as f32;
        if length < least {
            return Err(item.error(format!(
                "this figure needs at least {} mm for text of {} points: make it larger, or lower `font_size`",
                (least / POINTS_PER_MM).ceil(),
                size.font_size
            )));
        }
        let area = pixels(size.width.unwrap_or(length)) * pixels(size.height.unwrap_or(length));
        if pixels(length) > MAX_SIDE || area > Size::MAX_PIXELS {
            return Err(item.error(format!(
                "at {dpi} dpi this is {:.0} pixels, and a picture has at most {MAX_SIDE} on a side and {} million in all: lower `dpi`",
                pixels(length),
                Size::MAX_PIXELS / 1e6
            )));
        }
    }
    Ok(size)
}
