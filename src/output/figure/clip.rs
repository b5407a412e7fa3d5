//! Cuts curves and shapes off at a plot's edges, and into dashes.

use super::canvas::{Area, Point, distance};

const DASH: f32 = 9.0;
const GAP: f32 = 7.0;

fn between(from: Point, to: Point, share: f32) -> Point {
    (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1))
}

/// The unbroken pieces of a curve that lie in an area (Liang-Barsky).
pub fn clipped(points: &[Point], area: Area) -> Vec<Vec<Point>> {
    let mut pieces: Vec<Vec<Point>> = Vec::new();
    let mut is_joined = false;
    for ends in points.windows(2) {
        let [from, to] = [ends[0], ends[1]];
        if area.contains(from) && area.contains(to) {
            match pieces.last_mut() {
                Some(piece) if is_joined => piece.push(to),
                _ => pieces.push(vec![from, to]),
            }
            is_joined = true;
            continue;
        }
        let mut enters: f32 = 0.0;
        let mut leaves: f32 = 1.0;
        for (start, end, low, size) in [(from.0, to.0, area.x, area.w), (from.1, to.1, area.y, area.h)] {
            let [first, second] = [low, low + size].map(|edge| (edge - start) / (end - start));
            enters = enters.max(first.min(second));
            leaves = leaves.min(first.max(second));
        }
        if !distance(from, to).is_finite() || enters > leaves {
            is_joined = false;
            continue;
        }
        let end = between(from, to, leaves);
        match pieces.last_mut() {
            Some(piece) if is_joined => piece.push(end),
            _ => pieces.push(vec![between(from, to, enters), end]),
        }
        is_joined = leaves == 1.0;
    }
    pieces
}

pub fn dashes(points: &[Point]) -> Vec<Vec<Point>> {
    let mut dashes = vec![vec![points[0]]];
    let mut is_inked = true;
    let mut left = DASH;
    for ends in points.windows(2) {
        let length = distance(ends[0], ends[1]);
        let mut done = 0.0;
        while length - done > left {
            done += left;
            let point = between(ends[0], ends[1], done / length);
            match dashes.last_mut() {
                Some(dash) if is_inked => dash.push(point),
                _ => dashes.push(vec![point]),
            }
            is_inked = !is_inked;
            left = if is_inked { DASH } else { GAP };
        }
        left -= length - done;
        if is_inked && let Some(dash) = dashes.last_mut() {
            dash.push(ends[1]);
        }
    }
    dashes
}

/// The part of a polygon that lies in an area (Sutherland-Hodgman).
pub fn clipped_polygon(mut corners: Vec<Point>, area: Area) -> Vec<Point> {
    for (normal, offset) in [
        ((1.0, 0.0), -area.x),
        ((-1.0, 0.0), area.x + area.w),
        ((0.0, 1.0), -area.y),
        ((0.0, -1.0), area.y + area.h),
    ] {
        let depth = |(x, y): Point| normal.0 * x + normal.1 * y + offset;
        let mut kept = Vec::with_capacity(corners.len());
        for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
            if depth(from) >= 0.0 {
                kept.push(from);
            }
            if (depth(from) >= 0.0) != (depth(to) >= 0.0) {
                kept.push(between(from, to, depth(from) / (depth(from) - depth(to))));
            }
        }
        corners = kept;
    }
    corners
}
