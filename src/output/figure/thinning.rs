//! Cuts a line of very many points down to those that ink the same pixels, so that its size is bounded by the plot's.

use std::collections::HashSet;

use super::canvas::{Point, distance};
use super::layout::{HEIGHT, WIDTH};
use super::ticks::{extent, fraction};

/// A line of up to this many points is left as it is.
pub const MAX_UNTHINNED: usize = 8192;
const COLUMNS_PER_PIXEL: f32 = 4.0;
/// Chords that average more pixels than this cut across a curve, and no longer follow it.
const MAX_MEAN_CHORD: f32 = 100.0;
/// The widest cell, in pixels, within which one pass of a line stands for all.
const MAX_SIDE: f32 = 4.0;
const BREAK: (f64, f64) = (f64::NAN, f64::NAN);

/// The square cells that lines have passed through.
pub struct Ink {
    side: f32,
    cells: HashSet<(i32, i32)>,
}

impl Ink {
    pub fn new(side: f32) -> Self {
        Self { side, cells: HashSet::new() }
    }

    /// Returns whether the point's cell was blank.
    fn mark(&mut self, (x, y): Point) -> bool {
        self.cells.insert(((x / self.side) as i32, (y / self.side) as i32))
    }

    /// The stretches of a path that pass through blank cells, each as positions in `path`.
    pub fn new_stretches(&mut self, path: &[Point]) -> Vec<Vec<usize>> {
        let mut stretches: Vec<Vec<usize>> = Vec::new();
        let mut from = 0;
        let mut begins_in_blank = false;
        for to in 1..path.len() {
            if distance(path[from], path[to]) < 2.0 * self.side && to + 1 < path.len() {
                continue;
            }
            let middle = (path[from].0.midpoint(path[to].0), path[from].1.midpoint(path[to].1));
            let crosses_blank = self.mark(middle);
            let ends_in_blank = self.mark(path[to]);
            if begins_in_blank || crosses_blank || ends_in_blank {
                match stretches.last_mut() {
                    Some(stretch) if stretch.last() == Some(&from) => stretch.push(to),
                    _ => stretches.push(vec![from, to]),
                }
            }
            begins_in_blank = ends_in_blank;
            from = to;
        }
        stretches
    }
}

fn transform(value: f64, log: bool) -> f64 {
    if log { value.log10() } else { value }
}

fn is_drawable((x, y): Point) -> bool {
    x.is_finite() && y.is_finite()
}

/// `log` says which of the axes are logarithmic. A tangle that would keep over `max_points` is thinned more coarsely.
pub fn thinned(points: Vec<(f64, f64)>, log: [bool; 2], max_points: usize) -> Vec<(f64, f64)> {
    if points.len() <= MAX_UNTHINNED {
        return points;
    }
    // Alone on a plot, the line would be as large as it can be.
    let across = in_pixels(points.iter().map(|&(x, _)| transform(x, log[0])), WIDTH);
    let up = in_pixels(points.iter().map(|&(_, y)| transform(y, log[1])), HEIGHT);
    let placed: Vec<Point> = across.zip(up).collect();
    let is_graph = !points.windows(2).any(|pair| pair[0].0 < pair[1].0)
        || !points.windows(2).any(|pair| pair[0].0 > pair[1].0);
    if is_graph {
        return envelope(&points, &placed);
    }
    let mut side = 1.0;
    loop {
        let kept = uninked(&points, &placed, side);
        if kept.len() <= max_points || side >= MAX_SIDE {
            return kept;
        }
        side *= 2.0;
    }
}

fn in_pixels(values: impl Iterator<Item = f64> + Clone, length: f32) -> impl Iterator<Item = f32> {
    let (low, high) = extent(values.clone()).unwrap_or((0.0, 1.0));
    values.map(
        move |value| if value.is_finite() { fraction(value, low, high) as f32 * length } else { f32::NAN },
    )
}

/// For a line that never turns back in x. Of each narrow column, keeps the first point, the extremes and the last, and
/// then one point that cannot be drawn, if there is any.
fn envelope(points: &[(f64, f64)], placed: &[Point]) -> Vec<(f64, f64)> {
    let column = |point: &Point| if point.0.is_finite() { (COLUMNS_PER_PIXEL * point.0) as i32 } else { -1 };
    let mut kept = Vec::new();
    let mut first = 0;
    for run in placed.chunk_by(|a, b| column(a) == column(b)) {
        let positions = first..first + run.len();
        first = positions.end;
        let drawable = || positions.clone().filter(|&k| is_drawable(placed[k]));
        let by_height = |&a: &usize, &b: &usize| points[a].1.total_cmp(&points[b].1);
        let ends = [drawable().next(), drawable().next_back()];
        let extremes = [drawable().min_by(by_height), drawable().max_by(by_height)];
        let mut chosen: Vec<usize> = ends.into_iter().chain(extremes).flatten().collect();
        chosen.sort_unstable();
        chosen.dedup();
        let gap = positions.clone().find(|&k| !is_drawable(placed[k]));
        // A gap that runs on from the last column must not let this one's points join those before it.
        if gap == Some(positions.start) && !chosen.is_empty() {
            kept.push(BREAK);
        }
        kept.extend(chosen.into_iter().chain(gap).map(|k| points[k]));
    }
    kept
}

/// For any line. Keeps the stretches that ink new pixels, with breaks between them. If the points are too far apart to
/// join, keeps them as dots.
fn uninked(points: &[(f64, f64)], placed: &[Point], side: f32) -> Vec<(f64, f64)> {
    let chords = placed.windows(2).map(|ends| f64::from(distance(ends[0], ends[1])));
    let length: f64 = chords.filter(|chord| chord.is_finite()).sum();
    let are_dots = length > f64::from(MAX_MEAN_CHORD) * placed.len() as f64;
    let mut ink = Ink::new(if are_dots { 2.0 * side } else { side });
    let mut kept = Vec::new();
    let mut first = 0;
    for unbroken in placed.split(|&point| !is_drawable(point)) {
        let stretches = if are_dots {
            (0..unbroken.len()).filter(|&k| ink.mark(unbroken[k])).map(|k| vec![k]).collect()
        } else {
            ink.new_stretches(unbroken)
        };
        for stretch in stretches {
            kept.extend(stretch.into_iter().map(|k| points[first + k]));
            kept.push(BREAK);
        }
        first += unbroken.len() + 1;
    }
    // The plot's note tells of points that a logarithmic axis hides.
    kept.extend((0..points.len()).find(|&k| !is_drawable(placed[k])).map(|k| points[k]));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn circle(points: u32, step: f64) -> Vec<(f64, f64)> {
        (0..points).map(|k| (f64::from(k) * step).sin_cos()).collect()
    }

    #[test]
    fn a_graph_keeps_its_one_spike() {
        let points = (0..200_000).map(|k| (f64::from(k), if k == 77_777 { 9.0 } else { f64::from(k % 3) }));
        let kept = thinned(points.collect(), [false; 2], usize::MAX);
        assert!(kept.len() < 17_000 && kept.contains(&(77_777.0, 9.0)));
    }

    #[test]
    fn many_laps_of_an_orbit_take_the_room_of_a_few() {
        let kept = thinned(circle(300_000, 0.0311), [false; 2], usize::MAX);
        assert!((200..15_000).contains(&kept.len()), "{}", kept.len());
    }

    #[test]
    fn distant_points_of_an_orbit_are_not_joined() {
        let kept = thinned(circle(50_000, 2.0), [false; 2], usize::MAX);
        assert!(kept.len() > 2000 && kept.windows(2).all(|pair| pair[0].0.is_nan() || pair[1].0.is_nan()));
    }
}
